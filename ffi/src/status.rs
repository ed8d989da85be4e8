//! Errors and panics as codes with messages.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hook::{Checked, Error, ErrorKind, FlushStatus};

use crate::{
    ATLAS_HOOK_BAD_ARGUMENT, ATLAS_HOOK_CANNOT_CONFIRM, ATLAS_HOOK_CLOSED, ATLAS_HOOK_INTERNAL,
    ATLAS_HOOK_INVALID_EVENT, ATLAS_HOOK_IO, ATLAS_HOOK_MISSING, ATLAS_HOOK_PENDING, ATLAS_HOOK_SETTINGS,
    ATLAS_HOOK_SPOOL_FULL, ATLAS_HOOK_UNCHECKED, ATLAS_HOOK_UNDELIVERABLE, atlas_hook_status,
};

pub struct CallError(pub atlas_hook_status, pub String);

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Settings => ATLAS_HOOK_SETTINGS,
            ErrorKind::InvalidEvent => ATLAS_HOOK_INVALID_EVENT,
            ErrorKind::SpoolFull => ATLAS_HOOK_SPOOL_FULL,
            ErrorKind::Closed => ATLAS_HOOK_CLOSED,
            ErrorKind::Missing => ATLAS_HOOK_MISSING,
            ErrorKind::CannotConfirm => ATLAS_HOOK_CANNOT_CONFIRM,
            _ => ATLAS_HOOK_IO,
        };
        Self(status, error.to_string())
    }
}

pub fn bad_argument(why: impl Into<String>) -> CallError {
    CallError(ATLAS_HOOK_BAD_ARGUMENT, why.into())
}

pub fn require_delivered(is_delivered: bool) -> Result<(), CallError> {
    if is_delivered { Ok(()) } else { Err(CallError(ATLAS_HOOK_PENDING, "not every event is delivered".into())) }
}

pub fn require_applied(is_applied: bool) -> Result<(), CallError> {
    if is_applied { Ok(()) } else { Err(CallError(ATLAS_HOOK_PENDING, "not every event is applied yet".into())) }
}

pub fn of_check(checked: Checked) -> Result<(), CallError> {
    match checked {
        Checked::WithoutTypes(why) => Err(CallError(ATLAS_HOOK_UNCHECKED, why)),
        _ => Ok(()),
    }
}

pub fn of_flush(flushed: FlushStatus) -> Result<(), CallError> {
    let (status, why) = match flushed {
        FlushStatus::Delivered => return Ok(()),
        FlushStatus::Undeliverable => {
            (ATLAS_HOOK_UNDELIVERABLE, "some events became dead letters, or were dropped, damaged or deleted")
        }
        FlushStatus::NotSynced => (ATLAS_HOOK_IO, "the last events could not be synced"),
        _ => (ATLAS_HOOK_PENDING, "not every event is delivered yet; the others wait in the spool"),
    };
    Err(CallError(status, why.into()))
}

/// No panic may unwind into the host.
pub fn catch<T>(work: impl FnOnce() -> Result<T, CallError>) -> Result<T, CallError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(CallError(ATLAS_HOOK_INTERNAL, "atlas-hook has a bug; please report it".into())))
}
