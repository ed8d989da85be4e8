//! Renames and deletes of tables and columns.

use std::convert::identity;

use crate::build::graph::{Context, name_of};
use crate::build::hive;
use crate::engines::openlineage::identity::DatasetId;
use crate::engines::openlineage::state::{Changed, Changes, End, Table};
use crate::{Entity, Error, Notification, ObjectId};

/// The table's drop or rename, if that has just happened.
fn new_end(table: &Changed<Table>) -> Option<&End> {
    if table.after.generation == table.before.generation { None } else { table.after.end.as_ref() }
}

/// Whether another table has just been renamed to it, and has brought along all that is known of it.
pub(crate) fn is_new_name(target: &DatasetId, changes: &Changes) -> bool {
    let has_appeared =
        changes.tables.get(target).is_some_and(|table| !table.before.is_known() && table.after.is_known());
    // A rename is rendered by itself, so there are only its two tables to look at.
    let mut ends = changes.tables.values().take(2).filter_map(new_end);
    has_appeared && ends.any(|end| end.is_renamed && end.successor.as_ref() == Some(target))
}

/// Atlas renames one entity a message, and no child with its parent.
pub(crate) fn rename(
    old: &DatasetId,
    table: &Changed<Table>,
    changes: &Changes,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    for (name, new_name) in just_renamed_or_dropped(table) {
        if let Some(new_name) = new_name {
            let message = rename_entity(&old.column_id(name, context), &old.column_id(new_name, context), |column| {
                column.with_text("name", new_name)
            });
            messages.push(message);
        }
    }
    if let Some(End { successor: Some(new), is_renamed: true, .. }) = new_end(table)
        && let Some(moved) = changes.tables.get(new)
    {
        rename_table(old, new, &moved.after, context, messages)?;
    }
    Ok(())
}

fn rename_table(
    old: &DatasetId,
    new: &DatasetId,
    table: &Table,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    for (name, _) in table.columns.iter().filter(|(_, column)| column.is_in_catalog) {
        messages.push(rename_entity(&old.column_id(name, context), &new.column_id(name, context), identity));
    }
    let old_id = old.id(context)?;
    let new_id = new.id(context)?;
    if old.is_hive() && !table.location.is_empty() {
        let old_storage = format!("{}_storage", name_of(&old_id));
        let new_storage = format!("{}_storage", name_of(&new_id));
        messages.push(hive::rename("hive_storagedesc", &old_storage, new_storage, identity));
    }
    messages.push(rename_entity(&old_id, &new_id, |entity| {
        let entity = entity.with_attribute("name", new.short_name());
        if old.is_hive() { entity.with_attribute("aliases", vec![old.short_name()]) } else { entity }
    }));
    Ok(())
}

fn rename_entity(old: &ObjectId, new: &ObjectId, more_changes: impl FnOnce(Entity) -> Entity) -> Notification {
    hive::rename(&old.type_name, name_of(old), name_of(new).into(), more_changes)
}

/// What has to be deleted: the table itself, or its dropped columns.
pub(crate) fn deleted(target: &DatasetId, table: &Changed<Table>, context: &Context) -> Result<Vec<ObjectId>, Error> {
    if let Some(end) = new_end(table) {
        return Ok(if end.is_renamed { Vec::new() } else { vec![target.id(context)?] });
    }
    // A new definition sends the whole list of columns, and Atlas then deletes the others.
    if table.after.defined != table.before.defined {
        return Ok(Vec::new());
    }
    let dropped = just_renamed_or_dropped(table).filter(|(_, new_name)| new_name.is_none());
    Ok(dropped.map(|(name, _)| target.column_id(name, context)).collect())
}

/// The columns that have just lost their name, each with its new one. A column that the memo did not know may be in the
/// catalog all the same.
fn just_renamed_or_dropped(table: &Changed<Table>) -> impl Iterator<Item = (&String, &Option<String>)> {
    let Changed { before, after } = table;
    let is_same_table = before.generation == after.generation && (before.is_known() || !after.is_known());
    after.former_columns.iter().filter(move |(name, _)| {
        let is_in_catalog = before.columns.get(*name).is_none_or(|column| column.is_in_catalog);
        is_same_table && is_in_catalog && !before.former_columns.contains_key(*name)
    })
}
