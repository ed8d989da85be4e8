//! The processes of a run, with their column lineage, their last run and their tables' checks.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::as_it_is_now;
use super::dataset::keep_or_replace;
use super::event::Sender;
use super::labels::{plain_name, short_value};
use super::memory::{ColumnLineage, Memory, Process, if_changed};
use super::run::{Run, Use};
use super::tables::{Tables, labels};
use super::target::Target;
use crate::build::column_lineage::{add_lineage, lineage_type};
use crate::build::graph::{Context, Graph, bounded, name_of, named};
use crate::build::hive;
use crate::{Entity, Error, Notification, ObjectId};

/// Atlas indexes a description, and its index takes no more.
const MAX_DESCRIPTION_CHARS: usize = 8000;
const MAX_TITLE_CHARS: usize = 100;

pub fn send(
    run: &mut Run,
    memory: &mut Memory<'_>,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    delete_strays(run, memory, context, messages)?;
    let (mut tables, mut stale, mut shared) = (Tables::new(run, memory, context), Vec::new(), None);
    run.outputs.iter().try_for_each(|output| tables.describe(output, true).map(drop))?;
    // An output whose lineage facet names its own inputs has a process of its own.
    let (separate, together): (Vec<_>, Vec<_>) = run.outputs.iter().partition(|it| it.told.own_inputs.is_some());
    let only_defines = run.inputs.is_empty()
        && together.iter().all(|it| it.told.sources.is_empty() && !matches!(it.told.change.as_str(), "" | "OVERWRITE"));
    let has_shared = !together.is_empty() && !only_defines && !run.job.is_empty();
    if has_shared || !separate.is_empty() {
        run.inputs.iter().try_for_each(|input| tables.describe(input, false).map(drop))?;
    }
    if has_shared {
        let inputs = run.inputs.iter().map(|it| it.target.clone()).collect();
        shared = Some(add_process(run, inputs, &together, &mut tables, &mut stale)?);
    }
    for output in separate {
        let inputs = output.told.own_inputs.iter().flatten().cloned().collect();
        add_process(run, inputs, &[output], &mut tables, &mut stale)?;
    }
    tables.finish(messages);
    // The run has more outputs than it first told of.
    if let Some(now) = shared
        && let Some((type_name, name)) = run.process.replace(now.clone()).filter(|earlier| *earlier != now)
    {
        stale.extend(forget_process(&type_name, &name, memory));
    }
    messages.extend((!stale.is_empty()).then(|| Notification::delete(stale)));
    Ok(())
}

/// A failed run leaves no lineage. If its process exists, that shows the outcome.
pub fn record_failure(
    run: &Run,
    outcome: &str,
    memory: &mut Memory<'_>,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    let [inputs, outputs] = [&run.inputs, &run.outputs].map(|side| side.iter().map(|it| it.target.clone()).collect());
    let known = memory.process(&qualified_name(run, &inputs, &outputs, context)?);
    if let Some(mut process) = known.filter(|it| it.ended_ms <= run.time_ms && !it.title.is_empty()) {
        process.set_last_run(run, outcome);
        let entity = process.entity(&Graph::new(context));
        messages.push(Notification::create([entity]));
        memory.set_process(&process);
    }
    Ok(())
}

/// Results go on the process that wrote the table, since the table's own custom attributes are people's to type, and
/// Atlas replaces them whole. A table that no known process writes gets one that only reads it.
pub fn record_checks(
    run: &Run,
    checked: &Use,
    checks: &BTreeMap<String, String>,
    memory: &mut Memory<'_>,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    let (table, label) = (memory.table(&checked.target), checked.target.label(context)?);
    if checked.told.is_ephemeral || table.gone_ms.is_some_and(|gone_ms| run.time_ms < gone_ms) {
        return Ok(());
    }
    let (known, mut tables) = (table.process.and_then(|name| memory.process(&name)), Tables::new(run, memory, context));
    let id = tables.describe(checked, false)?;
    let is_new = known.is_none();
    let mut process = known.unwrap_or_else(|| Process {
        type_name: "Process".into(),
        name: bounded(tables.graph.qualify(format!("checks:{label}"))),
        title: format!("checks of {}", checked.target.short_name()),
        ..Process::default()
    });
    process.checks.entry(label).or_default().extend(checks.clone());
    let entity = process.entity(&tables.graph);
    let id =
        tables.graph.add(if is_new { entity.with_links("inputs", vec![id], "dataset_process_inputs") } else { entity });
    tables.graph.put_on_top(&id);
    tables.set_process(&checked.target, &process.name);
    tables.memory.set_process(&process);
    tables.finish(messages);
    Ok(())
}

