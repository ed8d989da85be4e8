//! From what Hive did to the messages that Atlas's own hooks would send.

mod columns;
mod definitions;
mod lineage;
mod memory;
mod read;
mod resolve;
mod stale;
#[cfg(test)]
mod tests;

use memory::Memory;
pub use read::Report;
use read::Subject;

use crate::build::graph::{Build, Context, Graph, name_of};
use crate::build::hive::properties::without_secrets;
use crate::build::hive::{Database, Table};
use crate::build::{Path, Stated};
use crate::engines::openlineage::Store;
use crate::location::Location;
use crate::sql::Dialect;
use crate::{Entity, Error, Notification, ObjectId};

const ALTERS: [&str; 19] = [
    "ALTERTABLE",
    "ALTERTABLE_ADDCOLS",
    "ALTERTABLE_BUCKETNUM",
    "ALTERTABLE_CLUSTER_SORT",
    "ALTERTABLE_CONVERT",
    "ALTERTABLE_DROPCOL",
    "ALTERTABLE_FILEFORMAT",
    "ALTERTABLE_LOCATION",
    "ALTERTABLE_OWNER",
    "ALTERTABLE_PARTCOLTYPE",
    "ALTERTABLE_PROPERTIES",
    "ALTERTABLE_RENAME",
    "ALTERTABLE_RENAMECOL",
    "ALTERTABLE_REPLACECOLS",
    "ALTERTABLE_SERDEPROPERTIES",
    "ALTERTABLE_SERIALIZER",
    "ALTERTABLE_UPDATECOLUMNS",
    "ALTERVIEW_PROPERTIES",
    "ALTERVIEW_RENAME",
];
const DEFINING_QUERIES: [&str; 4] = ["CREATETABLE_AS_SELECT", "CREATEVIEW", "CREATE_MATERIALIZED_VIEW", "ALTERVIEW_AS"];
/// Not one of Hive's operations. A sync sends it, with a table as it is now.
const SYNC: &str = "SYNCTABLE";
const EXCHANGE: &str = "ALTERTABLE_EXCHANGEPARTITION";
const DATA_MOVES: [&str; 5] = ["QUERY", "LOAD", "IMPORT", "EXPORT", EXCHANGE];
const NAME_NODE_PORT: u16 = 8020;
const DROPS: [&str; 4] = ["DROPDATABASE", "DROPTABLE", "DROPVIEW", "DROP_MATERIALIZED_VIEW"];

/// The settings under `atlas.hook.hive.`.
#[allow(missing_docs, reason = "docs/hive.md has them")]
#[derive(Debug, Clone)]
pub struct Rules {
    pub skips_temporary: bool,
    pub skips_external_temporary: bool,
    pub leaves_ddl_to_metastore: bool,
    pub max_mean_lineage_inputs: Option<usize>,
    pub fills_deprecated_attributes: bool,
    pub lowers_hdfs_paths: bool,
    pub uses_s3_v1_types: bool,
    pub dummy_databases: Vec<String>,
    pub dummy_tables: Vec<String>,
    pub values_table_prefix: String,
}

/// What one report comes to.
#[derive(Debug, Default)]
pub struct Mapped {
    /// In order; none if Atlas has no use for it.
    pub notifications: Vec<Notification>,
    /// For the log.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Mapper<'a> {
    report: &'a Report,
    rules: &'a Rules,
    is_ignored: &'a dyn Fn(&str) -> bool,
    is_pruned: &'a dyn Fn(&str) -> bool,
    context: &'a Context,
}

impl Report {
    /// False for the definition of a table that exists, as in an import, and for a database's.
    pub fn needs_memory(&self) -> bool {
        let is_import = self.operation == SYNC || (self.operation == "ALTERTABLE" && self.inputs.is_empty());
        !is_import && self.outputs.iter().chain(&self.inputs).any(|subject| subject.table.is_some())
    }

    /// The messages for this report. `is_ignored` and `is_pruned` are asked with a table's qualified name.
    pub fn map(
        &self,
        store: &mut dyn Store,
        context: &Context,
        rules: &Rules,
        is_ignored: &dyn Fn(&str) -> bool,
        is_pruned: &dyn Fn(&str) -> bool,
    ) -> Result<Mapped, Error> {
        let mapper = Mapper { report: self, rules, is_ignored, is_pruned, context };
        let mut memory = Memory { store, namespace: &context.namespace };
        let mut warnings = Vec::new();
        mapper.remember_names(&mut memory);
        mapper.remember_renamed_column(&mut memory)?;
        let operation = self.operation.as_str();
        let messages = match operation {
            "CREATEDATABASE" | "ALTERDATABASE" | "ALTERDATABASE_OWNER" | "ALTERDATABASE_LOCATION" => {
                mapper.define_database()?
            }
            "CREATETABLE" => mapper.create_table()?,
            SYNC => mapper.whole_table()?,
            _ if DROPS.contains(&operation) => mapper.drops()?,
            _ if ALTERS.contains(&operation) => mapper.alter_table()?,
            _ if DATA_MOVES.contains(&operation) || DEFINING_QUERIES.contains(&operation) => {
                let report = &mapper.resolved(&mut memory, &mut warnings);
                Mapper { report, ..mapper }.query(&mut memory)?
            }
            _ => Vec::new(),
        };
        let notifications = messages.into_iter().map(|message| message.with_user(mapper.user())).collect();
        Ok(Mapped { notifications, warnings })
    }
}

