//! One writer's entries, in order, across its segments. No file stays open between reads, so any
//! number of writers can be merged.

use std::collections::VecDeque;
use std::ops::Range;

use super::segment::{OpenSegment, Piece};
use crate::deltas::Mask;
use crate::error::if_found;
use crate::folder::Folder;
use crate::format::header::HEADER_BYTES;
use crate::format::name::Segment;
use crate::listing::WriterFiles;
use crate::{Damage, Entry, Error, Span, WriterId};

#[derive(Debug)]
pub struct Cursor {
    writer: WriterId,
    /// Without the segments that it has finished.
    files: WriterFiles,
    /// The numbers below this are finished.
    next_number: u64,
    /// The sequence after the last entry that was taken.
    taken: u64,
    place: Place,
    /// Where the read that filled `ready` began.
    place_of_ready: Place,
    ready: VecDeque<Entry>,
    pub ready_bytes: u64,
    /// No record that is yet to come is older than this, unless the clock stepped.
    pub time_ns: u64,
    mask: Option<Mask>,
    /// Each with the position from which it is no longer needed.
    pub finished: Vec<(Segment, u64)>,
}

/// Progress through the first of the segments.
#[derive(Debug, Clone, Default)]
struct Place {
    file_id: Option<u64>,
    offset: u64,
    /// One past the last good record, wanted or not.
    seen: Option<u64>,
    damage: Option<Range<u64>>,
    is_end_reported: bool,
    writer_is: Writing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Writing {
    #[default]
    Unknown,
    /// The segment was found unlocked, so it will not grow.
    Over,
    /// And the folder was listed after that, so a copy that replaces it would be known.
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
        // A second file of a finished number is a stray copy, and goes to the archive unread.
        let unfinished = files.segments.split_off(&self.next_number);
        for segment in files.segments.into_values() {
            if self.finished.iter().all(|(known, _)| known.file != segment.file) {
                self.finished.push((*segment, self.taken));
            }
        }
        for (number, segment) in unfinished {
            self.files.segments.entry(number).or_insert(segment);
        }
        if self.place.writer_is == Writing::Over {
            self.place.writer_is = Writing::OverAndListed;
        }
        if let (None, Some(first)) = (self.place.file_id, self.files.segments.values().next()) {
            self.time_ns = first.first_time_ns;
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

    /// Reads on until there is an entry. Only to the consumer is a vanished segment a loss: to
    /// others it was archived meanwhile.
    pub fn advance(&mut self, folder: &Folder, chunk_bytes: u64, is_consumer: bool) -> Result<CursorStep, Error> {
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
            } else if let Some(segment) = if_found(OpenSegment::open(folder, &name))? {
                if let Some(next) = self.read(folder, &name, &segment, limit, chunk_bytes)? {
                    return Ok(next);
                }
            } else {
                self.finish();
                if !is_consumer {
                    self.taken = self.taken.max(limit.unwrap_or(0));
                }
            }
        }
    }

    /// One step through a segment. `None` means that it got on.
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
        let is_final = segment.is_closed() || self.place.writer_is == Writing::OverAndListed;
        let chunk = segment.read(self.place.offset, chunk_bytes, is_final)?;
        let is_at_end = chunk.end_offset == self.place.offset;
        self.place_of_ready = self.place.clone();
        self.place.offset = chunk.end_offset;
        self.queue_up(name, chunk.pieces, limit.unwrap_or(u64::MAX), &mask);
        self.mask = Some(mask);
        if !is_at_end {
            return Ok(None);
        }

        let known_end = limit.or(segment.index.map(|index| index.end_sequence)).unwrap_or(0);
        let is_all_taken = segment.is_closed() && self.taken >= known_end;
        let is_unexplained = self.place.damage.is_some() || segment.is_cut();
        let has_loss = known_end > self.taken || (is_unexplained && self.is_caught_up(name) && !is_all_taken);
        match self.place.writer_is {
            Writing::Unknown if !is_final && segment.file.is_owned()? => return Ok(Some(CursorStep::Nothing)),
            Writing::Unknown if !is_final => self.place.writer_is = Writing::Over,
            _ if !is_final && (has_loss || chunk.is_doubtful) => return Ok(Some(CursorStep::NeedsListing)),
            _ if has_loss && !self.place.is_end_reported => {
                self.report_damage(name, self.taken..known_end.max(self.taken), segment.stat.bytes);
                self.place.is_end_reported = true;
            }
            _ => self.finish(),
        }
        Ok(None)
    }

    fn queue_up(&mut self, name: &Segment, pieces: Vec<Piece>, limit: u64, mask: &Mask) {
        let sequences = pieces.iter().filter_map(|piece| match piece {
            Piece::Record(record) => Some(record.sequence),
            Piece::Damage(_) => None,
        });
        let dropped = mask.select(sequences.clone().min().unwrap_or(0)..=sequences.max().unwrap_or(0));
        let mut next = self.taken;
        for piece in pieces {
            let record = match piece {
                // A copy of an earlier record, which may stand where later ones were.
                Piece::Record(record) if self.place.seen.is_some_and(|seen| record.sequence < seen) => {
                    self.place.damage.get_or_insert(self.place_of_ready.offset..self.place.offset);
                    continue;
                }
                Piece::Record(record) if record.sequence < limit => record,
                Piece::Record(_) => break,
                Piece::Damage(bytes) => {
                    self.place.damage = Some(self.place.damage.take().map_or(bytes.start, |run| run.start)..bytes.end);
                    continue;
                }
            };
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
            match (dropped.contains(record.sequence), self.ready.back_mut()) {
                (true, Some(Entry::Dropped(run))) => run.end = next,
                (true, _) => self.ready.push_back(Entry::Dropped(record.span())),
                (false, _) => self.ready.push_back(Entry::Record(record)),
            }
        }
    }

    /// Whether the bytes at this place would be of records that have not been taken.
    fn is_caught_up(&self, name: &Segment) -> bool {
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
            self.finished.push((*segment, self.taken));
        }
        self.place = Place::default();
        self.mask = None;
    }
}
