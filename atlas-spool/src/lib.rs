//! A durable log for many writing processes and one consumer: bytes in, batches out. It starts no
//! thread, and reaches the disk and the clock only through [`Disk`] and [`Clock`].
//!
//! It is a part of `atlas-hook`, and no API of its own: any release may change it. What it stores stays readable.
//!
//! # Invariants
//! - Each [`Writer`] has a random id, its own sequence numbers and its own segment files. A segment
//!   is locked for as long as its writer may need it, and is never reopened or truncated.
//! - A batch is shown whole or not at all. Only damage to a batch that was synced whole can take
//!   single records out of it.
//! - A segment is replaced, from its successor's first sequence on, by any later segment of its
//!   writer. That is how a failed write or sync is undone without touching the file.
//! - One [`Consumer`] holds a queue. It archives a segment only after the position past it is
//!   synced, and forgets a position only after the archiving is, and its writer is gone.
//!
//! # Life of a segment
//! Created under a temporary name, locked, renamed; appended to; synced, indexed and unlocked;
//! compressed if it has to wait; read; archived; evicted. `docs/format.md` has the byte layouts.
//!
//! ```
//! use atlas_spool::{Batch, Entry, MemoryDisk, Options, Outcome, Queue};
//!
//! let queue = Queue::new("/spool/etl", Options::new(MemoryDisk::default()));
//! let mut batch = Batch::default();
//! batch.push(&[b"hello"]);
//! queue.writer()?.append(batch)?;
//!
//! let mut consumer = queue.try_consume()?.expect("no other consumer");
//! for entry in consumer.read(1 << 20)? {
//!     assert!(matches!(&entry, Entry::Record(record) if record.payload == "hello"));
//!     consumer.confirm(entry.span(), Outcome::Delivered);
//! }
//! consumer.save()?;
//! assert_eq!(queue.status()?.pending, 0);
//! # Ok::<(), atlas_spool::Error>(())
//! ```
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod archive;
mod clock;
mod compress;
mod consumer;
mod damage;
mod deltas;
mod disk;
mod entry;
mod error;
mod folder;
mod format;
mod journal;
mod listing;
mod memo;
mod positions;
mod presence;
mod queue;
mod read;
mod reserve;
mod state;
mod status;
mod tally;
#[cfg(test)]
mod tests;
mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use clock::{Clock, SystemClock};
pub use compress::Compressor;
pub use consumer::{Consumer, ConsumerStatus, Outcome};
pub use deltas::Dropper;
pub use disk::{Access, Disk, File, FileStat, Lock, MemoryDisk, OsDisk, fork_generation, without_forks};
pub use entry::{Damage, Entry, Record, Span, WriterId};
pub use error::Error;
pub use format::record::Batch;
pub use journal::Journal;
pub use memo::MemoLock;
pub use positions::Totals;
pub use queue::{Options, Queue, SyncMode};
pub use read::Reader;
pub use state::HeldFile;
pub use status::{SegmentState, SegmentStatus, Status};
pub use tally::Tally;
pub use write::{Receipt, Writer};

/// A panic in the host's thread must not make the spool unusable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
