//! A real Apache Kafka broker on loopback, and reading a topic back.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::time::Duration;

use atlas_model::envelope::{Decoder, Stamp};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;
use tempfile::TempDir;

use super::java::{java, stdout_of};
use super::{PATIENCE, Running, events, free_port, repository, wait_for, wait_until};

pub const TOPIC: &str = "ATLAS_HOOK";
const SHORT: Duration = Duration::from_millis(500);

pub struct Kafka {
    pub address: String,
    /// Here it wants SASL PLAIN, as `hook` with the password `right`.
    pub login_address: String,
    pub java_options: Vec<String>,
    process: Option<Running>,
    dir: TempDir,
}

impl Kafka {
    /// A running broker with [`TOPIC`].
    pub fn with_topic() -> Self {
        let mut kafka = Self::stopped();
        kafka.start();
        kafka.create_topic(TOPIC, 1, &[]);
        kafka
    }

    pub fn stopped() -> Self {
        Self::stopped_with(&[], "")
    }

    /// With more listeners, by name, protocol and port, in place of the one for a login; and settings that win.
    pub fn stopped_with(listeners: &[(&str, &str, u16)], more: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [address, login_address, controller] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let login = r#"org.apache.kafka.common.security.plain.PlainLoginModule required user_hook="right";"#;
        let default = [("SASL_PLAINTEXT", "SASL_PLAINTEXT", super::reference::port_of(&login_address))];
        let listeners = if listeners.is_empty() { &default } else { listeners }.iter();
        let (places, protocols): (String, String) = listeners
            .map(|(name, protocol, port)| (format!("{name}://localhost:{port},"), format!("{name}:{protocol},")))
            .unzip();
        let settings = format!(
            "process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{controller}
            listeners=PLAINTEXT://{address},{places}CONTROLLER://{controller}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,{protocols}CONTROLLER:PLAINTEXT
            controller.listener.names=CONTROLLER
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl_plaintext.plain.sasl.jaas.config={login}
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            allow.everyone.if.no.acl.found=true
            log.dirs=data
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            group.initial.rebalance.delay.ms=0
            log.cleaner.dedupe.buffer.size=2000000
            broker.session.timeout.ms=1500
            broker.heartbeat.interval.ms=300
            {more}"
        );
        std::fs::write(dir.path().join("server.properties"), settings).unwrap();
        let format = ["kafka.tools.StorageTool", "format", "-t", "YXRsYXMtaG9vay10ZXN0cw", "-c", "server.properties"];
        stdout_of(java("kafka").args(format).current_dir(&dir));
        Self { address, login_address, java_options: Vec::new(), process: None, dir }
    }

    /// Returns once it answers.
    pub fn start(&mut self) {
        let path = self.dir.path().join("kafka.log");
        let log = File::create(&path).unwrap();
        let mut broker = java("kafka");
        broker.args(&self.java_options).args([
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "kafka.Kafka",
            "server.properties",
        ]);
        broker.current_dir(&self.dir).stdout(log.try_clone().unwrap()).stderr(log);
        let (process, client) = (self.process.insert(Running(broker.spawn().unwrap())), consumer(&self.address));
        wait_until("Kafka to start", || {
            assert!(process.0.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&path).unwrap());
            client.fetch_metadata(None, SHORT).is_ok_and(|found| !found.brokers().is_empty())
        });
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let admin: AdminClient<_> = ClientConfig::new().set("bootstrap.servers", &self.address).create().unwrap();
        let topic = NewTopic { config: settings.into(), ..NewTopic::new(name, partitions, TopicReplication::Fixed(1)) };
        let created = admin.create_topics([&topic], &AdminOptions::new().request_timeout(Some(PATIENCE)));
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(created).unwrap()[0].as_ref().unwrap();
        self.read(name);
    }

    pub fn produce(&self, topic: &str, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let mut config = ClientConfig::new();
        let producer: BaseProducer =
            config.set("bootstrap.servers", &self.address).set("max.in.flight", "1").create().unwrap();
        values.into_iter().for_each(|value| {
            producer.send(BaseRecord::to(topic).key("").payload(value.as_ref())).map_err(|(error, _)| error).unwrap()
        });
        producer.flush(PATIENCE).unwrap();
    }

    pub fn deny_writes(&self, topic: &str, is_denied: bool) {
        self.deny(["TOPIC", topic, "WRITE", &is_denied.to_string()]);
    }

    pub fn deny_describing_group(&self, group: &str) {
        self.deny(["GROUP", group, "DESCRIBE", "true"]);
    }

    fn deny(&self, arguments: [&str; 4]) {
        stdout_of(
            java("kafka").arg(repository().join("tests/java/kafka/Deny.java")).arg(&self.address).args(arguments),
        );
    }

    pub fn read(&self, topic: &str) -> Topic {
        Topic::read(&self.address, topic)
    }
}

