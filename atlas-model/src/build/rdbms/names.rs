//! The names of a table and of what it is in, for the builder and the OpenLineage mapper alike.

use serde::{Deserialize, Serialize};

use crate::ObjectId;
use crate::build::graph::{Graph, named};
use crate::build::url::skip_odd_login;

const DEFAULT_PORTS: [(&str, &str); 6] = [
    ("postgresql", "5432"),
    ("postgres", "5432"),
    ("mysql", "3306"),
    ("mariadb", "3306"),
    ("sqlserver", "1433"),
    ("oracle", "1521"),
];
/// These fold a name to upper case, and each engine spells it as its user did.
const UPPER_CASE: [&str; 3] = ["snowflake", "oracle", "db2"];
/// These have no schemas between a database and its tables.
const TWO_LEVELS: [&str; 7] = ["mysql", "mariadb", "clickhouse", "cassandra", "teradata", "oceanbase", "spark"];
/// The URLs of these may have a schema after the database.
const SCHEMA_IN_URL: [&str; 4] = ["snowflake", "trino", "presto", "bigquery"];
const DATABASE_OPTIONS: [&str; 3] = ["databasename", "database", "db"];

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
            Stored::UrlAndName(url, name) => Self::of(&url, &name).ok_or("no database's URL"),
            Stored::Parts { kind, host, database, table } => Ok(Self { kind, host, database, table }),
        }
    }
}

impl Names {
    /// If the URL has no database, the name starts with it.
    pub fn of(url: &str, name: &str) -> Option<Self> {
        let url = url.trim().trim_start_matches("jdbc:");
        let (scheme, rest) =
            url.split_once("://").or(["bigquery", "unity-catalog"].contains(&url).then_some((url, url)))?;
        let (kind, rest) = (scheme.split([':', '+']).next()?, skip_odd_login(scheme, rest));
        let (place, options) = rest.split_once(['?', ';']).unwrap_or((rest, ""));
        let place = place.rsplit('@').next()?.trim_end_matches('/');
        let (host, path) = match kind {
            // Its place is a file.
            "duckdb" => (place, ""),
            // SQLAlchemy has the project in the place of a host.
            "bigquery" if place != kind => (kind, place),
            _ => place.split_once('/').unwrap_or((place, "")),
        };
        // Teradata's options stand in the place of a path, and Db2's follow a colon.
        let (path, more_options) = match path.split_once('=') {
            Some((start, _)) => path.split_once(':').filter(|_| start.contains(':')).unwrap_or(("", path)),
            None => (path, ""),
        };
        let in_options = || {
            let pairs = [more_options, options].into_iter().flat_map(|it| it.split([';', '&', ',']));
            let mut pairs = pairs.filter_map(|option| option.split_once('='));
            pairs.find(|(key, _)| DATABASE_OPTIONS.contains(&key.to_lowercase().as_str())).map(|(_, value)| value)
        };
        let host = host.trim_end_matches(".snowflakecomputing.com");
        let Some(path) = Some(path).filter(|path| !path.is_empty()).or_else(in_options) else {
            return Self::new(kind, host, name);
        };
        let (database, schema) = path.split_once('/').filter(|_| SCHEMA_IN_URL.contains(&kind)).unwrap_or((path, ""));
        let name = if schema.is_empty() || name.contains('.') { name.into() } else { format!("{schema}.{name}") };
        let name = name.as_str();
        let levels = if TWO_LEVELS.contains(&kind) { 2 } else { 3 };
        let is_doubled =
            |(first, _): &(&str, &str)| first.eq_ignore_ascii_case(database) && name.split('.').count() >= levels;
        let (database, table) = match kind {
            "azurecosmos" => (database.trim_start_matches("dbs/"), name.trim_start_matches("colls/")),
            _ => (database, name.split_once('.').filter(is_doubled).map_or(name, |(_, rest)| rest)),
        };
        Self::with_parts(kind, host, database, table)
    }

    /// By OpenLineage's namespace, which may be any text, and its name.
    pub fn in_namespace(namespace: &str, name: &str) -> Option<Self> {
        match namespace.split_once("://").or(namespace.split_once(":/")) {
            Some(("azurecosmos", _)) => Self::of(namespace, name),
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
        let (database, table) = path.split_once(if kind == "azurekusto" { '/' } else { '.' })?;
        Self::with_parts(kind, host, database, table)
    }

    fn with_parts(kind: &str, host: &str, database: &str, table: &str) -> Option<Self> {
        let port = DEFAULT_PORTS.iter().find(|(known, _)| *known == kind && !host.contains(':'));
        let is_whole = ![kind, host, database, table].contains(&"") && !host.starts_with(':');
        let host = port.map_or(host.into(), |(_, port)| format!("{host}:{port}"));
        let host = if kind == "duckdb" { host } else { host.to_lowercase() };
        let [database, table] = [database, table].map(|name| folded(kind, name));
        is_whole.then(|| Self { kind: kind.into(), host, database, table })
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

    /// With its database and its instance.
    pub fn add_table(&self, graph: &mut Graph<'_>) -> ObjectId {
        let Self { kind, host, database, .. } = self;
        let instance = graph.add(named("rdbms_instance", host, host).with_attribute("rdbms_type", kind));
        let db = named("rdbms_db", format!("{database}@{host}"), database);
        let db = graph.add(db.with_link("instance", &instance, "rdbms_instance_databases"));
        graph.add(named("rdbms_table", self.qualified_table(), self.short_name()).with_link(
            "db",
            &db,
            "rdbms_db_tables",
        ))
    }
}

fn folded(kind: &str, name: &str) -> String {
    if UPPER_CASE.contains(&kind) { name.to_uppercase() } else { name.into() }
}
