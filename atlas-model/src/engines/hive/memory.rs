//! What the Hive mapper remembers between statements. The keys and the values are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engines::openlineage::{Section, Store, key};

/// A table that is renamed more often than this during one statement or session counts as dropped.
const MAX_RENAMES: usize = 16;

/// Hive's `db.table` in lower case, and the column's own name. A digest of its `Debug` text goes into some names of column
/// lineage, so it has to stay a tuple.
pub(crate) type ColumnName = (String, String);

/// What is known of one table, under its present name.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    /// Before its first rename.
    pub first_name: Option<String>,
    /// The processes that have written it, the latest last.
    pub writers: Vec<Writer>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Writer {
    pub process: String,
    pub lineages: Vec<Lineage>,
}

/// One `hive_column_lineage`.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// What follows the process's name in this entity's qualified name.
    pub suffix: String,
    pub column: String,
    /// Each with its table's first name.
    pub sources: BTreeSet<ColumnName>,
}

/// What has gone into a temporary table that is left out.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Temporary {
    pub tables: BTreeMap<String, Source>,
    pub columns: BTreeMap<String, Origin>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Source {
    pub created_ms: Option<i64>,
    /// Whether it was only read through a view.
    pub is_indirect: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub sources: BTreeSet<ColumnName>,
    /// Whether it is more than a copy.
    pub is_computed: bool,
}

pub(crate) struct Memory<'s> {
    pub store: &'s mut dyn Store,
    pub namespace: &'s str,
}

impl Memory<'_> {
    pub(crate) fn table(&mut self, name: &str) -> Option<TableRecord> {
        self.read("hive table", name)
    }

    pub(crate) fn set_table(&mut self, name: &str, record: Option<&TableRecord>) {
        self.write("hive table", name, record);
    }

    pub(crate) fn first_name(&mut self, name: &str) -> String {
        self.table(name).and_then(|record| record.first_name).unwrap_or_else(|| name.into())
    }

    /// Both hooks may report the same rename.
    pub(crate) fn rename(&mut self, from: &str, to: &str, created_ms: Option<i64>) {
        let is_repeat = self.successor(from, created_ms) == Some(Some(to.into()));
        if is_repeat {
            return;
        }
        let mut record = self.table(from).unwrap_or_default();
        record.first_name.get_or_insert_with(|| from.into());
        self.set_table(to, Some(&record));
        self.set_table(from, None);
        self.write("hive successor", (from, created_ms), Some(&Some(to)));
        self.note_alive(to, created_ms);
    }

    pub(crate) fn drop_table(&mut self, name: &str, created_ms: Option<i64>) {
        self.set_table(name, None);
        self.write("hive successor", (name, created_ms), Some(&None::<&str>));
    }

    /// A new table may have the name and the time of one that is gone, since Hive counts in seconds.
    pub(crate) fn note_alive(&mut self, name: &str, created_ms: Option<i64>) {
        self.write("hive successor", (name, created_ms), None::<&()>);
    }

    /// The present name of the table that had this name; `None` if it is known to be dropped.
    pub(crate) fn present_name(&mut self, name: &str, created_ms: Option<i64>) -> Option<String> {
        let mut name = name.to_owned();
        for _ in 0..MAX_RENAMES {
            match self.successor(&name, created_ms) {
                Some(successor) => name = successor?,
                None => return Some(name),
            }
        }
        None
    }

    /// A process keeps the first name that it was given. `identity` is the name that it would have if no table had been
    /// renamed.
    pub(crate) fn process_name(&mut self, identity: &str, present: String) -> String {
        let name = self.read("hive process", identity).unwrap_or(present);
        self.write("hive process", identity, Some(&name));
        name
    }

    pub(crate) fn temporary(&mut self, session: &str, name: &str) -> Option<Temporary> {
        self.read("hive temporary", (session, name))
    }

    pub(crate) fn set_temporary(&mut self, session: &str, name: &str, content: Option<&Temporary>) {
        self.write("hive temporary", (session, name), content);
    }

    /// The new name, or `None` inside for a drop.
    fn successor(&mut self, name: &str, created_ms: Option<i64>) -> Option<Option<String>> {
        self.read("hive successor", (name, created_ms))
    }

    fn read<T: DeserializeOwned>(&mut self, kind: &str, subject: impl Serialize) -> Option<T> {
        let json = self.store.get(Section::Facts, &key(kind, (self.namespace, subject)))?;
        serde_json::from_slice(&json).ok()
    }

    fn write(&mut self, kind: &str, subject: impl Serialize, value: Option<&impl Serialize>) {
        let json = value.and_then(|value| serde_json::to_vec(value).ok());
        self.store.set(Section::Facts, &key(kind, (self.namespace, subject)), json);
    }
}
