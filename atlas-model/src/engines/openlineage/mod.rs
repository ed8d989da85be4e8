//! From OpenLineage's events to Atlas's stock types. `docs/openlineage.md` has the rules.

mod event;
mod memory;
mod messages;
mod target;

use std::collections::{BTreeMap, BTreeSet};

pub use event::Event;
use event::{Dataset, Name, Source};
pub use memory::Memory;
use memory::{Run, Use, size_of_json, take};
use target::Target;

use crate::build::Context;
use crate::{Error, Notification};

const MAX_MEMORY_BYTES: usize = 1 << 20;
/// A larger run is not held back until it completes.
const MAX_RUN_BYTES: usize = MAX_MEMORY_BYTES / 8;

/// What one event comes to.
#[derive(Debug, Default)]
pub struct Mapped {
    /// In order.
    pub notifications: Vec<Notification>,
    /// How many of its datasets are new to its run, and in a namespace that has no rule.
    pub unknown_datasets: u64,
    /// The namespaces of those, if they are new.
    pub unknown_namespaces: Vec<String>,
}

struct Mapper<'a> {
    memory: &'a mut Memory,
    aliases: &'a [(String, String)],
    context: &'a Context,
    mapped: Mapped,
}

impl Event {
    /// `memory` must be kept if, and only if, the result is accepted.
    pub fn map(&self, memory: &mut Memory, aliases: &[(String, String)], context: &Context) -> Result<Mapped, Error> {
        let mut mapper = Mapper { memory, aliases, context, mapped: Mapped::default() };
        mapper.take_in(self)?;
        for mut evicted in mapper.memory.shrink(MAX_MEMORY_BYTES) {
            mapper.send(&mut evicted)?;
        }
        let Mapped { notifications, .. } = &mut mapper.mapped;
        *notifications = std::mem::take(notifications).into_iter().map(|it| it.with_user(&context.user)).collect();
        Ok(mapper.mapped)
    }
}

