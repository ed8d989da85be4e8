//! How far Atlas's consumer has come, from its group's committed offsets and from `admin/metrics`.
//!
//! The offsets are cheap, but up to Atlas 2.5 they stay put in front of a discarded message that is the topic's last. The
//! metrics pass that too, but cost the server hundreds of queries.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::group::{Group, Offsets};
use super::metrics::MILLISECOND_NS;
use super::{Catalog, Metrics};
use crate::config::{Values, keys};
use crate::queue::{Delivery, RecordPlace, Route};
use crate::transport::Destination;
use crate::{Error, ErrorKind};

/// Between two readings of the metrics, there is a pause of up to so many times what the last one took. The factor grows
/// by one with each reading, since a server's first answer is slow, and a short wait should not pay for that.
const MAX_METRICS_PAUSE_FACTOR: u32 = 10;
const MAX_METRICS_PAUSE: Duration = Duration::from_secs(60);
/// How far behind ours the server's clock is taken to be, if it cannot be read.
const ASSUMED_SKEW_MS: i64 = -300_000;

/// Whether Atlas has handled an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handled {
    Yes,
    Maybe,
    No,
}

pub struct ConsumerProgress {
    group: Group,
    /// By topic, for this pass; `None` where they cannot be read.
    applied: HashMap<String, Option<Offsets>>,
    /// The same, as earlier passes found them.
    last_applied: HashMap<String, Option<Offsets>>,
    /// By topic and partition, for this pass: the offset after its last record.
    ends: HashMap<(String, i32), Option<i64>>,
    metrics: Option<Metrics>,
    has_asked_for_metrics: bool,
    next_metrics: Instant,
    metrics_pause_factor: u32,
}

impl ConsumerProgress {
    pub fn new(values: &Values, destination: Option<&Destination>) -> Self {
        Self {
            group: Group::new(values.text(keys::ATLAS_GROUP), destination),
            applied: HashMap::new(),
            last_applied: HashMap::new(),
            ends: HashMap::new(),
            metrics: None,
            has_asked_for_metrics: false,
            next_metrics: Instant::now(),
            metrics_pause_factor: 0,
        }
    }

    /// What is asked from now on is read afresh, once.
    pub fn start_pass(&mut self) {
        self.last_applied.extend(self.applied.drain());
        self.ends.clear();
        self.has_asked_for_metrics = false;
    }

    /// Whether Atlas has handled it. A caller that will ask again in a moment `is_patient`, which
    /// spares the metrics while the offsets move.
    pub fn handled(
        &mut self,
        catalog: &mut Catalog,
        topic: Option<&str>,
        delivery: &Delivery,
        is_patient: bool,
    ) -> Result<Handled, Error> {
        let passed = match (delivery.route, topic) {
            (Route::EntityApi, _) => Some(true),
            (Route::Kafka(place), Some(topic)) => {
                self.has_passed(catalog, topic, place, delivery.delivered_ns, is_patient)?
            }
            _ => None,
        };
        if let Some(has_passed) = passed {
            return Ok(if has_passed { Handled::Yes } else { Handled::No });
        }
        let may_have = self.metrics(catalog)?.is_none_or(|metrics| metrics.may_have_worked_since(delivery.accepted_ns));
        Ok(if may_have { Handled::Maybe } else { Handled::No })
    }

    /// The last record of each of the topic's partitions. There are none unless events go to Kafka.
    pub fn last_records(&mut self, topic: &str) -> Result<Vec<RecordPlace>, Error> {
        self.group.last_records(topic).map_err(|why| Error::io(format!("cannot read the topic {topic}: {why}")))
    }

