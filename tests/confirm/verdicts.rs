//! The verdict on each delivered event. `real_atlas` runs the public scenarios on a real Atlas.

use std::time::Duration;

use atlas_hook::ErrorKind;
use atlas_hook::build::hive;
use atlas_hook::client::Client;
use atlas_model::{Entity, Notification, ObjectId};
use atlas_server::Server;
use serde_json::json;

use crate::support::backlogs::drain;
use crate::support::builders::every_builder;
use crate::support::confirm::{confirm, counts};
use crate::support::events::{event, lines};
use crate::support::histories::history;
use crate::support::http::{Answer, Server as Mock};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::languages::{HOSTS, program};
use crate::support::site::{Output, Site};
use crate::support::{PATIENCE, assert_contains, files, free_port, http_get, wait_for, wait_until};

fn id(name: &str) -> ObjectId {
    ObjectId::new("DataSet", &format!("{name}@primary"))
}

fn data_set(name: &str) -> Entity {
    Entity::new("DataSet").with_attribute("qualifiedName", format!("{name}@primary")).with_attribute("name", name)
}

fn rename(from: &str, to: &str) -> Notification {
    Notification::partial_update(
        id(from),
        Entity::new("DataSet").with_attribute("qualifiedName", format!("{to}@primary")),
    )
}

fn deliver(site: &Site, events: impl IntoIterator<Item = impl atlas_hook::Emittable>) {
    deliver_by(&site.hook(), events);
}

fn deliver_by(hook: &atlas_hook::Hook, events: impl IntoIterator<Item = impl atlas_hook::Emittable>) {
    hook.emit_all(events).unwrap();
    assert!(hook.close(PATIENCE).unwrap());
}

/// Each sender renames, drops and makes again the tables of the other.
pub fn histories_of_two_senders_have_nothing_missing(new_site: impl Fn() -> Site, seeds: std::ops::Range<u64>) {
    let (sites, mut sent) = ([new_site(), new_site()], [0; 2]);
    deliver(&sites[0], every_builder());
    let hooks = sites.each_ref().map(Site::hook);
    for seed in seeds {
        for (number, statement) in history(seed, 30).into_iter().enumerate() {
            let sender = usize::from(number % 3 == 2);
            hooks[sender].emit_all(statement).unwrap();
            assert!(hooks[sender].flush(PATIENCE));
        }
    }
    for (site, sent) in sites.iter().zip(&mut sent) {
        *sent = site.status()["delivered"].as_u64().unwrap();
        let report = confirm(site, 600, 0);
        let [applied, superseded, ..] = counts(&report);
        assert!(applied > 0 && superseded > 0 && applied + superseded == *sent, "{report}");
    }
}

