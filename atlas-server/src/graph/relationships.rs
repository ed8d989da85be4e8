//! Making and breaking links.

use atlas_model::catalog::{Relationship, TypeCategory};
use atlas_model::{ObjectId, Value};

use crate::fault::{Fault, INVALID_ENTITY, Result, UNKNOWN_NAME, refuse};
use crate::json::{NO_LIST, convert, fields, object};
use crate::store::{Link, Node, Tx};
use crate::types::End;

impl Tx<'_> {
    /// The entity that an id names: by its assigned guid, or else by its unique attributes.
    pub fn node_by_id(&self, id: &ObjectId) -> Result<Node> {
        if let Some(guid) = id.guid.as_ref().filter(|guid| !guid.is_empty() && !guid.starts_with('-')) {
            return self.node_by_guid(guid);
        }
        let type_name = &id.type_name;
        let ids = Value::from(id.unique_attributes.clone());
        let missing =
            || Fault::new(UNKNOWN_NAME, format!("Instance {type_name} with unique attribute {ids} does not exist"));
        self.find_by_attributes(self.types.entity(type_name)?, &id.unique_attributes)?.ok_or_else(missing)
    }

    /// Returns the link's guid. If the far end takes only one, its other link goes.
    pub(super) fn link(&mut self, node: &Node, end: &End, far: &Node) -> Result<String> {
        let pair = if end.is_first { [node, far] } else { [far, node] };
        let known = self.links_between(&end.relationship, pair.map(|node| node.id))?;
        if let Some(link) = known.into_iter().find(|link| link.is_active || !far.is_active()) {
            return Ok(link.guid);
        }
        if !end.is_other_many && node.is_active() {
            let taken = self.links(far.id, &end.relationship, !end.is_first)?;
            for link in taken.into_iter().filter(|link| link.is_active) {
                self.unlink(link)?;
            }
        }
        let guid = self.create_link(&end.relationship, pair)?;
        for node in pair {
            self.touch(node.id)?;
        }
        Ok(guid)
    }

    pub(super) fn unlink(&mut self, mut link: Link) -> Result<()> {
        link.is_active = false;
        self.save_link(&link)?;
        for id in link.ends {
            self.touch(id)?;
        }
        Ok(())
    }

    pub fn create_relationship(&mut self, wanted: &Relationship) -> Result<Relationship> {
        let name = &wanted.type_name;
        let first = self.node_by_id(&wanted.end1.clone().unwrap_or_default())?;
        let second = self.node_by_id(&wanted.end2.clone().unwrap_or_default())?;
        let own_type = self.types.entity(&first.entity.type_name)?;
        let other_type = self.types.entity(&second.entity.type_name)?;
        let Some(end) = own_type.end(name, true).filter(|end| other_type.is_a(&end.other_type)) else {
            refuse!(
                "400-00-036",
                "invalid relationshipDef: {name}: end type 1: {}, end type 2: {}",
                own_type.name,
                other_type.name
            );
        };
        if self.links_between(name, [first.id, second.id])?.iter().any(|link| link.is_active) {
            refuse!(
                "409-00-004",
                "relationship {name} already exists between entities {} and {}",
                first.guid(),
                second.guid()
            );
        }
        if !end.is_many {
            for link in self.active_links(first.id, end)? {
                self.unlink(link)?;
            }
        }
        let guid = self.link(&first, end, &second)?;
        self.update_relationship(&guid, wanted)
    }

    pub fn update_relationship(&self, guid: &str, wanted: &Relationship) -> Result<Relationship> {
        let mut link = self.link_by_guid(guid)?;
        let mut faults = Vec::new();
        if let Some(own_type) = self.types.get(&link.type_name, TypeCategory::Relationship) {
            link.attributes.extend(self.types.coerce_all(own_type, &wanted.attributes, false, &mut faults));
        }
        if !faults.is_empty() {
            refuse!(INVALID_ENTITY, "Invalid relationship parameters passed : {}", faults.join(", "));
        }
        link.propagate_tags = wanted.propagate_tags.clone().unwrap_or(link.propagate_tags);
        self.save_link(&link)?;
        self.relationship(&link)
    }

    pub fn delete_relationship(&mut self, guid: &str) -> Result<()> {
        let link = self.link_by_guid(guid)?;
        if !link.is_active {
            refuse!("404-00-00F", "Attempting to delete a relationship which is already deleted : {guid}");
        }
        self.unlink(link)
    }

    pub fn relationship(&self, link: &Link) -> Result<Relationship> {
        let first = self.node(link.ends[0])?.entity.id();
        let second = self.node(link.ends[1])?.entity.id();
        let mut view: Relationship = convert(&object! {
            "typeName": &link.type_name, "guid": &link.guid, "end1": first, "end2": second,
            "label": format!("r:{}", link.type_name), "propagateTags": &link.propagate_tags,
            "status": if link.is_active { "ACTIVE" } else { "DELETED" }, "provenanceType": 0, "version": 0,
            "createdBy": &self.settings.user, "updatedBy": &self.settings.user,
            "createTime": link.created_ms, "updateTime": link.created_ms,
        })?;
        view.extra
            .extend(fields! { "propagatedClassifications": NO_LIST, "blockedPropagatedClassifications": NO_LIST });
        view.attributes.clone_from(&link.attributes);
        Ok(view)
    }
}
