//! What a sync has found and done.

use std::fmt;

use atlas_model::internal::plan::Target;
use serde::Serialize;

pub(super) const CHANGED_IN_CATALOG: &str = "it has changed in the catalog since the source was listed";

/// Each table or topic is in one of the counts, unless the sync ended before it came to that. In a dry run they are of what
/// it would do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use = "its status says whether the catalog matches the source"]
pub struct Report {
    /// How it ended.
    pub status: Status,
    /// Why, unless it is done.
    pub reason: Option<String>,
    /// The catalog lacked them.
    pub created: u64,
    /// The catalog had them otherwise, or only as shells.
    pub changed: u64,
    /// The catalog had them as the source does.
    pub unchanged: u64,
    /// The source lacks them, and they are still in the catalog.
    pub stale: u64,
    /// The source lacks them, and they were deleted.
    pub deleted: u64,
    /// They changed while the sync ran, and are left to their own events.
    pub skipped: u64,
    /// They could not be read, or Atlas did not take them.
    pub failed: u64,
    /// One for each that is not unchanged, for each such database, and for each stale column or key.
    pub differences: Vec<Difference>,
}

/// How a sync ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It has compared all, and read back what it sent.
    #[default]
    Done,
    /// It would have deleted too many tables, or the source was empty. It has sent nothing.
    Refused,
    /// Some tables have failed. The others are done.
    Failed,
    /// The time ran out, or it was interrupted. The next sync does the rest.
    TimedOut,
}

/// Which of a report's counts a table is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Change {
    Created,
    Changed,
    Stale,
    Deleted,
    Skipped,
    Failed,
}

/// One table, topic, database or stale column that was not as the source has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What became of it.
    pub change: Change,
    /// Such as `hive_table`.
    pub type_name: String,
    /// Its qualified name.
    pub name: String,
    /// What differed, or why it was skipped or has failed.
    pub details: Vec<String>,
    /// Those of a stale or deleted one.
    pub tags: Vec<String>,
}

impl Report {
    #[doc(hidden)]
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn add(&mut self, target: &Target, change: Change, details: Vec<String>, tags: Vec<String>) {
        let count = match change {
            Change::Created => &mut self.created,
            Change::Changed => &mut self.changed,
            Change::Stale => &mut self.stale,
            Change::Deleted => &mut self.deleted,
            Change::Skipped => &mut self.skipped,
            Change::Failed => &mut self.failed,
        };
        if is_counted(target) || change == Change::Failed {
            *count += 1;
        }
        let type_name = target.type_name().into();
        let name = target.key().into();
        self.differences.push(Difference { change, type_name, name, details, tags });
    }

    pub(super) fn add_unchanged(&mut self, target: &Target) {
        if is_counted(target) {
            self.unchanged += 1;
        }
    }

    pub(super) fn end(&mut self, status: Status, reason: String) {
        self.status = status;
        self.reason = Some(reason);
    }
}

fn is_counted(target: &Target) -> bool {
    ["hive_table", "rdbms_table", "kafka_topic"].contains(&target.type_name())
}

pub(super) fn is_database(target: &Target) -> bool {
    target.type_name() == "hive_db"
}

/// The counts, on one line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { created, changed, unchanged, stale, deleted, .. } = self;
        write!(f, "{created} created, {changed} changed, {unchanged} unchanged, {stale} stale, {deleted} deleted")?;
        for (count, word) in [(self.skipped, "skipped"), (self.failed, "failed")] {
            if count > 0 {
                write!(f, ", {count} {word}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One line, as in a plan.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:7}  {} {}", self.change, self.type_name, self.name)?;
        if !self.details.is_empty() {
            write!(f, ": {}", self.details.join("; "))?;
        }
        if !self.tags.is_empty() {
            write!(f, " (tags: {})", self.tags.join(", "))?;
        }
        Ok(())
    }
}
