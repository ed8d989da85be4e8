//! Looking at the catalog before an event goes, for the few that need it: those with hints, and renames. The reading happens
//! on a thread of its own, and a call here never blocks.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use atlas_model::internal::plan::{Hinted, TagChange};
use atlas_spool::{Entry, Record};

use super::questions::{Decision, Question};
use super::rename::Rename;
use crate::Error;
use crate::catalog::{Catalog, CatalogAccess};
use crate::queue::{EventId, StoredEvent};
use crate::signal::{Signal, Worker};

/// Delivery never depends on REST, so after this wait the event is sent without an answer.
const MAX_WAIT: Duration = Duration::from_secs(3);
const GAP_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// For so long, the catalog may still show an entity that this shipper has deleted or renamed.
const FREED_FOR: Duration = Duration::from_secs(3600);
const MAX_FREED_NAMES: usize = 10_000;
/// A table's rename has one event for each column.
const MAX_RENAME_EVENTS: usize = 2000;
const GAP_AFTER_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct LookUps {
    /// `None` if the settings have no REST login.
    access: Option<CatalogAccess>,
    /// Raised when an answer has come.
    signal: Arc<Signal>,
    /// Kept between questions, with its connection.
    catalog: Option<Catalog>,
    pending: Option<PendingAnswer>,
    decided: HashMap<EventId, Decision>,
    /// The names that deletes and renames have freed, and when.
    freed: HashMap<String, Instant>,
    /// After a failure, events are sent without a look-up until then.
    suspended_until: Option<Instant>,
}

struct PendingAnswer {
    receiver: mpsc::Receiver<Result<Answer, Error>>,
    deadline: Instant,
}

struct Answer {
    /// Handed back, for the next question.
    catalog: Catalog,
    decisions: Vec<(EventId, Decision)>,
}

impl LookUps {
    pub fn new(access: Option<CatalogAccess>, signal: Arc<Signal>) -> Self {
        Self { access, signal, ..Self::default() }
    }

    /// `None` if the settings have no REST login.
    pub fn access(&self) -> Option<&CatalogAccess> {
        self.access.as_ref()
    }

    /// Whether more has to be read before `decide`, since one decision covers all events of a rename.
    pub fn may_lack_rest_of_rename(&self, waiting: &VecDeque<Entry>) -> bool {
        let is_rename = |entry: &Entry| matches!(entry, Entry::Record(record) if Rename::may_be(&record.payload));
        self.access.is_some() && waiting.len() < MAX_RENAME_EVENTS && waiting.iter().all(is_rename)
    }

    /// Decides on the first of `waiting`, and with it on those behind it. `None` means: ask again soon. A rename must be
    /// the only event in flight, on `topic`.
    pub fn decide(&mut self, record: &Record, json: &[u8], waiting: &VecDeque<Entry>, topic: &str) -> Option<Decision> {
        self.take_answer();
        if self.pending.is_some() {
            return None;
        }
        if let Some(decision) = self.decided(record, json) {
            return Some(decision);
        }
        let Some(mut question) = question_about(record, json, waiting, topic) else { return Some(Decision::Send) };
        self.decided.insert(EventId::of(record), Decision::Send);
        self.decided.extend(question.fallback_decisions());
        if let Question::Hints(events) = &mut question {
            for (_, hinted) in events {
                hinted.drop_hints_of_new(|name| self.is_freed(name));
            }
        }
        self.ask(question);
        if self.pending.is_some() { None } else { self.decided(record, json) }
    }

    /// The decision on an event, or `None` if the catalog has to be asked first.
    pub fn decided(&self, record: &Record, json: &[u8]) -> Option<Decision> {
        if let Some(decision) = self.decided.get(&EventId::of(record)) {
            return Some(decision.clone());
        }
        if Hinted::may_be(json) {
            if self.can_ask() {
                return None;
            }
            return Some(match Hinted::parse(json) {
                Some(hinted) => Decision::Replace(hinted.resolve(None).into()),
                None => Decision::Send,
            });
        }
        if self.can_ask() && Rename::may_be(json) { None } else { Some(Decision::Send) }
    }

