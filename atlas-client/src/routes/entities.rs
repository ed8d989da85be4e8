use atlas_model::catalog::{Header, Mutation};
use atlas_model::{Entity, EntityList, EntityWithReferred, Object, ObjectId, Value};
use reqwest::Method;

use super::target::{assigned_guid, unique_pairs};
use crate::request::pair;
use crate::{Call, Client};

/// # Entities
/// The reads take `minExtInfo` and `ignoreRelationships`, which make the reply smaller.
impl Client {
    /// An entity, with those that it owns. By name, only an active one is found.
    pub fn entity(&self, id: &ObjectId) -> Call<EntityWithReferred> {
        self.json_of(Method::GET, id, "")
    }

    /// An entity in brief.
    pub fn entity_header(&self, id: &ObjectId) -> Call<Header> {
        self.json_of(Method::GET, id, "/header")
    }

    /// Any number of entities. One unknown guid fails the call.
    pub fn entities(&self, guids: impl IntoIterator<Item = impl AsRef<str>>) -> Call<EntityList> {
        self.get("v2/entity/bulk", &[]).in_chunks(guid_pairs(guids), join_lists)
    }

    /// Any number of entities of one type, each by its unique attributes. Misses are left out, and
    /// the order is not kept.
    pub fn entities_by_attributes(&self, type_name: &str, attributes: &[Object]) -> Call<EntityList> {
        let pairs = attributes.iter().enumerate().map(|(index, one)| unique_pairs(&format!("attr_{index}"), one));
        let mut call = self.get("v2/entity/bulk/uniqueAttribute/type/{}", &[type_name]);
        match pairs.collect::<Result<Vec<_>, _>>() {
            Ok(pairs) => call.in_chunks(pairs, join_lists),
            Err(error) => {
                call.request = Err(error);
                call
            }
        }
    }

    /// Creates an entity, or updates the one with its guid or unique attribute.
    pub fn upsert_entity(&self, entity: impl Into<EntityWithReferred>) -> Call<Mutation> {
        let one = entity.into();
        let is_repeatable = one.referred_entities.values().chain([&one.entity]).all(has_identity);
        self.json(Method::POST, "v2/entity", &[]).body(&one).repeatable_if(is_repeatable)
    }

    /// The same for several, in one transaction. For thousands, see [`upsert_all`](Self::upsert_all).
    pub fn upsert_entities(&self, entities: impl Into<EntityList>) -> Call<Mutation> {
        let list = entities.into();
        let is_repeatable = list.referred_entities.values().chain(&list.entities).all(has_identity);
        self.json(Method::POST, "v2/entity/bulk", &[]).body(&list).repeatable_if(is_repeatable)
    }

    /// Sets the attributes that `changes` has, on the entity with these unique attributes. A new
    /// `qualifiedName` renames it.
    pub fn partial_update(&self, id: &ObjectId, changes: impl Into<EntityWithReferred>) -> Call<Mutation> {
        let mut by_name = id.clone();
        by_name.guid = None;
        self.json_of(Method::PUT, &by_name, "").body(&changes.into())
    }

    /// Sets one attribute, which must be a primitive or a single reference.
    pub fn set_attribute(&self, guid: &str, name: &str, value: impl Into<Value>) -> Call<Mutation> {
        self.json(Method::PUT, "v2/entity/guid/{}", &[guid]).param("name", name).body(&value.into()).repeatable()
    }

    /// Marks an entity as deleted, with those that it owns. If there is none, nothing changes.
    pub fn delete_entity(&self, id: &ObjectId) -> Call<Mutation> {
        self.json_of(Method::DELETE, id, "").repeatable()
    }

    /// The same for any number, in transactions of about 140.
    pub fn delete_entities(&self, guids: impl IntoIterator<Item = impl AsRef<str>>) -> Call<Mutation> {
        self.json(Method::DELETE, "v2/entity/bulk", &[]).repeatable().in_chunks(guid_pairs(guids), join_mutations)
    }
}

fn guid_pairs(guids: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    guids.into_iter().map(|guid| pair("guid", guid.as_ref()))
}

/// Without a name or a guid, a second try would make a second entity.
fn has_identity(entity: &Entity) -> bool {
    entity.qualified_name().is_some() || assigned_guid(&entity.id()).is_some()
}

fn join_lists(mut all: EntityList, more: EntityList) -> EntityList {
    all.entities.extend(more.entities);
    all.referred_entities.extend(more.referred_entities);
    all.extra.extend(more.extra);
    all
}

pub fn join_mutations(mut all: Mutation, more: Mutation) -> Mutation {
    for (operation, headers) in more.mutated_entities {
        all.mutated_entities.entry(operation).or_default().extend(headers);
    }
    all.guid_assignments.extend(more.guid_assignments);
    all.extra.extend(more.extra);
    all
}
