//! What the daemon's endpoint takes, and what it refuses.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::openlineage::{ALIASES, Daemon, OWN_PLACES, event, table};
use crate::support::site::Site;
use crate::support::{free_port, http};

#[test]
fn a_batch_is_taken_but_for_its_bad_events() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    let (daemon, good) = (Daemon::start(&site), |run| event("COMPLETE", run, "j", &[table("db.a")], &[table("db.b")]));
    let post = |body: Value| http(daemon.port, "POST", "/api/v1/lineage/batch", "", body.to_string()).unwrap();
    let (status, reply) = post(json!([good("1"), { "job": 1 }, good("2")]));
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert_eq!(
        (status, &reply["status"], &reply["summary"]["successful"]),
        (200, &"partial_success".into(), &2.into())
    );
    assert_eq!(
        (&reply["failed_events"][0]["index"], &reply["failed_events"][0]["retriable"]),
        (&1.into(), &false.into())
    );
    assert_eq!((post(good("3")).0, &site.status()["accepted"]), (400, &2.into()));
}

#[test]
fn the_daemon_answers_success_only_for_what_it_has_accepted() {
    const KEY: &str = "Authorization: Bearer sesame\r\n";
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()))
        .with(ALIASES, OWN_PLACES)
        .with("atlas.hook.openlineage.api.key", "sesame")
        .with("atlas.hook.max.event.bytes", 30_000_000);
    let (daemon, mut good) = (Daemon::start(&site), event("COMPLETE", "1", "j", &[table("db.a")], &[table("db.b")]));
    let gzip = |text: String| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    assert_eq!(daemon.post("", good.to_string()).0, 401);
    assert_eq!(daemon.post(&format!("{KEY}Origin: http://page\r\n"), good.to_string()).0, 403);
    for (pointer, field) in [
        ("/outputs/0/name", "outputs[0].name"),
        ("/run", "run"),
        ("/eventType", "eventType"),
        ("/job/namespace", "job.namespace"),
    ] {
        let mut bad = good.clone();
        *bad.pointer_mut(pointer).unwrap() = true.into();
        let (status, reply) = daemon.post(KEY, bad.to_string());
        assert!(status == 400 && reply.contains(field), "{reply}");
    }
    assert_eq!(daemon.post(KEY, r#"{"type":"ENTITY_DELETE_V2"}"#).0, 400);
    assert_eq!(daemon.post(&format!("{KEY}Content-Encoding: gzip\r\n"), gzip(" ".repeat(30_000_001))).0, 413);
    assert_eq!(daemon.post(KEY, " ".repeat(30_000_001)).0, 413);
    assert_eq!(site.status()["accepted"], 0);

    assert_eq!(daemon.post(&format!("{KEY}Content-Encoding: gzip\r\n"), gzip(good.to_string())).0, 200);
    let fields: Vec<_> = (0..5000)
        .map(|number| json!({ "name": format!("c{number}"), "type": "int", "description": "d".repeat(1000) }))
        .collect();
    good["outputs"][0]["facets"] = json!({ "schema": { "fields": fields }, "plan": "p".repeat(20_000_000) });
    good["run"]["runId"] = "2".into();
    assert_eq!(daemon.post(KEY, good.to_string()).0, 200);
    drop(daemon);
    assert!(site.status()["pending"] == 2 && site.run("spool cat").stdout.contains("db.b.c4999@primary"));
}
