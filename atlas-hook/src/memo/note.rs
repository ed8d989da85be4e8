//! The line in the memo's lock file. It has what `spool status` and `doctor` show, so that they need no lock.

use atlas_spool::Queue;
use serde::{Deserialize, Serialize};

const MAX_PLACES: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    /// Identifies the connection that used the memo last.
    pub(super) mark: u64,
    /// Datasets that became generic ones, for want of a rule.
    pub unknown_datasets: u64,
    /// Runs that were pushed out of the memo before they ended.
    pub forgotten_runs: u64,
    /// For each of the last places that were kept apart, the alias that would change that.
    pub places: Vec<String>,
}

impl Note {
    /// The queue's note, with the counts of any memo that is not migrated yet added.
    pub fn of(queue: &Queue) -> Self {
        let mut note = Self::parse(&queue.memo_note().unwrap_or_default());
        note.add(super::earlier::counts(queue.dir()));
        note
    }

    pub(super) fn parse(json: &[u8]) -> Self {
        serde_json::from_slice(json).unwrap_or_default()
    }

    pub(super) fn add(&mut self, more: Self) {
        self.unknown_datasets = self.unknown_datasets.saturating_add(more.unknown_datasets);
        self.forgotten_runs = self.forgotten_runs.saturating_add(more.forgotten_runs);
        self.places.retain(|place| !more.places.contains(place));
        self.places.extend(more.places);
        self.places.drain(..self.places.len().saturating_sub(MAX_PLACES));
    }

    pub(super) fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}
