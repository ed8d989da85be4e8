//! Telling an event that Atlas discarded from one whose work another sender has changed, by the history of every entity
//! that has had the name since the event was accepted.

use std::collections::BTreeSet;

use atlas_model::catalog::AuditEvent;
use atlas_model::internal::plan::{Aspect, CompareContext, Expectation, Hint, Target, Written};
use atlas_model::{Entity, Value};

use super::compare::{compare, read_snapshot};
use super::history::{History, Question};
use super::holders::{Among, HolderSearch};
use super::mismatch::{Kind, Mismatch, has_custom_attributes};
use super::suspects::Unexplained;
use crate::Error;
use crate::catalog::{Audits, Catalog, Depth, Stored, is_deleted, time_ms};

/// At most this many mismatches of one event are examined. Those of tags are examined beyond it too.
const MAX_MISMATCHES: usize = 20;

/// What the evidence says of one event.
pub enum Conclusion<'m> {
    /// No mismatch shows that Atlas discarded the event: other writes account for those that were examined.
    Superseded,
    /// Atlas did not apply the event. With the mismatch that shows it.
    Missing(&'m Mismatch),
    /// With the reason.
    Unknown(String),
    /// An entity has changed since it was compared.
    Changed,
}

/// What the evidence says of one mismatch.
pub enum Outcome {
    /// The entity has come to be as the event says, which shows that Atlas applied the message.
    WasApplied,
    /// The mismatch would be there whether or not Atlas applied the message, so it proves nothing.
    Explained,
    Missing,
    /// With the reason.
    Unknown(String),
    /// The entity has changed since it was compared.
    Changed,
}

/// Reads audits and searches, to learn why the catalog differs from an event. All times are on the server's clock.
pub struct Investigator<'a> {
    pub(super) catalog: &'a mut Catalog,
    pub(super) holders: HolderSearch,
}

impl<'a> Investigator<'a> {
    /// No event in question was accepted before `start_ms`.
    pub fn new(catalog: &'a mut Catalog, start_ms: i64) -> Self {
        Self { catalog, holders: HolderSearch::new(start_ms) }
    }

