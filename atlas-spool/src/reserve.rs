//! Disk space that is set aside, so that a dead letter or a delete delta can be written when the disk is full. Without
//! those, one refused event would stop the very delivery that makes room.

use crate::{Error, Queue, archive};

const FILE: &str = "reserve";
/// For the file system's own blocks, and for the folder of the dead letters.
const OVERHEAD_BYTES: u64 = 32 << 10;

impl Queue {
    /// The most that [`with_reserve`](Self::with_reserve) can make room for.
    pub const RESERVE_BYTES: u64 = 224 << 10;

    /// Sets the space aside, unless it is already. Failing is no error: the disk is full for now.
    pub fn keep_reserve(&self) {
        let folder = self.state();
        let make = || {
            folder.create()?;
            let temp_file = folder.temp_file()?;
            temp_file.file.write(&vec![0; (Self::RESERVE_BYTES + OVERHEAD_BYTES) as usize], 0)?;
            temp_file.publish(FILE)
        };
        if folder.size(FILE).is_ok_and(|bytes| bytes == 0) {
            let _ = make();
        }
    }

    /// Calls `write`, which needs about `bytes`. If the disk is full, the archive is evicted and it is called again,
    /// and then once more with the reserve freed.
    pub fn with_reserve<T>(&self, bytes: u64, mut write: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let mut result = write();
        if result.as_ref().is_err_and(Error::is_full) {
            let _ = archive::evict(&self.archive(), 0, 0);
            result = write();
        }
        // If it would not fit anyway, the reserve is kept for the operator's `spool drop`.
        if result.as_ref().is_err_and(Error::is_full) && bytes <= Self::RESERVE_BYTES {
            self.state().remove(FILE)?;
            result = write();
        }
        result
    }
}
