//! What was imported, so that nothing is imported twice, even after a crash halfway.
//!
//! The ledger is a queue inside the queue. Before a batch is appended, an *intent* with its events'
//! keys is synced there, and after the batch is synced, a *done*. An intent without its done is
//! settled by looking for the batch.

use std::collections::{BTreeMap, HashMap, HashSet};

use atlas_model::Event;
use atlas_spool::{Batch, Consumer, Entry, Queue, Writer, WriterId};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::queue::StoredEvent;

const INTENT: u8 = 1;
const DONE: u8 = 2;
/// A writer's id in hexadecimal, and the batch's first sequence.
const PLACE_BYTES: usize = 24;
const BATCH_BYTES: u64 = 4 << 20;

pub(crate) type EventKey = [u8; 16];
/// The keys of each batch's events, by the batch's place.
type Intents = BTreeMap<Vec<u8>, Vec<u8>>;

pub(crate) struct Ledger {
    known: HashSet<EventKey>,
    /// How often each event has come up in this run. Two that are alike are still two.
    repeats: HashMap<EventKey, u64>,
    events: Writer,
    entries: Writer,
    batch: Batch,
    batch_keys: Vec<u8>,
    _lock: Consumer,
}

impl Ledger {
    pub(crate) fn open(queue: &Queue) -> Result<Self, Error> {
        let events = queue.writer()?;
        let own = queue.inner("imported");
        let entries = own.writer()?;
        let _lock = own.try_consume()?.ok_or_else(|| Error::io("another import into this queue is running"))?;
        let mut ledger = Self {
            known: HashSet::new(),
            repeats: HashMap::new(),
            events,
            entries,
            batch: Batch::default(),
            batch_keys: Vec::new(),
            _lock,
        };
        let open_intents = ledger.replay(&own)?;
        if !open_intents.is_empty() {
            ledger.settle(open_intents, queue)?;
        }
        Ok(ledger)
    }

    /// Remembers the batches that are done, and gives the intents of the others.
    fn replay(&mut self, own: &Queue) -> Result<Intents, Error> {
        let mut intents = Intents::new();
        for entry in own.pending()? {
            let Entry::Record(record) = entry? else { continue };
            match record.payload.split_at_checked(1 + PLACE_BYTES) {
                Some(([INTENT, place @ ..], keys)) => {
                    intents.insert(place.to_vec(), keys.to_vec());
                }
                Some(([DONE, place @ ..], _)) => {
                    let keys = intents.remove(place).unwrap_or_default();
                    self.remember(keys);
                }
                _ => {}
            }
        }
        Ok(intents)
    }

    /// Marks each intent as done whose batch has reached the queue.
    fn settle(&mut self, mut intents: Intents, queue: &Queue) -> Result<(), Error> {
        for entry in queue.history()? {
            let span = entry?.span();
            if let Some((place, keys)) = intents.remove_entry(&place(span.writer, span.start)) {
                self.remember(keys);
                self.write(&[&[DONE], &place])?;
            }
        }
        Ok(())
    }

    pub(crate) fn key_of(&mut self, event: &Event<'_>) -> EventKey {
        let content = key(&[&event.stamp().created_ms.to_le_bytes(), event.json().as_bytes()]);
        let repeats = self.repeats.entry(content).or_default();
        *repeats += 1;
        key(&[&content, &repeats.to_le_bytes()])
    }

    pub(crate) fn has(&self, key: &EventKey) -> bool {
        self.known.contains(key)
    }

    /// It is accepted by the next [`commit`](Self::commit) at the latest.
    pub(crate) fn add(&mut self, key: EventKey, event: &StoredEvent<'_>) -> Result<(), Error> {
        event.push_to(&mut self.batch);
        self.batch_keys.extend(key);
        if self.batch.payload_bytes() >= BATCH_BYTES {
            self.commit()?;
        }
        Ok(())
    }

    pub(crate) fn commit(&mut self) -> Result<(), Error> {
        let batch = std::mem::take(&mut self.batch);
        let keys = std::mem::take(&mut self.batch_keys);
        if batch.records() > 0 {
            let place = place(self.events.id(), self.events.next_sequence());
            self.write(&[&[INTENT], &place, &keys])?;
            self.events.append(batch)?;
            self.events.maintain()?;
            self.write(&[&[DONE], &place])?;
        }
        Ok(())
    }

    fn write(&self, parts: &[&[u8]]) -> Result<(), Error> {
        let mut entry = Batch::default();
        entry.push(parts);
        self.entries.append(entry)?;
        Ok(())
    }

    fn remember(&mut self, keys: Vec<u8>) {
        self.known.extend(keys.as_chunks().0);
    }
}

fn place(writer: WriterId, sequence: u64) -> Vec<u8> {
    [writer.to_string().as_bytes(), &sequence.to_le_bytes()].concat()
}

fn key(parts: &[&[u8]]) -> EventKey {
    let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    std::array::from_fn(|index| digest[index])
}
