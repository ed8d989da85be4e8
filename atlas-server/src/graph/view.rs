//! Entities as the REST API gives them.

use std::collections::BTreeMap;

use atlas_model::catalog::Header;
use atlas_model::{Entity, Value};

use crate::fault::Result;
use crate::json::{NO_LIST, fields, fill, object};
use crate::store::{Link, Node, Tx};

impl Tx<'_> {
    pub fn header(&self, node: &Node, more_attributes: &[String]) -> Result<Header> {
        let (entity, own_type, mut header) =
            (&node.entity, self.types.entity(&node.entity.type_name)?, Header::default());
        let usual = ["name", "description", "owner", "createTime"]
            .into_iter()
            .chain(own_type.unique_attributes().map(String::as_str));
        for attribute in
            usual.chain(more_attributes.iter().map(String::as_str)).filter_map(|name| own_type.attributes.get(name))
        {
            let value = entity.attributes.get(&attribute.name).filter(|value| **value != Value::Null).cloned();
            let blank = || (attribute.type_name == "string").then(|| "".into());
            header.attributes.extend(value.or_else(blank).map(|value| (attribute.name.clone(), value)));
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
        let (mut entity, own_type) = (node.entity.clone(), self.types.entity(&node.entity.type_name)?);
        fill(&mut entity.attributes, own_type.attributes.keys().map(|name| (name.clone(), Value::Null)).collect());
        entity.classifications = self.tags_of(node)?;
        entity.extra.insert("labels".into(), NO_LIST);
        for (name, ends) in own_type.ends.iter().filter(|_| has_links) {
            let mut linked = Vec::new();
            for end in ends {
                for link in self.links(node.id, &end.relationship, end.is_first)? {
                    linked.push((self.node(link.far(end))?, link));
                }
            }
            let shape = |describe: fn(&(Node, Link)) -> Value| match ends.iter().any(|end| end.is_many) {
                true => Value::Array(linked.iter().map(describe).collect()),
                false => {
                    linked.iter().max_by_key(|(_, link)| (link.is_active, link.id)).map(describe).unwrap_or_default()
                }
            };
            if ends.iter().any(|end| end.is_legacy) {
                entity.attributes.insert(
                    name.clone(),
                    shape(|(far, _)| object! { "guid": far.guid(), "typeName": &far.entity.type_name }),
                );
            }
            entity.relationship_attributes.insert(name.clone(), shape(related));
        }
        Ok(entity)
    }

    /// The entities that it holds under `attributes` and owns, by guid.
    pub fn referred(&self, node: &Node, is_brief: bool) -> Result<BTreeMap<String, Entity>> {
        let mut referred = BTreeMap::new();
        for end in
            self.types.entity(&node.entity.type_name)?.ends.values().flatten().filter(|end| end.owns && end.is_legacy)
        {
            for link in self.links(node.id, &end.relationship, end.is_first)? {
                let child = self.node(link.far(end))?;
                referred.insert(child.guid().into(), self.view(&child, !is_brief)?);
            }
        }
        Ok(referred)
    }
}

fn related((far, link): &(Node, Link)) -> Value {
    let mut own = fields! { "typeName": &link.type_name };
    own.extend((!link.attributes.is_empty()).then(|| ("attributes".into(), link.attributes.clone().into())));
    object! {
        "guid": far.guid(), "typeName": &far.entity.type_name, "entityStatus": far.entity.status.clone(),
        "displayText": far.display_text(), "qualifiedName": far.entity.qualified_name(),
        "relationshipType": &link.type_name, "relationshipGuid": &link.guid, "relationshipAttributes": own,
        "relationshipStatus": if link.is_active { "ACTIVE" } else { "DELETED" },
    }
}
