//! The frame of every small file and of a segment's header: magic, version, length, body, checksum.
//! No later version may change it, so that any release can tell a newer file from a damaged one.

use std::path::Path;

use super::{VERSION, u32_at, u64_at};
use crate::Error;

const MAGIC: &[u8; 8] = b"ATLSPOOL";
const VERSION_AT: usize = 8;
const LENGTH_AT: usize = 12;
const HEAD_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 4;
pub const FRAME_BYTES: usize = HEAD_BYTES + CHECKSUM_BYTES;
/// How much to read of a file that holds only a few numbers.
pub const SMALL_FILE_BYTES: u64 = 512;

pub fn seal(body: &[u8]) -> Vec<u8> {
    seal_as(VERSION, body)
}

pub fn seal_as(version: u32, body: &[u8]) -> Vec<u8> {
    let mut bytes = [MAGIC, &version.to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub fn seal_numbers(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    seal(&numbers.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>())
}

/// The body of the frame that `bytes` start with, or `None` if it is damaged.
pub fn unseal<'a>(bytes: &'a [u8], path: &Path) -> Result<Option<&'a [u8]>, Error> {
    if !bytes.starts_with(MAGIC) {
        return Ok(None);
    }
    let body_end = HEAD_BYTES.saturating_add(u32_at(bytes, LENGTH_AT) as usize);
    let is_cut = bytes.len() - CHECKSUM_BYTES < body_end;
    if is_cut || crc32fast::hash(&bytes[..body_end]) != u32_at(bytes, body_end) {
        return Ok(None);
    }
    let version = u32_at(bytes, VERSION_AT);
    if version > VERSION {
        return Err(Error::NewerFormat { path: path.into(), version, supported: VERSION });
    }
    Ok(Some(&bytes[HEAD_BYTES..body_end]))
}

pub fn unseal_numbers(bytes: &[u8], path: &Path) -> Result<Option<Vec<u64>>, Error> {
    Ok(unseal(bytes, path)?.map(|body| body.chunks_exact(8).map(|number| u64_at(number, 0)).collect()))
}
