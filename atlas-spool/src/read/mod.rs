//! Merging all writers by the time of acceptance.

mod cursor;
pub mod segment;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use cursor::{Cursor, CursorStep, FinishedSegment};
use segment::CHUNK_BYTES;

use crate::folder::Folder;
use crate::format::name::Segment;
use crate::listing::{Listing, WriterFiles};
use crate::presence::Presence;
use crate::{Entry, Error, WriterId};

/// How much all writers together may read ahead.
const READ_AHEAD_BYTES: u64 = 8 << 20;
/// The least that one writer reads at a time, however many share the read-ahead.
const MIN_CHUNK_BYTES: u64 = 8 << 10;

/// The entries that were in a queue when it was made, oldest first. It changes nothing and blocks
/// nobody. After an error, which costs one writer's remaining entries, it goes on with the others.
#[derive(Debug)]
pub struct Reader {
    folder: Folder,
    role: Role,
    /// Where writers start that have no cursor yet.
    positions: BTreeMap<WriterId, u64>,
    /// For where a live writer without a position starts.
    presence: Option<Presence>,
    selection: Selection,
    /// The writers that reading has not come to yet. A cursor for each of them would take too much memory.
    unopened: BTreeMap<WriterId, WriterFiles>,
    cursors: BTreeMap<WriterId, Cursor>,
    /// Each writer that has something to read, by the time of its next record.
    heap: BinaryHeap<Reverse<(u64, WriterId)>>,
    ready_bytes: u64,
    /// The time just before the last listing. A record accepted later waits for the next one, since
    /// an older record may have been accepted from a writer that this one missed.
    pub(crate) horizon_ns: u64,
}

/// Whom a reader serves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Consumer,
    /// Anyone else, under whom the consumer may deliver and archive records.
    Observer,
}

/// Which entries an observer wants.
#[derive(Debug)]
pub(crate) enum Selection {
    All,
    /// Dropped records show as if they were not.
    WithDropped,
    /// Only the segments that may hold these sequences are opened.
    Only(BTreeMap<WriterId, Range<u64>>),
}

impl Reader {
    pub(crate) fn new(folder: Folder, positions: BTreeMap<WriterId, u64>, role: Role) -> Self {
        Self {
            folder,
            role,
            positions,
            presence: None,
            selection: Selection::All,
            unopened: BTreeMap::new(),
            cursors: BTreeMap::new(),
            heap: BinaryHeap::new(),
            ready_bytes: 0,
            horizon_ns: 0,
        }
    }

    pub(crate) fn with_presence(self, presence: Presence) -> Self {
        Self { presence: Some(presence), ..self }
    }

    pub(crate) fn with_selection(self, selection: Selection) -> Self {
        Self { selection, ..self }
    }

    pub(crate) fn unopened_writers(&self) -> usize {
        self.unopened.len()
    }

    /// Whether all of a writer's files that were listed have been read and archived.
    pub(crate) fn is_spent(&self, writer: WriterId) -> bool {
        self.cursors.get(&writer).is_some_and(Cursor::is_spent)
    }

    /// The writers that it has a cursor for.
    pub(crate) fn writers(&self) -> impl Iterator<Item = WriterId> {
        self.cursors.keys().copied()
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.heap.is_empty()
    }

    /// Moves the horizon to now.
    pub(crate) fn refresh(&mut self) -> Result<(), Error> {
        let now_ns = self.folder.clock.now_ns();
        self.list()?;
        self.horizon_ns = now_ns;
        Ok(())
    }

    pub(crate) fn has_finished(&self) -> bool {
        self.cursors.values().any(|cursor| !cursor.finished.is_empty())
    }

    /// Removes and returns the finished segments for which `is_due` holds.
    pub(crate) fn take_finished(&mut self, is_due: impl Fn(&FinishedSegment) -> bool) -> Vec<Segment> {
        let mut due = Vec::new();
        for cursor in self.cursors.values_mut() {
            let taken = cursor.finished.extract_if(.., |finished| is_due(finished));
            due.extend(taken.map(|finished| finished.name));
        }
        due
    }

    /// Frees the memory of the writers that have no file left and nothing to read.
    pub(crate) fn forget(&mut self, is_gone: impl Fn(WriterId) -> bool) {
        self.positions.retain(|writer, _| !is_gone(*writer));
        self.cursors.retain(|writer, cursor| cursor.has_segments() || !is_gone(*writer));
    }

