//! The references among an entity's attributes, found without knowing its type.

use std::collections::HashMap;

use atlas_model::{Entity, EntityList, Object, Value};

/// A reference may name one of these in place of the entity's own type.
const SUPERTYPES: [&str; 4] = ["Referenceable", "Asset", "DataSet", "Process"];

/// Calls `visit_one` for each reference in an attribute's value.
pub fn visit(value: &mut Value, visit_one: &mut impl FnMut(&mut Object)) {
    let is_reference = value.is_reference();
    match value {
        Value::Object(fields) if is_reference => visit_one(fields),
        Value::Object(fields) => {
            for field in fields.values_mut() {
                visit(field, visit_one);
            }
        }
        Value::Array(items) => {
            for item in items {
                visit(item, visit_one);
            }
        }
        _ => {}
    }
}

pub fn visit_all(entity: &mut Entity, visit_one: &mut impl FnMut(&mut Object)) {
    for value in entity.attributes.values_mut().chain(entity.relationship_attributes.values_mut()) {
        visit(value, visit_one);
    }
}

pub fn guid_of(reference: &Object) -> Option<&str> {
    reference.get("guid")?.as_str().filter(|guid| !guid.is_empty())
}

/// The type and the qualified name of a reference that has no guid.
pub fn name_of(reference: &Object) -> Option<(&str, &str)> {
    if guid_of(reference).is_some() {
        return None;
    }
    let type_name = reference.get("typeName")?.as_str()?;
    let name = reference.get("uniqueAttributes")?.get("qualifiedName")?.as_str()?;
    Some((type_name, name))
}

/// Gives each entity a guid, and has references to it by name use that. Atlas looks a name up in
/// its store, never in the request.
pub fn link_by_guid(list: &mut EntityList) {
    let mut guids = HashMap::new();
    for (key, entity) in &mut list.referred_entities {
        entity.guid.get_or_insert_with(|| key.clone());
    }
    for entity in list.referred_entities.values_mut().chain(&mut list.entities) {
        let guid = entity.guid.get_or_insert_with(new_temporary_guid).clone();
        let Some(name) = entity.qualified_name() else { continue };
        for type_name in SUPERTYPES.into_iter().chain([entity.type_name.as_str()]) {
            guids.insert((type_name.to_owned(), name.to_owned()), guid.clone());
        }
    }
    for entity in list.referred_entities.values_mut().chain(&mut list.entities) {
        visit_all(entity, &mut |reference| {
            if let Some((type_name, name)) = name_of(reference)
                && let Some(guid) = guids.get(&(type_name.into(), name.into()))
            {
                reference.insert("guid".into(), guid.into());
            }
        });
    }
}

fn new_temporary_guid() -> String {
    Entity::new("").guid.unwrap_or_default()
}

/// Removes the referred entities that nothing at the top level reaches, which Atlas ignores.
pub fn keep_reached(list: &mut EntityList) {
    let mut unreached = std::mem::take(&mut list.referred_entities);
    let mut guids = Vec::new();
    let note_guids = |entity: &mut Entity, guids: &mut Vec<String>| {
        visit_all(entity, &mut |reference| guids.extend(guid_of(reference).map(String::from)));
    };
    for entity in &mut list.entities {
        note_guids(entity, &mut guids);
    }
    while let Some(guid) = guids.pop() {
        if let Some(mut entity) = unreached.remove(&guid) {
            note_guids(&mut entity, &mut guids);
            list.referred_entities.insert(guid, entity);
        }
    }
}
