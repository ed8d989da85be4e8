//! Statements that move data.

use std::collections::{BTreeMap, BTreeSet};

use super::columns::Tables;
use super::memory::Memory;
use super::{DEFINING_QUERIES, Mapper, Subject, Table};
use crate::build::graph::{Graph, name_of};
use crate::build::hive::Query;
use crate::build::hive::naming::{Operand, process_name};
use crate::{Error, Notification, ObjectId};

/// The inputs or the outputs.
#[derive(Default)]
struct Side {
    /// All that counts for the process's name.
    operands: Vec<Operand>,
    /// What the process is linked to.
    linked: Vec<ObjectId>,
    /// A table was left out.
    is_incomplete: bool,
}

/// What one input or output adds to its side.
#[derive(Clone, Default)]
struct Member {
    /// `None` if the process is not linked to it.
    id: Option<ObjectId>,
    /// `None` if it does not count for the process's name.
    qualified_name: Option<String>,
    /// For a table; 0 if it is not known.
    created_ms: Option<i64>,
}

impl Side {
    fn links_to(&self, id: &ObjectId) -> bool {
        self.linked.iter().any(|linked| name_of(linked) == name_of(id))
    }

    /// Whether every table of this side was left out.
    fn is_cut_off(&self) -> bool {
        self.linked.is_empty() && self.is_incomplete
    }

    fn has_write(&self, qualified_name: &str, write_type: &str) -> bool {
        self.operands.iter().any(|operand| operand.qualified_name == qualified_name && operand.write_type == write_type)
    }

    /// Hive carries out an update as a delete and an insert.
    fn mark_updates(&mut self) {
        let is_updated = |name: &str| self.has_write(name, "DELETE") && self.has_write(name, "INSERT");
        let updated: Vec<_> = self.operands.iter().map(|operand| is_updated(&operand.qualified_name)).collect();
        for (operand, is_updated) in self.operands.iter_mut().zip(updated) {
            if is_updated {
                operand.write_type = "UPDATE".into();
            }
        }
    }

    /// One operand for each kind of write to a table is enough, though there may be thousands of partitions.
    fn remove_repeated_operands(&mut self) {
        self.operands.sort_by_cached_key(|operand| operand.key.to_lowercase());
        let mut seen = BTreeSet::new();
        self.operands.retain(|operand| seen.insert((operand.qualified_name.clone(), operand.write_type.clone())));
    }
}

/// Takes what is both read and written off one of the sides.
fn remove_loops(inputs: &mut Side, outputs: &mut Side) {
    let changes_rows =
        outputs.operands.iter().any(|operand| matches!(operand.write_type.as_str(), "UPDATE" | "DELETE"));
    match &inputs.linked[..] {
        // Atlas shows a process only with something on both sides.
        [only] if outputs.links_to(only) && changes_rows => {}
        [only] => outputs.linked.retain(|id| name_of(id) != name_of(only)),
        _ => inputs.linked.retain(|id| !outputs.links_to(id)),
    }
}

