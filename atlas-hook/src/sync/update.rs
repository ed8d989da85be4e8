//! Bringing the listed tables up to date, a batch at a time.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use atlas_model::internal::plan::Target;

use super::Options;
use super::batch::{Outcome, Pace};
use super::listing::Listing;
use super::memory::{Memory, Seen};
use super::plan::{Plan, Question, Reading, Rules};
use super::report::{CHANGED_IN_CATALOG, Change, Report};
use super::session::{Halt, Session};
use super::source::Again;
use super::stale::Stale;
use super::survey::{SEARCH_LAG, Survey, names_freed_since};
use crate::catalog::Stored;

/// So many entities are read in one go.
const READ_ENTITIES: usize = 500;
/// A plan is sent before it is older than this, however few have come together.
const MAX_PLAN_AGE: Duration = Duration::from_secs(2);
const CHANGED_IN_SOURCE: &str = "the source has changed it since it was listed";

/// The plan for the table at this place in the listing.
struct Planned {
    place: usize,
    plan: Plan,
}

/// Times are on the server's clock.
pub struct Update<'r, 's> {
    session: &'r mut Session<'s>,
    listing: &'r Listing,
    survey: &'r Survey,
    memory: &'r mut Memory,
    report: &'r mut Report,
    is_dry_run: bool,
    rules: Rules,
    /// The names that were freed since the start.
    freed: HashSet<Target>,
    /// The listed ones that this sync has made for another's sake, as for a foreign key.
    made: HashSet<Target>,
    /// Those that it has linked to.
    touched: HashSet<Target>,
    /// The first and the last time at which it has created a table.
    pub creations_ms: Option<(i64, i64)>,
    /// The places in the listing of those that are still to be compared.
    left: VecDeque<usize>,
    /// Those that have failed in a batch. One bad table fails a whole message, so each is tried again by itself.
    suspects: VecDeque<usize>,
    pace: Pace,
}

impl<'r, 's> Update<'r, 's> {
    pub fn new(
        session: &'r mut Session<'s>,
        listing: &'r Listing,
        survey: &'r Survey,
        memory: &'r mut Memory,
        report: &'r mut Report,
        options: &Options,
    ) -> Self {
        let settings = session.emit_settings.clone();
        Self {
            rules: Rules { own_user: session.user_in_atlas.clone(), deletes: options.delete, settings },
            session,
            listing,
            survey,
            memory,
            report,
            is_dry_run: options.dry_run,
            freed: HashSet::new(),
            made: HashSet::new(),
            touched: HashSet::new(),
            creations_ms: None,
            left: VecDeque::new(),
            suspects: VecDeque::new(),
            pace: Pace::new(),
        }
    }

    pub fn run(&mut self) -> Result<(), Halt> {
        self.choose_tables();
        self.find_freed_names()?;
        let total = self.unfinished();
        while self.unfinished() > 0 {
            let done = total.saturating_sub(self.unfinished());
            self.session.note_progress("syncing", done as u64, total as u64)?;
            let plans = self.next_plans()?;
            let safe = self.keep_safe_plans(plans)?;
            self.apply(safe)?;
        }
        Ok(())
    }

    fn unfinished(&self) -> usize {
        self.left.len() + self.suspects.len()
    }

    /// A table that is as the last sync has seen it needs no comparing.
    fn choose_tables(&mut self) {
        for (place, table) in self.listing.tables.iter().enumerate() {
            if self.memory.get(&table.target).is_some_and(|seen| seen.digests == table.digests) {
                self.report.add_unchanged(&table.target);
            } else {
                self.left.push_back(place);
            }
        }
    }

    /// A table that the catalog lacks may have been dropped or renamed since it was listed, and must not be made again then.
    fn find_freed_names(&mut self) -> Result<(), Halt> {
        let are_all_present = self.left.iter().all(|place| self.survey.is_present[*place]);
        if are_all_present {
            return Ok(());
        }
        self.session.pause_until(self.survey.taken_at + SEARCH_LAG, "it had yet to search the catalog")?;
        self.freed = self.session.read(|catalog| names_freed_since(catalog, self.listing, self.survey.start_ms))?;
        Ok(())
    }

    /// The plan of one table that has failed in a batch, or else the next batch.
    fn next_plans(&mut self) -> Result<Vec<Planned>, Halt> {
        let plans = match self.suspects.pop_front() {
            Some(place) => self.plan(vec![place])?,
            None => self.plan_batch()?,
        };
        if plans.is_empty() || self.is_dry_run {
            return Ok(plans);
        }
        let has_waited = self.session.wait_for_earlier_events()?;
        if !has_waited {
            return Ok(plans);
        }
        // The earlier events may have been about the same tables.
        self.plan(plans.into_iter().map(|planned| planned.place).collect())
    }

