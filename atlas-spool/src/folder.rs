//! The disk as the rest of the crate uses it: by file name, and with errors that name the path.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::if_found;
use crate::format::name::TempName;
use crate::{Access, Clock, Disk, Error, File, FileStat, Lock};

pub const LARGE_FOLDER_FILES: usize = 512;
const COPY_BYTES: u64 = 256 << 10;

#[derive(Debug, Clone)]
pub struct Folder {
    disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub path: PathBuf,
    /// Where its files move to, for a reader that follows them there.
    pub fallback: Option<Box<Folder>>,
}

#[derive(Debug)]
pub struct Handle {
    file: Box<dyn File>,
    pub path: PathBuf,
}

/// A new, locked file under a temporary name. It is deleted unless it is published.
#[derive(Debug)]
pub struct TempFile {
    pub file: Handle,
    cleanup: Cleanup,
}

/// Deletes a temporary file when it is dropped.
#[derive(Debug)]
struct Cleanup {
    folder: Folder,
    /// `None` once the file is published.
    path: Option<PathBuf>,
}

fn context<'a>(action: &'static str, path: &'a Path) -> impl FnOnce(io::Error) -> Error + 'a {
    move |cause| Error::Io { action, path: path.into(), cause }
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, clock: Arc<dyn Clock>, path: PathBuf) -> Self {
        Self { disk, clock, path, fallback: None }
    }

    /// A folder inside this one, or elsewhere if `path` is absolute.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(path), ..self.clone() }
    }

    pub fn create_private(&self) -> Result<(), Error> {
        self.disk.create_private_dir(&self.path).map_err(context("use the folder", &self.path))
    }

    pub fn create(&self) -> Result<(), Error> {
        self.disk.create_dir(&self.path).map_err(context("use the folder", &self.path))
    }

    pub fn open(&self, name: &str, access: Access) -> Result<Handle, Error> {
        let path = self.path.join(name);
        let opened = self.disk.open(&path, access);
        if let Some(fallback) = &self.fallback
            && opened.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
        {
            return fallback.open(name, access);
        }
        let action = if access == Access::Create { "create" } else { "open" };
        let file = opened.map_err(context(action, &path))?;
        Ok(Handle { file, path })
    }

    pub fn open_or_create(&self, name: &str) -> Result<Handle, Error> {
        if let Some(file) = if_found(self.open(name, Access::Update))? {
            return Ok(file);
        }
        match self.open(name, Access::Create) {
            // Another process has made it meanwhile.
            Err(error) if error.io_kind() == Some(io::ErrorKind::AlreadyExists) => self.open(name, Access::Update),
            created => created,
        }
    }

    /// Locks a file to move or replace it. `None` if someone has it, or it went meanwhile.
    pub fn try_own(&self, name: &str) -> Result<Option<Handle>, Error> {
        let Some(file) = if_found(self.open(name, Access::Read))? else { return Ok(None) };
        if !file.try_lock(Lock::Exclusive)? {
            return Ok(None);
        }
        // The file may have been moved or replaced between the open and the lock.
        let Some(named) = if_found(self.open(name, Access::Read))? else { return Ok(None) };
        let is_same_file = named.stat()?.id == file.stat()?.id;
        Ok(is_same_file.then_some(file))
    }

    pub fn temp_file(&self) -> Result<TempFile, Error> {
        let name = TempName { time_ns: self.clock.now_ns(), nonce: self.random()? };
        let file = self.open(&name.to_string(), Access::Create)?;
        let cleanup = Cleanup { folder: self.clone(), path: Some(file.path.clone()) };
        let temp_file = TempFile { file, cleanup };
        if !temp_file.file.try_lock(Lock::Exclusive)? {
            return Err(context("lock", &temp_file.file.path)(io::ErrorKind::WouldBlock.into()));
        }
        Ok(temp_file)
    }

    /// A folder that is not there is empty.
    pub fn list(&self) -> Result<Vec<String>, Error> {
        let listed = self.disk.list(&self.path).map_err(context("list", &self.path));
        let mut names = if_found(listed)?.unwrap_or_default();
        if let Some(fallback) = &self.fallback {
            names.extend(fallback.list()?);
        }
        Ok(names)
    }

    /// Whether listing it is too costly to do often.
    pub fn is_large(&self) -> bool {
        self.disk.has_entries(&self.path, LARGE_FOLDER_FILES).unwrap_or(false)
    }

    /// A file that is not there is empty.
    pub fn size(&self, name: &str) -> Result<u64, Error> {
        Ok(self.size_if_found(name)?.unwrap_or(0))
    }

    pub fn size_if_found(&self, name: &str) -> Result<Option<u64>, Error> {
        let path = self.path.join(name);
        if_found(self.disk.size(&path).map_err(context("measure", &path)))
    }

    pub fn used_bytes(&self) -> Result<u64, Error> {
        self.list()?.iter().map(|name| self.size(name)).sum()
    }

    pub fn move_to(&self, name: &str, other: &Self) -> Result<(), Error> {
        let path = self.path.join(name);
        self.disk.rename(&path, &other.path.join(name)).map_err(context("move", &path))
    }

    pub fn remove(&self, name: &str) -> Result<(), Error> {
        let path = self.path.join(name);
        if_found(self.disk.remove(&path).map_err(context("delete", &path))).map(drop)
    }

    /// Leaves a file that someone is still using.
    pub fn remove_unless_locked(&self, name: &str) -> Result<(), Error> {
        if let Some(_owned) = self.try_own(name)? {
            self.remove(name)?;
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.disk.sync_dir(&self.path).map_err(context("sync", &self.path))
    }

    /// From the kernel each time, so that a forked child does not repeat its parent.
    pub fn random(&self) -> Result<u64, Error> {
        self.disk.random().map_err(context("make a name in", &self.path))
    }
}

