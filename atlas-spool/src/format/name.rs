//! File names. They hold what must be known even of a file whose content is damaged.

use std::fmt;

use crate::{Span, WriterId};

/// The memo of version 1.
pub const OLD_MEMO: &str = "memo";
pub const MEMO_DATABASE: &str = "memo.db";
pub const MEMO_LOG: &str = "memo.db-wal";
pub const MEMO_LOCK: &str = "memo.lock";
/// Never deleted: two shippers could then each lock a file of this name.
pub const SHIPPER_LOCK: &str = "shipper.lock";
pub const REFUSED: &str = "refused.count";
pub const POSITIONS_SUFFIX: &str = ".pos";
pub const SEGMENT_SUFFIX: &str = ".seg";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    pub file: String,
    pub first_time_ns: u64,
    pub writer: WriterId,
    /// Counts the writer's segments.
    pub number: u64,
    pub first_sequence: u64,
}

impl Segment {
    pub fn new(prefix: &str, first_time_ns: u64, writer: WriterId, number: u64, first_sequence: u64) -> Self {
        let file = format!("{prefix}-{first_time_ns}-{writer}-{number}-{first_sequence}{SEGMENT_SUFFIX}");
        Self { file, first_time_ns, writer, number, first_sequence }
    }

    /// Reads from the right, so that any prefix will do.
    pub fn parse(file: &str) -> Option<Self> {
        let mut fields = file.strip_suffix(SEGMENT_SUFFIX)?.rsplit('-');
        let first_sequence = fields.next()?.parse().ok()?;
        let number = fields.next()?.parse().ok()?;
        let writer = WriterId(hex(fields.next()?)?);
        let first_time_ns = fields.next()?.parse().ok()?;
        Some(Self { file: file.into(), first_time_ns, writer, number, first_sequence })
    }
}

/// A delete delta, and the span that its ranges lie in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delta {
    pub file: String,
    pub span: Span,
}

impl Delta {
    pub fn new(span: Span, nonce: u64) -> Self {
        Self { file: format!("{}-{}-{}-{nonce:016x}.drop", span.writer, span.start, span.end), span }
    }

    pub fn parse(file: &str) -> Option<Self> {
        let mut fields = file.strip_suffix(".drop")?.split('-');
        let writer = WriterId(hex(fields.next()?)?);
        let start = fields.next()?.parse().ok()?;
        let end = fields.next()?.parse().ok()?;
        Some(Self { file: file.into(), span: Span { writer, start, end } })
    }
}

/// A file that is still being made.
#[derive(Debug, Clone, Copy)]
pub struct TempName {
    pub time_ns: u64,
    pub nonce: u64,
}

impl TempName {
    pub fn parse(file: &str) -> Option<Self> {
        let (time_ns, nonce) = file.strip_suffix(".tmp")?.split_once('-')?;
        Some(Self { time_ns: time_ns.parse().ok()?, nonce: hex(nonce)? })
    }
}

impl fmt::Display for TempName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}.tmp", self.time_ns, self.nonce)
    }
}

/// A number that is written with all its 16 digits.
fn hex(field: &str) -> Option<u64> {
    if field.len() != 16 {
        return None;
    }
    u64::from_str_radix(field, 16).ok()
}
