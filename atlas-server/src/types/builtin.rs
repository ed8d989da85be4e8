//! Reads `builtin.types`, whose head explains it.

use atlas_model::Value;
use atlas_model::catalog::{TypeCategory, TypeDefs};

use crate::fault::Result;
use crate::json::{convert, object};

pub fn defs() -> Result<TypeDefs> {
    // An indented line continues the one above it.
    let text = include_str!("builtin.types").replace("\n    ", " ");
    let mut defs = TypeDefs::default();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let words: Vec<_> = line.split_whitespace().collect();
        let [kind, head, rest @ ..] = words.as_slice() else { continue };
        let (name, supertypes) = head.split_once('<').unwrap_or((head, ""));
        let attributes: Vec<_> = rest.iter().map(|word| attribute(word)).collect();
        let (category, def) = match (*kind, rest) {
            ("enum", _) => {
                let elements = rest
                    .iter()
                    .zip(1..)
                    .map(|(value, ordinal): (_, i64)| object! { "value": *value, "ordinal": ordinal });
                (TypeCategory::Enum, object! { "name": name, "elementDefs": elements.collect::<Vec<_>>() })
            }
            ("struct", _) => (TypeCategory::Struct, object! { "name": name, "attributeDefs": attributes }),
            ("association" | "aggregation" | "composition", [first, second, flow @ ..]) => {
                let flow = match flow {
                    [">"] => "ONE_TO_TWO",
                    ["<"] => "TWO_TO_ONE",
                    _ => "NONE",
                };
                let def = object! {
                    "name": name, "relationshipCategory": kind.to_uppercase(), "propagateTags": flow,
                    "endDef1": end(first), "endDef2": end(second),
                };
                (TypeCategory::Relationship, def)
            }
            _ => {
                let supertypes: Vec<_> = supertypes.split_terminator(',').collect();
                (TypeCategory::Entity, object! { "name": name, "superTypes": supertypes, "attributeDefs": attributes })
            }
        };
        defs.push(category, convert(&def)?);
    }
    Ok(defs)
}

fn attribute(word: &str) -> Value {
    let bare = word.trim_end_matches(['!', '*', '^']);
    let (name, kind) = bare.split_once(':').unwrap_or((bare, "string"));
    let (type_name, cardinality) = match (kind.get(..1), kind.trim_matches(['[', ']', '{', '}'])) {
        (Some("["), item) => (format!("array<{item}>"), "LIST"),
        (Some("{"), item) => (format!("array<{item}>"), "SET"),
        (_, "map") => ("map<string,string>".into(), "SINGLE"),
        _ => (kind.into(), "SINGLE"),
    };
    object! {
        "name": name, "typeName": type_name, "cardinality": cardinality, "isOptional": !word.contains('!'),
        "isUnique": word.contains('*'), "includeInNotification": word.contains('^'),
    }
}

fn end(word: &str) -> Value {
    let (type_name, name) = word.trim_end_matches(['[', ']', '+', '~']).split_once('.').unwrap_or_default();
    object! {
        "type": type_name, "name": name, "cardinality": if word.contains('[') { "SET" } else { "SINGLE" },
        "isContainer": word.contains('+'), "isLegacyAttribute": word.contains('~'),
    }
}
