//! The OpenLineage mapper's settings, and its memory in the queue's memo.

mod memo;

pub use memo::{OpenLineageCounts, OpenLineageMemory};

use crate::Error;
use crate::config::{Values, keys};

pub fn aliases(values: &Values) -> Result<Vec<(String, String)>, Error> {
    let Some(setting) = values.get(keys::OPENLINEAGE_ALIASES) else { return Ok(Vec::new()) };
    let pair = |item: &String| {
        item.split_once('=')
            .map(|(from, to)| (from.trim().to_owned(), to.trim().to_owned()))
            .filter(|(from, to)| !from.is_empty() && !to.is_empty())
    };
    setting.list().iter().map(pair).collect::<Option<_>>().ok_or_else(|| setting.bad_value("a list of FROM=TO"))
}
