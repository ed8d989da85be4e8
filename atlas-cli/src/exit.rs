//! How the program ends.

use std::fmt;

use atlas_hook::{ErrorKind, client};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    /// Safe, but not yet delivered or applied. It is `EX_TEMPFAIL`.
    Undelivered = 75,
}

/// An error that is the user's to correct: usage, settings or input.
#[derive(Debug)]
pub struct BadInput(pub String);

/// Whoever read our output has had enough, as `head` does.
#[derive(Debug)]
pub struct OutputClosed;

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for OutputClosed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for BadInput {}
impl std::error::Error for OutputClosed {}

pub fn code(result: anyhow::Result<Exit>) -> u8 {
    let exit = match result {
        Ok(exit) => exit,
        Err(error) if error.is::<OutputClosed>() => Exit::Done,
        Err(error) => {
            tracing::error!("{error:#}");
            if is_bad_input(&error) { Exit::BadInput } else { Exit::Failed }
        }
    };
    exit as u8
}

fn is_bad_input(error: &anyhow::Error) -> bool {
    let hook_kind = error.downcast_ref().map(atlas_hook::Error::kind);
    let client_kind = error.downcast_ref().map(client::Error::kind);
    error.is::<BadInput>()
        || matches!(hook_kind, Some(ErrorKind::Settings | ErrorKind::InvalidEvent))
        || matches!(client_kind, Some(client::ErrorKind::InvalidCall | client::ErrorKind::Settings))
}
