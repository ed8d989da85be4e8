//! What reading yields.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;

/// Names one writer for life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WriterId(pub(crate) u64);

impl From<WriterId> for u64 {
    fn from(writer: WriterId) -> Self {
        writer.0
    }
}

impl fmt::Display for WriterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A run of one writer's sequence numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    /// Whose they are.
    pub writer: WriterId,
    /// The first.
    pub start: u64,
    /// One past the last.
    pub end: u64,
}

/// One appended payload.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Who appended it.
    pub writer: WriterId,
    /// Counts that writer's records from 0.
    pub sequence: u64,
    /// When it was accepted, in nanoseconds since 1970.
    pub time_ns: u64,
    /// The bytes.
    pub payload: Bytes,
}

/// Records that were accepted and cannot be read.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The missing records; empty if nothing tells how many there were.
    pub span: Span,
    /// The segment's file name.
    pub file: String,
    /// Where the bad bytes are; empty if they are gone.
    pub bytes: Range<u64>,
}

/// A step through a queue. A writer's entries come in order, and their spans leave no gap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// A whole record.
    Record(Record),
    /// Records that an operator dropped.
    Dropped(Span),
    /// Records that are lost.
    Damaged(Damage),
}

impl Record {
    /// The span of this record alone.
    pub fn span(&self) -> Span {
        Span { writer: self.writer, start: self.sequence, end: self.sequence.saturating_add(1) }
    }
}

impl Damage {
    /// How many records are lost. Bytes of unknown content count as one.
    pub fn records(&self) -> u64 {
        (self.span.end - self.span.start).max(1)
    }
}

impl Entry {
    /// The sequence numbers that it stands for.
    pub fn span(&self) -> Span {
        match self {
            Self::Record(record) => record.span(),
            Self::Dropped(span) => *span,
            Self::Damaged(damage) => damage.span,
        }
    }
}
