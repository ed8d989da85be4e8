//! The state of the destination, and what an outage means for the events that waited through it.
//!
//! ```text
//!        a failure            a probe succeeds             an acknowledgement
//!   Up ------------> Down <------------------> Recovering -------------------> Up
//!                               a failure
//! ```
//!
//! An empty queue also leads to `Up`, since then nothing waits. Times are nanoseconds since 1970, because they pass
//! from one shipper to the next through the [`ShipperStatus`].

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use atlas_spool::Clock;
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::queue::{Outage, ShipperStatus};
use crate::transport::OutageCause;

const SECOND_NS: u64 = 1_000_000_000;

#[derive(Debug, Clone, Default)]
enum State {
    #[default]
    Up,
    /// Nothing is sent until a probe succeeds.
    Down(Outage),
    /// A probe has succeeded, but no event has been acknowledged yet.
    Recovering(Outage),
}

pub struct OutageTracker {
    clock: Arc<dyn Clock>,
    state: State,
    /// When the destination was found reachable after the last outage. The pause counts from here.
    recovered_ns: u64,
    /// When the pause ends, once it has begun.
    paused_until_ns: u64,
    /// Events that were accepted before this have waited through an outage or a restart.
    backlog_end_ns: u64,
    /// Until when some shipper is known to have been running. Events after that may have waited with none.
    watched_until_ns: u64,
    /// When this session first failed in this outage. The outage itself may be older.
    failing_since_ns: Option<u64>,
    delays: Option<ExponentialBackoff>,
    /// The summaries of the causes that were logged in this outage.
    logged: Vec<&'static str>,
}

impl OutageTracker {
    /// Events that were accepted before `backlog_end_ns` have had to wait for a shipper.
    pub fn new(clock: Arc<dyn Clock>, backlog_end_ns: u64) -> Self {
        Self {
            state: State::Up,
            recovered_ns: 0,
            paused_until_ns: 0,
            backlog_end_ns,
            watched_until_ns: 0,
            failing_since_ns: None,
            delays: None,
            logged: Vec::new(),
            clock,
        }
    }

    /// Goes on from the status that the queue's last shipper left.
    pub fn resume(&mut self, last: Option<&ShipperStatus>) {
        self.state = last.and_then(|last| last.outage.clone()).map_or(State::Up, State::Down);
        self.paused_until_ns = 0;
        self.forget_retries();
        if let Some(last) = last {
            let crashed_ns = if last.has_left_cleanly { 0 } else { self.clock.now_ns() };
            self.recovered_ns = last.recovered_ns;
            self.watched_until_ns = last.alive_ns;
            self.backlog_end_ns = self.backlog_end_ns.max(last.recovered_ns).max(crashed_ns);
        }
    }

    /// Fills in its part of the status.
    pub fn describe(&self, status: &mut ShipperStatus) {
        status.outage = self.outage().cloned();
        status.recovered_ns = self.recovered_ns;
        status.paused_until_ns = self.paused_until_ns;
    }

    pub fn needs_probe(&self) -> bool {
        matches!(self.state, State::Down(_))
    }

    pub fn on_failure(&mut self, cause: &OutageCause) {
        if self.needs_probe() {
            // The destination is out of reach again, so its return gets a pause again.
            self.recovered_ns = 0;
        }
        let since_ns = self.outage().map_or(self.clock.now_ns(), |outage| outage.since_ns);
        self.state = State::Down(Outage { since_ns, cause: cause.to_string() });
        self.failing_since_ns.get_or_insert(self.clock.now_ns());
    }

    pub fn on_probe_success(&mut self) {
        if let State::Down(outage) = &self.state {
            let now_ns = self.clock.now_ns();
            // A destination that passes every probe and refuses every event gets one pause, not one for each try.
            if self.recovered_ns <= outage.since_ns {
                self.recovered_ns = now_ns;
            }
            self.state = State::Recovering(outage.clone());
            self.backlog_end_ns = now_ns;
            self.watched_until_ns = now_ns;
        }
    }

    /// With nothing waiting there is no outage to report, whatever the destination's state.
    pub fn on_empty_queue(&mut self) {
        self.on_acknowledgement();
    }

