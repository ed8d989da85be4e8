//! Bulk purge: checks first, then batches of one transaction each, of which any may fail alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use atlas_model::catalog::{Filter, Header};
use atlas_model::{Entity, Object, Value};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::fault::{BAD_PARAMETERS, Cause, Fault, Result, UNKNOWN_GUID, refuse};
use crate::graph::{Removal, matches};
use crate::json::{fields, object, text};
use crate::store::{Node, Store, Tx, json_column, now_ms};

const NOT_DELETED: &str = "400-00-10A";
const MAX_GUID_BYTES: usize = 4096;
/// With hyphens. The parser also takes other forms, which Atlas does not.
const UUID_BYTES: usize = 36;
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// Before the second and the third try at a batch.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(1)];

#[derive(Default)]
pub struct Purger {
    /// By guid, the faults that its next batches are to meet.
    pub injected: Mutex<HashMap<String, Vec<Cause>>>,
}

struct Run<'a> {
    id: String,
    operation: &'static str,
    user: &'a str,
    start_ms: i64,
}

/// What the checks leave to do.
struct Plan {
    /// Of the guids that failed the checks.
    faults: BTreeMap<String, Fault>,
    /// The other guids, with their dependents.
    guids: Vec<String>,
}

struct AdminAudit {
    row: Value,
    /// Only a `SUMMARY` row has one.
    summary: Option<Value>,
}

struct BatchOutcome<'a> {
    guids: &'a [String],
    purged: Result<Vec<Header>>,
}

impl Purger {
    /// Every outcome is a reply, unless the request itself is refused.
    pub fn purge(&self, store: &Store, mut guids: Vec<String>, operation: &'static str, user: &str) -> Result<Value> {
        let mut requested = HashSet::new();
        guids.retain(|guid| requested.insert(guid.clone()));
        check_request(&guids, store.settings.max_purge_guids)?;
        let run = Run { id: Uuid::new_v4().to_string(), operation, user, start_ms: now_ms() };
        let Plan { mut faults, guids: expanded } = store.run(user, |tx| tx.plan_purge(&guids))?;
        let valid_count = guids.len() - faults.len();

        let outcomes = self.purge_in_batches(store, &run, &expanded);
        let batch_count = outcomes.len();
        let mut purged = Vec::new();
        for outcome in outcomes {
            outcome.add_faults_to(&mut faults);
            purged.extend(outcome.purged.unwrap_or_default());
        }
        for (guid, fault) in faults.iter().filter(|(_, fault)| !is_skip(fault)) {
            store.log("purgefailure.log", &format!("[{}] {guid}: {fault}", run.id));
        }

        let mut of_requested = Counts::default();
        let mut of_dependents = Counts::default();
        for header in &purged {
            let counts = if requested.contains(&header.guid) { &mut of_requested } else { &mut of_dependents };
            counts.purged += 1;
        }
        for (guid, fault) in &faults {
            let counts = if requested.contains(guid) { &mut of_requested } else { &mut of_dependents };
            counts.add_fault(fault);
        }
        let summary = object! {
            "runId": &run.id, "executionFailed": faults.values().any(|fault| fault.status() == 500),
            "requestedCount": guids.len(), "validGuidCount": valid_count, "expandedEntityCount": expanded.len(),
            "purgedCount": of_requested.purged, "purgedDependenciesCount": of_dependents.purged,
            "failedCount": of_requested.failed, "failedDependenciesCount": of_dependents.failed,
            "skippedRequestedCount": of_requested.skipped, "skippedDependenciesCount": of_dependents.skipped,
            "skippedCount": of_requested.skipped + of_dependents.skipped, "unprocessedCount": 0, "batchCount": batch_count,
        };
        store.run(user, |tx| tx.add_admin_audit(&run, &guids, &purged, Some(&summary)))?;
        Ok(reply(summary, &faults, purged))
    }

    /// This thread is one of the workers, so every batch is done even if no other thread can start.
    fn purge_in_batches<'a>(&self, store: &Store, run: &Run<'_>, guids: &'a [String]) -> Vec<BatchOutcome<'a>> {
        let batches = guids.chunks(store.settings.purge_batch);
        let worker_count = store.settings.purge_workers.min(batches.len());
        let batches = Mutex::new(batches);
        let outcomes = Mutex::new(Vec::new());
        let next_batch = || batches.lock().next();
        let work = || {
            while let Some(guids) = next_batch() {
                let purged = self.purge_batch(store, run, guids);
                outcomes.lock().push(BatchOutcome { guids, purged });
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..worker_count {
                drop(std::thread::Builder::new().spawn_scoped(scope, work));
            }
            work();
        });
        outcomes.into_inner()
    }