/// Trino's statements have no names, so theirs are told apart by what they read.
fn qualified_name(
    run: &Run,
    inputs: &BTreeSet<Target>,
    outputs: &BTreeSet<Target>,
    context: &Context,
) -> Result<String, Error> {
    let labels = |side: &BTreeSet<Target>| {
        side.iter().map(|it| it.label(context)).collect::<Result<Vec<_>, _>>().map(|labels| labels.join(","))
    };
    let read = if run.sender == Sender::Trino { labels(inputs)? + "->" } else { String::new() };
    let job = if run.job.is_empty() { "lineage" } else { &run.job };
    Ok(bounded(Graph::new(context).qualify(format!("{job}:{read}{}", labels(outputs)?))))
}

fn title(run: &Run, outputs: &BTreeSet<Target>) -> String {
    let job = run.job.rsplit('/').next().unwrap_or_default();
    let written = outputs.iter().take(5).map(Target::short_name).collect::<Vec<_>>().join(", ");
    let title = match run.sender {
        Sender::Dbt => format!("dbt {written}"),
        Sender::Spark | Sender::Trino => format!("{job}: {written}"),
        _ if job.is_empty() => format!("lineage of {written}"),
        _ => job.into(),
    };
    title.chars().take(MAX_TITLE_CHARS).collect()
}

/// Returns its type and its qualified name.
fn add_process(
    run: &Run,
    mut inputs: BTreeSet<Target>,
    outputs: &[&Use],
    tables: &mut Tables<'_, '_>,
    stale: &mut Vec<ObjectId>,
) -> Result<(String, String), Error> {
    let written: BTreeSet<_> = outputs.iter().map(|it| it.target.clone()).collect();
    let name = qualified_name(run, &inputs, &written, tables.graph.context)?;
    let type_name = if written.iter().any(Target::is_hive) { hive::PROCESS } else { "Process" };
    let known = tables.memory.process(&name).unwrap_or_default();
    let mut process = Process { type_name: type_name.into(), name: name.clone(), title: title(run, &written), ..known };
    // The statements of one Spark application that write the same outputs share it, with all their inputs.
    let is_same_run = process.job_run == run.job_run && !run.id.is_empty();
    if !is_same_run && run.time_ms < process.ended_ms {
        return Ok((type_name.into(), name));
    }
    // Only column lineage names a seed.
    let sources = outputs.iter().flat_map(|it| &it.told.sources).flat_map(|it| &it.inputs).map(|(table, _)| table);
    let more: BTreeSet<_> =
        sources.filter(|it| !written.contains(it)).chain(process.inputs.iter().filter(|_| is_same_run)).collect();
    let more: Vec<_> =
        more.into_iter().filter(|it| !inputs.contains(it)).filter_map(|it| as_it_is_now(it, tables.memory)).collect();
    inputs.extend(more);
    process.update(run, outputs, is_same_run);

    let mut ids = |side: &BTreeSet<Target>| side.iter().map(|it| tables.add(it)).collect::<Result<Vec<_>, _>>();
    let (input_ids, output_ids) = (ids(&inputs)?, ids(&written)?);
    let mut entity = process.entity(&tables.graph).with_links("outputs", output_ids, "process_dataset_outputs");
    // With no list, Atlas keeps those that it has.
    if !inputs.is_empty() || outputs.iter().any(|it| it.told.own_inputs.is_some()) {
        (entity, process.inputs) = (entity.with_links("inputs", input_ids, "dataset_process_inputs"), inputs);
    }
    let id = tables.graph.add(entity);
    tables.graph.put_on_top(&id);

    let earlier = std::mem::take(&mut process.column_lineage);
    for output in outputs {
        add_column_lineage(&mut process, &id, output, tables)?;
        tables.set_process(&output.target, &name);
    }
    let told_anew: BTreeSet<_> = outputs.iter().filter(|it| !it.told.sources.is_empty()).map(|it| &it.target).collect();
    for (name, lineage) in earlier {
        let (table, column) = &lineage.output;
        let is_gone = (!is_same_run && told_anew.contains(table))
            || tables.lacks(table, column)
            || lineage.inputs.iter().any(|it| !process.inputs.contains(it) && !written.contains(it) && !is_same_run);
        match process.column_lineage.contains_key(&name) {
            false if is_gone => stale.push(ObjectId::new(lineage_type(type_name), &name)),
            false => drop(process.column_lineage.insert(name, lineage)),
            true => {}
        }
    }
    tables.memory.set_process(&process);
    Ok((type_name.into(), name))
}

