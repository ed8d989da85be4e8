//! What Atlas would discard or misapply without telling the sender, whatever its types are.

mod entities;
mod fields;
mod ids;

use std::fmt::Write;

pub(crate) use entities::reached_guids;
use entities::{Purpose, check_entities};
use ids::{lookup_by_name, required_text, spelling, unique_attribute};

use crate::Error;
use crate::json::{Kind, Node, Quoted};
use crate::notification::Type;
use crate::reference::{QUALIFIED_NAME, Reference};

/// The checked entities of a create, a full update, a REST body or a partial update.
pub(super) struct Body<'d, 'a> {
    /// The object with `entities` or `entity`, unless they came without one.
    wrapper: Option<Node<'d, 'a>>,
    list: Option<Node<'d, 'a>>,
    single: Option<Node<'d, 'a>>,
}

impl<'d, 'a> Body<'d, 'a> {
    pub fn read(node: Node<'d, 'a>) -> Result<Self, Error> {
        Self::read_for(Purpose::Upsert, node)
    }

    fn read_for(purpose: Purpose, node: Node<'d, 'a>) -> Result<Self, Error> {
        let [list, single, referred, type_name, attributes] =
            node.fields(["entities", "entity", "referredEntities", "typeName", "attributes"]);
        let is_bare_entity = list.or(single).is_none() && type_name.or(attributes).is_some();
        let body = if node.kind() == Kind::Array {
            Self { wrapper: None, list: Some(node), single: None }
        } else if is_bare_entity {
            Self { wrapper: None, list: None, single: Some(node) }
        } else {
            Self { wrapper: Some(node.require(Kind::Object)?), list, single }
        };
        if let Some(wrapper) = body.wrapper {
            require_no_repeated_body(wrapper)?;
        }
        require_if_present(body.list, Kind::Array)?;
        require_if_present(referred, Kind::Object)?;
        if body.entities().next().is_none() {
            return Err(list.unwrap_or(node).error("holds no entity"));
        }
        check_entities(purpose, || body.entities(), referred)?;
        Ok(body)
    }

    fn entities(&self) -> impl Iterator<Item = Node<'d, 'a>> + use<'d, 'a> {
        self.single.into_iter().chain(self.list.into_iter().flat_map(Node::items))
    }

    pub fn is_as_atlas_reads_it(&self) -> bool {
        self.wrapper.is_some() && self.single.is_none()
    }

