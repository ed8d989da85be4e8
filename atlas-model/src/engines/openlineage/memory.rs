//! What the mapper remembers between events. Its fields are a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::event::{Field, Source};
use super::target::Target;

const MAX_ENDED_RUNS: usize = 200;

/// In each list the most recently used is last.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub(super) runs: Vec<Run>,
    pub(super) processes: Vec<Process>,
    /// A path, and the table that is stored there.
    pub(super) tables: Vec<(String, Target)>,
    pub(super) warehouses: Vec<String>,
    pub(super) unknown_namespaces: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Run {
    pub id: String,
    pub job: String,
    pub job_run: String,
    pub sql: String,
    pub inputs: Vec<Use>,
    pub outputs: Vec<Use>,
    /// It has something that was not sent yet.
    pub is_unsent: bool,
    pub is_complete: bool,
    pub has_failed: bool,
    /// One of its datasets was dropped or renamed after it completed, so a late event would bring that back.
    pub is_outdated: bool,
    /// A digest of the details of each of its last events.
    pub seen: Vec<u32>,
    /// The type and the qualified name of the process that was sent for it.
    pub process: Option<(String, String)>,
}

/// A dataset, with all that a run's events have said of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Use {
    pub target: Target,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub location: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub change: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Target>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source<Target>>,
    /// Its drop or its rename was sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_changed: bool,
}

/// All that one run of a job has read to make these outputs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Process {
    pub type_name: String,
    pub name: String,
    pub job_run: String,
    pub inputs: Vec<Target>,
    pub outputs: Vec<Target>,
}

impl Memory {
    /// Forgets the oldest of each list, until all is about this large. Gives the runs whose lineage must be sent
    /// now, or be lost.
    pub(super) fn shrink(&mut self, max_bytes: usize) -> Vec<Run> {
        fn trim<T: Serialize>(list: &mut Vec<T>, max_bytes: usize) -> Vec<T> {
            let mut bytes = 0;
            let fits = |item: &&T| {
                bytes += size_of_json(item);
                bytes <= max_bytes
            };
            let kept = list.iter().rev().take_while(fits).count();
            list.drain(..list.len() - kept).collect()
        }
        // All is read and written for each event, and an ended run serves only to know a late event.
        let has_ended = |run: &Run| run.is_complete || run.has_failed;
        let mut excess = self.runs.iter().filter(|run| has_ended(run)).count().saturating_sub(MAX_ENDED_RUNS);
        self.runs.retain(|run| !has_ended(run) || excess.checked_sub(1).inspect(|left| excess = *left).is_none());
        trim(&mut self.tables, max_bytes / 4);
        trim(&mut self.processes, max_bytes / 16);
        trim(&mut self.warehouses, max_bytes / 64);
        trim(&mut self.unknown_namespaces, max_bytes / 64);
        trim(&mut self.runs, max_bytes / 2).into_iter().filter(|run| run.is_unsent && !run.has_failed).collect()
    }
}

impl Run {
    /// Says whether these details are new to it.
    pub fn see(&mut self, uses: [&Vec<Use>; 2]) -> bool {
        let details: Vec<_> = uses
            .into_iter()
            .flatten()
            .filter(|it| it.fields.len() + it.sources.len() > 0)
            .map(|it| (&it.fields, &it.sources))
            .collect();
        let digest = Sha256::digest(serde_json::to_vec(&details).unwrap_or_default())
            .iter()
            .take(4)
            .fold(0, |number, byte| number << 8 | u32::from(*byte));
        let is_new = !details.is_empty() && !self.seen.contains(&digest);
        if is_new {
            self.seen.insert(0, digest);
            self.seen.truncate(8);
        }
        is_new
    }

    /// Keeps only which datasets it had.
    pub fn forget_details(&mut self) {
        self.sql.clear();
        for dataset in self.inputs.iter_mut().chain(&mut self.outputs) {
            dataset.fields = Default::default();
            dataset.sources = Default::default();
        }
    }
}

impl Use {
    pub fn of(target: Target) -> Self {
        Self {
            target,
            location: String::new(),
            change: String::new(),
            previous: None,
            fields: Vec::new(),
            sources: Vec::new(),
            is_changed: false,
        }
    }

    /// What a later event leaves out stays.
    pub fn merge_into(side: &mut Vec<Self>, more: Vec<Self>) {
        let mut places: BTreeMap<_, _> = side.iter().map(|it| it.target.clone()).zip(0..).collect();
        for new in more {
            let place = *places.entry(new.target.clone()).or_insert(side.len());
            let Some(old) = side.get_mut(place) else {
                side.push(new);
                continue;
            };
            let stated = |old: &mut String, new: String| *old = if new.is_empty() { std::mem::take(old) } else { new };
            stated(&mut old.location, new.location);
            stated(&mut old.change, new.change);
            old.previous = old.previous.take().or(new.previous);
            merge_by(&mut old.fields, new.fields, |field| field.name.clone());
            merge_by(&mut old.sources, new.sources, |source| source.column.clone());
        }
    }
}

fn merge_by<T>(old: &mut Vec<T>, new: Vec<T>, key: impl Fn(&T) -> String) {
    let places: BTreeMap<_, usize> = old.iter().map(&key).zip(0..).collect();
    for item in new {
        match places.get(&key(&item)) {
            Some(place) => old[*place] = item,
            None => old.push(item),
        }
    }
}

pub(super) fn size_of_json(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len() + 1)
}

/// Takes an item out of a list, to be put back as the most recently used.
pub(super) fn take<T>(list: &mut Vec<T>, is_it: impl Fn(&T) -> bool) -> Option<T> {
    list.iter().rposition(is_it).map(|at| list.remove(at))
}
