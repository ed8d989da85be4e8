//! Waiting for events. While they keep coming the shipper polls, which costs their writers nothing.
//! Once they stop it sleeps, until this process or the file system wakes it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::control::Control;

const POLL_EVERY: Duration = Duration::from_millis(1);
const QUIET_AFTER: Duration = Duration::from_millis(10);
const WATCHED_SLEEP: Duration = Duration::from_secs(2);
/// For when the system has no watch to spare.
const UNWATCHED_SLEEP: Duration = Duration::from_millis(100);

pub struct Idle<'a> {
    control: &'a Control,
    dir: PathBuf,
    watcher: Option<RecommendedWatcher>,
    is_watching: bool,
    last_work: Instant,
}

impl<'a> Idle<'a> {
    pub fn new(control: &'a Control, dir: &Path) -> Self {
        Self { control, dir: dir.into(), watcher: None, is_watching: false, last_work: Instant::now() }
    }

    /// Whether there has been nothing to do for a while.
    pub fn is_quiet(&self) -> bool {
        self.last_work.elapsed() >= QUIET_AFTER
    }

    /// Call when there was something to do.
    pub fn note_work(&mut self) {
        self.last_work = Instant::now();
        self.control.needs_wake_up.store(false, SeqCst);
        if let Some(watcher) = self.watcher.as_mut().filter(|_| self.is_watching) {
            // A watch makes every write dearer.
            let _ = watcher.unwatch(&self.dir);
            self.is_watching = false;
        }
    }

    /// Call when there was nothing to do. The caller looks for events after each return.
    pub fn wait(&mut self, longest: Duration) {
        if !self.is_quiet() {
            self.control.signal.wait(POLL_EVERY);
        } else if self.control.needs_wake_up.swap(true, SeqCst) {
            self.control.signal.wait(longest.min(if self.is_watching { WATCHED_SLEEP } else { UNWATCHED_SLEEP }));
        } else if !self.is_watching {
            // No sleep yet: an event may have come just before the watch.
            self.start_watching();
        }
    }

    fn start_watching(&mut self) {
        let signal = self.control.signal.clone();
        let wake = move |event: notify::Result<notify::Event>| {
            if event.map_or(true, |event| is_new_data(&event)) {
                signal.raise();
            }
        };
        self.watcher = self.watcher.take().or_else(|| notify::recommended_watcher(wake).ok());
        self.is_watching =
            self.watcher.as_mut().is_some_and(|it| it.watch(&self.dir, RecursiveMode::NonRecursive).is_ok());
    }
}

/// Not our own reading, nor our own writing of positions and status.
fn is_new_data(event: &notify::Event) -> bool {
    let is_change = !event.kind.is_access() || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write));
    event.need_rescan()
        || (is_change && event.paths.iter().any(|path| path.extension().is_some_and(|end| end == "seg")))
}
