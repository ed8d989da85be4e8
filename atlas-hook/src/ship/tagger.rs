//! Adding tags and labels over REST once their event is applied, since Atlas ignores those of an entity that exists. It has a
//! thread of its own, so it never holds up delivery, and it never removes a tag.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_model::internal::plan::{TagChange, Tags, Target, has_own_tag};
use atlas_model::{Classification, Entity, ObjectId};
use atlas_spool::{Clock, Consumer, Entry, Outcome, Queue, Span, SystemClock};

use super::tag_additions::{Addition, Additions};
use crate::Error;
use crate::catalog::{Catalog, CatalogAccess, ConsumerProgress, Depth, Handled, Stored, is_shell};
use crate::queue::{StoredEvent, TagNote};
use crate::signal::{Signal, Worker};

/// More than the shipper ever has in flight.
const IN_FLIGHT_BYTES: usize = 9 << 20;
const READ_BYTES: usize = 1 << 20;
/// The gap between rounds is the time since the last progress divided by this, within the two limits below.
const ROUND_GAP_DIVISOR: u32 = 8;
const MIN_ROUND_GAP: Duration = Duration::from_millis(50);
const MAX_ROUND_GAP: Duration = Duration::from_secs(5);
/// How long the thread sleeps with no notes, unless it is woken.
const IDLE_WAIT: Duration = Duration::from_secs(3600);
/// How long an entity is waited for when nothing tells whether Atlas has come to its event.
const MAX_UNSURE_NS: u64 = 3600 * 1_000_000_000;

/// The thread works until this is dropped.
pub struct Tagger(Arc<Signal>);

/// One pass over all notes that wait.
struct Round<'a> {
    queue: &'a Queue,
    catalog: &'a mut Catalog,
    progress: &'a mut ConsumerProgress,
}

/// One entry of the queue of notes.
struct NoteEntry {
    span: Span,
    /// `None` if the entry is damaged.
    note: Option<TagNote>,
}

/// What a round can do.
struct Plan {
    /// The additions of the events that Atlas may have handled.
    additions: Vec<Addition>,
    /// How many notes, from the first, are done once those additions are made.
    done_notes: usize,
}

/// How the attempt at one addition ended.
enum Attempt {
    Added,
    /// With the reason.
    Failed(String),
    /// The entity may still come.
    TooEarly,
}

impl Tagger {
    pub fn start(queue: &Queue, access: &CatalogAccess) -> Result<Self, Error> {
        let signal = Arc::<Signal>::default();
        let thread_signal = signal.clone();
        let queue = queue.clone();
        let access = access.clone();
        Worker::spawn("atlas-tags", signal.clone(), move || {
            while !thread_signal.is_stopped() {
                add_all(&queue, &access, &thread_signal);
                thread_signal.wait(IDLE_WAIT);
            }
        })?;
        Ok(Self(signal))
    }

    pub fn wake(&self) {
        self.0.raise();
    }
}

