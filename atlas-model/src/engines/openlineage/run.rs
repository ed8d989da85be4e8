//! A run, with all that its events have said. The fields are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::event::{About, Change, Dataset, Event, Field, Kind, Name, Source, add_check, keep_or_replace};
use super::identity::{DatasetId, EventNames, Identity, Role, canonical};
use super::memory::Moment;
use super::senders::Job;
use crate::sql::Dialect;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Run {
    pub job: Job,
    /// A digest of the job's name as it was sent, since several jobs may share a run's id.
    pub job_digest: Option<u32>,
    pub stage: Stage,
    /// The time of its first event.
    pub started: Moment,
    /// The time of its last event, up to its completion.
    pub last: Moment,
    /// Masked, unless the settings let all of it go to the catalog.
    pub sql: String,
    pub dialect: Dialect,
    pub about: About,
    pub inputs: Vec<Use>,
    pub outputs: Vec<Use>,
    /// Digests of its drops and renames, none of which may be carried out twice.
    pub changes_made: BTreeSet<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    #[default]
    Running,
    Completed,
    Failed,
    Aborted,
}

/// A dataset that a run reads or writes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Use {
    pub target: DatasetId,
    #[serde(flatten)]
    pub facets: Facets,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Facets {
    pub role: Role,
    pub location: String,
    /// The nickname of its catalog, and the namespace of its symlink.
    pub catalog: Option<(String, String)>,
    pub change: Option<Change>,
    pub previous: Option<DatasetId>,
    pub fields: Vec<Field>,
    /// The fields came with the run's completion.
    pub are_fields_final: bool,
    pub schema_producer: String,
    pub sources: Vec<Source<DatasetId>>,
    pub own_inputs: Option<Vec<DatasetId>>,
    pub about: About,
    pub checks: BTreeMap<String, String>,
    /// Outputs that came after the run was first reported are in a later group, which has a process of its own.
    pub group: u32,
    pub report: Report,
}

/// How far a dataset has gone into claims.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Report {
    #[default]
    Never,
    /// An event has named the dataset since it was reported.
    Outdated,
    Current,
}

impl Run {
    pub(crate) fn new(job: Job, job_digest: u32, at: Moment) -> Self {
        Self { job, job_digest: Some(job_digest), started: at, last: at, ..Self::default() }
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = &Use> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub(crate) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Use> {
        self.inputs.iter_mut().chain(&mut self.outputs)
    }

    /// Updates the run's stage and times with an event.
    pub(crate) fn advance(&mut self, event: &Event, at: Moment) {
        self.started = self.started.min(at);
        if self.stage == Stage::Completed {
            return;
        }
        self.stage = match event.kind {
            _ if event.run.is_empty() => Stage::Completed,
            Kind::Complete => Stage::Completed,
            Kind::Fail => Stage::Failed,
            Kind::Abort => Stage::Aborted,
            // A stream may go on after a failure. A late event of a batch is just late.
            Kind::Progress if !self.job.is_batch && at > self.last => Stage::Running,
            Kind::Progress | Kind::Other => self.stage,
        };
        self.last = self.last.max(at);
    }

    /// Merges an event's datasets into the run's. What a later event leaves out stays.
    pub(crate) fn add_datasets(&mut self, event: &Event, identity: &mut Identity<'_, '_>) {
        let group = self.next_group();
        let mut names = EventNames::new(event, self.job.knows_only_tables(), identity);
        // Old names are looked up before this event's folders are learnt, since a renamed table may keep its folder.
        let old_name = |output: &Dataset| identity.of_name(output.previous.as_ref()?, false).map(|found| found.target);
        let old_names: Vec<_> = event.outputs.iter().map(old_name).collect();
        let is_final = event.kind == Kind::Complete || event.run.is_empty();
        let mut read = |dataset, old_name| {
            let mut used = Use::of_dataset(dataset, &mut names, identity)?;
            used.facets.previous = old_name;
            used.facets.group = group;
            used.facets.are_fields_final = is_final && !used.facets.fields.is_empty();
            Some(used)
        };
        let inputs = event.inputs.iter().filter_map(|input| read(input, None)).collect();
        let outputs =
            event.outputs.iter().zip(old_names).filter_map(|(output, old_name)| read(output, old_name)).collect();
        Use::update_side(&mut self.inputs, inputs, identity);
        Use::update_side(&mut self.outputs, outputs, identity);
    }

    /// The group of an output that is new: the one after the last group that was reported.
    fn next_group(&self) -> u32 {
        let reported = self.outputs.iter().filter(|output| output.facets.report != Report::Never);
        reported.map(|output| output.facets.group + 1).max().unwrap_or(0)
    }

    /// Keeps only the names of the datasets that went into claims, and what became of them.
    pub(crate) fn forget_details(&mut self, reported: &BTreeSet<DatasetId>) {
        for Use { facets, .. } in self.uses_mut().filter(|used| reported.contains(&used.target)) {
            facets.fields = Vec::new();
            facets.sources = Vec::new();
            facets.report = Report::Current;
        }
    }
}

impl Use {
    pub(crate) fn of(target: DatasetId) -> Self {
        Self { target, facets: Facets::default() }
    }

