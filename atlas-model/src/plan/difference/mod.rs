//! The one comparison of what is wanted with what is stored: for confirming, for a sync and for an update.

mod links;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

pub use links::{LinkChange, StoredLink};
use values::{Definition, compare, is_blank};

use crate::error::quoted;
use crate::location::{MASK, is_secret_name, without_secrets};
use crate::schema::Schema;
use crate::{Classification, Entity, Object, Value};

/// How much of a value that is no text a description shows.
const MAX_SHOWN_CHARS: usize = 80;

/// One way in which a stored entity is not the wanted one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Difference {
    pub aspect: Aspect,
    pub certainty: Certainty,
}

/// What of an entity differs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Aspect {
    /// The attribute of this name.
    Attribute(String),
    /// The targets of a link.
    Links(LinkChange),
    /// Its custom attributes, which count whole.
    CustomAttributes,
    /// It lacks this tag.
    Tag(String),
    /// It lacks this label.
    Label(String),
}

/// Atlas converts what it is given, so not every difference shows that a write was lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The stored value is what Atlas makes of the wanted one.
    Converted,
    /// Only the server's types could tell.
    Doubtful,
    /// Writing the wanted value would change the stored one.
    Sure,
}

/// A difference, in words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DifferenceText {
    /// What is wanted.
    pub expected: String,
    /// What is stored.
    pub found: String,
}

/// What is known beyond the two entities.
#[derive(Debug, Clone, Copy, Default)]
pub struct CompareContext<'k> {
    /// The server's types.
    pub schema: Option<&'k Schema>,
    /// Qualified names by guid. Up to Atlas 2.1, many links come without one.
    pub names: Option<&'k HashMap<String, String>>,
}

/// As in Atlas, what `wanted` lacks is kept, and tags and labels only ever add.
pub fn difference(wanted: &Entity, stored: &Entity, context: CompareContext<'_>) -> Vec<Difference> {
    let mut found = Vec::new();
    let attributes = wanted.attributes.iter().map(|(name, value)| (name, value, holds_links(name, value, stored)));
    let relationships = wanted.relationship_attributes.iter().map(|(name, value)| (name, value, true));
    for (name, value, is_link) in attributes.chain(relationships) {
        let definition = Definition::of(&stored.type_name, name, context.schema);
        if is_link {
            found.extend(links::compare(name, value, stored, context, definition));
        } else if let Some(certainty) = compare_attribute(value, stored.attributes.get(name), definition) {
            found.push(Difference { aspect: Aspect::Attribute(name.clone()), certainty });
        }
    }
    if let Some(certainty) = compare_custom_attributes(wanted, stored) {
        found.push(Difference { aspect: Aspect::CustomAttributes, certainty });
    }
    for tag in wanted.classifications.iter().filter(|tag| !has_own_tag(stored, &tag.type_name)) {
        found.push(Difference { aspect: Aspect::Tag(tag.type_name.clone()), certainty: Certainty::Sure });
    }
    for label in wanted.labels.iter().filter(|label| !stored.labels.contains(label)) {
        found.push(Difference { aspect: Aspect::Label(label.clone()), certainty: Certainty::Sure });
    }
    found
}

/// Whether it has the tag itself, and not only by propagation.
pub fn has_own_tag(entity: &Entity, name: &str) -> bool {
    let is_own = |tag: &Classification| {
        let source = tag.extra.get("entityGuid").and_then(Value::as_str);
        source.is_none() || source == entity.guid.as_deref()
    };
    entity.classifications.iter().any(|tag| tag.type_name == name && is_own(tag))
}

/// Whether a value under `attributes` is a link. For an empty list, only the stored entity can tell.
fn holds_links(name: &str, value: &Value, stored: &Entity) -> bool {
    match value.one_or_many().first() {
        Some(first) => first.is_reference(),
        None => *value != Value::Null && stored.relationship_attributes.contains_key(name),
    }
}

fn compare_attribute(wanted: &Value, stored: Option<&Value>, definition: Definition<'_>) -> Option<Certainty> {
    match stored {
        None if !is_blank(wanted) => Some(definition.unless_unknown()),
        _ => compare(wanted, stored.unwrap_or(&Value::Null), definition),
    }
}

fn compare_custom_attributes(wanted: &Entity, stored: &Entity) -> Option<Certainty> {
    let none = Object::new();
    let wanted = wanted.custom_attributes.as_ref()?;
    let stored = stored.custom_attributes.as_ref().unwrap_or(&none);
    let texts = |all: &Object| {
        let given = all.iter().filter(|(_, value)| **value != Value::Null);
        given.map(|(key, value)| (key.clone(), values::text_of(value).into_owned())).collect::<Vec<_>>()
    };
    if wanted == stored {
        None
    } else if texts(wanted) == texts(stored) {
        Some(Certainty::Converted)
    } else {
        Some(Certainty::Sure)
    }
}

/// The catalog may hold a secret that another sender wrote, and a report must not repeat it.
fn masked(value: &Value) -> Value {
    match value {
        Value::String(text) => without_secrets(text).into_owned().into(),
        Value::Array(items) => Value::Array(items.iter().map(masked).collect()),
        Value::Object(members) => {
            let shown = |name: &str, member| if is_secret_name(name) { MASK.into() } else { masked(member) };
            Value::Object(members.iter().map(|(name, member)| (name.clone(), shown(name, member))).collect())
        }
        other => other.clone(),
    }
}

impl Aspect {
    /// What is wanted and what is stored, in words.
    pub fn describe(&self, wanted: &Entity, stored: &Entity) -> DifferenceText {
        let shown = |value: Option<&Value>| match value.unwrap_or(&Value::Null) {
            Value::String(text) => quoted(text),
            other => masked(other).to_string().chars().take(MAX_SHOWN_CHARS).collect(),
        };
        let lacking = || "it lacks that; `atlas-hook spool status` may say why".to_owned();
        match self {
            Self::Attribute(name) => {
                let value_of = |entity: &Entity| format!("{name} = {}", shown(entity.attributes.get(name)));
                DifferenceText { expected: value_of(wanted), found: value_of(stored) }
            }
            Self::Links(change) => change.describe(),
            Self::CustomAttributes => {
                let all_of = |entity: &Entity| {
                    let all = Value::from(entity.custom_attributes.clone().unwrap_or_default());
                    format!("the custom attributes {}", shown(Some(&all)))
                };
                DifferenceText { expected: all_of(wanted), found: all_of(stored) }
            }
            Self::Tag(name) => DifferenceText { expected: format!("the tag {name}"), found: lacking() },
            Self::Label(name) => DifferenceText { expected: format!("the label {name}"), found: lacking() },
        }
    }
}
