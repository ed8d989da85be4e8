//! Telling a 403 for one event from a 403 for all.
//!
//! A login that may write nothing is an outage, and must make no dead letter. An event that it alone may not write must
//! not hold up the queue. Only a later event can tell the two apart. So after a while the shipper looks past the denied
//! event, and holds back what it settles meanwhile. If Atlas then applies an event, the denied ones become dead letters.
//! If not, nothing was changed, and the shipper goes back to the first.

use std::time::{Duration, Instant};

use super::position::Settled;
use crate::transport::OutageCause;

/// Limits of one look.
const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// How long an outage lasts before the first look. The wait between looks grows with the outage, up to the longest.
const FIRST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Denials {
    /// The last denial, while looking past it.
    cause: Option<OutageCause>,
    held: Vec<Settled>,
    held_bytes: usize,
    last_failed_look: Option<Instant>,
    /// Whether the last look showed that the login can write some events. The next denial then need not wait.
    has_some_rights: bool,
}

impl Denials {
    /// Says whether to look past this denial. If not, it is an outage.
    pub fn look_past(&mut self, cause: &OutageCause, outage_age: Duration) -> bool {
        let wait = (outage_age / 4).clamp(FIRST_WAIT, LONGEST_WAIT);
        let is_due = outage_age >= FIRST_WAIT && self.last_failed_look.is_none_or(|last| last.elapsed() >= wait);
        let has_room = self.held.len() < MAX_EVENTS && self.held_bytes < MAX_BYTES;
        let looks = has_room && (self.cause.is_some() || self.has_some_rights || is_due);
        if looks {
            self.cause = Some(cause.clone());
        }
        looks
    }

    /// The denial that is being looked past.
    pub fn cause(&self) -> Option<&OutageCause> {
        self.cause.as_ref()
    }

    /// Gives it back, unless it has to be held.
    pub fn hold(&mut self, settled: Settled) -> Option<Settled> {
        if self.cause.is_none() {
            return Some(settled);
        }
        self.held_bytes += settled.bytes();
        self.held.push(settled);
        None
    }

    /// Call when Atlas has applied an event. Gives what was held.
    pub fn on_write(&mut self) -> Vec<Settled> {
        self.has_some_rights |= self.cause.take().is_some();
        self.held_bytes = 0;
        std::mem::take(&mut self.held)
    }

    /// Call when the shipper goes back to the first unconfirmed event.
    pub fn on_rewind(&mut self) {
        if self.cause.is_some() {
            *self = Self { last_failed_look: Some(Instant::now()), ..Self::default() };
        }
    }
}
