//! The entities of one notification, as the builders put them together.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use super::Description;
use crate::error::quoted;
use crate::reference::QUALIFIED_NAME;
use crate::{Classification, Entity, EntityList, Error, Object, ObjectId, Value};

/// Atlas takes 4,096 characters in a URL's parameter, and a process's name is the start of others.
const MAX_NAME_BYTES: usize = 3000;

/// What builders need to know of the sender. A hook fills it in from its settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Context {
    pub(crate) namespace: String,
    pub(crate) user: String,
    pub(crate) host: String,
    pub(crate) now_ms: i64,
}

impl Context {
    /// The same sender at another time.
    #[must_use]
    pub fn at(self, now_ms: i64) -> Self {
        Self { now_ms, ..self }
    }

    /// The part after `@` in qualified names.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The namespace is the part after `@` in qualified names.
    pub fn new(namespace: impl Into<String>, user: impl Into<String>, host: impl Into<String>, now_ms: i64) -> Self {
        Self { namespace: namespace.into(), user: user.into(), host: host.into(), now_ms }
    }
}

/// What every builder can be given.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Extras {
    pub description: String,
    pub owner: String,
    pub attributes: Object,
    pub classifications: Vec<String>,
}

pub trait Build {
    /// Adds its entity with all that it needs, and returns a reference to it.
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error>;
}

pub struct Graph<'a> {
    pub context: &'a Context,
    /// Each with whether it goes at the top level.
    entities: Vec<(Entity, bool)>,
    places: HashMap<(String, String), usize>,
    /// Without its sign.
    first_guid: usize,
}

impl<'a> Graph<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, entities: Vec::new(), places: HashMap::new(), first_guid: 1 }
    }

    /// For entities that may share a request with a user's own, whose guids are likely -1, -2 and so on.
    pub fn with_distant_guids(self) -> Self {
        Self { first_guid: 1_000_000_000, ..self }
    }

    /// `name@namespace`.
    pub fn qualify(&self, name: impl std::fmt::Display) -> String {
        format!("{name}@{}", self.context.namespace)
    }

    /// One that is there already is merged with it.
    pub fn add(&mut self, mut entity: Entity) -> ObjectId {
        let next = self.entities.len();
        let key = entity.qualified_name().map(|name| (entity.type_name.clone(), name.to_owned()));
        let place = key.map_or(next, |key| *self.places.entry(key).or_insert(next));
        entity.guid = Some(format!("-{}", place + self.first_guid));
        let id = entity.id();
        match self.entities.get_mut(place) {
            Some((known, _)) => {
                known.attributes.extend(entity.attributes);
                known.relationship_attributes.extend(entity.relationship_attributes);
                entity.classifications.retain(|tag| !known.classifications.contains(tag));
                known.classifications.extend(entity.classifications);
                entity.labels.retain(|label| !known.labels.contains(label));
                known.labels.extend(entity.labels);
                known.custom_attributes = entity.custom_attributes.or(known.custom_attributes.take());
            }
            None => self.entities.push((entity, false)),
        }
        id
    }

    /// Atlas ignores a referred entity that nothing at the top level reaches.
    pub fn put_on_top(&mut self, id: &ObjectId) {
        let place = id
            .guid
            .as_ref()
            .and_then(|guid| guid.strip_prefix('-')?.parse::<usize>().ok()?.checked_sub(self.first_guid));
        place.and_then(|place| self.entities.get_mut(place)).into_iter().for_each(|(_, is_on_top)| *is_on_top = true);
    }

    /// By guid if it is here, and else by name, for which Atlas makes a shell if need be.
    pub fn find(&self, type_name: &str, name: &str) -> ObjectId {
        let place = self.places.get(&(type_name.to_owned(), name.to_owned()));
        place.map_or_else(|| ObjectId::new(type_name, name), |place| self.entities[*place].0.id())
    }

    pub fn has_link(&self, type_name: &str, name: &str, attribute: &str) -> bool {
        let place = self.places.get(&(type_name.to_owned(), name.to_owned()));
        place.is_some_and(|place| self.entities[*place].0.relationship_attributes.contains_key(attribute))
    }

    /// Gives a process its two sides.
    pub fn connect(
        &mut self,
        process: Entity,
        inputs: &[Description],
        outputs: &[Description],
    ) -> Result<Entity, Error> {
        let mut side =
            |side: &[Description]| side.iter().map(|it| it.build_data_set(self)).collect::<Result<Vec<_>, _>>();
        let sides = [side(inputs)?, side(outputs)?];
        // An entity that is only named on one side may be written on the other, and Atlas would make it a shell first.
        let resolve = |id: ObjectId| if id.guid.is_none() { self.find(&id.type_name, name_of(&id)) } else { id };
        let [inputs, outputs] = sides.map(|side| side.into_iter().map(resolve).collect());
        Ok(with_sides(process, inputs, outputs))
    }

    pub fn into_list(self) -> EntityList {
        let (top, referred): (Vec<_>, Vec<_>) = self.entities.into_iter().partition(|(_, is_on_top)| *is_on_top);
        EntityList::from(top.into_iter().map(|(entity, _)| entity))
            .with_referred(referred.into_iter().map(|(entity, _)| entity))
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
    let start: String = name.char_indices().take_while(|(at, _)| *at < MAX_NAME_BYTES - 80).map(|(_, c)| c).collect();
    format!("{start}...{:x}", Sha256::digest(&name))
}

/// Without the space around it. `what` is for the error if that leaves nothing.
pub fn required<'t>(text: &'t str, what: &str) -> Result<&'t str, Error> {
    Some(text.trim()).filter(|text| !text.is_empty()).ok_or_else(|| Error::invalid(format!("{what} is empty")))
}

pub fn malformed(text: &str, wanted: &str) -> Error {
    Error::invalid(format!("{} is not {wanted}", quoted(text)))
}

impl Entity {
    /// Empty text was not stated, and so must not clear what Atlas has.
    pub(crate) fn with_text(self, name: &str, text: &str) -> Self {
        if text.is_empty() { self } else { self.with_attribute(name, text) }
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
        let mut seen = std::collections::HashSet::new();
        ids.retain(|id| seen.insert((id.guid.clone(), name_of(id).to_owned())));
        self.with_relationship(
            name,
            ids.into_iter().map(|id| id.with_relationship_type(relationship)).collect::<Vec<_>>(),
        )
    }

    pub(crate) fn with_extras(mut self, extras: &Extras) -> Self {
        self = self.with_text("description", &extras.description).with_text("owner", &extras.owner);
        self.attributes.extend(extras.attributes.clone().into_iter().filter(|(name, _)| name != QUALIFIED_NAME));
        self.classifications.extend(extras.classifications.iter().map(Classification::new));
        self
    }
}
