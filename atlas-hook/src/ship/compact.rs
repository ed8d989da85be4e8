//! The stage that merges what waits into fewer messages, with `atlas.hook.compact`. A run of events goes between two fences,
//! and is confirmed whole or not at all.

use std::collections::VecDeque;

use atlas_model::envelope::Records;
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::{Compactor, Message};
use atlas_spool::{Consumer, Entry, Record};

use super::position::{SentEvent, Settled};
use super::questions::Decision;
use super::read_ahead::ReadAhead;
use super::run_length::RunLength;
use super::sender::Sender;
use crate::queue::StoredEvent;
use crate::transport::Failure;
use crate::types::Verdict;

/// These bound the memory of one run: of its events as they are stored, and of the entities and references that are left of them.
const MAX_RUN_BYTES: usize = 8 << 20;
const MAX_RUN_SIZE: usize = 8000;
/// A larger event has enough entities to fill a message by itself.
const MAX_EVENT_BYTES: usize = 512 << 10;

/// An event's place in the order of sending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    time_ns: u64,
    sequence: u64,
}

/// What is known of earlier runs.
pub struct Compaction {
    pub run_length: RunLength,
    /// Events up to here go as they are, since merging them saves nothing, or was refused.
    unmerged_until: Option<Place>,
    in_flight: Option<RunInFlight>,
}

struct RunInFlight {
    last: Option<Place>,
    events: usize,
    parts: usize,
    acknowledged: usize,
}

/// The first events of the read-ahead, merged.
#[derive(Default)]
pub struct Run {
    pub records: Vec<Record>,
    compactor: Compactor,
    bytes: usize,
}

/// A run that is ready to send.
pub struct EncodedRun {
    /// The merged messages, in their envelopes.
    pub messages: VecDeque<Records>,
    /// What the last part's acknowledgement confirms.
    pub settles: Settled,
}

impl Compaction {
    pub fn new() -> Self {
        Self { run_length: RunLength::resume(None), unmerged_until: None, in_flight: None }
    }

    pub fn may_start_with(&self, record: &Record) -> bool {
        self.unmerged_until.is_none_or(|until| place(record) > until)
    }

    pub fn has_run_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    /// The run's events go as they are, and are not gathered again.
    pub fn pass_over(&mut self, run: &Run) {
        self.unmerged_until = run.last().or(self.unmerged_until);
    }

    /// Encodes the run, and notes that it is in flight.
    pub fn start(&mut self, run: Run, first: &StoredEvent<'_>, sender: &Sender) -> Result<EncodedRun, Failure> {
        let last = run.last();
        let saved = run.saved_messages() as u64;
        let Run { records, compactor, .. } = run;
        let encode = |message: Message| {
            let record = &records[message.first_event];
            let created_ms = StoredEvent::read(record).map_or(first.created_ms, |event| event.created_ms);
            sender.encode(record, &StoredEvent { json: message.json.as_bytes(), created_ms, ..*first })
        };
        let messages: VecDeque<_> = compactor.finish().map(encode).collect::<Result<_, _>>()?;
        let parts = messages.iter().map(ExactSizeIterator::len).sum();
        self.in_flight = Some(RunInFlight { last, events: records.len(), parts, acknowledged: 0 });
        let events = records.iter().map(SentEvent::of).collect();
        Ok(EncodedRun { messages, settles: Settled::Merged { events, saved } })
    }

    pub fn on_acknowledged(&mut self, parts: usize) {
        if let Some(run) = &mut self.in_flight {
            run.acknowledged += parts;
        }
    }

    /// Call when nothing is in flight.
    pub fn on_done(&mut self) {
        self.in_flight = None;
    }

    /// The run's events are sent again unmerged, since only that shows which of them was refused.
    pub fn on_refusal(&mut self) {
        self.unmerged_until = self.in_flight.take().and_then(|run| run.last);
    }

    pub fn on_rewind(&mut self) {
        if let Some(run) = self.in_flight.take()
            && run.acknowledged > 0
        {
            self.run_length.shorten(run.events, run.parts, run.acknowledged);
        }
    }
}

impl Run {
    /// Reads on for as long as events wait and can join, up to `max_events`. It never waits for more to come.
    pub fn gather(
        first: &StoredEvent<'_>,
        max_events: usize,
        read_ahead: &mut ReadAhead,
        consumer: &mut Consumer,
        sender: &mut Sender,
    ) -> Result<Self, atlas_spool::Error> {
        let redirects = read_ahead.redirects();
        let is_alike = |event: &StoredEvent<'_>| {
            redirects.apply(event.topic) == first.topic
                && event.source == first.source
                && event.pause_secs == first.pause_secs
        };
        let mut run = Self::default();
        while run.bytes < MAX_RUN_BYTES && run.compactor.size() < MAX_RUN_SIZE && run.records.len() < max_events {
            if read_ahead.entries().len() <= run.records.len().max(1) {
                read_ahead.read_more(consumer)?;
            }
            // One event has nothing to be merged with.
            if read_ahead.entries().len() < 2 {
                break;
            }
            let Some(Entry::Record(record)) = read_ahead.entries().get(run.records.len()) else { break };
            let Some(event) = StoredEvent::read(record) else { break };
            if !is_alike(&event) || event.json.len() > MAX_EVENT_BYTES {
                break;
            }
            let was_added = run.try_to_add(record, event.json, sender);
            if !was_added {
                break;
            }
        }
        Ok(run)
    }

    pub fn saved_messages(&self) -> usize {
        self.records.len().saturating_sub(self.compactor.messages())
    }

    /// An event that would need a wait or a dead letter ends the run, and then takes the usual way.
    fn try_to_add(&mut self, record: &Record, json: &[u8], sender: &mut Sender) -> bool {
        let Some(checker) = &mut sender.checker else { return false };
        let replacement = match sender.look_ups.decided(record, json) {
            Some(Decision::Send) => None,
            Some(Decision::Replace(json)) => Some(json),
            Some(Decision::DeadLetter(_)) | None => return false,
        };
        let parsed = Parsed::new(replacement.as_deref().map_or(json, str::as_bytes));
        let Verdict::Passed(rewritten) = checker.check(&parsed, record.time_ns) else { return false };
        let parsed = rewritten.as_ref().map_or(parsed, Parsed::new);
        let Some(schema) = checker.schema() else { return false };
        if self.compactor.add(&parsed, schema).is_err() {
            return false;
        }
        self.bytes += record.payload.len();
        self.records.push(record.clone());
        true
    }

    /// The greatest place. It need not be the last record's, since the clock may have stepped back.
    fn last(&self) -> Option<Place> {
        self.records.iter().map(place).max()
    }
}

fn place(record: &Record) -> Place {
    Place { time_ns: record.time_ns, sequence: record.sequence }
}
