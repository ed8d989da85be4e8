//! Choosing events, and walking through those that are chosen.

use std::collections::HashSet;

use atlas_model::envelope::Encoder;
use atlas_model::internal::event::Subject;
use atlas_model::{Event, Value};
use atlas_spool::{Entry, Queue, Record};
use regex::Regex;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::Error;
use crate::queue::{DeadLetter, Deliveries, Delivery, EventId, Route, StoredEvent, Verdict, for_each_record};

/// An event must match all that is given. Times are of acceptance, in nanoseconds since 1970.
#[derive(Default)]
pub struct Filter {
    pub since_ns: Option<i128>,
    pub until_ns: Option<i128>,
    pub source: Option<String>,
    pub topic: Option<String>,
    pub notification_type: Option<String>,
    /// For the qualified name of any entity that the event is about.
    pub name: Option<Regex>,
}

/// A part of a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Pending,
    DeadLetters,
    /// The events that were delivered, and are still on disk.
    Archive,
    /// Those of them that were found missing from the catalog.
    Missing,
}

/// An event that a filter chose.
pub struct Selected<'a> {
    pub(super) record: &'a Record,
    pub(super) event: StoredEvent<'a>,
    /// Why it is a dead letter.
    reason: Option<&'a str>,
}

impl Selected<'_> {
    /// One line of JSON. It is an envelope, so that `emit` keeps the time and the source.
    pub fn to_json(&self) -> String {
        let Self { event, reason, .. } = self;
        // The topic, and then the envelope without its opening brace.
        let members = |json| {
            let envelope = Encoder::wrap(json, &event.stamp());
            format!(r#""topic":{},{}"#, Value::from(event.topic), String::from_utf8_lossy(&envelope[1..]))
        };
        let Some(reason) = reason.map(Value::from) else { return format!("{{{}", members(event.json)) };
        match Event::parse(event.json, usize::MAX) {
            Ok(good) => format!(r#"{{"reason":{reason},{}"#, members(good.json().as_bytes())),
            Err(_) => format!(r#"{{"reason":{reason},"text":{}}}"#, Value::from(&*String::from_utf8_lossy(event.json))),
        }
    }
}

impl Filter {
    /// Whether it chooses every event.
    pub fn is_empty(&self) -> bool {
        self.since_ns.is_none()
            && self.until_ns.is_none()
            && self.source.is_none()
            && self.topic.is_none()
            && self.notification_type.is_none()
            && self.name.is_none()
    }

    /// Calls `visit` for each chosen event, oldest first. What is damaged, unreadable or evicted is reported as a
    /// problem, and the walk goes on.
    pub fn for_each<E: From<Error>>(
        &self,
        NamedQueue { queue, .. }: &NamedQueue,
        area: Area,
        progress: &dyn Progress,
        mut visit: impl FnMut(Selected<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let status = queue.status().map_err(Error::from)?;
        let totals = status.totals;
        let (entries, total): (Box<dyn Iterator<Item = _>>, _) = match area {
            Area::Missing => return self.for_each_missing(queue, progress, visit),
            Area::Pending => (Box::new(queue.pending().map_err(Error::from)?), status.pending),
            Area::DeadLetters => (Box::new(queue.dead_letters().pending().map_err(Error::from)?), status.dead_letters),
            Area::Archive => {
                let total = totals.delivered + totals.dead + totals.dropped + totals.damaged;
                (Box::new(queue.confirmed().map_err(Error::from)?), total)
            }
        };
        progress.add_total(total);
        let undelivered = if area == Area::Archive { set_aside(queue).map_err(Error::from)? } else { HashSet::new() };
        // Damage since the last whole record.
        let mut damage = Vec::<String>::new();
        let mut seen = 0;
        let mut oldest_ns = None;
        for entry in entries {
            seen += entry.as_ref().map_or(0, |entry| entry.span().end - entry.span().start);
            match entry {
                Ok(Entry::Record(record)) => {
                    progress.advance(1);
                    oldest_ns.get_or_insert(record.time_ns);
                    // Damage that lies before the chosen time is of no interest.
                    if self.is_since(record.time_ns) {
                        report_all(&damage, progress);
                    }
                    damage.clear();
                    if !undelivered.contains(&EventId::of(&record))
                        && let Some(selected) = self.select(&record, area)
                    {
                        visit(selected)?;
                    }
                }
                Ok(Entry::Damaged(found)) => {
                    let events = format::count(found.records(), "event");
                    damage.push(format!("{events} damaged or missing in {}", found.file));
                }
                Ok(Entry::Dropped(_)) => {}
                Err(error) => progress.problem(&error.to_string()),
            }
        }
        report_all(&damage, progress);
        if area == Area::Archive && seen < total {
            self.report_eviction(queue, oldest_ns, progress);
        }
        Ok(())
    }

    /// For an archive that has evicted events. It is a problem if the chosen time may reach back to those.
    fn report_eviction(&self, queue: &Queue, oldest_ns: Option<u64>, progress: &dyn Progress) {
        if self.since_ns.is_none() {
            return;
        }
        let start = match oldest_ns {
            None => "is empty".into(),
            Some(oldest_ns) if self.is_since(oldest_ns) => format!("starts at {}", format::time(oldest_ns)),
            Some(_) => return,
        };
        progress.problem(&format!("the archive of {} {start}, and what was before is evicted", queue.dir().display()));
    }

    fn for_each_missing<E: From<Error>>(
        &self,
        queue: &Queue,
        progress: &dyn Progress,
        mut visit: impl FnMut(Selected<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let missing = self.missing_deliveries(queue)?;
        progress.add_total(missing.len() as u64);
        let mut evicted = missing.len() as u64;
        // After `visit` has failed, the walk goes on only to count what is evicted.
        let mut visited = Ok(());
        for_each_record(queue, &missing, |_, record| {
            evicted -= 1;
            progress.advance(1);
            if visited.is_ok()
                && let Some(selected) = self.select(record, Area::Missing)
            {
                visited = visit(selected);
            }
            Ok::<_, Error>(())
        })?;
        if evicted > 0 {
            let events = format::count(evicted, "missing event");
            progress.problem(&format!("the archive of {} no longer has {events}", queue.dir().display()));
        }
        visited
    }

    fn missing_deliveries(&self, queue: &Queue) -> Result<Vec<Delivery>, Error> {
        let mut missing = Vec::new();
        Deliveries::of(queue)?.for_each_from(0, |delivery| {
            if delivery.verdict == Verdict::Missing && self.is_since(delivery.accepted_ns) {
                missing.push(*delivery);
            }
        })?;
        Ok(missing)
    }

    fn select<'a>(&self, record: &'a Record, area: Area) -> Option<Selected<'a>> {
        let selected = if area == Area::DeadLetters
            && let Some(letter) = DeadLetter::read(record)
        {
            Selected { record, event: letter.event, reason: Some(letter.reason) }
        } else {
            Selected { record, event: StoredEvent::read(record)?, reason: None }
        };
        // The archive has a copy's original too, and sending both would repeat a whole run.
        if area == Area::Archive && selected.event.is_copy {
            return None;
        }
        self.matches(record, &selected.event).then_some(selected)
    }

    fn is_since(&self, time_ns: u64) -> bool {
        self.since_ns.is_none_or(|since| i128::from(time_ns) >= since)
    }

    fn matches(&self, record: &Record, event: &StoredEvent<'_>) -> bool {
        self.is_since(record.time_ns)
            && self.until_ns.is_none_or(|until| i128::from(record.time_ns) < until)
            && self.source.as_ref().is_none_or(|source| source == event.source)
            && self.topic.as_ref().is_none_or(|topic| topic == event.topic)
            && self.matches_subject(event)
    }

    fn matches_subject(&self, event: &StoredEvent<'_>) -> bool {
        // The event is parsed only if the filter needs that.
        if self.notification_type.is_none() && self.name.is_none() {
            return true;
        }
        let subject = Subject::of(event.json);
        let has_name = |pattern: &Regex| subject.qualified_names.iter().any(|name| pattern.is_match(name));
        self.notification_type.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(&subject.notification_type))
            && self.name.as_ref().is_none_or(has_name)
    }
}

fn report_all(problems: &[String], progress: &dyn Progress) {
    for problem in problems {
        progress.problem(problem);
    }
}

/// The events that became dead letters. Their records go to the archive with the delivered ones around them.
fn set_aside(queue: &Queue) -> Result<HashSet<EventId>, atlas_spool::Error> {
    let mut events = HashSet::new();
    // After a crash an event is tried again, and then its last entry counts.
    Deliveries::of(queue)?.for_each_from(0, |delivery| {
        if delivery.route == Route::DeadLetter {
            events.insert(delivery.event_id());
        } else {
            events.remove(&delivery.event_id());
        }
    })?;
    Ok(events)
}
