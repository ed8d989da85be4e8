//! Cuts a byte stream into JSON values, holding one at a time.

use std::io::{self, BufRead, Read};

use crate::envelope::Decoder;
use crate::{Error, ErrorKind, MAX_DEPTH};

/// How much of an oversized value is kept, to show what it was.
const EXCERPT_BYTES: usize = 4096;

/// The text of what should be one JSON value.
pub(super) struct Piece {
    pub text: Vec<u8>,
    pub line: u64,
    /// Set if it is already known to be bad.
    pub fault: Option<Error>,
}

/// Values may follow one another or be the elements of top-level arrays. A value ends when its
/// brackets close. One that breaks off at the end of a line must not swallow the next, so a `{` at
/// the very start of a line also ends it, unless the value is laid out over lines and expects one.
pub(super) struct Splitter<R> {
    input: R,
    max_bytes: usize,
    line: u64,
    /// Where the open top-level array began.
    array_line: Option<u64>,
    /// The rest of a refused value, passed over only if the caller reads on.
    to_skip: Option<Scan>,
}

/// What kind of text a scan is in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    /// JSON, outside a string.
    #[default]
    Structure,
    String,
    /// In a string, after a backslash.
    Escape,
    /// Text that starts with neither a bracket nor a quote. It runs to the end of its line.
    Bare,
}

/// The search for the end of one value, which goes on from buffer to buffer.
#[derive(Default)]
struct Scan {
    mode: Mode,
    depth: usize,
    at_line_start: bool,
    /// The last byte outside strings that was not white space.
    last: u8,
    spans_lines: bool,
    done: bool,
}

impl Scan {
    fn to_line_end() -> Self {
        Self { mode: Mode::Bare, ..Self::default() }
    }

    /// One level is allowed for an envelope.
    fn is_too_deep(&self) -> bool {
        self.depth > MAX_DEPTH + 1
    }

    /// Returns how many of `bytes` belong to the value.
    fn advance(&mut self, bytes: &[u8]) -> usize {
        let mut at = 0;
        while !self.done
            && !self.is_too_deep()
            && let Some(&byte) = bytes.get(at)
        {
            match self.mode {
                Mode::Bare => self.done = byte == b'\n',
                Mode::String | Mode::Escape if byte == b'\n' => {
                    // Strings hold no line breaks. In a value over several lines, more of it follows.
                    self.mode = Mode::Structure;
                    self.done = !self.spans_lines;
                }
                Mode::Escape => self.mode = Mode::String,
                Mode::String => {
                    at += self.string(&bytes[at..]);
                    continue;
                }
                Mode::Structure if byte == b'{' && self.at_line_start && !self.expects_object() => self.done = true,
                Mode::Structure => self.structure(byte),
            }
            // Of the bytes that end a value here, only its closing bracket belongs to it.
            if self.done && !matches!(byte, b'}' | b']') {
                break;
            }
            at += 1;
        }
        at
    }

    fn expects_object(&self) -> bool {
        self.spans_lines && matches!(self.last, b'[' | b',' | b':')
    }

    /// Returns how many of `bytes` it has passed, up to the string's end or its next escape.
    fn string(&mut self, bytes: &[u8]) -> usize {
        let Some(at) = memchr::memchr3(b'"', b'\\', b'\n', bytes) else { return bytes.len() };
        match bytes[at] {
            b'\n' => return at,
            b'\\' => self.mode = Mode::Escape,
            _ => {
                self.mode = Mode::Structure;
                self.done = self.depth == 0;
            }
        }
        at + 1
    }

    fn structure(&mut self, byte: u8) {
        match byte {
            b'\n' => self.at_line_start = true,
            b'\r' => {}
            b' ' | b'\t' => self.leave_line_start(),
            _ => {
                self.leave_line_start();
                self.last = byte;
                match byte {
                    b'"' => self.mode = Mode::String,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => {
                        self.depth -= 1;
                        self.done = self.depth == 0;
                    }
                    _ => {}
                }
            }
        }
    }

    fn leave_line_start(&mut self) {
        self.spans_lines |= self.at_line_start;
        self.at_line_start = false;
    }
}

