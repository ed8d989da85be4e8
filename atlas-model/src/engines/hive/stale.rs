//! Which earlier column lineage an overwrite or a new definition makes stale.

use std::collections::BTreeSet;

use super::columns::{LINEAGE, Tables};
use super::memory::{ColumnName, TableRecord, Writer};
use super::read::{Subject, tables_of};
use super::{DEFINING_QUERIES, Mapper, Table};
use crate::ObjectId;
use crate::build::hive;

/// The columns of one table whose old values a statement leaves nowhere in it.
pub(super) enum Replaced {
    None,
    AllBut(BTreeSet<String>),
}

impl Replaced {
    pub(crate) fn contains(&self, column: &str) -> bool {
        matches!(self, Self::AllBut(kept) if !kept.contains(column))
    }
}

impl Mapper<'_> {
    pub(super) fn replaced_columns(&self, table: &Table, tables: &Tables, record: &TableRecord) -> Replaced {
        let name = table.path_in_hive();
        if self.replaces_rows_of(table) {
            return Replaced::AllBut(BTreeSet::new());
        }
        if !self.overwrites_all_of(table) || !self.has_lineage_for(&name) {
            return Replaced::None;
        }
        Replaced::AllBut(self.columns_read_back(&name, tables, record))
    }

    /// An overwrite from the table itself keeps the columns that it reads, and the columns that those have come from.
    fn columns_read_back(&self, name: &str, tables: &Tables, record: &TableRecord) -> BTreeSet<String> {
        let mut unvisited = Vec::new();
        for dependency in &self.report.columns {
            let (output_table, _) = &dependency.output;
            if output_table == name {
                unvisited.extend(columns_of(name, &dependency.inputs));
            }
        }
        let mut kept = BTreeSet::new();
        while let Some(column) = unvisited.pop() {
            let is_new = kept.insert(column.clone());
            if !is_new {
                continue;
            }
            let lineages = record.writers.iter().flat_map(|writer| &writer.lineages);
            for lineage in lineages.filter(|lineage| lineage.column == *column) {
                unvisited.extend(columns_of(tables.first_name(name), &lineage.sources));
            }
        }
        kept
    }

    /// Overwriting a partitioned table may leave some partitions.
    fn overwrites_all_of(&self, table: &Table) -> bool {
        let mut outputs = self.report.outputs.iter().filter(|output| is_about(output, table));
        table.partition_keys.is_empty() && outputs.any(|output| output.write_type == "INSERT_OVERWRITE")
    }

    /// Whether nothing is left of what the table held.
    pub(super) fn replaces_rows_of(&self, table: &Table) -> bool {
        let is_read = self.report.inputs.iter().any(|input| is_about(input, table));
        DEFINING_QUERIES.contains(&self.report.operation.as_str()) || (self.overwrites_all_of(table) && !is_read)
    }

    /// Returns the stale entities of a replaced table's earlier writers, and puts their other lineage back in its record.
    pub(super) fn find_stale(
        &self,
        earlier: Vec<Writer>,
        table: &Table,
        tables: &Tables,
        record: &mut TableRecord,
    ) -> Vec<ObjectId> {
        let latest_process = record.writers.last().map(|writer| writer.process.clone());
        let current_names: BTreeSet<_> = record.writers.iter().flat_map(Writer::lineage_names).collect();
        let has_lineage = self.has_lineage_for(&table.path_in_hive());
        let mut stale = Vec::new();
        for writer in earlier {
            // A view has one definition, so any other process that wrote it is stale.
            if table.is_view() && latest_process.as_ref() != Some(&writer.process) {
                stale.extend(writer.lineage_names().map(|name| ObjectId::new(LINEAGE, &name)));
                stale.push(ObjectId::new(hive::PROCESS, &writer.process));
                continue;
            }
            let mut kept = Vec::new();
            for lineage in writer.lineages {
                let name = format!("{}{}", writer.process, lineage.suffix);
                if current_names.contains(&name) {
                    continue;
                }
                // Without column lineage from Hive, only what is surely stale goes.
                if !has_lineage && lineage.sources.iter().any(|source| self.may_read(source, table, tables)) {
                    kept.push(lineage);
                } else {
                    stale.push(ObjectId::new(LINEAGE, &name));
                }
            }
            if !kept.is_empty() {
                let mut remembered = record.take_writer(&writer.process);
                remembered.lineages.extend(kept);
                record.writers.insert(0, remembered);
            }
        }
        stale
    }

    /// False if the statement that fills `output` surely does not read this remembered column.
    fn may_read(&self, source: &ColumnName, output: &Table, tables: &Tables) -> bool {
        let (first_name, column) = source;
        let inputs = &self.report.inputs;
        // What a view or a temporary table in between reads is not known.
        if tables_of(inputs).any(|input| input.is_view() || (input.is_temporary() && !self.is_made_up(input))) {
            return true;
        }
        let reads_its_table = tables_of(inputs).any(|input| tables.first_name(&input.path_in_hive()) == first_name);
        if !reads_its_table {
            return false;
        }
        // Hive spells out each column in a view's expanded text. A column that its table lacks may have been renamed.
        let Some(view_text) = output.expanded_view_text() else { return true };
        view_text.to_lowercase().contains(&format!("`{column}`")) || tables.as_present(source).is_none()
    }
}

fn is_about(subject: &Subject, table: &Table) -> bool {
    subject.table_name().is_some_and(|name| name == table.path_in_hive())
}

/// The own names of those columns that are in `table`.
fn columns_of<'c>(table: &str, columns: impl IntoIterator<Item = &'c ColumnName>) -> impl Iterator<Item = &'c String> {
    columns.into_iter().filter(move |(own_table, _)| own_table == table).map(|(_, column)| column)
}

impl TableRecord {
    /// Takes out the lineage of the replaced columns, by writer. A writer that has no other lineage is forgotten.
    pub(super) fn take_lineage_of(&mut self, replaced: &Replaced) -> Vec<Writer> {
        if matches!(replaced, Replaced::None) {
            return Vec::new();
        }
        let mut taken = Vec::new();
        for writer in &mut self.writers {
            let lineages = writer.lineages.extract_if(.., |lineage| replaced.contains(&lineage.column)).collect();
            taken.push(Writer { process: writer.process.clone(), lineages });
        }
        self.writers.retain(|writer| !writer.lineages.is_empty());
        taken
    }

    pub(super) fn take_writer(&mut self, process: &str) -> Writer {
        match self.writers.iter().position(|writer| writer.process == process) {
            Some(place) => self.writers.remove(place),
            None => Writer { process: process.into(), lineages: Vec::new() },
        }
    }
}

impl Writer {
    fn lineage_names(&self) -> impl Iterator<Item = String> {
        self.lineages.iter().map(|lineage| format!("{}{}", self.process, lineage.suffix))
    }
}
