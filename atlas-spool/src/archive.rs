//! Delivered segments, kept for a while so that they can be sent again, or compared with what became of them.
//!
//! Measuring a large archive would cost a short job too much. So its size is noted in a file, to which the consumer adds,
//! and it is trimmed only now and then.

use std::io::ErrorKind;

use crate::error::if_found;
use crate::folder::Folder;
use crate::format::name::Segment;
use crate::format::sealed::{SMALL_FILE_BYTES, seal_numbers, unseal_numbers};
use crate::listing::Listing;
use crate::read::segment::OpenSegment;
use crate::{Access, Error, Queue};

const SIZE_FILE: &str = "archive-size";
const HOLD_FILE: &str = "archive-hold";
/// A large archive that is over its limits is trimmed once it has grown by one part in so many.
const GROWTH_DIVISOR: u64 = 20;

#[derive(Clone, Copy, Default)]
struct Size {
    files: u64,
    bytes: u64,
}

/// The size of a large archive, as it is noted in a file.
#[derive(Clone, Copy)]
struct SizeNote {
    /// After the last trim.
    trimmed: Size,
    /// Since then.
    added: Size,
}

impl Size {
    fn is_within(&self, limit: Size) -> bool {
        self.files <= limit.files && self.bytes <= limit.bytes
    }

    fn remove_file(&mut self, bytes: u64) {
        self.files = self.files.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(bytes);
    }
}

impl SizeNote {
    fn total(&self) -> Size {
        Size {
            files: self.trimmed.files.saturating_add(self.added.files),
            bytes: self.trimmed.bytes.saturating_add(self.added.bytes),
        }
    }

    fn is_trim_due(&self, limit: Size) -> bool {
        let Self { trimmed, added } = self;
        if self.total().is_within(limit) {
            // A trim then only corrects the note and deletes leftovers, so it waits until the archive has doubled.
            return added.files >= trimmed.files || added.bytes >= trimmed.bytes;
        }
        added.files >= trimmed.files / GROWTH_DIVISOR || added.bytes >= trimmed.bytes / GROWTH_DIVISOR
    }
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
    match read_numbers(queue, HOLD_FILE) {
        Some([time_ns]) => Some(time_ns),
        None if queue.options.holds_archive => Some(0),
        None => None,
    }
}

fn read_numbers<const N: usize>(queue: &Queue, name: &str) -> Option<[u64; N]> {
    let content = queue.read_state(name, SMALL_FILE_BYTES).ok()??;
    let numbers = unseal_numbers(&content, name.as_ref()).ok()??;
    numbers.try_into().ok()
}

fn read_note(queue: &Queue) -> Option<SizeNote> {
    let [files, bytes, added_files, added_bytes] = read_numbers(queue, SIZE_FILE)?;
    Some(SizeNote { trimmed: Size { files, bytes }, added: Size { files: added_files, bytes: added_bytes } })
}

/// The note, unless the archive was emptied by hand. Finding that out costs more than storing a file.
fn read_checked_note(queue: &Queue) -> Option<SizeNote> {
    let note = read_note(queue)?;
    queue.archive().is_large().then_some(note)
}

/// Callers may ignore a failure: without the note, the archive is measured.
fn write_note(queue: &Queue, SizeNote { trimmed, added }: SizeNote) -> Result<(), Error> {
    let folder = queue.state();
    folder.create()?;
    let file = folder.open_or_create(SIZE_FILE)?;
    file.write(&seal_numbers([trimmed.files, trimmed.bytes, added.files, added.bytes]), 0)
}

pub fn used_bytes(queue: &Queue) -> Result<u64, Error> {
    match read_checked_note(queue) {
        Some(note) => Ok(note.total().bytes),
        None => queue.archive().used_bytes(),
    }
}

/// Takes a delivered file out of the queue. If the archive cannot have it, it is deleted: keeping
/// it would fill the queue and cost new events.
pub fn store(queue: &Queue, file: &str) -> Result<(), Error> {
    if queue.options.archive_max_files > 0 || held_from_ns(queue).is_some() {
        if let Some(mut note) = read_note(queue) {
            note.added.bytes = note.added.bytes.saturating_add(queue.folder.size(file)?);
            note.added.files = note.added.files.saturating_add(1);
            let _ = write_note(queue, note);
        }
        if let Err(error) = move_file(&queue.folder, &queue.archive(), file)
            && !error.is_full()
        {
            tracing::warn!("a delivered file is deleted, not archived: {error}");
        }
    }
    queue.folder.remove(file)
}