impl Handle {
    /// Up to `max_bytes` from `offset`.
    pub fn read(&self, offset: u64, max_bytes: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; max_bytes as usize];
        let count = self.file.read_at(&mut bytes, offset).map_err(context("read", &self.path))?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// The whole file, or the first `max_bytes` of one that has no business being so large.
    pub fn read_all(&self, max_bytes: u64) -> Result<Vec<u8>, Error> {
        self.read(0, self.stat()?.bytes.min(max_bytes))
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<(), Error> {
        self.file.write_at(bytes, offset).map_err(context("write", &self.path))
    }

    pub fn copy_from(&self, source: &Self, range: Range<u64>, offset: u64) -> Result<(), Error> {
        for start in range.clone().step_by(COPY_BYTES as usize) {
            let bytes = source.read(start, COPY_BYTES.min(range.end - start))?;
            self.write(&bytes, offset + start - range.start)?;
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync().map_err(context("sync", &self.path))
    }

    pub fn stat(&self) -> Result<FileStat, Error> {
        self.file.stat().map_err(context("measure", &self.path))
    }

    /// Writes to a deleted file succeed, and are lost.
    pub fn require_name(&self) -> Result<(), Error> {
        if !self.stat()?.has_name {
            return Err(context("use", &self.path)(io::Error::other("it was deleted")));
        }
        Ok(())
    }

    pub fn try_lock(&self, lock: Lock) -> Result<bool, Error> {
        self.file.try_lock(lock).map_err(context("lock", &self.path))
    }

    /// Whether another handle has the exclusive lock.
    pub fn is_owned(&self) -> Result<bool, Error> {
        Ok(!self.try_lock(Lock::Shared)?)
    }
}

impl TempFile {
    /// Gives the file its name. It stays locked.
    pub fn publish(mut self, name: &str) -> Result<Handle, Error> {
        let folder = &self.cleanup.folder;
        let path = folder.path.join(name);
        folder.disk.rename(&self.file.path, &path).map_err(context("create", &path))?;
        self.cleanup.path = None;
        Ok(Handle { path, ..self.file })
    }

    /// Publishes so that a power cut leaves the whole file under its name, or leaves what was there.
    pub fn publish_synced(self, name: &str) -> Result<Handle, Error> {
        self.file.sync()?;
        let folder = self.cleanup.folder.clone();
        let file = self.publish(name)?;
        folder.sync()?;
        Ok(file)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // If this fails, the consumer deletes the file later.
            let _ = self.folder.disk.remove(path);
        }
    }
}
