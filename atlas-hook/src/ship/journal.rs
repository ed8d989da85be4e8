//! Noting in the queue's journal when and where each event was delivered. Delivery matters more, so errors are ignored:
//! an event without an entry cannot be confirmed, and that is all.

use std::time::{Duration, Instant};

use atlas_spool::{Clock, Error, Queue, Span, SystemClock};

use crate::queue::{Deliveries, Delivery, Route, Verdict, topic_checksum};

/// Trimming the journal has to list the archive, so it is not done often.
const MIN_TRIM_GAP: Duration = Duration::from_secs(10);

pub struct JournalWriter {
    queue: Queue,
    /// Opened by the first write.
    deliveries: Option<Deliveries>,
    unwritten: Vec<u8>,
    /// Worked out for the first entry after `note_time_and_topic`.
    stamp: Option<Stamp>,
    topic: String,
    last_trim: Option<Instant>,
}

/// What the entries that are confirmed together have in common.
#[derive(Clone, Copy)]
struct Stamp {
    delivered_ns: u64,
    topic_checksum: u32,
}

impl JournalWriter {
    pub fn new(queue: &Queue) -> Self {
        Self {
            queue: queue.clone(),
            deliveries: None,
            unwritten: Vec::new(),
            stamp: None,
            topic: String::new(),
            last_trim: None,
        }
    }

    pub fn note_time_and_topic(&mut self, topic: &str) {
        self.stamp = None;
        topic.clone_into(&mut self.topic);
    }

    pub fn add(&mut self, span: Span, accepted_ns: u64, route: Route) -> Delivery {
        let stamp = *self.stamp.get_or_insert_with(|| Stamp {
            delivered_ns: SystemClock.now_ns(),
            topic_checksum: topic_checksum(&self.topic),
        });
        let delivery = Delivery {
            index: 0,
            writer: span.writer.into(),
            sequence: span.start,
            accepted_ns,
            delivered_ns: stamp.delivered_ns,
            route,
            topic: stamp.topic_checksum,
            verdict: Verdict::Waiting,
        };
        self.unwritten.extend(delivery.encode());
        delivery
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn write(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        if self.append().is_err() {
            // The next write opens the journal again.
            self.deliveries = None;
        }
        self.unwritten.clear();
    }

    fn append(&mut self) -> Result<(), Error> {
        let deliveries = match &mut self.deliveries {
            Some(deliveries) => deliveries,
            None => self.deliveries.insert(Deliveries::of(&self.queue)?),
        };
        let has_new_file = deliveries.0.append(&self.unwritten)?;
        if has_new_file && self.last_trim.is_none_or(|last| last.elapsed() >= MIN_TRIM_GAP) {
            self.last_trim = Some(Instant::now());
            let history_start_ns = self.queue.history_start_ns()?.unwrap_or(u64::MAX);
            let first_needed = deliveries.index_at(history_start_ns)?;
            deliveries.0.remove_before(first_needed)?;
        }
        Ok(())
    }
}
