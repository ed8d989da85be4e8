//! The real file system.

use std::fs::{self, DirBuilder, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::statfs::{Statfs, statfs};
use nix::unistd::geteuid;

use super::fork::Unshared;
use super::{Access, Disk, File, FileStat, Lock};

const GROUP_DIR_MODE: u32 = 0o2770;
const GROUP_FILE_MODE: u32 = 0o660;

/// The operating system's files. They are private to their user, or to the group of their queue.
#[derive(Debug, Clone, Copy, Default)]
pub struct OsDisk {
    group: Option<u32>,
}

impl OsDisk {
    /// A disk whose new queues are open to this group id too, for a daemon that runs as another user.
    pub fn with_group(group: u32) -> Self {
        Self { group: Some(group) }
    }

    /// The kind of network file system that `dir` is on, if any. Locks and syncs cannot be trusted
    /// there.
    pub fn network_file_system(dir: &Path) -> Option<&'static str> {
        network_name(&statfs(dir).ok()?)
    }
}

#[cfg(target_os = "macos")]
fn network_name(found: &Statfs) -> Option<&'static str> {
    Some(match found.filesystem_type_name() {
        "nfs" => "NFS",
        "smbfs" => "SMB",
        "afpfs" => "AFP",
        "webdav" => "WebDAV",
        "macfuse" | "osxfuse" => "FUSE",
        _ => return None,
    })
}

#[cfg(target_os = "linux")]
fn network_name(found: &Statfs) -> Option<&'static str> {
    network_name_of_magic(found.filesystem_type().0 as u32)
}

/// The magic numbers are those of `statfs(2)`.
#[cfg(target_os = "linux")]
fn network_name_of_magic(magic: u32) -> Option<&'static str> {
    Some(match magic {
        0x6969 => "NFS",
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => "SMB",
        0x00C3_6400 => "CephFS",
        0x0102_1997 => "9P",
        0x5346_414F | 0x6B41_4653 => "AFS",
        0x0BD0_0BD0 => "Lustre",
        0x4750_4653 => "GPFS",
        0x6573_5546 => "FUSE",
        _ => return None,
    })
}

impl Disk for OsDisk {
    fn create_private_dir(&self, dir: &Path) -> io::Result<()> {
        make_dirs(dir, 0o700)?;
        let opened = open_dir(dir)?;
        let found = opened.metadata()?;
        // Under a root that all may write to, someone else could have made it to read our events.
        if found.uid() != geteuid().as_raw() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, format!("it belongs to user {}", found.uid())));
        }
        match self.group {
            Some(group) if found.gid() != group || !is_shared(&found) => share(&opened, dir, group),
            _ => Ok(()),
        }
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let is_new = make_dirs(dir, 0o700)?;
        let opened = open_dir(dir)?;
        if is_new { inherit(&opened, dir, GROUP_DIR_MODE) } else { Ok(()) }
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let file = Unshared::open(|is_first| {
            let is_new = is_first && access == Access::Create;
            let mut options = OpenOptions::new();
            options.read(true).write(access != Access::Read).create_new(is_new).mode(0o600);
            // A daemon opens other users' files: follow no link, and never wait on a pipe.
            let file = options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
            if is_new {
                inherit(&file, path, GROUP_FILE_MODE)?;
            }
            Ok(file)
        })?;
        Ok(Box::new(OsFile { file, is_locked: AtomicBool::new(false) }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            if entry.file_type().is_ok_and(|kind| kind.is_file()) {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    fn has_entries(&self, dir: &Path, count: usize) -> io::Result<bool> {
        Ok(fs::read_dir(dir)?.take(count).count() == count)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        Ok(fs::symlink_metadata(path)?.len())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir)?.sync_all()
    }
}

/// Makes `dir` with `mode`, and its parents as the umask has it. Says whether `dir` is new.
fn make_dirs(dir: &Path, mode: u32) -> io::Result<bool> {
    if dir.is_dir() {
        return Ok(false);
    }
    let Some(parent) = dir.parent() else { return Ok(false) };
    let parent = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
    make_dirs(parent, 0o777)?;
    match DirBuilder::new().mode(mode).create(dir) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && dir.is_dir() => return Ok(false),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(ErrorKind::NotADirectory.into()),
        made => made?,
    }
    // Or a power cut would take the folder, and the synced files in it. A drop-box root (mode 1733)
    // cannot be opened for that.
    match OsDisk::default().sync_dir(parent) {
        Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
        _ => Ok(true),
    }
}

