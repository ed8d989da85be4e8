//! The memos of versions 1 and 2, as entries of today's. Their SQL was stored as typed, and is masked here.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::event::{About, Field, Source};
use super::identity::DatasetId;
use super::memory::{Memory, Moment, Section, Store, digest, key};
use super::run::{Facets, Run, Stage, Use};
use super::senders::{Job, Sender};
use super::state::{Column, ColumnLineage, End, Link, Process, Table, Text};
use crate::sql::{Dialect, mask};

/// In version 2, this name stood for any table in a warehouse folder.
const ANY_TABLE: &str = "a.b";

/// An entry of version 2, whose key stays. `None` if it cannot be read, or is of no use any more.
pub fn entry_of_version_2(section: Section, json: &[u8]) -> Option<(Section, Vec<u8>)> {
    let value: Value = serde_json::from_slice(json).ok()?;
    if section != Section::Facts {
        let run = read::<OldRun>(value)?.convert();
        return Some((section, serde_json::to_vec(&run).ok()?));
    }
    // The key is a hash, so only the value's shape shows what the entry is.
    match &value {
        // Which metastore is the site's own, and which namespaces hold tables.
        Value::String(_) | Value::Bool(_) => Some((Section::Kept, json.to_vec())),
        Value::Object(fields) if fields.contains_key("columns") => {
            let table = read::<OldTable>(value)?.convert();
            Some((section, serde_json::to_vec(&table).ok()?))
        }
        Value::Object(fields) if fields.contains_key("type_name") => {
            let process = read::<OldProcess>(value)?.convert();
            Some((section, serde_json::to_vec(&process).ok()?))
        }
        // A warehouse folder of the site's own metastore, or of another.
        _ if value["hive"] == ANY_TABLE => Some((Section::Kept, json.to_vec())),
        _ if value.get("other_hive").is_some_and(|place_and_table| place_and_table[1] == ANY_TABLE) => None,
        // The table at a path.
        _ => Some((section, json.to_vec())),
    }
}

/// Takes over the second line of a memo of version 1, which had all in one file. False if that is damaged.
pub fn import_line_of_version_1(line: &[u8], store: &mut dyn Store) -> bool {
    #[derive(Deserialize)]
    struct Version1 {
        runs: Vec<Value>,
        processes: Vec<Value>,
        tables: Vec<Value>,
        warehouses: Vec<String>,
    }
    let Ok(old) = serde_json::from_slice::<Version1>(line) else { return false };
    for path in &old.warehouses {
        store.set(Section::Kept, &key("warehouse", path), Some(b"true".to_vec()));
    }
    let mut memory = Memory::new(store);
    // An entry that cannot be read any more is skipped, so that the others are not lost with it.
    for run in old.runs.into_iter().filter_map(read::<OldRun>) {
        memory.set_run(&run.id.clone(), &run.convert());
    }
    for process in old.processes.into_iter().filter_map(read::<OldProcess>).map(OldProcess::convert) {
        memory.set_process(&process.name, Some(&process));
    }
    for (path, table) in old.tables.into_iter().filter_map(read::<(String, DatasetId)>) {
        memory.set_table_at(&path, &table);
    }
    true
}

fn read<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

