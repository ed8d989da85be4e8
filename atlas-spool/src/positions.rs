//! How far each writer is delivered. This cannot be rebuilt, so it has a file of its own with two
//! slots: a power cut can tear only the one being written, and neither needs new space.

use std::collections::BTreeMap;

use crate::error::if_found;
use crate::folder::{Folder, Handle};
use crate::format::sealed::{FRAME_BYTES, seal_numbers, unseal_numbers};
use crate::listing::Listing;
use crate::{Access, Error, WriterId};

/// Room for a thousand writers.
const MIN_SLOT_BYTES: usize = 16 << 10;
const MAX_FILE_BYTES: u64 = 64 << 20;

/// What became of a queue's records, since it was made or last lost its positions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Acknowledged by the destination.
    pub delivered: u64,
    /// Moved to the dead letters.
    pub dead: u64,
    /// Dropped by an operator.
    pub dropped: u64,
    /// Lost to damage.
    pub damaged: u64,
    /// When the positions were found missing or damaged, in nanoseconds since 1970; else 0.
    pub positions_lost_ns: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Positions {
    /// The first sequence that is not confirmed. A writer that is missing starts at its first file.
    pub next: BTreeMap<WriterId, u64>,
    pub totals: Totals,
}

/// The newer of a file's sound slots.
#[derive(Debug)]
pub struct Loaded {
    pub positions: Positions,
    pub name: String,
    generation: u64,
    slot: u64,
    file_bytes: u64,
}

impl Positions {
    /// The newest positions in any of the files. There is more than one only by someone's copy.
    pub fn load(folder: &Folder, names: &[String]) -> Result<Option<Loaded>, Error> {
        let mut newest: Option<Loaded> = None;
        for name in names {
            let Some(file) = if_found(folder.open(name, Access::Read))? else { continue };
            let bytes = file.read_all(MAX_FILE_BYTES)?;
            // Rounded up, so that a file that lost its end still shows where the second slot is.
            let slot_bytes = bytes.len().next_power_of_two().max(2 * MIN_SLOT_BYTES) / 2;
            let second_slot = bytes.get(slot_bytes..).unwrap_or_default();
            for (slot, content) in [(0, &bytes[..]), (1, second_slot)] {
                let numbers = unseal_numbers(content, &file.path)?.unwrap_or_default();
                let Some((&generation, body)) = numbers.split_first() else { continue };
                let is_newest = newest.as_ref().is_none_or(|newest| generation > newest.generation);
                if is_newest && let Some(positions) = Self::from_numbers(body) {
                    let file_bytes = bytes.len() as u64;
                    newest = Some(Loaded { positions, name: name.clone(), generation, slot, file_bytes });
                }
            }
        }
        Ok(newest)
    }

    /// A writer's position, or `None` if it has no segment.
    pub fn of(&self, writer: WriterId, listing: &Listing) -> Option<u64> {
        let files = listing.writers.get(&writer).filter(|files| !files.segments.is_empty())?;
        Some(self.next.get(&writer).copied().unwrap_or(files.first_sequence()))
    }

    /// `numbers` are those of a slot, after its generation.
    fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let (&[delivered, dead, dropped, damaged, positions_lost_ns], pairs) = numbers.split_first_chunk()?;
        let next = pairs.chunks_exact(2).map(|pair| (WriterId(pair[0]), pair[1])).collect();
        Some(Self { next, totals: Totals { delivered, dead, dropped, damaged, positions_lost_ns } })
    }

    fn encode(&self, generation: u64) -> Vec<u8> {
        let Totals { delivered, dead, dropped, damaged, positions_lost_ns } = self.totals;
        let pairs = self.next.iter().flat_map(|(writer, next)| [writer.0, *next]);
        seal_numbers([generation, delivered, dead, dropped, damaged, positions_lost_ns].into_iter().chain(pairs))
    }
}

/// The file, in the hands of the consumer.
#[derive(Debug)]
pub struct PositionFile {
    folder: Folder,
    name: String,
    file: Handle,
    slot_bytes: u64,
    generation: u64,
    /// The slot that may be overwritten: the other one is synced.
    free_slot: u64,
}

impl PositionFile {
    /// Makes or replaces the file, with `positions` in both slots.
    pub fn create(folder: &Folder, name: &str, positions: &Positions, generation: u64) -> Result<Self, Error> {
        let mut slot = positions.encode(generation);
        // The slots have room for twice as many writers, so that the file is seldom made again.
        let slot_bytes = (2 * slot.len() + FRAME_BYTES).next_power_of_two().max(MIN_SLOT_BYTES);
        slot.resize(slot_bytes, 0);
        let temp_file = folder.temp_file()?;
        temp_file.file.write(&slot.repeat(2), 0)?;
        let file = temp_file.publish_synced(name)?;
        Ok(Self {
            folder: folder.clone(),
            name: name.into(),
            file,
            slot_bytes: slot.len() as u64,
            generation,
            free_slot: 0,
        })
    }

    pub fn take_over(folder: &Folder, loaded: &Loaded) -> Result<Self, Error> {
        let Loaded { positions, name, generation, slot, file_bytes } = loaded;
        let has_two_whole_slots = file_bytes.is_power_of_two() && *file_bytes >= 2 * MIN_SLOT_BYTES as u64;
        if !has_two_whole_slots {
            return Self::create(folder, name, positions, generation + 1);
        }
        let file = folder.open(name, Access::Update)?;
        let slot_bytes = file_bytes / 2;
        // The last consumer may have died before it synced this slot or the file's name, or failed
        // to. Writing the same bytes again cannot tear them.
        file.write(&positions.encode(*generation), slot * slot_bytes)?;
        file.sync()?;
        folder.sync()?;
        Ok(Self {
            folder: folder.clone(),
            name: name.clone(),
            file,
            slot_bytes,
            generation: *generation,
            free_slot: 1 - slot,
        })
    }

    pub fn save(&mut self, positions: &Positions) -> Result<(), Error> {
        self.generation += 1;
        let bytes = positions.encode(self.generation);
        if bytes.len() as u64 > self.slot_bytes || !self.file.stat()?.has_name {
            *self = Self::create(&self.folder, &self.name, positions, self.generation)?;
            return Ok(());
        }
        self.file.write(&bytes, self.free_slot * self.slot_bytes)?;
        self.file.sync()?;
        self.free_slot = 1 - self.free_slot;
        Ok(())
    }
}
