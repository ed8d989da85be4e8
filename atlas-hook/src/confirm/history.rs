//! What one entity has gone through since an event was accepted.

use atlas_model::internal::plan::{Aspect, Certainty, CompareContext, Target, difference};
use atlas_model::{Entity, Value};

use crate::catalog::{Audits, is_deleted, is_shell};

const NAME: &str = "qualifiedName";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Whether it had the event's name and values at some time.
    pub had_values: bool,
    /// Whether it came by them after the event was accepted. Only that shows the event's work.
    pub gained_values: bool,
    /// Whether it lost the name, to a delete or a rename.
    pub lost_name: bool,
    /// Whether the audits would have shown either.
    pub is_complete: bool,
}

/// What to look for.
pub struct Question<'q> {
    pub target: &'q Target,
    /// With only the attributes that count.
    pub sent: &'q Entity,
    pub context: CompareContext<'q>,
    /// On the server's clock.
    pub since_ms: i64,
}

impl History {
    /// An audit may have the whole entity or only its changes, so they are laid over each other.
    pub fn of(entity: &Entity, audits: &Audits, question: &Question<'_>) -> Self {
        let was_deleted_by_name = is_deleted(entity) && question.has_name(entity);
        let mut history = Self {
            had_values: was_deleted_by_name && !is_shell(entity) && question.has_values(entity),
            lost_name: was_deleted_by_name,
            ..Self::default()
        };
        let mut state = state_before(entity, audits);
        let mut was_named = false;
        let mut had_values = false;
        for (audit, written) in audits.writes() {
            // Audits leave out what is null, so a value that was cleared shows only by its absence.
            let cleared = question.sent.attributes.iter().filter(|(_, value)| **value == Value::Null);
            state.attributes.extend(cleared.map(|(name, _)| (name.clone(), Value::Null)));
            state.attributes.extend(written.attributes.clone());
            let is_named = question.has_name(&state);
            let has_values = is_named && !is_shell(written) && question.has_values(&state);
            if audit.is_since(question.since_ms) {
                history.had_values |= had_values || has_values;
                history.gained_values |= has_values && !had_values;
                history.lost_name |= was_named && !is_named;
            }
            was_named = is_named;
            had_values = has_values;
        }
        history.is_complete =
            audits.reach_back_to(question.since_ms) && audits.show_every_name() && question.is_faithful(&state, entity);
        history
    }
}

impl Question<'_> {
    fn has_name(&self, entity: &Entity) -> bool {
        match self.target {
            Target::Name { name, .. } => entity.qualified_name() == Some(name),
            Target::Guid(_) => true,
        }
    }

    fn has_values(&self, entity: &Entity) -> bool {
        sure_differences(self.sent, entity, self.context).is_empty()
    }

    /// Whether the audits add up to the entity as it is.
    /// A server can be set to leave attributes out of its audits, and it leaves all out of a large one.
    fn is_faithful(&self, last_state: &Entity, entity: &Entity) -> bool {
        let mut present = Entity::default();
        present.attributes = entity.attributes.clone();
        let is_in_question = |name: &String| name == NAME || self.sent.attributes.contains_key(name);
        present.attributes.retain(|name, value| *value != Value::Null && is_in_question(name));
        sure_differences(&present, last_state, self.context).is_empty()
    }
}

/// The entity before its first audit. Every attribute is null, but for a name that no audit has changed.
fn state_before(entity: &Entity, audits: &Audits) -> Entity {
    let mut state = Entity::new(&entity.type_name);
    state.attributes = entity.attributes.keys().map(|name| (name.clone(), Value::Null)).collect();
    if audits.names().next().is_none() {
        state.attributes.insert(NAME.into(), entity.qualified_name().into());
    }
    state
}

fn sure_differences(wanted: &Entity, stored: &Entity, context: CompareContext<'_>) -> Vec<Aspect> {
    let sure = difference(wanted, stored, context).into_iter().filter(|found| found.certainty == Certainty::Sure);
    sure.map(|found| found.aspect).filter(|aspect| matches!(aspect, Aspect::Attribute(_))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each audit is its action and its attributes, a millisecond after the last. The event was accepted at 2.
    fn history(audits: &[(&str, &str)], is_whole: bool) -> History {
        let entity = |attributes: &str| format!(r#"{{"typeName":"t","attributes":{{{attributes}}}}}"#);
        let audit = |(time, (action, attributes)): (usize, &(&str, &str))| {
            let event = format!(r#"{{"timestamp":{time},"action":"ENTITY_{action}","entity":{}}}"#, entity(attributes));
            crate::catalog::Audit::new(event.parse().unwrap())
        };
        let audits = Audits { events: audits.iter().enumerate().map(audit).collect(), is_whole };
        let sent = entity(r#""qualifiedName":"a","owner":"us""#).parse().unwrap();
        let question =
            Question { target: &Target::named("t", "a"), sent: &sent, context: CompareContext::default(), since_ms: 2 };
        History::of(&entity(r#""qualifiedName":"a","owner":"them""#).parse().unwrap(), &audits, &question)
    }

    const OURS: (&str, &str) = ("UPDATE", r#""owner":"us""#);
    const THEIRS: (&str, &str) = ("UPDATE", r#""owner":"them""#);
    const OTHER: (&str, &str) = ("UPDATE", r#""comment":"x""#);

    #[test]
    fn differential_audits_that_never_name_the_entity_are_of_its_present_name() {
        assert!(history(&[OTHER, OTHER, OURS, THEIRS], false).had_values);
    }

    #[test]
    fn a_part_of_differential_audits_proves_no_loss() {
        assert_eq!(history(&[OTHER, OTHER, THEIRS], false), History::default());
    }

    #[test]
    fn all_audits_of_a_filled_shell_prove_a_loss() {
        assert_eq!(history(&[OTHER, OTHER, THEIRS], true), History { is_complete: true, ..History::default() });
    }
}
