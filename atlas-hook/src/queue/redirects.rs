//! An operator's corrections of topics. The shipper applies them as it sends, so that no event loses its place.

use std::collections::BTreeMap;

use atlas_spool::Queue;
use serde::{Deserialize, Serialize};

use crate::Error;

const FILE: &str = "redirects";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Redirects {
    version: u32,
    /// From the topic that is stored with an event to the one that it goes to.
    pub topics: BTreeMap<String, String>,
}

impl Redirects {
    /// A file that cannot be understood is an error, since events would otherwise go to the wrong topic.
    pub fn read(queue: &Queue) -> Result<Self, Error> {
        let Some(bytes) = queue.read_state(FILE, MAX_FILE_BYTES)? else { return Ok(Self::default()) };
        if let Ok(redirects) = serde_json::from_slice::<Self>(&bytes)
            && redirects.version == VERSION
        {
            return Ok(redirects);
        }
        let dir = queue.dir().display();
        Err(Error::io(format!("{dir}/state/{FILE} is damaged, or from a newer release; delete it and redirect again")))
    }

    pub fn write(self, queue: &Queue) -> Result<(), Error> {
        let bytes = serde_json::to_vec(&Self { version: VERSION, ..self }).unwrap_or_default();
        Ok(queue.with_reserve(bytes.len() as u64, || queue.write_state(FILE, &bytes))?)
    }

    pub fn apply<'a>(&'a self, topic: &'a str) -> &'a str {
        self.topics.get(topic).map_or(topic, String::as_str)
    }
}
