//! The parts of an OpenLineage event that Atlas has a place for, as they were sent.

mod dataset;
mod fields;

pub(crate) use dataset::{About, Change, Dataset, Field, Name, Source, add_check, keep_or_replace};
use fields::{at, detail, details, list, names, required, tags, text};

use crate::Error;
use crate::json::Node;
use crate::location::without_secrets;

/// A run event, a job event or a dataset event.
#[derive(Debug, Clone, Default)]
pub struct Event {
    pub(super) kind: Kind,
    pub(super) time_ms: Option<i64>,
    pub(super) producer: String,
    /// Empty for a job event or a dataset event.
    pub(super) run: String,
    /// Empty for a dataset event.
    pub(super) job: Name,
    pub(super) parent: Parent,
    pub(super) job_type: JobType,
    pub(super) sql: String,
    pub(super) dialect: String,
    pub(super) about: About,
    pub(super) inputs: Vec<Dataset>,
    pub(super) outputs: Vec<Dataset>,
    /// The facet `dbt_node`'s `unique_id`.
    pub(super) dbt_node: String,
    /// The database that the facet `debezium_config` names.
    pub(super) debezium_database: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `START` or `RUNNING`.
    Progress,
    Complete,
    Fail,
    Abort,
    #[default]
    Other,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Parent {
    pub run: String,
    pub job: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct JobType {
    pub integration: String,
    pub processing: String,
    pub kind: String,
}

impl Event {
    pub(crate) fn is_one(node: Node<'_, '_>) -> bool {
        node.fields(["eventType", "eventTime", "schemaURL", "run", "job"]).iter().any(Option::is_some)
    }

    pub(crate) fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let time_ms = time_ms(&detail(node, &["eventTime"]));
        let run = at(node, &["run"])?;
        let job = at(node, &["job"])?;
        let dataset = at(node, &["dataset"])?;
        let Some(job) = job else {
            let dataset = dataset.ok_or_else(|| node.missing("job"))?;
            dataset.require_few_values()?;
            return Ok(Self { outputs: vec![Dataset::read(dataset)?], time_ms, ..Self::default() });
        };
        let kind = read_kind(node)?;
        if run.is_none() && kind.is_some() && !detail(node, &["schemaURL"]).ends_with("JobEvent") {
            return Err(node.missing("run"));
        }
        for part in [at(node, &["inputs"])?, at(node, &["outputs"])?, Some(job)].into_iter().flatten() {
            part.require_few_values()?;
        }
        let job_name = Name { namespace: job_part(job, "namespace")?, name: job_part(job, "name")? };
        let run_id = run.map(|run| required(run, "runId")).transpose()?;
        required(node, "eventTime")?;
        let mut event = Self {
            kind: kind.unwrap_or_default(),
            time_ms,
            producer: text(node, &["producer"])?,
            run: run_id.unwrap_or_default(),
            job: job_name,
            parent: Parent {
                run: detail(node, &["run", "facets", "parent", "run", "runId"]),
                job: without_logins(detail(node, &["run", "facets", "parent", "job", "name"])),
            },
            job_type: JobType {
                integration: text(job, &["facets", "jobType", "integration"])?,
                processing: text(job, &["facets", "jobType", "processingType"])?,
                kind: detail(job, &["facets", "jobType", "jobType"]),
            },
            sql: text(job, &["facets", "sql", "query"])?,
            dialect: detail(job, &["facets", "sql", "dialect"]),
            about: About {
                description: detail(job, &["facets", "documentation", "description"]),
                owner: names(job, &["facets", "ownership", "owners"]),
                tags: tags(job).chain(run.into_iter().flat_map(tags)).map(|tag| tag.text).collect(),
                ..About::default()
            },
            inputs: list(node, &["inputs"], Dataset::read)?,
            outputs: list(node, &["outputs"], Dataset::read)?,
            dbt_node: detail(job, &["facets", "dbt_node", "unique_id"]),
            debezium_database: debezium_database(node),
        };
        event.read_lineage_facet(job)?;
        Ok(event)
    }

    pub(super) fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// Calls `change` on every name of a dataset in the event, also on those in its lineage.
    pub(super) fn change_names(&mut self, mut change: impl FnMut(&mut Name)) {
        for dataset in self.inputs.iter_mut().chain(&mut self.outputs) {
            change(&mut dataset.name);
            for input in dataset.own_inputs.iter_mut().flatten() {
                change(input);
            }
            for source in &mut dataset.sources {
                for (table, _) in &mut source.inputs {
                    change(table);
                }
            }
        }
    }

    /// Lineage between jobs is left out, since Atlas joins processes only through datasets.
    fn read_lineage_facet(&mut self, job: Node<'_, '_>) -> Result<(), Error> {
        for entry in list(job, &["facets", "lineage", "entries"], Ok)? {
            if text(entry, &["type"])? != "JOB" {
                let output = Dataset::named(Name::read(entry)?).with_lineage(entry)?;
                self.outputs.push(output);
            } else if at(entry, &["name"])?.is_none() {
                // An entry for a job without a name is about this event's job.
                let inputs = Dataset::default().with_lineage(entry)?.own_inputs.unwrap_or_default();
                self.inputs.extend(inputs.into_iter().map(Dataset::named));
            }
        }
        Ok(())
    }
}

fn read_kind(event: Node<'_, '_>) -> Result<Option<Kind>, Error> {
    let Some(field) = at(event, &["eventType"])? else { return Ok(None) };
    Ok(Some(match text(field, &[])?.to_uppercase().as_str() {
        "START" | "RUNNING" => Kind::Progress,
        "COMPLETE" => Kind::Complete,
        "FAIL" => Kind::Fail,
        "ABORT" => Kind::Abort,
        "OTHER" => Kind::Other,
        _ => return Err(field.error("must be one of START, RUNNING, COMPLETE, ABORT, FAIL, OTHER")),
    }))
}

fn job_part(job: Node<'_, '_>, key: &str) -> Result<String, Error> {
    required(job, key).map(without_logins)
}

/// A job may be named after a URL.
fn without_logins(name: String) -> String {
    if name.contains("://") { without_secrets(&name).into_owned() } else { name }
}

/// The facet lists every setting of the connector, passwords too, so no other is kept.
fn debezium_database(event: Node<'_, '_>) -> String {
    let settings = details(event, &["run", "facets", "debezium_config", "configs"]);
    let database = |setting: &Node<'_, '_>| Some(setting.text()?.strip_prefix("database.dbname=")?.trim().to_owned());
    settings.iter().find_map(database).unwrap_or_default()
}

/// A time without a zone is in UTC.
fn time_ms(text: &str) -> Option<i64> {
    if let Ok(timestamp) = text.parse::<jiff::Timestamp>() {
        return Some(timestamp.as_millisecond());
    }
    let without_zone = text.parse().ok()?;
    let timestamp = jiff::tz::Offset::UTC.to_timestamp(without_zone).ok()?;
    Some(timestamp.as_millisecond())
}
