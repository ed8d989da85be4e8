//! The tags and labels that an event asks for, which Atlas ignores on an entity that exists, and the renames and deletes
//! that move them.

use serde::{Deserialize, Serialize};

use super::{Expectation, Target, Written};

/// What an event means for tags that are still to be added. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum TagChange {
    Add(Tags),
    Rename { type_name: String, from: String, to: String },
    Delete { type_name: String, name: String },
}

/// What one entity is to have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Tags {
    /// Empty if `name` is a guid.
    pub type_name: String,
    pub name: String,
    /// The entities whose deletion would delete it too.
    pub owners: Vec<String>,
    /// Each as Atlas's JSON.
    pub classifications: Vec<String>,
    pub labels: Vec<String>,
}

impl TagChange {
    /// Whether a notification may have tags or labels. It is a quick test, without a parse.
    pub fn may_add(notification: &[u8]) -> bool {
        let has_items = |rest: &[u8]| {
            let mut marks = rest.iter().filter(|byte| !byte.is_ascii_whitespace());
            marks.next() == Some(&b':') && marks.next() == Some(&b'[') && marks.next() != Some(&b']')
        };
        let has_list_under = |key: &[u8]| {
            let mut starts = memchr::memmem::find_iter(notification, key);
            starts.any(|at| has_items(&notification[at + key.len()..]))
        };
        has_list_under(br#""classifications""#) || has_list_under(br#""labels""#)
    }

    /// Whether a notification may be a rename or a delete. It is a quick test, without a parse.
    pub fn may_move(notification: &[u8]) -> bool {
        let contains = |kind: &[u8]| memchr::memmem::find(notification, kind).is_some();
        contains(b"ENTITY_PARTIAL_UPDATE_V2") || contains(b"ENTITY_DELETE_V2")
    }

    /// The names that it frees or gives.
    pub fn moved_names(&self) -> Vec<&str> {
        match self {
            Self::Add(_) => Vec::new(),
            Self::Rename { from, to, .. } => vec![from, to],
            Self::Delete { name, .. } => vec![name],
        }
    }

    /// The changes that a bare notification makes.
    pub fn of(notification: &[u8]) -> Vec<Self> {
        let change = |expectation| match expectation {
            Expectation::Written(written) => Tags::of(&written).map(Self::Add),
            Expectation::Renamed { from: Target::Name { type_name, name }, to } => {
                Some(Self::Rename { type_name, from: name, to: to.key().into() })
            }
            Expectation::Deleted(Target::Name { type_name, name }) => Some(Self::Delete { type_name, name }),
            _ => None,
        };
        Expectation::of(notification).into_iter().filter_map(change).collect()
    }
}

impl Tags {
    fn of(Written { target, entity, owners, .. }: &Written) -> Option<Self> {
        if entity.classifications.is_empty() && entity.labels.is_empty() {
            return None;
        }
        Some(Self {
            type_name: target.type_name().into(),
            name: target.key().into(),
            owners: owners.iter().map(|owner| owner.key().into()).collect(),
            classifications: entity.classifications.iter().map(ToString::to_string).collect(),
            labels: entity.labels.clone(),
        })
    }

    /// The entity that is to have them.
    pub fn target(&self) -> Target {
        if self.type_name.is_empty() {
            Target::Guid(self.name.clone())
        } else {
            Target::named(&self.type_name, &self.name)
        }
    }
}
