//! What a notification touches, for deciding which ones may be unconfirmed together.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::json::{Document, Kind, Node};
use crate::notification::Type;
use crate::reference::{QUALIFIED_NAME, Reference, is_temporary};

/// Atlas does not de-duplicate. One notification repeated alone is harmless, and so is a repeated
/// run of notifications that do not conflict. Entities are known here by a hash of their name: a
/// collision costs a needless wait, never a missed one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Footprint {
    /// Conflicts with everything: a delete, a partial update, a V1 message, or a write by assigned
    /// guid, which can be a rename.
    Alone,
    /// Conflicts with a notification that writes an entity in either list.
    Entities {
        /// Top-level entities, and referred ones that bring a list of children.
        writes: Vec<u64>,
        /// What a top-level entity points at singly, as a column does at its table. A repeated
        /// write of that parent would delete the child.
        parents: Vec<u64>,
    },
}

impl Footprint {
    /// The footprint of a bare notification. One that cannot be read goes alone.
    pub fn of(notification: &[u8]) -> Self {
        let document = Document::parse(notification).ok();
        document.and_then(|document| Self::of_upsert(document.root())).unwrap_or(Self::Alone)
    }

    fn of_upsert(root: Node<'_, '_>) -> Option<Self> {
        if !matches!(Type::of(root), Ok(Type::Create | Type::FullUpdate)) {
            return None;
        }
        let [top_level, referred] = root.field("entities")?.fields(["entities", "referredEntities"]);
        let (mut writes, mut parents) = (Vec::new(), Vec::new());
        let mut referred_names = HashMap::new();
        for (guid, entity) in referred.into_iter().flat_map(Node::members) {
            let (name, links) = describe(entity)?;
            referred_names.insert(guid, name);
            if links.into_iter().any(|link| link.kind() == Kind::Array) {
                writes.push(name);
            }
        }
        for entity in top_level?.items() {
            let (name, links) = describe(entity)?;
            writes.push(name);
            for link in links.filter(|link| link.kind() == Kind::Object).map(Reference::new) {
                match link.guid.and_then(Node::text) {
                    Some(guid) if is_temporary(&guid) => parents.extend(referred_names.get(&guid)),
                    _ => parents.push(hash(&link.qualified_name()?)),
                }
            }
        }
        Some(Self::Entities { writes, parents })
    }
}

/// An entity's name and its links to others, or `None` if it has an assigned guid.
fn describe<'d, 'a>(entity: Node<'d, 'a>) -> Option<(u64, impl Iterator<Item = Node<'d, 'a>>)> {
    let [guid, type_name, attributes, relationships] =
        entity.fields(["guid", "typeName", "attributes", "relationshipAttributes"]);
    if guid.and_then(Node::text).is_some_and(|guid| !is_temporary(&guid)) {
        return None;
    }
    // Without a qualified name, any two entities of one type may be the same.
    let name = attributes.and_then(|attributes| attributes.field(QUALIFIED_NAME)).or(type_name)?;
    let is_link = |value: &Node<'_, '_>| {
        // An empty list can be a list of children, all of which it deletes.
        let is_empty_list = value.kind() == Kind::Array && value.items().next().is_none();
        is_empty_list || Reference::among_attributes(value.items().next().unwrap_or(*value)).is_some()
    };
    let links = attributes.into_iter().flat_map(Node::values).filter(is_link);
    Some((hash(&name.text()?), links.chain(relationships.into_iter().flat_map(Node::values))))
}

fn hash(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Entity, EntityList, Notification, ObjectId};

    fn named(type_name: &str, name: &str) -> Entity {
        Entity::new(type_name).with_attribute(QUALIFIED_NAME, name)
    }

    fn footprint(notification: Notification) -> Footprint {
        Footprint::of(notification.to_string().as_bytes())
    }

    #[test]
    fn deletes_renames_old_messages_and_assigned_guids_go_alone() {
        let id = ObjectId::new("hive_table", "a");
        let mut by_guid = named("hive_table", "b");
        by_guid.guid = Some("5f0c3a5e".into());
        for notification in [
            Notification::delete([id.clone()]),
            Notification::partial_update(id, named("hive_table", "b")),
            Notification::create([by_guid]),
            r#"{"type":"ENTITY_CREATE","entities":[]}"#.parse().unwrap(),
        ] {
            assert_eq!(footprint(notification), Footprint::Alone);
        }
    }

    #[test]
    fn a_referred_entity_is_written_only_if_it_lists_children() {
        let (db, column) = (named("hive_db", "db"), named("hive_column", "c"));
        let table =
            named("hive_table", "t").with_attribute("columns", vec![column.id()]).with_relationship("db", db.id());
        let process = named("hive_process", "p").with_relationship("inputs", vec![table.id()]);
        let list = EntityList::from([process]).with_referred([db, table, column]);
        assert_eq!(
            footprint(Notification::create(list)),
            Footprint::Entities { writes: vec![hash("t"), hash("p")], parents: vec![] }
        );
    }

    #[test]
    fn a_column_sent_alone_names_its_table_as_parent() {
        let column = named("hive_column", "c").with_relationship("table", ObjectId::new("hive_table", "t"));
        assert_eq!(
            footprint(Notification::create([column])),
            Footprint::Entities { writes: vec![hash("c")], parents: vec![hash("t")] }
        );
    }
}
