//! Merging claims into what is known. A repeated claim changes nothing, and an older one never undoes a newer. Nothing here
//! makes a message.

mod column_lineage;
mod columns;
mod flows;
mod links;
mod outcomes;
mod records;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use records::{Column, ColumnLineage, End, Link, Process, RunMark, Table, Text};

use super::claim::Claim;
use super::identity::DatasetId;
use super::memory::{Memory, Moment, digest};
use crate::Error;
use crate::build::Context;

/// The run that claims come from.
pub(crate) struct ClaimOrigin {
    pub started: Moment,
    pub at: Moment,
    /// The run of the whole job, which may consist of several runs, such as one for each statement.
    pub job_run: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Changed<T> {
    pub before: T,
    pub after: T,
}

/// Every table and process that was loaded since the last commit, whether or not it has changed.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    pub tables: BTreeMap<DatasetId, Changed<Table>>,
    pub processes: BTreeMap<String, Changed<Option<Process>>>,
}

pub(crate) struct State<'a, 's> {
    memory: &'a mut Memory<'s>,
    context: &'a Context,
    started: Moment,
    at: Moment,
    run: RunMark,
    changes: Changes,
    /// The tables whose columns these claims have listed, so that lineage may name no others.
    listed: BTreeSet<DatasetId>,
    /// For each table, its columns' names by those in lower case. SQL and YAML may spell them in any case.
    spellings: BTreeMap<DatasetId, BTreeMap<String, String>>,
}

impl<'a, 's> State<'a, 's> {
    pub(crate) fn new(memory: &'a mut Memory<'s>, context: &'a Context, origin: ClaimOrigin) -> Self {
        Self {
            memory,
            context,
            started: origin.started,
            at: origin.at,
            run: digest(origin.job_run),
            changes: Changes::default(),
            listed: BTreeSet::new(),
            spellings: BTreeMap::new(),
        }
    }

    pub(crate) fn merge(&mut self, claim: Claim) -> Result<(), Error> {
        match claim {
            Claim::Defined { table, schema } => self.define(&table, &schema),
            Claim::Observed { table, schema } => self.observe(&table, &schema),
            Claim::ColumnRenamed { table, from, to } => self.rename_or_drop_column(&table, &from, Some(&to)),
            Claim::ColumnDropped { table, column } => self.rename_or_drop_column(&table, &column, None),
            Claim::Dropped { table, kind } => self.drop_table(&table, kind),
            Claim::Renamed { from, to, columns } => self.rename(&from, &to, &columns),
            Claim::Replaced { table, by } => self.replace(&table, &by),
            Claim::Described { table, about, location, is_read } => self.describe(&table, &about, &location, is_read),
            Claim::Flows(flow) => self.add_flow(flow)?,
            Claim::Rebuilt { table, from } => self.rebuild(&table, from),
            Claim::StandsFor { model, inputs } => self.table(&model).stands_for = inputs,
            Claim::Checked { table, results } => self.record_checks(&table, results)?,
            Claim::Failed { process, outcome, is_withdrawn } => self.record_failure(&process, outcome, is_withdrawn)?,
        }
        Ok(())
    }

    /// Writes what has changed to the memory, and returns it with what it was.
    pub(crate) fn commit(&mut self) -> Changes {
        self.spellings.clear();
        let changes = std::mem::take(&mut self.changes);
        for (target, table) in changes.tables.iter().filter(|(_, table)| table.before != table.after) {
            self.memory.set_table(target, &table.after);
        }
        for (name, process) in changes.processes.iter().filter(|(_, process)| process.before != process.after) {
            self.memory.set_process(name, process.after.as_ref());
        }
        changes
    }

    /// An input is as it was when the run began, and an output is there at its end.
    fn moment_of(&self, is_read: bool) -> Moment {
        if is_read { self.started } else { self.at }
    }

    fn table(&mut self, target: &DatasetId) -> &mut Table {
        let load = || Changed::unchanged(self.memory.table(target));
        &mut self.changes.tables.entry(target.clone()).or_insert_with(load).after
    }

    fn process(&mut self, name: &str) -> &mut Option<Process> {
        let load = || Changed::unchanged(self.memory.process(name));
        &mut self.changes.processes.entry(name.into()).or_insert_with(load).after
    }
}

impl<T: Clone> Changed<T> {
    fn unchanged(value: T) -> Self {
        Self { before: value.clone(), after: value }
    }
}