/// Types reveal none of these, and the last is the topic's last message.
pub fn each_kind_of_loss_is_found(site: &Site) {
    let unknown_guid = ObjectId::from_guid("5f0c3a5e-0000-4000-8000-000000000000");
    let process =
        Entity::new("Process").with_attribute("qualifiedName", "lost_job@primary").with_attribute("name", "job");
    let mut with_unknown_guid = data_set("lost_guid");
    with_unknown_guid.guid = Some("5f0c3a5e-0000-4000-8000-000000000001".into());
    // With a look at the catalog, the rename to a name in use could be set aside. That takes a stated login.
    let blind = site.config().with("atlas.rest.basic.auth.password", "");
    deliver_by(
        &atlas_hook::Hook::open(blind).unwrap(),
        [
            Notification::create([data_set("kept"), data_set("taken")]),
            Notification::create([process.with_relationship("inputs", vec![unknown_guid])]),
            Notification::create([with_unknown_guid]),
            rename("kept", "taken"),
            Notification::partial_update(id("absent"), Entity::new("DataSet").with_attribute("owner", "ann")),
            Notification::create([data_set("after")]),
            rename("nobody", "somebody"),
        ],
    );
    let report = confirm(site, 120, 1);
    assert_eq!(counts(&report), [2, 0, 5, 0, 0], "{report}");
    let entities: Vec<_> =
        report["missing_events"].as_array().unwrap().iter().map(|it| it["entity"].as_str().unwrap()).collect();
    let by_guid = "the entity with the guid 5f0c3a5e-0000-4000-8000-000000000000";
    assert_eq!(
        entities,
        [
            by_guid,
            "DataSet lost_guid@primary",
            "DataSet kept@primary",
            "DataSet absent@primary",
            "DataSet somebody@primary"
        ]
    );
    assert_contains(
        site.run("confirm").exits(1).stdout,
        &["that it is renamed to taken@primary", "it has its old name"],
    );
    assert_eq!(site.run("spool cat --missing").exits(0).json_lines().len(), 5);

    deliver(site, [Notification::create([data_set("absent")])]);
    for requeued in [1, 0] {
        assert_eq!(site.run("spool requeue --missing --name absent@.* --json").exits(0).json()["requeued"], requeued);
    }
    site.drain();
    assert_eq!(counts(&confirm(site, 120, 1)), [4, 1, 4, 0, 0]);
    // A restore needs the copy, which is the one that was applied.
    assert_eq!(site.run("spool cat --archive --type ENTITY_PARTIAL_UPDATE_V2 --name absent@.*").json_lines().len(), 2);
}

pub fn what_another_sender_changed_is_superseded(site: &Site, client: &Client) {
    let names = ["edited", "removed", "moved", "remade", "still"];
    let hook = site.hook();
    hook.emit_all(names.map(|name| Notification::create([data_set(name).with_attribute("owner", "ann")]))).unwrap();
    hook.emit_all([Notification::create([data_set("back")]), Notification::delete([id("back")])]).unwrap();
    assert!(hook.flush(PATIENCE));
    hook.emit(Notification::create([data_set("marker")])).unwrap();
    wait_until("the last event", || client.entity(&id("marker")).wait().is_ok());
    for change in [
        Notification::create([data_set("edited").with_attribute("owner", "bob")]),
        Notification::delete([id("removed"), id("remade")]),
        rename("moved", "elsewhere"),
        Notification::create([data_set("remade"), data_set("back")]),
    ] {
        client.apply(change).wait().unwrap();
    }
    let report = confirm(site, 120, 0);
    assert_eq!(counts(&report), [3, 5, 0, 0, 0], "{report}");
}

#[test]
fn on_the_reference_server_nothing_is_falsely_missing() {
    let server = Server::start().unwrap();
    histories_of_two_senders_have_nothing_missing(|| Site::of(&server), 0..6);
    what_another_sender_changed_is_superseded(&Site::of(&server), &server.config().client().unwrap());
}

#[test]
fn losses_are_found_over_kafka_or_the_notification_endpoint() {
    for is_rest in [false, true] {
        let server = Server::start().unwrap();
        each_kind_of_loss_is_found(&Site::of(&server).with("atlas.hook.rest.notification.enabled", is_rest));
    }
}

#[test]
fn the_entity_apis_answers_are_verdicts_without_any_reading() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.rest.entity.api.enabled", true);
    site.pipe("emit --wait 120 --applied", lines("a", 0..2)).exits(0);
    site.pipe("emit --wait 120 --applied", rename("nobody", "somebody").to_string()).exits(1);
    server.set_unavailable(true);
    let report = confirm(&site, 0, 1);
    assert_eq!((counts(&report), &report["dead_letters"]), ([2, 0, 0, 0, 0], &json!(1)));
}

