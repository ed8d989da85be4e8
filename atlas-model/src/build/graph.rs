//! The entities of one notification, as the builders put them together.

use std::collections::{HashMap, HashSet, VecDeque};

use sha2::{Digest, Sha256};

pub use super::Context;
use super::{Description, Stated};
use crate::error::quoted;
use crate::reference::QUALIFIED_NAME;
use crate::{Classification, Entity, EntityList, Error, ErrorKind, Object, ObjectId, Value};

/// Atlas takes 4,096 characters in a URL's parameter, and a process's name is the start of others.
const MAX_NAME_BYTES: usize = 3000;
/// What is kept of a longer name. It leaves room for a hash.
const CUT_NAME_BYTES: usize = MAX_NAME_BYTES - 80;

/// A message takes some 10 KB of memory for each entity, and Atlas takes minutes for this many.
const MAX_ENTITIES: usize = 30_000;
const MAX_REFERENCES: usize = 200_000;
/// For all qualified names together. A parent's long name is repeated in each child's.
const MAX_NAMES_BYTES: usize = 16 << 20;
/// For all text attributes together. A table's owner is repeated in each column.
const MAX_TEXTS_BYTES: usize = 128 << 20;

const FIRST_DISTANT_GUID: usize = 1_000_000_000;

/// What every builder can be given.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Extras {
    pub description: Stated<String>,
    pub owner: Stated<String>,
    pub attributes: Object,
    pub classifications: Vec<String>,
}

pub trait Build {
    /// Adds its entity with all that it needs, and returns a reference to it.
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error>;
}

struct Entry {
    entity: Entity,
    /// Whether it goes at the top level of the message, and not among the referred entities.
    is_on_top: bool,
}

pub struct Graph<'a> {
    pub context: &'a Context,
    entries: Vec<Entry>,
    /// The index in `entries`, by type name and qualified name.
    places: HashMap<(String, String), usize>,
    /// Without its sign.
    first_guid: usize,
    references: usize,
    names_bytes: usize,
    texts_bytes: usize,
}

