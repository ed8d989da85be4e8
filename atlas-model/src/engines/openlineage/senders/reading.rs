//! A run while a sender's rules decide what it says, and the claims that follow from that.

use std::collections::{BTreeMap, BTreeSet};

use crate::engines::openlineage::claim::{Claim, Effect, Flow, Listing, ProcessName, Schema};
use crate::engines::openlineage::event::{About, Change, Source};
use crate::engines::openlineage::identity::{DatasetId, Role};
use crate::engines::openlineage::run::{Report, Run, Stage, Use};
use crate::sql::{Script, Statement};

const MAX_TITLE_CHARS: usize = 100;
const MAX_OUTPUTS_IN_TITLE: usize = 5;

#[derive(Debug, Default)]
pub(crate) struct Claims {
    pub claims: Vec<Claim>,
    /// The datasets whose details they hold.
    pub reported: BTreeSet<DatasetId>,
}

pub(crate) struct Reading<'a> {
    /// A copy, which the rules may change.
    pub run: Run,
    /// `None` if there is no SQL, or it is not understood.
    pub script: Option<&'a Script>,
    /// The claims that come before the others, such as drops and renames.
    pub changes: Vec<Claim>,
    /// For each output whose columns or sources the run does more than add to.
    pub definitions: BTreeMap<DatasetId, Definition>,
    /// For each dataset whose fields are not just those that the run used.
    pub listings: BTreeMap<DatasetId, Listing>,
    /// `None` if no data flows, as in a compaction.
    pub effect: Option<Effect>,
    pub title: Title,
    pub is_named_by_inputs: bool,
    /// See [`Flow::through`].
    pub through: Vec<DatasetId>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Definition {
    pub sets_types: bool,
    /// Its fields are all of its columns.
    pub is_whole: bool,
    /// Nothing that fed it before still does.
    pub is_rebuilt: bool,
}

impl Definition {
    pub(crate) const TYPES: Self = Self { sets_types: true, is_whole: false, is_rebuilt: false };
    pub(crate) const COLUMNS: Self = Self { sets_types: true, is_whole: true, is_rebuilt: false };
    pub(crate) const ALL: Self = Self { sets_types: true, is_whole: true, is_rebuilt: true };
}

/// What a process is called, for people.
pub(crate) enum Title {
    Job,
    /// These words, and then its outputs.
    BeforeOutputs(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Input,
    Output,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(run: Run, script: Option<&'a Script>) -> Self {
        Self {
            run,
            script,
            changes: Vec::new(),
            definitions: BTreeMap::new(),
            listings: BTreeMap::new(),
            effect: Some(Effect::AddsToRun),
            title: Title::Job,
            is_named_by_inputs: false,
            through: Vec::new(),
        }
    }

    /// Empty if there is no SQL, or it is not understood.
    pub(crate) fn statements(&self) -> &'a [Statement] {
        self.script.map_or(&[], |script| &script.statements)
    }

    /// Whether the run has SQL that is not understood, and so may do anything.
    pub(crate) fn has_unknown_sql(&self) -> bool {
        self.script.is_none() && !self.run.sql.is_empty()
    }

    /// Takes a dataset out of the run, and out of its column lineage.
    pub(crate) fn leave_out(&mut self, target: &DatasetId) {
        self.run.inputs.retain(|input| input.target != *target);
        self.run.outputs.retain(|output| output.target != *target);
        for source in self.run.outputs.iter_mut().flat_map(|output| &mut output.facets.sources) {
            source.inputs.retain(|(table, _)| table != target);
        }
    }

    pub(crate) fn into_claims(mut self) -> Claims {
        if self.run.stage != Stage::Completed {
            self.hold_back_irreversible_changes();
        }
        let mut claims = std::mem::take(&mut self.changes);
        let flows = self.flows();
        let reported = self.describe_datasets(&flows, &mut claims);
        claims.extend(flows.into_iter().map(Claim::Flows));
        for (table, definition) in &self.definitions {
            if definition.is_rebuilt {
                claims.push(Claim::Rebuilt { table: table.clone(), from: self.input_ids() });
            }
        }
        claims.extend(self.checks());
        Claims { claims, reported }
    }