impl Drop for Tagger {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Returns when no note waits, or when the tagger is stopped.
fn add_all(queue: &Queue, access: &CatalogAccess, signal: &Arc<Signal>) {
    let mut last_progress = Instant::now();
    let mut progress = access.progress();
    let mut kept_catalog = None;
    let mut has_warned = false;
    while TagNote::count(queue) > 0 && !signal.is_stopped() {
        match try_round(queue, access, signal, &mut kept_catalog, &mut progress) {
            Ok(0) => {}
            Ok(_) => last_progress = Instant::now(),
            Err(error) => {
                access.note_failure(&error);
                if !has_warned && !signal.is_stopped() {
                    tracing::warn!("tags and labels wait: {error}");
                }
                has_warned = true;
            }
        }
        let gap = last_progress.elapsed() / ROUND_GAP_DIVISOR;
        signal.sleep(gap.clamp(MIN_ROUND_GAP, MAX_ROUND_GAP));
    }
}

/// Returns how many notes are done. The catalog's connection is kept for the next round unless this one fails.
fn try_round(
    queue: &Queue,
    access: &CatalogAccess,
    signal: &Arc<Signal>,
    kept_catalog: &mut Option<Catalog>,
    progress: &mut ConsumerProgress,
) -> Result<usize, Error> {
    let Some(mut consumer) = TagNote::queue_in(queue).try_consume()? else { return Ok(0) };
    let mut catalog = match kept_catalog.take() {
        Some(catalog) => catalog,
        None => access.open(signal.clone())?,
    };
    let done_notes = Round { queue, catalog: &mut catalog, progress }.run(&mut consumer)?;
    *kept_catalog = Some(catalog);
    Ok(done_notes)
}

impl Round<'_> {
    /// Returns how many notes are done.
    fn run(&mut self, consumer: &mut Consumer) -> Result<usize, Error> {
        self.progress.start_pass();
        let entries = read_notes(consumer)?;
        let Plan { additions, mut done_notes } = self.plan(&entries)?;
        let mut found = self.read_entities(&additions)?;
        let moving_names = if additions.is_empty() { HashSet::new() } else { self.moving_names(consumer)? };
        let mut failures = Vec::new();
        for addition in &additions {
            let note_index = addition.note_index;
            if addition.names().any(|name| moving_names.contains(name)) {
                done_notes = done_notes.min(note_index);
                continue;
            }
            let target = self.current_target(addition, &found)?;
            match self.attempt(addition, found.get_mut(&target))? {
                Attempt::Added => {}
                Attempt::Failed(why) => failures.push((note_index, format!("tags cannot be added to {target}: {why}"))),
                Attempt::TooEarly => done_notes = done_notes.min(note_index),
            }
        }
        for (note_index, why) in &failures {
            // A note that is not done is tried again, so its failure is not final.
            if *note_index < done_notes {
                TagNote::count_failure(self.queue, why);
            }
        }
        for entry in &entries[..done_notes] {
            consumer.confirm(entry.span, Outcome::Delivered);
        }
        consumer.clean_up()?;
        Ok(done_notes)
    }

    fn plan(&mut self, entries: &[NoteEntry]) -> Result<Plan, Error> {
        let mut additions = Additions::default();
        let mut done_notes = entries.len();
        for (note_index, entry) in entries.iter().enumerate() {
            let Some(note) = &entry.note else { continue };
            let handled = if note_index < done_notes { self.handled(note)? } else { Handled::No };
            if handled == Handled::No {
                done_notes = done_notes.min(note_index);
                for change in &note.changes {
                    let (TagChange::Rename { type_name, from: name, .. } | TagChange::Delete { type_name, name }) =
                        change
                    else {
                        continue;
                    };
                    // Until Atlas has handled the rename or the delete, the name could be either entity's.
                    for postponed in additions.take(type_name, name) {
                        done_notes = done_notes.min(postponed.note_index);
                    }
                }
                continue;
            }
            let is_due = handled == Handled::Yes;
            for change in &note.changes {
                match change {
                    TagChange::Add(tags) => {
                        additions.push(Addition { note_index, tags: tags.clone(), original_name: None, is_due });
                    }
                    TagChange::Rename { type_name, from, to } => additions.rename(type_name, from, to, is_due),
                    TagChange::Delete { type_name, name } => {
                        additions.take(type_name, name);
                    }
                }
            }
        }
        Ok(Plan { additions: additions.into_list(), done_notes })
    }

    fn handled(&mut self, note: &TagNote) -> Result<Handled, Error> {
        let TagNote { delivery, topic, .. } = note;
        let handled = self.progress.handled(self.catalog, Some(topic), delivery, true)?;
        let is_overdue = SystemClock.now_ns().saturating_sub(delivery.delivered_ns) > MAX_UNSURE_NS;
        Ok(match handled {
            Handled::Yes if self.progress.loses_track_of_copies() && !is_overdue => Handled::Maybe,
            Handled::Maybe if is_overdue || self.progress.has_gone_idle(delivery, 0) => Handled::Yes,
            unchanged => unchanged,
        })
    }

    /// Reads each addition's entity, under its latest name and under its original one.
    fn read_entities(&mut self, additions: &[Addition]) -> Result<HashMap<Target, Stored>, Error> {
        let mut targets: Vec<_> = additions.iter().map(|addition| addition.tags.target()).collect();
        targets.extend(additions.iter().filter_map(Addition::original_target));
        let mut found = HashMap::new();
        self.catalog.read(targets.iter(), Depth::Bare, &mut found)?;
        Ok(found)
    }

