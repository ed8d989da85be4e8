//! An upper bound on a large queue's size, so that a short job need not measure every file.
//!
//! Each writer adds what it allows itself, and nothing is ever subtracted, so a crash can only leave the bound too high.
//! The files are measured again when the bound reaches the quota, and in any case after as many additions as there were
//! files, which corrects what a power cut or a writer of an earlier release left out.

use crate::folder::Handle;
use crate::format::sealed::{seal_numbers, unseal_numbers};
use crate::{Access, Error, Lock, Queue};

const FILE: &str = "size";

/// Adds `bytes` to the bound. False means that the files have to be measured.
pub fn try_add(queue: &Queue, bytes: u64) -> bool {
    let add = || {
        let file = lock(queue.state().open(FILE, Access::Update).ok()?)?;
        let [bound, additions_left] = unseal_numbers(&file.read_all(512).ok()?, &file.path).ok()??[..] else {
            return None;
        };
        let bound = bound.checked_add(bytes).filter(|bound| *bound <= queue.options.max_bytes)?;
        file.write(&seal_numbers([bound, additions_left.checked_sub(1)?]), 0).ok()
    };
    add().is_some()
}

/// Starts again from a measurement of so many files.
pub fn reset(queue: &Queue, bytes: u64, files: usize) -> Result<(), Error> {
    let folder = queue.state();
    folder.create()?;
    lock(folder.open_or_create(FILE)?).map_or(Ok(()), |file| file.write(&seal_numbers([bytes, files as u64]), 0))
}

/// Call when the queue is small, since writers then add nothing to the bound.
pub fn discard(queue: &Queue) -> Result<(), Error> {
    queue.state().remove(FILE)
}

/// Another writer holds it for microseconds.
fn lock(file: Handle) -> Option<Handle> {
    for _ in 0..100 {
        if file.try_lock(Lock::Exclusive).ok()? {
            return Some(file);
        }
        std::thread::yield_now();
    }
    None
}
