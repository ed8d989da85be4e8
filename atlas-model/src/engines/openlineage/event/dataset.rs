//! A dataset of an event, with its facets.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::fields::{at, detail, details, list, names, required, tags, text};
use crate::Error;
use crate::engines::openlineage::hive_types::nested_type;
use crate::json::{Kind, Node};

const PASSED: &str = "passed";
const FAILED: &str = "failed";
/// The facets that list tests, each with the key that has a test's kind.
const ASSERTION_FACETS: [(&str, &str); 2] =
    [("dataQualityAssertions", "assertion"), ("greatExpectations_assertions", "expectationType")];

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Dataset {
    pub name: Name,
    /// The symlinks facet's name for it as a table.
    pub table: Option<Name>,
    /// The symlinks facet's name for its folder.
    pub location: Option<Name>,
    pub catalog: Catalog,
    pub change: Option<Change>,
    pub previous: Option<Name>,
    pub fields: Vec<Field>,
    /// Who made the schema facet.
    pub schema_producer: String,
    pub sources: Vec<Source<Name>>,
    /// What it is made from, if the lineage facet says so. Otherwise that is all of the run's inputs.
    pub own_inputs: Option<Vec<Name>>,
    pub about: About,
    /// The result of each test or measure.
    pub checks: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Catalog {
    /// What the job calls it, which another job may not.
    pub nickname: String,
    /// Such as `hive`, `rest` or `unity`.
    pub kind: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Change {
    Create,
    Overwrite,
    Alter,
    Rename,
    Truncate,
    Drop,
}

/// What describes a dataset or a job. What is empty was not stated.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    pub description: String,
    pub owner: String,
    /// `TABLE`, `VIEW` or `MATERIALIZED VIEW`.
    pub kind: String,
    /// How dbt builds it.
    pub materialized: String,
    /// `iceberg`, `delta` or `hudi`.
    pub format: String,
    pub tags: BTreeSet<String>,
    /// Custom attributes for the process.
    pub properties: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: String,
    pub data_type: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<String>,
}

/// What one column is made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source<D> {
    pub column: String,
    pub inputs: Vec<(D, String)>,
    pub is_copy: bool,
    pub expression: String,
}

impl Name {
    pub(crate) fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        // Flink gives an empty namespace to a table whose connector it does not know.
        let is_empty = at(node, &["namespace"])?.is_some_and(|namespace| namespace.raw() == r#""""#);
        let namespace = if is_empty { String::new() } else { required(node, "namespace")? };
        Ok(Self { namespace, name: required(node, "name")? })
    }
}

impl About {
    fn of_dataset(node: Node<'_, '_>) -> Self {
        let materialized = detail(node, &["facets", "dbt_model", "config", "materialized"]);
        let dataset_type = detail(node, &["facets", "datasetType", "datasetType"]);
        let sub_type = detail(node, &["facets", "datasetType", "subType"]);
        let kind = kind_of(&materialized, &dataset_type, &sub_type);
        let properties = [
            ("exposures", names(node, &["facets", "dbt_exposures", "exposures"])),
            ("rows_written", detail(node, &["outputFacets", "outputStatistics", "rowCount"])),
            ("materialized", materialized.clone()),
        ];
        Self {
            description: detail(node, &["facets", "documentation", "description"]),
            owner: names(node, &["facets", "ownership", "owners"]),
            kind: kind.into(),
            materialized,
            format: format_of(node),
            tags: tags(node).filter(|tag| tag.column.is_empty()).map(|tag| tag.text).collect(),
            properties: stated(properties.map(|(key, value)| (key.into(), value))),
        }
    }

    /// What `newer` leaves out stays.
    pub(crate) fn update(&mut self, newer: &Self) {
        keep_or_replace(&mut self.description, &newer.description);
        keep_or_replace(&mut self.owner, &newer.owner);
        keep_or_replace(&mut self.kind, &newer.kind);
        keep_or_replace(&mut self.materialized, &newer.materialized);
        keep_or_replace(&mut self.format, &newer.format);
        self.tags.extend(newer.tags.iter().cloned());
        self.properties.extend(newer.properties.clone());
    }
}

