//! Adding an event to its run, and deciding when the run is sent.

use std::collections::BTreeMap;

use super::dataset::{Dataset, Name, Source, keep_or_replace};
use super::event::{Event, Sender};
use super::memory::{Memory, Store};
use super::naming::Naming;
use super::run::{Run, Told, Use};
use super::sql::is_same_table;
use super::target::Target;
use super::{changes, corrections, processes};
use crate::build::Context;
use crate::{Error, Notification};

/// What one event comes to.
#[derive(Debug, Default)]
pub struct Mapped {
    /// In order.
    pub notifications: Vec<Notification>,
    /// How many of its datasets are new to its run, and in a namespace that has no rule.
    pub unknown_datasets: u64,
    /// For the log. None is given twice.
    pub warnings: Vec<String>,
}

struct Mapper<'a> {
    memory: Memory<'a>,
    aliases: &'a [(String, String)],
    context: &'a Context,
    mapped: Mapped,
}

impl Event {
    /// The changes to `store` must be kept if, and only if, the result is accepted.
    pub fn map(&self, store: &mut dyn Store, aliases: &[(String, String)], context: &Context) -> Result<Mapped, Error> {
        let mut mapper = Mapper { memory: Memory(store), aliases, context, mapped: Mapped::default() };
        mapper.take_in(self)?;
        let Mapped { notifications, .. } = &mut mapper.mapped;
        *notifications = std::mem::take(notifications).into_iter().map(|it| it.with_user(&context.user)).collect();
        Ok(mapper.mapped)
    }
}

impl<'a> Mapper<'a> {
    fn naming(&mut self) -> Naming<'_, 'a> {
        Naming { memory: &mut self.memory, aliases: self.aliases, warnings: &mut self.mapped.warnings }
    }

    fn take_in(&mut self, event: &Event) -> Result<(), Error> {
        let known = if event.run.is_empty() { None } else { self.memory.run(&event.run) };
        let mut run = known.unwrap_or_else(|| Run {
            id: event.run.clone(),
            job: event.job.clone(),
            job_run: event.job_run.clone(),
            sender: event.sender,
            ..Run::default()
        });
        let (inputs, outputs) = self.uses(event);
        let checked: Vec<_> = inputs.iter().chain(&outputs).zip(event.inputs.iter().chain(&event.outputs)).collect();
        let checked = checked.into_iter().filter(|(_, dataset)| !dataset.checks.is_empty());
        let checked: Vec<_> = checked.map(|(used, dataset)| (used.clone(), &dataset.checks)).collect();
        let (had_failed, was_sent) = (run.has_failed, self.add_event(&mut run, event, inputs, outputs));
        if !was_sent? && run.has_failed && !had_failed {
            processes::record_failure(
                &run,
                &event.state,
                &mut self.memory,
                self.context,
                &mut self.mapped.notifications,
            )?;
        }
        // dbt gives the results at the start as well.
        if run.is_complete || run.has_failed || !event.is_batch {
            for (used, checks) in checked {
                let messages = &mut self.mapped.notifications;
                processes::record_checks(&run, &used, checks, &mut self.memory, self.context, messages)?;
            }
        }
        if run.has_failed || (run.is_complete && !run.outputs.is_empty()) {
            run.forget_details();
        }
        if !run.id.is_empty() {
            self.memory.set_run(&run);
        }
        Ok(())
    }

    /// Says whether that made it send the run.
    fn add_event(&mut self, run: &mut Run, event: &Event, inputs: Vec<Use>, outputs: Vec<Use>) -> Result<bool, Error> {
        let has_new_details = run.see([&inputs, &outputs]);
        let (before, known_targets) = (run.clone(), run.targets());
        for used in run.inputs.iter_mut().chain(&mut run.outputs) {
            let table = self.memory.table(&used.target);
            run.is_outdated |= before.is_complete && table.generation != used.told.generation;
            used.target = self.naming().table_at(used.target.clone());
        }
        for (side, more) in [(&mut run.inputs, inputs), (&mut run.outputs, outputs)] {
            let earlier = std::mem::take(side);
            [earlier, more].into_iter().for_each(|uses| Use::merge_into(side, uses));
        }
        keep_or_replace(&mut run.sql, &event.sql);
        keep_or_replace(&mut run.dialect, &event.dialect);
        run.about.update(&event.about);
        self.count_unknown(run.targets().difference(&known_targets));
        // A late event counts only if it has news.
        run.is_unsent |= if before.is_complete {
            !run.is_outdated
                && (has_new_details || run.targets() != known_targets || run.inputs.len() > before.inputs.len())
        } else {
            *run != before
        };
        run.is_complete |= event.state == "COMPLETE" || event.run.is_empty();
        run.has_failed = (run.has_failed || matches!(event.state.as_str(), "FAIL" | "ABORT")) && !run.is_complete;
        run.is_unsent |= run.is_complete && !before.is_complete;
        let time_ms = event.time_ms.unwrap_or(self.context.now_ms);
        run.started_ms = Some(run.started_ms.map_or(time_ms, |started_ms| started_ms.min(time_ms)));
        run.time_ms = run.time_ms.max(time_ms);

        let is_due = run.is_unsent && !run.has_failed && (run.is_complete || !event.is_batch);
        if is_due {
            self.send(run)?;
        }
        Ok(is_due)
    }

    fn send(&mut self, stored: &mut Run) -> Result<(), Error> {
        let (mut run, messages) = (stored.clone(), &mut self.mapped.notifications);
        corrections::correct(&mut run, &mut self.memory);
        changes::apply(&mut run, &mut self.memory, self.context, messages)?;
        processes::send(&mut run, &mut self.memory, self.context, messages)?;
        (stored.is_unsent, stored.process) = (false, run.process);
        stored.outputs.iter_mut().for_each(|output| output.told.is_changed |= run.is_complete);
        Ok(())
    }

