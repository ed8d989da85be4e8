//! The lineage between the columns of a process's tables.

use std::collections::{BTreeMap, BTreeSet};

use super::links::{Kept, merge_links};
use super::{ColumnLineage, Link, Process, State};
use crate::Error;
use crate::engines::openlineage::claim::Flow;
use crate::engines::openlineage::event::Source;
use crate::engines::openlineage::identity::DatasetId;

/// By the table and the column of its output.
type LineageByOutput = BTreeMap<(DatasetId, Option<String>), ColumnLineage>;

impl State<'_, '_> {
    /// Call once the process has its new inputs and outputs, since column lineage may name no other tables.
    pub(super) fn update_column_lineage(
        &mut self,
        process: &mut Process,
        flow: &Flow,
        kept: Kept,
    ) -> Result<(), Error> {
        let links = process.inputs.iter().chain(&process.outputs);
        let tables: BTreeSet<_> = links.map(|link| link.target.clone()).collect();
        let mut reported = self.reported_lineage(flow, &tables);
        self.update_earlier_lineage(process, &mut reported, &tables, kept);
        for ((table, column), new) in reported {
            let column = column.unwrap_or_default();
            let mut name = format!("{}:{column}", process.name);
            // Two outputs may have columns of one name, which Atlas's rule would merge.
            if process.column_lineage.contains_key(&name) {
                name = format!("{}:{}.{column}", process.name, table.label(self.context)?);
            }
            let inputs = merge_links(process, &name, Vec::new(), new.inputs, kept);
            process.column_lineage.insert(name, ColumnLineage { inputs, ..new });
        }
        Ok(())
    }

    fn reported_lineage(&mut self, flow: &Flow, tables: &BTreeSet<DatasetId>) -> LineageByOutput {
        let mut reported = BTreeMap::new();
        for (output, sources) in &flow.sources {
            for source in sources {
                if let Some(lineage) = self.column_lineage(output, source, tables) {
                    reported.insert((lineage.output.target.clone(), lineage.output.column.clone()), lineage);
                }
            }
        }
        reported
    }

    /// Takes from `reported` the lineage of each column that the process has lineage for already, and merges the two.
    fn update_earlier_lineage(
        &mut self,
        process: &mut Process,
        reported: &mut LineageByOutput,
        tables: &BTreeSet<DatasetId>,
        kept: Kept,
    ) {
        let reported_tables: BTreeSet<_> = reported.keys().map(|(table, _)| table.clone()).collect();
        for (name, earlier) in std::mem::take(&mut process.column_lineage) {
            let Some(output) = self.current_link(earlier.output.clone()) else { continue };
            if !tables.contains(&output.target) {
                continue;
            }
            // A flow without any column lineage for a table says nothing against the earlier lineage.
            let kept = if reported_tables.contains(&output.target) { kept } else { Kept::All };
            let mut inputs = self.current_links(earlier.inputs.clone());
            inputs.retain(|input| tables.contains(&input.target));
            let lineage = match reported.remove(&(output.target.clone(), output.column.clone())) {
                Some(new) => {
                    // A memo of version 2 knows only the tables of the inputs.
                    inputs.retain(|input| input.column.is_some());
                    let inputs = merge_links(process, &name, inputs, new.inputs, kept);
                    ColumnLineage { inputs, ..new }
                }
                None => {
                    let inputs = merge_links(process, &name, inputs, Vec::new(), kept);
                    ColumnLineage { inputs, output, ..earlier }
                }
            };
            if !lineage.inputs.is_empty() {
                process.column_lineage.insert(name, lineage);
            }
        }
    }

    fn column_lineage(
        &mut self,
        output: &DatasetId,
        source: &Source<DatasetId>,
        tables: &BTreeSet<DatasetId>,
    ) -> Option<ColumnLineage> {
        let mut link_to = |table: &DatasetId, name: &str, is_read| {
            let target = self.present_name(table, self.moment_of(is_read))?;
            if !tables.contains(&target) {
                return None;
            }
            let column = self.column_in_lineage(&target, name)?;
            let generation = self.table(&target).generation;
            Some(Link { target, column: Some(column), generation, run: self.run })
        };
        let inputs: Vec<_> = source.inputs.iter().filter_map(|(table, name)| link_to(table, name, true)).collect();
        if inputs.is_empty() {
            return None;
        }
        let output = link_to(output, &source.column, false)?;
        Some(ColumnLineage { output, inputs, is_copy: source.is_copy, expression: source.expression.clone() })
    }
}
