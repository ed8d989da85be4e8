//! From a segment's bytes to whole records and stretches of damage.

use std::ops::Range;

use bytes::Bytes;
use memchr::memmem;

use crate::folder::{Folder, Handle};
use crate::format::header::{HEADER_BYTES, Index, MAX_HEADER_BYTES};
use crate::format::name::Segment;
use crate::format::record::{BLOCK, FIRST, HEAD_BYTES, Head, LAST, MAGIC};
use crate::{Access, Batch, Error, FileStat, Record, WriterId};

pub const CHUNK_BYTES: u64 = 256 << 10;
/// A batch or a block that claims to be larger than this is damaged.
const MAX_UNIT_BYTES: usize = 2 * Batch::MAX_BYTES;

/// A segment as it was when it was opened.
#[derive(Debug)]
pub struct OpenSegment {
    pub file: Handle,
    pub index: Option<Index>,
    pub stat: FileStat,
    writer: WriterId,
}

#[derive(Debug)]
pub enum Piece {
    Record(Record),
    Damage(Range<u64>),
}

#[derive(Debug)]
pub struct Chunk {
    pub pieces: Vec<Piece>,
    /// Where to read on. It is where this read began if there is nothing more for now.
    pub end_offset: u64,
    /// Reading stopped at bad bytes that a live writer may yet replace.
    pub is_doubtful: bool,
    /// How many bytes the next unit needs, if the bytes that were read end inside it and the file does not.
    needed_bytes: Option<u64>,
}

/// What starts at an offset: one record where the index covers it, and a batch elsewhere.
enum Unit {
    Whole { bytes: usize },
    Short { needed_bytes: usize },
    Broken,
}

impl OpenSegment {
    pub fn open(folder: &Folder, name: &Segment) -> Result<Self, Error> {
        Self::new(folder.open(&name.file, Access::Read)?, name.writer)
    }

    pub fn new(file: Handle, writer: WriterId) -> Result<Self, Error> {
        // In this order, so that a growing file is never shorter than its index says.
        let index = Index::decode(&file.read(0, MAX_HEADER_BYTES)?, &file.path)?;
        let stat = file.stat()?;
        Ok(Self { file, index, stat, writer })
    }

    pub fn is_closed(&self) -> bool {
        self.index.is_some_and(|index| index.is_closed)
    }

    /// Whether accepted bytes are missing from its end.
    pub fn is_cut(&self) -> bool {
        self.stat.bytes < self.index.map_or(HEADER_BYTES, |index| index.end_offset)
    }

    /// Reads about `chunk_bytes` from `offset`, or one unit if that is more. With `is_final`, its
    /// writer is known to be done with it.
    pub fn read(&self, offset: u64, chunk_bytes: u64, is_final: bool) -> Result<Chunk, Error> {
        let left = self.stat.bytes.saturating_sub(offset);
        let mut wanted = chunk_bytes.max(2 * HEAD_BYTES as u64).min(left);
        loop {
            let bytes = Bytes::from(self.file.read(offset, wanted)?);
            let is_end = wanted == left || (bytes.len() as u64) < wanted;
            let chunk = self.parse(&bytes, offset, chunk_bytes, is_end, is_final);
            if chunk.end_offset == offset
                && let Some(needed_bytes) = chunk.needed_bytes
            {
                wanted = needed_bytes.max(wanted * 2).min(left);
            } else {
                return Ok(chunk);
            }
        }
    }

    /// Calls `visit` with every piece from `offset` on.
    pub fn for_each(&self, mut offset: u64, mut visit: impl FnMut(Piece) -> Result<(), Error>) -> Result<(), Error> {
        loop {
            let chunk = self.read(offset, CHUNK_BYTES, true)?;
            if chunk.end_offset == offset {
                return Ok(());
            }
            offset = chunk.end_offset;
            for piece in chunk.pieces {
                visit(piece)?;
            }
        }
    }

