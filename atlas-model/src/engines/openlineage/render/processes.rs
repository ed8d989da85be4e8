//! Processes, with their column lineage, their last run and their tables' checks.

use super::labels::{labels, plain_name, short_value};
use crate::build::column_lineage::{lineage_entity, lineage_type};
use crate::build::graph::{Graph, named};
use crate::build::hive;
use crate::engines::openlineage::state::{Changed, ColumnLineage, Link, Process};
use crate::plan::Hint;
use crate::sql::SqlMode;
use crate::{Entity, Error, Object, ObjectId};

/// Adds the process with what has changed, if anything has. `stale` gets what has to be deleted.
pub(crate) fn add(
    process: &Changed<Option<Process>>,
    graph: &mut Graph<'_>,
    stale: &mut Vec<ObjectId>,
) -> Result<(), Error> {
    let nothing = Process::default();
    let before = process.before.as_ref().unwrap_or(&nothing);
    let after = process.after.as_ref().unwrap_or(&nothing);
    let gone = before.column_lineage.keys().filter(|name| !after.column_lineage.contains_key(*name));
    stale.extend(gone.map(|name| ObjectId::new(lineage_type(&before.type_name), name)));
    if process.after.is_none() {
        if let Some(removed) = &process.before {
            stale.push(ObjectId::new(&removed.type_name, &removed.name));
        }
        return Ok(());
    }
    let differs_only_in_time = *after == Process { at: after.at, ..before.clone() };
    if differs_only_in_time {
        return Ok(());
    }
    let mut entity = entity(before, after, graph);
    // Atlas keeps a list that is left out.
    if after.inputs != before.inputs {
        entity = entity.with_relationship("inputs", references(&after.inputs, graph)?);
    }
    if after.outputs != before.outputs {
        entity = entity.with_relationship("outputs", references(&after.outputs, graph)?);
    }
    let id = graph.add(entity)?;
    graph.put_on_top(&id);
    for (name, lineage) in &after.column_lineage {
        // A memo of version 2 knows only the tables of its inputs.
        let is_whole = lineage.inputs.iter().all(|input| input.column.is_some());
        if is_whole && before.column_lineage.get(name) != Some(lineage) {
            add_column_lineage(&id, name, lineage, graph)?;
        }
    }
    Ok(())
}

fn add_column_lineage(
    process: &ObjectId,
    name: &str,
    lineage: &ColumnLineage,
    graph: &mut Graph<'_>,
) -> Result<(), Error> {
    let column = lineage.output.column.as_deref().unwrap_or_default();
    let title = format!("{}.{column}", lineage.output.target.short_name());
    let mut details = hive::ColumnLineage::new("").with_expression(&lineage.expression);
    if process.type_name == hive::PROCESS && !lineage.is_copy {
        details = details.with_attribute("depenendencyType", "EXPRESSION");
    }
    let entity = lineage_entity(process, name, &title, &details)
        .with_relationship("inputs", references(&lineage.inputs, graph)?)
        .with_relationship("outputs", references(std::slice::from_ref(&lineage.output), graph)?);
    let added = graph.add(entity)?;
    graph.put_on_top(&added);
    Ok(())
}

/// Each reference is as short as it can be, since Atlas takes only whole lists, and a stream's may be long.
fn references(links: &[Link], graph: &Graph<'_>) -> Result<Vec<ObjectId>, Error> {
    let reference = |link: &Link| match &link.column {
        Some(column) => Ok(graph.resolve(link.target.column_id(column, graph.context))),
        None => link.target.id(graph.context).map(|id| graph.resolve(id)),
    };
    links.iter().map(reference).collect()
}

/// The process's entity, without its inputs and outputs.
fn entity(before: &Process, after: &Process, graph: &Graph<'_>) -> Entity {
    let mut entity = named(&after.type_name, &after.name, &after.title);
    if after.type_name == hive::PROCESS {
        entity = hive::with_process_fields(entity, "QUERY", graph).with_text("queryText", &after.sql);
        if after.sql.is_empty() && graph.context.sql_mode != SqlMode::None {
            entity.add_hint("queryText", Hint::Guess);
        }
        if after.ended_ms > 0 {
            entity = entity.with_attribute("startTime", after.started_ms).with_attribute("endTime", after.ended_ms);
        }
    }
    entity = entity.with_own_custom_attributes(custom_attributes(after));
    if after.about.tags != before.about.tags {
        entity.labels = labels(&after.about.tags);
    }
    entity = entity.with_changed_text("description", &before.description, &after.description);
    entity.with_changed_text("owner", &before.owner, &after.owner)
}

fn custom_attributes(process: &Process) -> Object {
    let mut properties = process.about.properties.clone();
    if !process.about.tags.is_empty() {
        let tags: Vec<_> = process.about.tags.iter().map(String::as_str).collect();
        properties.insert("tags".into(), tags.join(", "));
    }
    let has_several_tables = process.checks.len() > 1;
    for (table, checks) in &process.checks {
        for (name, result) in checks {
            let key = if has_several_tables { format!("{name} {table}") } else { name.clone() };
            properties.insert(key, result.clone());
        }
    }
    properties.iter().map(|(key, value)| (plain_name(key), short_value(value).into())).collect()
}
