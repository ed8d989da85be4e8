//! The memo while one batch is mapped and appended.

use std::collections::BTreeMap;

use atlas_model::Notification;
use atlas_model::build::Context;
use atlas_model::internal::engines::{Aliases, Event, Section, Store};
use atlas_spool::{Clock, Error as SpoolError, MemoLock, SyncMode, SystemClock};

use super::database::{Database, Key, Usage};
use super::{IdleDatabase, Memo, Note, earlier};
use crate::Error;
use crate::signal::lock;

/// Past either limit of a section, its oldest entries go until a sixth is free.
const LIMITS: [(Section, Usage); 3] = [
    (Section::OpenRuns, Usage { entries: 12_000, bytes: 384 << 20 }),
    (Section::EndedRuns, Usage { entries: 1_200, bytes: 24 << 20 }),
    (Section::Facts, Usage { entries: 60_000, bytes: 192 << 20 }),
];
/// With a smaller quota, the limits in bytes shrink in proportion, so that the memo takes at most a quarter of it.
const QUOTA_FOR_FULL_LIMITS: u64 = 2400 << 20;
/// A process reads the whole log when another has written to it.
const MAX_LOG_BYTES: u64 = 2 << 20;
/// The log is also kept below the queue's quota divided by this.
const LOG_QUOTA_DIVISOR: u64 = 16;
/// So many warnings of one event are logged.
const MAX_WARNINGS: usize = 10;

pub struct Transaction<'m> {
    memo: &'m Memo,
    database: Database,
    note: Note,
    has_note_changed: bool,
    changes: BTreeMap<Key, Option<Vec<u8>>>,
    /// The first failure to read.
    error: Option<SpoolError>,
    lock: MemoLock,
}

/// How many entries a section has lost to its limits.
struct Forgotten {
    section: Section,
    count: u64,
}

impl Memo {
    /// Waits for any other user of the memo. If the transaction is dropped, nothing has changed.
    pub fn begin(&self) -> Result<Transaction<'_>, Error> {
        let held = self.queue.with_eviction(|| self.queue.lock_memo())?;
        let mut note = Note::parse(&held.note()?);
        let idle = lock(&self.idle).take();
        let database = match idle {
            Some(IdleDatabase { database, mark }) if mark == note.mark => database,
            _ => self.queue.with_eviction(|| self.open(&held, &mut note))?,
        };
        let changes = BTreeMap::new();
        Ok(Transaction { memo: self, database, note, has_note_changed: false, changes, error: None, lock: held })
    }

    fn open(&self, held: &MemoLock, note: &mut Note) -> Result<Database, SpoolError> {
        // The mark changes before anything is written, so that other processes drop what they have cached even if
        // this one is killed.
        note.mark = held.new_mark()?;
        held.set_note(&note.to_json())?;
        if !self.is_on_disk {
            return Database::open(None);
        }
        let database = match Database::open(Some(&held.create_files()?)) {
            Err(error @ SpoolError::Garbled { .. }) => {
                tracing::warn!("{error}");
                held.remove_files()?;
                Database::open(Some(&held.create_files()?))?
            }
            opened => opened?,
        };
        let counts = earlier::migrate(self.queue.dir(), &database)?;
        if counts != Note::default() {
            note.add(counts);
            held.set_note(&note.to_json())?;
        }
        Ok(database)
    }
}

