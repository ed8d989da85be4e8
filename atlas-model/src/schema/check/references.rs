//! Checking that each reference leads to an entity of a type that its link allows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Slot, TypeCheck, wrong};
use crate::json::{Kind, Node};
use crate::reference::Reference;
use crate::schema::{Category, Fault, Type, ValueType};

/// An entity of the event, as it is found by its guid.
pub(super) struct IndexedEntity<'d, 'a> {
    node: Node<'d, 'a>,
    is_reached: bool,
}

impl<'s, 'd, 'a> TypeCheck<'s, 'd, 'a> {
    /// Checks the value of a link.
    pub(super) fn references(
        &mut self,
        slot: Slot<'s>,
        value_type: &ValueType,
        value: Node<'d, 'a>,
    ) -> Result<(), Fault> {
        match (value_type, value.kind()) {
            (ValueType::List(_) | ValueType::References, Kind::Array) => {
                value.items().try_for_each(|item| self.reference(slot, item))
            }
            (ValueType::List(_), _) => Err(wrong(slot, value, "a list of references, even if there is only one")),
            _ => self.reference(slot, value),
        }
    }

    pub(super) fn reference(&mut self, slot: Slot<'s>, value: Node<'d, 'a>) -> Result<(), Fault> {
        let reference = Reference::required(value)?;
        let named_type =
            reference.type_name.map(|field| self.schema.type_named(field, Category::Entity)).transpose()?;
        if let Some(guid) = reference.guid.and_then(Node::text) {
            let Some(target) = self.reach(guid) else { return Ok(()) };
            let Some(type_name) = target.field("typeName").and_then(Node::text) else { return Ok(()) };
            let Some(target_type) = self.schema.get(&type_name) else { return Ok(()) };
            return self.link(slot, target_type, value);
        }
        let has_name = reference.unique_attributes.is_some_and(|ids| ids.values().next().is_some());
        match named_type {
            Some(named_type) if has_name => self.link(slot, self.fitting_subtype(slot, named_type), value),
            _ => Err(value.error("must have a guid, or typeName and uniqueAttributes").into()),
        }
    }

    /// A name may be that of an entity of any subtype. If none of them fits the link, this gives the named type.
    fn fitting_subtype(&self, slot: Slot<'s>, named_type: &'s Type) -> &'s Type {
        if self.fits(slot, named_type) {
            return named_type;
        }
        let mut subtypes = self.schema.of_category(Category::Entity).filter(|other| other.may_be(&named_type.name));
        subtypes.find(|subtype| self.fits(slot, subtype)).unwrap_or(named_type)
    }

    /// The entity of this guid, if the event has it. A referred one is then checked too.
    fn reach(&mut self, guid: Cow<'a, str>) -> Option<Node<'d, 'a>> {
        let by_guid = self.by_guid.get_or_insert_with(|| index_by_guid(&self.top_level, self.referred));
        let entity = by_guid.get_mut(&guid)?;
        if !entity.is_reached {
            entity.is_reached = true;
            self.reached.push(entity.node);
        }
        Some(entity.node)
    }

    /// Whether one of the attribute's relationships can join its owner and `target`. Atlas takes the ends either way round.
    fn fits(&self, slot: Slot<'s>, target: &Type) -> bool {
        let joins = |name: &Arc<str>| match self.schema.get(name).map(|relationship| &relationship.elements[..]) {
            Some([first, second]) => {
                (slot.owner.may_be(first) && target.may_be(second))
                    || (slot.owner.may_be(second) && target.may_be(first))
            }
            _ => true,
        };
        !slot.attribute.is_link() || slot.attribute.relationships.iter().any(joins)
    }

    fn link(&self, slot: Slot<'s>, target: &Type, value: Node<'d, 'a>) -> Result<(), Fault> {
        let Slot { owner, attribute } = slot;
        if !self.fits(slot, target) {
            let wanted = attribute.value_type.innermost_name().unwrap_or("fitting type");
            let why = format!(
                "is a {}, which is no {wanted}, so it cannot be in {} of a {}",
                target.name, attribute.name, owner.name
            );
            return Err(value.error(why).into());
        }
        let [relationship] = &attribute.relationships[..] else { return Ok(()) };
        let Some(relationship) = self.schema.get(relationship) else { return Ok(()) };
        if relationship.mandatory.is_empty() {
            return Ok(());
        }
        let given = value.field("relationshipAttributes").map(|outer| outer.field("attributes").unwrap_or(outer));
        for name in &relationship.mandatory {
            if given.is_none_or(|given| given.field(name).is_none()) {
                let why = format!(
                    "needs {name} under its relationshipAttributes, since a {} must have it",
                    relationship.name
                );
                return Err(value.error(why).into());
            }
        }
        Ok(())
    }
}

/// A top-level entity takes the place of a referred one with the same guid.
fn index_by_guid<'d, 'a>(
    top_level: &[Node<'d, 'a>],
    referred: Option<Node<'d, 'a>>,
) -> HashMap<Cow<'a, str>, IndexedEntity<'d, 'a>> {
    let mut by_guid = HashMap::new();
    for (guid, node) in referred.into_iter().flat_map(Node::members) {
        by_guid.insert(guid, IndexedEntity { node, is_reached: false });
    }
    for &node in top_level {
        if let Some(guid) = node.field("guid").and_then(Node::text) {
            by_guid.insert(guid, IndexedEntity { node, is_reached: true });
        }
    }
    by_guid
}