impl Mapper<'_> {
    fn take_in(&mut self, event: &Event) -> Result<(), Error> {
        let known = take(&mut self.memory.runs, |run| run.id == event.run);
        let mut run = known.unwrap_or_else(|| Run {
            id: event.run.clone(),
            job: event.job.clone(),
            job_run: event.job_run.clone(),
            ..Run::default()
        });
        // Before this event's own tables are learned: a renamed table may stay where it is.
        let previous: Vec<_> =
            event.outputs.iter().map(|it| it.previous.as_ref().map(|name| self.resolve_name(name))).collect();
        self.learn_tables(event);
        let named: BTreeMap<_, _> = event
            .inputs
            .iter()
            .chain(&event.outputs)
            .map(|it| ((&it.name.namespace, &it.name.name), self.resolve(it)))
            .collect();
        let resolve =
            |name: &Name| named.get(&(&name.namespace, &name.name)).cloned().unwrap_or_else(|| self.resolve_name(name));
        let inputs = event.inputs.iter().map(|it| self.use_of(it, None, &resolve)).collect();
        let outputs =
            event.outputs.iter().zip(previous).map(|(it, previous)| self.use_of(it, previous, &resolve)).collect();

        let has_new_details = run.see([&inputs, &outputs]);
        let (before, known_targets) = (run.clone(), targets(&run));
        for dataset in run.inputs.iter_mut().chain(&mut run.outputs) {
            dataset.target = self.table_at(dataset.target.clone());
        }
        for (side, more) in [(&mut run.inputs, inputs), (&mut run.outputs, outputs)] {
            let earlier = std::mem::take(side);
            [earlier, more].into_iter().for_each(|uses| Use::merge_into(side, uses));
        }
        run.sql = if event.sql.is_empty() { run.sql } else { event.sql.clone() };
        self.count_unknown(targets(&run).difference(&known_targets));
        // A late event counts only if it has news.
        run.is_unsent |= if before.is_complete {
            !run.is_outdated
                && (has_new_details || targets(&run) != known_targets || run.inputs.len() > before.inputs.len())
        } else {
            run != before
        };
        run.is_complete |= event.state == "COMPLETE" || event.run.is_empty();
        run.has_failed = (run.has_failed || matches!(event.state.as_str(), "FAIL" | "ABORT")) && !run.is_complete;
        run.is_unsent |= run.is_complete && !before.is_complete;

        let is_large = size_of_json(&run) > MAX_RUN_BYTES;
        if run.is_unsent && !run.has_failed && (run.is_complete || !event.is_batch || is_large) {
            self.send(&mut run)?;
        }
        if is_large || run.has_failed || (run.is_complete && !run.outputs.is_empty()) {
            run.forget_details();
        }
        if !run.id.is_empty() && size_of_json(&run) <= MAX_RUN_BYTES {
            self.memory.runs.push(run);
        }
        Ok(())
    }

    fn use_of(&self, dataset: &Dataset, previous: Option<Target>, resolve: &dyn Fn(&Name) -> Target) -> Use {
        let target = self.resolve(dataset);
        let source = |source: &Source<Name>| Source {
            column: source.column.clone(),
            inputs: source.inputs.iter().map(|(name, field)| (resolve(name), field.clone())).collect(),
            is_copy: source.is_copy,
            expression: source.expression.clone(),
        };
        Use {
            location: match (Target::of(&dataset.name, self.aliases), &target) {
                (Target::Path(path), Target::Hive(_)) => path,
                _ => String::new(),
            },
            change: dataset.change.clone(),
            previous,
            fields: dataset.fields.clone(),
            sources: dataset.sources.iter().map(source).collect(),
            ..Use::of(target)
        }
    }

    fn resolve(&self, dataset: &Dataset) -> Target {
        match (self.resolve_name(&dataset.name), dataset.table.as_ref().and_then(|link| self.linked(link))) {
            (Target::Hive(_) | Target::Path(_) | Target::Unknown(..), Some(table)) => table,
            (own, _) => own,
        }
    }

    /// Spark gives the warehouse's folder as the namespace of a table's name.
    fn linked(&self, link: &Name) -> Option<Target> {
        match Target::of(link, self.aliases) {
            table @ (Target::Hive(_) | Target::Rdbms(..)) => Some(table),
            _ => Some(Target::hive(&link.name)).filter(Target::is_well_formed),
        }
    }

    fn resolve_name(&self, name: &Name) -> Target {
        self.table_at(Target::of(name, self.aliases))
    }

    /// The table that is known to be at a path, or that Hive's layout of a warehouse puts there.
    fn table_at(&self, target: Target) -> Target {
        let Target::Path(path) = &target else { return target };
        let known = self.memory.tables.iter().rfind(|(own, _)| own == path).map(|(_, table)| table.clone());
        let by_layout = || {
            let (folder, table) =
                path.rsplit_once('/').filter(|(_, table)| table.chars().all(|c| c.is_alphanumeric() || c == '_'))?;
            let (warehouse, db) = folder.strip_suffix(".db").and_then(|rest| rest.rsplit_once('/'))?;
            self.memory
                .warehouses
                .iter()
                .any(|known| known == warehouse)
                .then(|| Target::hive(&format!("{db}.{table}")))
        };
        known.or_else(|| by_layout().filter(Target::is_well_formed)).unwrap_or(target)
    }

    /// Not from a drop, whose path Spark gets wrong.
    fn learn_tables(&mut self, event: &Event) {
        let mut learned = BTreeMap::new();
        for dataset in event.inputs.iter().chain(&event.outputs).filter(|it| it.change != "DROP") {
            if let (Target::Path(path), Some(link)) = (Target::of(&dataset.name, self.aliases), &dataset.table) {
                learned.extend(self.linked(link).map(|table| (path.clone(), table)));
                // Only a folder named `db.db` shows that its parent is a warehouse, and no table's own place.
                let warehouse =
                    path.rsplit_once('/').and_then(|(folder, _)| folder.strip_suffix(".db")?.rsplit_once('/'));
                if let Some((warehouse, _)) = warehouse {
                    take(&mut self.memory.warehouses, |known| known == warehouse);
                    self.memory.warehouses.push(warehouse.into());
                }
            }
        }
        self.memory.tables.retain(|(path, _)| !learned.contains_key(path));
        self.memory.tables.extend(learned);
    }

    fn count_unknown<'t>(&mut self, targets: impl Iterator<Item = &'t Target>) {
        for target in targets {
            if let Target::Unknown(namespace, _) = target {
                self.mapped.unknown_datasets += 1;
                if take(&mut self.memory.unknown_namespaces, |known| known == namespace).is_none() {
                    self.mapped.unknown_namespaces.push(namespace.clone());
                }
                self.memory.unknown_namespaces.push(namespace.clone());
            }
        }
    }
}

fn targets(run: &Run) -> BTreeSet<Target> {
    run.inputs.iter().chain(&run.outputs).map(|it| it.target.clone()).collect()
}
