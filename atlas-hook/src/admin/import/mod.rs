//! Taking over what Atlas's Java hook could not deliver. The source is only read.

mod java;
mod ledger;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use atlas_model::{ErrorKind, EventReader};
use java::SpoolFile;
use ledger::Ledger;
use serde::Serialize;

use super::progress::Progress;
use crate::Error;
use crate::queue::StoredEvent;
use crate::settings::Settings;

#[derive(Default, Serialize)]
pub struct Imported {
    pub imported: u64,
    pub already_imported: u64,
    pub ignored: u64,
    /// Lines that hold no whole, good event.
    pub fragments: u64,
}

/// Imports a Java hook's spool folder, or a log of failed messages, into this user's queue. Progress is in bytes.
pub fn import(settings: &Settings, path: &Path, progress: &dyn Progress) -> Result<Imported, Error> {
    let files = java::undelivered_files(path).map_err(bad_input)?;
    let mut ledger = Ledger::open(&settings.spool.own_queue())?;
    progress.add_total(files.iter().map(|file| file.bytes).sum());
    let stopped_halfway = |error: Error| error.during("stopped halfway; run it again to import the rest");
    let mut counts = Imported::default();
    for file in &files {
        import_file(file, settings, &mut ledger, progress, &mut counts).map_err(stopped_halfway)?;
    }
    ledger.commit().map_err(stopped_halfway)?;
    Ok(counts)
}

fn import_file(
    source: &SpoolFile,
    settings: &Settings,
    ledger: &mut Ledger,
    progress: &dyn Progress,
    counts: &mut Imported,
) -> Result<(), Error> {
    let name = source.path.display();
    let file = File::open(&source.path).map_err(|error| Error::io(format!("cannot read {name}: {error}")))?;
    // From the first line, since a split message can have its first parts among the delivered ones.
    for read in EventReader::from_log(Counted { file, progress }, settings.emit.max_event_bytes) {
        match read {
            Err(bad) if bad.error.kind() == ErrorKind::Io => return Err(bad_input(format!("{name}: {bad}"))),
            Err(bad) if bad.line <= source.delivered_lines && bad.error.kind() != ErrorKind::Incomplete => {}
            Err(bad) => {
                counts.fragments += 1;
                progress.warn(&format!("a fragment or a bad event is left out: {name}: {bad}"));
            }
            Ok(input) if input.line <= source.delivered_lines => {}
            Ok(input) => {
                let key = ledger.key_of(&input.event);
                match settings.emit.without_ignored(input.event)? {
                    None => counts.ignored += 1,
                    Some(_) if ledger.has(&key) => counts.already_imported += 1,
                    Some(event) => {
                        let template = StoredEvent { spooled: true, ..settings.emit.template() };
                        ledger.add(key, &template.with_event(&event))?;
                        counts.imported += 1;
                    }
                }
            }
        }
    }
    Ok(())
}

fn bad_input(why: String) -> Error {
    Error::new(crate::ErrorKind::InvalidEvent, why)
}

/// Reports the bytes that are read.
struct Counted<'a> {
    file: File,
    progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.progress.advance(count as u64);
        Ok(count)
    }
}

/// The folders, of the spool dir and those in it, in which Atlas's own spool has left events.
pub fn stock_spools(settings: &Settings) -> Vec<PathBuf> {
    let mut candidates = vec![settings.spool.dir.clone()];
    if let Ok(entries) = std::fs::read_dir(&settings.spool.dir) {
        candidates.extend(entries.flatten().map(|entry| entry.path()));
    }
    let has_events = |dir: &PathBuf| {
        dir.is_dir() && java::undelivered_files(dir).is_ok_and(|files| files.iter().any(|file| file.bytes > 0))
    };
    candidates.into_iter().filter(has_events).collect()
}
