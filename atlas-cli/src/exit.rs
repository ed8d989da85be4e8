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
    let exit = result.unwrap_or_else(|error| {
        if error.is::<OutputClosed>() {
            return Exit::Done;
        }
        tracing::error!("{error:#}");
        let kind = error.downcast_ref::<atlas_hook::Error>().map(atlas_hook::Error::kind);
        let is_bad_call = error.downcast_ref().is_some_and(|error: &client::Error| {
            matches!(error.kind(), client::ErrorKind::InvalidCall | client::ErrorKind::Settings)
        });
        let is_bad_input = is_bad_call
            || error.is::<BadInput>()
            || matches!(kind, Some(ErrorKind::Settings | ErrorKind::InvalidEvent));
        if is_bad_input { Exit::BadInput } else { Exit::Failed }
    });
    exit as u8
}
