//! What compaction needs to know of a server's types, worked out once for a run.

use std::sync::Arc;

use crate::reference::QUALIFIED_NAME;
use crate::schema::{Attribute, Category, Schema, Type, ValueType};

/// A run has few types, so lists are quicker than maps.
#[derive(Default)]
pub(crate) struct TypeFacts {
    entity_types: Vec<EntityType>,
    far_ends: Vec<(Arc<Attribute>, FarEnd)>,
    contents: Vec<(Arc<Attribute>, Contents)>,
}

pub(crate) struct EntityType {
    pub name: Arc<str>,
    /// Whether Atlas finds its entities by their qualified name alone.
    pub is_known_by_name: bool,
    /// Whether an entity of it, or of a subtype, may be some entity's child.
    pub may_be_child: bool,
    /// A child's link to its owner is one.
    pub mandatory_links: Vec<Arc<str>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct FarEnd {
    /// Whether a target can have only one such link.
    pub is_single: bool,
    /// Whether a target is deleted with its link.
    pub is_owned: bool,
}

/// What an attribute that is no link holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    Plain,
    Structs,
    /// It may hold references, which have no relationship to tell their effect.
    Unknown,
}

impl TypeFacts {
    pub(crate) fn entity_type(&mut self, name: &str, schema: &Schema) -> &EntityType {
        if let Some(place) = self.entity_types.iter().position(|known| *known.name == *name) {
            return &self.entity_types[place];
        }
        let place = self.entity_types.len();
        self.entity_types.push(EntityType::new(name, schema));
        &self.entity_types[place]
    }

    pub(crate) fn far_end(&mut self, link: &Arc<Attribute>, schema: &Schema) -> FarEnd {
        cached(&mut self.far_ends, link, || far_end(link, schema))
    }

    pub(crate) fn contents(&mut self, attribute: &Arc<Attribute>, schema: &Schema) -> Contents {
        if attribute.value_type.innermost_name().is_none() {
            return Contents::Plain;
        }
        cached(&mut self.contents, attribute, || contents(attribute, schema))
    }
}

impl EntityType {
    fn new(name: &str, schema: &Schema) -> Self {
        let own_type = schema.get(name);
        let mut subtypes = schema.of_category(Category::Entity).filter(|entity_type| entity_type.may_be(name));
        Self {
            name: name.into(),
            is_known_by_name: own_type.is_some_and(is_known_by_name_alone),
            may_be_child: subtypes.any(|subtype| mandatory_links(subtype).next().is_some()),
            mandatory_links: own_type.into_iter().flat_map(mandatory_links).cloned().collect(),
        }
    }
}

fn cached<T: Copy>(known: &mut Vec<(Arc<Attribute>, T)>, attribute: &Arc<Attribute>, find: impl FnOnce() -> T) -> T {
    if let Some((_, fact)) = known.iter().find(|(other, _)| Arc::ptr_eq(other, attribute)) {
        return *fact;
    }
    let fact = find();
    known.push((attribute.clone(), fact));
    fact
}

fn is_known_by_name_alone(own_type: &Type) -> bool {
    let unique_attributes = own_type.attributes.values().filter(|attribute| attribute.is_unique);
    let mut unique = unique_attributes.map(|attribute| &*attribute.name);
    own_type.category == Category::Entity
        && !own_type.is_partly_hidden
        && unique.next() == Some(QUALIFIED_NAME)
        && unique.next().is_none()
}

fn mandatory_links(own_type: &Type) -> impl Iterator<Item = &Arc<str>> {
    let is_link = |name: &&Arc<str>| own_type.link(name).is_some();
    own_type.mandatory.iter().filter(is_link)
}

fn contents(attribute: &Attribute, schema: &Schema) -> Contents {
    let mut found = Contents::Plain;
    for field in schema.with_fields(attribute) {
        let is_primitive = field.value_type.innermost_name().is_none();
        if is_primitive {
            continue;
        }
        match schema.held_by(field).map(|held| held.category) {
            Some(Category::Enum) => {}
            Some(Category::Struct) => found = Contents::Structs,
            _ => return Contents::Unknown,
        }
    }
    found
}

/// For a relationship that cannot be read, it assumes the worst case.
fn far_end(near: &Attribute, schema: &Schema) -> FarEnd {
    let mut found = FarEnd::default();
    for relationship in &near.relationships {
        let end_names = schema.get(relationship).into_iter().flat_map(|definition| &definition.elements);
        let attributes = end_names.filter_map(|name| schema.get(name)).flat_map(|end| end.attributes.values());
        let far: Vec<_> =
            attributes.filter(|other| other.name != near.name && other.relationships.contains(relationship)).collect();
        found.is_single |= far.is_empty() || far.iter().any(|link| !matches!(link.value_type, ValueType::List(_)));
        found.is_owned |= far.is_empty() || far.iter().any(|link| link.is_mandatory);
    }
    found
}
