//! The one reader that moves a queue on.

use std::collections::HashSet;

use crate::error::if_found;
use crate::folder::{Handle, LARGE_FOLDER_FILES};
use crate::format::name::{POSITIONS_SUFFIX, SHIPPER_LOCK};
use crate::format::sealed::{seal, unseal};
use crate::listing::Listing;
use crate::positions::{PositionFile, Positions};
use crate::presence::Presence;
use crate::read::Role;
use crate::{Access, Entry, Error, Lock, Queue, Reader, Span, WriterId, archive, damage};

/// How stale a listing may be while there is a backlog, and so how soon a drop takes hold.
const LISTING_NS: u64 = 200_000_000;
/// And this much more for each writer that waits, so that listing stays a small part of a long drain.
const LISTING_NS_PER_WRITER: u64 = 100_000;
/// Reading pauses for a save and a clean-up after so many writers, which keeps the positions within
/// their slots, and so writable on a full disk.
const MAX_NEW_WRITERS: usize = 256;
/// A temporary file that is unlocked at this age has lost its maker.
const ABANDONED_AFTER_NS: u64 = 5_000_000_000;
/// How much a sweep reads at a time.
const SWEEP_READ_BYTES: usize = 1 << 20;
pub(crate) const MAX_STATUS_BYTES: u64 = 16 << 10;

/// What became of an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The destination acknowledged it.
    Delivered,
    /// It is synced among the dead letters.
    Dead,
    /// It was [`Entry::Dropped`].
    Dropped,
    /// It was [`Entry::Damaged`].
    Damaged,
}

/// Holds a queue's lock until it is dropped or its process dies.
#[derive(Debug)]
pub struct Consumer {
    queue: Queue,
    lock: Handle,
    file: PositionFile,
    confirmed: Positions,
    saved: Positions,
    reader: Reader,
    /// The writers whose entries were read since the last clean-up.
    new_writers: HashSet<WriterId>,
    /// The writers with a finished segment that was locked, and so waits for the next listing to be archived.
    locked_writers: HashSet<WriterId>,
    blocked: Option<Error>,
}

/// What anyone can see of a queue's consumer.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ConsumerStatus {
    /// Whether the queue has a consumer now.
    pub has_consumer: bool,
    /// The last status that one published.
    pub published: Option<Vec<u8>>,
}

impl Queue {
    /// Becomes the queue's consumer, unless there is one.
    pub fn try_consume(&self) -> Result<Option<Consumer>, Error> {
        Consumer::try_new(self)
    }

    /// Whether the queue has a consumer, and the last status that one published.
    pub fn consumer_status(&self) -> Result<ConsumerStatus, Error> {
        let Some(lock) = if_found(self.folder.open(SHIPPER_LOCK, Access::Read))? else {
            return Ok(ConsumerStatus::default());
        };
        let has_consumer = lock.is_owned()?;
        // A read beside a write can see a torn status, so it is read twice.
        let first_read = read_status(&lock)?;
        let second_read = read_status(&lock)?;
        Ok(ConsumerStatus { has_consumer, published: first_read.or(second_read) })
    }

