//! The programs in `bench/peers`, and bare librdkafka.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, ThreadedProducer};

use crate::support::languages::built;
use crate::support::site::Site;
use crate::support::{Running, repository};

/// With the keys that make Atlas's hook spool at once, and replay with no pause.
pub fn spooling(brokers: &str) -> Site {
    let keys = [
        ("enabled", "true"),
        ("file.rollover.sec", "15"),
        ("destination.retry.ms", "1000"),
        ("pause.before.send.sec", "0"),
    ];
    keys.into_iter().fold(synchronous(brokers).with("atlas.kafka.max.block.ms", 500), |site, (key, value)| {
        site.with(&format!("atlas.hook.spool.{key}"), value)
    })
}

pub fn synchronous(brokers: &str) -> Site {
    Site::sending_to(brokers).with("atlas.notification.hook.asynchronous", false)
}

pub fn java(site: &Site, who: &str, events: &[String], brokers: &str) -> (Vec<f64>, Running) {
    let ours = |name| built(&format!("dist/{name}-{}.jar", env!("CARGO_PKG_VERSION")));
    let jars = [built("testbed/atlas").join("*"), ours("atlas-hook"), ours("atlas-hook-dropin")];
    let mut java = Command::new("java");
    // Unconfigured, Logback would write debug lines in every call.
    java.arg("-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider");
    java.args(["-Xmx4g", "-Datlas.conf=.", "-cp"]).arg(std::env::join_paths(jars).unwrap());
    run(java.arg(repository().join("bench/peers/Peers.java")), site, who, events, brokers)
}

pub fn python(site: &Site, who: &str, events: &[String], brokers: &str) -> (Vec<f64>, Running) {
    let mut python = Command::new(built("testbed/peers/bin/python"));
    run(python.arg(repository().join("bench/peers/peers.py")), site, who, events, brokers)
}

/// Its numbers, over 1,000.
fn run(command: &mut Command, site: &Site, who: &str, events: &[String], brokers: &str) -> (Vec<f64>, Running) {
    site.write("events", events.join("\n"));
    command
        .args([who, "events", brokers])
        .current_dir(site.dir())
        .stderr(std::fs::File::create(site.path("log")).unwrap());
    let mut process = Running(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.starts_with('=')).unwrap_or_else(|| panic!("{who}: {}", site.read("log")));
    (line[1..].split_whitespace().map(|number| number.parse::<f64>().unwrap() / 1000.0).collect(), process)
}

/// With our acknowledgements: idempotent, and from all replicas.
pub struct Bare(pub ThreadedProducer<DefaultProducerContext>);

impl Bare {
    pub fn new(brokers: &str, linger_ms: &str) -> Self {
        let mut config = ClientConfig::new();
        Self(
            config
                .set("bootstrap.servers", brokers)
                .set("enable.idempotence", "true")
                .set("linger.ms", linger_ms)
                .create()
                .unwrap(),
        )
    }

    pub fn send(&self, topic: &str, value: &str) {
        while self.0.send(BaseRecord::to(topic).key("").payload(value)).is_err() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
