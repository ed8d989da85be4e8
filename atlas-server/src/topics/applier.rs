//! Applying the inbox, as Atlas's hook consumer applies its topic.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use atlas_model::envelope::{Decoder, Message};
use atlas_model::internal::json::Json;
use atlas_model::{Event, Notification, Value};

use super::preprocess::preprocess;
use super::progress::Progress;
use crate::fault::{Cause, Fault, NOT_IMPLEMENTED, Result, UNKNOWN_GUID, UNKNOWN_NAME, UNKNOWN_REFERENCE, refuse};
use crate::graph::Origin;
use crate::json::text;
use crate::store::{Store, Tx, now_ms};

const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// As in Atlas, a split message that lacks parts for this long is given up on.
const SPLIT_TIMEOUT_MS: i64 = 900_000;
const IDLE_WAIT: Duration = Duration::from_secs(60);
const STORE_RETRY_DELAY: Duration = Duration::from_secs(1);
/// The pause between tries grows with each, up to this many times its first length.
const MAX_PAUSE_FACTOR: u32 = 100;

/// A hook message that could not be applied.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// When, in milliseconds since 1970.
    pub time_ms: i64,
    /// Why.
    pub reason: String,
    /// The notification, or the record if it held none.
    pub message: String,
    /// Whether Atlas would put it in its failed log. It drops others without that: a record that it
    /// cannot read, a clash of names, and a partial update with no target, such as a repeated rename.
    pub is_in_failed_log: bool,
}

struct InboxRow {
    id: i64,
    time_ms: i64,
    record: Vec<u8>,
}

/// The rows of the inbox that hold one message, or as much of it as has come.
struct Parts {
    since_ms: i64,
    rows: Vec<i64>,
}

pub fn is_inbox_applied(store: &Store, progress: &Progress) -> bool {
    store.run("", |tx| tx.last_inbox_row()).is_ok_and(|last| last <= progress.row())
}

/// Returns when the store stops.
pub fn apply_inbox(store: &Store, progress: &Progress) {
    let mut decoder = Decoder::new(MAX_MESSAGE_BYTES);
    let mut seen_commits = 0;
    // The split messages that lack parts, by message id.
    let mut unfinished = HashMap::<String, Parts>::new();
    while store.is_running() {
        let Ok(Some(row)) = store.run("", |tx| tx.inbox_row_after(progress.row())) else {
            for (id, parts) in unfinished.extract_if(|_, parts| now_ms() - parts.since_ms > SPLIT_TIMEOUT_MS) {
                give_up(store, &parts.rows, &format!("the last parts of the split message {id} never came"), "", false);
            }
            store.wait(&mut seen_commits, IDLE_WAIT);
            continue;
        };
        let start = Instant::now();
        let decoded = decoder.push(&row.record);
        // Finding the id means parsing the record again, which a message of one record can do without.
        let is_alone = matches!(decoded, Ok(Some(_))) && unfinished.is_empty();
        let id = if is_alone { String::new() } else { message_id(&row.record) };
        let mut parts = unfinished.remove(&id).unwrap_or(Parts { since_ms: row.time_ms, rows: Vec::new() });
        parts.rows.push(row.id);
        match decoded {
            Ok(None) => {
                unfinished.insert(id, parts);
            }
            Ok(Some(message)) => apply(store, &message, &parts.rows),
            Err(error) => give_up(store, &parts.rows, &error.to_string(), &String::from_utf8_lossy(&row.record), false),
        }
        progress.finish(row.id, start.elapsed());
        store.wake();
    }
}

/// Empty if the record has none.
fn message_id(record: &[u8]) -> String {
    Value::parse(record).map(|envelope| text(&envelope, "msgId").to_owned()).unwrap_or_default()
}

fn apply(store: &Store, message: &Message, rows: &[i64]) {
    let Some(json) = without_dummies(&message.json) else { return persist(store, |tx| tx.remove_from_inbox(rows)) };
    let notification = match Event::require_readable(json.as_bytes()).and_then(|()| json.parse::<Notification>()) {
        Err(error) => return give_up(store, rows, &error.to_string(), &message.json, false),
        Ok(notification) => notification,
    };
    let user = author(&notification);
    let origin = Origin::Hook { spooled_ms: message.stamp.spooled.then_some(message.stamp.created_ms) };
    let mut tries = 1;
    let try_once = |tx: &mut Tx<'_>| {
        tx.types.check_message(&json)?;
        tx.apply(notification.clone(), origin)?;
        tx.remove_from_inbox(rows)
    };
    while let Err(fault) = store.run(user, try_once) {
        let is_dropped = fault.cause == Cause::NameClash || fault.code == UNKNOWN_NAME;
        if fault.cause == Cause::Storage {
            tracing::error!("a hook message waits: {fault}");
        } else if is_dropped || tries >= store.settings.hook_tries {
            return give_up(store, rows, &fault.to_string(), &message.json, !is_dropped);
        }
        if !store.sleep(store.settings.hook_pause * tries.min(MAX_PAUSE_FACTOR)) {
            return;
        }
        tries += 1;
    }
}

