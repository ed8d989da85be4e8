//! The mapper's memory as entries of the queue's memo, within limits. `docs/format.md` has the layout.

use std::collections::BTreeMap;

use atlas_model::Notification;
use atlas_model::build::Context;
use atlas_model::engines::openlineage::{Event, Section, Store, import_version_1};
use atlas_spool::{Clock, Memo, MemoEntry, MemoValue, Queue, SystemClock};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, ErrorKind};

const VERSION: u32 = 2;
const MAX_VERSION_1_BYTES: u64 = 8 << 20;
const MAX_ENTRY_BYTES: usize = 32 << 20;
/// An entry that is set to what it was is written again after this long, so that it is not the oldest.
const REFRESH_NS: u64 = 24 * 3600 * 1_000_000_000;

/// A section's folder, and the entries and bytes that it may have. Past either, the oldest go until a sixth is free.
fn limits(section: Section) -> (&'static str, Usage) {
    match section {
        Section::OpenRuns => ("open", Usage { entries: 12_000, bytes: 384 << 20 }),
        Section::EndedRuns => ("ended", Usage { entries: 1_200, bytes: 24 << 20 }),
        Section::Facts => ("facts", Usage { entries: 60_000, bytes: 192 << 20 }),
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Usage {
    entries: u64,
    bytes: u64,
}

/// What the mapper has counted in one queue.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenLineageCounts {
    version: u32,
    /// Datasets that became generic ones, for want of a rule.
    pub unknown_datasets: u64,
    /// Runs that were pushed out of the memory before they ended.
    pub forgotten_runs: u64,
    usage: BTreeMap<String, Usage>,
}

impl OpenLineageCounts {
    pub fn of(queue: &Queue) -> Self {
        let mut counts = Self::read(&head(queue).read().unwrap_or_default());
        counts.unknown_datasets += Self::of_version_1(&queue.read_memo(256).unwrap_or_default()).unknown_datasets;
        counts
    }

    fn read(value: &MemoValue) -> Self {
        value.bytes.as_ref().and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
    }

    fn of_version_1(memo: &[u8]) -> Self {
        memo.split(|byte| *byte == b'\n').next().and_then(|line| serde_json::from_slice(line).ok()).unwrap_or_default()
    }
}

fn head(queue: &Queue) -> MemoEntry {
    queue.memo_entry("head", "counts")
}

/// The memory, locked while one batch is mapped and appended.
pub struct OpenLineageMemory {
    memo: Memo,
    queue: Queue,
    counts: OpenLineageCounts,
    stored_counts: MemoValue,
    /// What the batch sets, by section and file name.
    changes: BTreeMap<(Section, String), Option<Vec<u8>>>,
    has_imported: bool,
    /// The first failure to read.
    error: Option<atlas_spool::Error>,
}

impl OpenLineageMemory {
    pub fn lock(queue: &Queue) -> Result<Self, Error> {
        let (memo, stored_counts, old) =
            (queue.hold_memo()?, head(queue).read()?, queue.read_memo(MAX_VERSION_1_BYTES)?);
        let (mut counts, dir) = (OpenLineageCounts::read(&stored_counts), queue.dir().display());
        if counts.version > VERSION {
            let why = format!("the memo in {dir} has version {}, from a newer release", counts.version);
            return Err(Error::new(ErrorKind::Io, why));
        }
        counts.version = VERSION;
        counts.unknown_datasets += OpenLineageCounts::of_version_1(&old).unknown_datasets;
        let (queue, has_imported) = (queue.clone(), !old.is_empty());
        let mut memory =
            Self { memo, queue, counts, stored_counts, changes: BTreeMap::new(), has_imported, error: None };
        if has_imported && !import_version_1(old.split(|byte| *byte == b'\n').nth(1).unwrap_or_default(), &mut memory) {
            tracing::warn!("the memo in {dir} is damaged, so OpenLineage runs that are under way start afresh");
        }
        Ok(memory)
    }

    pub fn map(
        &mut self,
        event: &Event,
        aliases: &[(String, String)],
        context: &Context,
    ) -> Result<Vec<Notification>, Error> {
        let mapped = event.map(self, aliases, context)?;
        self.error.take().map_or(Ok(()), Err)?;
        self.counts.unknown_datasets = self.counts.unknown_datasets.saturating_add(mapped.unknown_datasets);
        mapped.warnings.iter().take(10).for_each(|warning| tracing::warn!("{warning}"));
        Ok(mapped.notifications)
    }

    /// The memory changes only if `append` succeeds. Returns the entries that are yet to be synced.
    pub fn commit_with(mut self, append: impl FnOnce() -> Result<(), Error>) -> Result<Vec<MemoEntry>, Error> {
        let (mut prepared, mut removed) = (Vec::new(), Vec::new());
        for ((section, name), new) in std::mem::take(&mut self.changes) {
            let entry = self.queue.memo_entry(limits(section).0, &name);
            if section == Section::OpenRuns && new.as_ref().is_some_and(|new| new.len() > MAX_ENTRY_BYTES) {
                self.count_forgotten(1);
            }
            let (old, new) = (entry.read()?, new.filter(|new| new.len() <= MAX_ENTRY_BYTES));
            if old.bytes == new && (new.is_none() || SystemClock.now_ns().saturating_sub(old.time_ns) < REFRESH_NS) {
                continue;
            }
            let (usage, [was, is]) =
                (self.usage(section), [&old.bytes, &new].map(|it| it.as_ref().map(|it| it.len() as u64)));
            usage.entries = (usage.entries + u64::from(is.is_some())).saturating_sub(was.is_some().into());
            usage.bytes = (usage.bytes + is.unwrap_or(0)).saturating_sub(was.unwrap_or(0));
            match new {
                Some(new) => prepared.push(entry.prepare(&old, &new)?),
                None => removed.push(entry),
            }
        }
        prepared.extend(self.prepare_counts()?);
        if self.has_imported {
            self.memo.prepare(b"")?;
        }
        append()?;

        let mut written = prepared.into_iter().map(|entry| entry.commit()).collect::<Result<Vec<_>, _>>()?;
        removed.iter().try_for_each(MemoEntry::remove)?;
        written.extend(removed);
        for section in [Section::OpenRuns, Section::EndedRuns, Section::Facts] {
            // The events are accepted, and an error would have the caller send them again.
            match self.forget_oldest(section) {
                Ok(counts) => written.extend(counts),
                Err(error) => tracing::warn!("the OpenLineage memo is over its limit, and cannot be trimmed: {error}"),
            }
        }
        if self.has_imported || written.iter().any(MemoEntry::is_always_synced) {
            MemoEntry::sync_all(&std::mem::take(&mut written))?;
        }
        self.memo.commit()?;
        Ok(written)
    }

    fn usage(&mut self, section: Section) -> &mut Usage {
        self.counts.usage.entry(limits(section).0.into()).or_default()
    }

    fn prepare_counts(&mut self) -> Result<Option<atlas_spool::PreparedEntry>, Error> {
        let json = serde_json::to_vec(&self.counts).unwrap_or_default();
        let is_changed = self.stored_counts.bytes.as_ref() != Some(&json);
        Ok(is_changed.then(|| head(&self.queue).prepare(&self.stored_counts, &json)).transpose()?)
    }

    /// It reads the whole section, but only once for each sixth of it that is new. Returns the counts' entry.
    fn forget_oldest(&mut self, section: Section) -> Result<Option<MemoEntry>, Error> {
        let ((folder, limit), usage) = (limits(section), *self.usage(section));
        if usage.entries <= limit.entries && usage.bytes <= limit.bytes {
            return Ok(None);
        }
        let read = |name: String| {
            let value = self.queue.memo_entry(folder, &name).read()?;
            Ok((std::cmp::Reverse(value.time_ns), value.bytes.map_or(0, |it| it.len() as u64), name))
        };
        let mut entries = self.queue.memo_names(folder)?.into_iter().map(read).collect::<Result<Vec<_>, Error>>()?;
        entries.sort_unstable();
        let (mut kept, mut forgotten) = (Usage::default(), 0);
        for (_, bytes, name) in entries {
            if bytes > 0 && kept.entries < limit.entries / 6 * 5 && kept.bytes + bytes <= limit.bytes / 6 * 5 {
                kept = Usage { entries: kept.entries + 1, bytes: kept.bytes + bytes };
            } else {
                self.queue.memo_entry(folder, &name).remove()?;
                forgotten += u64::from(bytes > 0);
            }
        }
        match section {
            Section::OpenRuns => self.count_forgotten(forgotten),
            Section::Facts => {
                tracing::warn!("the OpenLineage memo is full, and has forgotten {forgotten} tables and jobs")
            }
            Section::EndedRuns => {}
        }
        (*self.usage(section), self.stored_counts) = (kept, head(&self.queue).read()?);
        Ok(self.prepare_counts()?.map(|entry| entry.commit()).transpose()?)
    }

    fn count_forgotten(&mut self, runs: u64) {
        self.counts.forgotten_runs += runs;
        tracing::warn!(
            "the memo in {} is full, so {runs} OpenLineage runs that have not ended are forgotten; of each, only what \
             its later events say will be sent",
            self.queue.dir().display()
        );
    }
}

fn file_name(key: &str) -> String {
    format!("{:.32x}", Sha256::digest(key))
}

impl Store for OpenLineageMemory {
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>> {
        let place = (section, file_name(key));
        if let Some(changed) = self.changes.get(&place) {
            return changed.clone();
        }
        let value =
            self.queue.memo_entry(limits(section).0, &place.1).read().map_err(|error| self.error = Some(error)).ok()?;
        if value.is_damaged {
            tracing::warn!(
                "the memo in {} is damaged, so the last change to {key:?} is lost",
                self.queue.dir().display()
            );
        }
        value.bytes
    }

    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>) {
        self.changes.insert((section, file_name(key)), value);
    }
}
