//! One session at a queue: from winning its lock to giving it up.

use std::time::{Duration, Instant};

use atlas_spool::{Clock, Compressor, Consumer, Queue, SystemClock};

use super::control::Control;
use super::idle::Idle;
use super::pipeline::Pipeline;
use super::run_length::RunLength;
use super::sender::Sender;
use super::step::Next;
use super::tagger::Tagger;
use crate::queue::ShipperStatus;
use crate::transport::OutageCause;

/// A dead shipper's last request gets this long to arrive, so that it cannot come after our first fence.
const LATE_REQUEST_GRACE: Duration = Duration::from_millis(300);
/// The wait for a REST request that the last shipper is known to have left unanswered.
const UNANSWERED_REQUEST_GRACE: Duration = Duration::from_secs(10);
/// In an outage, a large queue is read at most this often by a new session, to see what an operator has changed.
const READ_LARGE_QUEUE_EVERY: Duration = Duration::from_secs(60);
const RESERVE_EVERY: Duration = Duration::from_secs(10);
/// After failing for this long, a shipper lets another process try: that one may have credentials that work.
const YIELD_AFTER: Duration = Duration::from_secs(10);
/// Bounds what a crash sends twice, and what a steady stream costs in syncs.
const SAVE_EVERY: Duration = Duration::from_millis(50);
const CLEAN_UP_EVERY: Duration = Duration::from_millis(250);
/// How often a busy shipper publishes its status even if nothing has changed, as a sign of life.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
/// The longest wait between two polls of the transport or the catalog. An answer usually ends the wait sooner.
const POLL_EVERY: Duration = Duration::from_millis(5);
/// How long a shipper that leaves waits for acknowledgements, and how often it polls for them.
const LAST_ANSWERS_WAIT: Duration = Duration::from_millis(100);
const LAST_ANSWERS_POLL_EVERY: Duration = Duration::from_millis(1);
const SECOND_NS: u64 = 1_000_000_000;

pub struct Session<'a> {
    queue: &'a Queue,
    control: &'a Control,
    compressor: &'a mut Compressor,
    pipeline: Pipeline<'a>,
    idle: Idle<'a>,
    /// Started by the first tags that wait.
    tagger: Option<Tagger>,
    status: ShipperStatus,
    published: ShipperStatus,
    last_publish: Instant,
    last_save: Instant,
    last_clean_up: Instant,
    last_reserve: Instant,
}

impl<'a> Session<'a> {
    pub fn start(
        queue: &'a Queue,
        consumer: Consumer,
        sender: &'a mut Sender,
        control: &'a Control,
        compressor: &'a mut Compressor,
    ) -> Self {
        let last = consumer.last_status().and_then(|bytes| ShipperStatus::decode(&bytes));
        sender.outage.resume(last.as_ref());
        if let Some(last) = &last {
            sender.transport.restore_state(&last.transport_state);
            if let Some(checker) = &mut sender.checker
                && let Some(last_check) = &last.check
            {
                checker.resume(last_check);
            }
        }
        let status = ShipperStatus {
            pid: std::process::id(),
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
            destination: sender.destination.clone(),
            compacts: sender.settings.compacts,
            ..ShipperStatus::default()
        };
        let mut session = Self {
            queue,
            control,
            compressor,
            pipeline: Pipeline::new(consumer, queue, sender),
            idle: Idle::new(control, queue.dir()),
            tagger: None,
            status,
            published: ShipperStatus::default(),
            last_publish: Instant::now(),
            last_save: Instant::now(),
            last_clean_up: Instant::now(),
            last_reserve: Instant::now(),
        };
        session.take_over(last);
        session
    }

