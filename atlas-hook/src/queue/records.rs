//! Events and dead letters, as the payloads of spool records. `docs/format.md` has the layout.

use atlas_model::Event;
use atlas_model::envelope::Stamp;
use atlas_spool::{Batch, Record};

// The flags of a stored event.
const SPOOLED: u8 = 1;
const COPY: u8 = 2;

/// The time, the pause, the flags, and the lengths of the topic and the source.
const FIXED_BYTES: usize = 15;
const MILLISECOND_NS: u64 = 1_000_000;

/// An event with all that is needed to send it, so that any process can.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StoredEvent<'a> {
    /// The topic that it is for.
    pub topic: &'a str,
    /// Its sender's name, or nothing.
    pub source: &'a str,
    /// `msgCreationTime`; 0 for the time of acceptance.
    pub created_ms: i64,
    /// Whether it had waited somewhere else before it was accepted here.
    pub spooled: bool,
    /// Whether it is a copy of an archived event, which stands for it when the archive is sent again.
    pub is_copy: bool,
    /// Seconds to wait after an outage before sending it.
    pub pause_secs: u32,
    /// The bare notification.
    pub json: &'a [u8],
}

impl<'a> StoredEvent<'a> {
    /// The longest topic or source.
    pub const MAX_NAME_BYTES: usize = 255;

    /// A copy of this template with `event` in it. The time and source of the event's own envelope are kept.
    pub fn with_event(&self, event: &'a Event<'_>) -> Self {
        let stamp = event.stamp();
        let own_source = stamp.source.as_deref().filter(|source| source.len() <= Self::MAX_NAME_BYTES);
        Self {
            source: own_source.unwrap_or(self.source),
            created_ms: if stamp.created_ms == 0 { self.created_ms } else { stamp.created_ms },
            spooled: self.spooled || stamp.spooled,
            json: event.json().as_bytes(),
            ..*self
        }
    }

    /// Adds it to a batch.
    pub fn push_to(&self, batch: &mut Batch) {
        self.push_after(&[], batch);
    }

    fn push_after(&self, prefix: &[u8], batch: &mut Batch) {
        let spooled_flag = if self.spooled { SPOOLED } else { 0 };
        let copy_flag = if self.is_copy { COPY } else { 0 };
        let mut fixed = [0; FIXED_BYTES];
        fixed[..8].copy_from_slice(&self.created_ms.to_le_bytes());
        fixed[8..12].copy_from_slice(&self.pause_secs.to_le_bytes());
        fixed[12] = spooled_flag | copy_flag;
        fixed[13] = self.topic.len() as u8;
        fixed[14] = self.source.len() as u8;
        batch.push(&[prefix, &fixed, self.topic.as_bytes(), self.source.as_bytes(), self.json]);
    }

    /// The event in a record, with its time filled in; `None` if the hook did not write it.
    pub fn read(record: &'a Record) -> Option<Self> {
        Self::decode(&record.payload, record.time_ns)
    }

    fn decode(payload: &'a [u8], time_ns: u64) -> Option<Self> {
        let (created_ms, rest) = payload.split_first_chunk()?;
        let (pause_secs, rest) = rest.split_first_chunk()?;
        let (&[flags, topic_bytes, source_bytes], rest) = rest.split_first_chunk()?;
        let (topic, rest) = rest.split_at_checked(topic_bytes.into())?;
        let (source, json) = rest.split_at_checked(source_bytes.into())?;
        let created_ms = match i64::from_le_bytes(*created_ms) {
            0 => (time_ns / MILLISECOND_NS) as i64,
            stored_ms => stored_ms,
        };
        Some(Self {
            topic: str::from_utf8(topic).ok()?,
            source: str::from_utf8(source).ok()?,
            created_ms,
            spooled: flags & SPOOLED != 0,
            is_copy: flags & COPY != 0,
            pause_secs: u32::from_le_bytes(*pause_secs),
            json,
        })
    }

    /// What its envelope says.
    pub fn stamp(&self) -> Stamp {
        let source = if self.source.is_empty() { None } else { Some(self.source.into()) };
        Stamp::new(self.created_ms, self.spooled, source)
    }
}

/// An event that was refused for good, or a line that was no event, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetter<'a> {
    /// Why it cannot be delivered.
    pub reason: &'a str,
    /// The id of the writer that accepted it, or 0 if none did.
    pub writer: u64,
    /// Its `json` is whatever bytes there were.
    pub event: StoredEvent<'a>,
}

impl<'a> DeadLetter<'a> {
    /// Adds it to a batch.
    pub fn push_to(&self, batch: &mut Batch) {
        let writer = self.writer.to_le_bytes();
        let reason_bytes = (self.reason.len() as u32).to_le_bytes();
        let prefix = [&writer[..], &reason_bytes, self.reason.as_bytes()].concat();
        self.event.push_after(&prefix, batch);
    }

    /// The dead letter in a record of the dead letters' queue.
    pub fn read(record: &'a Record) -> Option<Self> {
        let (writer, rest) = record.payload.split_first_chunk()?;
        let (reason_bytes, rest) = rest.split_first_chunk()?;
        let (reason, event) = rest.split_at_checked(u32::from_le_bytes(*reason_bytes) as usize)?;
        Some(Self {
            writer: u64::from_le_bytes(*writer),
            reason: str::from_utf8(reason).ok()?,
            event: StoredEvent::decode(event, record.time_ns)?,
        })
    }
}