fn move_file(from: &Folder, to: &Folder, file: &str) -> Result<(), Error> {
    to.create()?;
    match from.move_to(file, to) {
        Err(error) if error.io_kind() == Some(ErrorKind::CrossesDevices) => {
            let source = from.open(file, Access::Read)?;
            let copy = to.temp_file()?;
            copy.file.copy_from(&source, 0..source.stat()?.bytes, 0)?;
            copy.publish(file).map(drop)
        }
        moved => if_found(moved).map(drop),
    }
}

/// Brings the archive within its limits.
pub fn trim(queue: &Queue) -> Result<(), Error> {
    let limit = Size { files: queue.options.archive_max_files as u64, bytes: queue.options.archive_max_bytes };
    let note = read_checked_note(queue);
    if note.is_some_and(|note| !note.is_trim_due(limit)) {
        return Ok(());
    }
    evict_unless_held(queue, limit, held_from_ns(queue), note.map(|note| note.total()))
}

/// Deletes the oldest segments until no more than `max_bytes` are left, held or not.
pub fn evict(queue: &Queue, max_bytes: u64) -> Result<(), Error> {
    evict_unless_held(queue, Size { files: u64::MAX, bytes: max_bytes }, None, None)
}

/// It also deletes what belongs to no segment.
fn evict_unless_held(queue: &Queue, limit: Size, held_from_ns: Option<u64>, noted: Option<Size>) -> Result<(), Error> {
    let archive = &queue.archive();
    let files = archive.list()?;
    let mut oldest_first: Vec<_> = files.iter().filter_map(|file| Segment::parse(file)).collect();
    let has_other_files = oldest_first.len() < files.len();
    oldest_first.sort_unstable_by_key(|segment| (segment.first_time_ns, segment.number));
    let count = oldest_first.len() as u64;
    // If only the number of files is too high, the note spares measuring those that stay.
    let noted = noted.filter(|size| size.files == count && count > limit.files && size.bytes <= limit.bytes);
    if noted.is_some() {
        oldest_first.truncate((count - limit.files) as usize);
    }
    // Each is measured once, so that two processes that evict at the same time keep the same files.
    let mut sizes = Vec::new();
    let mut has_lost_files = false;
    for segment in &oldest_first {
        let bytes = archive.size_if_found(&segment.file)?;
        has_lost_files |= bytes.is_none();
        sizes.push(bytes.unwrap_or(0));
    }
    let mut kept = noted.unwrap_or(Size { files: count, bytes: sizes.iter().sum() });
    // The size of the segment at hand and all newer ones.
    let mut from_here = kept;
    for (segment, &bytes) in oldest_first.iter().zip(&sizes) {
        if from_here.is_within(limit) {
            break;
        }
        from_here.remove_file(bytes);
        let is_held = held_from_ns.is_some_and(|from_ns| may_have_records_from(queue, segment, from_ns));
        if !is_held {
            archive.remove(&segment.file)?;
            kept.remove_file(bytes);
        }
    }
    // If another process has deleted files meanwhile, `kept` may be too high.
    if archive.is_large() && !has_lost_files {
        let _ = write_note(queue, SizeNote { trimmed: kept, added: Size::default() });
    } else {
        queue.remove_state(SIZE_FILE)?;
    }
    if has_other_files {
        remove_leftovers(archive)?;
    }
    Ok(())
}

/// Whether an archived segment may have a record that was accepted at `from_ns` or later.
fn may_have_records_from(queue: &Queue, segment: &Segment, from_ns: u64) -> bool {
    if segment.first_time_ns >= from_ns {
        return true;
    }
    let index = OpenSegment::open(&queue.archive(), segment).ok().and_then(|opened| opened.index);
    let last_time_ns = match index {
        Some(index) if index.is_closed => index.last_time_ns,
        // A killed writer's header lags behind its records.
        _ => segment.first_time_ns.saturating_add(queue.options.rollover.as_nanos() as u64),
    };
    last_time_ns >= from_ns
}

/// Deletes the deltas whose segments are gone, and abandoned temporary files.
fn remove_leftovers(archive: &Folder) -> Result<(), Error> {
    let listing = Listing::of(archive)?;
    for files in listing.writers.values() {
        for delta in files.spent_deltas() {
            archive.remove(&delta.file)?;
        }
    }
    for temp_name in &listing.temp_files {
        archive.remove_unless_locked(&temp_name.to_string())?;
    }
    Ok(())
}
