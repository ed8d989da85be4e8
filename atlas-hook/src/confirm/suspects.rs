//! Events that the catalog does not show, and the later events of the queue that explain why.

use std::collections::{HashMap, HashSet};

use atlas_model::internal::plan::{Aspect, Expectation, LinkChange, Target, Written};

use super::mismatch::{Kind, Mismatch};
use crate::queue::Delivery;

pub struct Suspect {
    pub delivery: Delivery,
    /// False if Atlas may not have come to it yet.
    pub is_handled: bool,
    /// Those that were explained are `None`.
    pub open: Vec<Option<Unexplained>>,
}

pub struct Unexplained {
    pub mismatch: Mismatch,
    /// The attributes to which a later event of the queue gives other values. Compaction may never have sent the first ones.
    pub overwritten: HashSet<String>,
}

#[derive(Default)]
pub struct Suspects {
    pub list: Vec<Suspect>,
    /// The mismatches that an event about this name could explain.
    by_name: HashMap<String, Vec<MismatchIndex>>,
    unexplained: usize,
    /// Roughly, of the JSON that they hold on to.
    pub bytes: usize,
}

struct MismatchIndex {
    /// In [`Suspects::list`].
    suspect: usize,
    /// In [`Suspect::open`].
    mismatch: usize,
}

impl Suspects {
    pub fn add(&mut self, delivery: Delivery, is_handled: bool, mismatches: Vec<Mismatch>, bytes: usize) {
        for (number, mismatch) in mismatches.iter().enumerate() {
            for target in targets_involved(mismatch) {
                let index = MismatchIndex { suspect: self.list.len(), mismatch: number };
                self.by_name.entry(target.key().into()).or_default().push(index);
            }
        }
        self.unexplained += mismatches.len();
        self.bytes += bytes;
        let open = mismatches.into_iter().map(|mismatch| Some(Unexplained { mismatch, overwritten: HashSet::new() }));
        self.list.push(Suspect { delivery, is_handled, open: open.collect() });
    }

    pub fn are_all_explained(&self) -> bool {
        self.unexplained == 0
    }

    /// Takes in what the event at this index of the journal expects.
    pub fn explain_with(&mut self, index: u64, later: &Expectation) {
        let mut names = vec![later.target().key()];
        match later {
            Expectation::Renamed { to, .. } => names.push(to.key()),
            Expectation::Written(written) => names.extend(single_links(written).map(|(_, name)| name)),
            _ => {}
        }
        for name in names {
            let Some(indexes) = self.by_name.get_mut(name) else { continue };
            // Only the indexes of mismatches that are still unexplained stay.
            indexes.retain(|at| {
                let suspect = &mut self.list[at.suspect];
                let slot = &mut suspect.open[at.mismatch];
                let Some(open) = slot else { return false };
                if suspect.delivery.index >= index {
                    return true;
                }
                let is_explained = open.explain_with(later);
                if is_explained {
                    *slot = None;
                    self.unexplained -= 1;
                }
                !is_explained
            });
        }
    }
}

impl Unexplained {
    /// Takes in a later event's expectation. Says whether nothing is left to explain.
    fn explain_with(&mut self, later: &Expectation) -> bool {
        self.note_overwritten_by(later);
        if is_explained_by(&self.mismatch, later) {
            return true;
        }
        self.explain_links_with(later)
    }

    /// Takes out the links that `later` has changed at their far ends. Says whether none is left.
    fn explain_links_with(&mut self, later: &Expectation) -> bool {
        let Mismatch { expectation, kind: Kind::Of(Aspect::Links(change)), expected, found, .. } = &mut self.mismatch
        else {
            return false;
        };
        let is_later_target = |target: &Target| target.key() == later.target().key();
        match later {
            Expectation::Deleted(_) => change.lacking.retain(|target| !is_later_target(target)),
            Expectation::Renamed { to, .. } => {
                // The link may have come without a name.
                let unnamed = change.surplus.iter().position(|target| matches!(target, Target::Guid(_)));
                if let Some(place) = unnamed
                    && change.lacking.iter().any(is_later_target)
                {
                    change.surplus.remove(place);
                }
                change.lacking.retain(|target| !is_later_target(target));
                change.surplus.retain(|target| target.key() != to.key());
            }
            Expectation::Written(written) => {
                let adds_itself = written.links_to(expectation.target());
                change.surplus.retain(|target| !(adds_itself && is_later_target(target)));
                // The far end may allow only one such link.
                for (_, name) in single_links(written).filter(|(link, _)| *link == change.attribute) {
                    change.lacking.retain(|target| target.key() != name);
                }
            }
            Expectation::Exists(_) => {}
        }
        let text = change.describe();
        *expected = text.expected;
        *found = text.found;
        change.targets().next().is_none()
    }

