use std::fmt;
use std::time::Duration;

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
    /// But the call may have been carried out.
    IfHarmless,
    /// The call was not carried out.
    Safe,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        // A server may quote a whole request, and messages end up on terminals.
        let message = message.to_string().chars().take(2000).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let (context, repeat) = (String::new(), Repeat::Useless);
        Self(Box::new(Details { kind, context, message, status: None, code: None, retry_after: None, repeat }))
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
        self.code().and_then(|own| own.strip_prefix("ATLAS-")) == Some(code)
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
        match (&self.0.code, self.0.status) {
            (Some(code), _) => write!(f, "{code}: ")?,
            (None, Some(status)) => write!(f, "HTTP {status}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let (kind, repeat) = match () {
            () if error.is_builder() => (ErrorKind::InvalidCall, Repeat::Useless),
            () if error.is_connect() => (ErrorKind::Connection, Repeat::Safe),
            () if error.is_timeout() => (ErrorKind::Timeout, Repeat::IfHarmless),
            () => (ErrorKind::Connection, Repeat::IfHarmless),
        };
        let error = error.without_url();
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        Self::new(kind, cause.map(ToString::to_string).unwrap_or_default()).with_repeat(repeat)
    }
}
