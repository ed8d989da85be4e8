//! The evidence on links that differ from an event's. A link also changes when the entity at its far end does.

use std::collections::BTreeSet;

use atlas_model::Entity;
use atlas_model::internal::plan::{
    Aspect, Certainty, CompareContext, LinkChange, StoredLink, Target, Written, difference,
};

use super::evidence::{Investigator, Outcome, conclude_on_audits, was_created_before, was_last_updated_before};
use super::holders::Among;
use crate::Error;
use crate::catalog::{Depth, Stored, is_deleted};

/// With more links than this, their far ends are not read.
const MAX_LINKS: usize = 1000;

impl Investigator<'_> {
    /// The event may have written an entity that has lost the name since, so those are examined too.
    pub(super) fn conclude_on_links(
        &mut self,
        attribute: &str,
        written: &Written,
        current: &Entity,
        context: CompareContext<'_>,
        accepted_ms: i64,
    ) -> Result<Outcome, Error> {
        let mut sent = Entity::default();
        let given = written.entity.relationship_attributes.get(attribute).or(written.entity.attributes.get(attribute));
        sent.relationship_attributes.insert(attribute.into(), given.cloned().unwrap_or_default());
        let mut outcome = self.conclude_on_links_of(current, &sent, context, accepted_ms)?;
        if !matches!(outcome, Outcome::Missing) || was_last_updated_before(current, accepted_ms) {
            return Ok(outcome);
        }
        for among in [Among::Deleted, Among::Renamed] {
            let holders = self.holders.find(self.catalog, among, &written.target, Some(current), accepted_ms)?;
            if !holders.is_complete {
                outcome = Outcome::Unknown("a link differs, and audits and search do not show why".into());
            }
            for guid in holders.guids.iter().filter(|guid| current.guid.as_ref() != Some(guid)) {
                let Stored::Entity(former) = self.catalog.read_by_guid(guid, Depth::Links)? else { continue };
                match self.conclude_on_links_of(&former, &sent, context, accepted_ms)? {
                    Outcome::Missing => {}
                    unknown @ Outcome::Unknown(_) => outcome = unknown,
                    settled => return Ok(settled),
                }
            }
        }
        Ok(outcome)
    }

    /// A difference is explained if the links have been as the event says, or if all that differs was done later, at the
    /// far ends. `sent` has only the one attribute.
    fn conclude_on_links_of(
        &mut self,
        entity: &Entity,
        sent: &Entity,
        context: CompareContext<'_>,
        accepted_ms: i64,
    ) -> Result<Outcome, Error> {
        let change = difference(sent, entity, context).into_iter().find_map(|found| match found.aspect {
            Aspect::Links(change) if found.certainty != Certainty::Converted => Some(change),
            _ => None,
        });
        let Some(change) = change else { return Ok(Outcome::Explained) };
        let attribute = &change.attribute;
        let links = StoredLink::all(entity, attribute, context).unwrap_or_default();
        if links.len() <= MAX_LINKS && self.were_changed_at_far_ends(&change, &links, accepted_ms)? {
            return Ok(Outcome::Explained);
        }
        let mut names = context.names.cloned().unwrap_or_default();
        names.extend(links.iter().filter_map(|link| Some((link.guid?.into(), link.name?.into()))));
        let context = CompareContext { names: Some(&names), ..context };
        let audits = self.catalog.audits_since(entity.guid.as_deref().unwrap_or_default(), accepted_ms)?;
        Ok(conclude_on_audits(entity, &audits, |state| has_sent_links(state, sent, attribute, context), accepted_ms))
    }

    /// Whether each surplus target was made after the event, and each lacking one is linked to, but was deleted or renamed
    /// since.
    fn were_changed_at_far_ends(
        &mut self,
        change: &LinkChange,
        links: &[StoredLink<'_>],
        accepted_ms: i64,
    ) -> Result<bool, Error> {
        let mut lacking: BTreeSet<_> = change.lacking.iter().map(Target::key).collect();
        for link in links {
            let is_surplus = link.is_active && change.surplus.contains(&link.target());
            let may_be_lacking = !link.is_active && !lacking.is_empty();
            if !is_surplus && !may_be_lacking {
                continue;
            }
            let Some(guid) = link.guid else { continue };
            let Stored::Entity(far_end) = self.catalog.read_by_guid(guid, Depth::Bare)? else { return Ok(false) };
            let mut was_lacking = false;
            // A link may come without its name, and then only looks like a surplus one.
            if link.is_active
                && let Some(name) = far_end.qualified_name()
            {
                was_lacking = lacking.remove(name);
            }
            let may_have_changed = !was_last_updated_before(&far_end, accepted_ms);
            if may_have_changed && (link.is_active || is_deleted(&far_end)) && !lacking.is_empty() {
                let audits = self.catalog.audits_since(guid, accepted_ms)?;
                for name in audits.names().chain(far_end.qualified_name()).chain([guid]) {
                    was_lacking |= lacking.remove(name);
                }
            }
            if is_surplus && !was_lacking && was_created_before(&far_end, accepted_ms) {
                return Ok(false);
            }
        }
        Ok(lacking.is_empty())
    }
}

/// `None` if this audited state does not tell.
fn has_sent_links(state: &Entity, sent: &Entity, attribute: &str, context: CompareContext<'_>) -> Option<bool> {
    let audited = StoredLink::all(state, attribute, context)?;
    if difference(sent, state, context).iter().all(|found| found.certainty == Certainty::Converted) {
        return Some(true);
    }
    // Links with no names may be the event's.
    let are_all_named = audited.iter().all(|link| link.name.is_some());
    are_all_named.then_some(false)
}
