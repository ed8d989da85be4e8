//! Events from a stream, however it was saved.

use std::fmt;
use std::io::{BufReader, Read};

use super::splitter::{Piece, Splitter};
use super::{Event, parse_record};
use crate::envelope::Decoder;
use crate::json::Document;
use crate::text::Utf8;
use crate::{Error, ErrorKind};

const BUFFER_BYTES: usize = 64 << 10;

/// An event, and where it was found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Input {
    /// The line, from 1, on which it (or its last part) starts.
    pub line: u64,
    /// The checked event.
    pub event: Event<'static>,
}

/// Text that is not a good event.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rejected {
    /// The line, from 1, of the fault.
    pub line: u64,
    /// What is wrong.
    pub error: Error,
    /// The text; only its start if it is over a limit.
    pub text: Vec<u8>,
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.error)
    }
}

/// Reads every form that [`Event::parse`] does, and split messages too, from JSON Lines, arrays or
/// pretty-printed JSON, in UTF-8 or UTF-16. It goes on after a bad event, yields each event as soon
/// as its last byte is read, and holds no more than the size limit of any one.
pub struct EventReader<'a> {
    splitter: Splitter<BufReader<Utf8<'a>>>,
    decoder: Decoder,
    max_bytes: usize,
    /// Where the first of the split messages that are now unfinished began.
    unfinished_line: Option<u64>,
    /// The parts since then, a line each, up to the size limit.
    unfinished_text: Vec<u8>,
    is_log: bool,
    ended: bool,
}

impl<'a> EventReader<'a> {
    /// A reader that refuses events over `max_bytes`.
    pub fn new(input: impl Read + 'a, max_bytes: usize) -> Self {
        Self {
            splitter: Splitter::new(BufReader::with_capacity(BUFFER_BYTES, Utf8::new(input)), max_bytes),
            decoder: Decoder::new(max_bytes),
            max_bytes,
            unfinished_line: None,
            unfinished_text: Vec::new(),
            is_log: false,
            ended: false,
        }
    }

    /// A reader of what Atlas's Java hook leaves behind: a spool file or a log of failed messages.
    /// Each line has one record, after a prefix or none.
    #[doc(hidden)]
    pub fn from_log(input: impl Read + 'a, max_bytes: usize) -> Self {
        Self { is_log: true, ..Self::new(input, max_bytes) }
    }

    /// Keeps what is needed to reject the split messages that never finish. `part` is the text of one of their parts.
    fn track_unfinished(&mut self, line: u64, part: Option<&[u8]>) {
        if self.decoder.unfinished() == 0 {
            self.unfinished_line = None;
            self.unfinished_text = Vec::new();
            return;
        }
        self.unfinished_line.get_or_insert(line);
        if let Some(part) = part
            && self.unfinished_text.len() < self.max_bytes
        {
            self.unfinished_text.extend_from_slice(part.trim_ascii());
            self.unfinished_text.push(b'\n');
        }
    }

    fn reject_unfinished(&mut self, line: u64, error: Error) -> Rejected {
        Rejected { line, error, text: std::mem::take(&mut self.unfinished_text) }
    }

    /// The next value as `decode` reads it, with its line. `decode` gives `None` for a part of a split message.
    pub(crate) fn next_with<T>(
        &mut self,
        decode: impl Fn(&[u8], &mut Decoder) -> Result<Option<T>, Error>,
    ) -> Option<Result<(u64, T), Rejected>> {
        let decode = |text: &[u8], decoder: &mut Decoder| {
            if !text.starts_with(b"\"{") {
                return decode(text, decoder);
            }
            // The notification endpoint's body is a list of strings, each of which holds a record.
            let record = Document::parse(text)?.root().text().unwrap_or_default();
            decode(record.as_bytes(), decoder).map_err(|error| error.at(None))
        };
        while !self.ended {
            let piece = if self.is_log { self.splitter.next_in_log() } else { self.splitter.next() };
            let Piece { text, line, fault } = match piece {
                Ok(Some(piece)) => piece,
                Ok(None) => {
                    self.ended = true;
                    let line = self.unfinished_line?;
                    let error =
                        Error::new(ErrorKind::Incomplete, "the split message that starts here lacks its last parts");
                    return Some(Err(self.reject_unfinished(line, error)));
                }
                Err(error) => {
                    self.ended = true;
                    let error = Error::new(ErrorKind::Io, format!("cannot be read: {error}"));
                    return Some(Err(self.reject_unfinished(self.splitter.line(), error)));
                }
            };
            let decoded = match fault {
                Some(fault) => Err(fault),
                None => decode(&text, &mut self.decoder),
            };
            let is_part = matches!(decoded, Ok(None));
            self.track_unfinished(line, is_part.then_some(&text));
            match decoded {
                Ok(Some(value)) => return Some(Ok((line, value))),
                Ok(None) => {}
                Err(error) => {
                    let line = line + error.line_in(&text).unwrap_or(1) - 1;
                    return Some(Err(Rejected { line, error, text }));
                }
            }
        }
        None
    }
}

impl Iterator for EventReader<'_> {
    type Item = Result<Input, Rejected>;

    fn next(&mut self) -> Option<Self::Item> {
        let max_bytes = self.max_bytes;
        let read = self.next_with(|json, decoder| {
            let document = parse_record(json, max_bytes)?;
            let event = Event::decode(document.root(), decoder, max_bytes)?;
            Ok(event.map(Event::into_owned))
        });
        Some(read?.map(|(line, event)| Input { line, event }))
    }
}
