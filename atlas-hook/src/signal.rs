//! Waking and stopping background threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SigSet};

use crate::{Error, ErrorKind};

/// A panic in one of the host's threads must not make the hook unusable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A wake-up that is kept if nobody waits yet, and a stop that is kept for good.
#[derive(Debug, Default)]
pub struct Signal {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    is_raised: bool,
    is_stopped: bool,
}

impl Signal {
    pub fn raise(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_raised, true) {
            self.changed.notify_all();
        }
    }

    pub fn stop(&self) {
        lock(&self.state).is_stopped = true;
        self.changed.notify_all();
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.state).is_stopped
    }

    /// Ends at a wake-up, which it uses up and reports, or at the stop.
    pub fn wait(&self, timeout: Duration) -> bool {
        let waited =
            self.changed.wait_timeout_while(lock(&self.state), timeout, |now| !now.is_raised && !now.is_stopped);
        std::mem::take(&mut waited.unwrap_or_else(PoisonError::into_inner).0.is_raised)
    }

    /// Ends early only at the stop.
    pub fn sleep(&self, timeout: Duration) {
        drop(self.changed.wait_timeout_while(lock(&self.state), timeout, |now| !now.is_stopped));
    }
}

/// A thread that nobody has to wait for.
#[derive(Debug)]
pub struct Worker {
    ended: Arc<Signal>,
}

impl Worker {
    /// Runs `work` until it returns, starting it again after a panic unless `signal` is stopped.
    pub fn spawn(name: &str, signal: Arc<Signal>, mut work: impl FnMut() + Send + 'static) -> Result<Self, Error> {
        let worker = Self { ended: Arc::default() };
        let ended = worker.ended.clone();
        let spawned = std::thread::Builder::new().name(name.into()).spawn(move || {
            block_signals();
            while catch_unwind(AssertUnwindSafe(&mut work)).is_err() && !signal.is_stopped() {
                tracing::error!("a background thread failed, and starts again; please report this");
                signal.sleep(Duration::from_secs(5));
            }
            drop(work);
            ended.stop();
        });
        spawned.map(|_| worker).map_err(|error| Error::new(ErrorKind::Io, format!("cannot start a thread: {error}")))
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_stopped()
    }

    pub fn join(&self, timeout: Duration) {
        self.ended.sleep(timeout);
    }
}

/// The host's signals are for its own threads, and a write to a closed socket must not end it with
/// SIGPIPE. Threads that this one starts inherit the mask.
fn block_signals() {
    let mut signals = SigSet::all();
    [SIGBUS, SIGFPE, SIGILL, SIGSEGV].into_iter().for_each(|fault| signals.remove(fault));
    let _ = signals.thread_block();
}
