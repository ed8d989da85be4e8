//! The messages for some plans. Atlas pays for each transaction, until that has some dozens of entities.

use std::collections::HashMap;

use atlas_model::internal::plan::Target;
use atlas_model::{Entity, EntityList, Notification, Value};

use super::plan::Plan;
use super::wanted::references_mut;

const MESSAGE_ENTITIES: usize = 50;

/// One message, while it is put together.
#[derive(Default)]
struct Draft {
    entities: Vec<DraftEntity>,
    /// The index of each name in `entities`.
    places: HashMap<Target, usize>,
}

struct DraftEntity {
    entity: Entity,
    /// If not, it goes among the referred entities.
    is_top_level: bool,
}

/// One table's upserts stay in one message.
pub fn messages_for<'p>(plans: impl Iterator<Item = &'p Plan>, user: &str) -> Vec<Notification> {
    let mut messages = Vec::new();
    let mut deletes = Vec::new();
    let mut draft = Draft::default();
    for plan in plans {
        if draft.entities.len() + plan.upserts.len() > MESSAGE_ENTITIES {
            messages.extend(std::mem::take(&mut draft).finish());
        }
        for entity in &plan.needed {
            draft.add(entity, true);
        }
        for (place, entity) in plan.upserts.iter().enumerate() {
            draft.add(entity, place == 0 || !plan.has_lists);
        }
        deletes.extend(plan.deletes.iter().map(|target| Notification::delete([target.id()])));
    }
    messages.extend(draft.finish());
    messages.into_iter().chain(deletes).map(|message| message.with_user(user)).collect()
}

impl Draft {
    /// A name stands once in a message.
    fn add(&mut self, entity: &Entity, is_top_level: bool) {
        let Some(target) = Target::of_entity(entity) else { return };
        let Some(place) = self.places.get(&target) else {
            self.places.insert(target, self.entities.len());
            self.entities.push(DraftEntity { entity: entity.clone(), is_top_level });
            return;
        };
        let known = &mut self.entities[*place];
        known.entity.attributes.extend(entity.attributes.clone());
        known.entity.relationship_attributes.extend(entity.relationship_attributes.clone());
        known.entity.classifications.extend(entity.classifications.clone());
        known.is_top_level |= is_top_level;
    }

    /// Atlas would make a shell for a name even if this message writes it, so such references get guids.
    fn finish(self) -> Option<Notification> {
        let guid = |place: usize| format!("-{}", place + 1);
        let mut list = EntityList::default();
        for (place, DraftEntity { mut entity, is_top_level }) in self.entities.into_iter().enumerate() {
            entity.guid = Some(guid(place));
            for reference in references_mut(&mut entity) {
                if let Some(target) = Target::of_reference(reference)
                    && let Some(target_place) = self.places.get(&target)
                    && let Value::Object(fields) = reference
                {
                    fields.insert("guid".into(), guid(*target_place).into());
                }
            }
            if is_top_level {
                list.entities.push(entity);
            } else {
                list.referred_entities.insert(guid(place), entity);
            }
        }
        (!list.entities.is_empty()).then(|| Notification::create(list))
    }
}