    /// Publishes our status, and waits for what the last shipper may have left in flight.
    fn take_over(&mut self, last: Option<ShipperStatus>) {
        let now_ns = SystemClock.now_ns();
        self.status.read_ns = now_ns;
        let Some(last) = last else {
            self.publish_status(true);
            return;
        };
        self.pipeline.compaction.run_length = RunLength::resume(last.run_length);
        let is_large = self.queue.is_large();
        let was_read_lately = Duration::from_nanos(now_ns.abs_diff(last.read_ns)) < READ_LARGE_QUEUE_EVERY;
        if is_large && was_read_lately && last.outage.is_some() && !last.topic.is_empty() {
            self.pipeline.probes_before_reading = true;
            self.pipeline.topic = last.topic;
            self.status.read_ns = last.read_ns;
        }
        // The wait is capped in case the clock has stepped back.
        let request_left =
            Duration::from_nanos(last.request_deadline_ns.saturating_sub(now_ns)).min(UNANSWERED_REQUEST_GRACE);
        self.status.request_deadline_ns = last.request_deadline_ns.min(now_ns + request_left.as_nanos() as u64);
        self.publish_status(true);
        if !last.has_left_cleanly && (is_large || self.queue.status().is_ok_and(|status| status.pending > 0)) {
            self.control.signal.sleep(LATE_REQUEST_GRACE);
        }
        self.sleep_with_heartbeats(request_left);
    }

