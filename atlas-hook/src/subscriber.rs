//! Reading the changes that Atlas publishes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_model::catalog::Change;
use atlas_model::envelope::Decoder;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message};

use crate::config::keys;
use crate::signal::Worker;
use crate::transport::kafka::{KafkaSettings, Renewal};
use crate::{Config, Error, ErrorKind};

const MAX_CHANGE_BYTES: usize = 128 << 20;
/// As in Atlas, a split message that lacks parts for this long is given up on.
const SPLIT_TIMEOUT: Duration = Duration::from_secs(900);

/// Reads `ATLAS_ENTITIES` as a member of a consumer group. Each change comes at least once: what was
/// not [committed](Self::commit) comes again, to this member or another.
///
/// ```no_run
/// # use std::time::Duration;
/// # use atlas_hook::{Config, Subscriber};
/// let mut subscriber = Subscriber::open(Config::new(), "policy-engine")?;
/// loop {
///     match subscriber.poll(Duration::from_secs(1)) {
///         Ok(Some(change)) => println!("{}", change.operation),
///         Ok(None) => {}
///         Err(bad_record) => eprintln!("{bad_record}"),
///     }
///     subscriber.commit();
/// }
/// # Ok::<(), atlas_hook::Error>(())
/// ```
///
/// It does not work in a forked child.
pub struct Subscriber {
    /// Always there until it is closed.
    consumer: Option<BaseConsumer>,
    renewal: Renewal,
    process: u32,
    has_joined: bool,
    topic: String,
    partitions: BTreeMap<i32, Partition>,
    /// The errors that were logged since the last record.
    reported: Vec<String>,
}

struct Partition {
    decoder: Decoder,
    next_offset: i64,
    /// Where the oldest unfinished split message begins. A successor has to start there.
    held: Option<(i64, Instant)>,
    is_committed: bool,
}

impl Subscriber {
    /// Joins `group`, without waiting for the network. A new group starts where
    /// `atlas.kafka.auto.offset.reset` says: by default, at the earliest change.
    ///
    /// # Errors
    /// If no broker is named, or a setting is wrong.
    pub fn open(config: Config, group: &str) -> Result<Self, Error> {
        let values = Arc::new(config.load()?);
        let kafka =
            KafkaSettings::read(&values)?.ok_or_else(|| Error::settings("atlas.kafka.bootstrap.servers is not set"))?;
        let topic = values.or_default(keys::ENTITIES_TOPIC).topic()?;
        let start = values.or_default(keys::AUTO_OFFSET_RESET);
        let login = kafka.login()?;
        let mut client = ClientConfig::new();
        client
            .set("auto.offset.reset", start.word(start.last_text()))
            .set("queued.max.messages.kbytes", "8192")
            .set("fetch.queue.backoff.ms", "20");
        // Or a topic that is made later would go unnoticed for five minutes.
        client.set("topic.metadata.refresh.interval.ms", "5000").extend(
            login.consumer_config().config_map().iter().map(|(key, value)| (key.to_string(), value.to_string())),
        );
        // In the background librdkafka commits only what `commit` has stored.
        client.set("group.id", group).set("enable.auto.offset.store", "false").set("enable.auto.commit", "true");
        client.set("auto.commit.interval.ms", "500");
        let cannot = |error: rdkafka::error::KafkaError| match error {
            rdkafka::error::KafkaError::ClientConfig(_, why, ..) => Error::settings(format!("cannot subscribe: {why}")),
            error => Error::settings(format!("cannot subscribe as the group {group:?}: {error}")),
        };
        let consumer: BaseConsumer = client.create().map_err(cannot)?;
        consumer.subscribe(&[&topic]).map_err(cannot)?;
        Ok(Self {
            consumer: Some(consumer),
            renewal: Renewal::new(login),
            process: std::process::id(),
            has_joined: false,
            topic,
            partitions: BTreeMap::new(),
            reported: Vec::new(),
        })
    }

