//! Finding references among attribute values, without knowing the entity's type.

use std::borrow::Cow;

use crate::Error;
use crate::json::{Kind, Node};

pub(crate) const QUALIFIED_NAME: &str = "qualifiedName";

/// An object that Atlas would read as an `ObjectId`.
#[derive(Clone, Copy)]
pub(crate) struct Reference<'d, 'a> {
    pub node: Node<'d, 'a>,
    pub guid: Option<Node<'d, 'a>>,
    pub type_name: Option<Node<'d, 'a>>,
    pub unique_attributes: Option<Node<'d, 'a>>,
}

impl<'d, 'a> Reference<'d, 'a> {
    pub fn new(node: Node<'d, 'a>) -> Self {
        let [guid, type_name, unique_attributes] = node.fields(["guid", "typeName", "uniqueAttributes"]);
        let guid = guid.filter(|guid| guid.raw() != "\"\"");
        Self { node, guid, type_name, unique_attributes }
    }

    /// Reads a value that has to be a reference.
    pub fn required(node: Node<'d, 'a>) -> Result<Self, Error> {
        match node.kind() {
            Kind::Object => Ok(Self::new(node)),
            kind => Err(node
                .error(format!("must be a reference, with a guid or with typeName and uniqueAttributes, not {kind}"))),
        }
    }

    /// Reads a value under `attributes`, where an object can also be a struct or a user's map that
    /// happens to have a `guid` key.
    pub fn among_attributes(node: Node<'d, 'a>) -> Option<Self> {
        if node.kind() != Kind::Object {
            return None;
        }
        let reference = Self::new(node);
        let has_ids = reference.unique_attributes.is_some_and(|ids| ids.kind() == Kind::Object);
        let is_typed_or_bare = reference.type_name.is_some() || node.values().count() == 1;
        (has_ids || reference.guid.is_some() && is_typed_or_bare).then_some(reference)
    }

    pub fn qualified_name(&self) -> Option<Cow<'a, str>> {
        self.unique_attributes?.field(QUALIFIED_NAME)?.text()
    }
}

pub(crate) fn is_temporary(guid: &str) -> bool {
    guid.starts_with('-')
}
