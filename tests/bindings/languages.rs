//! What holds in each language.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use atlas_model::ObjectId;
use atlas_server::Server;
use regex::Regex;

use crate::support::builders::{MADE, every_builder};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::languages::{HOSTS, program};
use crate::support::reference::{apply, find};
use crate::support::site::{Output, Site};
use crate::support::{PATIENCE, Running, events, repository};

#[test]
fn in_each_language_what_was_emitted_with_kafka_down_arrives_in_order_after_a_kill() {
    let mut kafka = Kafka::with_topic();
    kafka.kill();
    let site = Site::sending_to(&kafka.address);
    for (host, series) in HOSTS.into_iter().zip(["c", "java", "python"]) {
        let mut process = Running(program(&site, host).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        process.0.stdin.as_mut().unwrap().write_all(events::lines(series, 0..2000).as_bytes()).unwrap();
        let receipts = BufReader::new(process.0.stdout.take().unwrap()).lines().take(2000);
        assert_eq!(receipts.filter(|line| line.as_ref().unwrap() == "accepted").count(), 2000, "{host}");
    }
    kafka.start();
    site.drain();
    let topic = kafka.read(TOPIC);
    ["c", "java", "python"].iter().for_each(|series| topic.assert_arrived(series, 0..2000));
}

#[test]
fn the_builders_make_the_same_in_each_language() {
    let (times, rust) = (Regex::new(r"\b1[7-9]\d{11}\b").unwrap(), Site::new());
    let spooled = |site: &Site| times.replace_all(&site.run("spool cat").exits(0).stdout, "0").into_owned();
    rust.hook().emit_all(every_builder()).unwrap();
    for host in &HOSTS[1..] {
        let site = Site::new();
        Output::of(program(&site, host).arg("builders"), b"").exits(0);
        assert_eq!(spooled(&site), spooled(&rust), "{host}");
    }
}

#[test]
fn the_server_applies_what_every_builder_makes() {
    let server = Server::start().unwrap();
    apply(&server, every_builder());
    assert_eq!(server.failures().unwrap().len(), 0, "{:?}", server.failures());
    for (type_name, name) in MADE {
        server.config().client().unwrap().entity(&ObjectId::new(type_name, name)).wait().unwrap();
    }
}

#[test]
fn in_each_language_a_flush_tells_a_dead_letter_from_an_outage() {
    let site = Site::sending_to("127.0.0.1:1").with("atlas.hook.allowed.topics", "another");
    for host in HOSTS {
        let said = Output::of(&mut program(&site, host), events::lines("a", 0..1).as_bytes()).exits(0).stdout;
        assert_eq!(said, "accepted\nundeliverable\n", "{host}");
    }
}

const EXAMPLES: [&str; 3] = ["examples/lineage.c", "examples/Lineage.java", "examples/lineage.py"];

#[test]
fn the_examples_are_the_ones_in_the_manual() {
    let manual = ["README.md", "docs/c.md", "docs/java.md", "docs/python.md"];
    let manual = manual.map(|page| std::fs::read_to_string(repository().join(page)).unwrap()).concat();
    for example in EXAMPLES {
        assert!(manual.contains(&std::fs::read_to_string(repository().join(example)).unwrap()), "{example}");
    }
}

#[test]
fn the_examples_make_their_lineage() {
    for example in EXAMPLES {
        let server = Server::start().unwrap();
        let site = Site::of(&server);
        Output::of(&mut program(&site, example), b"").exits(0);
        site.drain();
        assert!(server.wait_until_applied(PATIENCE));
        let job = find(&server, "hive_process", "nightly_top").unwrap();
        assert_eq!(job["relationshipAttributes"]["outputs"][0]["displayText"], "top", "{example}");
    }
}
