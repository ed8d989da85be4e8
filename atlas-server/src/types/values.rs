//! Checking values against their types, and bringing them into the form that is stored.

use atlas_model::catalog::{AttributeDef, TypeCategory};
use atlas_model::internal::schema::stored_primitive;
use atlas_model::{Object, Value};

use super::{Registry, Type};
use crate::fault::{Result, UNKNOWN_TYPE, refuse};
use crate::json::{object, plain};

const NUMBERS: [&str; 9] = ["byte", "short", "int", "long", "biginteger", "float", "double", "bigdecimal", "date"];
/// Of a bad value, in the message that refuses it.
const MAX_SHOWN_CHARS: usize = 100;
/// Of lists and maps in the name of a type.
const MAX_NESTING: usize = 16;
/// A stored value is wrapped in an entity, an audit or a notification, which must still parse.
const MAX_VALUE_DEPTH: usize = 32;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn is_primitive(type_name: &str) -> bool {
    matches!(type_name, "string" | "boolean" | "objectid") || is_number(type_name)
}

fn item_type(type_name: &str) -> Option<&str> {
    type_name.strip_prefix("array<")?.strip_suffix('>').map(str::trim)
}

fn map_value_type(type_name: &str) -> Option<&str> {
    Some(type_name.strip_prefix("map<")?.strip_suffix('>')?.split_once(',')?.1.trim())
}

fn is_number(type_name: &str) -> bool {
    NUMBERS.contains(&type_name)
}

/// It has a guid, or a type and unique attributes.
pub fn is_reference(value: &Value) -> bool {
    let is_named = matches!(value.get("uniqueAttributes"), Some(Value::Object(ids)) if !ids.is_empty());
    value.get("guid").is_some_and(|guid| *guid != Value::Null) || (is_named && value.get("typeName").is_some())
}

impl Registry {
    pub(super) fn require_value_type(&self, whole: &str) -> Result<()> {
        let inner = std::iter::successors(Some(whole), |outer| item_type(outer).or(map_value_type(outer)))
            .take(MAX_NESTING)
            .last();
        match inner.unwrap_or(whole) {
            known if is_primitive(known) || self.defs.contains_key(known) => Ok(()),
            unknown => refuse!(UNKNOWN_TYPE, "Given typename {unknown} was invalid"),
        }
    }

    /// Whether its values are references, though no relationship is defined for it.
    pub fn holds_references(&self, attribute: &AttributeDef) -> bool {
        self.category(item_type(&attribute.type_name).unwrap_or(&attribute.type_name)) == Some(TypeCategory::Entity)
    }

    /// Whether any type has it.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.types.values().any(|own_type| own_type.attributes.contains_key(name))
    }

    /// What an attribute is when it is absent or null.
    pub fn default_of(&self, attribute: &AttributeDef) -> Value {
        let declared = attribute.extra.get("defaultValue").and_then(|value| self.coerce(&attribute.type_name, value));
        if let Some(declared) = declared
            && declared != Value::Null
        {
            return declared;
        }
        match attribute.type_name.as_str() {
            "boolean" => false.into(),
            number if is_number(number) => 0.into(),
            _ => Value::Null,
        }
    }

    /// The attributes that `owner` has, coerced. Each fault is added as `type.attribute: reason`.
    pub fn coerce_all(&self, owner: &Type, given: &Object, is_whole: bool, faults: &mut Vec<String>) -> Object {
        let mut values = Object::new();
        let type_name = &owner.name;
        for (name, attribute) in &owner.attributes {
            let has_default = attribute.extra.get("defaultValue").is_some_and(|value| *value != Value::Null);
            let is_needed = attribute.is_optional != Some(true) && !has_default;
            let missing = || format!("{type_name}.{name}: mandatory attribute value missing in type {type_name}");
            let Some(value) = given.get(name) else {
                if is_needed && is_whole {
                    faults.push(missing());
                }
                continue;
            };
            match self.coerce(&attribute.type_name, value) {
                None => {
                    let shown: String = plain(value).chars().take(MAX_SHOWN_CHARS).collect();
                    faults.push(format!("{type_name}.{name}={shown}: invalid value for type {}", attribute.type_name));
                }
                Some(Value::Null) if is_needed => faults.push(missing()),
                Some(coerced) if depth(&coerced) > MAX_VALUE_DEPTH => {
                    faults.push(format!("{type_name}.{name}: is nested over {MAX_VALUE_DEPTH} deep"));
                }
                Some(coerced) => {
                    values.insert(name.clone(), coerced);
                }
            }
        }
        values
    }

    /// `None` if it cannot be one of that type.
    pub fn coerce(&self, type_name: &str, value: &Value) -> Option<Value> {
        if *value == Value::Null {
            return Some(Value::Null);
        }
        if let Some(item_type) = item_type(type_name) {
            let items = value.as_array()?.iter().map(|item| self.coerce(item_type, item));
            return Some(Value::Array(items.collect::<Option<_>>()?));
        }
        if let Some(value_type) = map_value_type(type_name) {
            let Value::Object(map) = value else { return None };
            let entries = map.iter().map(|(key, value)| Some((key.clone(), self.coerce(value_type, value)?)));
            return Some(Value::Object(entries.collect::<Option<_>>()?));
        }
        if type_name == "string" {
            return Some(plain(value).into());
        }
        match self.defs.get(type_name) {
            Some((TypeCategory::Enum, def)) => {
                let given = plain(value);
                let element = def.element_defs.iter().find(|element| element.value.eq_ignore_ascii_case(&given))?;
                Some((&element.value).into())
            }
            Some((TypeCategory::Struct, _)) => self.coerce_struct(type_name, value),
            None if type_name != "objectid" => stored_primitive(type_name, value),
            _ => is_reference(value).then(|| value.clone()),
        }
    }

    /// Its values may be under `attributes`, or bare.
    fn coerce_struct(&self, type_name: &str, value: &Value) -> Option<Value> {
        let Value::Object(given) = value.get("attributes").unwrap_or(value) else { return None };
        let mut faults = Vec::new();
        let attributes = self.coerce_all(self.types.get(type_name)?, given, true, &mut faults);
        faults.is_empty().then(|| object! { "typeName": type_name, "attributes": attributes })
    }
}
