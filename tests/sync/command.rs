//! When `sync` refuses, and how it ends.

use std::time::{Duration, SystemTime};

use atlas_server::Server;
use serde_json::{Value, json};

use super::{counts, drop_of, emit, lines, table, with};
use crate::support::assert_contains;
use crate::support::catalog::Catalog;
use crate::support::languages::program;
use crate::support::site::{Output, Site};

fn numbered(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Value> {
    numbers.map(|number| table(&format!("sales.t{number}")))
}

#[test]
fn a_bad_line_or_an_empty_source_changes_nothing() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    emit(&site, numbered(0..2));
    let good = lines([table("sales.new")]);
    for (input, cause) in [
        (format!("{good}{{\"builder\": \n"), "line 2"),
        (format!("{good}{}", lines([drop_of(table("sales.t0"))])), "line 2: a sync takes only builders"),
        (format!("{good}{}", lines([table("")])), "name"),
        (String::new(), "empty"),
    ] {
        assert_contains(site.pipe("sync --delete -", input).exits(2).stderr, &[cause]);
    }
    assert_contains(site.run("sync --delete absent.jsonl").exits(2).stderr, &["absent.jsonl"]);
    assert_eq!(Catalog::of(&server).names("hive_table"), ["sales.t0", "sales.t1"]);
}

#[test]
fn over_the_limit_of_deletes_nothing_is_sent() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    emit(&site, numbered(0..12));
    site.write("tables", lines(numbered(11..13)));
    assert_contains(site.run("sync --delete tables").exits(1).stderr, &["11 of sales.*@primary", "the limit is 10"]);
    assert_contains(site.run("sync --delete --max-delete 3 tables").exits(1).stderr, &["the limit is 3"]);
    assert_eq!(Catalog::of(&server).names("hive_table").len(), 12);
    assert_eq!(counts(&site.run("sync --json --delete --max-delete 11 tables").exits(0).json()), [1, 0, 1, 0, 11]);
    assert_eq!(Catalog::of(&server).names("hive_table"), ["sales.t11", "sales.t12"]);
}

#[test]
fn it_says_that_it_needs_a_login() {
    let refused = Site::sending_to("127.0.0.1:1").pipe("sync -", lines(numbered(0..1))).exits(2);
    assert_contains(refused.stderr, &["atlas.rest.address and a login"]);
}

#[test]
fn what_an_outage_has_held_back_is_not_sent_later() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    emit(&site, numbered(0..2));
    let site = site.with("atlas.hook.ship", false);
    // No shipper runs, so its delete stays in the spool.
    let timed_out = site.pipe("sync --delete --timeout 6 -", lines(numbered(0..1))).exits(75);
    assert_contains(timed_out.stderr, &["the time ran out", "wait in the spool"]);
    assert_eq!(site.status()["pending"], 1);
    site.drain();
    assert_eq!(Catalog::of(&server).names("hive_table"), ["sales.t0", "sales.t1"]);
}

#[test]
fn with_rest_down_the_time_runs_out() {
    let server = Server::start().unwrap();
    server.set_unavailable(true);
    let timed_out = Site::of(&server).pipe("sync --timeout 1 -", lines(numbered(0..1))).exits(75);
    assert_contains(timed_out.stderr, &["the time ran out"]);
}

#[test]
fn a_table_that_atlas_would_discard_fails_the_sync() {
    let server = Server::start().unwrap();
    let tables = [with(table("sales.bad"), "attributes", json!({ "retention": "for ever" }))];
    let report =
        Site::of(&server).pipe("sync --json -", lines(tables.into_iter().chain(numbered(0..3)))).exits(1).json();
    assert_eq!((counts(&report), &report["failed"]), ([3, 0, 0, 0, 0], &1.into()), "{report}");
    assert_contains(report["differences"].to_string(), &["retention"]);
}

#[test]
fn java_gets_each_outcome_of_a_sync() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let printed = Output::of(&mut program(&site, "tests/hosts/Syncing.java"), b"").exits(0).stdout;
    let reports = ["DONE 3 0 CREATED true", "the source went away", "REFUSED 0 0 STALE true", "DONE 0 1 DELETED true"];
    assert_eq!(printed.lines().collect::<Vec<_>>(), reports);
}

#[test]
fn nothing_that_is_newer_than_the_file_is_deleted() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    emit(&site, numbered(0..1));
    site.write("tables", lines([with(table("sales.t0"), "columns", json!([{ "name": "a", "data_type": "int" }]))]));
    let file = std::fs::File::open(site.path("tables")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    emit(&site, numbered(1..2));
    assert_contains(site.run("sync --delete tables").exits(0).stdout, &["0 deleted, 2 skipped"]);
    assert_eq!(Catalog::of(&server).names("hive_column").len(), 4);
}
