//! Limits, damage and mishaps, on the real file system. The spool's own tests cover the rest on a
//! simulated one.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::time::Duration;

use atlas_hook::{ErrorKind, FlushStatus};
use atlas_server::Server;

use crate::support::events::{event, lines, noise, with_comment};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::{Output, PROGRAM, Site};
use crate::support::{PATIENCE, assert_contains, files, free_port, hive, wait_until};

#[test]
fn at_the_quota_events_are_refused_until_delivery_makes_room() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address).with("atlas.hook.spool.max.bytes", 500_000);
    let (hook, comment) = (site.hook(), noise(10_000));
    let refusal = |number| Some((number, hook.emit(with_comment("a", number, &comment)).err()?));
    let (accepted, error) = (0..1000).find_map(refusal).unwrap();
    assert_eq!((error.kind(), hook.stats().refused), (ErrorKind::SpoolFull, 1));
    assert!((40..50).contains(&accepted), "{accepted}");
    hook.close(PATIENCE).unwrap();

    let larger = with_comment("a", accepted, &noise(400_000));
    assert_contains(site.pipe("emit", &larger).exits(1).stderr, &["line 1", "the spool is full"]);
    let status = site.status();
    assert_eq!([&status["pending"], &status["refused"]], [accepted, 2]);
    site.drain();
    // This takes the archive's room.
    site.pipe("emit", &larger).exits(0);
    assert!(site.status()["disk_bytes"].as_u64().unwrap() <= 500_000);
    site.drain();
    kafka.read(TOPIC).assert_arrived("a", 0..=accepted);
}

#[test]
fn segments_that_wait_are_compressed_in_the_background() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port())).with("atlas.hook.spool.file.rollover.sec", 1);
    let hook = site.hook();
    hook.emit_all((0..500).map(|number| hive::Table::new(&format!("t{number}"), 20).create())).unwrap();
    let before = site.run("spool cat").exits(0).stdout;
    wait_until("compression", || site.run("spool list --json").json()[0]["is_compressed"] == true);
    assert!(site.status()["disk_bytes"].as_u64().unwrap() * 6 < before.len() as u64);
    assert!(site.run("spool cat").stdout == before);
}

#[test]
fn a_limit_on_file_size_refuses_only_an_event_that_cannot_fit() {
    let site = Site::new();
    let limited = |input: String| {
        let mut shell = site.command_of("/bin/sh", "-c");
        Output::of(shell.args([r#"ulimit -f 200 && exec "$0" emit"#, PROGRAM]), input.as_bytes())
    };
    limited(lines("a", 0..5000)).exits(0);
    assert_contains(limited(with_comment("a", 0, &noise(300_000))).exits(1).stderr, &["ulimit -f"]);
    assert_eq!(site.cat(""), Vec::from_iter(0..5000));
}

#[test]
fn delivery_goes_on_after_the_spool_dir_is_deleted() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    let hook = site.hook();
    hook.emit(event("a", 0)).unwrap();
    assert!(hook.flush(PATIENCE));
    wait_until("the deletion", || std::fs::remove_dir_all(site.path("spool")).is_ok());
    (1..100).for_each(|number| hook.emit(event("a", number)).unwrap());
    assert!(hook.close(PATIENCE).unwrap());
    kafka.read(TOPIC).assert_arrived("a", 0..100);
}

#[test]
fn a_spool_dir_that_is_deleted_after_the_close_stays_away() {
    let site = Site::new();
    let hook = site.hook();
    hook.emit(event("a", 0)).unwrap();
    hook.close(PATIENCE).unwrap();
    std::fs::remove_dir_all(site.path("spool")).unwrap();
    hook.close(PATIENCE).unwrap();
    drop(hook);
    assert!(!site.path("spool").exists());
}

#[test]
fn a_spool_dir_that_cannot_be_made_is_an_error_that_names_it() {
    let site = Site::new();
    site.write("spool", "a file is in the way");
    assert_contains(site.pipe("emit", event("a", 0)).exits(1).stderr, &[site.path("spool").to_str().unwrap()]);
}

#[test]
fn each_destination_has_a_private_default_spool() {
    let site = Site::new().with("atlas.hook.spool.dir", "").with("atlas.hook.ship", false);
    for brokers in ["127.0.0.1:1,127.0.0.1:2", "127.0.0.1:2,127.0.0.1:1", "127.0.0.1:3"] {
        site.pipe(&format!("emit -D atlas.kafka.bootstrap.servers={brokers}"), event("a", 0)).exits(0);
    }
    let status = site.run("spool status --json -D atlas.kafka.bootstrap.servers=127.0.0.1:1,127.0.0.1:2").json();
    let dir = std::path::Path::new(status["spool_dir"].as_str().unwrap());
    assert_eq!((&status["pending"], dir.starts_with(site.path(".local/state"))), (&2.into(), true));
    let queue = dir.join(status["queues"][0]["queue"].as_str().unwrap());
    for path in files(&queue, "").iter().chain([&queue]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    assert_eq!(site.run("spool status").exits(0).stderr.matches("the spool of another destination").count(), 2);
}

#[test]
fn damage_costs_only_the_damaged_events() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    ["flipped", "cut", "headless", "whole"].iter().for_each(|series| site.fill(series, 0..100));
    let segments = files(&site.queue_dir(), ".seg");
    let open = |index: usize| std::fs::File::options().write(true).open(&segments[index]).unwrap();
    let find = |index: usize, name: &str| {
        std::fs::read(&segments[index]).unwrap().windows(name.len()).position(|it| it == name.as_bytes()).unwrap()
            as u64
    };
    open(0).write_all_at(b"X", find(0, "flipped.40@")).unwrap();
    open(1).set_len(find(1, "cut.90@")).unwrap();
    open(2).write_all_at(&[0xAA; 40], 0).unwrap();
    std::fs::write(files(&site.queue_dir(), ".pos").remove(0), "garbled").unwrap();
    std::fs::write(site.queue_dir().join("notes.seg"), "a stray").unwrap();

    let found = site.run("spool verify --json").exits(1).json();
    assert_eq!([&found["whole"], &found["damaged"]], [389, 11]);
    assert_contains(site.drain().stderr, &["lost to damage"]);
    let topic = kafka.read(TOPIC);
    topic.assert_arrived("flipped", (0..100).filter(|number| *number != 40));
    topic.assert_arrived("cut", 0..90);
    topic.assert_arrived("headless", 0..100);
    topic.assert_arrived("whole", 0..100);
    let status = site.status();
    assert_eq!([&status["pending"], &status["damaged"], &status["accepted"]], [0, 11, 400]);
    assert_contains(status["queues"][0]["warnings"].to_string(), &["notes.seg", "position"]);
    let kept: Vec<u8> =
        files(&site.queue_dir().join("damaged"), "").iter().flat_map(|it| std::fs::read(it).unwrap()).collect();
    assert_contains(String::from_utf8_lossy(&kept), &["Xlipped.40@"]);
    site.run("spool verify").exits(0);
}

#[test]
fn a_segment_of_a_newer_format_waits_without_holding_up_other_writers() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    site.fill("newer", 0..5);
    let segment = files(&site.queue_dir(), ".seg").remove(0);
    let mut bytes = std::fs::read(&segment).unwrap();
    bytes[8] = 99;
    let checksum = crc32fast::hash(&bytes[..56]);
    bytes[56..60].copy_from_slice(&checksum.to_le_bytes());
    std::fs::write(&segment, &bytes).unwrap();
    let hook = site.with("atlas.hook.ship", true);
    let (site, hook) = (&hook, hook.hook());
    hook.emit(event("a", 0)).unwrap();
    assert!(hook.flush(PATIENCE));
    hook.close(Duration::from_secs(2)).unwrap();
    assert_contains(site.run("daemon --drain --timeout 0.3").exits(75).stderr, &["format version 99"]);
    assert_contains(site.run("spool verify").exits(1).stdout, &["format version 99"]);
    assert_eq!((kafka.read(TOPIC).records.len(), std::fs::read(&segment).unwrap()), (1, bytes));
}

#[test]
fn events_whose_files_are_deleted_do_not_count_as_delivered() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    let hook = site.hook();
    hook.emit_all((0..100).map(|number| event("a", number))).unwrap();
    assert_eq!(hook.flush_status(Duration::ZERO), FlushStatus::Pending);
    files(&site.queue_dir(), ".seg").iter().for_each(|segment| std::fs::remove_file(segment).unwrap());
    assert_eq!(hook.flush_status(PATIENCE), FlushStatus::Undeliverable);
    assert_eq!((hook.stats().delivered, hook.stats().undeliverable), (0, 100));
}

