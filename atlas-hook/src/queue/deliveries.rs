//! What became of each event that left the queue, in the queue's journal. `docs/format.md` has the layout.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use atlas_spool::{Entry, Error, Journal, Queue, Record};
use serde::Serialize;

use super::event_id::EventId;

const VERSION: u8 = 1;
const CHECKED_BYTES: usize = 56;
/// After the checksum, since it is written later.
const VERDICT_AT: usize = 60;
/// How many entries are read at once.
const BATCH: u64 = 1024;

// The routes, as they are stored.
const KAFKA: u8 = 1;
const NOTIFICATIONS: u8 = 2;
const ENTITY_API: u8 = 3;
const DEAD_LETTER: u8 = 4;

/// Where a Kafka record is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct RecordPlace {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// With the place of the event's last part.
    Kafka(RecordPlace),
    /// To Atlas's topic, at a place that we are not told.
    Notifications,
    /// Atlas answered for it at once.
    EntityApi,
    DeadLetter,
}

/// What reading the catalog has shown of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Atlas has not come to it, or nobody has looked.
    Waiting = 0,
    Applied = 1,
    /// A later event, or another sender, has changed what it wrote.
    Superseded = 2,
    Missing = 3,
    Unknown = 4,
    /// It was applied once, and has left no trace: the entity was purged, or Atlas was restored from a backup.
    Vanished = 5,
    /// It was missing or waiting, and a copy has taken its place.
    Requeued = 6,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Delivery {
    /// Its place in the journal, once it has one.
    pub index: u64,
    pub writer: u64,
    pub sequence: u64,
    pub accepted_ns: u64,
    pub delivered_ns: u64,
    pub route: Route,
    /// The [`topic_checksum`] of the topic that it went to, which a redirect may have changed.
    pub topic: u32,
    pub verdict: Verdict,
}

impl Verdict {
    fn from_byte(byte: u8) -> Self {
        let judged = [Self::Applied, Self::Superseded, Self::Missing, Self::Unknown, Self::Vanished, Self::Requeued];
        judged.into_iter().find(|verdict| *verdict as u8 == byte).unwrap_or(Self::Waiting)
    }
}

pub fn topic_checksum(topic: &str) -> u32 {
    crc32fast::hash(topic.as_bytes())
}

impl Delivery {
    pub fn event_id(&self) -> EventId {
        EventId { writer: self.writer, sequence: self.sequence }
    }

    pub fn place(&self) -> Option<RecordPlace> {
        if let Route::Kafka(place) = self.route { Some(place) } else { None }
    }

    pub fn encode(&self) -> [u8; Journal::ENTRY_BYTES] {
        let route = match self.route {
            Route::Kafka(_) => KAFKA,
            Route::Notifications => NOTIFICATIONS,
            Route::EntityApi => ENTITY_API,
            Route::DeadLetter => DEAD_LETTER,
        };
        let place = self.place().unwrap_or(RecordPlace { partition: 0, offset: 0 });
        let version_and_route = u64::from(VERSION) | u64::from(route) << 8;
        let partition_and_topic = u64::from(place.partition as u32) | u64::from(self.topic) << 32;
        let words = [
            version_and_route,
            self.writer,
            self.sequence,
            self.accepted_ns,
            self.delivered_ns,
            place.offset as u64,
            partition_and_topic,
        ];
        let mut entry = [0; Journal::ENTRY_BYTES];
        let (slots, _) = entry.as_chunks_mut();
        for (slot, word) in slots.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
        let checksum = crc32fast::hash(&entry[..CHECKED_BYTES]);
        entry[CHECKED_BYTES..VERDICT_AT].copy_from_slice(&checksum.to_le_bytes());
        entry
    }

    pub(super) fn decode(index: u64, entry: &[u8; Journal::ENTRY_BYTES]) -> Option<Self> {
        let [version, route, ..] = *entry;
        if version != VERSION {
            return None;
        }
        let checksum = crc32fast::hash(&entry[..CHECKED_BYTES]);
        if entry[CHECKED_BYTES..VERDICT_AT] != checksum.to_le_bytes() {
            return None;
        }
        let (slots, _) = entry.as_chunks();
        let [_, writer, sequence, accepted_ns, delivered_ns, offset, partition_and_topic] =
            std::array::from_fn(|slot| u64::from_le_bytes(slots[slot]));
        let route = match route {
            KAFKA => Route::Kafka(RecordPlace { partition: partition_and_topic as i32, offset: offset as i64 }),
            NOTIFICATIONS => Route::Notifications,
            ENTITY_API => Route::EntityApi,
            DEAD_LETTER => Route::DeadLetter,
            _ => return None,
        };
        let topic = (partition_and_topic >> 32) as u32;
        let verdict = Verdict::from_byte(entry[VERDICT_AT]);
        Some(Self { index, writer, sequence, accepted_ns, delivered_ns, route, topic, verdict })
    }
}

