//! From a notification to record values.

use std::fmt::Write as _;
use std::io::{self, Write as _};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::Stamp;
use crate::json::Quoted;

/// Wraps notifications as Atlas's Java hook does, except that the [`Stamp`] goes on every outer
/// envelope, which is where Atlas reads it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoder {
    max_bytes: usize,
    compress: bool,
}

impl Encoder {
    /// The least limit that leaves room for a part beside its envelope.
    #[doc(hidden)]
    pub const MIN_BYTES: usize = 1024;
    /// Kept free under the limit, as in Atlas, for Kafka's framing, key and headers.
    const RESERVE_BYTES: usize = 512;
    /// A part has at least this much base64, even if a long source leaves no room for it.
    const MIN_PART_TEXT_BYTES: usize = 64;

    /// The arguments are `atlas.notification.message.max.length.bytes` and
    /// `atlas.notification.message.compression.enabled`.
    pub fn new(max_bytes: usize, compress: bool) -> Self {
        Self { max_bytes: max_bytes.max(Self::MIN_BYTES), compress }
    }

    /// The notification in one plain envelope, whatever its size.
    pub fn wrap(notification: &[u8], stamp: &Stamp) -> Vec<u8> {
        [plain_head(stamp).as_bytes(), notification, b"}"].concat()
    }

    /// The record values for a notification, none over the limit less 512 bytes. `message_id` is
    /// asked for only if it has to be compressed or split, and must be unique to it.
    ///
    /// # Errors
    /// If the compressor fails.
    pub fn encode(
        &self,
        notification: &[u8],
        stamp: &Stamp,
        message_id: impl FnOnce() -> String,
    ) -> io::Result<Records> {
        let limit = self.max_bytes - Self::RESERVE_BYTES;
        let plain_head = plain_head(stamp);
        let pieces = [plain_head.as_bytes(), notification, b"}"];
        if pieces.iter().map(|piece| piece.len()).sum::<usize>() <= limit {
            return Ok(Records(Form::Plain(Some(pieces.concat()))));
        }
        let (kind, bytes) = if self.compress {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
            for piece in pieces {
                gzip.write_all(piece)?;
            }
            ("GZIP", gzip.finish()?)
        } else {
            ("NONE", pieces.concat())
        };
        let id = message_id();
        // No part's index or count can have more digits than the number of bytes has.
        let overhead = head(stamp, kind, Some(&id), bytes.len(), bytes.len()).len() + r#"""}"#.len();
        let text_bytes = limit.saturating_sub(overhead).max(Self::MIN_PART_TEXT_BYTES);
        // Whole groups of three bytes, so that the parts' base64 texts join into one.
        let part_bytes = text_bytes / 4 * 3;
        Ok(Records(Form::Encoded { stamp: stamp.clone(), kind, id, bytes, part_bytes, next: 0 }))
    }
}

/// One notification's record values, in sending order, each made when it is asked for.
#[derive(Debug)]
pub struct Records(Form);

#[derive(Debug)]
enum Form {
    Plain(Option<Vec<u8>>),
    Encoded { stamp: Stamp, kind: &'static str, id: String, bytes: Vec<u8>, part_bytes: usize, next: usize },
}

impl Iterator for Records {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        match &mut self.0 {
            Form::Plain(value) => value.take(),
            Form::Encoded { stamp, kind, id, bytes, part_bytes, next } => {
                let part = bytes.chunks(*part_bytes).nth(*next)?;
                let count = bytes.len().div_ceil(*part_bytes);
                // Atlas numbers parts from 0, but gives an unsplit message the index 1.
                let index = if count == 1 { 1 } else { *next };
                let mut value = head(stamp, kind, Some(id), index, count);
                *next += 1;
                value.push('"');
                STANDARD.encode_string(part, &mut value);
                value.push_str("\"}");
                Some(value.into_bytes())
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = match &self.0 {
            Form::Plain(value) => usize::from(value.is_some()),
            Form::Encoded { bytes, part_bytes, next, .. } => bytes.len().div_ceil(*part_bytes) - next,
        };
        (left, Some(left))
    }
}

impl ExactSizeIterator for Records {}

/// The [`head`] of a message that is neither compressed nor split.
fn plain_head(stamp: &Stamp) -> String {
    head(stamp, "NONE", None, 1, 1)
}

/// An envelope up to the value of `message`.
fn head(stamp: &Stamp, kind: &str, id: Option<&str>, index: usize, count: usize) -> String {
    const USUAL_BYTES: usize = 256;
    let mut head = String::with_capacity(USUAL_BYTES);
    head.push_str(r#"{"version":{"version":"1.0.0","versionParts":[1]},"#);
    if let Some(source) = &stamp.source {
        let _ = write!(head, r#""source":{{"source":{}}},"#, Quoted(source));
    }
    if let Some(id) = id {
        let _ = write!(head, r#""msgId":{},"#, Quoted(id));
    }
    let _ = write!(
        head,
        r#""msgCompressionKind":"{kind}","msgSplitIdx":{index},"msgSplitCount":{count},"msgCreationTime":{},"spooled":{},"message":"#,
        stamp.created_ms, stamp.spooled
    );
    head
}
