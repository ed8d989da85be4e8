//! What is sure of Atlas's stock types without a server's definitions: the type of an attribute, which no update of a type
//! can change. Whether it is mandatory, an enum's values and all other types may differ from site to site.

use super::types::ValueType;
use crate::Error;
use crate::event::reached_guids;
use crate::json::{Kind, Node, Parsed};
use crate::notification::Type;

/// Checks a bare notification.
///
/// # Errors
/// If Atlas would surely discard it.
pub fn check_against_stock_types(json: &Parsed<'_>) -> Result<(), Error> {
    let Ok(root) = json.root() else { return Ok(()) };
    let Ok(kind) = Type::of(root) else { return Ok(()) };
    let body = match kind {
        Type::Create | Type::FullUpdate => root.field("entities"),
        Type::PartialUpdate => root.field("entity"),
        _ => None,
    };
    let Some(body) = body else { return Ok(()) };
    let [list, single, referred] = body.fields(["entities", "entity", "referredEntities"]);
    let is_partial = kind == Type::PartialUpdate;
    let changes = if is_partial { single } else { None };
    let top_level = || list.into_iter().flat_map(Node::items).chain(changes);
    for entity in top_level() {
        check_entity(entity, is_partial)?;
    }
    let Some(referred) = referred else { return Ok(()) };
    if referred.values().all(|entity| check_entity(entity, is_partial).is_ok()) {
        return Ok(());
    }
    // Atlas ignores a referred entity that nothing reaches.
    let reached = reached_guids(top_level(), referred);
    for (guid, entity) in referred.members() {
        if reached.contains(&guid) {
            check_entity(entity, is_partial)?;
        }
    }
    Ok(())
}

fn check_entity(entity: Node<'_, '_>, is_partial: bool) -> Result<(), Error> {
    let [Some(type_name), Some(attributes)] = entity.fields(["typeName", "attributes"]) else { return Ok(()) };
    let type_name = type_name.text().unwrap_or_default();
    for (name, value) in attributes.members().filter(|(_, value)| value.kind() != Kind::Null) {
        let wanted = match value_type(&type_name, &name) {
            // A partial update's collections are not validated.
            Some(ValueType::List(_) | ValueType::Map(_)) if is_partial => None,
            Some(ValueType::List(_)) => (value.kind() != Kind::Array).then(|| "a list".into()),
            Some(ValueType::Map(_)) => (value.kind() != Kind::Object).then(|| "an object".into()),
            Some(primitive) => primitive.wanted_instead_of(value),
            None => None,
        };
        if let Some(wanted) = wanted {
            return Err(value.error(format!("must be {wanted}, in a {type_name}")));
        }
    }
    Ok(())
}

/// The type of an attribute that is no text, in one of the types that the builders make.
fn value_type(type_name: &str, attribute: &str) -> Option<ValueType> {
    let text = || Box::new(ValueType::Text);
    Some(match (attribute, type_name) {
        ("createTime", "hive_table" | "rdbms_table" | "hbase_table" | "fs_path" | "hdfs_path")
        | ("lastAccessTime", "hive_table")
        | ("modifiedTime", "fs_path" | "hdfs_path")
        | ("execTime", "hive_table_ddl" | "hive_db_ddl")
        | ("startTime" | "endTime", "hive_process" | "hive_process_execution" | "sqoop_process" | "storm_topology") => {
            ValueType::Date
        }
        ("retention", "hive_table")
        | ("position", "hive_column")
        | ("numBuckets", "hive_storagedesc")
        | ("partitionCount", "kafka_topic")
        | ("port", "rdbms_instance")
        | ("length", "rdbms_column") => ValueType::Integer(32),
        ("fileSize", "fs_path" | "hdfs_path") => ValueType::Integer(64),
        ("temporary", "hive_table")
        | ("compressed" | "storedAsSubDirectories", "hive_storagedesc")
        | ("isFile", "fs_path" | "hdfs_path")
        | ("isNullable" | "isPrimaryKey", "rdbms_column") => ValueType::Boolean,
        ("aliases", "hive_table")
        | ("bucketCols" | "sortCols", "hive_storagedesc")
        | ("recentQueries", "hive_process") => ValueType::List(text()),
        ("parameters", "hive_db" | "hive_table" | "hive_storagedesc" | "hbase_table")
        | ("commandlineOpts", "sqoop_process")
        | ("conf", "storm_topology" | "storm_spout" | "storm_bolt")
        | ("tags", "falcon_cluster" | "falcon_feed" | "falcon_process") => ValueType::Map(text()),
        _ => return None,
    })
}