fn moment(time_ms: i64) -> Moment {
    Moment { time_ms, arrival: 0 }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldRun {
    id: String,
    job: String,
    job_run: String,
    sender: Sender,
    sql: String,
    dialect: String,
    about: About,
    inputs: Vec<OldUse>,
    outputs: Vec<OldUse>,
    started_ms: Option<i64>,
    time_ms: i64,
    is_unsent: bool,
    is_complete: bool,
    has_failed: bool,
}

#[derive(Deserialize)]
struct OldUse {
    target: DatasetId,
    #[serde(default)]
    location: String,
    #[serde(default)]
    change: String,
    previous: Option<DatasetId>,
    #[serde(default)]
    fields: Vec<Field>,
    #[serde(default)]
    sources: Vec<Source<DatasetId>>,
    own_inputs: Option<Vec<DatasetId>>,
    #[serde(default)]
    about: About,
    /// Its drop or its rename was sent.
    #[serde(default)]
    is_changed: bool,
}

impl OldRun {
    fn convert(self) -> Run {
        let dialect = Dialect::named(&self.dialect);
        // A namespace may hold a `/`, but joined again they are the same.
        let (namespace, name) = self.job.rsplit_once('/').unwrap_or(("", &self.job));
        let job = Job {
            sender: self.sender,
            namespace: namespace.into(),
            name: name.into(),
            run: self.job_run,
            step: "step".into(),
            is_batch: self.is_unsent,
        };
        let stage = if self.is_complete {
            Stage::Completed
        } else if self.has_failed {
            Stage::Failed
        } else {
            Stage::Running
        };
        Run {
            job,
            stage,
            started: moment(self.started_ms.unwrap_or(self.time_ms)),
            last: moment(self.time_ms),
            sql: mask(&self.sql, dialect).unwrap_or_default(),
            dialect,
            about: self.about,
            inputs: self.inputs.into_iter().map(|used| used.convert(dialect)).collect(),
            outputs: self.outputs.into_iter().map(|used| used.convert(dialect)).collect(),
            ..Run::default()
        }
    }
}

impl OldUse {
    fn convert(mut self, dialect: Dialect) -> Use {
        for source in &mut self.sources {
            source.expression = mask(&source.expression, dialect).unwrap_or_default();
        }
        let facets = Facets {
            location: crate::location::Location::parse(&self.location).to_string(),
            change: read(self.change.into()),
            previous: if self.is_changed { None } else { self.previous },
            fields: self.fields,
            sources: self.sources,
            own_inputs: self.own_inputs,
            about: self.about,
            ..Facets::default()
        };
        Use { target: self.target, facets }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldTable {
    columns: BTreeMap<String, Column>,
    is_whole: bool,
    removed: BTreeSet<String>,
    defined_ms: i64,
    written_ms: i64,
    gone_ms: Option<i64>,
    renamed_to: Option<DatasetId>,
    sent: Sent,
    process: Option<String>,
    stands_for: Vec<DatasetId>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sent {
    description: Text,
    owner: Text,
}

impl OldTable {
    fn convert(mut self) -> Table {
        for column in self.columns.values_mut() {
            column.is_in_catalog = true;
        }
        let is_renamed = self.renamed_to.is_some();
        Table {
            columns: self.columns,
            is_whole: self.is_whole,
            former_columns: self.removed.into_iter().map(|name| (name, None)).collect(),
            defined: moment(self.defined_ms),
            changed: moment(self.defined_ms),
            seen: self.gone_ms.is_none().then_some(moment(self.written_ms)),
            end: self.gone_ms.map(|gone_ms| End { at: moment(gone_ms), successor: self.renamed_to, is_renamed }),
            generation: if self.gone_ms.is_some() { 1 } else { 0 },
            description: self.sent.description,
            owner: self.sent.owner,
            writers: self.process.into_iter().filter(|name| !name.starts_with("checks:")).collect(),
            stands_for: self.stands_for,
            ..Table::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldProcess {
    type_name: String,
    name: String,
    title: String,
    job_run: String,
    inputs: Vec<DatasetId>,
    column_lineage: BTreeMap<String, OldColumnLineage>,
    sql: String,
    about: About,
    sent: Sent,
    started_ms: i64,
    ended_ms: i64,
    checks: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct OldColumnLineage {
    output: (DatasetId, String),
    inputs: Vec<DatasetId>,
}

impl OldProcess {
    fn convert(self) -> Process {
        let run = digest(&self.job_run);
        let link = |target| Link { target, column: None, generation: 0, run };
        let lineage = |old: OldColumnLineage| {
            let (table, column) = old.output;
            ColumnLineage {
                output: Link { column: Some(column), ..link(table) },
                inputs: old.inputs.into_iter().map(link).collect(),
                is_copy: true,
                expression: String::new(),
            }
        };
        Process {
            type_name: self.type_name,
            name: self.name,
            title: self.title,
            run,
            at: moment(self.ended_ms),
            inputs: self.inputs.into_iter().map(link).collect(),
            column_lineage: self.column_lineage.into_iter().map(|(name, old)| (name, lineage(old))).collect(),
            sql: mask(&self.sql, Dialect::Unknown).unwrap_or_default(),
            about: self.about,
            description: self.sent.description,
            owner: self.sent.owner,
            started_ms: self.started_ms,
            ended_ms: self.ended_ms,
            checks: self.checks,
            ..Process::default()
        }
    }
}
