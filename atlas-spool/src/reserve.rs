//! Disk space that is set aside, so that a dead letter or a delete delta can be written when the disk is full. Without
//! those, one refused event would stop the very delivery that makes room.

use crate::folder::Folder;
use crate::{Error, Queue, archive};

/// It is given up a piece at a time, since other writers take whatever is freed and not used.
const PIECES: u64 = 8;
const PIECE_BYTES: u64 = 32 << 10;

impl Queue {
    /// The most that [`with_reserve`](Self::with_reserve) can make room for. One piece is left for the file system's own
    /// blocks, and for the folder of the dead letters.
    pub const RESERVE_BYTES: u64 = (PIECES - 1) * PIECE_BYTES;

    /// Sets aside as much of the space as is missing. Failing is no error: the disk is full for now.
    pub fn keep_reserve(&self) {
        let folder = self.state();
        let is_missing = |piece| folder.size(&piece_name(piece)).is_ok_and(|bytes| bytes == 0);
        // The last piece is the first to go, and the last to be made.
        if !is_missing(PIECES - 1) {
            return;
        }
        for piece in 0..PIECES {
            if is_missing(piece) && make_piece(&folder, piece).is_err() {
                return;
            }
        }
    }

    /// Calls `write`. If the disk is full, the archive is evicted and it is called again.
    pub fn with_eviction<T>(&self, mut write: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        match write() {
            Err(error) if error.is_full() => {
                let _ = archive::evict(self, 0);
                write()
            }
            result => result,
        }
    }

    /// Calls `write`, which needs about `bytes`. If the disk is full, the archive is evicted and it is called again,
    /// and then again after each piece of the reserve that is freed.
    pub fn with_reserve<T>(&self, bytes: u64, mut write: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let mut result = self.with_eviction(&mut write);
        // If it would not fit anyway, the reserve is kept for the operator's `spool drop`.
        if bytes > Self::RESERVE_BYTES {
            return result;
        }
        for piece in (0..PIECES).rev() {
            let is_full = result.as_ref().is_err_and(Error::is_full);
            if !is_full {
                break;
            }
            self.state().remove(&piece_name(piece))?;
            result = write();
        }
        result
    }
}

fn make_piece(folder: &Folder, piece: u64) -> Result<(), Error> {
    folder.create()?;
    let temp_file = folder.temp_file()?;
    temp_file.file.write(&[0; PIECE_BYTES as usize], 0)?;
    temp_file.publish(&piece_name(piece)).map(drop)
}

fn piece_name(piece: u64) -> String {
    format!("reserve-{piece}")
}
