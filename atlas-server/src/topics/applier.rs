//! Applying the inbox, as Atlas's hook consumer applies its topic.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use atlas_model::envelope::{Decoder, Message};
use atlas_model::{Event, Json, Notification, Value};

use super::preprocess::preprocess;
use super::progress::Progress;
use crate::fault::{Cause, Fault, Result, UNKNOWN_NAME, UNKNOWN_REFERENCE, refuse};
use crate::graph::Origin;
use crate::json::text;
use crate::store::{Store, Tx, now_ms};

const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// As in Atlas, a split message that lacks parts for this long is given up on.
const SPLIT_TIMEOUT_MS: i64 = 900_000;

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

pub fn is_inbox_applied(store: &Store, progress: &Progress) -> bool {
    store.run("", |tx| tx.last_inbox_row()).is_ok_and(|last| last <= progress.row())
}

/// Returns when the store stops.
pub fn apply_inbox(store: &Store, progress: &Progress) {
    let (mut decoder, mut seen) = (Decoder::new(MAX_MESSAGE_BYTES), 0);
    // By message id: when it began, and its rows.
    let mut unfinished = HashMap::<String, (i64, Vec<i64>)>::new();
    while store.is_running() {
        let sql = "SELECT id, time_ms, record FROM inbox WHERE id > ? ORDER BY id LIMIT 1";
        let next = store.run("", |tx| {
            tx.rows(sql, [progress.row()], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, Vec<u8>>(2)?)))
        });
        let Some((row, time_ms, record)) = next.unwrap_or_default().pop() else {
            for (id, (_, rows)) in unfinished.extract_if(|_, (since_ms, _)| now_ms() - *since_ms > SPLIT_TIMEOUT_MS) {
                give_up(store, &rows, &format!("the last parts of the split message {id} never came"), "", false);
            }
            store.wait(&mut seen, Duration::from_secs(60));
            continue;
        };
        let (start, pushed) = (Instant::now(), decoder.push(&record));
        let is_part = !matches!(pushed, Ok(Some(_))) || !unfinished.is_empty();
        let id = is_part
            .then(|| Value::parse(&record).ok())
            .flatten()
            .map(|it| text(&it, "msgId").to_owned())
            .unwrap_or_default();
        let (since_ms, mut rows) = unfinished.remove(&id).unwrap_or((time_ms, Vec::new()));
        rows.push(row);
        match pushed {
            Ok(None) => drop(unfinished.insert(id, (since_ms, rows))),
            Ok(Some(message)) => apply(store, &message, &rows),
            Err(error) => give_up(store, &rows, &error.to_string(), &String::from_utf8_lossy(&record), false),
        }
        progress.finish(row, start.elapsed());
        store.wake();
    }
}

fn apply(store: &Store, message: &Message, rows: &[i64]) {
    let Some(json) = without_dummies(&message.json) else { return persist(store, |tx| tx.remove_from_inbox(rows)) };
    let notification = match Event::require_readable(json.as_bytes()).and_then(|()| json.parse::<Notification>()) {
        Err(error) => return give_up(store, rows, &error.to_string(), &message.json, false),
        Ok(notification) => notification,
    };
    let (user, origin) =
        (author(&notification), Origin::Hook(message.stamp.spooled.then_some(message.stamp.created_ms)));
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
        if !store.sleep(store.settings.hook_pause * tries.min(100)) {
            return;
        }
        tries += 1;
    }
}

fn give_up(store: &Store, rows: &[i64], reason: &str, message: &str, is_in_failed_log: bool) {
    if is_in_failed_log {
        store.log("failed.log", &format!("[{}-DROPPED_NOTIFICATION] {message}", store.settings.hook_topic));
    }
    persist(store, |tx| tx.add_failure(reason, message, is_in_failed_log).and_then(|()| tx.remove_from_inbox(rows)));
}

fn persist(store: &Store, work: impl Fn(&mut Tx<'_>) -> Result<()>) {
    while store.run("", &work).is_err() && store.sleep(Duration::from_secs(1)) {}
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
    let has_any = json.contains("_dummy_") || json.contains("alues__");
    match has_any.then(|| Event::parse(json.as_bytes(), usize::MAX).and_then(|event| event.without(is_dummy))) {
        Some(Ok(kept)) => kept.map(|event| event.json().into()),
        _ => Some(json.into()),
    }
}

impl Tx<'_> {
    fn apply(&mut self, notification: Notification, origin: Origin) -> Result<()> {
        match notification {
            Notification::Create(mut fields) | Notification::FullUpdate(mut fields) => {
                let list = &mut fields.entities;
                preprocess(list, self.now_ms);
                if list.entities.is_empty() { Ok(()) } else { self.upsert(fields.entities, origin) }
            }
            Notification::PartialUpdate(fields) => {
                let by_guid = |fault: Fault| {
                    if fault.code == crate::fault::UNKNOWN_GUID {
                        Fault { code: UNKNOWN_REFERENCE, ..fault }
                    } else {
                        fault
                    }
                };
                self.update_partly(&self.node_by_id(&fields.entity_id).map_err(by_guid)?, fields.entity, origin)
            }
            Notification::Delete(fields) => fields.entities.iter().try_for_each(|id| {
                let found = self.find_by_attributes(self.types.entity(&id.type_name)?, &id.unique_attributes)?;
                found.map_or(Ok(()), |node| {
                    self.delete(node, if let Origin::Hook(time_ms) = origin { time_ms } else { None })
                })
            }),
            _ => refuse!("501-00-000", "the reference server does not apply V1 notifications"),
        }
    }

    pub fn add_to_inbox(&self, record: &[u8]) -> Result<()> {
        self.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (self.now_ms, record)).map(drop)
    }

    pub fn last_inbox_row(&self) -> Result<i64> {
        Ok(self.column::<Option<i64>>("SELECT max(id) FROM inbox", [])?.pop().flatten().unwrap_or(0))
    }

    fn remove_from_inbox(&self, rows: &[i64]) -> Result<()> {
        rows.iter().try_for_each(|row| self.execute("DELETE FROM inbox WHERE id = ?", [row]).map(drop))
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