    fn of_dataset<'e>(
        dataset: &'e Dataset,
        names: &mut EventNames<'e>,
        identity: &mut Identity<'_, '_>,
    ) -> Option<Self> {
        // A table and its snapshots have one path, and differ only in their links.
        let by_link = if dataset.table.is_some() { identity.of_dataset(dataset, false) } else { None };
        let found = match by_link {
            Some(found) if found.target.is_hive() => found,
            _ => names.find(&dataset.name, identity)?,
        };
        let location = identity.learn_location(dataset, &found).unwrap_or_default();
        let own_inputs = dataset.own_inputs.as_ref().map(|inputs| {
            inputs.iter().filter_map(|input| names.find(input, identity)).map(|found| found.target).collect()
        });
        let sources = dataset.sources.iter().map(|source| identify_source(source, names, identity)).collect();
        let catalog = match &dataset.table {
            Some(link) if found.target.is_hive() => {
                Some((dataset.catalog.nickname.to_lowercase(), canonical(&link.namespace)))
            }
            _ => None,
        };
        let facets = Facets {
            role: found.role,
            location,
            catalog,
            change: dataset.change,
            fields: if found.role == Role::Metadata { Vec::new() } else { dataset.fields.clone() },
            schema_producer: dataset.schema_producer.clone(),
            sources,
            own_inputs,
            about: dataset.about.clone(),
            checks: dataset.checks.clone(),
            ..Facets::default()
        };
        Some(Self { target: found.target, facets })
    }

    /// Adds to a run's inputs or outputs. A path that was listed earlier may be known to be a table's folder by now.
    fn update_side(side: &mut Vec<Self>, more: Vec<Self>, identity: &mut Identity<'_, '_>) {
        let earlier = std::mem::take(side).into_iter().map(|used| used.with_table_at_path(identity));
        Self::merge_into(side, earlier.chain(more));
    }

    fn with_table_at_path(self, identity: &mut Identity<'_, '_>) -> Self {
        let DatasetId::Path(path) = &self.target else { return self };
        match identity.table_at(path) {
            Some(table) => Self { target: table, facets: Facets { role: Role::Part, ..self.facets } },
            None => self,
        }
    }

    pub(crate) fn merge_into(side: &mut Vec<Self>, more: impl IntoIterator<Item = Self>) {
        let mut places: BTreeMap<_, _> = side.iter().map(|used| used.target.clone()).zip(0..).collect();
        for new in more {
            let place = *places.entry(new.target.clone()).or_insert(side.len());
            match side.get_mut(place) {
                Some(old) => old.facets.update(new.facets),
                None => side.push(new),
            }
        }
    }
}

/// Leaves out the columns of a table that cannot be named, and those of a metadata table.
fn identify_source<'e>(
    source: &'e Source<Name>,
    names: &mut EventNames<'e>,
    identity: &mut Identity<'_, '_>,
) -> Source<DatasetId> {
    let mut inputs = Vec::new();
    for (table, column) in &source.inputs {
        if let Some(found) = names.find(table, identity)
            && found.role != Role::Metadata
        {
            inputs.push((found.target, column.clone()));
        }
    }
    Source { column: source.column.clone(), inputs, is_copy: source.is_copy, expression: source.expression.clone() }
}

impl Facets {
    fn update(&mut self, new: Self) {
        // What becomes of a part, such as a staged copy, does not become of the whole beside it.
        if new.role > self.role {
            self.change = None;
            self.are_fields_final = false;
        }
        if new.role >= self.role {
            self.role = new.role;
            self.change = new.change.or(self.change);
            if !new.fields.is_empty() && (new.are_fields_final || !self.are_fields_final) {
                self.fields = new.fields;
                self.are_fields_final = new.are_fields_final;
                self.schema_producer = new.schema_producer;
            }
        }
        keep_or_replace(&mut self.location, &new.location);
        let names_catalog = new.catalog.as_ref().is_some_and(|(nickname, _)| !nickname.is_empty());
        if names_catalog || self.catalog.is_none() {
            self.catalog = new.catalog;
        }
        self.previous = self.previous.take().or(new.previous);
        self.own_inputs = new.own_inputs.or(self.own_inputs.take());
        self.about.update(&new.about);
        for (name, result) in new.checks {
            add_check(&mut self.checks, name, result);
        }
        let mut sources = BTreeMap::new();
        for source in self.sources.drain(..).chain(new.sources) {
            sources.insert(source.column.clone(), source);
        }
        self.sources = sources.into_values().collect();
        if self.report == Report::Current {
            self.report = Report::Outdated;
        }
    }
}
