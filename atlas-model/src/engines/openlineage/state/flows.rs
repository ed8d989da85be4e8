//! Processes, and the lineage of their tables.

use std::collections::BTreeSet;

use super::links::{Kept, merge_links};
use super::{Link, Process, State};
use crate::Error;
use crate::build::graph::bounded;
use crate::build::hive;
use crate::engines::openlineage::claim::{Effect, Flow, ProcessName};
use crate::engines::openlineage::event::keep_or_replace;
use crate::engines::openlineage::identity::DatasetId;
use crate::sql::SqlMode;

/// Atlas indexes a description, and its index takes no more.
const MAX_DESCRIPTION_CHARS: usize = 8000;
const MAX_WRITERS: usize = 200;

impl State<'_, '_> {
    pub(super) fn qualified_name(&self, name: &ProcessName) -> Result<String, Error> {
        let inputs = match &name.inputs {
            Some(inputs) => self.joined_labels(inputs)? + "->",
            None => String::new(),
        };
        let outputs = self.joined_labels(&name.outputs)?;
        Ok(bounded(format!("{}:{inputs}{outputs}@{}", name.job, self.context.namespace)))
    }

    fn joined_labels(&self, datasets: &BTreeSet<DatasetId>) -> Result<String, Error> {
        let labels = datasets.iter().map(|dataset| dataset.label(self.context)).collect::<Result<Vec<_>, _>>()?;
        Ok(labels.join(","))
    }

    pub(super) fn add_flow(&mut self, flow: Flow) -> Result<(), Error> {
        let outputs: Vec<_> = flow.process.outputs.iter().filter_map(|output| self.link(output, false)).collect();
        let inputs = self.inputs_of(&flow, &outputs);
        let name = self.qualified_name(&flow.process)?;
        let known = self.process(&name).clone();
        let is_late = known.as_ref().is_some_and(|known| self.at < known.at);
        let is_outdated =
            is_late && flow.effect != Effect::Adds && known.as_ref().is_some_and(|known| known.run != self.run);
        let reports_inputs = flow.inputs.as_ref().is_some_and(|reported| !reported.is_empty());
        let has_lost_all_inputs = reports_inputs && inputs.as_ref().is_some_and(Vec::is_empty);
        if outputs.is_empty() || is_outdated || has_lost_all_inputs {
            return Ok(());
        }
        let mut process =
            known.unwrap_or_else(|| Process { name: name.clone(), first_run: self.run, ..Process::default() });
        let kept = if is_late { Kept::All } else { self.links_to_keep(&process, &flow, &outputs) };
        // A run that does not report its inputs leaves them to a later statement to replace.
        let is_new_run = process.run != self.run && !is_late && (inputs.is_some() || process.inputs.is_empty());
        if is_new_run && flow.effect != Effect::Adds {
            process.run = self.run;
            process.removed.clear();
        }
        if !is_late {
            self.update_details(&mut process, &flow, is_new_run);
        }
        process.outputs = outputs;
        if let Some(inputs) = inputs {
            let earlier = self.current_links(std::mem::take(&mut process.inputs));
            process.inputs = merge_links(&mut process, "", earlier, inputs, kept);
        }
        self.update_column_lineage(&mut process, &flow, kept)?;
        for output in &process.outputs {
            self.set_latest_writer(&output.target, &name);
        }
        *self.process(&name) = Some(process);
        Ok(())
    }

    fn set_latest_writer(&mut self, table: &DatasetId, process_name: &str) {
        let writers = &mut self.table(table).writers;
        writers.retain(|writer| writer != process_name);
        writers.push(process_name.into());
        let surplus = writers.len().saturating_sub(MAX_WRITERS);
        writers.drain(..surplus);
    }

    fn inputs_of(&mut self, flow: &Flow, outputs: &[Link]) -> Option<Vec<Link>> {
        let mut inputs = flow.inputs.clone()?;
        for model in &flow.through {
            inputs.extend(self.table(model).stands_for.clone());
        }
        let at = self.at;
        for output in outputs {
            // A flow from before the table was made anew counts only for the sources that the table has now.
            if let Some((rebuilt_at, sources)) = &self.table(&output.target).rebuilt
                && at < *rebuilt_at
            {
                inputs.retain(|input| sources.contains(input));
            }
        }
        let links = inputs.iter().filter_map(|input| self.link(input, true));
        Some(links.filter(|input| !outputs.iter().any(|output| output.is_like(input))).collect())
    }

