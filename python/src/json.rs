//! Python values as JSON text.

use std::fmt::Write;
use std::ptr::null_mut;

use atlas_model::internal::json::write_quoted;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};

/// As much as a batch may have. A list that holds itself twice over would otherwise grow without end.
pub const MAX_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 100;
/// How much of the path to a bad value an error shows.
const MAX_PATH_CHARS: usize = 300;
const INITIAL_CAPACITY_BYTES: usize = 2048;
/// What `date.toordinal()` gives for 1 January 1970.
const EPOCH_ORDINAL: i64 = 719_163;
const DAY_MS: i64 = 86_400_000;

enum JsonError {
    Value {
        /// The innermost step comes first.
        path: Vec<String>,
        why: String,
    },
    Python(PyErr),
}

impl From<PyErr> for JsonError {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

fn fault(why: impl Into<String>) -> JsonError {
    JsonError::Value { path: Vec::new(), why: why.into() }
}

impl JsonError {
    fn under(mut self, step: impl FnOnce() -> String) -> Self {
        if let Self::Value { path, .. } = &mut self {
            path.push(step());
        }
        self
    }
}

/// The inner error says which value has no JSON form.
pub fn write(value: &Bound<'_, PyAny>) -> PyResult<Result<Vec<u8>, String>> {
    let mut out = String::with_capacity(INITIAL_CAPACITY_BYTES);
    match write_value(value, 0, &mut out) {
        Ok(()) => Ok(Ok(out.into())),
        Err(JsonError::Python(error)) => Err(error),
        Err(JsonError::Value { path, why }) => {
            let path: String = path.iter().rev().flat_map(|step| step.escape_debug()).take(MAX_PATH_CHARS).collect();
            let place = if path.is_empty() { "the value" } else { path.trim_start_matches('.') };
            Ok(Err(format!("{place} {why}")))
        }
    }
}

fn write_value(value: &Bound<'_, PyAny>, depth: usize, out: &mut String) -> Result<(), JsonError> {
    if let Some(text) = as_text(value) {
        write_text(text, out)?;
    } else if depth > MAX_DEPTH {
        return Err(fault(format!("is nested over {MAX_DEPTH} deep, or holds itself")));
    } else if let Ok(members) = value.cast::<PyDict>() {
        write_members(members, depth, out)?;
    } else if let Ok(items) = value.cast::<PyList>() {
        write_items(items.iter(), depth, out)?;
    } else if let Ok(items) = value.cast::<PyTuple>() {
        write_items(items.iter(), depth, out)?;
    } else if value.is_none() {
        out.push_str("null");
    } else if let Ok(flag) = value.cast::<PyBool>() {
        out.push_str(if flag.is_true() { "true" } else { "false" });
    } else if let Ok(number) = value.cast::<PyInt>()
        && let Ok(small) = number.extract::<i64>()
    {
        let _ = write!(out, "{small}");
    } else if let Ok(number) = value.cast::<PyFloat>()
        && number.value().is_finite()
    {
        let _ = write!(out, "{:?}", number.value());
    } else if let Ok(fields) = value.getattr(intern!(value.py(), "_atlas_hook_description")) {
        write_value(&fields, depth + 1, out)?;
    } else if let Ok(Some(number)) = as_number(value) {
        out.push_str(&number);
    } else {
        return Err(fault(format!("is a {} that has no JSON form", type_of(value))));
    }
    if out.len() > MAX_BYTES { Err(fault(format!("goes past {MAX_BYTES} bytes"))) } else { Ok(()) }
}

/// A time is in milliseconds since 1970, as Atlas wants it. No Python code runs for the standard types,
/// since the interpreter's exit could end a daemon thread there, across our frames.
fn as_number(value: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    static DATETIME: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DATE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    if value.hasattr(intern!(py, "__index__"))? {
        let integer = value.call_method0(intern!(py, "__index__"))?;
        return Ok(Some(integer.str()?.to_string()));
    }
    if value.is_instance(DATETIME.import(py, "datetime", "datetime")?)? {
        let seconds: f64 = value.call_method0(intern!(py, "timestamp"))?.extract()?;
        let microseconds = (seconds * 1e6).round() as i64;
        return Ok(Some(microseconds.div_euclid(1000).to_string()));
    }
    if value.is_instance(DATE.import(py, "datetime", "date")?)? {
        let ordinal: i64 = value.call_method0(intern!(py, "toordinal"))?.extract()?;
        return Ok(Some(((ordinal - EPOCH_ORDINAL) * DAY_MS).to_string()));
    }
    if value.is_instance(DECIMAL.import(py, "decimal", "Decimal")?)?
        && value.call_method0(intern!(py, "is_finite"))?.is_truthy()?
    {
        return Ok(Some(value.str()?.to_string()));
    }
    Ok(None)
}

fn write_items<'py>(
    items: impl Iterator<Item = Bound<'py, PyAny>>,
    depth: usize,
    out: &mut String,
) -> Result<(), JsonError> {
    out.push('[');
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(',');
        }
        write_value(&item, depth + 1, out).map_err(|fault| fault.under(|| format!("[{index}]")))?;
    }
    out.push(']');
    Ok(())
}

fn write_members(members: &Bound<'_, PyDict>, depth: usize, out: &mut String) -> Result<(), JsonError> {
    let py = members.py();
    let mut position = 0;
    let mut key = null_mut();
    let mut member = null_mut();
    // SAFETY: the GIL is held, and each pair is owned before any Python code can run. If such code changes the dict,
    // this goes on, where PyO3's iterator would panic.
    let pairs = std::iter::from_fn(|| unsafe {
        let is_next = ffi::PyDict_Next(members.as_ptr(), &mut position, &mut key, &mut member) != 0;
        is_next.then(|| (Bound::from_borrowed_ptr(py, key), Bound::from_borrowed_ptr(py, member)))
    });
    out.push('{');
    for (index, (key, member)) in pairs.enumerate() {
        let key = as_text(&key).ok_or_else(|| fault(format!("has a key of type {}, not str", type_of(&key))))?;
        if index > 0 {
            out.push(',');
        }
        write_text(key, out)?;
        out.push(':');
        write_value(&member, depth + 1, out).map_err(|fault| fault.under(|| format!(".{key}")))?;
    }
    out.push('}');
    Ok(())
}

/// The test for the exact type needs no call into Python.
fn as_text<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyString>> {
    if value.is_exact_instance_of::<PyString>() || value.is_instance_of::<PyString>() {
        // SAFETY: its type has just been checked.
        Some(unsafe { value.cast_unchecked() })
    } else {
        None
    }
}

fn write_text(text: &Bound<'_, PyString>, out: &mut String) -> Result<(), JsonError> {
    unsafe extern "C" {
        /// It copies nothing. CPython 3.9 has it too, though the stable ABI lists it only from 3.10.
        fn PyUnicode_AsUTF8AndSize(text: *mut ffi::PyObject, bytes: &mut ffi::Py_ssize_t) -> *const u8;
    }
    let mut bytes = 0;
    // SAFETY: the GIL is held, and it is a `str`.
    let start = unsafe { PyUnicode_AsUTF8AndSize(text.as_ptr(), &mut bytes) };
    if start.is_null() {
        drop(PyErr::take(text.py()));
        return Err(fault("has a lone surrogate"));
    }
    // SAFETY: that is so many bytes of strict UTF-8, which live as long as `text`.
    let utf8 = unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(start, bytes as usize)) };
    let _ = write_quoted(out, utf8);
    Ok(())
}

fn type_of(value: &Bound<'_, PyAny>) -> String {
    value.get_type().name().map(|name| name.to_string()).unwrap_or_default()
}