    /// Judges one event by its mismatches. Atlas applies a message whole or not at all, so one `WasApplied` settles the
    /// others. Tags are added apart from the message, so each of theirs is still examined.
    pub fn conclude<'m>(&mut self, open: &'m [Unexplained], accepted_ms: i64) -> Result<Conclusion<'m>, Error> {
        let mut was_applied = false;
        let mut conclusion = Conclusion::Superseded;
        for (number, unexplained) in open.iter().enumerate() {
            if (was_applied || number >= MAX_MISMATCHES) && !unexplained.mismatch.is_of_tag() {
                continue;
            }
            match self.examine(unexplained, accepted_ms)? {
                Outcome::WasApplied => {
                    was_applied = true;
                    conclusion = Conclusion::Superseded;
                }
                Outcome::Explained => {}
                Outcome::Missing => return Ok(Conclusion::Missing(&unexplained.mismatch)),
                Outcome::Changed => return Ok(Conclusion::Changed),
                Outcome::Unknown(why) => conclusion = Conclusion::Unknown(why),
            }
        }
        Ok(conclusion)
    }

    fn examine(&mut self, open: &Unexplained, accepted_ms: i64) -> Result<Outcome, Error> {
        let Mismatch { expectation, kind, .. } = &open.mismatch;
        let snapshot = read_snapshot(self.catalog, &[expectation])?;
        let stored = snapshot.get(expectation.target());
        if let Stored::Unreadable(why) = stored {
            return Ok(Outcome::Unknown(why.clone()));
        }
        let still_differs = *kind == Kind::NeverRenamed || !compare(&snapshot, expectation).is_empty();
        if !still_differs {
            return Ok(Outcome::Changed);
        }
        let current = stored.entity();
        // An entity keeps its guid, so no rename can explain why it is absent.
        if current.is_none() && matches!(expectation.target(), Target::Guid(_)) {
            return Ok(Outcome::Missing);
        }
        if open.mismatch.is_doubtful {
            return Ok(Outcome::Unknown("a value differs, and without the types Atlas may have converted it".into()));
        }
        if let Some(entity) = current {
            if let Expectation::Written(written) = &**expectation
                && let Kind::Of(aspect) = kind
                && let Some(outcome) =
                    self.conclude_on_aspect(aspect, written, entity, snapshot.context(), accepted_ms)?
            {
                return Ok(outcome);
            }
            if *kind != Kind::NeverRenamed && was_last_updated_before(entity, accepted_ms) {
                return Ok(Outcome::Missing);
            }
        }
        self.conclude_on_histories(open, current, snapshot.context(), accepted_ms)
    }

    /// `None` if only the histories of all entities that have had the name can decide.
    fn conclude_on_aspect(
        &mut self,
        aspect: &Aspect,
        written: &Written,
        entity: &Entity,
        context: CompareContext<'_>,
        accepted_ms: i64,
    ) -> Result<Option<Outcome>, Error> {
        let guid = entity.guid.as_deref().unwrap_or_default();
        Ok(match aspect {
            Aspect::Attribute(name) if written.entity.hint(name) == Some(Hint::Source) => {
                let has_text = entity.attributes.get(name).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
                // With this hint, the shipper leaves the catalog's text alone unless the audits show that the event's
                // user wrote it. So a text by anyone else explains the mismatch.
                let has_yielded =
                    has_text && self.catalog.latest_audits(entity)?.writer_of(entity, name) != Some(&written.user);
                has_yielded.then_some(Outcome::Explained)
            }
            Aspect::Attribute(_) => None,
            Aspect::Tag(_) | Aspect::Label(_) => {
                let audits = self.catalog.audits_since(guid, accepted_ms)?;
                Some(conclude_on_tag(&audits, aspect, accepted_ms))
            }
            Aspect::CustomAttributes => {
                let audits = self.catalog.audits_since(guid, accepted_ms)?;
                let shows_them = |state: &Entity| Some(has_custom_attributes(state, written));
                Some(conclude_on_audits(entity, &audits, shows_them, accepted_ms))
            }
            Aspect::Links(change) => {
                Some(self.conclude_on_links(&change.attribute, written, entity, context, accepted_ms)?)
            }
        })
    }

    fn conclude_on_histories(
        &mut self,
        open: &Unexplained,
        current: Option<&Entity>,
        context: CompareContext<'_>,
        accepted_ms: i64,
    ) -> Result<Outcome, Error> {
        let expectation = &*open.mismatch.expectation;
        let sent = attributes_to_look_for(open);
        let question = Question { target: expectation.target(), sent: &sent, context, since_ms: accepted_ms };
        let mut seen = BTreeSet::new();
        let mut is_complete = true;
        for among in [Among::Active, Among::Deleted, Among::Renamed] {
            let holders = self.holders.find(self.catalog, among, question.target, current, accepted_ms)?;
            is_complete &= holders.is_complete;
            for guid in holders.guids {
                let is_new = seen.insert(guid.clone());
                if !is_new {
                    continue;
                }
                let Some(history) = self.history(&guid, current, &question)? else { return Ok(Outcome::Changed) };
                if let Some(outcome) = conclude_on_history(&history, expectation) {
                    return Ok(outcome);
                }
                is_complete &= history.is_complete;
            }
        }
        if !is_complete {
            return Ok(Outcome::Unknown("the catalog differs, and audits and search do not show why".into()));
        }
        // A delete of what is not there leaves no trace.
        let may_be_newer = !current.is_some_and(|entity| was_created_before(entity, accepted_ms));
        if matches!(expectation, Expectation::Deleted(_)) && may_be_newer {
            let why = "a deleted name is in use, by an entity that may be newer than the delete";
            return Ok(Outcome::Unknown(why.into()));
        }
        Ok(Outcome::Missing)
    }

    /// `None` if the entity has taken the name since `current` was read.
    fn history(
        &mut self,
        guid: &str,
        current: Option<&Entity>,
        question: &Question<'_>,
    ) -> Result<Option<History>, Error> {
        let Stored::Entity(entity) = self.catalog.read_by_guid(guid, Depth::Bare)? else {
            return Ok(Some(History::default()));
        };
        let has_name = !is_deleted(&entity) && entity.qualified_name() == Some(question.target.key());
        if has_name && current.is_none_or(|current| current.guid != entity.guid) {
            return Ok(None);
        }
        if was_last_updated_before(&entity, question.since_ms) {
            return Ok(Some(History { is_complete: true, ..History::default() }));
        }
        let audits = self.catalog.audits_since(guid, question.since_ms)?;
        Ok(Some(History::of(&entity, &audits, question)))
    }
}

