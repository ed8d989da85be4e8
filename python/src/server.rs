//! The reference server.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use atlas_hook::{Config, admin};
use atlas_server::Builder;
use pyo3::prelude::*;

use crate::errors::{ClosedError, SLICE, SettingsError, duration, of_hook, waiting};

/// With the process that its threads are in.
#[pyclass(frozen)]
pub struct Server(Mutex<Option<Arc<atlas_server::Server>>>, u32);

#[pymethods]
impl Server {
    #[new]
    fn new(py: Python<'_>, keys: Vec<(String, String)>, models: Option<PathBuf>) -> PyResult<Self> {
        atlas_hook::logs::forward_to(atlas_hook::logs::enqueue);
        let config = keys.into_iter().fold(Config::empty(), |config, (key, value)| config.with(key, value));
        let builder = models.into_iter().fold(atlas_server::Server::builder().config(config), Builder::models);
        let server = py.detach(|| builder.start()).map_err(|error| SettingsError::new_err(error.to_string()))?;
        Ok(Self(Some(Arc::new(server)).into(), std::process::id()))
    }

    fn settings(&self) -> PyResult<Vec<(&'static str, String)>> {
        Ok(self.running()?.settings())
    }

    fn set_broker_running(&self, is_running: bool) -> PyResult<()> {
        self.running().map(|server| server.set_broker_running(is_running))
    }

    fn set_unavailable(&self, is_unavailable: bool) -> PyResult<()> {
        self.running().map(|server| server.set_unavailable(is_unavailable))
    }

    fn wait_until_applied(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let (server, start, timeout) = (self.running()?, Instant::now(), duration(timeout)?);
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
            admin::Queues::find(&settings)?.readable.iter().map(admin::dead_letters).collect::<Result<Vec<_>, _>>()
        };
        let letters = py.detach(read_letters).map_err(of_hook)?.concat();
        Ok(failures.into_iter().map(|failure| (failure.reason, failure.message)).chain(letters).collect())
    }

    fn close(&self, py: Python<'_>) {
        let server = self.take();
        py.detach(|| drop(server));
    }
}

impl Server {
    fn running(&self) -> PyResult<Arc<atlas_server::Server>> {
        let server = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        server
            .filter(|_| self.1 == std::process::id())
            .ok_or_else(|| ClosedError::new_err("the server does not run in this process"))
    }

    /// A forked child has none of its threads to wait for.
    fn take(&self) -> Option<Arc<atlas_server::Server>> {
        let mut server = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        std::mem::forget(server.take_if(|_| self.1 != std::process::id()));
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.take();
    }
}