    fn note_overwritten_by(&mut self, later: &Expectation) {
        let Expectation::Written(own) = &*self.mismatch.expectation else { return };
        let Expectation::Written(later) = later else { return };
        if own.target == later.target {
            let changed = later.entity.attributes.keys().filter(|name| changes_attribute(own, later, name));
            self.overwritten.extend(changed.cloned());
        }
    }
}

fn targets_involved(mismatch: &Mismatch) -> Vec<&Target> {
    let mut targets = vec![mismatch.expectation.target()];
    match &*mismatch.expectation {
        Expectation::Written(written) => targets.extend(&written.owners),
        Expectation::Renamed { to, .. } if mismatch.kind == Kind::NeverRenamed => targets.push(to),
        _ => {}
    }
    if let Kind::Of(Aspect::Links(change)) = &mismatch.kind {
        targets.extend(change.targets());
    }
    targets
}

/// `later` is about one of the mismatch's targets, or links to one.
fn is_explained_by(mismatch: &Mismatch, later: &Expectation) -> bool {
    let name = mismatch.expectation.target().key();
    let is_about_it = later.target().key() == name;
    let takes_its_name = matches!(later, Expectation::Renamed { to, .. } if to.key() == name);
    match (&*mismatch.expectation, later) {
        (Expectation::Exists(_), _) | (_, Expectation::Exists(_)) => false,
        (Expectation::Written(own), Expectation::Written(later)) => is_undone_by_write(own, &mismatch.kind, later),
        (Expectation::Written(own), Expectation::Deleted(deleted)) => {
            is_about_it || own.owners.iter().any(|owner| owner.key() == deleted.key())
        }
        (Expectation::Written(_), Expectation::Renamed { .. }) => {
            is_about_it || (takes_its_name && mismatch.kind != Kind::Existence)
        }
        // The entity that has the new name is another by now.
        (Expectation::Renamed { to, .. }, _) if mismatch.kind == Kind::NeverRenamed => {
            !matches!(later, Expectation::Written(_)) && later.target().key() == to.key()
        }
        (_, Expectation::Written(_)) => is_about_it && !mismatch.is_older,
        _ => takes_its_name,
    }
}

fn is_undone_by_write(own: &Written, kind: &Kind, later: &Written) -> bool {
    let is_about = |target: &Target| target.key() == later.target.key();
    let children = [&own.target].into_iter().chain(&own.owners);
    let is_left_out = children.zip(&own.owners).any(|(child, owner)| is_about(owner) && !later.links_to(child));
    if is_left_out && later.lists_children() {
        return true;
    }
    match kind {
        Kind::Of(Aspect::Links(change)) => is_about(&own.target) && changes_links(own, change, later),
        // A later event with the same value would be missing too.
        Kind::Of(Aspect::Attribute(name)) => is_about(&own.target) && changes_attribute(own, later, name),
        Kind::Of(Aspect::CustomAttributes) => {
            let given = &later.entity.custom_attributes;
            is_about(&own.target) && given.is_some() && *given != own.entity.custom_attributes
        }
        _ => false,
    }
}

fn changes_attribute(own: &Written, later: &Written, name: &str) -> bool {
    let values = own.entity.attributes.get(name).zip(later.entity.attributes.get(name));
    values.is_some_and(|(own, later)| own != later)
}

fn changes_links(own: &Written, change: &LinkChange, later: &Written) -> bool {
    let links = |written: &Written| {
        let entity = &written.entity;
        entity.relationship_attributes.get(&change.attribute).or(entity.attributes.get(&change.attribute)).cloned()
    };
    links(later).is_some() && links(later) != links(own)
}

/// The links that are no lists, each with its target's name.
fn single_links(written: &Written) -> impl Iterator<Item = (&str, &str)> {
    let links = written.entity.relationship_attributes.iter();
    links.filter_map(|(attribute, value)| Some((attribute.as_str(), value.qualified_name()?)))
}
