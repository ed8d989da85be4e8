//! Rewriting a statement in terms of the tables that the catalog has: through renames, temporary tables and exchanges.

use std::collections::{BTreeMap, BTreeSet};

use super::definitions::Rename;
use super::memory::{Memory, Source, Temporary};
use super::read::{Dependency, Report, Subject, tables_of};
use super::{EXCHANGE, Mapper, Table};
use crate::Error;
use crate::build::Column;

const COPY: &str = "SIMPLE";
const COMPUTED: &str = "EXPRESSION";

impl Mapper<'_> {
    /// The statement as if it had read the sources of its temporary tables, by their present names.
    pub(super) fn resolved(&self, memory: &mut Memory<'_>, warnings: &mut Vec<String>) -> Report {
        let mut report = self.report.clone();
        if report.operation == EXCHANGE {
            spell_out_exchange(&mut report);
        }
        follow_renames(&mut report, memory, warnings);
        for table in tables_of(&self.report.inputs) {
            if self.is_skipped_as_temporary(table)
                && let Some(content) = memory.temporary(&report.session, &table.path_in_hive())
            {
                read_through(&mut report, &table.path_in_hive(), &content, memory);
            }
        }
        report
    }

    /// Call on a resolved report.
    pub(super) fn remember_temporary_outputs(&self, memory: &mut Memory<'_>) {
        let session = &self.report.session;
        for table in tables_of(&self.report.outputs) {
            if !self.is_skipped_as_temporary(table) || self.is_made_up(table) {
                continue;
            }
            let name = table.path_in_hive();
            let earlier = if self.replaces_rows_of(table) { None } else { memory.temporary(session, &name) };
            let mut content = earlier.unwrap_or_default();
            self.add_source_tables(&mut content);
            self.add_source_columns(&mut content, &name);
            memory.set_temporary(session, &name, Some(&content));
        }
    }

    fn add_source_tables(&self, content: &mut Temporary) {
        for input in &self.report.inputs {
            if let Some(table) = &input.table
                && self.kept_table(input).is_some()
            {
                let new_source = Source { created_ms: table.created_ms, is_indirect: input.is_indirect };
                let source = content.tables.entry(table.path_in_hive()).or_insert(new_source);
                source.is_indirect &= input.is_indirect;
            }
        }
    }

    fn add_source_columns(&self, content: &mut Temporary, temporary: &str) {
        for dependency in &self.report.columns {
            let (table, column) = &dependency.output;
            if table != temporary {
                continue;
            }
            let origin = content.columns.entry(column.clone()).or_default();
            let kept_inputs = dependency.inputs.iter().filter(|(table, _)| content.tables.contains_key(table));
            origin.sources.extend(kept_inputs.cloned());
            origin.is_computed |= dependency.kind != COPY;
        }
    }

    pub(super) fn remember_renamed_column(&self, memory: &mut Memory<'_>) -> Result<(), Error> {
        let Some((table, Rename { from, to })) = self.renamed_column()? else { return Ok(()) };
        let session = &self.report.session;
        let name = table.path_in_hive();
        if self.is_skipped_as_temporary(table) {
            let mut content = memory.temporary(session, &name).unwrap_or_default();
            if let Some(origin) = content.columns.remove(&from) {
                content.columns.insert(to, origin);
            }
            memory.set_temporary(session, &name, Some(&content));
        } else if let Some(mut record) = memory.table(&name) {
            for lineage in record.writers.iter_mut().flat_map(|writer| &mut writer.lineages) {
                if lineage.column == from {
                    lineage.column.clone_from(&to);
                }
            }
            memory.set_table(&name, Some(&record));
        }
        Ok(())
    }

    /// Notes the tables that a statement or the metastore has made, renamed or dropped.
    pub(super) fn remember_names(&self, memory: &mut Memory<'_>) {
        let report = self.report;
        if let Some(Rename { from: old, to: new }) = self.renamed_table() {
            let from = old.path_in_hive();
            let to = new.path_in_hive();
            if old.is_temporary() {
                let content = memory.temporary(&report.session, &from);
                memory.set_temporary(&report.session, &to, content.as_ref());
                memory.set_temporary(&report.session, &from, None);
            } else {
                memory.rename(&from, &to, old.created_ms);
            }
        }
        let is_drop = report.operation.starts_with("DROP");
        for table in tables_of(&report.outputs) {
            let name = table.path_in_hive();
            if table.is_temporary() && (is_drop || report.operation == "CREATETABLE") {
                memory.set_temporary(&report.session, &name, None);
            } else if is_drop {
                memory.drop_table(&name, table.created_ms);
            } else if report.operation.starts_with("CREATE") {
                memory.note_alive(&name, table.created_ms);
            }
        }
    }
}

