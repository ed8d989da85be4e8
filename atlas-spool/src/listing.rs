//! What a queue's folder holds, by name alone.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::folder::Folder;
use crate::format::name::{self, Delta, Segment, TempName};
use crate::{Error, WriterId};

/// Ours, though they hold no record.
const OTHER_FILES: [&str; 6] =
    [name::SHIPPER_LOCK, name::REFUSED, name::OLD_MEMO, name::MEMO_DATABASE, name::MEMO_LOG, name::MEMO_LOCK];

#[derive(Debug, Default)]
pub struct Listing {
    pub writers: BTreeMap<WriterId, WriterFiles>,
    pub positions: Vec<String>,
    pub temp_files: Vec<TempName>,
    /// Files that are not ours. They are never touched.
    pub foreign_files: Vec<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct WriterFiles {
    /// By number. They are boxed since the map makes room for eleven, and a short job has one.
    pub segments: BTreeMap<u64, Box<Segment>>,
    pub deltas: Vec<Delta>,
}

impl Listing {
    pub fn of(folder: &Folder) -> Result<Self, Error> {
        let mut listing = Self::default();
        let mut files = folder.list()?;
        files.sort_unstable();
        for file in files {
            if let Some(segment) = Segment::parse(&file) {
                listing.writers.entry(segment.writer).or_default().segments.insert(segment.number, segment.into());
            } else if let Some(delta) = Delta::parse(&file) {
                listing.writers.entry(delta.span.writer).or_default().deltas.push(delta);
            } else if let Some(temp_file) = TempName::parse(&file) {
                listing.temp_files.push(temp_file);
            } else if file.ends_with(name::POSITIONS_SUFFIX) {
                listing.positions.push(file);
            } else if !OTHER_FILES.contains(&file.as_str()) {
                listing.foreign_files.push(file);
            }
        }
        Ok(listing)
    }

    /// A listing may show a writer's new segment and miss the one made just before it. A second
    /// listing is sure to have those, so this adds them from one.
    pub fn fill_gaps(&mut self, folder: &Folder) -> Result<(), Error> {
        for segment in folder.list()?.iter().filter_map(|file| Segment::parse(file)) {
            if let Some(WriterFiles { segments, .. }) = self.writers.get_mut(&segment.writer)
                && segments.keys().next_back().is_some_and(|last| segment.number < *last)
            {
                segments.insert(segment.number, segment.into());
            }
        }
        Ok(())
    }

    pub fn has_segments_of(&self, writer: WriterId) -> bool {
        self.writers.get(&writer).is_some_and(|files| !files.segments.is_empty())
    }

    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.writers.values().flat_map(|files| files.segments.values().map(Box::as_ref))
    }
}

impl WriterFiles {
    /// The sequence from which later segments take over from segment `number`.
    pub fn limit(&self, number: u64) -> Option<u64> {
        let later = self.segments.range(number..).filter(|(other, _)| **other != number);
        later.map(|(_, segment)| segment.first_sequence).min()
    }

    /// Forgets the segments that hold none of these sequences.
    pub fn keep_only(&mut self, wanted: Range<u64>) {
        let first_wanted = self.segments.values().rfind(|segment| segment.first_sequence <= wanted.start);
        let first = first_wanted.map_or(0, |segment| segment.number);
        self.segments.retain(|number, segment| *number >= first && segment.first_sequence < wanted.end);
    }

    /// The deltas whose records are in none of the segments that are left.
    pub fn spent_deltas(&self) -> impl Iterator<Item = &Delta> {
        self.deltas.iter().filter(|delta| self.segments.is_empty() || self.first_sequence() >= delta.span.end)
    }

    /// When the first of the segments was begun.
    pub fn first_time_ns(&self) -> Option<u64> {
        self.segments.values().next().map(|first| first.first_time_ns)
    }

    /// Where a writer that has no position starts.
    pub fn first_sequence(&self) -> u64 {
        self.segments.values().map(|segment| segment.first_sequence).min().unwrap_or(0)
    }
}
