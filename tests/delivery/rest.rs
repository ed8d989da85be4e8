//! Delivery over REST, against scripted servers. The entity API is also run on a real Atlas.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use atlas_model::envelope::Decoder;
use serde_json::{Value, json};

use crate::support::events::{event, identify, lines, noise, with_comment};
use crate::support::http::{Answer, Request, Server};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, free_port, http_get, wait_for, wait_until};

const NOTIFICATIONS: &str = "atlas.hook.rest.notification.enabled";
const ENTITY_API: &str = "atlas.hook.rest.entity.api.enabled";

/// A server for both modes, which takes events unless `fault` has another answer.
struct Receiver {
    server: Server,
    /// The numbers of the events that it took.
    taken: Arc<Mutex<Vec<u64>>>,
}

impl Receiver {
    fn new(fault: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) -> Self {
        let (taken, decoder) = (Arc::<Mutex<Vec<_>>>::default(), Mutex::new(Decoder::new(usize::MAX)));
        let numbers = taken.clone();
        let take = move |request: &Request| {
            let mut numbers = numbers.lock().unwrap();
            if request.method == "GET" {
                return Answer::error("404-00-009", "no such entity");
            }
            let Value::Array(records) = request.json() else {
                numbers.push(identify(&json!({ "entities": request.json() })).1);
                return Answer::json(
                    200,
                    json!({ "mutatedEntities": { "CREATE": [{ "guid": "1", "typeName": "hive_table" }] } }),
                );
            };
            let decode = |record: &Value| decoder.lock().unwrap().push(record.as_str().unwrap().as_bytes()).unwrap();
            let events = records.iter().filter_map(decode).filter(|message| message.json.contains("@test"));
            numbers.extend(events.map(|message| identify(&serde_json::from_str(&message.json).unwrap()).1));
            Answer::status(204)
        };
        Self { server: Server::new(move |request| fault(request).unwrap_or_else(|| take(request))), taken }
    }

    fn site(&self, mode: &str) -> Site {
        Site::new()
            .with(mode, true)
            .with("atlas.rest.address", &self.server.url)
            .with("atlas.hook.spool.destination.retry.ms", 4)
    }

    fn taken(&self) -> Vec<u64> {
        self.taken.lock().unwrap().clone()
    }
}

fn has(request: &Request, text: &str) -> bool {
    String::from_utf8_lossy(&request.body).contains(text)
}

#[test]
fn notifications_go_in_order_in_bounded_requests_that_never_span_a_fence() {
    let receiver = Receiver::new(|_| None);
    let site = receiver
        .site(NOTIFICATIONS)
        .with("atlas.rest.basic.auth.username", "u")
        .with("atlas.rest.basic.auth.password", "p");
    let input = lines("a", 0..5000)
        + &with_comment("a", 5000, &noise(2_000_000))
        + &lines("b", 5001..5002)
        + &lines("b", 5001..5002);
    site.pipe("emit -D atlas.hook.ship=false", input).exits(0);
    site.drain();
    assert_eq!(receiver.taken(), Vec::from_iter((0..5002).chain([5001])));
    let requests = receiver.server.take_requests();
    assert!(requests.len() < 30, "{} requests", requests.len());
    for request in requests.iter().filter(|request| !request.line().contains("v2/types")) {
        let records =
            request.json().as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned()).collect::<String>();
        assert!(records.len() <= 1 << 20 && records.matches("b.5001@").count() <= 1);
        assert_eq!(
            (&*request.line(), &*request.headers["authorization"]),
            ("POST v2/notification/topic/ATLAS_HOOK", "Basic dTpw")
        );
    }
}

#[test]
fn no_refusal_redirect_or_login_page_counts_as_delivered_or_makes_a_dead_letter() {
    let faults = [
        (Answer::status(401), "refuses the login"),
        (Answer::error("403-00-001", "not you"), "denies"),
        (Answer::status(404), "404"),
        (Answer::status(429), "429"),
        (Answer::status(500), "500"),
        (Answer::error("500-00-018", "Kafka is down"), "Kafka is down"),
        (Answer::status(502), "502"),
        (Answer::status(503), "503"),
        (Answer::status(302).with_header("Location", "/elsewhere"), "redirect"),
        (Answer::login_page(), "login page"),
        (Answer::Http(200, String::new(), "welcome".into()), "not Atlas's"),
        (Answer::json(200, json!({ "loginUrl": "/sso" })), "not Atlas's"),
        (Answer::status(200).with_header("Content-Type", "text/html"), "login page"),
        (Answer::json(404, json!({ "errorCode": "NO_ROUTE" })), "NO_ROUTE"),
        (Answer::json(400, json!({ "error": "no such tenant" })), "no such tenant"),
        (Answer::Http(401, String::new(), "you sent Basic YWRtaW46YWRtaW4=".into()), "Basic ***"),
        (Answer::HangUp, "does not answer"),
    ];
    for mode in [NOTIFICATIONS, ENTITY_API] {
        let (fault, refusals) = (Arc::new(Mutex::new(Some(Answer::HangUp))), Arc::new(AtomicUsize::new(0)));
        let (current, count) = (fault.clone(), refusals.clone());
        let receiver = Receiver::new(move |_| {
            current.lock().unwrap().clone().inspect(|_| _ = count.fetch_add(1, Ordering::SeqCst))
        });
        let site = receiver.site(mode);
        let hook = site.hook();
        hook.emit_all((0..20).map(|number| event("a", number))).unwrap();
        for (answer, cause) in faults.clone() {
            *fault.lock().unwrap() = Some(answer);
            let enough = refusals.load(Ordering::SeqCst) + 40;
            wait_until("many tries", || refusals.load(Ordering::SeqCst) > enough);
            assert_contains(wait_for("the cause", || hook.stats().outage), &[cause]);
            assert_eq!(hook.stats().pending, 20, "{mode}, {cause}");
        }
        *fault.lock().unwrap() = None;
        assert!(hook.close(PATIENCE).unwrap());
        assert_eq!(receiver.taken(), Vec::from_iter(0..20));
    }
}