/// Hive lists the source among the outputs too, and gives no column lineage. Both tables must have the same columns.
fn spell_out_exchange(report: &mut Report) {
    let destination = report.outputs.iter().find(|output| output.table.is_some() && !output.is_partition).cloned();
    let destination_name = destination.as_ref().and_then(Subject::table_name);
    let source =
        report.inputs.iter().find(|input| input.table.is_some() && input.table_name() != destination_name).cloned();
    let (Some(source), Some(destination)) = (source, destination) else {
        report.outputs.clear();
        return;
    };
    if let (Some(from), Some(to)) = (&source.table, &destination.table) {
        let copy = |column: &Column| Dependency {
            output: (to.path_in_hive(), column.name.to_lowercase()),
            inputs: vec![(from.path_in_hive(), column.name.to_lowercase())],
            kind: COPY.into(),
            expression: String::new(),
        };
        report.columns = to.all_columns().map(copy).collect();
    }
    report.inputs = vec![Subject { is_indirect: false, ..source }];
    report.outputs = vec![destination];
}

/// For the tables that another session has renamed while the statement ran.
fn follow_renames(report: &mut Report, memory: &mut Memory<'_>, warnings: &mut Vec<String>) {
    let mut new_names = BTreeMap::new();
    for subject in report.inputs.iter_mut().chain(&mut report.outputs).filter(|subject| subject.is_gone) {
        let Some(table) = &mut subject.table else { continue };
        let old_name = table.path_in_hive();
        match memory.present_name(&old_name, table.created_ms) {
            Some(name) if name != old_name => {
                table.name.clone_from(&name);
                new_names.insert(old_name, name);
                subject.is_gone = false;
                subject.is_known = true;
            }
            Some(_) => warnings.push(format!(
                "{old_name} was renamed or dropped elsewhere while the statement {} used it, and is left out of its lineage",
                report.id
            )),
            None => {}
        }
    }
    let columns =
        report.columns.iter_mut().flat_map(|dependency| dependency.inputs.iter_mut().chain([&mut dependency.output]));
    for (table, _) in columns {
        if let Some(name) = new_names.get(table) {
            table.clone_from(name);
        }
    }
}

/// Puts what has gone into a temporary table in its place.
fn read_through(report: &mut Report, temporary: &str, content: &Temporary, memory: &mut Memory<'_>) {
    let present_names = add_sources_as_inputs(report, content, memory);
    replace_columns(report, temporary, content, &present_names);
}

/// Returns the present name of each source by its remembered one. A source that was dropped is left out.
fn add_sources_as_inputs<'c>(
    report: &mut Report,
    content: &'c Temporary,
    memory: &mut Memory<'_>,
) -> BTreeMap<&'c String, String> {
    let mut present_names = BTreeMap::new();
    for (name, source) in &content.tables {
        let Some(present) = memory.present_name(name, source.created_ms) else { continue };
        let sources = content.columns.values().flat_map(|origin| &origin.sources);
        let columns: BTreeSet<_> = sources.filter(|(table, _)| table == name).map(|(_, column)| column).collect();
        let mut table = Table::new(&present).with_columns(columns.into_iter().map(|column| Column::new(column, "")));
        table.created_ms = source.created_ms;
        report.inputs.push(Subject {
            key: present.replacen('.', "@", 1),
            table: Some(table),
            is_indirect: source.is_indirect,
            is_known: true,
            ..Subject::default()
        });
        present_names.insert(name, present);
    }
    present_names
}

fn replace_columns(
    report: &mut Report,
    temporary: &str,
    content: &Temporary,
    present_names: &BTreeMap<&String, String>,
) {
    for dependency in &mut report.columns {
        for (table, column) in std::mem::take(&mut dependency.inputs) {
            if table != temporary {
                dependency.inputs.push((table, column));
                continue;
            }
            let Some(origin) = content.columns.get(&column) else { continue };
            let renamed =
                |(table, column): &(String, String)| Some((present_names.get(table)?.clone(), column.clone()));
            dependency.inputs.extend(origin.sources.iter().filter_map(renamed));
            if origin.is_computed && dependency.kind == COPY {
                dependency.kind = COMPUTED.into();
            }
        }
    }
}
