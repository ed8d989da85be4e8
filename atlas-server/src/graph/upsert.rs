//! Create or update.

use std::collections::{HashMap, HashSet};

use atlas_model::catalog::TypeCategory;
use atlas_model::{Entity, EntityList, EntityWithReferred, Value, diff};

use super::origin::Origin;
use crate::fault::{INVALID_ENTITY, Result, UNKNOWN_REFERENCE, refuse};
use crate::json::{fields, fill, items, text};
use crate::store::{Node, Tx};
use crate::types::{End, Type};

/// One entity of a request.
struct Write {
    entity: Entity,
    /// Its node's row in the store, not its guid.
    id: i64,
    /// `CREATE`, `UPDATE` or `PARTIAL_UPDATE`.
    operation: &'static str,
    /// It is new, or a shell, so all of it is written, with no comparison.
    is_first_write: bool,
}

/// A link that a request asks for.
struct WantedLink<'a> {
    /// Its place in the request's list.
    order: usize,
    end: &'a End,
    far: Node,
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
        for entity in &mut entities {
            self.resolve_names(entity, origin)?;
        }
        let mut writes = Vec::new();
        for entity in entities {
            // Only the first entity is the target of a partial update. The others are those that it refers to.
            let operation_if_found = if is_partial && writes.is_empty() { "PARTIAL_UPDATE" } else { "UPDATE" };
            writes.push(self.identify(entity, operation_if_found)?);
        }
        // All are compared before any is written, since writing one changes the links of others.
        let mut changed = Vec::new();
        for mut write in writes {
            self.resolve_guids(&mut write.entity)?;
            let changes = if write.is_first_write { Some(write.entity.clone()) } else { self.difference(&write)? };
            if let Some(changes) = changes {
                self.note(write.id, write.operation);
                changed.push((write, changes));
            }
        }
        let mut orphans = Vec::new();
        for (write, changes) in &changed {
            let node = self.write_attributes(write, changes, origin)?;
            for (name, references) in &changes.relationship_attributes {
                orphans.extend(self.set_links(&node, name, items(references))?);
            }
        }
        for (write, changes) in changed {
            let changes = self.as_sent(changes)?;
            if write.operation == "CREATE" {
                let guid = write.entity.guid.as_deref().unwrap_or_default();
                self.audit(guid, "ENTITY_CREATE", format!("Created: {changes}"))?;
            } else {
                self.audit_update(&self.node(write.id)?, Some(changes))?;
            }
        }
        self.delete_orphans(orphans)
    }

    /// Finds its node, or makes one.
    fn identify(&mut self, mut entity: Entity, operation_if_found: &'static str) -> Result<Write> {
        let own_type = self.types.entity(&entity.type_name)?;
        let guid = entity.guid.clone().unwrap_or_default();
        let found = match self.find_by_guid(&guid)? {
            Some(node) if node.entity.type_name == entity.type_name => Some(node),
            _ => self.find_by_attributes(own_type, &entity.attributes)?,
        };
        let (node, operation) = match found {
            Some(node) => (node, operation_if_found),
            // Only a temporary guid, which is negative, may make a new entity.
            None if !guid.starts_with('-') => refuse!(UNKNOWN_REFERENCE, "Referenced entity {guid} is not found"),
            None => {
                let unique_values = own_type
                    .unique_attributes()
                    .filter_map(|name| Some((name.clone(), entity.attributes.get(name)?.clone())));
                (self.create_node(&entity.type_name, unique_values.collect())?, "CREATE")
            }
        };
        if guid != node.guid() {
            self.changes.guids.insert(guid, node.guid().into());
        }
        entity.guid = Some(node.guid().into());
        Ok(Write { entity, id: node.id, operation, is_first_write: node.is_shell() })
    }

    /// Rewrites each reference to hold only a real guid, its entity's type, and the relationship type if it gave one.
    fn resolve_guids(&self, entity: &mut Entity) -> Result<()> {
        for reference in self.references(entity)? {
            let given = text(reference, "guid");
            let guid = self.changes.guids.get(given).map_or(given, String::as_str);
            let Some(type_name) = self.column::<String>("SELECT type FROM entities WHERE guid = ?", [guid])?.pop()
            else {
                refuse!(UNKNOWN_REFERENCE, "Referenced entity {guid} is not found");
            };
            let mut resolved = fields! { "guid": guid, "typeName": type_name };
            let relationship = text(reference, "relationshipType");
            if !relationship.is_empty() {
                resolved.insert("relationshipType".into(), relationship.into());
            }
            *reference = resolved.into();
        }
        Ok(())
    }

    /// What the write changes, if anything.
    fn difference(&self, write: &Write) -> Result<Option<Entity>> {
        let mut old = self.node(write.id)?.entity;
        let mut new = write.entity.clone();
        let own_type = self.types.entity(&old.type_name)?;
        for (name, value) in &mut new.attributes {
            let Some(attribute) = own_type.attributes.get(name) else { continue };
            let is_set = attribute.cardinality.as_deref() == Some("SET");
            let is_struct = self.types.category(&attribute.type_name) == Some(TypeCategory::Struct);
            let is_null = *value == Value::Null;
            // A set in another order is no change, and neither is a null for a struct.
            if let Some(stored) = old.attributes.get(name)
                && ((is_set && as_set(stored) == as_set(value)) || (is_struct && is_null))
            {
                value.clone_from(stored);
            } else if is_null {
                *value = self.types.default_of(attribute);
            }
        }
        // Links are stored apart from `old`, so `diff` would take each list for a change. Where the store has the same
        // links, in any order, the request's list is copied to `old`.
        for (name, references) in &new.relationship_attributes {
            let mut linked = HashSet::new();
            for end in own_type.ends_named(name) {
                linked.extend(self.linked_guids(write.id, end)?);
            }
            let wanted: HashSet<String> =
                items(references).iter().map(|reference| text(reference, "guid").into()).collect();
            if linked == wanted {
                old.relationship_attributes.insert(name.clone(), references.clone());
            }
        }
        Ok(diff(&old, &new))
    }

    fn write_attributes(&mut self, write: &Write, changes: &Entity, origin: Origin) -> Result<Node> {
        let mut node = self.node(write.id)?;
        let own_type = self.types.entity(&write.entity.type_name)?;
        let stored = &mut node.entity;
        stored.attributes.extend(changes.attributes.clone());
        if changes.custom_attributes.is_some() {
            stored.custom_attributes.clone_from(&changes.custom_attributes);
        }
        if write.is_first_write {
            let defaults =
                own_type.attributes.iter().map(|(name, attribute)| (name.clone(), self.types.default_of(attribute)));
            fill(&mut stored.attributes, defaults.collect());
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
        let own_type = self.types.entity(&node.entity.type_name)?;
        let mut wanted = HashMap::new();
        for (order, reference) in references.iter().enumerate() {
            let far = self.node_by_guid(text(reference, "guid"))?;
            let end = self.choose_end(node, own_type, name, &far, text(reference, "relationshipType"))?;
            wanted.insert((&end.relationship, far.id), WantedLink { order, end, far });
        }
        let mut orphans = Vec::new();
        for end in own_type.ends_named(name) {
            for link in self.active_links(node.id, end)? {
                let is_wanted = wanted.remove(&(&end.relationship, link.far(end))).is_some();
                if is_wanted {
                    continue;
                }
                if end.owns {
                    orphans.push(link.far(end));
                }
                self.unlink(link)?;
            }
        }
        let mut missing: Vec<_> = wanted.into_values().collect();
        missing.sort_by_key(|link| link.order);
        for WantedLink { end, far, .. } in missing {
            self.link(node, end, &far)?;
        }
        Ok(orphans)
    }

    /// One attribute can serve several relationships. Of those that fit `far`, this takes the one that the reference
    /// names, or else the one that already links the two, or else the first.
    fn choose_end<'t>(
        &self,
        node: &Node,
        own_type: &'t Type,
        name: &str,
        far: &Node,
        relationship: &str,
    ) -> Result<&'t End> {
        let ends = own_type.ends_named(name);
        let far_type = self.types.entity(&far.entity.type_name)?;
        let fitting = || ends.iter().filter(|end| far_type.is_a(&end.other_type));
        if let Some(named) = fitting().find(|end| end.relationship == relationship) {
            return Ok(named);
        }
        let is_linked = |end: &End| {
            self.active_links(node.id, end).is_ok_and(|links| links.iter().any(|link| link.far(end) == far.id))
        };
        if ends.len() > 1
            && let Some(linked) = fitting().find(|end| is_linked(end))
        {
            return Ok(linked);
        }
        let Some(first) = fitting().next() else {
            refuse!(
                INVALID_ENTITY,
                "Invalid instance creation/updation parameters passed : {}.{name} cannot be a {}",
                own_type.name,
                far_type.name
            );
        };
        Ok(first)
    }

    /// The entity as an audit shows it. Here every link is a list, so a to-one link is turned back into its reference.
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