#[test]
fn an_event_that_keeps_causing_a_500_is_set_aside_alone() {
    let (plain, kafkas) =
        (Answer::Http(500, String::new(), "it broke".into()), Answer::error("500-00-018", "it broke"));
    for (mode, answer) in [
        (NOTIFICATIONS, plain.clone()),
        (NOTIFICATIONS, kafkas),
        (ENTITY_API, plain),
        (ENTITY_API, Answer::json(400, json!({ "error": "it broke" }))),
    ] {
        let receiver =
            Receiver::new(move |request| (has(request, "a.30@") || has(request, "a.31@")).then(|| answer.clone()));
        let site = receiver.site(mode);
        site.fill("a", 0..60);
        site.drain();
        assert_eq!((receiver.taken(), site.cat("--dead")), ((0..30).chain(32..60).collect(), vec![30, 31]));
        assert_contains(site.run("spool cat --dead").stdout, &["it broke", "times while the server was healthy"]);
    }
}

#[test]
fn short_lived_shippers_add_up_their_evidence_against_an_event() {
    let receiver = Receiver::new(|request| match request.method.as_str() {
        "GET" => Some(Answer::error("403-00-001", "may not read")),
        _ => has(request, "a.0@").then(|| Answer::status(500)),
    });
    // Each has time for a try or two.
    let (site, mut jobs) = (receiver.site(ENTITY_API).with("atlas.hook.spool.destination.retry.ms", 60_000), 0..);
    wait_until("the dead letter", || {
        site.pipe("emit --wait 0.1", event("a", jobs.next().unwrap()));
        site.status()["dead_letters"] == 1
    });
    site.drain();
    assert!(jobs.start > 2 && receiver.taken() == Vec::from_iter(1..jobs.start), "{:?}", receiver.taken());
}

#[test]
fn a_server_that_is_too_old_is_an_outage_that_names_the_other_mode() {
    let receiver = Receiver::new(|request| request.target.contains("notification").then(|| Answer::status(500)));
    let site = receiver.site(NOTIFICATIONS);
    site.fill("a", 0..5);
    assert_contains(site.run("daemon --drain --timeout 1").exits(75).stderr, &["Atlas 2.4", ENTITY_API]);
    site.with(ENTITY_API, true).drain();
    assert_eq!(receiver.taken(), [0, 1, 2, 3, 4]);
}

#[test]
fn through_the_entity_api_a_validation_refusal_is_a_dead_letter_with_atlas_message() {
    let receiver =
        Receiver::new(|request| has(request, "a.1@").then(|| Answer::error("404-00-007", "name is missing")));
    let site = receiver.site(ENTITY_API);
    let v1 = r#"{"type":"ENTITY_DELETE","typeName":"t","attribute":"qualifiedName","attributeValue":"x"}"#;
    let run = site.pipe("emit --wait 120", lines("a", 0..3) + v1 + &with_comment("a", 3, &noise(2_000_000))).exits(1);
    assert_contains(run.stderr, &["3 delivered, 2 undeliverable"]);
    assert_eq!(receiver.taken(), [0, 2, 3]);
    assert_contains(site.run("spool cat --dead").stdout, &["ATLAS-404-00-007: name is missing", "V1"]);
}

#[test]
fn a_gateway_with_a_lower_limit_gets_smaller_requests() {
    let receiver = Receiver::new(|request| (request.body.len() > 50_000).then(|| Answer::status(413)));
    let input = lines("a", 0..1000) + &with_comment("a", 1000, &noise(200_000));
    receiver.site(NOTIFICATIONS).pipe("emit --wait 120", input).exits(0);
    assert_eq!(receiver.taken(), Vec::from_iter(0..=1000));
}

