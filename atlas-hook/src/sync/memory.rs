//! What the last sync of a database has found to be right, in one state file. It only saves reading: a file that is missing
//! or cannot be read is as good as an empty one. `docs/format.md` has the layout.

use std::collections::HashMap;

use atlas_model::internal::plan::Target;
use atlas_spool::Queue;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::listing::Listing;
use super::report::is_database;
use super::scope::database_of;
use super::wanted::Digests;

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 256 << 20;
/// A search may not yet have shown what changed so long before the last sync.
const INDEX_DELAY_MS: i64 = 60_000;
/// No search shows a column that was purged, so each table is read again once in so many days.
const ROUND_DAYS: i64 = 30;
const DAY_MS: i64 = 86_400_000;
/// So many hexadecimal digits of a digest name a database's file.
const FILE_NAME_DIGITS: usize = 32;

/// Times are on the server's clock.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Database {
    version: u32,
    window: Window,
    /// By qualified name.
    tables: HashMap<String, Seen>,
}

/// When a column may have changed unseen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Window {
    pub since_ms: i64,
    /// The first and the last time at which a sync made columns. Finding those again would cost as much as reading them.
    pub own_creations_ms: Option<(i64, i64)>,
}

/// A table that was as its source had it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seen {
    pub guid: String,
    /// The last change of it, or of one of its children.
    pub modified_ms: i64,
    pub digests: Digests,
}

pub struct Memory {
    queue: Queue,
    label: String,
    /// As [`database_of`] names them.
    databases: HashMap<Target, Database>,
}

impl Memory {
    pub fn load(queue: &Queue, listing: &Listing, start_ms: i64) -> Self {
        let mut memory = Self { queue: queue.clone(), label: listing.scope.label(), databases: HashMap::new() };
        for table in listing.tables.iter().filter(|table| !is_database(&table.target)) {
            let database = database_of(&table.target);
            if !memory.databases.contains_key(&database) {
                let stored = memory.read(&database).unwrap_or_default();
                memory.databases.insert(database, stored);
            }
        }
        for (pattern, database) in &mut memory.databases {
            let last_ms = database.window.since_ms + INDEX_DELAY_MS;
            database.tables.retain(|name, _| {
                listing.has(&Target::named(pattern.type_name(), name)) && !has_had_its_turn(name, last_ms, start_ms)
            });
        }
        memory
    }

    /// A window that spans those of all databases of this type, if any table of theirs is remembered.
    pub fn window(&self, type_name: &str) -> Option<Window> {
        let mut windows = Vec::new();
        for (pattern, database) in &self.databases {
            if pattern.type_name() == type_name && !database.tables.is_empty() {
                windows.push(database.window);
            }
        }
        let mut widest = *windows.iter().min()?;
        if windows.iter().any(|window| window.own_creations_ms != widest.own_creations_ms) {
            widest.own_creations_ms = None;
        }
        Some(widest)
    }

    pub fn get(&self, table: &Target) -> Option<&Seen> {
        self.databases.get(&database_of(table))?.tables.get(table.key())
    }

    pub fn set(&mut self, table: &Target, seen: Option<Seen>) {
        if is_database(table) {
            return;
        }
        let Some(database) = self.databases.get_mut(&database_of(table)) else { return };
        match seen {
            Some(seen) => database.tables.insert(table.key().into(), seen),
            None => database.tables.remove(table.key()),
        };
    }

    /// Call once each table that the catalog has changed is forgotten or seen again.
    pub fn save(&mut self, start_ms: i64, own_creations_ms: Option<(i64, i64)>) {
        let since_ms = start_ms - INDEX_DELAY_MS;
        let names: Vec<_> =
            self.databases.keys().map(|database| (database.clone(), self.file_name(database))).collect();
        for (pattern, file_name) in names {
            let Some(database) = self.databases.get_mut(&pattern) else { continue };
            let earlier = database.window.own_creations_ms.filter(|(_, last_ms)| *last_ms >= since_ms);
            database.version = VERSION;
            database.window = Window { since_ms, own_creations_ms: own_creations_ms.or(earlier) };
            let json = serde_json::to_vec(database).unwrap_or_default();
            if let Err(error) = self.queue.write_state(&file_name, &json) {
                tracing::warn!("the next sync will be slower: {error}");
            }
        }
    }

    fn read(&self, database: &Target) -> Option<Database> {
        let json = self.queue.read_state(&self.file_name(database), MAX_FILE_BYTES).ok()??;
        serde_json::from_slice::<Database>(&json).ok().filter(|stored| stored.version == VERSION)
    }

    fn file_name(&self, database: &Target) -> String {
        let digest = format!("{:x}", Sha256::digest(format!("{database}\n{}", self.label)));
        format!("sync-{}", &digest[..FILE_NAME_DIGITS])
    }
}

/// Whether the table's day in the round has begun between the two times.
fn has_had_its_turn(name: &str, last_ms: i64, now_ms: i64) -> bool {
    let own_day = i64::from(crc32fast::hash(name.as_bytes()));
    let round = |time_ms: i64| (time_ms / DAY_MS + own_day) / ROUND_DAYS;
    round(last_ms) != round(now_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nightly_syncs_read_each_table_again_once_in_a_round() {
        for name in ["a.b@c", "sales.orders@primary"] {
            let turns = (0..ROUND_DAYS).filter(|day| has_had_its_turn(name, day * DAY_MS, (day + 1) * DAY_MS));
            assert_eq!(turns.count(), 1);
        }
    }
}