    /// The next change, or `None` if there is none in time. An outage is logged, and is no error.
    ///
    /// # Errors
    /// Of the kind [`InvalidEvent`](ErrorKind::InvalidEvent), for a record that is no change. It is
    /// passed, and the next call goes on behind it.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Change>, Error> {
        let start = Instant::now();
        let consumer = self.consumer.as_ref().filter(|_| self.process == std::process::id());
        let consumer =
            consumer.ok_or_else(|| Error::new(ErrorKind::Closed, "the subscriber is closed in this process"))?;
        loop {
            if let Some(why) =
                self.renewal.renew_if_due(consumer.client()).err().filter(|why| !self.reported.contains(why))
            {
                tracing::warn!("cannot read {} for now: {why}", self.topic);
                self.reported.push(why);
            }
            // In slices, so that a token is renewed in time.
            match consumer.poll(timeout.saturating_sub(start.elapsed()).min(Duration::from_secs(1))) {
                Some(Ok(record)) => {
                    if !std::mem::take(&mut self.reported).is_empty() {
                        tracing::info!("reading {} again", self.topic);
                    }
                    let partition = self.partitions.entry(record.partition()).or_insert_with(Partition::new);
                    let read = partition.take(record.offset(), record.payload().unwrap_or_default());
                    if let Some(read) = read.transpose() {
                        let place =
                            || format!("{}, partition {}, offset {}", self.topic, record.partition(), record.offset());
                        return read
                            .map(Some)
                            .map_err(|why| Error::new(ErrorKind::InvalidEvent, format!("{}: {why}", place())));
                    }
                }
                Some(Err(error)) if !self.reported.contains(&error.to_string()) => {
                    tracing::warn!("cannot read {} for now: {error}", self.topic);
                    self.reported.push(error.to_string());
                }
                _ => {}
            }
            if !self.has_joined && consumer.assignment().is_ok_and(|partitions| partitions.count() > 0) {
                self.has_joined = true;
                tracing::info!("reading {}", self.topic);
            }
            if start.elapsed() >= timeout {
                return Ok(None);
            }
        }
    }

    /// Says that all that was polled is handled. It does not wait: the group hears of it within a
    /// second, or at the close.
    pub fn commit(&mut self) {
        let Some(consumer) = self.consumer.as_ref().filter(|_| self.process == std::process::id()) else { return };
        for (number, partition) in self.partitions.iter_mut().filter(|(_, partition)| !partition.is_committed) {
            let (offset, mut offsets) =
                (partition.held.map_or(partition.next_offset, |held| held.0), rdkafka::TopicPartitionList::new());
            // It fails if the partition has gone to another member, which then reads these again.
            let _ = offsets.add_partition_offset(&self.topic, *number, rdkafka::Offset::Offset(offset));
            let _ = consumer.store_offsets(&offsets);
            partition.is_committed = true;
        }
    }

    /// Sends what was committed and leaves the group, waiting up to `timeout` for that. Dropping the
    /// subscriber does the same without waiting.
    pub fn close(&mut self, timeout: Duration) {
        let mut consumer = self.consumer.take();
        if self.process != std::process::id() {
            return std::mem::forget(consumer);
        }
        // With the broker down, librdkafka's close has no deadline.
        if consumer.is_some()
            && let Ok(closing) = Worker::spawn("atlas-close", Arc::default(), move || drop(consumer.take()))
        {
            closing.join(timeout);
        }
    }
}

impl Partition {
    fn new() -> Self {
        Self { decoder: Decoder::new(MAX_CHANGE_BYTES), next_offset: 0, held: None, is_committed: true }
    }

    fn take(&mut self, offset: i64, record: &[u8]) -> Result<Option<Change>, atlas_model::Error> {
        let is_stale = self.held.is_some_and(|(_, since)| since.elapsed() > SPLIT_TIMEOUT);
        if is_stale {
            tracing::warn!("a split change whose last parts never came is passed over");
        }
        // It goes back after a rebalance.
        if is_stale || offset < self.next_offset {
            *self = Self::new();
        }
        let message = self.decoder.push(record);
        self.held = self.decoder.is_waiting().then(|| self.held.unwrap_or((offset, Instant::now())));
        self.next_offset = offset + 1;
        self.is_committed = false;
        message?.map(|message| Change::from_notification(&message.json)).transpose()
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.close(Duration::ZERO);
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").field("topic", &self.topic).finish_non_exhaustive()
    }
}
