//! Atlas renames one entity a message, and no child with its parent.

use std::convert::identity;

use super::Table;
use super::table::column_name;
use crate::build::description::Form;
use crate::build::graph::{Build, Context, Graph};
use crate::build::{Column, Description};
use crate::error::quoted;
use crate::{Entity, Error, Notification, ObjectId};

impl Table {
    /// The messages that rename it and its columns, which keep their tags and lineage. It must have
    /// been given its columns. A new name without a database stays in the same one.
    pub fn rename(&self, to: impl Into<String>) -> Description {
        Description(Box::new(Form::RenameTable { table: self.clone(), to: to.into() }))
    }

    /// The messages that rename one of its columns.
    pub fn rename_column(&self, column: impl Into<String>, to: impl Into<String>) -> Description {
        Description(Box::new(Form::RenameColumn { table: self.clone(), column: column.into(), to: to.into() }))
    }

    pub(crate) fn renaming(&self, to: &str, context: &Context) -> Result<Vec<Notification>, Error> {
        if self.columns.is_empty() {
            return Err(Error::invalid(format!(
                "to rename {}, give its columns: each is renamed too",
                quoted(&self.name)
            )));
        }
        let (db, _) = self.names()?;
        let new_name = if to.contains('.') { to.into() } else { format!("{db}.{to}") };
        let new = Self { name: new_name, ..self.clone() };
        // This is built first, since it fails for a table that is over the limits.
        let whole = new.full_update(Graph::new(context))?;
        let mut messages = rename_table(&Graph::new(context), self, &new, true)?;
        messages.push(whole);
        Ok(messages)
    }

    pub(crate) fn renaming_column(
        &self,
        column: &str,
        to: &str,
        context: &Context,
    ) -> Result<Vec<Notification>, Error> {
        let old_name = column_name(column)?;
        let new_name = column_name(to)?;
        let mut new = self.clone();
        let has_old_name = |column: &Column| column_name(&column.name).is_ok_and(|name| name == old_name);
        let Some(renamed) = new.columns.to_mut().iter_mut().find(|column| has_old_name(column)) else {
            return Err(Error::invalid(format!("{} has no column {}", quoted(&self.name), quoted(column))));
        };
        renamed.name = to.into();
        let graph = Graph::new(context);
        let renaming = rename_column(&graph, &self.path()?, &old_name, &new_name);
        Ok(vec![renaming, new.full_update(graph)?])
    }

    fn full_update(&self, mut graph: Graph<'_>) -> Result<Notification, Error> {
        let id = self.build(&mut graph)?;
        graph.put_on_top(&id);
        Ok(Notification::full_update(graph.into_list()))
    }
}

/// The messages that rename the old table's columns, its storage descriptor and then the table itself.
pub(crate) fn rename_table(
    graph: &Graph<'_>,
    old: &Table,
    new: &Table,
    has_storage: bool,
) -> Result<Vec<Notification>, Error> {
    let old_path = old.path()?;
    let new_path = new.path()?;
    let mut messages = Vec::new();
    for column in old.all_columns() {
        let column = column_name(&column.name)?;
        let from = graph.qualify(format!("{old_path}.{column}"));
        let to = graph.qualify(format!("{new_path}.{column}"));
        messages.push(rename("hive_column", &from, to, identity));
    }
    let from = graph.qualify(old_path);
    let to = graph.qualify(new_path);
    if has_storage {
        messages.push(rename("hive_storagedesc", &format!("{from}_storage"), format!("{to}_storage"), identity));
    }
    let (_, old_name) = old.names()?;
    let (_, new_name) = new.names()?;
    let set_names = |table: Entity| table.with_attribute("name", new_name).with_attribute("aliases", vec![old_name]);
    messages.push(rename("hive_table", &from, to, set_names));
    Ok(messages)
}

/// `table` is `db.table`.
pub(crate) fn rename_column(graph: &Graph<'_>, table: &str, old_name: &str, new_name: &str) -> Notification {
    let from = graph.qualify(format!("{table}.{old_name}"));
    let to = graph.qualify(format!("{table}.{new_name}"));
    rename("hive_column", &from, to, |column| column.with_attribute("name", new_name))
}

/// The message that changes an entity's qualified name.
pub(crate) fn rename(
    type_name: &str,
    from: &str,
    to: String,
    more_changes: impl FnOnce(Entity) -> Entity,
) -> Notification {
    let changes = Entity { guid: None, ..Entity::new(type_name) }.with_attribute("qualifiedName", to);
    Notification::partial_update(ObjectId::new(type_name, from), more_changes(changes))
}
