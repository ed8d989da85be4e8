//! The mandatory attributes that Atlas's hook consumer fills in by itself.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::json::Node;
use crate::stock::{ChildList, lists_of_children};

/// Whether the consumer fills in this attribute from the entity alone.
pub(crate) fn is_filled_in(type_name: &str, attribute: &str, is_top_level: bool) -> bool {
    match (type_name, attribute) {
        ("hive_process" | "hive_column_lineage", "name" | "startTime" | "endTime") => true,
        ("rdbms_table", "db") => is_top_level,
        _ => false,
    }
}

/// The guids that a parent lists under `attributes`, each with the link that the child is given.
pub(crate) fn listed_children<'d, 'a: 'd>(
    entities: impl Iterator<Item = Node<'d, 'a>>,
) -> HashSet<(Cow<'a, str>, &'static str)> {
    let mut children = HashSet::new();
    for entity in entities {
        let [Some(type_name), Some(attributes)] = entity.fields(["typeName", "attributes"]) else { continue };
        let type_name = type_name.text().unwrap_or_default();
        for ChildList { attribute, to_owner } in lists_of_children(&type_name) {
            let Some(value) = attributes.field(attribute) else { continue };
            for reference in value.items().chain([value]) {
                if let Some(guid) = reference.field("guid").and_then(Node::text) {
                    children.insert((guid, to_owner));
                }
            }
        }
    }
    children
}
