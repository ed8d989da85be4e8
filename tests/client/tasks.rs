//! Paging and purging, against scripted servers.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use atlas_model::catalog::SearchParameters;
use serde_json::{Value, json};

use crate::support::http::{Answer, Request, Server};
use crate::support::wait_for;

fn headers(numbers: impl IntoIterator<Item = usize>) -> Vec<Value> {
    numbers.into_iter().map(|number| json!({ "guid": number.to_string() })).collect()
}

fn guids(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

fn number(request: &Request, name: &str) -> Option<usize> {
    request.param(name).map(|value| value.parse().unwrap()).or(request.json()[name].as_u64().map(|it| it as usize))
}

#[test]
fn a_search_is_paged_by_marker_where_the_server_has_them() {
    let server = Server::new(|request| {
        let start: usize = request.json()["marker"].as_str().unwrap().replace('*', "0").parse().unwrap();
        // An empty page is not the end, and one hit comes on two pages.
        let hits = if start == 20 { Vec::new() } else { headers(start.saturating_sub(1)..start + 10) };
        let next = if start == 30 { "-1".into() } else { (start + 10).to_string() };
        Answer::json(200, json!({ "entities": hits, "nextMarker": next }))
    });
    let found = server.client().search_all(&SearchParameters::of_type("t")).map(|hit| hit.unwrap().guid);
    assert_eq!(found.collect::<Vec<_>>(), [guids(0..20), guids(29..40)].concat());
    assert_eq!(server.take_requests().len(), 4);
}

#[test]
fn a_search_is_paged_by_offset_even_if_the_server_gives_less_than_was_asked() {
    let server = Server::new(|request| {
        let offset = number(request, "offset").filter(|_| !request.target.contains("own%20limit")).unwrap_or(0);
        Answer::json(200, json!({ "entities": headers(offset..(offset + 100).min(250)) }))
    });
    let client = server.client();
    for (pages, count) in [
        (client.search_all(&SearchParameters::of_type("t")), 250),
        (client.search_dsl("t").all(), 250),
        (client.search_dsl("own limit").all(), 100),
    ] {
        assert_eq!(pages.map(|hit| hit.unwrap().guid).collect::<Vec<_>>(), guids(0..count));
    }
    assert_eq!(client.run_saved_search("s").all().map(|hit| hit.is_err()).collect::<Vec<_>>(), [true]);
}

#[test]
fn an_audit_is_paged_from_an_inclusive_key_or_without_keys() {
    for (total, events_per_key) in [(0, 1), (100, 1), (199, 1), (450, 1), (450, 7), (450, 150), (450, 0)] {
        let server = Server::new(move |request| {
            let start = number(request, "startKey").unwrap_or(0) * events_per_key;
            let key = |at: usize| at.checked_div(events_per_key).map(|key| key.to_string());
            let events = (start..total).map(|at| json!({ "details": at.to_string(), "eventKey": key(at) }));
            Answer::json(200, events.take(number(request, "count").unwrap()).collect())
        });
        let found = server.client().audits_all("g").map(|event| event.unwrap().details);
        assert_eq!(found.collect::<Vec<_>>(), guids(0..total), "{events_per_key} events to a key");
    }
}

#[test]
fn an_audit_is_paged_past_a_store_that_gives_ten_whatever_is_asked() {
    for total in [10, 19, 35] {
        let server = Server::new(move |request| {
            let start = number(request, "startKey").unwrap_or(0);
            let events = (start..total).map(|at| json!({ "details": at.to_string(), "eventKey": at.to_string() }));
            Answer::json(200, events.take(10).collect())
        });
        let found = server.client().audits_all("g").map(|event| event.unwrap().details);
        assert_eq!(found.collect::<Vec<_>>(), guids(0..total));
    }
}

#[test]
fn a_lookup_of_many_guids_is_split_to_fit_a_request_line() {
    let server = Server::new(|request| {
        assert!(request.target.len() < 8000);
        let guids = request.target.split(['?', '&']).filter_map(|pair| pair.strip_prefix("guid="));
        Answer::json(200, json!({ "entities": guids.map(|guid| json!({ "guid": guid })).collect::<Vec<_>>() }))
    });
    let found = server.client().entities(guids(0..5000)).wait().unwrap().entities;
    assert_eq!(found.into_iter().map(|entity| entity.guid.unwrap()).collect::<Vec<_>>(), guids(0..5000));
}

fn asked_for(request: &Request) -> Vec<usize> {
    request.json().as_array().unwrap().iter().map(|guid| guid.as_str().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_purge_reports_every_guid_after_the_retries_that_are_worth_it() {
    let (tried, at_once, most_at_once) =
        (Mutex::new(HashSet::new()), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let most = most_at_once.clone();
    let server = Server::new(move |request| {
        most.fetch_max(at_once.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        let (asked, mut purged, mut failed) = (asked_for(request), Vec::new(), Vec::new());
        for &guid in &asked {
            let code = match (guid, tried.lock().unwrap().insert(guid)) {
                (1, _) => "404-00-005",
                (2, _) => "400-00-10A",
                (3, _) => "400-00-108",
                (4, _) | (5, true) => "500-00-001",
                _ => "",
            };
            match code {
                "" => purged.push(guid),
                code => failed.push(json!({ "guid": guid.to_string(), "errorCode": format!("ATLAS-{code}") })),
            }
        }
        at_once.fetch_sub(1, Ordering::SeqCst);
        let reply = json!({ "mutatedEntities": { "PURGE": headers(purged) }, "failedEntities": failed, "summary": { "runId": "r" } });
        if asked.contains(&2000) { Answer::error("403-00-001", "not yours") } else { Answer::json(200, reply) }
    });
    let (progress, done) = std::sync::mpsc::channel();
    let purge = server.client().purge([guids(0..4500), guids(0..10)].concat());
    let report = purge.on_progress(move |count| progress.send(count).unwrap()).wait().unwrap();

    let skipped: Vec<_> = report.skipped.iter().map(|entity| &entity.guid).collect();
    let failed: HashSet<_> = report.failed.iter().map(|entity| entity.guid.clone()).collect();
    assert_eq!((report.purged.len(), report.runs.len(), done.iter().sum::<usize>()), (3496, 6, 4500));
    assert_eq!(skipped, ["1", "2"]);
    assert_eq!(failed, [guids(3..5), guids(2000..3000)].concat().into_iter().collect());
    let mut requests: Vec<_> = server.take_requests().iter().map(asked_for).collect();
    requests.sort_by_key(Vec::len);
    assert_eq!((&requests[..2], requests.len(), requests[6].len()), (&[vec![4], vec![4, 5]][..], 7, 1000));
    assert!(most_at_once.load(Ordering::SeqCst) <= 2);
}

#[test]
fn a_chunk_that_loses_a_deadlock_to_another_at_every_try_is_purged_after_it() {
    let (losses, winner_is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    let server = Server::new(move |request| {
        let asked = asked_for(request);
        if asked.contains(&0) {
            wait_for("the other's last try", || (losses.load(Ordering::SeqCst) == 4).then_some(()));
            winner_is_done.store(true, Ordering::SeqCst);
        } else if !winner_is_done.load(Ordering::SeqCst) {
            losses.fetch_add(1, Ordering::SeqCst);
            return Answer::status(500);
        }
        Answer::json(200, json!({ "mutatedEntities": { "PURGE": headers(asked) } }))
    });
    let report = server.client().purge(guids(0..1050)).wait().unwrap();
    assert_eq!((report.purged.len(), report.skipped, report.failed), (1050, vec![], vec![]));
}

#[test]
fn a_purge_gives_up_in_its_second_round_on_a_server_that_always_fails() {
    let server = Server::new(|_| Answer::status(500));
    let client = server.builder().retries(1, Duration::ZERO).build().unwrap();
    assert_eq!(client.purge(guids(0..6000)).at_once(1).wait().unwrap().failed.len(), 6000);
    let chunks: Vec<_> = server.take_requests().iter().map(|request| asked_for(request)[0] / 1000).collect();
    assert_eq!(chunks, [0, 1, 2, 3, 4, 5, 0, 1, 2]);
}

#[test]
fn a_purge_needs_no_summary_even_under_a_lower_limit() {
    let uuid = |number: usize| format!("{number:036}");
    let server = Server::new(move |request| match asked_for(request) {
        asked if asked.len() > 300 => Answer::error("400-00-109", "too many"),
        asked => Answer::json(
            200,
            json!({ "mutatedEntities": { "PURGE": asked.into_iter().filter(|it| it % 10 > 0).map(|it| json!({ "guid": uuid(it) })).collect::<Vec<_>>() } }),
        ),
    });
    let report = server.client().purge((0..1000).map(uuid).chain(["10".into()])).wait().unwrap();
    assert_eq!([report.purged.len(), report.skipped.len(), report.failed.len(), report.runs.len()], [900, 100, 1, 0]);
}
