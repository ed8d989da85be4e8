//! Telling an event that makes the server fail from a server that fails anyway.

use std::time::Duration;

use atlas_spool::{Clock, Span, SystemClock};
use serde::{Deserialize, Serialize};

use crate::queue::EventId;
use crate::transport::interface::Failure;

/// So many 500s in a row, from a server that is healthy in between, make an event a dead letter.
const ATTEMPTS: u32 = 8;
/// That number, and the least time, double with each event that is given up on, until one is delivered. A server that can read but not
/// write then costs some dead letters, and not the backlog.
const MAX_DOUBLINGS: u32 = 4;

/// HTTP 500s counted for the first event, saved so that the next shipper continues the count. The JSON names are a
/// stored format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerErrors {
    event: Option<EventId>,
    /// Atlas's code in the last error.
    pub code: Option<String>,
    #[serde(rename = "strikes")]
    attempts: u32,
    /// When the first of those attempts was, in nanoseconds since 1970.
    since_ns: u64,
    /// How many events were given up on since one was delivered.
    given_up: u32,
}

impl ServerErrors {
    /// Counts one more error, and says what follows from it. The count starts again unless `was_server_healthy`. The
    /// errors must also have lasted for `least_time`, since a server can fail for a while and still pass the probes.
    pub fn count(
        &mut self,
        span: Span,
        error: &atlas_client::Error,
        was_server_healthy: bool,
        least_time: Duration,
    ) -> Failure {
        let is_repeat = was_server_healthy && self.event == Some(event_of(span));
        self.attempts = if is_repeat { self.attempts.saturating_add(1) } else { 1 };
        let now_ns = SystemClock.now_ns();
        if !is_repeat || self.since_ns == 0 {
            self.since_ns = now_ns;
        }
        self.event = Some(event_of(span));
        self.code = error.code().map(Into::into);
        let attempts = self.attempts;
        let factor = 2u32.pow(self.given_up.min(MAX_DOUBLINGS));
        let needed = ATTEMPTS * factor;
        let least_time = least_time * factor;
        let failing_for = Duration::from_nanos(now_ns.saturating_sub(self.since_ns));
        if attempts < needed || failing_for < least_time {
            let detail = format!(
                "attempt {attempts}. After {needed} attempts and {} s the event becomes a dead letter. See it with \
                 `atlas-hook spool cat | head -1`. {error}",
                least_time.as_secs()
            );
            return Failure::outage("Atlas fails on an event", detail);
        }
        self.given_up = self.given_up.saturating_add(1);
        Failure::Refused(format!("it failed {attempts} times while the server was healthy: {error}"))
    }

    /// Call when the server fails in another way. Such a failure says nothing about the event.
    pub fn start_over(&mut self) {
        self.attempts = 0;
        self.since_ns = 0;
    }

    pub fn forget_after_delivery(&mut self, span: Span) {
        // An earlier part of the same split event proves nothing.
        if self.event != Some(event_of(span)) {
            *self = Self::default();
        }
    }
}

fn event_of(span: Span) -> EventId {
    EventId { writer: span.writer.into(), sequence: span.start }
}
