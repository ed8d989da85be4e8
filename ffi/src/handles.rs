//! The open hooks, by number. A number is never given twice, so a stale one finds nothing, and a close
//! may race with any call. No lock is taken, since a fork could leave it held.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arc_swap::ArcSwapOption;
use hook::Hook;

use crate::status::CallError;
use crate::{ATLAS_HOOK_CLOSED, ATLAS_HOOK_IO};

const MAX_OPEN: usize = 4096;

static SLOTS: [ArcSwapOption<(usize, Hook)>; MAX_OPEN] = [const { ArcSwapOption::const_empty() }; MAX_OPEN];
static NEXT: AtomicUsize = AtomicUsize::new(1);

pub fn add(hook: &Hook) -> Result<usize, CallError> {
    let is_claimed = |number: &usize| {
        let entry = Some(Arc::new((*number, hook.clone())));
        SLOTS[number % MAX_OPEN].compare_and_swap(&None::<Arc<_>>, entry).is_none()
    };
    let number = (0..MAX_OPEN).map(|_| NEXT.fetch_add(1, Relaxed)).find(is_claimed);
    number.ok_or_else(|| CallError(ATLAS_HOOK_IO, format!("{MAX_OPEN} hooks are open already")))
}

pub fn with<T>(number: usize, work: impl FnOnce(&Hook) -> Result<T, CallError>) -> Result<T, CallError> {
    match SLOTS[number % MAX_OPEN].load().as_deref() {
        Some((own, hook)) if *own == number => work(hook),
        _ => Err(CallError(ATLAS_HOOK_CLOSED, "the hook is closed".into())),
    }
}

pub fn remove(number: usize) {
    SLOTS[number % MAX_OPEN].rcu(|entry| entry.clone().filter(|entry| entry.0 != number));
}
