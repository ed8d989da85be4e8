//! Telling an event that makes the server fail from a server that fails anyway.

use atlas_spool::Span;
use serde::{Deserialize, Serialize};

use crate::transport::interface::Failure;

/// So many 500s in a row, from a server that is well in between, make an event a dead letter.
const ATTEMPTS: u32 = 8;
/// That number doubles with each event that is given up on, until one is delivered. A server that can read but not
/// write then costs some dead letters, and not the backlog.
const MAX_DOUBLINGS: u32 = 4;

/// HTTP 500s counted for the first event, saved so that the next shipper continues the count. The JSON names are a
/// stored format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerErrors {
    /// The event's writer and sequence.
    event: Option<(u64, u64)>,
    /// Atlas's code in the last error.
    pub code: Option<String>,
    #[serde(rename = "strikes")]
    attempts: u32,
    /// How many events were given up on since one was delivered.
    given_up: u32,
}

impl ServerErrors {
    /// Counts one more, and says what follows from it. The count starts again unless `was_server_well`.
    pub fn count(&mut self, span: Span, error: &atlas_client::Error, was_server_well: bool) -> Failure {
        let is_repeat = was_server_well && self.event == Some(event_of(span));
        self.attempts = if is_repeat { self.attempts.saturating_add(1) } else { 1 };
        self.event = Some(event_of(span));
        self.code = error.code().map(Into::into);
        let (attempts, needed) = (self.attempts, ATTEMPTS << self.given_up.min(MAX_DOUBLINGS));
        if attempts < needed {
            let detail = format!(
                "attempt {attempts} of {needed}. After {needed} the event becomes a dead letter. See it with \
                 `atlas-hook spool cat | head -1`. {error}"
            );
            return Failure::outage("Atlas fails on an event", detail);
        }
        self.given_up = self.given_up.saturating_add(1);
        Failure::Refused(format!("it failed {attempts} times while the server was well: {error}"))
    }

    pub fn forget_after_delivery(&mut self, span: Span) {
        // An earlier part of the same split event proves nothing.
        if self.event != Some(event_of(span)) {
            *self = Self::default();
        }
    }
}

fn event_of(span: Span) -> (u64, u64) {
    (span.writer.into(), span.start)
}
