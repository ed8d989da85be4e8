//! Merging all writers by the time of acceptance.

mod cursor;
pub mod segment;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use cursor::{Cursor, CursorStep};
use segment::CHUNK_BYTES;

use crate::folder::Folder;
use crate::format::name::Segment;
use crate::listing::{Listing, WriterFiles};
use crate::presence::Presence;
use crate::{Entry, Error, WriterId};

/// How much all writers together may read ahead.
const READ_AHEAD_BYTES: u64 = 8 << 20;

/// The entries that were in a queue when it was made, oldest first. It changes nothing and blocks
/// nobody. After an error, which costs one writer's remaining entries, it goes on with the others.
#[derive(Debug)]
pub struct Reader {
    folder: Folder,
    is_consumer: bool,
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

/// Which entries a reader that only looks on is for.
#[derive(Debug)]
pub(crate) enum Selection {
    All,
    /// Dropped records show as if they were not.
    WithDropped,
    /// Only the segments that may hold these sequences are opened.
    Only(BTreeMap<WriterId, Range<u64>>),
}

impl Reader {
    pub(crate) fn new(folder: Folder, positions: BTreeMap<WriterId, u64>, is_consumer: bool) -> Self {
        Self {
            folder,
            is_consumer,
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

    /// Removes and returns the finished segments that `is_due`, given each one's end position.
    pub(crate) fn take_finished(&mut self, is_due: impl Fn(&Segment, u64) -> bool) -> Vec<Segment> {
        let finished = self.cursors.values_mut().map(|cursor| &mut cursor.finished);
        let due = finished.flat_map(|list| list.extract_if(.., |(name, end)| is_due(name, *end)).collect::<Vec<_>>());
        due.map(|(segment, _)| segment).collect()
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
        self.unopened.retain(|writer, files| {
            match &self.selection {
                Selection::All => {}
                Selection::WithDropped => files.deltas.clear(),
                Selection::Only(wanted) => files.keep_only(wanted.get(writer).cloned().unwrap_or(0..0)),
            }
            !files.segments.is_empty()
        });
        for (writer, cursor) in &mut self.cursors {
            self.unopened.remove(writer).into_iter().for_each(|files| cursor.update(files));
        }
        let opened = self.cursors.iter().filter(|(_, cursor)| cursor.has_segments());
        let first_time_ns = |files: &WriterFiles| files.segments.values().next().map_or(0, |first| first.first_time_ns);
        let unopened = self.unopened.iter().map(|(writer, files)| (first_time_ns(files), *writer));
        self.heap = opened.map(|(writer, cursor)| (cursor.time_ns, *writer)).chain(unopened).map(Reverse).collect();
        self.ready_bytes = self.cursors.values().map(|cursor| cursor.ready_bytes).sum();
        Ok(())
    }

    /// Gives a writer its cursor, unless it has one.
    fn open(&mut self, writer: WriterId) {
        let Some(files) = self.unopened.remove(&writer) else { return };
        let first = files.first_sequence();
        let position = match self.positions.get(&writer) {
            Some(position) if self.is_consumer => *position,
            // For an onlooker, what lies between was delivered since the positions were read.
            Some(position) => first.max(*position),
            // If its first segments were deleted, starting before them has the loss reported.
            None => self
                .presence
                .as_ref()
                .filter(|_| first > 0)
                .and_then(|it| it.first_sequence(writer))
                .map_or(first, |start| start.min(first)),
        };
        self.cursors.entry(writer).or_insert(Cursor::new(writer, position)).update(files);
    }

    /// Takes this writer's next entry, if it is the oldest of all.
    fn step(&mut self, writer: WriterId) -> Result<Option<Entry>, Error> {
        let chunk_bytes = (READ_AHEAD_BYTES / (self.heap.len() as u64 + 1)).clamp(8 << 10, CHUNK_BYTES);
        self.open(writer);
        let Some(cursor) = self.cursors.get_mut(&writer) else { return Ok(None) };
        let others_bytes = self.ready_bytes.saturating_sub(cursor.ready_bytes);
        match cursor.advance(&self.folder, chunk_bytes, self.is_consumer)? {
            CursorStep::Ready => {}
            CursorStep::Nothing => return Ok(None),
            CursorStep::NeedsListing => return self.list().map(|()| None),
        }
        let entry_key = Reverse((cursor.time_ns, writer));
        // A record from the future means that the clock stepped back; holding it could take days.
        let is_held = cursor.time_ns > self.horizon_ns && cursor.time_ns <= self.folder.clock.now_ns();
        let is_oldest = self.heap.peek().is_none_or(|other| *other <= entry_key);
        let entry = if is_oldest && !is_held { cursor.take() } else { None };
        if entry.is_none() && others_bytes + cursor.ready_bytes > 2 * READ_AHEAD_BYTES {
            cursor.unload();
        }
        self.ready_bytes = others_bytes + cursor.ready_bytes;
        if !is_held {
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
