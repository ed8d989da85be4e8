//! Noting the tags of each event that is delivered, before any position past it is saved.

use std::collections::HashMap;

use atlas_model::internal::plan::TagChange;
use atlas_spool::{Batch, Error, Queue, Record, Writer};

use crate::queue::{Delivery, EventId, TagNote};

/// The notes need a limit, since without a REST login nothing ever removes them.
const MAX_BYTES: u64 = 16 << 20;
/// The notes also take no more than the queue's quota divided by this.
const QUOTA_DIVISOR: u64 = 16;

pub struct TagNotes {
    queue: Queue,
    /// The tag changes of the events in flight.
    expected: HashMap<EventId, Vec<TagChange>>,
    unwritten: Vec<TagNote>,
    writer: Option<Writer>,
    /// Whether any notes may be waiting, so that renames and deletes are noted too.
    are_waiting: bool,
    has_new_notes: bool,
    is_full: bool,
}

impl TagNotes {
    pub fn new(queue: &Queue) -> Self {
        let are_waiting = TagNote::count(queue) > 0;
        Self {
            queue: queue.clone(),
            expected: HashMap::new(),
            unwritten: Vec::new(),
            writer: None,
            are_waiting,
            has_new_notes: are_waiting,
            is_full: false,
        }
    }

    /// Call for each event before it is sent.
    pub fn expect(&mut self, record: &Record, json: &[u8]) {
        let may_move = self.are_waiting && TagChange::may_move(json);
        if !may_move && !TagChange::may_add(json) {
            return;
        }
        let changes = TagChange::of(json);
        if !changes.is_empty() {
            self.are_waiting = true;
            self.expected.insert(EventId::of(record), changes);
        }
    }

    pub fn on_delivery(&mut self, delivery: Delivery, topic: &str) {
        if let Some(changes) = self.take_expected(delivery.event_id()) {
            self.unwritten.push(TagNote { delivery, topic: topic.into(), changes });
        }
    }

    pub fn take_expected(&mut self, event_id: EventId) -> Option<Vec<TagChange>> {
        // Most events have no tags, and this check spares them the hashing.
        if self.expected.is_empty() { None } else { self.expected.remove(&event_id) }
    }

    /// Returns once the notes are synced. Delivery matters more, so notes that find no room are only reported.
    pub fn write(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        let notes = std::mem::take(&mut self.unwritten);
        if self.is_full {
            self.report_lost(&notes, "too many wait");
            return;
        }
        match self.append(&notes) {
            Ok(()) => self.has_new_notes = true,
            Err(error) => self.report_lost(&notes, &error.to_string()),
        }
    }

    fn report_lost(&self, notes: &[TagNote], why: &str) {
        TagNote::count_failure(&self.queue, &format!("the tags of {} events will not be added: {why}", notes.len()));
    }

    fn append(&mut self, notes: &[TagNote]) -> Result<(), Error> {
        self.queue.with_eviction(|| {
            let writer = match &mut self.writer {
                Some(writer) => writer,
                None => self.writer.insert(TagNote::queue_in(&self.queue).writer()?),
            };
            let mut batch = Batch::default();
            for note in notes {
                note.push_to(&mut batch);
            }
            writer.append(batch)?;
            Ok(())
        })
    }

    /// Call now and then.
    pub fn maintain(&mut self) {
        if !self.are_waiting {
            return;
        }
        if let Some(writer) = &self.writer {
            let _ = writer.maintain();
        }
        let Ok(status) = TagNote::queue_in(&self.queue).status() else { return };
        self.is_full = status.pending_bytes > MAX_BYTES.min(self.queue.options().max_bytes / QUOTA_DIVISOR);
        if status.pending == 0 && self.expected.is_empty() && self.unwritten.is_empty() {
            self.are_waiting = false;
            self.writer = None;
        }
    }

    /// Whether any notes were written since the last call.
    pub fn take_has_new_notes(&mut self) -> bool {
        std::mem::take(&mut self.has_new_notes)
    }
}
