//! Waiting for events. While they keep coming the shipper polls, which costs their writers nothing.
//! Once they stop it sleeps, until this process or the file system wakes it.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::control::Control;
use super::watch::Watch;

const POLL_EVERY: Duration = Duration::from_millis(1);
const QUIET_AFTER: Duration = Duration::from_millis(10);
const WATCHED_SLEEP: Duration = Duration::from_secs(2);
/// For macOS, and for when the system has no watch to spare.
const UNWATCHED_SLEEP: Duration = Duration::from_millis(100);

pub struct Idle<'a> {
    control: &'a Control,
    watch: Watch,
    is_watching: bool,
    last_work: Instant,
}

impl<'a> Idle<'a> {
    pub fn new(control: &'a Control, dir: &Path) -> Self {
        let watch = Watch::new(dir, control.signal.clone());
        Self { control, watch, is_watching: false, last_work: Instant::now() }
    }

    /// Whether there has been nothing to do for a while.
    pub fn is_quiet(&self) -> bool {
        self.last_work.elapsed() >= QUIET_AFTER
    }

    /// Call when there was something to do.
    pub fn note_work(&mut self) {
        self.last_work = Instant::now();
        self.control.needs_wake_up.store(false, SeqCst);
        if self.is_watching {
            // A watch makes every write dearer.
            self.watch.stop();
            self.is_watching = false;
        }
    }

    /// Call when there was nothing to do. The caller looks for events after each return.
    pub fn wait(&mut self, longest: Duration) {
        if !self.is_quiet() {
            self.control.signal.wait(POLL_EVERY);
        } else if self.control.needs_wake_up.swap(true, SeqCst) {
            let sleep = if self.is_watching { WATCHED_SLEEP } else { UNWATCHED_SLEEP };
            self.control.signal.wait(longest.min(sleep));
        } else if !self.is_watching {
            // No sleep yet: an event may have come just before the watch.
            self.is_watching = self.watch.start();
        }
    }
}
