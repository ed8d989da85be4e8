//! Removing any number of deleted entities for good, and saying what became of each.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use atlas_model::catalog::{AdminAudit, FailedEntity, Filter, Header, Mutation, PurgeSummary};
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};

use crate::{Client, Error, ErrorKind, Task, codes};

/// The most that Atlas takes, unless it is set lower.
const CHUNK: usize = 1000;
const ROUNDS: u32 = 3;
/// After so many chunks in a row have failed even alone, the fault is the server's.
const MAX_FAILURES_IN_A_ROW: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);
const UNKNOWN_OR_ACTIVE: [&str; 2] = [codes::NO_SUCH_GUID, codes::NOT_DELETED];
const NOT_RETRYABLE: [&str; 2] = [codes::INVALID_GUID, codes::NO_SUCH_TYPE];
const UUID_BYTES: usize = 36;
/// The most audit rows that are read for one run.
const MAX_ROWS_OF_RUN: u32 = 10_000;
/// The most purged entities that are read for one run, whatever count the server gives.
const MAX_PURGED_OF_RUN: i64 = 10_000_000;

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
            let filters = [Filter::new("runId", "eq", &run_id)];
            let mut rows = client.admin_audits(&filters, MAX_ROWS_OF_RUN, 0).await?;
            let is_summary = |row: &AdminAudit| {
                row.audit_row_kind.as_deref() == Some("SUMMARY") && row.run_id.as_ref() == Some(&run_id)
            };
            let Some(index) = rows.iter().position(is_summary) else {
                return Err(Error::invalid(format!("the audit has no purge run {run_id:?}")));
            };
            let summary_row = rows.remove(index);
            let summary = client.purge_summary(&summary_row.guid).await?;
            let purged = purged_by(&client, &summary_row).await?;
            Ok(PurgeRun { summary, batches: rows, purged })
        })
    }
}

async fn purged_by(client: &Client, row: &AdminAudit) -> Result<Vec<Header>, Error> {
    let count = row.result_count.unwrap_or(0).min(MAX_PURGED_OF_RUN);
    let mut purged = Vec::new();
    let mut seen = HashSet::new();
    // The server pages over guids, and leaves out those that it has no header for.
    for offset in (0..count).step_by(CHUNK) {
        let page = client.purge_details(&row.guid).param("limit", CHUNK).param("offset", offset).await?;
        purged.extend(page.into_iter().filter(|header| seen.insert(header.guid.clone())));
    }
    Ok(purged)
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
            let mut tallies = stream::iter(chunks).buffer_unordered(at_once);
            let mut all = PurgeTally::default();
            while let Some(tally) = tallies.next().await {
                let count = tally.asked;
                all.add(tally);
                progress(count);
            }
            retry_failed(&client, &mut all).await;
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
    /// How many guids its chunk had.
    asked: usize,
    outcomes: BTreeMap<String, Outcome>,
    runs: Vec<PurgeSummary>,
    /// The chunks that are worth another try.
    to_retry: Vec<Vec<String>>,
}

/// One chunk at a time, since Atlas's transactions deadlock where their entities are linked, and one can lose every time.
async fn retry_failed(client: &Client, all: &mut PurgeTally) {
    let mut failures_in_a_row = 0;
    for round in 1..ROUNDS {
        for guids in std::mem::take(&mut all.to_retry) {
            if failures_in_a_row == MAX_FAILURES_IN_A_ROW {
                return;
            }
            tokio::time::sleep(PAUSE * round).await;
            let tally = purge_chunk(client.clone(), guids).await;
            let has_failed_whole = tally.outcomes.values().all(|outcome| matches!(outcome, Outcome::Failed(_)));
            failures_in_a_row = if has_failed_whole { failures_in_a_row + 1 } else { 0 };
            all.add(tally);
        }
    }
}

async fn purge_chunk(client: Client, guids: Vec<String>) -> PurgeTally {
    let mut tally = PurgeTally { asked: guids.len(), ..PurgeTally::default() };
    let mut requests = vec![guids];
    while let Some(guids) = requests.pop() {
        match client.purge_once(&guids).await {
            Ok(reply) => tally.note_reply(&guids, reply),
            // The server's limit is lower, so each half gets a request.
            Err(error) if error.has_code(codes::TOO_MANY_TO_PURGE) && guids.len() > 1 => {
                requests.extend(guids.chunks(guids.len().div_ceil(2)).map(Into::into));
            }
            Err(error) => tally.note_error(guids, &error),
        }
    }
    tally
}

impl PurgeTally {
    fn add(&mut self, later: Self) {
        for (guid, outcome) in later.outcomes {
            self.note(guid, outcome);
        }
        self.runs.extend(later.runs);
        self.to_retry.extend(later.to_retry);
    }

    /// The latest outcome counts, except that what is purged stays so.
    fn note(&mut self, guid: String, outcome: Outcome) {
        if !matches!(self.outcomes.get(&guid), Some(Outcome::Purged(_))) {
            self.outcomes.insert(guid, outcome);
        }
    }

    fn note_error(&mut self, asked: Vec<String>, error: &Error) {
        let doubt = if error.kind() == ErrorKind::Timeout { "; it may have been purged all the same" } else { "" };
        let message = format!("{error}{doubt}");
        let code = error.code().unwrap_or_default();
        for guid in &asked {
            self.note(guid.clone(), Outcome::Failed(failure(guid, code, &message)));
        }
        // Released servers purge a request in one transaction, and answer 500 if that fails.
        if error.status() == Some(500) {
            self.to_retry.push(asked);
        }
    }

    fn note_reply(&mut self, asked: &[String], mut reply: Mutation) {
        for guid in asked {
            self.note(guid.clone(), outcome_if_unmentioned(guid));
        }
        for header in reply.mutated_entities.remove("PURGE").unwrap_or_default() {
            self.note(header.guid.clone(), Outcome::Purged(Box::new(header)));
        }
        self.runs.extend(reply.summary);
        let mut to_retry = Vec::new();
        for entity in reply.failed_entities {
            let guid = entity.guid.clone();
            let code = entity.error_code.as_str();
            if UNKNOWN_OR_ACTIVE.contains(&code) {
                self.note(guid, Outcome::Skipped(entity));
                continue;
            }
            if !NOT_RETRYABLE.contains(&code) {
                to_retry.push(guid.clone());
            }
            self.note(guid, Outcome::Failed(entity));
        }
        self.to_retry.extend(to_retry.chunks(CHUNK).map(Into::into));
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

/// Older servers do not mention the guids that they pass over.
fn outcome_if_unmentioned(guid: &str) -> Outcome {
    let is_uuid = guid.len() == UUID_BYTES && guid.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    if is_uuid {
        Outcome::Skipped(failure(guid, "", "it is unknown, not deleted, or purged by an earlier request"))
    } else {
        Outcome::Failed(failure(guid, codes::INVALID_GUID, "it is not a guid"))
    }
}

fn failure(guid: &str, code: &str, message: &str) -> FailedEntity {
    let mut failure = FailedEntity::default();
    failure.guid = guid.into();
    failure.error_code = code.into();
    failure.error_message = message.into();
    failure
}
