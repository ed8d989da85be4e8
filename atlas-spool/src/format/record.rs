//! Records: a checksummed head, then the payload.

use super::{u32_at, u64_at};
use crate::WriterId;

pub const HEAD_BYTES: usize = 32;
/// Starts with a byte that UTF-8 never has, which makes the search for it quick.
pub const MAGIC: &[u8; 3] = b"\xFFAR";

/// Begins a batch.
pub const FIRST: u8 = 1;
/// Ends a batch.
pub const LAST: u8 = 2;
/// The payload is a length, then other records in one zstd frame.
pub const BLOCK: u8 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Head {
    pub flags: u8,
    pub payload_bytes: u32,
    pub sequence: u64,
    pub time_ns: u64,
    pub payload_crc: u32,
}

impl Head {
    pub fn encode(&self, writer: WriterId) -> [u8; HEAD_BYTES] {
        let mut bytes = [0; HEAD_BYTES];
        bytes[..3].copy_from_slice(MAGIC);
        bytes[3] = self.flags;
        bytes[4..8].copy_from_slice(&self.payload_bytes.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.sequence.to_le_bytes());
        bytes[16..24].copy_from_slice(&self.time_ns.to_le_bytes());
        bytes[24..28].copy_from_slice(&self.payload_crc.to_le_bytes());
        let crc = head_crc(&bytes, writer);
        bytes[28..].copy_from_slice(&crc.to_le_bytes());
        bytes
    }

    /// The head that `bytes` start with, if there is a sound one.
    pub fn decode(bytes: &[u8], writer: WriterId) -> Option<Self> {
        let bytes = bytes.first_chunk::<HEAD_BYTES>()?;
        (bytes.starts_with(MAGIC) && head_crc(bytes, writer) == u32_at(bytes, 28)).then(|| Self {
            flags: bytes[3],
            payload_bytes: u32_at(bytes, 4),
            sequence: u64_at(bytes, 8),
            time_ns: u64_at(bytes, 16),
            payload_crc: u32_at(bytes, 24),
        })
    }

    pub fn record_bytes(&self) -> usize {
        HEAD_BYTES.saturating_add(self.payload_bytes as usize)
    }
}

/// Seeded by the writer, so that neither another file's stale blocks nor a record quoted inside a
/// payload can pass for one of this segment's.
fn head_crc(head: &[u8; HEAD_BYTES], writer: WriterId) -> u32 {
    let mut crc = crc32fast::Hasher::new_with_initial(writer.0 as u32);
    crc.update(&head[..HEAD_BYTES - 4]);
    crc.finalize()
}

/// Records that are accepted together or not at all.
#[derive(Debug, Default)]
pub struct Batch {
    /// With room for each head, so that all else is done before the writer's lock is taken.
    bytes: Vec<u8>,
    records: u64,
}

impl Batch {
    /// The most that a batch can hold.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Adds a record whose payload is `parts`, joined.
    pub fn push(&mut self, parts: &[&[u8]]) {
        let start = self.bytes.len();
        let length: usize = parts.iter().map(|part| part.len()).sum();
        self.bytes.reserve(HEAD_BYTES + length);
        self.bytes.extend([0; HEAD_BYTES]);
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
        let (head, payload) = self.bytes[start..].split_at_mut(HEAD_BYTES);
        head[4..8].copy_from_slice(&(length as u32).to_le_bytes());
        head[24..28].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
        self.records += 1;
    }

    /// How many records it has.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The payloads' size.
    pub fn payload_bytes(&self) -> u64 {
        self.bytes.len() as u64 - self.records * HEAD_BYTES as u64
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Fills in the heads.
    pub(crate) fn stamp(&mut self, writer: WriterId, first_sequence: u64, time_ns: u64) {
        let mut offset = 0;
        for index in 0..self.records {
            let room = &mut self.bytes[offset..offset + HEAD_BYTES];
            let first_flag = if index == 0 { FIRST } else { 0 };
            let last_flag = if index + 1 == self.records { LAST } else { 0 };
            let head = Head {
                flags: first_flag | last_flag,
                payload_bytes: u32_at(room, 4),
                sequence: first_sequence + index,
                time_ns,
                payload_crc: u32_at(room, 24),
            };
            room.copy_from_slice(&head.encode(writer));
            offset += head.record_bytes();
        }
    }
}
