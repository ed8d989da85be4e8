//! Walking through an event as Atlas does, with the types at hand.

mod references;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use references::IndexedEntity;

use super::filled_in::{is_filled_in, listed_children};
use super::types::{Attribute, Category, Schema, Type, ValueType};
use super::{Fault, Passed, shown, suggestion};
use crate::error::quoted;
use crate::json::{Kind, Node, Parsed};
use crate::notification::Type as NotificationType;
use crate::reference::{QUALIFIED_NAME, Reference, is_temporary};

const MAX_IGNORED_ATTRIBUTES: usize = 10;
/// How many of an enum's values a message lists.
const MAX_SHOWN_ELEMENTS: usize = 20;
/// How much of a wrong number a message shows.
const MAX_SHOWN_DIGITS: usize = 40;

/// Whether the types of an entity's classifications are checked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TagCheck {
    Check,
    Skip,
}

impl Schema {
    /// Checks a bare notification. One in Atlas's V1 form passes.
    ///
    /// # Errors
    /// If Atlas would discard it.
    pub fn check(&self, json: &Parsed<'_>) -> Result<Passed, Fault> {
        let rewritten = self.with_substitutes(json.bytes());
        let ignored_attributes = match &rewritten {
            Some(rewritten) => self.walk(&Parsed::new(rewritten), TagCheck::Check)?,
            None => self.walk(json, TagCheck::Check)?,
        };
        Ok(Passed { rewritten, ignored_attributes })
    }

    /// The same for a server. It uses no substitutes, and leaves classifications to the server, which knows whether an entity
    /// is new.
    ///
    /// # Errors
    /// If Atlas would discard it.
    pub fn check_received(&self, json: &[u8]) -> Result<(), Fault> {
        self.walk(&Parsed::new(json), TagCheck::Skip).map(drop)
    }

    /// Gives [`Passed::ignored_attributes`].
    fn walk(&self, json: &Parsed<'_>, tag_check: TagCheck) -> Result<Vec<String>, Fault> {
        let root = json.root()?;
        let kind = NotificationType::of(root)?;
        let [entities, entity, id] = root.fields(["entities", "entity", "entityId"]);
        let body = match kind {
            NotificationType::Create | NotificationType::FullUpdate => entities,
            NotificationType::PartialUpdate => {
                // With an assigned guid, Atlas does not look at the rest of the id.
                if let Some(id) = id
                    && Reference::new(id).assigned_guid().is_none()
                {
                    self.check_types_of_ids(id)?;
                }
                entity
            }
            NotificationType::Delete => {
                if let Some(ids) = entities {
                    self.check_types_of_ids(ids)?;
                }
                None
            }
            _ => None,
        };
        let Some(body) = body else { return Ok(Vec::new()) };
        let [list, single, referred] = body.fields(["entities", "entity", "referredEntities"]);
        let is_partial = kind == NotificationType::PartialUpdate;
        let top_level =
            if is_partial { single.into_iter().collect() } else { list.into_iter().flat_map(Node::items).collect() };
        let check = TypeCheck {
            schema: self,
            is_partial,
            tag_check,
            top_level,
            referred,
            by_guid: None,
            reached: Vec::new(),
            listed_children: OnceCell::new(),
            ignored: Vec::new(),
        };
        check.run()
    }

    /// `ids` is one id or a list of them.
    fn check_types_of_ids(&self, ids: Node<'_, '_>) -> Result<(), Fault> {
        for id in ids.items().chain([ids]) {
            if let Some(type_name) = id.field("typeName") {
                self.type_named(type_name, Category::Entity)?;
            }
        }
        Ok(())
    }

    fn type_named(&self, field: Node<'_, '_>, category: Category) -> Result<&Type, Fault> {
        let name = field.text().unwrap_or_default();
        let found = self.get(&name);
        if let Some(found) = found
            && (found.category == category || found.category == Category::Hidden)
        {
            return Ok(found);
        }
        let what = match (category, found) {
            (Category::Classification, _) => "a classification",
            (_, Some(_)) => "an entity type",
            (_, None) => "a type",
        };
        let meant = suggestion(&name, self.of_category(category).map(|known| &*known.name));
        let error = field.error(format!("{} is not {what}{meant}", shown(&name)));
        Err(Fault { error, unknown_type: found.is_none().then(|| name.into()) })
    }
}

struct TypeCheck<'s, 'd, 'a> {
    schema: &'s Schema,
    is_partial: bool,
    tag_check: TagCheck,
    top_level: Vec<Node<'d, 'a>>,
    referred: Option<Node<'d, 'a>>,
    /// It is made when the first guid is looked up.
    by_guid: Option<HashMap<Cow<'a, str>, IndexedEntity<'d, 'a>>>,
    /// Referred entities that are yet to be checked.
    reached: Vec<Node<'d, 'a>>,
    listed_children: OnceCell<HashSet<(Cow<'a, str>, &'static str)>>,
    ignored: Vec<(&'s Type, Cow<'a, str>)>,
}