    /// The event's inputs and outputs, in its order.
    fn uses(&mut self, event: &Event) -> (Vec<Use>, Vec<Use>) {
        // Before this event's own tables are learned: a renamed table may stay where it is.
        let previous = |it: &Dataset| it.previous.as_ref().map(|name| self.naming().resolve_name(name));
        let previous: Vec<_> = event.outputs.iter().map(previous).collect();
        let mut names = EventNames::new(self.naming().resolve_all(event));
        let inputs = event.inputs.iter().map(|it| self.use_of(event, it, None, &mut names)).collect();
        let outputs =
            event.outputs.iter().zip(previous).map(|(it, previous)| self.use_of(event, it, previous, &mut names));
        (inputs, outputs.collect())
    }

    fn use_of<'e>(
        &mut self,
        event: &Event,
        dataset: &'e Dataset,
        previous: Option<Target>,
        names: &mut EventNames<'e>,
    ) -> Use {
        let mut naming = self.naming();
        let target = names.resolve(&dataset.name, &mut naming).unwrap_or_else(|| naming.resolve(dataset));
        let mut column = |(name, field): &'e (Name, String)| Some((names.resolve(name, &mut naming)?, field.clone()));
        let source = |source: &'e Source<Name>| Source {
            column: source.column.clone(),
            inputs: source.inputs.iter().filter_map(&mut column).collect(),
            is_copy: source.is_copy,
            expression: source.expression.clone(),
        };
        let sources = dataset.sources.iter().map(source).collect();
        let own_inputs = dataset.own_inputs.as_ref();
        let own_inputs = own_inputs.map(|it| it.iter().filter_map(|name| names.resolve(name, &mut naming)).collect());
        // Airflow's SQL operators ask the database. dbt gives what its last `docs generate` saw, or its YAML lists.
        let is_read_from_database = event.sender == Sender::Airflow
            && !event.sql.is_empty()
            && event.state == "COMPLETE"
            && !dataset.is_from_elsewhere
            // Athena's operator leaves the partition keys out.
            && !dataset.name.namespace.starts_with("awsathena:");
        let told = Told {
            // A location that is no whole URI is left out, so that it does not cost the run its lineage.
            location: naming
                .path_of(&dataset.name)
                .filter(|path| !target.parts().is_empty() && Target::Path(path.clone()).is_well_formed())
                .unwrap_or_default(),
            change: dataset.change.clone(),
            fields: dataset.fields.clone(),
            is_whole: !dataset.fields.is_empty()
                && (is_read_from_database || (dataset.change == "CREATE" && event.sender != Sender::Dbt)),
            about: dataset.about.clone(),
            is_ephemeral: dataset.is_ephemeral,
            generation: self.memory.table(&target).generation,
            is_changed: false,
            previous,
            sources,
            own_inputs,
        };
        Use { target, told }
    }

    fn count_unknown<'t>(&mut self, targets: impl Iterator<Item = &'t Target>) {
        for target in targets {
            let Target::Unknown(namespace, _) = target else { continue };
            self.mapped.unknown_datasets += 1;
            if self.memory.is_new("namespace", namespace) {
                self.mapped.warnings.push(format!(
                    "datasets in the OpenLineage namespace {namespace:?} become generic ones; see \
                     atlas.hook.openlineage.namespace.aliases"
                ));
            }
        }
    }
}

/// The parts of a table's name in an event, and what it is.
type NamedTable = (Vec<String>, Target);

/// Finds what the names in an event's lineage stand for.
struct EventNames<'e> {
    targets: BTreeMap<&'e Name, Option<Target>>,
    /// The event's own tables, by their namespace and the last part of their name.
    by_last_part: BTreeMap<(&'e str, String), Vec<NamedTable>>,
    /// For each namespace, the fewest parts that the name of one of those has.
    fewest_parts: BTreeMap<&'e str, usize>,
}

impl<'e> EventNames<'e> {
    fn new(datasets: BTreeMap<&'e Name, Target>) -> Self {
        let (mut by_last_part, mut fewest_parts) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for (name, target) in datasets.iter().filter(|(name, it)| !it.parts().is_empty() && !name.name.contains('/')) {
            let parts = parts_of(name);
            let fewest = fewest_parts.entry(name.namespace.as_str()).or_insert(usize::MAX);
            *fewest = parts.len().min(*fewest);
            let key = (name.namespace.as_str(), parts.last().cloned().unwrap_or_default());
            by_last_part.entry(key).or_default().push((parts, target.clone()));
        }
        Self { targets: datasets.into_iter().map(|(name, it)| (name, Some(it))).collect(), by_last_part, fewest_parts }
    }

    /// A name that lacks its database is one of the event's own tables, or cannot be told.
    fn resolve(&mut self, name: &'e Name, naming: &mut Naming<'_, '_>) -> Option<Target> {
        let Self { targets, by_last_part, fewest_parts } = self;
        let find = || {
            let (parts, namespace) = (parts_of(name), name.namespace.as_str());
            let alike = by_last_part.get(&(namespace, parts.last()?.clone())).into_iter().flatten();
            let mut alike = alike.filter(|(own, _)| own.len() >= parts.len() && is_same_table(own, &parts));
            match (alike.next(), alike.next()) {
                (Some((_, only)), None) => Some(only.clone()),
                _ if fewest_parts.get(namespace).is_some_and(|fewest| parts.len() < *fewest) => None,
                _ => Some(naming.resolve_name(name)),
            }
        };
        targets.entry(name).or_insert_with(find).clone()
    }
}

fn parts_of(name: &Name) -> Vec<String> {
    name.name.trim().split('.').map(str::to_lowercase).collect()
}
