//! The parts of an OpenLineage event that Atlas has a place for.

use serde::{Deserialize, Serialize};

use super::airflow;
use super::dataset::{About, Dataset, Name};
use super::fields::{at, detail, list, names, required, tags, text};
use crate::Error;
use crate::json::Node;

const STATES: [&str; 6] = ["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"];

/// A run event, a job event or a dataset event.
#[derive(Debug, Clone, Default)]
pub struct Event {
    pub(super) state: String,
    pub(super) time_ms: Option<i64>,
    pub(super) sender: Sender,
    pub(super) run: String,
    /// `namespace/name`. For Spark it is the application's, since a statement has several jobs.
    pub(super) job: String,
    /// The run of that job.
    pub(super) job_run: String,
    pub(super) is_batch: bool,
    pub(super) sql: String,
    pub(super) dialect: String,
    pub(super) about: About,
    pub(super) inputs: Vec<Dataset>,
    pub(super) outputs: Vec<Dataset>,
}

/// The senders whose events need rules of their own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sender {
    Airflow,
    Dbt,
    Spark,
    /// Its jobs are single statements, which have no name.
    Trino,
    #[default]
    Other,
}

impl Event {
    pub(crate) fn is_one(node: Node<'_, '_>) -> bool {
        node.fields(["eventType", "eventTime", "schemaURL", "run", "job"]).iter().any(Option::is_some)
    }

    pub(crate) fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let (run, job, time_ms) = (at(node, &["run"])?, at(node, &["job"])?, time_ms(&detail(node, &["eventTime"])));
        if let (Some(dataset), None) = (at(node, &["dataset"])?, job) {
            return Ok(Self { outputs: vec![Dataset::read(dataset)?], time_ms, ..Self::default() });
        }
        let (job, state) = (job.ok_or_else(|| node.missing("job"))?, text(node, &["eventType"])?.to_uppercase());
        if let Some(odd) = at(node, &["eventType"])?.filter(|_| !STATES.contains(&state.as_str())) {
            return Err(odd.error(format!("must be one of {}", STATES.join(", "))));
        } else if run.is_none() && !state.is_empty() && !detail(node, &["schemaURL"]).ends_with("JobEvent") {
            return Err(node.missing("run"));
        }
        let (own_name, run_id) =
            (Name::read(job)?, run.map(|run| required(run, "runId")).transpose()?.unwrap_or_default());
        required(node, "eventTime")?;
        let sender = Sender::read(node, job, &own_name.name)?;
        let (name, job_run) = job_of(node, sender, &own_name.name, &run_id)?;
        let mut event = Self {
            is_batch: run.is_some() && text(job, &["facets", "jobType", "processingType"])? == "BATCH",
            sql: text(job, &["facets", "sql", "query"])?,
            dialect: detail(job, &["facets", "sql", "dialect"]),
            about: About {
                description: detail(job, &["facets", "documentation", "description"]),
                owner: names(job, &["facets", "ownership", "owners"]),
                tags: tags(job).chain(run.into_iter().flat_map(tags)).map(|(tag, _)| tag).collect(),
                ..About::default()
            },
            job: format!("{}/{name}", own_name.namespace),
            inputs: list(node, &["inputs"], Dataset::read)?,
            outputs: list(node, &["outputs"], Dataset::read)?,
            run: run_id,
            state,
            time_ms,
            sender,
            job_run,
        };
        // With structured logs, each test names a table for its failures, which is not made.
        if sender == Sender::Dbt && detail(job, &["facets", "jobType", "jobType"]) == "TEST" {
            event.outputs.clear();
        }
        if sender == Sender::Airflow && !event.sql.is_empty() && !event.sql.contains('"') {
            event.inputs.iter_mut().chain(&mut event.outputs).for_each(airflow::fold_names);
        }
        event.read_lineage_facet(job)?;
        Ok(event)
    }

    /// Lineage between jobs is left out, since Atlas joins processes only through datasets.
    fn read_lineage_facet(&mut self, job: Node<'_, '_>) -> Result<(), Error> {
        for entry in list(job, &["facets", "lineage", "entries"], Ok)? {
            if text(entry, &["type"])? != "JOB" {
                self.outputs.push(Dataset { name: Name::read(entry)?, ..Dataset::default() }.with_lineage(entry)?);
            } else if at(entry, &["name"])?.is_none() {
                let inputs = Dataset::default().with_lineage(entry)?.own_inputs.unwrap_or_default();
                self.inputs.extend(inputs.into_iter().map(|name| Dataset { name, ..Dataset::default() }));
            }
        }
        Ok(())
    }
}

impl Sender {
    fn read(event: Node<'_, '_>, job: Node<'_, '_>, job_name: &str) -> Result<Self, Error> {
        let producer = text(event, &["producer"])?;
        Ok(match text(job, &["facets", "jobType", "integration"])?.as_str() {
            _ if is_trino_query_id(job_name) => Self::Trino,
            name if name == "SPARK" || producer.ends_with("/integration/spark") => Self::Spark,
            name if name == "DBT" || producer.ends_with("/integration/dbt") => Self::Dbt,
            "AIRFLOW" => Self::Airflow,
            _ => Self::Other,
        })
    }
}

/// The name that all runs of a job share, and the run of it that this event belongs to.
fn job_of(event: Node<'_, '_>, sender: Sender, own_name: &str, run: &str) -> Result<(String, String), Error> {
    let name = match sender {
        Sender::Spark => {
            // A statement's job is `application.action.table`.
            let application = text(event, &["run", "facets", "parent", "job", "name"])?;
            if own_name.starts_with(&format!("{application}.")) {
                return Ok((application, text(event, &["run", "facets", "parent", "run", "runId"])?));
            }
            own_name.into()
        }
        Sender::Dbt => match detail(event, &["job", "facets", "dbt_node", "unique_id"]) {
            id if id.is_empty() => own_name.trim_end_matches(".build.run").trim_end_matches(".build.snapshot").into(),
            id => id,
        },
        Sender::Trino => "query".into(),
        Sender::Airflow | Sender::Other => own_name.into(),
    };
    Ok((name, run.into()))
}

/// As `20260101_093000_00042_abcde`, which Trino gives as a job's name.
fn is_trino_query_id(name: &str) -> bool {
    name.split('_').map(str::len).eq([8, 6, 5, 5])
        && name.bytes().take(22).all(|byte| byte.is_ascii_digit() || byte == b'_')
}

/// A time without a zone is in UTC.
fn time_ms(text: &str) -> Option<i64> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc).map(jiff::Timestamp::as_millisecond)
}