#[test]
fn an_event_that_cannot_be_checked_is_waiting_or_unknown() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    site.fill("a", 0..3);
    assert_eq!(counts(&confirm(&site, 0, 75)), [0, 0, 0, 3, 0]);
    site.run("daemon --drain -D atlas.hook.spool.archive.max.files=0").exits(0);
    site.pipe("emit --wait 120", event("a", 3)).exits(0);
    assert!(server.wait_until_applied(PATIENCE));
    let denying = Mock::answering([Answer::error("403-00-001", "not you")]);
    let as_stranger = format!("confirm --timeout 120 -D atlas.rest.address={}", denying.url);
    assert_contains(site.run(&as_stranger).exits(1).stdout, &["4 unknown", "not you", "the archive no longer has it"]);
    assert_eq!(counts(&confirm(&site, 120, 1)), [1, 0, 0, 0, 3]);
    assert_eq!(counts(&site.run("confirm --json --since 2100-01-01").exits(0).json()), [0; 5]);
    assert_contains(
        site.run("confirm -D atlas.rest.basic.auth.password=wrong").exits(2).stderr,
        &["cannot read the catalog"],
    );
    assert_contains(site.run("confirm -D atlas.rest.address=").exits(2).stderr, &["atlas.rest.address"]);
}

#[test]
fn an_applied_event_whose_entity_was_purged_is_never_called_missing() {
    let server = Server::start().unwrap();
    let (site, client) = (Site::of(&server), server.config().client().unwrap());
    site.pipe("emit --wait 120 --applied", data_set("a").to_string()).exits(0);
    let guid = client.delete_entity(&id("a")).wait().unwrap().entities("DELETE")[0].guid.clone();
    client.purge_once([guid]).wait().unwrap();
    for _ in 0..2 {
        assert_contains(site.run("confirm").exits(1).stdout, &["0 missing, 0 waiting, 1 unknown", "purged"]);
    }
}

#[test]
fn a_program_waits_until_its_events_are_applied_in_each_language() {
    let server = Server::start().unwrap();
    let (site, client) = (Site::of(&server), server.config().client().unwrap());
    let hook = site.hook();
    server.set_broker_running(false);
    hook.emit(hive::Table::new("sales.orders").with_columns([("id", "int")])).unwrap();
    assert_eq!(hook.wait_until_applied(Duration::from_millis(200)), Ok(false));
    server.set_broker_running(true);
    assert_eq!(hook.wait_until_applied(PATIENCE), Ok(true));
    client.entity(&ObjectId::new("hive_column", "sales.orders.id@primary")).wait().unwrap();
    for lost in [rename("nobody", "somebody").to_string(), data_set("a").to_string().replace("DataSet", "DataSat")] {
        hook.emit(lost).unwrap();
        assert_eq!(hook.wait_until_applied(PATIENCE).unwrap_err().kind(), ErrorKind::Missing);
        assert_eq!(hook.wait_until_applied(PATIENCE), Ok(true));
    }
    drop(hook);

    let input = format!("{}\n{}\n", data_set("b"), rename("nobody", "somebody"));
    for host in HOSTS {
        let said = Output::of(program(&site, host).arg("applied"), input.as_bytes()).exits(0).stdout;
        assert_contains(said, &["applied\nmissing: ", "somebody@primary"]);
    }
    assert_contains(site.pipe("emit --wait 120 --applied", input).exits(1).stderr, &["somebody@primary"]);
}

