//! `spool drop` and `spool requeue`.

use std::io::Write;

use crate::support::events::{lines, noise, with_comment};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;
use crate::support::{assert_contains, files};

#[test]
fn drop_withholds_events_without_rewriting_their_segment() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    site.fill("a", 0..100);
    site.pipe("emit -D atlas.hook.source=rogue", lines("a", 100..110)).exits(0);
    let since = jiff::Timestamp::now();
    site.fill("a", 110..120);
    let until = jiff::Timestamp::now();
    let writer = site.spawn("emit");
    let delete =
        r#"{"type":"ENTITY_DELETE_V2","entities":[{"typeName":"t","uniqueAttributes":{"qualifiedName":"x"}}]}"#;
    writer.0.stdin.as_ref().unwrap().write_all((delete.to_owned() + &lines("a", 120..130)).as_bytes()).unwrap();
    site.wait_for_status("the running writer", |status| status["pending"] == 131);
    let segment = files(&site.queue_dir(), ".seg").remove(0);
    let inode = || std::os::unix::fs::MetadataExt::ino(&segment.metadata().unwrap());
    let inode_before = inode();

    let drop = |filter: &str| site.run(&format!("spool drop --json {filter}")).exits(0).json()["dropped"].clone();
    site.run("spool drop").exits(2);
    site.run("spool drop --all --source rogue").exits(2);
    site.run("spool drop --since yesterday-ish").exits(2);
    site.run("spool drop --name (").exits(2);
    assert_eq!(
        [drop("--all --dry-run"), drop("--since 1h --dry-run"), drop("--until 2d"), drop("--name a")],
        [131, 131, 0, 0]
    );
    assert_eq!(site.status()["pending"], 131);
    assert_eq!([drop(r"--name a\..?5@test"), drop(r"--name a\..?5@test")], [10, 0]);
    assert_eq!([drop("--source rogue"), drop(&format!("--since {since} --until {until}"))], [10, 10]);
    assert_eq!(drop("--type entity_delete_v2"), 1);
    let kept: Vec<_> = (0..100).filter(|number| number % 10 != 5).chain(120..130).collect();
    assert_eq!((site.cat(""), &site.status()["pending"], inode()), (kept.clone(), &100.into(), inode_before));
    site.drain();
    kafka.read(TOPIC).assert_arrived("a", kept);
    assert_eq!(site.status()["dropped"], 31);
}

#[test]
fn dropping_a_backlog_frees_its_disk() {
    let site = Site::new().with("atlas.hook.spool.max.bytes", 300_000);
    let large = with_comment("a", 0, &noise(200_000));
    site.pipe("emit", &large).exits(0);
    site.pipe("emit", &large).exits(1);
    site.run("spool drop --all").exits(0);
    site.pipe("emit", &large).exits(0);
}

#[test]
fn requeue_takes_each_dead_letter_once_it_passes_the_checks() {
    let site = Site::new();
    let input = format!("{}\nnot json\n", with_comment("a", 0, &noise(2000)));
    site.pipe("emit -D atlas.hook.max.event.bytes=1000", input).exits(2);
    let requeue = |options: &str| {
        let outcome = site.run(&format!("spool requeue --json {options}")).exits(2).json();
        [outcome["requeued"].clone(), outcome["still_bad"].clone()]
    };
    assert_eq!(requeue("-D atlas.hook.max.event.bytes=1000"), [0, 2]);
    assert_eq!([requeue("--dry-run"), requeue(""), requeue("")], [[1, 1], [1, 1], [0, 1]]);
    assert_eq!((site.cat(""), &site.status()["dead_letters"]), (vec![0], &1.into()));
    site.run("spool drop --dead --all").exits(0);
    assert_eq!([&site.status()["pending"], &site.status()["dead_letters"]], [1, 0]);
    assert!(files(&site.queue_dir().join("dead"), ".seg").is_empty());
}

#[test]
fn requeue_sends_the_archive_again_since_a_time_without_what_was_dropped() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    site.fill("a", 0..5);
    let since = jiff::Timestamp::now();
    site.fill("a", 5..10);
    site.run(r"spool drop --name a\.7@test").exits(0);
    site.drain();
    site.fill("a", 10..11);
    site.run("spool requeue --archive").exits(2);
    assert_eq!(site.run(&format!("spool requeue --archive --since {since} --json")).exits(0).json()["requeued"], 4);
    assert_eq!(site.cat(""), [10, 5, 6, 8, 9]);
    site.drain();
    let stamps: Vec<_> = kafka.read(TOPIC).messages().map(|(_, stamp)| stamp.created_ms).collect();
    assert_eq!(stamps[5..9], stamps[10..], "they keep their time");

    let requeue = format!("spool requeue --archive --since {since} --dry-run --json");
    assert_eq!(site.run(&requeue).exits(0).json()["requeued"], 5, "each goes once, and not its copy too");
    let archive = files(&site.queue_dir().join("archive"), ".seg");
    std::fs::remove_file(&archive[0]).unwrap();
    assert_contains(site.run(&requeue).exits(1).stderr, &["starts at"]);
    std::fs::write(&archive[2], "garbled").unwrap();
    assert_contains(site.run(&requeue).exits(1).stderr, &["damaged or missing"]);
}
