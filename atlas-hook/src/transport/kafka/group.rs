//! How far Atlas's consumer group has read. We never join it, since that could take a partition away from Atlas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::login::Renewal;
use super::settings::KafkaSettings;
use crate::signal::Worker;
use crate::transport::socket;

const FIRST_TIMEOUT: Duration = Duration::from_millis(250);
const DENIED: &str = "this login lacks Describe on the group or the topic";

/// An onlooker of one consumer group.
pub struct GroupReader {
    /// Always there until the drop.
    consumer: Option<BaseConsumer<Quiet>>,
    renewal: Renewal,
    group: String,
    /// librdkafka says so only once, and else just lets requests time out.
    is_denied: bool,
}

/// The caller reports what fails.
struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for Quiet {}

impl GroupReader {
    pub fn new(settings: &KafkaSettings, group: &str, deadline: Instant) -> Result<Self, String> {
        // librdkafka would try for all the time that it has.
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
        let consumer = self.consumer.as_ref().ok_or("it is closed")?;
        self.renewal.renew_if_due(consumer.client())?;
        // Or errors would pile up in its queue.
        while let Some(polled) = consumer.poll(Duration::ZERO) {
            self.is_denied |=
                polled.is_err_and(|error| error.rdkafka_error_code() == Some(Code::GroupAuthorizationFailed));
        }
        Ok(consumer)
    }

    /// For each partition of the topic, the first offset that the group has not committed, if it has committed any.
    pub fn committed(&mut self, topic: &str, deadline: Instant) -> Result<BTreeMap<i32, Option<i64>>, String> {
        let (consumer, mut wanted) = (self.consumer()?, TopicPartitionList::new());
        let metadata = consumer.fetch_metadata(Some(topic), left(deadline)).map_err(describe)?;
        let found = metadata.topics().first().ok_or("Kafka does not know the topic")?;
        if let Some(code) = found.error() {
            return Err(describe(KafkaError::MetadataFetch(code.into())));
        }
        found.partitions().iter().for_each(|partition| _ = wanted.add_partition(topic, partition.id()));
        let mut timeout = FIRST_TIMEOUT;
        let committed = loop {
            let answer = self.consumer()?.committed_offsets(wanted.clone(), timeout.min(left(deadline)));
            self.consumer()?;
            match answer {
                Ok(committed) => break committed,
                Err(_) if self.is_denied => return Err(DENIED.into()),
                Err(error)
                    if Instant::now() >= deadline || error.rdkafka_error_code() != Some(Code::OperationTimedOut) =>
                {
                    return Err(describe(error));
                }
                Err(_) => timeout *= 2,
            }
        };
        self.is_denied = false;
        let offsets = committed.elements().into_iter().map(|it| {
            it.error().map_err(describe)?;
            Ok((it.partition(), if let Offset::Offset(offset) = it.offset() { Some(offset) } else { None }))
        });
        offsets.collect()
    }

    /// A partition's first offset, and the one after its last.
    pub fn watermarks(&mut self, topic: &str, partition: i32, deadline: Instant) -> Result<(i64, i64), String> {
        self.consumer()?.fetch_watermarks(topic, partition, left(deadline)).map_err(describe)
    }

    /// Whether a member of the group has subscribed to the topic; `None` if that cannot be told.
    pub fn has_member_for(&mut self, topic: &str, deadline: Instant) -> Option<bool> {
        let name = self.group.clone();
        let groups = self.consumer().ok()?.fetch_group_list(Some(&name), left(deadline)).ok()?;
        let Some(group) = groups.groups().first() else { return Some(false) };
        // A subscription lists each topic with its length in front.
        let listed = [&(topic.len() as u16).to_be_bytes(), topic.as_bytes()].concat();
        let names_it = |subscription: &[u8]| subscription.windows(listed.len()).any(|bytes| bytes == listed);
        match group.state() {
            "Stable" => Some(group.members().iter().any(|member| member.metadata().is_some_and(names_it))),
            "Empty" => Some(false),
            _ => None,
        }
    }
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
        Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => "the topic does not exist".into(),
        Some(code) => code.to_string(),
        None => "the Kafka client cannot start".into(),
    }
}
