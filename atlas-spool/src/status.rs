//! A queue's state, from names and headers. Records are read only where those cannot tell: past a
//! header's end, and in the segment that a writer's position lies in.

use std::ops::Range;

use crate::deltas::Mask;
use crate::error::if_found;
use crate::folder::Folder;
use crate::format::header::{HEADER_BYTES, Index};
use crate::format::name::Segment;
use crate::listing::{Listing, WriterFiles};
use crate::read::segment::{OpenSegment, Piece};
use crate::write::refusals;
use crate::{Error, Queue, Totals, WriterId, archive, damage};

/// What a queue holds.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// Records that wait.
    pub pending: u64,
    /// Their payloads' size. Where records were dropped, it is estimated.
    pub pending_bytes: u64,
    /// When the oldest of them was accepted, in nanoseconds since 1970.
    pub oldest_ns: Option<u64>,
    /// Records among the dead letters.
    pub dead_letters: u64,
    /// Records that the consumer found lost, by the files in the `damaged` folder.
    pub damaged: u64,
    /// Records that writers could not accept, ever.
    pub refused: u64,
    /// What the consumers have confirmed.
    pub totals: Totals,
    /// Of all its files, with the archive.
    pub disk_bytes: u64,
    /// Of the archive alone.
    pub archive_bytes: u64,
    /// Oldest first.
    pub segments: Vec<SegmentStatus>,
    /// Files that are not the spool's.
    pub strays: Vec<String>,
    /// Files that cannot be read. Their records are not counted.
    pub problems: Vec<Error>,
}

/// How far along a segment is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SegmentState {
    /// Its writer has it open.
    Writing,
    /// Closed, and none of it confirmed.
    Pending,
    /// Closed, and some of it confirmed.
    Reading,
    /// Closed, with nothing left that waits.
    Done,
}

/// One segment file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SegmentStatus {
    /// Its name.
    pub file: String,
    /// How far along it is.
    pub state: SegmentState,
    /// All its records.
    pub records: u64,
    /// Those that wait.
    pub pending: u64,
    /// When its first record was accepted, in nanoseconds since 1970.
    pub first_ns: u64,
    /// And its last.
    pub last_ns: u64,
    /// The file's size.
    pub disk_bytes: u64,
    /// Whether it is compressed.
    pub is_compressed: bool,
}

impl Queue {
    /// What waits, at a cost that follows the number of files and not their size.
    pub fn status(&self) -> Result<Status, Error> {
        Status::of(self)
    }

    /// How many of a writer's records below `end` were dropped, or lost to damage, as far as the files
    /// that are left tell.
    pub fn passed_over(&self, writer: WriterId, end: u64) -> Result<u64, Error> {
        let folder = self.with_archive();
        let deltas = Listing::of(&folder)?.writers.remove(&writer).unwrap_or_default().deltas;
        Ok(Mask::load(&folder, &deltas, 0..end)?.count(0..end) + damage::count(self, Some(writer))?)
    }
}

impl Status {
    fn of(queue: &Queue) -> Result<Self, Error> {
        let (listing, positions) = queue.list_with_positions()?;
        let positions = positions.unwrap_or_default();
        let mut status = Self { totals: positions.totals, strays: listing.strays, ..Self::default() };
        for (writer, files) in &listing.writers {
            let position = positions.next.get(writer).copied().unwrap_or(0);
            let pending_before = status.pending;
            for name in files.segments.values() {
                let wanted = position..files.limit(name.number).unwrap_or(u64::MAX);
                let is_first = status.pending == pending_before;
                if let Err(error) = if_found(status.add(&queue.folder, files, name, wanted, is_first)) {
                    status.problems.push(error);
                }
            }
        }
        status.segments.sort_by_key(|segment| segment.first_ns);
        status.disk_bytes = queue.folder.used_bytes()?;
        status.damaged = damage::count(queue, None)?;
        if !queue.is_nested {
            let dead = queue.dead_letters().status()?;
            status.dead_letters = dead.pending;
            status.refused = refusals::read(&queue.folder)?;
            status.archive_bytes = archive::used_bytes(queue)?;
            status.disk_bytes += dead.disk_bytes + status.archive_bytes + queue.damaged().used_bytes()?;
            status.problems.extend(dead.problems);
        }
        Ok(status)
    }

    /// With `is_first`, none of the writer's earlier segments has a record that waits.
    fn add(
        &mut self,
        folder: &Folder,
        files: &WriterFiles,
        name: &Segment,
        wanted: Range<u64>,
        is_first: bool,
    ) -> Result<(), Error> {
        let segment = OpenSegment::open(folder, name)?;
        let mask = Mask::load(folder, &files.deltas, name.first_sequence..wanted.end)?;
        let mut index = segment.index.unwrap_or(Index::empty(name.first_sequence));
        let indexed = wanted.start.max(name.first_sequence)..wanted.end.min(index.end_sequence);
        let mut pending = indexed.end.saturating_sub(indexed.start) - mask.count(indexed.clone());
        let share = pending as f64 / index.end_sequence.saturating_sub(name.first_sequence).max(1) as f64;
        let mut pending_bytes = (index.payload_bytes as f64 * share) as u64;
        let mut oldest_ns = (pending > 0 && is_first).then_some(name.first_time_ns);
        let mut unread = index.end_offset;
        if oldest_ns.is_some() && (indexed.start > name.first_sequence || mask.contains(name.first_sequence)) {
            // The position lies inside it, so only its records can tell.
            pending = 0;
            pending_bytes = 0;
            oldest_ns = None;
            unread = HEADER_BYTES;
        }
        segment.for_each(unread, |piece| {
            if let Piece::Record(record) = piece {
                index.end_sequence = record.span().end;
                index.last_time_ns = record.time_ns;
                if wanted.contains(&record.sequence) && !mask.contains(record.sequence) {
                    pending += 1;
                    pending_bytes += record.payload.len() as u64;
                    oldest_ns = oldest_ns.or(Some(record.time_ns));
                }
            }
            Ok(())
        })?;

        self.pending = self.pending.saturating_add(pending);
        self.pending_bytes = self.pending_bytes.saturating_add(pending_bytes);
        self.oldest_ns = self.oldest_ns.into_iter().chain(oldest_ns).min();
        self.segments.push(SegmentStatus {
            file: name.file.clone(),
            state: match () {
                () if !index.is_closed && segment.file.is_owned()? => SegmentState::Writing,
                () if pending == 0 => SegmentState::Done,
                () if wanted.start > name.first_sequence => SegmentState::Reading,
                () => SegmentState::Pending,
            },
            records: index.end_sequence.saturating_sub(name.first_sequence),
            pending,
            first_ns: name.first_time_ns,
            last_ns: index.last_time_ns.max(name.first_time_ns),
            disk_bytes: segment.stat.bytes,
            is_compressed: index.is_compressed,
        });
        Ok(())
    }
}