/// The attribute that a value belongs to.
#[derive(Clone, Copy)]
struct Slot<'s> {
    owner: &'s Type,
    attribute: &'s Attribute,
}

impl<'s, 'd, 'a> TypeCheck<'s, 'd, 'a> {
    fn run(mut self) -> Result<Vec<String>, Fault> {
        for index in 0..self.top_level.len() {
            self.entity(self.top_level[index], true)?;
        }
        while let Some(entity) = self.reached.pop() {
            self.entity(entity, false)?;
        }
        let describe = |(owner, name): &(&Type, Cow<'_, str>)| {
            let meant = suggestion(name, owner.attributes.keys().map(|known| &**known));
            format!("{} has no attribute {}, so Atlas ignores it{meant}", owner.name, shown(name))
        };
        Ok(self.ignored.iter().map(describe).collect())
    }

    fn entity(&mut self, entity: Node<'d, 'a>, is_top_level: bool) -> Result<(), Fault> {
        let [type_name, guid, attributes, links, tags, is_incomplete] = entity.fields([
            "typeName",
            "guid",
            "attributes",
            "relationshipAttributes",
            "classifications",
            "isIncomplete",
        ]);
        let type_name = type_name.ok_or_else(|| entity.missing("typeName"))?;
        let own_type = self.schema.type_named(type_name, Category::Entity)?;
        let is_given_as_link = |name: &str| links.is_some_and(|links| links.field(name).is_some());
        self.members(own_type, attributes, is_given_as_link)?;
        self.links(own_type, links)?;
        if self.is_partial {
            return Ok(());
        }
        let guid = guid.and_then(Node::text);
        // Atlas looks at the tags only when it creates the entity.
        let may_be_new = guid.as_deref().is_none_or(is_temporary);
        if self.tag_check == TagCheck::Check && may_be_new {
            for tag in tags.into_iter().flat_map(Node::items) {
                self.schema.type_named(tag.field("typeName").unwrap_or(tag), Category::Classification)?;
            }
        }
        // From Atlas 2.4, an incomplete entity needs nothing.
        if is_incomplete.is_some_and(|flag| flag.raw() == "true") {
            return Ok(());
        }
        let is_missing = |name: &&str| {
            [attributes, links].into_iter().flatten().all(|values| values.field(name).is_none())
                && !is_filled_in(&own_type.name, name, is_top_level)
                && !guid.as_ref().is_some_and(|guid| self.is_listed_by_parent(guid, name))
        };
        let missing: Vec<_> = own_type.mandatory.iter().map(|name| &**name).filter(is_missing).collect();
        require_none_missing(entity, own_type, &missing)
    }

    /// Checks an entity's relationship attributes.
    fn links(&mut self, owner: &'s Type, links: Option<Node<'d, 'a>>) -> Result<(), Fault> {
        for (name, value) in links.into_iter().flat_map(Node::members) {
            if value.kind() == Kind::Null {
                continue;
            }
            match owner.link(&name) {
                Some(attribute) => {
                    self.value(Slot { owner, attribute }, &attribute.value_type, value)?;
                }
                None => self.ignore(owner, name, value),
            }
        }
        Ok(())
    }

    /// Checks the attributes of an entity or a struct.
    fn members(
        &mut self,
        owner: &'s Type,
        values: Option<Node<'d, 'a>>,
        is_given_as_link: impl Fn(&str) -> bool,
    ) -> Result<(), Fault> {
        for (name, value) in values.into_iter().flat_map(Node::members) {
            if value.kind() == Kind::Null {
                continue;
            }
            match owner.attributes.get(&*name) {
                Some(attribute) if attribute.is_link() && is_given_as_link(&name) => {}
                Some(attribute) => {
                    self.value(Slot { owner, attribute }, &attribute.value_type, value)?;
                }
                None => self.ignore(owner, name, value),
            }
        }
        Ok(())
    }

    /// Notes an attribute that the type lacks, if it is worth a warning.
    fn ignore(&mut self, owner: &'s Type, name: Cow<'a, str>, value: Node<'d, 'a>) {
        let may_be_hidden = owner.category == Category::Hidden || owner.is_partly_hidden;
        // Atlas's own hook gives a DDL record a name, though the stock type has none.
        let is_name_of_ddl = name == "name" && owner.may_be("ddl");
        if may_be_hidden || is_name_of_ddl || value.raw() == "[]" || self.ignored.len() >= MAX_IGNORED_ATTRIBUTES {
            return;
        }
        let is_noted = self.ignored.iter().any(|(known_owner, known)| known_owner.name == owner.name && *known == name);
        if !is_noted {
            self.ignored.push((owner, name));
        }
    }

