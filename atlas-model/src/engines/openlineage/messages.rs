//! The messages for a run.

use std::collections::BTreeSet;

use super::Mapper;
use super::event::hive_type;
use super::memory::{Process, Run, Use, take};
use super::target::Target;
use crate::build::graph::{Graph, bounded, name_of, named};
use crate::build::hive::{self, ColumnLineage, add_lineage, rename, rename_table};
use crate::{Error, Notification, ObjectId};

impl Mapper<'_> {
    pub(super) fn send(&mut self, run: &mut Run) -> Result<(), Error> {
        run.is_unsent = false;
        // These cannot be taken back, so they wait until they have happened.
        for output in run.outputs.iter_mut().filter(|it| run.is_complete && !it.is_changed) {
            match (output.change.as_str(), output.previous.clone()) {
                ("DROP", _) => self.drop(&output.target)?,
                ("RENAME", Some(previous)) if previous != output.target => self.rename(&previous, output)?,
                _ => continue,
            }
            output.is_changed = true;
        }
        let is_there = |it: &&Use| it.change != "DROP" && (it.change != "RENAME" || run.is_complete);
        let (outputs, mut graph): (Vec<_>, _) =
            (run.outputs.iter().filter(is_there).collect(), Graph::new(self.context));
        let output_ids = outputs.iter().map(|it| add_dataset(&mut graph, it)).collect::<Result<Vec<_>, _>>()?;
        let only_defines =
            run.inputs.is_empty() && outputs.iter().all(|it| !matches!(it.change.as_str(), "" | "OVERWRITE"));
        let mut stale = Vec::new();
        if !outputs.is_empty() && !only_defines && !run.job.is_empty() {
            run.inputs.iter().try_for_each(|it| add_dataset(&mut graph, it).map(drop))?;
            let process = self.remember_process(run, &outputs)?;
            let id = add_process(&mut graph, run, &process, output_ids)?;
            outputs.iter().try_for_each(|output| add_column_lineage(&mut graph, &id, output))?;
            // The run has more outputs than it first told of.
            let earlier = run.process.replace((process.type_name.clone(), process.name.clone()));
            stale.extend(
                earlier
                    .filter(|(_, name)| *name != process.name)
                    .map(|(type_name, name)| ObjectId::new(type_name, &name)),
            );
            self.memory.processes.push(process);
        }
        let list = graph.into_list();
        self.mapped.notifications.extend((!list.entities.is_empty()).then(|| Notification::create(list)));
        self.mapped.notifications.extend((!stale.is_empty()).then(|| Notification::delete(stale)));
        Ok(())
    }

    /// The statements of one Spark application that write the same outputs share it, with all their inputs.
    fn remember_process(&mut self, run: &Run, outputs: &[&Use]) -> Result<Process, Error> {
        let outputs: BTreeSet<_> = outputs.iter().map(|it| it.target.clone()).collect();
        let mut inputs: BTreeSet<_> = run.inputs.iter().map(|it| it.target.clone()).collect();
        // A path that has turned out to be a table's was sent for itself, by a statement's inner run.
        let is_stray = |it: &Process| {
            it.job_run == run.job_run
                && it.outputs.iter().any(|output| {
                    self.table_at(output.clone()) != *output && outputs.contains(&self.table_at(output.clone()))
                })
        };
        if let Some(stray) = self.memory.processes.iter().position(is_stray).map(|at| self.memory.processes.remove(at))
        {
            let paths = stray
                .outputs
                .iter()
                .filter(|it| self.table_at(Target::clone(it)) != **it)
                .map(|path| path.id(self.context));
            let ids = [Ok(ObjectId::new(stray.type_name, &stray.name))]
                .into_iter()
                .chain(paths)
                .collect::<Result<Vec<_>, _>>()?;
            self.mapped.notifications.push(Notification::delete(ids));
        }
        let labels = outputs.iter().map(|it| it.label(self.context)).collect::<Result<Vec<_>, _>>()?;
        let name = bounded(Graph::new(self.context).qualify(format!("{}:{}", run.job, labels.join(","))));
        let earlier = take(&mut self.memory.processes, |it| it.name == name);
        inputs.extend(
            earlier.filter(|it| it.job_run == run.job_run && !run.id.is_empty()).into_iter().flat_map(|it| it.inputs),
        );
        let type_name = if outputs.iter().any(|it| matches!(it, Target::Hive(_))) { hive::PROCESS } else { "Process" };
        Ok(Process {
            type_name: type_name.into(),
            name,
            job_run: run.job_run.clone(),
            inputs: inputs.into_iter().collect(),
            outputs: outputs.into_iter().collect(),
        })
    }

    fn drop(&mut self, target: &Target) -> Result<(), Error> {
        self.forget(target);
        self.mapped.notifications.push(Notification::delete([target.id(self.context)?]));
        Ok(())
    }

    /// An old name that is of another kind was not understood, and is left alone.
    fn rename(&mut self, old: &Target, new: &Use) -> Result<(), Error> {
        let (graph, columns) = (Graph::new(self.context), new.fields.iter().map(|field| field.name.as_str()));
        let (old_id, new_id) = (old.id(self.context)?, new.target.id(self.context)?);
        match (old, &new.target) {
            (Target::Hive(from), Target::Hive(to)) => {
                let tables = [from, to].map(hive::Table::new);
                self.mapped.notifications.extend(rename_table(
                    &graph,
                    tables.each_ref(),
                    columns,
                    !new.location.is_empty(),
                )?);
            }
            _ if old_id.type_name == new_id.type_name => {
                let pairs = columns.filter_map(|name| old.column(&old_id, name).zip(new.target.column(&new_id, name)));
                let pairs = pairs.map(|((type_name, from, _), (_, to, _))| (type_name, [from, to]));
                let own = (old_id.type_name.as_str(), [&old_id, &new_id].map(|id| name_of(id).to_owned()));
                self.mapped
                    .notifications
                    .extend(pairs.chain([own]).map(|(type_name, names)| rename(type_name, names, |it| it)));
            }
            _ => return Ok(()),
        }
        let inputs = self.memory.processes.iter_mut().flat_map(|process| &mut process.inputs);
        inputs.filter(|input| *input == old).for_each(|input| input.clone_from(&new.target));
        let open = self.memory.runs.iter_mut().filter(|run| !run.is_complete).flat_map(|run| &mut run.inputs);
        open.filter(|input| input.target == *old).for_each(|input| *input = Use::of(new.target.clone()));
        self.forget(old);
        Ok(())
    }

    /// Or a later event would bring it back.
    fn forget(&mut self, target: &Target) {
        self.memory.tables.retain(|(_, table)| table != target);
        for run in &mut self.memory.runs {
            run.is_outdated |= run.is_complete && run.inputs.iter().chain(&run.outputs).any(|it| it.target == *target);
            // Its outputs stay: Spark overwrites a table by dropping it in the midst of the run that makes it.
            run.inputs.retain(|input| input.target != *target);
        }
        self.memory.processes.iter_mut().for_each(|process| process.inputs.retain(|input| input != target));
    }
}

