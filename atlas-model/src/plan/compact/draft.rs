//! One merged message, while it is put together.

use std::ops::Range;
use std::sync::Arc;

use super::names::Name;
use super::upsert::{ResolvedLink, Write};
use crate::Value;
use crate::json::write_quoted;

pub(crate) struct Draft {
    /// The place in the run of the first event that it has entities of.
    pub first_event: usize,
    pub entities: Vec<DraftEntity>,
    /// The JSON of all their values, one after the other.
    text: String,
}

/// An entity of a draft. Its ranges are of the draft's text.
pub(crate) struct DraftEntity {
    pub name: Name,
    pub type_name: Arc<str>,
    pub is_top_level: bool,
    pub values: Vec<(Arc<str>, Range<usize>)>,
    pub links: Vec<Arc<ResolvedLink>>,
    pub custom_attributes: Option<Range<usize>>,
    /// Each with a comma and its key in front.
    pub other_fields: Range<usize>,
}

impl Draft {
    pub(crate) fn new(first_event: usize) -> Self {
        Self { first_event, entities: Vec::new(), text: String::new() }
    }

    pub(crate) fn text(&self, range: &Range<usize>) -> &str {
        &self.text[range.clone()]
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// Adds an entity that it does not have, and gives its place.
    pub(crate) fn add(&mut self, write: &Write<'_>) -> usize {
        let start = self.text.len();
        for (key, json) in &write.other_fields {
            self.text.push(',');
            let _ = write_quoted(&mut self.text, key);
            self.text.push(':');
            self.text.push_str(json);
        }
        let place = self.entities.len();
        self.entities.push(DraftEntity {
            name: write.name,
            type_name: write.type_name.clone(),
            is_top_level: false,
            values: Vec::with_capacity(write.values.len()),
            links: Vec::with_capacity(write.links.len()),
            custom_attributes: None,
            other_fields: start..self.text.len(),
        });
        self.overwrite(place, write);
        place
    }

    /// A name stands once in a message, so a second write is laid over the first. Only the first's tags can have an effect.
    pub(crate) fn overwrite(&mut self, place: usize, write: &Write<'_>) {
        let entity = &mut self.entities[place];
        for given in &write.values {
            match entity.values.iter_mut().find(|(attribute, _)| *attribute == given.attribute) {
                Some((_, range)) if self.text[range.clone()] == *given.json => {}
                Some((_, range)) => *range = append(&mut self.text, given.json),
                None => {
                    let range = append(&mut self.text, given.json);
                    entity.values.push((given.attribute.clone(), range));
                }
            }
        }
        for link in &write.links {
            match entity.links.iter_mut().find(|known| known.attribute.name == link.attribute.name) {
                Some(known) => *known = link.clone(),
                None => entity.links.push(link.clone()),
            }
        }
        if let Some(json) = write.custom_attributes {
            entity.custom_attributes = Some(append(&mut self.text, json));
        }
        entity.is_top_level |= write.is_top_level;
    }

    /// Whether the entity at `place` sets all that `write` does. Only then does sending it again undo `write`.
    pub(crate) fn sets_all_of(&self, place: usize, write: &Write<'_>) -> bool {
        let earlier = &self.entities[place];
        write.values.iter().all(|given| earlier.value(&given.attribute).is_some())
            && (write.custom_attributes.is_none() || earlier.custom_attributes.is_some())
    }

    /// Whether `write` alone leaves each struct as it does after the entity at `place`.
    pub(crate) fn has_structs_replaced_by(&self, place: usize, write: &Write<'_>) -> bool {
        write.values.iter().filter(|given| given.holds_structs).all(|given| {
            let Some(range) = self.entities[place].value(&given.attribute) else { return true };
            let earlier = self.text(range);
            let parsed = |json: &str| json.parse::<Value>().unwrap_or_default();
            earlier == given.json || covers(&parsed(given.json), &parsed(earlier))
        })
    }
}

impl DraftEntity {
    fn value(&self, attribute: &str) -> Option<&Range<usize>> {
        self.values.iter().find(|(name, _)| **name == *attribute).map(|(_, range)| range)
    }
}

fn append(text: &mut String, more: &str) -> Range<usize> {
    let start = text.len();
    text.push_str(more);
    start..text.len()
}

/// Whether `later` has every field that `earlier` has, at any depth.
fn covers(later: &Value, earlier: &Value) -> bool {
    match (later, earlier) {
        (Value::Object(later), Value::Object(earlier)) => {
            earlier.iter().all(|(key, old)| later.get(key).is_some_and(|new| covers(new, old)))
        }
        (Value::Array(later), Value::Array(earlier)) => {
            later.len() == earlier.len() && later.iter().zip(earlier).all(|(new, old)| covers(new, old))
        }
        (_, Value::Object(_) | Value::Array(_)) => false,
        _ => true,
    }
}
