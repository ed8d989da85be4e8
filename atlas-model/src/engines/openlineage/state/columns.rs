//! A table's columns. Only a definition, or a statement that drops one, removes a column.

use std::collections::BTreeSet;

use super::{Column, State, Table};
use crate::engines::openlineage::claim::{Listing, Schema};
use crate::engines::openlineage::event::Field;
use crate::engines::openlineage::hive_types::hive_type;
use crate::engines::openlineage::identity::DatasetId;

const MAX_FORMER_COLUMNS: usize = 1000;

impl State<'_, '_> {
    pub(super) fn define(&mut self, target: &DatasetId, schema: &Schema) {
        let at = self.at;
        let Some(target) = self.mark_seen(target, at) else { return };
        self.listed.insert(target.clone());
        // Trino may report an alter before the create.
        if at < self.table(&target).changed {
            return self.observe(&target, schema);
        }
        let mut names = BTreeSet::new();
        let mut order = Order::default();
        for field in &schema.fields {
            let Some(name) = target.column_name(&field.name) else { continue };
            let column = self.add_column(&target, &name, field, schema.sets_types);
            column.description.set(&field.description, false);
            // A table lists all of its columns, and for one that Atlas lacks it makes a shell.
            column.is_in_catalog = true;
            order.place(column, &target, schema.sets_types);
            names.insert(name);
        }
        if names.is_empty() {
            return;
        }
        let table = self.table(&target);
        let gone: Vec<_> = table.columns.keys().filter(|name| !names.contains(*name)).cloned().collect();
        for name in &gone {
            remove_column(table, name, None);
        }
        table.is_whole = true;
        table.defined = at;
        table.changed = at;
        self.spellings.remove(&target);
    }

    pub(super) fn observe(&mut self, target: &DatasetId, schema: &Schema) {
        let then = self.moment_of(schema.is_read);
        let Some(target) = self.mark_seen(target, then) else { return };
        if schema.fields.is_empty() {
            return;
        }
        let is_stale = schema.listing == Listing::Stale;
        if !is_stale {
            self.listed.insert(target.clone());
        }
        let table = self.table(&target);
        let is_late = then < table.changed;
        let sets_types = schema.sets_types && !is_late;
        if sets_types && is_stale {
            // Its job has built it anew, and may have given it more columns.
            table.is_whole = false;
        } else if sets_types {
            table.changed = then;
        }
        // A list that is older than a whole definition cannot add to that.
        let takes_no_new_columns = table.is_whole && (is_stale || then < table.defined);
        let mut order = Order::default();
        for field in &schema.fields {
            let Some(given) = target.column_name(&field.name) else { continue };
            let known = self.spelling(&target, &given);
            let is_taken_away = (is_stale || is_late) && self.table(&target).former_columns.contains_key(&given);
            if known.is_none() && (takes_no_new_columns || is_taken_away) {
                continue;
            }
            let column = self.add_column(&target, &known.unwrap_or(given), field, sets_types);
            column.description.set(&field.description, schema.is_read);
            if schema.listing == Listing::Ordered {
                order.place(column, &target, false);
            }
        }
    }

    /// Without a new name, it is a drop.
    pub(super) fn rename_or_drop_column(&mut self, target: &DatasetId, given: &str, new_name: Option<&str>) {
        let at = self.at;
        let Some(target) = self.present_name(target, at) else { return };
        let Some(given) = target.column_name(given) else { return };
        let name = self.spelling(&target, &given).unwrap_or(given);
        let new_name = new_name.and_then(|name| target.column_name(name));
        let table = self.table(&target);
        let is_repeat = table.former_columns.contains_key(&name);
        if at < table.defined || is_repeat || new_name.as_ref() == Some(&name) {
            return;
        }
        table.changed = table.changed.max(at);
        // A later event has shown the new name already.
        let new_name = new_name.filter(|name| !table.columns.contains_key(name));
        let column = remove_column(table, &name, new_name.clone());
        if let Some(new_name) = new_name {
            table.former_columns.remove(&new_name);
            table.columns.insert(new_name, column.unwrap_or(Column { is_in_catalog: true, ..Column::default() }));
        }
        self.spellings.remove(&target);
    }