    fn is_listed_by_parent(&self, guid: &str, link: &str) -> bool {
        let entities = self.top_level.iter().copied().chain(self.referred.into_iter().flat_map(Node::values));
        let listed: &HashSet<(Cow<'_, str>, &str)> = self.listed_children.get_or_init(|| listed_children(entities));
        listed.contains(&(guid.into(), link))
    }

    fn value(&mut self, slot: Slot<'s>, value_type: &'s ValueType, value: Node<'d, 'a>) -> Result<(), Fault> {
        if matches!(value_type, ValueType::Text) {
            return Ok(());
        }
        if slot.attribute.is_link() {
            return self.references(slot, value_type, value);
        }
        match (value_type, value.kind()) {
            (_, Kind::Null) => Ok(()),
            (ValueType::List(item_type), Kind::Array) => {
                // The limits do not hold for a list inside the attribute's list or map.
                if *value_type == slot.attribute.value_type {
                    check_length(slot, value)?;
                }
                value.items().try_for_each(|item| self.value(slot, item_type, item))
            }
            (ValueType::List(_), _) => Err(wrong(slot, value, "a list")),
            (ValueType::Map(item_type), Kind::Object) => {
                value.values().try_for_each(|item| self.value(slot, item_type, item))
            }
            (ValueType::Map(_), _) => Err(wrong(slot, value, "an object")),
            (ValueType::Named(name), _) => match self.schema.get(name) {
                Some(named) => self.named(slot, named, value),
                None => Ok(()),
            },
            (primitive, _) => match primitive.wanted_instead_of(value) {
                Some(wanted) => Err(wrong(slot, value, &wanted)),
                None => Ok(()),
            },
        }
    }

    fn named(&mut self, slot: Slot<'s>, named: &'s Type, value: Node<'d, 'a>) -> Result<(), Fault> {
        match named.category {
            Category::Entity => self.reference(slot, value),
            Category::Enum => check_enum(slot, named, value),
            Category::Struct => self.struct_value(slot, named, value),
            _ => Ok(()),
        }
    }

    fn struct_value(&mut self, slot: Slot<'s>, struct_type: &'s Type, value: Node<'d, 'a>) -> Result<(), Fault> {
        if value.kind() != Kind::Object {
            return Err(wrong(slot, value, &format!("a {}, as an object", struct_type.name)));
        }
        let fields = match value.fields(["typeName", "attributes"]) {
            [Some(_), Some(attributes)] => attributes,
            _ => value,
        };
        self.members(struct_type, Some(fields), |_| false)?;
        if !self.is_partial
            && let Some(name) = struct_type.mandatory.iter().find(|name| fields.field(name).is_none())
        {
            let why = format!("is missing: a {} must have it", struct_type.name);
            return Err(fields.missing(name).with_message(why).into());
        }
        Ok(())
    }
}

/// `missing` has the mandatory attributes that the entity lacks.
fn require_none_missing(entity: Node<'_, '_>, own_type: &Type, missing: &[&str]) -> Result<(), Fault> {
    let Some(first) = missing.first() else { return Ok(()) };
    let section = if own_type.link(first).is_some() { "relationshipAttributes" } else { "attributes" };
    let name = entity.field("attributes").and_then(|values| values.field(QUALIFIED_NAME)?.text());
    let name = name.map(|name| format!(" {}", quoted(&name))).unwrap_or_default();
    let why = format!("is missing: the {}{name} must have {}", own_type.name, missing.join(", "));
    Err(entity.missing(&format!("{section}.{first}")).with_message(why).into())
}

fn check_length(slot: Slot<'_>, list: Node<'_, '_>) -> Result<(), Fault> {
    let Attribute { min_count, max_count, .. } = *slot.attribute;
    let count = list.items().count();
    if count < min_count {
        return Err(wrong(slot, list, &format!("a list of at least {min_count}")));
    }
    if count > max_count {
        return Err(wrong(slot, list, &format!("a list of at most {max_count}")));
    }
    Ok(())
}

fn check_enum(slot: Slot<'_>, enum_type: &Type, value: Node<'_, '_>) -> Result<(), Fault> {
    let elements = &enum_type.elements;
    let text = value.text().unwrap_or(value.raw().into()).to_lowercase();
    if elements.iter().any(|element| element.to_lowercase() == text) {
        return Ok(());
    }
    let shown = &elements[..elements.len().min(MAX_SHOWN_ELEMENTS)];
    Err(wrong(slot, value, &format!("one of {}", shown.join(", "))))
}

#[cold]
fn wrong(Slot { owner, attribute }: Slot<'_>, value: Node<'_, '_>, wanted: &str) -> Fault {
    let found = match (value.kind(), value.text()) {
        (Kind::String, Some(text)) => quoted(&text),
        (Kind::Number | Kind::Bool, _) => value.raw().chars().take(MAX_SHOWN_DIGITS).collect(),
        (Kind::Array, _) => format!("a list of {}", value.items().count()),
        (kind, _) => kind.to_string(),
    };
    value.error(format!("{} of a {} takes {wanted}, not {found}", attribute.name, owner.name)).into()
}
