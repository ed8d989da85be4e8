//! The one entity that a dataset is.

use serde::{Deserialize, Serialize};

use crate::build::graph::{Build, Context, Graph, name_of, named};
use crate::build::{Item, Path, hive, kafka, rdbms};
use crate::{Error, ObjectId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// `db.table`, in lower case, in the site's own metastore.
    Hive(String),
    /// Another metastore, and `db.table` there.
    OtherHive(String, String),
    Rdbms(rdbms::Names),
    Topic(String),
    Path(String),
    /// The namespace, and the name.
    Unknown(String, String),
}

impl Target {
    pub fn is_well_formed(&self) -> bool {
        self.add(&mut Graph::new(&Context::new("", "", "", 0)), "").is_ok()
    }

    pub fn is_hive(&self) -> bool {
        matches!(self, Self::Hive(_) | Self::OtherHive(..))
    }

    /// With no list of columns, which would delete those that it leaves out.
    pub fn add(&self, graph: &mut Graph<'_>, location: &str) -> Result<ObjectId, Error> {
        match self {
            Self::Hive(name) => hive::Table::new(name).with_location(location).build(graph),
            Self::OtherHive(metastore, name) => {
                let (db, table) = hive::Table::new(name).names()?;
                let db = named("hive_db", format!("{db}@{metastore}"), &db).with_attribute("clusterName", metastore);
                let (db, table) = (graph.add(db), named("hive_table", format!("{name}@{metastore}"), &table));
                Ok(graph.add(table.with_link("db", &db, "hive_table_db")))
            }
            Self::Rdbms(names) => Ok(names.add_table(graph)),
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

    /// The name that one of its columns has in Atlas, if it can have any.
    pub fn column_name(&self, name: &str) -> Option<String> {
        match self {
            Self::Hive(_) | Self::OtherHive(..) => hive::column_name(name).ok(),
            Self::Rdbms(names) => Some(names.column_name(name)).filter(|name| !name.is_empty()),
            _ => None,
        }
    }

    /// `own` is its own id, and `name` is from [`Self::column_name`].
    pub fn column_id(&self, own: &ObjectId, name: &str) -> ObjectId {
        match (self, name_of(own).split_once('@').unwrap_or_default()) {
            (Self::Rdbms(names), _) => ObjectId::new("rdbms_column", &names.qualified_column(name)),
            (_, (table, cluster)) => ObjectId::new("hive_column", &format!("{table}.{name}@{cluster}")),
        }
    }

    /// For the qualified name of a process.
    pub fn label(&self, context: &Context) -> Result<String, Error> {
        let id = self.id(context)?;
        Ok(name_of(&id).strip_suffix(&format!("@{}", context.namespace)).unwrap_or(name_of(&id)).into())
    }

    /// The parts of a table's name, in lower case. Other datasets have none.
    pub fn parts(&self) -> Vec<String> {
        let name = match self {
            Self::Hive(name) | Self::OtherHive(_, name) => name.clone(),
            Self::Rdbms(names) => names.path().to_lowercase(),
            _ => return Vec::new(),
        };
        name.split('.').map(String::from).collect()
    }

    /// For people: a table's own name, or the last part of a path.
    pub fn short_name(&self) -> &str {
        match self {
            Self::Hive(name) | Self::OtherHive(_, name) => name.rsplit('.').next().unwrap_or(name),
            Self::Rdbms(names) => names.short_name(),
            Self::Topic(name) | Self::Path(name) | Self::Unknown(_, name) => name.rsplit('/').next().unwrap_or(name),
        }
    }

    /// Another table of the same server. The parts that `name` leaves out at its start are this one's.
    pub fn sibling(&self, name: &[String]) -> Option<Self> {
        let completed = |own: &str| {
            let own: Vec<_> = own.split('.').collect();
            let start = own.get(..own.len().checked_sub(name.len())?)?.iter().copied();
            Some(start.chain(name.iter().map(String::as_str)).collect::<Vec<_>>().join("."))
        };
        let sibling = match self {
            Self::Hive(own) => Self::Hive(completed(own)?),
            Self::OtherHive(metastore, own) => Self::OtherHive(metastore.clone(), completed(own)?),
            Self::Rdbms(names) => Self::Rdbms(names.with_path(&completed(&names.path())?)?),
            _ => return None,
        };
        Some(sibling).filter(Self::is_well_formed)
    }
}
