//! Where Airflow's own reading of a task's SQL gives false names or false column lineage.

use std::collections::{BTreeMap, BTreeSet};

use super::dataset::Dataset;
use super::run::{Run, Told, Use};
use super::sql::{Fate, Insert, Script, is_same_table};
use super::target::Target;

/// These fold a bare name to lower case, and keep a renamed table in its schema.
const LIKE_POSTGRES: [&str; 3] = ["postgres", "postgresql", "redshift"];

/// Without a schema from the database, names are as the SQL spells them. Call only if that quotes none.
pub fn fold_names(dataset: &mut Dataset) {
    if !dataset.name.namespace.split_once("://").is_some_and(|(scheme, _)| LIKE_POSTGRES.contains(&scheme)) {
        return;
    }
    // The database's name is from the connection.
    let fold = |name: &mut String| {
        let start = if name.split('.').count() > 2 { name.find('.').unwrap_or(0) } else { 0 };
        name[start..].make_ascii_lowercase();
    };
    if dataset.fields.is_empty() {
        fold(&mut dataset.name.name);
    }
    for source in &mut dataset.sources {
        source.column.make_ascii_lowercase();
        for (table, column) in &mut source.inputs {
            fold(&mut table.name);
            column.make_ascii_lowercase();
        }
    }
}

pub fn correct(run: &mut Run, script: &Script) {
    // The lineage of all statements is mixed in one facet, and each output gets a copy.
    let is_copied = run.outputs.len() > 1 && run.outputs.windows(2).all(|it| it[0].told.sources == it[1].told.sources);
    keep_renamed_tables_in_their_schema(run, script);
    // An alias, a function or a common table expression is taken for a table of the default schema.
    let (targets, named) = (run.targets(), script.tables.iter().collect::<BTreeSet<_>>());
    for source in run.outputs.iter_mut().flat_map(|it| &mut it.told.sources) {
        source.inputs.retain(|(table, _)| targets.contains(table) || named.contains(&table.parts()));
    }
    for Use { target, told } in &mut run.outputs {
        match &script.flows[..] {
            [flow] if is_copied && !flow.table.as_ref().is_some_and(|name| is_same_table(name, &target.parts())) => {
                told.sources.clear();
            }
            [flow] => flow.insert.iter().for_each(|insert| name_inserted_columns(told, insert)),
            flows if is_copied || flows.iter().any(|flow| flow.insert.is_some()) => told.sources.clear(),
            _ => {}
        }
    }
}

/// The new name in `ALTER TABLE s.old RENAME TO new` is reported in the default schema.
fn keep_renamed_tables_in_their_schema(run: &mut Run, script: &Script) {
    let is_like_postgres =
        |it: &&mut Use| matches!(&it.target, Target::Rdbms(names) if LIKE_POSTGRES.contains(&names.kind()));
    for output in run.outputs.iter_mut().filter(is_like_postgres) {
        let parts = output.target.parts();
        let is_its_rename =
            |(new, fate): &&(Vec<String>, Fate)| matches!(fate, Fate::RenamedFrom(_)) && new.last() == parts.last();
        let Some((new, _)) = script.fates.iter().find(is_its_rename) else { continue };
        let is_named = script.fate(&parts).is_some() || script.tables.iter().any(|name| is_same_table(name, &parts));
        if let Some(renamed) = output.target.sibling(new).filter(|_| !is_named) {
            *output = Use::of(renamed);
        }
    }
    let outputs = std::mem::take(&mut run.outputs);
    Use::merge_into(&mut run.outputs, outputs);
}

/// The lineage of an `INSERT` is named after the values, and not after the columns that they go into.
fn name_inserted_columns(told: &mut Told, insert: &Insert) {
    let all: Vec<_> = told.fields.iter().filter(|_| told.is_whole).map(|field| field.name.clone()).collect();
    let columns = if insert.columns.is_empty() { &all } else { &insert.columns };
    let mut column_of = BTreeMap::new();
    for (value, column) in
        insert.values.iter().zip(columns).filter_map(|(value, column)| Some((value.as_ref()?, column)))
    {
        // Two values of one name cannot be told apart.
        column_of.entry(value).and_modify(|known| *known = None).or_insert(Some(column));
    }
    // Some operators get their lineage from the warehouse, which names the columns.
    let own: BTreeSet<_> = columns.iter().map(|column| column.to_lowercase()).collect();
    let names = || told.sources.iter().map(|source| source.column.to_lowercase());
    if names().all(|name| own.contains(&name)) && !names().all(|name| column_of.contains_key(&name)) {
        return;
    }
    told.sources.retain_mut(|source| {
        let column = column_of.get(&source.column.to_lowercase()).copied().flatten();
        column.map(|column| source.column.clone_from(column)).is_some()
    });
}
