//! The C ABI. The comments on public items become those of `include/atlas_hook.h`.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(non_camel_case_types, reason = "these are C's names")]

mod handles;
/// cbindgen:ignore
mod java;
mod java_sync;
/// cbindgen:ignore
mod log;
mod status;

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use hook::internal::logs;
use hook::{Config, Hook};
use status::{CallError, bad_argument, require_delivered};

/// It changes only if a program built against this header would stop working.
pub const ATLAS_HOOK_ABI_VERSION: u32 = 1;

/// One of the codes below. After any but `ATLAS_HOOK_OK`, `atlas_hook_last_error` has a message.
pub type atlas_hook_status = c_int;

/// Done.
pub const ATLAS_HOOK_OK: atlas_hook_status = 0;
/// Not every event was delivered. From `atlas_hook_flush_status` it means only that some still wait.
pub const ATLAS_HOOK_PENDING: atlas_hook_status = 1;
/// A pointer is null, or a setting is not UTF-8 or has no `=`.
pub const ATLAS_HOOK_BAD_ARGUMENT: atlas_hook_status = 2;
/// A setting, or the file of settings, is wrong.
pub const ATLAS_HOOK_SETTINGS: atlas_hook_status = 3;
/// The event is not UTF-8 JSON, is over a limit, or would be discarded or misapplied by Atlas.
pub const ATLAS_HOOK_INVALID_EVENT: atlas_hook_status = 4;
/// The spool's quota or its disk is full. Delivery makes room.
pub const ATLAS_HOOK_SPOOL_FULL: atlas_hook_status = 5;
/// The spool's disk failed, or the system has no thread to spare.
pub const ATLAS_HOOK_IO: atlas_hook_status = 6;
/// The hook is closed.
pub const ATLAS_HOOK_CLOSED: atlas_hook_status = 7;
/// A bug in the library was caught.
pub const ATLAS_HOOK_INTERNAL: atlas_hook_status = 8;
/// Some events never will be delivered: they became dead letters, or were dropped, damaged or deleted.
pub const ATLAS_HOOK_UNDELIVERABLE: atlas_hook_status = 9;
/// The event has no fault that shows without types, and no types could be had.
pub const ATLAS_HOOK_UNCHECKED: atlas_hook_status = 10;
/// An event is not in Atlas, and will not get there by itself.
pub const ATLAS_HOOK_MISSING: atlas_hook_status = 11;
/// Whether an event is in Atlas cannot be found out.
pub const ATLAS_HOOK_CANNOT_CONFIRM: atlas_hook_status = 12;

/// The level of a change for the better, such as the end of an outage.
pub const ATLAS_HOOK_LOG_INFO: c_int = 20;
/// The level of an outage, or of a doubtful setting.
pub const ATLAS_HOOK_LOG_WARNING: c_int = 30;
/// The level of events that are refused or at risk.
pub const ATLAS_HOOK_LOG_ERROR: c_int = 40;

/// A handle, which points to nothing. It stays safe to pass after the close. In a forked child it
/// becomes a new writer on first use.
pub struct atlas_hook {}

/// JSON: a notification, an envelope, a REST body, one entity, or a builder's description.
#[repr(C)]
pub struct atlas_hook_event {
    /// It need not end in a NUL.
    pub json: *const c_char,
    /// Its length.
    pub length_bytes: usize,
}

/// What a hook has done in this process. Later releases may add fields at the end.
#[repr(C)]
pub struct atlas_hook_counts {
    /// Events that were written to the spool.
    pub accepted: u64,
    /// Those that the destination acknowledged.
    pub delivered: u64,
    /// Those that never will be, such as dead letters.
    pub undeliverable: u64,
    /// Those that still wait.
    pub pending: u64,
    /// Events that the hook refused.
    pub refused: u64,
    /// Events that `atlas.hook.entity.ignore.pattern` left out.
    pub ignored: u64,
    /// Why nothing can be delivered, cut to fit and ended by a NUL; empty if all is well.
    pub outage: [c_char; 512],
}

/// `message` is valid only during the call.
pub type atlas_hook_log = Option<unsafe extern "C" fn(level: c_int, message: *const c_char, context: *mut c_void)>;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The library's `ATLAS_HOOK_ABI_VERSION`. Any thread may call it.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_abi_version() -> u32 {
    ATLAS_HOOK_ABI_VERSION
}

/// The message of this thread's last failed call; never null. The library owns it, until this thread's
/// next failure or its end.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Sends the logs of all hooks to `log`. While it is null, as at first, warnings and errors go to
/// standard error. Any thread may call it.
///
/// # Safety
/// `log` is called on any thread, with no lock held, so it may call this library. It must not unwind.
/// It and `context` stay the caller's, and must be
/// valid until the process ends: a call may still be under way after they are replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_set_log(log: atlas_hook_log, context: *mut c_void) {
    log::set_callback(log, context);
}

