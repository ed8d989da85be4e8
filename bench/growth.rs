//! Costs that must grow no faster than the work: each at a usual size, and at ten times it.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;

use crate::percentile;
use crate::support::backlogs::new_tables;
use crate::support::events::event;
use crate::support::free_port;
use crate::support::kafka::Kafka;
use crate::support::site::Site;
use crate::workload::{built_in_types, with_types};

const JOBS: [u64; 2] = [2000, 20_000];
const OPEN_RUNS: [u64; 2] = [1000, 10_000];
const DEAD_LETTERS: [u64; 2] = [500, 5000];

pub fn run() {
    let kafka = Kafka::with_topic();
    println!("| Processor time | Usual | Ten times it | Ratio | Aim | Peak memory |\n|---|---|---|---|---|---|");
    let sites = JOBS.map(|jobs| {
        let site = Site::writing_for(&kafka.address).with("atlas.hook.spool.sync", "never");
        (0..jobs).for_each(|number| site.hook().emit(event("a", number)).unwrap());
        site
    });
    let in_outage =
        format!("emit --wait 0.05 -D atlas.hook.ship=true -D atlas.kafka.bootstrap.servers=127.0.0.1:{}", free_port());
    for (name, arguments) in [("only writes", "emit"), ("tries to ship", &in_outage)] {
        let [usual, large] = sites.each_ref().map(|site| {
            let job = |number| processor_ms(|| drop(site.pipe(arguments, event("b", number))));
            percentile(&mut (0..41).map(job).collect::<Vec<_>>(), 0.5)
        });
        println!(
            "| One more job that {name}, behind 2,000 short jobs | {usual:.1} ms | {large:.1} ms | {:.1} | 1 | |",
            large / usual
        );
    }
    print_drains("Draining what 2,000 short jobs left", &sites);

    let sites = DEAD_LETTERS.map(|count| {
        let site = Site::writing_for(&kafka.address).with("atlas.hook.allowed.topics", "another");
        site.fill("a", 0..count);
        site
    });
    print_drains("Setting 500 events aside", &sites);
    assert_eq!(sites[1].status()["dead_letters"], DEAD_LETTERS[1]);

    let types = built_in_types();
    for (name, compacts) in [("Draining 2,000 tables of 20 columns, checked", false), ("The same, compacted", true)] {
        let sites = JOBS.map(|count| {
            let site = Site::writing_for(&kafka.address).with("atlas.hook.compact", compacts);
            let hook = site.hook();
            new_tables("m", count as usize, 20).iter().for_each(|event| hook.emit(event).unwrap());
            with_types(site, &types)
        });
        print_drains(name, &sites);
    }

    let [usual, large] = OPEN_RUNS.map(|count| {
        let site = Site::writing_for(&kafka.address);
        site.hook().emit_all((0..count).map(start_of_run)).unwrap();
        let one_more = |run| processor_ms(|| drop(site.pipe("emit", start_of_run(run)).exits(0)));
        percentile(&mut (count..count + 41).map(one_more).collect::<Vec<_>>(), 0.5)
    });
    println!(
        "| One more OpenLineage event, behind 1,000 open runs | {usual:.1} ms | {large:.1} ms | {:.1} | 1 | |",
        large / usual
    );
}

fn start_of_run(run: u64) -> String {
    let fields: Vec<_> = (0..20).map(|number| json!({ "name": format!("c{number}"), "type": "int" })).collect();
    let job = json!({ "namespace": "etl", "name": "job", "facets": { "jobType": { "processingType": "BATCH" } } });
    let output =
        json!({ "namespace": "hive://", "name": format!("db.t{run}"), "facets": { "schema": { "fields": fields } } });
    json!({ "eventType": "START", "eventTime": "2026-01-01T00:00:00Z", "run": { "runId": run.to_string() }, "job": job, "outputs": [output] }).to_string()
}

fn print_drains(name: &str, sites: &[Site; 2]) {
    let mut peak_mb = 0.0;
    let [usual, large] = sites.each_ref().map(|site| {
        processor_ms(|| {
            let mut daemon = site.spawn("daemon --drain");
            while daemon.0.try_wait().unwrap().is_none() {
                peak_mb = crate::peak_megabytes(daemon.0.id()).max(peak_mb);
                std::thread::sleep(Duration::from_millis(10));
            }
            assert_eq!(daemon.exit_code(), Some(0));
        })
    });
    println!("| {name} | {usual:.0} ms | {large:.0} ms | {:.1} | 12 or less | {peak_mb:.0} MB |", large / usual);
}

/// Of the child processes that end during `call`.
fn processor_ms(call: impl FnOnce()) -> f64 {
    let used = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1000.0
    };
    let before = used();
    call();
    used() - before
}
