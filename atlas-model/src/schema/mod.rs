//! A server's types, and what they reveal about an event.
//!
//! The rules are those of Atlas's hook consumer. Where Atlas's releases differ, or the answer depends on what is stored,
//! the event passes: it is worse to withhold a good event than to send a bad one.

mod check;
mod fallback;
mod fill_in;
mod filled_in;
mod stock;
#[cfg(test)]
mod tests;
mod types;
mod values;

use std::fmt;

pub use fallback::{GCS_BUCKET, without_gcs_types};
pub use fill_in::fill_in;
pub use stock::check_against_stock_types;
pub use types::Schema;
pub(crate) use types::{Attribute, Category, Type, ValueType};
pub use values::stored_primitive;
pub(crate) use values::{java_date_ms, java_double};

use crate::Error;
use crate::error::{is_plain_word, quoted};

/// How much of a name is compared with the known ones, for a suggestion.
const MAX_COMPARED_CHARS: usize = 100;
/// A suggestion may differ from the name by one edit in this many bytes, up to [`MAX_EDITS`].
const BYTES_PER_EDIT: usize = 3;
const MAX_EDITS: usize = 3;

/// An event that the types allow.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Passed {
    /// What to send in its place, if the server lacks types for which there is a substitute.
    pub rewritten: Option<String>,
    /// For each attribute that Atlas will ignore, a sentence that says so. There are few, and none is repeated.
    pub ignored_attributes: Vec<String>,
}

/// Why Atlas would discard an event.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    /// The field, and what is wrong with it.
    pub error: Error,
    /// The type that is not known, if that is the cause. It may only be hidden from the login that read the types.
    pub unknown_type: Option<String>,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, unknown_type: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

/// `; did you mean x?` if one of `known` is close to `name`, and else nothing.
fn suggestion<'k>(name: &str, known: impl Iterator<Item = &'k str>) -> String {
    let name: String = name.chars().take(MAX_COMPARED_CHARS).flat_map(char::to_lowercase).collect();
    let limit = (name.len() / BYTES_PER_EDIT).clamp(1, MAX_EDITS);
    let candidates = known.filter(|known| known.len().abs_diff(name.len()) <= limit);
    match candidates.map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known)).min() {
        Some((distance, meant)) if distance <= limit => format!("; did you mean {meant}?"),
        _ => String::new(),
    }
}

/// A name from an event, for a message: as it is if it is a plain word, and else quoted.
fn shown(name: &str) -> String {
    if !name.is_empty() && is_plain_word(name) { name.into() } else { quoted(name) }
}
