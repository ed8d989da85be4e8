//! A writer's segments, and what each still needs. Everything here runs under the writer's lock.

use std::sync::Arc;

use super::quota::Quota;
use crate::folder::Handle;
use crate::format::header::{HEADER_BYTES, Index};
use crate::format::name::Segment;
use crate::read::segment::{OpenSegment, Piece};
use crate::{Batch, Error, Queue, WriterId, archive};

/// A segment is closed before it would grow beyond the quota divided by this.
const MIN_SEGMENTS_PER_QUOTA: u64 = 8;

#[derive(Debug)]
pub struct Log {
    queue: Queue,
    writer: WriterId,
    pub next_sequence: u64,
    next_number: u64,
    /// The name of its newest segment.
    pub last_file: String,
    quota: Quota,
    /// Oldest first. Only the last can be open; the others wait for their sync.
    pub held: Vec<LockedSegment>,
    /// A sync failed, and its records are not yet copied.
    pub has_failed_sync: bool,
}

/// A segment that the writer has locked.
#[derive(Debug, Clone)]
pub struct LockedSegment {
    pub file: Arc<Handle>,
    pub number: u64,
    first_time_ns: u64,
    /// Sums up all that was appended, synced or not.
    pub written: Index,
    /// What `written` was when the last successful sync began.
    pub synced: Index,
    /// What its header says.
    pub indexed: Index,
}

/// A header that has to be rewritten. A closed segment stays locked until this is dropped.
pub struct HeaderUpdate {
    pub file: Arc<Handle>,
    pub index: Index,
}

impl LockedSegment {
    pub fn is_dirty(&self) -> bool {
        self.synced.end_offset < self.written.end_offset
    }
}

impl Log {
    pub fn new(queue: Queue, writer: WriterId) -> Self {
        Self {
            queue,
            writer,
            next_sequence: 0,
            next_number: 0,
            last_file: String::new(),
            quota: Quota::default(),
            held: Vec::new(),
            has_failed_sync: false,
        }
    }

    pub fn append(&mut self, batch: &mut Batch) -> Result<(), Error> {
        let bytes = batch.bytes().len() as u64;
        let now_ns = self.queue.folder.clock.now_ns();
        let options = &self.queue.options;
        let max_bytes = options.segment_bytes.min(options.max_bytes / MIN_SEGMENTS_PER_QUOTA);
        if self.held.last().is_some_and(|last| last.written.end_offset + bytes > max_bytes) {
            self.close_last();
        }
        batch.stamp(self.writer, self.next_sequence, now_ns);
        if let Err(error) = self.quota.reserve(&self.queue, bytes + HEADER_BYTES) {
            // Closing lets the consumer archive what it has delivered, which is what makes room.
            self.close_last();
            return Err(error);
        }
        if let Err(error) = self.write(batch, now_ns) {
            if error.is_full() {
                // Empties the archive, to make room for the second try.
                let _ = archive::evict(&self.queue, 0);
            }
            // The second try is in a new segment. That helps if the folder was deleted, which `create` makes again,
            // or if the last file has reached the process's limit on file size.
            self.queue.create()?;
            self.write(batch, now_ns)?;
        }
        self.next_sequence += batch.records();
        Ok(())
    }

    fn write(&mut self, batch: &Batch, now_ns: u64) -> Result<(), Error> {
        if let Some(last) = self.held.last()
            && !last.written.is_closed
        {
            if let Err(error) = last.file.write(batch.bytes(), last.written.end_offset) {
                // Part of the batch may be there, so nothing may follow it in this file.
                self.close_last();
                return Err(error);
            }
        } else {
            self.write_to_new_segment(batch, now_ns)?;
        }
        if let Some(LockedSegment { written, .. }) = self.held.last_mut() {
            written.end_offset += batch.bytes().len() as u64;
            written.end_sequence += batch.records();
            written.payload_bytes += batch.payload_bytes();
            written.last_time_ns = now_ns;
        }
        Ok(())
    }

    /// The caller adds the batch to the segment's `written`.
    fn write_to_new_segment(&mut self, batch: &Batch, now_ns: u64) -> Result<(), Error> {
        let temp_file = self.queue.folder.temp_file()?;
        let empty = Index::empty(self.next_sequence);
        temp_file.file.write(&empty.encode(), 0)?;
        temp_file.file.write(batch.bytes(), HEADER_BYTES)?;
        let name = self.next_name(now_ns, self.next_sequence);
        let file = Arc::new(temp_file.publish(&name.file)?);
        self.last_file = name.file;
        self.held.push(LockedSegment {
            file,
            number: name.number,
            first_time_ns: now_ns,
            written: empty,
            synced: empty,
            indexed: empty,
        });
        Ok(())
    }