pub fn was_created_before(entity: &Entity, limit_ms: i64) -> bool {
    time_ms(entity, "createTime").is_some_and(|created_ms| created_ms < limit_ms)
}

pub fn was_last_updated_before(entity: &Entity, limit_ms: i64) -> bool {
    time_ms(entity, "updateTime").is_some_and(|updated_ms| updated_ms < limit_ms)
}

/// The event's attributes that a history must show, if Atlas applied the event.
fn attributes_to_look_for(open: &Unexplained) -> Entity {
    let mut sent = Entity::default();
    if let Expectation::Written(written) = &*open.mismatch.expectation {
        sent.attributes = written.entity.attributes.clone();
        let is_in_question = |name: &str| open.mismatch.kind == Kind::Of(Aspect::Attribute(name.into()));
        // For an attribute with a hint, the shipper may have kept the catalog's value instead.
        let may_have_yielded = |name: &str| written.entity.hint(name).is_some() && !is_in_question(name);
        sent.attributes.retain(|name, _| !open.overwritten.contains(name) && !may_have_yielded(name));
    }
    sent
}

/// `None` if this history shows no trace of the event.
fn conclude_on_history(history: &History, expectation: &Expectation) -> Option<Outcome> {
    if !matches!(expectation, Expectation::Written(_)) {
        return history.lost_name.then_some(Outcome::WasApplied);
    }
    if history.gained_values {
        return Some(Outcome::WasApplied);
    }
    history.had_values.then_some(Outcome::Explained)
}

fn conclude_on_tag(audits: &Audits, tag: &Aspect, accepted_ms: i64) -> Outcome {
    let was_removed = audits.events.iter().any(|audit| removes_tag(&audit.event, tag) && audit.is_since(accepted_ms));
    if was_removed { Outcome::Explained } else { Outcome::Missing }
}

/// The details are `Deleted classification: NAME`, or `Deleted labels: NAME NAME`.
fn removes_tag(audit: &AuditEvent, tag: &Aspect) -> bool {
    let Some((_, names)) = audit.details.split_once(": ") else { return false };
    match tag {
        Aspect::Tag(name) => audit.action == "CLASSIFICATION_DELETE" && names == name,
        Aspect::Label(name) => audit.action == "LABEL_DELETE" && names.split_whitespace().any(|label| label == name),
        _ => false,
    }
}

/// `shows` says whether an audited state is as the event wants it, or `None` if that state does not tell. Only the
/// states that the entity has had since the event was accepted count.
pub fn conclude_on_audits(
    entity: &Entity,
    audits: &Audits,
    shows: impl Fn(&Entity) -> Option<bool>,
    accepted_ms: i64,
) -> Outcome {
    let mut has_seen_any = false;
    // Newest first. The `break` comes last, since an earlier write gives the state at the time of acceptance.
    for (audit, state) in audits.writes().rev() {
        match shows(state) {
            Some(true) => return Outcome::Explained,
            Some(false) => has_seen_any = true,
            None => continue,
        }
        if !audit.is_since(accepted_ms) {
            break;
        }
    }
    if has_seen_any || was_last_updated_before(entity, accepted_ms) {
        Outcome::Missing
    } else {
        Outcome::Unknown("the catalog differs, and audits do not show why".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_removal_of_the_same_tag_explains_its_absence() {
        let tag = Aspect::Tag("PII".into());
        let label = Aspect::Label("PII".into());
        for (lost, action, details, expected) in [
            (&tag, "CLASSIFICATION_DELETE", "Deleted classification: PII", true),
            (&tag, "CLASSIFICATION_DELETE", "Deleted classification: PII_Strict", false),
            (&tag, "LABEL_DELETE", "Deleted labels: PII", false),
            (&label, "LABEL_DELETE", "Deleted labels: gold PII", true),
            (&label, "LABEL_DELETE", "Deleted labels: noPII", false),
            (&label, "LABEL_ADD", "Added labels: PII", false),
        ] {
            let audit = format!(r#"{{"action":"{action}","details":"{details}"}}"#).parse().unwrap();
            assert_eq!(removes_tag(&audit, lost), expected, "{details}");
        }
    }
}
