//! The OpenLineage mapper's memory, in the queue's memo: a line with the [`Head`], and a line with the rest.

use atlas_model::Notification;
use atlas_model::build::Context;
use atlas_model::engines::openlineage::{Event, Memory};
use atlas_spool::{Memo, Queue};
use serde::{Deserialize, Serialize};

use crate::config::{Values, keys};
use crate::{Error, ErrorKind};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 8 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Head {
    version: u32,
    #[serde(default)]
    unknown_datasets: u64,
}

/// The memory, locked while one batch is mapped and appended.
pub struct OpenLineageMemory {
    memo: Memo,
    stored: Vec<u8>,
    head: Head,
    memory: Memory,
}

pub fn aliases(values: &Values) -> Result<Vec<(String, String)>, Error> {
    let Some(setting) = values.get(keys::OPENLINEAGE_ALIASES) else { return Ok(Vec::new()) };
    let pair = |item: &String| {
        item.split_once('=')
            .map(|(from, to)| (from.trim().to_owned(), to.trim().to_owned()))
            .filter(|(from, to)| !from.is_empty() && !to.is_empty())
    };
    setting.list().iter().map(pair).collect::<Option<_>>().ok_or_else(|| setting.bad_value("a list of FROM=TO"))
}

/// How many datasets have become generic ones, for want of a rule.
pub fn unknown_datasets(queue: &Queue) -> u64 {
    queue.read_memo(256).ok().and_then(|start| head(&start)).map_or(0, |head| head.unknown_datasets)
}

fn head(bytes: &[u8]) -> Option<Head> {
    serde_json::from_slice(bytes.split(|byte| *byte == b'\n').next()?).ok()
}

impl OpenLineageMemory {
    pub fn lock(queue: &Queue) -> Result<Self, Error> {
        let (memo, stored, dir) = (queue.hold_memo()?, queue.read_memo(MAX_BYTES)?, queue.dir().display());
        let head = head(&stored).unwrap_or_default();
        if head.version > VERSION {
            return Err(Error::new(
                ErrorKind::Io,
                format!("the memo in {dir} has version {}, from a newer release", head.version),
            ));
        }
        let memory = stored.split(|byte| *byte == b'\n').nth(1).and_then(|line| serde_json::from_slice(line).ok());
        if memory.is_none() && !stored.is_empty() {
            tracing::warn!("the memo in {dir} is damaged, so OpenLineage runs that are under way start afresh");
        }
        Ok(Self { memo, stored, head: Head { version: VERSION, ..head }, memory: memory.unwrap_or_default() })
    }

    pub fn map(
        &mut self,
        event: &Event,
        aliases: &[(String, String)],
        context: &Context,
    ) -> Result<Vec<Notification>, Error> {
        let mapped = event.map(&mut self.memory, aliases, context)?;
        self.head.unknown_datasets = self.head.unknown_datasets.saturating_add(mapped.unknown_datasets);
        for namespace in mapped.unknown_namespaces.iter().take(10) {
            tracing::warn!(
                "datasets in the OpenLineage namespace {namespace:?} become generic ones; see atlas.hook.openlineage.namespace.aliases"
            );
        }
        Ok(mapped.notifications)
    }

    /// The memory changes only if `append` succeeds.
    pub fn commit_with(mut self, append: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let lines = [serde_json::to_vec(&self.head), serde_json::to_vec(&self.memory)]
            .map(Result::unwrap_or_default)
            .join(&b'\n');
        if lines != self.stored {
            self.memo.prepare(&lines)?;
        }
        append()?;
        Ok(self.memo.commit()?)
    }
}
