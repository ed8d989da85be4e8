//! The server as a client of its broker: reading the hook topic, and publishing changes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use atlas_model::envelope::{Encoder, Stamp};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::progress::{Offsets, Progress};
use crate::fault::Result;
use crate::store::{Store, now_ms};

pub const CLIENT_ID: &str = "atlas-reference-server";
/// No wait is longer, so that a stop is noticed soon.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_millis(500);
const BATCH_BYTES: usize = 4 << 20;

pub struct Connection {
    pub progress: Progress,
    consumer: BaseConsumer,
    producer: BaseProducer<Receipts>,
    is_embedded: bool,
    /// By partition, the first offset that is not in the inbox. Empty until the topic is found.
    stored: Mutex<Offsets>,
    has_dropped_changes: AtomicBool,
}

/// How many records were acknowledged, and how many failed.
#[derive(Default)]
struct Receipts([AtomicUsize; 2]);

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.0[usize::from(result.is_err())].fetch_add(1, SeqCst);
    }
}

impl Connection {
    pub fn new(mut config: ClientConfig, is_embedded: bool) -> KafkaResult<Self> {
        config
            .set("client.id", CLIENT_ID)
            .set("log_level", "0")
            .set("reconnect.backoff.ms", "20")
            .set("reconnect.backoff.max.ms", "200");
        config.set("enable.idempotence", "false").set("max.in.flight", "1").set("retry.backoff.ms", "20");
        let producer = config.create_with_context(Receipts::default())?;
        config.set("group.id", "atlas").set("enable.auto.commit", "false").set("auto.offset.reset", "earliest");
        // The mock sits out the whole wait, even if a record comes meanwhile.
        config.set("fetch.wait.max.ms", if is_embedded { "10" } else { "200" }).set("fetch.error.backoff.ms", "20");
        config
            .set("queued.max.messages.kbytes", "4096")
            .set("fetch.queue.backoff.ms", "10")
            .set("allow.auto.create.topics", "true");
        let (stored, has_dropped_changes, progress) = Default::default();
        Ok(Self { consumer: config.create()?, producer, is_embedded, stored, has_dropped_changes, progress })
    }

    /// Whether all that the hook topic has now is in the inbox, or gets there in a moment.
    pub fn has_stored_all(&self, store: &Store) -> bool {
        let (partitions, start, mut seen) = (self.stored.lock().clone(), Instant::now(), 0);
        let end = |partition: &i32| {
            Some((
                *partition,
                self.producer.client().fetch_watermarks(&store.settings.hook_topic, *partition, TIMEOUT).ok()?.1,
            ))
        };
        let Some(ends) = partitions.keys().map(end).collect::<Option<Vec<_>>>().filter(|ends| !ends.is_empty()) else {
            store.sleep(Duration::from_millis(5));
            return false;
        };
        loop {
            if ends.iter().all(|(partition, end)| self.stored.lock().get(partition) >= Some(end)) {
                return true;
            } else if start.elapsed() > TIMEOUT || !store.wait(&mut seen, POLL_INTERVAL) {
                return false;
            }
        }
    }

    /// Moves records to the inbox until the store stops.
    pub fn consume(&self, store: &Store) {
        let (mut cluster, mut looked, mut committed) = (None, Instant::now(), Offsets::new());
        while store.is_running() {
            // On another broker, the group may be a real Atlas's.
            let applied = self.progress.applied();
            if self.is_embedded && applied != committed && self.commit(&store.settings.hook_topic, &applied).is_ok() {
                committed = applied;
            }
            if cluster.is_none() || (!self.is_embedded && looked.elapsed() > Duration::from_secs(5)) {
                cluster = self.assign(store).or(cluster);
                looked = Instant::now();
            }
            let (mut records, mut bytes) = (Vec::new(), 0);
            while let Some(Ok(record)) =
                self.consumer.poll(if records.is_empty() { POLL_INTERVAL } else { Duration::ZERO })
            {
                bytes += record.payload_len() + 100;
                records.push(record.detach());
                if bytes > BATCH_BYTES {
                    break;
                }
            }
            while let Some(Err(fault)) =
                (!records.is_empty() && store.is_running()).then(|| self.store(store, cluster.as_deref(), &records))
            {
                tracing::error!("hook messages cannot be stored, and wait: {fault}");
                store.sleep(Duration::from_secs(1));
            }
        }
    }

