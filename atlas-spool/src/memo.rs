//! What a queue's writers must remember between records: one small file, and the lock that also guards the entries.

use std::time::{Duration, Instant};

use crate::disk::{Access, Lock};
use crate::error::if_found;
use crate::folder::{Handle, TempFile};
use crate::format::name::{MEMO, MEMO_LOCK};
use crate::{Error, Queue, SyncMode};

const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The right to replace the memo, which only one holder has at a time.
#[derive(Debug)]
pub struct Memo {
    queue: Queue,
    next: Option<TempFile>,
    _lock: Handle,
}

impl Queue {
    /// The start of the memo; empty if there is none.
    pub fn read_memo(&self, max_bytes: u64) -> Result<Vec<u8>, Error> {
        if_found(self.folder.open(MEMO, Access::Read))?.map_or(Ok(Vec::new()), |file| file.read_all(max_bytes))
    }

    /// Waits up to ten seconds for any other holder.
    pub fn hold_memo(&self) -> Result<Memo, Error> {
        self.create()?;
        let (lock, start) = (self.folder.open_or_create(MEMO_LOCK)?, Instant::now());
        while !lock.try_lock(Lock::Exclusive)? {
            if start.elapsed() > LOCK_TIMEOUT {
                return Err(Error::Io { action: "lock", path: lock.path, cause: std::io::ErrorKind::TimedOut.into() });
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Memo { queue: self.clone(), next: None, _lock: lock })
    }
}

impl Memo {
    /// Writes the next content aside, so that a full disk shows before the records that go with it are appended.
    pub fn prepare(&mut self, content: &[u8]) -> Result<(), Error> {
        self.next.insert(self.queue.folder.temp_file()?).file.write(content, 0)
    }

    /// Puts what was prepared in place.
    pub fn commit(self) -> Result<(), Error> {
        let publish =
            if self.queue.options.sync == SyncMode::Always { TempFile::publish_synced } else { TempFile::publish };
        self.next.map_or(Ok(()), |next| publish(next, MEMO).map(drop))
    }
}
