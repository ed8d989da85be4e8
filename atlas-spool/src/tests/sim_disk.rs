//! A disk that can fail any call, kill its caller at any call, and lose power. It keeps, drops,
//! tears or scrambles each unsynced write, and keeps or drops each unsynced change of a name.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;

use crate::{Access, Clock, Disk, File, FileStat, Lock};

/// A kind of sync that the disk can only pretend to do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SyncOf {
    Segment,
    TempFile,
    Positions,
    Folder,
}

#[derive(Debug, Default)]
pub struct World {
    pub rng: Rng,
    files: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced_names: Vec<NameChange>,
    /// The caller dies in the call that takes this to 0.
    pub fuse: Option<u32>,
    /// How many calls in a thousand fail.
    pub fault_rate: u32,
    pub failing_syncs: u32,
    /// Files cannot grow past this sum.
    pub capacity: Option<usize>,
    pub ignored_sync: Option<SyncOf>,
}

#[derive(Debug, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
    holders: usize,
    is_exclusive: bool,
    /// The last write at its start was cut short.
    has_torn_header: bool,
}

#[derive(Debug)]
struct NameChange {
    from: Option<PathBuf>,
    to: Option<PathBuf>,
    file: usize,
}

fn overwrite(content: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    content.resize(content.len().max(offset + bytes.len()), 0);
    content[offset..offset + bytes.len()].copy_from_slice(bytes);
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<PathBuf, usize>) {
        if let Some(from) = &self.from {
            names.remove(from);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.file);
        }
    }
}

impl World {
    pub fn cut_power(&mut self) {
        for change in std::mem::take(&mut self.unsynced_names) {
            if self.rng.bool() {
                change.apply(&mut self.durable_names);
            }
        }
        self.names = self.durable_names.clone();
        for file in self.names.values().copied() {
            let file = &mut self.files[file];
            for (offset, mut bytes) in file.unsynced.drain(..) {
                match self.rng.u8(..6) {
                    0 | 1 => continue,
                    2 => bytes.truncate(self.rng.usize(..=bytes.len())),
                    3 => {
                        let at = self.rng.usize(..bytes.len());
                        // A byte that the write does not change is the same however it is torn.
                        if file.durable.get(offset + at) != Some(&bytes[at]) {
                            bytes[at] ^= self.rng.u8(1..);
                        }
                    }
                    _ => {}
                }
                overwrite(&mut file.durable, offset, &bytes);
            }
            file.cached.clone_from(&file.durable);
        }
    }

    /// Forgets what is cached and not durable, as the kernel may after a failed sync.
    pub fn evict_cache(&mut self) {
        for file in self.files.iter_mut().filter(|file| file.unsynced.is_empty()) {
            let length = file.cached.len();
            file.cached.clone_from(&file.durable);
            file.cached.resize(length, 0);
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.names.values().map(|file| self.files[*file].cached.len()).sum()
    }

    pub fn has_torn_header(&self, path: &Path) -> bool {
        self.find(path).is_ok_and(|file| self.files[file].has_torn_header)
    }

    fn change_name(&mut self, from: Option<&Path>, to: Option<&Path>, file: usize) {
        let change = NameChange { from: from.map(Into::into), to: to.map(Into::into), file };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        Ok(*self.names.get(path).ok_or(ErrorKind::NotFound)?)
    }
}

/// One process's way to the world.
#[derive(Debug, Clone)]
pub struct SimDisk {
    world: Arc<Mutex<World>>,
    is_dead: Arc<AtomicBool>,
}

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        let world = World { rng: Rng::with_seed(seed), ..World::default() };
        Self { world: Arc::new(Mutex::new(world)), is_dead: Arc::default() }
    }

    pub fn new_process(&self) -> Self {
        Self { world: self.world.clone(), is_dead: Arc::default() }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        crate::lock(&self.world)
    }

    pub fn kill(&self) {
        self.is_dead.store(true, Relaxed);
    }

    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    /// The start of every call.
    fn enter(&self) -> io::Result<MutexGuard<'_, World>> {
        let mut world = self.world();
        if !self.is_dead() && world.fuse.is_some() {
            world.fuse = world.fuse.and_then(|calls| calls.checked_sub(1));
            self.is_dead.store(world.fuse.is_none(), Relaxed);
        }
        if self.is_dead() || world.rng.u32(..1000) < world.fault_rate {
            return Err(io::Error::other("simulated fault"));
        }
        Ok(world)
    }
}

impl Disk for SimDisk {
    fn create_private_dir(&self, _: &Path) -> io::Result<()> {
        self.enter().map(drop)
    }