#[test]
fn the_archive_holds_each_event_until_the_daemon_has_confirmed_it() {
    let (server, port) = (Server::start().unwrap(), free_port());
    let site = Site::of(&server).with("atlas.hook.ship", false).with("atlas.hook.confirm", true);
    let site = site.with("atlas.hook.spool.archive.max.files", 1);
    let metric = |name: &str| {
        let text = http_get(port, "/metrics", "")?.1;
        text.lines()
            .find(|line| line.starts_with(&format!("atlas_hook_{name}{{")))?
            .rsplit(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    let archived = || files(&site.queue_dir().join("archive"), ".seg").len();
    server.set_unavailable(true);
    site.pipe("emit", rename("nobody", "somebody").to_string()).exits(0);
    (0..3).for_each(|number| site.fill("a", number..number + 1));
    let daemon = site.spawn(&format!("daemon --metrics {port}"));
    wait_until("the archive", || archived() == 4 && metric("oldest_unconfirmed_seconds") > Some(0.0));
    wait_until("the reason", || site.run("spool status").stdout.contains("not being confirmed"));
    server.set_unavailable(false);
    wait_until("the verdicts", || {
        metric("missing_total") == Some(1.0) && metric("oldest_unconfirmed_seconds") == Some(0.0)
    });
    assert_contains(site.read("log"), &["Atlas did not apply", "somebody@primary"]);
    assert_eq!(site.run("spool cat --missing").exits(0).json_lines().len(), 1);

    drop(daemon);
    site.fill("a", 3..4);
    let _daemon = site.spawn(&format!("daemon --metrics {port}"));
    wait_until("the next verdict", || site.run("spool find a.3").stdout.contains("applied"));
    assert!(metric("missing_total") == Some(1.0) && archived() <= 2);
    assert_eq!(site.read("log").matches("Atlas did not apply").count(), 1);
}

#[test]
fn how_far_atlass_consumer_has_come_is_shown() {
    let (kafka, port) = (Kafka::with_topic(), free_port());
    let site = Site::sending_to(&kafka.address).with("atlas.rest.address", format!("http://127.0.0.1:{}", free_port()));
    site.pipe("emit --wait 120", lines("a", 0..3)).exits(0);
    // The broker makes its topic for offsets when it is first asked.
    wait_until("the warning", || {
        site.run("doctor").exits(0).stdout.contains("warn   consumer     no consumer of the group atlas")
    });
    assert_eq!(counts(&confirm(&site, 0, 75)), [0, 0, 0, 3, 0]);
    site.pipe("emit --wait 1 --applied", event("a", 3)).exits(75);

    use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
    let mut config = rdkafka::ClientConfig::new();
    config.set("bootstrap.servers", &kafka.address).set("group.id", "atlas").set("enable.auto.commit", "false");
    let atlas: BaseConsumer = config.set("auto.offset.reset", "earliest").create().unwrap();
    atlas.subscribe(&[TOPIC]).unwrap();
    atlas
        .commit_message(&wait_for("a record", || atlas.poll(Duration::from_millis(100))?.ok()), CommitMode::Sync)
        .unwrap();
    let _daemon = site.spawn(&format!("daemon --metrics {port}"));
    let lines =
        [r#"atlas_hook_atlas_lag_records{topic="ATLAS_HOOK"} 3"#, r#"atlas_hook_topic_unread{topic="ATLAS_HOOK"} 0"#];
    wait_until("the lag", || {
        http_get(port, "/metrics", "").is_some_and(|(_, text)| lines.iter().all(|line| text.contains(line)))
    });
    assert_contains(site.run("spool status").stdout, &["the group atlas is 3 records behind on ATLAS_HOOK"]);
    assert_eq!(atlas.assignment().unwrap().count(), 1);

    kafka.deny_describing_group("atlas");
    assert_contains(site.run("doctor").exits(0).stdout, &["ok     consumer", "lacks Describe"]);
}

#[test]
fn with_no_offsets_an_older_entity_does_not_pass_for_its_replacement() {
    let (server, taking) = (Server::start().unwrap(), Mock::answering([Answer::status(204)]));
    let other = Site::of(&server);
    other.pipe("emit --wait 120 --applied", data_set("a").to_string()).exits(0);
    let site = Site::of(&server)
        .with("atlas.hook.rest.notification.enabled", true)
        .with("atlas.hook.rest.notification.address", &taking.url);
    // Times that are a few milliseconds apart cannot be told apart.
    let created_ms = crate::support::reference::find(&server, "DataSet", "a").unwrap()["createTime"].as_u64().unwrap();
    wait_until("a second", || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 > created_ms + 1000);
    deliver(&site, [Notification::delete([id("a")]), Notification::create([data_set("a")])]);
    other.pipe("emit --wait 120 --applied", data_set("b").to_string()).exits(0);
    assert_eq!(confirm(&site, 0, 75)["waiting"], 1);
}

#[test]
fn events_for_a_topic_that_nobody_reads_get_no_verdict_until_they_are_requeued() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.notification.hook.topic.name", "WRONG");
    site.pipe("emit --wait 120", lines("a", 0..2)).exits(0);
    assert_eq!(counts(&confirm(&site, 0, 75)), [0, 0, 0, 2, 0]);
    site.run(&format!("spool redirect WRONG {TOPIC}")).exits(0);
    site.run("spool requeue --archive --since 1d --topic WRONG").exits(0);
    site.drain();
    let failing = Mock::answering([Answer::status(500)]);
    wait_until("the offsets", || {
        site.run(&format!("confirm -D atlas.rest.address={}", failing.url)).stderr.contains("HTTP 500")
    });
    assert_eq!(counts(&confirm(&site, 120, 0)), [2, 2, 0, 0, 0]);
}

#[test]
fn a_value_that_compaction_never_sent_is_not_missing_once_another_sender_has_changed_the_entity() {
    let server = Server::start().unwrap();
    let (site, client) = (Site::of(&server).with("atlas.hook.compact", true), server.config().client().unwrap());
    let owned = |name, owner: &str| data_set(name).with_attribute("owner", owner);
    let first = |name| owned(name, "ann").with_attribute("description", "ours");
    let events = [first("removed"), first("edited"), owned("removed", "bob"), owned("edited", "bob")];
    assert_eq!(drain(&site, events)["saved_messages"], 3);
    assert!(server.wait_until_applied(PATIENCE));
    client.apply(Notification::delete([id("removed")])).wait().unwrap();
    client.apply(Notification::create([data_set("edited").with_attribute("description", "theirs")])).wait().unwrap();
    assert_eq!(counts(&confirm(&site, 120, 0)), [1, 3, 0, 0, 0]);
}

#[test]
fn a_requeued_event_does_not_pass_for_applied() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let hook = site.hook();
    hook.emit(rename("nobody", "somebody")).unwrap();
    assert!(hook.flush(PATIENCE));
    confirm(&site, 120, 1);
    site.run("spool requeue --missing").exits(0);
    assert_eq!(hook.wait_until_applied(PATIENCE).unwrap_err().kind(), ErrorKind::CannotConfirm);
}

#[test]
fn neither_a_wrong_address_nor_a_damaged_entry_passes_for_applied() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    site.pipe("emit --wait 120 --applied", lines("a", 0..2)).exits(0);
    assert_contains(
        site.run(&format!("confirm -D atlas.rest.address={}/wrong", server.url())).exits(1).stderr,
        &["501"],
    );
    let journal = site.queue_dir().join("journal/0");
    let mut entries = std::fs::read(&journal).unwrap();
    entries[..64].fill(0);
    std::fs::write(&journal, entries).unwrap();
    assert_eq!(counts(&confirm(&site, 120, 1)), [1, 0, 0, 0, 1]);
}

