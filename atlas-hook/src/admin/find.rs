//! `spool find`: the story of one entity's events in a queue.

use std::collections::HashMap;

use atlas_model::Subject;
use atlas_spool::{Entry, Queue, Record};
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::Error;
use crate::queue::{DeadLetter, Deliveries, RecordPlace, Route, StoredEvent, Verdict, sequences_by_writer};

#[derive(Debug, Serialize)]
pub struct Story {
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

/// `db.table` finds `db.table@cluster` too. Case does not matter, since Hive's names are lowered.
pub fn find(
    NamedQueue { name: queue_name, queue }: &NamedQueue,
    name: &str,
    progress: &dyn Progress,
) -> Result<Story, Error> {
    let (status, name) = (queue.status()?, name.to_lowercase());
    let totals = status.totals;
    let accepted = status.pending + totals.delivered + totals.dead + totals.dropped + totals.damaged;
    progress.add_total(accepted);
    let mut letters = HashMap::<_, Vec<_>>::new();
    for record in records(queue.dead_letters().pending()?, progress) {
        let Some(DeadLetter { reason, writer, event }) = DeadLetter::read(&record) else { continue };
        let found = FoundEvent::of(&event, record.time_ns, &name).map(|it| FoundEvent {
            state: "dead",
            reason: Some(reason.into()),
            ..it
        });
        found.into_iter().for_each(|found| letters.entry(letter_key(writer, &event)).or_default().push(found));
    }
    let (mut events, mut positions, mut seen, mut oldest_ns) = (HashMap::new(), HashMap::new(), 0, None);
    for record in records(queue.history_with_dropped()?, progress) {
        progress.advance(1);
        seen += 1;
        oldest_ns.get_or_insert(record.time_ns);
        let Some(event) = StoredEvent::read(&record) else { continue };
        let Some(mut found) = FoundEvent::of(&event, record.time_ns, &name) else { continue };
        let next = *positions.entry(record.writer).or_insert_with(|| queue.position(record.writer).ok().flatten());
        if let Some(letter) = letters.get_mut(&letter_key(record.writer.into(), &event)).and_then(Vec::pop) {
            found = FoundEvent { accepted: found.accepted, ..letter };
        } else if next.is_some_and(|next| record.sequence >= next) {
            found.state = "waiting";
        }
        events.insert((record.writer.into(), record.sequence), found);
    }
    add_outcomes(queue, &mut events)?;
    let mut events: Vec<_> =
        events.into_iter().chain(letters.into_values().flatten().map(|letter| ((0, 0), letter))).collect();
    events.sort_by(|(first_id, first), (second_id, second)| {
        (&first.accepted, first_id).cmp(&(&second.accepted, second_id))
    });
    Ok(Story {
        queue: queue_name.clone(),
        reaches_back_to: oldest_ns.map(format::time),
        evicted: (accepted - totals.damaged).saturating_sub(seen),
        events: events.into_iter().map(|(_, found)| found).collect(),
    })
}

/// From the deltas and the journal. The events are by writer and sequence.
fn add_outcomes(queue: &Queue, events: &mut HashMap<(u64, u64), FoundEvent>) -> Result<(), Error> {
    for entry in queue.history_of(&sequences_by_writer(events.keys().copied()))? {
        let Ok(Entry::Dropped(span)) = entry else { continue };
        for sequence in span.start..span.end {
            events.entry((span.writer.into(), sequence)).and_modify(|found| found.state = "dropped");
        }
    }
    Ok(Deliveries::of(queue)?.for_each_from(0, |delivery| match events.get_mut(&delivery.event_id()) {
        Some(found) if delivery.route == Route::DeadLetter => {
            found.state = "dead";
            found.reason.get_or_insert_with(|| "it has since been requeued or dropped".into());
        }
        Some(found) => {
            found.state = "delivered";
            found.delivered = Some(format::time(delivery.delivered_ns));
            found.place = delivery.place();
            let verdict = if delivery.route == Route::EntityApi { Verdict::Applied } else { delivery.verdict };
            found.verdict = Some(verdict).filter(|verdict| *verdict != Verdict::Waiting);
        }
        None => {}
    })?)
}

impl FoundEvent {
    fn of(event: &StoredEvent<'_>, time_ns: u64, name: &str) -> Option<Self> {
        let is_it = |other: &String| {
            other.to_lowercase().strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'))
        };
        let subject = Subject::all_names(event.json).iter().any(is_it).then(|| Subject::of(event.json))?;
        Some(Self {
            accepted: format::time(time_ns),
            is_subject: subject.qualified_names.iter().any(is_it),
            notification_type: subject.notification_type,
            state: "delivered",
            delivered: None,
            place: None,
            verdict: None,
            reason: None,
        })
    }
}

/// What a dead letter has in common with the event that it was.
fn letter_key(writer: u64, event: &StoredEvent<'_>) -> (u64, i64, u32) {
    (writer, event.created_ms, crc32fast::hash(event.json))
}

fn records(reader: atlas_spool::Reader, progress: &dyn Progress) -> impl Iterator<Item = Record> {
    reader.filter_map(|entry| match entry.inspect_err(|error| progress.problem(&error.to_string())) {
        Ok(Entry::Record(record)) => Some(record),
        _ => None,
    })
}
