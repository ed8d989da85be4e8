//! A Python iterator as a sync's source.

use atlas_hook::Error;
use atlas_hook::internal::sync::{Listed, Source};
use atlas_model::build::Description;
use atlas_model::internal::event::Submission;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::builders::description;

pub struct Tables<'i> {
    pub patterns: Vec<Description>,
    pub tables: &'i Py<PyIterator>,
    pub is_interrupted: &'i mut dyn FnMut() -> bool,
}

impl Source for Tables<'_> {
    /// What the iterator raises is left pending, for the caller.
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        if let Some(pattern) = self.patterns.pop() {
            return Ok(Some(Listed::Pattern(pattern)));
        }
        Python::attach(|py| {
            let mut tables = self.tables.bind(py).clone();
            let Some(table) = tables.next() else { return Ok(None) };
            match table.and_then(|table| listed(&table)) {
                Ok(listed) => Ok(Some(listed)),
                Err(error) => {
                    error.restore(py);
                    Err(Error::of_source("it has raised an exception"))
                }
            }
        })
    }

    fn is_interrupted(&mut self) -> bool {
        (self.is_interrupted)()
    }
}

fn listed(table: &Bound<'_, PyAny>) -> PyResult<Listed> {
    let builder = description(table)?;
    Ok(match table.getattr_opt("_atlas_hook_unreadable")? {
        Some(why) => Listed::Unreadable(builder, why.extract()?),
        None => Listed::Definition(Submission::Description(builder)),
    })
}
