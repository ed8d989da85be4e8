//! Finding the queues under a spool dir.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

use atlas_spool::Queue;

use crate::Error;
use crate::queue::{SpoolSettings, default_dir};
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
    /// With those in any other default dir of the same cluster, where a change of its brokers has left them.
    pub fn find(settings: &Settings) -> Result<Self, Error> {
        let mut found = Self::in_dir(&settings.spool)?;
        for dir in other_default_dirs(settings).into_iter().filter(|dir| is_of_own_cluster(dir, settings)) {
            let folder = dir.file_name().unwrap_or_default().to_string_lossy();
            let others = Self::in_dir(&settings.spool.in_dir(&dir))?;
            for NamedQueue { name, queue } in others.readable {
                found.readable.push(NamedQueue { name: format!("{folder}/{name}"), queue });
            }
            found.errors.extend(others.errors);
        }
        found.readable.sort_by(|a, b| a.name.cmp(&b.name));
        found.private.sort();
        Ok(found)
    }

    fn in_dir(spool: &SpoolSettings) -> Result<Self, Error> {
        let dir = &spool.dir;
        let unreadable = |error: io::Error| Error::io(format!("cannot read the spool dir {}: {error}", dir.display()));
        let mut found = Self::default();
        let entries = match std::fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
            // A shared dir may let users in without letting them list it.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && Queue::exists_at(&dir.join(&spool.user)).unwrap_or(false) =>
            {
                found.readable.push(NamedQueue { name: spool.user.clone(), queue: spool.own_queue() });
                found.private.push(dir.clone());
                return Ok(found);
            }
            Err(error) => return Err(unreadable(error)),
        };
        for entry in entries {
            found.add(&entry.map_err(unreadable)?, spool);
        }
        Ok(found)
    }

    fn add(&mut self, entry: &DirEntry, spool: &SpoolSettings) {
        let path = entry.path();
        match is_queue(entry) {
            Ok(false) => {}
            Ok(true) => match entry.file_name().into_string() {
                Ok(name) => self.readable.push(NamedQueue { queue: spool.queue(&name), name }),
                Err(_) => self.errors.push(format!("the name of {} is not UTF-8", path.display())),
            },
            Err(_) if entry.file_name() == "lost+found" => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => self.private.push(path),
            Err(error) => self.errors.push(format!("cannot read {}: {error}", path.display())),
        }
    }
}

/// It follows no link: in a shared dir, anyone could point one at another's files.
fn is_queue(entry: &DirEntry) -> io::Result<bool> {
    Ok(entry.file_type()?.is_dir() && Queue::exists_at(&entry.path())?)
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

/// The default dirs of other destinations that have a queue. The default follows the destination, so leaving that out finds
/// an empty spool.
pub fn other_default_spools(settings: &Settings) -> Vec<PathBuf> {
    other_default_dirs(settings).into_iter().filter(|dir| !is_of_own_cluster(dir, settings)).collect()
}

/// Those of them in which events wait. They may be this cluster's, under addresses that it no longer has.
pub(crate) fn stranded_spools(settings: &Settings) -> Vec<PathBuf> {
    // Where something cannot be read, events may wait.
    let is_empty = |found: &NamedQueue| found.queue.status().is_ok_and(|status| status.pending == 0);
    let has_waiting = |dir: &PathBuf| match Queues::in_dir(&settings.spool.in_dir(dir)) {
        Ok(queues) => !queues.readable.iter().all(is_empty),
        Err(_) => true,
    };
    other_default_spools(settings).into_iter().filter(has_waiting).collect()
}

fn other_default_dirs(settings: &Settings) -> Vec<PathBuf> {
    if settings.spool.is_default_dir { default_dir::other_default_dirs(&settings.spool.dir) } else { Vec::new() }
}

fn is_of_own_cluster(dir: &Path, settings: &Settings) -> bool {
    settings
        .destination
        .as_ref()
        .is_some_and(|destination| default_dir::is_of_same_cluster(dir, destination.addresses()))
}