fn add_column_lineage(
    process: &mut Process,
    id: &ObjectId,
    output: &Use,
    tables: &mut Tables<'_, '_>,
) -> Result<(), Error> {
    let label = output.target.label(tables.graph.context)?;
    for source in &output.told.sources {
        let (mut inputs, mut input_tables) = (Vec::new(), BTreeSet::new());
        for (table, column) in
            source.inputs.iter().filter(|(it, _)| process.inputs.contains(it) || *it == output.target)
        {
            if let Some((column, _)) = tables.column(table, column)? {
                inputs.push(column);
                input_tables.insert(table.clone());
            }
        }
        let column = if inputs.is_empty() { None } else { tables.column(&output.target, &source.column)? };
        let Some((column, name)) = column else { continue };
        let mut lineage = hive::ColumnLineage::new("").with_expression(&source.expression);
        if id.type_name == hive::PROCESS && !source.is_copy {
            lineage = lineage.with_attribute("depenendencyType", "EXPRESSION");
        }
        let added = add_lineage(&mut tables.graph, id, (&label, &name), &lineage, inputs, column);
        let ends = ColumnLineage { output: (output.target.clone(), name), inputs: input_tables };
        process.column_lineage.insert(name_of(&added).into(), ends);
    }
    Ok(())
}

/// A path that has turned out to be a table's was sent for itself, by a statement's inner run.
fn delete_strays(
    run: &Run,
    memory: &mut Memory<'_>,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    for output in run.outputs.iter().filter(|it| !it.told.location.is_empty()) {
        let path = Target::Path(output.told.location.clone());
        let name = qualified_name(run, &BTreeSet::new(), &BTreeSet::from([path.clone()]), context)?;
        if let Some(stray) = memory.process(&name).filter(|it| it.job_run == run.job_run) {
            let ids = forget_process(&stray.type_name, &name, memory).into_iter().chain([path.id(context)?]);
            messages.push(Notification::delete(ids));
        }
    }
    Ok(())
}

/// Returns what to delete.
fn forget_process(type_name: &str, name: &str, memory: &mut Memory<'_>) -> Vec<ObjectId> {
    let lineage = memory.process(name).unwrap_or_default().column_lineage.into_keys();
    memory.remove_process(name);
    lineage.map(|it| ObjectId::new(lineage_type(type_name), &it)).chain([ObjectId::new(type_name, name)]).collect()
}

impl Process {
    fn update(&mut self, run: &Run, outputs: &[&Use], is_same_run: bool) {
        let tags = run.about.tags.iter().chain(outputs.iter().flat_map(|it| &it.told.about.tags));
        let tags: BTreeSet<_> = tags.cloned().collect();
        if !tags.is_empty() && !is_same_run {
            self.about.tags.clear();
        }
        self.about.tags.extend(tags);
        self.about.update(&run.about);
        outputs.iter().for_each(|it| self.about.properties.extend(it.told.about.properties.clone()));
        keep_or_replace(&mut self.sql, &run.sql);
        self.job_run.clone_from(&run.job_run);
        if !run.id.is_empty() {
            self.set_last_run(run, if run.is_complete { "COMPLETE" } else { "RUNNING" });
        }
    }

    fn set_last_run(&mut self, run: &Run, outcome: &str) {
        (self.started_ms, self.ended_ms) = (run.started_ms.unwrap_or(run.time_ms), run.time_ms);
        let time = jiff::Timestamp::from_millisecond(run.time_ms).unwrap_or_default();
        let last_run = [("last_run_time", time.to_string()), ("last_run_outcome", outcome.into())];
        self.about.properties.extend(last_run.map(|(key, value)| (key.into(), value)));
    }

    /// Without its links.
    fn entity(&mut self, graph: &Graph<'_>) -> Entity {
        let mut entity = named(&self.type_name, &self.name, &self.title);
        let mut description = self.about.description.clone();
        if self.type_name == hive::PROCESS {
            entity = hive::with_process_fields(entity, "QUERY", graph).with_text("queryText", &self.sql);
            if self.ended_ms > 0 {
                entity = entity.with_attribute("startTime", self.started_ms).with_attribute("endTime", self.ended_ms);
            }
        } else {
            // A plain process has no attribute for SQL, and a custom one is too short.
            description = format!("{description}\n\n{}", self.sql.trim());
        }
        let description: String = description.trim().chars().take(MAX_DESCRIPTION_CHARS).collect();
        let mut properties = self.about.properties.clone();
        if !self.about.tags.is_empty() {
            properties.insert("tags".into(), self.about.tags.iter().cloned().collect::<Vec<_>>().join(", "));
        }
        for (table, checks) in &self.checks {
            let of_table = |name| if self.checks.len() > 1 { format!("{name} {table}") } else { String::clone(name) };
            properties.extend(checks.iter().map(|(name, result)| (of_table(name), result.clone())));
        }
        let properties = properties.iter().map(|(key, value)| (plain_name(key), short_value(value).into()));
        entity.custom_attributes = Some(properties.collect()).filter(|it: &crate::Object| !it.is_empty());
        entity.labels = labels(&self.about.tags);
        entity
            .with_text("description", if_changed(&mut self.sent.description, &description))
            .with_text("owner", if_changed(&mut self.sent.owner, &self.about.owner))
    }
}
