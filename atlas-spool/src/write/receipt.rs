//! What has become of one writer's records, from the files alone.

use crate::listing::Listing;
use crate::read::segment::OpenSegment;
use crate::{Error, Queue, WriterId};

/// Each field is a sequence number, and speaks of the records below it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Receipt {
    /// A consumer has confirmed them.
    pub confirmed_end: u64,
    /// Those that are not confirmed are lost, because their segments were deleted.
    pub deleted_end: u64,
    /// They are gone, confirmed or not, because the queue's whole folder was deleted.
    pub orphaned_end: u64,
}

impl Receipt {
    /// `last_file` has the writer's newest records, which are synced up to `synced_end` at least.
    pub(super) fn read(queue: &Queue, writer: WriterId, synced_end: u64, last_file: &str) -> Result<Self, Error> {
        let confirmed_end = queue.saved_positions()?.next.get(&writer).copied().unwrap_or(0);
        if confirmed_end >= synced_end || queue.folder.size(last_file)? > 0 {
            return Ok(Self { confirmed_end, ..Self::default() });
        }
        // The file may have been archived since the positions were read.
        let (listing, positions) = queue.list_with_positions()?;
        let position = positions.and_then(|positions| positions.next.get(&writer).copied());
        let confirmed_end = match position {
            Some(position) => position,
            None => archived_end(queue, writer)?,
        };
        let deleted_end = if listing.has_segments_of(writer) { 0 } else { synced_end };
        Ok(Self { confirmed_end, deleted_end, orphaned_end: 0 })
    }
}

/// Only confirmed segments are archived. That is the proof of delivery where the consumer has forgotten the position.
fn archived_end(queue: &Queue, writer: WriterId) -> Result<u64, Error> {
    let archive = queue.archive();
    let listing = Listing::of(&archive)?;
    let Some(last) = listing.writers.get(&writer).and_then(|files| files.segments.values().next_back()) else {
        return Ok(0);
    };
    let Ok(segment) = OpenSegment::open(&archive, last) else { return Ok(0) };
    Ok(segment.index.map_or(0, |index| index.end_sequence))
}