/// Reads the settings and opens the spool, without waiting for the network. Any thread may call it.
/// `*hook` is the caller's to close; after a failure it is null.
///
/// # Safety
/// `file` names a settings file or its folder, or is null for the usual places. `settings` is null, or a
/// list of `key=value` strings, which win over the file, ended by a null. `hook` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_open(
    file: *const c_char,
    settings: *const *const c_char,
    hook: *mut *mut atlas_hook,
) -> atlas_hook_status {
    report(|| {
        logs::forward_to(log::enqueue);
        // SAFETY: it is null or writable, as the caller promises.
        let handle = unsafe { hook.as_mut() }.ok_or_else(|| bad_argument("hook is null"))?;
        *handle = std::ptr::null_mut();
        // SAFETY: it is null or a string, as the caller promises.
        let file = unsafe { string(file) };
        // SAFETY: it is null or a list of strings that ends in a null, as the caller promises.
        let settings = unsafe { strings(settings) };
        let number = open(file, settings)?;
        *handle = std::ptr::without_provenance_mut(number);
        Ok(())
    })
}

/// Checks an event and appends it to the spool, where it survives `kill -9`. An outage is no error.
/// Any threads may call it at once.
///
/// # Safety
/// `json` has `length_bytes` readable bytes, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_emit(
    hook: *mut atlas_hook,
    json: *const c_char,
    length_bytes: usize,
) -> atlas_hook_status {
    // SAFETY: the caller's promise is the same.
    unsafe { atlas_hook_emit_all(hook, &atlas_hook_event { json, length_bytes }, 1) }
}

/// Accepts all the events or none. Any threads may call it at once.
///
/// # Safety
/// `events` has `count` items, each with that many readable bytes, which are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_emit_all(
    hook: *mut atlas_hook,
    events: *const atlas_hook_event,
    count: usize,
) -> atlas_hook_status {
    on_hook(hook, |hook| {
        // SAFETY: the caller promises that many items.
        let events = unsafe { slice(events, count, "events") }?;
        // SAFETY: the caller promises that many bytes in each event.
        let bytes = |event: &atlas_hook_event| unsafe { slice(event.json.cast::<u8>(), event.length_bytes, "json") };
        // The pointers are checked in a pass of their own, which saves a list of slices.
        for event in events {
            bytes(event)?;
        }
        Ok(hook.emit_all(events.iter().map(|event| bytes(event).unwrap_or_default()))?)
    })
}

/// Checks an event as `atlas_hook_emit` and the shipper would, and neither stores nor sends it. It may wait
/// for the network, to read the server's types. It gives `ATLAS_HOOK_INVALID_EVENT` if Atlas would discard the
/// event, and `ATLAS_HOOK_UNCHECKED` if it has no types. Any threads may call it at once.
///
/// # Safety
/// `json` has `length_bytes` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_check(
    hook: *mut atlas_hook,
    json: *const c_char,
    length_bytes: usize,
) -> atlas_hook_status {
    on_hook(hook, |hook| {
        // SAFETY: the caller promises that many bytes.
        let json = unsafe { slice(json.cast::<u8>(), length_bytes, "json") }?;
        status::of_check(hook.check(json)?)
    })
}

/// Syncs, then waits until all that this hook has accepted is delivered, or gives `ATLAS_HOOK_PENDING`.
/// Any threads may call it at once.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_flush(hook: *mut atlas_hook, timeout_ms: u32) -> atlas_hook_status {
    on_hook(hook, |hook| {
        let flushed = status::of_flush(hook.flush_status(duration(timeout_ms)));
        flushed.map_err(|CallError(_, why)| CallError(ATLAS_HOOK_PENDING, why))
    })
}

/// The same, but tells the cases apart. `ATLAS_HOOK_PENDING`: the time ran out, and what waits is safe in
/// the spool unless that is off. `ATLAS_HOOK_UNDELIVERABLE`: nothing waits, but some events never will be
/// delivered; each is reported once. `ATLAS_HOOK_IO`: the last events could not be synced. Any threads may
/// call it at once.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_flush_status(hook: *mut atlas_hook, timeout_ms: u32) -> atlas_hook_status {
    on_hook(hook, |hook| status::of_flush(hook.flush_status(duration(timeout_ms))))
}

/// Flushes, and then reads the catalog until it shows all that this hook has accepted, or gives
/// `ATLAS_HOOK_PENDING`. It needs `atlas.rest.address`. After `ATLAS_HOOK_MISSING` or `ATLAS_HOOK_CANNOT_CONFIRM`,
/// the next call speaks only of later events. Any threads may call it at once.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_wait_until_applied(hook: *mut atlas_hook, timeout_ms: u32) -> atlas_hook_status {
    on_hook(hook, |hook| status::require_applied(hook.wait_until_applied(duration(timeout_ms))?))
}

