//! Our errors as the package's exceptions, and waits that Ctrl-C ends.

use std::time::{Duration, Instant};

use atlas_hook::{ErrorKind, client};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

mod raised {
    pyo3::import_exception!(atlas_hook._errors, SettingsError);
    pyo3::import_exception!(atlas_hook._errors, InvalidEventError);
    pyo3::import_exception!(atlas_hook._errors, SpoolError);
    pyo3::import_exception!(atlas_hook._errors, SpoolFullError);
    pyo3::import_exception!(atlas_hook._errors, ClosedError);
    pyo3::import_exception!(atlas_hook._errors, MissingError);
    pyo3::import_exception!(atlas_hook._errors, CannotConfirmError);
    pyo3::import_exception!(atlas_hook._errors, RestError);
}
pub use raised::{ClosedError, SettingsError};

/// How long a wait goes without a look at Python's signals.
pub const SLICE: Duration = Duration::from_millis(100);
const MAX_TIMEOUT_SECS: f64 = 1e9;

pub fn of_hook(error: atlas_hook::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Settings => SettingsError::new_err(message),
        ErrorKind::InvalidEvent => raised::InvalidEventError::new_err(message),
        ErrorKind::SpoolFull => raised::SpoolFullError::new_err(message),
        ErrorKind::Closed => ClosedError::new_err(message),
        ErrorKind::Missing => raised::MissingError::new_err(message),
        ErrorKind::CannotConfirm => raised::CannotConfirmError::new_err(message),
        _ => raised::SpoolError::new_err(message),
    }
}

pub fn of_client(error: client::Error) -> PyErr {
    let kind = match error.kind() {
        client::ErrorKind::Settings => return SettingsError::new_err(error.to_string()),
        client::ErrorKind::InvalidCall => "invalid_call",
        client::ErrorKind::Connection => "connection",
        client::ErrorKind::Timeout => "timeout",
        client::ErrorKind::Login => "login",
        client::ErrorKind::Status => "status",
        _ => "unexpected_reply",
    };
    let code = error.code().map(String::from);
    raised::RestError::new_err((error.to_string(), kind, error.status(), code, error.is_retryable()))
}

pub fn bad_argument(why: impl ToString) -> PyErr {
    raised::RestError::new_err((why.to_string(), "invalid_call", None::<u16>, None::<String>, false))
}

/// A negative time counts as zero, and infinity is for ever.
pub fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_TIMEOUT_SECS))
        .map_err(|_| PyValueError::new_err("the timeout is not a number"))
}

/// Runs Python's signal handlers. What one raises is left pending, for [`waiting`].
pub fn is_interrupted() -> bool {
    Python::attach(|py| {
        if PyErr::occurred(py) {
            return true;
        }
        let Err(error) = py.check_signals() else { return false };
        error.restore(py);
        true
    })
}

/// Runs `wait` without the GIL, and gives it a cheap form of [`is_interrupted`].
pub fn waiting<T: Send>(py: Python<'_>, wait: impl FnOnce(&mut dyn FnMut() -> bool) -> T + Send) -> PyResult<T> {
    let mut last_check = Instant::now();
    let mut check_if_due = move || {
        if last_check.elapsed() < SLICE {
            return false;
        }
        last_check = Instant::now();
        is_interrupted()
    };
    let result = py.detach(move || wait(&mut check_if_due));
    match PyErr::take(py) {
        Some(error) => Err(error),
        None => Ok(result),
    }
}
