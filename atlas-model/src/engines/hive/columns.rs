//! Column lineage. An append adds to a column's sources, and an overwrite or a new definition replaces them.

use std::collections::{BTreeMap, BTreeSet};

use super::memory::{ColumnName, Lineage, Memory, Writer};
use super::read::{Dependency, tables_of};
use super::{Mapper, Table};
use crate::build::column_lineage::add_lineage;
use crate::build::graph::{Graph, name_of, named};
use crate::build::hive::{self, column_name};
use crate::engines::openlineage::digest;
use crate::plan::Hint;
use crate::sql::Dialect;
use crate::{Error, ObjectId};

pub(super) const LINEAGE: &str = "hive_column_lineage";
/// How many of a table's latest writers are remembered.
const MAX_WRITERS: usize = 200;
/// Hive counts a table's creation time in seconds.
const CREATE_TIME_PRECISION_MS: i64 = 1000;

/// The tables of one statement that the catalog has.
#[derive(Default)]
pub(crate) struct Tables {
    /// By Hive's `db.table`, the names of its columns.
    columns: BTreeMap<String, BTreeSet<String>>,
    /// By Hive's `db.table`, its name before its first rename.
    first_names: BTreeMap<String, String>,
}

/// What the statement says of one output column.
struct Flow<'r> {
    dependency: &'r Dependency,
    sources: BTreeSet<ColumnName>,
}

struct Output<'l> {
    name: ColumnName,
    /// What usually follows the process's name in the name of this column's lineage.
    label: &'l str,
    is_replaced: bool,
}

/// Names the column lineage of a statement. If several outputs have a column of one name, the first gets the name that
/// Atlas's hook gives, whether or not it has lineage in this run.
#[derive(Default)]
struct Labels {
    taken: BTreeSet<String>,
}

impl Labels {
    /// The label of each of a table's columns.
    fn of_table(&mut self, table: &str, columns: &BTreeSet<String>) -> BTreeMap<String, String> {
        let mut labels = BTreeMap::new();
        for column in columns {
            let is_first = self.taken.insert(column.clone());
            labels.insert(column.clone(), if is_first { column.clone() } else { format!("{table}.{column}") });
        }
        labels
    }
}

impl Tables {
    /// `kept` is without its columns if those are left out.
    pub(crate) fn add(&mut self, name: String, kept: &Table, memory: &mut Memory<'_>) -> Result<(), Error> {
        let columns = kept.all_columns().map(|column| column_name(&column.name)).collect::<Result<Vec<_>, _>>()?;
        self.first_names.entry(name.clone()).or_insert_with(|| memory.first_name(&name));
        self.columns.entry(name).or_default().extend(columns);
        Ok(())
    }

    pub(crate) fn first_name<'n>(&'n self, name: &'n str) -> &'n str {
        self.first_names.get(name).map_or(name, String::as_str)
    }

    fn has(&self, (table, column): &ColumnName) -> bool {
        self.columns.get(table).is_some_and(|columns| columns.contains(column))
    }

    fn as_remembered(&self, (table, column): &ColumnName) -> ColumnName {
        (self.first_name(table).into(), column.clone())
    }

    /// The present name of a remembered column, if it is still a column of one of these tables.
    pub(crate) fn as_present(&self, (first_name, column): &ColumnName) -> Option<ColumnName> {
        let mut matching = self.first_names.iter().filter(|(_, first)| *first == first_name);
        let (table, _) = matching.next()?;
        // A new table may have taken the name that another had first.
        if matching.next().is_some() {
            return None;
        }
        let present = (table.clone(), column.clone());
        self.has(&present).then_some(present)
    }
}

