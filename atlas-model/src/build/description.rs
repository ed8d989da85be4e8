//! Any builder as one value, and its JSON form.

use std::str::FromStr;

use super::graph::{Build, Context, Graph, name_of};
use super::{Item, Job, Path, Reference, falcon, hbase, hive, kafka, rdbms, sqoop, storm};
use crate::error::quoted;
use crate::json::{Document, Json, Kind, Node};
use crate::location::Location;
use crate::sql::Dialect;
use crate::{EntityList, Error, Notification, ObjectId};

/// Any builder, or a rename or a drop. A hook emits it as one batch.
///
/// It is also read from JSON, such as `{"builder": "hive_table", "name": "sales.orders"}`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Description(pub(super) Box<Form>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Form {
    Builder(AnyBuilder),
    Drop(Description),
    Column { table: Description, name: String },
    RenameTable { table: hive::Table, to: String },
    RenameColumn { table: hive::Table, column: String, to: String },
}

/// A builder's field, from JSON.
pub trait Read: Sized {
    fn read(node: Node<'_, '_>) -> Result<Self, Error>;
}

/// Declares every kind of builder, with its `builder` key in JSON and with whether it is a data set.
macro_rules! builders {
    ($($variant:ident($builder:ty) = $key:literal, $is_data_set:literal;)+) => {
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub enum AnyBuilder {
            $($variant($builder),)+
        }

        $(impl From<$builder> for Description {
            fn from(builder: $builder) -> Self {
                Self(Box::new(Form::Builder(AnyBuilder::$variant(builder))))
            }
        }

        impl From<&$builder> for Description {
            fn from(builder: &$builder) -> Self {
                builder.clone().into()
            }
        })+

        impl AnyBuilder {
            fn read(key: Node<'_, '_>, node: Node<'_, '_>) -> Result<Self, Error> {
                match key.text().as_deref() {
                    $(Some($key) => Read::read(node).map(Self::$variant),)+
                    _ => Err(key.error(concat!("must be one of ", $($key, ", ",)+ "column, drop, rename_table or rename_column"))),
                }
            }

            fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
                match self {
                    $(Self::$variant(builder) => builder.build(graph),)+
                }
            }

            /// Whether it can be a process's input or output.
            fn is_data_set(&self) -> bool {
                match self {
                    $(Self::$variant(_) => $is_data_set,)+
                }
            }
        }
    };
}

builders! {
    Item(Item) = "item", true;
    Reference(Reference) = "reference", true;
    Job(Job) = "job", false;
    Path(Path) = "path", true;
    HiveDatabase(hive::Database) = "hive_database", false;
    HiveTable(hive::Table) = "hive_table", true;
    HiveQuery(hive::Query) = "hive_query", false;
    KafkaTopic(kafka::Topic) = "kafka_topic", true;
    RdbmsTable(rdbms::Table) = "rdbms_table", true;
    HbaseTable(hbase::Table) = "hbase_table", true;
    SqoopTransfer(sqoop::Transfer) = "sqoop_transfer", false;
    StormTopology(storm::Topology) = "storm_topology", false;
    FalconFeed(falcon::Feed) = "falcon_feed", true;
    FalconProcess(falcon::Process) = "falcon_process", false;
}

impl Description {
    /// Deletes what a builder names, with all that it owns. A Hive database does not own its tables.
    pub fn drop(builder: impl Into<Self>) -> Self {
        Self(Box::new(Form::Drop(builder.into())))
    }

    /// One of a Hive or `rdbms` table's columns, to [drop](Self::drop) or to find by its [`id`](Self::id).
    pub fn column(table: impl Into<Self>, name: impl Into<String>) -> Self {
        Self(Box::new(Form::Column { table: table.into(), name: name.into() }))
    }

    /// The type and the qualified name of its entity, for a client's calls. The namespace is the part after `@`.
    ///
    /// # Errors
    /// If a name is malformed, or it is a rename or a drop.
    pub fn id(&self, namespace: &str) -> Result<ObjectId, Error> {
        if let Form::Column { table, name } = &*self.0 {
            return table.column_id(name, namespace);
        }
        let context = Context::new(namespace, "", "", 0);
        let id = self.any_builder()?.build(&mut Graph::new(&context))?;
        Ok(ObjectId::new(&id.type_name, name_of(&id)))
    }

    fn column_id(&self, column: &str, namespace: &str) -> Result<ObjectId, Error> {
        if let Some(table) = self.as_hive_table() {
            let name = format!("{}.{}@{namespace}", table.path()?, hive::column_name(column)?);
            return Ok(ObjectId::new("hive_column", &name));
        }
        let table = self.as_rdbms_table().ok_or_else(|| Error::invalid("only a Hive or rdbms table has columns"))?;
        let names = table.names()?;
        Ok(ObjectId::new("rdbms_column", &names.qualified_column(&names.column_name(column))))
    }

    /// The entities of some builders, as one list for a client's `upsert_entities`.
    ///
    /// # Errors
    /// If a name is malformed, a part is missing, or one is a rename or a drop.
    pub fn entities(builders: &[Self], context: &Context) -> Result<EntityList, Error> {
        Self::build_all(builders, Graph::new(context).with_distant_guids())
    }

