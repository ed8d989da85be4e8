//! Bad bytes, kept for whoever wants to pick through them. The files' names are the count, so that
//! meeting the same damage again after a crash changes nothing.

use crate::error::if_found;
use crate::{Access, Damage, Error, Queue, WriterId};

/// Copies the bytes aside and says so. A failure is only logged: on a full disk, waiting for room
/// would stop the very delivery that makes room.
pub fn set_aside(queue: &Queue, damage: &Damage) {
    let path = queue.folder.path.join(&damage.file);
    let path = path.display();
    let records = damage.records();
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
    let copied = match if_found(queue.folder.open(&damage.file, Access::Read))? {
        Some(source) => temp_file.file.copy_from(&source, damage.bytes.clone(), 0),
        None => Ok(()),
    };
    // Even without the bytes, the name keeps the count.
    temp_file.publish_synced(&format!("{stem}{}.bad", damage.records()))?;
    copied.map(|()| true)
}

/// How many records are lost, by the files that an operator has not yet deleted.
pub fn count(queue: &Queue, writer: Option<WriterId>) -> Result<u64, Error> {
    let mut files = queue.damaged().list()?;
    if let Some(writer) = writer {
        let prefix = writer.to_string();
        files.retain(|file| file.starts_with(&prefix));
    }
    let counts = files.iter().filter_map(|file| records_in_name(file));
    Ok(counts.fold(0, u64::saturating_add))
}

fn records_in_name(file: &str) -> Option<u64> {
    let last_field = file.strip_suffix(".bad")?.rsplit('-').next()?;
    last_field.parse().ok()
}