    /// The value of `entities` in a create.
    pub fn to_json(&self) -> String {
        let others = self.wrapper.map(|wrapper| other_members(wrapper, &["entity", "entities"]));
        let entities: Vec<_> = self.entities().map(Node::one_line).collect();
        format!(r#"{{{}"entities":[{}]}}"#, others.unwrap_or_default(), entities.join(","))
    }
}

/// An object's members but for those named, each followed by a comma.
pub(super) fn other_members(object: Node<'_, '_>, left_out: &[&str]) -> String {
    let mut text = String::new();
    for (key, value) in object.members().filter(|(key, _)| !left_out.contains(&&**key)) {
        let _ = write!(text, "{}:{},", Quoted(&key), value.one_line());
    }
    text
}

/// Checks a notification, except for the entities of a V2 create or full update.
pub(super) fn notification(node: Node<'_, '_>, kind: Type) -> Result<(), Error> {
    fields::check_user(node)?;
    require_no_repeated_body(node)?;
    match kind {
        Type::Create | Type::FullUpdate => Ok(()),
        Type::Delete => entity_list(node)?.items().try_for_each(check_deleted_id),
        Type::PartialUpdate => check_partial_update(node),
        Type::V1Upsert => entity_list(node)?.items().try_for_each(check_v1_entity),
        Type::V1Delete => check_v1_id(node),
        Type::V1PartialUpdate => {
            check_v1_id(node)?;
            required_field(node, "entity")?.require(Kind::Object)?;
            Ok(())
        }
    }
}

/// The notification's `entities`, which must be a list that is not empty.
fn entity_list<'d, 'a>(notification: Node<'d, 'a>) -> Result<Node<'d, 'a>, Error> {
    let list = required_field(notification, "entities")?.require(Kind::Array)?;
    if list.items().next().is_none() {
        return Err(list.error("holds no entity"));
    }
    Ok(list)
}

fn check_deleted_id(id: Node<'_, '_>) -> Result<(), Error> {
    let id = Reference::new(fields::readable_id(id)?);
    if id.guid.is_some() && id.unique_attributes.is_none_or(|ids| ids.values().next().is_none()) {
        let why = "has only a guid, which Atlas ignores in a delete; give typeName and uniqueAttributes";
        return Err(id.node.error(why));
    }
    lookup_by_name(&id)
}

fn check_partial_update(notification: Node<'_, '_>) -> Result<(), Error> {
    let id = required_field(notification, "entityId")?;
    let id = Reference::new(fields::readable_id(id)?);
    if id.assigned_guid().is_some() {
        spelling(&id)?;
    } else {
        lookup_by_name(&id)?;
    }
    let body = required_field(notification, "entity")?.require(Kind::Object)?;
    required_field(body, "entity")?;
    Body::read_for(Purpose::PartialUpdate, body)?;
    Ok(())
}

fn check_v1_entity(entity: Node<'_, '_>) -> Result<(), Error> {
    entity.require(Kind::Object)?;
    required_text(entity, entity.field("typeName"), "typeName")?;
    Ok(())
}

/// A V1 partial update or delete names its entity in fields of its own.
fn check_v1_id(notification: Node<'_, '_>) -> Result<(), Error> {
    let text = |name| required_text(notification, notification.field(name), name);
    let type_name = text("typeName")?;
    let attribute = text("attribute")?;
    text("attributeValue")?;
    if attribute != QUALIFIED_NAME {
        unique_attribute(&type_name, &attribute, required_field(notification, "attribute")?)?;
    }
    Ok(())
}

/// Checks only for the faults for which Atlas cannot read a notification at all.
pub(super) fn require_readable(node: Node<'_, '_>) -> Result<(), Error> {
    fields::check_user(node)?;
    let body = match Type::of(node)? {
        Type::Create | Type::FullUpdate => node.field("entities"),
        Type::PartialUpdate => node.field("entity"),
        _ => None,
    };
    let Some(body) = body else { return Ok(()) };
    let [list, single, referred] = body.fields(["entities", "entity", "referredEntities"]);
    let top_level = list.into_iter().flat_map(Node::items).chain(single);
    let referred = referred.into_iter().flat_map(Node::values);
    for entity in top_level.chain(referred) {
        for (key, value) in entity.require(Kind::Object)?.members() {
            fields::require_readable(&key, value)?;
        }
    }
    Ok(())
}

/// Atlas would drop the entities under the earlier key, or fail on them unchecked.
fn require_no_repeated_body(object: Node<'_, '_>) -> Result<(), Error> {
    const BODY_KEYS: [&str; 4] = ["entities", "entity", "entityId", "referredEntities"];
    let mut is_seen = [false; BODY_KEYS.len()];
    for (key, value) in object.members().filter(|(_, value)| value.kind() != Kind::Null) {
        let Some(index) = BODY_KEYS.iter().position(|known| *known == key) else { continue };
        if is_seen[index] {
            return Err(value.error("is given twice, and Atlas would keep only the last"));
        }
        is_seen[index] = true;
    }
    Ok(())
}

fn required_field<'d, 'a>(object: Node<'d, 'a>, name: &str) -> Result<Node<'d, 'a>, Error> {
    object.field(name).ok_or_else(|| object.missing(name))
}

fn require_if_present(field: Option<Node<'_, '_>>, kind: Kind) -> Result<(), Error> {
    if let Some(field) = field {
        field.require(kind)?;
    }
    Ok(())
}