/// The deliveries of a queue, as they were when this was made.
pub struct Deliveries(pub Journal);

impl Deliveries {
    pub fn of(queue: &Queue) -> Result<Self, Error> {
        queue.journal().map(Self)
    }

    pub fn indexes(&self) -> Range<u64> {
        self.0.indexes()
    }

    /// The entries from `index` on, some at a time. A damaged one is `None`.
    pub fn batches_from(&self, index: u64) -> impl Iterator<Item = Result<Vec<Option<Delivery>>, Error>> {
        let mut next = index.max(self.indexes().start);
        std::iter::from_fn(move || {
            if next >= self.indexes().end {
                return None;
            }
            let batch = self.read(next, BATCH);
            next = match &batch {
                Ok(entries) => next + entries.len() as u64,
                // An error is the last item.
                Err(_) => self.indexes().end,
            };
            Some(batch)
        })
    }

    /// The same entries one by one, without the damaged ones.
    pub fn for_each_from(&self, index: u64, mut visit: impl FnMut(&Delivery)) -> Result<(), Error> {
        for batch in self.batches_from(index) {
            for delivery in batch?.iter().flatten() {
                visit(delivery);
            }
        }
        Ok(())
    }

    pub fn get(&self, index: u64) -> Result<Option<Delivery>, Error> {
        Ok(self.read(index, 1)?.pop().flatten())
    }

    fn read(&self, index: u64, count: u64) -> Result<Vec<Option<Delivery>>, Error> {
        let bytes = self.0.read(index, count)?;
        let (entries, _) = bytes.as_chunks();
        Ok(entries.iter().zip(index..).map(|(entry, index)| Delivery::decode(index, entry)).collect())
    }

    /// An index before which every event was delivered before `time_ns`, and so accepted before it too.
    pub fn index_at(&self, time_ns: u64) -> Result<u64, Error> {
        let Range { mut start, mut end } = self.indexes();
        while start < end {
            let middle = start + (end - start) / 2;
            match self.get(middle)? {
                Some(delivery) if delivery.delivered_ns < time_ns => start = middle + 1,
                _ => end = middle,
            }
        }
        Ok(start)
    }

    pub fn set_verdict(&self, delivery: &Delivery, verdict: Verdict) -> Result<(), Error> {
        if delivery.verdict == verdict {
            return Ok(());
        }
        self.0.set_byte(delivery.index, VERDICT_AT, verdict as u8)
    }
}

/// Calls `visit` with each of these deliveries whose record is still on disk, in the order of acceptance.
pub fn for_each_record<E: From<Error>>(
    queue: &Queue,
    deliveries: &[Delivery],
    mut visit: impl FnMut(&Delivery, &Record) -> Result<(), E>,
) -> Result<(), E> {
    let mut wanted: HashMap<_, _> = deliveries.iter().map(|delivery| (delivery.event_id(), delivery)).collect();
    let Some(latest_ns) = deliveries.iter().map(|delivery| delivery.accepted_ns).max() else { return Ok(()) };
    for entry in queue.history_of(&sequences_by_writer(wanted.keys().copied()))? {
        // A file that cannot be read is as good as evicted.
        let Ok(Entry::Record(record)) = entry else { continue };
        match wanted.remove(&EventId::of(&record)) {
            Some(delivery) => visit(delivery, &record)?,
            None if record.time_ns > latest_ns => break,
            None => {}
        }
        if wanted.is_empty() {
            break;
        }
    }
    Ok(())
}

/// For each writer, the shortest range that has all its sequences.
pub fn sequences_by_writer(events: impl Iterator<Item = EventId>) -> BTreeMap<u64, Range<u64>> {
    let mut ranges = BTreeMap::new();
    for EventId { writer, sequence } in events {
        let range = ranges.entry(writer).or_insert(sequence..sequence);
        range.start = range.start.min(sequence);
        range.end = range.end.max(sequence.saturating_add(1));
    }
    ranges
}