    /// Only a lock conflict is tried again.
    fn purge_batch(&self, store: &Store, run: &Run<'_>, batch: &[String]) -> Result<Vec<Header>> {
        let attempt = || store.run_within(LOCK_TIMEOUT, run.user, |tx| self.try_batch(tx, run, batch));
        let mut outcome = attempt();
        for pause in PAUSES {
            let is_conflict = outcome.as_ref().is_err_and(|fault| fault.cause == Cause::LockConflict);
            if !is_conflict || !store.sleep(pause) {
                break;
            }
            outcome = attempt();
        }
        if outcome.is_err() {
            store.run(run.user, |tx| tx.add_admin_audit(run, batch, &[], None))?;
        }
        outcome
    }

    fn try_batch(&self, tx: &Tx<'_>, run: &Run<'_>, batch: &[String]) -> Result<Vec<Header>> {
        let mut purged = Vec::new();
        for guid in batch {
            purged.extend(tx.purge_one(guid)?);
        }
        // An injected fault comes after the writes, so that the rollback is real.
        if let Some(cause) = batch.iter().find_map(|guid| self.injected.lock().get_mut(guid)?.pop()) {
            return Err(Fault::internal(cause, "the batch was made to fail"));
        }
        tx.add_admin_audit(run, batch, &purged, None)?;
        Ok(purged)
    }

    /// Purges what has been deleted for long enough, whenever the schedule says.
    pub fn keep_schedule(&self, store: &Store) {
        let Some(schedule) = &store.settings.purge_schedule else { return };
        while let Ok(next) = schedule.find_next_occurrence(&chrono::Local::now(), false) {
            let wait = (next - chrono::Local::now()).to_std().unwrap_or_default();
            if !store.sleep(wait) {
                return;
            }
            if let Err(fault) = self.purge_expired(store) {
                tracing::error!("the scheduled purge failed: {fault}");
            }
        }
    }

    fn purge_expired(&self, store: &Store) -> Result<()> {
        let before_ms = now_ms() - store.settings.retention.as_millis() as i64;
        let sql = "SELECT guid FROM entities WHERE NOT is_active AND updated_ms <= ?";
        let expired = store.run("", |tx| tx.column::<String>(sql, [before_ms]))?;
        for guids in expired.chunks(store.settings.max_purge_guids) {
            self.purge(store, guids.into(), "AUTO_PURGE", "atlas")?;
        }
        Ok(())
    }
}

impl BatchOutcome<'_> {
    /// Adds one for each guid of the batch that it did not purge.
    fn add_faults_to(&self, faults: &mut BTreeMap<String, Fault>) {
        match &self.purged {
            Ok(headers) => {
                let done: HashSet<_> = headers.iter().map(|header| &header.guid).collect();
                for guid in self.guids.iter().filter(|guid| !done.contains(guid)) {
                    faults.insert(guid.clone(), Fault::new(UNKNOWN_GUID, "another request has purged it"));
                }
            }
            Err(fault) => faults.extend(self.guids.iter().map(|guid| (guid.clone(), fault.clone()))),
        }
    }
}

#[derive(Default)]
struct Counts {
    purged: usize,
    skipped: usize,
    failed: usize,
}

impl Counts {
    fn add_fault(&mut self, fault: &Fault) {
        if is_skip(fault) {
            self.skipped += 1;
        } else {
            self.failed += 1;
        }
    }
}

/// An entity that is gone or still active counts as skipped, and not as failed.
fn is_skip(fault: &Fault) -> bool {
    [UNKNOWN_GUID, NOT_DELETED].contains(&fault.code)
}

fn check_request(guids: &[String], limit: usize) -> Result<()> {
    if guids.is_empty() {
        refuse!(BAD_PARAMETERS, "invalid parameters: Guid(s) not specified");
    }
    if guids.len() > limit {
        refuse!("400-00-109", "purge request size {} exceeds maximum limit {limit}", guids.len());
    }
    if guids.iter().any(|guid| guid.len() > MAX_GUID_BYTES) {
        refuse!("400-00-057", "Length of query param guid exceeds the limit");
    }
    Ok(())
}

fn reply(summary: Value, faults: &BTreeMap<String, Fault>, purged: Vec<Header>) -> Value {
    let mut reply = fields! { "summary": summary };
    if !faults.is_empty() {
        let describe = |(guid, fault): (&String, &Fault)| {
            object! { "guid": guid, "errorCode": format!("ATLAS-{}", fault.code), "errorMessage": &fault.message }
        };
        reply.insert("failedEntities".into(), Value::Array(faults.iter().map(describe).collect()));
    }
    if !purged.is_empty() {
        reply.insert("mutatedEntities".into(), object! { "PURGE": purged });
    }
    reply.into()
}

