//! The subscriber.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::{SLICE, duration, of_hook, waiting};

/// The mutex is not fair, so without a pause between two polls no other thread might get it.
const UNLOCKED_PAUSE: Duration = Duration::from_millis(1);

/// Locked for a slice at a time, and only without the GIL, so that another thread can close it.
#[pyclass(frozen)]
pub struct Subscriber {
    inner: Mutex<atlas_hook::Subscriber>,
    /// The process that opened it.
    process: u32,
}

#[pymethods]
impl Subscriber {
    #[new]
    fn new(py: Python<'_>, settings: crate::Settings, group: String) -> PyResult<Self> {
        let inner = py.detach(|| atlas_hook::Subscriber::open(crate::config(settings), &group)).map_err(of_hook)?;
        Ok(Self { inner: Mutex::new(inner), process: std::process::id() })
    }

    fn poll(&self, py: Python<'_>, timeout: f64) -> PyResult<Option<String>> {
        let start = Instant::now();
        let timeout = duration(timeout)?;
        waiting(py, |is_interrupted| {
            loop {
                let mut inner = self.lock()?;
                let slice = timeout.saturating_sub(start.elapsed()).min(SLICE);
                let change = inner.poll(slice).map_err(of_hook)?;
                drop(inner);
                if change.is_some() || start.elapsed() >= timeout || is_interrupted() {
                    return Ok(change.map(|change| change.to_string()));
                }
                std::thread::sleep(UNLOCKED_PAUSE);
            }
        })?
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| {
            self.lock()?.commit();
            Ok(())
        })
    }

    fn close(&self, py: Python<'_>, timeout: f64) -> PyResult<()> {
        let timeout = duration(timeout)?;
        py.detach(|| {
            // A forked child has nothing to close.
            if let Ok(mut inner) = self.lock() {
                inner.close(timeout);
            }
        });
        Ok(())
    }
}

impl Subscriber {
    fn lock(&self) -> PyResult<MutexGuard<'_, atlas_hook::Subscriber>> {
        if self.process != std::process::id() {
            return Err(crate::errors::ClosedError::new_err("a subscriber does not work in a forked child"));
        }
        Ok(self.inner.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
