//! An upper bound on a large queue's size, so that a short job need not measure every file.
//!
//! Each writer adds what it allows itself, and nothing is ever subtracted, so a crash can only leave the bound too high.
//! The files are measured again when the bound reaches the quota, and in any case after as many additions as there were
//! files, which corrects whatever the bound has missed, as after a power cut.

use crate::folder::Handle;
use crate::format::sealed::{SMALL_FILE_BYTES, seal_numbers, unseal_numbers};
use crate::{Access, Error, Lock, Queue};

const FILE: &str = "size";
/// Another writer holds the file for microseconds.
const LOCK_TRIES: usize = 100;

/// Adds `bytes` to the bound. False means that the files have to be measured.
pub fn try_add(queue: &Queue, bytes: u64) -> bool {
    add(queue, bytes).is_some()
}

fn add(queue: &Queue, bytes: u64) -> Option<()> {
    let file = queue.state().open(FILE, Access::Update).ok()?;
    let file = lock(file)?;
    let content = file.read_all(SMALL_FILE_BYTES).ok()?;
    let numbers = unseal_numbers(&content, &file.path).ok()??;
    let [bound, additions_left] = numbers[..] else { return None };
    let bound = bound.checked_add(bytes)?;
    if bound > queue.options.max_bytes || additions_left == 0 {
        return None;
    }
    file.write(&seal_numbers([bound, additions_left - 1]), 0).ok()
}

/// Starts again from a measurement of so many files.
pub fn reset(queue: &Queue, bytes: u64, files: usize) -> Result<(), Error> {
    let folder = queue.state();
    folder.create()?;
    let Some(file) = lock(folder.open_or_create(FILE)?) else { return Ok(()) };
    file.write(&seal_numbers([bytes, files as u64]), 0)
}

/// Call when the queue is small, since writers then add nothing to the bound.
pub fn discard(queue: &Queue) -> Result<(), Error> {
    queue.state().remove(FILE)
}

fn lock(file: Handle) -> Option<Handle> {
    for _ in 0..LOCK_TRIES {
        if file.try_lock(Lock::Exclusive).ok()? {
            return Some(file);
        }
        std::thread::yield_now();
    }
    None
}
