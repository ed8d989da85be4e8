//! A queue's folder and its settings. The writer, the consumer and the status each add their own methods to [`Queue`].

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::folder::Folder;
use crate::format::name::{POSITIONS_SUFFIX, SEGMENT_SUFFIX, SHIPPER_LOCK};
use crate::listing::Listing;
use crate::positions::Positions;
use crate::read::{Role, Selection};
use crate::{Clock, Compressor, Disk, Dropper, Entry, Error, Reader, Span, SystemClock, Totals, WriterId};

/// When appended records reach stable storage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SyncMode {
    /// At each [`Writer::maintain`](crate::Writer::maintain).
    Interval,
    /// Before [`Writer::append`](crate::Writer::append) returns. Threads that wait together share a sync.
    Always,
    /// When the operating system sees fit.
    Never,
}

/// A queue's settings. Each mirrors the key named beside it, after `atlas.hook.spool.`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Where the files are.
    pub disk: Arc<dyn Disk>,
    /// The system's by default.
    pub clock: Arc<dyn Clock>,
    /// `sync`; [`SyncMode::Interval`] by default.
    pub sync: SyncMode,
    /// `max.bytes`: the quota; 10 GiB by default.
    pub max_bytes: u64,
    /// A segment is closed at this size, or an eighth of the quota; 16 MiB by default.
    pub segment_bytes: u64,
    /// `file.rollover.sec`: and at this age; 60 s by default.
    pub rollover: Duration,
    /// `archive.dir`; `archive` in the queue by default.
    pub archive_dir: PathBuf,
    /// `archive.max.files`; 10,000 by default.
    pub archive_max_files: usize,
    /// `archive.max.bytes`; 1 GiB by default.
    pub archive_max_bytes: u64,
    /// Whether the archive keeps everything until [`Queue::hold_archive_from`] is first called; false by default.
    pub holds_archive: bool,
    /// `file.prefix`: starts the names of new segments; `spool` by default.
    pub file_prefix: String,
    /// `index.filename`: starts the name of a new positions file; `delivered` by default.
    pub index_name: String,
    /// Whether writers insist that the folder is this user's; true by default.
    pub is_own: bool,
}

impl Options {
    /// The defaults, on `disk`.
    pub fn new(disk: impl Disk + 'static) -> Self {
        Self {
            disk: Arc::new(disk),
            clock: Arc::new(SystemClock),
            sync: SyncMode::Interval,
            max_bytes: 10 << 30,
            segment_bytes: 16 << 20,
            rollover: Duration::from_secs(60),
            archive_dir: "archive".into(),
            archive_max_files: 10_000,
            archive_max_bytes: 1 << 30,
            holds_archive: false,
            file_prefix: "spool".into(),
            index_name: "delivered".into(),
            is_own: true,
        }
    }
}

/// One folder of segments. Every method is safe beside other processes that use it, and fails if
/// the disk does. A folder that is missing reads as empty.
#[derive(Debug, Clone)]
pub struct Queue {
    pub(crate) folder: Folder,
    pub(crate) options: Arc<Options>,
    /// It lies inside another queue.
    pub(crate) is_nested: bool,
}

impl Queue {
    /// Names a queue, without touching the disk.
    pub fn new(dir: impl Into<PathBuf>, options: Options) -> Self {
        let folder = Folder::new(options.disk.clone(), options.clock.clone(), dir.into());
        Self { folder, options: Arc::new(options), is_nested: false }
    }

    /// Whether this folder of the real file system holds a queue.
    pub fn exists_at(dir: &Path) -> std::io::Result<bool> {
        // A backup may have left out the lock, and a drained queue has no segment.
        let is_ours =
            |name: &str| name == SHIPPER_LOCK || name.ends_with(SEGMENT_SUFFIX) || name.ends_with(POSITIONS_SUFFIX);
        Ok(std::fs::read_dir(dir)?.flatten().any(|entry| is_ours(&entry.file_name().to_string_lossy())))
    }

    /// Its folder.
    pub fn dir(&self) -> &Path {
        &self.folder.path
    }

    /// Makes the folder if it is missing.
    pub fn create(&self) -> Result<(), Error> {
        if self.options.is_own { self.folder.create_private() } else { self.folder.create() }
    }

    /// The entries that are not yet confirmed.
    pub fn pending(&self) -> Result<Reader, Error> {
        let (_, positions) = self.list_with_positions()?;
        Self::read(self.folder.clone(), positions.unwrap_or_default().next, Selection::All)
    }

    /// All entries that are still on disk, in the archive or not. What was evicted may show as
    /// damage.
    pub fn history(&self) -> Result<Reader, Error> {
        Self::read(self.with_archive(), BTreeMap::new(), Selection::All)
    }

    /// The same, but a dropped record shows as a record.
    pub fn history_with_dropped(&self) -> Result<Reader, Error> {
        Self::read(self.with_archive(), BTreeMap::new(), Selection::WithDropped)
    }

