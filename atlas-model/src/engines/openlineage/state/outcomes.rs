//! How a run ended, and what its checks found.

use std::collections::BTreeMap;

use super::{Link, Process, State};
use crate::Error;
use crate::build::graph::bounded;
use crate::engines::openlineage::claim::ProcessName;
use crate::engines::openlineage::identity::DatasetId;

const OUTCOME: &str = "last_run_outcome";
const RUNNING: &str = "RUNNING";

impl State<'_, '_> {
    pub(super) fn set_last_run(&self, process: &mut Process, outcome: &str, is_new_run: bool) {
        // A stream that is still running has no news.
        let was_running = process.about.properties.get(OUTCOME).is_some_and(|last| last == RUNNING);
        if !is_new_run && was_running && outcome == RUNNING {
            return;
        }
        process.started_ms = self.started.time_ms;
        process.ended_ms = self.at.time_ms;
        let time = jiff::Timestamp::from_millisecond(self.at.time_ms).unwrap_or_default();
        process.about.properties.insert("last_run_time".into(), time.to_string());
        process.about.properties.insert(OUTCOME.into(), outcome.into());
    }

    /// Puts the outcome on the run's process, if that exists. A withdrawn flow's process is removed if only this run made it.
    pub(super) fn record_failure(
        &mut self,
        name: &ProcessName,
        outcome: &str,
        is_withdrawn: bool,
    ) -> Result<(), Error> {
        let name = self.qualified_name(name)?;
        let Some(mut process) = self.process(&name).clone() else { return Ok(()) };
        if process.title.is_empty() {
            return Ok(());
        }
        if is_withdrawn && process.first_run == self.run && process.run == self.run {
            *self.process(&name) = None;
        } else if process.at <= self.at {
            self.set_last_run(&mut process, outcome, true);
            *self.process(&name) = Some(process);
        }
        Ok(())
    }

    /// Results go on the process that wrote the table, since the table's own custom attributes are people's to type. A table
    /// that no known process writes gets one that only reads it.
    pub(super) fn record_checks(&mut self, target: &DatasetId, results: BTreeMap<String, String>) -> Result<(), Error> {
        let at = self.at;
        let run = self.run;
        let Some(target) = self.mark_seen(target, self.started) else { return Ok(()) };
        let label = target.label(self.context)?;
        let table = self.table(&target);
        let is_late = at < table.checked;
        table.checked = table.checked.max(at);
        let input = Link { target: target.clone(), column: None, generation: table.generation, run };
        let writer = table.writers.last().cloned().and_then(|name| self.process(&name).clone());
        let mut process = match writer {
            Some(writer) if !writer.title.is_empty() => writer,
            _ => self.process_of_checks(&label, input),
        };
        let known = process.checks.entry(label).or_default();
        for (check, result) in results {
            if !(is_late && known.contains_key(&check)) {
                known.insert(check, result);
            }
        }
        let name = process.name.clone();
        *self.process(&name) = Some(process);
        Ok(())
    }

    fn process_of_checks(&mut self, table_label: &str, input: Link) -> Process {
        let name = bounded(format!("checks:{table_label}@{}", self.context.namespace));
        let known = self.process(&name).clone().unwrap_or(Process { name, ..Process::default() });
        Process {
            type_name: "Process".into(),
            title: format!("checks of {}", input.target.short_name()),
            inputs: vec![input],
            run: self.run,
            ..known
        }
    }
}
