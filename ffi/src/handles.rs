//! The open hooks, by number. A number is never given twice, so a stale one finds nothing, and a close
//! may race with any call. No lock is taken, since a fork could leave it held.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwapOption;
use hook::Hook;

use crate::status::CallError;
use crate::{ATLAS_HOOK_CLOSED, ATLAS_HOOK_IO};

const MAX_OPEN: usize = 4096;

static SLOTS: [ArcSwapOption<Entry>; MAX_OPEN] = [const { ArcSwapOption::const_empty() }; MAX_OPEN];
static NEXT: AtomicUsize = AtomicUsize::new(1);

struct Entry {
    number: usize,
    hook: Hook,
}

pub fn add(hook: &Hook) -> Result<usize, CallError> {
    for _ in 0..MAX_OPEN {
        let number = NEXT.fetch_add(1, Relaxed);
        let entry = Arc::new(Entry { number, hook: hook.clone() });
        let previous = SLOTS[number % MAX_OPEN].compare_and_swap(&None::<Arc<_>>, Some(entry));
        if previous.is_none() {
            return Ok(number);
        }
    }
    Err(CallError(ATLAS_HOOK_IO, format!("{MAX_OPEN} hooks are open already")))
}

pub fn with<T>(number: usize, work: impl FnOnce(&Hook) -> Result<T, CallError>) -> Result<T, CallError> {
    match SLOTS[number % MAX_OPEN].load().as_deref() {
        Some(entry) if entry.number == number => work(&entry.hook),
        _ => Err(CallError(ATLAS_HOOK_CLOSED, "the hook is closed".into())),
    }
}

pub fn remove(number: usize) {
    SLOTS[number % MAX_OPEN].rcu(|entry| entry.clone().filter(|entry| entry.number != number));
}
