//! Telling a 403 for one event from a 403 for all.
//!
//! A login that may write nothing is an outage, and must make no dead letter. An event that it alone may not write must
//! not hold up the queue. Only a later event can tell the two apart. So after a while the shipper looks past the denied
//! event, and confirms nothing meanwhile. Then it goes back to the first. If Atlas has applied an event, those that are
//! denied once more become dead letters. They get that second try since the login's rights may just have come back.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use atlas_spool::Span;

use crate::transport::OutageCause;

/// How many denials one look goes past.
const MAX_DENIALS: usize = 1000;
/// How long an outage lasts before the first look. The wait between looks grows with the outage, up to the longest.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Denials {
    /// The last denial, while looking past it.
    cause: Option<OutageCause>,
    /// How many the look has gone past; or after it, how many more may become dead letters.
    count: usize,
    /// The event that ended the look. It need not be sent again, unless an earlier one is applied after it.
    applied: Option<Span>,
    /// Those before it that changed nothing. Sent again after it, they could undo it.
    unchanged: HashSet<Span>,
    last_failed_look: Option<Instant>,
    /// Whether the last look showed that the login can write some events. The next denial then need not wait.
    has_some_rights: bool,
}

impl Denials {
    /// Says whether to go on behind this denial. If not, it is an outage.
    pub fn go_past(&mut self, cause: &OutageCause, outage_age: Duration) -> bool {
        if self.cause.is_none() && self.count > 0 {
            self.count -= 1;
            return true;
        }
        let wait = (outage_age / 4).clamp(FIRST_WAIT, LONGEST_WAIT);
        let is_due = outage_age >= FIRST_WAIT && self.last_failed_look.is_none_or(|last| last.elapsed() >= wait);
        let looks = self.count < MAX_DENIALS && (self.cause.is_some() || self.has_some_rights || is_due);
        if looks {
            self.cause = Some(cause.clone());
            self.count += 1;
        }
        looks
    }

    /// The denial that is being looked past.
    pub fn cause(&self) -> Option<&OutageCause> {
        self.cause.as_ref()
    }

    /// Call when Atlas has applied an event. Says whether that ends a look, so that the shipper has to go back.
    pub fn on_write(&mut self, event: Option<Span>) -> bool {
        let ends_look = self.cause.take().is_some();
        self.applied = event.filter(|_| ends_look);
        self.has_some_rights |= ends_look;
        if !ends_look {
            self.count = 0;
            self.unchanged.clear();
        }
        ends_look
    }

    /// Call when Atlas has taken an event, and changed nothing for it.
    pub fn on_unchanged(&mut self, event: Option<Span>) {
        self.unchanged.extend(event.filter(|_| self.cause.is_some()));
    }

    /// Whether the last look has delivered this event already.
    pub fn take_if_applied(&mut self, event: Span) -> bool {
        self.unchanged.remove(&event)
            || self.applied.take_if(|applied| *applied == event).inspect(|_| self.count = 0).is_some()
    }

    /// Call when the shipper goes back to the first unconfirmed event.
    pub fn on_rewind(&mut self) {
        if self.cause.is_some() {
            *self = Self { last_failed_look: Some(Instant::now()), ..Self::default() };
        }
    }
}
