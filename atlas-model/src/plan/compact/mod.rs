//! Turning a run of upserts into fewer messages that leave the same catalog. Atlas pays for each transaction.
//!
//! Each entity is written where the run first writes it, with the values that it has at the run's end. That is right
//! because, within a run, only attribute values ever change: an event that would take a link away, or whose effect
//! depends on its place, ends the run. For the same reason any part of a run may be repeated, merged or not, so a crash is
//! harmless as long as the position moves only past whole runs.

mod deferred;
mod links;
mod message;
mod upsert;

use std::collections::HashMap;

use deferred::{Change, Deferred};
use links::Links;
use message::Draft;
pub use message::Message;
use upsert::{Reader, Write};

use crate::schema::Schema;

/// Past some dozens of entities, a transaction costs Atlas more for each of them.
const MESSAGE_ENTITIES: usize = 50;

/// Why an event cannot join a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// It is no upsert, or one whose effect cannot be told: with an assigned guid, a second unique attribute and the like.
    NotPlain,
    /// A message has one author.
    OtherUser,
    /// It uses a name of the run for another type, which may or may not be the same entity.
    OtherType,
    /// It gives a link other targets. The difference deletes links, and owned children.
    ChangesLink,
    /// It sets a link that the run has set otherwise from the far end.
    ContradictsFarEnd,
    /// It links to an entity that can have only one such link, and has one.
    TakesLink,
    /// It may delete a child that the run refers to by name, or the other way round.
    MayDeleteNamedChild,
    /// It is a rename or a drop of a table that the run touches, or the other way round.
    TouchesChangedTable,
    /// Atlas merges structs field by field, and it lacks a field that the run has.
    PartOfStruct,
    /// It writes an entity that this message refers to by name. Only a new message is needed, so that Atlas makes the same shell.
    FillsShell,
}

/// A run, as its events are added. Its time and memory grow with the size of those.
#[derive(Default)]
pub struct Compactor {
    user: Option<String>,
    events: usize,
    drafts: Vec<Draft>,
    /// By name, the last draft that has each entity.
    drafted_in: HashMap<String, usize>,
    links: Links,
    deferred: Deferred,
    reader: Reader,
    size: usize,
    message_entities: Option<usize>,
    broken_rule: Option<Rule>,
}

impl Compactor {
    /// For the benchmark that finds the best size.
    pub fn with_message_entities(self, count: usize) -> Self {
        Self { message_entities: Some(count), ..self }
    }

    /// For the test that each rule is needed.
    pub fn breaking(self, rule: Rule) -> Self {
        Self { broken_rule: Some(rule), ..self }
    }

    /// How many events it has.
    pub fn events(&self) -> usize {
        self.events
    }

    /// How many messages they come to.
    pub fn messages(&self) -> usize {
        self.drafts.len() + self.deferred.messages.len()
    }

    /// How many entities and references those have, which is what its memory grows with.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Adds a bare notification that has passed the check against these types.
    ///
    /// # Errors
    /// If it has to go after the run, which stays as it was.
    pub fn add(&mut self, json: &[u8], schema: &Schema) -> Result<(), Rule> {
        let Some((user, writes)) = self.reader.read(json, schema) else { return self.defer(json) };
        let mut broken = self.links.rules_broken_by(&writes);
        let targets = writes.iter().flat_map(|it| &it.links).flat_map(|it| &it.targets).map(|it| &it.name);
        let mut names = writes.iter().map(|it| &it.name).chain(targets);
        broken.extend(names.any(|name| self.deferred.touches(name)).then_some(Rule::TouchesChangedTable));
        broken.extend((self.events > 0 && user != self.user).then_some(Rule::OtherUser));
        let drafted = |write: &Write| self.drafts.get(*self.drafted_in.get(&write.name)?)?.get(&write.name);
        broken.extend(
            writes
                .iter()
                .any(|it| drafted(it).is_some_and(|earlier| !it.replaces_structs_of(earlier)))
                .then_some(Rule::PartOfStruct),
        );
        if let Some(rule) = broken.into_iter().find(|rule| Some(*rule) != self.broken_rule) {
            return Err(rule);
        }
        // A link that is new may need entities that are new, so it cannot move to an earlier message.
        let (new, repeated): (Vec<_>, Vec<_>) = writes
            .iter()
            .cloned()
            .partition(|it| drafted(it).is_none_or(|earlier| !it.sets_no_more_than(earlier)) || self.links.has_new(it));
        self.links.add(&writes);
        for write in repeated {
            self.drafted_in
                .get(&write.name)
                .and_then(|index| self.drafts.get_mut(*index))
                .into_iter()
                .for_each(|draft| draft.put(&write));
        }
        if !new.is_empty() {
            self.place(&new);
        }
        self.user = user;
        self.events += 1;
        Ok(())
    }

    fn defer(&mut self, json: &[u8]) -> Result<(), Rule> {
        let change =
            Change::read(json).filter(|_| self.events > 0 && !self.deferred.is_full()).ok_or(Rule::NotPlain)?;
        let is_touched = self.deferred.conflicts_with(&change) || self.links.names().any(|name| change.touches(name));
        if is_touched && self.broken_rule != Some(Rule::TouchesChangedTable) {
            return Err(Rule::TouchesChangedTable);
        }
        self.deferred.add(change, Message { json: String::from_utf8_lossy(json).into(), first_event: self.events });
        self.events += 1;
        Ok(())
    }

    /// One event's entities stay together, since they may need each other.
    fn place(&mut self, writes: &[Write]) {
        let has_room = |draft: &Draft| {
            let fills_shell =
                writes.iter().any(|it| draft.only_names(&it.name) && !self.drafted_in.contains_key(&it.name));
            draft.len() + writes.len() <= self.message_entities.unwrap_or(MESSAGE_ENTITIES)
                && (!fills_shell || self.broken_rule == Some(Rule::FillsShell))
        };
        if !self.drafts.last().is_some_and(has_room) {
            self.drafts.push(Draft::new(self.events));
        }
        let index = self.drafts.len() - 1;
        for write in writes {
            self.drafts[index].put(write);
            self.drafted_in.insert(write.name.clone(), index);
        }
        self.size += writes.len() + writes.iter().flat_map(|it| &it.links).map(|it| it.targets.len()).sum::<usize>();
    }

    /// The messages, in the order that they must be sent in.
    pub fn finish(self) -> impl Iterator<Item = Message> {
        let Self { drafts, user, deferred, .. } = self;
        drafts.into_iter().map(move |draft| draft.finish(user.as_deref())).chain(deferred.messages)
    }
}