    fn build_all(builders: &[Self], mut graph: Graph<'_>) -> Result<EntityList, Error> {
        for builder in builders {
            if matches!(&*builder.0, Form::Builder(AnyBuilder::Reference(_)) | Form::Column { .. }) {
                let why = "a reference says nothing by itself; make it an input or an output, or drop it";
                return Err(Error::invalid(why));
            }
            let id = builder.any_builder()?.build(&mut graph)?;
            graph.put_on_top(&id);
        }
        Ok(graph.into_list())
    }

    /// The messages for it, in order.
    ///
    /// # Errors
    /// If a name is malformed, or a part is missing.
    pub fn notifications(&self, context: &Context) -> Result<Vec<Notification>, Error> {
        let notifications = match &*self.0 {
            Form::Builder(_) | Form::Column { .. } => {
                let mut messages = Vec::new();
                if let Some(table) = self.as_hive_table() {
                    messages.extend(table.clearing_partition_keys(context)?);
                }
                let entities = Self::build_all(std::slice::from_ref(self), Graph::new(context))?;
                messages.push(Notification::create(entities));
                messages
            }
            Form::Drop(dropped) => vec![Notification::delete([dropped.id(&context.namespace)?])],
            Form::RenameTable { table, to } => table.renaming(to, context)?,
            Form::RenameColumn { table, column, to } => table.renaming_column(column, to, context)?,
        };
        Ok(notifications.into_iter().map(|notification| notification.with_user(&context.user)).collect())
    }

    pub(super) fn build_data_set(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        if let Form::Column { .. } = &*self.0 {
            return self.id(&graph.context.namespace);
        }
        let builder = self.any_builder()?;
        let id = builder.build(graph)?;
        if !builder.is_data_set() {
            let why = format!("{} is no data set, so it cannot be an input or an output", quoted(name_of(&id)));
            return Err(Error::invalid(why));
        }
        Ok(id)
    }

    #[doc(hidden)]
    pub fn is_job(&self) -> bool {
        matches!(&*self.0, Form::Builder(AnyBuilder::Job(_)))
    }

    /// Whether it says what a table, a topic or a Hive database is.
    #[doc(hidden)]
    pub fn is_definition(&self) -> bool {
        use AnyBuilder::{HiveDatabase, HiveTable, KafkaTopic, RdbmsTable};
        matches!(&*self.0, Form::Builder(HiveDatabase(_) | HiveTable(_) | KafkaTopic(_) | RdbmsTable(_)))
    }

    pub(super) fn as_hive_table(&self) -> Option<&hive::Table> {
        if let Form::Builder(AnyBuilder::HiveTable(table)) = &*self.0 { Some(table) } else { None }
    }

    pub(crate) fn as_rdbms_table(&self) -> Option<&rdbms::Table> {
        if let Form::Builder(AnyBuilder::RdbmsTable(table)) = &*self.0 { Some(table) } else { None }
    }

    /// The dialect of the SQL that reads or writes it, if that follows from its kind.
    pub(super) fn dialect(&self) -> Option<Dialect> {
        match &*self.0 {
            Form::Builder(AnyBuilder::HiveTable(_)) => Some(Dialect::Hive),
            Form::Builder(AnyBuilder::RdbmsTable(table)) => Some(Dialect::named(table.names().ok()?.kind())),
            _ => None,
        }
    }

    fn any_builder(&self) -> Result<&AnyBuilder, Error> {
        let Form::Builder(builder) = &*self.0 else {
            return Err(Error::invalid("a rename or a drop cannot be part of another builder"));
        };
        Ok(builder)
    }
}

impl From<&Self> for Description {
    fn from(description: &Self) -> Self {
        description.clone()
    }
}

impl FromStr for Description {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self, Error> {
        Read::read(Document::parse(json.as_bytes())?.root())
    }
}

impl Read for Description {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        if let Some(uri) = node.text() {
            // A database's URL is no path, and may hold a password.
            let is_uri =
                (uri.contains(":/") || uri.starts_with('/')) && !uri.contains('?') && !uri.starts_with("jdbc:");
            if !is_uri {
                return Err(node.error("must be a builder, or a path's URI"));
            }
            return Ok(Path::new(uri).into());
        }
        node.require_few_values()?;
        let field = |name| node.require(Kind::Object)?.field(name).ok_or_else(|| node.missing(name));
        let table = || Read::read(field("table")?);
        let text = |name| Read::read(field(name)?);
        let kind = field("builder")?;
        let form = match kind.text().as_deref() {
            Some("drop") => Form::Drop(Read::read(field("of")?)?),
            Some("column") => Form::Column { table: Read::read(field("of")?)?, name: text("name")? },
            Some("rename_table") => Form::RenameTable { table: table()?, to: text("to")? },
            Some("rename_column") => Form::RenameColumn { table: table()?, column: text("column")?, to: text("to")? },
            _ => Form::Builder(AnyBuilder::read(kind, node)?),
        };
        Ok(Self(Box::new(form)))
    }
}

impl Read for String {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        Json::read(node)
    }
}

impl Read for Location {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        <String as Read>::read(node).map(Self::from)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        node.require(Kind::Array)?.items().map(T::read).collect()
    }
}
