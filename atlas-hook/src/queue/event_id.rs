//! What names one event of a queue.

use atlas_spool::Record;
use serde::{Deserialize, Serialize};

/// Its JSON, `[writer, sequence]`, is a stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub struct EventId {
    pub writer: u64,
    pub sequence: u64,
}

impl EventId {
    pub fn of(record: &Record) -> Self {
        Self { writer: record.writer.into(), sequence: record.sequence }
    }
}

impl From<[u64; 2]> for EventId {
    fn from([writer, sequence]: [u64; 2]) -> Self {
        Self { writer, sequence }
    }
}

impl From<EventId> for [u64; 2] {
    fn from(id: EventId) -> Self {
        [id.writer, id.sequence]
    }
}
