//! The first steps of a write: collect its entities, check them, and resolve their references.

use std::collections::HashSet;

use atlas_model::{Entity, EntityList, Object, Value};

use super::origin::Origin;
use super::tags::{check_custom_attributes, check_labels};
use crate::fault::{BAD_PARAMETERS, INVALID_ENTITY, Result, UNKNOWN_REFERENCE, refuse};
use crate::json::{fields, items, object, plain, text};
use crate::store::{Node, Tx};
use crate::types::{Type, is_reference};

/// The types and attributes whose references may name an entity that was deleted while the message was spooled.
const CORRELATED: [(&str, &str); 6] = [
    ("hive_process", "inputs"),
    ("hive_process", "outputs"),
    ("hive_column_lineage", "inputs"),
    ("hive_column_lineage", "outputs"),
    ("hive_table_ddl", "table"),
    ("hive_db_ddl", "db"),
];

impl Tx<'_> {
    /// The top-level entities and the referred ones that they reach, each with a guid, only known
    /// attributes, and its links under `relationship_attributes`. With `is_partial`, the first may
    /// lack mandatory attributes.
    pub(super) fn collect(&self, mut list: EntityList, is_partial: bool) -> Result<Vec<Entity>> {
        if list.entities.is_empty() {
            refuse!(BAD_PARAMETERS, "invalid parameters: no entities to create/update.");
        }
        let mut guids: HashSet<_> = list.entities.iter().filter_map(|entity| entity.guid.clone()).collect();
        let mut entities = list.entities;
        let mut next = 0;
        while let Some(entity) = entities.get_mut(next) {
            self.check(entity, !is_partial || next > 0)?;
            let references = self.references(entity)?;
            let reached: Vec<_> = references.into_iter().map(|reference| text(reference, "guid").to_owned()).collect();
            for guid in reached {
                if guid.is_empty() || !guids.insert(guid.clone()) {
                    continue;
                }
                match list.referred_entities.remove(&guid) {
                    Some(mut referred) => {
                        referred.guid = Some(guid);
                        entities.push(referred);
                    }
                    None if guid.starts_with('-') => {
                        refuse!(UNKNOWN_REFERENCE, "Referenced entity {guid} is not found")
                    }
                    None => {}
                }
            }
            next += 1;
        }
        Ok(entities)
    }

    fn check(&self, entity: &mut Entity, is_whole: bool) -> Result<()> {
        let own_type = self.types.entity(&entity.type_name)?;
        if entity.guid.as_deref() == Some("") {
            refuse!("400-00-021", "ObjectId is not valid: its guid is empty");
        }
        entity.guid.get_or_insert_with(|| Entity::new("").guid.unwrap_or_default());
        let mut faults = Vec::new();
        let links = checked_links(own_type, entity, is_whole, &mut faults)?;
        entity.attributes = self.types.coerce_all(own_type, &entity.attributes, is_whole, &mut faults);
        entity.relationship_attributes = links;
        if !faults.is_empty() {
            refuse!(INVALID_ENTITY, "Invalid instance creation/updation parameters passed : {}", faults.join(", "));
        }
        // `pyapacheatlas` gives temporary guids as numbers.
        for reference in self.references(entity)? {
            if let Value::Object(reference) = reference
                && let Some(guid @ Value::Number(_)) = reference.get_mut("guid")
            {
                *guid = plain(guid).into();
            }
        }
        check_labels(&entity.labels)?;
        if let Some(attributes) = &entity.custom_attributes {
            check_custom_attributes(attributes)?;
        }
        Ok(())
    }

    /// Those under its plain attributes, and then its links.
    pub(super) fn references<'e>(&self, entity: &'e mut Entity) -> Result<Vec<&'e mut Value>> {
        let own_type = self.types.entity(&entity.type_name)?;
        let holds_references =
            |name: &str| own_type.attributes.get(name).is_some_and(|attribute| self.types.holds_references(attribute));
        let attributes = entity.attributes.iter_mut().filter(|(name, _)| holds_references(name));
        let mut references = Vec::new();
        for (_, value) in attributes.chain(&mut entity.relationship_attributes) {
            match value {
                Value::Array(items) => references.extend(items),
                single => references.push(single),
            }
        }
        references.retain(|reference| **reference != Value::Null);
        Ok(references)
    }

    /// Gives each reference that goes by name a guid. A name is looked up in the store, never in the request.
    pub(super) fn resolve_names(&mut self, entity: &mut Entity, origin: Origin) -> Result<()> {
        if let Some(time_ms @ 1..) = origin.spooled_ms() {
            self.correlate(entity, time_ms)?;
        }
        for reference in self.references(entity)?.into_iter().filter(|reference| text(reference, "guid").is_empty()) {
            let own_type = self.types.entity(text(reference, "typeName"))?;
            let Some(Value::Object(mut ids)) = reference.get("uniqueAttributes").cloned() else { continue };
            let given = Value::from(ids.clone());
            ids.retain(|name, _| own_type.unique_attributes().any(|unique| unique == name));
            let node = match self.find_by_attributes(own_type, &ids)? {
                Some(node) => node,
                None if origin == Origin::Rest || ids.is_empty() => {
                    refuse!(
                        UNKNOWN_REFERENCE,
                        "Referenced entity {} with unique attributes {given} is not found",
                        own_type.name
                    );
                }
                None => self.create_shell(own_type, ids)?,
            };
            if let Value::Object(reference) = reference {
                reference.extend(fields! { "guid": node.guid() });
            }
        }
        Ok(())
    }

    fn create_shell(&mut self, own_type: &Type, unique_attributes: Object) -> Result<Node> {
        let shell = self.create_node(&own_type.name, unique_attributes)?;
        self.note(shell.id, "CREATE");
        self.audit(shell.guid(), "ENTITY_CREATE", format!("Created: {}", shell.entity))?;
        Ok(shell)
    }

    /// Points each reference by name at the entity of that name that was deleted next after `time_ms`, if one was.
    fn correlate(&self, entity: &mut Entity, time_ms: i64) -> Result<()> {
        for (_, attribute) in CORRELATED.iter().filter(|(type_name, _)| *type_name == entity.type_name) {
            let Some(Value::Array(references)) = entity.relationship_attributes.get_mut(*attribute) else { continue };
            for reference in references {
                let Some(name) = reference.get("uniqueAttributes").and_then(|ids| ids.get("qualifiedName")).map(plain)
                else {
                    continue;
                };
                let sql =
                    "SELECT guid FROM entities WHERE name = ? AND correlation_ms > ? ORDER BY correlation_ms LIMIT 1";
                if let Some(guid) = self.column::<String>(sql, (name, time_ms))?.pop() {
                    *reference = object! { "guid": guid };
                }
            }
        }
        Ok(())
    }
}

