//! How a hook's threads reach the shipper's.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use atlas_spool::Compressor;

use crate::signal::Signal;

#[derive(Debug, Default)]
pub struct Control {
    pub signal: Arc<Signal>,
    /// Whether the shipper is in a long wait for events. Only then does an emit pay for a wake-up.
    pub needs_wake_up: AtomicBool,
    /// Whether a flush waits for the position to be saved.
    is_save_requested: AtomicBool,
}

impl Control {
    pub fn wake(&self) {
        // The load spares most emits the cost of a swap.
        if self.needs_wake_up.load(SeqCst) && self.needs_wake_up.swap(false, SeqCst) {
            self.signal.raise();
        }
    }

    pub fn request_save(&self) {
        self.is_save_requested.store(true, SeqCst);
        self.signal.raise();
    }

    pub fn take_save_request(&self) -> bool {
        self.is_save_requested.swap(false, SeqCst)
    }

    /// Lets `wait` pass, or less if the shipper is stopped, and uses the time to compress segments.
    pub fn compress_during(&self, wait: Duration, compressor: &mut Compressor) {
        let start = Instant::now();
        let left = || wait.saturating_sub(start.elapsed());
        while !self.signal.is_stopped() && !left().is_zero() {
            // Errors are ignored, since compression only saves space, and a full disk is reported where it costs events.
            let has_compressed = compressor.compress_one().unwrap_or(false);
            if !has_compressed {
                break;
            }
        }
        self.signal.sleep(left());
    }
}
