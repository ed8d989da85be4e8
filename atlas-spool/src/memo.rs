//! The files of a queue's memo, a database that its writers share. This crate locks, measures and syncs them, and leaves
//! their content to the caller.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::disk::{Access, Lock};
use crate::error::if_found;
use crate::folder::Handle;
use crate::format::name::{MEMO_DATABASE, MEMO_LOCK, MEMO_LOG};
use crate::{Error, Queue, SyncMode};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_RETRY_DELAY: Duration = Duration::from_micros(200);
const MAX_NOTE_BYTES: u64 = 1 << 20;

/// The right to use the memo, which only one holder has at a time.
#[derive(Debug)]
pub struct MemoLock {
    queue: Queue,
    file: Handle,
}

impl Queue {
    /// Waits up to ten seconds for any other holder.
    pub fn lock_memo(&self) -> Result<MemoLock, Error> {
        self.create()?;
        let file = self.folder.open_or_create(MEMO_LOCK)?;
        let start = Instant::now();
        while !file.try_lock(Lock::Exclusive)? {
            if start.elapsed() > LOCK_TIMEOUT {
                return Err(Error::Io { action: "lock", path: file.path, cause: std::io::ErrorKind::TimedOut.into() });
            }
            std::thread::sleep(LOCK_RETRY_DELAY);
        }
        Ok(MemoLock { queue: self.clone(), file })
    }

    /// The line that the last holder of the lock has left. It is empty if there is none.
    pub fn memo_note(&self) -> Result<Vec<u8>, Error> {
        let Some(file) = if_found(self.folder.open(MEMO_LOCK, Access::Read))? else { return Ok(Vec::new()) };
        first_line(&file)
    }

    /// The size of the memo's files.
    pub fn memo_bytes(&self) -> Result<u64, Error> {
        Ok(self.folder.size(MEMO_DATABASE)? + self.memo_log_bytes()?)
    }

    /// The size of the memo's write-ahead log.
    pub fn memo_log_bytes(&self) -> Result<u64, Error> {
        self.folder.size(MEMO_LOG)
    }

    /// Makes what was committed to the memo durable, unless the queue is never synced.
    pub fn sync_memo(&self) -> Result<(), Error> {
        if self.options.sync == SyncMode::Never {
            return Ok(());
        }
        let Some(log) = if_found(self.folder.open(MEMO_LOG, Access::Update))? else { return Ok(()) };
        log.sync()
    }

    /// Its settings.
    pub fn options(&self) -> &crate::Options {
        &self.options
    }
}

impl MemoLock {
    /// As [`Queue::memo_note`].
    pub fn note(&self) -> Result<Vec<u8>, Error> {
        first_line(&self.file)
    }

    /// It must have no line break, and is not synced.
    pub fn set_note(&self, line: &[u8]) -> Result<(), Error> {
        self.file.write(&[line, b"\n"].concat(), 0)
    }

    /// Makes the files that are missing, with the permissions of the queue's others, and gives the database's path.
    pub fn create_files(&self) -> Result<PathBuf, Error> {
        let folder = &self.queue.folder;
        let is_new = folder.size(MEMO_DATABASE)? == 0;
        let database = folder.open_or_create(MEMO_DATABASE)?;
        if is_new {
            folder.sync()?;
        }
        Ok(database.path)
    }

    /// Empties the memo.
    pub fn remove_files(&self) -> Result<(), Error> {
        self.queue.folder.remove(MEMO_LOG)?;
        self.queue.folder.remove(MEMO_DATABASE)
    }

    /// A number that no other holder has.
    pub fn new_mark(&self) -> Result<u64, Error> {
        self.queue.folder.random()
    }
}

fn first_line(file: &Handle) -> Result<Vec<u8>, Error> {
    let mut bytes = file.read_all(MAX_NOTE_BYTES)?;
    bytes.truncate(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    Ok(bytes)
}
