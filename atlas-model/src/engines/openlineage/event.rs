//! The parts of an OpenLineage event that Atlas has a place for.

use serde::{Deserialize, Serialize};

use crate::json::{Kind, Node};
use crate::{Error, Json};

const MAX_NAME_BYTES: usize = 4096;
const STATES: [&str; 6] = ["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"];

/// A run event, a job event or a dataset event.
#[derive(Debug, Clone, Default)]
pub struct Event {
    pub(super) state: String,
    pub(super) run: String,
    /// `namespace/name`. For Spark it is the application's, since a statement has several jobs.
    pub(super) job: String,
    /// The run of that job.
    pub(super) job_run: String,
    pub(super) is_batch: bool,
    pub(super) sql: String,
    pub(super) inputs: Vec<Dataset>,
    pub(super) outputs: Vec<Dataset>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Name {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Dataset {
    pub name: Name,
    /// From the symlinks facet.
    pub table: Option<Name>,
    pub change: String,
    pub previous: Option<Name>,
    pub fields: Vec<Field>,
    pub sources: Vec<Source<Name>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    pub data_type: String,
    pub description: String,
}

/// What one column is made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Source<D> {
    pub column: String,
    pub inputs: Vec<(D, String)>,
    pub is_copy: bool,
    pub expression: String,
}

/// Null is the same as absent.
fn at<'d, 'a>(node: Node<'d, 'a>, path: &[&str]) -> Result<Option<Node<'d, 'a>>, Error> {
    path.iter().try_fold(Some(node), |node, key| {
        Ok(node
            .map(|node| node.require(Kind::Object))
            .transpose()?
            .and_then(|node| node.field(key))
            .filter(|it| it.kind() != Kind::Null))
    })
}

fn text(node: Node<'_, '_>, path: &[&str]) -> Result<String, Error> {
    at(node, path)?.map_or(Ok(String::new()), Json::read)
}

fn required(node: Node<'_, '_>, key: &str) -> Result<String, Error> {
    let value = at(node, &[key])?.ok_or_else(|| node.missing(key))?;
    let found = Some(String::read(value)?).filter(|text| !text.trim().is_empty() && text.len() <= MAX_NAME_BYTES);
    found.ok_or_else(|| value.error(format!("must have 1 to {MAX_NAME_BYTES} bytes")))
}

fn list<'d, 'a, T>(
    node: Node<'d, 'a>,
    path: &[&str],
    read: impl FnMut(Node<'d, 'a>) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    at(node, path)?.map_or(Ok(Vec::new()), |list| list.require(Kind::Array)?.items().map(read).collect())
}

impl Event {
    pub(crate) fn is_one(node: Node<'_, '_>) -> bool {
        node.fields(["eventType", "eventTime", "schemaURL", "run", "job"]).iter().any(Option::is_some)
    }

    pub(crate) fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let (run, job) = (at(node, &["run"])?, at(node, &["job"])?);
        if let (Some(dataset), None) = (at(node, &["dataset"])?, job) {
            return Ok(Self { outputs: vec![Dataset::read(dataset)?], ..Self::default() });
        }
        let (job, state) = (job.ok_or_else(|| node.missing("job"))?, text(node, &["eventType"])?.to_uppercase());
        if let Some(odd) = at(node, &["eventType"])?.filter(|_| !STATES.contains(&state.as_str())) {
            return Err(odd.error(format!("must be one of {}", STATES.join(", "))));
        } else if run.is_none() && !state.is_empty() {
            return Err(node.missing("run"));
        }
        let (own_name, run) =
            (Name::read(job)?, run.map(|run| required(run, "runId")).transpose()?.unwrap_or_default());
        required(node, "eventTime")?;
        let is_spark = text(job, &["facets", "jobType", "integration"])? == "SPARK"
            || text(node, &["producer"])?.ends_with("/integration/spark");
        // A statement's job is `application.action.table`.
        let is_application = |parent: &Node<'_, '_>| {
            is_spark && text(*parent, &["job", "name"]).is_ok_and(|name| own_name.name.starts_with(&(name + ".")))
        };
        let (name, job_run) = match at(node, &["run", "facets", "parent"])?.filter(is_application) {
            Some(parent) => (text(parent, &["job", "name"])?, text(parent, &["run", "runId"])?),
            None if is_trino_query_id(&own_name.name) => ("query".into(), run.clone()),
            None => (own_name.name.clone(), run.clone()),
        };
        Ok(Self {
            is_batch: !run.is_empty() && text(job, &["facets", "jobType", "processingType"])? == "BATCH",
            sql: text(job, &["facets", "sql", "query"])?,
            job: format!("{}/{name}", own_name.namespace),
            inputs: list(node, &["inputs"], Dataset::read)?,
            outputs: list(node, &["outputs"], Dataset::read)?,
            state,
            run,
            job_run,
        })
    }
}

