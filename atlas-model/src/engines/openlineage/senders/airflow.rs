//! Apache Airflow. Its SQL operators ask the database for the columns, but their own reading of the SQL gives false names
//! and false column lineage.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::Reading;
use super::{Job, Rules, generic};
use crate::engines::openlineage::claim::Listing;
use crate::engines::openlineage::event::{Dataset, Event, Name, Source};
use crate::engines::openlineage::identity::{DatasetId, Identity};
use crate::engines::openlineage::run::{Facets, Use};
use crate::sql::{Insert, Script, Statement, TableOutcome, ValueName};

/// These fold a bare name to lower case, and keep a renamed table in its schema.
const LIKE_POSTGRES: [&str; 3] = ["postgres", "postgresql", "redshift"];
const ATHENA: &str = "awsathena:";
/// Stands for the producer of a schema that lacks the partition keys.
const ATHENA_OPERATOR: &str = "athena";

pub(crate) struct Airflow;

impl Rules for Airflow {
    /// The instances of a mapped task, and a task's tries, are one run of it.
    fn identify(&self, event: &Event, job: &mut Job) {
        if !event.parent.run.is_empty() {
            job.run.clone_from(&event.parent.run);
        }
    }

    fn prepare(&self, event: &mut Event, _: &Job, script: Option<&Script>) {
        let is_in_athena = |dataset: &Dataset| dataset.name.namespace.starts_with(ATHENA);
        // Athena's operator lists the folder of each query's result.
        if event.datasets().any(is_in_athena) && !is_unload(&event.sql) {
            event.outputs.retain(is_in_athena);
        }
        for dataset in event.inputs.iter_mut().chain(&mut event.outputs) {
            if is_in_athena(dataset) {
                dataset.schema_producer = ATHENA_OPERATOR.into();
            }
            if let Some(script) = script {
                fold_names(dataset, &script.quoted);
            }
        }
    }

    fn read(&self, reading: &mut Reading<'_>, _: &mut Identity<'_, '_>) {
        if reading.run.sql.is_empty() {
            return generic::read(reading);
        }
        let listed = reading.run.uses().filter(|used| is_read_from_database(&used.facets));
        reading.listings = listed.map(|used| (used.target.clone(), Listing::Ordered)).collect();
        match reading.script {
            Some(script) => {
                keep_renamed_tables_in_their_schema(reading, script);
                correct_column_lineage(reading, script);
            }
            None => {
                for output in &mut reading.run.outputs {
                    output.facets.sources.clear();
                }
            }
        }
        generic::read(reading);
        // Only an output's list of columns is whole, since a reader may see only the columns that it was granted.
        for output in reading.run.outputs.iter().filter(|output| is_read_from_database(&output.facets)) {
            reading.definitions.entry(output.target.clone()).or_default().is_whole = true;
        }
    }
}

fn is_unload(sql: &str) -> bool {
    sql.trim_start().to_lowercase().starts_with("unload")
}

/// The fields may be another tool's, as when a task runs dbt.
fn is_read_from_database(facets: &Facets) -> bool {
    let is_own = facets.schema_producer.is_empty() || facets.schema_producer.contains("apache/airflow");
    facets.are_fields_final && is_own && facets.about.materialized.is_empty()
}

/// Without a schema from the database, names are as the SQL spells them.
fn fold_names(dataset: &mut Dataset, quoted: &BTreeSet<String>) {
    if !dataset.name.namespace.split_once("://").is_some_and(|(scheme, _)| LIKE_POSTGRES.contains(&scheme)) {
        return;
    }
    let fold = |word: &str| if quoted.contains(word) { word.to_owned() } else { word.to_lowercase() };
    let fold_table = |table: &mut Name| {
        let parts: Vec<_> = table.name.split('.').collect();
        // The database's name is from the connection.
        let (database, rest) = parts.split_at(parts.len().saturating_sub(2));
        let mut folded: Vec<_> = database.iter().map(|part| part.to_string()).collect();
        folded.extend(rest.iter().map(|part| fold(part)));
        table.name = folded.join(".");
    };
    if dataset.fields.is_empty() {
        fold_table(&mut dataset.name);
    }
    for source in &mut dataset.sources {
        source.column = fold(&source.column);
        for (table, column) in &mut source.inputs {
            fold_table(table);
            *column = fold(column);
        }
    }
}

/// The new name in `ALTER TABLE s.old RENAME TO new` is reported in the default schema.
fn keep_renamed_tables_in_their_schema(reading: &mut Reading<'_>, script: &Script) {
    let corrected = |output: Use| match true_name_after_rename(&output.target, script) {
        Some(table) => Use::of(table),
        None => output,
    };
    let outputs = std::mem::take(&mut reading.run.outputs);
    Use::merge_into(&mut reading.run.outputs, outputs.into_iter().map(corrected));
}

/// `None` unless the SQL does not name the reported table, but renames a table to that name in another schema.
fn true_name_after_rename(reported: &DatasetId, script: &Script) -> Option<DatasetId> {
    let is_like_postgres = matches!(reported, DatasetId::Rdbms(names) if LIKE_POSTGRES.contains(&names.kind()));
    if !is_like_postgres {
        return None;
    }
    let parts = reported.parts();
    let is_named = script.outcome(&parts).is_some() || script.tables().any(|name| name.fits(&parts));
    if is_named {
        return None;
    }
    let mut renames = script
        .outcomes
        .iter()
        .filter(|(_, outcome)| matches!(outcome, TableOutcome::RenamedFrom(_) | TableOutcome::ReplacedBy(_)));
    let (new_name, _) = renames.find(|(new_name, _)| new_name.0.last() == parts.last())?;
    reported.sibling(&new_name.0)
}

