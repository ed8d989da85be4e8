//! The reference server.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use atlas_hook::Config;
use atlas_hook::internal::admin;
use pyo3::prelude::*;

use crate::errors::{ClosedError, SLICE, SettingsError, duration, of_hook, waiting};

#[pyclass(frozen)]
pub struct Server {
    /// `None` once it is closed.
    server: Mutex<Option<Arc<atlas_server::Server>>>,
    /// The process that its threads are in.
    process: u32,
}

#[pymethods]
impl Server {
    #[new]
    fn new(py: Python<'_>, keys: Vec<(String, String)>, models: Option<PathBuf>) -> PyResult<Self> {
        atlas_hook::internal::logs::forward_to(atlas_hook::internal::logs::enqueue);
        let mut builder = atlas_server::Server::builder().config(crate::with_keys(Config::empty(), keys));
        if let Some(dir) = models {
            builder = builder.models(dir);
        }
        let server = py.detach(|| builder.start()).map_err(|error| SettingsError::new_err(error.to_string()))?;
        Ok(Self { server: Mutex::new(Some(Arc::new(server))), process: std::process::id() })
    }

    fn settings(&self) -> PyResult<Vec<(&'static str, String)>> {
        Ok(self.running()?.settings())
    }

    fn set_broker_running(&self, is_running: bool) -> PyResult<()> {
        self.running()?.set_broker_running(is_running);
        Ok(())
    }

    fn set_unavailable(&self, is_unavailable: bool) -> PyResult<()> {
        self.running()?.set_unavailable(is_unavailable);
        Ok(())
    }

    fn wait_until_applied(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let server = self.running()?;
        let start = Instant::now();
        let timeout = duration(timeout)?;
        waiting(py, |is_interrupted| {
            while !server.wait_until_applied(SLICE.min(timeout)) {
                if start.elapsed() >= timeout || is_interrupted() {
                    return false;
                }
            }
            true
        })
    }

    /// With the dead letters in this spool, which the server never saw.
    fn failures(&self, py: Python<'_>, spool_dir: String) -> PyResult<Vec<(String, String)>> {
        let server = self.running()?;
        let failures = py.detach(|| server.failures()).map_err(|error| ClosedError::new_err(error.to_string()))?;
        let read_letters = || {
            let settings = admin::Settings::load(&Config::empty().with("atlas.hook.spool.dir", spool_dir))?;
            let queues = admin::Queues::find(&settings)?.readable;
            queues.iter().map(admin::dead_letters).collect::<Result<Vec<_>, _>>()
        };
        let by_queue = py.detach(read_letters).map_err(of_hook)?;
        let letters = by_queue.into_iter().flatten().map(|letter| (letter.reason, letter.json));
        Ok(failures.into_iter().map(|failure| (failure.reason, failure.message)).chain(letters).collect())
    }

    fn close(&self, py: Python<'_>) {
        let server = self.take();
        py.detach(|| drop(server));
    }
}

impl Server {
    fn running(&self) -> PyResult<Arc<atlas_server::Server>> {
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match server {
            Some(server) if self.process == std::process::id() => Ok(server),
            _ => Err(ClosedError::new_err("the server does not run in this process")),
        }
    }

    fn take(&self) -> Option<Arc<atlas_server::Server>> {
        let server = self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
        if self.process != std::process::id() {
            // A drop would wait for the server's threads, which a forked child does not have.
            std::mem::forget(server);
            return None;
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.take();
    }
}
