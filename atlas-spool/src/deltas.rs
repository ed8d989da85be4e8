//! Dropping records without rewriting a segment. A small delta file lists their sequence numbers,
//! and readers mask each chunk against it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use crate::error::if_found;
use crate::folder::Folder;
use crate::format::name::Delta;
use crate::format::sealed::{seal_numbers, unseal_numbers};
use crate::{Access, Error, Span, WriterId};

/// Keeps a delta small, and so what a reader must load for one segment.
const MAX_RANGES: usize = 16_384;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// No segment has this many records; the bound is for forged sequence numbers.
const MAX_SELECTED_RECORDS: u64 = 1 << 26;

/// Collects records to drop. Nothing is sure to be dropped before [`commit`](Self::commit).
#[derive(Debug)]
pub struct Dropper {
    folder: Folder,
    ranges: BTreeMap<WriterId, Vec<Range<u64>>>,
}

impl Dropper {
    pub(crate) fn new(folder: Folder) -> Self {
        Self { folder, ranges: BTreeMap::new() }
    }

    /// Adds records.
    ///
    /// # Errors
    /// If a delta that became full cannot be written.
    pub fn add(&mut self, span: Span) -> Result<(), Error> {
        let ranges = self.ranges.entry(span.writer).or_default();
        match ranges.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => ranges.push(span.start..span.end),
        }
        if ranges.len() >= MAX_RANGES {
            self.commit()?;
        }
        Ok(())
    }

    /// Writes and syncs the deltas for what was added so far.
    ///
    /// # Errors
    /// If one cannot be written. Those before it hold, and another call goes on from there.
    pub fn commit(&mut self) -> Result<(), Error> {
        while let Some(first) = self.ranges.first_entry() {
            let writer = *first.key();
            let bounds = first.get().iter().flat_map(|range| [range.start, range.end]);
            let start = bounds.clone().min().unwrap_or(0);
            let end = bounds.clone().max().unwrap_or(0);
            let temp_file = self.folder.temp_file()?;
            temp_file.file.write(&seal_numbers(bounds), 0)?;
            let name = Delta::new(Span { writer, start, end }, self.folder.random()?);
            temp_file.publish_synced(&name.file)?;
            first.remove();
        }
        Ok(())
    }
}

/// One writer's dropped sequences, as sorted ranges that do not touch.
#[derive(Debug, Default)]
pub(crate) struct Mask(Vec<Range<u64>>);

/// One flag for each record of a chunk.
pub(crate) struct Selection {
    first: u64,
    is_dropped: Vec<bool>,
}

impl Mask {
    /// Loads the deltas that reach into `sequences`.
    pub fn load(folder: &Folder, deltas: &[Delta], sequences: Range<u64>) -> Result<Self, Error> {
        let mut ranges = Vec::new();
        let overlaps = |delta: &&Delta| delta.span.start < sequences.end && delta.span.end > sequences.start;
        for delta in deltas.iter().filter(overlaps) {
            let Some(file) = if_found(folder.open(&delta.file, Access::Read))? else { continue };
            let content = file.read_all(MAX_FILE_BYTES)?;
            let Some(bounds) = unseal_numbers(&content, &file.path)? else {
                // Sending what an operator dropped could do the very harm that the drop was for.
                let advice = "it lists dropped events, so its writer's events wait; delete it to send them all";
                return Err(Error::Garbled { path: file.path, advice });
            };
            ranges.extend(bounds.chunks_exact(2).map(|pair| pair[0]..pair[1]).filter(|range| !range.is_empty()));
        }
        ranges.sort_unstable_by_key(|range| range.start);
        // Ranges that touch are merged.
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Ok(Self(ranges))
    }

    /// The dropped parts of `sequences`.
    fn within(&self, sequences: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first_reaching = self.0.partition_point(|range| range.end <= sequences.start);
        let reaching = &self.0[first_reaching..];
        let clipped = reaching.iter().map(move |range| range.start.max(sequences.start)..range.end.min(sequences.end));
        clipped.take_while(|range| !range.is_empty())
    }

    pub fn count(&self, sequences: Range<u64>) -> u64 {
        self.within(sequences).map(|range| range.end - range.start).sum()
    }

    pub fn contains(&self, sequence: u64) -> bool {
        self.count(sequence..sequence.saturating_add(1)) > 0
    }

    /// Masks a whole chunk at once. One that no range reaches costs a single search.
    pub fn select(&self, sequences: RangeInclusive<u64>) -> Selection {
        let first = *sequences.start();
        let end = sequences.end().saturating_add(1).min(first.saturating_add(MAX_SELECTED_RECORDS));
        let mut is_dropped = Vec::new();
        for range in self.within(first..end) {
            is_dropped.resize((range.start - first) as usize, false);
            is_dropped.resize((range.end - first) as usize, true);
        }
        Selection { first, is_dropped }
    }
}

impl Selection {
    pub fn contains(&self, sequence: u64) -> bool {
        self.is_dropped.get(sequence.wrapping_sub(self.first) as usize) == Some(&true)
    }
}
