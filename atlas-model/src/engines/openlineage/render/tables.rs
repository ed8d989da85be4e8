//! Datasets and their columns.

use super::labels::labels;
use crate::build::graph::{Graph, name_of, named};
use crate::engines::openlineage::identity::DatasetId;
use crate::engines::openlineage::state::{Changed, Column, Table};
use crate::plan::Hint;
use crate::{Entity, Error, Object, ObjectId};

/// Adds the dataset with what has changed, if anything has, or if a new run has seen it.
pub(crate) fn add(target: &DatasetId, table: &Changed<Table>, graph: &mut Graph<'_>) -> Result<(), Error> {
    let Changed { before, after } = table;
    if !after.is_known() {
        return Ok(());
    }
    let is_defined_anew = after.defined != before.defined
        && (after.run != before.run || !before.is_whole || !after.columns.keys().eq(before.columns.keys()));
    let changed_columns: Vec<_> =
        after.columns.iter().filter(|(name, column)| has_changed(name, column, before, after)).collect();
    let has_news = !before.is_known() || has_new_details(table) || is_defined_anew || !changed_columns.is_empty();
    if !has_news {
        return Ok(());
    }
    let id = target.add(graph)?;
    graph.put_on_top(&id);
    let mut entity = details(target, &id, table);
    if target.is_hive() && after.location != before.location {
        let storage = add_storage(&id, &after.location, graph)?;
        entity = entity.with_link("sd", &storage, "hive_table_storagedesc");
    }
    for (name, column) in changed_columns {
        let earlier = before.columns.get(name).cloned().unwrap_or_default();
        let added = add_column(target, &id, name, &Changed { before: &earlier, after: column }, graph)?;
        // After a new definition, the table's list reaches the column. That is cheaper, since Atlas takes top-level
        // entities fifty at a time, each time with all that they reach.
        if !is_defined_anew && let Some(added) = added {
            graph.put_on_top(&added);
        }
    }
    if is_defined_anew {
        entity = entity.with_links("columns", columns_in_order(target, after, graph), column_link(target));
    }
    graph.add(entity)?;
    Ok(())
}

/// A new run counts too, since the catalog may have lost the dataset.
fn has_new_details(Changed { before, after }: &Changed<Table>) -> bool {
    before.run != after.run
        || before.description != after.description
        || before.owner != after.owner
        || before.kind != after.kind
        || before.labels != after.labels
        || before.location != after.location
}

/// The dataset's entity with its kind, and with the texts and labels that have changed.
fn details(target: &DatasetId, id: &ObjectId, Changed { before, after }: &Changed<Table>) -> Entity {
    let mut entity = named(&id.type_name, name_of(id), "")
        .with_changed_text("description", &before.description, &after.description)
        .with_changed_text("owner", &before.owner, &after.owner);
    if after.labels != before.labels {
        entity.labels = labels(&after.labels);
    }
    if matches!(target, DatasetId::Rdbms(_)) {
        entity = entity.with_text("type", &after.kind);
    } else if target.is_hive() && after.kind.ends_with("VIEW") {
        let table_type = if after.kind == "VIEW" { "VIRTUAL_VIEW" } else { "MATERIALIZED_VIEW" };
        entity = entity.with_attribute("tableType", table_type);
    }
    entity
}

fn add_storage(table: &ObjectId, location: &str, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
    let storage = named("hive_storagedesc", format!("{}_storage", name_of(table)), "")
        .with_attribute("compressed", false)
        .with_attribute("location", location)
        .with_link("table", table, "hive_table_storagedesc");
    graph.add(storage)
}

fn columns_in_order(target: &DatasetId, table: &Table, graph: &Graph<'_>) -> Vec<ObjectId> {
    let mut names: Vec<_> = table.columns.iter().map(|(name, column)| (column.position, name)).collect();
    names.sort();
    names.into_iter().map(|(_, name)| graph.resolve(target.column_id(name, graph.context))).collect()
}

/// A column that was only renamed has not changed.
fn has_changed(name: &str, column: &Column, before: &Table, after: &Table) -> bool {
    if let Some(earlier) = before.columns.get(name) {
        return earlier != column;
    }
    if after.former_columns.len() == before.former_columns.len() {
        return true;
    }
    let mut new_former_columns =
        after.former_columns.iter().filter(|(old_name, _)| !before.former_columns.contains_key(*old_name));
    let is_renamed = new_former_columns.any(|(_, new_name)| new_name.as_deref() == Some(name));
    !is_renamed
}

fn column_link(table: &DatasetId) -> &'static str {
    if table.is_hive() { "hive_table_columns" } else { "rdbms_table_columns" }
}

/// `None` if it cannot be written. A Hive column must have a type, which would replace the one that Atlas has.
fn add_column(
    table: &DatasetId,
    table_id: &ObjectId,
    name: &str,
    &Changed { before, after }: &Changed<&Column>,
    graph: &mut Graph<'_>,
) -> Result<Option<ObjectId>, Error> {
    let id = table.column_id(name, graph.context);
    let description = after.description.if_changed_from(&before.description);
    let is_type_changed = after.data_type != before.data_type || after.defined_in != before.defined_in;
    let has_new_type = !after.data_type.is_empty() && is_type_changed;
    let new_position = if after.position == before.position { None } else { after.position };
    let mut column = named(&id.type_name, name_of(&id), name).with_link("table", table_id, column_link(table));
    if table.is_hive() {
        let has_other_news = !description.is_empty() || new_position.is_some() || after.labels != before.labels;
        let is_new_elsewhere = !matches!(table, DatasetId::Hive(_)) && !before.is_in_catalog;
        let is_written = has_new_type || is_new_elsewhere || (has_other_news && !after.data_type.is_empty());
        if !is_written {
            return Ok(None);
        }
        column = column.with_attribute("type", &after.data_type);
        if let Some(position) = after.position {
            column = column.with_attribute("position", position);
        }
    } else {
        if has_new_type {
            column = column.with_text("data_type", &after.data_type);
        }
        let position = new_position.map(|position| ("position".into(), position.to_string().into()));
        column = column.with_own_custom_attributes(Object::from_iter(position));
    }
    let type_attribute = if table.is_hive() { "type" } else { "data_type" };
    if after.defined_in.is_none() && column.attributes.contains_key(type_attribute) {
        column.add_hint(type_attribute, Hint::Guess);
    }
    if after.labels != before.labels {
        column.labels = labels(&after.labels);
    }
    for attribute in ["comment", "description"] {
        column = column.with_changed_text(attribute, &before.description, &after.description);
    }
    graph.add(column).map(Some)
}
