//! Creating, altering, renaming and dropping.

use std::collections::HashSet;

use super::read::tables_of;
use super::{ALTERS, Mapper, Subject, Table};
use crate::build::graph::{Build, Graph, name_of};
use crate::build::hive::{Database, column_name};
use crate::build::hive::{rename_column, rename_table};
use crate::build::{Column, hbase};
use crate::{Error, Notification, ObjectId, Value};

/// Each `INSERT` alters these, twice.
const STATISTICS: [&str; 9] = [
    "COLUMN_STATS_ACCURATE",
    "DO_NOT_UPDATE_STATS",
    "last_modified_by",
    "last_modified_time",
    "numFiles",
    "numFilesErasureCoded",
    "numRows",
    "rawDataSize",
    "totalSize",
];

/// In the spellings of Hive 3 and 4.
const RENAME_COLUMN: [&str; 2] = ["RENAMECOLUMN", "RENAME_COLUMN"];

type Messages = Result<Vec<Notification>, Error>;

pub(super) struct Rename<T> {
    pub from: T,
    pub to: T,
}

/// The table of an alter, as it was and as it is.
struct Altered<'r> {
    before: Option<&'r Subject>,
    after: &'r Subject,
}

impl Mapper<'_> {
    pub(super) fn define_database(&self) -> Messages {
        let mut graph = Graph::new(self.context);
        for subject in &self.report.outputs {
            let Some(database) = &subject.database else { continue };
            let id = self.add_database(&mut graph, self.database(subject, database))?;
            graph.put_on_top(&id);
            self.add_ddl(&mut graph, &id)?;
        }
        Ok(self.upsert(graph))
    }

    /// If the metastore's hook sends the definition, this only names the database.
    fn add_database(&self, graph: &mut Graph<'_>, database: Database) -> Result<ObjectId, Error> {
        if !self.sends_definitions() {
            return Ok(database_id(&database, graph));
        }
        // The S3 types of version 1 have no link to a database, so the location is only a text.
        if self.rules.uses_s3_v1_types && database.location.scheme().starts_with("s3") {
            let location = database.location.to_string();
            let without_folder = Database { location: Default::default(), ..database };
            return without_folder.with_attribute("location", location).build(graph);
        }
        database.build(graph)
    }

    /// Tables first, since a database does not take them along.
    pub(super) fn drops(&self) -> Messages {
        let mut dropped = Vec::new();
        for table in tables_of(&self.report.outputs) {
            if self.sends_definition_of(table) {
                let name = self.qualified_name(&self.named_table(table))?;
                dropped.push(ObjectId::new("hive_table", &name));
            }
        }
        if self.report.operation == "DROPDATABASE" && self.sends_definitions() {
            let graph = Graph::new(self.context);
            for subject in &self.report.outputs {
                if let Some(database) = &subject.database {
                    dropped.push(database_id(&self.database(subject, database), &graph));
                }
            }
        }
        Ok(dropped.into_iter().map(|id| Notification::delete([id])).collect())
    }

    pub(super) fn create_table(&self) -> Messages {
        match self.report.outputs.iter().find(|output| output.table.is_some()) {
            Some(subject) => self.define_table(subject),
            None => Ok(Vec::new()),
        }
    }

    /// Unlike a create, it also says so if the table has no partition keys.
    pub(super) fn whole_table(&self) -> Messages {
        let mut messages = Vec::new();
        if let Some(table) = self.report.outputs.iter().find_map(|output| self.kept_table(output)) {
            messages.extend(table.clearing_partition_keys(self.context)?);
        }
        messages.extend(self.create_table()?);
        Ok(messages)
    }

    fn altered(&self) -> Option<Altered<'_>> {
        let before = self.report.inputs.iter().find(|input| !input.is_indirect && input.table.is_some());
        let old_name = before.and_then(Subject::table_name);
        let mut outputs = self.report.outputs.iter().filter(|output| output.table.is_some());
        // A rename lists both names among its outputs.
        let renamed = outputs.clone().find(|output| output.table_name() != old_name);
        let after = renamed.or(outputs.next())?;
        Some(Altered { before, after })
    }

    /// The table's definition before and after an alter, if the report has both.
    fn altered_tables(&self) -> Option<(&Table, &Table)> {
        let Altered { before, after } = self.altered()?;
        Some((before?.table.as_ref()?, after.table.as_ref()?))
    }

    fn may_rename_table(&self) -> bool {
        let operation = self.report.operation.as_str();
        ALTERS.contains(&operation) && (self.report.is_from_metastore || operation.ends_with("_RENAME"))
    }

    pub(super) fn renamed_table(&self) -> Option<Rename<&Table>> {
        if !self.may_rename_table() {
            return None;
        }
        let (from, to) = self.altered_tables()?;
        (from.path_in_hive() != to.path_in_hive()).then_some(Rename { from, to })
    }

    /// The table as it is now, and the names of its renamed column.
    pub(super) fn renamed_column(&self) -> Result<Option<(&Table, Rename<String>)>, Error> {
        let Some((old, new)) = self.altered_tables() else { return Ok(None) };
        Ok(self.renamed_column_of(old, new)?.map(|rename| (new, rename)))
    }

    fn renamed_column_of(&self, old: &Table, new: &Table) -> Result<Option<Rename<String>>, Error> {
        let report = self.report;
        if report.operation != "ALTERTABLE_RENAMECOL" && !RENAME_COLUMN.contains(&report.alter_kind.as_str()) {
            return Ok(None);
        }
        let lost = only_in(old, new)?;
        let gained = only_in(new, old)?;
        let ([from], [to]) = (&lost[..], &gained[..]) else { return Ok(None) };
        Ok(Some(Rename { from: from.clone(), to: to.clone() }))
    }

    pub(super) fn alter_table(&self) -> Messages {
        let Some(Altered { before, after }) = self.altered() else { return Ok(Vec::new()) };
        if self.report.is_from_metastore && before.is_some_and(|before| definition(before) == definition(after)) {
            return Ok(Vec::new());
        }
        // Another session has dropped or renamed the table since, and reports that.
        if after.is_gone && !self.may_rename_table() {
            return Ok(Vec::new());
        }
        let mut messages = Vec::new();
        if let Some(before) = before
            && let Some(old) = self.kept_table(before)
            && self.sends_definition_of(&old)
        {
            messages = self.renames_and_removals(&old, after)?;
        }
        messages.extend(self.define_table(after)?);
        Ok(messages)
    }

    /// The messages that have to go before an altered table's new definition.
    fn renames_and_removals(&self, old: &Table, after: &Subject) -> Messages {
        let Some(new) = self.kept_table(&Subject { is_gone: false, ..after.clone() }) else {
            // The table's new name is one that is ignored.
            let id = ObjectId::new("hive_table", &self.qualified_name(old)?);
            return Ok(vec![Notification::delete([id])]);
        };
        let clearing = if has_lost_keys(old, &new) { new.clearing_partition_keys(self.context)? } else { None };
        let graph = Graph::new(self.context);
        let old_path = old.path()?;
        let mut messages = Vec::new();
        if old_path != new.path()? && self.may_rename_table() {
            messages = rename_table(&graph, old, &new, old.has_storage())?;
        } else if let Some(Rename { from, to }) = self.renamed_column_of(old, &new)? {
            messages.push(rename_column(&graph, &old_path, &from, &to));
        }
        messages.extend(clearing);
        Ok(messages)
    }

    fn define_table(&self, subject: &Subject) -> Messages {
        let Some(given) = &subject.table else { return Ok(Vec::new()) };
        let Some(table) = self.kept_table(subject) else { return Ok(Vec::new()) };
        let mut graph = Graph::new(self.context);
        let id = self.add_table(&mut graph, subject, &table)?;
        graph.put_on_top(&id);
        self.add_ddl(&mut graph, &id)?;
        if let Some(store) = self.add_outside_store(&mut graph, given)? {
            let name = format!("{}:{}", name_of(&id), table.created_ms.unwrap_or(0));
            if given.is_external() {
                self.add_process(&mut graph, &name, vec![store], vec![id])?;
            } else {
                self.add_process(&mut graph, &name, vec![id], vec![store])?;
            }
        }
        Ok(self.upsert(graph))
    }

    /// Adds the HBase table or the external folder that holds a table's rows, if this statement has joined the two.
    fn add_outside_store(&self, graph: &mut Graph<'_>, table: &Table) -> Result<Option<ObjectId>, Error> {
        let operation = self.report.operation.as_str();
        let is_in_hbase =
            table.parameter("storage_handler").is_some_and(|class| class.ends_with("HBaseStorageHandler"));
        if is_in_hbase {
            if operation != "CREATETABLE" || self.report.is_from_metastore {
                return Ok(None);
            }
            let name = table.parameter("hbase.table.name").map_or(table.name.trim_start_matches("default."), str::trim);
            return hbase::Table::new(name.to_lowercase()).build(graph).map(Some);
        }
        let sets_location = matches!(operation, "CREATETABLE" | "ALTERTABLE_LOCATION");
        if sets_location && table.is_external() && !table.location.is_empty() {
            return self.add_path(graph, &table.location).map(Some);
        }
        Ok(None)
    }

    pub(super) fn upsert(&self, graph: Graph<'_>) -> Vec<Notification> {
        let list = graph.into_list();
        if list.entities.is_empty() {
            Vec::new()
        } else if self.report.operation.starts_with("ALTER") {
            vec![Notification::full_update(list)]
        } else {
            vec![Notification::create(list)]
        }
    }
}

