//! The links of a process: following them through renames, and merging a flow's with the earlier ones.

use std::collections::BTreeMap;

use super::{Link, Process, RunMark, State};
use crate::engines::openlineage::identity::DatasetId;
use crate::engines::openlineage::memory::digest;

/// Which of the earlier links stay if a flow does not report them.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    All,
    OfRun(RunMark),
    None,
}

impl Kept {
    fn keeps(self, link: &Link) -> bool {
        match self {
            Self::All => true,
            Self::OfRun(run) => link.run == run,
            Self::None => false,
        }
    }
}

impl State<'_, '_> {
    /// `None` if the dataset was dropped since this run used it.
    pub(super) fn link(&mut self, target: &DatasetId, is_read: bool) -> Option<Link> {
        let target = self.mark_seen(target, self.moment_of(is_read))?;
        let generation = self.table(&target).generation;
        Some(Link { target, column: None, generation, run: self.run })
    }

    /// Earlier links, after the renames and drops since. A link to a table that is gone is left as it is in the catalog.
    pub(super) fn current_links(&mut self, links: Vec<Link>) -> Vec<Link> {
        links.into_iter().filter_map(|link| self.current_link(link)).collect()
    }

    pub(super) fn current_link(&mut self, mut link: Link) -> Option<Link> {
        let table = self.table(&link.target);
        if table.generation != link.generation {
            // Only the last end of a name is remembered, so the successor of an older table is not known.
            if table.generation != link.generation + 1 {
                return None;
            }
            let end = table.end.clone()?;
            link.target = self.present_name(&end.successor?, end.at)?;
            link.generation = self.table(&link.target).generation;
        }
        if let Some(column) = &link.column {
            let table = self.table(&link.target);
            match table.former_columns.get(column) {
                None => {}
                Some(Some(new_name)) if table.columns.contains_key(new_name) => link.column = Some(new_name.clone()),
                Some(_) => return None,
            }
        }
        Some(link)
    }
}

/// One list of a process's links after a flow, with the new links first. `list` names the list within the process.
pub(super) fn merge_links(
    process: &mut Process,
    list: &str,
    earlier: Vec<Link>,
    reported: Vec<Link>,
    kept: Kept,
) -> Vec<Link> {
    let key = |link: &Link| (link.target.clone(), link.column.clone());
    // These digests are stored, so the text may not change.
    let digest_of = |link: &Link| digest(format!("{list} {:?}", key(link)));
    let mut new_links: BTreeMap<_, _> = reported.into_iter().map(|link| (key(&link), link)).collect();
    let mut staying = Vec::new();
    for link in earlier {
        if let Some(reported_again) = new_links.remove(&key(&link)) {
            staying.push(reported_again);
        } else if kept.keeps(&link) {
            staying.push(link);
        } else if link.run != process.run {
            process.removed.insert(digest_of(&link));
        }
    }
    if !process.removed.is_empty() && new_links.values().any(|link| process.removed.contains(&digest_of(link))) {
        process.is_reported_in_parts = true;
    }
    new_links.into_values().chain(staying).collect()
}
