//! Having the file system wake the shipper when another process writes an event.

#[cfg(target_os = "linux")]
pub use inotify::Watch;
#[cfg(not(target_os = "linux"))]
pub use none::Watch;

#[cfg(target_os = "linux")]
mod inotify {
    use std::path::{Path, PathBuf};
    use std::sync::Arc;

    use notify::event::{AccessKind, AccessMode};
    use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

    use crate::signal::Signal;

    pub struct Watch {
        dir: PathBuf,
        signal: Arc<Signal>,
        watcher: Option<RecommendedWatcher>,
    }

    impl Watch {
        pub fn new(dir: &Path, signal: Arc<Signal>) -> Self {
            Self { dir: dir.into(), signal, watcher: None }
        }

        /// Says whether the signal will now be raised for new events.
        pub fn start(&mut self) -> bool {
            if self.watcher.is_none() {
                let signal = self.signal.clone();
                let wake = move |event: notify::Result<notify::Event>| {
                    if event.map_or(true, |event| is_new_data(&event)) {
                        signal.raise();
                    }
                };
                self.watcher = notify::recommended_watcher(wake).ok();
            }
            let Some(watcher) = &mut self.watcher else { return false };
            watcher.watch(&self.dir, RecursiveMode::NonRecursive).is_ok()
        }

        pub fn stop(&mut self) {
            if let Some(watcher) = &mut self.watcher {
                let _ = watcher.unwatch(&self.dir);
            }
        }
    }

    /// The shipper's own reading is not new data, nor is its writing of positions and status.
    fn is_new_data(event: &notify::Event) -> bool {
        let is_change =
            !event.kind.is_access() || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write));
        let is_of_segment = event.paths.iter().any(|path| path.extension().is_some_and(|end| end == "seg"));
        event.need_rescan() || (is_change && is_of_segment)
    }
}

/// On macOS the shipper polls. FSEvents does not report a write until its file is closed, and cannot be used after a
/// fork. kqueue needs a descriptor for each file, and a process there has only 256.
#[cfg(not(target_os = "linux"))]
mod none {
    use std::path::Path;
    use std::sync::Arc;

    use crate::signal::Signal;

    pub struct Watch;

    impl Watch {
        pub fn new(_dir: &Path, _signal: Arc<Signal>) -> Self {
            Self
        }

        pub fn start(&mut self) -> bool {
            false
        }

        pub fn stop(&mut self) {}
    }
}
