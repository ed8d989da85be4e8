//! Renames and drops of tables that a run does not touch. They go after it as they are, and so need not end it.

use super::Message;
use crate::reference::QUALIFIED_NAME;
use crate::{Notification, ObjectId, Value};

/// Each is compared with every name of the run.
const MAX_EVENTS: usize = 64;

#[derive(Default)]
pub struct Deferred {
    changes: Vec<Change>,
    pub messages: Vec<Message>,
}

/// A delete, or a partial update that sets no link.
pub struct Change {
    /// Its entity's qualified name, and any new one.
    names: Vec<String>,
    /// The tables of those, up to the `@`. The names of a table's columns and of Hive's processes contain that.
    tables: Vec<String>,
    is_delete: bool,
}

impl Change {
    pub fn read(json: &[u8]) -> Option<Self> {
        let name_of = |id: &ObjectId| {
            let name = id.unique_attributes.get(QUALIFIED_NAME).filter(|_| id.unique_attributes.len() == 1);
            Some(name?.as_str()?.to_owned()).filter(|_| id.guid.is_none())
        };
        let (id, new_name, is_delete) = match str::from_utf8(json).ok()?.parse().ok()? {
            Notification::Delete(delete) => {
                (<[ObjectId; 1]>::try_from(delete.entities).ok().map(|[id]| id)?, None, true)
            }
            Notification::PartialUpdate(update) => {
                let entity = &update.entity.entity;
                let mut values =
                    entity.attributes.values().flat_map(|it| it.as_array().unwrap_or(std::slice::from_ref(it)));
                let may_link = values.any(|value| matches!(value, Value::Object(_)))
                    || !entity.relationship_attributes.is_empty()
                    || !update.entity.referred_entities.is_empty();
                (
                    Some(update.entity_id.clone()).filter(|_| !may_link)?,
                    entity.qualified_name().map(String::from),
                    false,
                )
            }
            _ => return None,
        };
        let names: Vec<_> = [name_of(&id)?].into_iter().chain(new_name).collect();
        let table_of = |name: &String| match (id.type_name.as_str(), name.split_once('@')?.0) {
            ("hive_table" | "hive_storagedesc" | "rdbms_table", table) => Some(table.to_owned()),
            ("hive_column" | "rdbms_column", column) => Some(column.rsplit_once('.')?.0.to_owned()),
            _ => None,
        };
        Some(Self { tables: names.iter().map(table_of).collect::<Option<_>>()?, names, is_delete })
    }

    pub fn touches(&self, name: &str) -> bool {
        self.tables.iter().any(|table| name.contains(table))
    }

    /// Whether repeating both could differ from repeating each. The steps of one rename share a table, but no name.
    fn conflicts_with(&self, other: &Self) -> bool {
        match self.is_delete || other.is_delete {
            true => {
                other.names.iter().any(|name| self.touches(name)) || self.names.iter().any(|name| other.touches(name))
            }
            false => other.names.iter().any(|name| self.names.contains(name)),
        }
    }
}

impl Deferred {
    pub fn is_full(&self) -> bool {
        self.changes.len() >= MAX_EVENTS
    }

    pub fn conflicts_with(&self, change: &Change) -> bool {
        self.changes.iter().any(|earlier| earlier.conflicts_with(change))
    }

    pub fn touches(&self, name: &str) -> bool {
        self.changes.iter().any(|change| change.touches(name))
    }

    pub fn add(&mut self, change: Change, message: Message) {
        self.changes.push(change);
        self.messages.push(message);
    }
}