    /// For a table whose place another has taken.
    pub(super) fn take_over_columns(&mut self, target: &DatasetId, other: &Table) {
        let mut columns: Vec<_> = other.columns.iter().collect();
        columns.sort_by_key(|(_, column)| column.position);
        let field = |(name, column): (&String, &Column)| Field {
            name: name.clone(),
            data_type: column.data_type.clone(),
            ..Field::default()
        };
        let schema = Schema { fields: columns.into_iter().map(field).collect(), sets_types: true, ..Schema::default() };
        if other.is_whole { self.define(target, &schema) } else { self.observe(target, &schema) }
    }

    /// The name in Atlas of a column that lineage names, unless there is reason to doubt that it exists.
    pub(super) fn column_in_lineage(&mut self, target: &DatasetId, given: &str) -> Option<String> {
        let given = target.column_name(given)?;
        let name = if let Some(known) = self.spelling(target, &given) {
            known
        } else if let Some(new_name) = self.table(target).former_columns.get(&given).cloned() {
            // A dropped column has no new name.
            self.spelling(target, &new_name?)?
        } else if self.may_have_unknown_column(target, &given) {
            given
        } else {
            return None;
        };
        self.add_column(target, &name, &Field::default(), false).is_in_catalog = true;
        Some(name)
    }

    fn may_have_unknown_column(&mut self, target: &DatasetId, name: &str) -> bool {
        // OpenLineage's SQL parser calls a value without a name `_0`, `_1` and so on.
        let is_made_up = name.strip_prefix('_').is_some_and(|rest| rest.parse::<u32>().is_ok());
        let defined = self.table(target).defined;
        !is_made_up && self.at >= defined && !self.listed.contains(target)
    }

    /// The name of the known column that is `name` in any letter case.
    fn spelling(&mut self, target: &DatasetId, name: &str) -> Option<String> {
        if self.table(target).columns.contains_key(name) {
            return Some(name.into());
        }
        if !self.spellings.contains_key(target) {
            let spellings = self.table(target).columns.keys().map(|name| (name.to_lowercase(), name.clone())).collect();
            self.spellings.insert(target.clone(), spellings);
        }
        self.spellings.get(target)?.get(&name.to_lowercase()).cloned()
    }

    fn add_column(&mut self, target: &DatasetId, name: &str, field: &Field, sets_type: bool) -> &mut Column {
        let run = self.run;
        if let Some(spellings) = self.spellings.get_mut(target) {
            spellings.entry(name.to_lowercase()).or_insert_with(|| name.into());
        }
        let table = self.table(target);
        table.former_columns.remove(name);
        let column = table.columns.entry(name.into()).or_default();
        let data_type =
            if target.is_hive() { hive_type(&field.data_type).unwrap_or_default() } else { field.data_type.clone() };
        if !data_type.is_empty() && (sets_type || !column.has_type) {
            column.data_type = data_type;
            column.has_type = true;
            column.defined_in = sets_type.then_some(run);
        }
        // In the site's own metastore, the Hive hook may have given it a type, which an empty one would replace.
        column.is_in_catalog |= column.has_type || !matches!(target, DatasetId::Hive(_));
        column.labels.extend(field.tags.iter().cloned());
        column.run = run;
        column
    }
}

/// Takes a column out, and returns what was known of it.
fn remove_column(table: &mut Table, name: &str, new_name: Option<String>) -> Option<Column> {
    if table.former_columns.len() >= MAX_FORMER_COLUMNS {
        table.former_columns.pop_first();
    }
    table.former_columns.insert(name.into(), new_name);
    table.columns.remove(name)
}

/// Gives the columns of a list their positions.
#[derive(Default)]
struct Order {
    next: i64,
}

impl Order {
    fn place(&mut self, column: &mut Column, table: &DatasetId, is_definition: bool) {
        if !table.is_hive() {
            // The position is a custom attribute here, and Atlas replaces those whole. So one that still sorts right stays.
            if let Some(known) = column.position {
                self.next = self.next.max(known);
            }
            column.position = Some(self.next);
        } else if is_definition {
            column.position = Some(self.next);
        }
        self.next += 1;
    }
}