    fn commit(&self, topic: &str, offsets: &Offsets) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        offsets.iter().try_for_each(|(partition, offset)| {
            list.add_partition_offset(topic, *partition, Offset::Offset(*offset))
        })?;
        self.consumer.commit(&list, CommitMode::Async)
    }

    /// Starts on the partitions that are new. Returns the cluster's id, under which offsets are kept.
    fn assign(&self, store: &Store) -> Option<String> {
        let (topic, mut new) = (&store.settings.hook_topic, TopicPartitionList::new());
        let metadata = self.consumer.fetch_metadata(Some(topic), TIMEOUT).ok()?;
        let (partitions, cluster) =
            (metadata.topics().first()?.partitions(), self.consumer.client().fetch_cluster_id(TIMEOUT)?);
        let mut starts = BTreeMap::new();
        for partition in
            partitions.iter().map(|partition| partition.id()).filter(|id| !self.stored.lock().contains_key(id))
        {
            let (oldest, end) = self.consumer.fetch_watermarks(topic, partition, TIMEOUT).ok()?;
            let saved = store.run("", |tx| tx.meta(&offset_key(&cluster, topic, partition))).ok()?;
            // An offset past the end is of an earlier topic of this name.
            let start = saved.filter(|saved| *saved <= end).unwrap_or(oldest);
            new.add_partition_offset(topic, partition, Offset::Offset(start)).ok()?;
            starts.insert(partition, start);
        }
        if !starts.is_empty() {
            self.progress.mark(store.run("", |tx| tx.last_inbox_row()).ok()?, starts.clone());
            self.consumer.incremental_assign(&new).ok()?;
            self.stored.lock().extend(starts);
        }
        (!partitions.is_empty()).then_some(cluster)
    }

    fn store(&self, store: &Store, cluster: Option<&str>, records: &[OwnedMessage]) -> Result<()> {
        let (topic, mut next) = (&store.settings.hook_topic, self.stored.lock().clone());
        let mut gaps = Vec::new();
        for record in records {
            let expected = next.insert(record.partition(), record.offset() + 1).unwrap_or(0);
            // Offsets also jump over a transaction's markers.
            let is_dropped = || {
                self.consumer
                    .fetch_watermarks(topic, record.partition(), TIMEOUT)
                    .is_ok_and(|(oldest, _)| oldest > expected)
            };
            gaps.extend((record.offset() > expected && is_dropped()).then(|| record.offset() - expected));
        }
        let last_row = store.run("", |tx| {
            for count in gaps {
                tx.add_failure(
                    &format!("{count} records of {topic} are lost: the broker dropped them before they were read"),
                    "",
                    false,
                )?;
            }
            records.iter().try_for_each(|record| tx.add_to_inbox(record.payload().unwrap_or_default()))?;
            let mut saved = next.iter().filter(|_| !self.is_embedded);
            saved.try_for_each(|(partition, offset)| {
                tx.set_meta(&offset_key(cluster.unwrap_or_default(), topic, *partition), *offset)
            })?;
            tx.last_inbox_row()
        })?;
        self.progress.mark(last_row, next.clone());
        self.stored.lock().extend(next);
        store.wake();
        Ok(())
    }

    /// Sends the outbox until the store stops.
    pub fn publish(&self, store: &Store) {
        let mut seen = 0;
        loop {
            let sql = "SELECT id, json FROM outbox ORDER BY id LIMIT 1000";
            let changes = store
                .run("", |tx| tx.rows(sql, [], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?))))
                .unwrap_or_default();
            let goes_on = match changes.last() {
                None => store.wait(&mut seen, Duration::from_secs(60)),
                Some((last, _)) if self.send(store, &changes) => {
                    store.run("", |tx| tx.execute("DELETE FROM outbox WHERE id <= ?", [last])).is_ok()
                        || store.sleep(TIMEOUT)
                }
                Some(_) => store.sleep(TIMEOUT),
            };
            if !goes_on || !store.is_running() {
                return;
            }
        }
    }

    fn send(&self, store: &Store, changes: &[(i64, String)]) -> bool {
        let (topic, [acknowledged, failed], mut sent) = (&store.settings.entities_topic, &self.producer.context().0, 0);
        [acknowledged, failed].iter().for_each(|count| count.store(0, SeqCst));
        for (id, json) in changes {
            let parts =
                Encoder::new(1_000_000, true)
                    .encode(json.as_bytes(), &Stamp::new(now_ms(), false, None), || format!("{}_{id}", now_ms()));
            for part in parts.into_iter().flatten() {
                sent += 1;
                if self.producer.send(BaseRecord::to(topic).key("atlas").payload(&part)).is_err() {
                    failed.fetch_add(1, SeqCst);
                }
            }
        }
        while acknowledged.load(SeqCst) + failed.load(SeqCst) < sent && store.is_running() {
            self.producer.poll(Duration::from_millis(2));
        }
        let has_dropped =
            || self.producer.client().fetch_watermarks(topic, 0, TIMEOUT).is_ok_and(|(oldest, _)| oldest > 0);
        if self.is_embedded && !self.has_dropped_changes.load(SeqCst) && has_dropped() {
            self.has_dropped_changes.store(true, SeqCst);
            tracing::warn!(
                "the embedded broker keeps only 5 MiB of {topic}; a subscriber that is further behind misses changes"
            );
        }
        acknowledged.load(SeqCst) == sent
    }
}

fn offset_key(cluster: &str, topic: &str, partition: i32) -> String {
    format!("offset {cluster} {topic} {partition}")
}