    /// Drops, renames and whole definitions cannot be taken back, so they wait until the run is complete.
    fn hold_back_irreversible_changes(&mut self) {
        self.changes.clear();
        self.run.outputs.retain(|output| !matches!(output.facets.change, Some(Change::Drop | Change::Rename)));
        for definition in self.definitions.values_mut() {
            definition.is_whole = false;
            definition.is_rebuilt = false;
        }
    }

    /// Adds the claims about each dataset that has news, and returns those datasets.
    fn describe_datasets(&self, flows: &[Flow], claims: &mut Vec<Claim>) -> BTreeSet<DatasetId> {
        let has_news = |used: &Use| used.facets.report != Report::Current || self.run.stage == Stage::Completed;
        let read_by_flows: BTreeSet<_> = flows.iter().flat_map(|flow| flow.inputs.iter().flatten()).collect();
        let mut reported = BTreeSet::new();
        for input in &self.run.inputs {
            let is_needed = read_by_flows.contains(&input.target) || !input.facets.checks.is_empty();
            if is_needed && has_news(input) {
                reported.insert(input.target.clone());
                claims.extend(self.describe(input, Side::Input));
            }
        }
        for output in &self.run.outputs {
            if has_news(output) {
                reported.insert(output.target.clone());
                claims.extend(self.describe(output, Side::Output));
            }
        }
        reported
    }

    fn input_ids(&self) -> BTreeSet<DatasetId> {
        self.run.inputs.iter().map(|input| input.target.clone()).collect()
    }

    /// A failed run leaves no lineage, but its checks count.
    pub(crate) fn into_failure(self, has_just_failed: bool, is_withdrawn: bool) -> Claims {
        let outcome = if self.run.stage == Stage::Aborted { "ABORT" } else { "FAIL" };
        let mut claims = Vec::new();
        if has_just_failed {
            for flow in self.flows() {
                claims.push(Claim::Failed { process: flow.process, outcome, is_withdrawn });
            }
        }
        for checked in self.run.inputs.iter().filter(|input| !input.facets.checks.is_empty()) {
            claims.extend(self.describe(checked, Side::Input));
        }
        claims.extend(self.checks());
        Claims { claims, reported: BTreeSet::new() }
    }

    fn describe(&self, Use { target, facets }: &Use, side: Side) -> [Claim; 2] {
        let is_read = side == Side::Input;
        let definition = match self.definitions.get(target) {
            Some(definition) if !is_read && facets.role == Role::Whole => *definition,
            _ => Definition::default(),
        };
        let listing = self.listings.get(target).copied().unwrap_or_default();
        let schema = Schema { fields: facets.fields.clone(), listing, sets_types: definition.sets_types, is_read };
        let table = target.clone();
        let columns = if definition.is_whole && !schema.fields.is_empty() {
            Claim::Defined { table, schema }
        } else {
            Claim::Observed { table, schema }
        };
        // What describes a staged copy or a partition may not hold for the whole.
        let about = match facets.role {
            Role::Whole => facets.about.clone(),
            _ => About { format: facets.about.format.clone(), ..About::default() },
        };
        [columns, Claim::Described { table: target.clone(), about, location: facets.location.clone(), is_read }]
    }

    fn checks(&self) -> impl Iterator<Item = Claim> {
        let checked = self.run.uses().filter(|used| !used.facets.checks.is_empty());
        checked.map(|used| Claim::Checked { table: used.target.clone(), results: used.facets.checks.clone() })
    }

