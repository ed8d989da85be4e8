//! The spool's settings: where each user's queue is, and its limits.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use atlas_spool::{MemoryDisk, Options, OsDisk, Queue, SyncMode};
use nix::unistd::{Group, User, geteuid};

use super::default_dir::default_dir;
use crate::Error;
use crate::config::{Setting, Values, keys};

const MEMORY_MAX_BYTES: u64 = 64 << 20;
const YEAR_SECS: u64 = 365 * 86_400;
/// The largest value of a size or a count, which is that of a Java `long`.
const MAX_NUMBER: u64 = i64::MAX as u64;

#[derive(Debug, Clone)]
pub struct SpoolSettings {
    /// Holds one queue for each user.
    pub dir: PathBuf,
    /// Whether no setting names the dir, so that it follows the destination.
    pub is_default_dir: bool,
    /// False if the spool is switched off, and so in memory.
    pub is_durable: bool,
    /// The name of this user's queue.
    pub user: String,
    archive_dir: Option<PathBuf>,
    options: Options,
}

impl SpoolSettings {
    /// The destination's `addresses` name the default dir.
    pub(crate) fn read(values: &Values, addresses: Option<&str>) -> Result<Self, Error> {
        let is_durable = values.boolean(keys::SPOOL_ENABLED)?;
        let user = User::from_uid(geteuid()).ok().flatten();
        let dir = match values.get(keys::SPOOL_DIR) {
            Some(dir) => dir.path()?,
            None if is_durable => default_dir(addresses, user.as_ref())?,
            None => "memory".into(),
        };
        let name = user.as_ref().map(|user| user.name.as_str());
        Ok(Self {
            user: super::user::queue_name(&dir, geteuid().as_raw(), name, values.variable("USER")),
            dir,
            is_default_dir: values.get(keys::SPOOL_DIR).is_none(),
            is_durable,
            archive_dir: values.get(keys::ARCHIVE_DIR).map(Setting::path).transpose()?,
            options: options(values, is_durable)?,
        })
    }

    /// The same limits for another spool dir.
    pub(crate) fn in_dir(&self, dir: &Path) -> Self {
        Self { dir: dir.into(), archive_dir: None, ..self.clone() }
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        self.options.max_bytes
    }

    /// The queue of this name in the spool dir.
    pub(crate) fn queue(&self, name: &str) -> Queue {
        let mut options = self.options.clone();
        options.is_own = name == self.user;
        // A queue that was its own archive would have its waiting events evicted.
        let real = |dir: &Path| dir.canonicalize().unwrap_or(dir.into());
        if let Some(dir) = &self.archive_dir
            && real(dir) != real(&self.dir)
        {
            options.archive_dir = dir.join(name);
        }
        if !self.is_durable {
            // A new one each time, since a forked child must not share its parent's.
            options.disk = Arc::new(MemoryDisk::default());
        }
        Queue::new(self.dir.join(name), options)
    }

    /// This user's queue.
    pub(crate) fn own_queue(&self) -> Queue {
        self.queue(&self.user)
    }
}

fn options(values: &Values, is_durable: bool) -> Result<Options, Error> {
    let group = values.get(keys::SPOOL_GROUP).map(group).transpose()?;
    let mut options = Options::new(group.map_or(OsDisk::default(), OsDisk::with_group));
    let sync = values.or_default(keys::SPOOL_SYNC);
    options.sync = match sync.word(sync.text()).as_str() {
        "interval" => SyncMode::Interval,
        "always" => SyncMode::Always,
        "never" => SyncMode::Never,
        _ => return Err(sync.bad_value("interval, always or never")),
    };
    options.max_bytes = match values.get(keys::SPOOL_MAX_BYTES) {
        None if !is_durable => MEMORY_MAX_BYTES,
        _ => values.number(keys::SPOOL_MAX_BYTES, 1..=MAX_NUMBER)?,
    };
    options.rollover = Duration::from_secs(values.number(keys::ROLLOVER_SECS, 1..=YEAR_SECS)?);
    options.archive_max_bytes = values.number(keys::ARCHIVE_MAX_BYTES, 0..=MAX_NUMBER)?;
    let max_files = values.number(keys::ARCHIVE_MAX_FILES, 0..=MAX_NUMBER)?;
    options.archive_max_files = if is_durable { max_files as usize } else { 0 };
    options.holds_archive = is_durable && values.boolean(keys::CONFIRM)?;
    options.file_prefix = values.or_default(keys::FILE_PREFIX).file_name()?;
    options.index_name = values.or_default(keys::INDEX_NAME).file_name()?;
    Ok(options)
}

/// The id of the group that the setting gives by name or by number.
fn group(setting: &Setting) -> Result<u32, Error> {
    let text = setting.text();
    if let Ok(Some(group)) = Group::from_name(&text) {
        return Ok(group.gid.as_raw());
    }
    text.parse().map_err(|_| setting.bad_value("a group of this machine"))
}
