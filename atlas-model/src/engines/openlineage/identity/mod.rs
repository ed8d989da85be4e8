//! A dataset's name follows from the event and the settings, never from which event came first. Memory only joins a path to
//! the table that is known to be there.

mod aliases;
mod dataset_id;
mod lineage_names;
mod paths;
mod tables;
mod variable;

pub use aliases::Aliases;
pub(crate) use aliases::canonical;
pub(crate) use dataset_id::DatasetId;
pub(crate) use lineage_names::EventNames;
use serde::{Deserialize, Serialize};
pub(crate) use variable::stable_job_name;

use super::event::{Change, Dataset, Name};
use super::memory::Memory;
use crate::location::Location;

/// The schemes whose datasets are all tables.
const DATABASES: &str = "postgres mysql sqlserver oracle redshift snowflake db2 teradata cassandra oceanbase bigquery databricks \
    unitycatalog unity-catalog duckdb spark trino presto clickhouse fabric-warehouse dremio crate spanner milvus azurekusto \
    azurecosmos awsathena vertica";

/// How much of its entity a dataset is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// A table about the table, such as its snapshots, with columns of its own.
    Metadata,
    /// A partition, a branch or a staged copy. What becomes of it does not become of the whole.
    Part,
    #[default]
    Whole,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Found {
    pub target: DatasetId,
    pub role: Role,
}

pub(crate) struct Identity<'a, 's> {
    pub memory: &'a mut Memory<'s>,
    pub aliases: &'a Aliases,
    /// For the log. Each is given once.
    pub warnings: &'a mut Vec<String>,
}

impl Identity<'_, '_> {
    /// `None` for a dataset that nobody would look for, such as a query's hidden result. With `is_table`, the sender knows
    /// that the dataset is a table, whatever its namespace.
    pub(crate) fn of_dataset(&mut self, dataset: &Dataset, is_table: bool) -> Option<Found> {
        if let Some(path) = self.path_of(&dataset.name) {
            if let Some(link) = &dataset.table
                && let Some(linked) = self.of_link(link, dataset)
            {
                return Some(linked);
            }
            let has_table_format = !dataset.about.format.is_empty();
            return self.of_path(&path, has_table_format);
        }
        let by_name = self.of_table_name(&dataset.name, is_table)?;
        if !by_name.target.is_hive() && !matches!(by_name.target, DatasetId::Unknown(..)) {
            return Some(by_name);
        }
        // A metastore's own name wins over a link to a folder, which Athena also calls a table.
        if let Some(link) = &dataset.table
            && self.path_of(link).is_none()
            && let Some(linked) = self.of_link(link, dataset)
        {
            return Some(linked);
        }
        Some(by_name)
    }

    pub(crate) fn of_name(&mut self, name: &Name, is_table: bool) -> Option<Found> {
        match self.path_of(name) {
            Some(path) => self.of_path(&path, false),
            None => self.of_table_name(name, is_table),
        }
    }

    /// The folder of a table, if the event names it. It is remembered, so that a later read of that folder finds the table.
    pub(crate) fn learn_location(&mut self, dataset: &Dataset, found: &Found) -> Option<String> {
        // Spark gets the path of a drop wrong.
        if found.role != Role::Whole || !found.target.is_table() || dataset.change == Some(Change::Drop) {
            return None;
        }
        let path = self.folder_of(dataset)?;
        if !DatasetId::Path(path.clone()).is_well_formed() {
            return None;
        }
        self.memory.set_table_at(&path, &found.target);
        Some(path)
    }

    /// From the dataset's name, from its location, or else from a table link that names a folder.
    fn folder_of(&self, dataset: &Dataset) -> Option<String> {
        if let Some(path) = self.path_of(&dataset.name) {
            return Some(path);
        }
        if let Some(location) = &dataset.location
            && let Some(path) = self.path_of(location)
        {
            return Some(path);
        }
        let link = dataset.table.as_ref()?;
        if link.name.starts_with('/') { self.path_of(link) } else { None }
    }

    /// Logs the first sight of a place that is kept apart, with the alias that would join it to the site's own.
    fn note_place(&mut self, what: &str, alias: &str) {
        if self.memory.add_place(alias) {
            self.warnings
                .push(format!("{what}; to change that, add {alias} to atlas.hook.openlineage.namespace.aliases"));
        }
    }
}

/// The scheme of a canonical namespace, which may be a bare word such as `bigquery`.
fn scheme(namespace: &str) -> String {
    match Location::parse(namespace).scheme() {
        scheme if scheme.is_empty() => namespace.split(':').next().unwrap_or_default().to_lowercase(),
        scheme => scheme,
    }
}

fn is_database(scheme: &str) -> bool {
    DATABASES.split(' ').any(|known| known == scheme)
}

/// Whether a namespace with this scheme is a host, so that a path after it names a database.
fn is_server(scheme: &str) -> bool {
    is_database(scheme) && !["duckdb", "azurecosmos"].contains(&scheme)
}
