//! The first stage: the entries that have been read from the queue, and wait for their turn.

use std::collections::VecDeque;
use std::sync::Arc;

use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Footprint;
use atlas_spool::{Consumer, Entry, Error, Queue, Record};

use super::step::Stop;
use crate::config::keys;
use crate::queue::{Lease, Redirects, StoredEvent};
use crate::settings::ShipSettings;
use crate::transport::Failure;

/// How much is read at once, and so how much is sent between two polls for acknowledgements.
const READ_BYTES: usize = 256 << 10;

pub struct ReadAhead {
    queue: Queue,
    entries: VecDeque<Entry>,
    redirects: Arc<Redirects>,
    /// The first entry's footprint, kept while that entry waits for a fence.
    first_footprint: Option<Footprint>,
}

impl ReadAhead {
    pub fn new(queue: &Queue) -> Self {
        Self { queue: queue.clone(), entries: VecDeque::new(), redirects: Arc::default(), first_footprint: None }
    }

    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    pub fn read_more(&mut self, consumer: &mut Consumer) -> Result<(), Error> {
        self.entries.extend(consumer.read(READ_BYTES)?);
        Ok(())
    }

    pub fn remove_first(&mut self, count: usize) {
        self.entries.drain(..count.min(self.entries.len()));
        self.first_footprint = None;
    }

    pub fn clear(&mut self) {
        self.remove_first(usize::MAX);
    }

    /// As of the last `read_redirects`.
    pub fn redirects(&self) -> Arc<Redirects> {
        self.redirects.clone()
    }

    pub fn read_redirects(&mut self) -> Result<(), Failure> {
        self.redirects = Arc::new(Redirects::read(&self.queue)?);
        Ok(())
    }

    pub fn require_lease(&self, record: &Record, event: &StoredEvent<'_>) -> Result<(), Stop> {
        if Lease::has_ended_for(&self.queue, record, event)? { Err(Stop::Expired) } else { Ok(()) }
    }

    /// `json` is the first entry's.
    pub fn first_footprint(&mut self, json: &Parsed<'_>) -> &Footprint {
        self.first_footprint.get_or_insert_with(|| Footprint::of(json))
    }
}

/// The event in a record, with the topic that it goes to.
pub fn event_in<'r>(
    record: &'r Record,
    redirects: &'r Redirects,
    settings: &ShipSettings,
) -> Result<StoredEvent<'r>, Stop> {
    let event = StoredEvent::read(record).ok_or_else(|| Stop::DeadLetter("the record holds no event".into()))?;
    let topic = redirects.apply(event.topic);
    if let Some(allowed) = &settings.allowed_topics
        && !allowed.iter().any(|name| name == topic)
    {
        return Err(Stop::DeadLetter(format!("its topic {topic:?} is not in {}", keys::ALLOWED_TOPICS)));
    }
    Ok(StoredEvent { topic, ..event })
}
