//! Passing log lines to the host's callback.
//!
//! A line may be logged while one of our locks is held, and the callback may call back into the library. So lines are
//! queued, and passed on when the host's call ends; or, if one of our own threads logged them, by a thread made for that.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use hook::logs;

use crate::{ATLAS_HOOK_LOG_INFO, atlas_hook_log, c_string};

/// With the address of its context.
static CALLBACK: ArcSwapOption<(atlas_hook_log, usize)> = ArcSwapOption::const_empty();

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    static HAS_QUEUED: Cell<bool> = const { Cell::new(false) };
}

pub fn set_callback(callback: atlas_hook_log, context: *mut c_void) {
    CALLBACK.store(Some(Arc::new((callback, context.expose_provenance()))));
}

pub fn enqueue(line: logs::Line) {
    // Standard error takes none of our locks.
    if !matches!(CALLBACK.load().as_deref(), Some((Some(_), _))) {
        return write(line);
    }
    logs::enqueue(line);
    HAS_QUEUED.set(true);
    if !IS_IN_CALL.get() {
        // Lines are rare. If there is no thread to spare, this one goes with the next.
        let _ = std::thread::Builder::new().name("atlas-log".into()).spawn(|| during_call(|| HAS_QUEUED.set(true)));
    }
}

/// Runs a call of the host's, and then passes on what it logged. A call from inside the callback leaves that to the outer.
pub fn during_call<T>(call: impl FnOnce() -> T) -> T {
    if IS_IN_CALL.replace(true) {
        return call();
    }
    let result = call();
    if HAS_QUEUED.get() {
        std::iter::from_fn(logs::take).for_each(write);
        HAS_QUEUED.set(false);
    }
    IS_IN_CALL.set(false);
    result
}

fn write((level, message): logs::Line) {
    match CALLBACK.load_full().as_deref() {
        // SAFETY: whoever set it promised that it and its context stay valid, for any thread.
        Some((Some(log), context)) => unsafe {
            log(level.into(), c_string(message).as_ptr(), std::ptr::with_exposed_provenance_mut(*context));
        },
        _ if c_int::from(level) > ATLAS_HOOK_LOG_INFO => drop(writeln!(std::io::stderr(), "atlas-hook: {message}")),
        _ => {}
    }
}