    fn links_to_keep(&self, process: &Process, flow: &Flow, outputs: &[Link]) -> Kept {
        let is_made_again = |output: &Link| {
            process.outputs.iter().any(|known| known.is_like(output) && known.generation != output.generation)
        };
        if outputs.iter().any(is_made_again) {
            return Kept::None;
        }
        if flow.effect == Effect::Adds {
            return Kept::All;
        }
        if process.run != self.run {
            // What the last run reported may still come from a later statement of this one.
            return if process.is_reported_in_parts { Kept::OfRun(process.run) } else { Kept::None };
        }
        if flow.effect == Effect::AddsToRun || process.is_reported_in_parts { Kept::All } else { Kept::None }
    }

    fn update_details(&self, process: &mut Process, flow: &Flow, is_new_run: bool) {
        let writes_hive = flow.process.outputs.iter().any(DatasetId::is_hive);
        process.type_name = if writes_hive { hive::PROCESS } else { "Process" }.into();
        process.title.clone_from(&flow.title);
        process.at = self.at;
        if is_new_run && !flow.about.tags.is_empty() {
            process.about.tags.clear();
        }
        process.about.update(&flow.about);
        keep_or_replace(&mut process.sql, &flow.sql);
        if self.context.sql_mode == SqlMode::None {
            process.sql.clear();
        }
        // A plain process has no attribute for SQL, and a custom one is too short.
        let description = if writes_hive {
            process.about.description.clone()
        } else {
            format!("{}\n\n{}", process.about.description, process.sql.trim())
        };
        let description: String = description.trim().chars().take(MAX_DESCRIPTION_CHARS).collect();
        process.description.set(&description, false);
        process.owner.set(&process.about.owner, false);
        if let Some(outcome) = flow.outcome {
            self.set_last_run(process, outcome, is_new_run);
        }
    }

    /// Makes a process write `to` in the place of `from`, and returns the process's inputs.
    pub(super) fn redirect_output(&mut self, name: &str, from: &DatasetId, to: &DatasetId) -> Vec<DatasetId> {
        let generation = self.table(to).generation;
        self.set_latest_writer(to, name);
        let Some(mut process) = self.process(name).take() else { return Vec::new() };
        let lineage = process.column_lineage.values_mut().map(|lineage| &mut lineage.output);
        for link in process.outputs.iter_mut().chain(lineage).filter(|link| link.target == *from) {
            link.target = to.clone();
            link.generation = generation;
        }
        let inputs = self.current_links(process.inputs.clone()).into_iter().map(|link| link.target).collect();
        *self.process(name) = Some(process);
        inputs
    }

    /// The table is now made of `from` alone. This removes the processes of earlier runs that wrote only this table, and
    /// read anything else.
    pub(super) fn rebuild(&mut self, target: &DatasetId, from: BTreeSet<DatasetId>) {
        let at = self.at;
        let Some(target) = self.present_name(target, at) else { return };
        if self.table(&target).rebuilt.as_ref().is_some_and(|(rebuilt_at, _)| at < *rebuilt_at) {
            return;
        }
        for writer in self.table(&target).writers.clone() {
            let Some(process) = self.process(&writer).clone() else { continue };
            let is_from_earlier_run = process.at < at && process.run != self.run;
            let is_still_true = self.current_links(process.inputs).iter().all(|input| from.contains(&input.target));
            let writes_only_this = self.writes_only(&writer, process.outputs, &target);
            if is_from_earlier_run && writes_only_this && !is_still_true {
                *self.process(&writer) = None;
                self.table(&target).writers.retain(|other| *other != writer);
            }
        }
        self.table(&target).rebuilt = Some((at, from));
    }

    fn writes_only(&mut self, process_name: &str, outputs: Vec<Link>, table: &DatasetId) -> bool {
        // A process from a memo of version 2 has its outputs only in its name.
        if outputs.is_empty() {
            let Ok(label) = table.label(self.context) else { return false };
            return process_name.ends_with(&format!(":{label}@{}", self.context.namespace));
        }
        matches!(&self.current_links(outputs)[..], [only] if only.target == *table)
    }
}
