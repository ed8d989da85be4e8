//! A strict RFC 8259 parser that records spans.

use crate::{Error, ErrorKind};

/// A guess at how much text a span stands for, to reserve room for the spans.
const BYTES_PER_SPAN: usize = 8;
const MAX_RESERVED_SPANS: usize = 1 << 16;
/// How much of the text at a fault an error shows.
const EXCERPT_BYTES: usize = 16;

/// One value or object key.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
    /// For an object or array, how many spans it holds. For a string, 1 if it has escapes.
    pub inner: u32,
}

pub(super) struct Parser<'a> {
    bytes: &'a [u8],
    max_depth: usize,
    pub spans: Vec<Span>,
    pub depth: usize,
    pub has_line_breaks: bool,
}

impl<'a> Parser<'a> {
    /// Parses one value. `max_depth` also bounds the recursion.
    pub fn run(text: &'a str, max_depth: usize) -> Result<Self, Error> {
        if u32::try_from(text.len()).is_err() {
            return Err(Error::too_large(u32::MAX as usize));
        }
        let mut parser = Parser {
            bytes: text.as_bytes(),
            max_depth,
            spans: Vec::with_capacity((text.len() / BYTES_PER_SPAN).min(MAX_RESERVED_SPANS)),
            depth: 0,
            has_line_breaks: false,
        };
        let end = parser.value(0, 1)?;
        let end = parser.skip_space(end);
        if end < text.len() {
            return Err(parser.expected("the end of the value", end));
        }
        Ok(parser)
    }

    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn skip_space(&mut self, mut at: usize) -> usize {
        loop {
            match self.byte(at) {
                b'!'.. => return at,
                b' ' | b'\t' => {}
                b'\n' | b'\r' => self.has_line_breaks = true,
                _ => return at,
            }
            at += 1;
        }
    }

    #[inline]
    fn push(&mut self, start: usize, end: usize, inner: u32) -> usize {
        self.spans.push(Span { start: start as u32, end: end as u32, inner });
        end
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Error> {
        let at = self.skip_space(at);
        match self.byte(at) {
            b'"' => self.string(at),
            b'{' => self.container(at, depth, b'}'),
            b'[' => self.container(at, depth, b']'),
            b'-' | b'0'..=b'9' => self.number(at),
            b't' => self.literal(at, b"true"),
            b'f' => self.literal(at, b"false"),
            _ => self.literal(at, b"null"),
        }
    }

    fn container(&mut self, start: usize, depth: usize, close: u8) -> Result<usize, Error> {
        if depth > self.max_depth {
            return Err(Error::too_deep().at(Some(start)));
        }
        self.depth = self.depth.max(depth);
        let index = self.spans.len();
        self.push(start, start, 0);
        let mut at = self.skip_space(start + 1);
        if self.byte(at) != close {
            loop {
                if close == b'}' {
                    at = self.key(at)?;
                }
                at = self.value(at, depth + 1)?;
                at = self.skip_space(at);
                match self.byte(at) {
                    b',' => at += 1,
                    byte if byte == close => break,
                    _ => return Err(self.expected(&format!("`,` or `{}`", close as char), at)),
                }
            }
        }
        let inner = (self.spans.len() - index - 1) as u32;
        self.spans[index] = Span { start: start as u32, end: at as u32 + 1, inner };
        Ok(at + 1)
    }

    #[inline(always)]
    fn key(&mut self, at: usize) -> Result<usize, Error> {
        let at = self.skip_space(at);
        if self.byte(at) != b'"' {
            return Err(self.expected("a field name in double quotes", at));
        }
        let at = self.string(at)?;
        let at = self.skip_space(at);
        if self.byte(at) != b':' {
            return Err(self.expected("`:`", at));
        }
        Ok(at + 1)
    }

    /// Most strings are short and plain, and cost less than a call would.
    #[inline(always)]
    fn string(&mut self, start: usize) -> Result<usize, Error> {
        let at = self.skip_plain_text(start + 1);
        if self.byte(at) == b'"' { Ok(self.push(start, at + 1, 0)) } else { self.rest_of_string(start, at) }
    }

    #[inline(never)]
    fn rest_of_string(&mut self, start: usize, mut at: usize) -> Result<usize, Error> {
        let mut has_escapes = false;
        loop {
            at = self.skip_plain_text(at);
            match self.byte(at) {
                b'"' => return Ok(self.push(start, at + 1, u32::from(has_escapes))),
                b'\\' => {
                    at = self.escape(at)?;
                    has_escapes = true;
                }
                0x20.. => at += 1,
                _ => return Err(self.expected("the string's closing quote", at)),
            }
        }
    }

    /// Steps, eight bytes at a time, to the next quote, backslash or control character.
    #[inline(always)]
    fn skip_plain_text(&self, mut at: usize) -> usize {
        const ONES: u64 = 0x0101_0101_0101_0101;
        const HIGH_BITS: u64 = ONES << 7;
        // This sets the high bit of the first byte that is below the limit, and of no byte before it.
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        while let Some(chunk) = self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*chunk);
            let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
            let found = (equal(b'"') | equal(b'\\') | below(word, 0x20)) & HIGH_BITS;
            if found != 0 {
                return at + found.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at
    }

    fn escape(&self, at: usize) -> Result<usize, Error> {
        match self.byte(at + 1) {
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Ok(at + 2),
            b'u' if (2..6).all(|i| self.byte(at + i).is_ascii_hexdigit()) => Ok(at + 6),
            _ => Err(self.expected("a valid escape after the backslash", at + 1)),
        }
    }

    fn number(&mut self, start: usize) -> Result<usize, Error> {
        let mut at = start;
        if self.byte(at) == b'-' {
            at += 1;
        }
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at += 1;
            if matches!(self.byte(at), b'+' | b'-') {
                at += 1;
            }
            at = self.digits(at)?;
        }
        Ok(self.push(start, at, 0))
    }

    fn digits(&self, start: usize) -> Result<usize, Error> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at == start { Err(self.expected("a digit", at)) } else { Ok(at) }
    }

    #[inline]
    fn literal(&mut self, at: usize, word: &[u8]) -> Result<usize, Error> {
        if self.bytes.get(at..at + word.len()) == Some(word) {
            Ok(self.push(at, at + word.len(), 0))
        } else {
            Err(self.expected("a value", at))
        }
    }

    #[cold]
    fn expected(&self, what: &str, at: usize) -> Error {
        let rest = self.bytes.get(at..).unwrap_or_default();
        let excerpt = String::from_utf8_lossy(&rest[..rest.len().min(EXCERPT_BYTES)]);
        let found = if rest.is_empty() { "the end".into() } else { format!("{excerpt:?}") };
        let message = format!("not JSON: expected {what}, found {found}");
        Error::new(ErrorKind::Syntax, message).at(Some(at))
    }
}
