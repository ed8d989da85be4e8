//! Leaving entities out of an event by name.

use std::collections::{HashMap, HashSet};

use super::Event;
use crate::stock::{link_to_owner, owns_through};
use crate::{Entity, EntityList, Error, Notification, Value};

impl Event<'_> {
    /// Removes the entities whose qualified name `is_ignored`, those that they own, and all references to either, from a
    /// V2 create or full update. Returns `None` if no top-level entity is left.
    ///
    /// # Errors
    /// If Atlas would discard what is left.
    #[doc(hidden)]
    pub fn without(self, is_ignored: impl Fn(&str) -> bool) -> Result<Option<Self>, Error> {
        let mut notification: Notification = self.json.parse()?;
        let (Notification::Create(upsert) | Notification::FullUpdate(upsert)) = &mut notification else {
            return Ok(Some(self));
        };
        let list = &mut upsert.entities;
        let mut filter = EntityFilter { is_ignored, removed: HashSet::new(), changed: false };
        filter.find_removed(list);
        list.entities.retain_mut(|entity| filter.keeps_entity(entity));
        list.referred_entities.retain(|_, entity| filter.keeps_entity(entity));
        if !filter.changed {
            return Ok(Some(self));
        }
        if list.entities.is_empty() {
            return Ok(None);
        }
        let json = Event::try_from(&notification)?.json;
        Ok(Some(Self { json, ..self }))
    }
}

/// One of the ways in which an entity is named.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Id {
    Guid(String),
    Name { type_name: String, name: String },
}

impl Id {
    fn of_entity(entity: &Entity) -> impl Iterator<Item = Self> + use<> {
        let name =
            entity.qualified_name().map(|name| Self::Name { type_name: entity.type_name.clone(), name: name.into() });
        entity.guid.clone().map(Self::Guid).into_iter().chain(name)
    }

    fn of_reference(value: &Value) -> impl Iterator<Item = Self> + use<> {
        let type_name = value.get("typeName").and_then(Value::as_str).unwrap_or_default();
        let name = if value.is_reference() { value.qualified_name() } else { None };
        let name = name.map(|name| Self::Name { type_name: type_name.into(), name: name.into() });
        value.guid().map(|guid| Self::Guid(guid.into())).into_iter().chain(name)
    }
}

/// `db.table.column@namespace` belongs to `db.table@namespace`.
fn table_of_column(qualified_name: &str) -> Option<String> {
    let (path, namespace) = qualified_name.rsplit_once('@')?;
    let (table, _) = path.rsplit_once('.')?;
    Some(format!("{table}@{namespace}"))
}

struct EntityFilter<F> {
    is_ignored: F,
    removed: HashSet<Id>,
    changed: bool,
}

impl<F: Fn(&str) -> bool> EntityFilter<F> {
    /// A Hive column goes with its table even if the event names only the column.
    fn matches(&self, id: &Id) -> bool {
        let Id::Name { type_name, name } = id else { return false };
        if (self.is_ignored)(name) {
            return true;
        }
        type_name == "hive_column" && table_of_column(name).is_some_and(|table| (self.is_ignored)(&table))
    }

    fn find_removed(&mut self, list: &EntityList) {
        // For each id, the ids that go if it does.
        let mut dependants = HashMap::<Id, Vec<Id>>::new();
        for entity in list.entities.iter().chain(list.referred_entities.values()) {
            let own: Vec<_> = Id::of_entity(entity).collect();
            let children = entity.links(|attribute| owns_through(&entity.type_name, attribute));
            let owned: Vec<_> = children.flat_map(Id::of_reference).collect();
            for id in &own {
                dependants.entry(id.clone()).or_default().extend(own.iter().chain(&owned).cloned());
            }
            let to_owner = link_to_owner(&entity.type_name);
            let owners = match entity.type_name.as_str() {
                // Column lineage describes its output, and so goes with that too.
                "hive_column_lineage" => &["query", "outputs"],
                _ => to_owner.as_slice(),
            };
            for owner in entity.links(|attribute| owners.contains(&attribute)).flat_map(Id::of_reference) {
                dependants.entry(owner).or_default().extend(own.iter().cloned());
            }
        }
        let mut unread: Vec<_> = dependants.keys().filter(|id| self.matches(id)).cloned().collect();
        while let Some(id) = unread.pop() {
            unread.extend(dependants.remove(&id).unwrap_or_default());
            self.removed.insert(id);
        }
    }

    fn keeps_entity(&mut self, entity: &mut Entity) -> bool {
        if Id::of_entity(entity).any(|id| self.removed.contains(&id)) {
            self.changed = true;
            return false;
        }
        entity.attributes.retain(|_, value| self.keeps_value(value));
        entity.relationship_attributes.retain(|_, value| self.keeps_value(value));
        true
    }

    fn keeps_value(&mut self, value: &mut Value) -> bool {
        if Id::of_reference(value).any(|id| self.removed.contains(&id) || self.matches(&id)) {
            self.changed = true;
            return false;
        }
        match value {
            Value::Array(items) => items.retain_mut(|item| self.keeps_value(item)),
            Value::Object(members) => members.retain(|_, member| self.keeps_value(member)),
            _ => {}
        }
        true
    }
}
