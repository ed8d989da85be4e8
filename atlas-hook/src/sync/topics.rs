//! The topics of the configured Kafka cluster, as a source.
#![allow(missing_docs, reason = "only the program uses it")]

use std::collections::HashMap;
use std::time::{Duration, Instant};

use atlas_model::build::kafka::Topic;
use atlas_model::internal::event::Submission;

use super::source::{Again, Listed, Source};
use crate::Error;
use crate::config::keys;
use crate::settings::Settings;
use crate::transport::kafka::{GroupReader, KafkaSettings, TopicInfo};

const TIMEOUT: Duration = Duration::from_secs(30);
/// As `__consumer_offsets` has.
const INTERNAL_PREFIX: &str = "__";

pub struct Topics {
    settings: KafkaSettings,
    group: String,
    reader: Option<GroupReader>,
    /// Filled by the first `next`.
    unread: Option<Vec<TopicInfo>>,
    /// By their names in lower case, which is how the catalog has them.
    spellings: HashMap<String, String>,
}

impl Topics {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let no_brokers = || Error::settings("to list a cluster's topics, set atlas.kafka.bootstrap.servers");
        Ok(Self {
            settings: KafkaSettings::read(&settings.values)?.ok_or_else(no_brokers)?,
            group: settings.values.text(keys::ATLAS_GROUP),
            reader: None,
            unread: None,
            spellings: HashMap::new(),
        })
    }

    fn reader(&mut self) -> Result<&mut GroupReader, String> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => GroupReader::new(&self.settings, &self.group, deadline())?,
        };
        Ok(self.reader.insert(reader))
    }
}

impl Source for Topics {
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        if self.unread.is_none() {
            let listed = self.reader().and_then(|reader| reader.topics(deadline()));
            let mut topics = listed.map_err(|why| Error::io(format!("cannot list the topics: {why}")))?;
            topics.retain(|topic| !topic.name.starts_with(INTERNAL_PREFIX));
            // In reverse, since they are taken from the end.
            topics.sort_by(|first, second| second.name.cmp(&first.name));
            self.unread = Some(topics);
        }
        let Some(topic) = self.unread.as_mut().and_then(Vec::pop) else { return Ok(None) };
        self.spellings.insert(topic.name.to_lowercase(), topic.name.clone());
        Ok(Some(Listed::Definition(definition(&topic))))
    }

    /// A list leaves out the topics that the login may not describe, and only this tells those from deleted ones.
    fn read_again(&mut self, _: &str, name: &str) -> Result<Again, Error> {
        let name = name.rsplit_once('@').map_or(name, |(name, _)| name);
        let name = self.spellings.get(name).map_or(name, String::as_str).to_owned();
        Ok(match self.reader().and_then(|reader| reader.topic(&name, deadline())) {
            Ok(Some(topic)) => Again::Present(definition(&topic)),
            Ok(None) => Again::Absent,
            Err(why) => Again::Unreadable(why),
        })
    }
}

fn definition(topic: &TopicInfo) -> Submission<'static> {
    let builder = Topic::new(&topic.name)
        .with_attribute("partitionCount", topic.partitions.len())
        .with_attribute("replicationFactor", topic.replicas);
    Submission::Description(builder.into())
}

fn deadline() -> Instant {
    Instant::now() + TIMEOUT
}