    fn create_dir(&self, _: &Path) -> io::Result<()> {
        self.enter().map(drop)
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let mut world = self.enter()?;
        if access == Access::Create {
            if world.find(path).is_ok() {
                return Err(ErrorKind::AlreadyExists.into());
            }
            world.files.push(Inode::default());
            let file = world.files.len() - 1;
            world.change_name(None, Some(path), file);
        }
        Ok(Box::new(SimFile { disk: self.clone(), file: world.find(path)?, is_locked: AtomicBool::new(false) }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let (world, dir) = (self.enter()?, dir.to_str().unwrap());
        let inside = world.names.keys().filter_map(|path| path.to_str()?.strip_prefix(dir)?.strip_prefix('/'));
        Ok(inside.filter(|name| !name.contains('/')).map(Into::into).collect())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let world = self.enter()?;
        Ok(world.files[world.find(path)?].cached.len() as u64)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut world = self.enter()?;
        let file = world.find(from)?;
        world.change_name(Some(from), Some(to), file);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut world = self.enter()?;
        let file = world.find(path)?;
        world.change_name(Some(path), None, file);
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let world = &mut *self.enter()?;
        if world.ignored_sync != Some(SyncOf::Folder) {
            let is_in = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.parent() == Some(dir));
            for change in world.unsynced_names.extract_if(.., |change| is_in(&change.from) || is_in(&change.to)) {
                change.apply(&mut world.durable_names);
            }
        }
        Ok(())
    }

    fn random(&self) -> io::Result<u64> {
        Ok(self.enter()?.rng.u64(..))
    }
}

#[derive(Debug)]
struct SimFile {
    disk: SimDisk,
    file: usize,
    is_locked: AtomicBool,
}

impl File for SimFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let world = self.disk.enter()?;
        let rest = world.files[self.file].cached.get(offset as usize..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let was_dead = self.disk.is_dead();
        let mut result = self.disk.enter().map(drop);
        let world = &mut *self.disk.world();
        let growth = (offset as usize + bytes.len()).saturating_sub(world.files[self.file].cached.len());
        if growth > 0 && world.capacity.is_some_and(|capacity| world.used_bytes() + growth > capacity) {
            result = result.and(Err(ErrorKind::StorageFull.into()));
        }
        let count = if result.is_ok() { bytes.len() } else { world.rng.usize(..bytes.len().max(1)) };
        if count > 0 && !was_dead {
            let file = &mut world.files[self.file];
            overwrite(&mut file.cached, offset as usize, &bytes[..count]);
            file.unsynced.push((offset as usize, bytes[..count].into()));
            if offset == 0 {
                file.has_torn_header = count < bytes.len();
            }
        }
        result
    }

    fn sync(&self) -> io::Result<()> {
        let mut result = self.disk.enter().map(drop);
        let world = &mut *self.disk.world();
        if world.failing_syncs > 0 {
            world.failing_syncs -= 1;
            result = Err(io::Error::other("simulated failure to sync"));
        }
        let is_ignored = world.ignored_sync.is_some_and(|ignored| {
            let name = world.names.iter().find(|(_, file)| **file == self.file);
            ignored
                == match name.and_then(|(path, _)| path.extension()?.to_str()) {
                    Some("seg") => SyncOf::Segment,
                    Some("pos") => SyncOf::Positions,
                    _ => SyncOf::TempFile,
                }
        });
        if !self.disk.is_dead() && !is_ignored {
            // As on Linux, a failed sync leaves the pages clean: no later one writes them.
            let file = &mut world.files[self.file];
            for (offset, bytes) in file.unsynced.drain(..).filter(|_| result.is_ok()) {
                overwrite(&mut file.durable, offset, &bytes);
            }
        }
        result
    }

    fn stat(&self) -> io::Result<FileStat> {
        let world = self.disk.enter()?;
        let has_name = world.names.values().any(|file| *file == self.file);
        Ok(FileStat { bytes: world.files[self.file].cached.len() as u64, id: self.file as u64, has_name })
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let file = &mut self.disk.enter()?.files[self.file];
        let others = file.holders - usize::from(self.is_locked.load(Relaxed));
        if others > 0 && (file.is_exclusive || lock == Lock::Exclusive) {
            return Ok(false);
        }
        file.holders = others + 1;
        file.is_exclusive = lock == Lock::Exclusive;
        self.is_locked.store(true, Relaxed);
        Ok(true)
    }
}

impl Drop for SimFile {
    fn drop(&mut self) {
        self.disk.world().files[self.file].holders -= usize::from(self.is_locked.load(Relaxed));
    }
}

/// Moves on by a microsecond each time it is read.
#[derive(Debug)]
pub struct SimClock(pub AtomicU64);

impl Default for SimClock {
    fn default() -> Self {
        Self(AtomicU64::new(1 << 60))
    }
}

impl SimClock {
    pub fn skip_secs(&self, secs: u64) {
        self.0.fetch_add(secs * 1_000_000_000, Relaxed);
    }
}

impl Clock for SimClock {
    fn now_ns(&self) -> u64 {
        self.0.fetch_add(1000, Relaxed)
    }
}
