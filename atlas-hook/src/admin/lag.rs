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
    /// How many records of any sender the group has yet to commit.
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
        let (group, topic) = (settings.values.text(keys::ATLAS_GROUP), topic_in_use(settings));
        let mut lag = Self { group, topic, records: None, is_read: None, unknown: None };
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
        let (committed, mut records) = (reader.committed(&self.topic, deadline)?, 0);
        for (partition, offset) in &committed {
            let (start, end) = reader.watermarks(&self.topic, *partition, deadline)?;
            records += (end - offset.unwrap_or(start).max(start)).max(0) as u64;
        }
        self.records = Some(records);
        // Where the members cannot be listed, records that nobody has ever committed tell.
        let is_untouched = records > 0 && committed.values().all(Option::is_none);
        self.is_read = reader.has_member_for(&self.topic, deadline).or(is_untouched.then_some(false));
        Ok(())
    }
}

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, topic, .. } = self;
        match (self.records.map(|records| count(records, "record")), self.is_read) {
            (Some(records), Some(false)) => {
                write!(f, "no consumer of the group {group} reads {topic}, which has {records} unread")
            }
            (Some(records), _) => write!(f, "the group {group} is {records} behind on {topic}"),
            (None, _) => {
                write!(f, "the lag of the group {group} is not known: {}", self.unknown.as_deref().unwrap_or_default())
            }
        }
    }
}
