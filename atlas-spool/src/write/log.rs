//! A writer's segments, and what each still needs. Everything here runs under the writer's lock.

use std::sync::Arc;

use super::quota::Quota;
use crate::folder::Handle;
use crate::format::header::{HEADER_BYTES, Index};
use crate::format::name::Segment;
use crate::read::segment::{OpenSegment, Piece};
use crate::{Batch, Error, Queue, WriterId, archive};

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
    pub written: Index,
    pub synced: Index,
    /// What its header says.
    pub indexed: Index,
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
        let max_bytes = options.segment_bytes.min(options.max_bytes / 8);
        if self.held.last().is_some_and(|last| last.written.end_offset + bytes > max_bytes) {
            self.close_last();
        }
        batch.stamp(self.writer, self.next_sequence, now_ns);
        // Closing lets the consumer archive what it has delivered, which is what makes room.
        self.quota.reserve(&self.queue, bytes + HEADER_BYTES).inspect_err(|_| self.close_last())?;
        if let Err(error) = self.write(batch, now_ns) {
            if error.is_full() {
                let _ = archive::evict(&self.queue, 0);
            }
            // The folder may have been deleted, or the last file have reached the process's limit.
            self.queue.create()?;
            self.write(batch, now_ns)?;
        }
        self.next_sequence += batch.records();
        Ok(())
    }

    fn write(&mut self, batch: &Batch, now_ns: u64) -> Result<(), Error> {
        match self.held.last().filter(|last| !last.written.is_closed) {
            // Part of the batch may be there, so nothing may follow it in this file.
            Some(last) => last.file.write(batch.bytes(), last.written.end_offset).inspect_err(|_| self.close_last())?,
            None => {
                let (temp_file, empty) = (self.queue.folder.temp_file()?, Index::empty(self.next_sequence));
                temp_file.file.write(&empty.encode(), 0)?;
                temp_file.file.write(batch.bytes(), HEADER_BYTES)?;
                let name = self.next_name(now_ns, self.next_sequence);
                let file = Arc::new(temp_file.publish(&name.file)?);
                self.last_file = name.file;
                let (written, synced, indexed) = (empty, empty, empty);
                self.held.push(LockedSegment {
                    file,
                    number: name.number,
                    first_time_ns: now_ns,
                    written,
                    synced,
                    indexed,
                });
            }
        }
        if let Some(LockedSegment { written, .. }) = self.held.last_mut() {
            written.end_offset += batch.bytes().len() as u64;
            written.end_sequence += batch.records();
            written.payload_bytes += batch.payload_bytes();
            written.last_time_ns = now_ns;
        }
        Ok(())
    }

    pub fn close_last(&mut self) {
        if let Some(last) = self.held.last_mut() {
            last.written.is_closed = true;
        }
    }

    pub fn close_if_old(&mut self) {
        let age_ns = |last: &LockedSegment| self.queue.folder.clock.now_ns().abs_diff(last.first_time_ns);
        if self.held.last().is_some_and(|last| u128::from(age_ns(last)) >= self.queue.options.rollover.as_nanos()) {
            self.close_last();
        }
    }

    /// After a failed sync the kernel may call the pages clean, so a later success proves nothing.
    /// This copies the unsynced records to a new segment, which replaces them for readers, and only
    /// then lets go of the old ones. It saves the records of a deleted file in the same way.
    pub fn copy_unsynced(&mut self) -> Result<(), Error> {
        self.has_failed_sync = true;
        self.close_last();
        let dirty: Vec<LockedSegment> = self.held.iter().filter(|held| held.is_dirty()).cloned().collect();
        let mut lost = None;
        if let Some(first) = dirty.first() {
            self.queue.create()?;
            let temp_file = self.queue.folder.temp_file()?;
            let mut index = Index { is_closed: true, ..Index::empty(self.next_sequence) };
            for LockedSegment { file, synced, written, .. } in &dirty {
                temp_file.file.copy_from(file, synced.end_offset..written.end_offset, index.end_offset)?;
                index.end_offset += written.end_offset - synced.end_offset;
                index.payload_bytes += written.payload_bytes - synced.payload_bytes;
                index.last_time_ns = written.last_time_ns;
            }
            temp_file.file.write(&index.encode(), 0)?;
            let time_ns = first.synced.last_time_ns.max(first.first_time_ns);
            let name = self.next_name(time_ns, first.synced.end_sequence);
            let copy = OpenSegment::new(temp_file.publish_synced(&name.file)?, self.writer)?;
            self.last_file = name.file;
            copy.for_each(HEADER_BYTES, |piece| {
                if matches!(piece, Piece::Damage(_)) {
                    let advice = "the disk lost records that were accepted and not yet synced";
                    lost = Some(Error::Garbled { path: copy.file.path.clone(), advice });
                }
                Ok(())
            })?;
        }
        self.held.clear();
        self.has_failed_sync = false;
        lost.map_or(Ok(()), Err)
    }

    fn next_name(&mut self, time_ns: u64, first_sequence: u64) -> Segment {
        self.next_number += 1;
        Segment::new(&self.queue.options.file_prefix, time_ns, self.writer, self.next_number - 1, first_sequence)
    }
}
