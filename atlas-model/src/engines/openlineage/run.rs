//! A run, with all that its events have said. The fields are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::dataset::{About, Field, Source, keep_or_replace};
use super::event::Sender;
use super::memory::digest;
use super::target::Target;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: String,
    pub job: String,
    pub job_run: String,
    pub sender: Sender,
    pub sql: String,
    pub dialect: String,
    pub about: About,
    pub inputs: Vec<Use>,
    pub outputs: Vec<Use>,
    /// The times of its first event and of its last.
    pub started_ms: Option<i64>,
    pub time_ms: i64,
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

/// A dataset that a run reads or writes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub target: Target,
    #[serde(flatten)]
    pub told: Told,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    pub location: String,
    pub change: String,
    pub previous: Option<Target>,
    pub fields: Vec<Field>,
    /// The fields are surely all of its columns.
    pub is_whole: bool,
    pub sources: Vec<Source<Target>>,
    pub own_inputs: Option<Vec<Target>>,
    pub about: About,
    pub is_ephemeral: bool,
    /// The table's generation when the run first named it.
    pub generation: u32,
    /// Its drop or its rename was sent.
    pub is_changed: bool,
}

impl Run {
    /// Says whether these details are new to it.
    pub fn see(&mut self, uses: [&Vec<Use>; 2]) -> bool {
        let details = uses.into_iter().flatten().map(|it| (&it.told.fields, &it.told.sources));
        let details: Vec<_> = details.filter(|(fields, sources)| fields.len() + sources.len() > 0).collect();
        let digest = digest(serde_json::to_vec(&details).unwrap_or_default());
        let is_new = !details.is_empty() && !self.seen.contains(&digest);
        if is_new {
            self.seen.insert(0, digest);
            self.seen.truncate(8);
        }
        is_new
    }

    /// Keeps only which datasets it had, and the SQL, which may say what became of them.
    pub fn forget_details(&mut self) {
        for Use { told, .. } in self.inputs.iter_mut().chain(&mut self.outputs) {
            (told.fields, told.sources, told.is_whole) = Default::default();
        }
    }

    pub fn targets(&self) -> BTreeSet<Target> {
        self.inputs.iter().chain(&self.outputs).map(|it| it.target.clone()).collect()
    }

    /// Whether it decides which columns an output has, and their types.
    pub fn defines(&self, output: &Use) -> bool {
        let says =
            |words: &str| self.sql.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ").contains(words);
        match output.told.change.as_str() {
            _ if self.sender == Sender::Dbt || self.job.is_empty() => true,
            // The table may have been there, with other columns.
            "CREATE" | "ALTER" => !says("if not exists"),
            "OVERWRITE" => says("or replace"),
            _ => false,
        }
    }
}

impl Use {
    pub fn of(target: Target) -> Self {
        Self { target, told: Told::default() }
    }

    /// What a later event leaves out stays.
    pub fn merge_into(side: &mut Vec<Self>, more: Vec<Self>) {
        let mut places: BTreeMap<_, _> = side.iter().map(|it| it.target.clone()).zip(0..).collect();
        for new in more {
            let place = *places.entry(new.target.clone()).or_insert(side.len());
            match side.get_mut(place) {
                Some(old) => old.told.update(new.told),
                None => side.push(new),
            }
        }
    }
}

impl Told {
    fn update(&mut self, new: Self) {
        keep_or_replace(&mut self.location, &new.location);
        keep_or_replace(&mut self.change, &new.change);
        self.previous = self.previous.take().or(new.previous);
        self.own_inputs = new.own_inputs.or(self.own_inputs.take());
        self.about.update(&new.about);
        self.is_ephemeral |= new.is_ephemeral;
        if new.is_whole {
            (self.fields, self.is_whole) = (new.fields, true);
        } else if !self.is_whole {
            merge_by(&mut self.fields, new.fields, |field| field.name.clone());
        }
        merge_by(&mut self.sources, new.sources, |source| source.column.clone());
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
