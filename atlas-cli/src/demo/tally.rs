//! Reads a topic back, and compares it with what was emitted.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use atlas_model::envelope::Decoder;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

const WATERMARKS_TIMEOUT: Duration = Duration::from_millis(200);
const POLL_TIMEOUT: Duration = Duration::from_millis(10);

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
    highest_sequence: usize,
    next_offset: i64,
}

impl Tally {
    pub fn new(brokers: &str, topic: &'static str) -> anyhow::Result<Self> {
        let consumer: BaseConsumer = ClientConfig::new()
            .set("bootstrap.servers", brokers)
            .set("group.id", "demo")
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.error.backoff.ms", "10")
            .set("reconnect.backoff.max.ms", "200")
            .create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, 0, Offset::Offset(0))?;
        consumer.assign(&partitions)?;
        Ok(Self {
            delivered: 0,
            out_of_order: 0,
            consumer,
            topic,
            decoder: Decoder::new(usize::MAX),
            awaited: Vec::new(),
            highest_sequence: 0,
            next_offset: 0,
        })
    }

    pub fn expect(&mut self, json: &str) {
        self.awaited.push(Some(hash(json)));
    }

    pub fn read_to_end(&mut self, timeout: Duration) -> anyhow::Result<()> {
        let start = Instant::now();
        let mut end_offset = None;
        while end_offset.is_none_or(|end| self.next_offset < end) {
            ensure!(start.elapsed() < timeout, "the embedded broker does not answer");
            // Errors are those of the outage, which is over.
            if end_offset.is_none()
                && let Ok((oldest, end)) = self.consumer.fetch_watermarks(self.topic, 0, WATERMARKS_TIMEOUT)
            {
                ensure!(
                    oldest <= self.next_offset,
                    "an event is too large for the demo, whose embedded broker keeps only 5 MiB; a real Kafka takes it"
                );
                end_offset = Some(end);
            }
            self.read_record()?;
        }
        Ok(())
    }

    fn read_record(&mut self) -> anyhow::Result<()> {
        let Some(Ok(record)) = self.consumer.poll(POLL_TIMEOUT) else { return Ok(()) };
        self.next_offset = record.offset() + 1;
        let Some(message) = self.decoder.push(record.payload().unwrap_or_default())? else { return Ok(()) };
        let sequence = sequence(&record).context("a record has no sequence number")?;
        if let Some(awaited) = self.awaited.get_mut(sequence)
            && *awaited == Some(hash(&message.json))
        {
            *awaited = None;
            self.delivered += 1;
            if sequence < self.highest_sequence {
                self.out_of_order += 1;
            }
            self.highest_sequence = self.highest_sequence.max(sequence);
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