    pub fn close_last(&mut self) {
        if let Some(last) = self.held.last_mut() {
            last.written.is_closed = true;
        }
    }

    pub fn close_if_old(&mut self) {
        let Some(last) = self.held.last() else { return };
        let age_ns = self.queue.folder.clock.now_ns().abs_diff(last.first_time_ns);
        if u128::from(age_ns) >= self.queue.options.rollover.as_nanos() {
            self.close_last();
        }
    }

    /// The segments with unsynced records, as they are now.
    pub fn dirty_segments(&self) -> Vec<LockedSegment> {
        self.held.iter().filter(|held| held.is_dirty()).cloned().collect()
    }

    /// `dirty` has the segments as they were before the sync. What was appended since is still unsynced.
    pub fn mark_synced(&mut self, dirty: &[LockedSegment]) {
        for held in &mut self.held {
            if let Some(before) = dirty.iter().find(|before| before.number == held.number) {
                held.synced = before.written;
            }
        }
    }

    /// The headers that lag behind what is synced. It also lets go of the segments that are closed and synced.
    pub fn take_header_updates(&mut self) -> Vec<HeaderUpdate> {
        let mut updates = Vec::new();
        for held in &mut self.held {
            let index = Index { is_closed: held.written.is_closed && !held.is_dirty(), ..held.synced };
            if held.indexed != index {
                held.indexed = index;
                updates.push(HeaderUpdate { file: held.file.clone(), index });
            }
        }
        self.held.retain(|held| !held.indexed.is_closed);
        updates
    }

    /// After a failed sync the kernel may call the pages clean, so a later success proves nothing.
    /// This copies the unsynced records to a new segment, which replaces them for readers, and only
    /// then lets go of the old ones. It saves the records of a deleted file in the same way.
    pub fn copy_unsynced(&mut self) -> Result<(), Error> {
        // It stays set if a `?` below returns early.
        self.has_failed_sync = true;
        self.close_last();
        let dirty = self.dirty_segments();
        let mut outcome = Ok(());
        if let Some(first) = dirty.first() {
            let copy = self.write_copy(first, &dirty)?;
            if has_damage(&copy)? {
                let advice = "the disk lost records that were accepted and not yet synced";
                outcome = Err(Error::Garbled { path: copy.file.path.clone(), advice });
            }
        }
        self.held.clear();
        self.has_failed_sync = false;
        outcome
    }

    /// Writes and syncs one closed segment with the unsynced records of `dirty`, which begins with `first`.
    fn write_copy(&mut self, first: &LockedSegment, dirty: &[LockedSegment]) -> Result<OpenSegment, Error> {
        self.queue.create()?;
        let temp_file = self.queue.folder.temp_file()?;
        // The argument becomes `end_sequence`, which is thus final already. The loop adds up the rest.
        let mut index = Index { is_closed: true, ..Index::empty(self.next_sequence) };
        for LockedSegment { file, synced, written, .. } in dirty {
            temp_file.file.copy_from(file, synced.end_offset..written.end_offset, index.end_offset)?;
            index.end_offset += written.end_offset - synced.end_offset;
            index.payload_bytes += written.payload_bytes - synced.payload_bytes;
            index.last_time_ns = written.last_time_ns;
        }
        temp_file.file.write(&index.encode(), 0)?;
        let time_ns = first.synced.last_time_ns.max(first.first_time_ns);
        let name = self.next_name(time_ns, first.synced.end_sequence);
        let file = temp_file.publish_synced(&name.file)?;
        let copy = OpenSegment::new(file, self.writer)?;
        self.last_file = name.file;
        Ok(copy)
    }

    fn next_name(&mut self, time_ns: u64, first_sequence: u64) -> Segment {
        let number = self.next_number;
        self.next_number += 1;
        Segment::new(&self.queue.options.file_prefix, time_ns, self.writer, number, first_sequence)
    }
}

fn has_damage(segment: &OpenSegment) -> Result<bool, Error> {
    let mut has_damage = false;
    segment.for_each(HEADER_BYTES, |piece| {
        has_damage |= matches!(piece, Piece::Damage(_));
        Ok(())
    })?;
    Ok(has_damage)
}
