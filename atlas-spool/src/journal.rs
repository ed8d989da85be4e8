//! A list of small entries of one size, kept beside the records: what became of each. Only the consumer appends.
//!
//! It is never synced, so a power cut can lose or garble its end. Each file is named by the index of its first entry.

use std::ops::Range;

use crate::error::if_found;
use crate::folder::Folder;
use crate::listing::Listing;
use crate::{Access, Error, Queue};

const ENTRIES_PER_FILE: u64 = 4096;
const ENTRY_BYTES: u64 = Journal::ENTRY_BYTES as u64;
const FILE_BYTES: u64 = ENTRIES_PER_FILE * ENTRY_BYTES;

/// A queue's journal, with the entries that it had when it was opened, and those that were appended through it.
#[derive(Debug)]
pub struct Journal {
    folder: Folder,
    indexes: Range<u64>,
}

impl Queue {
    /// Opens its journal, which is empty if there is none.
    pub fn journal(&self) -> Result<Journal, Error> {
        let folder = self.folder.join("journal");
        let first_indexes: Vec<u64> = folder.list()?.iter().filter_map(|name| name.parse().ok()).collect();
        let start = first_indexes.iter().min().copied().unwrap_or(0);
        let last_file = first_indexes.iter().max().copied().unwrap_or(0);
        let entries_in_last = folder.size(&last_file.to_string())? / ENTRY_BYTES;
        let end = last_file.saturating_add(entries_in_last.min(ENTRIES_PER_FILE));
        Ok(Journal { folder, indexes: start..end })
    }

    /// When the oldest record that is still on disk was accepted, in the archive or not.
    pub fn history_start_ns(&self) -> Result<Option<u64>, Error> {
        Ok(Listing::of(&self.with_archive())?.segments().map(|segment| segment.first_time_ns).min())
    }
}

impl Journal {
    /// The size of each entry.
    pub const ENTRY_BYTES: usize = 64;

    /// Entries are counted from 0, and keep their index when older ones are removed.
    pub fn indexes(&self) -> Range<u64> {
        self.indexes.clone()
    }

    /// Says whether that began a new file.
    pub fn append(&mut self, mut entries: &[u8]) -> Result<bool, Error> {
        let mut has_new_file = false;
        while !entries.is_empty() {
            let Place { file, offset } = Place::of(self.indexes.end);
            let room_bytes = (FILE_BYTES - offset) as usize;
            let (fitting, rest) = entries.split_at(entries.len().min(room_bytes));
            if offset == 0 {
                self.folder.create()?;
                has_new_file = true;
            }
            self.folder.open_or_create(&file)?.write(fitting, offset)?;
            self.indexes.end += fitting.len() as u64 / ENTRY_BYTES;
            entries = rest;
        }
        Ok(has_new_file)
    }

    /// The entries from `index`, up to `count` and no further than one file goes. What is lost reads as zeros.
    pub fn read(&self, index: u64, count: u64) -> Result<Vec<u8>, Error> {
        let Place { file, offset } = Place::of(index);
        let left_in_journal = self.indexes.end.saturating_sub(index);
        let left_in_file = ENTRIES_PER_FILE - offset / ENTRY_BYTES;
        let length = count.min(left_in_journal).min(left_in_file) * ENTRY_BYTES;
        let mut bytes = match if_found(self.folder.open(&file, Access::Read))? {
            Some(file) => file.read(offset, length)?,
            None => Vec::new(),
        };
        bytes.resize(length as usize, 0);
        Ok(bytes)
    }

    /// Overwrites one byte of an entry.
    pub fn set_byte(&self, index: u64, position: usize, byte: u8) -> Result<(), Error> {
        let Place { file, offset } = Place::of(index);
        self.folder.open(&file, Access::Update)?.write(&[byte], offset + position as u64)
    }

    /// Deletes the files that have only entries before `index`. The last file always stays, since it keeps the count.
    pub fn remove_before(&mut self, index: u64) -> Result<(), Error> {
        let first_kept = index.min(self.indexes.end.saturating_sub(1));
        while self.indexes.start.saturating_add(ENTRIES_PER_FILE) <= first_kept {
            self.folder.remove(&Place::of(self.indexes.start).file)?;
            self.indexes.start += ENTRIES_PER_FILE;
        }
        Ok(())
    }
}

/// Where an entry is.
struct Place {
    file: String,
    offset: u64,
}

impl Place {
    fn of(index: u64) -> Self {
        let index_in_file = index % ENTRIES_PER_FILE;
        Self { file: (index - index_in_file).to_string(), offset: index_in_file * ENTRY_BYTES }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MemoryDisk, Options};

    #[test]
    fn entries_keep_their_index_across_files_reopening_and_removal() {
        let queue = Queue::new("/queue", Options::new(MemoryDisk::default()));
        queue.create().unwrap();
        let entries = |range: Range<u64>| range.flat_map(|index| index.to_le_bytes().repeat(8)).collect::<Vec<_>>();
        assert!(queue.journal().unwrap().append(&entries(0..5000)).unwrap());
        let mut journal = queue.journal().unwrap();
        assert!(journal.append(&entries(5000..8192)).is_ok_and(|has_new_file| !has_new_file));
        assert_eq!(journal.read(4094, 9).unwrap(), entries(4094..4096));
        journal.remove_before(u64::MAX).unwrap();
        assert_eq!(queue.journal().unwrap().indexes(), 4096..8192);
        assert_eq!(journal.read(8190, 9).unwrap(), entries(8190..8192));
    }
}
