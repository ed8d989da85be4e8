//! What the Java side copies from Hive's objects. Both sides ship in one jar, so this is no public format.

use std::borrow::Cow;

use super::memory::ColumnName;
use crate::build::description::Read;
use crate::build::hive::{Database, Table};
use crate::json::{Json, Kind, Node};
use crate::location::Location;
use crate::{Error, Object, Value};

const UNKNOWN_FIELD: &str = "is not a field of a Hive report";

/// One statement, or one event of the metastore.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub(super) is_from_metastore: bool,
    pub(super) operation: String,
    /// The kind of an alter, as Hive has passed it to the metastore. Other engines pass none.
    pub(super) alter_kind: String,
    pub(super) text: String,
    pub(super) id: String,
    pub(super) user: String,
    pub(super) session: String,
    pub(super) started_ms: Option<i64>,
    pub(super) name_services: Object,
    pub(super) inputs: Vec<Subject>,
    pub(super) outputs: Vec<Subject>,
    pub(super) columns: Vec<Dependency>,
}

/// A table, a database, a path, or nothing that Atlas knows.
#[derive(Debug, Clone, Default)]
pub(super) struct Subject {
    pub(crate) key: String,
    /// For a subject without a table of its own, such as a partition: the key of the earlier subject that has its table.
    pub(crate) same_as: String,
    pub table: Option<Table>,
    pub(crate) storage: Object,
    pub(crate) database: Option<Database>,
    pub(crate) catalog: String,
    pub(crate) path: Location,
    pub(crate) write_type: String,
    pub(crate) is_indirect: bool,
    pub(crate) is_partition: bool,
    /// Whether Atlas has the table's definition, so that its name is enough.
    pub(crate) is_known: bool,
    /// Whether it was dropped or renamed while the statement ran.
    pub(crate) is_gone: bool,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Dependency {
    pub output: ColumnName,
    pub inputs: Vec<ColumnName>,
    pub kind: String,
    pub expression: String,
}

/// The members of an object, without those that are null.
fn members<'d, 'a>(node: Node<'d, 'a>) -> Result<impl Iterator<Item = (Cow<'a, str>, Node<'d, 'a>)>, Error> {
    Ok(node.require(Kind::Object)?.members().filter(|(_, value)| value.kind() != Kind::Null))
}

impl Read for Report {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let mut report = Self::default();
        for (key, value) in members(node)? {
            match &*key {
                "operation" => report.operation = Read::read(value)?,
                "alter_kind" => report.alter_kind = Read::read(value)?,
                "text" => report.text = Read::read(value)?,
                "id" => report.id = Read::read(value)?,
                "user" => report.user = Read::read(value)?,
                "session" => report.session = Read::read(value)?,
                "inputs" => report.inputs = Read::read(value)?,
                "outputs" => report.outputs = Read::read(value)?,
                "columns" => report.columns = Read::read(value)?,
                "hive" => report.is_from_metastore = value.text().as_deref() == Some("hive_metastore"),
                "started_ms" => report.started_ms = Some(Json::read(value)?),
                "name_services" => report.name_services = Json::read(value)?,
                _ => return Err(value.error(UNKNOWN_FIELD)),
            }
        }
        Ok(report)
    }
}

impl Read for Subject {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let mut subject = Self::default();
        for (key, value) in members(node)? {
            match &*key {
                "key" => subject.key = Read::read(value)?,
                "same_as" => subject.same_as = Read::read(value)?,
                "catalog" => subject.catalog = Read::read(value)?,
                "path" => subject.path = Read::read(value)?,
                "write_type" => subject.write_type = Read::read(value)?,
                "table" => subject.table = Some(Read::read(value)?),
                "database" => subject.database = Some(Read::read(value)?),
                "storage" => subject.storage = Json::read(value)?,
                "is_indirect" => subject.is_indirect = Json::read(value)?,
                "is_known" => subject.is_known = Json::read(value)?,
                "is_gone" => subject.is_gone = Json::read(value)?,
                "is_partition" => subject.is_partition = Json::read(value)?,
                _ => return Err(value.error(UNKNOWN_FIELD)),
            }
        }
        Ok(subject)
    }
}

impl Read for Dependency {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        let mut dependency = Self::default();
        for (key, value) in members(node)? {
            match &*key {
                "output" => dependency.output = Read::read(value)?,
                "inputs" => dependency.inputs = Read::read(value)?,
                "kind" => dependency.kind = Read::read(value)?,
                "expression" => dependency.expression = Read::read(value)?,
                _ => return Err(value.error(UNKNOWN_FIELD)),
            }
        }
        Ok(dependency)
    }
}

impl Read for ColumnName {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        match &<Vec<String> as Read>::read(node)?[..] {
            [table, column] => Ok((table.to_lowercase(), column.to_lowercase())),
            _ => Err(node.error("must be a table and a column")),
        }
    }
}

impl Subject {
    /// Hive's `db.table`, if the subject has a table.
    pub(crate) fn table_name(&self) -> Option<String> {
        self.table.as_ref().map(Table::path_in_hive)
    }
}

/// The tables among some subjects.
pub(super) fn tables_of(subjects: &[Subject]) -> impl Iterator<Item = &Table> {
    subjects.iter().filter_map(|subject| subject.table.as_ref())
}

impl Table {
    /// `db.table`, in lower case.
    pub(super) fn path_in_hive(&self) -> String {
        self.name.to_lowercase()
    }

    pub(super) fn is_view(&self) -> bool {
        self.extras.attributes.get("tableType").and_then(Value::as_str) == Some("VIRTUAL_VIEW")
    }

    pub(super) fn expanded_view_text(&self) -> Option<&str> {
        self.extras.attributes.get("viewExpandedText")?.as_str().filter(|text| !text.is_empty())
    }

    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        self.extras.attributes.get("parameters")?.get(name)?.as_str()
    }

    pub(super) fn is_temporary(&self) -> bool {
        self.extras.attributes.get("temporary") == Some(&Value::Bool(true))
    }

    /// Hive 4 turns a plain table into an external one, which has read nothing from its folder.
    pub(super) fn is_external(&self) -> bool {
        self.extras.attributes.get("tableType").and_then(Value::as_str) == Some("EXTERNAL_TABLE")
            && self.parameter("TRANSLATED_TO_EXTERNAL").is_none()
    }
}
