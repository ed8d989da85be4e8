//! The server as a client of its broker: reading the hook topic, and publishing changes.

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
/// Counted for each record of a batch, so that empty records fill it too.
const RECORD_OVERHEAD_BYTES: usize = 100;
/// How often a broker other than the embedded one is asked for new partitions.
const ASSIGN_INTERVAL: Duration = Duration::from_secs(5);
const WATERMARK_RETRY_DELAY: Duration = Duration::from_millis(5);
const STORE_RETRY_DELAY: Duration = Duration::from_secs(1);
const RECEIPT_POLL_INTERVAL: Duration = Duration::from_millis(2);
const IDLE_WAIT: Duration = Duration::from_secs(60);
/// A longer change is compressed or split.
const MAX_RECORD_BYTES: usize = 1_000_000;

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
struct Receipts {
    acknowledged: AtomicUsize,
    failed: AtomicUsize,
}

/// A row of the outbox.
struct Change {
    id: i64,
    json: String,
}

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let count = if result.is_ok() { &self.acknowledged } else { &self.failed };
        count.fetch_add(1, SeqCst);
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
        Ok(Self {
            progress: Progress::default(),
            consumer: config.create()?,
            producer,
            is_embedded,
            stored: Mutex::default(),
            has_dropped_changes: AtomicBool::new(false),
        })
    }

    /// Whether all that the hook topic has now is in the inbox, or gets there in a moment.
    pub fn has_stored_all(&self, store: &Store) -> bool {
        let start = Instant::now();
        let Some(ends) = self.end_offsets(&store.settings.hook_topic) else {
            store.sleep(WATERMARK_RETRY_DELAY);
            return false;
        };
        let mut seen_commits = 0;
        loop {
            if ends.iter().all(|(partition, end)| self.stored.lock().get(partition) >= Some(end)) {
                return true;
            }
            if start.elapsed() > TIMEOUT || !store.wait(&mut seen_commits, POLL_INTERVAL) {
                return false;
            }
        }
    }

    /// `None` if no partition is assigned yet, or if the broker does not answer.
    fn end_offsets(&self, topic: &str) -> Option<Offsets> {
        let mut offsets = self.stored.lock().clone();
        if offsets.is_empty() {
            return None;
        }
        for (partition, offset) in &mut offsets {
            let (_, end) = self.producer.client().fetch_watermarks(topic, *partition, TIMEOUT).ok()?;
            *offset = end;
        }
        Some(offsets)
    }

    /// Moves records to the inbox until the store stops.
    pub fn consume(&self, store: &Store) {
        let mut cluster = None;
        let mut assigned_at = Instant::now();
        let mut committed = Offsets::new();
        while store.is_running() {
            // On another broker, the group may be a real Atlas's.
            let applied = self.progress.applied();
            if self.is_embedded && applied != committed && self.commit(&store.settings.hook_topic, &applied).is_ok() {
                committed = applied;
            }
            if cluster.is_none() || (!self.is_embedded && assigned_at.elapsed() > ASSIGN_INTERVAL) {
                cluster = self.assign(store).or(cluster);
                assigned_at = Instant::now();
            }
            let records = self.poll_batch();
            if records.is_empty() {
                continue;
            }
            while store.is_running()
                && let Err(fault) = self.store(store, cluster.as_deref(), &records)
            {
                tracing::error!("hook messages cannot be stored, and wait: {fault}");
                store.sleep(STORE_RETRY_DELAY);
            }
        }
    }

    /// Waits only for the first record.
    fn poll_batch(&self) -> Vec<OwnedMessage> {
        let mut records = Vec::new();
        let mut bytes = 0;
        while bytes <= BATCH_BYTES {
            let timeout = if records.is_empty() { POLL_INTERVAL } else { Duration::ZERO };
            let Some(Ok(record)) = self.consumer.poll(timeout) else { break };
            bytes += record.payload_len() + RECORD_OVERHEAD_BYTES;
            records.push(record.detach());
        }
        records
    }

    fn commit(&self, topic: &str, offsets: &Offsets) -> KafkaResult<()> {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(topic, *partition, Offset::Offset(*offset))?;
        }
        self.consumer.commit(&list, CommitMode::Async)
    }

    /// Starts on the partitions that are new. Returns the cluster's id, under which offsets are kept.
    fn assign(&self, store: &Store) -> Option<String> {
        let topic = &store.settings.hook_topic;
        let metadata = self.consumer.fetch_metadata(Some(topic), TIMEOUT).ok()?;
        let partitions = metadata.topics().first()?.partitions();
        let cluster = self.consumer.client().fetch_cluster_id(TIMEOUT)?;
        let mut new = TopicPartitionList::new();
        let mut starts = Offsets::new();
        for partition in partitions.iter().map(|partition| partition.id()) {
            if self.stored.lock().contains_key(&partition) {
                continue;
            }
            let (oldest, end) = self.consumer.fetch_watermarks(topic, partition, TIMEOUT).ok()?;
            let saved = store.run("", |tx| tx.meta(&offset_key(&cluster, topic, partition))).ok()?;
            // An offset past the end is of an earlier topic of this name.
            let start = saved.filter(|saved| *saved <= end).unwrap_or(oldest);
            new.add_partition_offset(topic, partition, Offset::Offset(start)).ok()?;
            starts.insert(partition, start);
        }
        if !starts.is_empty() {
            let last_row = store.run("", |tx| tx.last_inbox_row()).ok()?;
            self.progress.mark(last_row, starts.clone());
            self.consumer.incremental_assign(&new).ok()?;
            self.stored.lock().extend(starts);
        }
        (!partitions.is_empty()).then_some(cluster)
    }

    fn store(&self, store: &Store, cluster: Option<&str>, records: &[OwnedMessage]) -> Result<()> {
        let topic = &store.settings.hook_topic;
        let mut next = self.stored.lock().clone();
        let mut gaps = Vec::new();
        for record in records {
            let expected = next.insert(record.partition(), record.offset() + 1).unwrap_or(0);
            // Offsets also jump over a transaction's markers, so a jump alone is no loss.
            if record.offset() > expected
                && let Ok((oldest, _)) = self.consumer.fetch_watermarks(topic, record.partition(), TIMEOUT)
                && oldest > expected
            {
                gaps.push(record.offset() - expected);
            }
        }
        let last_row = store.run("", |tx| {
            for count in gaps {
                let reason =
                    format!("{count} records of {topic} are lost: the broker dropped them before they were read");
                tx.add_failure(&reason, "", false)?;
            }
            for record in records {
                tx.add_to_inbox(record.payload().unwrap_or_default())?;
            }
            // The embedded broker starts empty each time, so its offsets are not worth keeping.
            if !self.is_embedded {
                for (partition, offset) in &next {
                    tx.set_meta(&offset_key(cluster.unwrap_or_default(), topic, *partition), *offset)?;
                }
            }
            tx.last_inbox_row()
        })?;
        self.progress.mark(last_row, next.clone());
        self.stored.lock().extend(next);
        store.wake();
        Ok(())
    }

    /// Sends the outbox until the store stops.
    pub fn publish(&self, store: &Store) {
        let mut seen_commits = 0;
        loop {
            let changes = oldest_changes(store).unwrap_or_default();
            if let Some(last) = changes.last() {
                let is_sent = self.send(store, &changes);
                if !is_sent || remove_changes(store, last.id).is_err() {
                    store.sleep(TIMEOUT);
                }
            } else {
                store.wait(&mut seen_commits, IDLE_WAIT);
            }
            if !store.is_running() {
                return;
            }
        }
    }

    /// Says whether the broker acknowledged them all.
    fn send(&self, store: &Store, changes: &[Change]) -> bool {
        let topic = &store.settings.entities_topic;
        let Receipts { acknowledged, failed } = &**self.producer.context();
        acknowledged.store(0, SeqCst);
        failed.store(0, SeqCst);
        let mut sent = 0;
        for Change { id, json } in changes {
            let stamp = Stamp::new(now_ms(), false, None);
            let message_id = || format!("{}_{id}", now_ms());
            let parts = Encoder::new(MAX_RECORD_BYTES, true).encode(json.as_bytes(), &stamp, message_id);
            for part in parts.into_iter().flatten() {
                sent += 1;
                if self.producer.send(BaseRecord::to(topic).key("atlas").payload(&part)).is_err() {
                    failed.fetch_add(1, SeqCst);
                }
            }
        }
        while acknowledged.load(SeqCst) + failed.load(SeqCst) < sent && store.is_running() {
            self.producer.poll(RECEIPT_POLL_INTERVAL);
        }
        if self.is_embedded {
            self.warn_once_of_dropped_changes(topic);
        }
        acknowledged.load(SeqCst) == sent
    }

    fn warn_once_of_dropped_changes(&self, topic: &str) {
        if !self.has_dropped_changes.load(SeqCst)
            && let Ok((oldest, _)) = self.producer.client().fetch_watermarks(topic, 0, TIMEOUT)
            && oldest > 0
        {
            self.has_dropped_changes.store(true, SeqCst);
            tracing::warn!(
                "the embedded broker keeps only 5 MiB of {topic}; a subscriber that is further behind misses changes"
            );
        }
    }
}

fn oldest_changes(store: &Store) -> Result<Vec<Change>> {
    let sql = "SELECT id, json FROM outbox ORDER BY id LIMIT 1000";
    store.run("", |tx| tx.rows(sql, [], |row| Ok(Change { id: row.get(0)?, json: row.get(1)? })))
}

fn remove_changes(store: &Store, last_id: i64) -> Result<()> {
    store.run("", |tx| tx.execute("DELETE FROM outbox WHERE id <= ?", [last_id])).map(drop)
}

fn offset_key(cluster: &str, topic: &str, partition: i32) -> String {
    format!("offset {cluster} {topic} {partition}")
}
