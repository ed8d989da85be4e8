//! A file system that lasts as long as the process.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Access, Disk, File, FileStat, Lock};
use crate::lock;

/// Files in memory. Clones share them. Every folder exists.
#[derive(Debug, Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<BTreeMap<PathBuf, Arc<Mutex<Content>>>>>);

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    is_deleted: bool,
    holders: usize,
    is_exclusive: bool,
}

impl std::fmt::Debug for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.bytes.len())
    }
}

#[derive(Debug)]
struct MemoryFile {
    content: Arc<Mutex<Content>>,
    is_locked: Mutex<bool>,
}

impl Disk for MemoryDisk {
    fn create_private_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut files = lock(&self.0);
        let content = match (files.get(path), access) {
            (Some(_), Access::Create) => return Err(ErrorKind::AlreadyExists.into()),
            (Some(content), _) => content.clone(),
            (None, Access::Create) => files.entry(path.into()).or_default().clone(),
            (None, _) => return Err(ErrorKind::NotFound.into()),
        };
        Ok(Box::new(MemoryFile { content, is_locked: Mutex::new(false) }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let files = lock(&self.0);
        let inside = files.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(self.open(path, Access::Read)?.stat()?.bytes)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut files = lock(&self.0);
        let content = files.remove(from).ok_or(ErrorKind::NotFound)?;
        if let Some(replaced) = files.insert(to.into(), content) {
            lock(&replaced).is_deleted = true;
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let content = lock(&self.0).remove(path).ok_or(ErrorKind::NotFound)?;
        lock(&content).is_deleted = true;
        Ok(())
    }

    fn sync_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl File for MemoryFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let content = lock(&self.content);
        let rest = content.bytes.get(offset as usize..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let content = &mut lock(&self.content).bytes;
        let range = offset as usize..offset as usize + bytes.len();
        content.resize(content.len().max(range.end), 0);
        content[range].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn stat(&self) -> io::Result<FileStat> {
        let content = lock(&self.content);
        let id = Arc::as_ptr(&self.content) as u64;
        Ok(FileStat { bytes: content.bytes.len() as u64, id, has_name: !content.is_deleted })
    }

    fn try_lock(&self, wanted: Lock) -> io::Result<bool> {
        let mut is_locked = lock(&self.is_locked);
        let mut content = lock(&self.content);
        let others = content.holders - usize::from(*is_locked);
        if others > 0 && (content.is_exclusive || wanted == Lock::Exclusive) {
            return Ok(false);
        }
        content.holders = others + 1;
        content.is_exclusive = wanted == Lock::Exclusive;
        *is_locked = true;
        Ok(true)
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        let is_locked = *lock(&self.is_locked);
        if is_locked {
            lock(&self.content).holders -= 1;
        }
    }
}