fn give_up(store: &Store, rows: &[i64], reason: &str, message: &str, is_in_failed_log: bool) {
    if is_in_failed_log {
        store.log("failed.log", &format!("[{}-DROPPED_NOTIFICATION] {message}", store.settings.hook_topic));
    }
    persist(store, |tx| {
        tx.add_failure(reason, message, is_in_failed_log)?;
        tx.remove_from_inbox(rows)
    });
}

/// Retries until the transaction succeeds or the store stops.
fn persist(store: &Store, work: impl Fn(&mut Tx<'_>) -> Result<()>) {
    while store.run("", &work).is_err() {
        if !store.sleep(STORE_RETRY_DELAY) {
            return;
        }
    }
}

fn author(notification: &Notification) -> &str {
    let user = match notification {
        Notification::Create(fields) | Notification::FullUpdate(fields) => &fields.user,
        Notification::PartialUpdate(fields) => &fields.user,
        Notification::Delete(fields) => &fields.user,
        _ => &None,
    };
    user.as_deref().filter(|user| !user.is_empty()).unwrap_or("UNKNOWN")
}

/// Without the tables that Hive makes up for `INSERT ... VALUES`; `None` if that leaves nothing.
fn without_dummies(json: &str) -> Option<String> {
    let is_dummy = |name: &str| {
        let name = name.to_lowercase();
        let mut parts = name.split(['.', '@']);
        parts.next() == Some("_dummy_database")
            || parts.next().is_some_and(|table| table == "_dummy_table" || table.starts_with("values__tmp__table__"))
    };
    let may_have_any = json.contains("_dummy_") || json.contains("alues__");
    if may_have_any
        && let Ok(kept) = Event::parse(json.as_bytes(), usize::MAX).and_then(|event| event.without(is_dummy))
    {
        return kept.map(|event| event.json().into());
    }
    Some(json.into())
}

impl Tx<'_> {
    fn apply(&mut self, notification: Notification, origin: Origin) -> Result<()> {
        match notification {
            Notification::Create(mut fields) | Notification::FullUpdate(mut fields) => {
                preprocess(&mut fields.entities, self.now_ms);
                if fields.entities.entities.is_empty() {
                    return Ok(());
                }
                self.upsert(fields.entities, origin)
            }
            Notification::PartialUpdate(fields) => {
                let target = match self.node_by_id(&fields.entity_id) {
                    Err(fault) if fault.code == UNKNOWN_GUID => return Err(Fault { code: UNKNOWN_REFERENCE, ..fault }),
                    found => found?,
                };
                self.update_partly(&target, fields.entity, origin)
            }
            Notification::Delete(fields) => {
                for id in &fields.entities {
                    let own_type = self.types.entity(&id.type_name)?;
                    if let Some(node) = self.find_by_attributes(own_type, &id.unique_attributes)? {
                        self.delete(node, origin.spooled_ms())?;
                    }
                }
                Ok(())
            }
            _ => refuse!(NOT_IMPLEMENTED, "the reference server does not apply V1 notifications"),
        }
    }

    pub fn add_to_inbox(&self, record: &[u8]) -> Result<()> {
        self.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (self.now_ms, record)).map(drop)
    }

    fn inbox_row_after(&self, id: i64) -> Result<Option<InboxRow>> {
        let sql = "SELECT id, time_ms, record FROM inbox WHERE id > ? ORDER BY id LIMIT 1";
        let mut rows =
            self.rows(sql, [id], |row| Ok(InboxRow { id: row.get(0)?, time_ms: row.get(1)?, record: row.get(2)? }))?;
        Ok(rows.pop())
    }

    pub fn last_inbox_row(&self) -> Result<i64> {
        Ok(self.column::<Option<i64>>("SELECT max(id) FROM inbox", [])?.pop().flatten().unwrap_or(0))
    }

    fn remove_from_inbox(&self, rows: &[i64]) -> Result<()> {
        for row in rows {
            self.execute("DELETE FROM inbox WHERE id = ?", [row])?;
        }
        Ok(())
    }

    pub fn add_failure(&self, reason: &str, message: &str, is_in_failed_log: bool) -> Result<()> {
        tracing::warn!("a hook message is not applied: {reason}");
        self.execute("INSERT INTO failures VALUES (NULL, ?, ?, ?, ?)", (self.now_ms, reason, message, is_in_failed_log))
            .map(drop)
    }

    /// The last `count`, oldest first.
    pub fn failures(&self, count: u32) -> Result<Vec<Failure>> {
        self.rows("SELECT * FROM (SELECT * FROM failures ORDER BY id DESC LIMIT ?) ORDER BY id", [count], |row| {
            Ok(Failure {
                time_ms: row.get(1)?,
                reason: row.get(2)?,
                message: row.get(3)?,
                is_in_failed_log: row.get(4)?,
            })
        })
    }
}