fn open_dir(dir: &Path) -> io::Result<fs::File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_DIRECTORY).open(dir)
}

fn is_shared(dir: &Metadata) -> bool {
    dir.mode() & GROUP_DIR_MODE == GROUP_DIR_MODE
}

/// Opens a file or a folder to a group. What is in a folder goes first, so that a crash halfway
/// leaves the folder unshared, and all is done again.
fn share(opened: &fs::File, path: &Path, group: u32) -> io::Result<()> {
    let is_dir = opened.metadata()?.is_dir();
    if is_dir {
        share_entries(path, group)?;
    }
    fchown(opened, None, Some(group))?;
    opened.set_permissions(Permissions::from_mode(if is_dir { GROUP_DIR_MODE } else { GROUP_FILE_MODE }))
}

/// A file that is gone by now, a link, or another user's is passed over.
fn share_entries(dir: &Path, group: u32) -> io::Result<()> {
    let is_ours = |found: Metadata| found.uid() == geteuid().as_raw() && (found.is_dir() || found.nlink() == 1);
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let opened = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path);
        if let Ok(opened) = opened
            && opened.metadata().is_ok_and(is_ours)
        {
            share(&opened, &path, group)?;
        }
    }
    Ok(())
}

/// Gives a new file to those who have its folder, so that what a daemon makes does not lock the
/// queue's own user out.
fn inherit(file: &fs::File, path: &Path, shared_mode: u32) -> io::Result<()> {
    let parent = fs::metadata(path.parent().unwrap_or(path))?;
    if parent.uid() != 0 && geteuid().is_root() {
        // A root without the capability keeps the file, which is still better than failing.
        let _ = fchown(file, Some(parent.uid()), Some(parent.gid()));
    }
    if is_shared(&parent) {
        file.set_permissions(Permissions::from_mode(shared_mode))?;
    }
    Ok(())
}

#[derive(Debug)]
struct OsFile {
    file: Unshared,
    is_locked: AtomicBool,
}

impl File for OsFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.get()?.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        // Writing past the limit raises SIGXFSZ, which would kill the host.
        let (limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        if offset + bytes.len() as u64 > limit {
            let why = format!("the process may not write files over {limit} bytes (ulimit -f)");
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        self.file.get()?.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        // On macOS this is `F_FULLFSYNC`. A plain `fsync` there leaves the data in the drive's cache.
        self.file.get()?.sync_data()
    }

    fn stat(&self) -> io::Result<FileStat> {
        let found = self.file.get()?.metadata()?;
        Ok(FileStat { bytes: found.len(), id: found.ino(), has_name: found.nlink() > 0 })
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let taken = match lock {
            Lock::Shared => fs2::FileExt::try_lock_shared(self.file.get()?),
            Lock::Exclusive => fs2::FileExt::try_lock_exclusive(self.file.get()?),
        };
        match taken {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error),
            Ok(()) => {
                self.is_locked.store(true, Ordering::Relaxed);
                Ok(true)
            }
        }
    }
}

impl Drop for OsFile {
    fn drop(&mut self) {
        // A child that is between `vfork` and `exec` shares the lock, so closing would not end it.
        if *self.is_locked.get_mut()
            && let Ok(file) = self.file.get()
        {
            let _ = fs2::FileExt::unlock(file);
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use nix::sys::statfs::{EXT4_SUPER_MAGIC, NFS_SUPER_MAGIC, SMB_SUPER_MAGIC};

    use super::*;

    #[test]
    fn network_file_systems_are_told_from_local_ones() {
        assert_eq!(network_name_of_magic(NFS_SUPER_MAGIC.0 as u32), Some("NFS"));
        assert_eq!(network_name_of_magic(SMB_SUPER_MAGIC.0 as u32), Some("SMB"));
        assert_eq!(network_name_of_magic(EXT4_SUPER_MAGIC.0 as u32), None);
    }
}
