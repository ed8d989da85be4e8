//! The hook against real Kafka, and against brokers that fail.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::message::Headers;

use crate::support::events::{event, identify, lines, noise, with_comment};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, files, free_port, wait_for, wait_until};

#[test]
fn what_waited_is_replayed_as_spooled_within_five_seconds() {
    let mut kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    let hook = site.hook();
    hook.emit(event("a", 0)).unwrap();
    assert!(hook.flush(PATIENCE));
    kafka.kill();
    hook.emit_all((1..100).map(|number| event("a", number))).unwrap();
    assert!(!hook.flush(Duration::from_millis(50)));
    // Until the backoff is at its longest.
    let status = site.wait_for_status("a long outage", |status| status["oldest_age_secs"].as_f64().unwrap() > 5.0);
    assert_contains(status["queues"][0]["not_moving"].as_str().unwrap(), &["Kafka does not answer"]);
    assert_eq!((hook.stats().pending, hook.stats().outage.is_some()), (99, true));
    kafka.start();
    let back = Instant::now();
    wait_until("the replay", || hook.stats().delivered > 1);
    assert!(back.elapsed() < Duration::from_secs(5), "{:?}", back.elapsed());
    assert!(hook.flush(PATIENCE));
    hook.emit(event("a", 100)).unwrap();
    assert!(hook.close(PATIENCE).unwrap());

    let topic = kafka.read(TOPIC);
    topic.assert_arrived("a", 0..101);
    for (notification, stamp) in topic.messages() {
        assert_eq!(stamp.spooled, (1..100).contains(&identify(&notification).1), "{notification}");
    }
    let header = topic.records.last().unwrap().headers().unwrap().get(1);
    assert_eq!((header.key, header.value), ("atlas-hook-sequence", Some(&b"100"[..])));
    assert_eq!((hook.stats().outage, files(&site.queue_dir(), ".seg").len()), (None, 0));
}

#[test]
fn a_broker_that_never_answers_holds_up_neither_open_nor_emit_nor_close() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = Site::sending_to(&silent.local_addr().unwrap().to_string());
    // Any wait for this broker would last until one of Kafka's timeouts, of 3 s or more.
    let (start, slack) = (Instant::now(), Duration::from_millis(1500));
    let hook = site.hook();
    (0..1000).for_each(|number| hook.emit(event("a", number)).unwrap());
    assert!(start.elapsed() < slack, "{:?}", start.elapsed());
    assert_contains(wait_for("the outage", || hook.stats().outage), &["Kafka does not answer"]);
    let (start, deadline) = (Instant::now(), Duration::from_millis(300));
    assert!(!hook.close(deadline).unwrap());
    assert!(start.elapsed() < deadline + slack, "{:?}", start.elapsed());
    assert_eq!(site.cat(""), Vec::from_iter(0..1000));
    assert_eq!(hook.emit(event("a", 0)).unwrap_err().kind(), atlas_hook::ErrorKind::Closed);
}

#[test]
fn under_a_brokers_lower_limit_only_what_no_split_can_fit_is_a_dead_letter() {
    let kafka = Kafka::with_topic();
    kafka.create_topic("small", 1, &[("max.message.bytes", "20000")]);
    let site = Site::writing_for(&kafka.address).with("atlas.notification.hook.topic.name", "small");
    let large = noise(300_000);
    site.pipe("emit", lines("a", 0..500) + &with_comment("a", 500, &large) + &lines("a", 501..1000)).exits(0);
    assert_contains(site.drain().stderr, &["smaller parts"]);
    let topic = kafka.read("small");
    topic.assert_arrived("a", 0..1000);
    assert!(topic.messages().any(|(notification, _)| notification.to_string().contains(&large)));
    assert_eq!(site.status()["dead_letters"], 0);

    kafka.create_topic("tiny", 1, &[("max.message.bytes", "100")]);
    site.pipe("emit -D atlas.notification.hook.topic.name=tiny", event("b", 0)).exits(0);
    // Another writer's dead letter is not this one's failure, and another topic's limit is not its limit.
    let emit = "emit --wait 120 -D atlas.hook.ship=true -D atlas.notification.hook.topic.name=ATLAS_HOOK";
    assert_contains(
        site.pipe(emit, with_comment("c", 0, &large)).exits(0).stderr,
        &["1 event accepted, 1 delivered\n"],
    );
    assert_eq!(kafka.read(TOPIC).records.len(), 1);
    assert_contains(site.run("spool cat --dead").json()["reason"].as_str().unwrap(), &["too large"]);
    assert_eq!([site.cat("--dead --topic tiny"), site.cat("--dead --topic small")], [vec![0], vec![]]);
}

#[test]
fn a_wrong_password_or_acl_is_only_an_outage() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.login_address)
        .with("atlas.kafka.security.protocol", "SASL_PLAINTEXT")
        .with("atlas.kafka.sasl.mechanism", "PLAIN")
        .with("atlas.rdkafka.sasl.username", "hook")
        .with("atlas.rdkafka.sasl.password", "right");
    site.fill("a", 0..300);
    kafka.deny_writes(TOPIC, true);
    let _wrong = site.spawn("daemon -D atlas.rdkafka.sasl.password=hunter2");
    let status = site.wait_until_stuck_on("refuses the login");
    assert!(!(status.to_string() + &site.read("log")).contains("hunter2"));
    // The one that keeps failing gives way to one that may do better.
    let _right = site.spawn("daemon");
    let status = site.wait_until_stuck_on("ACLs deny");
    assert_eq!([&status["pending"], &status["dead_letters"]], [300, 0]);
    kafka.deny_writes(TOPIC, false);
    assert_eq!(site.wait_for_status("delivery", |status| status["pending"] == 0)["dead_letters"], 0);
    kafka.read(TOPIC).assert_arrived("a", 0..300);
}

#[test]
fn with_the_spool_off_events_are_delivered_without_a_file() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    assert_contains(
        site.pipe("emit --wait 120 -D atlas.hook.spool.enabled=false", lines("a", 0..2000)).exits(0).stderr,
        &["in memory"],
    );
    kafka.read(TOPIC).assert_arrived("a", 0..2000);
    assert!(!site.path("spool").exists());
}

#[test]
fn the_pause_after_an_outage_ends_even_if_each_shipper_is_a_short_job() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address).with("atlas.hook.spool.pause.before.send.sec", 4);
    site.pipe(&format!("emit --wait 1 -D atlas.kafka.bootstrap.servers=127.0.0.1:{}", free_port()), event("a", 0))
        .exits(75);
    let (mut log, mut jobs) = (String::new(), 1..);
    wait_until("a job to find the pause over", || {
        let run = site.pipe("emit --wait 1.2", event("a", jobs.next().unwrap()));
        log += &run.stderr;
        run.code == 0
    });
    assert!(jobs.start > 3 && log.matches("pausing for 4 s").count() == 1, "{log}");
    kafka.read(TOPIC).assert_arrived("a", 0..jobs.start);
}
