//! Finding references among attribute values, without knowing the entity's type.

use std::borrow::Cow;

use crate::json::{Kind, Node};
use crate::{Error, Value};

pub(crate) const QUALIFIED_NAME: &str = "qualifiedName";

/// An object that Atlas would read as an `ObjectId`.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'d, 'a> {
    pub node: Node<'d, 'a>,
    pub guid: Option<Node<'d, 'a>>,
    pub type_name: Option<Node<'d, 'a>>,
    pub unique_attributes: Option<Node<'d, 'a>>,
}

/// What tells a reference from a struct, and from a user's map that happens to have a `guid` key.
struct Marks {
    has_unique_attributes: bool,
    has_guid: bool,
    /// It has a `typeName` or a `relationshipType`.
    is_typed: bool,
    has_one_field: bool,
}

impl Marks {
    fn make_a_reference(&self) -> bool {
        self.has_unique_attributes || (self.has_guid && (self.is_typed || self.has_one_field))
    }
}

impl<'d, 'a> Reference<'d, 'a> {
    pub fn new(node: Node<'d, 'a>) -> Self {
        let [guid, type_name, unique_attributes] = node.fields(["guid", "typeName", "uniqueAttributes"]);
        let guid = guid.filter(|guid| guid.raw() != "\"\"");
        Self { node, guid, type_name, unique_attributes }
    }

    /// Reads a value that has to be a reference.
    pub fn required(node: Node<'d, 'a>) -> Result<Self, Error> {
        let kind = node.kind();
        if kind != Kind::Object {
            let why = format!("must be a reference, with a guid or with typeName and uniqueAttributes, not {kind}");
            return Err(node.error(why));
        }
        Ok(Self::new(node))
    }

    /// Reads a value under `attributes`, where an object need not be one.
    pub fn among_attributes(node: Node<'d, 'a>) -> Option<Self> {
        if node.kind() != Kind::Object {
            return None;
        }
        let reference = Self::new(node);
        // A large map is not searched a second time.
        if reference.guid.is_none() && reference.unique_attributes.is_none() {
            return None;
        }
        let marks = Marks {
            has_unique_attributes: reference.unique_attributes.is_some_and(|ids| ids.kind() == Kind::Object),
            has_guid: reference.guid.is_some(),
            is_typed: reference.type_name.is_some() || node.field("relationshipType").is_some(),
            has_one_field: node.values().nth(1).is_none(),
        };
        marks.make_a_reference().then_some(reference)
    }

    pub fn qualified_name(&self) -> Option<Cow<'a, str>> {
        self.unique_attributes?.field(QUALIFIED_NAME)?.text()
    }

    /// Its guid, if Atlas has assigned that.
    pub fn assigned_guid(&self) -> Option<Cow<'a, str>> {
        self.guid?.text().filter(|guid| !is_temporary(guid))
    }
}

#[doc(hidden)]
impl Value {
    /// Whether a value under `attributes` is a reference.
    pub fn is_reference(&self) -> bool {
        let Self::Object(fields) = self else { return false };
        let has = |key| fields.get(key).is_some_and(|value| *value != Self::Null);
        let marks = Marks {
            has_unique_attributes: matches!(fields.get("uniqueAttributes"), Some(Self::Object(_))),
            has_guid: self.guid().is_some(),
            is_typed: has("typeName") || has("relationshipType"),
            has_one_field: fields.len() == 1,
        };
        marks.make_a_reference()
    }

    /// A reference's guid. Atlas also takes a number.
    pub fn guid(&self) -> Option<&str> {
        match self.get("guid")? {
            Self::Number(guid) => Some(guid.as_str()),
            guid => guid.as_str().filter(|guid| !guid.is_empty()),
        }
    }

    /// The qualified name in a reference, or in a link as the server gives it.
    pub fn qualified_name(&self) -> Option<&str> {
        let among_ids = self.get("uniqueAttributes").and_then(|ids| ids.get(QUALIFIED_NAME));
        among_ids.or(self.get(QUALIFIED_NAME))?.as_str()
    }

    /// A list's items, nothing for null, and else the value itself.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        match self {
            Self::Null => &[],
            Self::Array(items) => items,
            one => std::slice::from_ref(one),
        }
    }
}

pub(crate) fn is_temporary(guid: &str) -> bool {
    guid.starts_with('-')
}