impl Mapper<'_> {
    fn user(&self) -> &str {
        if self.report.user.is_empty() { &self.context.user } else { &self.report.user }
    }

    fn sends_definitions(&self) -> bool {
        self.report.is_from_metastore || !self.rules.leaves_ddl_to_metastore
    }

    /// The metastore never sees a temporary table.
    fn sends_definition_of(&self, table: &Table) -> bool {
        self.sends_definitions() || table.is_temporary()
    }

    fn database(&self, subject: &Subject, database: &Database) -> Database {
        let name = match subject.catalog.as_str() {
            "" | "hive" => database.name.clone(),
            catalog => format!("{catalog}:{}", database.name),
        };
        Database { name, location: self.stated_uri(&database.location), ..database.clone() }
    }

    /// The table as Atlas is to have it, whether or not it is left out.
    fn named_table(&self, table: &Table) -> Table {
        let mut table = Table { location: self.stated_uri(&table.location), ..table.clone() };
        if table.is_temporary() {
            table.name += &format!("_temp-{}", self.report.session);
        }
        if table.is_temporary() || self.qualified_name(&table).is_ok_and(|name| (self.is_pruned)(&name)) {
            table.columns = Default::default();
            table.partition_keys = Default::default();
            table.location = Default::default();
        }
        table
    }

    fn qualified_name(&self, table: &Table) -> Result<String, Error> {
        Ok(Graph::new(self.context).qualify(table.path()?))
    }

    /// Hive makes these up, for `INSERT ... VALUES` and for `MERGE`.
    fn is_made_up(&self, table: &Table) -> bool {
        let Rules { dummy_databases, dummy_tables, values_table_prefix, .. } = self.rules;
        let (database, name) = table.name.split_once('.').unwrap_or_default();
        let is_among = |names: &[String], name| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let is_dummy = is_among(dummy_databases, database) && is_among(dummy_tables, name);
        let holds_values =
            !values_table_prefix.is_empty() && name.to_lowercase().starts_with(&values_table_prefix.to_lowercase());
        let is_for_merge = name == "merge_tmp_table" && table.is_temporary();
        is_dummy || holds_values || is_for_merge
    }

    fn is_skipped_as_temporary(&self, table: &Table) -> bool {
        let is_excepted =
            self.report.operation == "CREATETABLE" && table.is_external() && !self.rules.skips_external_temporary;
        table.is_temporary() && (self.rules.skips_temporary || self.rules.skips_external_temporary) && !is_excepted
    }

    /// `None` if it is no table, is gone, or is left out.
    fn kept_table(&self, subject: &Subject) -> Option<Table> {
        let given = subject.table.as_ref()?;
        if subject.is_gone || self.is_made_up(given) || self.is_skipped_as_temporary(given) {
            return None;
        }
        let table = self.named_table(given);
        let is_ignored = self.qualified_name(&table).is_ok_and(|name| (self.is_ignored)(&name));
        if is_ignored { None } else { Some(table) }
    }

    /// Adds a table with its database, storage and columns. If Atlas has those, or the metastore's hook sends them, this only
    /// names the table.
    fn add_table(&self, graph: &mut Graph<'_>, subject: &Subject, table: &Table) -> Result<ObjectId, Error> {
        if !self.sends_definition_of(table) || subject.is_known {
            return Ok(ObjectId::new("hive_table", &self.qualified_name(table)?));
        }
        let id = table.build(graph)?;
        let (database_name, _) = table.names()?;
        let database = self.database(subject, &Database::new(database_name)).build(graph)?;
        // The graph merges these with the entities that the builder has just added.
        let again = |type_name, name: String| Entity::new(type_name).with_attribute("qualifiedName", name);
        graph.add(again("hive_table", name_of(&id).into()).with_link("db", &database, "hive_table_db"))?;
        if table.has_storage() {
            let mut storage = again("hive_storagedesc", format!("{}_storage", name_of(&id)));
            storage.attributes.extend(subject.storage.clone());
            graph.add(without_secrets(storage, self.context))?;
        }
        Ok(id)
    }

    fn add_path(&self, graph: &mut Graph<'_>, uri: &Location) -> Result<ObjectId, Error> {
        let path = Path::folder(&self.uri(uri));
        if self.rules.uses_s3_v1_types { path.build_with_s3_v1_types(graph) } else { path.build(graph) }
    }

    /// With a name node's address replaced by its name service.
    fn uri(&self, uri: &Location) -> Location {
        if uri.scheme() != "hdfs" {
            return uri.clone();
        }
        let node = uri.host();
        let service = |node: &str| self.report.name_services.get(node)?.as_str();
        let host = service(node).or(service(&format!("{node}:{NAME_NODE_PORT}"))).unwrap_or(node);
        let uri = uri.with_host(host);
        if self.rules.lowers_hdfs_paths { uri.to_string().to_lowercase().into() } else { uri }
    }

    fn stated_uri(&self, uri: &Stated<Location>) -> Stated<Location> {
        uri.given().map(|uri| Stated::new(self.uri(uri))).unwrap_or_default()
    }

    /// The record of a statement that defined a database or a table.
    fn add_ddl(&self, graph: &mut Graph<'_>, subject: &ObjectId) -> Result<(), Error> {
        if self.report.is_from_metastore {
            return Ok(());
        }
        let text = self.context.sql(&self.report.text, Dialect::Hive);
        let time_ms = self.report.started_ms.unwrap_or(self.context.now_ms);
        let kind = &subject.type_name;
        let record = Entity::new(format!("{kind}_ddl"))
            .with_attribute("qualifiedName", format!("{}:{time_ms}", name_of(subject)))
            .with_attribute("name", &text)
            .with_attribute("queryText", &text)
            .with_attribute("execTime", time_ms)
            .with_attribute("userName", self.user())
            .with_attribute("serviceType", "hive");
        let record = record.with_link(kind.trim_start_matches("hive_"), subject, &format!("{kind}_ddl_queries"));
        let id = graph.add(record)?;
        graph.put_on_top(&id);
        Ok(())
    }
}
