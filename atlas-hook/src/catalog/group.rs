//! How far Atlas's consumer group has applied a topic. In its parallel mode Atlas only copies the hook topic to further
//! ones, so a record counts once those have been consumed up to where they ended after it was copied.

use std::collections::BTreeMap;

/// For each partition, the first offset that has not been applied, if the group has committed any.
pub type Offsets = BTreeMap<i32, Option<i64>>;

#[cfg(feature = "kafka")]
pub use with_kafka::Group;
#[cfg(not(feature = "kafka"))]
pub use without_kafka::Group;

#[cfg(feature = "kafka")]
mod with_kafka {
    use std::collections::HashMap;
    use std::time::{Duration, Instant};

    use super::Offsets;
    use crate::queue::RecordPlace;
    use crate::transport::Destination;
    use crate::transport::kafka::{GroupReader, KafkaSettings};

    const TIMEOUT: Duration = Duration::from_secs(5);
    const SUBSCRIPTIONS_KEPT_FOR: Duration = Duration::from_secs(60);

    /// It knows nothing unless the settings lead to Atlas's Kafka, and that answers.
    pub struct Group {
        name: String,
        settings: Option<KafkaSettings>,
        reader: Option<GroupReader>,
        /// By hook topic.
        copies: HashMap<String, Copies>,
    }

    #[derive(Default)]
    struct Copies {
        topics: Vec<String>,
        listed_at: Option<Instant>,
        applied: Offsets,
        awaited: Option<Mark>,
    }

    /// What had been copied at one moment, and where the further topics ended just after it.
    struct Mark {
        copied: Offsets,
        /// Of those partitions that had records left.
        ends: Vec<PartitionEnd>,
    }

    struct PartitionEnd {
        topic: String,
        partition: i32,
        offset: i64,
    }

    impl Group {
        pub fn new(name: String, destination: Option<&Destination>) -> Self {
            let settings =
                if let Some(Destination::Kafka(settings)) = destination { Some(settings.clone()) } else { None };
            Self { name, settings, reader: None, copies: HashMap::new() }
        }

        pub fn applied(&mut self, topic: &str) -> Option<Offsets> {
            self.connect().ok()?;
            let reader = self.reader.as_mut()?;
            let committed = reader.committed(topic, deadline()).ok()?;
            let copies = self.copies.entry(topic.into()).or_default();
            let is_list_old = copies.listed_at.is_none_or(|listed_at| listed_at.elapsed() > SUBSCRIPTIONS_KEPT_FOR);
            if is_list_old
                && let Some(subscribed) = reader.subscriptions(deadline())
                && subscribed.reads(topic)
            {
                copies.topics = subscribed.further_topics(topic);
                copies.listed_at = Some(Instant::now());
            }
            if copies.topics.is_empty() {
                return Some(committed);
            }
            copies.advance(committed, reader).ok()
        }

        /// The last record of each partition that has any. An error says why Kafka cannot tell.
        pub fn last_records(&mut self, topic: &str) -> Result<Vec<RecordPlace>, String> {
            self.connect()?;
            let Some(reader) = &mut self.reader else { return Ok(Vec::new()) };
            let mut places = Vec::new();
            let partitions = reader.topic(topic, deadline())?.map(|info| info.partitions).unwrap_or_default();
            for partition in partitions {
                let (start, end) = reader.watermarks(topic, partition, deadline())?;
                if start < end {
                    places.push(RecordPlace { partition, offset: end - 1 });
                }
            }
            Ok(places)
        }

        fn connect(&mut self) -> Result<(), String> {
            if self.reader.is_none()
                && let Some(settings) = &self.settings
            {
                self.reader = Some(GroupReader::new(settings, &self.name, deadline())?);
            }
            Ok(())
        }

        /// Whether `applied` has found further topics.
        pub fn follows_copies(&self) -> bool {
            self.copies.values().any(|copies| !copies.topics.is_empty())
        }

        /// The offset after a partition's last record.
        pub fn end(&mut self, topic: &str, partition: i32) -> Option<i64> {
            let (_, end) = self.reader.as_mut()?.watermarks(topic, partition, deadline()).ok()?;
            Some(end)
        }
    }

    impl Copies {
        /// `copied` is what the group has committed on the hook topic. Gives how much of that has been applied.
        fn advance(&mut self, copied: Offsets, reader: &mut GroupReader) -> Result<Offsets, String> {
            let mut unread = Vec::new();
            for topic in &self.topics {
                for records in reader.unread(topic, deadline())? {
                    unread.push((topic, records));
                }
            }
            let is_reached = |end: &PartitionEnd| {
                !unread.iter().any(|(topic, records)| {
                    **topic == end.topic && records.partition == end.partition && records.offsets.start < end.offset
                })
            };
            if let Some(mark) = self.awaited.take_if(|mark| mark.ends.iter().all(is_reached)) {
                self.applied = mark.copied;
            }
            let mut ends = Vec::new();
            for (topic, records) in unread {
                ends.push(PartitionEnd {
                    topic: topic.clone(),
                    partition: records.partition,
                    offset: records.offsets.end,
                });
            }
            if ends.is_empty() {
                self.applied = copied;
            } else {
                self.awaited.get_or_insert(Mark { copied, ends });
            }
            Ok(self.applied.clone())
        }
    }

    fn deadline() -> Instant {
        Instant::now() + TIMEOUT
    }
}

#[cfg(not(feature = "kafka"))]
mod without_kafka {
    use super::Offsets;
    use crate::queue::RecordPlace;
    use crate::transport::Destination;

    pub struct Group;

    impl Group {
        pub fn new(_: String, _: Option<&Destination>) -> Self {
            Self
        }

        pub fn applied(&mut self, _: &str) -> Option<Offsets> {
            None
        }

        pub fn last_records(&mut self, _: &str) -> Result<Vec<RecordPlace>, String> {
            Ok(Vec::new())
        }

        pub fn follows_copies(&self) -> bool {
            false
        }

        pub fn end(&mut self, _: &str, _: i32) -> Option<i64> {
            None
        }
    }
}
