//! How far Atlas's consumer group has read. We never join it, since that could take a partition away from Atlas.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::metadata::{MetadataPartition, MetadataTopic};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::login::Renewal;
use super::settings::KafkaSettings;
use crate::signal::Worker;
use crate::transport::socket;

const FIRST_TIMEOUT: Duration = Duration::from_millis(250);
/// The size of the version at the start of a member's subscription.
const VERSION_BYTES: usize = 2;
const NO_TOPIC: &str = "the topic does not exist";
const CLOSED: &str = "it is closed";
const DENIED: &str = "this login lacks Describe on the group or the topic";

/// Reads the state of one consumer group, without being a member of it.
pub struct GroupReader {
    /// Always there until the drop.
    consumer: Option<BaseConsumer<Quiet>>,
    renewal: Renewal,
    group: String,
    /// Whether the group's ACL denies us. librdkafka says so only once, and after that lets requests time out.
    is_denied: bool,
}

pub struct TopicInfo {
    pub name: String,
    pub partitions: Vec<i32>,
    /// The fewest that a partition has, since one that is being moved has more.
    pub replicas: usize,
}

impl TopicInfo {
    fn of(topic: &MetadataTopic) -> Result<Self, String> {
        if let Some(code) = topic.error() {
            return Err(describe(KafkaError::MetadataFetch(code.into())));
        }
        Ok(Self {
            name: topic.name().into(),
            partitions: topic.partitions().iter().map(MetadataPartition::id).collect(),
            replicas: topic.partitions().iter().map(|partition| partition.replicas().len()).min().unwrap_or(0),
        })
    }
}

/// The records of one partition that the group has yet to commit.
pub struct Unread {
    pub partition: i32,
    pub offsets: Range<i64>,
}

/// The topics that the group's members have subscribed to.
#[derive(Debug, Default)]
pub struct Subscriptions(BTreeSet<String>);

/// A client context that logs no errors, since the caller reports what fails.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Quiet {}

impl GroupReader {
    pub fn new(settings: &KafkaSettings, group: &str, deadline: Instant) -> Result<Self, String> {
        // librdkafka would keep trying until the deadline, even if every broker refuses the connection.
        if settings.brokers.split(',').all(|broker| socket::is_refused(broker, deadline)) {
            return Err("Kafka does not answer".into());
        }
        let login = settings.login().map_err(|error| error.to_string())?;
        let mut config = login.consumer_config();
        config.set("group.id", group).set("enable.auto.commit", "false").set("allow.auto.create.topics", "false");
        let consumer = config.create_with_context(Quiet).map_err(describe)?;
        Ok(Self { consumer: Some(consumer), renewal: Renewal::new(login), group: group.into(), is_denied: false })
    }

    fn consumer(&mut self) -> Result<&BaseConsumer<Quiet>, String> {
        self.maintain()?;
        self.consumer.as_ref().ok_or_else(|| CLOSED.into())
    }

    /// Renews the login if that is due, and takes in librdkafka's errors, which would otherwise pile up in its queue.
    fn maintain(&mut self) -> Result<(), String> {
        let consumer = self.consumer.as_ref().ok_or(CLOSED)?;
        self.renewal.renew_if_due(consumer.client())?;
        while let Some(polled) = consumer.poll(Duration::ZERO) {
            if polled.is_err_and(|error| error.rdkafka_error_code() == Some(Code::GroupAuthorizationFailed)) {
                self.is_denied = true;
            }
        }
        Ok(())
    }

    /// The cluster's topics that the login may describe.
    pub fn topics(&mut self, deadline: Instant) -> Result<Vec<TopicInfo>, String> {
        let metadata = self.consumer()?.fetch_metadata(None, left(deadline)).map_err(describe)?;
        metadata.topics().iter().map(TopicInfo::of).collect()
    }

    /// `None` if it does not exist.
    pub fn topic(&mut self, name: &str, deadline: Instant) -> Result<Option<TopicInfo>, String> {
        let metadata = self.consumer()?.fetch_metadata(Some(name), left(deadline)).map_err(describe)?;
        match metadata.topics().first().map(TopicInfo::of) {
            Some(Err(why)) if why == NO_TOPIC => Ok(None),
            found => found.transpose(),
        }
    }

    fn partitions(&mut self, topic: &str, deadline: Instant) -> Result<Vec<i32>, String> {
        Ok(self.topic(topic, deadline)?.ok_or(NO_TOPIC)?.partitions)
    }

