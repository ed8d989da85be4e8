//! The hook.

use atlas_hook::internal::emit::Unserializable;
use atlas_hook::sync::Options;
use atlas_hook::{Checked, FlushStatus};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyString};

use crate::builders::description;
use crate::errors::{duration, of_hook, waiting};
use crate::json::{self, MAX_BYTES};
use crate::sync::Tables;

#[pyclass(frozen)]
pub struct Hook(atlas_hook::Hook);

#[pymethods]
impl Hook {
    #[new]
    fn new(py: Python<'_>, settings: crate::Settings) -> PyResult<Self> {
        py.detach(|| atlas_hook::Hook::open(crate::config(settings))).map(Self).map_err(of_hook)
    }

    fn emit(&self, py: Python<'_>, event: &Bound<'_, PyAny>) -> PyResult<()> {
        let event = to_event(event)?;
        py.detach(|| self.0.emit(event)).map_err(of_hook)
    }

    fn emit_all(&self, py: Python<'_>, events: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for event in &events {
            // Once the hook is sure to refuse the batch, the rest only has to be counted.
            let event = if bytes > MAX_BYTES {
                Err(Unserializable(format!("the batch is over {MAX_BYTES} bytes")))
            } else {
                to_event(event)?
            };
            bytes += event.as_ref().map_or(MAX_BYTES, Vec::len);
            batch.push(event);
        }
        py.detach(|| self.0.emit_all(batch)).map_err(of_hook)
    }

    /// Why it was not checked against types, if it was not.
    fn check(&self, py: Python<'_>, event: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
        let event = to_event(event)?;
        Ok(match py.detach(|| self.0.check(event)).map_err(of_hook)? {
            Checked::WithoutTypes(why) => Some(why),
            _ => None,
        })
    }

    fn flush(&self, py: Python<'_>, timeout: f64) -> PyResult<&'static str> {
        let timeout = duration(timeout)?;
        Ok(match waiting(py, |is_interrupted| self.0.flush_unless(timeout, is_interrupted))? {
            FlushStatus::Delivered => "delivered",
            FlushStatus::Undeliverable => "undeliverable",
            FlushStatus::NotSynced => "not_synced",
            _ => "pending",
        })
    }

    fn wait_until_applied(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let timeout = duration(timeout)?;
        waiting(py, |is_interrupted| self.0.wait_until_applied_unless(timeout, is_interrupted))?.map_err(of_hook)
    }

    /// The report, with each difference as a line too.
    fn sync(
        &self,
        py: Python<'_>,
        tables: Py<PyIterator>,
        patterns: Vec<Bound<'_, PyAny>>,
        choices: (bool, Option<usize>, bool, Option<f64>),
    ) -> PyResult<(String, String, Vec<String>)> {
        let (delete, max_delete, dry_run, timeout) = choices;
        let timeout = timeout.map(duration).transpose()?;
        let options = Options::default()
            .with_delete(delete)
            .with_max_delete(max_delete)
            .with_dry_run(dry_run)
            .with_timeout(timeout);
        let patterns = patterns.iter().map(description).collect::<PyResult<_>>()?;
        let synced = waiting(py, |is_interrupted| {
            self.0.sync_from(&mut Tables { patterns, tables: &tables, is_interrupted }, &options)
        });
        let report = synced?.map_err(of_hook)?;
        Ok((report.to_json(), report.to_string(), report.differences.iter().map(ToString::to_string).collect()))
    }

    fn stats(&self, py: Python<'_>) -> (u64, u64, u64, u64, u64, u64, Option<String>) {
        let stats = py.detach(|| self.0.stats());
        (
            stats.accepted,
            stats.delivered,
            stats.undeliverable,
            stats.pending,
            stats.refused,
            stats.ignored,
            stats.outage,
        )
    }

    fn close(&self, py: Python<'_>, timeout: f64) -> PyResult<bool> {
        let timeout = duration(timeout)?;
        waiting(py, |is_interrupted| self.0.close_unless(timeout, is_interrupted))?.map_err(of_hook)
    }
}

/// The inner error goes to the hook, which refuses it as an invalid event.
pub fn to_event(event: &Bound<'_, PyAny>) -> PyResult<Result<Vec<u8>, Unserializable>> {
    let json = if let Ok(bytes) = event.cast::<PyBytes>() {
        Ok(bytes.as_bytes().into())
    } else if let Ok(text) = event.cast::<PyString>() {
        match text.to_cow() {
            Ok(text) => Ok(text.into_owned().into_bytes()),
            Err(_) => Err("the text has a lone surrogate".into()),
        }
    } else {
        json::write(event)?
    };
    Ok(json.map_err(Unserializable))
}