impl<'a> Graph<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            entries: Vec::new(),
            places: HashMap::new(),
            first_guid: 1,
            references: 0,
            names_bytes: 0,
            texts_bytes: 0,
        }
    }

    /// For entities that may share a request with a user's own, whose guids are likely -1, -2 and so on.
    pub fn with_distant_guids(self) -> Self {
        Self { first_guid: FIRST_DISTANT_GUID, ..self }
    }

    /// `name@namespace`.
    pub fn qualify(&self, name: impl std::fmt::Display) -> String {
        format!("{name}@{}", self.context.namespace)
    }

    /// Adds an entity. If one of that type and qualified name is here already, the two are merged.
    ///
    /// # Errors
    /// If the message grows past a limit.
    pub fn add(&mut self, mut entity: Entity) -> Result<ObjectId, Error> {
        let next = self.entries.len();
        let key = entity.qualified_name().map(|name| (entity.type_name.clone(), name.to_owned()));
        let place = match key {
            Some(key) => *self.places.entry(key).or_insert(next),
            None => next,
        };
        self.count(&entity, place)?;
        entity.guid = Some(format!("-{}", place + self.first_guid));
        let id = entity.id();
        match self.entries.get_mut(place) {
            Some(known) => merge(&mut known.entity, entity),
            None => self.entries.push(Entry { entity, is_on_top: false }),
        }
        Ok(id)
    }

    fn count(&mut self, entity: &Entity, place: usize) -> Result<(), Error> {
        let lists = entity.relationship_attributes.values().filter_map(Value::as_array);
        self.references += lists.map(<[_]>::len).sum::<usize>();
        if place == self.entries.len() {
            self.names_bytes += entity.qualified_name().map_or(0, str::len);
        }
        self.texts_bytes += entity.attributes.values().filter_map(Value::as_str).map(str::len).sum::<usize>();
        let (limit, what) = if place >= MAX_ENTITIES {
            (MAX_ENTITIES, "entities, such as columns and folders")
        } else if self.references > MAX_REFERENCES {
            (MAX_REFERENCES, "links")
        } else if self.names_bytes > MAX_NAMES_BYTES {
            (MAX_NAMES_BYTES, "bytes of names")
        } else if self.texts_bytes > MAX_TEXTS_BYTES {
            (MAX_TEXTS_BYTES, "bytes of texts")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::TooLarge, format!("the event comes to more than the limit of {limit} {what}")))
    }

    /// Atlas ignores a referred entity that nothing at the top level reaches.
    pub fn put_on_top(&mut self, id: &ObjectId) {
        if let Some(place) = id.guid.as_deref().and_then(|guid| self.place_of(guid)) {
            self.entries[place].is_on_top = true;
        }
    }

    fn place_of(&self, guid: &str) -> Option<usize> {
        let place = guid.strip_prefix('-')?.parse::<usize>().ok()?.checked_sub(self.first_guid)?;
        (place < self.entries.len()).then_some(place)
    }

    /// Gives a reference its guid, if it has none and the entity is here.
    pub fn resolve(&self, id: ObjectId) -> ObjectId {
        if id.guid.is_none() { self.find(&id.type_name, name_of(&id)) } else { id }
    }

    /// By guid if it is here, and else by name, for which Atlas makes a shell if need be.
    pub fn find(&self, type_name: &str, name: &str) -> ObjectId {
        let place = self.places.get(&(type_name.to_owned(), name.to_owned()));
        place.map_or_else(|| ObjectId::new(type_name, name), |place| self.entries[*place].entity.id())
    }

    pub fn has_link(&self, type_name: &str, name: &str, attribute: &str) -> bool {
        let place = self.places.get(&(type_name.to_owned(), name.to_owned()));
        place.is_some_and(|place| self.entries[*place].entity.relationship_attributes.contains_key(attribute))
    }

    /// Gives a process its two sides.
    pub fn connect(
        &mut self,
        process: Entity,
        inputs: &[Description],
        outputs: &[Description],
    ) -> Result<Entity, Error> {
        let inputs = self.add_data_sets(inputs)?;
        let outputs = self.add_data_sets(outputs)?;
        // An entity that is only named on one side may be written on the other, and Atlas would make it a shell first.
        let inputs = inputs.into_iter().map(|id| self.resolve(id)).collect();
        let outputs = outputs.into_iter().map(|id| self.resolve(id)).collect();
        Ok(with_sides(process, inputs, outputs))
    }

    pub fn add_data_sets(&mut self, data_sets: &[Description]) -> Result<Vec<ObjectId>, Error> {
        data_sets.iter().map(|data_set| data_set.build_data_set(self)).collect()
    }

    pub fn into_list(self) -> EntityList {
        let top = self.top_level();
        let mut entities: Vec<_> = self.entries.into_iter().map(|entry| Some(entry.entity)).collect();
        let top: Vec<_> = top.into_iter().filter_map(|place| entities[place].take()).collect();
        EntityList::from(top).with_referred(entities.into_iter().flatten())
    }

    /// The entities that were put on top, and then each entity through which another is reached. In its parallel mode,
    /// Atlas 2.6 keeps only the referred entities that a top-level one names.
    fn top_level(&self) -> Vec<usize> {
        let mut is_kept: Vec<_> = self.entries.iter().map(|entry| entry.is_on_top).collect();
        let mut top: Vec<_> = (0..is_kept.len()).filter(|place| is_kept[*place]).collect();
        let mut waiting = VecDeque::new();
        for place in &top {
            waiting.extend(self.keep_named(*place, &mut is_kept));
        }
        while let Some(place) = waiting.pop_front() {
            let newly_kept = self.keep_named(place, &mut is_kept);
            if !newly_kept.is_empty() {
                top.push(place);
            }
            waiting.extend(newly_kept);
        }
        top
    }

    /// Marks the entities that this one names, and returns those that were not marked before.
    fn keep_named(&self, place: usize, is_kept: &mut [bool]) -> Vec<usize> {
        let entity = &self.entries[place].entity;
        let values = entity.attributes.values().chain(entity.relationship_attributes.values());
        let references = values.flat_map(|value| value.as_array().unwrap_or(std::slice::from_ref(value)));
        let mut newly_kept = Vec::new();
        for named in references.filter_map(|reference| self.place_of(reference.get("guid")?.as_str()?)) {
            if !is_kept[named] {
                is_kept[named] = true;
                newly_kept.push(named);
            }
        }
        newly_kept
    }
}

