//! Appending and syncing.

mod estimate;
mod group;
mod log;
mod quota;
mod receipt;
pub mod refusals;

use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use group::{GroupCommit, SyncedEnd};
use log::{HeaderUpdate, LockedSegment, Log};
pub use receipt::Receipt;

use crate::folder::Handle;
use crate::format::header::HEADER_BYTES;
use crate::format::name::{REFUSED, SHIPPER_LOCK};
use crate::presence::Presence;
use crate::state::HeldFile;
use crate::{Access, Batch, Error, Queue, Span, SyncMode, WriterId, lock};

/// Past this many unsynced segments, `append` syncs them itself, to bound open files.
const MAX_HELD: usize = 16;

/// Appends to a queue, from any number of threads. Someone has to call
/// [`maintain`](Self::maintain) now and then. Dropping it closes it. In a forked child it must be
/// neither used nor dropped: see [`fork_generation`](crate::fork_generation).
#[derive(Debug)]
pub struct Writer {
    queue: Queue,
    id: WriterId,
    log: Mutex<Log>,
    /// Held during a sync, so that `log` stays free for appends.
    synced: Mutex<Synced>,
    group: GroupCommit,
    /// Refusals that are not yet in the queue's count.
    refused: AtomicU64,
}

#[derive(Debug, Default)]
struct Synced {
    /// Sequences below this are synced.
    end: u64,
    /// Sequences below this may have been lost by the disk.
    doubtful_end: u64,
    /// Sequences below this were synced to a folder that was then deleted.
    orphaned_end: u64,
    /// The queue's lock file. It is deleted only with the folder, and so shows when that has happened.
    lock_file: Option<Handle>,
    wants_receipts: bool,
    /// Tells the consumer to keep our position.
    presence: Option<HeldFile>,
}

impl Queue {
    /// A new writer. It makes the queue if need be, and its first segment with its first record.
    pub fn writer(&self) -> Result<Writer, Error> {
        Writer::new(self)
    }
}

impl Writer {
    fn new(queue: &Queue) -> Result<Self, Error> {
        queue.create()?;
        if !queue.is_nested && queue.folder.size(REFUSED)? == 0 {
            // A full disk would not give these files the room that they need then. If it is full
            // already, the caller learns that from `append`.
            let _ = refusals::add(&queue.folder, 0);
            let _ = queue.try_consume();
        }
        let id = WriterId(queue.folder.random()?);
        let lock_file = queue.folder.open(SHIPPER_LOCK, Access::Read).ok();
        Ok(Self {
            queue: queue.clone(),
            id,
            log: Mutex::new(Log::new(queue.clone(), id)),
            synced: Mutex::new(Synced { lock_file, ..Synced::default() }),
            group: GroupCommit::default(),
            refused: AtomicU64::new(0),
        })
    }

    /// Its name in the queue.
    pub fn id(&self) -> WriterId {
        self.id
    }

    /// How many records it has written.
    pub fn next_sequence(&self) -> u64 {
        lock(&self.log).next_sequence
    }

    /// Accepts a batch with one write, and returns its sequence numbers.
    ///
    /// # Errors
    /// If the quota or the disk is full, or the disk fails. The refusal is counted, and none of the
    /// batch will be read, unless it is the sync of [`SyncMode::Always`] that failed.
    pub fn append(&self, mut batch: Batch) -> Result<Span, Error> {
        let appended = self.try_append(&mut batch);
        if appended.is_err() {
            self.count_refused(batch.records());
        }
        appended
    }

    /// Counts records that were refused before they came to [`append`](Self::append).
    pub fn count_refused(&self, records: u64) {
        self.refused.fetch_add(records, Relaxed);
    }

    fn try_append(&self, batch: &mut Batch) -> Result<Span, Error> {
        if batch.bytes().len() > Batch::MAX_BYTES {
            return Err(Error::BatchTooLarge { bytes: batch.bytes().len(), max_bytes: Batch::MAX_BYTES });
        }
        let mut log = lock(&self.log);
        if log.has_failed_sync || log.held.len() > MAX_HELD {
            drop(log);
            self.sync_and_index()?;
            log = lock(&self.log);
        }
        let start = log.next_sequence;
        if batch.records() > 0 {
            log.append(batch)?;
        }
        let span = Span { writer: self.id, start, end: log.next_sequence };
        drop(log);
        if self.queue.options.sync == SyncMode::Always {
            self.wait_for_sync(span)?;
        }
        Ok(span)
    }

    /// Returns once `span` is synced, by this thread or by another.
    fn wait_for_sync(&self, span: Span) -> Result<(), Error> {
        let sync = || {
            let mut synced = lock(&self.synced);
            if synced.end < span.end {
                self.sync(&mut synced)?;
            }
            Ok(SyncedEnd { end: synced.end, doubtful_end: synced.doubtful_end })
        };
        let synced_end = self.group.sync_to(span.end, sync)?;
        if span.start < synced_end.doubtful_end {
            let cause = io::Error::other("the disk lost what was written");
            return Err(Error::Io { action: "sync", path: self.queue.dir().into(), cause });
        }
        Ok(())
    }

