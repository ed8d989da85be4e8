//! The memo: shared by processes, whole after a kill, and within its limits.

use std::time::Duration;

use atlas_hook::build::{Job, hive};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::catalog::Catalog;
use crate::support::openlineage::{ALIASES, Daemon, OWN_PLACES, batch, dataset, event, site_of, table};
use crate::support::site::Site;
use crate::support::{assert_contains, free_port, http, http_get, wait_until};

/// Only its start names the input.
fn run(number: usize) -> [Value; 2] {
    let (id, output) = (number.to_string(), [table(&format!("db.t{number}"))]);
    let mut start = event("START", &id, "job", &[table("db.a")], &output);
    start["job"]["facets"] = json!({ "jobType": { "processingType": "BATCH" } });
    [start, event("COMPLETE", &id, "job", &[], &[])]
}

fn flows_of(count: usize) -> Vec<String> {
    let mut flows: Vec<_> = (0..count).map(|number| format!("db.a > db.t{number}")).collect();
    flows.sort();
    flows
}

#[test]
fn hooks_that_take_turns_see_each_others_runs() {
    let server = Server::start().unwrap();
    let site = site_of(&server);
    let hooks = [site.hook(), site.hook()];
    for number in 0..150 {
        let [start, complete] = run(number);
        hooks[number % 2].emit(start).unwrap();
        hooks[number / 2 % 2].emit(complete).unwrap();
    }
    hooks.iter().for_each(|hook| assert!(hook.close(crate::support::PATIENCE).unwrap()));
    assert_eq!(Catalog::of(&server).flows("hive_process"), flows_of(150));
}

#[test]
fn a_daemon_that_is_killed_at_any_moment_loses_nothing_if_the_sender_tries_again() {
    let server = Server::start().unwrap();
    let site = site_of(&server);
    let events: Vec<_> = (0..200).flat_map(run).collect();
    let (mut next, mut rng) = (0, fastrand::Rng::with_seed(1));
    let mut longest_micros = 60_000;
    while next < events.len() {
        // So that a slow machine gets on too.
        longest_micros += 5000;
        let daemon = Daemon::start(&site);
        let (port, lifetime) = (daemon.port, Duration::from_micros(rng.u64(..longest_micros)));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                std::thread::sleep(lifetime);
                drop(daemon);
            });
            let is_accepted = |event: &&Value| {
                http(port, "POST", "/api/v1/lineage", "", event.to_string()).is_some_and(|reply| reply.0 == 200)
            };
            next += events[next..].iter().take_while(is_accepted).count();
        });
    }
    site.drain();
    assert_eq!(Catalog::of(&server).flows("hive_process"), flows_of(200));
}

#[test]
fn the_memo_counts_against_the_quota() {
    const QUOTA: u64 = 4 << 20;
    let site = Site::new().with("atlas.hook.spool.max.bytes", QUOTA);
    let hook = site.hook();
    for number in 0..300 {
        let [mut start, _] = run(number);
        start["inputs"][0]["facets"] = json!({ "documentation": { "description": "x".repeat(20_000) } });
        hook.emit(start).unwrap();
    }
    let status = site.status();
    let bytes = status["disk_bytes"].as_u64().unwrap();
    assert!((500_000..QUOTA / 2).contains(&bytes) && status["forgotten_runs"].as_u64() > Some(200), "{status}");
}

#[test]
fn a_daemon_that_cannot_write_the_memo_reports_its_refusals() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    let daemon = Daemon::start(&site);
    std::fs::create_dir_all(site.queue_dir().join("memo.db")).unwrap();
    crate::support::java::stdout_of(std::process::Command::new("chmod").args(["-R", "go="]).arg(site.path("spool")));
    let [start, _] = run(0);
    assert_eq!(daemon.post("", start.to_string()).0, 503);
    let (status, why) = http_get(daemon.port, "/readyz", "").unwrap();
    assert!(status == 503 && why.contains("events are being refused"), "{why}");
    wait_until("the count", || site.status()["refused"] == 1);
    std::fs::remove_dir(site.queue_dir().join("memo.db")).unwrap();
    assert_eq!([daemon.post("", start.to_string()).0, http_get(daemon.port, "/readyz", "").unwrap().0], [200, 200]);
}

#[test]
fn a_job_that_tells_no_query_keeps_its_last() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let job = Job::new("j").with_outputs([hive::Table::new("db.t")]);
    for job in [job.clone().with_query("select a from u"), job] {
        let hook = site.hook();
        hook.emit(job).unwrap();
        assert!(hook.close(crate::support::PATIENCE).unwrap());
    }
    assert_eq!(Catalog::of(&server).entity("hive_process", "j")["attributes"]["queryText"], "select a from u");
}

#[test]
fn past_ten_thousand_open_runs_the_oldest_are_forgotten() {
    let site = Site::new().with(ALIASES, OWN_PLACES);
    let fields: Vec<_> = (0..20).map(|number| json!({ "name": format!("c{number}"), "type": "int" })).collect();
    let input = [dataset("hive://metastore:9083", "db.a", json!({ "schema": { "fields": fields } }))];
    let run = |state, run: usize| {
        let (inputs, output) = (if state == "START" { &input[..] } else { &[] }, [table(&format!("db.t{run}"))]);
        batch(event(state, &run.to_string(), "app.j", inputs, &output)).to_string()
    };
    let hook = site.hook();
    let has_input = |number| {
        hook.emit(run("COMPLETE", number)).unwrap();
        site.run("spool cat").stdout.lines().last().unwrap().contains("db.a@primary")
    };
    hook.emit_all([run("START", 0), run("START", 1)]).unwrap();
    hook.emit_all((2..10_000).map(|number| run("START", number))).unwrap();
    assert!(site.status()["accepted"] == 0 && has_input(0));
    let log = site
        .pipe("emit", (10_000..12_002).map(|number| run("START", number) + "\n").collect::<String>())
        .exits(0)
        .stderr;
    assert_contains(log, &["2001 OpenLineage runs that have not ended are forgotten"]);
    assert!(site.status()["forgotten_runs"] == 2001 && !has_input(1) && has_input(12_001));

    std::fs::write(site.queue_dir().join("memo.db"), "garbled".repeat(1000)).unwrap();
    std::fs::remove_file(site.queue_dir().join("memo.db-wal")).unwrap();
    assert_contains(site.pipe("emit", run("START", 0)).exits(0).stderr, &["damaged"]);
}
