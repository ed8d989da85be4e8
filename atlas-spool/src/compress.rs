//! Shrinks closed segments that have to wait. The copy takes the segment's own name, so at every
//! moment there is exactly one.

use std::collections::HashSet;

use crate::folder::{Folder, Handle};
use crate::format::header::{HEADER_BYTES, Index};
use crate::format::name::Segment;
use crate::format::record::{BLOCK, FIRST, Head, LAST};
use crate::listing::Listing;
use crate::read::segment::{CHUNK_BYTES, OpenSegment, Piece};
use crate::{Error, WriterId};

/// A smaller file takes a block or two either way.
const MIN_BYTES: u64 = 8 << 10;
const LEVEL: i32 = 1;

/// Compresses a queue's segments, one at a call. Any number may work on a queue at once.
#[derive(Debug)]
pub struct Compressor {
    folder: Folder,
    /// The files that are compressed already, or are not worth it.
    settled: HashSet<String>,
    /// What is left of the last listing, oldest first.
    waiting: Vec<Segment>,
}

impl Compressor {
    pub(crate) fn new(folder: Folder) -> Self {
        Self { folder, settled: HashSet::new(), waiting: Vec::new() }
    }

    /// Compresses the newest segment that needs it, since that one will wait longest, and says
    /// whether there was one.
    ///
    /// # Errors
    /// If the disk fails or is full. The segment stays as it was.
    pub fn compress_one(&mut self) -> Result<bool, Error> {
        // One listing serves many calls in a large queue, where one for each would be quadratic.
        if self.waiting.is_empty() || !self.folder.is_large() {
            self.list()?;
        }
        while let Some(name) = self.waiting.pop() {
            // The lock keeps the consumer from archiving a file that the copy would then bring back.
            let Some(file) = self.folder.try_own(&name.file)? else { continue };
            let is_compressed = match OpenSegment::new(file, name.writer) {
                Ok(segment) => self.compress(&name, &segment)?,
                Err(Error::NewerFormat { .. }) => false,
                Err(error) => return Err(error),
            };
            self.settled.insert(name.file.clone());
            if is_compressed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn list(&mut self) -> Result<(), Error> {
        let listing = Listing::of(&self.folder)?;
        // The files that are gone are forgotten.
        self.settled = listing.segments().filter_map(|name| self.settled.take(&name.file)).collect();
        self.waiting = listing.segments().filter(|name| !self.settled.contains(&name.file)).cloned().collect();
        self.waiting.sort_unstable_by_key(|name| name.first_time_ns);
        Ok(())
    }

    /// Leaves a damaged segment as it is, for the consumer to report.
    fn compress(&self, name: &Segment, segment: &OpenSegment) -> Result<bool, Error> {
        let is_compressed = segment.index.is_some_and(|index| index.is_compressed);
        if segment.stat.bytes < MIN_BYTES || segment.is_cut() || is_compressed {
            return Ok(false);
        }
        let temp_file = self.folder.temp_file()?;
        let mut index = Index { is_closed: true, is_compressed: true, ..Index::empty(name.first_sequence) };
        let mut block = Vec::new();
        let mut is_sound = true;
        segment.for_each(HEADER_BYTES, |piece| {
            let record = match piece {
                Piece::Record(record) if is_sound && record.sequence == index.end_sequence => record,
                _ => {
                    is_sound = false;
                    return Ok(());
                }
            };
            // A batch's records share their time. They go in one block, so that a cut file has all of them or none.
            let begins_batch = record.time_ns != index.last_time_ns;
            if block.len() as u64 >= CHUNK_BYTES && begins_batch {
                write_block(&temp_file.file, name.writer, &mut block, &mut index)?;
            }
            block.extend(head(0, record.sequence, record.time_ns, &record.payload).encode(name.writer));
            block.extend_from_slice(&record.payload);
            index.end_sequence = record.span().end;
            index.payload_bytes += record.payload.len() as u64;
            index.last_time_ns = record.time_ns;
            Ok(())
        })?;
        write_block(&temp_file.file, name.writer, &mut block, &mut index)?;
        let is_whole = is_sound && segment.index.is_none_or(|old| old.end_sequence <= index.end_sequence);
        let is_smaller = index.end_offset < segment.stat.bytes;
        if !is_whole || !is_smaller {
            return Ok(false);
        }
        temp_file.file.write(&index.encode(), 0)?;
        temp_file.publish_synced(&name.file)?;
        Ok(true)
    }
}

fn head(flags: u8, sequence: u64, time_ns: u64, payload: &[u8]) -> Head {
    Head { flags, payload_bytes: payload.len() as u32, sequence, time_ns, payload_crc: crc32fast::hash(payload) }
}

fn write_block(file: &Handle, writer: WriterId, block: &mut Vec<u8>, index: &mut Index) -> Result<(), Error> {
    let Some(first) = Head::decode(block, writer) else { return Ok(()) };
    let frame = zstd::bulk::compress(block, LEVEL);
    let frame = frame.map_err(|cause| Error::Io { action: "compress", path: file.path.clone(), cause })?;
    let payload = [&(block.len() as u32).to_le_bytes()[..], &frame].concat();
    let block_head = head(FIRST | LAST | BLOCK, first.sequence, first.time_ns, &payload).encode(writer);
    let record = [&block_head[..], &payload].concat();
    file.write(&record, index.end_offset)?;
    index.end_offset += record.len() as u64;
    block.clear();
    Ok(())
}