#[test]
fn deleted_events_are_told_of_though_the_queue_once_lost_its_positions() {
    let server = atlas_server::Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.ship", false).with("atlas.hook.spool.file.rollover.sec", 1);
    site.fill("a", 0..1);
    site.drain();
    std::fs::remove_file(site.queue_dir().join("delivered.pos")).unwrap();
    // Only a shipper with work to do notices.
    site.fill("b", 0..1);
    site.drain();
    let hook = site.hook();
    hook.emit(event("a", 1)).unwrap();
    wait_until("the segment to close", || !site.run("spool list --json").stdout.contains("writing"));
    files(&site.queue_dir(), ".seg").iter().for_each(|segment| std::fs::remove_file(segment).unwrap());
    hook.emit(event("a", 2)).unwrap();
    site.drain();
    assert_eq!((hook.flush_status(PATIENCE), hook.stats().delivered), (FlushStatus::Undeliverable, 1));
}

#[test]
fn dropped_events_are_told_of_with_no_archive_too() {
    let site = Site::new().with("atlas.hook.spool.archive.max.files", 0).with("atlas.hook.spool.file.rollover.sec", 1);
    let hook = site.hook();
    hook.emit(event("a", 0)).unwrap();
    wait_until("the segment to close", || !site.run("spool list --json").stdout.contains("writing"));
    site.run("spool drop --all").exits(0);
    assert_eq!((hook.flush_status(PATIENCE), hook.stats().delivered), (FlushStatus::Undeliverable, 0));
}

#[test]
fn many_dead_letters_are_written_in_batches() {
    let site = Site::writing_for("127.0.0.1:1").with("atlas.hook.allowed.topics", "another");
    site.fill("a", 0..2000);
    assert!(site.drain().stderr.lines().count() < 30);
    assert!(files(&site.queue_dir().join("dead"), ".seg").len() < 10);
    assert_eq!(site.cat("--dead"), Vec::from_iter(0..2000));
}

#[test]
fn by_default_the_archive_keeps_more_than_a_hundred_files() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.ship", false);
    (0..150).for_each(|number| site.hook().emit(event("a", number)).unwrap());
    site.drain();
    assert_eq!(site.cat("--archive").len(), 150);
    site.fill("a", 150..151);
    site.run("daemon --drain -D atlas.hook.spool.archive.max.files=20").exits(0);
    assert_eq!(site.cat("--archive"), Vec::from_iter(131..151));
}
