//! Sharing syncs between threads that each wait for one.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Error, lock};

/// How long a sync waits at most for more threads to join it.
const LONGEST_GATHERING: Duration = Duration::from_millis(1);

/// How far the records are synced, and below which sequence the disk may have lost them.
#[derive(Debug, Default, Clone, Copy)]
pub struct SyncedEnd {
    pub end: u64,
    pub doubtful_end: u64,
}

#[derive(Debug, Default)]
pub struct GroupCommit {
    state: Mutex<State>,
    has_synced: Condvar,
}

#[derive(Debug, Default)]
struct State {
    synced_end: SyncedEnd,
    is_syncing: bool,
    /// Threads that have come since the last sync began.
    arrived: usize,
    /// The threads that the last sync served, and those that came during it.
    expected: usize,
    last_sync: Duration,
}

impl GroupCommit {
    /// Returns once the records below `end` are synced, by this thread's `sync` or by another's.
    pub fn sync_to(&self, end: u64, sync: impl FnOnce() -> Result<SyncedEnd, Error>) -> Result<SyncedEnd, Error> {
        let mut state = lock(&self.state);
        state.arrived += 1;
        let must_wait = |state: &mut State| state.is_syncing && state.synced_end.end < end;
        let mut state = self.has_synced.wait_while(state, must_wait).unwrap_or_else(PoisonError::into_inner);
        if state.synced_end.end >= end {
            return Ok(state.synced_end);
        }
        state.is_syncing = true;
        let mut state = self.wait_for_expected_threads(state);
        let served = std::mem::take(&mut state.arrived);
        let start = Instant::now();
        drop(state);
        let synced = sync();
        let mut state = lock(&self.state);
        state.is_syncing = false;
        state.expected = served + state.arrived;
        state.last_sync = start.elapsed();
        if let Ok(synced_end) = synced {
            state.synced_end = synced_end;
        }
        drop(state);
        self.has_synced.notify_all();
        synced
    }

    /// The threads that the last sync let go are about to come back, and would otherwise need a sync of their own.
    fn wait_for_expected_threads<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let start = Instant::now();
        let longest_wait = (state.last_sync / 2).min(LONGEST_GATHERING);
        while state.arrived < state.expected && start.elapsed() < longest_wait {
            drop(state);
            std::thread::yield_now();
            state = lock(&self.state);
        }
        state
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_thread_returns_before_a_sync_that_began_after_its_write_and_a_failure_is_only_its_own_threads() {
        let (group, [written, synced, calls, failures]) = (GroupCommit::default(), [0; 4].map(AtomicU64::new));
        let sync = || {
            let end = written.load(SeqCst);
            std::thread::yield_now();
            if calls.fetch_add(1, SeqCst) % 10 == 0 {
                return Err(Error::BatchTooLarge { bytes: 0, max_bytes: 0 });
            }
            synced.store(end, SeqCst);
            Ok(SyncedEnd { end, doubtful_end: 0 })
        };
        let work = || {
            for _ in 0..500 {
                let end = written.fetch_add(1, SeqCst) + 1;
                match group.sync_to(end, sync) {
                    Ok(_) => assert!(synced.load(SeqCst) >= end),
                    Err(_) => _ = failures.fetch_add(1, SeqCst),
                }
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
        assert_eq!(failures.into_inner(), calls.into_inner().div_ceil(10));
    }
}
