//! Finding the queues under a spool dir.

use std::io;
use std::path::{Path, PathBuf};

use atlas_spool::Queue;

use crate::Error;
use crate::settings::Settings;

/// A queue, with the name of its folder.
pub struct NamedQueue {
    pub name: String,
    pub(super) queue: Queue,
}

/// The queues in the spool dir.
#[derive(Default)]
pub struct Queues {
    pub readable: Vec<NamedQueue>,
    /// Folders that may be other users' queues.
    pub private: Vec<PathBuf>,
    /// Why other folders could not be looked into.
    pub errors: Vec<String>,
}

impl Queues {
    pub fn find(settings: &Settings) -> Result<Self, Error> {
        let (dir, mut found) = (&settings.spool.dir, Self::default());
        let entries = match std::fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
            // A shared dir may let users in without letting them list it.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && Queue::exists_at(&dir.join(&settings.spool.user)).unwrap_or(false) =>
            {
                found
                    .readable
                    .push(NamedQueue { name: settings.spool.user.clone(), queue: settings.spool.own_queue() });
                found.private.push(dir.clone());
                return Ok(found);
            }
            Err(error) => return Err(Error::io(format!("cannot read the spool dir {}: {error}", dir.display()))),
        };
        for entry in entries {
            let entry =
                entry.map_err(|error| Error::io(format!("cannot read the spool dir {}: {error}", dir.display())))?;
            // Not through links: in a shared dir, anyone could point one at another's files.
            let is_queue = entry.file_type().and_then(|kind| Ok(kind.is_dir() && Queue::exists_at(&entry.path())?));
            match (is_queue, entry.file_name().into_string()) {
                (Ok(false), _) => {}
                (Ok(true), Ok(name)) => found.readable.push(NamedQueue { queue: settings.spool.queue(&name), name }),
                (Ok(true), Err(_)) => found.errors.push(format!("the name of {} is not UTF-8", entry.path().display())),
                (Err(_), Ok(name)) if name == "lost+found" => {}
                (Err(error), _) if error.kind() == io::ErrorKind::NotFound => {}
                (Err(error), _) if error.kind() == io::ErrorKind::PermissionDenied => found.private.push(entry.path()),
                (Err(error), _) => found.errors.push(format!("cannot read {}: {error}", entry.path().display())),
            }
        }
        found.readable.sort_by(|a, b| a.name.cmp(&b.name));
        found.private.sort();
        Ok(found)
    }
}

impl NamedQueue {
    /// This user's queue.
    pub fn own(settings: &Settings) -> Self {
        Self { name: settings.spool.user.clone(), queue: settings.spool.own_queue() }
    }

    pub fn dir(&self) -> &Path {
        self.queue.dir()
    }
}

/// Fails unless the settings name a spool dir on disk.
pub fn require_spool(settings: &Settings) -> Result<(), Error> {
    let dir = &settings.spool.dir;
    if !settings.spool.is_durable {
        return Err(Error::settings("atlas.hook.spool.enabled is false, so there is no spool on disk"));
    }
    if !settings.spool.is_default_dir && !dir.exists() {
        tracing::warn!("the spool dir {} does not exist yet", dir.display());
    }
    // It would look empty, and a drain would report success.
    if Queue::exists_at(dir).unwrap_or(false) {
        return Err(Error::settings(format!(
            "{} is one queue; atlas.hook.spool.dir is the folder above it",
            dir.display()
        )));
    }
    Ok(())
}

/// The default dirs that have a queue. The default follows the destination, so leaving that out finds an empty spool.
pub fn other_default_spools(settings: &Settings) -> Vec<PathBuf> {
    let folders = |dir: &Path| std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let siblings = settings.spool.dir.parent().filter(|_| settings.spool.is_default_dir).into_iter().flat_map(folders);
    siblings.filter(|dir| folders(dir).any(|queue| Queue::exists_at(&queue).unwrap_or(false))).collect()
}
