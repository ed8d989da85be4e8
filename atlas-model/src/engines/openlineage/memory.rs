//! What the mapper remembers between events. The keys and fields are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::dataset::About;
use super::run::Run;
use super::target::Target;

/// Each section has limits of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Runs that have started and not ended.
    OpenRuns,
    /// They serve only to know a late event.
    EndedRuns,
    /// Tables, paths, processes and namespaces.
    Facts,
}

/// Keeps the memory, as lines of JSON. It may forget the oldest.
pub trait Store {
    /// The value of a key.
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>>;
    /// `None` removes the key.
    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>);
}

impl Store for BTreeMap<(Section, String), Option<Vec<u8>>> {
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>> {
        Self::get(self, &(section, key.into())).cloned().flatten()
    }

    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>) {
        self.insert((section, key.into()), value);
    }
}

/// A dataset, as far as the events so far have shown it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Table {
    pub columns: BTreeMap<String, Column>,
    /// Whether those are all of its columns.
    pub is_whole: bool,
    /// Columns that it had, and that a stale schema must not bring back.
    pub removed: BTreeSet<String>,
    /// When its columns were last defined.
    pub defined_ms: i64,
    pub written_ms: i64,
    /// When it was dropped or renamed, unless it is there again.
    pub gone_ms: Option<i64>,
    pub renamed_to: Option<Target>,
    /// How often it was dropped or renamed.
    pub generation: u32,
    pub sent: Sent,
    /// The qualified name of the process that shows its checks: the last that wrote it.
    pub process: Option<String>,
    /// For an ephemeral model, what it reads.
    pub stands_for: Vec<Target>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Column {
    pub has_type: bool,
    pub position: Option<i64>,
    /// As in [`Sent`].
    pub description: u32,
}

/// Digests of the texts that were last sent. They are sent again only when they change, so that a person's edit stays.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Sent {
    pub description: u32,
    pub owner: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Process {
    pub type_name: String,
    /// Its qualified name.
    pub name: String,
    pub title: String,
    /// The run of its job that last wrote it, and all that this run has read for it.
    pub job_run: String,
    pub inputs: BTreeSet<Target>,
    /// By qualified name.
    pub column_lineage: BTreeMap<String, ColumnLineage>,
    pub sql: String,
    pub about: About,
    pub sent: Sent,
    pub started_ms: i64,
    pub ended_ms: i64,
    /// By table, the last result of each check.
    pub checks: BTreeMap<String, BTreeMap<String, String>>,
}

/// The columns at the ends of one column's lineage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ColumnLineage {
    pub output: (Target, String),
    pub inputs: BTreeSet<Target>,
}

pub(super) struct Memory<'s>(pub &'s mut dyn Store);

impl Memory<'_> {
    pub fn run(&mut self, id: &str) -> Option<Run> {
        self.read(Section::OpenRuns, id).or_else(|| self.read(Section::EndedRuns, id))
    }

    pub fn set_run(&mut self, run: &Run) {
        let sections = [Section::OpenRuns, Section::EndedRuns];
        let has_ended = run.is_complete || run.has_failed;
        self.0.set(sections[usize::from(has_ended)], &run.id, serde_json::to_vec(run).ok());
        self.0.set(sections[usize::from(!has_ended)], &run.id, None);
    }

    pub fn table(&mut self, target: &Target) -> Table {
        self.fact("table", target).unwrap_or_default()
    }

    pub fn set_table(&mut self, target: &Target, table: &Table) {
        self.set_fact("table", target, table);
    }

    pub fn process(&mut self, name: &str) -> Option<Process> {
        self.fact("process", name)
    }

    pub fn set_process(&mut self, process: &Process) {
        self.set_fact("process", &process.name, process);
    }

    pub fn remove_process(&mut self, name: &str) {
        self.0.set(Section::Facts, &key("process", name), None);
    }

    /// True only the first time that it is asked.
    pub fn is_new(&mut self, kind: &str, name: &str) -> bool {
        let is_new = self.fact::<bool>("seen", (kind, name)).is_none();
        self.set_fact("seen", (kind, name), &true);
        is_new
    }

    pub fn fact<T: DeserializeOwned>(&mut self, kind: &str, subject: impl Serialize) -> Option<T> {
        self.read(Section::Facts, &key(kind, subject))
    }

    pub fn set_fact(&mut self, kind: &str, subject: impl Serialize, value: &impl Serialize) {
        self.0.set(Section::Facts, &key(kind, subject), serde_json::to_vec(value).ok());
    }

    fn read<T: DeserializeOwned>(&mut self, section: Section, key: &str) -> Option<T> {
        serde_json::from_slice(&self.0.get(section, key)?).ok()
    }
}

fn key(kind: &str, subject: impl Serialize) -> String {
    serde_json::to_string(&(kind, subject)).unwrap_or_default()
}

pub(super) fn digest(bytes: impl AsRef<[u8]>) -> u32 {
    Sha256::digest(bytes).iter().take(4).fold(0, |number, byte| number << 8 | u32::from(*byte))
}

/// `text`, unless it is the one that was last sent. Then it is empty, which is never sent.
pub(super) fn if_changed<'t>(sent: &mut u32, text: &'t str) -> &'t str {
    if text.is_empty() || std::mem::replace(sent, digest(text)) == digest(text) { "" } else { text }
}

/// Takes over the second line of a memo of version 1, which had all in one file. False if that is damaged.
pub fn import_version_1(line: &[u8], store: &mut dyn Store) -> bool {
    #[derive(Deserialize)]
    struct Version1 {
        runs: Vec<serde_json::Value>,
        processes: Vec<serde_json::Value>,
        tables: Vec<serde_json::Value>,
        warehouses: Vec<String>,
    }
    /// One with a name that is no longer taken must not cost the others.
    fn readable<T: serde::de::DeserializeOwned>(items: Vec<serde_json::Value>) -> impl Iterator<Item = T> {
        items.into_iter().filter_map(|item| serde_json::from_value(item).ok())
    }
    let (Ok(old), mut memory) = (serde_json::from_slice::<Version1>(line), Memory(store)) else { return false };
    readable(old.runs).for_each(|run| memory.set_run(&run));
    readable(old.processes).for_each(|process| memory.set_process(&process));
    readable(old.tables).for_each(|(path, table): (String, Target)| memory.set_fact("path", &path, &table));
    old.warehouses.iter().for_each(|path| memory.set_fact("warehouse", path, &Target::Hive("a.b".into())));
    true
}