impl<R: BufRead> Splitter<R> {
    pub fn new(input: R, max_bytes: usize) -> Self {
        Self { input, max_bytes, line: 1, array_line: None, to_skip: None }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// The rest of the next line that is not blank, from its first `{"`. Brackets are not matched, or
    /// an entity inside a half-overwritten line would pass for an event.
    pub fn next_in_log(&mut self) -> io::Result<Option<Piece>> {
        self.skip_refused()?;
        let limit = Decoder::max_record_bytes(self.max_bytes);
        loop {
            let mut piece = Piece { text: Vec::new(), line: self.line, fault: None };
            let read_bytes = (&mut self.input).take(limit as u64).read_until(b'\n', &mut piece.text)?;
            if read_bytes == 0 {
                return Ok(None);
            }
            if piece.text.ends_with(b"\n") {
                self.line += 1;
            } else if piece.text.len() == limit {
                self.to_skip = Some(Scan::to_line_end());
                piece.text.truncate(EXCERPT_BYTES);
                return Ok(Some(Piece { fault: Some(Error::too_large(self.max_bytes)), ..piece }));
            }
            if !piece.text.trim_ascii().is_empty() {
                let record_start = memchr::memmem::find(&piece.text, b"{\"").unwrap_or(0);
                piece.text.drain(..record_start);
                return Ok(Some(piece));
            }
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Piece>> {
        self.skip_refused()?;
        let Some(first) = self.skip_separators()? else {
            let Some(line) = self.array_line.take() else { return Ok(None) };
            let fault = Error::new(ErrorKind::Syntax, "not JSON: the list that starts here is never closed");
            return Ok(Some(Piece { text: Vec::new(), line, fault: Some(fault) }));
        };
        let is_bracketed = first == b'{' || (first == b'[' && self.array_line.is_some());
        let mut scan = if is_bracketed || first == b'"' { Scan::default() } else { Scan::to_line_end() };
        let mut piece = Piece { text: Vec::new(), line: self.line, fault: None };
        loop {
            let more = self.feed(&mut scan, |bytes| piece.text.extend_from_slice(bytes))?;
            if scan.is_too_deep() {
                piece.fault = Some(Error::too_deep());
            } else if piece.text.len() > Decoder::max_record_bytes(self.max_bytes) {
                piece.fault = Some(Error::too_large(self.max_bytes));
            }
            if piece.fault.is_some() {
                piece.text.truncate(EXCERPT_BYTES);
                piece.text.shrink_to_fit();
                self.to_skip = more.then_some(scan);
                return Ok(Some(piece));
            }
            if !more {
                return Ok(Some(piece));
            }
        }
    }

    fn skip_refused(&mut self) -> io::Result<()> {
        let Some(mut scan) = self.to_skip.take() else { return Ok(()) };
        while self.feed(&mut scan, |_| {})? {
            // Brackets mean little past the depth limit, so the line ends the value.
            if scan.is_too_deep() {
                scan = Scan::to_line_end();
            }
        }
        Ok(())
    }

    /// Scans one buffer, and returns whether the value goes on after it.
    fn feed(&mut self, scan: &mut Scan, keep: impl FnOnce(&[u8])) -> io::Result<bool> {
        let buffer = self.input.fill_buf()?;
        let at_end = buffer.is_empty();
        let used = &buffer[..scan.advance(buffer)];
        self.line += memchr::memchr_iter(b'\n', used).count() as u64;
        keep(used);
        let count = used.len();
        self.input.consume(count);
        Ok(!scan.done && !at_end)
    }

    /// Steps to the first byte of the next value.
    fn skip_separators(&mut self) -> io::Result<Option<u8>> {
        while let Some((&byte, rest)) = self.input.fill_buf()?.split_first() {
            // As in a log line that starts with `[INFO]`.
            let is_word_next = rest.first().is_some_and(u8::is_ascii_alphanumeric);
            match byte {
                b'\n' => self.line += 1,
                b' ' | b'\t' | b'\r' | b',' => {}
                // A byte order mark where files were joined; DOS's end-of-file mark.
                0xEF | 0xBB | 0xBF | 0x1A => {}
                b'[' if self.array_line.is_none() && !is_word_next => self.array_line = Some(self.line),
                b']' if self.array_line.is_some() => self.array_line = None,
                _ => return Ok(Some(byte)),
            }
            self.input.consume(1);
        }
        Ok(None)
    }
}
