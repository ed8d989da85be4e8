//! The lasting count of events that were refused as invalid, and so never reached the spool.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use atlas_spool::{Queue, Tally};

const FILE: &str = "invalid";
/// Another process holds the file for microseconds.
const TRIES: usize = 100;

#[derive(Debug, Default)]
pub struct InvalidCounter {
    /// The count that could not be written yet. It is added with the next invalid event.
    unwritten: AtomicU64,
}

impl InvalidCounter {
    pub fn add(&self, queue: &Queue, count: u64, reason: &str) {
        let count = count + self.unwritten.swap(0, Relaxed);
        for _ in 0..TRIES {
            match queue.add_to_tally(FILE, count, reason) {
                Ok(true) => return,
                Ok(false) => std::thread::yield_now(),
                Err(_) => break,
            }
        }
        self.unwritten.fetch_add(count, Relaxed);
    }

    pub fn read(queue: &Queue) -> Tally {
        queue.tally(FILE).unwrap_or_default()
    }
}
