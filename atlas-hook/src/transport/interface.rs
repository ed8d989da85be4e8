//! What the shipper asks of a destination, and how that can fail.

use std::fmt;

use atlas_spool::Span;

use crate::queue::Route;

/// A longer detail is cut when it is shown.
const MAX_DETAIL_CHARS: usize = 1000;

/// One record value: a whole event, or a part of a split one.
#[derive(Debug, Clone)]
pub struct Part {
    pub span: Span,
    pub value: Vec<u8>,
}

/// What the destination has answered since the last poll.
#[derive(Debug, Default)]
pub struct Answers {
    /// The route of each newly acknowledged part, in the order that the parts were sent.
    pub acknowledged: Vec<Route>,
    /// Whether the destination is known to have changed nothing for them, and so may not have checked our rights.
    pub changed_nothing: bool,
    /// Why the part after those was not delivered.
    pub failure: Option<Failure>,
}

/// Why parts were not delivered. The class decides what the shipper does next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Failure {
    /// Nothing can be delivered for now. Keep everything and try again.
    Outage(OutageCause),
    /// The client cannot go on, though the destination may be healthy. Start a new one.
    Client(String),
    /// A part, or a batch of them, is over the destination's limit. Send smaller ones.
    TooLarge(String),
    /// The destination will never take one of the parts. Its event becomes a dead letter.
    Refused(String),
    /// This login may not write this event. It is an outage, unless the login turns out to be able to write others.
    Denied(OutageCause),
}

/// The cause of an outage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutageCause {
    /// The kind, in words. Each kind is logged once in an outage.
    pub summary: &'static str,
    pub detail: String,
}

/// Sends parts in order. No part may arrive before an earlier one has. Every call has a deadline.
pub trait Transport: Send {
    /// Takes a step towards sending parts of up to `max_bytes` to `topic`, and says whether it can now. It is called
    /// only with nothing in flight. With `must_probe`, a yes has to rest on a fresh answer from the destination.
    fn connect(&mut self, topic: &str, max_bytes: usize, must_probe: bool) -> Result<bool, Failure>;
    /// Whether a part may be sent before the last is acknowledged.
    fn may_pipeline(&self) -> bool;
    /// Queues a part. What becomes of it shows in [`poll`](Self::poll).
    fn send(&mut self, part: Part);
    fn poll(&mut self) -> Answers;
    /// Abandons all that is unacknowledged, after a failure.
    fn reset(&mut self);
    /// Sends no further request. Says whether one is in flight that has to be waited for, since it could otherwise be
    /// carried out after the next shipper's.
    fn stop_sending(&mut self) -> bool {
        false
    }
    /// Whether an abandoned request may still arrive, which only this transport's next delivery can make harmless.
    fn has_request_to_fence(&self) -> bool {
        false
    }
    /// Call while there is nothing to send.
    fn release_idle_connections(&mut self) {}
    /// What the next shipper's transport should know, or null.
    fn saved_state(&self) -> serde_json::Value {
        serde_json::Value::Null
    }
    /// Takes in what the last shipper's transport saved.
    fn restore_state(&mut self, _: &serde_json::Value) {}
}

impl Failure {
    pub fn outage(summary: &'static str, detail: impl ToString) -> Self {
        Self::Outage(OutageCause { summary, detail: detail.to_string() })
    }
}

impl OutageCause {
    pub const NO_ANSWER_FROM_KAFKA: &str = "Kafka does not answer";
    pub const SPOOL: &str = "the spool cannot be used";
}

impl fmt::Display for OutageCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The detail may hold a server's words, and ends up on terminals.
        let detail: String =
            self.detail.chars().take(MAX_DETAIL_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        write!(f, "{}: {detail}", self.summary)
    }
}

impl From<atlas_spool::Error> for OutageCause {
    fn from(error: atlas_spool::Error) -> Self {
        Self { summary: Self::SPOOL, detail: error.to_string() }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::outage(OutageCause::SPOOL, error)
    }
}

impl From<atlas_spool::Error> for Failure {
    fn from(error: atlas_spool::Error) -> Self {
        Self::Outage(error.into())
    }
}
