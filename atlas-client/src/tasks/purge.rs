//! Removing any number of deleted entities for good, and saying what became of each.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use atlas_model::catalog::{AdminAudit, FailedEntity, Filter, Header, Mutation, PurgeSummary};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};

use crate::{Client, Error, ErrorKind, Task};

/// The most that Atlas takes, unless it is set lower.
const CHUNK: usize = 1000;
const ROUNDS: u32 = 3;
/// After so many chunks in a row have failed even alone, the fault is the server's.
const MOST_IN_VAIN: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
const UNKNOWN_OR_ACTIVE: [&str; 2] = ["ATLAS-404-00-005", "ATLAS-400-00-10A"];
/// Not a UUID, and of a type that is gone.
const HOPELESS: [&str; 2] = ["ATLAS-400-00-108", "ATLAS-404-00-001"];

/// A purge that is ready to go. Await it, or run it with [`wait`](Self::wait).
#[must_use = "a purge does nothing until it is awaited, or run with `wait`"]
pub struct Purge {
    client: Client,
    guids: Vec<String>,
    at_once: usize,
    progress: Box<dyn FnMut(usize) + Send>,
}

/// What became of every guid. Each that was asked for is in exactly one of the lists, which may also
/// name entities that those own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PurgeReport {
    /// Gone for good.
    pub purged: Vec<Header>,
    /// Unknown, purged before, or not deleted.
    pub skipped: Vec<FailedEntity>,
    /// Still there, or in doubt.
    pub failed: Vec<FailedEntity>,
    /// One for each request, on a server that has them. See [`Client::purge_run`].
    pub runs: Vec<PurgeSummary>,
}

/// What the server's audit has on one purge request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PurgeRun {
    /// Its counts.
    pub summary: PurgeSummary,
    /// A row for each transaction.
    pub batches: Vec<AdminAudit>,
    /// What it purged.
    pub purged: Vec<Header>,
}

impl Client {
    /// Purges any number of deleted entities, in chunks of up to 1,000. A chunk that fails neither
    /// undoes nor hides the others, so failures are in the report and not in an error. Guids that
    /// were lost to a failed transaction get two more rounds at the end, one request at a time.
    pub fn purge(&self, guids: impl IntoIterator<Item = impl AsRef<str>>) -> Purge {
        let mut seen = HashSet::new();
        let guids = guids.into_iter().map(|guid| guid.as_ref().to_owned()).filter(|guid| seen.insert(guid.clone()));
        Purge { client: self.clone(), guids: guids.collect(), at_once: 2, progress: Box::new(drop) }
    }

    /// Looks a purge request up in the audit, by the `run_id` in its summary.
    pub fn purge_run(&self, run_id: &str) -> Task<PurgeRun> {
        let run_id = run_id.to_owned();
        Task::new(self, async move |client| {
            let (filters, mut run) = ([Filter::new("runId", "eq", &run_id)], PurgeRun::default());
            run.batches = client.admin_audits(&filters, 10_000, 0).await?;
            let is_summary = |row: &AdminAudit| {
                row.audit_row_kind.as_deref() == Some("SUMMARY") && row.run_id.as_ref() == Some(&run_id)
            };
            let at = run.batches.iter().position(is_summary);
            let row =
                run.batches.remove(at.ok_or_else(|| Error::invalid(format!("the audit has no purge run {run_id:?}")))?);
            run.summary = client.purge_summary(&row.guid).await?;
            let mut seen = HashSet::new();
            // The server pages over guids, and leaves out those that it has no header for.
            for offset in (0..row.result_count.unwrap_or(0).min(10_000_000)).step_by(CHUNK) {
                let page = client.purge_details(&row.guid).param("limit", CHUNK).param("offset", offset).await?;
                run.purged.extend(page.into_iter().filter(|header| seen.insert(header.guid.clone())));
            }
            Ok(run)
        })
    }
}

impl Purge {
    /// How many requests may be under way together; 2 by default.
    pub fn at_once(self, requests: usize) -> Self {
        Self { at_once: requests.max(1), ..self }
    }

    /// After each chunk, this is told how many guids it had.
    pub fn on_progress(self, progress: impl FnMut(usize) + Send + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Runs it, blocking this thread.
    pub fn wait(self) -> Result<PurgeReport, Error> {
        self.into_task().wait()
    }

    fn into_task(self) -> Task<PurgeReport> {
        let Self { client, guids, at_once, mut progress } = self;
        Task::new(&client, async move |client| {
            let chunks: Vec<_> = guids.chunks(CHUNK).map(|chunk| purge_chunk(client.clone(), chunk.into())).collect();
            let (mut tallies, mut all) = (stream::iter(chunks).buffer_unordered(at_once), PurgeTally::default());
            while let Some((count, tally)) = tallies.next().await {
                all.add(tally);
                progress(count);
            }
            purge_again(&client, &mut all).await;
            Ok(all.into_report())
        })
    }
}

impl IntoFuture for Purge {
    type Output = Result<PurgeReport, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.into_task().into_future()
    }
}