    /// Says whether this ends an outage that was logged.
    pub fn on_acknowledgement(&mut self) -> bool {
        self.state = State::Up;
        self.forget_retries();
        !std::mem::take(&mut self.logged).is_empty()
    }

    /// How long the outage has lasted, through all shippers.
    pub fn age(&self) -> Duration {
        Duration::from_nanos(self.outage().map_or(0, |outage| self.clock.now_ns().saturating_sub(outage.since_ns)))
    }

    /// How long this session has been failing.
    pub fn failing_for(&self) -> Duration {
        Duration::from_nanos(self.failing_since_ns.map_or(0, |since_ns| self.clock.now_ns().abs_diff(since_ns)))
    }

    /// The wait before the next try. It grows with each call, up to `longest`.
    pub fn retry_delay(&mut self, longest: Duration) -> Duration {
        let delays = self.delays.get_or_insert_with(|| {
            // The jitter can double a delay.
            let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50).min(longest / 2));
            backoff.with_max_delay(longest / 2).with_jitter().without_max_times().build()
        });
        delays.next().unwrap_or(longest)
    }

    /// Logs each kind of cause once in an outage.
    pub fn log_once(&mut self, cause: &OutageCause, queue_dir: &Path) {
        if !self.logged.contains(&cause.summary) {
            self.logged.push(cause.summary);
            tracing::warn!("events wait in {}, because {cause}", queue_dir.display());
        }
    }

    /// Whether an event that was accepted at this time has waited through an outage or a restart.
    pub fn is_backlog(&self, accepted_ns: u64) -> bool {
        accepted_ns < self.backlog_end_ns
    }

    /// How much longer an event of the backlog has to wait, if `pause_secs` must pass after the outage.
    pub fn start_or_continue_pause(&mut self, accepted_ns: u64, pause_secs: u32) -> Option<Duration> {
        let now_ns = self.clock.now_ns();
        if self.waited_without_shipper(accepted_ns) {
            // That may have been an outage, so it is treated as one.
            self.recovered_ns = now_ns;
        }
        if accepted_ns > self.recovered_ns {
            return None;
        }
        let waited_ns = now_ns.checked_sub(self.recovered_ns)?;
        (u64::from(pause_secs) * SECOND_NS).checked_sub(waited_ns).map(Duration::from_nanos)
    }

    /// A second of it does not count, since every hook's own shipper takes a moment to start.
    fn waited_without_shipper(&self, accepted_ns: u64) -> bool {
        accepted_ns > self.recovered_ns.max(self.watched_until_ns) && accepted_ns + SECOND_NS < self.backlog_end_ns
    }

    /// Call while pausing. Says whether the pause has only just begun.
    pub fn on_pause(&mut self, left: Duration) -> bool {
        let now_ns = self.clock.now_ns();
        let is_new = self.paused_until_ns < now_ns;
        if is_new {
            // A millisecond more, so that the last wait of this pause is not taken for a new one.
            self.paused_until_ns = now_ns + left.as_nanos() as u64 + 1_000_000;
        }
        is_new
    }

    fn forget_retries(&mut self) {
        self.failing_since_ns = None;
        self.delays = None;
    }

    fn outage(&self) -> Option<&Outage> {
        match &self.state {
            State::Up => None,
            State::Down(outage) | State::Recovering(outage) => Some(outage),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[derive(Debug)]
    struct ManualClock(AtomicU64);

    impl Clock for ManualClock {
        fn now_ns(&self) -> u64 {
            self.0.load(SeqCst) * SECOND_NS
        }
    }

    /// A tracker that starts at second 100, and a function that sets the clock to another second.
    fn tracker() -> (OutageTracker, impl Fn(u64)) {
        let clock = Arc::new(ManualClock(100.into()));
        (OutageTracker::new(clock.clone(), clock.now_ns()), move |secs| clock.0.store(secs, SeqCst))
    }

    fn cause(summary: &'static str) -> OutageCause {
        OutageCause { summary, detail: String::new() }
    }

    fn status(tracker: &OutageTracker) -> ShipperStatus {
        let mut status = ShipperStatus::default();
        tracker.describe(&mut status);
        status
    }

    #[test]
    fn an_outage_keeps_its_start_through_new_causes_and_probes_until_an_acknowledgement() {
        let (mut tracker, set_time) = tracker();
        tracker.on_failure(&cause("no answer"));
        set_time(110);
        tracker.on_probe_success();
        assert!(!tracker.needs_probe() && status(&tracker).outage.is_some());
        tracker.on_failure(&cause("denied"));
        assert!(tracker.needs_probe());
        assert_eq!(status(&tracker).outage, Some(Outage { since_ns: 100 * SECOND_NS, cause: "denied: ".into() }));
        tracker.on_acknowledgement();
        assert_eq!(status(&tracker).outage, None);
    }

    #[test]
    fn retries_slow_down_and_start_afresh_after_a_success() {
        let (mut tracker, set_time) = tracker();
        let longest = Duration::from_secs(2);
        tracker.on_failure(&cause("no answer"));
        let delays = [(); 10].map(|()| tracker.retry_delay(longest));
        assert!(delays[0] <= longest / 20 && (longest / 2..=longest).contains(&delays[9]), "{delays:?}");
        set_time(112);
        assert_eq!(tracker.failing_for(), Duration::from_secs(12));
        tracker.on_acknowledgement();
        assert!(tracker.failing_for().is_zero() && tracker.retry_delay(longest) <= longest / 20);
    }

    #[test]
    fn only_events_from_before_the_recovery_are_backlog_and_pause() {
        let (mut tracker, set_time) = tracker();
        assert!(!tracker.is_backlog(101 * SECOND_NS));
        tracker.on_failure(&cause("no answer"));
        set_time(200);
        tracker.on_probe_success();
        assert_eq!([101, 201].map(|secs| tracker.is_backlog(secs * SECOND_NS)), [true, false]);
        set_time(215);
        assert_eq!(tracker.start_or_continue_pause(101 * SECOND_NS, 60), Some(Duration::from_secs(45)));
        set_time(261);
        assert_eq!(tracker.start_or_continue_pause(101 * SECOND_NS, 60), None);
    }

    #[test]
    fn a_destination_that_passes_probes_and_refuses_events_gets_one_pause_and_stays_an_outage() {
        let (mut tracker, set_time) = tracker();
        tracker.on_failure(&cause("denied"));
        set_time(101);
        tracker.on_probe_success();
        assert!(tracker.on_pause(Duration::from_secs(60)) && status(&tracker).outage.is_some());
        set_time(162);
        tracker.on_failure(&cause("denied"));
        set_time(170);
        tracker.on_probe_success();
        assert_eq!([100, 130].map(|secs| tracker.start_or_continue_pause(secs * SECOND_NS, 60)), [None, None]);
    }

    #[test]
    fn the_next_shipper_goes_on_with_the_outage_or_the_pause() {
        let (mut tracker, set_time) = tracker();
        let outage = Some(Outage { since_ns: 5, cause: "no answer".into() });
        tracker.resume(Some(&ShipperStatus { outage: outage.clone(), ..ShipperStatus::default() }));
        assert!(tracker.needs_probe() && status(&tracker).outage == outage);

        tracker.resume(Some(&ShipperStatus { recovered_ns: 90 * SECOND_NS, ..ShipperStatus::default() }));
        set_time(120);
        assert_eq!(tracker.start_or_continue_pause(80 * SECOND_NS, 60), Some(Duration::from_secs(30)));
    }

    #[test]
    fn an_event_that_waited_with_no_shipper_pauses_too() {
        let (mut tracker, _) = tracker();
        tracker.resume(Some(&ShipperStatus { alive_ns: 50 * SECOND_NS, has_left_cleanly: true, ..Default::default() }));
        assert_eq!(
            tracker.start_or_continue_pause(40 * SECOND_NS, 60),
            None,
            "the last shipper saw this one, and had no outage"
        );
        assert_eq!(tracker.start_or_continue_pause(70 * SECOND_NS, 60), Some(Duration::from_secs(60)));
    }
}
