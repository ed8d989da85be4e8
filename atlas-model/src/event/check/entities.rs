//! The entities of one notification, and the references among them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::fields;
use super::ids::{lookup_by_name, no_unique_attributes, required_text, spelling};
use crate::Error;
use crate::error::quoted;
use crate::json::{Kind, Node};
use crate::reference::{QUALIFIED_NAME, Reference, is_temporary};
use crate::stock::{Arity, arity_of_link};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Upsert,
    PartialUpdate,
}

pub fn check_entities<'d, 'a: 'd, I: Iterator<Item = Node<'d, 'a>>>(
    purpose: Purpose,
    top_level: impl Fn() -> I,
    referred: Option<Node<'d, 'a>>,
) -> Result<(), Error> {
    let check = |is_reached: &dyn Fn(&str) -> bool| {
        let mut guids = GuidCheck { purpose, defined: Vec::new(), used: Vec::new() };
        for entity in top_level() {
            guids.top_level(entity)?;
        }
        for (key, entity) in referred.into_iter().flat_map(Node::members) {
            if is_reached(&key) {
                guids.referred(key, entity)?;
            } else {
                guids.own_fields(entity, false)?;
            }
        }
        guids.resolve()
    };
    let Err(error) = check(&|_| true) else { return Ok(()) };
    // Atlas ignores a referred entity that nothing reaches. Finding those costs time, so it is done only after a fault.
    let Some(referred) = referred else { return Err(error) };
    let reached = reached_guids(top_level(), referred);
    check(&|guid| reached.contains(guid))
}

pub fn reached_guids<'d, 'a: 'd>(
    top_level: impl Iterator<Item = Node<'d, 'a>>,
    referred: Node<'d, 'a>,
) -> HashSet<Cow<'a, str>> {
    let by_guid: HashMap<_, _> = referred.members().collect();
    let mut reached = HashSet::new();
    let mut unread: Vec<_> = top_level.collect();
    while let Some(node) = unread.pop() {
        if let Some(guid) = node.field("guid").and_then(Node::text)
            && reached.insert(guid.clone())
        {
            unread.extend(by_guid.get(&guid));
        }
        unread.extend(node.items().chain(node.values()));
    }
    reached
}

/// The guids that a notification defines, and the temporary ones that it uses.
struct GuidCheck<'d, 'a> {
    purpose: Purpose,
    defined: Vec<Guid<'d, 'a>>,
    used: Vec<Guid<'d, 'a>>,
}

struct Guid<'d, 'a> {
    text: Cow<'a, str>,
    /// Where it stands, for an error.
    field: Node<'d, 'a>,
}

impl<'d, 'a> Guid<'d, 'a> {
    fn of_entity(field: Node<'d, 'a>) -> Result<Self, Error> {
        match field.text() {
            Some(text) if !text.is_empty() => Ok(Self { text, field }),
            _ => Err(field.error("must be a guid or be left out")),
        }
    }
}

/// The fields of an entity that need more than a check of their own value.
#[derive(Default)]
struct EntityFields<'d, 'a> {
    guid: Option<Node<'d, 'a>>,
    type_name: Option<Node<'d, 'a>>,
    attributes: Option<Node<'d, 'a>>,
    relationships: Option<Node<'d, 'a>>,
}

impl<'d, 'a> GuidCheck<'d, 'a> {
    fn top_level(&mut self, entity: Node<'d, 'a>) -> Result<(), Error> {
        let guid = self.entity(entity)?;
        // Atlas replaces the guid of a partial update's entity before it looks at any reference.
        if self.purpose == Purpose::Upsert
            && let Some(guid) = guid
        {
            self.defined.push(guid);
        }
        Ok(())
    }

    fn referred(&mut self, key: Cow<'a, str>, entity: Node<'d, 'a>) -> Result<(), Error> {
        match self.entity(entity)? {
            Some(guid) if guid.text == key => self.defined.push(guid),
            _ if is_temporary(&key) => return Err(entity.error("must have its key in referredEntities as its guid")),
            _ => {}
        }
        Ok(())
    }

