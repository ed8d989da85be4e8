//! What builders and events come to, without a hook.

use std::sync::{Mutex, PoisonError};

use atlas_hook::internal::admin::Settings;
use atlas_hook::internal::emit::EventChecker;
use atlas_model::build::Description;
use atlas_model::internal::secrets::{Dialect, Location, MASK, is_secret_name, mask, without_secrets};
use pyo3::prelude::*;

use crate::errors::of_hook;
use crate::hook::to_event;

pub fn description(builder: &Bound<'_, PyAny>) -> PyResult<Description> {
    let json = crate::json::write(builder)?.map_err(crate::errors::bad_argument)?;
    String::from_utf8_lossy(&json).parse().map_err(invalid)
}

pub fn invalid(error: atlas_model::Error) -> PyErr {
    of_hook(error.into())
}

/// Its type and its qualified name.
#[pyfunction]
pub fn identify(builder: &Bound<'_, PyAny>, namespace: &str) -> PyResult<(String, String)> {
    let id = description(builder)?.id(namespace).map_err(invalid)?;
    let name = id.unique_attributes.get("qualifiedName").and_then(|name| name.as_str()).unwrap_or_default().into();
    Ok((id.type_name, name))
}

/// A builder's text, as far as it is safe to log.
#[pyfunction]
pub fn shown(field: &str, text: &str) -> String {
    match field {
        "url" | "uri" | "location" => Location::parse(text).to_string(),
        "text" | "query" | "view_text" | "expression" => mask(text, Dialect::Unknown).unwrap_or(MASK.into()),
        _ if is_secret_name(field) => MASK.into(),
        _ => without_secrets(text).into_owned(),
    }
}

/// Gives the notifications that a hook would accept.
#[pyclass(frozen)]
pub struct Mapper {
    settings: Settings,
    checker: Mutex<EventChecker>,
}

#[pymethods]
impl Mapper {
    #[new]
    fn new(settings: crate::Settings) -> PyResult<Self> {
        let settings = Settings::load(&crate::config(settings)).map_err(of_hook)?;
        let checker = EventChecker::new(&settings);
        Ok(Self { settings, checker: Mutex::new(checker) })
    }

    fn notifications(&self, events: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<String>> {
        let batch = events.iter().map(to_event).collect::<PyResult<Vec<_>>>()?;
        let mapped = self.checker.lock().unwrap_or_else(PoisonError::into_inner).events(&self.settings, batch);
        let events = mapped.map_err(of_hook)?;
        Ok(events.iter().map(|event| event.json().to_string()).collect())
    }
}
