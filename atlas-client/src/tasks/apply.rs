//! Doing through the entity API what Atlas does for a hook's notification.

use atlas_model::catalog::Mutation;
use atlas_model::{Entity, EntityList, EntityWithReferred, Notification, ObjectId, PartialUpdate, Value};

use super::placeholders::{create_missing, find};
use super::references::{keep_reached, link_by_guid};
use super::upsert_all::{BATCH, write_in_batches};
use crate::routes::{assigned_guid, join_mutations};
use crate::{Client, Error, Task, codes};

impl Client {
    /// Applies a hook's notification now, through the entity API. As on the topic, a missing entity
    /// that is referred to by name gets a stand-in, and repeating the last notification is harmless.
    /// The author of the change is the client's login, not the notification's `user`.
    pub fn apply(&self, notification: Notification) -> Task<Mutation> {
        Task::new(self, async |client| match notification {
            Notification::Create(upsert) | Notification::FullUpdate(upsert) => write(&client, upsert.entities).await,
            Notification::PartialUpdate(update) => update_partly(&client, *update).await,
            Notification::Delete(delete) => delete_all(client, delete.entities).await,
            _ => Err(Error::invalid("a V1 notification cannot be applied through the entity API")),
        })
    }

    /// Sends only the [`diff`](atlas_model::diff) from `old` to `new`, and nothing if there is none.
    /// The entity is found by `old`'s guid if Atlas assigned that, and else by its qualified name.
    pub fn update(&self, old: &Entity, new: &Entity) -> Task<Mutation> {
        let id = old.id();
        let changes = atlas_model::diff(old, new);
        Task::new(self, async move |client| {
            let Some(changes) = changes else { return Ok(Mutation::default()) };
            let id = by_name(&client, id).await?;
            client.partial_update(&id, changes).await
        })
    }
}

async fn write(client: &Client, mut list: EntityList) -> Result<Mutation, Error> {
    if list.entities.is_empty() {
        return Ok(Mutation::default());
    }
    link_by_guid(&mut list);
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    atlas_model::internal::schema::fill_in(&mut list, now.as_millis() as i64);
    // The database of a table that had none may be in the same list.
    link_by_guid(&mut list);
    for entity in list.entities.iter_mut().chain(list.referred_entities.values_mut()) {
        for tag in &mut entity.classifications {
            // By default a tag does not propagate if it comes on the topic, and does if it comes over REST.
            tag.propagate.get_or_insert(false);
        }
    }
    let written = match write_whole_or_split(client, &list).await {
        Err(error) if error.has_code(codes::MISSING_REFERENCE) => {
            let client = client.patient();
            create_missing(&client, list.clone()).await?;
            write_whole_or_split(&client, &list).await?
        }
        written => written?,
    };
    if written == Mutation::default() {
        for entity in &list.entities {
            // Atlas's own answer would have the guid that it assigned for a temporary one.
            if assigned_guid(&entity.id()).is_none() {
                return Err(not_passed_on());
            }
            require_stored(client, &entity.id(), entity).await?;
        }
    }
    Ok(written)
}

async fn write_whole_or_split(client: &Client, list: &EntityList) -> Result<Mutation, Error> {
    match client.upsert_entities(list.clone()).await {
        Err(error) if error.status() == Some(413) => {
            let mut list = list.clone();
            keep_reached(&mut list);
            let half = (list.entities.len() + list.referred_entities.len()) / 2;
            if half == 0 {
                return Err(error);
            }
            write_in_batches(&client.patient(), list, half.min(BATCH)).await
        }
        written => written,
    }
}

async fn delete_all(mut client: Client, ids: Vec<ObjectId>) -> Result<Mutation, Error> {
    let mut all = Mutation::default();
    for mut id in ids {
        // Atlas ignores the guids in a delete that comes on the topic.
        id.guid = None;
        match client.delete_entity(&id).await {
            Err(error) if error.has_code(codes::NO_SUCH_NAME) => {}
            Err(error) => return Err(error),
            Ok(deleted) if deleted == Mutation::default() => require_absent(&client.patient(), &id).await?,
            Ok(deleted) => all = join_mutations(all, deleted),
        }
        client = client.patient();
    }
    Ok(all)
}

/// An empty answer is Atlas's for a write that changes nothing, but also a gateway's that has passed nothing on.
async fn require_stored(client: &Client, id: &ObjectId, wanted: &Entity) -> Result<(), Error> {
    let stored = match client.patient().entity(id).param("minExtInfo", true).await {
        Err(error) if error.status() == Some(404) => return Err(not_passed_on()),
        // This refusal shows that Atlas is reached, by a login that may write and not read.
        Err(error) if error.has_code(codes::NOT_AUTHORIZED) => return Ok(()),
        stored => stored?.entity,
    };
    if stored.guid.is_some() && has_texts_of(&stored, wanted) { Ok(()) } else { Err(not_passed_on()) }
}

async fn require_absent(client: &Client, id: &ObjectId) -> Result<(), Error> {
    match client.entity_header(id).await {
        Err(error) if error.has_code(codes::NO_SUCH_NAME) || error.has_code(codes::NOT_AUTHORIZED) => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(not_passed_on()),
    }
}

pub(super) fn not_passed_on() -> Error {
    Error::unexpected("the answer is not Atlas's: it is empty, and the catalog does not show the change")
}

async fn update_partly(client: &Client, update: PartialUpdate) -> Result<Mutation, Error> {
    let id = by_name(client, update.entity_id).await?;
    let changes = update.entity;
    match client.partial_update(&id, changes.clone()).await {
        Ok(updated) if updated == Mutation::default() => {
            require_stored(client, &id, &changes.entity).await?;
            Ok(updated)
        }
        Err(error) if error.has_code(codes::MISSING_REFERENCE) => {
            create_missing(client, as_list(changes.clone())).await?;
            client.partial_update(&id, changes).await
        }
        // It may be a rename that was made already, by a try whose answer was lost.
        Err(error) if error.has_code(codes::NO_SUCH_NAME) => {
            if is_renamed_already(client, &id, &changes.entity).await? { Ok(Mutation::default()) } else { Err(error) }
        }
        updated => updated,
    }
}

/// The route for a partial update takes only a name. A deleted entity is refused, since another may have its name now.
async fn by_name(client: &Client, id: ObjectId) -> Result<ObjectId, Error> {
    if assigned_guid(&id).is_none() {
        return Ok(id);
    }
    let header = client.entity_header(&id).await?;
    if header.status.as_deref() == Some("DELETED") {
        return Err(Error::invalid(format!("the entity {:?} is deleted", header.guid)));
    }
    Ok(ObjectId::new(&header.type_name, header.qualified_name().unwrap_or_default()))
}

/// Whether an entity has the new name, and the other new texts too.
async fn is_renamed_already(client: &Client, id: &ObjectId, changes: &Entity) -> Result<bool, Error> {
    let Some(new_name) = changes.qualified_name() else { return Ok(false) };
    let Some(found) = find(client, &ObjectId::new(&id.type_name, new_name)).await? else { return Ok(false) };
    Ok(has_texts_of(&found, changes))
}

fn has_texts_of(stored: &Entity, wanted: &Entity) -> bool {
    wanted.attributes.iter().all(|(name, new)| match (new, stored.attributes.get(name)) {
        (Value::String(new), Some(Value::String(stored))) => new.eq_ignore_ascii_case(stored),
        (Value::String(new), Some(Value::Null)) => new.is_empty(),
        _ => true,
    })
}

fn as_list(one: EntityWithReferred) -> EntityList {
    EntityList::from([one.entity]).with_referred(one.referred_entities.into_values())
}
