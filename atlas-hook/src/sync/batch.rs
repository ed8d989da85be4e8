//! Sending a few seconds of Atlas's work, and reading it back.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use atlas_model::Entity;
use atlas_model::internal::plan::{Aspect, Certainty, CompareContext, Target, difference};

use super::messages::messages_for;
use super::plan::Plan;
use super::session::{Halt, Session};
use crate::catalog::{Stored, is_shell, time_ms};

/// Other senders' events wait behind a batch for about so long.
const TARGET_TIME: Duration = Duration::from_millis(2500);
const FIRST_ENTITIES: usize = 100;
const MIN_ENTITIES: usize = 10;
const MAX_ENTITIES: usize = 5000;
/// A batch has at most so many times the entities of the last one, since the next tables may cost more for each entity.
const MAX_GROWTH: usize = 3;
/// A batch that has not shown by then is left to confirming, which can tell a loss from a delay.
const LONGEST_POLLING: Duration = Duration::from_secs(10);
/// Between its limits, the gap between two polls is this part of the time that has gone by.
const POLL_GAP_DIVISOR: u32 = 20;
const MIN_POLL_GAP: Duration = Duration::from_millis(10);
const MAX_POLL_GAP: Duration = Duration::from_millis(60);
/// A batch counts as having taken at least so long, which rules out a division by zero.
const MIN_BATCH_SECS: f64 = 0.001;

/// How many entities a batch may have, from how long the last one took.
pub struct Pace {
    pub entities: usize,
}

/// What became of one plan.
pub enum Outcome {
    /// With the table's guid, and the last change of what was read back.
    Applied { guid: String, modified_ms: i64 },
    /// It was applied, and changed again before it was read back.
    Overtaken,
    /// It may have been dropped in an outage, and has to be made again.
    Late,
    /// With the reason.
    Failed(String),
}

impl Pace {
    pub fn new() -> Self {
        Self { entities: FIRST_ENTITIES }
    }

    /// A plan for a stale table has only its delete.
    pub fn apply(&mut self, session: &mut Session<'_>, plans: &[&Plan]) -> Result<Vec<Outcome>, Halt> {
        let start = Instant::now();
        let sent = session.send(&messages_for(plans.iter().copied(), &session.user))?;
        if sent.is_late {
            return Ok(plans.iter().map(|_| Outcome::Late).collect());
        }
        if !sent.has_dead_letters {
            wait_for_end(session, plans, start)?;
        }
        let mut outcomes = read_back(session, plans)?;
        if outcomes.iter().any(Option::is_none) {
            let failure = session.confirm(&sent)?;
            outcomes = read_back(session, plans)?;
            for outcome in &mut outcomes {
                outcome.get_or_insert_with(|| failure.clone().map_or(Outcome::Overtaken, Outcome::Failed));
            }
        }
        self.adjust(plans.iter().map(|plan| plan.entities()).sum(), start.elapsed());
        Ok(outcomes.into_iter().flatten().collect())
    }

    fn adjust(&mut self, entities: usize, time: Duration) {
        let fitting = entities as f64 * TARGET_TIME.as_secs_f64() / time.as_secs_f64().max(MIN_BATCH_SECS);
        self.entities = (fitting as usize).min(entities * MAX_GROWTH).clamp(MIN_ENTITIES, MAX_ENTITIES);
    }
}

/// Polls until the catalog shows the last thing that was sent, or until [`LONGEST_POLLING`] after `start`.
fn wait_for_end(session: &mut Session<'_>, plans: &[&Plan], start: Instant) -> Result<(), Halt> {
    // Deletes go last.
    let Some(last) = plans.iter().rfind(|plan| !plan.deletes.is_empty()).or(plans.last()) else { return Ok(()) };
    while start.elapsed() < LONGEST_POLLING && !shows_end_of(session, last)? {
        let gap = (start.elapsed() / POLL_GAP_DIVISOR).clamp(MIN_POLL_GAP, MAX_POLL_GAP);
        session.pause_until(Instant::now() + gap, "Atlas has yet to apply what was sent")?;
    }
    Ok(())
}

/// Atlas stops at the first entity of a message that fails, so a new table's last stands for the others.
fn entities_to_check(plan: &Plan) -> impl DoubleEndedIterator<Item = &Entity> {
    let is_checked = |place: usize| !plan.is_new || place == 0 || place + 1 == plan.upserts.len();
    plan.upserts.iter().enumerate().filter(move |(place, _)| is_checked(*place)).map(|(_, entity)| entity)
}

fn shows_end_of(session: &mut Session<'_>, plan: &Plan) -> Result<bool, Halt> {
    if let Some(deleted) = plan.deletes.last() {
        let found = session.read_bare(std::slice::from_ref(deleted))?;
        return Ok(found.get(deleted).and_then(Stored::entity).is_none());
    }
    let Some(wanted) = entities_to_check(plan).next_back() else { return Ok(true) };
    let Some(target) = Target::of_entity(wanted) else { return Ok(true) };
    let found = session.read_bare(std::slice::from_ref(&target))?;
    Ok(found.get(&target).and_then(Stored::entity).is_some_and(|stored| shows(stored, wanted, plan)))
}

/// `None` for a plan that the catalog does not show.
fn read_back(session: &mut Session<'_>, plans: &[&Plan]) -> Result<Vec<Option<Outcome>>, Halt> {
    let mut targets = Vec::new();
    for plan in plans {
        targets.extend(entities_to_check(plan).filter_map(Target::of_entity));
        targets.extend(plan.deletes.iter().cloned());
    }
    let found = session.read_bare(&targets)?;
    Ok(plans.iter().map(|plan| outcome_if_shown(plan, &found)).collect())
}

fn outcome_if_shown(plan: &Plan, found: &HashMap<Target, Stored>) -> Option<Outcome> {
    let are_deletes_done = plan.deletes.iter().all(|target| matches!(found.get(target), Some(Stored::Absent)));
    if !are_deletes_done {
        return None;
    }
    let mut guid = plan.guid.clone();
    let mut modified_ms = plan.modified_ms;
    for wanted in entities_to_check(plan) {
        let stored = found.get(&Target::of_entity(wanted)?)?.entity()?;
        if !shows(stored, wanted, plan) {
            return None;
        }
        modified_ms = modified_ms.max(time_ms(stored, "updateTime")?);
        if guid.is_empty() {
            guid = stored.guid.clone()?;
        }
    }
    Some(Outcome::Applied { guid, modified_ms })
}

/// `stored` was read without links. A change that only links or the types could show is known by the entity's newer time.
fn shows(stored: &Entity, wanted: &Entity, plan: &Plan) -> bool {
    let differs = difference(wanted, stored, CompareContext::default())
        .iter()
        .any(|found| found.certainty == Certainty::Sure && !matches!(found.aspect, Aspect::Links(_)));
    let was_written = time_ms(stored, "updateTime") > Some(plan.modified_ms);
    !differs && !is_shell(stored) && was_written
}