impl Tx<'_> {
    fn plan_purge(&self, guids: &[String]) -> Result<Plan> {
        let mut faults = BTreeMap::new();
        let mut valid = Vec::new();
        for guid in guids {
            let is_uuid = guid.len() == UUID_BYTES && Uuid::parse_str(guid).is_ok();
            let fault = match self.find_by_guid(guid)? {
                _ if !is_uuid => Fault::new("400-00-108", format!("guid {guid} is not a valid UUID")),
                None => Fault::new(UNKNOWN_GUID, format!("Given instance guid {guid} is invalid/not found")),
                Some(node) if node.is_active() => {
                    Fault::new(NOT_DELETED, format!("entity {guid} is not in DELETED state"))
                }
                Some(node) => {
                    valid.push(node);
                    continue;
                }
            };
            faults.insert(guid.clone(), fault);
        }
        let together = valid.iter().map(|node| node.id).collect();
        let mut seen = HashSet::new();
        let mut expanded = Vec::new();
        for node in valid {
            let family = self.with_dependents(node, Removal::Purge { together: &together })?;
            // Owners go last, so that after a failure the owner still leads to what is left.
            for member in family.into_values().rev() {
                if seen.insert(member.id) {
                    expanded.push(member.guid().to_owned());
                }
            }
        }
        Ok(Plan { faults, guids: expanded })
    }

    fn purge_one(&self, guid: &str) -> Result<Option<Header>> {
        let Some(node) = self.find_by_guid(guid)? else { return Ok(None) };
        let header = self.header(&node, &[])?;
        self.audit(guid, "ENTITY_PURGE", format!("Purged: {}", node.entity))?;
        self.remove_node(node.id)?;
        Ok(Some(header))
    }

    fn add_admin_audit(
        &self,
        run: &Run<'_>,
        asked: &[String],
        purged: &[Header],
        summary: Option<&Value>,
    ) -> Result<()> {
        let guid = Uuid::new_v4().to_string();
        let result: Vec<_> = purged.iter().map(|header| header.guid.as_str()).collect();
        let row = object! {
            "guid": &guid, "userName": run.user, "operation": run.operation, "params": format!("[{}]", asked.join(", ")),
            "startTime": run.start_ms, "endTime": now_ms(), "clientId": "", "result": result.join(","), "resultCount": purged.len(),
            "runId": &run.id, "auditRowKind": if summary.is_some() { "SUMMARY" } else { "BATCH" },
        };
        self.execute(
            "INSERT INTO admin_audits VALUES (NULL, ?, ?, ?)",
            (guid, row.to_string(), summary.map(Value::to_string)),
        )
        .map(drop)
    }

    /// `BATCH` rows are shown only to a filter on `runId`.
    pub fn admin_audits(&self, filter: &Filter) -> Result<Vec<Value>> {
        let names_run = filter.criterion.iter().any(|criterion| criterion.attribute_name.as_deref() == Some("runId"));
        let rows = self.rows(
            "SELECT json FROM admin_audits WHERE ? OR summary IS NOT NULL ORDER BY id",
            [names_run],
            |row| json_column::<Object>(row, 0),
        )?;
        let mut passed = Vec::new();
        for row in rows {
            // As in Atlas, a filter that is not a group is not applied.
            if filter.criterion.is_empty() || matches(filter, &row)? {
                passed.push(row.into());
            }
        }
        Ok(passed)
    }

    fn admin_audit(&self, guid: &str) -> Result<AdminAudit> {
        let read =
            |row: &rusqlite::Row<'_>| Ok(AdminAudit { row: json_column(row, 0)?, summary: json_column(row, 1).ok() });
        let found = self.rows("SELECT json, summary FROM admin_audits WHERE guid = ?", [guid], read)?.pop();
        found.ok_or_else(|| Fault::new(UNKNOWN_GUID, format!("Given instance guid {guid} is invalid/not found")))
    }

    pub fn purge_summary(&self, guid: &str) -> Result<Value> {
        self.admin_audit(guid)?.summary.ok_or_else(|| {
            Fault::new(BAD_PARAMETERS, format!("invalid parameters: Not a purge summary audit entry: {guid}"))
        })
    }

    pub fn purge_batches(&self, guid: &str) -> Result<Vec<String>> {
        let sql = "SELECT guid FROM admin_audits WHERE summary IS NULL AND json ->> 'runId' = ? ORDER BY id";
        self.column(sql, [text(&self.purge_summary(guid)?, "runId")])
    }

    /// The entities are gone, so each header is made from the audit of that entity's purge.
    pub fn purge_details(&self, guid: &str, offset: usize, limit: usize) -> Result<Vec<Header>> {
        let row = self.admin_audit(guid)?.row;
        let header = |guid: &str| {
            let event = self.audits(guid, None, Some("ENTITY_PURGE"), 1)?.pop().unwrap_or_default();
            let entity: Entity = text(&event, "details").trim_start_matches("Purged: ").parse()?;
            self.header(&Node { id: 0, entity }, &[])
        };
        text(&row, "result").split_terminator(',').skip(offset).take(limit).map(header).collect()
    }
}
