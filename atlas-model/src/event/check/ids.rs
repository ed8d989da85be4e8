//! Ids that name an entity by its unique attributes.

use std::borrow::Cow;

use crate::Error;
use crate::error::quoted;
use crate::json::{Kind, Node};
use crate::reference::{QUALIFIED_NAME, Reference};

/// Stock types that are known to have no unique attribute but `qualifiedName`.
const NAMED_ONLY: [&str; 9] = [
    "hive_db",
    "hive_table",
    "hive_column",
    "hive_storagedesc",
    "hive_process",
    "hive_process_execution",
    "hive_column_lineage",
    "hive_db_ddl",
    "hive_table_ddl",
];
/// A name that is within this many edits of `qualifiedName` is taken for a misspelling of it.
const MAX_TYPOS: usize = 3;
const MAX_COMPARED_CHARS: usize = 32;
const ARBITRARY_MATCH: &str = "Atlas would match an arbitrary entity of that type";

/// Checks an id that Atlas resolves by type and unique attributes.
pub fn lookup_by_name(id: &Reference<'_, '_>) -> Result<(), Error> {
    let type_name = required_text(id.node, id.type_name, "typeName")?;
    let ids = id.unique_attributes.ok_or_else(|| no_unique_attributes(id.node))?;
    if ids.require(Kind::Object)?.field(QUALIFIED_NAME).is_some() {
        return Ok(());
    }
    let mut given = ids.members().filter(|(_, value)| value.kind() != Kind::Null).peekable();
    if given.peek().is_none() {
        return Err(ids.error(format!("holds no value; give {QUALIFIED_NAME}")));
    }
    given.try_for_each(|(key, value)| unique_attribute(&type_name, &key, value))
}

/// Checks the name in an id that Atlas resolves by guid.
pub fn spelling(id: &Reference<'_, '_>) -> Result<(), Error> {
    match id.unique_attributes {
        Some(ids) if ids.field(QUALIFIED_NAME).is_none() => {
            ids.members().try_for_each(|(key, value)| unique_attribute("", &key, value))
        }
        _ => Ok(()),
    }
}

/// Checks the name of a unique attribute that is given in place of `qualifiedName`.
pub fn unique_attribute(type_name: &str, name: &str, at: Node<'_, '_>) -> Result<(), Error> {
    let letters: String = name.chars().filter(|c| c.is_alphanumeric()).take(MAX_COMPARED_CHARS).collect();
    let distance = strsim::osa_distance(&letters.to_lowercase(), "qualifiedname");
    let fault = if distance <= MAX_TYPOS && name != QUALIFIED_NAME {
        format!("misspells {QUALIFIED_NAME}")
    } else if NAMED_ONLY.contains(&type_name) {
        format!("is not unique in a {type_name}, as {QUALIFIED_NAME} is")
    } else {
        return Ok(());
    };
    Err(at.error(format!("{} {fault}; {ARBITRARY_MATCH}", quoted(name))))
}

#[cold]
pub fn no_unique_attributes(id: Node<'_, '_>) -> Error {
    let form = r#"{"typeName": ..., "uniqueAttributes": {"qualifiedName": ...}}"#;
    match id.fields([QUALIFIED_NAME, "attributes"]) {
        [None, None] => id.missing("uniqueAttributes"),
        [Some(_), _] => id.error(format!("has no guid, and its name is not under uniqueAttributes; write {form}")),
        [None, Some(_)] => {
            id.error(format!("is a whole entity, where Atlas takes only a reference: a guid, or {form}"))
        }
    }
}

pub fn required_text<'a>(object: Node<'_, 'a>, field: Option<Node<'_, 'a>>, name: &str) -> Result<Cow<'a, str>, Error> {
    let field = field.ok_or_else(|| object.missing(name))?;
    field.text().filter(|text| !text.trim().is_empty()).ok_or_else(|| field.error("must be text, and not empty"))
}
