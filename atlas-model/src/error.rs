use std::fmt;

/// How deep a notification's objects and lists may nest.
pub const MAX_DEPTH: usize = 128;

/// How much of a user's text a message shows.
const MAX_SHOWN_CHARS: usize = 80;

/// Why some input was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Not UTF-8, or not JSON.
    Syntax,
    /// JSON that Atlas would discard or misapply.
    Invalid,
    /// Over the size limit.
    TooLarge,
    /// Nested deeper than [`MAX_DEPTH`].
    TooDeep,
    /// A split message whose last parts never came.
    Incomplete,
    /// The input could not be read.
    Io,
}

/// Refused input: what is wrong, and in which field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

// Boxed so that the parser's results stay one word wide.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    message: String,
    field: Option<String>,
    offset: Option<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), field: None, offset: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn too_large(max_bytes: usize) -> Self {
        Self::new(ErrorKind::TooLarge, format!("the event is over the limit of {max_bytes} bytes"))
    }

    pub(crate) fn too_deep() -> Self {
        Self::new(ErrorKind::TooDeep, format!("the event is nested over {MAX_DEPTH} deep"))
    }

    pub(crate) fn only_a_part() -> Self {
        Self::invalid("this is only one part of a split message")
    }

    pub(crate) fn at(mut self, offset: Option<usize>) -> Self {
        self.0.offset = offset;
        self
    }

    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(crate) fn in_field(mut self, field: String) -> Self {
        self.0.field = Some(field).filter(|field| !field.is_empty());
        self
    }

    /// The class of the fault.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The path of the field at fault, such as `entities[0].typeName`.
    pub fn field(&self) -> Option<&str> {
        self.0.field.as_deref()
    }

    /// The line of the fault, from 1, in the `text` that was parsed.
    pub fn line_in(&self, text: &[u8]) -> Option<u64> {
        let before = text.trim_ascii_end().iter().take(self.0.offset?);
        Some(1 + before.filter(|byte| **byte == b'\n').count() as u64)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(field) = &self.0.field {
            write!(f, "{field}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Whether a message can show this name without quotes.
pub(crate) fn is_plain_word(name: &str) -> bool {
    name.len() < MAX_SHOWN_CHARS && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Quotes users' text for a message: short, with control characters escaped, and with no secret. The reason for a refusal
/// is logged, and kept in the spool.
pub(crate) fn quoted(text: &str) -> String {
    let text = &*crate::location::without_secrets(text);
    match text.char_indices().nth(MAX_SHOWN_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
