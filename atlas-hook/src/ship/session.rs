//! One session at a queue: from winning its lock to giving it up.

use std::time::{Duration, Instant};

use atlas_spool::{Clock, Compressor, Consumer, Queue, SystemClock};

use super::control::Control;
use super::idle::Idle;
use super::pipeline::{Next, Pipeline, Sender};
use crate::queue::ShipperStatus;
use crate::transport::Cause;

/// A dead shipper's last request gets this long to arrive, so that it cannot come after our first fence.
const LATE_REQUEST_GRACE: Duration = Duration::from_millis(300);
/// After failing for this long, a shipper lets another process try: that one may have credentials that work.
const YIELD_AFTER: Duration = Duration::from_secs(10);
/// Bounds what a crash sends twice, and what a steady stream costs in syncs.
const SAVE_EVERY: Duration = Duration::from_millis(50);
const CLEAN_UP_EVERY: Duration = Duration::from_millis(250);
/// How often a busy shipper publishes its status even if nothing has changed, as a sign of life.
const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);

pub struct Session<'a> {
    queue: &'a Queue,
    control: &'a Control,
    compressor: &'a mut Compressor,
    pipeline: Pipeline<'a>,
    idle: Idle<'a>,
    status: ShipperStatus,
    published: ShipperStatus,
    last_publish: Instant,
    last_save: Instant,
    last_clean_up: Instant,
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
        }
        let status = ShipperStatus {
            pid: std::process::id(),
            host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
            destination: sender.destination.clone(),
            ..ShipperStatus::default()
        };
        let mut session = Self {
            queue,
            control,
            compressor,
            pipeline: Pipeline::new(consumer, queue, sender),
            idle: Idle::new(control, queue.dir()),
            status,
            published: ShipperStatus::default(),
            last_publish: Instant::now(),
            last_save: Instant::now(),
            last_clean_up: Instant::now(),
        };
        session.publish_status(true);
        if last.is_some_and(|last| !last.has_left_cleanly) && queue.status().is_ok_and(|status| status.pending > 0) {
            control.signal.sleep(LATE_REQUEST_GRACE);
        }
        session
    }

    /// Returns when the shipper is stopped, or yields the lock.
    pub fn run(mut self) {
        while !self.control.signal.is_stopped() {
            let stepped = self.pipeline.step().and_then(|next| {
                self.save_if_due(next).inspect_err(|cause| self.pipeline.sender.outage.on_failure(cause))?;
                Ok(next)
            });
            let is_busy = stepped != Ok(Next::Events);
            if is_busy {
                self.idle.note_work();
            }
            self.publish_status(is_busy);
            match stepped {
                Ok(next) => self.wait_for(next),
                Err(cause) if self.wait_to_retry(&cause) => {}
                Err(_) => break,
            }
        }
        self.leave();
    }

    fn wait_for(&mut self, next: Next) {
        match next {
            Next::Work => {}
            Next::Acknowledgements => drop(self.control.signal.wait(Duration::from_millis(5))),
            Next::Events => self.idle.wait(if self.pipeline.consumer.is_dirty() { SAVE_EVERY } else { Duration::MAX }),
            Next::Pause(left) => {
                if self.pipeline.sender.outage.on_pause(left) {
                    tracing::info!("pausing for {:.0} s before sending what waited", left.as_secs_f64());
                    self.publish_status(true);
                }
                self.control.compress_during(left.min(HEARTBEAT_EVERY), self.compressor);
            }
        }
    }

    /// Waits for the backoff after a failure. False means that the lock should be given up instead.
    fn wait_to_retry(&mut self, cause: &Cause) -> bool {
        let outage = &mut self.pipeline.sender.outage;
        outage.log_once(cause, self.queue.dir());
        // A spool that fails may have been deleted, and the lock with it.
        if outage.failing_for() > YIELD_AFTER || cause.summary == Cause::SPOOL {
            return false;
        }
        let delay = outage.retry_delay(self.pipeline.sender.settings.max_backoff);
        // What an operator dropped is confirmed even now, and its disk space may be needed.
        let _ = self.pipeline.consumer.clean_up();
        self.control.compress_during(delay, self.compressor);
        true
    }

    /// Saves the position, and archives delivered segments, each when that is due.
    fn save_if_due(&mut self, next: Next) -> Result<(), Cause> {
        let (consumer, is_drained) = (&mut self.pipeline.consumer, next == Next::Events);
        let has_segments_to_archive = consumer.needs_clean_up() || (self.idle.is_quiet() && consumer.has_finished());
        if self.last_clean_up.elapsed() >= CLEAN_UP_EVERY || (is_drained && has_segments_to_archive) {
            consumer.clean_up()?;
            self.last_clean_up = Instant::now();
            self.last_save = Instant::now();
        } else if self.last_save.elapsed() >= SAVE_EVERY || (is_drained && self.control.take_save_request()) {
            consumer.save()?;
            self.last_save = Instant::now();
        }
        let blocked = consumer.blocked().map(ToString::to_string);
        if let Some(why) = blocked.as_ref().filter(|_| self.status.blocked.is_none()) {
            tracing::error!("one writer's events cannot be read, and wait: {why}");
        }
        self.status.blocked = blocked;
        Ok(())
    }

    /// Writes the status if it has changed, or if a heartbeat is due.
    fn publish_status(&mut self, is_busy: bool) {
        self.pipeline.sender.outage.describe(&mut self.status);
        self.status.transport_state = self.pipeline.sender.transport.saved_state();
        if self.status != self.published || (is_busy && self.last_publish.elapsed() >= HEARTBEAT_EVERY) {
            self.status.alive_ns = SystemClock.now_ns();
            // Delivery matters more than the status.
            let _ = self.pipeline.consumer.publish_status(&self.status.encode());
            self.published = self.status.clone();
            self.last_publish = Instant::now();
        }
    }

    fn leave(mut self) {
        // What is in flight is usually acknowledged at once, and then the next shipper need not repeat it.
        let deadline = Instant::now() + Duration::from_millis(100);
        while self.pipeline.take_answers().is_ok() && self.pipeline.has_unacknowledged() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.status.has_left_cleanly = !self.pipeline.has_unacknowledged();
        self.status.is_yielding = !self.control.signal.is_stopped();
        // Reading once more finds the segments that were closed meanwhile.
        let _ = self.pipeline.consumer.read(1);
        let _ = self.pipeline.consumer.clean_up();
        self.pipeline.rewind();
        self.publish_status(true);
    }
}
