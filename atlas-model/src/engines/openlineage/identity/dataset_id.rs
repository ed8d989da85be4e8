//! Which Atlas entity a dataset is.

use serde::{Deserialize, Serialize};

use crate::build::graph::{Build, Context, Graph, bounded, name_of, named};
use crate::build::{Path, hive, rdbms};
use crate::{Error, ObjectId};

/// Its JSON is the key of a dataset in the memo. Digests of its `Debug` text are stored there too, so neither may change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DatasetId {
    /// `db.table`, in lower case, in the site's own metastore.
    Hive(String),
    /// Another metastore, catalog or warehouse folder, and `db.table` there.
    OtherHive(String, String),
    /// A Delta or Iceberg table that is in no catalog, by its URI.
    PathTable(String),
    Rdbms(rdbms::Names),
    Topic(String),
    /// A Kafka cluster that an alias names, and the topic there.
    OtherTopic(String, String),
    Path(String),
    /// The namespace, and the name.
    Unknown(String, String),
}

impl DatasetId {
    pub(crate) fn is_well_formed(&self) -> bool {
        match self {
            Self::Hive(name) | Self::OtherHive(_, name) => hive::Table::new(name).names().is_ok(),
            Self::Path(uri) | Self::PathTable(uri) => Path::new(uri).is_well_formed(),
            _ => true,
        }
    }

    pub(crate) fn is_hive(&self) -> bool {
        matches!(self, Self::Hive(_) | Self::OtherHive(..) | Self::PathTable(_))
    }

    pub(crate) fn is_table(&self) -> bool {
        self.is_hive() || matches!(self, Self::Rdbms(_))
    }

    /// Adds the dataset's entity and its parents, such as its database, but not its columns.
    pub(crate) fn add(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let entity = |id: ObjectId| named(&id.type_name, name_of(&id), self.short_name());
        match self {
            Self::Hive(name) => hive::Table::new(name).build(graph),
            Self::OtherHive(place, name) => {
                let (db_name, _) = hive::Table::new(name).names()?;
                let db = named("hive_db", format!("{db_name}@{place}"), &db_name).with_attribute("clusterName", place);
                let db = graph.add(db)?;
                graph.add(entity(self.id(graph.context)?).with_link("db", &db, "hive_table_db"))
            }
            Self::Rdbms(names) => names.add_table(graph),
            Self::Path(uri) => Path::new(uri).build(graph),
            Self::PathTable(_) => graph.add(entity(self.id(graph.context)?)),
            Self::Topic(name) | Self::OtherTopic(_, name) => {
                graph.add(entity(self.id(graph.context)?).with_attribute("topic", name).with_attribute("uri", name))
            }
            Self::Unknown(_, name) => graph.add(entity(self.id(graph.context)?).with_attribute("name", name)),
        }
    }

    pub(crate) fn id(&self, context: &Context) -> Result<ObjectId, Error> {
        let namespace = &context.namespace;
        let (type_name, name) = match self {
            Self::Hive(name) | Self::PathTable(name) => ("hive_table", format!("{name}@{namespace}")),
            Self::OtherHive(place, name) => ("hive_table", format!("{name}@{place}")),
            Self::Rdbms(names) => ("rdbms_table", names.qualified_table()),
            Self::Topic(name) => ("kafka_topic", format!("{}@{namespace}", name.to_lowercase())),
            Self::OtherTopic(cluster, name) => ("kafka_topic", format!("{}@{cluster}", name.to_lowercase())),
            Self::Unknown(place, name) => ("DataSet", bounded(format!("{place}/{name}@{namespace}"))),
            Self::Path(uri) => {
                let id = Path::new(uri).build(&mut Graph::new(context))?;
                return Ok(ObjectId::new(&id.type_name, name_of(&id)));
            }
        };
        Ok(ObjectId::new(type_name, &name))
    }

    /// The name that one of its columns has in Atlas, if it can have any.
    pub(crate) fn column_name(&self, name: &str) -> Option<String> {
        match self {
            Self::Rdbms(names) => Some(names.column_name(name)).filter(|name| !name.is_empty()),
            _ if self.is_hive() => hive::column_name(name).ok(),
            _ => None,
        }
    }

    /// `column` is from [`Self::column_name`].
    pub(crate) fn column_id(&self, column: &str, context: &Context) -> ObjectId {
        match self {
            Self::Rdbms(names) => ObjectId::new("rdbms_column", &names.qualified_column(column)),
            Self::OtherHive(place, table) => ObjectId::new("hive_column", &format!("{table}.{column}@{place}")),
            _ => ObjectId::new("hive_column", &format!("{}.{column}@{}", self.own_name(), context.namespace)),
        }
    }

    /// The qualified name without the site's namespace, for use in the qualified name of a process.
    pub(crate) fn label(&self, context: &Context) -> Result<String, Error> {
        let id = self.id(context)?;
        let qualified_name = name_of(&id);
        let suffix = format!("@{}", context.namespace);
        Ok(qualified_name.strip_suffix(&suffix).unwrap_or(qualified_name).into())
    }

    /// The parts of the name by which SQL knows it. Only a table in a catalog has any.
    pub(crate) fn parts(&self) -> Vec<String> {
        let name = match self {
            Self::Hive(name) | Self::OtherHive(_, name) => name.clone(),
            Self::Rdbms(names) => names.path(),
            _ => return Vec::new(),
        };
        name.split('.').map(String::from).collect()
    }

    /// For people: a table's own name, or the last part of a path.
    pub(crate) fn short_name(&self) -> &str {
        let name = self.own_name();
        match self {
            Self::Hive(_) | Self::OtherHive(..) => name.rsplit('.').next().unwrap_or(name),
            _ => name.rsplit('/').next().unwrap_or(name),
        }
    }

    fn own_name(&self) -> &str {
        match self {
            Self::Rdbms(names) => names.short_name(),
            Self::Hive(name) | Self::PathTable(name) | Self::Topic(name) | Self::Path(name) => name,
            Self::OtherHive(_, name) | Self::OtherTopic(_, name) | Self::Unknown(_, name) => name,
        }
    }

    /// Another table of the same server. The parts that `name` leaves out at its start are this one's.
    pub(crate) fn sibling(&self, name: &[String]) -> Option<Self> {
        let own_parts = self.parts();
        let shared_count = own_parts.len().checked_sub(name.len())?;
        let path = [own_parts.get(..shared_count)?, name].concat().join(".");
        let sibling = match self {
            Self::Hive(_) => Self::Hive(path.to_lowercase()),
            Self::OtherHive(place, _) => Self::OtherHive(place.clone(), path.to_lowercase()),
            Self::Rdbms(names) => Self::Rdbms(names.with_path(&path)?),
            _ => return None,
        };
        sibling.is_well_formed().then_some(sibling)
    }
}
