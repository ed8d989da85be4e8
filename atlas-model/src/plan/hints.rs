//! Values that must not replace what the catalog has. An entity lists them in a field of its own, which Atlas ignores and
//! the shipper takes out.

use std::collections::HashSet;

use super::{CompareContext, StoredLink, Target};
use crate::reference::QUALIFIED_NAME;
use crate::{Entity, EntityList, Notification, Object, ObjectId, Value};

pub(crate) const FIELD: &str = "hints";
const CUSTOM_ATTRIBUTES: &str = "customAttributes";
/// A column that says nothing else has a name, a qualified name and a type.
const BARE_COLUMN_ATTRIBUTES: usize = 3;

/// How far a value yields to the catalog's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hint {
    /// It is a guess, and any value of the catalog's is better.
    Guess,
    /// It is a source's text, and yields to one that another user wrote.
    Source,
    /// The same from a job that only reads the entity. It is not sent if the catalog cannot be seen.
    Reader,
    /// It is a list of links that only adds to the catalog's.
    Adds,
}

/// What the catalog has, as far as it was read.
pub trait CatalogView {
    /// `None` if there is none.
    fn entity(&self, target: &Target) -> Option<&Entity>;
    /// Whether it is sure that this user gave the attribute its present value.
    fn was_written_by(&mut self, target: &Target, attribute: &str, user: &str) -> bool;
}

/// An upsert that has hints.
#[derive(Debug, Clone)]
pub struct Hinted(Notification);

/// An entity that has hints.
#[derive(Debug, Clone)]
pub struct HintedEntity {
    /// The entity itself.
    pub target: Target,
    /// Its table, if it is a column.
    pub table: Option<Target>,
}

impl Hint {
    const ALL: [Self; 4] = [Self::Guess, Self::Source, Self::Reader, Self::Adds];

    fn word(self) -> &'static str {
        match self {
            Self::Guess => "guess",
            Self::Source => "source",
            Self::Reader => "reader",
            Self::Adds => "adds",
        }
    }
}

impl Entity {
    /// Marks one of its attributes.
    #[doc(hidden)]
    pub fn add_hint(&mut self, attribute: &str, hint: Hint) {
        let hints = self.extra.entry(FIELD.into()).or_insert(Value::Object(Object::new()));
        if let Value::Object(hints) = hints {
            hints.insert(attribute.into(), hint.word().into());
        }
    }

    /// Atlas replaces custom attributes whole, so these are sent with those that others have set.
    pub(crate) fn with_own_custom_attributes(mut self, own: Object) -> Self {
        if !own.is_empty() {
            self.custom_attributes = Some(own);
            self.add_hint(CUSTOM_ATTRIBUTES, Hint::Source);
        }
        self
    }

    #[doc(hidden)]
    pub fn adds_custom_attributes(&self) -> bool {
        self.hint(CUSTOM_ATTRIBUTES).is_some()
    }

    #[doc(hidden)]
    pub fn hint(&self, attribute: &str) -> Option<Hint> {
        let word = self.extra.get(FIELD)?.get(attribute)?.as_str()?;
        Hint::ALL.into_iter().find(|hint| hint.word() == word)
    }

    fn adds_links(&self) -> bool {
        self.hints().iter().any(|(_, hint)| *hint == Hint::Adds)
    }

    pub(crate) fn hints(&self) -> Vec<(String, Hint)> {
        let Some(Value::Object(hints)) = self.extra.get(FIELD) else { return Vec::new() };
        hints.keys().filter_map(|attribute| Some((attribute.clone(), self.hint(attribute)?))).collect()
    }
}

