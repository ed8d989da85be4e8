//! Small named files that a queue's users keep beside its records, in a folder of their own.

use crate::error::if_found;
use crate::folder::{Folder, Handle};
use crate::{Access, Error, Queue};

/// A state file that is locked for as long as this lives, and is then deleted.
#[derive(Debug)]
pub struct HeldFile {
    folder: Folder,
    name: String,
    file: Handle,
}

impl Queue {
    /// The first `max_bytes` of a state file, or `None` if there is none.
    pub fn read_state(&self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = if_found(self.state().open(name, Access::Read))? else { return Ok(None) };
        file.read_all(max_bytes).map(Some)
    }

    /// Replaces a state file, whole and durably.
    pub fn write_state(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        let folder = self.state();
        folder.create()?;
        let temp_file = folder.temp_file()?;
        temp_file.file.write(content, 0)?;
        temp_file.publish_synced(name).map(drop)
    }

    /// Deletes a state file, if there is one.
    pub fn remove_state(&self, name: &str) -> Result<(), Error> {
        self.state().remove(name)
    }

    /// Writes a state file that counts only while this process keeps the result.
    pub fn hold_state(&self, name: &str, content: &[u8]) -> Result<HeldFile, Error> {
        HeldFile::new(self.state(), name, content)
    }

    /// The first `max_bytes` of a state file that a live process holds.
    pub fn read_held_state(&self, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Error> {
        read_held(&self.state(), name, max_bytes)
    }

    pub(crate) fn state(&self) -> Folder {
        self.folder.join("state")
    }
}

impl HeldFile {
    pub(crate) fn new(folder: Folder, name: &str, content: &[u8]) -> Result<Self, Error> {
        folder.create()?;
        let temp_file = folder.temp_file()?;
        temp_file.file.write(content, 0)?;
        let file = temp_file.publish(name)?;
        Ok(Self { folder, name: name.into(), file })
    }

    /// False if someone has deleted or replaced it.
    pub(crate) fn exists(&self) -> bool {
        self.file.require_name().is_ok()
    }
}

impl Drop for HeldFile {
    fn drop(&mut self) {
        if self.exists() {
            let _ = self.folder.remove(&self.name);
        }
    }
}

pub(crate) fn read_held(folder: &Folder, name: &str, max_bytes: u64) -> Result<Option<Vec<u8>>, Error> {
    match if_found(folder.open(name, Access::Read))? {
        Some(file) if file.is_owned()? => file.read_all(max_bytes).map(Some),
        _ => Ok(None),
    }
}