fn correct_column_lineage(reading: &mut Reading<'_>, script: &Script) {
    let run = &mut reading.run;
    // The lineage of all statements is mixed in one facet, and each output gets a copy.
    let is_copied =
        run.outputs.len() > 1 && run.outputs.windows(2).all(|pair| pair[0].facets.sources == pair[1].facets.sources);
    // An alias, a function or a common table expression is taken for a table of the default schema.
    let listed: BTreeSet<_> = run.uses().map(|used| used.target.clone()).collect();
    let is_named_whole = |table: &DatasetId| {
        script.tables().any(|name| name.0.len() == table.parts().len() && name.fits(&table.parts()))
    };
    for source in run.outputs.iter_mut().flat_map(|output| &mut output.facets.sources) {
        source.inputs.retain(|(table, _)| listed.contains(table) || is_named_whole(table));
    }
    let takes_values = |statement: &&Statement| match statement {
        Statement::Insert(Insert { query, .. }) | Statement::Create { query, .. } => query.is_some(),
        other => matches!(other, Statement::Select(_) | Statement::Load(_)),
    };
    let flows: Vec<_> = script.statements.iter().filter(takes_values).collect();
    let has_insert = flows.iter().any(|flow| matches!(flow, Statement::Insert(_)));
    for Use { target, facets } in &mut run.outputs {
        let parts = target.parts();
        match flows[..] {
            [Statement::Insert(insert)] if insert.table.fits(&parts) => name_inserted_columns(facets, insert),
            [Statement::Create { table, .. }] if table.fits(&parts) => {}
            _ if is_copied || has_insert => facets.sources.clear(),
            _ => {}
        }
    }
}

/// The lineage of an `INSERT` is named after the values, and not after the columns that they go into.
fn name_inserted_columns(facets: &mut Facets, insert: &Insert) {
    if insert.is_by_name {
        return;
    }
    let all: Vec<_> = if facets.are_fields_final {
        facets.fields.iter().map(|field| field.name.clone()).collect()
    } else {
        Vec::new()
    };
    let columns = if insert.columns.is_empty() { &all } else { &insert.columns };
    let mut column_of = BTreeMap::new();
    for (value, column) in value_names(insert).into_iter().zip(columns) {
        // Two values of one name cannot be told apart.
        column_of.entry(value).and_modify(|known| *known = None).or_insert(Some(column));
    }
    let key = |source: &Source<DatasetId>| Some(source.column.to_lowercase());
    let own: BTreeSet<_> = columns.iter().map(|column| Some(column.to_lowercase())).collect();
    // Some operators get their lineage from the warehouse, which names the columns.
    let names_columns = facets.sources.iter().all(|source| own.contains(&key(source)));
    let names_values = facets.sources.iter().all(|source| column_of.contains_key(&key(source)));
    if names_columns && !names_values {
        return;
    }
    facets.sources.retain_mut(|source| {
        let Some(Some(column)) = column_of.get(&key(source)) else { return false };
        source.column.clone_from(column);
        true
    });
}

/// The name of each inserted value in lower case, or `None` where it is not sure. Airflow numbers the values without a
/// name from `_0`, and counts those in subqueries too.
fn value_names(insert: &Insert) -> Vec<Option<String>> {
    let Some(query) = &insert.query else { return Vec::new() };
    let mut next_number = query.is_plain.then_some(0);
    let mut names = Vec::new();
    for value in query.values.iter().flatten() {
        match &value.name {
            ValueName::Given(name) => names.push(Some(name.to_lowercase())),
            ValueName::None => {
                names.push(next_number.map(|number| format!("_{number}")));
                next_number = next_number.map(|number| number + 1);
            }
            ValueName::Unsure => {
                names.push(None);
                next_number = None;
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let table = |text: &str| dataset(POSTGRES, &format!("d.s.{text}"));
        let task = |dag_run, sql, inputs: &[_], outputs: &[_]| {
            child_of("dag", dag_run, completed("AIRFLOW", "dag.task", sql, inputs, outputs))
        };
        let load = |dag_run, input| task(dag_run, "", &[table(input)], &[table("t")]);
        let insert = |sql| vec![task("1", sql, &[table("a x y")], &[table("t x=d.s.a.x y")])];
        assert_cases([
            ("mapped tasks", vec![load("1", "a"), load("1", "b")], "d.s.a d.s.b d.s.t; d.s.a > d.s.t, d.s.b > d.s.t"),
            ("a later run", vec![load("1", "a"), load("2", "b")], "d.s.a d.s.b d.s.t; d.s.b > d.s.t"),
            ("a drop on an input", vec![load("1", "a"), task("2", "", &[changed("DROP", table("t"))], &[])], "d.s.a;"),
            (
                "a value that goes into another column",
                insert("INSERT INTO s.t (y) SELECT x FROM s.a"),
                "d.s.a(x y) d.s.t(x y); d.s.a > d.s.t, d.s.a.x > d.s.t.y",
            ),
            (
                "SQL that is not understood",
                insert("INSERT INTO s.t (y SELECT x FROM s.a"),
                "d.s.a(x y) d.s.t(x y); d.s.a > d.s.t",
            ),
            (
                "one quoted name beside bare ones",
                vec![task("1", "INSERT INTO s.\"T\" SELECT 1 FROM s.A", &[table("A")], &[table("T")])],
                "d.s.T d.s.a; d.s.a > d.s.T",
            ),
        ]);
    }
}
