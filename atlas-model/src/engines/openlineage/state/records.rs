//! What is known of a dataset and of a process. The fields are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engines::openlineage::event::About;
use crate::engines::openlineage::identity::DatasetId;
use crate::engines::openlineage::memory::{Moment, digest};
use crate::plan::Hint;

/// A digest of a job's run. What a new run says is sent even if it is no news, since the catalog may have lost it.
pub(crate) type RunMark = u32;

/// Any dataset, as far as the claims so far have shown it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Table {
    pub columns: BTreeMap<String, Column>,
    /// Whether those are all of its columns.
    pub is_whole: bool,
    /// Columns that it had, each with its new name if it was renamed. A stale list must not bring them back.
    pub former_columns: BTreeMap<String, Option<String>>,
    /// When its columns were last defined.
    pub defined: Moment,
    /// When its columns last changed in any way.
    pub changed: Moment,
    /// When it was last known to exist.
    pub seen: Option<Moment>,
    /// The last drop or rename of a table of this name. It is there again if it was seen since.
    pub end: Option<End>,
    /// How many tables of this name have ended.
    pub generation: u32,
    pub run: RunMark,
    pub described: Moment,
    pub description: Text,
    pub owner: Text,
    pub kind: String,
    pub labels: BTreeSet<String>,
    pub location: String,
    /// The qualified names of the processes that write it, the latest last.
    pub writers: Vec<String>,
    /// When it was last made anew, and from what.
    pub rebuilt: Option<(Moment, BTreeSet<DatasetId>)>,
    pub checked: Moment,
    /// For a model that is no table, what it reads.
    pub stands_for: Vec<DatasetId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct End {
    pub at: Moment,
    /// The table that has its rows now.
    pub successor: Option<DatasetId>,
    /// The successor is the same entity, under a new name.
    pub is_renamed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Column {
    /// Empty if it is not known.
    pub data_type: String,
    /// Whether a type was ever sent. A later hint does not replace that.
    pub has_type: bool,
    /// The last run that defined its type.
    pub defined_in: Option<RunMark>,
    /// Whether the catalog has it. A column of the site's own Hive is not written without a type.
    pub is_in_catalog: bool,
    pub position: Option<i64>,
    pub description: Text,
    pub labels: BTreeSet<String>,
    pub run: RunMark,
}

/// A text that is sent only when it changes, so that a person's edit stays. Only its digest is stored.
#[derive(Debug, Clone, Default, Eq, Serialize, Deserialize)]
#[serde(from = "StoredText", into = "StoredText")]
pub(crate) struct Text {
    /// 0 if there has been none.
    digest: u32,
    /// The text is from a job that only reads the dataset.
    is_from_reader: bool,
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredText {
    Digest(u32),
    FromReader { read: u32 },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Process {
    pub type_name: String,
    /// Its qualified name.
    pub name: String,
    pub title: String,
    /// The runs of its job that first and last reported it.
    pub first_run: RunMark,
    pub run: RunMark,
    pub at: Moment,
    /// The newest first. Atlas leaves a link deleted if it comes back in the place that it had.
    pub inputs: Vec<Link>,
    pub outputs: Vec<Link>,
    /// Digests of the links that the last run has removed.
    pub removed: BTreeSet<u32>,
    /// A run has put back a link that it had removed, so the job reports its sources in several statements. A source then
    /// goes only once a whole run has left it out.
    #[serde(rename = "is_told_in_parts")]
    pub is_reported_in_parts: bool,
    /// By qualified name.
    pub column_lineage: BTreeMap<String, ColumnLineage>,
    pub sql: String,
    pub about: About,
    pub description: Text,
    pub owner: Text,
    pub started_ms: i64,
    pub ended_ms: i64,
    /// By table, the last result of each check.
    pub checks: BTreeMap<String, BTreeMap<String, String>>,
}

/// A link from a process to a dataset, or to one of its columns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub target: DatasetId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The dataset's generation. A table that is made again is another entity.
    pub generation: u32,
    /// The last run that reported the link.
    pub run: RunMark,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ColumnLineage {
    pub output: Link,
    pub inputs: Vec<Link>,
    pub is_copy: bool,
    pub expression: String,
}

impl Table {
    /// Its drop or its rename, unless it is there again.
    pub(crate) fn ending(&self) -> Option<&End> {
        if self.is_known() { None } else { self.end.as_ref() }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.seen.is_some()
    }
}

impl Text {
    /// An empty text says nothing, and a reader's does not replace a writer's.
    pub(crate) fn set(&mut self, text: &str, is_from_reader: bool) {
        let is_outranked = is_from_reader && self.digest != 0 && !self.is_from_reader;
        if !text.is_empty() && !is_outranked {
            *self = Self { digest: digest(text), is_from_reader, text: text.into() };
        }
    }

    /// Empty unless it was set to something else than `before`.
    pub(crate) fn if_changed_from(&self, before: &Self) -> &str {
        if self == before { "" } else { &self.text }
    }

    /// `None` if its source has surely changed since `before`, so that it replaces whatever the catalog has.
    pub(crate) fn hint(&self, before: &Self) -> Option<Hint> {
        if self.is_from_reader {
            Some(Hint::Reader)
        } else if before.digest == 0 || before.is_from_reader {
            Some(Hint::Source)
        } else {
            None
        }
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest && self.is_from_reader == other.is_from_reader
    }
}

impl From<StoredText> for Text {
    fn from(stored: StoredText) -> Self {
        match stored {
            StoredText::Digest(digest) => Self { digest, ..Self::default() },
            StoredText::FromReader { read } => Self { digest: read, is_from_reader: true, ..Self::default() },
        }
    }
}

impl From<Text> for StoredText {
    fn from(text: Text) -> Self {
        if text.is_from_reader { Self::FromReader { read: text.digest } } else { Self::Digest(text.digest) }
    }
}

impl Link {
    /// Whether both links lead to the same name, whatever their generations and runs.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.target == other.target && self.column == other.column
    }
}
