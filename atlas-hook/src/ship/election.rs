//! Competing for a queue's lock. Whoever holds it is the queue's one shipper.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use atlas_spool::{Compressor, Queue};

use super::control::Control;
use super::sender::Sender;
use super::session::Session;

/// How often a candidate tries the lock, and so how soon a dead shipper is replaced.
const TRY_EVERY: Duration = Duration::from_millis(200);
const MIN_TRY_GAP: Duration = Duration::from_millis(10);
/// How often a hook that only writes looks for segments to compress.
const COMPRESS_EVERY: Duration = Duration::from_secs(2);

pub struct Candidate {
    queue: Queue,
    control: Arc<Control>,
    compressor: Compressor,
}

impl Candidate {
    pub fn new(queue: Queue, control: Arc<Control>) -> Self {
        Self { compressor: queue.compressor(), queue, control }
    }

    /// Returns when the shipper is stopped.
    pub fn compete_for_lock(&mut self, sender: &mut Sender) {
        // This may be a restart after a panic.
        sender.transport.reset();
        let signal = &self.control.signal;
        while !signal.is_stopped() {
            match self.queue.try_consume() {
                Ok(Some(consumer)) => {
                    Session::start(&self.queue, consumer, sender, &self.control, &mut self.compressor).run();
                    // This gives every other candidate the time to try the lock.
                    signal.sleep(TRY_EVERY);
                }
                Ok(None) => {}
                // The folder was deleted. The next event makes it again.
                Err(error) if error.io_kind() == Some(ErrorKind::NotFound) => {}
                Err(error) => sender.outage.log_once(&error.into(), self.queue.dir()),
            }
            // `sleep` ends early only on a stop. `wait` also ends on a flush, since the last shipper may just have left.
            signal.sleep(MIN_TRY_GAP);
            signal.wait(TRY_EVERY - MIN_TRY_GAP);
        }
    }

    /// For a hook that does not deliver. It leaves compression to the queue's shipper while there is one.
    pub fn only_compress(&mut self) {
        while !self.control.signal.is_stopped() {
            self.control.signal.sleep(COMPRESS_EVERY);
            if self.queue.consumer_status().is_ok_and(|status| !status.has_consumer) {
                self.control.compress_during(COMPRESS_EVERY, &mut self.compressor);
            }
        }
    }
}