    /// For each partition of the topic, the first offset that the group has not committed, if it has committed any.
    pub fn committed(&mut self, topic: &str, deadline: Instant) -> Result<BTreeMap<i32, Option<i64>>, String> {
        let mut wanted = TopicPartitionList::new();
        for partition in self.partitions(topic, deadline)? {
            wanted.add_partition(topic, partition);
        }
        let committed = self.fetch_committed(&wanted, deadline)?;
        let mut offsets = BTreeMap::new();
        for element in committed.elements() {
            element.error().map_err(describe)?;
            let offset = match element.offset() {
                Offset::Offset(offset) => Some(offset),
                _ => None,
            };
            offsets.insert(element.partition(), offset);
        }
        Ok(offsets)
    }

    /// Asks with a short timeout at first, since a denial only shows between two requests.
    fn fetch_committed(
        &mut self,
        wanted: &TopicPartitionList,
        deadline: Instant,
    ) -> Result<TopicPartitionList, String> {
        let mut timeout = FIRST_TIMEOUT;
        loop {
            let answer = self.consumer()?.committed_offsets(wanted.clone(), timeout.min(left(deadline)));
            self.maintain()?;
            let error = match answer {
                Ok(committed) => {
                    self.is_denied = false;
                    return Ok(committed);
                }
                Err(error) => error,
            };
            if self.is_denied {
                return Err(DENIED.into());
            }
            let has_timed_out = error.rdkafka_error_code() == Some(Code::OperationTimedOut);
            if !has_timed_out || Instant::now() >= deadline {
                return Err(describe(error));
            }
            timeout *= 2;
        }
    }

    /// A partition's first offset, and the one after its last.
    pub fn watermarks(&mut self, topic: &str, partition: i32, deadline: Instant) -> Result<(i64, i64), String> {
        self.consumer()?.fetch_watermarks(topic, partition, left(deadline)).map_err(describe)
    }

    /// The partitions of a topic that have records which the group has yet to commit.
    pub fn unread(&mut self, topic: &str, deadline: Instant) -> Result<Vec<Unread>, String> {
        let committed = match self.committed(topic, deadline) {
            // Kafka makes the topic with its first record.
            Err(why) if why == NO_TOPIC => BTreeMap::new(),
            committed => committed?,
        };
        let mut unread = Vec::new();
        for (partition, offset) in committed {
            let (start, end) = self.watermarks(topic, partition, deadline)?;
            let first_unread = offset.unwrap_or(start).max(start);
            if first_unread < end {
                unread.push(Unread { partition, offsets: first_unread..end });
            }
        }
        Ok(unread)
    }

    /// `None` if that cannot be told.
    pub fn subscriptions(&mut self, deadline: Instant) -> Option<Subscriptions> {
        let name = self.group.clone();
        let groups = self.consumer().ok()?.fetch_group_list(Some(&name), left(deadline)).ok()?;
        let Some(group) = groups.groups().first() else { return Some(Subscriptions::default()) };
        if !["Stable", "Empty"].contains(&group.state()) {
            return None;
        }
        let lists = group.members().iter().filter_map(|member| subscribed_topics(member.metadata()?));
        Some(Subscriptions(lists.flatten().collect()))
    }
}

impl Subscriptions {
    pub fn reads(&self, topic: &str) -> bool {
        self.0.contains(topic)
    }

    /// The topics that Atlas copies `topic` to in its parallel mode. Their prefixes are settings, but they are numbered from 0.
    pub fn further_topics(&self, topic: &str) -> Vec<String> {
        let is_further = |other: &&String| {
            let prefix = without_number(other);
            prefix != *other && prefix != without_number(topic) && self.reads(&format!("{prefix}0"))
        };
        self.0.iter().filter(is_further).cloned().collect()
    }
}

fn without_number(topic: &str) -> &str {
    topic.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// A subscription has a version, a count, and each topic with its length in front.
fn subscribed_topics(subscription: &[u8]) -> Option<Vec<String>> {
    let (count, mut rest) = subscription.get(VERSION_BYTES..)?.split_first_chunk()?;
    let mut topics = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let (length, after_length) = rest.split_first_chunk()?;
        let (topic, after_topic) = after_length.split_at_checked(u16::from_be_bytes(*length).into())?;
        topics.push(String::from_utf8_lossy(topic).into());
        rest = after_topic;
    }
    Some(topics)
}

impl Drop for GroupReader {
    fn drop(&mut self) {
        // With the broker down, librdkafka's close has no deadline.
        let mut consumer = self.consumer.take();
        let _ = Worker::spawn("atlas-close", Arc::default(), move || drop(consumer.take()));
    }
}

fn left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1))
}

fn describe(error: KafkaError) -> String {
    match error.rdkafka_error_code() {
        Some(Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed) => DENIED.into(),
        Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => NO_TOPIC.into(),
        Some(code) => code.to_string(),
        None => "the Kafka client cannot start".into(),
    }
}