    /// Ends early if the shipper is stopped.
    fn sleep_with_heartbeats(&mut self, duration: Duration) {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed())
            && !self.control.signal.is_stopped()
        {
            self.control.signal.sleep(left.min(HEARTBEAT_EVERY));
            self.publish_status(true);
        }
    }

    /// Returns when the shipper is stopped, or yields the lock.
    pub fn run(mut self) {
        while !self.control.signal.is_stopped() {
            let stepped = self.step_and_save();
            self.wake_tagger();
            let is_busy = stepped != Ok(Next::AwaitEvents);
            if is_busy {
                self.idle.note_work();
            } else {
                self.pipeline.sender.outage.on_empty_queue();
            }
            self.publish_status(is_busy);
            match stepped {
                Ok(next) => self.wait_for(next),
                Err(cause) => {
                    self.pipeline.sender.outage.log_once(&cause, self.queue.dir());
                    if self.should_give_up_lock(&cause) {
                        break;
                    }
                    self.wait_to_retry();
                }
            }
        }
        self.leave();
    }

    fn step_and_save(&mut self) -> Result<Next, OutageCause> {
        let next = self.pipeline.step()?;
        if let Err(cause) = self.save_if_due(next) {
            self.pipeline.sender.outage.on_failure(&cause);
            return Err(cause);
        }
        Ok(next)
    }

    fn wake_tagger(&mut self) {
        let Some(access) = self.pipeline.sender.look_ups.access() else { return };
        let has_new_notes = self.pipeline.position.tags.take_has_new_notes();
        if !has_new_notes {
            return;
        }
        if let Some(tagger) = &self.tagger {
            tagger.wake();
            return;
        }
        match Tagger::start(self.queue, access) {
            Ok(tagger) => self.tagger = Some(tagger),
            Err(error) => tracing::warn!("tags wait: {error}"),
        }
    }

    fn wait_for(&mut self, next: Next) {
        match next {
            Next::Continue | Next::CleanUp => {}
            Next::AwaitAcknowledgements | Next::AwaitCatalog => {
                self.control.signal.wait(POLL_EVERY);
            }
            Next::AwaitEvents => {
                self.pipeline.sender.transport.release_idle_connections();
                if self.idle.is_quiet() {
                    self.pipeline.sender.look_ups.release_idle_connection();
                }
                let has_unsaved_position = self.pipeline.position.consumer.is_dirty();
                self.idle.wait(if has_unsaved_position { SAVE_EVERY } else { Duration::MAX });
            }
            Next::Pause(left) => {
                let has_just_begun = self.pipeline.sender.outage.on_pause(left);
                if has_just_begun {
                    tracing::info!("pausing for {:.0} s before sending what waited", left.as_secs_f64());
                    self.publish_status(true);
                }
                self.control.compress_during(left.min(HEARTBEAT_EVERY), self.compressor);
            }
        }
    }

    fn should_give_up_lock(&self, cause: &OutageCause) -> bool {
        // A spool that fails may have been deleted, and the lock with it.
        if cause.summary == OutageCause::SPOOL {
            return true;
        }
        let sender = &self.pipeline.sender;
        // Another process could not make our abandoned request harmless.
        if sender.transport.has_request_to_fence() && cause.summary == OutageCause::NO_ANSWER_FROM_KAFKA {
            return false;
        }
        sender.outage.failing_for() > YIELD_AFTER
    }

    /// Waits for the backoff after a failure.
    fn wait_to_retry(&mut self) {
        let sender = &mut *self.pipeline.sender;
        let delay = sender.outage.retry_delay(sender.settings.max_backoff);
        if self.pipeline.probes_before_reading {
            self.control.signal.sleep(delay);
        } else {
            // What an operator dropped is confirmed even now, and its disk space may be needed.
            let _ = self.pipeline.position.clean_up();
            self.control.compress_during(delay, self.compressor);
        }
    }

    /// Saves the position, and archives delivered segments, each when that is due.
    fn save_if_due(&mut self, next: Next) -> Result<(), OutageCause> {
        if self.pipeline.probes_before_reading {
            return Ok(());
        }
        let position = &mut self.pipeline.position;
        let is_drained = next == Next::AwaitEvents;
        let can_archive_in_peace = is_drained && self.idle.is_quiet() && position.consumer.has_finished();
        if next == Next::CleanUp || can_archive_in_peace || self.last_clean_up.elapsed() >= CLEAN_UP_EVERY {
            position.clean_up()?;
            self.last_clean_up = Instant::now();
            self.last_save = Instant::now();
        } else if self.last_save.elapsed() >= SAVE_EVERY || (is_drained && self.control.take_save_request()) {
            position.save()?;
            self.last_save = Instant::now();
        }
        if self.last_reserve.elapsed() >= RESERVE_EVERY {
            self.queue.keep_reserve();
            self.last_reserve = Instant::now();
        }
        self.report_blocked_writer();
        Ok(())
    }

    fn report_blocked_writer(&mut self) {
        let blocked = self.pipeline.position.consumer.blocked().map(ToString::to_string);
        if self.status.blocked.is_none()
            && let Some(why) = &blocked
        {
            tracing::error!("one writer's events cannot be read, and wait: {why}");
        }
        self.status.blocked = blocked;
    }

    /// Writes the status if it has changed, or if a heartbeat is due.
    fn publish_status(&mut self, is_busy: bool) {
        self.pipeline.sender.outage.describe(&mut self.status);
        self.status.topic.clone_from(&self.pipeline.topic);
        self.status.check = self.pipeline.sender.checker.as_mut().map(|checker| checker.status().clone());
        self.status.run_length = self.pipeline.compaction.run_length.limit();
        self.status.transport_state = self.pipeline.sender.transport.saved_state();
        if self.status != self.published || (is_busy && self.last_publish.elapsed() >= HEARTBEAT_EVERY) {
            self.status.alive_ns = SystemClock.now_ns();
            // Delivery matters more than the status.
            let _ = self.pipeline.position.consumer.publish_status(&self.status.encode());
            self.published = self.status.clone();
            self.last_publish = Instant::now();
        }
    }

    fn leave(mut self) {
        self.wait_for_answers();
        self.status.has_left_cleanly = !self.pipeline.has_unacknowledged();
        self.status.is_yielding = !self.control.signal.is_stopped();
        if !self.pipeline.probes_before_reading {
            // Reading once more finds the segments that were closed meanwhile.
            let _ = self.pipeline.position.consumer.read(1);
            let _ = self.pipeline.position.clean_up();
        }
        self.pipeline.rewind();
        self.publish_status(true);
    }

    /// What is in flight is usually acknowledged at once, and then the next shipper need not repeat it. A REST request is
    /// waited for to its end, with the lock held, since nothing could make it harmless later.
    fn wait_for_answers(&mut self) {
        let start = Instant::now();
        let inherited_deadline_ns = self.status.request_deadline_ns;
        loop {
            let must_wait = self.pipeline.sender.transport.stop_sending();
            // The process may end at any moment now, so the status tells the next shipper how long to wait.
            self.status.request_deadline_ns = if must_wait { request_deadline_ns() } else { inherited_deadline_ns };
            self.publish_status(true);
            let has_failed = self.pipeline.take_answers().is_err();
            let is_answered = has_failed || !self.pipeline.has_unacknowledged();
            if !must_wait && (is_answered || start.elapsed() > LAST_ANSWERS_WAIT) {
                return;
            }
            std::thread::sleep(LAST_ANSWERS_POLL_EVERY);
        }
    }
}

/// Until when a request that is unanswered now may still arrive. It is in whole seconds, so that the status is not
/// written again at each poll.
fn request_deadline_ns() -> u64 {
    let now_secs = SystemClock.now_ns() / SECOND_NS;
    (now_secs + UNANSWERED_REQUEST_GRACE.as_secs()) * SECOND_NS
}
