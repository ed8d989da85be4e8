//! Writing a draft as a notification.

use std::fmt::Write;

use super::draft::{Draft, DraftEntity};
use super::names::{Name, Names};
use super::upsert::{LinkTarget, ResolvedLink};
use crate::json::write_quoted;
use crate::notification::CREATE;

/// The room that is reserved for an entity's keys and links, besides its values.
const ENTITY_OVERHEAD_BYTES: usize = 400;

/// What is sent in the place of several events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// The bare notification.
    pub json: String,
    /// The place in the run of the first event that it has entities of.
    pub first_event: usize,
}

struct Writer<'w> {
    draft: &'w Draft,
    names: &'w Names,
    /// The draft's names, sorted, each with its entity's place.
    places: Vec<(Name, usize)>,
    json: String,
}

impl Message {
    pub(super) fn of(draft: &Draft, names: &Names, user: Option<&str>) -> Self {
        let mut places: Vec<_> = draft.entities.iter().map(|entity| entity.name).zip(0..).collect();
        places.sort_unstable();
        let json = String::with_capacity(draft.text_bytes() + ENTITY_OVERHEAD_BYTES * draft.entities.len());
        let mut writer = Writer { draft, names, places, json };
        writer.notification(user);
        Self { json: writer.json, first_event: draft.first_event }
    }
}

impl Writer<'_> {
    fn place_of(&self, name: Name) -> Option<usize> {
        let found = self.places.binary_search_by_key(&name, |(name, _)| *name).ok()?;
        let (_, place) = self.places[found];
        Some(place)
    }

    /// Atlas ignores a referred entity that nothing reaches, and in its parallel mode one that no top-level entity names.
    fn top_level(&self) -> Vec<bool> {
        let entities = &self.draft.entities;
        let mut is_top_level: Vec<_> = entities.iter().map(|entity| entity.is_top_level).collect();
        let mut is_named = vec![false; entities.len()];
        let given_first = (0..entities.len()).filter(|place| entities[*place].is_top_level).chain(0..entities.len());
        for place in given_first {
            is_top_level[place] |= !is_named[place];
            if is_top_level[place] {
                let targets = entities[place].links.iter().flat_map(|link| &link.targets);
                for named in targets.filter_map(|target| self.place_of(target.name)) {
                    is_named[named] = true;
                }
            }
        }
        is_top_level
    }

    fn notification(&mut self, user: Option<&str>) {
        let draft = self.draft;
        let is_top_level = self.top_level();
        self.json.push_str(r#"{"type":"#);
        self.quoted(CREATE);
        if let Some(user) = user {
            self.json.push_str(r#","user":"#);
            self.quoted(user);
        }
        self.json.push_str(r#","entities":{"entities":["#);
        for (place, entity) in draft.entities.iter().enumerate().filter(|(place, _)| is_top_level[*place]) {
            self.entity(entity, place);
            self.json.push(',');
        }
        self.close(']');
        self.json.push_str(r#","referredEntities":{"#);
        for (place, entity) in draft.entities.iter().enumerate().filter(|(place, _)| !is_top_level[*place]) {
            self.guid(place);
            self.json.push(':');
            self.entity(entity, place);
            self.json.push(',');
        }
        self.close('}');
        self.json.push_str("}}");
    }

    fn entity(&mut self, entity: &DraftEntity, place: usize) {
        self.json.push_str(r#"{"typeName":"#);
        self.quoted(&entity.type_name);
        self.json.push_str(r#","guid":"#);
        self.guid(place);
        self.json.push_str(r#","attributes":{"#);
        for (attribute, range) in &entity.values {
            self.key(attribute);
            self.json.push_str(self.draft.text(range));
            self.json.push(',');
        }
        self.close('}');
        if !entity.links.is_empty() {
            self.json.push_str(r#","relationshipAttributes":{"#);
            for link in &entity.links {
                self.link(link);
                self.json.push(',');
            }
            self.close('}');
        }
        if let Some(range) = &entity.custom_attributes {
            self.json.push_str(r#","customAttributes":"#);
            self.json.push_str(self.draft.text(range));
        }
        self.json.push_str(self.draft.text(&entity.other_fields));
        self.json.push('}');
    }

    fn link(&mut self, link: &ResolvedLink) {
        self.key(&link.attribute.name);
        if link.is_list {
            self.json.push('[');
            for target in &link.targets {
                self.reference(link, target);
                self.json.push(',');
            }
            self.close(']');
        } else if let Some(target) = link.targets.first() {
            self.reference(link, target);
        } else {
            self.json.push_str("null");
        }
    }

    fn reference(&mut self, link: &ResolvedLink, target: &LinkTarget) {
        self.json.push_str(r#"{"typeName":"#);
        self.quoted(&target.type_name);
        // Atlas would make a shell for a name even if this message writes it.
        if let Some(place) = self.place_of(target.name) {
            self.json.push_str(r#","guid":"#);
            self.guid(place);
        }
        self.json.push_str(r#","uniqueAttributes":{"qualifiedName":"#);
        self.quoted(&self.names[target.name]);
        self.json.push('}');
        if let Some(place) = target.relationship {
            self.json.push_str(r#","relationshipType":"#);
            self.quoted(&link.attribute.relationships[place]);
        }
        if let Some(json) = &target.attributes {
            self.json.push_str(r#","relationshipAttributes":"#);
            self.json.push_str(json);
        }
        self.json.push('}');
    }

    fn guid(&mut self, place: usize) {
        let _ = write!(self.json, r#""-{}""#, place + 1);
    }

    fn key(&mut self, name: &str) {
        self.quoted(name);
        self.json.push(':');
    }

    fn quoted(&mut self, text: &str) {
        let _ = write_quoted(&mut self.json, text);
    }

    /// Ends a list or an object, whose last item has a comma behind it.
    fn close(&mut self, bracket: char) {
        if self.json.ends_with(',') {
            self.json.pop();
        }
        self.json.push(bracket);
    }
}