impl Mapper<'_> {
    pub(super) fn query(&self, memory: &mut Memory<'_>) -> Result<Vec<Notification>, Error> {
        let report = self.report;
        let mut graph = Graph::new(self.context);
        let tables = self.kept_tables(memory)?;
        let names_paths = self.names_process_after_paths();
        let mut inputs = self.side(&mut graph, &report.inputs, names_paths)?;
        let mut outputs = self.side(&mut graph, &report.outputs, names_paths)?;
        outputs.mark_updates();
        remove_loops(&mut inputs, &mut outputs);
        if DEFINING_QUERIES.contains(&report.operation.as_str()) {
            for table in outputs.linked.iter().filter(|id| id.type_name == "hive_table") {
                graph.put_on_top(table);
                self.add_ddl(&mut graph, table)?;
            }
        }
        let has_links = !inputs.linked.is_empty() || !outputs.linked.is_empty();
        let mut process = None;
        if has_links && !inputs.is_cut_off() && !outputs.is_cut_off() {
            let first_inputs = with_first_names(&inputs, &tables, &graph);
            let first_outputs = with_first_names(&outputs, &tables, &graph);
            let identity = process_name(&report.operation, first_inputs, first_outputs);
            let present_name = process_name(&report.operation, inputs.operands, outputs.operands);
            let name = memory.process_name(&identity, present_name);
            process = Some(self.add_process(&mut graph, &name, inputs.linked, outputs.linked)?);
        }
        let stale = self.add_columns(&mut graph, process.as_ref(), &tables, memory)?;
        self.remember_temporary_outputs(memory);
        let mut messages = self.upsert(graph);
        messages.extend(stale.into_iter().map(|id| Notification::delete([id])));
        Ok(messages)
    }

    fn kept_tables(&self, memory: &mut Memory<'_>) -> Result<Tables, Error> {
        let mut tables = Tables::default();
        for subject in self.report.inputs.iter().chain(&self.report.outputs) {
            if let Some(given) = &subject.table
                && let Some(kept) = self.kept_table(subject)
            {
                tables.add(given.path_in_hive(), &kept, memory)?;
            }
        }
        Ok(tables)
    }

    fn names_process_after_paths(&self) -> bool {
        let has_partition = |side: &[Subject]| side.iter().any(|subject| subject.is_partition);
        match self.report.operation.as_str() {
            "QUERY" => false,
            "EXPORT" => !has_partition(&self.report.inputs),
            _ => !has_partition(&self.report.outputs),
        }
    }

    fn side(&self, graph: &mut Graph<'_>, subjects: &[Subject], names_paths: bool) -> Result<Side, Error> {
        let mut side = Side::default();
        let mut tables_by_key: BTreeMap<&String, Member> = BTreeMap::new();
        for subject in subjects {
            let member = if let Some(given) = &subject.table {
                let member = self.table_member(graph, subject, given)?;
                side.is_incomplete |= member.id.is_none();
                tables_by_key.insert(&subject.key, member.clone());
                member
            } else if let Some(same) = tables_by_key.get(&subject.same_as) {
                same.clone()
            } else if let Some(database) = &subject.database {
                let name = self.database(subject, database).name.to_lowercase();
                Member { qualified_name: Some(graph.qualify(name)), ..Member::default() }
            } else if !subject.path.is_empty() {
                let id = self.add_path(graph, &subject.path)?;
                let qualified_name = names_paths.then(|| name_of(&id).into());
                Member { id: Some(id), qualified_name, created_ms: None }
            } else {
                continue;
            };
            if let Some(id) = member.id
                && !subject.is_indirect
                && !side.links_to(&id)
            {
                side.linked.push(id);
            }
            if let Some(qualified_name) = member.qualified_name {
                side.operands.push(Operand {
                    key: subject.key.clone(),
                    qualified_name,
                    created_ms: member.created_ms,
                    write_type: subject.write_type.clone(),
                });
            }
        }
        side.remove_repeated_operands();
        Ok(side)
    }

    /// Adds the table to the graph, unless it is left out.
    fn table_member(&self, graph: &mut Graph<'_>, subject: &Subject, given: &Table) -> Result<Member, Error> {
        let mut member = Member { created_ms: Some(given.created_ms.unwrap_or(0)), ..Member::default() };
        if let Some(kept) = self.kept_table(subject) {
            let id = self.add_table(graph, subject, &kept)?;
            // The hook assumes that the definition was sent, even if no process reaches the table.
            graph.put_on_top(&id);
            member.id = Some(id);
        }
        let qualified_name = self.qualified_name(&self.named_table(given))?;
        if !self.is_made_up(given) && !self.is_skipped_as_temporary(given) {
            member.qualified_name = Some(qualified_name);
        }
        Ok(member)
    }

    pub(super) fn add_process(
        &self,
        graph: &mut Graph<'_>,
        name: &str,
        inputs: Vec<ObjectId>,
        outputs: Vec<ObjectId>,
    ) -> Result<ObjectId, Error> {
        let report = self.report;
        let mut run = Query { started_ms: report.started_ms, ..Query::new(&report.text) }
            .with_id(&report.id)
            .with_user(self.user());
        if self.rules.fills_deprecated_attributes {
            let text = run.shown_text(graph);
            run = run
                .with_attribute("userName", self.user())
                .with_attribute("queryText", text)
                .with_attribute("queryId", &report.id);
        }
        let process = run.add_process(graph, name, &report.operation, inputs, outputs)?;
        graph.put_on_top(&process);
        if !report.is_from_metastore {
            run.add_execution(graph, &process)?;
        }
        Ok(process)
    }
}

/// A side's operands as they were before any rename of their tables.
fn with_first_names(side: &Side, tables: &Tables, graph: &Graph<'_>) -> Vec<Operand> {
    let first = |operand: &Operand| {
        let is_table = operand.created_ms.is_some();
        let qualified_name = match operand.qualified_name.split_once('@') {
            Some((name, _)) if is_table => graph.qualify(tables.first_name(name)),
            _ => operand.qualified_name.clone(),
        };
        Operand { key: qualified_name.clone(), qualified_name, write_type: operand.write_type.clone(), ..*operand }
    };
    side.operands.iter().map(first).collect()
}
