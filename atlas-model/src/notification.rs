//! The messages that a hook sends.

use std::fmt;
use std::str::FromStr;

use crate::error::quoted;
use crate::json::{Document, Json, Kind, Node, json_object};
use crate::{Entity, EntityList, EntityWithReferred, Error, Object, ObjectId, Value};

/// The value of a notification's `type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Create,
    FullUpdate,
    PartialUpdate,
    Delete,
    V1Upsert,
    V1PartialUpdate,
    V1Delete,
}

pub(crate) const CREATE: &str = "ENTITY_CREATE_V2";
const FULL_UPDATE: &str = "ENTITY_FULL_UPDATE_V2";
const PARTIAL_UPDATE: &str = "ENTITY_PARTIAL_UPDATE_V2";
const DELETE: &str = "ENTITY_DELETE_V2";

impl Type {
    pub fn of(notification: Node<'_, '_>) -> Result<Self, Error> {
        let field = notification.require(Kind::Object)?.field("type");
        let field = field.ok_or_else(|| notification.missing("type"))?;
        let name = field.require(Kind::String)?.text().unwrap_or_default();
        let why = match &*name {
            CREATE => return Ok(Type::Create),
            FULL_UPDATE => return Ok(Type::FullUpdate),
            PARTIAL_UPDATE => return Ok(Type::PartialUpdate),
            DELETE => return Ok(Type::Delete),
            "ENTITY_CREATE" | "ENTITY_FULL_UPDATE" => return Ok(Type::V1Upsert),
            "ENTITY_PARTIAL_UPDATE" => return Ok(Type::V1PartialUpdate),
            "ENTITY_DELETE" => return Ok(Type::V1Delete),
            "TYPE_CREATE" | "TYPE_UPDATE" => "is refused by Atlas; register types over REST".into(),
            "ENTITY_NOTIFICATION_V1" | "ENTITY_NOTIFICATION_V2" => {
                "is a change event that Atlas publishes, not one that it reads".into()
            }
            _ => format!("is unknown; use {CREATE}, {FULL_UPDATE}, {PARTIAL_UPDATE} or {DELETE}"),
        };
        Err(field.error(format!("{} {why}", quoted(&name))))
    }
}

/// A hook notification. It is read with [`str::parse`], and written by [`fmt::Display`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notification {
    /// `ENTITY_CREATE_V2`: creates or updates entities, matched by their unique attributes.
    Create(Upsert),
    /// `ENTITY_FULL_UPDATE_V2`, which Atlas treats as a create.
    FullUpdate(Upsert),
    /// `ENTITY_PARTIAL_UPDATE_V2`: changes some attributes of an entity that exists.
    PartialUpdate(Box<PartialUpdate>),
    /// `ENTITY_DELETE_V2`.
    Delete(Delete),
    /// One of the four V1 notifications, passed through unread.
    V1(Object),
}

json_object! {
    /// The fields of a create or a full update.
    Upsert {
        /// Recorded as the author of the change.
        user: Option<String> = "user",
        /// What to write.
        entities: EntityList = "entities",
    }
}

json_object! {
    /// The fields of a partial update.
    PartialUpdate {
        /// Recorded as the author of the change.
        user: Option<String> = "user",
        /// The entity to change.
        entity_id: ObjectId = "entityId",
        /// The new values.
        entity: EntityWithReferred = "entity",
    }
}

json_object! {
    /// The fields of a delete.
    Delete {
        /// Recorded as the author of the change.
        user: Option<String> = "user",
        /// What to delete, by type and unique attributes.
        entities: Vec<ObjectId> = "entities",
    }
}

impl Notification {
    /// Creates or updates entities.
    pub fn create(entities: impl Into<EntityList>) -> Self {
        Self::Create(Upsert { entities: entities.into(), ..Upsert::default() })
    }

    /// The same as [`create`](Self::create), under the type that hooks use for a change.
    pub fn full_update(entities: impl Into<EntityList>) -> Self {
        Self::FullUpdate(Upsert { entities: entities.into(), ..Upsert::default() })
    }

    /// Sets the attributes that `changes` has. A new `qualifiedName` renames the entity.
    pub fn partial_update(entity_id: ObjectId, changes: Entity) -> Self {
        Self::PartialUpdate(Box::new(PartialUpdate { entity_id, entity: changes.into(), ..PartialUpdate::default() }))
    }

    /// A partial update with the [`diff`](crate::diff) from `old` to `new`, if there is one.
    pub fn update(old: &Entity, new: &Entity) -> Option<Self> {
        let changes = crate::diff(old, new)?;
        Some(Self::partial_update(ObjectId { guid: changes.guid.clone(), ..old.id() }, changes))
    }

    /// Deletes entities.
    pub fn delete(entities: impl IntoIterator<Item = ObjectId>) -> Self {
        Self::Delete(Delete { entities: entities.into_iter().collect(), ..Delete::default() })
    }

    /// Names the author of the change. Without one Atlas records `UNKNOWN`.
    pub fn with_user(mut self, user: impl Into<String>) -> Self {
        let user = Some(user.into());
        match &mut self {
            Self::Create(fields) | Self::FullUpdate(fields) => fields.user = user,
            Self::PartialUpdate(fields) => fields.user = user,
            Self::Delete(fields) => fields.user = user,
            Self::V1(fields) => {
                fields.insert("user".into(), user.into());
            }
        }
        self
    }
}

impl FromStr for Notification {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let document = Document::parse(text.as_bytes())?;
        let root = document.root();
        let mut notification = match Type::of(root)? {
            Type::Create => Self::Create(Upsert::read(root)?),
            Type::FullUpdate => Self::FullUpdate(Upsert::read(root)?),
            Type::PartialUpdate => Self::PartialUpdate(Box::new(PartialUpdate::read(root)?)),
            Type::Delete => Self::Delete(Delete::read(root)?),
            Type::V1Upsert | Type::V1PartialUpdate | Type::V1Delete => Self::V1(Object::read(root)?),
        };
        // The variant holds the type, so `extra` does not keep it too.
        match &mut notification {
            Self::Create(fields) | Self::FullUpdate(fields) => fields.extra.remove("type"),
            Self::PartialUpdate(fields) => fields.extra.remove("type"),
            Self::Delete(fields) => fields.extra.remove("type"),
            Self::V1(_) => None,
        };
        Ok(notification)
    }
}

impl fmt::Display for Notification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, mut fields) = match self {
            Self::Create(fields) => (CREATE, fields.write()),
            Self::FullUpdate(fields) => (FULL_UPDATE, fields.write()),
            Self::PartialUpdate(fields) => (PARTIAL_UPDATE, fields.write()),
            Self::Delete(fields) => (DELETE, fields.write()),
            Self::V1(fields) => return fields.write().fmt(f),
        };
        if let Value::Object(fields) = &mut fields {
            fields.insert("type".into(), name.into());
        }
        fields.fmt(f)
    }
}
