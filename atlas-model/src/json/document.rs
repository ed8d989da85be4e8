//! A parsed text, and cheap handles to the values in it.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::parse::{Parser, Span};
use crate::error::{is_plain_word, quoted};
use crate::{Error, ErrorKind, MAX_DEPTH};

pub struct Document<'a> {
    text: &'a str,
    spans: Vec<Span>,
    depth: usize,
    has_line_breaks: bool,
}

impl<'a> Document<'a> {
    /// Parses one value, leaving room for an envelope around a notification of the greatest depth.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let text = simdutf8::compat::from_utf8(bytes).map_err(|error| {
            let at = error.valid_up_to();
            let message = format!("not UTF-8: found the byte 0x{:02X}; save it as UTF-8", bytes[at]);
            Error::new(ErrorKind::Syntax, message).at(Some(at))
        })?;
        let Parser { spans, depth, has_line_breaks, .. } = Parser::run(text, MAX_DEPTH + 1)?;
        Ok(Self { text, spans, depth, has_line_breaks })
    }

    pub fn root(&self) -> Node<'_, 'a> {
        Node { document: self, index: 0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::Null => "null",
            Kind::Bool => "true or false",
            Kind::Number => "a number",
            Kind::String => "text",
            Kind::Array => "a list",
            Kind::Object => "an object",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Node<'d, 'a> {
    document: &'d Document<'a>,
    index: usize,
}

impl<'d, 'a> Node<'d, 'a> {
    #[inline]
    fn span(self) -> Span {
        self.document.spans[self.index]
    }

    /// The value as it was written.
    #[inline]
    pub fn raw(self) -> &'a str {
        &self.document.text[self.span().start as usize..self.span().end as usize]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes()[self.span().start as usize] {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            _ => Kind::Number,
        }
    }

    /// A string's text, or a number's spelling, which Atlas also takes for text.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        match self.kind() {
            Kind::String => Some(self.string()),
            Kind::Number => Some(self.raw().into()),
            _ => None,
        }
    }

    #[inline(always)]
    fn string(self) -> Cow<'a, str> {
        let Span { start, end, inner } = self.span();
        let text = &self.document.text[start as usize + 1..end as usize - 1];
        if inner == 0 { text.into() } else { unescape(text).into() }
    }

    pub fn integer(self) -> Option<i64> {
        let text = self.text()?;
        // As in `1.0`, which tools that read every number as a fraction write.
        text.strip_suffix(".0").unwrap_or(&text).parse().ok()
    }

    /// The index just past this value and all it holds.
    #[inline]
    fn end_index(self) -> usize {
        let is_container = matches!(self.kind(), Kind::Array | Kind::Object);
        self.index + 1 + if is_container { self.span().inner as usize } else { 0 }
    }

    /// The values directly in a container of this `kind`, each `key_spans` after the last.
    #[inline]
    fn children(self, kind: Kind, key_spans: usize) -> impl Iterator<Item = Self> {
        let end = if self.kind() == kind { self.end_index() } else { 0 };
        let mut next = self.index + 1;
        std::iter::from_fn(move || {
            if next >= end {
                return None;
            }
            let child = Node { index: next + key_spans, ..self };
            next = child.end_index();
            Some(child)
        })
    }

    /// An array's elements; nothing for any other value.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Array, 0)
    }

    /// An object's values; nothing for any other value.
    #[inline]
    pub fn values(self) -> impl Iterator<Item = Self> {
        self.children(Kind::Object, 1)
    }

    /// An object's keys and values; nothing for any other value.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.values().map(|value| (value.key().string(), value))
    }

    /// The key of an object's value.
    #[inline(always)]
    fn key(self) -> Self {
        Node { index: self.index - 1, ..self }
    }

    /// Which of the names a string is. Its bytes are compared, since slicing text would check two characters' bounds.
    #[inline(always)]
    fn position_among<const N: usize>(self, names: &[&str; N]) -> Option<usize> {
        let Span { start, end, inner } = self.span();
        if inner != 0 {
            return self.position_of_escaped(names);
        }
        let bytes = &self.document.text.as_bytes()[start as usize + 1..end as usize - 1];
        names.iter().position(|name| name.as_bytes() == bytes)
    }

    #[cold]
    fn position_of_escaped(self, names: &[&str]) -> Option<usize> {
        let text = self.string();
        names.iter().position(|name| *name == text)
    }

    /// Looks up several fields in one pass. As in Atlas, null is absent and the last repeat wins.
    // Inlined, each name is a constant, and is compared without a call.
    #[inline(always)]
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Option<Self>; N] {
        let mut found = [None; N];
        for value in self.values() {
            if let Some(slot) = value.key().position_among(&names) {
                found[slot] = Some(value).filter(|value| value.kind() != Kind::Null);
            }
        }
        found
    }

    #[inline(always)]
    pub fn field(self, name: &str) -> Option<Self> {
        self.fields([name])[0]
    }

    /// For JSON that is read into structs, where each value may take some hundred bytes.
    pub fn require_few_values(self) -> Result<(), Error> {
        const LIMIT: usize = 2_000_000;
        if self.end_index() - self.index <= LIMIT {
            return Ok(());
        }
        Err(Error::new(ErrorKind::TooLarge, format!("the event has more than the limit of {LIMIT} keys and values")))
    }

    /// Whether containers nest more than `limit` deep here.
    pub fn is_deeper_than(self, limit: usize) -> bool {
        if self.document.depth <= limit || !matches!(self.kind(), Kind::Array | Kind::Object) {
            return false;
        }
        limit == 0 || self.items().chain(self.values()).any(|child| child.is_deeper_than(limit - 1))
    }

    /// The value on one line, with every string and number spelled as before.
    pub fn one_line(self) -> Cow<'a, str> {
        let raw = self.raw();
        if !self.document.has_line_breaks || memchr::memchr2(b'\n', b'\r', raw.as_bytes()).is_none() {
            return raw.into();
        }
        let mut line = String::with_capacity(raw.len());
        let mut copied = self.span().start as usize;
        let punctuation = |line: &mut String, from: usize, to: usize| {
            line.extend(self.document.text[from..to].split_ascii_whitespace());
        };
        for index in self.index..self.end_index() {
            let node = Node { index, ..self };
            if node.kind() == Kind::String {
                punctuation(&mut line, copied, node.span().start as usize);
                line.push_str(node.raw());
                copied = node.span().end as usize;
            }
        }
        punctuation(&mut line, copied, self.span().end as usize);
        line.into()
    }

    /// An error about this value.
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::invalid(message).at(Some(self.span().start as usize)).in_field(self.path())
    }

    /// An error about a field that this object lacks.
    #[cold]
    pub fn missing(self, field: &str) -> Error {
        let path = self.path();
        let dot = if path.is_empty() { "" } else { "." };
        self.error("is missing").in_field(format!("{path}{dot}{field}"))
    }

    /// This value, if it is of the given kind.
    #[inline]
    pub fn require(self, kind: Kind) -> Result<Self, Error> {
        if self.kind() == kind { Ok(self) } else { Err(self.is_not(kind)) }
    }

    #[cold]
    fn is_not(self, kind: Kind) -> Error {
        self.error(format!("must be {kind}, not {}", self.kind()))
    }

    /// The object or list that holds it. It is found by a search backwards, so it is for rare cases.
    #[cold]
    pub fn parent(self) -> Self {
        let mut earlier = (0..self.index).rev().map(|index| Node { index, ..self });
        earlier.find(|node| node.end_index() > self.index).unwrap_or(self)
    }

    fn path(self) -> String {
        let mut path = String::new();
        let mut at = self.document.root();
        let holds_self = |node: &Self| self.index < node.end_index();
        while at.index != self.index {
            if let Some((position, item)) = at.items().enumerate().find(|(_, item)| holds_self(item)) {
                let _ = write!(path, "[{position}]");
                at = item;
            } else if let Some((key, value)) = at.members().find(|(_, value)| holds_self(value)) {
                if is_plain_word(&key) {
                    let dot = if path.is_empty() { "" } else { "." };
                    let _ = write!(path, "{dot}{key}");
                } else {
                    let _ = write!(path, "[{}]", quoted(&key));
                }
                at = value;
            } else {
                break;
            }
        }
        path
    }
}

/// Decodes escapes that the parser has checked. Half a surrogate pair becomes U+FFFD.
#[cold]
fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
                rest = &rest[6..];
                Some(unit)
            });
            text.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        } else {
            text.push(match rest.as_bytes()[1] {
                b'b' => '\u{8}',
                b'f' => '\u{c}',
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                other => other as char,
            });
            rest = &rest[2..];
        }
    }
    text + rest
}
