//! The REST client: arguments in, and replies out, as JSON.

use atlas_hook::client::{self, PurgeReport, PurgeRun, TypeChanges};
use atlas_model::build::{Context, Description};
use atlas_model::catalog::TypeDefs;
use atlas_model::{EntityList, Object, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arguments::{Arguments, text};
use crate::builders::{description, identify, invalid};
use crate::errors::{bad_argument, is_interrupted, of_client, of_hook, waiting};

#[pyclass(frozen)]
pub struct Client {
    client: client::Client,
    context: Context,
}

#[pymethods]
impl Client {
    #[new]
    fn new(py: Python<'_>, settings: crate::Settings) -> PyResult<Self> {
        let config = crate::config(settings);
        let client = py.detach(|| config.client()).map_err(of_hook)?;
        client.interrupt_when(is_interrupted);
        let context = config.context().map_err(of_hook)?;
        Ok(Self { client, context })
    }

    fn identify(&self, builder: &Bound<'_, PyAny>) -> PyResult<(String, String)> {
        identify(builder, self.context.namespace())
    }

    fn entities(&self, builders: Vec<Bound<'_, PyAny>>) -> PyResult<String> {
        let builders = builders.iter().map(description).collect::<PyResult<Vec<_>>>()?;
        Description::entities(&builders, &self.context_now()).map(text).map_err(invalid)
    }

    fn notifications(&self, builder: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
        let notifications = description(builder)?.notifications(&self.context_now());
        Ok(notifications.map_err(invalid)?.iter().map(ToString::to_string).collect())
    }

    /// Gives JSON as `str`, a file as `bytes`, or `Pages`.
    fn call(&self, name: &str, values: Bound<'_, PyTuple>, parameters: Vec<(String, String)>) -> PyResult<Py<PyAny>> {
        let client = &self.client;
        let mut given = Arguments::new(values, parameters);
        match name {
            "request" => {
                let method: String = given.next()?;
                let path: String = given.next()?;
                let body = given.next::<Option<Value>>()?.filter(|body| *body != Value::Null);
                given.run(client.request(&method, &path, body.as_ref()), |reply| reply.body)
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
                let task = client.upsert_all(given.next::<EntityList>()?);
                given.finish(task, text)
            }
            "update" => {
                let task = client.update(&given.next()?, &given.next()?);
                given.finish(task, text)
            }
            "apply" => {
                let notification = given.next::<Value>()?.to_string().parse().map_err(bad_argument)?;
                given.finish(client.apply(notification), text)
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
                let types: TypeDefs = given.next()?;
                if types.iter().next().is_none() && !types.extra.is_empty() {
                    return Err(bad_argument("it has no list of types, such as entityDefs"));
                }
                given.finish(client.ensure_types(&types), type_changes_as_json)
            }
            "purge_run" => {
                let task = client.purge_run(&given.next::<String>()?);
                given.finish(task, purge_run_as_json)
            }
            "purge" => {
                let py = given.values.py();
                let guids: Vec<String> = given.next()?;
                let at_once = given.count()? as usize;
                let purge = client.purge(guids).at_once(at_once);
                let report = waiting(py, |_| purge.wait())?.map_err(of_client)?;
                purge_report_as_json(report).into_py_any(py)
            }
            _ => crate::routes::call(client, name, &mut given),
        }
    }
}

impl Client {
    fn context_now(&self) -> Context {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.context.clone().at(now.as_millis() as i64)
    }
}

fn type_changes_as_json(changes: TypeChanges) -> String {
    text(Object::from([
        ("created".into(), changes.created.into()),
        ("updated".into(), changes.updated.into()),
        ("unchanged".into(), changes.unchanged.into()),
    ]))
}

fn purge_run_as_json(run: PurgeRun) -> String {
    text(Object::from([
        ("summary".into(), run.summary.into()),
        ("batches".into(), run.batches.into()),
        ("purged".into(), run.purged.into()),
    ]))
}

fn purge_report_as_json(report: PurgeReport) -> String {
    text(Object::from([
        ("purged".into(), report.purged.into()),
        ("skipped".into(), report.skipped.into()),
        ("failed".into(), report.failed.into()),
        ("runs".into(), report.runs.into()),
    ]))
}
