//! Filling in what Atlas's hook consumer does before it checks a create, and its entity API does not.

use std::collections::HashMap;

use crate::stock::{ChildList, lists_of_children};
use crate::{Entity, EntityList, Object, ObjectId, Value};

/// Sets the mandatory attributes that a hook may leave out.
pub fn fill_in(list: &mut EntityList, now_ms: i64) {
    for entity in &mut list.entities {
        if entity.type_name == "rdbms_table"
            && let Some(db) = db_of_table(entity)
        {
            link_unless_given(entity, "db", db);
        }
    }
    let parents = parents_by_child_guid(list);
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        if let Some(parent) = entity.guid.as_ref().and_then(|guid| parents.get(guid)) {
            link_unless_given(entity, parent.link, parent.id.clone());
        }
        if ["hive_process", "hive_column_lineage"].contains(&entity.type_name.as_str()) {
            if let Some(name) = entity.qualified_name().map(Value::from) {
                set_unless_given(entity, "name", name);
            }
            set_unless_given(entity, "startTime", now_ms.into());
            set_unless_given(entity, "endTime", now_ms.into());
        }
    }
}

/// An entity that lists a child under its `attributes`.
struct Parent {
    /// The child's link to it.
    link: &'static str,
    id: ObjectId,
}

fn parents_by_child_guid(list: &EntityList) -> HashMap<String, Parent> {
    let mut parents = HashMap::new();
    for parent in list.entities.iter().chain(list.referred_entities.values()) {
        for ChildList { attribute, to_owner } in lists_of_children(&parent.type_name) {
            let Some(children) = parent.attributes.get(attribute) else { continue };
            for guid in children.one_or_many().iter().filter_map(Value::guid) {
                parents.insert(guid.to_owned(), Parent { link: to_owner, id: parent.id() });
            }
        }
    }
    parents
}

/// `db.table@instance` belongs to `db@instance`.
fn db_of_table(table: &Entity) -> Option<ObjectId> {
    let name = table.attributes.get("name")?.as_str()?;
    let (path, instance) = table.qualified_name()?.rsplit_once('@')?;
    let db = path.strip_suffix(name)?.strip_suffix('.')?;
    Some(ObjectId::new("rdbms_db", &format!("{db}@{instance}")))
}

fn set_unless_given(entity: &mut Entity, attribute: &str, value: Value) {
    if !has_value(&entity.attributes, attribute) {
        entity.attributes.insert(attribute.into(), value);
    }
}

fn link_unless_given(entity: &mut Entity, link: &str, target: ObjectId) {
    if !has_value(&entity.attributes, link) && !has_value(&entity.relationship_attributes, link) {
        entity.relationship_attributes.insert(link.into(), target.into());
    }
}

fn has_value(values: &Object, name: &str) -> bool {
    values.get(name).is_some_and(|value| *value != Value::Null)
}
