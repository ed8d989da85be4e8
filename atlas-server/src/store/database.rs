//! Opening the SQLite file, and loading the types that are stored in it.

use std::path::Path;
use std::time::Duration;

use atlas_model::catalog::TypeDef;
use rusqlite::{Connection, ErrorCode};

use super::json_column;
use crate::types::{CATEGORIES, Defs, Registry};

const VERSION: i64 = 1;
const FILE: &str = "atlas.sqlite";
const CACHED_STATEMENTS: usize = 100;
const BUSY_TIMEOUT: Duration = Duration::from_millis(200);
/// A commit is written, and so survives a kill, but is not synced. The empty transaction takes the file's lock.
const PRAGMAS: &str = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY; BEGIN EXCLUSIVE; COMMIT";

pub struct Database {
    pub sql: Connection,
    pub types: Registry,
}

impl Database {
    /// In memory, if there is no `dir`. The stored types are laid over `defs`.
    pub fn open(dir: Option<&Path>, mut defs: Defs) -> Result<Self, String> {
        let place = dir.map_or("memory".into(), |dir| dir.join(FILE).display().to_string());
        let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => format!("another server is using {place}"),
            _ => format!("cannot open {place}: {error}"),
        };
        if let Some(dir) = dir {
            std::fs::create_dir_all(dir).map_err(|error| format!("cannot make the folder of {place}: {error}"))?;
        }
        let sql = connect(dir).map_err(explain)?;
        match sql.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(explain)? {
            0 => create_schema(&sql).map_err(explain)?,
            VERSION => {}
            newer => {
                return Err(format!(
                    "{place} has schema version {newer}, and this release reads up to {VERSION}; upgrade it"
                ));
            }
        }
        load_types(&sql, &mut defs).map_err(explain)?;
        let types = Registry::new(defs).map_err(|fault| format!("the types do not fit together: {}", fault.message))?;
        let used = types_in_use(&sql).map_err(explain)?;
        if let Some(missing) = used.iter().find(|name| types.category(name).is_none()) {
            return Err(format!("{place} has entities of the type {missing}; start it with the same models as before"));
        }
        Ok(Self { sql, types })
    }
}

fn connect(dir: Option<&Path>) -> rusqlite::Result<Connection> {
    let sql = match dir {
        Some(dir) => Connection::open(dir.join(FILE))?,
        None => Connection::open_in_memory()?,
    };
    sql.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    sql.busy_timeout(BUSY_TIMEOUT)?;
    sql.execute_batch(PRAGMAS)?;
    Ok(sql)
}

fn create_schema(sql: &Connection) -> rusqlite::Result<()> {
    let schema = include_str!("schema.sql");
    sql.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {VERSION}; COMMIT"))
}

/// A row without a definition stands for a type that was deleted.
fn load_types(sql: &Connection, defs: &mut Defs) -> rusqlite::Result<()> {
    let mut statement = sql.prepare("SELECT name, json FROM types")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let name: String = row.get(0)?;
        if let Ok(Some(def)) = json_column::<Option<TypeDef>>(row, 1)
            && let Some(names) = CATEGORIES.iter().find(|names| def.category.as_deref() == Some(names.name))
        {
            defs.insert(name, (names.category, def));
        } else {
            defs.remove(&name);
        }
    }
    Ok(())
}

fn types_in_use(sql: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut statement = sql.prepare("SELECT DISTINCT type FROM entities")?;
    statement.query_map([], |row| row.get(0))?.collect()
}
