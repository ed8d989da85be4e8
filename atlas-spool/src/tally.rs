//! A lasting count that any process may add to, with a note on the last addition.

use crate::error::if_found;
use crate::folder::Handle;
use crate::format::sealed::{SMALL_FILE_BYTES, seal_numbers, unseal_numbers};
use crate::{Access, Error, Lock, Queue};

/// The note is stored as numbers too, so that the file has one length and can be rewritten in place.
const NOTE_BYTES: usize = 400;

/// A count, and what was last added to it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    /// Of all additions.
    pub count: u64,
    /// When the last was made, in nanoseconds since 1970.
    pub last_ns: u64,
    /// The start of the note that came with it.
    pub note: String,
}

impl Queue {
    /// The tally in the state file of this name.
    pub fn tally(&self, name: &str) -> Result<Tally, Error> {
        let Some(file) = if_found(self.state().open(name, Access::Read))? else { return Ok(Tally::default()) };
        read(&file)
    }

    /// Says whether it could add to it now. It does not sync, and waits for no lock.
    pub fn add_to_tally(&self, name: &str, count: u64, note: &str) -> Result<bool, Error> {
        let folder = self.state();
        let file = match if_found(folder.open(name, Access::Update))? {
            Some(file) => file,
            None => {
                folder.create()?;
                folder.open_or_create(name)?
            }
        };
        if !file.try_lock(Lock::Exclusive)? {
            return Ok(false);
        }
        let mut note = note.as_bytes().to_vec();
        note.resize(NOTE_BYTES, 0);
        let (note_words, _) = note.as_chunks();
        let note_numbers = note_words.iter().map(|word| u64::from_le_bytes(*word));
        let total = read(&file)?.count.saturating_add(count);
        let numbers = [total, folder.clock.now_ns()].into_iter().chain(note_numbers);
        file.write(&seal_numbers(numbers), 0)?;
        Ok(true)
    }
}

fn read(file: &Handle) -> Result<Tally, Error> {
    let content = file.read_all(SMALL_FILE_BYTES)?;
    let numbers = unseal_numbers(&content, &file.path)?.unwrap_or_default();
    let [count, last_ns, note_numbers @ ..] = &numbers[..] else { return Ok(Tally::default()) };
    let padded_note: Vec<u8> = note_numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    let note = String::from_utf8_lossy(&padded_note).trim_end_matches('\0').into();
    Ok(Tally { count: *count, last_ns: *last_ns, note })
}
