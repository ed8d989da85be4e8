//! The REST client: arguments in, and replies out, as JSON.

use atlas_hook::client;
use atlas_model::build::{Context, Description};
use atlas_model::{Object, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{Arguments, text};
use crate::builders::{description, identify, invalid};
use crate::errors::{bad_argument, is_interrupted, of_client, of_hook, waiting};

#[pyclass(frozen)]
pub struct Client(client::Client, Context);

#[pymethods]
impl Client {
    #[new]
    fn new(py: Python<'_>, settings: crate::Settings) -> PyResult<Self> {
        let config = crate::config(settings);
        let client = py.detach(|| config.client()).map_err(of_hook)?;
        client.interrupt_when(is_interrupted);
        Ok(Self(client, config.context().map_err(of_hook)?))
    }

    fn identify(&self, builder: &Bound<'_, PyAny>) -> PyResult<(String, String)> {
        identify(builder, self.1.namespace())
    }

    fn entities(&self, builders: Vec<Bound<'_, PyAny>>) -> PyResult<String> {
        let builders = builders.iter().map(description).collect::<PyResult<Vec<_>>>()?;
        Description::entities(&builders, &self.context()).map(text).map_err(invalid)
    }

    fn notifications(&self, builder: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
        let notifications = description(builder)?.notifications(&self.context());
        Ok(notifications.map_err(invalid)?.iter().map(ToString::to_string).collect())
    }

    /// Gives JSON as `str`, a file as `bytes`, or `Pages`.
    fn call(&self, name: &str, values: Bound<'_, PyTuple>, parameters: Vec<(String, String)>) -> PyResult<Py<PyAny>> {
        let (client, mut given) = (&self.0, Arguments::new(values, parameters));
        let lists = |lists: &[(&str, Value)]| {
            lists.iter().map(|(key, list)| (key.to_string(), list.clone())).collect::<Object>()
        };
        match name {
            "request" => {
                let call = client.request(
                    &given.next::<String>()?,
                    &given.next::<String>()?,
                    given.next::<Option<Value>>()?.filter(|body| *body != Value::Null).as_ref(),
                );
                given.run(call, |reply| reply.body)
            }
            "search_all" => {
                let pages = client.search_all(&given.next()?);
                given.pages(pages)
            }
            "search_dsl_all" => {
                let call = client.search_dsl(&given.next::<String>()?);
                given.pages(given.with_parameters(call).all())
            }
            "audits_all" => {
                let pages = client.audits_all(&given.next::<String>()?);
                given.pages(pages)
            }
            "upsert_all" => {
                let task = client.upsert_all(given.next::<atlas_model::EntityList>()?);
                given.finish(task, text)
            }
            "update" => {
                let task = client.update(&given.next()?, &given.next()?);
                given.finish(task, text)
            }
            "apply" => {
                let task = client.apply(given.next::<Value>()?.to_string().parse().map_err(bad_argument)?);
                given.finish(task, text)
            }
            "ensure_classifications" => {
                let task = client.ensure_classifications(&given.next()?, &given.next::<Vec<_>>()?);
                given.finish(task, |()| String::new())
            }
            "ensure_term" => {
                let task = client.ensure_term(&given.next::<String>()?, &given.next::<Vec<_>>()?);
                given.finish(task, |()| String::new())
            }
            "ensure_types" => {
                let types: atlas_model::catalog::TypeDefs = given.next()?;
                if types.iter().next().is_none() && !types.extra.is_empty() {
                    return Err(bad_argument("it has no list of types, such as entityDefs"));
                }
                let task = client.ensure_types(&types);
                given.finish(task, |it| {
                    text(lists(&[
                        ("created", it.created.into()),
                        ("updated", it.updated.into()),
                        ("unchanged", it.unchanged.into()),
                    ]))
                })
            }
            "purge_run" => {
                let task = client.purge_run(&given.next::<String>()?);
                given.finish(task, |it| {
                    text(lists(&[
                        ("summary", it.summary.into()),
                        ("batches", it.batches.into()),
                        ("purged", it.purged.into()),
                    ]))
                })
            }
            "purge" => {
                let purge = client.purge(given.next::<Vec<String>>()?).at_once(given.count()? as usize);
                let it = waiting(given.values.py(), |_| purge.wait())?.map_err(of_client)?;
                let report = [
                    ("purged", it.purged.into()),
                    ("skipped", it.skipped.into()),
                    ("failed", it.failed.into()),
                    ("runs", it.runs.into()),
                ];
                text(lists(&report)).into_py_any(given.values.py())
            }
            _ => crate::routes::call(client, name, &mut given),
        }
    }
}

impl Client {
    fn context(&self) -> Context {
        self.1.clone().at(std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64)
    }
}
