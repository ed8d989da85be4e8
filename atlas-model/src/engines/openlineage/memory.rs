//! What the mapper remembers between events. The keys and the values are a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::identity::DatasetId;
use super::run::{Run, Stage};
use super::state::{Process, Table};

/// How many new places one event may report. More warnings would only bury the first.
const MAX_PLACES: usize = 100;

/// Each section has limits of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Runs that have started and not ended.
    OpenRuns,
    /// Runs that have ended. They are kept only to recognise a late event.
    EndedRuns,
    /// Tables, paths, processes and namespaces.
    Facts,
    /// A few entries that are never forgotten.
    Kept,
}

/// Keeps the memory, as JSON. It may forget the oldest.
pub trait Store {
    /// The value of a key.
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>>;
    /// `None` removes the key.
    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>);
}

impl Store for BTreeMap<(Section, String), Option<Vec<u8>>> {
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>> {
        Self::get(self, &(section, key.into())).cloned().flatten()
    }

    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>) {
        self.insert((section, key.into()), value);
    }
}

/// When something happened. Of two with the same time, the one that arrived first is earlier.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(i64, u64)", into = "(i64, u64)")]
pub(crate) struct Moment {
    pub time_ms: i64,
    /// Counts the events that the mapper has taken.
    pub arrival: u64,
}

impl From<(i64, u64)> for Moment {
    fn from((time_ms, arrival): (i64, u64)) -> Self {
        Self { time_ms, arrival }
    }
}

impl From<Moment> for (i64, u64) {
    fn from(moment: Moment) -> Self {
        (moment.time_ms, moment.arrival)
    }
}

/// The catalogs that one Spark application has shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Catalogs {
    /// Each nickname, with the namespace of its tables' symlinks.
    pub known: BTreeSet<(String, String)>,
    /// What the last `USE` has named, which may be a catalog or a database.
    pub in_use: Option<String>,
}

pub(crate) struct Memory<'s> {
    store: &'s mut dyn Store,
    /// The aliases that would join the places that were first seen with this event.
    pub new_places: Vec<String>,
}

impl<'s> Memory<'s> {
    pub(crate) fn new(store: &'s mut dyn Store) -> Self {
        Self { store, new_places: Vec::new() }
    }

    /// Each call gives a later arrival.
    pub(crate) fn next_moment(&mut self, time_ms: i64) -> Moment {
        let arrival = self.read(Section::Kept, "arrivals").unwrap_or(0_u64) + 1;
        self.write(Section::Kept, "arrivals", &arrival);
        Moment { time_ms, arrival }
    }

    pub(crate) fn run(&mut self, key: &str) -> Option<Run> {
        self.read(Section::OpenRuns, key).or_else(|| self.read(Section::EndedRuns, key))
    }

    pub(crate) fn set_run(&mut self, key: &str, run: &Run) {
        if run.stage == Stage::Running {
            self.write(Section::OpenRuns, key, run);
            self.store.set(Section::EndedRuns, key, None);
        } else {
            self.write(Section::EndedRuns, key, run);
            self.store.set(Section::OpenRuns, key, None);
        }
    }

    pub(crate) fn table(&mut self, target: &DatasetId) -> Table {
        self.read(Section::Facts, &key("table", target)).unwrap_or_default()
    }

    pub(crate) fn set_table(&mut self, target: &DatasetId, table: &Table) {
        self.write(Section::Facts, &key("table", target), table);
    }

    pub(crate) fn process(&mut self, name: &str) -> Option<Process> {
        self.read(Section::Facts, &key("process", name))
    }

    pub(crate) fn set_process(&mut self, name: &str, process: Option<&Process>) {
        let value = process.and_then(|process| serde_json::to_vec(process).ok());
        self.store.set(Section::Facts, &key("process", name), value);
    }

    pub(crate) fn table_at(&mut self, path: &str) -> Option<DatasetId> {
        self.read(Section::Facts, &key("path", path))
    }

    pub(crate) fn set_table_at(&mut self, path: &str, table: &DatasetId) {
        self.write(Section::Facts, &key("path", path), table);
    }

    pub(crate) fn catalogs(&mut self, application: &str) -> Catalogs {
        self.read(Section::Facts, &key("catalogs", application)).unwrap_or_default()
    }

    pub(crate) fn set_catalogs(&mut self, application: &str, catalogs: &Catalogs) {
        let value = if *catalogs == Catalogs::default() { None } else { serde_json::to_vec(catalogs).ok() };
        self.store.set(Section::Facts, &key("catalogs", application), value);
    }

    /// True only the first time that it is asked.
    pub(crate) fn is_new(&mut self, kind: &str, name: &str) -> bool {
        let key = key("seen", (kind, name));
        let is_new = self.store.get(Section::Facts, &key).is_none();
        self.write(Section::Facts, &key, &true);
        is_new
    }

    /// Notes a place by the alias that would join it to the site's own. Says whether the place is new.
    pub(crate) fn add_place(&mut self, alias: &str) -> bool {
        let is_new = self.new_places.len() < MAX_PLACES && self.is_new("place", alias);
        if is_new {
            self.new_places.push(alias.into());
        }
        is_new
    }

    /// Whether these brokers share one with the first that were seen. It decides only what is logged.
    pub(crate) fn is_first_kafka(&mut self, brokers: &str) -> bool {
        let first = self.read(Section::Kept, "kafka").unwrap_or_else(|| brokers.to_owned());
        self.write(Section::Kept, "kafka", &first);
        first.split(',').any(|known| brokers.split(',').any(|broker| broker == known))
    }

    /// Whether a memo of version 1 or 2 took this metastore, Trino server or warehouse folder for the site's own. Nothing is
    /// learnt like that any more, but the tables there keep their names.
    pub(crate) fn has_learnt_own(&mut self, place: &str, is_trino: bool) -> bool {
        let own: Option<String> = self.read(Section::Kept, &key("metastore", is_trino));
        if let Some(own) = own
            && (own == place || is_short_for(place, &own) || is_short_for(&own, place))
        {
            return true;
        }
        self.store.get(Section::Kept, &key("warehouse", place)).is_some()
    }

    /// Whether a memo of version 1 or 2 took this namespace to hold tables.
    pub(crate) fn has_learnt_database(&mut self, namespace: &str) -> bool {
        self.store.get(Section::Kept, &key("database", namespace)).is_some()
    }

    fn read<T: DeserializeOwned>(&mut self, section: Section, key: &str) -> Option<T> {
        serde_json::from_slice(&self.store.get(section, key)?).ok()
    }

    fn write(&mut self, section: Section, key: &str, value: &impl Serialize) {
        self.store.set(section, key, serde_json::to_vec(value).ok());
    }
}

/// Athena names a region's Glue catalog without the account, and a metastore's port may have been left out.
fn is_short_for(short: &str, long: &str) -> bool {
    let Some(rest) = long.strip_prefix(short) else { return false };
    let lacks_account = short.starts_with("glue:") && rest.starts_with(':');
    lacks_account || rest == ":9083"
}

pub(crate) fn key(kind: &str, subject: impl Serialize) -> String {
    serde_json::to_string(&(kind, subject)).unwrap_or_default()
}

/// The first four bytes of the SHA-256 hash, big-endian.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> u32 {
    Sha256::digest(bytes).iter().take(4).fold(0, |number, byte| number << 8 | u32::from(*byte))
}
