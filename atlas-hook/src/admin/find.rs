//! `spool find`: what became of one entity's events in a queue.

use std::collections::HashMap;

use atlas_model::internal::event::Subject;
use atlas_spool::{Entry, Queue, Record};
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::Error;
use crate::queue::{
    DeadLetter, Deliveries, Delivery, EventId, RecordPlace, Route, StoredEvent, Verdict, sequences_by_writer,
};

#[derive(Debug, Serialize)]
pub struct EntityEvents {
    pub queue: String,
    /// When the oldest event that is still on disk was accepted.
    pub reaches_back_to: Option<String>,
    /// How many earlier ones are evicted.
    pub evicted: u64,
    pub events: Vec<FoundEvent>,
}

#[derive(Debug, Serialize)]
pub struct FoundEvent {
    pub accepted: String,
    #[serde(rename = "type")]
    pub notification_type: String,
    /// False if it only carries the entity along, or refers to it.
    pub is_subject: bool,
    /// `waiting`, `dead`, `dropped` or `delivered`.
    pub state: &'static str,
    pub delivered: Option<String>,
    #[serde(flatten)]
    pub place: Option<RecordPlace>,
    pub verdict: Option<Verdict>,
    /// Why it is a dead letter.
    pub reason: Option<String>,
}

/// What a dead letter has in common with the event that it was.
#[derive(PartialEq, Eq, Hash)]
struct LetterKey {
    writer: u64,
    created_ms: i64,
    json_checksum: u32,
}

/// `db.table` finds `db.table@cluster` too. Case does not matter, since Hive's names are lowered.
pub fn find(
    NamedQueue { name: queue_name, queue }: &NamedQueue,
    name: &str,
    progress: &dyn Progress,
) -> Result<EntityEvents, Error> {
    let status = queue.status()?;
    let name = name.to_lowercase();
    let totals = status.totals;
    let accepted = status.pending + totals.delivered + totals.dead + totals.dropped + totals.damaged;
    progress.add_total(accepted);
    let mut letters = find_dead_letters(queue, &name, progress)?;
    let mut events = HashMap::new();
    // By writer, the sequence of its first event that waits.
    let mut positions = HashMap::new();
    let mut seen = 0;
    let mut oldest_ns = None;
    for record in records(queue.history_with_dropped()?, progress) {
        progress.advance(1);
        seen += 1;
        oldest_ns.get_or_insert(record.time_ns);
        let Some(event) = StoredEvent::read(&record) else { continue };
        let Some(mut found) = FoundEvent::of(&event, record.time_ns, &name) else { continue };
        let next = *positions.entry(record.writer).or_insert_with(|| queue.position(record.writer).ok().flatten());
        let key = LetterKey::of(record.writer.into(), &event);
        if let Some(letter) = letters.get_mut(&key).and_then(Vec::pop) {
            found = FoundEvent { accepted: found.accepted, ..letter };
        } else if next.is_some_and(|next| record.sequence >= next) {
            found.state = "waiting";
        }
        events.insert(EventId::of(&record), found);
    }
    add_outcomes(queue, &mut events)?;
    let mut events: Vec<_> = events.into_iter().collect();
    // The dead letters that are left have no event on disk, and so no id.
    let no_id = EventId { writer: 0, sequence: 0 };
    events.extend(letters.into_values().flatten().map(|letter| (no_id, letter)));
    events.sort_by(|(first_id, first), (second_id, second)| {
        (&first.accepted, first_id).cmp(&(&second.accepted, second_id))
    });
    Ok(EntityEvents {
        queue: queue_name.clone(),
        reaches_back_to: oldest_ns.map(format::time),
        evicted: (accepted - totals.damaged).saturating_sub(seen),
        events: events.into_iter().map(|(_, found)| found).collect(),
    })
}

fn find_dead_letters(
    queue: &Queue,
    name: &str,
    progress: &dyn Progress,
) -> Result<HashMap<LetterKey, Vec<FoundEvent>>, Error> {
    let mut letters = HashMap::<_, Vec<_>>::new();
    for record in records(queue.dead_letters().pending()?, progress) {
        let Some(DeadLetter { reason, writer, event }) = DeadLetter::read(&record) else { continue };
        let Some(mut found) = FoundEvent::of(&event, record.time_ns, name) else { continue };
        found.state = "dead";
        found.reason = Some(reason.into());
        letters.entry(LetterKey::of(writer, &event)).or_default().push(found);
    }
    Ok(letters)
}

/// Adds what the delete deltas and the journal say of the events.
fn add_outcomes(queue: &Queue, events: &mut HashMap<EventId, FoundEvent>) -> Result<(), Error> {
    for entry in queue.history_of(&sequences_by_writer(events.keys().copied()))? {
        let Ok(Entry::Dropped(span)) = entry else { continue };
        for sequence in span.start..span.end {
            if let Some(found) = events.get_mut(&EventId { writer: span.writer.into(), sequence }) {
                found.state = "dropped";
            }
        }
    }
    Deliveries::of(queue)?.for_each_from(0, |delivery| {
        if let Some(found) = events.get_mut(&delivery.event_id()) {
            found.add_delivery(delivery);
        }
    })?;
    Ok(())
}

impl FoundEvent {
    /// `None` unless the event has the name, which is in lower case.
    fn of(event: &StoredEvent<'_>, time_ns: u64, name: &str) -> Option<Self> {
        let is_wanted = |other: &String| {
            other.to_lowercase().strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        if !Subject::all_names(event.json).iter().any(is_wanted) {
            return None;
        }
        let subject = Subject::of(event.json);
        Some(Self {
            accepted: format::time(time_ns),
            is_subject: subject.qualified_names.iter().any(is_wanted),
            notification_type: subject.notification_type,
            state: "delivered",
            delivered: None,
            place: None,
            verdict: None,
            reason: None,
        })
    }

    fn add_delivery(&mut self, delivery: &Delivery) {
        if delivery.route == Route::DeadLetter {
            self.state = "dead";
            self.reason.get_or_insert_with(|| "it has since been requeued or dropped".into());
            return;
        }
        self.state = "delivered";
        self.delivered = Some(format::time(delivery.delivered_ns));
        self.place = delivery.place();
        let verdict = if delivery.route == Route::EntityApi { Verdict::Applied } else { delivery.verdict };
        self.verdict = (verdict != Verdict::Waiting).then_some(verdict);
    }
}

impl LetterKey {
    fn of(writer: u64, event: &StoredEvent<'_>) -> Self {
        Self { writer, created_ms: event.created_ms, json_checksum: crc32fast::hash(event.json) }
    }
}

/// What cannot be read is reported as a problem.
fn records(reader: atlas_spool::Reader, progress: &dyn Progress) -> impl Iterator<Item = Record> {
    reader.filter_map(|entry| match entry {
        Ok(Entry::Record(record)) => Some(record),
        Ok(_) => None,
        Err(error) => {
            progress.problem(&error.to_string());
            None
        }
    })
}