#[test]
fn close_meets_its_deadline_with_no_second_request_to_a_busy_or_silent_server() {
    for answer in [Answer::status(429).with_header("Retry-After", "300"), Answer::Silence] {
        let receiver = Receiver::new(move |_| Some(answer.clone()));
        let site = receiver.site(NOTIFICATIONS);
        let hook = site.hook();
        hook.emit(event("a", 0)).unwrap();
        wait_until("the request", || !receiver.server.take_requests().is_empty());
        let start = Instant::now();
        assert!(!hook.close(Duration::from_millis(500)).unwrap());
        assert!(start.elapsed() < Duration::from_secs(3), "{:?}", start.elapsed());
        assert_eq!((receiver.server.take_requests().len(), site.cat("")), (0, vec![0]));
    }
}

#[test]
fn the_denial_of_every_write_is_one_unbroken_outage() {
    let receiver = Receiver::new(|request| has(request, "@test").then(|| Answer::error("403-00-001", "not you")));
    let site = receiver.site(ENTITY_API).with("atlas.hook.spool.pause.before.send.sec", 1);
    site.fill("a", 0..3);
    let (port, mut writes) = (free_port(), 0);
    let _daemon = site.spawn(&format!("daemon --metrics {port}"));
    site.wait_until_stuck_on("denies");
    while writes < 200 {
        assert_eq!(http_get(port, "/readyz", "").unwrap().0, 503);
        writes += receiver.server.take_requests().iter().filter(|request| has(request, "@test")).count();
    }
    assert!(site.read("log").matches("pausing").count() <= 2, "{}", site.read("log"));
    assert_eq!(site.status()["dead_letters"], 0);
}

#[test]
fn an_event_that_this_login_alone_may_not_write_is_set_aside_once_a_later_one_is_applied() {
    let is_denied = |request: &Request| has(request, "a.1@") || has(request, "a.2@") || has(request, "a.4@");
    let receiver =
        Receiver::new(move |request| is_denied(request).then(|| Answer::error("403-00-001", "not this one")));
    let site = receiver.site(ENTITY_API);
    site.fill("a", 0..6);
    site.drain();
    assert_eq!((receiver.taken(), site.cat("--dead")), (vec![0, 3, 5], vec![1, 2, 4]));
    assert_contains(site.run("spool cat --dead").stdout, &["not this one"]);
}

#[test]
fn an_event_that_changed_nothing_is_not_sent_again_after_the_one_that_ended_the_look() {
    let unchanged = Answer::json(200, json!({ "guidAssignments": { "-1": "1" } }));
    let receiver = Receiver::new(move |request| {
        let denial = has(request, "a.0@").then(|| Answer::error("403-00-001", "not this one"));
        denial.or(has(request, "a.1@").then(|| unchanged.clone()))
    });
    let site = receiver.site(ENTITY_API);
    site.fill("a", 0..4);
    site.drain();
    let tries = receiver.server.take_requests().iter().filter(|request| has(request, "a.1@")).count();
    assert_eq!((tries, receiver.taken(), site.cat("--dead")), (1, vec![2, 3], vec![0]));
    assert_eq!(site.status()["delivered"], 3);
}

#[test]
fn doctor_fails_an_address_that_does_not_answer_as_atlas_does() {
    for mode in [NOTIFICATIONS, ENTITY_API] {
        let (atlas, other) = (Receiver::new(|_| None), Receiver::new(|_| Some(Answer::status(501))));
        atlas.site(mode).run("doctor").exits(0);
        assert_contains(other.site(mode).run("doctor").exits(1).stdout, &["FAILED login", "501"]);
    }
}

#[test]
fn a_short_run_of_500s_makes_no_dead_letter_however_many_tries_fit_in_it() {
    let tries = AtomicUsize::new(0);
    let receiver = Receiver::new(move |request| {
        (has(request, "a.0@") && tries.fetch_add(1, Ordering::SeqCst) < 12).then(|| Answer::status(500))
    });
    // The least time is 30 times this.
    let site = receiver.site(ENTITY_API).with("atlas.hook.spool.destination.retry.ms", 400);
    site.fill("a", 0..2);
    site.drain();
    assert_eq!(receiver.taken(), [0, 1]);
}

#[test]
fn rights_that_come_back_while_the_shipper_looks_past_a_denial_make_no_dead_letter() {
    let is_restored = std::sync::atomic::AtomicBool::new(false);
    let receiver = Receiver::new(move |request| {
        is_restored.fetch_or(has(request, "a.2@"), Ordering::SeqCst);
        (has(request, "@test") && !is_restored.load(Ordering::SeqCst)).then(|| Answer::error("403-00-001", "not yet"))
    });
    let site = receiver.site(ENTITY_API);
    site.fill("a", 0..4);
    site.drain();
    assert_eq!((receiver.taken(), site.cat("--dead")), (vec![2, 0, 1, 2, 3], vec![]));
}
