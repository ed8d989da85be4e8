use std::fmt;

/// The class of an [`Error`]. An outage is never one: events wait in the spool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, or the file of settings, is wrong.
    Settings,
    /// Atlas would discard or misapply the event, or it is over a limit.
    InvalidEvent,
    /// The spool's quota or its disk is full. Delivery makes room.
    SpoolFull,
    /// The spool's disk failed, or the system has no thread to spare.
    Io,
    /// The hook is closed.
    Closed,
    /// An event is not in Atlas, and will not get there by itself.
    Missing,
    /// Whether an event is in Atlas cannot be found out.
    CannotConfirm,
}

/// Why a hook could not be opened, or an event was refused or is not in Atlas.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn settings(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    pub(crate) fn io(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Io, message)
    }

    /// For a sync's source whose own error its caller will report.
    #[doc(hidden)]
    pub fn of_source(cause: impl fmt::Display) -> Self {
        Self::io(format!("the source cannot be listed: {cause}"))
    }

    /// The same error, with what was being done in front of its message.
    pub(crate) fn during(self, what: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{what}: {}", self.message))
    }

    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::SpoolFull | ErrorKind::Io)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<atlas_model::Error> for Error {
    fn from(error: atlas_model::Error) -> Self {
        Self::new(ErrorKind::InvalidEvent, error.to_string())
    }
}

#[doc(hidden)]
impl From<atlas_spool::Error> for Error {
    fn from(error: atlas_spool::Error) -> Self {
        if error.is_full() {
            Self::new(ErrorKind::SpoolFull, format!("the spool is full: {error}"))
        } else {
            Self::new(ErrorKind::Io, error.to_string())
        }
    }
}
