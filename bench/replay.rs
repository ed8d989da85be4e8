//! How fast a backlog reaches Kafka, and how soon a single event does.

use std::time::Duration;

use atlas_model::envelope::{Encoder, Stamp};
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Footprint;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::Producer;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::peer::{self, Bare};
use crate::support::kafka::{Kafka, TOPIC, consumer};
use crate::support::proxy::Proxy;
use crate::support::site::Site;
use crate::support::{PATIENCE, histories, wait_for, wait_until};
use crate::workload::{Workload, built_in_types, with_types};
use crate::{SHARES, medians, micros, percentile};

const ROUNDS: usize = 3;

pub fn run() {
    let mut kafka = Kafka::stopped_with(&[], "log.message.timestamp.type=LogAppendTime");
    kafka.start();
    kafka.create_topic(TOPIC, 1, &[]);
    println!("| What | atlas-hook | Peer | | Aim |\n|---|---|---|---|---|");
    let far = Proxy::with_delay(&kafka.address, Duration::from_millis(20));
    for (size, workload, count, brokers) in [
        ("1 KB", Workload::small(), 300_000, &kafka.address),
        ("10 KB", Workload::tables(15), 40_000, &kafka.address),
        ("200 KB", Workload::tables(340), 1500, &kafka.address),
        ("1 KB with 20 ms of round trip", Workload::small(), 100_000, &far.address),
    ] {
        let events: Vec<_> = (0..count).map(|number| workload.event(number)).collect();
        let wrap = |event: &String| String::from_utf8(Encoder::wrap(event.as_bytes(), &Stamp::default())).unwrap();
        let records: Vec<_> = events.iter().map(wrap).collect();
        let bare = || {
            rate(&kafka.address, count, || {
                let bare = Bare::new(brokers, "5");
                records.iter().for_each(|record| bare.send(TOPIC, record));
                bare.0.flush(PATIENCE).unwrap();
            })
        };
        let [ours, bare] = medians(ROUNDS, || (replay(brokers, &events), bare()));
        println!(
            "| Creates of {size}, against bare librdkafka | {ours:.0}/s | {bare:.0}/s | {:.2} times | 0.85 |",
            ours / bare
        );
    }

    let (tables, types) = (Workload::tables(15), built_in_types());
    for (size, workload, count) in [("1 KB", &Workload::small(), 100_000), ("10 KB", &tables, 20_000)] {
        let events: Vec<_> = (0..count).map(|number| workload.event(number)).collect();
        let [checked, unchecked] = medians(ROUNDS, || {
            let site = with_types(Site::writing_for(&kafka.address), &types);
            (replay_from(site, &kafka.address, &events), replay(&kafka.address, &events))
        });
        println!(
            "| Creates of {size} checked against types, against unchecked | {checked:.0}/s | {unchecked:.0}/s | {:.2} times | 0.8 |",
            checked / unchecked
        );
    }

    let history: Vec<_> = histories::history(1, 300).iter().flatten().map(ToString::to_string).collect();
    println!(
        "| A history ({} events) with 20 ms of round trip | {:.0}/s | | | |",
        history.len(),
        replay(&far.address, &history)
    );
    for (name, statements, creates_between) in [("A history", 1200, 0), ("A history among creates", 300, 19)] {
        let mut history = Vec::new();
        for statement in histories::history(1, statements) {
            history.extend(statement.iter().map(ToString::to_string));
            history.extend((history.len()..).take(creates_between).map(|number| tables.event(number)));
        }
        let [ours, theirs] = against_atlas_spool(&mut kafka, &history);
        let alone = history.iter().filter(|event| Footprint::of(&Parsed::new(event)) == Footprint::Alone).count();
        println!(
            "| {name} ({} events, {alone} of them alone), against Atlas's spool | {ours:.0}/s | {theirs:.0}/s | {:.1} times | |",
            history.len(),
            ours / theirs
        );
    }

    let [ours, bare] = latency(&kafka.address);
    let cell = |times: [f64; 3]| times.map(|ms| format!("{ms:.2}")).join(" / ");
    println!(
        "| From the call to a consumer, against bare librdkafka: median / p99 / p99.9 | {} ms | {} ms | {:+.2} ms | 2 ms |",
        cell(ours),
        cell(bare),
        ours[0] - bare[0]
    );
}

/// Atlas's hook spools only while the broker is down, so both meet one that has just started.
fn against_atlas_spool(kafka: &mut Kafka, events: &[String]) -> [f64; 2] {
    let address = kafka.address.clone();
    medians(ROUNDS, || {
        kafka.kill();
        kafka.start();
        let (ours, site) = (replay(&address, events), peer::spooling(&address));
        let theirs = rate(&address, events.len(), || {
            kafka.kill();
            let process = peer::java(&site, "stock", events, &address);
            kafka.start();
            process
        });
        (ours, theirs)
    })
}

fn replay(brokers: &str, events: &[String]) -> f64 {
    replay_from(Site::writing_for(brokers), brokers, events)
}

fn replay_from(site: Site, brokers: &str, events: &[String]) -> f64 {
    let writer = site.hook();
    events.iter().for_each(|event| writer.emit_json(event).unwrap());
    writer.close(Duration::ZERO).unwrap();
    rate(brokers, events.len(), || site.drain())
}

/// From the broker's own times for the first and the last record, so that no wait for a start counts.
fn rate<T>(brokers: &str, count: usize, send: impl FnOnce() -> T) -> f64 {
    let end = || wait_for("the topic", || consumer(brokers).fetch_watermarks(TOPIC, 0, Duration::from_secs(1)).ok()).1;
    let (first, _sender) = (end(), send());
    wait_until("the last record", || end() >= first + count as i64);
    let time_ms = |offset| reader(brokers, offset).poll(PATIENCE).unwrap().unwrap().timestamp().to_millis().unwrap();
    count as f64 * 1000.0 / (time_ms(Offset::Offset(first + count as i64 - 1)) - time_ms(Offset::Offset(first))) as f64
}

fn reader(brokers: &str, offset: Offset) -> BaseConsumer {
    let (reader, mut partitions) = (consumer(brokers), TopicPartitionList::new());
    partitions.add_partition_offset(TOPIC, 0, offset).unwrap();
    reader.assign(&partitions).unwrap();
    reader
}

/// Each event comes alone, and finds the shipper asleep.
fn latency(brokers: &str) -> [[f64; 3]; 2] {
    let (site, bare, workload) = (Site::sending_to(brokers), Bare::new(brokers, "0"), Workload::small());
    let end = consumer(brokers).fetch_watermarks(TOPIC, 0, PATIENCE).unwrap().1;
    let (hook, reader, mut times) = (site.hook(), reader(brokers, Offset::Offset(end)), [Vec::new(), Vec::new()]);
    for number in 0..2400 {
        let event = workload.event(number);
        times[number % 2].push(micros(|| {
            if number % 2 == 0 {
                hook.emit_json(&event).unwrap()
            } else {
                bare.send(TOPIC, &event)
            }
            reader.poll(PATIENCE).unwrap().unwrap();
        }));
        std::thread::sleep(Duration::from_millis(15));
    }
    times.map(|mut times| SHARES.map(|share| percentile(&mut times[200..], share) / 1000.0))
}