/// Each column is an entity of its own. One without a type is left out, since Atlas would lose the type that it has.
fn add_dataset(graph: &mut Graph<'_>, dataset: &Use) -> Result<ObjectId, Error> {
    let id = dataset.target.add(graph, &dataset.location)?;
    graph.put_on_top(&id);
    for (field, position) in dataset.fields.iter().zip(0_i64..) {
        let Some((type_name, qualified_name, name)) = dataset.target.column(&id, &field.name) else { continue };
        let column = named(type_name, qualified_name, &name).with_text("comment", &field.description);
        let mut column = match type_name {
            "hive_column" if field.data_type.is_empty() => continue,
            "hive_column" => {
                column.with_attribute("type", hive_type(&field.data_type)).with_link("table", &id, "hive_table_columns")
            }
            _ => column.with_text("data_type", &field.data_type).with_link("table", &id, "rdbms_table_columns"),
        };
        // Only then is the schema sure to be whole.
        if dataset.change == "CREATE" && type_name == "hive_column" {
            column = column.with_attribute("position", position);
        }
        let column = graph.add(column);
        graph.put_on_top(&column);
    }
    Ok(id)
}

fn add_process(graph: &mut Graph<'_>, run: &Run, process: &Process, outputs: Vec<ObjectId>) -> Result<ObjectId, Error> {
    let mut entity = named(&process.type_name, &process.name, run.job.rsplit('/').next().unwrap_or_default());
    if process.type_name == hive::PROCESS {
        entity = hive::with_process_fields(entity, "QUERY", graph).with_text("queryText", &run.sql);
    }
    let inputs = process.inputs.iter().map(|input| input.add(graph, "")).collect::<Result<Vec<_>, _>>()?;
    // With no list, Atlas keeps those that it has.
    if !inputs.is_empty() {
        entity = entity.with_links("inputs", inputs, "dataset_process_inputs");
    }
    let id = graph.add(entity.with_links("outputs", outputs, "process_dataset_outputs"));
    graph.put_on_top(&id);
    Ok(id)
}

fn add_column_lineage(graph: &mut Graph<'_>, process: &ObjectId, output: &Use) -> Result<(), Error> {
    let (context, table) = (graph.context, output.target.label(graph.context)?);
    let mut ids = std::collections::BTreeMap::new();
    let mut find = |graph: &Graph<'_>, target: &Target, column: &str| {
        let id = ids.entry(target.clone()).or_insert_with(|| target.id(context).ok()).as_ref()?;
        target
            .column(id, column)
            .map(|(type_name, qualified_name, name)| (graph.find(type_name, &qualified_name), name))
    };
    for source in &output.sources {
        let inputs: Vec<_> =
            source.inputs.iter().filter_map(|(target, column)| Some(find(graph, target, column)?.0)).collect();
        if let Some((column, name)) = find(graph, &output.target, &source.column).filter(|_| !inputs.is_empty()) {
            let mut lineage = ColumnLineage::new("").with_expression(&source.expression);
            if process.type_name == hive::PROCESS && !source.is_copy {
                lineage = lineage.with_attribute("depenendencyType", "EXPRESSION");
            }
            add_lineage(graph, process, (&table, &name), &lineage, inputs, column);
        }
    }
    Ok(())
}