    /// The part of the history that has these sequences of these writers, and perhaps some later ones.
    pub fn history_of(&self, wanted: &BTreeMap<u64, Range<u64>>) -> Result<Reader, Error> {
        let wanted: BTreeMap<_, _> = wanted.iter().map(|(writer, range)| (WriterId(*writer), range.clone())).collect();
        let starts = wanted.iter().map(|(writer, range)| (*writer, range.start)).collect();
        Self::read(self.with_archive(), starts, Selection::Only(wanted))
    }

    /// The part of the [`history`](Self::history) that is confirmed.
    pub fn confirmed(&self) -> Result<impl Iterator<Item = Result<Entry, Error>> + use<>, Error> {
        let history = self.history()?;
        let (listing, positions) = self.list_with_positions()?;
        let positions = positions.unwrap_or_default();
        let is_confirmed = move |span: Span| positions.of(span.writer, &listing).is_none_or(|next| span.end <= next);
        Ok(history.filter(move |entry| match entry {
            Ok(entry) => is_confirmed(entry.span()),
            Err(_) => true,
        }))
    }

    /// The queue of its dead letters, which count toward its quota.
    pub fn dead_letters(&self) -> Self {
        self.inner("dead")
    }

    /// A queue inside this one. It syncs every record, has no archive, and no quota refuses it one.
    pub fn inner(&self, name: &str) -> Self {
        let mut options = Options::clone(&self.options);
        options.sync = SyncMode::Always;
        options.max_bytes = u64::MAX;
        options.is_own = false;
        options.archive_dir = "archive".into();
        options.archive_max_files = 0;
        options.holds_archive = false;
        Self { folder: self.folder.join(name), options: Arc::new(options), is_nested: true }
    }

    /// The first of a writer's sequences that is not confirmed and saved, or `None` if it has no
    /// record left in the queue.
    pub fn position(&self, writer: WriterId) -> Result<Option<u64>, Error> {
        let (listing, positions) = self.list_with_positions()?;
        Ok(positions.unwrap_or_default().of(writer, &listing))
    }

    /// What the consumers have confirmed and saved.
    pub fn totals(&self) -> Result<Totals, Error> {
        Ok(self.saved_positions()?.totals)
    }

    /// Whether it has so many files that a short job should not list them.
    pub fn is_large(&self) -> bool {
        self.folder.is_large()
    }

    /// Whether it is large, or a writer has segments beyond the one that its position lies in. This opens no segment,
    /// where [`status`](Self::status) may have to decompress one.
    pub fn has_evident_backlog(&self) -> bool {
        if self.is_large() {
            return true;
        }
        let Ok((listing, positions)) = self.list_with_positions() else { return false };
        let positions = positions.unwrap_or_default();
        listing.writers.iter().any(|(writer, files)| {
            let Some(position) = positions.of(*writer, &listing) else { return false };
            let has_later_segment = files.segments.values().any(|segment| segment.first_sequence > position);
            // With deltas, all of its records may have been dropped.
            has_later_segment && files.deltas.is_empty()
        })
    }

    /// Whether a consumer has anything to do: there is a segment, or a delta to archive.
    pub fn has_files_to_consume(&self) -> Result<bool, Error> {
        Ok(self.is_large() || !Listing::of(&self.folder)?.writers.is_empty())
    }

    /// For dropping pending records. A record that the consumer has read already may still be sent.
    pub fn dropper(&self) -> Dropper {
        Dropper::new(self.folder.clone())
    }

    /// For compressing the segments that wait.
    pub fn compressor(&self) -> Compressor {
        Compressor::new(self.folder.clone())
    }

    pub(crate) fn archive(&self) -> Folder {
        self.folder.join(&self.options.archive_dir)
    }

    pub(crate) fn with_archive(&self) -> Folder {
        let mut both = self.folder.clone();
        both.fallback = Some(Box::new(self.archive()));
        both
    }

    pub(crate) fn damaged(&self) -> Folder {
        self.folder.join("damaged")
    }

    pub(crate) fn saved_positions(&self) -> Result<Positions, Error> {
        let names = self.position_files()?;
        let loaded = Positions::load(&self.folder, &names)?;
        Ok(loaded.map(|loaded| loaded.positions).unwrap_or_default())
    }

    /// The files may have any name, but a large queue is only listed if the usual one is missing.
    pub(crate) fn position_files(&self) -> Result<Vec<String>, Error> {
        let usual = self.options.index_name.clone() + POSITIONS_SUFFIX;
        if self.is_large() && self.folder.size(&usual)? > 0 {
            return Ok(vec![usual]);
        }
        Ok(Listing::of(&self.folder)?.positions)
    }

    /// The positions are read last, so that a listed writer whose position is forgotten has no file left to open.
    pub(crate) fn list_with_positions(&self) -> Result<(Listing, Option<Positions>), Error> {
        let listing = Listing::of(&self.folder)?;
        let loaded = Positions::load(&self.folder, &listing.positions)?;
        Ok((listing, loaded.map(|loaded| loaded.positions)))
    }

    fn read(folder: Folder, positions: BTreeMap<WriterId, u64>, selection: Selection) -> Result<Reader, Error> {
        let mut reader = Reader::new(folder, positions, Role::Observer).with_selection(selection);
        reader.refresh()?;
        Ok(reader)
    }
}
