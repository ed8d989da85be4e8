//! The frame of every small file and of a segment's header: magic, version, length, body, checksum.
//! No later version may change it, so that any release can tell a newer file from a damaged one.

use std::path::Path;

use super::{VERSION, u32_at, u64_at};
use crate::Error;

const MAGIC: &[u8; 8] = b"ATLSPOOL";
const HEAD_BYTES: usize = 16;
pub const FRAME_BYTES: usize = HEAD_BYTES + 4;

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
    let end = HEAD_BYTES.saturating_add(u32_at(bytes, 12) as usize);
    if !bytes.starts_with(MAGIC) || bytes.len() - 4 < end || crc32fast::hash(&bytes[..end]) != u32_at(bytes, end) {
        return Ok(None);
    }
    match u32_at(bytes, 8) {
        version if version > VERSION => Err(Error::NewerFormat { path: path.into(), version, supported: VERSION }),
        _ => Ok(Some(&bytes[HEAD_BYTES..end])),
    }
}

pub fn unseal_numbers(bytes: &[u8], path: &Path) -> Result<Option<Vec<u64>>, Error> {
    Ok(unseal(bytes, path)?.map(|body| body.chunks_exact(8).map(|number| u64_at(number, 0)).collect()))
}