/// For [`About::kind`], from how dbt builds a model or from the facet `datasetType`.
fn kind_of(materialized: &str, dataset_type: &str, sub_type: &str) -> &'static str {
    if materialized == "materialized_view" || (dataset_type == "VIEW" && sub_type == "MATERIALIZED") {
        "MATERIALIZED VIEW"
    } else if materialized == "view" || dataset_type == "VIEW" {
        "VIEW"
    } else if matches!(materialized, "table" | "incremental" | "seed" | "snapshot") || dataset_type == "TABLE" {
        "TABLE"
    } else {
        ""
    }
}

fn format_of(dataset: Node<'_, '_>) -> String {
    let paths = [["facets", "storage", "storageLayer"], ["facets", "catalog", "framework"]];
    let mut formats = paths.iter().map(|path| detail(dataset, path).to_lowercase());
    formats.find(|format| ["iceberg", "delta", "hudi"].contains(&format.as_str())).unwrap_or_default()
}

pub(crate) fn keep_or_replace(old: &mut String, new: &str) {
    if !new.is_empty() {
        new.clone_into(old);
    }
}

/// Leaves out the pairs whose value is empty.
fn stated(pairs: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
    pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

impl Dataset {
    pub(crate) fn named(name: Name) -> Self {
        Self { name, ..Self::default() }
    }

    pub(crate) fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let lifecycle = |key| at(node, &["facets", "lifecycleStateChange", key]);
        let dataset = Self {
            name: Name::read(node)?,
            table: read_link(node, "TABLE")?,
            location: read_link(node, "LOCATION")?,
            catalog: Catalog {
                nickname: detail(node, &["facets", "catalog", "name"]),
                kind: detail(node, &["facets", "catalog", "type"]),
            },
            change: lifecycle("lifecycleStateChange")?.map(read_change).transpose()?.flatten(),
            previous: lifecycle("previousIdentifier")?.map(Name::read).transpose()?,
            fields: read_fields(node)?,
            schema_producer: detail(node, &["facets", "schema", "_producer"]),
            sources: read_sources(at(node, &["facets", "columnLineage", "fields"])?, "inputFields")?,
            own_inputs: None,
            checks: read_checks(node),
            about: About::of_dataset(node),
        };
        match at(node, &["facets", "lineage"])? {
            Some(lineage) => dataset.with_lineage(lineage),
            None => Ok(dataset),
        }
    }

    /// `lineage` is the facet of that name, or an entry of a job's.
    pub(crate) fn with_lineage(mut self, lineage: Node<'_, '_>) -> Result<Self, Error> {
        let sources = read_sources(at(lineage, &["fields"])?, "inputs")?;
        let inputs = list(lineage, &["inputs"], read_lineage_input)?;
        if at(lineage, &["inputs"])?.is_some() || !sources.is_empty() {
            // A job among the inputs is `None`, and makes the whole list `None`: it stands for all that the run reads.
            self.own_inputs = inputs.into_iter().collect();
        }
        if !sources.is_empty() {
            self.sources = sources;
        }
        Ok(self)
    }
}

fn read_link(dataset: Node<'_, '_>, kind: &str) -> Result<Option<Name>, Error> {
    for link in list(dataset, &["facets", "symlinks", "identifiers"], Ok)? {
        if text(link, &["type"])? == kind {
            return Name::read(link).map(Some);
        }
    }
    Ok(None)
}

/// `None` for a kind of change that is not known.
fn read_change(field: Node<'_, '_>) -> Result<Option<Change>, Error> {
    let name = text(field, &[])?;
    Ok(serde_json::from_value(name.into()).ok())
}

/// `None` for a job.
fn read_lineage_input(input: Node<'_, '_>) -> Result<Option<Name>, Error> {
    if detail(input, &["type"]) == "JOB" {
        return Ok(None);
    }
    Name::read(input).map(Some)
}

fn read_fields(dataset: Node<'_, '_>) -> Result<Vec<Field>, Error> {
    let mut tags_by_column: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for tag in tags(dataset) {
        tags_by_column.entry(tag.column).or_default().insert(tag.text);
    }
    let mut fields = list(dataset, &["facets", "schema", "fields"], read_field)?;
    fields.retain(|field| !field.name.trim().is_empty());
    for field in &mut fields {
        field.tags = tags_by_column.remove(&field.name).unwrap_or_default();
    }
    Ok(fields)
}

