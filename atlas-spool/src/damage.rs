//! Bad bytes, kept for whoever wants to pick through them. The files' names are the count, so that
//! meeting the same damage again after a crash changes nothing.

use crate::error::if_found;
use crate::{Access, Damage, Error, Queue, WriterId};

/// Copies the bytes aside and says so. A failure is only logged: on a full disk, waiting for room
/// would stop the very delivery that makes room.
pub fn set_aside(queue: &Queue, damage: &Damage) {
    let path = queue.folder.path.join(&damage.file);
    let (records, path) = (damage.records(), path.display());
    match copy(queue, damage) {
        Ok(false) => {}
        Ok(true) => {
            let folder = queue.damaged().path;
            tracing::error!(
                "{records} events are lost to damage in {path}; what is left of them is in {}",
                folder.display()
            );
        }
        Err(error) => tracing::error!("{records} events are lost to damage in {path}, and their bytes too: {error}"),
    }
}

/// Says whether the damage is new.
fn copy(queue: &Queue, damage: &Damage) -> Result<bool, Error> {
    let folder = queue.damaged();
    let stem = format!("{}-{}-", damage.span.writer, damage.span.start);
    if folder.list()?.iter().any(|file| file.starts_with(&stem)) {
        return Ok(false);
    }
    folder.create()?;
    let temp_file = folder.temp_file()?;
    let source = if_found(queue.folder.open(&damage.file, Access::Read))?;
    let copied = source.map_or(Ok(()), |source| temp_file.file.copy_from(&source, damage.bytes.clone(), 0));
    // Even without the bytes, the name keeps the count.
    temp_file.publish_synced(&format!("{stem}{}.bad", damage.records()))?;
    copied.map(|()| true)
}

/// How many records are lost, by the files that an operator has not yet deleted.
pub fn count(queue: &Queue, writer: Option<WriterId>) -> Result<u64, Error> {
    let mut files = queue.damaged().list()?;
    files.retain(|file| writer.is_none_or(|writer| file.starts_with(&writer.to_string())));
    let counts = files.iter().filter_map(|file| file.strip_suffix(".bad")?.rsplit('-').next()?.parse::<u64>().ok());
    Ok(counts.fold(0, u64::saturating_add))
}
