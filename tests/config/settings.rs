//! Where settings come from, and the names and values that are taken.

use crate::support::events::{event, lines};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::{Output, Site};
use crate::support::{assert_contains, files};

#[test]
fn each_source_of_settings_overrides_the_one_before() {
    let site = Site::new().with("atlas.hook.source", "file").with("atlas.hook.entity.ignore.pattern", r"tmp\..*");
    let emit = |arguments: &str, variables: &[(&str, &str)]| {
        let input = lines("tmp", 0..1) + &lines("a", 0..1);
        Output::of(site.command(arguments).envs(variables.iter().copied()), input.as_bytes()).exits(0)
    };
    assert_contains(emit("emit", &[]).stderr, &["1 ignored"]);
    emit("emit", &[("ATLAS_HOOK_SOURCE", "environment")]);
    emit("-D atlas.hook.source=before emit -D atlas.hook.ship=no", &[("ATLAS_HOOK_SOURCE", "environment")]);
    emit("-D atlas.hook.source=before emit -Datlas.hook.source=after --config .", &[]);
    let stored = site.run("spool cat").exits(0).json_lines();
    let sources: Vec<_> = stored.iter().map(|envelope| &envelope["source"]["source"]).collect();
    assert_eq!(sources, ["file", "environment", "before", "after"]);
    assert_contains(
        site.run("emit -D atlas.hook.spool.sync=often").exits(2).stderr,
        &["atlas.hook.spool.sync", "often"],
    );
    site.run("emit -D nonsense").exits(2);
    site.run("emit --config missing").exits(2);
    site.run("emit --wait -1").exits(2);
}

#[test]
fn a_file_that_switches_off_the_spool_of_atlas_does_not_switch_off_ours() {
    for key in ["atlas.hook.spool.enabled", "atlas.hook.spool.filecache.is.enabled"] {
        let site = Site::new().with(key, false);
        site.fill("a", 0..2);
        assert_eq!(site.cat(""), [0, 1]);
    }
}

#[test]
fn the_first_proposals_setting_names_work() {
    let kafka = Kafka::with_topic();
    let alias = |key: &str| format!("atlas.hook.spool.filecache.filespool.{key}");
    let site = Site::writing_for(&kafka.address)
        .with("atlas.hook.spool.dir", "")
        .with("atlas.hook.spool.filecache.is.enabled", true)
        .with(&alias("dir"), "old")
        .with(&alias("archive.dir"), "done")
        .with(&alias("archive.max.files"), 2)
        .with(&alias("file.prefix"), "hive")
        .with(&alias("index.filename"), "index.json")
        .with(&alias("app.type"), "hive_metastore");
    (0..4).for_each(|number| site.fill("a", number..number + 1));
    let user = site.status()["queues"][0]["queue"].as_str().unwrap().to_owned();
    let names = format!("{:?}", files(&site.path("old").join(&user), ""));
    assert_contains(names, &["/hive-", "/index.json"]);
    // A reader with other names still finds them.
    site.run(&format!("daemon --drain -D {}=x -D {}=y", alias("file.prefix"), alias("index.filename"))).exits(0);
    assert_eq!(files(&site.path("done").join(user), ".seg").len(), 2);
    let topic = kafka.read(TOPIC);
    topic.assert_arrived("a", 0..4);
    assert!(topic.messages().all(|(_, stamp)| stamp.source.as_deref() == Some("hive_metastore")));
}

#[test]
fn settings_that_javas_client_takes_are_taken() {
    let kafka = Kafka::with_topic();
    let settings = [
        ("reconnect.backoff.ms", "5000"),
        ("reconnect.backoff.max.ms", "0"),
        ("client.dns.lookup", "default"),
        ("retry.backoff.ms", "0"),
        ("request.timeout.ms", "2147483647"),
        ("metadata.max.age.ms", "9223372036854775807"),
        ("connections.max.idle.ms", "-1"),
        ("send.buffer.bytes", "-1"),
    ];
    for (number, (key, value)) in (0..).zip(settings) {
        let site = Site::sending_to(&kafka.address).with(&format!("atlas.kafka.{key}"), value);
        site.pipe("emit --wait 120", event("a", number)).exits(0);
    }
    kafka.read(TOPIC).assert_arrived("a", 0..settings.len() as u64);
}

#[test]
fn connections_to_event_hubs_are_not_left_idle_for_240_seconds() {
    let report = Site::sending_to("shop.servicebus.windows.net:9093").run("doctor --offline --json").json();
    assert_eq!(report["kafka"]["connections.max.idle.ms"], "180000");
}
