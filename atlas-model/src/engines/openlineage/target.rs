//! From OpenLineage's names for a dataset to the one entity that it is.

use serde::{Deserialize, Serialize};

use super::event::Name;
use crate::build::graph::{Build, Context, Graph, name_of};
use crate::build::{Item, Path, hive, kafka, rdbms};
use crate::{Error, ObjectId};

const STORES: [&str; 13] =
    ["file", "hdfs", "viewfs", "s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs", "ofs", "o3fs"];
const DATABASES: [&str; 13] = [
    "postgres",
    "postgresql",
    "mysql",
    "mariadb",
    "sqlserver",
    "mssql",
    "oracle",
    "redshift",
    "snowflake",
    "db2",
    "teradata",
    "cassandra",
    "oceanbase",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Target {
    /// `db.table`, in lower case.
    Hive(String),
    /// The database's URL, and the table.
    Rdbms(String, String),
    Topic(String),
    Path(String),
    /// The namespace, and the name.
    Unknown(String, String),
}

impl Target {
    /// An alias is a namespace, a scheme such as `s3://`, or a namespace with the first part of the names in it, as
    /// in `trino://host:8080/iceberg`; and then what stands for that.
    pub fn of(Name { namespace, name }: &Name, aliases: &[(String, String)]) -> Self {
        let (namespace, name) = (namespace.trim(), name.trim());
        let aliased = aliases.iter().find_map(|(from, to)| match namespace.strip_prefix(from.as_str()) {
            Some(rest) if rest.is_empty() || from.ends_with("://") => Some((format!("{to}{rest}"), name)),
            _ => name
                .split_once('.')
                .filter(|(first, _)| *from == format!("{namespace}/{first}"))
                .map(|(_, rest)| (to.clone(), rest)),
        });
        let (namespace, name) = aliased.unwrap_or((namespace.into(), name));
        let scheme = namespace.split(':').next().unwrap_or_default().to_lowercase();
        // These fold a name to upper case, and each engine spells it as its user did.
        let name =
            &if ["snowflake", "oracle", "db2"].contains(&scheme.as_str()) { name.to_uppercase() } else { name.into() };
        let known = match scheme.as_str() {
            "hive" => Some(Self::hive(name)),
            "trino" | "presto" => name.strip_prefix("hive.").map(Self::hive),
            "awsathena" => Some(Self::hive(name)),
            "arn" if namespace.starts_with("arn:aws:glue") => Some(Self::hive(name)),
            "kafka" => Some(Self::Topic(name.into())),
            _ if STORES.contains(&scheme.as_str()) => {
                let start = if namespace.contains(':') { namespace.clone() } else { format!("{namespace}:") };
                Some(Self::Path(format!("{}/{}", start.trim_end_matches('/'), name.trim_matches('/'))))
            }
            _ if DATABASES.contains(&scheme.as_str()) => name
                .split_once('.')
                .map(|(db, table)| Self::Rdbms(format!("{}/{db}", namespace.trim_end_matches('/')), table.into())),
            _ => None,
        };
        known
            .filter(Self::is_well_formed)
            .unwrap_or_else(|| Self::Unknown(crate::build::sqoop::without_login(&namespace), name.into()))
    }

    /// Without the catalog, which Atlas's names lack. Glue writes `table/db/name`.
    pub fn hive(name: &str) -> Self {
        let name = name
            .strip_prefix("table/")
            .map_or(name.into(), |rest| rest.replace('/', "."))
            .replace(['`', '"'], "")
            .to_lowercase();
        let mut parts = name.rsplit('.');
        let table = parts.next().unwrap_or_default();
        Self::Hive(format!("{}.{table}", parts.next().unwrap_or("default")))
    }

    pub fn is_well_formed(&self) -> bool {
        self.add(&mut Graph::new(&Context::new("", "", "", 0)), "").is_ok()
    }

    /// With no list of columns, which would delete those that it leaves out.
    pub fn add(&self, graph: &mut Graph<'_>, location: &str) -> Result<ObjectId, Error> {
        match self {
            Self::Hive(name) => hive::Table::new(name).with_location(location).build(graph),
            Self::Rdbms(url, name) => rdbms::Table::new(url, name).build(graph),
            Self::Topic(name) => kafka::Topic::new(name).build(graph),
            Self::Path(uri) => Path::new(uri).build(graph),
            Self::Unknown(namespace, name) => {
                Item::new("DataSet", format!("{namespace}/{name}")).with_attribute("name", name).build(graph)
            }
        }
    }

    pub fn id(&self, context: &Context) -> Result<ObjectId, Error> {
        self.add(&mut Graph::new(context), "").map(|id| ObjectId::new(&id.type_name, name_of(&id)))
    }

    /// The type, the qualified name and the name of one of its columns, if it can have any.
    pub fn column(&self, own: &ObjectId, name: &str) -> Option<(&'static str, String, String)> {
        let (type_name, name, (table, place)) = match self {
            Self::Hive(_) => ("hive_column", hive::column_name(name).ok()?, name_of(own).split_once('@')?),
            Self::Rdbms(..) => ("rdbms_column", name.trim().into(), name_of(own).rsplit_once('@')?),
            _ => return None,
        };
        Some((type_name, format!("{table}.{name}@{place}"), name))
    }

    /// For the name of a process.
    pub fn label(&self, context: &Context) -> Result<String, Error> {
        let id = self.id(context)?;
        Ok(name_of(&id).strip_suffix(&format!("@{}", context.namespace)).unwrap_or(name_of(&id)).into())
    }
}
