//! How far Atlas's consumer is behind on our topic.

use std::fmt;

use serde::Serialize;

use super::format::count;
use super::redirect::topic_in_use;
use crate::config::keys;
use crate::settings::Settings;

#[derive(Debug, Clone, Serialize)]
pub struct Lag {
    pub group: String,
    pub topic: String,
    /// Those that Atlas copies its records to, in its parallel mode.
    pub(crate) further_topics: Vec<String>,
    /// How many records of any sender the group has yet to commit, in all of them.
    pub records: Option<u64>,
    /// False if no consumer of the group reads the topic.
    pub is_read: Option<bool>,
    /// Why the two are not known.
    pub unknown: Option<String>,
}

impl Lag {
    /// `None` unless events go to Kafka. It takes `timeout` at most.
    #[cfg_attr(not(feature = "kafka"), allow(unused_variables, unused_mut))]
    pub fn of(settings: &Settings, timeout: std::time::Duration) -> Option<Self> {
        let Some(crate::transport::Destination::Kafka(kafka)) = &settings.destination else { return None };
        let group = settings.values.text(keys::ATLAS_GROUP);
        let topic = topic_in_use(settings);
        let mut lag = Self { group, topic, further_topics: Vec::new(), records: None, is_read: None, unknown: None };
        #[cfg(feature = "kafka")]
        {
            lag.unknown = lag.measure(kafka, std::time::Instant::now() + timeout).err();
        }
        Some(lag)
    }

    #[cfg(feature = "kafka")]
    fn measure(
        &mut self,
        kafka: &crate::transport::kafka::KafkaSettings,
        deadline: std::time::Instant,
    ) -> Result<(), String> {
        let mut reader = crate::transport::kafka::GroupReader::new(kafka, &self.group, deadline)?;
        let committed = reader.committed(&self.topic, deadline)?;
        let mut unread = reader.unread(&self.topic, deadline)?;
        // Where the members cannot be listed, records that nobody has ever committed tell.
        if !unread.is_empty() && committed.values().all(Option::is_none) {
            self.is_read = Some(false);
        }
        if let Some(subscribed) = reader.subscriptions(deadline) {
            self.is_read = Some(subscribed.reads(&self.topic));
            self.further_topics = subscribed.further_topics(&self.topic);
        }
        for topic in &self.further_topics {
            unread.extend(reader.unread(topic, deadline)?);
        }
        self.records =
            Some(unread.iter().map(|partition| partition.offsets.end.abs_diff(partition.offsets.start)).sum());
        Ok(())
    }
}

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, topic, .. } = self;
        let Some(records) = self.records else {
            let why = self.unknown.as_deref().unwrap_or_default();
            return write!(f, "the lag of the group {group} is not known: {why}");
        };
        let records = count(records, "record");
        if self.is_read == Some(false) {
            write!(f, "no consumer of the group {group} reads {topic}, which has {records} unread")
        } else if self.further_topics.is_empty() {
            write!(f, "the group {group} is {records} behind on {topic}")
        } else {
            let further = count(self.further_topics.len() as u64, "further topic");
            write!(f, "the group {group} is {records} behind on {topic} and the {further} that it is copied to")
        }
    }
}