    /// Frees the segments that hold only dropped records, ahead of any that is still wanted. It
    /// leaves that to the queue's consumer if there is one.
    pub fn sweep(&self) -> Result<(), Error> {
        if Listing::of(&self.folder)?.writers.is_empty() {
            return Ok(());
        }
        let Some(mut consumer) = self.try_consume()? else { return Ok(()) };
        // Entries are confirmed in order, so nothing behind a writer's first wanted record can be.
        let mut writers_with_records = HashSet::new();
        loop {
            let entries = consumer.read(SWEEP_READ_BYTES)?;
            for entry in &entries {
                if writers_with_records.contains(&entry.span().writer) {
                    continue;
                }
                match entry {
                    Entry::Dropped(span) => consumer.confirm(*span, Outcome::Dropped),
                    Entry::Damaged(damage) => consumer.confirm(damage.span, Outcome::Damaged),
                    Entry::Record(record) => {
                        writers_with_records.insert(record.writer);
                    }
                }
            }
            if entries.is_empty() || consumer.needs_clean_up() {
                consumer.clean_up()?;
            }
            if entries.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Consumer {
    fn try_new(queue: &Queue) -> Result<Option<Self>, Error> {
        let lock = queue.folder.open_or_create(SHIPPER_LOCK)?;
        if !lock.try_lock(Lock::Exclusive)? {
            return Ok(None);
        }
        let (file, saved) = open_positions(queue, &lock)?;
        Ok(Some(Self {
            queue: queue.clone(),
            lock,
            file,
            reader: reader_from(queue, &saved),
            confirmed: saved.clone(),
            saved,
            new_writers: HashSet::new(),
            locked_writers: HashSet::new(),
            blocked: None,
        }))
    }

    /// The next entries, oldest first, with about `max_bytes` of payload. Damaged bytes are copied
    /// aside on the way. An empty list means that there are none for now, or none before a
    /// [`clean_up`](Self::clean_up).
    ///
    /// # Errors
    /// If the folder cannot be listed or was deleted. A file that cannot be read holds up only its
    /// own writer: see [`blocked`](Self::blocked).
    pub fn read(&mut self, max_bytes: usize) -> Result<Vec<Entry>, Error> {
        if self.reader.is_exhausted() || self.is_listing_stale() {
            self.lock.require_name()?;
            self.reader.refresh()?;
            self.locked_writers.clear();
            self.blocked = None;
        }
        let mut entries = Vec::new();
        let mut bytes = 0;
        while bytes < max_bytes && !self.needs_clean_up() {
            let entry = match self.reader.next() {
                None => break,
                Some(Ok(entry)) => entry,
                Some(Err(error)) => {
                    self.blocked = Some(error);
                    continue;
                }
            };
            bytes += size_of::<Entry>();
            match &entry {
                Entry::Record(record) => bytes += record.payload.len(),
                Entry::Damaged(found) => damage::set_aside(&self.queue, found),
                Entry::Dropped(_) => {}
            }
            self.new_writers.insert(entry.span().writer);
            entries.push(entry);
        }
        Ok(entries)
    }

    fn is_listing_stale(&self) -> bool {
        let age_ns = self.queue.folder.clock.now_ns().abs_diff(self.reader.horizon_ns);
        age_ns > LISTING_NS + LISTING_NS_PER_WRITER * self.reader.unopened_writers() as u64
    }

    /// Why some writer's entries cannot be read, if that is so. Each listing tries again.
    pub fn blocked(&self) -> Option<&Error> {
        self.blocked.as_ref()
    }

    /// Moves a writer's position past `span`, in memory. Its entries must be confirmed in order.
    pub fn confirm(&mut self, span: Span, outcome: Outcome) {
        let totals = &mut self.confirmed.totals;
        let total = match outcome {
            Outcome::Delivered => &mut totals.delivered,
            Outcome::Dead => &mut totals.dead,
            Outcome::Dropped => &mut totals.dropped,
            Outcome::Damaged => &mut totals.damaged,
        };
        *total = total.saturating_add(span.end - span.start);
        self.confirmed.next.insert(span.writer, span.end);
    }

    /// Whether something is confirmed but not saved.
    pub fn is_dirty(&self) -> bool {
        self.confirmed != self.saved
    }

    /// Syncs the confirmed positions.
    ///
    /// # Errors
    /// If they cannot be written. Nothing more should be sent until this succeeds.
    pub fn save(&mut self) -> Result<(), Error> {
        if self.is_dirty() {
            self.file.save(&self.confirmed)?;
            self.saved.clone_from(&self.confirmed);
        }
        Ok(())
    }

    /// Reads again from the confirmed positions.
    pub fn rewind(&mut self) {
        self.reader = reader_from(&self.queue, &self.confirmed);
        self.new_writers.clear();
    }

    /// Whether reading waits for a [`clean_up`](Self::clean_up).
    pub fn needs_clean_up(&self) -> bool {
        self.new_writers.len() >= MAX_NEW_WRITERS
    }

    /// Whether a segment was read to its end since the last [`clean_up`](Self::clean_up).
    pub fn has_finished(&self) -> bool {
        self.reader.has_finished()
    }

    /// Saves, archives the segments that were read to their end and confirmed, and sweeps up.
    ///
    /// # Errors
    /// If a step fails. A later call takes up what is left.
    pub fn clean_up(&mut self) -> Result<(), Error> {
        self.save()?;
        self.new_writers.clear();
        let due = self.reader.take_finished(|finished| {
            let saved_position = self.saved.next.get(&finished.name.writer).unwrap_or(&finished.name.first_sequence);
            *saved_position >= finished.end
        });
        if !due.is_empty() {
            // In both slots, or damage to the newer one would make these segments look lost.
            self.file.save(&self.saved)?;
        }
        for segment in &due {
            if let Some(_owned) = self.queue.folder.try_own(&segment.file)? {
                archive::store(&self.queue, &segment.file)?;
            } else {
                self.locked_writers.insert(segment.writer);
            }
        }
        // Listing a large backlog at each call would make the drain quadratic, so the rest waits for its end.
        let gone: HashSet<WriterId> = if self.reader.unopened_writers() > LARGE_FOLDER_FILES {
            let archived = due.iter().map(|segment| segment.writer);
            archived.filter(|writer| self.reader.is_spent(*writer) && !self.locked_writers.contains(writer)).collect()
        } else {
            self.sweep_folder()?
        };
        if !due.is_empty() {
            archive::trim(&self.queue)?;
        }
        self.forget(&gone)
    }

    /// Archives spent deltas and deletes abandoned files. Returns the known writers that have no segment left.
    fn sweep_folder(&self) -> Result<HashSet<WriterId>, Error> {
        let listing = Listing::of(&self.queue.folder)?;
        let presence = Presence::of(&self.queue);
        for (writer, files) in &listing.writers {
            // A live writer learns of its dropped records from the deltas, and the archive may not keep them.
            if files.deltas.is_empty() || presence.is_alive(*writer) {
                continue;
            }
            for delta in files.spent_deltas() {
                archive::store(&self.queue, &delta.file)?;
            }
        }
        self.remove_abandoned_files(&listing)?;
        // A dead writer's file does no harm if it stays.
        let _ = presence.sweep();
        let known_writers = self.confirmed.next.keys().copied().chain(self.reader.writers());
        Ok(known_writers.filter(|writer| !listing.has_segments_of(*writer)).collect())
    }

    fn remove_abandoned_files(&self, listing: &Listing) -> Result<(), Error> {
        let folder = &self.queue.folder;
        for temp_name in &listing.temp_files {
            let age_ns = folder.clock.now_ns().abs_diff(temp_name.time_ns);
            if age_ns > ABANDONED_AFTER_NS {
                folder.remove_unless_locked(&temp_name.to_string())?;
            }
        }
        Ok(())
    }

    /// Forgets the positions of these writers, which have no segment left, unless they are alive.
    fn forget(&mut self, gone: &HashSet<WriterId>) -> Result<(), Error> {
        let presence = Presence::of(&self.queue);
        let dead: HashSet<_> = gone.iter().copied().filter(|writer| !presence.is_alive(*writer)).collect();
        if dead.iter().any(|writer| self.confirmed.next.contains_key(writer)) {
            // Or a power cut could bring back segments whose position is forgotten.
            self.queue.folder.sync()?;
            self.confirmed.next.retain(|writer, _| !dead.contains(writer));
        }
        self.reader.forget(|writer| dead.contains(&writer));
        self.save()
    }

    /// What the last consumer left with [`publish_status`](Self::publish_status).
    pub fn last_status(&self) -> Option<Vec<u8>> {
        read_status(&self.lock).ok()?
    }

    /// Puts up to 16 KB in the lock file, for other processes and the next consumer. It is not synced.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn publish_status(&self, status: &[u8]) -> Result<(), Error> {
        self.lock.write(&seal(status), 0)
    }
}

/// Takes over the queue's positions, or starts new ones. `lock` is the queue's lock file, which the caller holds.
fn open_positions(queue: &Queue, lock: &Handle) -> Result<(PositionFile, Positions), Error> {
    let folder = &queue.folder;
    let names = queue.position_files()?;
    if let Some(loaded) = Positions::load(folder, &names)? {
        let file = PositionFile::take_over(folder, &loaded)?;
        return Ok((file, loaded.positions));
    }
    let mut positions = Positions::default();
    // Only a consumer publishes a status, and it has positions by then.
    let had_positions = !names.is_empty() || lock.stat()?.bytes > 0;
    if had_positions {
        positions.totals.positions_lost_ns = folder.clock.now_ns();
        tracing::warn!(
            "the delivered positions of {} are lost; events that are not yet archived will be sent again",
            folder.path.display()
        );
    }
    let name = names.first().cloned().unwrap_or(queue.options.index_name.clone() + POSITIONS_SUFFIX);
    let file = PositionFile::create(folder, &name, &positions, 0)?;
    Ok((file, positions))
}

fn reader_from(queue: &Queue, positions: &Positions) -> Reader {
    let presence = Presence::of(queue).with_positions_lost_at(positions.totals.positions_lost_ns);
    Reader::new(queue.folder.clone(), positions.next.clone(), Role::Consumer).with_presence(presence)
}

fn read_status(lock: &Handle) -> Result<Option<Vec<u8>>, Error> {
    let bytes = lock.read_all(MAX_STATUS_BYTES)?;
    Ok(unseal(&bytes, &lock.path)?.map(Vec::from))
}