impl Hinted {
    /// A quick test, without a parse.
    pub fn may_be(notification: &[u8]) -> bool {
        memchr::memmem::find(notification, br#""hints":{"#).is_some()
    }

    /// `None` if it has none.
    pub fn parse(notification: &[u8]) -> Option<Self> {
        let hinted = Self(str::from_utf8(notification).ok()?.parse().ok()?);
        let has_hints = hinted.entities().next().is_some();
        has_hints.then_some(hinted)
    }

    /// The entities to look up.
    pub fn targets(&self) -> impl Iterator<Item = HintedEntity> {
        self.entities()
            .filter_map(|entity| Some(HintedEntity { target: Target::of_entity(entity)?, table: table_of(entity) }))
    }

    /// The targets that are to be read with their links.
    pub fn targets_with_added_links(&self) -> impl Iterator<Item = Target> {
        self.entities().filter(|entity| entity.adds_links()).filter_map(Target::of_entity)
    }

    /// Takes the hints off a table's columns if `is_new` says so of its name, since the catalog may still have an
    /// earlier table of that name. The same goes for an entity that adds to its links.
    pub fn drop_hints_of_new(&mut self, is_new: impl Fn(&str) -> bool) {
        let (Notification::Create(upsert) | Notification::FullUpdate(upsert)) = &mut self.0 else { return };
        for entity in all_mut(&mut upsert.entities) {
            let adds_to_an_earlier = entity.adds_links() && entity.qualified_name().is_some_and(&is_new);
            let is_in_new_table = || table_of(entity).is_some_and(|table| is_new(table.key()));
            if adds_to_an_earlier || is_in_new_table() {
                entity.extra.remove(FIELD);
            }
        }
    }

    /// The notification to send. `catalog` is `None` if that cannot be seen.
    pub fn resolve(mut self, mut catalog: Option<&mut dyn CatalogView>) -> String {
        let (Notification::Create(upsert) | Notification::FullUpdate(upsert)) = &mut self.0 else {
            return self.0.to_string();
        };
        let user = upsert.user.as_deref().unwrap_or_default();
        let mut needless = HashSet::new();
        for entity in all_mut(&mut upsert.entities) {
            let hints = entity.hints();
            if hints.is_empty() {
                continue;
            }
            entity.extra.remove(FIELD);
            let Some(catalog) = &mut catalog else {
                entity.attributes.retain(|name, _| !hints.contains(&(name.clone(), Hint::Reader)));
                continue;
            };
            let is_needless = yield_to(&mut **catalog, entity, &hints, user);
            if is_needless && let Some(guid) = &entity.guid {
                needless.insert(guid.clone());
            }
        }
        leave_out(&mut upsert.entities, &needless);
        self.0.to_string()
    }

    /// The entities that have hints.
    fn entities(&self) -> impl Iterator<Item = &Entity> {
        let list = match &self.0 {
            Notification::Create(upsert) | Notification::FullUpdate(upsert) => Some(&upsert.entities),
            _ => None,
        };
        let all = list.into_iter().flat_map(|list| list.entities.iter().chain(list.referred_entities.values()));
        all.filter(|entity| !entity.hints().is_empty())
    }
}

fn all_mut(list: &mut EntityList) -> impl Iterator<Item = &mut Entity> {
    list.entities.iter_mut().chain(list.referred_entities.values_mut())
}

fn table_of(column: &Entity) -> Option<Target> {
    let table = column.relationship_attributes.get("table")?;
    let name = table.get("uniqueAttributes")?.get(QUALIFIED_NAME)?.as_str()?;
    Some(Target::named(table.get("typeName")?.as_str()?, name))
}

/// Applies the entity's hints. Returns whether it is a column that then has nothing new for the catalog.
fn yield_to(catalog: &mut dyn CatalogView, entity: &mut Entity, hints: &[(String, Hint)], user: &str) -> bool {
    let Some(target) = Target::of_entity(entity) else { return false };
    let Some(stored) = catalog.entity(&target).cloned() else { return false };
    let mut has_yielded_type = false;
    for (attribute, hint) in hints {
        if attribute == CUSTOM_ATTRIBUTES {
            let mut all = stored.custom_attributes.clone().unwrap_or_default();
            all.extend(entity.custom_attributes.take().unwrap_or_default());
            entity.custom_attributes = Some(all);
            continue;
        }
        if *hint == Hint::Adds {
            add_stored_links(entity, attribute, &stored);
            continue;
        }
        let Some(value) = stored.attributes.get(attribute) else { continue };
        if value.as_str().is_none_or(str::is_empty) {
            continue;
        }
        if *hint == Hint::Guess {
            has_yielded_type |= entity.type_name.ends_with("_column");
            // The attribute may be mandatory, and so cannot be left out.
            entity.attributes.insert(attribute.clone(), value.clone());
            continue;
        }
        let is_unchanged = entity.attributes.get(attribute) == Some(value);
        if !is_unchanged && !catalog.was_written_by(&target, attribute, user) {
            entity.attributes.remove(attribute);
        }
    }
    has_yielded_type
        && entity.attributes.len() == BARE_COLUMN_ATTRIBUTES
        && entity.labels.is_empty()
        && entity.custom_attributes.is_none()
}

/// The stored links are added by guid, since a name that has changed meanwhile would make a shell.
fn add_stored_links(entity: &mut Entity, attribute: &str, stored: &Entity) {
    let Some(Value::Array(references)) = entity.relationship_attributes.get_mut(attribute) else { return };
    let given: HashSet<_> = references.iter().filter_map(Value::qualified_name).map(String::from).collect();
    let links = StoredLink::all(stored, attribute, CompareContext::default()).unwrap_or_default();
    for link in links {
        let is_left_out = link.is_active && link.name.is_some_and(|name| !given.contains(name));
        if is_left_out && let Some(guid) = link.guid {
            let id = ObjectId { type_name: link.type_name.into(), ..ObjectId::from_guid(guid) };
            references.push(id.into());
        }
    }
}

/// Sending the catalog's own type back could undo a change that Atlas has yet to apply. So such a column is only named.
fn leave_out(list: &mut EntityList, guids: &HashSet<String>) {
    let is_among = |guid: Option<&str>| guid.is_some_and(|guid| guids.contains(guid));
    list.entities.retain(|entity| !is_among(entity.guid.as_deref()));
    list.referred_entities.retain(|guid, _| !guids.contains(guid));
    for value in all_mut(list).flat_map(|entity| entity.relationship_attributes.values_mut()) {
        let references = match value {
            Value::Array(items) => &mut items[..],
            one => std::slice::from_mut(one),
        };
        for reference in references {
            if is_among(reference.get("guid").and_then(Value::as_str))
                && let Value::Object(fields) = reference
            {
                fields.remove("guid");
            }
        }
    }
}
