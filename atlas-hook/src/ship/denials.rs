//! Telling a 403 for one event from a 403 for all.
//!
//! A login that may write nothing is an outage, and must make no dead letter. A single event that the login may not
//! write must not hold up the queue. Only a later event can tell the two apart. So after a while the shipper makes a
//! *trial*: it skips denied events and sends later ones, and confirms nothing meanwhile. Then it goes back to the first
//! event. If Atlas has applied an event in the trial, those that are denied once more become dead letters. They get that
//! second try since the login's rights may just have come back.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use atlas_spool::Span;

use crate::transport::OutageCause;

/// How many denied events one trial skips.
const MAX_DENIALS: usize = 1000;
/// How long an outage lasts before the first trial.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// The wait between trials is the outage's age divided by this, from the first wait up to the longest.
const WAIT_DIVISOR: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Denials {
    /// The last denial, during a trial.
    cause: Option<OutageCause>,
    /// During a trial, how many events it has skipped. After it, how many more may become dead letters.
    count: usize,
    /// The event that ended the trial. It need not be sent again, unless an earlier one is applied after it.
    applied: Option<Span>,
    /// The trial's earlier events that changed nothing. If they were sent again, they could undo the applied event.
    unchanged: HashSet<Span>,
    last_failed_trial: Option<Instant>,
    /// Whether the last trial showed that the login can write some events. The next denial then need not wait.
    has_some_rights: bool,
}

impl Denials {
    /// Says whether the shipper goes on with the event after the denied one. If not, the denial is an outage.
    pub fn try_to_skip(&mut self, cause: &OutageCause, outage_age: Duration) -> bool {
        if !self.is_in_trial() && self.count > 0 {
            // This was the second try of an event that the last trial skipped.
            self.count -= 1;
            return true;
        }
        if self.count >= MAX_DENIALS {
            return false;
        }
        let may_skip = self.is_in_trial() || self.has_some_rights || self.is_trial_due(outage_age);
        if may_skip {
            self.cause = Some(cause.clone());
            self.count += 1;
        }
        may_skip
    }

    /// The last denial, if a trial is under way.
    pub fn cause(&self) -> Option<&OutageCause> {
        self.cause.as_ref()
    }

    /// Call when Atlas has applied an event. Says whether that ends a trial, so that the shipper has to go back.
    pub fn on_write(&mut self, event: Option<Span>) -> bool {
        let ends_trial = self.is_in_trial();
        if ends_trial {
            self.cause = None;
            self.applied = event;
            self.has_some_rights = true;
        } else {
            self.applied = None;
            self.count = 0;
            self.unchanged.clear();
        }
        ends_trial
    }

    /// Call when Atlas has taken an event, and changed nothing for it.
    pub fn on_unchanged(&mut self, event: Option<Span>) {
        if self.is_in_trial()
            && let Some(event) = event
        {
            self.unchanged.insert(event);
        }
    }

    /// Whether the last trial has delivered this event already.
    pub fn take_if_applied(&mut self, event: Span) -> bool {
        let was_unchanged = self.unchanged.remove(&event);
        if was_unchanged {
            return true;
        }
        if self.applied != Some(event) {
            return false;
        }
        self.applied = None;
        self.count = 0;
        true
    }

    /// Call when the shipper goes back to the first unconfirmed event.
    pub fn on_rewind(&mut self) {
        if self.is_in_trial() {
            *self = Self { last_failed_trial: Some(Instant::now()), ..Self::default() };
        }
    }

    fn is_in_trial(&self) -> bool {
        self.cause.is_some()
    }

    fn is_trial_due(&self, outage_age: Duration) -> bool {
        let wait = (outage_age / WAIT_DIVISOR).clamp(FIRST_WAIT, LONGEST_WAIT);
        outage_age >= FIRST_WAIT && self.last_failed_trial.is_none_or(|last| last.elapsed() >= wait)
    }
}