    /// `bytes` were read from the offset `base`. With `is_end`, the file ends where they do.
    fn parse(&self, bytes: &Bytes, base: u64, chunk_bytes: u64, is_end: bool, is_final: bool) -> Chunk {
        let indexed_bytes = self.indexed_end().saturating_sub(base) as usize;
        let damage = |start: usize, end: usize| Piece::Damage(base + start as u64..base + end as u64);
        let mut chunk = Chunk { pieces: Vec::new(), end_offset: base, is_doubtful: false, needed_bytes: None };
        let mut at = 0;
        let mut yielded_bytes = 0;
        while at < bytes.len() && yielded_bytes < chunk_bytes {
            let is_indexed = at < indexed_bytes;
            match check_unit(&bytes[at..], self.writer, is_indexed) {
                Unit::Whole { bytes: length } => {
                    let end = at + length;
                    let pieces_before = chunk.pieces.len();
                    match unpack(bytes.slice(at..end), self.writer, true, &mut chunk.pieces) {
                        Some(unpacked_bytes) => yielded_bytes += unpacked_bytes,
                        None => {
                            chunk.pieces.truncate(pieces_before);
                            chunk.pieces.push(damage(at, end));
                        }
                    }
                    at = end;
                }
                Unit::Short { needed_bytes } if !is_end => {
                    chunk.needed_bytes = Some(needed_bytes as u64);
                    break;
                }
                // The batch is still being written, or was never accepted. Without a header, the file may as well be cut.
                Unit::Short { .. } if !self.is_cut() && !is_indexed && self.index.is_some() => break,
                Unit::Short { .. } | Unit::Broken => {
                    if !is_final && !is_indexed {
                        chunk.is_doubtful = true;
                        break;
                    }
                    let end = self.end_of_damage(bytes, at, indexed_bytes, is_end);
                    chunk.pieces.push(damage(at, end));
                    at = end;
                }
            }
        }
        chunk.end_offset = base + at as u64;
        chunk
    }

    /// The offset up to which the index proves that the batches were once whole.
    fn indexed_end(&self) -> u64 {
        match self.index {
            Some(index) if !self.is_cut() => index.end_offset,
            _ => 0,
        }
    }

    /// Where reading can go on after the bad bytes at `start`. The index covers the first `indexed_bytes` of `bytes`.
    fn end_of_damage(&self, bytes: &[u8], start: usize, indexed_bytes: usize, is_end: bool) -> usize {
        let begins_unit = |at: &usize| {
            let head = Head::decode(&bytes[*at..], self.writer);
            head.is_some_and(|head| head.flags & FIRST != 0 || *at < indexed_bytes)
        };
        let mut magics = memmem::find_iter(&bytes[start + 1..], MAGIC).map(|found| start + 1 + found);
        // The last bytes of a chunk may be the start of a head.
        let searched_end = if is_end { bytes.len() } else { bytes.len() + 1 - HEAD_BYTES };
        let end = magics.find(begins_unit).unwrap_or(searched_end);
        if start < indexed_bytes { end.min(indexed_bytes) } else { end }
    }
}

/// Checks the unit that `bytes` start with.
fn check_unit(bytes: &[u8], writer: WriterId, is_indexed: bool) -> Unit {
    let mut at = 0;
    let mut next_sequence = None;
    loop {
        if bytes.len() < at + HEAD_BYTES {
            return Unit::Short { needed_bytes: at + HEAD_BYTES };
        }
        let Some(head) = Head::decode(&bytes[at..], writer) else { return Unit::Broken };
        let is_in_place = match next_sequence {
            Some(next) => head.sequence == next,
            None => is_indexed || head.flags & FIRST != 0,
        };
        let end = at.saturating_add(head.record_bytes());
        if !is_in_place || end > MAX_UNIT_BYTES {
            return Unit::Broken;
        }
        let Some(payload) = bytes.get(at + HEAD_BYTES..end) else { return Unit::Short { needed_bytes: end } };
        if crc32fast::hash(payload) != head.payload_crc {
            return Unit::Broken;
        }
        if is_indexed || head.flags & LAST != 0 {
            return Unit::Whole { bytes: end };
        }
        at = end;
        next_sequence = Some(head.sequence.wrapping_add(1));
    }
}

/// Adds the records in checked `bytes` to `pieces`, and returns their size.
fn unpack(mut bytes: Bytes, writer: WriterId, may_be_block: bool, pieces: &mut Vec<Piece>) -> Option<u64> {
    let mut total = 0;
    while !bytes.is_empty() {
        let head = Head::decode(&bytes, writer).filter(|head| head.record_bytes() <= bytes.len())?;
        let payload = bytes.split_to(head.record_bytes()).split_off(HEAD_BYTES);
        if head.flags & BLOCK == 0 {
            total += head.record_bytes() as u64;
            pieces.push(Piece::Record(Record { writer, sequence: head.sequence, time_ns: head.time_ns, payload }));
        } else if may_be_block {
            let records = decompress_block(&payload)?;
            total += unpack(records, writer, false, pieces)?;
        } else {
            return None;
        }
    }
    Some(total)
}

fn decompress_block(payload: &[u8]) -> Option<Bytes> {
    let (length, frame) = payload.split_first_chunk()?;
    let length = u32::from_le_bytes(*length) as usize;
    if length > MAX_UNIT_BYTES {
        return None;
    }
    zstd::bulk::decompress(frame, length).ok().map(Bytes::from)
}
