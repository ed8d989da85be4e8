//! The memo's entries in SQLite. Only the holder of the memo's lock may call anything here.
//!
//! SQLite's own locks are off. They belong to a process, so a forked child would take its parent's for its own, and a
//! second copy of SQLite in the host would release them.

use std::path::{Path, PathBuf};

use atlas_model::internal::engines::Section;
use atlas_spool::{Error, without_forks};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, params};
use sha2::{Digest, Sha256};

const VERSION: u32 = 3;
// Without `fullfsync`, a sync on macOS leaves the data in the drive's cache. Other systems ignore it.
const SETTINGS: &str = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
    PRAGMA cache_size = -2000; PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON";
const SCHEMA: &str = "PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE entries (section INTEGER, key BLOB, written INTEGER, value BLOB, UNIQUE (section, key));
    CREATE TABLE usage (section INTEGER PRIMARY KEY, entries INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0);
    INSERT INTO usage (section) VALUES (0), (1), (2), (3);
    CREATE TRIGGER added AFTER INSERT ON entries BEGIN
        UPDATE usage SET entries = entries + 1, bytes = bytes + length(new.value) WHERE section = new.section; END;
    CREATE TRIGGER changed AFTER UPDATE ON entries BEGIN
        UPDATE usage SET bytes = bytes + length(new.value) - length(old.value) WHERE section = new.section; END;
    CREATE TRIGGER removed AFTER DELETE ON entries BEGIN
        UPDATE usage SET entries = entries - 1, bytes = bytes - length(old.value) WHERE section = old.section; END;
    PRAGMA user_version = 3;
    COMMIT";
/// An entry that is set to what it was is written again after a day, so that it is not the oldest.
const SET: &str = "INSERT INTO entries VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET written = ?3, value = ?4
    WHERE value != ?4 OR written < ?3 - 86400000000000";
const FORGET: &str = "DELETE FROM entries WHERE rowid IN (
    SELECT rowid FROM (
        SELECT rowid, row_number() OVER newest AS entries, sum(length(value)) OVER newest AS bytes
        FROM entries WHERE section = ?1 WINDOW newest AS (ORDER BY written DESC, rowid DESC))
    WHERE entries > ?2 OR bytes > ?3)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub section: Section,
    /// The start of the SHA-256 of the entry's name.
    pub hash: [u8; 16],
}

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub entries: u64,
    pub bytes: u64,
}

#[derive(Debug)]
pub struct Database {
    /// Only `drop` takes it.
    connection: Option<Connection>,
    path: PathBuf,
}

impl Key {
    pub fn new(section: Section, name: &str) -> Self {
        Self { section, hash: Sha256::digest(name).first_chunk().copied().unwrap_or_default() }
    }
}

impl Database {
    /// With no path, it is in memory.
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        let path = path.unwrap_or(Path::new(":memory:"));
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let opened = without_forks(|| Connection::open_with_flags_and_vfs(path, flags, c"unix-none"));
        let connection = opened.map_err(|error| failure(path, &error))?;
        let database = Self { connection: Some(connection), path: path.into() };
        let version = database.call(|connection| {
            // There must be no checkpoint at the close, since by then another process may have changed the files.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch(SETTINGS)?;
            connection.pragma_query_value(None, "user_version", |row| row.get(0))
        })?;
        match version {
            0 => {
                database.run(SCHEMA)?;
                Ok(database)
            }
            VERSION => Ok(database),
            _ => Err(Error::NewerFormat { path: path.into(), version, supported: VERSION }),
        }
    }

    pub fn get(&self, key: &Key) -> Result<Option<Vec<u8>>, Error> {
        self.call(|connection| {
            let mut select = connection.prepare_cached("SELECT value FROM entries WHERE section = ?1 AND key = ?2")?;
            select.query_row(params![number(key.section), key.hash], |row| row.get(0)).optional()
        })
    }

    /// `None` removes the entry.
    pub fn set(&self, key: &Key, value: Option<&[u8]>, time_ns: u64) -> Result<(), Error> {
        let section = number(key.section);
        self.call(|connection| match value {
            Some(value) => connection.prepare_cached(SET)?.execute(params![section, key.hash, time_ns as i64, value]),
            None => {
                let mut delete = connection.prepare_cached("DELETE FROM entries WHERE section = ?1 AND key = ?2")?;
                delete.execute(params![section, key.hash])
            }
        })?;
        Ok(())
    }

    pub fn usage(&self, section: Section) -> Result<Usage, Error> {
        self.call(|connection| {
            let mut select = connection.prepare_cached("SELECT entries, bytes FROM usage WHERE section = ?1")?;
            select.query_row([number(section)], |row| Ok(Usage { entries: row.get(0)?, bytes: row.get(1)? }))
        })
    }

    /// Keeps only the newest entries that fit, and says how many went. It reads the whole section.
    pub fn shrink_to(&self, section: Section, room: Usage) -> Result<u64, Error> {
        let removed =
            self.call(|connection| connection.execute(FORGET, params![number(section), room.entries, room.bytes]))?;
        Ok(removed as u64)
    }

    /// Starts a transaction, after ending any that has failed.
    pub fn begin(&self) -> Result<(), Error> {
        self.roll_back()?;
        self.run("BEGIN IMMEDIATE")
    }

    /// Writes the transaction's pages to the log, where they do not count yet. So a full disk shows now.
    pub fn prepare(&self) -> Result<(), Error> {
        self.call(Connection::cache_flush)
    }

    pub fn commit(&self) -> Result<(), Error> {
        self.run("COMMIT")
    }

    pub fn roll_back(&self) -> Result<(), Error> {
        self.call(|connection| if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("ROLLBACK") })
    }

    /// Moves the log into the database, and syncs both.
    pub fn checkpoint(&self) -> Result<(), Error> {
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    fn run(&self, sql: &str) -> Result<(), Error> {
        self.call(|connection| connection.execute_batch(sql))
    }

    fn call<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let result = without_forks(|| match &self.connection {
            Some(connection) => work(connection),
            None => Err(rusqlite::Error::InvalidQuery),
        });
        result.map_err(|error| failure(&self.path, &error))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        without_forks(|| self.connection = None);
    }
}

/// These numbers are a stored format.
fn number(section: Section) -> u8 {
    match section {
        Section::OpenRuns => 0,
        Section::EndedRuns => 1,
        Section::Facts => 2,
        Section::Kept => 3,
    }
}

fn failure(path: &Path, error: &rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            return Error::Garbled { path: path.into(), advice: "OpenLineage runs that are under way start afresh" };
        }
        Some(ErrorCode::DiskFull) => std::io::ErrorKind::StorageFull,
        _ => std::io::ErrorKind::Other,
    };
    Error::Io { action: "use", path: path.into(), cause: std::io::Error::new(kind, error.to_string()) }
}
