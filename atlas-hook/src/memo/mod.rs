//! What a queue's writers remember between events, in one database that changes only with an accepted batch.
//! `docs/format.md` has the layout.

mod database;
mod earlier;
mod note;
mod transaction;

use std::sync::Mutex;

use atlas_spool::{MemoryDisk, Options, Queue};
use database::Database;
pub use note::Note;
pub use transaction::Transaction;

/// One process's way to a queue's memo.
#[derive(Debug)]
pub struct Memo {
    queue: Queue,
    is_on_disk: bool,
    idle: Mutex<Option<IdleDatabase>>,
}

/// The database, kept open between batches.
#[derive(Debug)]
struct IdleDatabase {
    database: Database,
    /// The mark that this process left in the note. Another mark there means that another process has used the memo
    /// since, and that what is cached is stale.
    mark: u64,
}

impl Memo {
    /// Nothing is opened until it is used.
    pub fn of(queue: &Queue, is_on_disk: bool) -> Self {
        Self { queue: queue.clone(), is_on_disk, idle: Mutex::default() }
    }

    /// A memo that belongs to no spool.
    pub fn scratch() -> Self {
        Self::of(&Queue::new("/scratch", Options::new(MemoryDisk::default())), false)
    }
}