    /// Gives the plans that may be sent, and reports the others.
    fn keep_safe_plans(&mut self, plans: Vec<Planned>) -> Result<Vec<Planned>, Halt> {
        let mut safe = Vec::new();
        for planned in plans {
            match self.objection(planned.place, &planned.plan)? {
                Some((change, why)) => self.record(planned.place, change, vec![why]),
                None => safe.push(planned),
            }
        }
        Ok(safe)
    }

    /// Compares tables until their plans fill a batch.
    fn plan_batch(&mut self) -> Result<Vec<Planned>, Halt> {
        let start = Instant::now();
        let mut plans = Vec::new();
        let mut room = self.pace.entities;
        while room > 0 && !self.left.is_empty() && start.elapsed() < MAX_PLAN_AGE {
            let mut places = Vec::new();
            let mut entities = 0;
            while entities < room.min(READ_ENTITIES) {
                let Some(place) = self.left.pop_front() else { break };
                let own_entities = self.listing.tables[place].digests.values.len();
                entities += self.changed_entities(place).map_or(own_entities, |changed| changed.len().max(1));
                places.push(place);
            }
            for planned in self.plan(places)? {
                room = room.saturating_sub(planned.plan.entities());
                plans.push(planned);
            }
        }
        Ok(plans)
    }

    /// The places among a table's own entities of those that the source has changed, if nothing else has changed.
    fn changed_entities(&self, place: usize) -> Option<Vec<usize>> {
        let table = &self.listing.tables[place];
        let seen = self.memory.get(&table.target).filter(|seen| seen.digests.shape == table.digests.shape)?;
        let pairs = seen.digests.values.iter().zip(&table.digests.values).enumerate();
        Some(pairs.filter(|(_, (before, now))| before != now).map(|(place, _)| place).collect())
    }

    /// Gives the plans that have something to send, and reports the other tables.
    fn plan(&mut self, places: Vec<usize>) -> Result<Vec<Planned>, Halt> {
        let listing = self.listing;
        let only: Vec<_> = places.iter().map(|place| self.changed_entities(*place)).collect();
        let answers = self.session.read(|catalog| {
            let mut questions = Vec::new();
            for (place, only) in places.iter().zip(&only) {
                questions.push(Question { wanted: listing.tables[*place].unpack()?, only: only.clone() });
            }
            let mut reading = Reading::new(catalog, &self.rules, &questions)?;
            questions.into_iter().map(|question| reading.plan(question)).collect::<Result<Vec<_>, _>>()
        })?;
        let mut plans = Vec::new();
        for ((place, answer), only) in places.into_iter().zip(answers).zip(only) {
            let target = &listing.tables[place].target;
            // A comparison of only some entities relies on what the last sync has seen of the others.
            let seen_ms = if only.is_some() { self.memory.get(target).map(|seen| seen.modified_ms) } else { None };
            let is_as_seen = |plan: &Plan| seen_ms.is_none_or(|seen_ms| plan.modified_ms <= seen_ms);
            let Some(mut plan) = answer.filter(is_as_seen) else {
                // The catalog has changed it since the survey.
                self.memory.set(target, None);
                self.left.push_front(place);
                continue;
            };
            plan.modified_ms = plan.modified_ms.max(seen_ms.unwrap_or(0));
            if let Some(why) = plan.unreadable {
                self.record(place, Change::Failed, vec![why]);
            } else if plan.entities() > 0 {
                plans.push(Planned { place, plan });
            } else {
                self.report.add_unchanged(target);
                self.remember(place, &plan, plan.guid.clone(), plan.modified_ms);
                self.record_stale_children(plan.stale);
            }
        }
        Ok(plans)
    }

    /// Why the plan must not be sent: the listing may be older than what live events have told the catalog.
    fn objection(&mut self, place: usize, plan: &Plan) -> Result<Option<(Change, String)>, Halt> {
        let table = &self.listing.tables[place];
        let skipped = |why: &str| Some((Change::Skipped, why.to_owned()));
        if plan.newest_deleted_ms >= self.survey.listed_ms {
            return Ok(skipped(CHANGED_IN_CATALOG));
        }
        if let Some(why) = self.session.refusal_of(plan)? {
            return Ok(Some((Change::Failed, why)));
        }
        let is_as_listed = match self.session.source.read_again(table.target.type_name(), table.target.key())? {
            Again::Present(now) => self.session.pack(&now)?.is_some_and(|now| now.digests == table.digests),
            Again::Absent => false,
            Again::Unreadable(why) => return Ok(Some((Change::Failed, why))),
            Again::Unsupported if self.was_changed_by_others(place, plan) => return Ok(skipped(CHANGED_IN_CATALOG)),
            Again::Unsupported => true,
        };
        Ok(if is_as_listed { None } else { skipped(CHANGED_IN_SOURCE) })
    }