    /// An output whose own inputs are known has a process of its own. The others share one for each group.
    fn flows(&self) -> Vec<Flow> {
        let Some(effect) = self.effect else { return Vec::new() };
        let mut groups: BTreeMap<u32, Vec<&Use>> = BTreeMap::new();
        let mut flows = Vec::new();
        for output in &self.run.outputs {
            match &output.facets.own_inputs {
                Some(inputs) => flows.extend(self.flow(Some(inputs.iter().cloned().collect()), &[output], effect)),
                None => groups.entry(output.facets.group).or_default().push(output),
            }
        }
        // A dataset event has no job that a shared process could be named after.
        if self.run.job.name.is_empty() {
            return flows;
        }
        let inputs = self.input_ids();
        let reads_nothing = inputs.is_empty() && self.through.is_empty();
        for outputs in groups.values() {
            if !reads_nothing {
                flows.extend(self.flow(Some(inputs.clone()), outputs, effect));
            } else if !outputs.iter().all(|output| is_only_defined(output)) {
                flows.extend(self.flow(None, outputs, effect));
            }
        }
        flows
    }

    /// `None` if the run only reads what it writes.
    fn flow(&self, inputs: Option<BTreeSet<DatasetId>>, outputs: &[&Use], effect: Effect) -> Option<Flow> {
        let written: BTreeSet<_> = outputs.iter().map(|output| output.target.clone()).collect();
        let sources: Vec<_> =
            outputs.iter().map(|output| (output.target.clone(), sources_in_other_tables(output))).collect();
        let mut all_read: BTreeSet<_> = inputs.iter().flatten().collect();
        // Only column lineage names a seed of dbt's, or an asset of Dagster's.
        for source in sources.iter().flat_map(|(_, sources)| sources) {
            all_read.extend(source.inputs.iter().map(|(table, _)| table));
        }
        let only_read: BTreeSet<_> =
            all_read.iter().copied().filter(|table| !written.contains(table)).cloned().collect();
        if only_read.is_empty() && !all_read.is_empty() && self.through.is_empty() {
            return None;
        }
        let mut about = self.run.about.clone();
        for output in outputs {
            about.tags.extend(output.facets.about.tags.iter().cloned());
            about.properties.extend(output.facets.about.properties.clone());
        }
        let job = &self.run.job;
        let knows_inputs = inputs.is_some() || !only_read.is_empty();
        Some(Flow {
            title: self.title_for(&written),
            process: ProcessName {
                job: if job.name.is_empty() { "lineage".into() } else { format!("{}/{}", job.namespace, job.name) },
                inputs: self.is_named_by_inputs.then(|| only_read.clone()),
                outputs: written,
            },
            inputs: knows_inputs.then_some(only_read),
            through: self.through.clone(),
            sources,
            effect,
            sql: self.run.sql.clone(),
            about,
            outcome: self.outcome(),
        })
    }

    fn outcome(&self) -> Option<&'static str> {
        if self.run.job.run.is_empty() {
            None
        } else if self.run.stage == Stage::Completed {
            Some("COMPLETE")
        } else {
            Some("RUNNING")
        }
    }

    fn title_for(&self, outputs: &BTreeSet<DatasetId>) -> String {
        let job = self.run.job.name.rsplit('/').next().unwrap_or_default();
        let written =
            outputs.iter().take(MAX_OUTPUTS_IN_TITLE).map(DatasetId::short_name).collect::<Vec<_>>().join(", ");
        let title = match &self.title {
            Title::BeforeOutputs(start) => format!("{start} {written}"),
            Title::Job if job.is_empty() => format!("lineage of {written}"),
            Title::Job => job.into(),
        };
        title.chars().take(MAX_TITLE_CHARS).collect()
    }
}

/// Whether the run creates or changes the output without putting data into it.
fn is_only_defined(output: &Use) -> bool {
    let has_sources = output.facets.sources.iter().any(|source| !source.inputs.is_empty());
    !has_sources && output.facets.change.is_some_and(|change| change != Change::Overwrite)
}

/// The output's column lineage, without what comes from the output itself.
fn sources_in_other_tables(output: &Use) -> Vec<Source<DatasetId>> {
    let mut sources = output.facets.sources.clone();
    for source in &mut sources {
        source.inputs.retain(|(table, _)| *table != output.target);
    }
    sources.retain(|source| !source.inputs.is_empty());
    sources
}
