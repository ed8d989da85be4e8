//! Any sender that keeps to the specification. The others build on this.

use super::Rules;
use super::reading::{Definition, Reading};
use super::statements;
use crate::engines::openlineage::claim::Claim;
use crate::engines::openlineage::event::Change;
use crate::engines::openlineage::identity::{DatasetId, Role};
use crate::engines::openlineage::run::Run;
use crate::sql::{Creation, Script, TableName, TableOutcome};

pub(crate) struct Generic;

impl Rules for Generic {}

pub(crate) fn read(reading: &mut Reading<'_>) {
    read_lifecycles(reading);
    if let Some(script) = reading.script {
        read_script(reading, script);
    }
    let is_dataset_event = reading.run.job.name.is_empty();
    let is_sql_unknown = reading.has_unknown_sql();
    for output in &reading.run.outputs {
        let outcome = reading.script.and_then(|script| script.outcome(&output.target.parts()));
        let change = output.facets.change;
        let definition = match outcome {
            Some(TableOutcome::Created(_, Creation::Anew)) => Definition::ALL,
            Some(TableOutcome::Created(..)) => continue,
            _ if change == Some(Change::Create) && !is_sql_unknown => Definition::COLUMNS,
            _ if change == Some(Change::Alter) || is_dataset_event => Definition::TYPES,
            _ => continue,
        };
        // The SQL alone does not make the facet's list of columns a whole one.
        let is_whole = definition.is_whole && matches!(change, Some(Change::Create | Change::Overwrite));
        reading.definitions.insert(output.target.clone(), Definition { is_whole, ..definition });
    }
    mark_created(reading);
}

/// The drops and renames of the facet `lifecycleStateChange`. Airflow's operators put a drop on an input.
pub(crate) fn read_lifecycles(reading: &mut Reading<'_>) {
    let mut gone = Vec::new();
    for used in reading.run.uses() {
        let is_whole = used.facets.role == Role::Whole;
        if used.facets.change == Some(Change::Drop) {
            if is_whole {
                reading.changes.push(Claim::Dropped { table: used.target.clone(), kind: None });
            }
            gone.push(used.target.clone());
        } else if used.facets.change == Some(Change::Rename)
            && is_whole
            && let Some(previous) = &used.facets.previous
            && *previous != used.target
        {
            let columns = used.facets.fields.iter().map(|field| field.name.clone()).collect();
            reading.changes.push(Claim::Renamed { from: previous.clone(), to: used.target.clone(), columns });
            gone.push(previous.clone());
        }
    }
    // A dataset that is dropped as an input and then written is replaced, and stays.
    let is_written = |target: &DatasetId| {
        reading.run.outputs.iter().any(|output| output.target == *target && output.facets.change != Some(Change::Drop))
    };
    gone.retain(|target| !is_written(target));
    reading.changes.retain(|claim| !matches!(claim, Claim::Dropped { table, .. } if !gone.contains(table)));
    for target in &gone {
        reading.leave_out(target);
    }
}

/// The SQL's names are looked for among the run's datasets.
fn read_script(reading: &mut Reading<'_>, script: &Script) {
    let run = reading.run.clone();
    let mut changes = statements::changes(script, &mut |name| resolve(&run, script, name));
    // If the database has just listed a dropped table's columns, the name in the SQL meant another table.
    let is_still_there = |table: &DatasetId| {
        let has_final_fields = run.uses().any(|used| used.target == *table && used.facets.are_fields_final);
        has_final_fields && reading.listings.contains_key(table)
    };
    changes.retain(|claim| !matches!(claim, Claim::Dropped { table, .. } if is_still_there(table)));
    for (name, outcome) in &script.outcomes {
        if matches!(outcome, TableOutcome::Created(_, Creation::Temporary))
            && let Some(table) = resolve(&run, script, name)
        {
            reading.leave_out(&table);
        }
    }
    for claim in &changes {
        let gone = match claim {
            Claim::Dropped { table, .. } => table,
            Claim::Renamed { from, .. } => from,
            Claim::Replaced { by, .. } => by,
            _ => continue,
        };
        let is_name_reused =
            matches!(script.outcome(&gone.parts()), Some(TableOutcome::Created(..) | TableOutcome::ReplacedBy(_)));
        if !is_name_reused {
            reading.leave_out(gone);
        }
    }
    reading.changes.extend(changes);
    reading.effect = statements::effect(script);
}