pub fn consumer(address: &str) -> BaseConsumer {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", address).set("group.id", "test").set("enable.auto.commit", "false");
    config.set("reconnect.backoff.max.ms", "100").set("fetch.wait.max.ms", "20").set("fetch.queue.backoff.ms", "10");
    config.create().unwrap()
}

/// All that a topic holds.
pub struct Topic {
    pub records: Vec<OwnedMessage>,
}

impl Topic {
    pub fn read(address: &str, topic: &str) -> Self {
        let (consumer, mut partitions) = (consumer(address), TopicPartitionList::new());
        let count = wait_for("the topic", || {
            let found = consumer.fetch_metadata(Some(topic), SHORT).ok()?;
            Some(found.topics().first()?.partitions().len()).filter(|count| *count > 0)
        });
        let (mut total, mut records) = (0, Vec::new());
        for partition in 0..count as i32 {
            total += wait_for("its leader", || consumer.fetch_watermarks(topic, partition, SHORT).ok()).1 as usize;
            partitions.add_partition_offset(topic, partition, Offset::Beginning).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        wait_until("its records", || {
            while let Some(Ok(record)) = (records.len() < total).then(|| consumer.poll(SHORT)).flatten() {
                records.push(record.detach());
            }
            records.len() == total
        });
        Self { records }
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.records.iter().map(|record| record.payload().unwrap())
    }

    pub fn envelopes(&self) -> impl Iterator<Item = Value> {
        self.values().map(|value| serde_json::from_slice(value).unwrap())
    }

    /// The notifications, with their repeats.
    pub fn messages(&self) -> impl Iterator<Item = (Value, Stamp)> {
        let mut decoder = Decoder::new(usize::MAX);
        let messages = self.values().filter_map(move |value| decoder.push(value).unwrap());
        messages.map(|message| (serde_json::from_str(&message.json).unwrap(), message.stamp))
    }

    /// For each series of numbered events, the numbers in the order of their first arrival.
    pub fn first_arrivals(&self) -> BTreeMap<String, Vec<u64>> {
        let (mut seen, mut arrivals) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for (series, number) in self.messages().map(|(notification, _)| events::identify(&notification)) {
            if seen.insert((series.clone(), number)) {
                arrivals.entry(series).or_default().push(number);
            }
        }
        arrivals
    }

    /// Nothing of the series is missing, and nothing first came early.
    #[track_caller]
    pub fn assert_arrived(&self, series: &str, wanted: impl IntoIterator<Item = u64>) {
        let arrived = self.first_arrivals().remove(series).unwrap_or_default();
        let wanted: Vec<_> = wanted.into_iter().collect();
        let at = arrived.iter().zip(&wanted).take_while(|(arrived, wanted)| arrived == wanted).count();
        assert_eq!(arrived.get(at), wanted.get(at), "arrival {at} of {series}, which has {} in all", arrived.len());
    }
}
