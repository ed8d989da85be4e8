//! What an update changes.

use crate::plan::{Aspect, CompareContext, difference};
use crate::reference::is_temporary;
use crate::{Entity, Value};

/// An entity with only what `new` would change in `old`, or `None` if that is nothing.
///
/// As in Atlas, an attribute that `new` lacks is kept, and null clears one; a list or a map counts
/// whole; and classifications, labels and business metadata are no part of an update. `old` may be
/// as the server returned it. A reference with a temporary guid is left with its name alone.
///
/// ```
/// # use atlas_model::{Entity, diff};
/// let old = Entity::new("hive_table").with_attribute("name", "orders").with_attribute("retention", 7);
/// let changes = diff(&old, &old.clone().with_attribute("retention", 30)).unwrap();
/// assert_eq!(changes.to_string(), r#"{"attributes":{"retention":30},"typeName":"hive_table"}"#);
/// ```
pub fn diff(old: &Entity, new: &Entity) -> Option<Entity> {
    let mut changes = Entity::default();
    // Whatever may differ is sent.
    for found in difference(new, old, CompareContext::default()) {
        let name = match found.aspect {
            Aspect::Attribute(name) => name,
            Aspect::Links(change) => change.attribute,
            Aspect::CustomAttributes => {
                changes.custom_attributes.clone_from(&new.custom_attributes);
                continue;
            }
            Aspect::Tag(_) | Aspect::Label(_) => continue,
        };
        if let Some(value) = new.attributes.get(&name) {
            changes.attributes.insert(name.clone(), by_name(value));
        }
        if let Some(link) = new.relationship_attributes.get(&name) {
            changes.relationship_attributes.insert(name, by_name(link));
        }
    }
    if changes == Entity::default() {
        return None;
    }
    let guid = old.guid.clone().filter(|guid| !is_temporary(guid));
    Some(Entity { type_name: old.type_name.clone(), guid, ..changes })
}

/// A temporary guid would point nowhere, since a difference has no other entity in it.
fn by_name(value: &Value) -> Value {
    match value {
        Value::Array(items) => Value::Array(items.iter().map(by_name).collect()),
        Value::Object(id) if id.contains_key("uniqueAttributes") => {
            let mut id = id.clone();
            if id.get("guid").and_then(Value::as_str).is_some_and(is_temporary) {
                id.remove("guid");
            }
            id.into()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::QUALIFIED_NAME;
    use crate::{Event, Notification};

    fn changed(old: &str, new: &str) -> Option<String> {
        let entity = |value: &str| format!(r#"{{"typeName":"t","attributes":{{"a":{value}}}}}"#).parse().unwrap();
        diff(&entity(old), &entity(new)).map(|changes| changes.attributes["a"].to_string())
    }

    #[test]
    fn values_are_compared_as_atlas_compares_them() {
        let stored = r#"{"guid":"g","typeName":"c","qualifiedName":"n","relationshipStatus":"ACTIVE"}"#;
        let gone = r#"{"guid":"h","typeName":"c","relationshipStatus":"DELETED"}"#;
        let named = r#"{"typeName":"c","uniqueAttributes":{"qualifiedName":"n"}}"#;
        for (old, new) in [("100.0", "1E+2"), ("null", "{}"), (stored, named), (stored, r#"{"guid":"g"}"#)] {
            assert_eq!(changed(old, new), None, "{old} to {new}");
        }
        assert_eq!(changed(&format!("[{gone},{stored}]"), &format!("[{named}]")), None);
        for (old, new) in [
            ("9007199254740992", "9007199254740993"),
            ("0", "null"),
            ("null", "[]"),
            ("[1,2]", "[2,1]"),
            (r#"{"k":"v","l":"w"}"#, r#"{"k":"v"}"#),
            (stored, r#"{"guid":"other"}"#),
            (gone, r#"{"guid":"h"}"#),
            (r#"{"guid":"g","typeName":"c"}"#, named),
            (r#"{"guid":"g","note":"a user's map"}"#, r#"{"guid":"g","note":"changed"}"#),
        ] {
            assert_eq!(changed(old, new).as_deref(), Some(new), "{old} to {new}");
        }
    }

    #[test]
    fn an_update_finds_the_entity_by_its_old_name_and_passes_the_checks() {
        let named = |type_name, name| Entity::new(type_name).with_attribute(QUALIFIED_NAME, name);
        let old = named("hive_table", "a.old@x").with_attribute("owner", "etl").with_attribute("comment", "kept");
        let new = named("hive_table", "a.new@x").with_attribute("owner", "etl");
        assert_eq!(Notification::update(&old, &old), None);
        let update = Notification::update(&old, &new.with_relationship("db", named("hive_db", "a@x").id())).unwrap();
        let wanted = r#"{"type":"ENTITY_PARTIAL_UPDATE_V2",
            "entityId":{"typeName":"hive_table","uniqueAttributes":{"qualifiedName":"a.old@x"}},
            "entity":{"entity":{"typeName":"hive_table","attributes":{"qualifiedName":"a.new@x"},
              "relationshipAttributes":{"db":{"typeName":"hive_db","uniqueAttributes":{"qualifiedName":"a@x"}}}}}}"#;
        assert_eq!(update, wanted.parse().unwrap());
        Event::try_from(&update).unwrap();
    }
}
