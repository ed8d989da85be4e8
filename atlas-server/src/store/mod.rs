//! SQLite, as the graph store, the text index and the queues. One transaction runs at a time.

mod links;
mod nodes;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use atlas_model::Json;
use atlas_model::catalog::{TypeCategory, TypeDef};
pub use links::Link;
pub use nodes::Node;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row};

use crate::fault::{Cause, Fault, Result};
use crate::settings::Settings;
use crate::types::{CATEGORIES, Defs, Registry};

const VERSION: i64 = 1;
const FILE: &str = "atlas.sqlite";

pub struct Store {
    pub settings: Settings,
    pub is_stopping: AtomicBool,
    dir: Option<PathBuf>,
    before_commit: BeforeCommit,
    /// `None` once it is closed.
    inner: Mutex<Option<(Connection, Registry)>>,
    /// Counts the commits that changed something, for the threads that wait for work.
    commits: (Mutex<u64>, Condvar),
}

/// What a transaction has changed.
#[derive(Default)]
pub struct Changes {
    /// Such as `CREATE`, by entity. Each is under one.
    pub operations: BTreeMap<i64, &'static str>,
    pub guids: BTreeMap<String, String>,
}

/// Runs at the end of every transaction, inside it.
pub type BeforeCommit = fn(&mut Tx<'_>) -> Result<()>;

pub struct Tx<'a> {
    pub sql: &'a Connection,
    pub types: &'a Registry,
    pub settings: &'a Settings,
    pub user: &'a str,
    pub now_ms: i64,
    pub changes: Changes,
    pub new_types: Option<Registry>,
}

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

