//! Delivered segments, kept for a while so that they can be sent again.

use std::io::ErrorKind;

use crate::error::if_found;
use crate::folder::Folder;
use crate::listing::Listing;
use crate::{Access, Error, Queue};

/// Takes a delivered file out of the queue. If the archive cannot have it, it is deleted: keeping
/// it would fill the queue and cost new events.
pub fn store(queue: &Queue, file: &str) -> Result<(), Error> {
    if queue.options.archive_max_files > 0 {
        match move_file(&queue.folder, &queue.archive(), file) {
            Err(error) if !error.is_full() => tracing::warn!("a delivered file is deleted, not archived: {error}"),
            _ => {}
        }
    }
    queue.folder.remove(file)
}

fn move_file(from: &Folder, to: &Folder, file: &str) -> Result<(), Error> {
    to.create()?;
    match from.move_to(file, to) {
        Err(error) if error.io_kind() == Some(ErrorKind::CrossesDevices) => {
            let (source, copy) = (from.open(file, Access::Read)?, to.temp_file()?);
            copy.file.copy_from(&source, 0..source.stat()?.bytes, 0)?;
            copy.publish(file).map(drop)
        }
        moved => if_found(moved).map(drop),
    }
}

/// Brings the archive within its limits.
pub fn trim(queue: &Queue) -> Result<(), Error> {
    evict(&queue.archive(), queue.options.archive_max_files, queue.options.archive_max_bytes)
}

/// Deletes the oldest segments until no more than these are left, and what belongs to no segment.
pub fn evict(archive: &Folder, max_files: usize, max_bytes: u64) -> Result<(), Error> {
    let mut listing = Listing::of(archive)?;
    let mut newest_first: Vec<_> = listing.segments().cloned().collect();
    newest_first.sort_unstable_by_key(|segment| std::cmp::Reverse((segment.first_time_ns, segment.number)));
    let mut bytes = 0;
    for (newer, segment) in newest_first.iter().enumerate() {
        bytes += archive.size(&segment.file)?;
        if newer >= max_files || bytes > max_bytes {
            archive.remove(&segment.file)?;
            listing.writers.entry(segment.writer).or_default().segments.remove(&segment.number);
        }
    }
    for files in listing.writers.values() {
        let is_spent = |end| files.segments.is_empty() || files.first_sequence() >= end;
        files
            .deltas
            .iter()
            .filter(|delta| is_spent(delta.span.end))
            .try_for_each(|delta| archive.remove(&delta.file))?;
    }
    for temp_file in listing.temp_files.iter().map(ToString::to_string) {
        if let Some(_owned) = archive.try_own(&temp_file)? {
            archive.remove(&temp_file)?;
        }
    }
    Ok(())
}
