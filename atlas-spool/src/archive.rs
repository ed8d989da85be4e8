//! Delivered segments, kept for a while so that they can be sent again, or compared with what became of them.
//!
//! Measuring a large archive would cost a short job too much. So its size is noted in a file, to which the consumer adds,
//! and it is measured and trimmed only once it has grown by a twentieth.

use std::io::ErrorKind;

use crate::error::if_found;
use crate::folder::Folder;
use crate::format::sealed::{seal_numbers, unseal_numbers};
use crate::listing::Listing;
use crate::read::segment::OpenSegment;
use crate::{Access, Error, Queue};

const SIZE_FILE: &str = "archive-size";
const HOLD_FILE: &str = "archive-hold";

#[derive(Clone, Copy)]
struct Size {
    files: u64,
    bytes: u64,
}

impl Queue {
    /// The archive keeps the records that were accepted at `time_ns` or later, whatever its own limits. They still give
    /// way at the quota, and on a full disk. `None` ends that.
    pub fn hold_archive_from(&self, time_ns: Option<u64>) -> Result<(), Error> {
        match time_ns {
            Some(time_ns) => self.write_state(HOLD_FILE, &seal_numbers([time_ns])),
            None => self.remove_state(HOLD_FILE),
        }
    }
}

fn held_from_ns(queue: &Queue) -> Option<u64> {
    read_numbers(queue, HOLD_FILE).map(|[time_ns]| time_ns).or(queue.options.holds_archive.then_some(0))
}

fn read_numbers<const N: usize>(queue: &Queue, name: &str) -> Option<[u64; N]> {
    unseal_numbers(&queue.read_state(name, 512).ok()??, name.as_ref()).ok()??.try_into().ok()
}

/// What was last measured, and what has been added since. Only a large archive has that noted.
fn read_note(queue: &Queue) -> Option<[Size; 2]> {
    let [files, bytes, added_files, added_bytes] = read_numbers(queue, SIZE_FILE)?;
    Some([Size { files, bytes }, Size { files: added_files, bytes: added_bytes }])
}

/// The note, unless the archive was emptied by hand. Finding that out costs more than storing a file.
fn noted_size(queue: &Queue) -> Option<[Size; 2]> {
    read_note(queue).filter(|_| queue.archive().is_large())
}

/// Without the note, the archive is measured.
fn note_size(queue: &Queue, [measured, added]: [Size; 2]) {
    let (folder, numbers) = (queue.state(), [measured.files, measured.bytes, added.files, added.bytes]);
    let _ = folder.create().and_then(|()| folder.open_or_create(SIZE_FILE)?.write(&seal_numbers(numbers), 0));
}

pub fn used_bytes(queue: &Queue) -> Result<u64, Error> {
    noted_size(queue).map_or_else(
        || queue.archive().used_bytes(),
        |[measured, added]| Ok(measured.bytes.saturating_add(added.bytes)),
    )
}

/// Takes a delivered file out of the queue. If the archive cannot have it, it is deleted: keeping
/// it would fill the queue and cost new events.
pub fn store(queue: &Queue, file: &str) -> Result<(), Error> {
    if queue.options.archive_max_files > 0 || held_from_ns(queue).is_some() {
        if let Some([measured, added]) = read_note(queue) {
            let bytes = added.bytes.saturating_add(queue.folder.size(file)?);
            note_size(queue, [measured, Size { files: added.files.saturating_add(1), bytes }]);
        }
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
    if noted_size(queue)
        .is_some_and(|[measured, added]| added.files < measured.files / 20 && added.bytes < measured.bytes / 20)
    {
        return Ok(());
    }
    evict_unless_held(queue, queue.options.archive_max_files, queue.options.archive_max_bytes, held_from_ns(queue))
}

/// Deletes the oldest segments until no more than `max_bytes` are left, held or not.
pub fn evict(queue: &Queue, max_bytes: u64) -> Result<(), Error> {
    evict_unless_held(queue, usize::MAX, max_bytes, None)
}

/// It also deletes what belongs to no segment.
fn evict_unless_held(queue: &Queue, max_files: usize, max_bytes: u64, held_from_ns: Option<u64>) -> Result<(), Error> {
    let archive = &queue.archive();
    let mut listing = Listing::of(archive)?;
    let mut newest_first: Vec<_> = listing.segments().cloned().collect();
    newest_first.sort_unstable_by_key(|segment| std::cmp::Reverse((segment.first_time_ns, segment.number)));
    let (mut bytes, mut kept) = (0, Size { files: 0, bytes: 0 });
    for (newer, segment) in newest_first.iter().enumerate() {
        let size = archive.size(&segment.file)?;
        bytes += size;
        // A killed writer's header lags behind its records.
        let last_ns =
            || OpenSegment::open(archive, segment).ok()?.index.filter(|it| it.is_closed).map(|it| it.last_time_ns);
        let latest_ns =
            || last_ns().unwrap_or(segment.first_time_ns.saturating_add(queue.options.rollover.as_nanos() as u64));
        let is_held = |from_ns| segment.first_time_ns >= from_ns || latest_ns() >= from_ns;
        if (newer >= max_files || bytes > max_bytes) && !held_from_ns.is_some_and(is_held) {
            archive.remove(&segment.file)?;
            listing.writers.entry(segment.writer).or_default().segments.remove(&segment.number);
        } else {
            kept = Size { files: kept.files + 1, bytes: kept.bytes + size };
        }
    }
    match archive.is_large() {
        true => note_size(queue, [kept, Size { files: 0, bytes: 0 }]),
        false => queue.remove_state(SIZE_FILE)?,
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