fn read_field(node: Node<'_, '_>) -> Result<Field, Error> {
    let inner = list(node, &["fields"], read_field)?;
    let inner: Vec<_> = inner.iter().map(|field| (field.name.as_str(), field.data_type.as_str())).collect();
    Ok(Field {
        name: text(node, &["name"])?,
        data_type: nested_type(&text(node, &["type"])?, &inner),
        description: text(node, &["description"])?,
        tags: BTreeSet::new(),
    })
}

fn read_sources(fields: Option<Node<'_, '_>>, inputs_key: &str) -> Result<Vec<Source<Name>>, Error> {
    let Some(fields) = fields else { return Ok(Vec::new()) };
    let members = fields.require(Kind::Object)?.members();
    members.map(|(column, field)| read_source(column.into(), field, inputs_key)).collect()
}

/// A column that only filters, joins or sorts is no source.
fn read_source(column: String, node: Node<'_, '_>, inputs_key: &str) -> Result<Source<Name>, Error> {
    let mut source =
        Source { column, inputs: Vec::new(), is_copy: true, expression: text(node, &["transformationDescription"])? };
    for input in list(node, &[inputs_key], Ok)? {
        // The lineage facet may name a job, or a whole dataset.
        if inputs_key == "inputs" && at(input, &["field"])?.is_none() {
            continue;
        }
        // Airflow gives no name where the SQL leaves it open which table has the column.
        if at(input, &["name"])?.is_some() && text(input, &["name"])?.trim().is_empty() {
            continue;
        }
        let steps = list(input, &["transformations"], Transformation::read)?;
        let direct = steps.iter().find(|step| step.gives_value());
        if let Some(step) = direct {
            source.is_copy &= step.subtype == "IDENTITY";
            if source.expression.is_empty() {
                source.expression.clone_from(&step.description);
            }
        }
        if direct.is_some() || steps.is_empty() {
            source.inputs.push((Name::read(input)?, required(input, "field")?));
        }
    }
    Ok(source)
}

/// One step from an input column to an output column.
struct Transformation {
    kind: String,
    subtype: String,
    description: String,
}

impl Transformation {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        Ok(Self {
            kind: text(node, &["type"])?,
            subtype: text(node, &["subtype"])?,
            description: text(node, &["description"])?,
        })
    }

    /// Whether the input goes into the output's value, or chooses it as in a `CASE`.
    fn gives_value(&self) -> bool {
        self.kind != "INDIRECT" || self.subtype == "CONDITIONAL"
    }
}

fn read_checks(dataset: Node<'_, '_>) -> BTreeMap<String, String> {
    let mut checks = BTreeMap::new();
    for facets in ["facets", "inputFacets", "outputFacets"] {
        for (facet, kind_key) in ASSERTION_FACETS {
            for assertion in details(dataset, &[facets, facet, "assertions"]) {
                add_assertion(&mut checks, assertion, kind_key);
            }
        }
        for (name, key) in [("row_count", "rowCount"), ("bytes", "bytes")] {
            let measure = detail(dataset, &[facets, "dataQualityMetrics", key]);
            if !measure.is_empty() {
                checks.insert(name.into(), measure);
            }
        }
    }
    checks
}

fn add_assertion(checks: &mut BTreeMap<String, String>, assertion: Node<'_, '_>, kind_key: &str) {
    let result = match detail(assertion, &["success"]).as_str() {
        "true" => PASSED,
        "false" => FAILED,
        _ => return,
    };
    let mut name = detail(assertion, &["name"]);
    if name.is_empty() {
        name = format!("{} {}", detail(assertion, &[kind_key]), detail(assertion, &["column"]));
    }
    add_check(checks, format!("test_{}", name.trim()), result.into());
}

/// Within one run, a later pass does not hide a failure.
pub(crate) fn add_check(checks: &mut BTreeMap<String, String>, name: String, result: String) {
    let known = checks.entry(name).or_default();
    if known != FAILED {
        *known = result;
    }
}
