//! Reads a topic back, and compares it with what was emitted.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use atlas_model::envelope::Decoder;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub struct Tally {
    /// Events that arrived unchanged, each counted once.
    pub delivered: u64,
    /// Those that first arrived after a later one.
    pub out_of_order: u64,
    consumer: BaseConsumer,
    topic: &'static str,
    decoder: Decoder,
    /// By sequence, the hashes of the events that have not arrived.
    awaited: Vec<Option<u64>>,
    highest: usize,
    next_offset: i64,
}

impl Tally {
    pub fn new(brokers: &str, topic: &'static str) -> anyhow::Result<Self> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", brokers).set("group.id", "demo").set("enable.auto.commit", "false");
        config
            .set("fetch.wait.max.ms", "10")
            .set("fetch.error.backoff.ms", "10")
            .set("reconnect.backoff.max.ms", "200");
        let (consumer, mut partitions): (BaseConsumer, _) = (config.create()?, TopicPartitionList::new());
        partitions.add_partition_offset(topic, 0, Offset::Offset(0))?;
        consumer.assign(&partitions)?;
        let (decoder, awaited) = (Decoder::new(usize::MAX), Vec::new());
        Ok(Self { delivered: 0, out_of_order: 0, consumer, topic, decoder, awaited, highest: 0, next_offset: 0 })
    }

    pub fn expect(&mut self, json: &str) {
        self.awaited.push(Some(hash(json)));
    }

    pub fn read_to_end(&mut self, timeout: Duration) -> anyhow::Result<()> {
        let (start, mut marks) = (Instant::now(), None);
        while marks.is_none_or(|(_, end)| self.next_offset < end) {
            ensure!(start.elapsed() < timeout, "the embedded broker does not answer");
            // Errors are those of the outage, which is over.
            marks = marks.or_else(|| self.consumer.fetch_watermarks(self.topic, 0, Duration::from_millis(200)).ok());
            ensure!(
                marks.is_none_or(|(oldest, _)| oldest <= self.next_offset),
                "an event is too large for the demo, whose embedded broker keeps only 5 MiB; a real Kafka takes it"
            );
            let Some(Ok(record)) = self.consumer.poll(Duration::from_millis(10)) else { continue };
            self.next_offset = record.offset() + 1;
            let Some(message) = self.decoder.push(record.payload().unwrap_or_default())? else { continue };
            let sequence = sequence(&record).context("a record has no sequence number")?;
            let awaited = self.awaited.get_mut(sequence);
            if awaited.and_then(|awaited| awaited.take_if(|wanted| *wanted == hash(&message.json))).is_some() {
                self.delivered += 1;
                self.out_of_order += u64::from(sequence < self.highest);
                self.highest = self.highest.max(sequence);
            }
        }
        Ok(())
    }
}

fn sequence(record: &BorrowedMessage<'_>) -> Option<usize> {
    let header = record.headers()?.iter().find(|header| header.key == "atlas-hook-sequence")?;
    str::from_utf8(header.value?).ok()?.parse().ok()
}

fn hash(json: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    json.hash(&mut hasher);
    hasher.finish()
}