impl Transaction<'_> {
    pub fn map(&mut self, event: &Event, aliases: &Aliases, context: &Context) -> Result<Vec<Notification>, Error> {
        let mapped = event.map(self, aliases, context)?;
        for warning in mapped.warnings.iter().take(MAX_WARNINGS) {
            tracing::warn!("{warning}");
        }
        self.add_to_note(Note {
            unknown_datasets: mapped.unknown_datasets,
            places: mapped.new_places,
            ..Note::default()
        });
        Ok(mapped.notifications)
    }

    /// Does all that may fail, so that the batch can be appended next.
    pub fn prepare(&mut self) -> Result<(), Error> {
        let written = match self.error.take() {
            Some(error) => Err(error),
            None => self.write_even_if_full(),
        };
        if let Err(SpoolError::Garbled { .. }) = &written {
            // The sender's next try finds an empty memo.
            self.lock.remove_files()?;
        }
        for Forgotten { section, count } in written? {
            self.report_forgotten(section, count);
        }
        Ok(())
    }

    /// Call once the batch is accepted. It cannot fail, since the caller would then send the batch again.
    pub fn commit(self) {
        if let Err(error) = self.finish() {
            tracing::error!("the memo may not know of the last events: {error}");
        }
    }

    /// Keeps the database open for the next batch.
    pub fn roll_back(self) {
        if self.database.roll_back().is_ok() {
            *lock(&self.memo.idle) = Some(IdleDatabase { database: self.database, mark: self.note.mark });
        }
    }

    /// On a full disk, room is made by evicting from the archive, and then by emptying the memo's own log.
    fn write_even_if_full(&self) -> Result<Vec<Forgotten>, SpoolError> {
        match self.memo.queue.with_eviction(|| self.write()) {
            Err(error) if error.is_full() => {
                self.database.roll_back()?;
                self.database.checkpoint()?;
                self.write()
            }
            written => written,
        }
    }

    /// Writes the changes, and shrinks each section that is over its limits.
    fn write(&self) -> Result<Vec<Forgotten>, SpoolError> {
        self.database.begin()?;
        let now_ns = SystemClock.now_ns();
        for (key, value) in &self.changes {
            self.database.set(key, value.as_deref(), now_ns)?;
        }
        let quota = self.memo.queue.options().max_bytes.min(QUOTA_FOR_FULL_LIMITS);
        let mut forgotten = Vec::new();
        for (section, limit) in LIMITS {
            let max_bytes = limit.bytes * quota / QUOTA_FOR_FULL_LIMITS;
            let usage = self.database.usage(section)?;
            if usage.entries > limit.entries || usage.bytes > max_bytes {
                let room = Usage { entries: with_a_sixth_free(limit.entries), bytes: with_a_sixth_free(max_bytes) };
                let count = self.database.shrink_to(section, room)?;
                forgotten.push(Forgotten { section, count });
            }
        }
        self.database.prepare()?;
        Ok(forgotten)
    }

    fn finish(self) -> Result<(), SpoolError> {
        let queue = &self.memo.queue;
        self.database.commit()?;
        if self.has_note_changed {
            self.lock.set_note(&self.note.to_json())?;
        }
        let max_log_bytes = MAX_LOG_BYTES.min(queue.options().max_bytes / LOG_QUOTA_DIVISOR);
        if queue.memo_log_bytes()? > max_log_bytes {
            queue.with_eviction(|| self.database.checkpoint())?;
        } else if queue.options().sync == SyncMode::Always {
            queue.sync_memo()?;
        }
        *lock(&self.memo.idle) = Some(IdleDatabase { database: self.database, mark: self.note.mark });
        Ok(())
    }

    fn report_forgotten(&mut self, section: Section, count: u64) {
        let dir = self.memo.queue.dir().display();
        match section {
            Section::OpenRuns => {
                tracing::warn!(
                    "the memo in {dir} is full, so {count} OpenLineage runs that have not ended are forgotten; of \
                     each, only what its later events say will be sent"
                );
                self.add_to_note(Note { forgotten_runs: count, ..Note::default() });
            }
            Section::Facts => tracing::warn!("the memo in {dir} is full, and has forgotten {count} tables and jobs"),
            Section::EndedRuns | Section::Kept => {}
        }
    }

    fn add_to_note(&mut self, more: Note) {
        if more != Note::default() {
            self.has_note_changed = true;
        }
        self.note.add(more);
    }
}

impl Store for Transaction<'_> {
    fn get(&mut self, section: Section, key: &str) -> Option<Vec<u8>> {
        let key = Key::new(section, key);
        if let Some(changed) = self.changes.get(&key) {
            return changed.clone();
        }
        match self.database.get(&key) {
            Ok(value) => value,
            Err(error) => {
                self.error.get_or_insert(error);
                None
            }
        }
    }

    fn set(&mut self, section: Section, key: &str, value: Option<Vec<u8>>) {
        self.changes.insert(Key::new(section, key), value);
    }
}

fn with_a_sixth_free(limit: u64) -> u64 {
    limit / 6 * 5
}
