//! A sync's events rest on a reading of the catalog, and are wrong once that is old: a delete could hit a table that has been
//! made again since. So they are sent only while their sync holds a lease on them, and are dropped after that.

use atlas_spool::{Error, HeldFile, Queue, Record, WriterId};

use super::StoredEvent;

/// The source of each event that needs a lease.
pub const SYNC_SOURCE: &str = "atlas-hook-sync";

/// A lease on one writer's events from some sequence on. It ends when it is dropped, or its process dies.
pub struct Lease {
    _file: HeldFile,
}

impl Lease {
    pub fn take(queue: &Queue, writer: WriterId, first_sequence: u64) -> Result<Self, Error> {
        Ok(Self { _file: queue.hold_state(&file_name(writer), &first_sequence.to_le_bytes())? })
    }

    /// Whether the event needs a lease, and has none.
    pub fn has_ended_for(queue: &Queue, record: &Record, event: &StoredEvent<'_>) -> Result<bool, Error> {
        if event.source != SYNC_SOURCE {
            return Ok(false);
        }
        let content = queue.read_held_state(&file_name(record.writer), size_of::<u64>() as u64)?;
        let first_sequence = content.and_then(|bytes| Some(u64::from_le_bytes(bytes.try_into().ok()?)));
        Ok(first_sequence.is_none_or(|first| record.sequence < first))
    }
}

fn file_name(writer: WriterId) -> String {
    format!("lease-{writer}")
}
