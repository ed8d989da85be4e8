//! One writer's entries, in order, across its segments. No file stays open between reads, so any
//! number of writers can be merged.
//!
//! A *sequence* numbers a writer's records, and a *number* its segments. Segments can overlap: after a failed sync, the
//! writer copies the unsynced records to a new one. So a segment is read only up to its *limit*, the sequence from
//! which later segments take over.

use std::collections::VecDeque;
use std::ops::Range;

use super::Role;
use super::segment::{OpenSegment, Piece};
use crate::deltas::Mask;
use crate::error::if_found;
use crate::folder::Folder;
use crate::format::header::HEADER_BYTES;
use crate::format::name::Segment;
use crate::listing::WriterFiles;
use crate::{Damage, Entry, Error, Record, Span, WriterId};

#[derive(Debug)]
pub struct Cursor {
    writer: WriterId,
    /// Without the segments that it has finished.
    files: WriterFiles,
    /// The segments whose numbers are below this are finished.
    next_number: u64,
    /// The sequence after the last entry that was taken.
    taken: u64,
    place: Place,
    /// Where the read that filled `ready` began, and so where `unload` goes back to.
    place_of_ready: Place,
    ready: VecDeque<Entry>,
    pub ready_bytes: u64,
    /// No record that is yet to come is older than this, unless the clock stepped.
    pub time_ns: u64,
    /// The current segment's dropped sequences, loaded from the *deltas*: the files that list dropped records.
    mask: Option<Mask>,
    pub finished: Vec<FinishedSegment>,
}

/// A segment that was read to its end.
#[derive(Debug)]
pub struct FinishedSegment {
    pub name: Segment,
    /// The position from which it is no longer needed.
    pub end: u64,
}

