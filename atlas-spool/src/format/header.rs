//! A segment's header, which is its index.

use std::path::Path;

use super::sealed::{FRAME_BYTES, seal_numbers, unseal_numbers};
use crate::Error;

/// Where the records begin.
pub const HEADER_BYTES: u64 = FRAME_BYTES as u64 + 5 * 8;
/// How much to read for it: a later version may fill the sector.
pub const MAX_HEADER_BYTES: u64 = 512;

const CLOSED: u64 = 1;
const COMPRESSED: u64 = 2;

/// Sums up a segment as far as `end_offset`. It is rewritten in place after a sync, so it proves
/// that the batches up to there were once whole. It may lag or be lost: the records say the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Index {
    pub end_offset: u64,
    pub end_sequence: u64,
    pub payload_bytes: u64,
    pub last_time_ns: u64,
    /// Nothing follows `end_offset` that was accepted.
    pub is_closed: bool,
    pub is_compressed: bool,
}

impl Index {
    pub fn empty(first_sequence: u64) -> Self {
        Self {
            end_offset: HEADER_BYTES,
            end_sequence: first_sequence,
            payload_bytes: 0,
            last_time_ns: 0,
            is_closed: false,
            is_compressed: false,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let closed_flag = if self.is_closed { CLOSED } else { 0 };
        let compressed_flag = if self.is_compressed { COMPRESSED } else { 0 };
        let flags = closed_flag | compressed_flag;
        seal_numbers([self.end_offset, self.end_sequence, self.payload_bytes, self.last_time_ns, flags])
    }

    pub fn decode(bytes: &[u8], path: &Path) -> Result<Option<Self>, Error> {
        let numbers = unseal_numbers(bytes, path)?.unwrap_or_default();
        let [end_offset, end_sequence, payload_bytes, last_time_ns, flags] = numbers[..] else { return Ok(None) };
        if end_offset < HEADER_BYTES {
            return Ok(None);
        }
        let is_closed = flags & CLOSED != 0;
        let is_compressed = flags & COMPRESSED != 0;
        Ok(Some(Self { end_offset, end_sequence, payload_bytes, last_time_ns, is_closed, is_compressed }))
    }
}
