use std::fmt;
use std::time::Duration;

/// A server may quote a whole request in its message.
const MAX_MESSAGE_CHARS: usize = 2000;

/// The class of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An address, a certificate or a token is wrong or cannot be read.
    Settings,
    /// The call was not sent, since it is wrong or could do harm.
    InvalidCall,
    /// No connection could be made, or it broke.
    Connection,
    /// There was no answer in time.
    Timeout,
    /// The login was refused, or the answer was a login page.
    Login,
    /// The server answered with an error. [`Error::status`] and [`Error::code`] say which.
    Status,
    /// The answer was not Atlas's, or pointed to a host that is not configured.
    UnexpectedReply,
}

/// Why a call failed. It never holds a secret, or a control character.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    /// What was being done.
    context: String,
    message: String,
    status: Option<u16>,
    code: Option<String>,
    retry_after: Option<Duration>,
    repeat: Repeat,
}

/// Whether another try can help.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    Useless,
    /// It can, but the call may have been carried out already.
    IfHarmless,
    /// It can, and the call was not carried out.
    Safe,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        // Messages end up on terminals, which obey control characters.
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        Self(Box::new(Details {
            kind,
            context: String::new(),
            message: message.to_string().chars().take(MAX_MESSAGE_CHARS).map(printable).collect(),
            status: None,
            code: None,
            retry_after: None,
            repeat: Repeat::Useless,
        }))
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidCall, message)
    }

    pub(crate) fn unexpected(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::UnexpectedReply, message)
    }

    pub(crate) fn with_reply(mut self, status: u16, code: Option<String>, retry_after: Option<Duration>) -> Self {
        self.0.status = Some(status);
        self.0.code = code;
        self.0.retry_after = retry_after;
        self
    }

    pub(crate) fn with_repeat(mut self, repeat: Repeat) -> Self {
        self.0.repeat = repeat;
        self
    }

    pub(crate) fn during(mut self, context: impl fmt::Display) -> Self {
        self.0.context = format!("{context}: {}", self.0.context);
        self
    }

    pub(crate) fn repeat(&self) -> Repeat {
        self.0.repeat
    }

    pub(crate) fn has_code(&self, code: &str) -> bool {
        self.code() == Some(code)
    }

    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The HTTP status, if there was an answer. Atlas answers 404 to a failed validation too.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// Atlas's code, such as `ATLAS-404-00-005`.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }

    /// Atlas's own words, if it gave any, and else ours.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Whether the same call may succeed later, and is safe to repeat.
    pub fn is_retryable(&self) -> bool {
        self.0.repeat != Repeat::Useless
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.context)?;
        if let Some(code) = &self.0.code {
            write!(f, "{code}: ")?;
        } else if let Some(status) = self.0.status {
            write!(f, "HTTP {status}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let (kind, repeat) = if error.is_builder() {
            (ErrorKind::InvalidCall, Repeat::Useless)
        } else if error.is_connect() {
            (ErrorKind::Connection, Repeat::Safe)
        } else if error.is_timeout() {
            (ErrorKind::Timeout, Repeat::IfHarmless)
        } else {
            (ErrorKind::Connection, Repeat::IfHarmless)
        };
        let error = error.without_url();
        let mut root_cause: &dyn std::error::Error = &error;
        while let Some(source) = root_cause.source() {
            root_cause = source;
        }
        Self::new(kind, root_cause).with_repeat(repeat)
    }
}
