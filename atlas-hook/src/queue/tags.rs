//! Tags and labels that wait to be added over REST, in a queue of their own. `docs/format.md` has the layout.

use atlas_model::internal::plan::TagChange;
use atlas_spool::{Batch, Entry, Journal, Queue, Record, Tally};

use super::deliveries::Delivery;
use super::event_id::EventId;

const FOLDER: &str = "tags";
const FAILURES: &str = "tags-failed";

/// What one delivered event means for tags.
#[derive(Debug, Clone)]
pub struct TagNote {
    pub delivery: Delivery,
    pub topic: String,
    pub changes: Vec<TagChange>,
}

impl TagNote {
    pub fn queue_in(queue: &Queue) -> Queue {
        queue.inner(FOLDER)
    }

    /// How many wait in this queue.
    pub fn count(queue: &Queue) -> u64 {
        Self::queue_in(queue).status().map_or(0, |status| status.pending)
    }

    /// The events whose tags wait.
    pub fn waiting_events(queue: &Queue) -> impl Iterator<Item = EventId> {
        let entries = Self::queue_in(queue).pending().into_iter().flatten().flatten();
        entries.filter_map(|entry| {
            let Entry::Record(record) = entry else { return None };
            let note = Self::read(&record)?;
            Some(note.delivery.event_id())
        })
    }

    pub fn count_failure(queue: &Queue, why: &str) {
        tracing::error!("{why}");
        let _ = queue.add_to_tally(FAILURES, 1, why);
    }

    pub fn failures(queue: &Queue) -> Tally {
        queue.tally(FAILURES).unwrap_or_default()
    }

    pub fn push_to(&self, batch: &mut Batch) {
        let json = serde_json::to_vec(&(&self.topic, &self.changes)).unwrap_or_default();
        batch.push(&[&self.delivery.encode(), &json]);
    }

    pub fn read(record: &Record) -> Option<Self> {
        let (delivery, json) = record.payload.split_first_chunk::<{ Journal::ENTRY_BYTES }>()?;
        let (topic, changes) = serde_json::from_slice(json).ok()?;
        Some(Self { delivery: Delivery::decode(0, delivery)?, topic, changes })
    }
}
