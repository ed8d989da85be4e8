//! The names of a table and of what it is in, for the builder and the OpenLineage mapper alike.

use serde::{Deserialize, Serialize};

use crate::build::graph::{Graph, named};
use crate::location::Location;
use crate::{Error, ObjectId};

const DEFAULT_PORTS: [(&str, &str); 8] = [
    ("postgresql", "5432"),
    ("postgres", "5432"),
    ("mysql", "3306"),
    ("mariadb", "3306"),
    ("sqlserver", "1433"),
    ("mssql", "1433"),
    ("oracle", "1521"),
    ("redshift", "5439"),
];
/// These ignore letter case, and show a name in lower case or as it was first typed.
const LOWER_CASE: [&str; 12] = [
    "sqlite",
    "sqlserver",
    "mssql",
    "redshift",
    "trino",
    "presto",
    "duckdb",
    "teradata",
    "databricks",
    "unitycatalog",
    "unity-catalog",
    "spark",
];
/// The schema of a name that has none.
const DEFAULT_SCHEMAS: [(&str, &str); 5] =
    [("postgresql", "public"), ("postgres", "public"), ("redshift", "public"), ("sqlserver", "dbo"), ("mssql", "dbo")];
/// These fold a name to upper case, and each engine spells it as its user did.
const UPPER_CASE: [&str; 3] = ["snowflake", "oracle", "db2"];
/// These have no schemas between a database and its tables.
const TWO_LEVELS: [&str; 8] =
    ["sqlite", "mysql", "mariadb", "clickhouse", "cassandra", "teradata", "oceanbase", "spark"];
/// The URLs of these may have a schema after the database.
const SCHEMA_IN_URL: [&str; 4] = ["snowflake", "trino", "presto", "bigquery"];
const DATABASE_OPTIONS: [&str; 5] = ["databasename", "database", "db", "service_name", "sid"];

/// The memo stores its JSON, and digests of its `Debug` text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Names {
    kind: String,
    host: String,
    database: String,
    /// With its schema, if it has one.
    table: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    /// In a memo of version 1.
    UrlAndName(String, String),
    Parts {
        kind: String,
        host: String,
        database: String,
        table: String,
    },
}

impl TryFrom<Stored> for Names {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        match stored {
            Stored::UrlAndName(url, name) => Self::of(&Location::parse(&url), &name).ok_or("no database's URL"),
            Stored::Parts { kind, host, database, table } => Ok(Self { kind, host, database, table }),
        }
    }
}

/// What a database's URL names.
struct Place {
    kind: String,
    host: String,
    /// The database, and perhaps a schema behind a `/`.
    path: Option<String>,
}

impl Place {
    fn of(url: &Location) -> Option<Self> {
        let kind = url.scheme();
        let host = url.host();
        if ["bigquery", "unity-catalog"].contains(&host) && kind.is_empty() {
            return Some(Self { kind: host.into(), host: host.into(), path: None });
        }
        if !url.has_authority() {
            return None;
        }
        let whole = format!("{host}{}", url.path().trim_end_matches('/'));
        let (host, path) = match kind.as_str() {
            // Its place is a file.
            "duckdb" | "sqlite" => (whole.as_str(), ""),
            // SQLAlchemy has the project in the place of a host.
            "bigquery" if whole != kind => (kind.as_str(), whole.as_str()),
            // `host:port:sid`.
            "oracle" if host.split(':').count() == 3 => host.rsplit_once(':')?,
            _ => (host, url.path().trim_matches('/')),
        };
        let path = if path.is_empty() { url.option(&DATABASE_OPTIONS) } else { Some(path) };
        Some(Self { host: host.into(), path: path.map(String::from), kind })
    }
}

impl Names {
    /// If the URL has no database, the name starts with it.
    pub fn of(url: &Location, name: &str) -> Option<Self> {
        let Place { kind, host, path } = Place::of(url)?;
        let Some(path) = path.as_deref() else { return Self::new(&kind, &host, name) };
        let (database, schema) = match path.split_once('/') {
            Some(database_and_schema) if SCHEMA_IN_URL.contains(&kind.as_str()) => database_and_schema,
            _ => (path, ""),
        };
        let name = if schema.is_empty() || name.contains('.') { name.into() } else { format!("{schema}.{name}") };
        if kind == "azurecosmos" {
            return Self::with_parts(
                &kind,
                &host,
                database.trim_start_matches("dbs/"),
                name.trim_start_matches("colls/"),
            );
        }
        Self::with_parts(&kind, &host, database, without_database(&kind, database, &name))
    }

