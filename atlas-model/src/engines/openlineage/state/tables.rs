//! Whether a dataset exists, under which name, and what describes it.

use std::collections::BTreeSet;

use super::{Column, End, State, Table};
use crate::engines::openlineage::event::{About, keep_or_replace};
use crate::engines::openlineage::identity::DatasetId;
use crate::engines::openlineage::memory::Moment;
use crate::sql::TableKind;

const MAX_RENAMES: usize = 16;

/// What becomes of a table's entity when its name ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Removed,
    Renamed,
}

impl State<'_, '_> {
    /// What a dataset of that time is called now; or `None` if it was dropped since.
    pub(super) fn present_name(&mut self, target: &DatasetId, mut then: Moment) -> Option<DatasetId> {
        let mut target = target.clone();
        for _ in 0..MAX_RENAMES {
            match self.table(&target).end.clone() {
                Some(end) if then < end.at => {
                    target = end.successor?;
                    then = end.at;
                }
                _ => return Some(target),
            }
        }
        None
    }

    /// Notes that this run has seen a dataset, and returns what that is called now.
    pub(super) fn mark_seen(&mut self, target: &DatasetId, then: Moment) -> Option<DatasetId> {
        let target = self.present_name(target, then)?;
        let run = self.run;
        let table = self.table(&target);
        table.seen = table.seen.max(Some(then));
        table.run = run;
        Some(target)
    }

    pub(super) fn describe(&mut self, target: &DatasetId, about: &About, location: &str, is_read: bool) {
        let at = self.moment_of(is_read);
        let Some(target) = self.mark_seen(target, at) else { return };
        let table = self.table(&target);
        table.labels.extend(about.tags.iter().cloned());
        if !about.format.is_empty() {
            table.labels.insert(about.format.clone());
        }
        if at < table.described {
            return;
        }
        table.described = at;
        table.description.set(&about.description, is_read);
        table.owner.set(&about.owner, is_read);
        keep_or_replace(&mut table.kind, &about.kind);
        keep_or_replace(&mut table.location, location);
        self.remove_folder_dataset(&target, location);
    }

    /// A statement's inner run may have written a table's folder before any event said whose folder it is. This removes the
    /// dataset and the processes that were made for that folder.
    fn remove_folder_dataset(&mut self, table: &DatasetId, location: &str) {
        if location.is_empty() {
            return;
        }
        for folder in [DatasetId::Path(location.into()), DatasetId::PathTable(location.into())] {
            if folder == *table {
                continue;
            }
            let writers = self.table(&folder).writers.clone();
            if writers.is_empty() || !writers.iter().all(|writer| self.is_new_with_one_output(writer)) {
                continue;
            }
            for writer in &writers {
                *self.process(writer) = None;
            }
            self.end(&folder, Some(table), Ending::Removed);
        }
    }

    fn is_new_with_one_output(&mut self, process_name: &str) -> bool {
        let run = self.run;
        self.process(process_name)
            .as_ref()
            .is_some_and(|process| process.first_run == run && process.outputs.len() == 1)
    }

    pub(super) fn drop_table(&mut self, target: &DatasetId, kind: Option<TableKind>) {
        let table = self.table(target);
        // Some engines pass over a `DROP VIEW IF EXISTS` of a table.
        let is_other_kind = match kind {
            Some(TableKind::Table) => table.kind == "VIEW",
            Some(TableKind::View) => table.kind == "TABLE",
            _ => false,
        };
        if !is_other_kind && self.may_end(target) {
            self.end(target, None, Ending::Removed);
        }
    }

    pub(super) fn rename(&mut self, from: &DatasetId, to: &DatasetId, listed: &[String]) {
        // An old name of another kind was not understood.
        if from == to || std::mem::discriminant(from) != std::mem::discriminant(to) {
            return;
        }
        let at = self.at;
        let successor = self.table(to).clone();
        let is_new_name_taken = successor.is_known() || successor.end.as_ref().is_some_and(|end| end.at > at);
        if !self.may_end(from) || is_new_name_taken {
            return self.replace(to, from);
        }
        let mut moved = self.end(from, Some(to), Ending::Renamed);
        if !moved.is_whole {
            for name in listed.iter().filter_map(|name| from.column_name(name)) {
                moved.columns.entry(name).or_insert_with(|| Column { is_in_catalog: true, ..Column::default() });
            }
        }
        *self.table(to) = Table { seen: Some(at), end: successor.end, generation: successor.generation, ..moved };
    }

    /// `target` keeps its entity and its tags, and gets the columns and the lineage of the table that takes its place.
    pub(super) fn replace(&mut self, target: &DatasetId, by: &DatasetId) {
        // Even if the claim is too late to end `by`, it shows that `target` was there.
        let successor = self.mark_seen(target, self.at);
        if target == by || !self.may_end(by) {
            return;
        }
        let moved = self.end(by, successor.as_ref(), Ending::Removed);
        let Some(successor) = successor else { return };
        self.take_over_columns(&successor, &moved);
        let mut sources = BTreeSet::new();
        for writer in &moved.writers {
            sources.extend(self.redirect_output(writer, by, &successor));
        }
        if moved.is_known() {
            self.rebuild(&successor, sources);
        }
    }

    /// False if the table has ended already, or was seen later. The claim is then about an older table of that name.
    fn may_end(&mut self, target: &DatasetId) -> bool {
        let at = self.at;
        let table = self.table(target);
        let has_ended = table.ending().is_some() || table.end.as_ref().is_some_and(|end| end.at >= at);
        !has_ended && table.seen <= Some(at)
    }

    /// Ends the table of this name, and returns what was known of it.
    fn end(&mut self, target: &DatasetId, successor: Option<&DatasetId>, how: Ending) -> Table {
        let end = End { at: self.at, successor: successor.cloned(), is_renamed: how == Ending::Renamed };
        let table = self.table(target);
        let ended = Table { end: Some(end), generation: table.generation + 1, ..Table::default() };
        std::mem::replace(table, ended)
    }
}
