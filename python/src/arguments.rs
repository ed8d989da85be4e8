//! The arguments of a call to the client, and its result.

use std::sync::{Mutex, PoisonError};

use atlas_hook::client::{self, Call, Task};
use atlas_model::catalog::TypeCategory;
use atlas_model::internal::json::Json;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::errors::{bad_argument, of_client, waiting};

type Items = Box<dyn Iterator<Item = Result<String, client::Error>> + Send>;

#[pyclass(frozen)]
pub struct Pages(Mutex<Items>);

/// One call's arguments, in order, and its query parameters.
pub struct Arguments<'py> {
    pub values: Bound<'py, PyTuple>,
    next: usize,
    parameters: Vec<(String, String)>,
}

pub fn text(reply: impl Json) -> String {
    reply.write().to_string()
}

impl<'py> Arguments<'py> {
    pub fn new(values: Bound<'py, PyTuple>, parameters: Vec<(String, String)>) -> Self {
        Self { values, next: 0, parameters }
    }

    pub fn next<T: Json>(&mut self) -> PyResult<T> {
        let json = crate::json::write(&self.value()?)?;
        let read = json.and_then(|json| T::parse(&json).map_err(|error| error.to_string()));
        read.map_err(|why| bad_argument(format!("argument {}: {why}", self.next)))
    }

    pub fn count(&mut self) -> PyResult<u32> {
        self.value()?.extract()
    }

    pub fn file(&mut self) -> PyResult<Vec<u8>> {
        Ok(self.value()?.cast::<PyBytes>()?.as_bytes().into())
    }

    pub fn category(&mut self) -> PyResult<Option<TypeCategory>> {
        use TypeCategory::{BusinessMetadata, Classification, Entity, Enum, Relationship, Struct};
        let Some(name) = self.value()?.extract::<Option<String>>()? else { return Ok(None) };
        let is_named = |category: &_| format!("{category:?}").eq_ignore_ascii_case(&name.replace('_', ""));
        let found = [Enum, Struct, Classification, Entity, Relationship, BusinessMetadata].into_iter().find(is_named);
        found.map(Some).ok_or_else(|| bad_argument(format!("{name:?} is no category of types")))
    }

    pub fn run<T: Send + 'static, R: IntoPyObject<'py>>(
        &self,
        call: Call<T>,
        convert: impl FnOnce(T) -> R,
    ) -> PyResult<Py<PyAny>> {
        let py = self.values.py();
        let call = self.with_parameters(call);
        let reply = waiting(py, |_| call.wait())?.map_err(of_client)?;
        convert(reply).into_py_any(py)
    }

    pub fn finish<T: Send + 'static>(&self, task: Task<T>, convert: impl FnOnce(T) -> String) -> PyResult<Py<PyAny>> {
        let py = self.values.py();
        let result = waiting(py, |_| task.wait())?.map_err(of_client)?;
        convert(result).into_py_any(py)
    }

    pub fn pages<T: Json + Send + 'static>(&self, pages: client::Pages<T>) -> PyResult<Py<PyAny>> {
        let items = pages.map(|item| item.map(text));
        Pages(Mutex::new(Box::new(items))).into_py_any(self.values.py())
    }

    pub fn with_parameters<T: Send + 'static>(&self, mut call: Call<T>) -> Call<T> {
        for (name, value) in &self.parameters {
            call = call.param(name, value);
        }
        call
    }

    fn value(&mut self) -> PyResult<Bound<'py, PyAny>> {
        self.next += 1;
        self.values.get_item(self.next - 1)
    }
}

#[pymethods]
impl Pages {
    fn next(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let item = waiting(py, |_| self.0.lock().unwrap_or_else(PoisonError::into_inner).next())?;
        item.transpose().map_err(of_client)
    }
}
