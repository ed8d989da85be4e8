//! Entities as the REST API gives them.

use std::collections::BTreeMap;

use atlas_model::catalog::Header;
use atlas_model::{Entity, Value};

use crate::fault::Result;
use crate::json::{NO_LIST, fields, fill, object};
use crate::store::{Link, Node, Tx};
use crate::types::End;

/// A header has these, and the unique attributes.
const HEADER_ATTRIBUTES: [&str; 4] = ["name", "description", "owner", "createTime"];

/// An entity at the far end of a link.
struct Linked {
    far: Node,
    link: Link,
}

impl Tx<'_> {
    pub fn header(&self, node: &Node, more_attributes: &[String]) -> Result<Header> {
        let entity = &node.entity;
        let own_type = self.types.entity(&entity.type_name)?;
        let mut header = Header::default();
        let names = own_type.unique_attributes().chain(more_attributes).map(String::as_str);
        for name in HEADER_ATTRIBUTES.into_iter().chain(names) {
            let Some(attribute) = own_type.attributes.get(name) else { continue };
            let value = match entity.attributes.get(&attribute.name) {
                Some(value) if *value != Value::Null => value.clone(),
                _ if attribute.type_name == "string" => "".into(),
                _ => continue,
            };
            header.attributes.insert(attribute.name.clone(), value);
        }
        header.type_name = entity.type_name.clone();
        header.guid = node.guid().into();
        header.status = entity.status.clone();
        header.display_text = node.display_text().map(Into::into);
        header.labels = entity.labels.clone();
        header.classification_names = self.tags_of(node)?.into_iter().map(|tag| tag.type_name).collect();
        header.extra = fields! {
            "isIncomplete": node.is_shell(), "classificationNames": NO_LIST, "labels": NO_LIST, "meanings": NO_LIST, "meaningNames": NO_LIST,
        };
        Ok(header)
    }

    /// With every attribute, and with `has_links` every link, deleted ones too.
    pub fn view(&self, node: &Node, has_links: bool) -> Result<Entity> {
        let mut entity = node.entity.clone();
        let own_type = self.types.entity(&node.entity.type_name)?;
        fill(&mut entity.attributes, own_type.attributes.keys().map(|name| (name.clone(), Value::Null)).collect());
        entity.classifications = self.tags_of(node)?;
        entity.extra.insert("labels".into(), NO_LIST);
        if !has_links {
            return Ok(entity);
        }
        for (name, ends) in &own_type.ends {
            let mut linked = Vec::new();
            for end in ends {
                for link in self.links(node.id, &end.relationship, end.is_first)? {
                    linked.push(Linked { far: self.node(link.far(end))?, link });
                }
            }
            if ends.iter().any(|end| end.is_legacy) {
                entity.attributes.insert(name.clone(), list_or_single(ends, &linked, object_id));
            }
            entity.relationship_attributes.insert(name.clone(), list_or_single(ends, &linked, related_object_id));
        }
        Ok(entity)
    }

    /// The entities that it holds under `attributes` and owns, by guid.
    pub fn referred(&self, node: &Node, is_brief: bool) -> Result<BTreeMap<String, Entity>> {
        let mut referred = BTreeMap::new();
        let ends = self.types.entity(&node.entity.type_name)?.ends.values().flatten();
        for end in ends.filter(|end| end.owns && end.is_legacy) {
            for link in self.links(node.id, &end.relationship, end.is_first)? {
                let child = self.node(link.far(end))?;
                referred.insert(child.guid().into(), self.view(&child, !is_brief)?);
            }
        }
        Ok(referred)
    }
}

/// An attribute for a single link shows the active one, or else the newest.
fn list_or_single(ends: &[End], linked: &[Linked], describe: fn(&Linked) -> Value) -> Value {
    if ends.iter().any(|end| end.is_many) {
        return Value::Array(linked.iter().map(describe).collect());
    }
    linked.iter().max_by_key(|Linked { link, .. }| (link.is_active, link.id)).map(describe).unwrap_or_default()
}

fn object_id(Linked { far, .. }: &Linked) -> Value {
    object! { "guid": far.guid(), "typeName": &far.entity.type_name }
}

fn related_object_id(Linked { far, link }: &Linked) -> Value {
    let mut own = fields! { "typeName": &link.type_name };
    if !link.attributes.is_empty() {
        own.insert("attributes".into(), link.attributes.clone().into());
    }
    object! {
        "guid": far.guid(), "typeName": &far.entity.type_name, "entityStatus": far.entity.status.clone(),
        "displayText": far.display_text(), "qualifiedName": far.entity.qualified_name(),
        "relationshipType": &link.type_name, "relationshipGuid": &link.guid, "relationshipAttributes": own,
        "relationshipStatus": if link.is_active { "ACTIVE" } else { "DELETED" },
    }
}
