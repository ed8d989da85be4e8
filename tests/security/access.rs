//! Who is let in: the daemon's listeners, and the topics that it writes.

use std::io::Write;
use std::net::TcpStream;

use atlas_hook::client::{Client, Login};

use crate::support::events::lines;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::reference::Served;
use crate::support::site::Site;
use crate::support::{assert_contains, free_port, http, http_get, wait_for, wait_until};

const RUN: &str = r#"{"eventType":"COMPLETE","eventTime":"2026-01-01T00:00:00Z","run":{"runId":"r"},"job":{"namespace":"n","name":"j"}}"#;

#[test]
fn the_metrics_listener_takes_no_events() {
    let server = atlas_server::Server::start().unwrap();
    let site = Site::of(&server);
    let metrics = free_port();
    let _daemon = site.spawn(&format!("daemon --metrics {metrics}"));
    assert_eq!(wait_for("the daemon", || http_get(metrics, "/metrics", "")).0, 200);
    assert_eq!(http(metrics, "POST", "/api/v1/lineage", "", RUN).unwrap().0, 404);
    site.run("doctor").exits(0);
}

#[test]
fn doctor_fails_while_an_intake_is_open_to_the_network() {
    let server = atlas_server::Server::start().unwrap();
    let site = Site::of(&server);
    let intake = free_port();
    let daemon = site.spawn(&format!("daemon --listen 0.0.0.0:{intake}"));
    wait_for("the daemon", || http_get(intake, "/healthz", ""));
    assert_contains(site.run("doctor").exits(1).stdout, &["atlas.hook.openlineage.api.key"]);
    drop(daemon);
    wait_until("doctor to pass", || site.run("doctor").code == 0);

    // It delivers even if it cannot leave its note for `doctor`.
    site.fill("a", 0..3);
    let note = site.queue_dir().join("state/open-intake");
    std::fs::remove_file(&note).and_then(|()| std::fs::create_dir(&note)).unwrap();
    let drained = site.run(&format!("daemon --listen 0.0.0.0:{} --drain --timeout 120", free_port())).exits(0);
    assert_contains(drained.stderr, &["doctor will not know"]);
}

#[test]
fn unfinished_requests_share_one_limit_of_memory_without_blocking_others() {
    let (site, port) = (Site::writing_for("127.0.0.1:1").with("atlas.hook.max.event.bytes", 10 << 20), free_port());
    let _daemon = site.spawn(&format!("daemon --listen {port}"));
    wait_for("the daemon", || http_get(port, "/healthz", ""));
    let unfinished = |sent_bytes: usize| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "POST /api/v1/lineage HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", 10 << 20).unwrap();
        // The daemon hangs up on a request for which it has no room.
        let _ = stream.write_all(&vec![b' '; sent_bytes]);
        stream
    };
    let post = |body: &[u8]| http(port, "POST", "/api/v1/lineage", "", body).unwrap().0;
    let _slow: Vec<_> = (0..8).map(|_| unfinished(1)).collect();
    assert_eq!(post(RUN.as_bytes()), 200);

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all((" ".repeat(9 << 20) + RUN).as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    // Each try has new ones: if the post overtakes their last bytes, the daemon refuses one of them in its place.
    let large = wait_for("the limit", || {
        let large = [unfinished(9 << 20), unfinished(9 << 20)];
        (post(&packed) == 503).then_some(large)
    });
    assert_eq!(post(RUN.as_bytes()), 200);
    drop(large);
    wait_until("room", || post(&packed) == 200);
}

#[test]
fn an_event_for_a_topic_that_the_site_does_not_allow_is_a_dead_letter() {
    let kafka = Kafka::with_topic();
    kafka.create_topic("payments", 1, &[]);
    let site = Site::writing_for(&kafka.address);
    site.pipe("emit -D atlas.notification.hook.topic.name=payments", lines("a", 0..2)).exits(0);
    site.fill("a", 2..4);
    let site = site.with("atlas.hook.allowed.topics", format!("{TOPIC},other"));
    site.drain();
    assert_eq!((kafka.read("payments").records.len(), site.cat("--dead")), (0, vec![0, 1]));
    kafka.read(TOPIC).assert_arrived("a", 2..4);
}

#[test]
fn the_reference_server_reads_its_password_from_a_file() {
    let site = Site::new();
    site.write("secret", "hidden\n");
    let password = format!("${{file:{}}}", site.path("secret").display());
    let site = site.with("atlas.rest.basic.auth.password", &password);
    let served = Served::start(&site, &format!("--listen {} --broker-port {}", free_port(), free_port()));
    let logs_in = |password: &str| {
        let client = Client::builder([&served.url]).login(Login::basic("admin", password)).build().unwrap();
        client.version().wait().is_ok()
    };
    assert_eq!([logs_in("hidden"), logs_in(&password)], [true, false]);
}
