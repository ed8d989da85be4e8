//! Taking over what Atlas's Java hook left.

use atlas_model::envelope::{Encoder, Stamp};
use serde_json::{Value, json};

use crate::support::events::{event, noise, with_comment};
use crate::support::site::Site;
use crate::support::{assert_contains, files, wait_until};

fn records(number: u64, comment: &str) -> Vec<String> {
    let stamp = Stamp::new(1_700_000_000_000 + number as i64, true, Some("hive".into()));
    let parts = Encoder::new(2048, true)
        .encode(with_comment("é", number, comment).as_bytes(), &stamp, || format!("m{number}"));
    parts.unwrap().map(|part| String::from_utf8(part).unwrap() + "\n").collect()
}

fn plain(numbers: std::ops::Range<u64>) -> String {
    numbers.flat_map(|number| records(number, "")).collect()
}

fn index(entries: &[(&str, &str, u64)]) -> String {
    let entry = |(&(id, status, line), created): (_, u64)| {
        let path = format!("/moved/spool-Hook-Kafka-{id}.log");
        format!(
            "{:500}\n",
            json!({ "id": id, "path": path, "line": line, "created": created, "status": status }).to_string()
        )
    };
    format!("{:500}\n", "") + &entries.iter().zip(1..).map(entry).collect::<String>()
}

fn import(site: &Site, path: &str, code: i32) -> [Value; 3] {
    let outcome = site.run(&format!("spool import --json {path}")).exits(code).json();
    ["imported", "already_imported", "fragments"].map(|key| outcome[key].clone())
}

#[test]
fn a_spool_folder_gives_each_undelivered_event_once_without_being_changed() {
    let site = Site::new();
    std::fs::create_dir_all(site.path("java/archive")).unwrap();
    let split = records(2, &noise(3000));
    assert!(split.len() > 2);
    let entries = [("z", "READ_IN_PROGRESS", 3), ("y", "PENDING", 0), ("x", "WRITE_IN_PROGRESS", 0)];
    site.write("java/index-Hook-Kafka.json", index(&entries));
    site.write("java/index-Hook-Kafka_closed.json", index(&[("done", "DONE", 1)]));
    site.write("java/archive/spool-Hook-Kafka-old.log", plain(90..91));
    site.write("java/spool-Hook-Kafka-done.log", plain(91..92));
    // The delivered lines end inside the split message.
    site.write("java/spool-Hook-Kafka-z.log", plain(0..2) + &split.concat() + &plain(3..4));
    site.write("java/spool-Hook-Kafka-y.log", plain(4..6).replace('\n', "\r\n"));
    site.write("java/spool-Hook-Kafka-x.log", plain(6..7) + &plain(6..7));
    site.write("java/spool-Hook-Kafka-unlisted.log", plain(7..8));
    let contents = || files(&site.path("java"), "").iter().map(|file| std::fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = contents();

    assert_eq!([import(&site, "java", 0), import(&site, "java", 0)], [[7, 0, 0], [0, 7, 0]]);
    assert_eq!((site.cat(""), contents()), (vec![2, 3, 4, 5, 6, 6, 7], before));
    let first = &site.run("spool cat").json_lines()[0];
    assert_eq!(
        json!([first["msgCreationTime"], first["spooled"], first["source"]["source"]]),
        json!([1_700_000_000_002_u64, true, "hive"])
    );

    site.run("spool drop --all").exits(0);
    std::fs::rename(site.path("java"), site.path("moved")).unwrap();
    site.write("moved/spool-Hook-Kafka-unlisted.log", plain(7..9));
    assert_eq!((import(&site, "moved", 0), site.cat("")), ([1.into(), 7.into(), 0.into()], vec![8]));
}

#[test]
fn fragments_are_reported_instead_of_imported() {
    let site = Site::new();
    let whole = plain(9..10);
    let prefix = "2026-03-01 03:53:25,895 [Atlas Notifier 0] INFO [FailedMessagesLogger.java:31] ";
    let lines = [
        plain(0..1),
        // An overwritten line, whose rest starts with a whole entity.
        whole[whole.find(r#"{"typeName""#).unwrap()..].into(),
        records(8, &noise(3000)).remove(0),
        format!("[DROPPED_NOTIFICATION] {}", plain(1..2)),
        whole[..whole.len() / 2].into(),
    ];
    site.write("failed.log", lines.map(|line| prefix.to_owned() + &line).concat());
    assert_contains(site.run("spool import failed.log").exits(2).stderr, &["failed.log: line 2", "line 3", "line 5"]);
    assert_eq!((import(&site, "failed.log", 2), site.cat("")), ([0.into(), 2.into(), 3.into()], vec![0, 1]));
    assert_contains(site.run("spool import .").exits(2).stderr, &["Java hook"]);
    site.run("spool import missing").exits(2);
    site.run("spool import /dev/zero").exits(2);
}

#[test]
fn an_import_that_is_killed_halfway_goes_on_without_a_repeat() {
    let site = Site::new();
    let comment = "x".repeat(1000);
    site.write("failed.log", (0..40_000).map(|number| with_comment("a", number, &comment) + "\n").collect::<String>());
    for segments in [1, 2] {
        let _killed = site.spawn("spool import failed.log");
        wait_until("a batch", || files(&site.queue_dir(), ".seg").len() >= segments);
    }
    site.run("spool import failed.log").exits(0);
    assert!(site.cat("") == Vec::from_iter(0..40_000));
}

#[test]
fn a_batch_whose_import_was_not_noted_as_done_is_found_in_the_queue() {
    let site = Site::new();
    site.write("failed.log", event("a", 0));
    import(&site, "failed.log", 0);
    let ledger = files(&site.queue_dir().join("imported"), ".seg").remove(0);
    let ledger = std::fs::File::options().write(true).open(ledger).unwrap();
    ledger.set_len(ledger.metadata().unwrap().len() - 5).unwrap();
    assert_eq!(import(&site, "failed.log", 0), [0, 1, 0]);
}