    /// By OpenLineage's namespace, which may be any text, and its name.
    pub fn in_namespace(namespace: &str, name: &str) -> Option<Self> {
        match namespace.split_once("://").or(namespace.split_once(":/")) {
            Some(("azurecosmos", _)) => Self::of(&Location::parse(namespace), name),
            Some((scheme, place)) => {
                let place = place.split(['?', ';']).next()?.trim_end_matches('/');
                Self::new(&scheme.to_lowercase(), place, name)
            }
            None => Self::new(namespace.split(':').next()?, namespace, name),
        }
    }

    /// `path` starts with the database.
    fn new(kind: &str, host: &str, path: &str) -> Option<Self> {
        // dbt writes this for the database that Spark does not have.
        let path = path.strip_prefix("None.").unwrap_or(path);
        let separator = if kind == "azurekusto" { '/' } else { '.' };
        let (database, table) = path.split_once(separator)?;
        Self::with_parts(kind, host, database, table)
    }

    fn with_parts(kind: &str, host: &str, database: &str, table: &str) -> Option<Self> {
        if [kind, host, database, table].contains(&"") || host.starts_with(':') {
            return None;
        }
        // `public.orders` has no database, rather than no schema.
        let schema = DEFAULT_SCHEMAS.iter().find(|(known, schema)| *known == kind && *schema != database);
        let table = match schema {
            Some((_, schema)) if !table.contains('.') => format!("{schema}.{table}"),
            _ => table.into(),
        };
        Some(Self {
            kind: kind.into(),
            host: canonical_host(kind, host),
            database: folded(kind, database),
            table: folded(kind, &table),
        })
    }

    /// Another table of the same server.
    pub fn with_path(&self, path: &str) -> Option<Self> {
        let (database, table) = path.split_once('.')?;
        Self::with_parts(&self.kind, &self.host, database, table)
    }

    /// The scheme of its URL or namespace.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// As OpenLineage has it.
    pub fn namespace(&self) -> String {
        if self.kind == self.host { self.kind.clone() } else { format!("{}://{}", self.kind, self.host) }
    }

    /// `database.schema.table`.
    pub fn path(&self) -> String {
        format!("{}.{}", self.database, self.table)
    }

    pub fn short_name(&self) -> &str {
        self.table.rsplit('.').next().unwrap_or(&self.table)
    }

    pub fn qualified_table(&self) -> String {
        format!("{}@{}", self.path(), self.host)
    }

    pub fn column_name(&self, given: &str) -> String {
        folded(&self.kind, given.trim())
    }

    /// `name` is from [`Self::column_name`].
    pub fn qualified_column(&self, name: &str) -> String {
        format!("{}.{name}@{}", self.path(), self.host)
    }

    /// Adds the table's entity, with its database and its instance.
    pub fn add_table(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let Self { kind, host, database, .. } = self;
        let instance = graph.add(named("rdbms_instance", host, host).with_attribute("rdbms_type", kind))?;
        let db = named("rdbms_db", format!("{database}@{host}"), database);
        let db = graph.add(db.with_link("instance", &instance, "rdbms_instance_databases"))?;
        let table = named("rdbms_table", self.qualified_table(), self.short_name());
        graph.add(table.with_link("db", &db, "rdbms_db_tables"))
    }
}

/// One spelling for those that the vendor defines as equal.
pub fn canonical_host(kind: &str, host: &str) -> String {
    // Its place is a file.
    if ["duckdb", "sqlite"].contains(&kind) {
        return host.into();
    }
    let mut host = host.to_lowercase();
    if let Some((account, _)) = host.split_once(".snowflakecomputing.com") {
        return account.into();
    }
    if let Some((start, port)) = host.split_once(".redshift.amazonaws.com")
        && let [cluster, _, region] = start.split('.').collect::<Vec<_>>()[..]
        && kind == "redshift"
    {
        host = format!("{cluster}.{region}{port}");
    }
    match DEFAULT_PORTS.iter().find(|(known, _)| *known == kind) {
        Some((_, port)) if !host.contains(':') => format!("{host}:{port}"),
        _ => host,
    }
}

/// A table's name may repeat the database that its URL has.
fn without_database<'n>(kind: &str, database: &str, name: &'n str) -> &'n str {
    let levels = if TWO_LEVELS.contains(&kind) { 2 } else { 3 };
    let is_whole = name.split('.').count() >= levels;
    match name.split_once('.') {
        Some((first, rest)) if is_whole && first.eq_ignore_ascii_case(database) => rest,
        _ => name,
    }
}

/// The name in the letter case that this kind of database shows.
fn folded(kind: &str, name: &str) -> String {
    if UPPER_CASE.contains(&kind) {
        name.to_uppercase()
    } else if LOWER_CASE.contains(&kind) {
        name.to_lowercase()
    } else {
        name.into()
    }
}
