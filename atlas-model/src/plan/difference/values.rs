//! Comparing one value with what Atlas has stored for it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Certainty::{self, Converted, Doubtful, Sure};
use crate::schema::{Attribute, Category, Schema, java_date_ms, java_double};
use crate::{Object, Value};

/// Atlas may cut a longer text, and end it with a hash.
const MAX_TEXT_BYTES: usize = 30_000;
/// Java prints a float with at most this many digits.
const FLOAT_DIGITS: usize = 9;

/// What the types say of the attribute that a value belongs to.
#[derive(Clone, Copy)]
pub(crate) enum Definition<'s> {
    /// There are no types, or they hide it.
    Unseen,
    /// The type has no such attribute, so Atlas ignores it.
    Absent,
    Found(&'s Schema, &'s Attribute),
}

impl<'s> Definition<'s> {
    pub(crate) fn of(type_name: &str, attribute: &str, schema: Option<&'s Schema>) -> Self {
        let Some(schema) = schema else { return Self::Unseen };
        let Some(own_type) = schema.get(type_name) else { return Self::Unseen };
        match own_type.attributes.get(attribute) {
            Some(attribute) => Self::Found(schema, attribute),
            None if own_type.is_partly_hidden || own_type.category == Category::Hidden => Self::Unseen,
            None => Self::Absent,
        }
    }

    /// The certainty of a difference that Atlas itself makes if the attribute, or a field of its structs, passes `test`.
    pub(crate) fn unless(self, test: impl Fn(&Schema, &Attribute) -> bool) -> Certainty {
        match self {
            Self::Unseen => Doubtful,
            Self::Absent => Converted,
            Self::Found(schema, attribute) => {
                let is_explained = schema.with_fields(attribute).iter().any(|field| test(schema, field));
                if is_explained { Converted } else { Sure }
            }
        }
    }

    /// The certainty for a value that the server did not give back.
    pub(crate) fn unless_unknown(self) -> Certainty {
        self.unless(|_, _| false)
    }

    /// The same for a field of a struct.
    fn unless_unknown_field(self, name: &str) -> Certainty {
        match self.unless(|_, field| *field.name == *name) {
            Sure => Converted,
            Converted => Sure,
            Doubtful => Doubtful,
        }
    }
}

/// `None` if they are the same.
pub(crate) fn compare(wanted: &Value, stored: &Value, definition: Definition<'_>) -> Option<Certainty> {
    match (wanted, stored) {
        _ if wanted == stored => None,
        (Value::Null, Value::Object(map)) | (Value::Object(map), Value::Null) if map.is_empty() => None,
        (Value::Null, _) => Some(compare_null(stored, definition)),
        (_, Value::Null) => Some(if is_blank(wanted) { Converted } else { Sure }),
        (Value::String(wanted), Value::String(stored)) => Some(compare_texts(wanted, stored, definition)),
        (Value::Number(wanted), Value::Number(stored)) => compare_numbers(wanted.as_str(), stored.as_str()),
        (Value::Array(wanted), Value::Array(stored)) => compare_lists(wanted, stored, definition),
        (Value::Object(_), Value::Object(_)) if wanted.is_reference() && stored.is_reference() => {
            compare_references(wanted, stored)
        }
        (Value::Object(wanted), Value::Object(stored)) => match fields_of_struct(stored) {
            Some(stored) => compare_structs(fields_of_struct(wanted).unwrap_or(wanted), stored, definition),
            None => compare_maps(wanted, stored, definition),
        },
        (Value::Array(_) | Value::Object(_), Value::String(stored)) => Some(compare_notations(wanted, stored)),
        (Value::Array(_) | Value::Object(_), _) | (_, Value::Array(_) | Value::Object(_)) => Some(Sure),
        _ => Some(compare_scalars(&text_of(wanted), &text_of(stored))),
    }
}

/// Whether Atlas may store null for it.
pub(crate) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields_of_struct(fields).unwrap_or(fields).values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

fn fields_of_struct(object: &Object) -> Option<&Object> {
    match (object.get("typeName")?, object.get("attributes")?) {
        (Value::String(_), Value::Object(fields)) => Some(fields),
        _ => None,
    }
}

/// Null leaves a struct alone, keeps a link as a deleted one, and gives a primitive its default.
fn compare_null(stored: &Value, definition: Definition<'_>) -> Certainty {
    let is_explained = match stored {
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_str().parse() == Ok(0.0),
        Value::Object(object) if fields_of_struct(object).is_some() => true,
        _ => is_blank(stored) || stored.one_or_many().iter().all(Value::is_reference),
    };
    if is_explained { Converted } else { definition.unless(|_, attribute| attribute.has_default) }
}

