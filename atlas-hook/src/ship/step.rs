//! What a step of the pipeline, and each of its stages, can end in.

use std::time::Duration;

use crate::transport::Failure;

/// What the pipeline needs before it can go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Nothing: there is more to do at once.
    Continue,
    /// Answers for the parts in flight.
    AwaitAcknowledgements,
    /// The types or some entities, which are being read.
    AwaitCatalog,
    /// A clean-up of the queue, without which no more is read.
    CleanUp,
    /// New events: all that the spool had is delivered.
    AwaitEvents,
    /// The rest of the pause after an outage.
    Pause(Duration),
}

/// Why a stage does not pass an event on.
#[derive(Debug)]
pub enum Stop {
    /// The event starts again from the first stage, after this wait.
    Wait(Next),
    /// The event becomes a dead letter, for this reason.
    DeadLetter(String),
    /// The event belongs to a sync that has ended, and is dropped.
    Expired,
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<atlas_spool::Error> for Stop {
    fn from(error: atlas_spool::Error) -> Self {
        Self::Failed(error.into())
    }
}
