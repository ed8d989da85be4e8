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
    pub foreign_files: Vec<String>,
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

/// The records of one segment that wait.
#[derive(Default)]
struct Pending {
    records: u64,
    bytes: u64,
    oldest_ns: Option<u64>,
}

impl Queue {
    /// What waits, at a cost that follows the number of files and not their size.
    pub fn status(&self) -> Result<Status, Error> {
        Status::of(self)
    }

    /// How many of a writer's records below `end` were dropped, or lost to damage, as far as the files
    /// that are left tell.
    pub fn count_dropped_or_damaged(&self, writer: WriterId, end: u64) -> Result<u64, Error> {
        let folder = self.with_archive();
        let deltas = Listing::of(&folder)?.writers.remove(&writer).unwrap_or_default().deltas;
        let dropped = Mask::load(&folder, &deltas, 0..end)?.count(0..end);
        let damaged = damage::count(self, Some(writer))?;
        Ok(dropped + damaged)
    }
}

impl Status {
    fn of(queue: &Queue) -> Result<Self, Error> {
        let (listing, positions) = queue.list_with_positions()?;
        let positions = positions.unwrap_or_default();
        let mut status = Self { totals: positions.totals, foreign_files: listing.foreign_files, ..Self::default() };
        for (writer, files) in &listing.writers {
            let position = positions.next.get(writer).copied().unwrap_or(0);
            let pending_before = status.pending;
            for name in files.segments.values() {
                let wanted = position..files.limit(name.number).unwrap_or(u64::MAX);
                let is_first = status.pending == pending_before;
                let added = status.add_segment(&queue.folder, files, name, wanted, is_first);
                if let Err(error) = if_found(added) {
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
    fn add_segment(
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
        let mut pending = Pending::by_index(name, &index, &wanted, &mask);
        let mut unread_offset = index.end_offset;
        if is_first && pending.records > 0 {
            let first_record_waits = wanted.start <= name.first_sequence && !mask.contains(name.first_sequence);
            if first_record_waits {
                pending.oldest_ns = Some(name.first_time_ns);
            } else {
                // The oldest record that waits lies inside the segment, so only the records can tell its time.
                pending = Pending::default();
                unread_offset = HEADER_BYTES;
            }
        }
        segment.for_each(unread_offset, |piece| {
            let Piece::Record(record) = piece else { return Ok(()) };
            index.end_sequence = record.span().end;
            index.last_time_ns = record.time_ns;
            if wanted.contains(&record.sequence) && !mask.contains(record.sequence) {
                pending.records += 1;
                pending.bytes += record.payload.len() as u64;
                pending.oldest_ns.get_or_insert(record.time_ns);
            }
            Ok(())
        })?;

        self.pending = self.pending.saturating_add(pending.records);
        self.pending_bytes = self.pending_bytes.saturating_add(pending.bytes);
        if let Some(time_ns) = pending.oldest_ns
            && self.oldest_ns.is_none_or(|oldest_ns| time_ns < oldest_ns)
        {
            self.oldest_ns = Some(time_ns);
        }
        let state = if !index.is_closed && segment.file.is_owned()? {
            SegmentState::Writing
        } else if pending.records == 0 {
            SegmentState::Done
        } else if wanted.start > name.first_sequence {
            SegmentState::Reading
        } else {
            SegmentState::Pending
        };
        self.segments.push(SegmentStatus {
            file: name.file.clone(),
            state,
            records: index.end_sequence.saturating_sub(name.first_sequence),
            pending: pending.records,
            first_ns: name.first_time_ns,
            last_ns: index.last_time_ns.max(name.first_time_ns),
            disk_bytes: segment.stat.bytes,
            is_compressed: index.is_compressed,
        });
        Ok(())
    }
}

impl Pending {
    /// Counts the `wanted` records that the index covers, without reading them. Their size is their share of the whole.
    fn by_index(name: &Segment, index: &Index, wanted: &Range<u64>, mask: &Mask) -> Self {
        let start = wanted.start.max(name.first_sequence);
        let end = wanted.end.min(index.end_sequence);
        let records = end.saturating_sub(start) - mask.count(start..end);
        let all_records = index.end_sequence.saturating_sub(name.first_sequence);
        let share = records as f64 / all_records.max(1) as f64;
        Self { records, bytes: (index.payload_bytes as f64 * share) as u64, oldest_ns: None }
    }
}
