//! The daemon, as a service manager and a monitor see it.

use std::io::Read;
use std::net::TcpStream;

use nix::sys::signal::Signal;

use crate::support::events::lines;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::{Output, PROGRAM, Site};
use crate::support::{PATIENCE, assert_contains, free_port, http_get, wait_for, wait_until};

#[test]
fn monitoring_follows_an_outage_of_a_queue_that_came_later() {
    let (mut kafka, port) = (Kafka::stopped(), free_port());
    let site = Site::writing_for(&kafka.address);
    let mut daemon = site.spawn(&format!("daemon --listen 127.0.0.1:{port} --json-logs"));
    let get = |path: &str| wait_for("the daemon", || http_get(port, path, ""));
    assert_eq!([get("/healthz").0, get("/readyz").0, get("/other").0], [200, 200, 404]);
    site.run(&format!("daemon --listen {port}")).exits(1);
    site.run("daemon --listen nonsense").exits(2);

    site.pipe("emit", lines("a", 0..7) + "bad\n").exits(2);
    let why = wait_for("readiness to fail", || Some(get("/readyz")).filter(|(status, _)| *status == 503)).1;
    assert_contains(why, &["Kafka does not answer"]);
    assert_eq!(get("/healthz").0, 200);
    let metric = |name: &str| {
        let text = get("/metrics").1;
        let line = text.lines().find(|line| line.starts_with(&format!("atlas_hook_{name}{{"))).unwrap();
        line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let names =
        ["accepted_total", "delivered_total", "backlog_events", "dead_letters", "refused_total", "damaged", "stuck"];
    assert_eq!(names.map(metric), [7.0, 0.0, 7.0, 1.0, 0.0, 0.0, 1.0]);
    assert!(metric("oldest_age_seconds") > 0.0);

    kafka.start();
    wait_until("the missing topic to be named", || get("/readyz").1.contains("the topic does not exist"));
    kafka.create_topic(TOPIC, 1, &[]);
    wait_until("delivery", || metric("delivered_total") == 7.0);
    assert_eq!((names.map(metric), get("/readyz").0), ([7.0, 7.0, 0.0, 1.0, 0.0, 0.0, 0.0], 200));
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_code(), Some(0));
    let log = site.read("log");
    let message = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].to_string();
    for change in ["Kafka does not answer", "the topic does not exist", "delivering again"] {
        assert_eq!(log.lines().map(message).filter(|message| message.contains(change)).count(), 1, "{change}\n{log}");
    }
}

#[test]
fn on_sigterm_it_drains_up_to_its_deadline() {
    let mut kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    kafka.kill();
    site.fill("a", 0..1000);
    let signalled = |timeout: &str| {
        let daemon = site.spawn(&format!("daemon --timeout {timeout}"));
        site.wait_for_status("it to ship", |status| status["queues"][0]["shipper"]["pid"] == daemon.0.id());
        daemon.signal(Signal::SIGTERM);
        wait_until("it to hear", || site.read("log").contains(&format!("or in {timeout} s")));
        daemon
    };
    assert_eq!(signalled("0.3").exit_code(), Some(75));
    let mut impatient = signalled("600");
    impatient.signal(Signal::SIGINT);
    assert_eq!(impatient.exit_code(), Some(75));
    let mut patient = signalled("120");
    kafka.start();
    assert_eq!(patient.exit_code(), Some(0));
    kafka.read(TOPIC).assert_arrived("a", 0..1000);
}

#[test]
fn the_daemon_answers_for_every_queue_even_with_few_descriptors() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    for queue in 0..30 {
        site.fill(&format!("q{queue}"), 0..10);
        std::fs::rename(site.queue_dir(), site.path(&format!("spool/user{queue}"))).unwrap();
    }
    let drain = || {
        let mut shell = site.command_of("/bin/sh", "-c");
        Output::of(shell.args([r#"ulimit -n 64 && exec "$0" daemon --drain --timeout 120"#, PROGRAM]), b"")
    };
    drain().exits(0);
    let topic = kafka.read(TOPIC);
    (0..30).for_each(|queue| topic.assert_arrived(&format!("q{queue}"), 0..10));

    // Idle queues have no shipper.
    let port = free_port();
    let daemon = site.spawn(&format!("daemon --metrics {port}"));
    wait_for("the daemon", || http_get(port, "/healthz", ""));
    let count = |what: &str| std::fs::read_dir(format!("/proc/{}/{what}", daemon.0.id())).unwrap().count();
    wait_until("it to be idle", || count("task") < 10 && count("fd") < 30);
    let mut idle = TcpStream::connect(("127.0.0.1", port)).unwrap();
    idle.set_read_timeout(Some(PATIENCE)).unwrap();
    idle.read_to_end(&mut Vec::new()).unwrap();
    drop(daemon);

    site.write("spool/user0/state/redirects", "damaged");
    assert_contains(site.run("daemon --drain --timeout 1").exits(75).stderr, &["user0"]);
}

#[test]
fn doctor_reports_a_queue_that_does_not_move() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    site.run("doctor").exits(0);
    site.pipe("emit -D atlas.notification.hook.topic.name=MISSING", lines("a", 0..1)).exits(0);
    wait_until("the warning", || site.run("doctor").exits(0).stdout.contains("warn   queues"));
    let _daemon = site.spawn("daemon");
    site.wait_until_stuck_on("the topic does not exist");
    assert_contains(site.run("doctor").exits(1).stdout, &["the topic does not exist"]);
}

#[test]
fn what_waits_in_the_default_dir_is_delivered_after_a_broker_is_added() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address).with("atlas.hook.spool.dir", "");
    site.fill("a", 0..3);
    let site = site.with("atlas.kafka.bootstrap.servers", format!("{},127.0.0.1:{}", kafka.address, free_port()));
    site.fill("a", 3..5);
    site.drain();
    kafka.read(TOPIC).assert_arrived("a", 0..5);
}

#[test]
fn a_default_dir_of_the_same_cluster_is_delivered_beside_the_new_one() {
    let kafka = Kafka::with_topic();
    let both = format!("{},127.0.0.1:{}", kafka.address, free_port());
    // The longer list is first, so that the shorter one cannot tell, and makes a dir of its own.
    let site = Site::writing_for(&both).with("atlas.hook.spool.dir", "");
    site.fill("new", 0..2);
    site.pipe(&format!("emit -D atlas.kafka.bootstrap.servers={}", kafka.address), lines("old", 0..3)).exits(0);
    assert_contains(site.drain().stderr, &["nothing waits in 2 queues"]);
    assert_eq!(kafka.read(TOPIC).envelopes().count(), 5);
}

#[test]
fn a_drain_fails_while_events_wait_in_the_default_dir_of_an_unknown_cluster() {
    let port = free_port();
    let site = Site::writing_for(&format!("127.0.0.1:{port}")).with("atlas.hook.spool.dir", "");
    site.fill("a", 0..1);
    let site = site.with("atlas.kafka.bootstrap.servers", format!("127.0.0.1:{}", free_port()));
    assert_contains(site.run("daemon --drain").exits(75).stderr, &[&format!("atlas-hook/127.0.0.1-{port}-")]);
}