    /// The names that an event may have changed before the catalog was read, though this round has no note of it. An event
    /// is noted before it leaves the queue, and one that is in flight is near the queue's start.
    fn moving_names(&self, consumer: &mut Consumer) -> Result<HashSet<String>, Error> {
        let mut changes = Vec::new();
        let mut bytes = 0;
        for entry in self.queue.pending()? {
            let Entry::Record(record) = entry? else { continue };
            if let Some(event) = StoredEvent::read(&record)
                && TagChange::may_move(event.json)
            {
                changes.extend(TagChange::of(event.json));
            }
            bytes += record.payload.len();
            if bytes > IN_FLIGHT_BYTES {
                break;
            }
        }
        for new_note in read_notes(consumer)?.into_iter().filter_map(|entry| entry.note) {
            changes.extend(new_note.changes);
        }
        Ok(changes.iter().flat_map(TagChange::moved_names).map(String::from).collect())
    }

    /// Which name the entity has, after a rename that Atlas may have refused.
    fn current_target(&mut self, addition: &Addition, found: &HashMap<Target, Stored>) -> Result<Target, Error> {
        let latest = addition.tags.target();
        let Some(original) = addition.original_target() else { return Ok(latest) };
        let is_original_in_use = matches!(found.get(&original), Some(Stored::Entity(entity)) if !is_shell(entity));
        if !is_original_in_use {
            return Ok(latest);
        }
        let Some(Stored::Entity(entity)) = found.get(&latest) else { return Ok(original) };
        // Both names are in use, so only the audits can tell whether the rename took place.
        let audits = self.catalog.latest_audits(entity)?;
        let was_renamed = audits.events.is_empty() || audits.names().any(|name| name == original.key());
        Ok(if was_renamed { latest } else { original })
    }

    fn attempt(&mut self, addition: &Addition, stored: Option<&mut Stored>) -> Result<Attempt, Error> {
        match stored {
            Some(Stored::Entity(entity)) if addition.is_due || !is_shell(entity) => self.add(entity, &addition.tags),
            Some(Stored::Unreadable(why)) => Ok(Attempt::Failed(why.clone())),
            _ if addition.is_due => Ok(Attempt::Failed("there is no such entity".into())),
            _ => Ok(Attempt::TooEarly),
        }
    }

    /// Adds what the entity lacks, one tag at a time, since a tag that Atlas refuses fails its whole request.
    fn add(&mut self, entity: &mut Entity, tags: &Tags) -> Result<Attempt, Error> {
        let id = ObjectId::from_guid(entity.guid.clone().unwrap_or_default());
        let mut refusal = None;
        for mut tag in tags.classifications.iter().filter_map(|json| json.parse::<Classification>().ok()) {
            if has_own_tag(entity, &tag.type_name) {
                continue;
            }
            // This is the default that Atlas uses for a tag in a notification.
            tag.propagate.get_or_insert(false);
            match self.catalog.call(|client| client.add_classifications(&id, std::slice::from_ref(&tag)))? {
                Err(error) if !error.message().contains("already associated") => refusal = Some(error),
                _ => entity.classifications.push(tag),
            }
        }
        let labels: Vec<_> = tags.labels.iter().filter(|label| !entity.labels.contains(label)).cloned().collect();
        if !labels.is_empty() {
            match self.catalog.call(|client| client.add_labels(&id, &labels))? {
                Ok(()) => entity.labels.extend(labels),
                Err(error) => refusal = Some(error),
            }
        }
        Ok(match refusal {
            Some(error) => Attempt::Failed(format!("Atlas answers: {}", error.message())),
            None => Attempt::Added,
        })
    }
}

/// Reads all notes that the consumer has not read yet.
fn read_notes(consumer: &mut Consumer) -> Result<Vec<NoteEntry>, Error> {
    let mut notes = Vec::new();
    loop {
        let entries = consumer.read(READ_BYTES)?;
        if entries.is_empty() {
            return Ok(notes);
        }
        for entry in entries {
            let note = if let Entry::Record(record) = &entry { TagNote::read(record) } else { None };
            notes.push(NoteEntry { span: entry.span(), note });
        }
    }
}