#[test]
fn lineage_that_was_lost_is_missing_though_no_attribute_differs() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.types.file", "absent.json");
    let job = |input| {
        Entity::new("Process")
            .with_attribute("qualifiedName", "j@primary")
            .with_attribute("name", "j")
            .with_relationship("inputs", vec![id(input)])
    };
    // Atlas discards the last for the sake of an entity that cannot be looked up.
    let events = [
        vec![data_set("a"), data_set("b")],
        vec![job("a")],
        vec![job("b"), Entity::new("no_such_type").with_attribute("name", "x")],
    ];
    deliver(&site, events.map(Notification::create));
    let report = confirm(&site, 120, 1);
    assert_eq!(report["missing_events"][0]["expected"], "b@primary among its inputs", "{report}");
    Site::of(&server).run("confirm").exits(1);
}

#[test]
fn a_server_that_hangs_does_not_outlast_the_timeout() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    deliver(&site, [Notification::create([data_set("a")])]);
    let hanging = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!(
        "-D atlas.rest.address=http://{} -D atlas.client.readTimeoutMSecs=3600000",
        hanging.local_addr().unwrap()
    );
    assert_ne!(site.spawn(&format!("confirm --timeout 1 {address}")).exit_code(), Some(0));
}

#[test]
fn a_passing_failure_is_tried_again() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    deliver(&site, [Notification::create([data_set("a")])]);
    assert!(server.wait_until_applied(PATIENCE));
    let (port, requests) = (crate::support::reference::port_of(&server.url()), std::sync::atomic::AtomicUsize::new(0));
    let flaky = Mock::new(move |request| {
        if requests.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 2 == 0 {
            return Answer::status(500);
        }
        let (status, body) = crate::support::http_get(port, &request.target, crate::support::ADMIN).unwrap();
        Answer::Http(status, String::new(), body)
    });
    site.run(&format!("confirm --timeout 120 -D atlas.rest.address={}", flaky.url)).exits(0);
}