    fn own_fields(&self, entity: Node<'d, 'a>, is_written: bool) -> Result<EntityFields<'d, 'a>, Error> {
        let mut parts = EntityFields::default();
        for (key, value) in entity.require(Kind::Object)?.members() {
            match &*key {
                "guid" if is_written => parts.guid = Some(value),
                _ if value.kind() == Kind::Null => {}
                "typeName" if value.kind() == Kind::String => parts.type_name = Some(value),
                "attributes" => parts.attributes = Some(value.require(Kind::Object)?),
                "relationshipAttributes" => parts.relationships = Some(value.require(Kind::Object)?),
                _ => {
                    fields::require_readable(&key, value)?;
                    if is_written {
                        fields::require_valid(&key, value)?;
                    }
                }
            }
        }
        // Atlas looks at the names of these before it knows whether anything reaches them.
        let is_hive_child = |name: Node<'_, '_>| matches!(name.raw(), r#""hive_column""# | r#""hive_storagedesc""#);
        if self.purpose == Purpose::Upsert && parts.type_name.is_some_and(is_hive_child) {
            let attributes = parts.attributes.ok_or_else(|| no_attributes(entity))?;
            if !attributes.members().any(|(name, value)| name == QUALIFIED_NAME && value.kind() != Kind::Null) {
                return Err(attributes.missing(QUALIFIED_NAME));
            }
        }
        Ok(parts)
    }

    /// Checks an entity that Atlas writes, and returns its guid.
    fn entity(&mut self, entity: Node<'d, 'a>) -> Result<Option<Guid<'d, 'a>>, Error> {
        let EntityFields { guid, type_name, attributes, relationships } = self.own_fields(entity, true)?;
        let guid = guid.map(Guid::of_entity).transpose()?;
        let type_field = type_name.or_else(|| entity.field("typeName"));
        let type_name = required_text(entity, type_field, "typeName")?;
        let needs_attributes = || {
            (self.purpose == Purpose::Upsert && relationships.is_none()) || entity.field("uniqueAttributes").is_some()
        };
        if attributes.is_none() && needs_attributes() {
            return Err(no_attributes(entity));
        }
        for (name, value) in attributes.into_iter().flat_map(Node::members) {
            match arity_of_link(&type_name, &name) {
                // Atlas looks no further than the link under `relationshipAttributes`.
                Some(_) if relationships.is_some_and(|links| links.field(&name).is_some()) => {}
                Some(arity) => self.link(value, Some(arity))?,
                None => {
                    self.attribute(value)?;
                    self.lineage_of_any_type(&name, value)?;
                }
            }
        }
        for (name, value) in relationships.into_iter().flat_map(Node::members) {
            let arity = arity_of_link(&type_name, &name);
            // Atlas ignores a key that is no link of the type, whatever it holds.
            let first = value.items().next().unwrap_or(value);
            let may_hold_references = matches!(first.kind(), Kind::Object | Kind::Array);
            if arity.is_some() || may_hold_references || matches!(&*name, "inputs" | "outputs") {
                self.link(value, arity)?;
            }
            self.lineage_of_any_type(&name, value)?;
        }
        Ok(guid)
    }

    /// A type of any name may be a process.
    fn lineage_of_any_type(&self, attribute: &str, value: Node<'d, 'a>) -> Result<(), Error> {
        if !matches!(attribute, "inputs" | "outputs") {
            return Ok(());
        }
        if self.purpose == Purpose::PartialUpdate && Reference::among_attributes(value).is_some() {
            return Err(not_a_list(value));
        }
        for item in value.items() {
            let fields = item.fields(["typeName", QUALIFIED_NAME, "guid", "uniqueAttributes"]);
            let has_misplaced_name = matches!(fields, [Some(_), Some(_), None, None]);
            if has_misplaced_name {
                return Err(no_unique_attributes(item));
            }
        }
        Ok(())
    }

    fn attribute(&mut self, value: Node<'d, 'a>) -> Result<(), Error> {
        match value.kind() {
            Kind::Array => value.items().try_for_each(|item| self.attribute(item)),
            Kind::Object => match Reference::among_attributes(value) {
                Some(reference) => self.reference(&reference),
                None => value.values().try_for_each(|inner| self.attribute(inner)),
            },
            _ => Ok(()),
        }
    }

    fn link(&mut self, value: Node<'d, 'a>, arity: Option<Arity>) -> Result<(), Error> {
        let mut target = |value: Node<'d, 'a>| self.reference(&Reference::required(value)?);
        match (value.kind(), arity) {
            (Kind::Null, _) => Ok(()),
            (Kind::Array, Some(Arity::One)) => Err(value.error("must be one reference, not a list")),
            (Kind::Array, _) => value.items().try_for_each(target),
            (_, Some(Arity::List)) => Err(not_a_list(value)),
            _ => target(value),
        }
    }

    fn reference(&mut self, reference: &Reference<'d, 'a>) -> Result<(), Error> {
        let Some(field) = reference.guid else { return lookup_by_name(reference) };
        let guid = field.text().ok_or_else(|| field.error("must be text"))?;
        if is_temporary(&guid) {
            self.used.push(Guid { text: guid, field });
        }
        spelling(reference)
    }

    /// Checks that each temporary guid belongs to exactly one entity.
    fn resolve(mut self) -> Result<(), Error> {
        self.defined.sort_by(|first, second| first.text.cmp(&second.text));
        for pair in self.defined.windows(2) {
            if let [earlier, later] = pair
                && earlier.text == later.text
                && is_temporary(&later.text)
                && !is_same_entity(earlier.field.parent(), later.field.parent())
            {
                let why = "is the guid of another entity in this event too, and Atlas would write only one of them";
                return Err(later.field.error(format!("{} {why}", quoted(&later.text))));
            }
        }
        let is_defined = |guid: &str| self.defined.binary_search_by(|defined| (*defined.text).cmp(guid)).is_ok();
        let Some(undefined) = self.used.iter().find(|guid| !is_defined(&guid.text)) else { return Ok(()) };
        let among = if self.purpose == Purpose::Upsert { "entity" } else { "referred entity" };
        Err(undefined.field.error(format!(
            "the temporary guid {} belongs to no {among} in this event; add that entity, or refer to it by typeName and \
             uniqueAttributes without a guid",
            quoted(&undefined.text)
        )))
    }
}

/// Atlas's own hooks list some entities both at the top level and as referred ones.
fn is_same_entity(first: Node<'_, '_>, second: Node<'_, '_>) -> bool {
    first.raw() == second.raw() || crate::Value::from(first) == crate::Value::from(second)
}

#[cold]
fn no_attributes(entity: Node<'_, '_>) -> Error {
    let kind = match entity.fields(["uniqueAttributes", "end1", "values"]) {
        [Some(_), ..] => "is a reference, not an entity",
        [_, Some(_), _] => "is a relationship, not an entity",
        [.., Some(_)] => "is in the form of Atlas's V1 API",
        _ => "is not an entity",
    };
    entity.error(format!("{kind}: it has no `attributes`"))
}

#[cold]
fn not_a_list(value: Node<'_, '_>) -> Error {
    value.error("must be a list of references, even if there is only one")
}
