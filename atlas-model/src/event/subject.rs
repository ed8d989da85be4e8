//! What a notification is about, for choosing among stored ones.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::json::{Document, Node};
use crate::reference::{QUALIFIED_NAME, Reference};

/// What can be told of a notification, even of one that fails the checks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Subject {
    /// Its `type`.
    pub notification_type: String,
    /// Of the entities that it writes or deletes, without those that it only carries along.
    pub qualified_names: Vec<String>,
}

impl Subject {
    /// Every qualified name in a notification, with those of referred entities and of references.
    pub fn all_names(json: &[u8]) -> Vec<String> {
        let Ok(document) = Document::parse(json) else { return Vec::new() };
        let mut names = Vec::new();
        let mut unread = vec![document.root()];
        while let Some(node) = unread.pop() {
            let fields = node.fields([QUALIFIED_NAME, "attributeValue"]);
            names.extend(fields.into_iter().flatten().filter_map(Node::text).map(Into::into));
            unread.extend(node.items().chain(node.values()));
        }
        names
    }

    /// Empty if the text is not JSON.
    pub fn of(json: &[u8]) -> Self {
        let Ok(document) = Document::parse(json) else { return Self::default() };
        let notification = match document.root().fields(["message", "type"]) {
            [Some(message), None] => message,
            _ => document.root(),
        };
        let [kind, entities, entity, id, v1_name] =
            notification.fields(["type", "entities", "entity", "entityId", "attributeValue"]);
        let listed = match entities {
            Some(entities) => without_linked(entities.field("entities").unwrap_or(entities)),
            None => Vec::new(),
        };
        let entity = entity.map(|entity| entity.field("entity").unwrap_or(entity));
        let named = listed.into_iter().chain(id).chain(entity).filter_map(qualified_name);
        Self {
            notification_type: kind.and_then(Node::text).unwrap_or_default().into(),
            qualified_names: v1_name.and_then(Node::text).into_iter().chain(named).map(Into::into).collect(),
        }
    }
}

/// The name of an entity, in its V2 or V1 form, or of an id.
fn qualified_name<'a>(node: Node<'_, 'a>) -> Option<Cow<'a, str>> {
    let [attributes, values] = node.fields(["attributes", "values"]);
    let own_name = attributes.or(values).and_then(|values| values.field(QUALIFIED_NAME)?.text());
    own_name.or_else(|| Reference::new(node).qualified_name())
}

/// Without the entities that an earlier one links to, which are at the top level only so that Atlas reaches their own links.
fn without_linked<'d, 'a>(list: Node<'d, 'a>) -> Vec<Node<'d, 'a>> {
    let guid_of = |node: Node<'d, 'a>| node.field("guid")?.text();
    let mut linked = HashSet::new();
    let mut own = Vec::new();
    for entity in list.items() {
        if guid_of(entity).is_none_or(|guid| !linked.contains(&guid)) {
            own.push(entity);
        }
        let links = entity.field("relationshipAttributes").into_iter().flat_map(Node::values);
        linked.extend(links.flat_map(|link| link.items().chain([link])).filter_map(guid_of));
    }
    own
}