#[test]
fn events_do_not_wait_for_offsets_that_a_new_topic_lacks() {
    let data = tempfile::tempdir().unwrap();
    let start = || Server::builder().data(data.path()).start().unwrap();
    let server = start();
    let site = Site::of(&server);
    site.pipe("emit --wait 120", lines("a", 0..3)).exits(0);
    assert!(server.wait_until_applied(PATIENCE));
    drop(server);
    let server = start();
    let site = server.settings().into_iter().fold(site, |site, (key, value)| site.with(key, value));
    assert_eq!(counts(&confirm(&site, 120, 0)), [3, 0, 0, 0, 0]);
}

#[test]
fn lag_is_that_of_the_topic_that_a_redirect_leads_to() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    site.fill("a", 0..1);
    site.run(&format!("spool redirect {TOPIC} WRONG")).exits(0);
    site.drain();
    assert_eq!(site.status()["atlas_lag"]["topic"], "WRONG");
    assert_contains(site.run("doctor").stdout, &["no consumer of the group atlas reads WRONG"]);
}

#[test]
fn in_the_parallel_mode_an_event_waits_until_the_further_topics_are_consumed() {
    use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
    const FURTHER: &str = "SHARD_0";
    let (kafka, server) = (Kafka::with_topic(), Server::start().unwrap());
    kafka.create_topic(FURTHER, 1, &[]);
    let site = Site::of(&server).with("atlas.kafka.bootstrap.servers", &kafka.address);
    site.pipe("emit --wait 120", event("a", 0)).exits(0);
    let router = Site::sending_to(&kafka.address).with("atlas.notification.hook.topic.name", FURTHER);
    router.pipe("emit --wait 120", event("a", 0)).exits(0);

    let mut config = rdkafka::ClientConfig::new();
    config.set("bootstrap.servers", &kafka.address).set("group.id", "atlas").set("enable.auto.commit", "false");
    let atlas: BaseConsumer = config.set("auto.offset.reset", "earliest").create().unwrap();
    atlas.subscribe(&[TOPIC, FURTHER]).unwrap();
    let mut records = [(); 2].map(|()| wait_for("a record", || atlas.poll(Duration::from_millis(100))?.ok()));
    records.sort_by_key(|record| rdkafka::Message::topic(record) == FURTHER);
    atlas.commit_message(&records[0], CommitMode::Sync).unwrap();
    assert_contains(site.run("spool status").stdout, &["1 record behind on ATLAS_HOOK and the 1 further topic"]);
    assert_contains(site.run("doctor").stdout, &["parallel topics are on", "its version is"]);
    assert_eq!(counts(&confirm(&site, 1, 75)), [0, 0, 0, 1, 0]);

    atlas.commit_message(&records[1], CommitMode::Sync).unwrap();
    assert_eq!(counts(&confirm(&site, 120, 1)), [0, 0, 1, 0, 0]);
}
