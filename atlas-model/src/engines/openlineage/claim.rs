//! What a run says of a dataset or a job, in terms that are the same for every sender.

use std::collections::{BTreeMap, BTreeSet};

use super::event::{About, Field, Source};
use super::identity::DatasetId;
use crate::sql::TableKind;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Claim {
    /// These are all of its columns.
    Defined {
        table: DatasetId,
        schema: Schema,
    },
    /// It exists, and has at least these columns. A statement that adds a column makes this claim too.
    Observed {
        table: DatasetId,
        schema: Schema,
    },
    ColumnRenamed {
        table: DatasetId,
        from: String,
        to: String,
    },
    ColumnDropped {
        table: DatasetId,
        column: String,
    },
    /// `kind` is what the statement took it for.
    Dropped {
        table: DatasetId,
        kind: Option<TableKind>,
    },
    /// `columns` are those that the event lists, in case none are known.
    Renamed {
        from: DatasetId,
        to: DatasetId,
        columns: Vec<String>,
    },
    /// `by` was renamed to take the place of `table`, which keeps its entity.
    Replaced {
        table: DatasetId,
        by: DatasetId,
    },
    Described {
        table: DatasetId,
        about: About,
        location: String,
        is_read: bool,
    },
    Flows(Flow),
    /// It was made anew from these, so whatever else fed it no longer does.
    Rebuilt {
        table: DatasetId,
        from: BTreeSet<DatasetId>,
    },
    /// The model is no table but a part of other models' SQL. Those read `inputs` through it.
    StandsFor {
        model: DatasetId,
        inputs: Vec<DatasetId>,
    },
    Checked {
        table: DatasetId,
        results: BTreeMap<String, String>,
    },
    /// With `is_withdrawn`, a flow that was reported at the start has not happened.
    Failed {
        process: ProcessName,
        outcome: &'static str,
        is_withdrawn: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Schema {
    pub fields: Vec<Field>,
    pub listing: Listing,
    /// The job defines the table. Any other job's types are only hints.
    pub sets_types: bool,
    /// The table is an input.
    pub is_read: bool,
}

/// How much a list of columns can be trusted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Listing {
    /// Those that the run used, in any order.
    #[default]
    Used,
    /// Those that the run may see, in the table's order and spelling.
    Ordered,
    /// The table had them at some time.
    Stale,
}

/// A process is a job with its outputs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct ProcessName {
    /// `namespace/name`.
    pub job: String,
    /// For statements that have no name, and are told apart by what they read.
    pub inputs: Option<BTreeSet<DatasetId>>,
    pub outputs: BTreeSet<DatasetId>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Flow {
    pub process: ProcessName,
    pub title: String,
    /// `None` if the run does not report its inputs. Those that are known then stay.
    pub inputs: Option<BTreeSet<DatasetId>>,
    /// Inputs that are no tables, such as dbt's ephemeral models. Their own inputs count in their place.
    pub through: Vec<DatasetId>,
    /// By output.
    pub sources: Vec<(DatasetId, Vec<Source<DatasetId>>)>,
    pub effect: Effect,
    pub sql: String,
    pub about: About,
    /// `COMPLETE` or `RUNNING`; or nothing, if there is no run.
    pub outcome: Option<&'static str>,
}

/// What a flow does to the sources that its process has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It adds to those of the same run of its job, and replaces those of an earlier run.
    #[default]
    AddsToRun,
    Adds,
    Replaces,
}

impl Claim {
    /// Whether it changes or removes a name. Such a claim has messages of its own, and must not be made twice.
    pub(crate) fn changes_names(&self) -> bool {
        matches!(
            self,
            Self::ColumnRenamed { .. }
                | Self::ColumnDropped { .. }
                | Self::Dropped { .. }
                | Self::Renamed { .. }
                | Self::Replaced { .. }
        )
    }

    /// A text that is the same for each repeat of a claim that changes names. Its digest is stored, so the `Debug` text of
    /// these claims may not change.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Dropped { table, .. } => format!("drop {table:?}"),
            Self::Renamed { from, to, .. } => format!("rename {from:?} {to:?}"),
            other => format!("{other:?}"),
        }
    }
}
