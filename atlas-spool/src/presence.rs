//! Which writers are alive, and want to know what became of their records.
//!
//! Such a writer holds a file in `writers/`, with the first sequence that the file speaks for, and the time. While it does,
//! the consumer keeps its position and its deltas, even when none of its segments is left. So a segment that is gone, and
//! that the position has not passed, was deleted and not delivered.

use crate::folder::Folder;
use crate::format::name::TempName;
use crate::format::sealed::{SMALL_FILE_BYTES, seal_numbers, unseal_numbers};
use crate::state::{HeldFile, read_held};
use crate::{Error, Queue, WriterId};

#[derive(Debug, Clone)]
pub struct Presence {
    folder: Folder,
    positions_lost_ns: u64,
}

impl Presence {
    pub fn of(queue: &Queue) -> Self {
        Self { folder: queue.folder.join("writers"), positions_lost_ns: 0 }
    }

    /// For a writer that was there before this time, a missing position does not mean that nothing was delivered.
    pub fn with_positions_lost_at(self, positions_lost_ns: u64) -> Self {
        Self { positions_lost_ns, ..self }
    }

    pub fn announce(&self, writer: WriterId, first_sequence: u64) -> Result<HeldFile, Error> {
        let content = seal_numbers([first_sequence, self.folder.clock.now_ns()]);
        HeldFile::new(self.folder.clone(), &writer.to_string(), &content)
    }

    /// A writer whose file cannot be read counts as alive, which only keeps its position for longer.
    pub fn is_alive(&self, writer: WriterId) -> bool {
        !matches!(read_held(&self.folder, &writer.to_string(), 0), Ok(None))
    }

    /// Where a live writer began, if none of its records can have been delivered yet.
    pub fn first_sequence(&self, writer: WriterId) -> Option<u64> {
        let content = read_held(&self.folder, &writer.to_string(), SMALL_FILE_BYTES).ok()??;
        let numbers = unseal_numbers(&content, &self.folder.path).ok()??;
        let [first_sequence, announced_ns] = *numbers.first_chunk()?;
        if announced_ns <= self.positions_lost_ns {
            return None;
        }
        Some(first_sequence)
    }

    /// Deletes the files of writers that have died.
    pub fn sweep(&self) -> Result<(), Error> {
        for name in self.folder.list()?.iter().filter(|name| TempName::parse(name).is_none()) {
            if read_held(&self.folder, name, 0)?.is_none() {
                self.folder.remove(name)?;
            }
        }
        Ok(())
    }
}
