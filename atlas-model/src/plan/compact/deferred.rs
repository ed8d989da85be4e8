//! Renames and drops of tables that a run does not touch. They go after it as they are, and so need not end it.

use super::Message;
use crate::json::Kind;
use crate::notification::Type;
use crate::plan::view::View;

/// There is a limit because each deferred event is compared with every name of the run.
const MAX_EVENTS: usize = 64;

#[derive(Default)]
pub(crate) struct Deferred {
    changes: Vec<TableChange>,
    pub messages: Vec<Message>,
}

/// A delete, or a partial update that sets no link.
pub(crate) struct TableChange {
    /// Its entity's qualified name, and any new one.
    names: Vec<String>,
    /// The table of each name, up to the `@`. The names of a table's columns and of Hive's processes contain that text.
    tables: Vec<String>,
    is_delete: bool,
}

impl TableChange {
    pub(crate) fn read(view: &View<'_, '_>) -> Option<Self> {
        let [id] = &view.ids[..] else { return None };
        let has_other_ids = id.unique_attributes?.values().nth(1).is_some();
        if id.guid.is_some() || has_other_ids {
            return None;
        }
        let mut names = vec![id.qualified_name()?.into_owned()];
        if view.kind == Type::PartialUpdate {
            let [changes] = &view.entities[..] else { return None };
            let mut values = changes.attributes().flat_map(|(_, value)| value.items().chain([value]));
            let sets_link = view.links_of(changes).iter().any(|link| !link.is_among_attributes);
            if sets_link || values.any(|value| value.kind() == Kind::Object) {
                return None;
            }
            names.extend(changes.name.as_deref().map(String::from));
        }
        let type_name = id.type_name?.text()?;
        let tables = names.iter().map(|name| table_of(&type_name, name).map(String::from)).collect::<Option<_>>()?;
        Some(Self { names, tables, is_delete: view.kind == Type::Delete })
    }

    pub(crate) fn touches(&self, name: &str) -> bool {
        self.tables.iter().any(|table| name.contains(table))
    }

    /// Whether repeating both could differ from repeating each. The steps of one rename share a table, but no name.
    fn conflicts_with(&self, other: &Self) -> bool {
        if self.is_delete || other.is_delete {
            other.names.iter().any(|name| self.touches(name)) || self.names.iter().any(|name| other.touches(name))
        } else {
            other.names.iter().any(|name| self.names.contains(name))
        }
    }
}

/// The name, up to its `@`, of the table that an entity is or belongs to.
fn table_of<'n>(type_name: &str, qualified_name: &'n str) -> Option<&'n str> {
    let (path, _) = qualified_name.split_once('@')?;
    match type_name {
        "hive_table" | "hive_storagedesc" | "rdbms_table" => Some(path),
        "hive_column" | "rdbms_column" => path.rsplit_once('.').map(|(table, _)| table),
        _ => None,
    }
}

impl Deferred {
    pub(crate) fn is_full(&self) -> bool {
        self.changes.len() >= MAX_EVENTS
    }

    pub(crate) fn conflicts_with(&self, change: &TableChange) -> bool {
        self.changes.iter().any(|earlier| earlier.conflicts_with(change))
    }

    pub(crate) fn touches(&self, name: &str) -> bool {
        self.changes.iter().any(|change| change.touches(name))
    }

    pub(crate) fn add(&mut self, change: TableChange, message: Message) {
        self.changes.push(change);
        self.messages.push(message);
    }
}
