//! One merged message, while it is put together.

use std::collections::{HashMap, HashSet};

use super::upsert::Write;
use crate::reference::QUALIFIED_NAME;
use crate::{Entity, EntityList, Notification, Upsert, Value};

/// What is sent in the place of several events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// The bare notification.
    pub json: String,
    /// The place in the run of the first event that it has entities of.
    pub first_event: usize,
}

pub struct Draft {
    first_event: usize,
    /// Each with whether it goes at the top level.
    entities: Vec<(Entity, bool)>,
    places: HashMap<String, usize>,
    targets: HashSet<String>,
}

impl Draft {
    pub fn new(first_event: usize) -> Self {
        Self { first_event, entities: Vec::new(), places: HashMap::new(), targets: HashSet::new() }
    }

    pub fn len(&self) -> usize {
        self.entities.len()
    }

    pub fn get(&self, name: &str) -> Option<&Entity> {
        Some(&self.entities.get(*self.places.get(name)?)?.0)
    }

    /// Whether it refers to an entity that it does not write.
    pub fn only_names(&self, name: &str) -> bool {
        self.targets.contains(name) && !self.places.contains_key(name)
    }

    /// A name stands once in a message, so a second write is laid over the first. Only the first's tags can have an effect.
    pub fn put(&mut self, write: &Write) {
        self.targets.extend(write.links.iter().flat_map(|link| &link.targets).map(|target| target.name.clone()));
        let (place, later) =
            (*self.places.entry(write.name.clone()).or_insert(self.entities.len()), write.entity.clone());
        let Some((entity, is_top_level)) = self.entities.get_mut(place) else {
            return self.entities.push((later, write.is_top_level));
        };
        entity.attributes.extend(later.attributes);
        entity.relationship_attributes.extend(later.relationship_attributes);
        entity.custom_attributes = later.custom_attributes.or(entity.custom_attributes.take());
        *is_top_level |= write.is_top_level;
    }

    /// Atlas would make a shell for a name even if this message writes it, so such references become guids.
    pub fn finish(mut self, user: Option<&str>) -> Message {
        let guid = |place: usize| format!("-{}", place + 1);
        let mut reaches = vec![Vec::new(); self.entities.len()];
        for (place, (entity, _)) in self.entities.iter_mut().enumerate() {
            entity.guid = Some(guid(place));
            let references = entity.relationship_attributes.values_mut().flat_map(|value| match value {
                Value::Array(items) => items.iter_mut(),
                single => std::slice::from_mut(single).iter_mut(),
            });
            for reference in references {
                let name = reference.get("uniqueAttributes").and_then(|ids| ids.get(QUALIFIED_NAME)?.as_str());
                if let (Some(target), Value::Object(fields)) =
                    (name.and_then(|name| self.places.get(name).copied()), reference)
                {
                    fields.insert("guid".into(), guid(target).into());
                    reaches[place].push(target);
                }
            }
        }
        // Atlas ignores a referred entity that nothing reaches, so one whose referrer went elsewhere moves to the top.
        let (mut is_reached, mut list) = (vec![false; reaches.len()], EntityList::default());
        let tops: Vec<_> = (0..reaches.len()).filter(|place| self.entities[*place].1).collect();
        for start in tops.into_iter().chain(0..reaches.len()) {
            self.entities[start].1 |= !is_reached[start];
            let mut unread = vec![start];
            while let Some(place) = unread.pop() {
                if !std::mem::replace(&mut is_reached[place], true) {
                    unread.extend(&reaches[place]);
                }
            }
        }
        for (place, (entity, is_top_level)) in self.entities.into_iter().enumerate() {
            if is_top_level {
                list.entities.push(entity)
            } else {
                drop(list.referred_entities.insert(guid(place), entity))
            }
        }
        let upsert = Upsert { user: user.map(Into::into), entities: list, ..Upsert::default() };
        Message { json: Notification::Create(upsert).to_string(), first_event: self.first_event }
    }
}