fn merge(known: &mut Entity, mut new: Entity) {
    for (attribute, hint) in new.hints() {
        known.add_hint(&attribute, hint);
    }
    known.attributes.extend(new.attributes);
    known.relationship_attributes.extend(new.relationship_attributes);
    new.classifications.retain(|tag| !known.classifications.contains(tag));
    known.classifications.extend(new.classifications);
    new.labels.retain(|label| !known.labels.contains(label));
    known.labels.extend(new.labels);
    if new.custom_attributes.is_some() {
        known.custom_attributes = new.custom_attributes;
    }
}

pub fn with_sides(process: Entity, inputs: Vec<ObjectId>, outputs: Vec<ObjectId>) -> Entity {
    let process = process.with_links("inputs", inputs, "dataset_process_inputs");
    process.with_links("outputs", outputs, "process_dataset_outputs")
}

pub fn named(type_name: &str, qualified_name: impl Into<String>, name: &str) -> Entity {
    Entity::new(type_name).with_attribute(QUALIFIED_NAME, qualified_name.into()).with_text("name", name)
}

pub fn name_of(id: &ObjectId) -> &str {
    id.unique_attributes.get(QUALIFIED_NAME).and_then(Value::as_str).unwrap_or_default()
}

/// A long name is cut, and ends in a hash of all of it.
pub fn bounded(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let start: String = name.char_indices().take_while(|(at, _)| *at < CUT_NAME_BYTES).map(|(_, c)| c).collect();
    format!("{start}...{:x}", Sha256::digest(&name))
}

/// The text without the space around it, unless that leaves nothing.
pub fn non_blank(text: &str) -> Option<&str> {
    let trimmed = text.trim();
    if trimmed.is_empty() { None } else { Some(trimmed) }
}

/// The text without the space around it. `what` is for the error if that leaves nothing.
pub fn required<'t>(text: &'t str, what: &str) -> Result<&'t str, Error> {
    non_blank(text).ok_or_else(|| Error::invalid(format!("{what} is empty")))
}

pub fn malformed(text: &str, wanted: &str) -> Error {
    Error::invalid(format!("{} is not {wanted}", quoted(text)))
}

impl Entity {
    /// Empty text was not stated, and so must not clear what Atlas has.
    pub(crate) fn with_text(self, name: &str, text: &str) -> Self {
        if text.is_empty() { self } else { self.with_attribute(name, text) }
    }

    pub(crate) fn with_stated(self, name: &str, text: &Stated<impl ToString>) -> Self {
        match text.given() {
            Some(text) => self.with_attribute(name, text.to_string()),
            None => self,
        }
    }

    /// For SQL, on a type that has no attribute for it.
    pub(crate) fn with_more_description(self, text: &str) -> Self {
        let own = self.attributes.get("description").and_then(Value::as_str).unwrap_or_default();
        let joined = if own.is_empty() || text.is_empty() { text.into() } else { format!("{own}\n\n{text}") };
        self.with_text("description", &joined)
    }

    pub(crate) fn with_link(self, name: &str, id: &ObjectId, relationship: &str) -> Self {
        self.with_relationship(name, id.clone().with_relationship_type(relationship))
    }

    pub(crate) fn with_links(self, name: &str, mut ids: Vec<ObjectId>, relationship: &str) -> Self {
        let mut seen = HashSet::new();
        ids.retain(|id| seen.insert((id.guid.clone(), name_of(id).to_owned())));
        let links: Vec<_> = ids.into_iter().map(|id| id.with_relationship_type(relationship)).collect();
        self.with_relationship(name, links)
    }

    pub(crate) fn with_extras(mut self, extras: &Extras) -> Self {
        self = self.with_stated("description", &extras.description).with_stated("owner", &extras.owner);
        self.attributes.extend(extras.attributes.clone().into_iter().filter(|(name, _)| name != QUALIFIED_NAME));
        self.classifications.extend(extras.classifications.iter().map(Classification::new));
        self
    }
}
