//! How soon a real Atlas has applied a backlog, with and without compaction, and what confirming that costs.

use std::time::{Duration, Instant};

use atlas_model::Notification;
use atlas_model::envelope::{Encoder, Stamp};
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Compactor;
use atlas_model::internal::schema::Schema;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::Producer;
use rdkafka::{Offset, TopicPartitionList};

use crate::peer::Bare;
use crate::support::atlas::Atlas;
use crate::support::backlogs::{day_of_statements, new_tables, renames_and_drops, warehouse};
use crate::support::kafka::TOPIC;
use crate::support::{PATIENCE, repository, shared};
use crate::{micros, percentile};

const ROUNDS: usize = 3;

/// From a marker for its names to what is there beforehand, and the backlog.
type Backlog = fn(&str) -> [Vec<String>; 2];

const BACKLOGS: [(&str, &str, Backlog); 6] = [
    ("A day of hourly statements, tables named", "4", |it| [warehouse(it), day_of_statements(it, false)].map(texts)),
    ("The same, tables carried", "4", |it| [warehouse(it), day_of_statements(it, true)].map(texts)),
    ("200 new tables without columns", "7", |it| [Vec::new(), new_tables(it, 200, 0)].map(texts)),
    ("Ten dbt builds, through OpenLineage", "4", |it| [dbt_builds(it, 0..1), dbt_builds(it, 1..11)]),
    ("40 new tables of 20 columns", "0.95", |it| [Vec::new(), new_tables(it, 40, 20)].map(texts)),
    ("Only renames and drops", "0.95", |it| [new_tables(it, 20, 3), renames_and_drops(it, 20)].map(texts)),
];

fn texts(events: Vec<Notification>) -> Vec<String> {
    events.iter().map(ToString::to_string).collect()
}

/// One recorded build, again and again, each time an hour later and with runs of its own.
fn dbt_builds(marker: &str, builds: std::ops::Range<u32>) -> Vec<String> {
    let recorded =
        std::fs::read_to_string(shared("samples/openlineage/dbt.jsonl")).unwrap().replace("localhost", marker);
    let run_ids = regex::Regex::new(r#"("runId": ?")[0-9a-f]{8}"#).unwrap();
    let build = |number: u32| {
        run_ids.replace_all(&recorded, format!("${{1}}{number:08x}")).replace("-26T04:", &format!("-26T{number:02}:"))
    };
    builds.map(build).collect()
}

pub fn run() {
    let Some(atlas) = start() else { return };
    println!(
        "| Backlog | Events | One by one | Compacted | Sooner | Aim | `confirm`, over one by one |\n|---|---|---|---|---|---|---|"
    );
    for (number, (name, aim, backlog)) in BACKLOGS.into_iter().enumerate() {
        let rounds: Vec<_> = (0..ROUNDS)
            .map(|round| {
                // Atlas slows as it fills, so neither always goes first.
                let mut pair = [round % 2 == 1, round % 2 == 0].map(|compacts| {
                    (compacts, drain(&atlas, &format!("b{number}r{round}{compacts}"), backlog, compacts))
                });
                pair.sort_by_key(|(compacts, _)| *compacts);
                pair.map(|(_, drained)| drained)
            })
            .collect();
        let median =
            |of: &dyn Fn(&[Drained; 2]) -> f64| percentile(&mut rounds.iter().map(of).collect::<Vec<_>>(), 0.5);
        println!(
            "| {name} | {} | {:.1} s | {:.1} s | {:.2} | {aim} | {:.2} |",
            rounds[0][0].events,
            median(&|[off, _]| off.secs),
            median(&|[_, on]| on.secs),
            median(&|[off, on]| off.secs / on.secs),
            median(&|[off, _]| off.confirm_secs / off.secs),
        );
    }
}

/// What the compactor's size of a message rests on.
pub fn run_sizes() {
    let Some(atlas) = start() else { return };
    let schema = Schema::parse(atlas.get("v2/types/typedefs").unwrap().to_string().as_bytes()).unwrap();
    let sizes = [12, 25, 50, 100, 200];
    println!(
        "| Seconds, by entities in a message | {} |\n|---|{}",
        sizes.map(|it| it.to_string()).join(" | "),
        "---|".repeat(sizes.len())
    );
    for (count, columns) in [(400, 0), (80, 5), (20, 20)] {
        let mut times = sizes.map(|_| Vec::new());
        for round in 0..ROUNDS {
            for (size, times) in sizes.iter().zip(&mut times) {
                let (mut compactor, bare) =
                    (Compactor::default().with_message_entities(*size), Bare::new(&atlas.brokers, "0"));
                let events = texts(new_tables(&format!("s{size}c{columns}r{round}"), count, columns));
                events.iter().for_each(|event| compactor.add(&Parsed::new(event), &schema).unwrap());
                times.push(micros(|| {
                    for message in compactor.finish() {
                        bare.send(
                            TOPIC,
                            &String::from_utf8(Encoder::wrap(message.json.as_bytes(), &Stamp::default())).unwrap(),
                        );
                    }
                    bare.0.flush(PATIENCE).unwrap();
                    wait_for_consumer(&atlas);
                }));
            }
        }
        println!(
            "| {count} new tables of {columns} columns | {} |",
            times.map(|mut it| format!("{:.1}", percentile(&mut it, 0.5) / 1e6)).join(" | ")
        );
    }
}

/// Warm, since a JVM is slow at first.
pub fn start() -> Option<Atlas> {
    if !repository().join("../shared").exists() {
        println!("Left out, since ../shared is absent.");
        return None;
    }
    let atlas = Atlas::running();
    [false, true]
        .into_iter()
        .for_each(|compacts| _ = drain(&atlas, &format!("warm{compacts}"), BACKLOGS[1].2, compacts));
    Some(atlas)
}

struct Drained {
    events: u64,
    /// From the start of the drain until Atlas has committed the last message.
    secs: f64,
    confirm_secs: f64,
}

fn drain(atlas: &Atlas, marker: &str, backlog: Backlog, compacts: bool) -> Drained {
    let ([before, backlog], site) = (backlog(marker), atlas.site().with("atlas.metadata.namespace", marker));
    site.pipe("emit --wait 120 -D atlas.hook.compact=true", before.join("\n")).exits(0);
    wait_for_consumer(atlas);
    let (site, since) = (site.with("atlas.hook.compact", compacts), jiff::Timestamp::now());
    site.pipe("emit -D atlas.hook.ship=false", backlog.join("\n")).exits(0);
    let events = site.status()["pending"].as_u64().unwrap();
    let secs = micros(|| {
        site.drain();
        wait_for_consumer(atlas);
    }) / 1e6;
    let confirm_secs = micros(|| drop(site.run(&format!("confirm --since {since}")).exits(0))) / 1e6;
    Drained { events, secs, confirm_secs }
}

pub fn wait_for_consumer(atlas: &Atlas) {
    let (mut config, mut partitions) = (rdkafka::ClientConfig::new(), TopicPartitionList::new());
    let group: BaseConsumer =
        config.set("bootstrap.servers", &atlas.brokers).set("group.id", "atlas").create().unwrap();
    partitions.add_partition(TOPIC, 0);
    let (Ok((_, end @ 1..)), start) = (group.fetch_watermarks(TOPIC, 0, PATIENCE), Instant::now()) else { return };
    while group.committed_offsets(partitions.clone(), PATIENCE).unwrap().elements()[0].offset() != Offset::Offset(end) {
        assert!(start.elapsed() < PATIENCE * 5, "Atlas did not get to the end");
        std::thread::sleep(Duration::from_millis(20));
    }
}
