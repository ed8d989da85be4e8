//! Reading the changes that Atlas publishes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_model::catalog::Change;
use atlas_model::envelope::Decoder;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::config::keys;
use crate::signal::Worker;
use crate::transport::kafka::{KafkaSettings, Renewal};
use crate::{Config, Error, ErrorKind};

const MAX_CHANGE_BYTES: usize = 128 << 20;
/// As in Atlas, a split message that lacks parts for this long is given up on.
const SPLIT_TIMEOUT: Duration = Duration::from_secs(900);
/// A poll waits in slices, so that a token is renewed in time.
const POLL_SLICE: Duration = Duration::from_secs(1);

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
    outage_log: OutageLog,
}

/// Logs each cause of an outage once.
#[derive(Default)]
struct OutageLog {
    /// The causes that were logged since the last record.
    causes: Vec<String>,
}

struct Partition {
    decoder: Decoder,
    next_offset: i64,
    /// The oldest split message that lacks parts. The next member to read the partition has to start there.
    unfinished: Option<UnfinishedMessage>,
    is_committed: bool,
}

#[derive(Clone, Copy)]
struct UnfinishedMessage {
    first_offset: i64,
    since: Instant,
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
        let client = client_config(&start.word(start.last_text()), &login.consumer_config(), group);
        let cannot_subscribe = |error: KafkaError| match error {
            KafkaError::ClientConfig(_, why, ..) => Error::settings(format!("cannot subscribe: {why}")),
            error => Error::settings(format!("cannot subscribe as the group {group:?}: {error}")),
        };
        let consumer: BaseConsumer = client.create().map_err(cannot_subscribe)?;
        consumer.subscribe(&[&topic]).map_err(cannot_subscribe)?;
        Ok(Self {
            consumer: Some(consumer),
            renewal: Renewal::new(login),
            process: std::process::id(),
            has_joined: false,
            topic,
            partitions: BTreeMap::new(),
            outage_log: OutageLog::default(),
        })
    }

    /// The next change, or `None` if there is none in time. An outage is logged, and is no error.
    ///
    /// # Errors
    /// Of the kind [`InvalidEvent`](ErrorKind::InvalidEvent), for a record that is no change. It is
    /// passed, and the next call goes on behind it.
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Change>, Error> {
        let start = Instant::now();
        let consumer = match &self.consumer {
            Some(consumer) if !self.is_in_forked_child() => consumer,
            _ => return Err(Error::new(ErrorKind::Closed, "the subscriber is closed in this process")),
        };
        loop {
            if let Err(why) = self.renewal.renew_if_due(consumer.client()) {
                self.outage_log.on_failure(&self.topic, why);
            }
            let left = timeout.saturating_sub(start.elapsed());
            match consumer.poll(left.min(POLL_SLICE)) {
                Some(Ok(record)) => {
                    self.outage_log.on_record(&self.topic);
                    let partition = self.partitions.entry(record.partition()).or_insert_with(Partition::new);
                    match partition.take(record.offset(), record.payload().unwrap_or_default()) {
                        Ok(Some(change)) => return Ok(Some(change)),
                        Ok(None) => {}
                        Err(why) => {
                            let place =
                                format!("{}, partition {}, offset {}", self.topic, record.partition(), record.offset());
                            return Err(Error::new(ErrorKind::InvalidEvent, format!("{place}: {why}")));
                        }
                    }
                }
                Some(Err(error)) => self.outage_log.on_failure(&self.topic, error.to_string()),
                None => {}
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
        let Some(consumer) = &self.consumer else { return };
        if self.is_in_forked_child() {
            return;
        }
        for (number, partition) in self.partitions.iter_mut().filter(|(_, partition)| !partition.is_committed) {
            let offset = partition.unfinished.map_or(partition.next_offset, |message| message.first_offset);
            let mut offsets = TopicPartitionList::new();
            let _ = offsets.add_partition_offset(&self.topic, *number, Offset::Offset(offset));
            // This fails if the partition has gone to another member, which then reads these changes again.
            let _ = consumer.store_offsets(&offsets);
            partition.is_committed = true;
        }
    }

    /// Sends what was committed and leaves the group, waiting up to `timeout` for that. Dropping the
    /// subscriber does the same without waiting.
    pub fn close(&mut self, timeout: Duration) {
        let mut consumer = self.consumer.take();
        if self.is_in_forked_child() {
            // librdkafka's threads are gone here, and dropping the consumer would wait for them.
            std::mem::forget(consumer);
            return;
        }
        if consumer.is_none() {
            return;
        }
        // With the broker down, librdkafka's close has no deadline, so it gets a thread of its own.
        if let Ok(closing) = Worker::spawn("atlas-close", Arc::default(), move || drop(consumer.take())) {
            closing.join(timeout);
        }
    }

    fn is_in_forked_child(&self) -> bool {
        self.process != std::process::id()
    }
}

/// `given` has the user's settings and login. They win over the defaults, but not over the way of committing.
fn client_config(offset_reset: &str, given: &ClientConfig, group: &str) -> ClientConfig {
    let mut client = ClientConfig::new();
    client.set("auto.offset.reset", offset_reset);
    client.set("queued.max.messages.kbytes", "8192");
    client.set("fetch.queue.backoff.ms", "20");
    // Or a topic that is made later would go unnoticed for five minutes.
    client.set("topic.metadata.refresh.interval.ms", "5000");
    client.extend(given.config_map().iter().map(|(key, value)| (key.to_string(), value.to_string())));
    client.set("group.id", group);
    // In the background librdkafka commits only what `commit` has stored.
    client.set("enable.auto.offset.store", "false");
    client.set("enable.auto.commit", "true");
    client.set("auto.commit.interval.ms", "500");
    client
}

impl OutageLog {
    fn on_failure(&mut self, topic: &str, cause: String) {
        if !self.causes.contains(&cause) {
            tracing::warn!("cannot read {topic} for now: {cause}");
            self.causes.push(cause);
        }
    }

    fn on_record(&mut self, topic: &str) {
        if !self.causes.is_empty() {
            self.causes.clear();
            tracing::info!("reading {topic} again");
        }
    }
}

impl Partition {
    fn new() -> Self {
        Self { decoder: Decoder::new(MAX_CHANGE_BYTES), next_offset: 0, unfinished: None, is_committed: true }
    }

    fn take(&mut self, offset: i64, record: &[u8]) -> Result<Option<Change>, atlas_model::Error> {
        let is_stale = self.unfinished.is_some_and(|message| message.since.elapsed() > SPLIT_TIMEOUT);
        if is_stale {
            tracing::warn!("a split change whose last parts never came is passed over");
        }
        // The offset goes back after a rebalance.
        if is_stale || offset < self.next_offset {
            *self = Self::new();
        }
        let message = self.decoder.push(record);
        if !self.decoder.is_waiting() {
            self.unfinished = None;
        } else if self.unfinished.is_none() {
            self.unfinished = Some(UnfinishedMessage { first_offset: offset, since: Instant::now() });
        }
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