    fn list(&mut self) -> Result<(), Error> {
        self.unopened.clear();
        let mut listing = Listing::of(&self.folder)?;
        let is_known = |(writer, files)| self.cursors.get(writer).is_some_and(|cursor| cursor.knows(files));
        if !listing.writers.iter().all(is_known) {
            listing.fill_gaps(&self.folder)?;
        }
        self.unopened = listing.writers;
        for (writer, files) in &mut self.unopened {
            match &self.selection {
                Selection::All => {}
                Selection::WithDropped => files.deltas.clear(),
                Selection::Only(wanted) => files.keep_only(wanted.get(writer).cloned().unwrap_or(0..0)),
            }
        }
        self.unopened.retain(|_, files| !files.segments.is_empty());
        for (writer, cursor) in &mut self.cursors {
            if let Some(files) = self.unopened.remove(writer) {
                cursor.update(files);
            }
        }
        self.rebuild_heap();
        self.ready_bytes = self.cursors.values().map(|cursor| cursor.ready_bytes).sum();
        Ok(())
    }

    fn rebuild_heap(&mut self) {
        let with_segments = self.cursors.iter().filter(|(_, cursor)| cursor.has_segments());
        let opened = with_segments.map(|(writer, cursor)| (cursor.time_ns, *writer));
        let unopened = self.unopened.iter().map(|(writer, files)| (files.first_time_ns().unwrap_or(0), *writer));
        self.heap = opened.chain(unopened).map(Reverse).collect();
    }

    /// Gives a writer its cursor, unless it has one.
    fn open(&mut self, writer: WriterId) {
        let Some(files) = self.unopened.remove(&writer) else { return };
        let position = self.start_position(writer, files.first_sequence());
        let cursor = self.cursors.entry(writer).or_insert(Cursor::new(writer, position));
        cursor.update(files);
    }

    /// The sequence to read a writer from, if its segments begin at `first_on_disk`.
    fn start_position(&self, writer: WriterId, first_on_disk: u64) -> u64 {
        if let Some(&position) = self.positions.get(&writer) {
            return match self.role {
                Role::Consumer => position,
                // The records between the two were delivered since the positions were read.
                Role::Observer => position.max(first_on_disk),
            };
        }
        // If a live writer's first segments were deleted, starting before them has the loss reported.
        if first_on_disk > 0
            && let Some(presence) = &self.presence
            && let Some(first_written) = presence.first_sequence(writer)
        {
            return first_written.min(first_on_disk);
        }
        first_on_disk
    }

    /// Takes this writer's next entry, if it is the oldest of all.
    fn step(&mut self, writer: WriterId) -> Result<Option<Entry>, Error> {
        let chunk_bytes = (READ_AHEAD_BYTES / (self.heap.len() as u64 + 1)).clamp(MIN_CHUNK_BYTES, CHUNK_BYTES);
        self.open(writer);
        let Some(cursor) = self.cursors.get_mut(&writer) else { return Ok(None) };
        let others_bytes = self.ready_bytes.saturating_sub(cursor.ready_bytes);
        match cursor.advance(&self.folder, chunk_bytes, self.role)? {
            CursorStep::Ready => {}
            CursorStep::Nothing => return Ok(None),
            CursorStep::NeedsListing => {
                self.list()?;
                return Ok(None);
            }
        }
        let entry_key = Reverse((cursor.time_ns, writer));
        // A record past the horizon waits for the next listing, unless it is from the future. Then the clock has stepped
        // back, and the wait could take days.
        let must_wait = cursor.time_ns > self.horizon_ns && cursor.time_ns <= self.folder.clock.now_ns();
        let is_oldest = self.heap.peek().is_none_or(|other| *other <= entry_key);
        let entry = if is_oldest && !must_wait { cursor.take() } else { None };
        if entry.is_none() && others_bytes + cursor.ready_bytes > 2 * READ_AHEAD_BYTES {
            cursor.unload();
        }
        self.ready_bytes = others_bytes + cursor.ready_bytes;
        if !must_wait {
            self.heap.push(entry_key);
        }
        Ok(entry)
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Reverse((_, writer)) = self.heap.pop()?;
            if let Some(result) = self.step(writer).transpose() {
                return Some(result);
            }
        }
    }
}