impl Store {
    /// In memory, if there is no `dir`.
    pub fn open(
        dir: Option<&Path>,
        settings: Settings,
        mut defs: Defs,
        before_commit: BeforeCommit,
    ) -> Result<Self, String> {
        let place = dir.map_or("memory".into(), |dir| dir.join(FILE).display().to_string());
        let fault = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseBusy) => format!("another server is using {place}"),
            _ => format!("cannot open {place}: {error}"),
        };
        dir.map(std::fs::create_dir_all)
            .transpose()
            .map_err(|error| format!("cannot make the folder of {place}: {error}"))?;
        let sql = dir.map_or_else(Connection::open_in_memory, |dir| Connection::open(dir.join(FILE))).map_err(fault)?;
        sql.set_prepared_statement_cache_capacity(100);
        sql.busy_timeout(Duration::from_millis(200)).map_err(fault)?;
        // A commit is written, and so survives a kill, but is not synced.
        let pragmas = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
            PRAGMA foreign_keys = ON; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY; BEGIN EXCLUSIVE; COMMIT";
        sql.execute_batch(pragmas).map_err(fault)?;
        match sql.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(fault)? {
            0 => sql
                .execute_batch(&format!(
                    "BEGIN; {} PRAGMA user_version = {VERSION}; COMMIT",
                    include_str!("schema.sql")
                ))
                .map_err(fault)?,
            VERSION => {}
            newer => {
                return Err(format!(
                    "{place} has schema version {newer}, and this release reads up to {VERSION}; upgrade it"
                ));
            }
        }
        let read_types = || {
            let mut stored = sql.prepare("SELECT name, json FROM types")?;
            stored
                .query_map([], |row| Ok((row.get(0)?, json_column::<Option<TypeDef>>(row, 1).unwrap_or_default())))?
                .collect()
        };
        let stored: rusqlite::Result<Vec<(String, _)>> = read_types();
        for (name, def) in stored.map_err(fault)? {
            let category = |def: &TypeDef| {
                CATEGORIES.iter().find(|known| def.category.as_deref() == Some(known.1)).map(|known| known.0)
            };
            match def.and_then(|def| Some((category(&def)?, def))) {
                Some(def) => defs.insert(name, def),
                None => defs.remove(&name),
            };
        }
        let types = Registry::new(defs).map_err(|fault| format!("the types do not fit together: {}", fault.message))?;
        let used = sql
            .prepare("SELECT DISTINCT type FROM entities")
            .and_then(|mut it| it.query_map([], |row| row.get(0))?.collect());
        let used: Vec<String> = used.map_err(fault)?;
        if let Some(missing) = used.iter().find(|name| types.category(name).is_none()) {
            return Err(format!("{place} has entities of the type {missing}; start it with the same models as before"));
        }
        let (is_stopping, commits) = Default::default();
        Ok(Self {
            before_commit,
            settings,
            is_stopping,
            dir: dir.map(Into::into),
            inner: Mutex::new(Some((sql, types))),
            commits,
        })
    }

    /// One transaction, which is rolled back if `work` fails.
    pub fn run<T>(&self, user: &str, work: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.run_with(self.inner.lock(), user, work)
    }

    /// The same, but a long wait for another transaction is a lock conflict.
    pub fn run_within<T>(
        &self,
        timeout: Duration,
        user: &str,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<T> {
        let conflict = || Fault::internal(Cause::LockConflict, "another transaction holds the lock");
        self.run_with(self.inner.try_lock_for(timeout).ok_or_else(conflict)?, user, work)
    }

    fn run_with<T>(
        &self,
        mut inner: MutexGuard<'_, Option<(Connection, Registry)>>,
        user: &str,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<T> {
        let (sql, types) = inner.as_mut().ok_or_else(|| Fault::internal(Cause::Storage, "the server has stopped"))?;
        let (before, transaction) = (sql.total_changes(), sql.transaction()?);
        let (settings, changes) = (&self.settings, Changes::default());
        let mut tx = Tx { sql: &transaction, types, settings, user, now_ms: now_ms(), changes, new_types: None };
        let result = work(&mut tx)?;
        (self.before_commit)(&mut tx)?;
        let new_types = tx.new_types;
        transaction.commit()?;
        new_types.into_iter().for_each(|new| *types = new);
        if sql.total_changes() != before {
            self.wake();
        }
        // Or a busy thread could take the lock again and again.
        MutexGuard::unlock_fair(inner);
        Ok(result)
    }

    pub fn wake(&self) {
        *self.commits.0.lock() += 1;
        self.commits.1.notify_all();
    }

    /// Waits for a commit after the one that was `seen`, and notes it there. False means stop.
    pub fn wait(&self, seen: &mut u64, timeout: Duration) -> bool {
        let mut commits = self.commits.0.lock();
        self.commits.1.wait_while_for(&mut commits, |commits| commits == seen && self.is_running(), timeout);
        *seen = *commits;
        self.is_running()
    }

    /// Ends early at the stop, and is then false.
    pub fn sleep(&self, time: Duration) -> bool {
        self.commits.1.wait_while_for(&mut self.commits.0.lock(), |_| self.is_running(), time);
        self.is_running()
    }

    pub fn is_running(&self) -> bool {
        !self.is_stopping.load(Ordering::SeqCst)
    }

    /// Frees the data folder for another server, whichever threads are still ending.
    pub fn close(&self) {
        *self.inner.lock() = None;
    }

    /// Adds a line to a log in the data folder, if there is one.
    pub fn log(&self, file: &str, line: &str) {
        let Some(path) = self.dir.as_ref().map(|dir| dir.join(file)) else { return };
        let line = format!("{} {}\n", chrono::Utc::now().format("%F %T,%3f"), line.replace(['\n', '\r'], " "));
        if let Err(error) = std::fs::File::options()
            .create(true)
            .append(true)
            .open(&path)
            .and_then(|mut log| log.write_all(line.as_bytes()))
        {
            tracing::error!("cannot write to {}: {error}", path.display());
        }
    }
}

impl Tx<'_> {
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.sql.prepare_cached(sql)?.execute(params)?)
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.sql.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    pub fn meta(&self, key: &str) -> Result<Option<i64>> {
        Ok(self.column("SELECT value FROM meta WHERE key = ?", [key])?.pop())
    }

    pub fn set_meta(&self, key: &str, value: i64) -> Result<()> {
        self.execute("REPLACE INTO meta VALUES (?, ?)", (key, value)).map(drop)
    }

    pub fn save_type(&self, name: &str, def: Option<&(TypeCategory, TypeDef)>) -> Result<()> {
        self.execute("REPLACE INTO types VALUES (?, ?)", (name, def.map(|(_, def)| def.to_string()))).map(drop)
    }

    pub fn is_type_used(&self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM entities WHERE type = ?1
                OR EXISTS (SELECT 1 FROM json_each(json, '$.classifications') WHERE value ->> 'typeName' = ?1)
            UNION ALL SELECT 1 FROM links WHERE type = ?1 LIMIT 1";
        Ok(!self.column::<i64>(sql, [name])?.is_empty())
    }
}

pub fn json_column<T: Json>(row: &Row<'_>, index: usize) -> rusqlite::Result<T> {
    let fault = |error| rusqlite::Error::FromSqlConversionFailure(index, rusqlite::types::Type::Text, Box::new(error));
    T::parse(row.get_ref(index)?.as_bytes()?).map_err(fault)
}
