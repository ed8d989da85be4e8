//! The count of refused records. Its file is made while there is room, and rewritten in place.

use crate::error::if_found;
use crate::folder::{Folder, Handle};
use crate::format::name::REFUSED;
use crate::format::sealed::{SMALL_FILE_BYTES, seal_numbers, unseal_numbers};
use crate::{Access, Error, Lock};

pub fn read(folder: &Folder) -> Result<u64, Error> {
    let Some(file) = if_found(folder.open(REFUSED, Access::Read))? else { return Ok(0) };
    count(&file)
}

/// Says whether it could add them now.
pub fn add(folder: &Folder, records: u64) -> Result<bool, Error> {
    let file = folder.open_or_create(REFUSED)?;
    if !file.try_lock(Lock::Exclusive)? {
        return Ok(false);
    }
    let total = count(&file)?.saturating_add(records);
    file.write(&seal_numbers([total]), 0)?;
    Ok(true)
}

fn count(file: &Handle) -> Result<u64, Error> {
    let content = file.read_all(SMALL_FILE_BYTES)?;
    let numbers = unseal_numbers(&content, &file.path)?.unwrap_or_default();
    Ok(numbers.first().copied().unwrap_or(0))
}
