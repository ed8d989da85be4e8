//! Delivery to the entity API of the reference server, behind gateways that misbehave.

use std::sync::atomic::{AtomicUsize, Ordering};

use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::catalog::Catalog;
use crate::support::http::{self, Answer, Request};
use crate::support::reference::port_of;
use crate::support::site::Site;
use crate::support::{ADMIN, assert_contains};

struct Gateway {
    atlas: Server,
    front: http::Server,
    site: Site,
}

impl Gateway {
    /// It passes each request on, unless `fault` has another answer for a write.
    fn new(fault: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let atlas = Server::start().unwrap();
        let port = port_of(&atlas.url());
        let pass_on = move |request: &Request| {
            let headers = format!("{ADMIN}Content-Type: application/json\r\n");
            let (status, body) =
                crate::support::http(port, &request.method, &request.target, &headers, &request.body).unwrap();
            Answer::Http(status, String::new(), body)
        };
        let front = http::Server::new(move |request| {
            let answer = if request.method == "GET" { None } else { fault(request) };
            answer.unwrap_or_else(|| pass_on(request))
        });
        let site = Site::new()
            .with("atlas.hook.rest.entity.api.enabled", true)
            .with("atlas.rest.address", &front.url)
            .with("atlas.rest.basic.auth.password", "admin")
            .with("atlas.hook.spool.destination.retry.ms", 4);
        Self { atlas, front, site }
    }

    fn failing_every(period: usize, status: u16) -> Self {
        let writes = AtomicUsize::new(0);
        Self::new(move |_| {
            (writes.fetch_add(1, Ordering::SeqCst) % period == period - 1).then(|| Answer::status(status))
        })
    }

    fn fill(&self, events: impl IntoIterator<Item = Value>) {
        let lines: String = events.into_iter().map(|event| format!("{event}\n")).collect();
        self.site.pipe("emit -D atlas.hook.ship=false", lines).exits(0);
    }

    fn data_sets(&self) -> usize {
        Catalog::of(&self.atlas).names("DataSet").len()
    }
}

fn item(number: usize) -> Value {
    json!({ "builder": "item", "type_name": "DataSet", "name": format!("set{number}") })
}

fn job_reading(count: usize) -> Value {
    json!({ "builder": "job", "name": "wide", "inputs": (0..count).map(item).collect::<Vec<_>>() })
}

#[test]
fn a_compacted_backlog_gets_past_a_gateway_that_fails_every_few_writes() {
    for status in [429, 502] {
        let gateway = Gateway::failing_every(6, status);
        gateway.fill((0..600).map(item));
        gateway.site.run("daemon --drain --timeout 120 -D atlas.hook.compact=true").exits(0);
        assert_eq!(gateway.data_sets(), 600);
        let writes = gateway.front.take_requests().iter().filter(|it| it.method == "POST").count();
        assert!(writes < 60, "{writes} writes");
    }
}

#[test]
fn a_delete_of_many_entities_gets_past_a_rate_limit() {
    let gateway = Gateway::failing_every(6, 429);
    let id = |number| json!({ "typeName": "DataSet", "uniqueAttributes": { "qualifiedName": format!("set{number}@primary") } });
    gateway.fill([
        job_reading(21),
        json!({ "type": "ENTITY_DELETE_V2", "entities": (0..20).map(id).collect::<Vec<_>>() }),
    ]);
    gateway.site.drain();
    assert_eq!(gateway.data_sets(), 1);
}

#[test]
fn an_event_over_the_limit_of_a_gateway_goes_in_smaller_requests() {
    let gateway = Gateway::new(|request| (request.body.len() > 4500).then(|| Answer::status(413)));
    let mut too_large = item(99);
    too_large["description"] = "x".repeat(5000).into();
    gateway.fill([job_reading(18), too_large]);
    gateway.site.drain();
    let catalog = Catalog::of(&gateway.atlas);
    assert_eq!(catalog.linked(&catalog.entity("Process", "wide"), "inputs").len(), 18);
    assert_eq!(gateway.site.status()["dead_letters"], 1);
}

#[test]
fn the_parts_of_a_split_event_get_past_a_gateway_that_sometimes_fails() {
    let writes = AtomicUsize::new(0);
    let gateway = Gateway::new(move |request| match writes.fetch_add(1, Ordering::SeqCst) {
        _ if request.body.len() > 4500 => Some(Answer::status(413)),
        10 => Some(Answer::json(200, json!({}))),
        number => (number % 7 == 6).then(|| Answer::status(502)),
    });
    let mut job = job_reading(20);
    job["inputs"].as_array_mut().unwrap().iter_mut().for_each(|input| input["description"] = "x".repeat(2500).into());
    gateway.fill([job]);
    gateway.site.drain();
    assert_eq!(gateway.data_sets(), 20);
}

#[test]
fn an_empty_answer_of_a_gateway_delivers_nothing() {
    let id = json!({ "typeName": "DataSet", "uniqueAttributes": { "qualifiedName": "set0@primary" } });
    let changes = json!({ "entity": { "typeName": "DataSet", "attributes": { "description": "new" } } });
    for event in [
        item(1),
        json!({ "type": "ENTITY_PARTIAL_UPDATE_V2", "entityId": id, "entity": changes }),
        json!({ "type": "ENTITY_DELETE_V2", "entities": [id] }),
    ] {
        let gateway = Gateway::new(|_| Some(Answer::json(200, json!({}))));
        crate::support::reference::apply(&gateway.atlas, [item(0)]);
        gateway.fill([event]);
        let _daemon = gateway.site.spawn("daemon");
        assert_eq!(gateway.site.wait_until_stuck_on("the catalog does not show the change")["pending"], 1);
    }
}

#[test]
fn an_asset_that_purview_denies_does_not_hold_up_the_queue() {
    let denial = Answer::json(403, json!({ "error": { "code": "Unauthorized" } }));
    let gateway = Gateway::new(move |request| request.json().to_string().contains("set0@").then(|| denial.clone()));
    gateway.fill((0..3).map(item));
    gateway.site.drain();
    assert_eq!((gateway.data_sets(), &gateway.site.status()["dead_letters"]), (2, &1.into()));
}

#[test]
fn our_own_texts_are_cut_only_for_purviews_limit() {
    let job = json!({ "builder": "job", "name": "j", "query": "select é ".repeat(5000) }).to_string();
    for (collection, bytes) in [("", 50_000..=50_000), ("sales", 31_990..=32_000)] {
        let site = Site::new().with("atlas.rest.purview.collection.id", collection);
        site.pipe("emit", &job).exits(0);
        let sent = site.run("spool cat").json();
        let description = &sent["message"]["entities"]["entities"][0]["attributes"]["description"];
        assert!(bytes.contains(&description.as_str().unwrap().len()));
    }
}

#[test]
fn under_the_drop_in_the_default_password_is_that_of_the_stock_sender() {
    let server = http::Server::new(|_| Answer::status(204));
    let site = Site::new()
        .with("atlas.hook.dropin", true)
        .with("atlas.hook.rest.notification.enabled", true)
        .with("atlas.rest.address", &server.url);
    site.fill("a", 0..1);
    site.drain();
    // admin:admin123
    assert_contains(&server.take_requests()[0].headers["authorization"], &["YWRtaW46YWRtaW4xMjM="]);
}
