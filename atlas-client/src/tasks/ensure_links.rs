//! Tagging an entity and giving it a term, in ways that can be repeated.

use std::collections::HashSet;

use atlas_model::{Classification, ObjectId, Value};

use crate::routes::assigned_guid;
use crate::{Client, Error, Task};

impl Client {
    /// Gives an entity the tags that it lacks, and updates those that it has. One that only propagated to it is lacking.
    pub fn ensure_classifications(&self, id: &ObjectId, tags: &[Classification]) -> Task<()> {
        let id = id.clone();
        let tags = tags.to_vec();
        Task::new(self, async move |client| {
            let entity = client.entity(&id).param("minExtInfo", true).param("ignoreRelationships", true).await?.entity;
            let guid = entity.guid.unwrap_or_default();
            let own_tags = entity.classifications.iter().filter(|tag| is_own_tag(tag, &guid));
            let own_names: HashSet<_> = own_tags.map(|tag| &tag.type_name).collect();
            let (mut known, new): (Vec<_>, Vec<_>) =
                tags.into_iter().partition(|tag| own_names.contains(&tag.type_name));
            // A bare name says nothing of the attributes that the tag has.
            known.retain(|tag| *tag != Classification::new(&tag.type_name));
            if !new.is_empty() {
                client.add_classifications(&ObjectId::from_guid(&guid), &new).await?;
            }
            if !known.is_empty() {
                client.update_classifications(&ObjectId::from_guid(&guid), &known).await?;
            }
            Ok(())
        })
    }

    /// Gives a term to those of the entities that lack it. They may be named by their unique attributes.
    pub fn ensure_term(&self, term_guid: &str, entities: &[ObjectId]) -> Task<()> {
        let term_guid = term_guid.to_owned();
        let mut entities = entities.to_vec();
        Task::new(self, async move |client| {
            for id in &mut entities {
                id.guid = Some(client.guid_of(id).await?);
            }
            let mut assigned = client.assigned_entities(&term_guid).await?;
            assigned.retain(|id| id.extra.get("relationshipStatus").and_then(Value::as_str) != Some("DELETED"));
            let mut seen: HashSet<_> = assigned.into_iter().map(|id| id.guid).collect();
            entities.retain(|id| seen.insert(id.guid.clone()));
            if entities.is_empty() { Ok(()) } else { client.assign_term(&term_guid, &entities).await }
        })
    }

    async fn guid_of(&self, id: &ObjectId) -> Result<String, Error> {
        match assigned_guid(id) {
            Some(guid) => Ok(guid.into()),
            None => Ok(self.entity_header(id).await?.guid),
        }
    }
}

/// A tag that has propagated names the entity that it came from.
fn is_own_tag(tag: &Classification, entity_guid: &str) -> bool {
    tag.extra.get("entityGuid").is_none_or(|origin| origin.as_str() == Some(entity_guid))
}