    /// Call for each event before it is sent.
    pub fn note_sent(&mut self, json: &[u8]) {
        if self.access.is_none() || !TagChange::may_move(json) {
            return;
        }
        if self.freed.len() >= MAX_FREED_NAMES {
            self.freed.clear();
        }
        for change in &TagChange::of(json) {
            // A rename's first name is its old one.
            if let Some(&name) = change.moved_names().first() {
                self.freed.insert(name.to_owned(), Instant::now());
            }
        }
    }

    fn is_freed(&self, name: &str) -> bool {
        self.freed.get(name).is_some_and(|freed_at| freed_at.elapsed() < FREED_FOR)
    }

    /// Call when the events are read again, or all are sent. The catalog's answers are stale by then.
    pub fn forget(&mut self) {
        self.pending = None;
        self.decided.clear();
    }

    pub fn release_idle_connection(&mut self) {
        self.catalog = None;
    }

    fn can_ask(&self) -> bool {
        self.access.is_some() && self.suspended_until.is_none_or(|until| Instant::now() >= until)
    }

    fn ask(&mut self, question: Question) {
        let Some(access) = self.access.clone() else { return };
        let signal = self.signal.clone();
        let (sender, receiver) = mpsc::channel();
        // A worker runs its closure again after a panic, and must then find nothing to do.
        let mut question = Some(question);
        let mut kept_catalog = self.catalog.take();
        let deadline = Instant::now() + MAX_WAIT;
        let spawned = Worker::spawn("atlas-look", signal.clone(), move || {
            let Some(question) = question.take() else { return };
            let answer = find_answer(question, kept_catalog.take(), &access, &signal, deadline);
            if let Err(error) = &answer {
                access.note_failure(error);
            }
            let _ = sender.send(answer);
            signal.raise();
        });
        match spawned {
            Ok(_) => self.pending = Some(PendingAnswer { receiver, deadline }),
            Err(error) => self.suspend(&error.to_string(), GAP_AFTER_FAILURE),
        }
    }

    /// Takes in the pending answer if it has come, and gives up on it after its deadline.
    fn take_answer(&mut self) {
        let Some(pending) = &self.pending else { return };
        match pending.receiver.try_recv() {
            Ok(Ok(answer)) => {
                self.catalog = Some(answer.catalog);
                self.decided.extend(answer.decisions);
                self.suspended_until = None;
            }
            Ok(Err(error)) => self.suspend(&error.to_string(), GAP_AFTER_FAILURE),
            Err(_) if Instant::now() < pending.deadline => return,
            Err(_) => self.suspend(&format!("no answer in {} s", MAX_WAIT.as_secs()), GAP_AFTER_TIMEOUT),
        }
        self.pending = None;
    }

    fn suspend(&mut self, why: &str, duration: Duration) {
        let is_first_failure = self.suspended_until.is_none();
        self.suspended_until = Some(Instant::now() + duration);
        if is_first_failure {
            tracing::warn!("events are sent without a look at what the catalog has: {why}");
        }
    }
}

/// What to ask for `first` and the events behind it. `None` if it has no hints, and starts no rename.
fn question_about(first: &Record, json: &[u8], waiting: &VecDeque<Entry>, topic: &str) -> Option<Question> {
    let records = waiting.iter().map_while(|entry| match entry {
        Entry::Record(record) => Some(record),
        _ => None,
    });
    if !Hinted::may_be(json) {
        return Rename::starting(records, topic).map(Question::Rename);
    }
    let mut events = Vec::new();
    for record in records {
        let id = EventId::of(record);
        // What the catalog has now no longer holds after a delete or a rename.
        if id != EventId::of(first) && TagChange::may_move(&record.payload) {
            break;
        }
        if let Some(hinted) = hinted_in(record) {
            events.push((id, hinted));
        }
    }
    Some(Question::Hints(events))
}

fn hinted_in(record: &Record) -> Option<Hinted> {
    let event = StoredEvent::read(record)?;
    if Hinted::may_be(event.json) { Hinted::parse(event.json) } else { None }
}

/// This call blocks.
fn find_answer(
    question: Question,
    kept_catalog: Option<Catalog>,
    access: &CatalogAccess,
    signal: &Arc<Signal>,
    deadline: Instant,
) -> Result<Answer, Error> {
    let mut catalog = match kept_catalog {
        Some(catalog) => catalog,
        None => access.open(signal.clone())?,
    };
    catalog.deadline = Some(deadline);
    let decisions = question.answer(&mut catalog, access, deadline)?;
    Ok(Answer { catalog, decisions })
}