/// As `20260101_093000_00042_abcde`, which Trino gives as a job's name.
fn is_trino_query_id(name: &str) -> bool {
    name.split('_').map(str::len).eq([8, 6, 5, 5])
        && name.bytes().take(22).all(|byte| byte.is_ascii_digit() || byte == b'_')
}

impl Name {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        Ok(Self { namespace: required(node, "namespace")?, name: required(node, "name")? })
    }
}

impl Dataset {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let link = |link| Ok((text(link, &["type"])? == "TABLE").then_some(Name::read(link)?));
        let lineage =
            at(node, &["facets", "columnLineage", "fields"])?.map(|fields| fields.require(Kind::Object)).transpose()?;
        let sources =
            lineage.iter().flat_map(|fields| fields.members()).map(|(column, field)| read_source(column.into(), field));
        Ok(Self {
            name: Name::read(node)?,
            table: list(node, &["facets", "symlinks", "identifiers"], link)?.into_iter().flatten().next(),
            change: text(node, &["facets", "lifecycleStateChange", "lifecycleStateChange"])?,
            previous: at(node, &["facets", "lifecycleStateChange", "previousIdentifier"])?
                .map(Name::read)
                .transpose()?,
            fields: list(node, &["facets", "schema", "fields"], read_field)?
                .into_iter()
                .filter(|it| !it.name.trim().is_empty())
                .collect(),
            sources: sources.collect::<Result<_, _>>()?,
        })
    }
}

/// With Hive's spelling of a nested type.
fn read_field(node: Node<'_, '_>) -> Result<Field, Error> {
    let (inner, kind) = (list(node, &["fields"], read_field)?, text(node, &["type"])?);
    let part = |field: &Field| {
        if kind == "struct" {
            format!("{}:{}", field.name, hive_type(&field.data_type))
        } else {
            hive_type(&field.data_type).into()
        }
    };
    let is_nested = !inner.is_empty() && matches!(kind.as_str(), "struct" | "array" | "map");
    let data_type = if is_nested {
        format!("{kind}<{}>", inner.iter().map(part).collect::<Vec<_>>().join(","))
    } else {
        kind.clone()
    };
    Ok(Field { name: text(node, &["name"])?, data_type, description: text(node, &["description"])? })
}

/// From Spark's and Trino's names, so that a column's type does not change with each engine.
pub(super) fn hive_type(data_type: &str) -> &str {
    match data_type {
        "byte" => "tinyint",
        "short" => "smallint",
        "integer" => "int",
        "long" => "bigint",
        "real" => "float",
        "varchar" => "string",
        other => other,
    }
}

/// A column that only filters, joins or sorts is no source.
fn read_source(column: String, node: Node<'_, '_>) -> Result<Source<Name>, Error> {
    let mut source =
        Source { column, inputs: Vec::new(), is_copy: true, expression: text(node, &["transformationDescription"])? };
    for input in list(node, &["inputFields"], Ok)? {
        let steps = list(input, &["transformations"], |step| {
            Ok([text(step, &["type"])?, text(step, &["subtype"])?, text(step, &["description"])?])
        })?;
        let direct = steps.iter().find(|[kind, subtype, _]| kind != "INDIRECT" || subtype == "CONDITIONAL");
        if let Some([_, subtype, description]) = direct {
            source.is_copy &= subtype == "IDENTITY";
            source.expression = if source.expression.is_empty() { description.clone() } else { source.expression };
        }
        if direct.is_some() || steps.is_empty() {
            source.inputs.push((Name::read(input)?, required(input, "field")?));
        }
    }
    Ok(source)
}
