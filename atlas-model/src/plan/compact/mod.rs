//! Turning a run of upserts into fewer messages that leave the same catalog. Atlas pays for each transaction.
//!
//! Each entity is written where the run first writes it, with the values that it has at the run's end. That is right
//! because, within a run, only attribute values ever change: an event that would take a link away, or whose effect
//! depends on its place, ends the run. For the same reason any part of a run may be repeated, merged or not, so a crash is
//! harmless as long as the position moves only past whole runs.

mod deferred;
mod draft;
mod links;
mod message;
mod names;
#[cfg(test)]
mod tests;
mod types;
mod upsert;

use deferred::{Deferred, TableChange};
use draft::Draft;
use links::Links;
pub use message::Message;
use names::{Name, Names};
use types::TypeFacts;
use upsert::{UpsertReader, Write};

use super::view::View;
use crate::json::Parsed;
use crate::schema::Schema;

/// Past some dozens of entities, a larger transaction saves Atlas little or nothing.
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
    names: Names,
    /// By name.
    mentions: Vec<Mention>,
    links: Links,
    deferred: Deferred,
    types: TypeFacts,
    size: usize,
    message_entities: Option<usize>,
    #[cfg(test)]
    broken_rule: Option<Rule>,
}

/// Where the drafts have one name.
#[derive(Debug, Clone, Copy, Default)]
struct Mention {
    /// In the last draft that writes it.
    written: Option<DraftPosition>,
    /// The last draft that links to it.
    linked_in: Option<usize>,
}

#[derive(Debug, Clone, Copy)]
struct DraftPosition {
    draft: usize,
    entity: usize,
}

impl Compactor {
    /// For the benchmark that finds the best size.
    pub fn with_message_entities(self, count: usize) -> Self {
        Self { message_entities: Some(count), ..self }
    }

    /// Only the test that each rule is needed turns one off.
    #[cfg(not(test))]
    fn enforces(&self, _: Rule) -> bool {
        true
    }

    /// How many messages its events come to.
    pub fn messages(&self) -> usize {
        self.drafts.len() + self.deferred.messages.len()
    }

    /// How many entities and references the messages have, which is what its memory grows with.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Adds a bare notification that has passed the check against these types.
    ///
    /// # Errors
    /// If it has to go after the run, which stays as it was.
    pub fn add(&mut self, json: &Parsed<'_>, schema: &Schema) -> Result<(), Rule> {
        let view = View::of(json).ok_or(Rule::NotPlain)?;
        if !view.is_upsert() {
            return self.defer(&view, json);
        }
        let writes = UpsertReader::read(&view, schema, &mut self.names, &mut self.types).ok_or(Rule::NotPlain)?;
        self.mentions.resize(self.names.len(), Mention::default());
        self.links.make_room(&self.names);
        let broken = self.rules_broken_by(&writes, view.user.as_deref());
        if let Some(rule) = broken.into_iter().find(|rule| self.enforces(*rule)) {
            return Err(rule);
        }
        let mut new = Vec::new();
        for write in &writes {
            match self.earlier_write_to_replace(write) {
                Some(DraftPosition { draft, entity }) => self.drafts[draft].overwrite(entity, write),
                None => new.push(write),
            }
        }
        self.links.add(&writes, &self.names);
        if !new.is_empty() {
            self.place(&new);
        }
        if self.user.as_deref() != view.user.as_deref() {
            self.user = view.user.as_deref().map(String::from);
        }
        self.events += 1;
        Ok(())
    }

    /// Where a draft has this entity already, if `write` can be merged into that.
    fn earlier_write_to_replace(&self, write: &Write<'_>) -> Option<DraftPosition> {
        let earlier = self.mentions[write.name].written?;
        // A link that is new may need entities that are new, so it cannot move to an earlier message.
        let can_merge = self.drafts[earlier.draft].sets_all_of(earlier.entity, write) && !self.links.has_new(write);
        can_merge.then_some(earlier)
    }

    fn rules_broken_by(&self, writes: &[Write<'_>], user: Option<&str>) -> Vec<Rule> {
        let mut broken = self.links.rules_broken_by(writes, &self.names);
        let mut names = writes.iter().flat_map(|write| targets_of(write).chain([write.name]));
        if !self.deferred.messages.is_empty() && names.any(|name| self.deferred.touches(&self.names[name])) {
            broken.push(Rule::TouchesChangedTable);
        }
        if self.events > 0 && user != self.user.as_deref() {
            broken.push(Rule::OtherUser);
        }
        let replaces_structs = |write: &Write<'_>| match self.mentions[write.name].written {
            Some(DraftPosition { draft, entity }) => self.drafts[draft].has_structs_replaced_by(entity, write),
            None => true,
        };
        if !writes.iter().all(replaces_structs) {
            broken.push(Rule::PartOfStruct);
        }
        broken
    }

    fn defer(&mut self, view: &View<'_, '_>, json: &Parsed<'_>) -> Result<(), Rule> {
        if self.events == 0 || self.deferred.is_full() {
            return Err(Rule::NotPlain);
        }
        let change = TableChange::read(view).ok_or(Rule::NotPlain)?;
        let is_touched =
            self.deferred.conflicts_with(&change) || self.links.names().any(|name| change.touches(&self.names[name]));
        if is_touched && self.enforces(Rule::TouchesChangedTable) {
            return Err(Rule::TouchesChangedTable);
        }
        let json = String::from_utf8_lossy(json.bytes()).into();
        self.deferred.add(change, Message { json, first_event: self.events });
        self.events += 1;
        Ok(())
    }

    /// One event's entities stay together, since they may need each other.
    fn place(&mut self, writes: &[&Write<'_>]) {
        if !self.last_draft_takes(writes) {
            self.drafts.push(Draft::new(self.events));
        }
        let draft = self.drafts.len() - 1;
        for write in writes {
            match self.mentions[write.name].written {
                Some(place) if place.draft == draft => self.drafts[draft].overwrite(place.entity, write),
                _ => {
                    let entity = self.drafts[draft].add(write);
                    self.mentions[write.name].written = Some(DraftPosition { draft, entity });
                }
            }
            self.size += 1;
            for target in targets_of(write) {
                self.mentions[target].linked_in = Some(draft);
                self.size += 1;
            }
        }
    }

    fn last_draft_takes(&self, writes: &[&Write<'_>]) -> bool {
        let Some(last) = self.drafts.last() else { return false };
        let fills_shell = writes.iter().any(|write| {
            let Mention { written, linked_in } = self.mentions[write.name];
            written.is_none() && linked_in == Some(self.drafts.len() - 1)
        });
        let has_room = last.entities.len() + writes.len() <= self.message_entities.unwrap_or(MESSAGE_ENTITIES);
        has_room && !(fills_shell && self.enforces(Rule::FillsShell))
    }

    /// The messages, in the order that they must be sent in.
    pub fn finish(self) -> impl Iterator<Item = Message> {
        let Self { drafts, names, user, deferred, .. } = self;
        drafts.into_iter().map(move |draft| Message::of(&draft, &names, user.as_deref())).chain(deferred.messages)
    }
}

fn targets_of<'w>(write: &'w Write<'_>) -> impl Iterator<Item = Name> + use<'w> {
    write.links.iter().flat_map(|link| &link.targets).map(|target| target.name)
}