impl Mapper<'_> {
    /// Adds the lineage into each output table, and returns the entities that are stale now. A statement that read only
    /// constants has no process.
    pub(super) fn add_columns(
        &self,
        graph: &mut Graph<'_>,
        process: Option<&ObjectId>,
        tables: &Tables,
        memory: &mut Memory<'_>,
    ) -> Result<Vec<ObjectId>, Error> {
        let mut flows = self.flows(tables);
        let mut stale = Vec::new();
        let outputs: BTreeMap<_, _> =
            tables_of(&self.report.outputs).map(|table| (table.path_in_hive(), table)).collect();
        let mut labels = Labels::default();
        for (name, table) in outputs.into_iter().filter(|(name, _)| tables.columns.contains_key(name)) {
            let known = memory.table(&name);
            let is_known = known.is_some();
            let mut record = known.unwrap_or_default();
            let own_labels = labels.of_table(tables.first_name(&name), &tables.columns[&name]);
            let replaced = self.replaced_columns(table, tables, &record);
            let mut earlier = record.take_lineage_of(&replaced);
            if let Some(process) = process {
                let mut writer = record.take_writer(name_of(process));
                for (column, flow) in flows.remove(&name).unwrap_or_default() {
                    let output = Output {
                        label: &own_labels[&column],
                        is_replaced: replaced.contains(&column),
                        name: (name.clone(), column),
                    };
                    self.add_flow(graph, process, &mut writer, output, flow, tables)?;
                }
                // Without a record, an earlier run may have left lineage that this queue knows nothing of.
                if !is_known && self.has_lineage_for(&name) && self.may_have_run_before(table) {
                    let labels = own_labels.iter().filter(|(column, _)| replaced.contains(column));
                    earlier.push(Writer::with_usual_names(name_of(process), labels));
                }
                record.writers.push(writer);
            }
            stale.extend(self.find_stale(earlier, table, tables, &mut record));
            let surplus = record.writers.len().saturating_sub(MAX_WRITERS);
            record.writers.drain(..surplus);
            memory.set_table(&name, Some(&record));
        }
        Ok(stale)
    }

    /// By output table and column. Hive repeats a column for each partition, and for each branch of a `MERGE`.
    fn flows(&self, tables: &Tables) -> BTreeMap<String, BTreeMap<String, Flow<'_>>> {
        let mut flows = BTreeMap::<String, BTreeMap<_, Flow<'_>>>::new();
        for dependency in self.report.columns.iter().filter(|dependency| tables.has(&dependency.output)) {
            let (table, column) = &dependency.output;
            for input in dependency.inputs.iter().filter(|input| tables.has(input)) {
                // An update copies every other column to itself.
                if *input == dependency.output && dependency.kind == "SIMPLE" {
                    continue;
                }
                let of_table = flows.entry(table.clone()).or_default();
                let flow = of_table.entry(column.clone()).or_insert(Flow { dependency, sources: BTreeSet::new() });
                flow.sources.insert(input.clone());
            }
        }
        if let Some(max_mean_inputs) = self.rules.max_mean_lineage_inputs {
            let all = || flows.values().flat_map(BTreeMap::values);
            let input_count: usize = all().map(|flow| flow.sources.len()).sum();
            if input_count > max_mean_inputs.saturating_mul(all().count()) {
                flows.clear();
            }
        }
        flows
    }

    fn add_flow(
        &self,
        graph: &mut Graph<'_>,
        process: &ObjectId,
        writer: &mut Writer,
        Output { name: output, label, is_replaced }: Output<'_>,
        Flow { dependency, mut sources }: Flow<'_>,
        tables: &Tables,
    ) -> Result<(), Error> {
        let (table, column) = &output;
        let mut label = writer.label_for(column, label);
        if let Some(earlier) = writer.lineage_of(column) {
            let earlier_sources: Option<Vec<_>> =
                earlier.sources.iter().map(|source| tables.as_present(source)).collect();
            match earlier_sources {
                Some(earlier_sources) => sources.extend(earlier_sources),
                // A source was renamed or dropped since. Naming it would make a shell, and leaving it out would unlink it,
                // so this run gets a lineage entity of its own.
                None => label += &format!(":{:08x}", digest(format!("{sources:?}"))),
            }
        }
        let id = |(table, column): &ColumnName| graph.find("hive_column", &graph.qualify(format!("{table}.{column}")));
        let input_ids = sources.iter().map(id).collect();
        let output_id = id(&output);
        let details = hive::ColumnLineage::new("")
            .with_expression(self.context.sql(&dependency.expression, Dialect::Hive))
            .with_attribute("depenendencyType", &dependency.kind);
        let added = add_lineage(graph, process, table, &label, &details, input_ids, output_id)?;
        if !is_replaced {
            // Another host may have added sources that this one does not know of.
            let mut hinted = named(LINEAGE, name_of(&added), "");
            hinted.add_hint("inputs", Hint::Adds);
            graph.add(hinted)?;
        }
        let suffix = name_of(&added).strip_prefix(name_of(process)).unwrap_or_default().to_owned();
        let sources = sources.iter().map(|source| tables.as_remembered(source)).collect();
        match writer.lineages.iter_mut().find(|lineage| lineage.suffix == suffix) {
            Some(known) => known.sources = sources,
            None => writer.lineages.push(Lineage { suffix, column: output.1, sources }),
        }
        Ok(())
    }

    /// Hive lists even a constant's column, unless it gives no lineage at all.
    pub(super) fn has_lineage_for(&self, table: &str) -> bool {
        self.report.columns.iter().any(|dependency| dependency.output.0 == table)
    }

    fn may_have_run_before(&self, table: &Table) -> bool {
        let started_ms = self.report.started_ms.unwrap_or(self.context.now_ms);
        let age_ms = started_ms.saturating_sub(table.created_ms.unwrap_or(0));
        age_ms > CREATE_TIME_PRECISION_MS
    }
}

impl Writer {
    /// What an earlier run of the process may have left, unknown to this queue.
    fn with_usual_names<'l>(process: &str, labels: impl Iterator<Item = (&'l String, &'l String)>) -> Self {
        let lineage = |(column, label): (&String, &String)| Lineage {
            suffix: format!(":{label}"),
            column: column.clone(),
            sources: BTreeSet::new(),
        };
        Self { process: process.into(), lineages: labels.map(lineage).collect() }
    }

    fn lineage_of(&self, column: &str) -> Option<&Lineage> {
        self.lineages.iter().find(|lineage| lineage.column == column)
    }

    /// The label that the column's lineage has already, or else the usual one.
    fn label_for(&self, column: &str, usual: &str) -> String {
        let mut label = self.lineage_of(column).and_then(Lineage::label).unwrap_or(usual).to_owned();
        // A renamed column keeps the lineage that has its old name, so that label may be taken.
        while self.lineages.iter().any(|other| other.column != column && other.label() == Some(&label)) {
            label += ":new";
        }
        label
    }
}

impl Lineage {
    fn label(&self) -> Option<&str> {
        self.suffix.strip_prefix(':')
    }
}