/// The one table that a name can mean. It has to be among the run's datasets, unless it is a rename's old name.
fn resolve(run: &Run, script: &Script, name: &TableName) -> Option<DatasetId> {
    let mut fitting = run.uses().filter(|used| name.fits(&used.target.parts()));
    let Some(first) = fitting.next() else { return resolve_old_name(run, script, name) };
    let is_ambiguous = fitting.any(|other| other.target != first.target);
    if is_ambiguous || first.facets.role != Role::Whole {
        return None;
    }
    // A script may use `raw.orders` beside a temporary `orders`, whose drop must not take the real table.
    let has_longer_name =
        script.tables().any(|other| other.0.len() > name.0.len() && other.fits(&first.target.parts()));
    let is_taken_away = matches!(
        script.outcome(&name.0),
        Some(TableOutcome::Dropped(_) | TableOutcome::Created(_, Creation::Temporary))
    );
    if has_longer_name && is_taken_away {
        return None;
    }
    Some(first.target.clone())
}

/// A rename's old name is on the same server as the output that has the new name.
fn resolve_old_name(run: &Run, script: &Script, name: &TableName) -> Option<DatasetId> {
    let is_its_successor = |outcome: &TableOutcome| matches!(outcome, TableOutcome::RenamedFrom(old) | TableOutcome::ReplacedBy(old) if old == name);
    let (successor, _) = script.outcomes.iter().find(|(_, outcome)| is_its_successor(outcome))?;
    let renamed = run.outputs.iter().find(|output| successor.fits(&output.target.parts()))?;
    renamed.target.sibling(&name.0)
}

/// Marks the outputs that the SQL creates, so that a statement that only makes a table makes no process.
fn mark_created(reading: &mut Reading<'_>) {
    let Some(script) = reading.script else { return };
    for output in &mut reading.run.outputs {
        if let Some(TableOutcome::Created(kind, _)) = script.outcome(&output.target.parts()) {
            output.facets.change.get_or_insert(Change::Create);
            output.facets.about.kind = statements::kind_name(*kind).into();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let table = |text: &str| dataset(POSTGRES, &format!("d.s.{text}"));
        let job = |name, sql, inputs: &[_], outputs: &[_]| completed("", name, sql, inputs, outputs);
        let create = job("make", "", &[], &[changed("CREATE", table("t x y"))]);
        let folder = |path| dataset("file", path);
        assert_cases([
            (
                "folders that are named like partitions",
                vec![job(
                    "j",
                    "",
                    &[folder("/l/zone=raw/dt=2027-03-01/country=us")],
                    &[folder("/l/zone=clean/2027/3/1")],
                )],
                "file:/l/zone=clean file:/l/zone=raw; file:/l/zone=raw > file:/l/zone=clean",
            ),
            (
                "jobs that share a run",
                vec![
                    in_run("1", "COMPLETE", job("one", "", &[table("a")], &[table("b")])),
                    in_run("1", "COMPLETE", job("two", "", &[table("c")], &[table("e")])),
                ],
                "d.s.a d.s.b d.s.c d.s.e; d.s.a > d.s.b, d.s.c > d.s.e",
            ),
            (
                "a table that may exist",
                vec![
                    create.clone(),
                    job("j", "CREATE TABLE IF NOT EXISTS s.t (x int)", &[], &[changed("CREATE", table("t x"))]),
                ],
                "d.s.t(x y);",
            ),
            (
                "those words in a comment",
                vec![
                    create.clone(),
                    job("j", "CREATE TABLE s.t (x int) -- if not exists", &[], &[changed("CREATE", table("t x"))]),
                ],
                "d.s.t(x);",
            ),
            (
                "a late drop",
                vec![at(9, create), at(5, job("j", "", &[], &[changed("DROP", table("t"))]))],
                "d.s.t(x y);",
            ),
        ]);
    }

    #[test]
    fn a_stream_keeps_its_process_and_sends_each_input_whole_only_once() {
        let mut site = Site::default();
        for number in 0..400 {
            let input = dataset(POSTGRES, &format!("d.s.t{number} a b c d e f g h"));
            site.emit(streaming(in_run(
                "1",
                "RUNNING",
                completed("", "stream", "", &[input], &[dataset(KAFKA, "out")]),
            )));
        }
        // The process, the topic, the database and its instance.
        assert_eq!((site.catalog.flows().len(), site.catalog.count()), (400, 400 * 9 + 4));
        assert!(site.catalog.message_bytes < 9_000_000, "{}", site.catalog.message_bytes);
    }
}
