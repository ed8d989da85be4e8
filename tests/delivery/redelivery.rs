//! Repeats and late requests, with the whole shipper. Its own tests run many more histories, on a simulated wire.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use atlas_hook::build::{Job, hive};
use serde_json::{Value, json};

use crate::support::events::{event, identify};
use crate::support::histories::{differences, history};
use crate::support::http::{Answer, Server};
use crate::support::kafka::{Kafka, TOPIC, Topic};
use crate::support::kills::{at_random, catalog_of, records_through_kills};
use crate::support::proxy::Proxy;
use crate::support::site::Site;
use crate::support::{PATIENCE, wait_until};

/// Runs that rewrite a few tables, with changing columns, and sometimes drop them.
fn openlineage_history(runs: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(3);
    let run = |number: usize| {
        let [input, output] = [(); 2].map(|()| format!("ol.t{}", random.u8(..3)));
        let [from, to] = [(); 2].map(|()| format!("c{}", random.u8(..3)));
        let source = json!({ "namespace": "hive://m:9083", "name": input, "field": from });
        let facets = json!({
            "schema": { "fields": [{ "name": "id", "type": "int" }, { "name": to, "type": "int" }] },
            "columnLineage": { "fields": { to: { "inputFields": [source] } } },
            "lifecycleStateChange": { "lifecycleStateChange": if random.u8(..5) == 0 { "DROP" } else { "CREATE" } },
        });
        json!({
            "eventType": "COMPLETE",
            "eventTime": format!("2026-01-01T00:00:{number:02}Z"),
            "run": { "runId": format!("00000000-0000-0000-0000-{number:012}") },
            "job": { "namespace": "etl", "name": format!("job{number}") },
            "inputs": [{ "namespace": "hive://m:9083", "name": input }],
            "outputs": [{ "namespace": "hive://m:9083", "name": output, "facets": facets }],
        })
    };
    (0..runs).map(run).collect()
}

#[test]
fn lineage_that_only_names_a_table_is_not_repeated_after_the_drop_of_its_column() {
    let table = |columns: &[&str]| hive::Table::new("db.t").with_columns(columns.iter().map(|name| (*name, "int")));
    let job = Job::new("job")
        .with_inputs([hive::Table::new("db.t")])
        .with_outputs([hive::Table::new("db.u")])
        .with_columns([("db.u.c", ["db.t.c"])]);
    // The delete puts a fence after the first event.
    let events: [atlas_hook::build::Description; 4] =
        [table(&["a", "c"]).into(), hive::Table::new("db.other").drop(), job.into(), table(&["a"]).into()];
    let mut requests = 0;
    let every_other = move || {
        requests += 1;
        requests % 2 == 1
    };
    let left = catalog_of(&records_through_kills(events, every_other));
    let column: Vec<_> = left.iter().filter(|line| line.starts_with("hive_column db.t.c@")).collect();
    assert!(column.len() == 1 && column[0].contains("DELETED"), "{column:?}");
}

#[test]
fn kills_leave_the_catalog_of_seeded_histories_as_it_is_without_them() {
    let hive = history(7, 25).into_iter().flatten().map(|it| serde_json::from_str(&it.to_string()).unwrap());
    let events: Vec<Value> = hive.chain(openlineage_history(20)).collect();
    let [once, killed] = [0.0, 0.3].map(|chance| records_through_kills(&events, at_random(chance)));
    assert!(killed.len() > once.len() + 5, "{} records for {}", killed.len(), once.len());
    let wanted = catalog_of(&once);
    assert!(wanted.iter().any(|line| line.starts_with("lineage ol.t")));
    assert_eq!(differences(&catalog_of(&killed), &wanted), [].into());
}

/// A live shipper gives up on a request, delivers its event and a later one, and only then does the request arrive.
pub fn assert_late_request_is_refused(broker: &str, topic: &str) {
    let proxy = Proxy::before(broker);
    let site = Site::sending_to(&proxy.address).with("atlas.notification.hook.topic.name", topic);
    let hook = site.hook();
    // First as the producer's very first request, and then as a later one.
    for first in [0, 2] {
        proxy.hold_next_write();
        hook.emit_all([event("a", first), event("a", first + 1)]).unwrap();
        assert!(hook.flush(PATIENCE));
        proxy.let_go();
    }
    let arrived: Vec<_> = Topic::read(broker, topic).messages().map(|(it, _)| identify(&it).1).collect();
    assert_eq!(arrived, [0, 1, 2, 3]);
}

#[test]
fn an_abandoned_kafka_request_that_arrives_late_is_refused() {
    assert_late_request_is_refused(&Kafka::with_topic().address, TOPIC);
}

#[test]
fn a_hook_that_closes_keeps_its_queue_until_its_rest_request_is_answered() {
    let (taken, is_released) = (Arc::<Mutex<Vec<u64>>>::default(), Arc::new(AtomicBool::new(false)));
    let (numbers, may_answer, is_first) = (taken.clone(), is_released.clone(), AtomicBool::new(true));
    let server = Server::new(move |request| {
        if request.method == "GET" {
            return Answer::error("404-00-009", "no such entity");
        }
        if is_first.swap(false, SeqCst) {
            wait_until("the release", || may_answer.load(SeqCst));
        }
        numbers.lock().unwrap().push(identify(&json!({ "entities": request.json() })).1);
        Answer::written()
    });
    let site = Site::new().with("atlas.hook.rest.entity.api.enabled", true).with("atlas.rest.address", &server.url);
    let first = site.hook();
    first.emit(event("a", 0)).unwrap();
    wait_until("the request", || server.take_requests().iter().any(|request| request.method == "POST"));
    assert!(!first.close(Duration::from_millis(100)).unwrap());
    let second = site.hook();
    second.emit(event("a", 1)).unwrap();
    assert!(!second.flush(Duration::from_secs(1)), "it went ahead of the open request");
    is_released.store(true, SeqCst);
    assert!(second.close(PATIENCE).unwrap());
    assert_eq!(*taken.lock().unwrap(), [0, 1]);
}

#[test]
fn events_for_a_mistyped_topic_are_redirected_in_place_while_their_host_runs() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address).with("atlas.notification.hook.topic.name", "ATLAS_HOKO");
    let mistaken = site.hook();
    mistaken.emit(event("a", 0)).unwrap();
    site.pipe(&format!("emit -D atlas.hook.ship=false -D atlas.notification.hook.topic.name={TOPIC}"), event("a", 1))
        .exits(0);
    site.wait_until_stuck_on("the topic does not exist");
    site.run("spool redirect ATLAS_HOKO no/topic").exits(2);
    site.run(&format!("spool redirect ATLAS_HOKO {TOPIC}")).exits(0);
    mistaken.emit(event("a", 2)).unwrap();
    assert!(mistaken.close(PATIENCE).unwrap());
    kafka.read(TOPIC).assert_arrived("a", 0..3);
    assert!(site.run("spool status").stdout.contains("ATLAS_HOKO"));
}
