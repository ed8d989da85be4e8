//! The lasting count of the messages that compaction has spared Atlas.

use atlas_spool::Queue;

const FILE: &str = "saved";

/// Only the shipper adds to it, and delivery matters more than the count.
pub fn count_saved_messages(queue: &Queue, count: u64) {
    let _ = queue.add_to_tally(FILE, count, "");
}

pub fn saved_messages(queue: &Queue) -> u64 {
    queue.tally(FILE).map_or(0, |tally| tally.count)
}