fn database_id(database: &Database, graph: &Graph<'_>) -> ObjectId {
    ObjectId::new("hive_db", &graph.qualify(database.name.to_lowercase()))
}

/// The names of the columns of `table` that `other` lacks.
fn only_in(table: &Table, other: &Table) -> Result<Vec<String>, Error> {
    let names =
        |table: &Table| table.columns.iter().map(|column| column_name(&column.name)).collect::<Result<Vec<_>, _>>();
    let others: HashSet<_> = names(other)?.into_iter().collect();
    Ok(names(table)?.into_iter().filter(|name| !others.contains(name)).collect())
}

/// A key that lives on as a column, as after `CONVERT TO ICEBERG`, is not lost. No message can unlink it without deleting it,
/// with its tags.
fn has_lost_keys(old: &Table, new: &Table) -> bool {
    let lives_on = |key: &Column| new.all_columns().any(|column| column.name.eq_ignore_ascii_case(&key.name));
    !old.partition_keys.is_empty() && !old.partition_keys.iter().any(lives_on)
}

/// The table and its storage, without what changes with each read or write.
fn definition(subject: &Subject) -> impl PartialEq {
    let mut table = subject.table.clone().unwrap_or_default();
    table.extras.attributes.remove("lastAccessTime");
    if let Some(Value::Object(parameters)) = table.extras.attributes.get_mut("parameters") {
        parameters.retain(|name, _| !STATISTICS.contains(&name.as_str()) && name != "transient_lastDdlTime");
    }
    (table, &subject.storage)
}
