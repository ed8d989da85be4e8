//! SQLite, as the graph store, the text index and the queues. One transaction runs at a time.

mod database;
mod links;
mod nodes;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use atlas_model::catalog::{TypeCategory, TypeDef};
use atlas_model::internal::json::Json;
use database::Database;
pub use links::Link;
pub use nodes::Node;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row};

use crate::fault::{Cause, Fault, Result};
use crate::settings::Settings;
use crate::types::{Defs, Registry};

pub struct Store {
    pub settings: Settings,
    pub is_stopping: AtomicBool,
    dir: Option<PathBuf>,
    before_commit: BeforeCommit,
    /// `None` once it is closed.
    database: Mutex<Option<Database>>,
    /// Counts the commits that changed something, for the threads that wait for work.
    commits: Mutex<u64>,
    on_commit: Condvar,
}

/// What a transaction has changed.
#[derive(Default)]
pub struct Changes {
    /// The one operation, such as `CREATE`, of each changed entity.
    pub operations: BTreeMap<i64, &'static str>,
    /// The real guid for each other one that the request used.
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
        defs: Defs,
        before_commit: BeforeCommit,
    ) -> Result<Self, String> {
        let database = Database::open(dir, defs)?;
        Ok(Self {
            settings,
            is_stopping: AtomicBool::new(false),
            dir: dir.map(Into::into),
            before_commit,
            database: Mutex::new(Some(database)),
            commits: Mutex::new(0),
            on_commit: Condvar::new(),
        })
    }

    /// One transaction, which is rolled back if `work` fails.
    pub fn run<T>(&self, user: &str, work: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
        self.run_with(self.database.lock(), user, work)
    }

    /// The same, but a long wait for another transaction is a lock conflict.
    pub fn run_within<T>(
        &self,
        timeout: Duration,
        user: &str,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<T> {
        let conflict = || Fault::internal(Cause::LockConflict, "another transaction holds the lock");
        self.run_with(self.database.try_lock_for(timeout).ok_or_else(conflict)?, user, work)
    }

    fn run_with<T>(
        &self,
        mut database: MutexGuard<'_, Option<Database>>,
        user: &str,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T>,
    ) -> Result<T> {
        let Some(Database { sql, types }) = database.as_mut() else {
            return Err(Fault::internal(Cause::Storage, "the server has stopped"));
        };
        let changes_before = sql.total_changes();
        let transaction = sql.transaction()?;
        let mut tx = Tx {
            sql: &transaction,
            types,
            settings: &self.settings,
            user,
            now_ms: now_ms(),
            changes: Changes::default(),
            new_types: None,
        };
        let result = work(&mut tx)?;
        (self.before_commit)(&mut tx)?;
        let new_types = tx.new_types;
        transaction.commit()?;
        if let Some(new_types) = new_types {
            *types = new_types;
        }
        if sql.total_changes() != changes_before {
            self.wake();
        }
        // Without a fair unlock, a busy thread could take the lock again and again.
        MutexGuard::unlock_fair(database);
        Ok(result)
    }

    pub fn wake(&self) {
        *self.commits.lock() += 1;
        self.on_commit.notify_all();
    }

    /// Waits for a commit after the one that was `seen`, and notes it there. False means stop.
    pub fn wait(&self, seen: &mut u64, timeout: Duration) -> bool {
        let mut commits = self.commits.lock();
        self.on_commit.wait_while_for(&mut commits, |commits| commits == seen && self.is_running(), timeout);
        *seen = *commits;
        self.is_running()
    }

    /// Ends early if the server stops, and then returns false.
    pub fn sleep(&self, time: Duration) -> bool {
        self.on_commit.wait_while_for(&mut self.commits.lock(), |_| self.is_running(), time);
        self.is_running()
    }

    pub fn is_running(&self) -> bool {
        !self.is_stopping.load(Ordering::SeqCst)
    }

    /// Frees the data folder for another server, whichever threads are still ending.
    pub fn close(&self) {
        *self.database.lock() = None;
    }

    /// Adds a line to a log in the data folder, if there is one.
    pub fn log(&self, file: &str, line: &str) {
        let Some(path) = self.dir.as_ref().map(|dir| dir.join(file)) else { return };
        let line = format!("{} {}\n", chrono::Utc::now().format("%F %T,%3f"), line.replace(['\n', '\r'], " "));
        let opened = std::fs::File::options().create(true).append(true).open(&path);
        if let Err(error) = opened.and_then(|mut log| log.write_all(line.as_bytes())) {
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