    fn was_changed_by_others(&self, place: usize, plan: &Plan) -> bool {
        let target = &self.listing.tables[place].target;
        if plan.is_new {
            return self.survey.is_present[place] || self.freed.contains(target);
        }
        plan.modified_ms >= self.survey.start_ms && !self.touched.contains(target)
    }

    fn apply(&mut self, plans: Vec<Planned>) -> Result<(), Halt> {
        if self.is_dry_run {
            for Planned { place, plan } in plans {
                self.record_sent(place, plan);
            }
            return Ok(());
        }
        if plans.is_empty() {
            return Ok(());
        }
        let to_send: Vec<_> = plans.iter().map(|planned| &planned.plan).collect();
        for plan in &to_send {
            self.note_side_effects(plan);
        }
        let outcomes = self.pace.apply(self.session, &to_send)?;
        let was_alone = plans.len() == 1;
        for (Planned { place, plan }, outcome) in plans.into_iter().zip(outcomes) {
            let target = &self.listing.tables[place].target;
            self.memory.set(target, None);
            if self.take_back_if_dropped(target, &plan)? {
                self.record(place, Change::Skipped, vec![CHANGED_IN_SOURCE.into()]);
                continue;
            }
            match outcome {
                Outcome::Applied { guid, modified_ms } => {
                    if plan.is_new {
                        let (first_ms, last_ms) = self.creations_ms.unwrap_or((modified_ms, modified_ms));
                        self.creations_ms = Some((first_ms.min(modified_ms), last_ms.max(modified_ms)));
                    }
                    self.remember(place, &plan, guid, modified_ms);
                    self.record_sent(place, plan);
                }
                Outcome::Overtaken => self.record_sent(place, plan),
                Outcome::Late => {
                    self.touched.insert(target.clone());
                    self.left.push_front(place);
                }
                Outcome::Failed(why) if was_alone => self.record(place, Change::Failed, vec![why]),
                Outcome::Failed(_) => {
                    self.touched.insert(target.clone());
                    self.suspects.push_back(place);
                }
            }
        }
        Ok(())
    }

    /// A drop may have reached Atlas just before the plan, which has then made the table again.
    fn take_back_if_dropped(&mut self, target: &Target, plan: &Plan) -> Result<bool, Halt> {
        let in_source = self.session.source.read_again(target.type_name(), target.key())?;
        if !matches!(in_source, Again::Absent) {
            return Ok(false);
        }
        let found = self.session.read_bare(std::slice::from_ref(target))?;
        // One that was there before is left to its own event, which may be a rename.
        let is_our_making =
            found.get(target).and_then(Stored::entity).is_some_and(|stored| stored.guid.as_ref() != Some(&plan.guid));
        if is_our_making {
            Pace::new().apply(self.session, &[&Plan::deleting(target)])?;
        }
        Ok(true)
    }

    /// A new link marks the entity at its far end as changed, and that is no live event's doing.
    fn note_side_effects(&mut self, plan: &Plan) {
        let is_listed = |target: &Target| self.listing.place_of(target).is_some();
        self.made.extend(plan.needed.iter().filter_map(Target::of_entity).filter(is_listed));
        let links = plan.upserts.iter().chain(&plan.needed).flat_map(|entity| entity.relationship_attributes.iter());
        let far_ends = links.filter(|(name, _)| ["db", "references_table"].contains(&name.as_str()));
        self.touched.extend(far_ends.filter_map(|(_, reference)| Target::of_reference(reference)).filter(is_listed));
    }

    /// One with stale children is read again by each sync, which reports or deletes them.
    fn remember(&mut self, place: usize, plan: &Plan, guid: String, modified_ms: i64) {
        let table = &self.listing.tables[place];
        let seen = plan.stale.is_empty().then(|| Seen { guid, modified_ms, digests: table.digests.clone() });
        self.memory.set(&table.target, seen);
    }

    fn record_stale_children(&mut self, stale: Vec<Stale>) {
        for child in stale.into_iter().filter(|child| !self.rules.settings.is_ignored(child.target.key())) {
            self.report.add(&child.target, Change::Stale, Vec::new(), child.tags);
        }
    }

    fn record_sent(&mut self, place: usize, plan: Plan) {
        let was_made = self.made.contains(&self.listing.tables[place].target) && !self.survey.is_present[place];
        if plan.is_new || was_made {
            self.record(place, Change::Created, Vec::new());
        } else {
            self.record(place, Change::Changed, plan.details);
        }
        self.record_stale_children(plan.stale);
    }

    fn record(&mut self, place: usize, change: Change, details: Vec<String>) {
        self.report.add(&self.listing.tables[place].target, change, details, Vec::new());
    }
}
