//! How long one call takes: ours in three languages, the peers', and the floor.

use std::fs::File;
use std::io::Write;

use rdkafka::producer::Producer;

use crate::peer::{self, Bare};
use crate::support::jvm::with_drop_in;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;
use crate::support::{PATIENCE, free_port, repository};
use crate::workload::Workload;
use crate::{SHARES, chart, micros, percentile};

/// Rust's callers take turns, so that all meet the same machine.
const ROUNDS: usize = 20;
/// The two that are compared, by their place in [`measure`], and the aims at 1 and at 10 KB.
const AIMS: [(&str, usize, usize, &str); 6] = [
    ("Rust, over the floor", 1, 0, "1.5 or less; p99 3 or less"),
    ("Rust only writing, over the floor", 2, 0, ""),
    ("Atlas's hook spooling, over our Java", 6, 4, "50 at 1 KB, 20 at 10 KB"),
    ("The same, when both start from Atlas's objects", 6, 5, ""),
    ("Atlas's hook spooling, over the same with the drop-in", 6, 13, "6 at 10 KB"),
    ("`confluent-kafka`, over our Python", 11, 10, "1.5"),
];

pub struct Row {
    pub name: &'static str,
    /// The event survives a kill of the process once the call has returned.
    pub is_durable: bool,
    /// The median, p99 and p99.9, in µs.
    pub times: [f64; 3],
}

pub fn run() {
    let (kafka, mut sizes) = (Kafka::with_topic(), Vec::new());
    for (workload, count) in
        [(Workload::small(), 40_000), (Workload::tables(15), 10_000), (Workload::tables(340), 2500)]
    {
        let events: Vec<_> = (0..count).map(|number| workload.event(number)).collect();
        let size = format!("{:.0} KB", events.iter().map(String::len).sum::<usize>() as f64 / count as f64 / 1000.0);
        sizes.push((size, measure(&kafka.address, &events)));
    }
    let heads: String = sizes.iter().map(|(size, _)| format!(" {size} |")).collect();
    println!("| Median / p99 / p99.9 in µs | Survives `kill -9` |{heads}\n|---|---|---|---|---|");
    for (index, Row { name, is_durable, .. }) in sizes[0].1.iter().enumerate() {
        let cells: String =
            sizes.iter().map(|(_, rows)| format!(" {} |", rows[index].times.map(chart::rounded).join(" / "))).collect();
        println!("| {name} | {} |{cells}", if *is_durable { "yes" } else { "no" });
    }
    println!("\n| Ratio of medians (of p99) |{heads} Aim |\n|---|---|---|---|---|");
    for (name, over, under, aim) in AIMS {
        let ratio = |rows: &[Row], at: usize| rows[over].times[at] / rows[under].times[at];
        let cells: String =
            sizes.iter().map(|(_, rows)| format!(" {:.1} ({:.1}) |", ratio(rows, 0), ratio(rows, 1))).collect();
        println!("| {name} |{cells} {aim} |");
    }
    std::fs::write(repository().join("docs/emit.svg"), chart::draw(&sizes[1].0, &sizes[1].1)).unwrap();
}

fn measure(brokers: &str, events: &[String]) -> Vec<Row> {
    let site = || Site::sending_to(brokers);
    let (own, mut times) = (site(), [const { Vec::new() }; 4]);
    let (hook, mut file, bare) = (own.hook(), File::create(own.path("floor")).unwrap(), Bare::new(brokers, "5"));
    let apart = Site::writing_for(brokers);
    let writer = apart.hook();
    let mut floor = |event: &[u8]| {
        serde_json::from_str::<serde::de::IgnoredAny>(str::from_utf8(event).unwrap()).unwrap();
        std::hint::black_box(crc32fast::hash(event));
        file.write_all(event).unwrap();
    };
    for round in events.chunks(events.len() / ROUNDS) {
        times[0].extend(round.iter().map(|event| micros(|| floor(event.as_bytes()))));
        times[1].extend(round.iter().map(|event| micros(|| hook.emit_json(event).unwrap())));
        assert!(hook.flush(PATIENCE));
        times[2].extend(round.iter().map(|event| micros(|| writer.emit_json(event).unwrap())));
        times[3].extend(round.iter().map(|event| micros(|| bare.send(TOPIC, event))));
        bare.0.flush(PATIENCE).unwrap();
    }
    // The slow ones get fewer. Atlas's queue holds no more than 10,000 anyway.
    let (fewer, down) = (&events[..(events.len() / 2).min(9000)], format!("127.0.0.1:{}", free_port()));
    let [floor, ours, only_writing, bare] = times;
    let rows = [
        ("The floor: validate, checksum, `write()`", true, floor),
        ("**atlas-hook**, Rust", true, ours),
        ("**atlas-hook**, Rust, only writing", true, only_writing),
        ("Bare librdkafka", false, bare),
        ("**atlas-hook**, Java", true, peer::java(&site(), "ours", events, brokers).0),
        ("**atlas-hook**, Java, with Atlas's `toJson`", true, peer::java(&site(), "objects", fewer, brokers).0),
        ("Atlas's hook, spooling", true, peer::java(&peer::spooling(&down), "stock", fewer, &down).0),
        ("Atlas's hook, synchronous", true, peer::java(&peer::synchronous(brokers), "stock", fewer, brokers).0),
        ("Atlas's hook, asynchronous", false, peer::java(&site(), "stock", fewer, brokers).0),
        ("Kafka's Java producer", false, peer::java(&site(), "producer", events, brokers).0),
        ("**atlas-hook**, Python", true, peer::python(&site(), "ours", events, brokers).0),
        ("`confluent-kafka` with `json.dumps`", false, peer::python(&site(), "confluent", events, brokers).0),
        ("`persist-queue`, which syncs each call", true, peer::python(&site(), "persist", fewer, brokers).0),
        (
            "Atlas's hook, with the **atlas-hook** drop-in",
            true,
            peer::java(&with_drop_in(site()), "stock", fewer, brokers).0,
        ),
    ];
    // The first fifth warms up.
    let row = |(name, is_durable, mut times): (_, _, Vec<f64>)| {
        let start = times.len() / 5;
        Row { name, is_durable, times: SHARES.map(|share| percentile(&mut times[start..], share)) }
    };
    rows.into_iter().map(row).collect()
}