    /// Whether the consumer has surely not finished one of these records, of any sender.
    pub fn is_behind(&mut self, catalog: &mut Catalog, topic: &str, records: &[RecordPlace]) -> Result<bool, Error> {
        self.start_pass();
        for place in records {
            if self.has_passed(catalog, topic, *place, 0, true)? == Some(false) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the consumer has surely applied all that is on the topic.
    pub fn has_consumed(&mut self, catalog: &mut Catalog, topic: &str) -> Result<bool, Error> {
        let applied = self.group.applied(topic);
        self.applied.insert(topic.into(), applied.clone());
        let offsets = applied.unwrap_or_default();
        if offsets.is_empty() {
            return Ok(false);
        }
        for (partition, applied) in offsets {
            if self.group.end(topic, partition) != Some(applied.unwrap_or(0)) {
                return Ok(false);
            }
        }
        // Only the metrics show whether Atlas copies messages to further topics.
        self.metrics(catalog)?;
        Ok(!self.loses_track_of_copies())
    }

    /// Whether the consumer is past this record, or `None` if nothing tells.
    fn has_passed(
        &mut self,
        catalog: &mut Catalog,
        topic: &str,
        RecordPlace { partition, offset }: RecordPlace,
        delivered_ns: u64,
        is_patient: bool,
    ) -> Result<Option<bool>, Error> {
        if !self.applied.contains_key(topic) {
            self.applied.insert(topic.into(), self.group.applied(topic));
        }
        let applied = self.applied.get(topic).and_then(Option::as_ref);
        let by_group = applied.map(|offsets| offsets.get(&partition).copied().flatten() > Some(offset));
        let is_moving = applied.is_some() && self.applied.get(topic) != self.last_applied.get(topic);
        if by_group == Some(true) || (is_patient && is_moving) {
            return Ok(by_group);
        }
        if by_group.is_some() {
            let end = self.ends.entry((topic.into(), partition)).or_insert_with(|| self.group.end(topic, partition));
            // The topic was made again since, as at each start of the reference server, so its offsets say nothing.
            if end.is_some_and(|end| end <= offset) {
                return Ok(None);
            }
            // Such a server commits a discarded message too.
            if self.metrics.as_ref().is_some_and(Metrics::may_finish_out_of_order) {
                return Ok(by_group);
            }
        }
        let metrics = self.metrics(catalog)?;
        let by_metrics = metrics.and_then(|metrics| metrics.has_finished(topic, partition, offset, delivered_ns));
        Ok(by_metrics.or(by_group))
    }

    /// For a delivery with no offset: whether the consumer has worked since, and has then been idle for longer than any
    /// message takes.
    pub fn has_gone_idle(&self, delivery: &Delivery, largest_event_bytes: usize) -> bool {
        self.metrics
            .as_ref()
            .is_some_and(|metrics| metrics.has_gone_idle_since(delivery.delivered_ns, largest_event_bytes))
    }

    /// A time on the server's clock that is no later than this one of ours.
    pub fn server_ms(&mut self, catalog: &mut Catalog, time_ns: u64) -> Result<i64, Error> {
        if self.metrics.is_none() {
            self.metrics(catalog)?;
        }
        let assumed = (time_ns / MILLISECOND_NS) as i64 + ASSUMED_SKEW_MS;
        Ok(self.metrics.as_ref().map_or(assumed, |metrics| metrics.server_ms(time_ns)))
    }

    /// Whether offsets show only that Atlas has copied a message to further topics, which cannot be seen.
    pub fn loses_track_of_copies(&self) -> bool {
        let has_offsets = self.applied.values().chain(self.last_applied.values()).any(Option::is_some);
        has_offsets && !self.group.follows_copies() && self.metrics.as_ref().is_some_and(Metrics::routes_messages)
    }

    /// Reads the metrics if that is due, and gives the last that could be read.
    fn metrics(&mut self, catalog: &mut Catalog) -> Result<Option<&Metrics>, Error> {
        let start = Instant::now();
        if !self.has_asked_for_metrics && start >= self.next_metrics {
            let answer = catalog.call(atlas_client::Client::metrics);
            self.next_metrics = Instant::now() + (start.elapsed() * self.metrics_pause_factor).min(MAX_METRICS_PAUSE);
            self.metrics_pause_factor = (self.metrics_pause_factor + 1).min(MAX_METRICS_PAUSE_FACTOR);
            match answer {
                Ok(reply) => {
                    if let Some(metrics) = reply.ok().and_then(|reply| Metrics::read(&reply)) {
                        self.metrics = Some(metrics);
                    }
                }
                // While Atlas is down, events are waiting, which is no failure.
                Err(error) if error.kind() == ErrorKind::Io => {}
                Err(error) => return Err(error),
            }
        }
        self.has_asked_for_metrics = true;
        Ok(self.metrics.as_ref())
    }
}
