//! How far the daemon has confirmed a queue's deliveries. The JSON names are a stored format.

use atlas_spool::{Error, Queue};
use serde::{Deserialize, Serialize};

const FILE: &str = "confirmed";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    version: u32,
    /// The index in the journal of the first delivery that has no verdict.
    pub next: u64,
    /// How many of the deliveries before it were missing.
    pub missing_before: u64,
    /// And how many of those after it.
    pub missing_after: u64,
    /// How many could not be judged, and why the last could not.
    pub unknown: u64,
    pub why_unknown: String,
    /// Why the last try to confirm failed.
    pub failure: Option<String>,
}

impl Checkpoint {
    /// `None` unless a daemon confirms this queue. If it is damaged, the verdicts so far still stand.
    pub fn read(queue: &Queue) -> Option<Self> {
        let bytes = queue.read_state(FILE, MAX_FILE_BYTES).ok()??;
        serde_json::from_slice(&bytes).ok().filter(|read: &Self| read.version == VERSION)
    }

    pub fn write(&self, queue: &Queue) -> Result<(), Error> {
        let json = serde_json::to_vec(&Self { version: VERSION, ..self.clone() }).unwrap_or_default();
        queue.write_state(FILE, &json)
    }

    pub fn remove(queue: &Queue) -> Result<(), Error> {
        queue.remove_state(FILE)
    }
}
