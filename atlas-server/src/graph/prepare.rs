//! The first steps of a write: collect its entities, check them, and resolve their references.

use std::collections::HashSet;

use atlas_model::{Entity, EntityList, Object, Value};

use super::origin::Origin;
use crate::fault::{BAD_PARAMETERS, INVALID_ENTITY, Result, UNKNOWN_REFERENCE, refuse};
use crate::json::{fields, items, object, plain, text};
use crate::store::Tx;
use crate::types::is_reference;

/// The references that a spooled message may have overtaken a delete of.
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
        let (mut entities, mut next) = (list.entities, 0);
        while let Some(entity) = entities.get_mut(next) {
            self.check(entity, !is_partial || next > 0)?;
            let reached = self.references(entity)?.into_iter().map(|reference| text(reference, "guid").to_owned());
            for guid in
                reached.collect::<Vec<_>>().into_iter().filter(|guid| !guid.is_empty() && guids.insert(guid.clone()))
            {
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
        let (own_type, mut faults, mut links) = (self.types.entity(&entity.type_name)?, Vec::new(), Object::new());
        if entity.guid.as_deref() == Some("") {
            refuse!("400-00-021", "ObjectId is not valid: its guid is empty");
        }
        entity.guid.get_or_insert_with(|| Entity::new("").guid.unwrap_or_default());
        for (name, ends) in &own_type.ends {
            let given = [&entity.relationship_attributes, &entity.attributes].map(|values| values.get(name));
            let value = given.iter().flatten().find(|value| ***value != Value::Null).or(given.iter().flatten().next());
            let references = value.map_or(&[][..], |value| items(value));
            if let Some(bad) = references.iter().find(|reference| !is_reference(reference)) {
                refuse!("400-00-021", "ObjectId is not valid: {}.{name}={bad}", own_type.name);
            }
            if references.is_empty() && ends.iter().all(|end| end.is_owned) && (is_whole || value.is_some()) {
                faults.push(format!(
                    "{}.{name}: mandatory attribute value missing in type {}",
                    own_type.name, own_type.name
                ));
            }
            if references.len() > 1 && ends.iter().all(|end| !end.is_many) {
                faults.push(format!("{}.{name}: invalid value for type {}", own_type.name, ends[0].other_type));
            }
            links.extend(value.map(|_| (name.clone(), Value::Array(references.into()))));
        }
        entity.attributes = self.types.coerce_all(own_type, &entity.attributes, is_whole, &mut faults);
        entity.relationship_attributes = links;
        if !faults.is_empty() {
            refuse!(INVALID_ENTITY, "Invalid instance creation/updation parameters passed : {}", faults.join(", "));
        }
        // `pyapacheatlas` gives temporary guids as numbers.
        for reference in self.references(entity)? {
            if let (Some(guid @ Value::Number(_)), Value::Object(reference)) =
                (reference.get("guid").cloned(), reference)
            {
                reference.extend(fields! { "guid": plain(&guid) });
            }
        }
        super::tags::check_labels(&entity.labels)?;
        entity.custom_attributes.iter().try_for_each(super::tags::check_custom_attributes)
    }

    pub(super) fn references<'e>(&self, entity: &'e mut Entity) -> Result<Vec<&'e mut Value>> {
        let own_type = self.types.entity(&entity.type_name)?;
        let is_plain_reference =
            |name: &str| own_type.attributes.get(name).is_some_and(|it| self.types.holds_references(it));
        let plain = entity.attributes.iter_mut().filter(|(name, _)| is_plain_reference(name));
        let each = |(_, value): (_, &'e mut Value)| match value {
            Value::Array(items) => items.iter_mut().collect(),
            single => vec![single],
        };
        Ok(plain
            .chain(&mut entity.relationship_attributes)
            .flat_map(each)
            .filter(|value| **value != Value::Null)
            .collect())
    }

    /// Gives each reference that goes by name a guid. A name is looked up in the store, never in the request.
    pub(super) fn resolve_names(&mut self, entity: &mut Entity, origin: Origin) -> Result<()> {
        if let Origin::Hook(Some(time_ms @ 1..)) = origin {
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
                None => {
                    let shell = self.create_node(&own_type.name, ids, true)?;
                    self.note(shell.id, "CREATE");
                    self.audit(shell.guid(), "ENTITY_CREATE", format!("Created: {}", shell.entity))?;
                    shell
                }
            };
            if let Value::Object(reference) = reference {
                reference.extend(fields! { "guid": node.guid() });
            }
        }
        Ok(())
    }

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
