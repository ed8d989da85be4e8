use std::collections::HashSet;

use super::properties::without_secrets;
use crate::build::graph::{Build, Graph, malformed, name_of, named};
use crate::build::{Column, Context, Description, Path, builder};
use crate::error::quoted;
use crate::location::Location;
use crate::{Entity, Error, Notification, ObjectId};

builder! {
    /// A database.
    Database(name)
    texts {
        /// Its folder, as a URI.
        with_location: location as Location,
    }
}

builder! {
    /// A table or a view, named `db.table`, or `table` in the database `default`.
    Table(name)
    texts {
        /// What it holds.
        with_comment: comment,
        /// Its folder, as a URI.
        with_location: location as Location,
        /// Makes it a view of this SQL.
        with_view_text: view_text,
    }
    lists {
        /// Adds columns. Give all or none: Atlas deletes those that are left out.
        with_columns: columns of Column,
        /// Adds partition keys. An empty list says that it has none.
        with_partition_keys: partition_keys of Column,
    }
    times {
        /// When Hive made it. Atlas's Hive hook has this in the names of queries.
        with_created_ms: created_ms,
    }
}

impl Build for Database {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let [name] = &parts(&self.name, 1, "a database's name")?[..] else {
            return Err(malformed(&self.name, "a name"));
        };
        let db = named("hive_db", graph.qualify(name), name).with_attribute("clusterName", &graph.context.namespace);
        let db = db.with_stated("location", &self.location).with_extras(&self.extras);
        let id = graph.add(without_secrets(db, graph.context))?;
        if !self.location.is_empty() {
            Path::folder(&self.location).add_as_location_of(&id, graph)?;
        }
        Ok(id)
    }
}

impl Table {
    /// The messages that delete it, with its columns.
    pub fn drop(&self) -> Description {
        Description::drop(self)
    }

    /// Its database's name and its own, in lower case.
    pub(crate) fn names(&self) -> Result<(String, String), Error> {
        let wanted = "a table's name, such as sales.orders";
        // A URL in its place is a slip, and may hold a login.
        if self.name.contains("://") || self.name.starts_with("jdbc:") {
            return Err(malformed(&self.name, wanted));
        }
        let mut parts = parts(&self.name, 2, wanted)?;
        let table = parts.pop().unwrap_or_default();
        let db = parts.pop().unwrap_or("default".into());
        Ok((db, table))
    }

    /// `db.table`.
    pub(crate) fn path(&self) -> Result<String, Error> {
        self.names().map(|(db, table)| format!("{db}.{table}"))
    }

    pub(crate) fn all_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().chain(self.partition_keys.iter())
    }

    /// The message that deletes its partition keys, if it was told that it has none. It has to go before the one with its
    /// columns: in a single message, Atlas would also delete a column that has a former key's name.
    pub(crate) fn clearing_partition_keys(&self, context: &Context) -> Result<Option<Notification>, Error> {
        if !self.partition_keys.given().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let mut graph = Graph::new(context);
        let id = Self::new(&self.name).build(&mut graph)?;
        graph.add(named("hive_table", name_of(&id), "").with_links("partitionKeys", Vec::new(), ""))?;
        graph.put_on_top(&id);
        Ok(Some(Notification::create(graph.into_list())))
    }

    pub(crate) fn has_storage(&self) -> bool {
        !self.columns.is_empty() || !self.location.is_empty()
    }

    fn add_columns(
        &self,
        graph: &mut Graph<'_>,
        table: &ObjectId,
        columns: &[Column],
        link: &str,
    ) -> Result<Vec<ObjectId>, Error> {
        let mut ids = Vec::with_capacity(columns.len());
        for (column, position) in columns.iter().zip(0_i64..) {
            let name = column_name(&column.name)?;
            let entity = named("hive_column", graph.qualify(format!("{}.{name}", self.path()?)), &name)
                .with_attribute("type", &column.data_type)
                .with_attribute("position", position)
                .with_stated("comment", &column.comment)
                .with_stated("owner", &self.extras.owner);
            let entity = entity.with_link("table", table, link).with_extras(&column.extras);
            ids.push(graph.add(entity)?);
        }
        Ok(ids)
    }

    fn require_distinct_columns(&self) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for column in self.all_columns() {
            let is_new = seen.insert(column_name(&column.name)?);
            if !is_new {
                let why = format!("{} has the column {} twice", quoted(&self.name), quoted(&column.name));
                return Err(Error::invalid(why));
            }
        }
        Ok(())
    }
}

impl Build for Table {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let (db, name) = self.names()?;
        self.require_distinct_columns()?;
        let mut table = named("hive_table", graph.qualify(self.path()?), &name)
            .with_stated("comment", &self.comment)
            .with_link("db", &Database::new(db).build(graph)?, "hive_table_db");
        if let Some(created_ms) = self.created_ms {
            table = table.with_attribute("createTime", created_ms);
        }
        if !self.view_text.is_empty() {
            table = table.with_attribute("tableType", "VIRTUAL_VIEW");
        }
        let id = graph.add(table.clone())?;
        if !self.columns.is_empty() {
            let link = "hive_table_columns";
            let columns = self.add_columns(graph, &id, &self.columns, link)?;
            table = table.with_links("columns", columns, link);
        }
        if !self.partition_keys.is_empty() {
            let link = "hive_table_partitionkeys";
            let keys = self.add_columns(graph, &id, &self.partition_keys, link)?;
            table = table.with_links("partitionKeys", keys, link);
        }
        if self.has_storage() {
            let storage = Entity::new("hive_storagedesc")
                .with_attribute("qualifiedName", format!("{}_storage", name_of(&id)))
                .with_attribute("compressed", false)
                .with_stated("location", &self.location)
                .with_link("table", &id, "hive_table_storagedesc");
            table = table.with_link("sd", &graph.add(storage)?, "hive_table_storagedesc");
        }
        let table = table.with_stated("viewOriginalText", &self.view_text).with_extras(&self.extras);
        graph.add(without_secrets(table, graph.context))
    }
}

/// Up to `most` names between dots, in lower case and without backticks.
pub(crate) fn parts(text: &str, most: usize, wanted: &str) -> Result<Vec<String>, Error> {
    let parts: Vec<_> = text.split('.').map(|part| part.trim().trim_matches('`').to_lowercase()).collect();
    // With an `@`, it is likely a qualified name, and would get a second namespace.
    let is_sound = parts.len() <= most && parts.iter().all(|part| !part.is_empty() && !part.contains('@'));
    if is_sound { Ok(parts) } else { Err(malformed(text, wanted)) }
}

pub(crate) fn column_name(text: &str) -> Result<String, Error> {
    let name = text.trim().trim_matches('`').to_lowercase();
    if name.is_empty() { Err(malformed(text, "a column's name")) } else { Ok(name) }
}
