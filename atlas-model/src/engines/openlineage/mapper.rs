//! Maps one event: adds it to its run, and if the run is ready to be reported, turns the run's claims into messages.

use std::collections::BTreeSet;

use super::claim::Claim;
use super::event::Event;
use super::identity::{Aliases, DatasetId, Identity};
use super::memory::{Memory, Store, digest};
use super::render;
use super::run::Run;
use super::senders::{self, Job};
use super::state::{ClaimOrigin, State};
use crate::build::Context;
use crate::sql::{Dialect, Script, SqlMode};
use crate::{Error, Notification};

/// What one event comes to.
#[derive(Debug, Default)]
pub struct Mapped {
    /// In order.
    pub notifications: Vec<Notification>,
    /// How many of its datasets are new to its run, and in a namespace that has no rule.
    pub unknown_datasets: u64,
    /// For each place that is seen for the first time and kept apart, the alias that would change that.
    pub new_places: Vec<String>,
    /// For the log. None is given twice.
    pub warnings: Vec<String>,
}

struct Mapper<'a> {
    memory: Memory<'a>,
    aliases: &'a Aliases,
    context: &'a Context,
    mapped: Mapped,
}

impl Event {
    /// The changes to `store` must be kept if, and only if, the result is accepted.
    pub fn map(&self, store: &mut dyn Store, aliases: &Aliases, context: &Context) -> Result<Mapped, Error> {
        let mut mapper = Mapper { memory: Memory::new(store), aliases, context, mapped: Mapped::default() };
        mapper.add_event(self.clone())?;
        let messages = mapper.mapped.notifications.into_iter();
        let notifications = messages.map(|message| message.with_user(&context.user)).collect();
        Ok(Mapped { notifications, new_places: mapper.memory.new_places, ..mapper.mapped })
    }
}

impl<'a> Mapper<'a> {
    fn identity(&mut self) -> Identity<'_, 'a> {
        Identity { memory: &mut self.memory, aliases: self.aliases, warnings: &mut self.mapped.warnings }
    }

    fn add_event(&mut self, mut event: Event) -> Result<(), Error> {
        let at = self.memory.next_moment(event.time_ms.unwrap_or(self.context.now_ms));
        let job_digest = digest(format!("{}/{}", event.job.namespace, event.job.name));
        let (key, known) = self.find_run(&event.run, job_digest);
        let mut run = known.unwrap_or_else(|| Run::new(Job::default(), job_digest, at));
        run.job.update(&event);
        let stage_before = run.stage;
        run.advance(&event, at);
        if run.dialect == Dialect::Unknown {
            run.dialect = run.job.dialect(&event);
        }
        // The event's own SQL is better: masking has taken the strings, such as a table's comment, out of the stored SQL.
        let sql = if event.sql.is_empty() { &run.sql } else { &event.sql };
        let script = Script::read(sql, run.dialect);
        self.add_texts(&mut run, &mut event);
        run.job.prepare(&mut event, script.as_ref());
        let unknown_before = unknown_datasets(&run);
        run.add_datasets(&event, &mut self.identity());
        let newly_unknown = &unknown_datasets(&run) - &unknown_before;
        self.count_unknown(&newly_unknown);

        let reading = senders::read(&run, stage_before, script.as_ref(), &mut self.identity());
        self.apply(&mut run, reading.claims)?;
        run.forget_details(&reading.reported);
        if !event.run.is_empty() {
            self.memory.set_run(&key, &run);
        }
        Ok(())
    }

    /// The key that the run is kept under, and the run if it is known.
    fn find_run(&mut self, id: &str, job_digest: u32) -> (String, Option<Run>) {
        let known = if id.is_empty() { None } else { self.memory.run(id) };
        // Dagster gives all jobs of a run the same id.
        let is_other_job =
            |run: &Run| run.job_digest.is_some_and(|own| own != job_digest) && !run.job.may_change_its_name();
        if known.as_ref().is_some_and(is_other_job) {
            let key = format!("{id} {job_digest}");
            let known = self.memory.run(&key);
            return (key, known);
        }
        (id.into(), known)
    }

    /// Nothing is stored that may not go to the catalog, but for masked SQL, which may be needed to understand the run.
    fn add_texts(&self, run: &mut Run, event: &mut Event) {
        let mode = if self.context.sql_mode == SqlMode::Full { SqlMode::Full } else { SqlMode::Masked };
        if !event.sql.trim().is_empty() {
            run.sql = mode.apply(&event.sql, run.dialect);
            // An empty text would mean that the run has no SQL, but it has some that cannot be read.
            if run.sql.trim().is_empty() {
                run.sql = "?".into();
            }
        }
        run.about.update(&event.about);
        for source in event.outputs.iter_mut().chain(&mut event.inputs).flat_map(|dataset| &mut dataset.sources) {
            source.is_copy &= source.expression.is_empty();
            source.expression = self.context.sql(&source.expression, run.dialect);
        }
    }

    fn apply(&mut self, run: &mut Run, claims: Vec<Claim>) -> Result<(), Error> {
        let origin = ClaimOrigin { started: run.started, at: run.last, job_run: run.job.run_or(run.last) };
        let mut state = State::new(&mut self.memory, self.context, origin);
        let mut previous = NameChange::None;
        for claim in claims {
            if claim.changes_names() {
                let is_new = run.changes_made.insert(digest(claim.identity()));
                if !is_new {
                    continue;
                }
            }
            let current = NameChange::of(&claim);
            if !current.may_share_messages_with(previous) {
                render::changes(&state.commit(), self.context, &mut self.mapped.notifications)?;
            }
            previous = current;
            state.merge(claim)?;
        }
        render::changes(&state.commit(), self.context, &mut self.mapped.notifications)
    }

    fn count_unknown(&mut self, datasets: &BTreeSet<(String, String)>) {
        self.mapped.unknown_datasets += datasets.len() as u64;
        for (namespace, _) in datasets {
            if self.memory.is_new("namespace", namespace) {
                self.mapped.warnings.push(format!(
                    "datasets in the OpenLineage namespace {namespace:?} become generic ones; see \
                     atlas.hook.openlineage.namespace.aliases"
                ));
            }
        }
    }
}

/// The namespace and the name of each of the run's datasets that no rule covers.
fn unknown_datasets(run: &Run) -> BTreeSet<(String, String)> {
    let mut unknown = BTreeSet::new();
    for used in run.uses() {
        if let DatasetId::Unknown(namespace, name) = &used.target {
            unknown.insert((namespace.clone(), name.clone()));
        }
    }
    unknown
}

/// What a claim does to names. A claim that changes names gets messages of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NameChange {
    None,
    ColumnDrop,
    Other,
}

impl NameChange {
    fn of(claim: &Claim) -> Self {
        match claim {
            Claim::ColumnDropped { .. } => Self::ColumnDrop,
            _ if claim.changes_names() => Self::Other,
            _ => Self::None,
        }
    }

    /// Drops of columns share their messages, which spares a wide table a commit for each.
    fn may_share_messages_with(self, previous: Self) -> bool {
        self == previous && self != Self::Other
    }
}
