//! Create or update.

use std::collections::{HashMap, HashSet};

use atlas_model::{Entity, EntityList, EntityWithReferred, Object, Value, diff};

use super::origin::Origin;
use crate::fault::{INVALID_ENTITY, Result, UNKNOWN_REFERENCE, refuse};
use crate::json::{fields, items, text};
use crate::store::{Node, Tx};
use crate::types::End;

/// One entity of a request.
struct Write {
    entity: Entity,
    id: i64,
    operation: &'static str,
    /// It is new, or a shell, so all of it counts.
    is_first: bool,
}

impl Tx<'_> {
    pub fn upsert(&mut self, list: EntityList, origin: Origin) -> Result<()> {
        let entities = self.collect(list, false)?;
        self.write_all(entities, origin, false)
    }

    /// A shell is left as it is.
    pub fn update_partly(&mut self, target: &Node, mut changes: EntityWithReferred, origin: Origin) -> Result<()> {
        if target.is_shell() {
            return Ok(());
        }
        changes.entity.guid = Some(target.guid().into());
        changes.entity.type_name.clone_from(&target.entity.type_name);
        let mut list = EntityList::from([changes.entity]);
        list.referred_entities = changes.referred_entities;
        let entities = self.collect(list, true)?;
        self.write_all(entities, origin, true)
    }

    fn write_all(&mut self, mut entities: Vec<Entity>, origin: Origin, is_partial: bool) -> Result<()> {
        entities.iter_mut().try_for_each(|entity| self.resolve_names(entity, origin))?;
        let mut writes = Vec::new();
        for entity in entities {
            let update = if is_partial && writes.is_empty() { "PARTIAL_UPDATE" } else { "UPDATE" };
            writes.push(self.identify(entity, update)?);
        }
        // All are compared before any is written, since writing one changes the links of others.
        let mut differences = Vec::new();
        for write in &mut writes {
            self.resolve_guids(&mut write.entity)?;
            differences.push(if write.is_first { Some(write.entity.clone()) } else { self.difference(write)? });
        }
        let changed: Vec<_> =
            writes.iter().zip(differences).filter_map(|(write, changes)| Some((write, changes?))).collect();
        changed.iter().for_each(|(write, _)| self.note(write.id, write.operation));
        let mut orphans = Vec::new();
        for (write, changes) in &changed {
            let node = self.write_attributes(write, changes, origin)?;
            for (name, references) in &changes.relationship_attributes {
                orphans.extend(self.set_links(&node, name, items(references))?);
            }
        }
        for (write, changes) in changed {
            match write.operation {
                "CREATE" => self.audit(
                    write.entity.guid.as_deref().unwrap_or_default(),
                    "ENTITY_CREATE",
                    format!("Created: {}", self.as_sent(changes)?),
                )?,
                _ => self.audit_update(&self.node(write.id)?, Some(self.as_sent(changes)?))?,
            }
        }
        self.delete_orphans(orphans)
    }

    /// Finds its node, or makes one.
    fn identify(&mut self, mut entity: Entity, update: &'static str) -> Result<Write> {
        let (own_type, guid) = (self.types.entity(&entity.type_name)?, entity.guid.clone().unwrap_or_default());
        let by_guid = self.find_by_guid(&guid)?.filter(|node| node.entity.type_name == entity.type_name);
        let found =
            by_guid.map_or_else(|| self.find_by_attributes(own_type, &entity.attributes), |node| Ok(Some(node)))?;
        let (node, operation) = match found {
            Some(node) => (node, update),
            None if !guid.starts_with('-') => refuse!(UNKNOWN_REFERENCE, "Referenced entity {guid} is not found"),
            None => {
                let ids = own_type
                    .unique_attributes()
                    .filter_map(|name| Some((name.clone(), entity.attributes.get(name)?.clone())));
                (self.create_node(&entity.type_name, ids.collect(), true)?, "CREATE")
            }
        };
        if guid != node.guid() {
            self.changes.guids.insert(guid, node.guid().into());
        }
        entity.guid = Some(node.guid().into());
        Ok(Write { entity, id: node.id, operation, is_first: node.is_shell() })
    }

    /// Leaves each reference as a real guid, its entity's type, and for a link the relationship.
    fn resolve_guids(&self, entity: &mut Entity) -> Result<()> {
        for reference in self.references(entity)? {
            let given = text(reference, "guid");
            let guid = self.changes.guids.get(given).map_or(given, String::as_str);
            let Some(type_name) = self.column::<String>("SELECT type FROM entities WHERE guid = ?", [guid])?.pop()
            else {
                refuse!(UNKNOWN_REFERENCE, "Referenced entity {guid} is not found");
            };
            let relationship =
                reference.get("relationshipType").filter(|name| name.as_str().is_some_and(|name| !name.is_empty()));
            let fields = fields! { "guid": guid, "typeName": type_name }.into_iter();
            *reference = fields
                .chain(relationship.map(|name| ("relationshipType".into(), name.clone())))
                .collect::<Object>()
                .into();
        }
        Ok(())
    }

    fn difference(&self, write: &Write) -> Result<Option<Entity>> {
        let (mut old, mut new) = (self.node(write.id)?.entity, write.entity.clone());
        let own_type = self.types.entity(&old.type_name)?;
        for (name, value) in &mut new.attributes {
            let (Some(attribute), stored) = (own_type.attributes.get(name), old.attributes.get(name)) else { continue };
            let is_same_set =
                |stored: &&Value| attribute.cardinality.as_deref() == Some("SET") && as_set(stored) == as_set(value);
            let is_struct =
                self.types.category(&attribute.type_name) == Some(atlas_model::catalog::TypeCategory::Struct);
            match stored.filter(|stored| is_same_set(stored) || (is_struct && *value == Value::Null)) {
                Some(stored) => value.clone_from(stored),
                None if *value == Value::Null => *value = self.types.default_of(attribute),
                None => {}
            }
        }
        // Links are sets, so where they are the same, the request's own list stands for the stored one.
        for (name, references) in &new.relationship_attributes {
            let mut linked = HashSet::new();
            for end in own_type.ends.get(name).into_iter().flatten() {
                let sql = format!(
                    "SELECT e.guid FROM links JOIN entities e ON e.id = end{} WHERE end{} = ? AND links.type = ? AND links.is_active",
                    1 + usize::from(end.is_first),
                    2 - usize::from(end.is_first)
                );
                linked.extend(self.column::<String>(&sql, (write.id, &end.relationship))?);
            }
            if linked == items(references).iter().map(|reference| text(reference, "guid").into()).collect() {
                old.relationship_attributes.insert(name.clone(), references.clone());
            }
        }
        Ok(diff(&old, &new))
    }

    fn write_attributes(&mut self, write: &Write, changes: &Entity, origin: Origin) -> Result<Node> {
        let mut node = self.node(write.id)?;
        let (stored, own_type) = (&mut node.entity, self.types.entity(&write.entity.type_name)?);
        stored.attributes.extend(changes.attributes.clone());
        stored.custom_attributes = changes.custom_attributes.clone().or(stored.custom_attributes.take());
        if write.is_first {
            crate::json::fill(
                &mut stored.attributes,
                own_type.attributes.iter().map(|(name, it)| (name.clone(), self.types.default_of(it))).collect(),
            );
            stored.extra.insert("isIncomplete".into(), false.into());
        }
        if write.operation == "CREATE" {
            stored.labels = changes.labels.clone();
            stored.business_attributes = changes.business_attributes.clone();
        }
        self.save_and_index(&mut node)?;
        if write.operation == "CREATE" && !changes.classifications.is_empty() {
            self.add_tags(&mut node, changes.classifications.clone(), origin)?;
        }
        Ok(node)
    }

    /// Replaces the links under one attribute. Returns the owned children that were left out.
    fn set_links(&mut self, node: &Node, name: &str, references: &[Value]) -> Result<Vec<i64>> {
        let (own_type, mut orphans) = (self.types.entity(&node.entity.type_name)?, Vec::new());
        let (ends, mut wanted) = (own_type.ends.get(name).map_or(&[][..], Vec::as_slice), HashMap::new());
        for (reference, order) in references.iter().zip(0..) {
            let (far, relationship) =
                (self.node_by_guid(text(reference, "guid"))?, text(reference, "relationshipType"));
            let far_type = self.types.entity(&far.entity.type_name)?;
            let mut fitting = ends.iter().filter(|end| far_type.is_a(&end.other_type));
            let is_linked = |end: &&End| {
                self.active_links(node.id, end).is_ok_and(|links| links.iter().any(|link| link.far(end) == far.id))
            };
            let named = fitting.clone().find(|end| end.relationship == relationship);
            let Some(end) = named
                .or_else(|| fitting.clone().find(|end| ends.len() > 1 && is_linked(end)))
                .or_else(|| fitting.next())
            else {
                refuse!(
                    INVALID_ENTITY,
                    "Invalid instance creation/updation parameters passed : {}.{name} cannot be a {}",
                    own_type.name,
                    far_type.name
                );
            };
            wanted.insert((&end.relationship, far.id), (order, end, far));
        }
        for end in ends {
            for link in self.active_links(node.id, end)? {
                if wanted.remove(&(&end.relationship, link.far(end))).is_none() {
                    orphans.extend(end.owns.then(|| link.far(end)));
                    self.unlink(link)?;
                }
            }
        }
        let mut missing: Vec<_> = wanted.into_values().collect();
        missing.sort_by_key(|(order, ..)| *order);
        missing.into_iter().try_for_each(|(_, end, far)| self.link(node, end, &far).map(drop))?;
        Ok(orphans)
    }

    /// With a single reference as itself, and not as a list of one.
    fn as_sent(&self, mut entity: Entity) -> Result<Entity> {
        let own_type = self.types.entity(&entity.type_name)?;
        for (name, value) in &mut entity.relationship_attributes {
            if own_type.ends.get(name).is_some_and(|ends| ends.iter().all(|end| !end.is_many)) {
                *value = items(value).first().cloned().unwrap_or_default();
            }
        }
        Ok(entity)
    }
}

fn as_set(value: &Value) -> Option<HashSet<String>> {
    Some(value.as_array()?.iter().map(Value::to_string).collect())
}
