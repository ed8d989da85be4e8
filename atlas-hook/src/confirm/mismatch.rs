//! The ways in which the catalog can differ from an event.

use std::rc::Rc;

use atlas_model::internal::plan::{
    Aspect, Certainty, CompareContext, Difference, Expectation, Hint, Written, difference,
};
use atlas_model::{Entity, Value};

use crate::catalog::{Stored, is_shell};

/// One way in which a stored entity is not as an event expects.
#[derive(Debug, Clone)]
pub struct Mismatch {
    pub expectation: Rc<Expectation>,
    pub kind: Kind,
    /// In words.
    pub expected: String,
    pub found: String,
    /// Whether only the server's types could tell it from a conversion.
    pub is_doubtful: bool,
    /// Whether the entity is known to be older than the event. No later write explains why it has outlived a delete or a rename.
    pub is_older: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// An entity is there and should not be, or the other way round.
    Existence,
    /// After a rename, the entity with the new name has had that from its start.
    NeverRenamed,
    Of(Aspect),
}

impl Mismatch {
    /// There are none if the entity cannot be read.
    pub fn between(expectation: &Rc<Expectation>, stored: &Stored, context: CompareContext<'_>) -> Vec<Self> {
        let existence = |expected: &str, found: &str| vec![Self::new(expectation, Kind::Existence, expected, found)];
        match (&**expectation, stored) {
            (Expectation::Exists(_), Stored::Absent) => {
                existence("that it exists, since the event refers to it", "no such entity")
            }
            (Expectation::Written(_), Stored::Absent) => existence("that it exists", "no such entity"),
            (Expectation::Written(written), Stored::Entity(entity)) if is_shell(entity) && !written.is_incomplete => {
                existence("that it exists", "only a shell, which a reference made")
            }
            (Expectation::Written(written), Stored::Entity(entity)) => {
                let mut mismatches = Vec::new();
                for found in difference(&written.entity, entity, context) {
                    let Some(Difference { aspect, certainty }) = unexpected_part(found, written, entity) else {
                        continue;
                    };
                    let text = aspect.describe(&written.entity, entity);
                    let mismatch = Self::new(expectation, Kind::Of(aspect), &text.expected, &text.found);
                    mismatches.push(Self { is_doubtful: certainty == Certainty::Doubtful, ..mismatch });
                }
                mismatches
            }
            (Expectation::Deleted(_), Stored::Entity(entity)) if !is_shell(entity) => {
                existence("that it is deleted", "it is active")
            }
            (Expectation::Renamed { to, .. }, Stored::Entity(entity)) if !is_shell(entity) => {
                existence(&format!("that it is renamed to {}", to.key()), "it has its old name")
            }
            _ => Vec::new(),
        }
    }

    pub fn new(expectation: &Rc<Expectation>, kind: Kind, expected: &str, found: &str) -> Self {
        Self {
            expectation: expectation.clone(),
            kind,
            expected: expected.into(),
            found: found.into(),
            is_doubtful: false,
            is_older: false,
        }
    }

    pub fn is_of_tag(&self) -> bool {
        matches!(self.kind, Kind::Of(Aspect::Tag(_) | Aspect::Label(_)))
    }
}

/// `None` if an event that was applied leaves this difference too.
fn unexpected_part(mut found: Difference, written: &Written, stored: &Entity) -> Option<Difference> {
    if found.certainty == Certainty::Converted {
        return None;
    }
    let is_expected = match &mut found.aspect {
        Aspect::Attribute(name) => match written.entity.hint(name) {
            Some(Hint::Guess) => {
                stored.attributes.get(name).and_then(Value::as_str).is_some_and(|text| !text.is_empty())
            }
            // It is sent only if the shipper could see the catalog.
            Some(Hint::Reader) => true,
            _ => false,
        },
        // The entity was read without its links.
        Aspect::Links(_) if stored.relationship_attributes.is_empty() && !written.has_links_to_read() => true,
        Aspect::Links(change) => {
            let only_adds = written.entity.hint(&change.attribute) == Some(Hint::Adds);
            let is_of_the_event =
                |name: &str| written.linked_from.binary_search_by(|linked| linked.as_str().cmp(name)).is_ok();
            change.surplus.retain(|target| !only_adds && !is_of_the_event(target.key()));
            change.targets().next().is_none()
        }
        Aspect::CustomAttributes => written.entity.adds_custom_attributes() && has_custom_attributes(stored, written),
        Aspect::Tag(_) | Aspect::Label(_) => false,
    };
    (!is_expected).then_some(found)
}

/// Whether the entity has the custom attributes that the event gives. It may have others too.
pub fn has_custom_attributes(entity: &Entity, written: &Written) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let stored = |key| entity.custom_attributes.as_ref()?.get(key).map(text);
    written.entity.custom_attributes.iter().flatten().all(|(key, value)| stored(key) == Some(text(value)))
}