    /// Syncs what was appended (unless the mode is never), updates headers and the count of
    /// refusals, and closes a segment that is old. Says whether one is still open.
    ///
    /// # Errors
    /// If records could be neither synced nor copied. They are tried again at the next call, and
    /// until then appends are refused.
    pub fn maintain(&self) -> Result<bool, Error> {
        self.store_refusals();
        lock(&self.log).close_if_old();
        self.sync_and_index()?;
        Ok(self.needs_maintenance())
    }

    /// Adds this writer's refusals to the queue's count, or keeps them for the next try.
    fn store_refusals(&self) {
        let refused = self.refused.swap(0, Relaxed);
        if refused == 0 || self.queue.is_nested {
            return;
        }
        let is_stored = refusals::add(&self.queue.folder, refused).unwrap_or(false);
        if !is_stored {
            self.refused.fetch_add(refused, Relaxed);
        }
    }

    fn needs_maintenance(&self) -> bool {
        !lock(&self.log).held.is_empty() || self.refused.load(Relaxed) > 0
    }

    /// Closes the open segment, as [`maintain`](Self::maintain) does an old one. A later append
    /// opens another.
    ///
    /// # Errors
    /// As for `maintain`.
    pub fn close(&self) -> Result<(), Error> {
        lock(&self.log).close_last();
        self.maintain().map(drop)
    }

    /// Has the consumer keep this writer's position for as long as the writer lives, which [`receipt`](Self::receipt)
    /// needs.
    #[must_use]
    pub fn with_receipts(self) -> Self {
        lock(&self.synced).wants_receipts = true;
        self
    }

    /// What has become of its records, whichever process consumes them.
    ///
    /// # Errors
    /// If the queue cannot be read.
    pub fn receipt(&self) -> Result<Receipt, Error> {
        let synced_end = lock(&self.synced).end;
        let last_file = lock(&self.log).last_file.clone();
        let receipt = Receipt::read(&self.queue, self.id, synced_end, &last_file);
        // The folder is checked last: if it was deleted meanwhile, it would look as if only the segments had been.
        let mut synced = lock(&self.synced);
        self.check_for_deleted_folder(&mut synced);
        receipt.map(|receipt| Receipt { orphaned_end: synced.orphaned_end, ..receipt })
    }

    fn check_for_deleted_folder(&self, synced: &mut Synced) {
        if let Some(lock_file) = &synced.lock_file
            && lock_file.stat().is_ok_and(|stat| !stat.has_name)
        {
            synced.lock_file = None;
            synced.orphaned_end = synced.end;
            tracing::error!("{} was deleted, with any events that waited in it", self.queue.dir().display());
        }
        if synced.lock_file.is_none() {
            synced.lock_file = self.queue.folder.open(SHIPPER_LOCK, Access::Read).ok();
        }
    }

    fn sync(&self, synced: &mut Synced) -> Result<(), Error> {
        self.check_for_deleted_folder(synced);
        let log = lock(&self.log);
        let dirty = log.dirty_segments();
        let mut end = log.next_sequence;
        let had_failed_sync = log.has_failed_sync;
        let holds_segments = !log.held.is_empty();
        drop(log);

        // This comes before any segment is unlocked, and so before the consumer could forget the position.
        if synced.wants_receipts && end > 0 {
            self.announce_if_needed(synced, holds_segments);
        }
        let failure = if had_failed_sync { None } else { self.sync_files(&dirty).err() };

        let mut log = lock(&self.log);
        if had_failed_sync || failure.is_some() {
            if let Some(error) = failure {
                tracing::warn!("copying the unsynced events to a new file: {error}");
            }
            end = log.next_sequence;
            if let Err(error) = log.copy_unsynced() {
                // If the copy was made and is damaged, another try cannot help.
                if !log.has_failed_sync {
                    synced.end = end;
                    synced.doubtful_end = end;
                }
                return Err(error);
            }
        }
        log.mark_synced(&dirty);
        synced.end = end;
        Ok(())
    }

    fn announce_if_needed(&self, synced: &mut Synced, holds_segments: bool) {
        let is_needed = match &synced.presence {
            None => true,
            // Only new records bring a deleted file back, so that a spool can be deleted after a close.
            Some(file) => holds_segments && !file.exists(),
        };
        if is_needed {
            // Earlier records may have been delivered and forgotten, if the disk was too full for this file until now.
            synced.presence = Presence::of(&self.queue).announce(self.id, synced.end).ok();
        }
    }

    fn sync_files(&self, dirty: &[LockedSegment]) -> Result<(), Error> {
        if self.queue.options.sync != SyncMode::Never {
            for segment in dirty {
                segment.file.sync()?;
            }
            // A power cut takes a new file's name, however well its data is synced.
            let has_new_file = dirty.iter().any(|segment| segment.synced.end_offset == HEADER_BYTES);
            if has_new_file {
                self.queue.folder.sync()?;
            }
        }
        for segment in dirty {
            segment.file.require_name()?;
        }
        Ok(())
    }

    fn sync_and_index(&self) -> Result<(), Error> {
        let mut synced = lock(&self.synced);
        self.sync(&mut synced)?;
        let updates = lock(&self.log).take_header_updates();
        for HeaderUpdate { file, index } in updates {
            // Readers can do without an index.
            let _ = file.write(&index.encode(), 0);
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.needs_maintenance()
            && let Err(error) = self.close()
        {
            tracing::error!("the last events may not survive a power cut: {error}");
        }
    }
}