fn compare_texts(wanted: &str, stored: &str, definition: Definition<'_>) -> Certainty {
    if let Some(start) = wanted.as_bytes().get(..MAX_TEXT_BYTES)
        && stored.len() < wanted.len()
        && stored.as_bytes().starts_with(start)
    {
        return Converted;
    }
    if wanted.to_lowercase() != stored.to_lowercase() {
        return Sure;
    }
    definition.unless(|schema, attribute| schema.held_by(attribute).is_some_and(|held| held.category == Category::Enum))
}

fn compare_numbers(wanted: &str, stored: &str) -> Option<Certainty> {
    let is_whole = |number: &str| !number.contains(['.', 'e', 'E']);
    if is_whole(wanted) && is_whole(stored) {
        return (wanted != stored).then_some(Sure);
    }
    let [wanted_number, stored_number] = [wanted, stored].map(|number| number.parse().unwrap_or(f64::NAN));
    if wanted_number == stored_number {
        return None;
    }
    let was_cut_off = is_whole(stored) && wanted_number.trunc() == stored_number;
    let was_rounded_to_float = wanted_number as f32 == stored_number as f32 && digits(stored) <= FLOAT_DIGITS;
    let was_widened = f64::from(wanted_number as f32) == stored_number;
    Some(if was_cut_off || was_rounded_to_float || was_widened { Converted } else { Sure })
}

fn digits(number: &str) -> usize {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

/// For a text, a number or a boolean against one of another kind.
fn compare_scalars(wanted: &str, stored: &str) -> Certainty {
    let is_same_number = as_number(wanted).is_some_and(|number| compare_numbers(&number, stored) != Some(Sure));
    if is_same_number || wanted.eq_ignore_ascii_case(stored) { Converted } else { Sure }
}

/// The spelling of the number that Atlas makes of a text.
fn as_number(text: &str) -> Option<String> {
    if let Some(time_ms) = java_date_ms(text) {
        return Some(time_ms.to_string());
    }
    if text.is_empty() {
        return Some("0".into());
    }
    if let Ok(whole) = text.parse::<i128>() {
        return Some(whole.to_string());
    }
    java_double(text).map(|number| format!("{number:?}"))
}

/// A list or a map that is given for a text is stored in Java's own notation.
fn compare_notations(wanted: &Value, stored: &str) -> Certainty {
    let letters = |text: &str| {
        let mut letters: Vec<_> = text.chars().filter(|c| c.is_alphanumeric()).collect();
        letters.sort_unstable();
        letters
    };
    if letters(&wanted.to_string()) == letters(stored) { Converted } else { Sure }
}

fn compare_lists(wanted: &[Value], stored: &[Value], definition: Definition<'_>) -> Option<Certainty> {
    let in_order = if wanted.len() == stored.len() {
        let pairs = wanted.iter().zip(stored);
        pairs.filter_map(|(wanted, stored)| compare(wanted, stored, definition)).max()
    } else {
        Some(Sure)
    };
    let items = |list: &[Value]| -> BTreeSet<_> {
        list.iter().filter(|item| **item != Value::Null).map(|item| text_of(item).to_lowercase()).collect()
    };
    if in_order == Some(Sure) && items(wanted) == items(stored) {
        return Some(definition.unless(|_, attribute| attribute.is_set));
    }
    in_order
}

/// For references inside a struct or a map, where a temporary guid cannot be followed.
fn compare_references(wanted: &Value, stored: &Value) -> Option<Certainty> {
    if wanted.guid().is_some() && wanted.guid() == stored.guid() {
        return None;
    }
    match (wanted.qualified_name(), stored.qualified_name()) {
        (Some(wanted), Some(stored)) => (wanted != stored).then_some(Sure),
        _ if wanted.guid().is_some_and(|guid| !crate::reference::is_temporary(guid)) => Some(Sure),
        _ => Some(Doubtful),
    }
}

/// Atlas merges a struct field by field.
fn compare_structs(wanted: &Object, stored: &Object, definition: Definition<'_>) -> Option<Certainty> {
    let compare_field = |(name, wanted): (&String, &Value)| match stored.get(name) {
        None if !is_blank(wanted) => Some(definition.unless_unknown_field(name)),
        stored => compare(wanted, stored.unwrap_or(&Value::Null), definition),
    };
    let of_wanted = wanted.iter().filter_map(compare_field).max();
    let of_others = has_other_keys(stored, wanted).then_some(Converted);
    of_wanted.max(of_others)
}

fn compare_maps(wanted: &Object, stored: &Object, definition: Definition<'_>) -> Option<Certainty> {
    let compare_key =
        |(key, wanted): (&String, &Value)| compare(wanted, stored.get(key).unwrap_or(&Value::Null), definition);
    let of_wanted = wanted.iter().filter_map(compare_key).max();
    let of_others = has_other_keys(stored, wanted).then(|| definition.unless(|_, attribute| attribute.accumulates));
    of_wanted.max(of_others)
}

fn has_other_keys(stored: &Object, wanted: &Object) -> bool {
    stored.iter().any(|(key, value)| *value != Value::Null && !wanted.contains_key(key))
}
