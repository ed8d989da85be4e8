//! Datasets in file systems and object stores.

use super::{DatasetId, Found, Identity, Role, scheme, variable};
use crate::engines::openlineage::event::Name;
use crate::location::Location;

const STORES: [&str; 14] =
    ["file", "hdfs", "viewfs", "dbfs", "s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs", "ofs", "o3fs"];

impl Identity<'_, '_> {
    /// The dataset's URI, if its namespace is a file system or an object store.
    pub(super) fn path_of(&self, name: &Name) -> Option<String> {
        let namespace = self.aliases.apply_to_store(&name.namespace);
        if !STORES.contains(&scheme(&namespace).as_str()) {
            return None;
        }
        let start = if namespace.contains(':') { namespace } else { format!("{namespace}:") };
        let path = name.name.trim().trim_start_matches('/');
        let location = Location::parse(&format!("{}/{path}", start.trim_end_matches('/')));
        Some(location.with_path(location.path().trim_end_matches('/')).to_string())
    }

    /// With `is_table`, the event says that the folder holds a Delta or Iceberg table.
    pub(super) fn of_path(&mut self, uri: &str, is_table: bool) -> Option<Found> {
        let location = Location::parse(uri);
        if variable::is_scratch(location.path()) {
            return None;
        }
        let mut path = location.path();
        loop {
            let is_whole = path == location.path();
            if let Some(table) = self.table_at(&location.with_path(path).to_string()) {
                // Files that are deleted or overwritten do not drop or define the table in a catalog.
                let is_itself = is_whole && is_table && matches!(table, DatasetId::PathTable(_));
                return Some(Found { target: table, role: if is_itself { Role::Whole } else { Role::Part } });
            }
            let Some(above) = variable::whole_of(path) else { break };
            path = without_year(above);
        }
        let path = variable::with_fixed_partitions(path, location.path());
        let stable = location.with_path(&variable::stable_path(location.host(), path)).to_string();
        let role = if stable == uri { Role::Whole } else { Role::Part };
        let target =
            if is_table && role == Role::Whole { DatasetId::PathTable(stable) } else { DatasetId::Path(stable) };
        if target.is_well_formed() {
            return Some(Found { target, role });
        }
        let (namespace, name) = uri.rsplit_once('/').unwrap_or(("", uri));
        Some(Found { target: DatasetId::Unknown(namespace.into(), name.into()), role })
    }

    /// The table that is known to be in this folder.
    pub(crate) fn table_at(&mut self, uri: &str) -> Option<DatasetId> {
        let mut table = self.memory.table_at(uri)?;
        // Iceberg leaves a renamed table in its old folder.
        if let Some(end) = self.memory.table(&table).ending() {
            table = end.successor.clone()?;
        }
        self.memory.table(&table).ending().is_none().then_some(table)
    }
}

/// For the folder above one run's share. A year counts as a date only there, since its month was below it.
fn without_year(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((parent, last)) if !parent.is_empty() && variable::is_year(last) => parent,
        _ => path,
    }
}
