//! What a hook costs a short job, and an idle one.

use std::process::Command;
use std::time::Duration;

use crate::support::java::stdout_of;
use crate::support::kafka::Kafka;
use crate::support::languages::built;
use crate::support::repository;
use crate::support::site::Site;
use crate::workload::{Workload, types_of, with_types};
use crate::{micros, peer, percentile};

pub fn run() {
    let (kafka, event) = (Kafka::with_topic(), Workload::small().event(0));
    let site = Site::writing_for(&kafka.address);
    let job = || {
        let hook = site.hook();
        hook.emit_json(&event).unwrap();
        hook.close(Duration::ZERO).unwrap();
    };
    let job_ms = percentile(&mut (0..201).map(|_| micros(job)).collect::<Vec<_>>(), 0.5) / 1000.0;
    let script =
        "import time; start = time.perf_counter(); import atlas_hook; print(1000 * (time.perf_counter() - start))";
    let import =
        |_| stdout_of(Command::new(built("testbed/peers/bin/python")).args(["-c", script])).trim().parse().unwrap();
    let import_ms = percentile(&mut (0..21).map(import).collect::<Vec<_>>(), 0.5);
    let events = [event];
    let site = |ships: bool| Site::sending_to(&kafka.address).with("atlas.hook.ship", ships);
    let measure = |what, site, ships| peer::python(&site, what, &events, if ships { &kafka.address } else { "" }).0[0];
    let megabytes = |site, ships| measure("memory", site, ships) / 1000.0;
    let busy_us = measure("idle", site(true), true);
    println!("| What | Measured | Aim |\n|---|---|---|");
    println!("| Open, emit one event and close, with `ship=false` | {job_ms:.1} ms | under 5 |");
    println!("| `import atlas_hook` | {import_ms:.1} ms | under 20 |");
    println!("| An idle, connected hook in Python: share of a core | {:.3}% | under 0.1 |", busy_us / 1e4);
    let added = megabytes(site(true), true);
    println!("| The resident memory that it adds, with the import | {added:.1} MB | under 15 |");

    let models = repository().join("../shared/atlas/models");
    if !models.exists() {
        return println!("The memory of types is left out, since ../shared is absent.");
    }
    let types = types_of(atlas_server::Server::builder().models(models));
    for (name, ships, aim) in [("ships", true, "under 10"), ("only writes", false, "0")] {
        let added = megabytes(with_types(site(ships), &types), ships) - megabytes(site(ships), ships);
        println!("| What all of Atlas's stock types add to a hook that {name} | {added:.1} MB | {aim} |");
    }
}