/// The entity's links, each attribute as a list, whether they were given as attributes or as relationship attributes.
fn checked_links(own_type: &Type, entity: &Entity, is_whole: bool, faults: &mut Vec<String>) -> Result<Object> {
    let type_name = &own_type.name;
    let mut links = Object::new();
    for (name, ends) in &own_type.ends {
        let value = match entity.relationship_attributes.get(name) {
            Some(Value::Null) => entity.attributes.get(name).or(Some(&Value::Null)),
            None => entity.attributes.get(name),
            given => given,
        };
        let references = value.map_or(&[][..], items);
        if let Some(bad) = references.iter().find(|reference| !is_reference(reference)) {
            refuse!("400-00-021", "ObjectId is not valid: {type_name}.{name}={bad}");
        }
        let is_mandatory = ends.iter().all(|end| end.is_owned);
        if references.is_empty() && is_mandatory && (is_whole || value.is_some()) {
            faults.push(format!("{type_name}.{name}: mandatory attribute value missing in type {type_name}"));
        }
        if references.len() > 1 && ends.iter().all(|end| !end.is_many) {
            faults.push(format!("{type_name}.{name}: invalid value for type {}", ends[0].other_type));
        }
        if value.is_some() {
            links.insert(name.clone(), Value::Array(references.into()));
        }
    }
    Ok(links)
}