/// Fills in the caller's `counts`. Any threads may call it at once.
///
/// # Safety
/// `counts` has `size_bytes` writable bytes: pass `sizeof *counts`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn atlas_hook_stats(
    hook: *mut atlas_hook,
    counts: *mut atlas_hook_counts,
    size_bytes: usize,
) -> atlas_hook_status {
    on_hook(hook, |hook| {
        if counts.is_null() {
            return Err(bad_argument("counts is null"));
        }
        let own = counts_of(hook.stats());
        // SAFETY: no more is written than the caller has room for, and no more is read than there is.
        unsafe {
            counts.cast::<u8>().write_bytes(0, size_bytes);
            counts.cast::<u8>().copy_from((&raw const own).cast(), size_bytes.min(size_of_val(&own)));
        }
        Ok(())
    })
}

/// Syncs, delivers for up to `timeout_ms`, and frees the hook, whatever it returns. With
/// `ATLAS_HOOK_PENDING`, what is left waits in the spool for the next hook or the daemon. It may race
/// with any call. Closing again, or closing null, does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn atlas_hook_close(hook: *mut atlas_hook, timeout_ms: u32) -> atlas_hook_status {
    report(|| {
        let closed = handles::with(hook.addr(), |hook| Ok(hook.close(duration(timeout_ms))));
        handles::remove(hook.addr());
        // A handle that names no hook is null, or was closed before.
        let Ok(is_delivered) = closed else { return Ok(()) };
        require_delivered(is_delivered?)
    })
}

fn open(file: Option<&[u8]>, settings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<usize, CallError> {
    let mut config = file.map(OsStr::from_bytes).map_or_else(Config::new, Config::from_file);
    for (index, setting) in settings.into_iter().enumerate() {
        // Not quoted, since it may be a secret.
        let pair = str::from_utf8(setting.as_ref()).ok().and_then(|setting| setting.split_once('='));
        let (key, value) = pair.ok_or_else(|| bad_argument(format!("setting {index} is not key=value in UTF-8")))?;
        config = config.with(key, value);
    }
    handles::add(&Hook::open(config)?)
}

fn counts_of(stats: hook::Stats) -> atlas_hook_counts {
    let hook::Stats { accepted, delivered, undeliverable, pending, refused, ignored, outage, .. } = stats;
    let outage = cut_to_fit(&outage.unwrap_or_default());
    atlas_hook_counts { accepted, delivered, undeliverable, pending, refused, ignored, outage }
}

/// As many whole characters as leave room for a NUL.
fn cut_to_fit<const N: usize>(text: &str) -> [c_char; N] {
    let end = (0..N).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
    let mut buffer = [0; N];
    for (to, byte) in buffer.iter_mut().zip(text.bytes().take(end)) {
        *to = byte as c_char;
    }
    buffer
}

fn duration(timeout_ms: u32) -> Duration {
    Duration::from_millis(timeout_ms.into())
}

/// # Safety
/// `start` is null, or a string that ends in a NUL and lives for as long as the result is used.
unsafe fn string<'a>(start: *const c_char) -> Option<&'a [u8]> {
    if start.is_null() {
        return None;
    }
    // SAFETY: as the caller promises.
    Some(unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// # Safety
/// `list` is null, or a list of such strings that ends in a null.
unsafe fn strings<'a>(list: *const *const c_char) -> Vec<&'a [u8]> {
    let mut all = Vec::new();
    if list.is_null() {
        return all;
    }
    // SAFETY: no item before this one was null, so it is in the list.
    while let Some(text) = unsafe { string(*list.add(all.len())) } {
        all.push(text);
    }
    all
}

/// # Safety
/// `start` is null, or has `count` readable items for as long as the result is used.
unsafe fn slice<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T], CallError> {
    if count == 0 {
        return Ok(&[]);
    }
    if start.is_null() {
        return Err(bad_argument(format!("{name} is null")));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(bad_argument(format!("{name} has a negative length")));
    }
    // SAFETY: as the caller promises.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

fn on_hook(hook: *mut atlas_hook, work: impl FnOnce(&Hook) -> Result<(), CallError>) -> atlas_hook_status {
    report(|| if hook.is_null() { Err(bad_argument("hook is null")) } else { handles::with(hook.addr(), work) })
}

fn report(work: impl FnOnce() -> Result<(), CallError>) -> atlas_hook_status {
    let result = log::during_call(|| status::catch(work));
    let Err(CallError(status, message)) = result else { return ATLAS_HOOK_OK };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(message)));
    status
}

fn c_string(text: String) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
