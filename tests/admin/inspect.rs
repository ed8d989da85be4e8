//! Looking into a spool: `status`, `list`, `cat` and `find`.

use atlas_hook::build::{Description, Item, hive};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::confirm::confirm;
use crate::support::events::{event, lines};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains};

#[test]
fn what_waits_is_shown_beside_a_running_writer() {
    let site = Site::new();
    let empty = site.status();
    for key in ["pending", "pending_bytes", "oldest_age_secs", "dead_letters", "damaged"] {
        assert_eq!(empty[key].as_f64(), Some(0.0), "{key}");
    }
    assert!(!site.path("spool").exists(), "looking makes nothing");
    site.fill("a", 0..3);
    let hook = site.hook();
    hook.emit(event("a", 3)).unwrap();
    let status = site.status();
    assert_eq!(status["pending"], 4);
    assert!(status["pending_bytes"].as_u64().unwrap() >= lines("a", 0..4).len() as u64);
    assert_contains(site.run("spool status").exits(0).stdout, &["4 events", "no shipper is running"]);
    let segments = site.run("spool list --json").exits(0).json();
    let brief = segments.as_array().unwrap().iter().map(|it| json!([it["state"], it["pending"]]));
    assert_eq!(brief.collect::<Vec<_>>(), [json!(["pending", 3]), json!(["writing", 1])]);
    assert_contains(site.run("spool list").exits(0).stdout, &[segments[0]["file"].as_str().unwrap()]);
    assert_eq!(site.run("spool verify --json").exits(0).json()["whole"], 4);
    site.run("spool status --queue nobody").exits(2);
    let queue_as_dir = format!("spool status -D atlas.hook.spool.dir={}", site.queue_dir().display());
    assert_contains(site.run(&queue_as_dir).exits(2).stderr, &["the folder above"]);
}

#[test]
fn what_cat_prints_can_be_emitted_elsewhere_unchanged() {
    let (from, to) = (Site::new().with("atlas.hook.source", "hive"), Site::new());
    from.fill("é", 0..50);
    let printed = from.run("spool cat").exits(0).stdout;
    to.pipe("emit", &printed).exits(0);
    assert_eq!(to.run("spool cat").stdout, printed);
}

#[test]
fn cat_ends_quietly_when_its_reader_has_had_enough() {
    let site = Site::new();
    site.fill("a", 0..5000);
    let mut cat = site.spawn("spool cat");
    drop(cat.0.stdout.take());
    assert_eq!((cat.exit_code(), site.read("log")), (Some(0), String::new()));
}

#[test]
fn a_failure_keeps_its_exit_code_when_nobody_reads_the_output() {
    let site = Site::new();
    site.fill("a", 0..3);
    let segment = &crate::support::files(&site.queue_dir(), ".seg")[0];
    let mut bytes = std::fs::read(segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xFF;
    std::fs::write(segment, bytes).unwrap();

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let verify = site.command("spool verify").stdout(writer).output().unwrap();
    assert_eq!(verify.status.code(), Some(1));
}

#[test]
fn find_shows_every_kept_event_about_an_entity() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let table = || hive::Table::new("sales.orders");
    site.pipe("emit --wait 120 -D atlas.hook.spool.archive.max.files=0", event("evicted", 0)).exits(0);
    site.run("daemon --drain -D atlas.hook.spool.archive.max.files=0").exits(0);
    let hook = site.hook();
    let job = atlas_hook::build::Job::new("job").with_inputs([table()]);
    let events: [Description; 4] = [
        table().into(),
        hive::Table::new("sales.orders_2").into(),
        Item::new("hive_tabel", "sales.orders").into(),
        job.into(),
    ];
    hook.emit_all(events).unwrap();
    assert!(!hook.close(PATIENCE).unwrap());
    confirm(&site, 120, 1);
    let site = site.with("atlas.hook.ship", false);
    site.hook().emit_all([table().drop(), table().with_comment("again").into()]).unwrap();
    site.run("spool drop --type ENTITY_DELETE_V2").exits(0);

    let story = site.run("spool find Sales.Orders --json").exits(0).json()[0].take();
    let row = |it: &Value| {
        format!("{} {} {} {}", it["state"], it["offset"], it["verdict"], it["is_subject"]).replace('"', "")
    };
    assert_eq!(
        story["events"].as_array().unwrap().iter().map(row).collect::<Vec<_>>(),
        [
            "delivered 1 applied true",
            "dead null null true",
            "delivered 3 applied false",
            "dropped null null true",
            "waiting null null true"
        ]
    );
    assert_contains(site.run("spool find sales.orders@primary").stdout, &["did you mean hive_table?", "refers to it"]);
    assert_contains(
        site.run("spool find evicted.0").exits(0).stdout,
        &["No event about", "not searched: 1 earlier event"],
    );
}

#[test]
fn invalid_events_are_counted_for_good_with_the_last_reason() {
    let site = Site::new();
    site.write("bad.jsonl", "{\n\n");
    site.run("emit bad.jsonl").exits(2);
    site.pipe("emit", "[1]\n").exits(2);
    site.hook().emit(r#"{"typeName": "DataSet"}"#).unwrap_err();
    assert_eq!(site.status()["invalid"], 3);
    assert_contains(site.run("spool status").stdout, &["invalid      3", "attributes"]);
}
