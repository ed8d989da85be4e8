//! Passing log lines to the host's callback.
//!
//! A line may be logged while one of our locks is held, and the callback may call back into the library. So lines are
//! queued, and passed on when the host's call ends; or, if one of our own threads logged them, by a thread made for that.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use hook::internal::logs;

use crate::{ATLAS_HOOK_LOG_INFO, atlas_hook_log, c_string};

static CALLBACK: ArcSwapOption<Callback> = ArcSwapOption::const_empty();

struct Callback {
    log: unsafe extern "C" fn(level: c_int, message: *const c_char, context: *mut c_void),
    /// As a number, since threads cannot share a pointer.
    context_address: usize,
}

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    static HAS_QUEUED: Cell<bool> = const { Cell::new(false) };
}

pub fn set_callback(log: atlas_hook_log, context: *mut c_void) {
    let callback = log.map(|log| Callback { log, context_address: context.expose_provenance() });
    CALLBACK.store(callback.map(Arc::new));
}

pub fn enqueue(line: logs::Line) {
    if CALLBACK.load().is_none() {
        // Standard error takes none of our locks, so the line need not wait.
        return write(line);
    }
    logs::enqueue(line);
    HAS_QUEUED.set(true);
    if !IS_IN_CALL.get() {
        // Lines are rare. If there is no thread to spare, this one goes with the next.
        let _ = std::thread::Builder::new().name("atlas-log".into()).spawn(|| {
            // A line that the callback itself causes must not start another thread.
            IS_IN_CALL.set(true);
            pass_on_queued();
        });
    }
}

fn pass_on_queued() {
    while let Some(line) = logs::take() {
        write(line);
    }
    HAS_QUEUED.set(false);
}

/// Runs a call of the host's, and then passes on what it logged. A call from inside the callback leaves that to the outer.
pub fn during_call<T>(call: impl FnOnce() -> T) -> T {
    let is_nested = IS_IN_CALL.replace(true);
    let result = call();
    if is_nested {
        return result;
    }
    if HAS_QUEUED.get() {
        pass_on_queued();
    }
    IS_IN_CALL.set(false);
    result
}

fn write(logs::Line { level, text }: logs::Line) {
    let level = c_int::from(level);
    if let Some(callback) = CALLBACK.load_full() {
        let message = c_string(text);
        let context = std::ptr::with_exposed_provenance_mut(callback.context_address);
        // SAFETY: whoever set the callback promised that it and its context stay valid, for any thread.
        unsafe { (callback.log)(level, message.as_ptr(), context) };
    } else if level > ATLAS_HOOK_LOG_INFO {
        let _ = writeln!(std::io::stderr(), "atlas-hook: {text}");
    }
}
