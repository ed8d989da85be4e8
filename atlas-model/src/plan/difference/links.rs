//! Comparing the targets of one link with those that Atlas has.

use std::collections::{HashMap, HashSet};

use super::values::Definition;
use super::{Aspect, Certainty, CompareContext, Difference, DifferenceText};
use crate::plan::Target;
use crate::reference::is_temporary;
use crate::{Entity, Value};

/// How the targets of a link differ. With neither kind, only their order does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LinkChange {
    /// The link's name.
    pub attribute: String,
    /// Wanted, and not linked to.
    pub lacking: Vec<Target>,
    /// Linked to, and not wanted.
    pub surplus: Vec<Target>,
}

/// One link of an entity from the catalog.
#[derive(Debug, Clone, Copy)]
pub struct StoredLink<'e> {
    /// Of the entity that it leads to.
    pub guid: Option<&'e str>,
    /// The same entity's qualified name, if that is known.
    pub name: Option<&'e str>,
    /// The same entity's type.
    pub type_name: &'e str,
    /// False once the link, or the entity that it leads to, was deleted.
    pub is_active: bool,
}

impl<'e> StoredLink<'e> {
    /// The links under one attribute, or `None` if the entity does not have that attribute.
    pub fn all(entity: &'e Entity, attribute: &str, context: CompareContext<'e>) -> Option<Vec<Self>> {
        let as_attribute = entity.attributes.get(attribute);
        let as_relationship = entity.relationship_attributes.get(attribute);
        let links = match as_relationship {
            None | Some(Value::Null) => as_attribute.or(as_relationship)?,
            Some(links) => links,
        };
        // Up to Atlas 2.1, only the attribute has each link's name, and only the relationship attribute its status.
        let beside = as_attribute.map_or(&[][..], Value::one_or_many);
        let names: HashMap<_, _> =
            beside.iter().filter_map(|link| Some((link.guid()?, link.qualified_name()?))).collect();
        let name_of = |guid| names.get(guid).copied().or_else(|| Some(context.names?.get(guid)?.as_str()));
        let read = |link: &'e Value| {
            let text = |field| link.get(field).and_then(Value::as_str).unwrap_or_default();
            Self {
                guid: link.guid(),
                name: link.qualified_name().or_else(|| name_of(link.guid()?)),
                type_name: text("typeName"),
                is_active: text("relationshipStatus") != "DELETED" && text("entityStatus") != "DELETED",
            }
        };
        Some(links.one_or_many().iter().map(read).collect())
    }

    /// By name, if that is known.
    pub fn target(&self) -> Target {
        match self.name {
            Some(name) => Target::named(self.type_name, name),
            None => Target::Guid(self.guid.unwrap_or_default().into()),
        }
    }
}

/// `None` if they are the same.
pub(crate) fn compare(
    attribute: &str,
    wanted: &Value,
    stored: &Entity,
    context: CompareContext<'_>,
    definition: Definition<'_>,
) -> Option<Difference> {
    let all = StoredLink::all(stored, attribute, context);
    let active: Vec<_> = all.iter().flatten().filter(|link| link.is_active).collect();
    let index = LinkIndex::new(&active);
    let mut change = LinkChange { attribute: attribute.into(), lacking: Vec::new(), surplus: Vec::new() };
    let mut places = Vec::new();
    let mut has_same_order_and_types = true;
    for reference in wanted.one_or_many() {
        let Some(place) = index.place_of(reference) else {
            let target = Target::of_reference(reference).unwrap_or_else(|| Target::Guid(reference.to_string()));
            change.lacking.push(target);
            continue;
        };
        let type_name = reference.get("typeName").and_then(Value::as_str);
        let has_same_type = type_name.is_none_or(|name| name == active[place].type_name);
        has_same_order_and_types &= place == places.len() && has_same_type;
        places.push(place);
    }
    let matched: HashSet<_> = places.into_iter().collect();
    for (place, link) in active.iter().enumerate() {
        if !matched.contains(&place) {
            change.surplus.push(link.target());
        }
    }
    let certainty = if !change.lacking.is_empty() {
        if all.is_none() { definition.unless_unknown() } else { Certainty::Sure }
    } else if !change.surplus.is_empty() {
        definition.unless(|_, attribute| attribute.accumulates)
    } else if !has_same_order_and_types {
        Certainty::Converted
    } else {
        return None;
    };
    Some(Difference { aspect: Aspect::Links(change), certainty })
}

/// Finds the place of a wanted reference in a list of stored links.
struct LinkIndex<'e> {
    by_guid: HashMap<&'e str, usize>,
    by_name: HashMap<&'e str, usize>,
}

impl<'e> LinkIndex<'e> {
    fn new(links: &[&StoredLink<'e>]) -> Self {
        let mut index = Self { by_guid: HashMap::new(), by_name: HashMap::new() };
        for (place, link) in links.iter().enumerate() {
            if let Some(guid) = link.guid {
                index.by_guid.insert(guid, place);
            }
            if let Some(name) = link.name {
                index.by_name.insert(name, place);
            }
        }
        index
    }

    fn place_of(&self, reference: &Value) -> Option<usize> {
        let place = match (reference.guid(), reference.qualified_name()) {
            (Some(guid), Some(name)) if is_temporary(guid) => self.by_name.get(name),
            (Some(guid), _) => self.by_guid.get(guid),
            (None, name) => self.by_name.get(name?),
        };
        place.copied()
    }
}

impl LinkChange {
    /// The entities that are on only one side.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.lacking.iter().chain(&self.surplus)
    }

    /// What was wanted and what was found, in words.
    pub fn describe(&self) -> DifferenceText {
        let attribute = &self.attribute;
        match (self.lacking.first(), self.surplus.first()) {
            (Some(lacking), _) => DifferenceText {
                expected: format!("{} among its {attribute}", lacking.key()),
                found: "no such link".into(),
            },
            (None, Some(surplus)) => DifferenceText {
                expected: format!("that {} is not among its {attribute}", surplus.key()),
                found: "it is".into(),
            },
            (None, None) => {
                DifferenceText { expected: format!("its {attribute} in another order"), found: "the same ones".into() }
            }
        }
    }
}