/// Progress through the first of the segments.
#[derive(Debug, Clone, Default)]
struct Place {
    file_id: Option<u64>,
    offset: u64,
    /// One past the last good record, wanted or not.
    seen: Option<u64>,
    /// The bad bytes since that record.
    damage: Option<Range<u64>>,
    is_end_reported: bool,
    writing: Writing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Writing {
    #[default]
    Unknown,
    /// The segment was found unlocked, so it will not grow.
    Over,
    /// The folder was also listed after that, so a copy that replaces the segment would be known.
    OverAndListed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CursorStep {
    /// [`Cursor::take`] has an entry.
    Ready,
    Nothing,
    /// The folder has to be listed again before records are given up for lost.
    NeedsListing,
}

impl Cursor {
    pub fn new(writer: WriterId, position: u64) -> Self {
        Self {
            writer,
            files: WriterFiles::default(),
            next_number: 0,
            taken: position,
            place: Place::default(),
            place_of_ready: Place::default(),
            ready: VecDeque::new(),
            ready_bytes: 0,
            time_ns: 0,
            mask: None,
            finished: Vec::new(),
        }
    }

    /// Whether it has already seen each of these segments.
    pub fn knows(&self, files: &WriterFiles) -> bool {
        files.segments.keys().all(|number| *number < self.next_number || self.files.segments.contains_key(number))
    }

    pub fn has_segments(&self) -> bool {
        !self.files.segments.is_empty()
    }

    /// Whether nothing is left of its writer's files, as they were listed.
    pub fn is_spent(&self) -> bool {
        !self.has_segments() && self.finished.is_empty() && self.files.deltas.is_empty()
    }

    /// Takes in a new listing.
    pub fn update(&mut self, mut files: WriterFiles) {
        if files.deltas != self.files.deltas {
            self.files.deltas = files.deltas;
            self.mask = None;
            self.unload();
        }
        // A second file of a finished number is an extra copy, and goes to the archive unread.
        let unfinished = files.segments.split_off(&self.next_number);
        let of_finished_numbers = files.segments;
        for segment in of_finished_numbers.into_values() {
            if self.finished.iter().all(|finished| finished.name.file != segment.file) {
                self.finished.push(FinishedSegment { name: *segment, end: self.taken });
            }
        }
        for (number, segment) in unfinished {
            self.files.segments.entry(number).or_insert(segment);
        }
        if self.place.writing == Writing::Over {
            self.place.writing = Writing::OverAndListed;
        }
        if self.place.file_id.is_none()
            && let Some(first_time_ns) = self.files.first_time_ns()
        {
            self.time_ns = first_time_ns;
        }
    }

    /// Frees what was read ahead.
    pub fn unload(&mut self) {
        if !self.ready.is_empty() {
            self.place = self.place_of_ready.clone();
            self.ready = VecDeque::new();
            self.ready_bytes = 0;
        }
    }

    pub fn take(&mut self) -> Option<Entry> {
        let entry = self.ready.pop_front()?;
        self.taken = entry.span().end;
        if self.ready.is_empty() {
            self.ready_bytes = 0;
        }
        Some(entry)
    }

    /// Reads on until there is an entry.
    pub fn advance(&mut self, folder: &Folder, chunk_bytes: u64, role: Role) -> Result<CursorStep, Error> {
        loop {
            if let Some(entry) = self.ready.front() {
                if let Entry::Record(record) = entry {
                    self.time_ns = record.time_ns;
                }
                return Ok(CursorStep::Ready);
            }
            let Some(name) = self.files.segments.values().next().cloned() else { return Ok(CursorStep::Nothing) };
            let limit = self.files.limit(name.number);
            if limit.is_some_and(|limit| self.taken >= limit) {
                self.finish();
                continue;
            }
            let Some(segment) = if_found(OpenSegment::open(folder, &name))? else {
                self.finish();
                // Only to the consumer is a vanished segment a loss: to others it was archived meanwhile.
                if role == Role::Observer {
                    self.taken = self.taken.max(limit.unwrap_or(0));
                }
                continue;
            };
            if let Some(step) = self.read(folder, &name, &segment, limit, chunk_bytes)? {
                return Ok(step);
            }
        }
    }

    /// Reads one chunk of a segment, or deals with its end. `None` means that it made progress.
    fn read(
        &mut self,
        folder: &Folder,
        name: &Segment,
        segment: &OpenSegment,
        limit: Option<u64>,
        chunk_bytes: u64,
    ) -> Result<Option<CursorStep>, Error> {
        // Compression puts another file under the name, with the same records at other offsets.
        if self.place.file_id != Some(segment.stat.id) {
            self.place = Place { file_id: Some(segment.stat.id), offset: HEADER_BYTES, ..Place::default() };
        }
        let mask = match self.mask.take() {
            Some(mask) => mask,
            None => Mask::load(folder, &self.files.deltas, name.first_sequence..limit.unwrap_or(u64::MAX))?,
        };
        let chunk = segment.read(self.place.offset, chunk_bytes, self.is_final(segment))?;
        let is_at_end = chunk.end_offset == self.place.offset;
        self.place_of_ready = self.place.clone();
        self.place.offset = chunk.end_offset;
        self.queue_up(name, chunk.pieces, limit.unwrap_or(u64::MAX), &mask);
        self.mask = Some(mask);
        if !is_at_end {
            return Ok(None);
        }
        self.on_end_of_segment(name, segment, limit, chunk.is_doubtful)
    }

    /// Whether the segment will not grow, and any copy that replaces it is known.
    fn is_final(&self, segment: &OpenSegment) -> bool {
        segment.is_closed() || self.place.writing == Writing::OverAndListed
    }

    /// Waits for the writer, reports a loss, or finishes the segment. `None` means that it made progress.
    /// `is_doubtful` says that reading stopped at bad bytes that a live writer may yet replace.
    fn on_end_of_segment(
        &mut self,
        name: &Segment,
        segment: &OpenSegment,
        limit: Option<u64>,
        is_doubtful: bool,
    ) -> Result<Option<CursorStep>, Error> {
        let is_final = self.is_final(segment);
        if !is_final && self.place.writing == Writing::Unknown {
            let is_locked_by_writer = segment.file.is_owned()?;
            if is_locked_by_writer {
                return Ok(Some(CursorStep::Nothing));
            }
            // The writer may have added records just before it let go, so the segment is read once more.
            self.place.writing = Writing::Over;
            return Ok(None);
        }

        let known_end = limit.or(segment.index.map(|index| index.end_sequence)).unwrap_or(0);
        let is_all_taken = segment.is_closed() && self.taken >= known_end;
        let has_bad_end = self.place.damage.is_some() || segment.is_cut();
        let lacks_known_records = known_end > self.taken;
        let may_lack_later_records = has_bad_end && self.is_past_taken_records(name) && !is_all_taken;
        let has_loss = lacks_known_records || may_lack_later_records;
        if !is_final && (has_loss || is_doubtful) {
            return Ok(Some(CursorStep::NeedsListing));
        }
        if has_loss && !self.place.is_end_reported {
            self.report_damage(name, self.taken..known_end.max(self.taken), segment.stat.bytes);
            self.place.is_end_reported = true;
        } else {
            self.finish();
        }
        Ok(None)
    }

    /// Turns a chunk's pieces into entries. Records from `limit` on are left to a later segment.
    fn queue_up(&mut self, name: &Segment, pieces: Vec<Piece>, limit: u64, mask: &Mask) {
        let sequences = pieces.iter().filter_map(|piece| match piece {
            Piece::Record(record) => Some(record.sequence),
            Piece::Damage(_) => None,
        });
        let lowest = sequences.clone().min().unwrap_or(0);
        let highest = sequences.max().unwrap_or(0);
        let dropped = mask.select(lowest..=highest);
        let mut next = self.taken;
        for piece in pieces {
            let record = match piece {
                Piece::Record(record) => record,
                Piece::Damage(bytes) => {
                    let start = self.place.damage.as_ref().map_or(bytes.start, |earlier| earlier.start);
                    self.place.damage = Some(start..bytes.end);
                    continue;
                }
            };
            // A copy of an earlier record counts as damage, since it may stand where later records were.
            if self.place.seen.is_some_and(|seen| record.sequence < seen) {
                self.place.damage.get_or_insert(self.place_of_ready.offset..self.place.offset);
                continue;
            }
            if record.sequence >= limit {
                break;
            }
            if record.sequence > next {
                self.report_damage(name, next..record.sequence, self.place_of_ready.offset);
            }
            // Bad bytes that cost no record are of no interest.
            self.place.damage = None;
            self.place.seen = Some(record.span().end);
            if record.sequence < next {
                continue;
            }
            next = record.span().end;
            self.ready_bytes += record.payload.len() as u64;
            if dropped.contains(record.sequence) {
                self.push_dropped(&record);
            } else {
                self.ready.push_back(Entry::Record(record));
            }
        }
    }

    /// Dropped records that follow each other make one entry.
    fn push_dropped(&mut self, record: &Record) {
        match self.ready.back_mut() {
            Some(Entry::Dropped(run)) => run.end = record.span().end,
            _ => self.ready.push_back(Entry::Dropped(record.span())),
        }
    }

    /// Whether the bytes at this place would be of records that have not been taken.
    fn is_past_taken_records(&self, name: &Segment) -> bool {
        self.place.seen.unwrap_or(name.first_sequence) >= self.taken
    }

    fn report_damage(&mut self, name: &Segment, sequences: Range<u64>, offset: u64) {
        self.ready.push_back(Entry::Damaged(Damage {
            span: Span { writer: self.writer, start: sequences.start, end: sequences.end },
            file: name.file.clone(),
            bytes: self.place.damage.take().unwrap_or(offset..offset),
        }));
    }

    fn finish(&mut self) {
        if let Some((number, segment)) = self.files.segments.pop_first() {
            self.next_number = number.saturating_add(1);
            self.finished.push(FinishedSegment { name: *segment, end: self.taken });
        }
        self.place = Place::default();
        self.mask = None;
    }
}
