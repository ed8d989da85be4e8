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
        Ok(Self { stat: file.stat()?, file, index, writer })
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
            match self.parse(&bytes, offset, chunk_bytes, is_end, is_final) {
                (chunk, Some(needed)) if chunk.end_offset == offset => wanted = needed.max(wanted * 2).min(left),
                (chunk, _) => return Ok(chunk),
            }
        }
    }

    /// Calls `visit` with every piece from `offset` on.
    pub fn for_each(&self, mut offset: u64, mut visit: impl FnMut(Piece) -> Result<(), Error>) -> Result<(), Error> {
        loop {
            let chunk = self.read(offset, CHUNK_BYTES, true)?;
            if std::mem::replace(&mut offset, chunk.end_offset) == chunk.end_offset {
                return Ok(());
            }
            chunk.pieces.into_iter().try_for_each(&mut visit)?;
        }
    }

    /// Also says how many bytes the next unit needs, if `bytes` end inside it and the file does not.
    fn parse(&self, bytes: &Bytes, base: u64, chunk_bytes: u64, is_end: bool, is_final: bool) -> (Chunk, Option<u64>) {
        let indexed_end = self.index.filter(|_| !self.is_cut()).map_or(0, |index| index.end_offset);
        let is_indexed = |at: usize| base + (at as u64) < indexed_end;
        let (mut pieces, mut at, mut yielded_bytes) = (Vec::new(), 0, 0);
        let (mut needed, mut is_doubtful) = (None, false);
        while at < bytes.len() && yielded_bytes < chunk_bytes {
            match unit(&bytes[at..], self.writer, is_indexed(at)) {
                Unit::Whole { bytes: length } => {
                    let mark = pieces.len();
                    match unpack(bytes.slice(at..at + length), self.writer, true, &mut pieces) {
                        Some(unpacked) => yielded_bytes += unpacked,
                        None => {
                            pieces.truncate(mark);
                            pieces.push(Piece::Damage(base + at as u64..base + (at + length) as u64));
                        }
                    }
                    at += length;
                    continue;
                }
                Unit::Short { needed_bytes } if !is_end => {
                    needed = Some(needed_bytes as u64);
                    break;
                }
                // Still being written, or never accepted. Without a header, it may as well be a cut.
                Unit::Short { .. } if !self.is_cut() && !is_indexed(at) && self.index.is_some() => break,
                _ if !is_final && !is_indexed(at) => {
                    is_doubtful = true;
                    break;
                }
                _ => {}
            }
            let mut starts = memmem::find_iter(&bytes[at + 1..], MAGIC).map(|found| at + 1 + found);
            let next = starts.find(|start| {
                let head = Head::decode(&bytes[*start..], self.writer);
                head.is_some_and(|head| head.flags & FIRST != 0 || is_indexed(*start))
            });
            // The last bytes of a chunk may be the start of a head.
            let none = if is_end { bytes.len() } else { bytes.len() + 1 - HEAD_BYTES };
            let mut next = next.unwrap_or(none);
            if is_indexed(at) {
                next = next.min((indexed_end - base) as usize);
            }
            pieces.push(Piece::Damage(base + at as u64..base + next as u64));
            at = next;
        }
        (Chunk { pieces, end_offset: base + at as u64, is_doubtful }, needed)
    }
}

fn unit(bytes: &[u8], writer: WriterId, is_indexed: bool) -> Unit {
    let (mut at, mut next_sequence) = (0, None);
    loop {
        if bytes.len() < at + HEAD_BYTES {
            return Unit::Short { needed_bytes: at + HEAD_BYTES };
        }
        let Some(head) = Head::decode(&bytes[at..], writer) else { return Unit::Broken };
        let is_in_place = next_sequence.map_or(is_indexed || head.flags & FIRST != 0, |next| head.sequence == next);
        let end = at.saturating_add(head.record_bytes());
        if !is_in_place || end > 2 * Batch::MAX_BYTES {
            return Unit::Broken;
        }
        match bytes.get(at + HEAD_BYTES..end) {
            None => return Unit::Short { needed_bytes: end },
            Some(payload) if crc32fast::hash(payload) != head.payload_crc => return Unit::Broken,
            Some(_) if is_indexed || head.flags & LAST != 0 => return Unit::Whole { bytes: end },
            Some(_) => (at, next_sequence) = (end, Some(head.sequence.wrapping_add(1))),
        }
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
        } else {
            let (length, frame) = payload.split_first_chunk::<4>().filter(|_| may_be_block)?;
            let length = Some(u32::from_le_bytes(*length) as usize).filter(|length| *length <= 2 * Batch::MAX_BYTES)?;
            total += unpack(zstd::bulk::decompress(frame, length).ok()?.into(), writer, false, pieces)?;
        }
    }
    Some(total)
}