impl fmt::Debug for Purge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Purge").field("guids", &self.guids.len()).finish_non_exhaustive()
    }
}

enum Outcome {
    Purged(Box<Header>),
    Skipped(FailedEntity),
    Failed(FailedEntity),
}

#[derive(Default)]
struct PurgeTally {
    outcomes: BTreeMap<String, Outcome>,
    runs: Vec<PurgeSummary>,
    /// The chunks that are worth another try.
    again: Vec<Vec<String>>,
}

/// One chunk at a time, since Atlas's transactions deadlock where their entities are linked, and one can lose every time.
async fn purge_again(client: &Client, all: &mut PurgeTally) {
    let mut in_vain = 0;
    for round in 1..ROUNDS {
        for guids in std::mem::take(&mut all.again) {
            if in_vain == MOST_IN_VAIN {
                return;
            }
            tokio::time::sleep(PAUSE * round).await;
            let (_, tally) = purge_chunk(client.clone(), guids).await;
            let is_in_vain = tally.outcomes.values().all(|outcome| matches!(outcome, Outcome::Failed(_)));
            in_vain = if is_in_vain { in_vain + 1 } else { 0 };
            all.add(tally);
        }
    }
}

async fn purge_chunk(client: Client, guids: Vec<String>) -> (usize, PurgeTally) {
    let (count, mut tally, mut requests) = (guids.len(), PurgeTally::default(), vec![guids]);
    while let Some(guids) = requests.pop() {
        match client.purge_once(&guids).await {
            Ok(reply) => tally.note_reply(&guids, reply),
            // The server's limit is lower.
            Err(error) if error.has_code("400-00-109") && guids.len() > 1 => {
                requests.extend(guids.chunks(guids.len().div_ceil(2)).map(Into::into));
            }
            Err(error) => {
                let doubt =
                    if error.kind() == ErrorKind::Timeout { "; it may have been purged all the same" } else { "" };
                let (code, message) = (error.code().unwrap_or_default(), format!("{error}{doubt}"));
                guids.iter().for_each(|guid| tally.note(guid.clone(), Outcome::Failed(failure(guid, code, &message))));
                // Released servers purge a request in one transaction, and answer so if that fails.
                tally.again.extend((error.status() == Some(500)).then_some(guids));
            }
        }
    }
    (count, tally)
}

impl PurgeTally {
    fn add(&mut self, later: Self) {
        later.outcomes.into_iter().for_each(|(guid, outcome)| self.note(guid, outcome));
        self.runs.extend(later.runs);
        self.again.extend(later.again);
    }

    /// The latest word counts, except that what is purged stays so.
    fn note(&mut self, guid: String, outcome: Outcome) {
        if !matches!(self.outcomes.get(&guid), Some(Outcome::Purged(_))) {
            self.outcomes.insert(guid, outcome);
        }
    }

    fn note_reply(&mut self, asked: &[String], mut reply: Mutation) {
        for guid in asked {
            // Older servers pass over such guids without a word.
            let is_uuid = guid.len() == 36 && guid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
            self.note(
                guid.clone(),
                match is_uuid {
                    true => Outcome::Skipped(failure(
                        guid,
                        "",
                        "it is unknown, not deleted, or purged by an earlier request",
                    )),
                    false => Outcome::Failed(failure(guid, HOPELESS[0], "it is not a guid")),
                },
            );
        }
        for header in reply.mutated_entities.remove("PURGE").unwrap_or_default() {
            self.note(header.guid.clone(), Outcome::Purged(Box::new(header)));
        }
        self.runs.extend(reply.summary);
        let mut again = Vec::new();
        for entity in reply.failed_entities {
            let (guid, is_among) =
                (entity.guid.clone(), |codes: [&str; 2]| codes.contains(&entity.error_code.as_str()));
            let is_skipped = is_among(UNKNOWN_OR_ACTIVE);
            again.extend((!is_skipped && !is_among(HOPELESS)).then(|| guid.clone()));
            self.note(guid, if is_skipped { Outcome::Skipped(entity) } else { Outcome::Failed(entity) });
        }
        self.again.extend(again.chunks(CHUNK).map(Into::into));
    }

    fn into_report(self) -> PurgeReport {
        let mut report = PurgeReport { runs: self.runs, ..PurgeReport::default() };
        for outcome in self.outcomes.into_values() {
            match outcome {
                Outcome::Purged(header) => report.purged.push(*header),
                Outcome::Skipped(entity) => report.skipped.push(entity),
                Outcome::Failed(entity) => report.failed.push(entity),
            }
        }
        report
    }
}

fn failure(guid: &str, code: &str, message: &str) -> FailedEntity {
    let mut failure = FailedEntity::default();
    failure.guid = guid.into();
    failure.error_code = code.into();
    failure.error_message = message.into();
    failure
}
