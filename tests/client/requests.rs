//! The REST client's one request path, against scripted servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use atlas_hook::client::{Client, ErrorKind, Login};
use atlas_model::catalog::{Glossary, TypeDefs};
use atlas_model::{Classification, Entity, Object, ObjectId};
use openssl::ssl::{SslAcceptor, SslMethod};
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509NameBuilder};
use serde_json::json;

use crate::support::http::{Answer, Server, quick};
use crate::support::site::Site;
use crate::support::{assert_contains, free_port};

fn ok() -> Answer {
    Answer::json(200, json!({}))
}

/// It answers `admin/status` so, and all else with `other`.
fn server_that_is(status: &'static str, other: Answer) -> Server {
    Server::new(move |request| match request.line().ends_with("admin/status") {
        true => Answer::json(200, json!({ "Status": status })),
        false => other.clone(),
    })
}

#[test]
fn values_are_fully_encoded_after_a_gateways_prefix() {
    let server = Server::answering([ok()]);
    for end in ["/gateway/cdp/atlas", "/gateway/cdp/atlas/", "/gateway/cdp/atlas/api/atlas/v2/"] {
        let client = Client::builder([server.url.clone() + end]).build().unwrap();
        client.entity(&ObjectId::new("a/b c", "q/a+b&c#d é%")).param("doAs", "x=y").wait().unwrap();
        let wanted = "GET /gateway/cdp/atlas/api/atlas/v2/entity/uniqueAttribute/type/a%2Fb%20c\
                      ?attr:qualifiedName=q%2Fa%2Bb%26c%23d%20%C3%A9%25&doAs=x%3Dy";
        assert_eq!(server.take_lines(), [wanted]);
    }
}

#[test]
fn a_guid_that_would_change_the_route_is_never_sent() {
    let server = Server::answering([ok()]);
    for guid in ["", ".", ".."] {
        assert_eq!(server.client().delete_glossary(guid).wait().unwrap_err().kind(), ErrorKind::InvalidCall);
    }
    assert_eq!(server.take_lines(), [""; 0]);
}

#[test]
fn a_raw_request_is_sent_as_it_is_given() {
    let server = Server::answering([ok()]);
    let reply = server.client().request("put", "/admin/x?a=b", Some(&7.into())).param("c", 1).wait().unwrap();
    let request = server.take_requests().remove(0);
    assert_eq!((request.line(), request.json(), reply.body), ("PUT admin/x?a=b&c=1".into(), json!(7), b"{}".into()));
}

#[test]
fn a_name_that_is_not_unique_never_reaches_a_route_that_would_pick_an_arbitrary_entity() {
    let server = Server::answering([Answer::error("400-00-013", "no such unique attribute")]);
    let mut id = ObjectId::new("hive_table", "");
    assert_eq!(server.client().delete_entity(&id).wait().unwrap_err().kind(), ErrorKind::InvalidCall);
    id.unique_attributes = Object::from([("qualifiedname".into(), "a".into())]);
    assert_eq!(server.client().delete_entity(&id).wait().unwrap_err().code(), Some("ATLAS-400-00-013"));
    server.client().set_labels(&id, ["x"]).wait().unwrap_err();
    assert_eq!(server.take_lines(), ["GET v2/entity/uniqueAttribute/type/hive_table?attr:qualifiedname=a"; 2]);
}

#[test]
fn only_calls_that_are_safe_to_repeat_are_repeated() {
    let named = || Entity::new("t").with_attribute("qualifiedName", "a");
    let tries = |fault: Answer| {
        let server = Server::answering([fault]);
        let client = server.builder().timeout(Duration::from_millis(300)).build().unwrap();
        let count = |error: atlas_hook::client::Error| (server.take_requests().len(), error.is_retryable());
        [
            count(client.version().wait().unwrap_err()),
            count(client.upsert_entity(named()).wait().unwrap_err()),
            count(client.upsert_entity(Entity::new("nameless")).wait().unwrap_err()),
            count(client.create_types(&TypeDefs::default()).wait().unwrap_err()),
            count(client.post_notifications("T", ["{}"]).wait().unwrap_err()),
        ]
    };
    let (again, once) = ((4, true), (1, false));
    for did_not_run in [Answer::status(503), Answer::status(429), Answer::error("500-00-005", "locked")] {
        assert_eq!(tries(did_not_run), [again; 5]);
    }
    for in_doubt in [Answer::status(500), Answer::status(504), Answer::HangUp, Answer::Silence] {
        assert_eq!(tries(in_doubt), [again, again, once, once, once]);
    }
    for refused in [Answer::error("404-00-007", "bad"), Answer::status(401), Answer::status(403), Answer::login_page()]
    {
        assert_eq!(tries(refused), [once; 5]);
    }
}

#[test]
fn retry_after_is_obeyed_unless_it_is_longer_than_the_timeout() {
    let busy = |secs| Answer::status(429).with_header("Retry-After", secs);
    let (server, start) = (Server::answering([busy("1"), ok(), busy("Fri, 31 Dec 2100 23:59:59 GMT")]), Instant::now());
    server.client().version().wait().unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));
    assert!(server.client().version().wait().unwrap_err().retry_after().unwrap() > Duration::from_secs(86_400));
    assert_eq!(server.take_requests().len(), 3);
}

#[test]
fn errors_say_what_the_server_said() {
    let error_of =
        |answer| Server::answering([answer]).client().add_labels(&ObjectId::from_guid("g"), ["x"]).wait().unwrap_err();
    let error = error_of(Answer::error("404-00-005", "no \u{1b}[2J guid"));
    assert_eq!((error.kind(), error.status(), error.code()), (ErrorKind::Status, Some(404), Some("ATLAS-404-00-005")));
    assert_eq!(error.message(), "no  [2J guid");
    assert_contains(error.to_string(), &["PUT http://127.0.0.1", "guid/g/labels", "ATLAS-404-00-005"]);
    let to_login = Answer::status(302).with_header("Location", "/login.jsp?ticket=hunter2");
    for page in [Answer::login_page(), Answer::Http(200, String::new(), " <html>".into()), to_login] {
        let error = error_of(page);
        assert!(error.kind() == ErrorKind::Login && error.message().contains("login page"), "{error}");
        assert!(!error.to_string().contains("hunter2"));
    }
    assert_eq!(error_of(Answer::json(200, json!({ "please": "sign in" }))).kind(), ErrorKind::UnexpectedReply);
    assert_eq!(error_of(Answer::Http(500, String::new(), "logged (ID 27)".into())).message(), "logged (ID 27)");
}

#[test]
fn replies_may_have_unknown_null_or_missing_fields() {
    let reply = json!([{ "name": "a", "terms": null, "categories": [null], "new": { "x": 1.50 } }, null]);
    let server = Server::answering([Answer::json(200, reply), Answer::status(204)]);
    let found = server.client().glossaries().wait().unwrap();
    assert_eq!((found.len(), found[0].terms.len(), found[0].extra["new"].to_string()), (1, 0, r#"{"x":1.5}"#.into()));
    assert_eq!(server.client().glossaries().wait().unwrap(), []);
}

#[test]
fn of_several_servers_calls_follow_the_active_one() {
    let (passive, second) = (server_that_is("PASSIVE", Answer::status(503)), server_that_is("ACTIVE", ok()));
    let is_third_active = Arc::new(AtomicBool::new(false));
    let is_active = is_third_active.clone();
    let third = Server::new(move |_| {
        Answer::json(200, json!({ "Status": if is_active.load(Ordering::SeqCst) { "ACTIVE" } else { "PASSIVE" } }))
    });
    let down = format!("http://127.0.0.1:{}", free_port());
    let client = quick(Client::builder([&down, &passive.url, &second.url, &third.url])).build().unwrap();
    let create = || client.create_glossary(&Glossary::new("g")).wait();
    create().and(create()).unwrap();
    assert_eq!(passive.take_lines(), ["GET admin/status"]);
    assert_eq!(second.take_lines(), ["GET admin/status", "POST v2/glossary", "POST v2/glossary"]);
    drop(second);
    is_third_active.store(true, Ordering::SeqCst);
    client.metrics().wait().unwrap();
    assert_eq!(third.take_lines(), ["GET admin/status", "GET admin/metrics"]);
}

#[test]
fn a_redirect_only_chooses_among_the_configured_servers() {
    let active = server_that_is("BECOMING_ACTIVE", ok());
    let redirect = Answer::status(307).with_header("Location", &format!("{}/api/atlas/v2/garbled?a=b&c", active.url));
    let passive = server_that_is("PASSIVE", redirect);
    let login = Login::basic("u", "p");
    let error = passive.builder().login(login.clone()).build().unwrap().search_dsl("a&b").wait().unwrap_err();
    assert_eq!((error.kind(), active.take_requests().len()), (ErrorKind::UnexpectedReply, 0));

    let client = Client::builder([&passive.url, &active.url]).login(login).build().unwrap();
    client.search_dsl("a&b").wait().unwrap();
    let request = active.take_requests().pop().unwrap();
    assert_eq!(
        (request.line().as_str(), &*request.headers["authorization"]),
        ("GET v2/search/dsl?query=a%26b", "Basic dTpw")
    );
}

#[test]
fn a_session_is_kept_beside_the_current_token_until_it_is_refused() {
    let site = Site::new();
    let session = ok().with_header("Set-Cookie", "ATLASSESSIONID=s3cret; Path=/; HttpOnly");
    let server = Server::answering([session, ok(), Answer::status(401), ok()]);
    let client = server.builder().login(Login::token_file(site.path("token"))).build().unwrap();
    assert_contains(client.version().wait().unwrap_err().to_string(), &["token"]);
    for token in ["\u{FEFF}# a comment\r\n\r\n first \r\n", "second", "second"] {
        site.write("token", token);
        client.version().wait().unwrap();
        assert!(!format!("{client:?}").contains("s3cret"));
    }
    let seen = server
        .take_requests()
        .into_iter()
        .map(|it| format!("{} {:?}", it.headers["authorization"], it.headers.get("cookie")));
    let with_session = r#"Bearer second Some("ATLASSESSIONID=s3cret")"#;
    assert_eq!(seen.collect::<Vec<_>>(), ["Bearer first None", with_session, with_session, "Bearer second None"]);
}

#[test]
fn a_cookie_goes_only_to_its_path_until_it_expires() {
    let set = |cookie| ok().with_header("Set-Cookie", cookie);
    let server = Server::answering([set("a=1; Path=/"), set("b=2; Path=/other"), set("a=1; Path=/; Max-Age=0"), ok()]);
    let client = server.client();
    (0..4).for_each(|_| drop(client.version().wait().unwrap()));
    let sent = server.take_requests().into_iter().map(|it| it.headers.get("cookie").cloned().unwrap_or_default());
    assert_eq!(sent.collect::<Vec<_>>(), ["", "a=1", "a=1", ""]);
}

#[test]
fn secrets_show_in_no_debug_output_or_error() {
    let server = Server::answering([Answer::status(401)]);
    for login in
        [Login::basic("u", "hunter2"), Login::token("hunter2"), Login::token("hunter2\n2"), Login::cookie("a=hunter2")]
    {
        let client = server.builder().login(login).build().unwrap();
        let shown = format!("{client:?} {:?} {:?}", client.version(), client.version().wait());
        assert!(!shown.contains("hunter2") && !shown.contains("dTpodW50ZXIy"), "{shown}");
    }
    let builder = Client::builder([server.url.replace("//", "//u:hunter2@")]);
    assert!(!format!("{builder:?} {:?}", builder.clone().build().unwrap_err()).contains("hunter2"));
}

#[test]
fn a_named_private_ca_is_trusted_only_for_the_right_host_name() {
    let key = openssl::pkey::PKey::from_rsa(openssl::rsa::Rsa::generate(2048).unwrap()).unwrap();
    let (mut name, mut certificate) = (X509NameBuilder::new().unwrap(), X509::builder().unwrap());
    name.append_entry_by_text("CN", "test").unwrap();
    let (name, days) = (name.build(), |days| openssl::asn1::Asn1Time::days_from_now(days).unwrap());
    certificate
        .set_version(2)
        .and(certificate.set_subject_name(&name))
        .and(certificate.set_issuer_name(&name))
        .unwrap();
    certificate
        .set_not_before(&days(0))
        .and(certificate.set_not_after(&days(1)))
        .and(certificate.set_pubkey(&key))
        .unwrap();
    let hosts = SubjectAlternativeName::new().dns("localhost").build(&certificate.x509v3_context(None, None)).unwrap();
    certificate.append_extension(hosts).and(certificate.sign(&key, openssl::hash::MessageDigest::sha256())).unwrap();
    let (certificate, mut tls) = (certificate.build(), SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap());
    tls.set_certificate(&certificate).and(tls.set_private_key(&key)).unwrap();
    let (server, site) = (Server::start(Some(tls.build()), Arc::new(|_| Answer::json(200, json!([])))), Site::new());
    site.write("ca.pem", certificate.to_pem().unwrap());

    let show = |url: &str, more: &str| {
        site.run(&format!("types show -D atlas.rest.address={url} -D atlas.client.ha.retries=1 {more}"))
    };
    assert_contains(show(&server.url, "").exits(1).stderr, &["certificate"]);
    let trusting = "-D atlas.rest.ca.file=ca.pem";
    assert_contains(show(&server.url.replace("localhost", "127.0.0.1"), trusting).exits(1).stderr, &["certificate"]);
    assert_contains(
        show(&server.url, "-D atlas.rest.ca.file=atlas-application.properties").exits(2).stderr,
        &["no PEM"],
    );
    assert_eq!(server.take_requests().len(), 0);
    show(&server.url, trusting).exits(0);
}

#[test]
fn a_call_works_inside_a_runtime_whether_awaited_or_blocking() {
    let server = Server::answering([Answer::json(200, json!({ "Version": "9", "entityDefs": [] }))]);
    let client = server.client();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async move {
        assert_eq!(tokio::spawn(client.version().into_future()).await.unwrap().unwrap().version, "9");
        assert_eq!(client.version().wait().unwrap().version, "9");
        assert_eq!(client.ensure_types(&TypeDefs::default()).await.unwrap().created.len(), 0);
    });
}

/// Atlas 2.1, on which the others are run, lacks these.
#[test]
fn the_newer_routes_are_called_as_documented() {
    let server = Server::new(|request| match request.line() {
        line if line.contains("ageout") || line.ends_with("batches") => Answer::json(200, json!([])),
        line if line.starts_with("DELETE") || line.contains("/start") || line.contains("bulk/") => Answer::status(204),
        _ => ok(),
    });
    let (client, none) = (server.client(), Object::new());
    client.lineage_on_demand("g", &none).wait().unwrap();
    client.age_out_audits(&none).param("useAuditConfig", true).wait().unwrap();
    client.start_import(&none, b"PK".into()).wait().unwrap();
    client.abort_import("i").wait().unwrap();
    client.imports().wait().unwrap();
    client.import_status("i").wait().unwrap();
    client.index_recovery().wait().unwrap();
    client.start_index_recovery("2026-01-01T00:00:00Z").wait().unwrap();
    client.classify_by_name(&Classification::new("PII"), "t", ["a"]).wait().unwrap();
    let requests = server.take_requests();
    let lines: Vec<_> = requests.iter().map(|request| request.line()).collect();
    let wanted = "POST v2/lineage/g, POST admin/audits/ageout?useAuditConfig=true, POST admin/async/import, \
        DELETE admin/async/import/i, GET admin/async/import/status, GET admin/async/import/status/i, \
        GET v2/indexrecovery, POST v2/indexrecovery/start?startTime=2026-01-01T00%3A00%3A00Z, \
        POST v2/entity/bulk/classification";
    assert_eq!(lines.join(", "), wanted);
    assert_contains(String::from_utf8_lossy(&requests[2].body), &[r#"name="request""#, r#"name="data""#, "PK"]);
    let by_name = json!({
        "classification": { "typeName": "PII" },
        "entityTypeName": "t",
        "entitiesUniqueAttributes": [{ "qualifiedName": "a" }],
    });
    assert_eq!(requests[8].json(), by_name);
}

#[test]
fn a_failover_gets_the_whole_pause() {
    let (server, pause) = (Server::answering([Answer::status(503), ok()]), Duration::from_millis(700));
    let (client, start) = (server.builder().retries(2, pause).build().unwrap(), Instant::now());
    client.version().wait().unwrap();
    assert!(start.elapsed() >= pause);
}

#[test]
fn paging_goes_on_past_pages_that_the_login_may_not_read() {
    let page = |guids: &[&str]| {
        Answer::json(200, json!({ "entities": guids.iter().map(|guid| json!({ "guid": guid })).collect::<Vec<_>>() }))
    };
    let server =
        Server::answering([page(&["a", "-1"]), page(&["-1", "-1"]), page(&["-1", "-1"]), page(&["b"]), page(&[])]);
    let guids: Vec<_> = server.client().search_dsl("hive_table").all().map(|hit| hit.unwrap().guid).collect();
    assert_eq!(guids, ["a", "b"]);
}

#[test]
fn the_entity_api_is_given_what_the_topics_consumer_fills_in() {
    let server = Server::answering([Answer::written()]);
    let entities = json!([
        { "typeName": "hive_table", "guid": "-1", "attributes": { "qualifiedName": "d.t@c", "columns": [{ "guid": "-2" }] } },
        { "typeName": "hive_column", "guid": "-2", "attributes": { "qualifiedName": "d.t.a@c" } },
        { "typeName": "hive_process", "attributes": { "qualifiedName": "p@c", "startTime": 5 } },
    ]);
    let event = json!({ "type": "ENTITY_CREATE_V2", "entities": { "entities": entities } });
    server.client().apply(event.to_string().parse().unwrap()).wait().unwrap();
    let sent = server.take_requests()[0].json()["entities"].take();
    assert_eq!(sent[1]["relationshipAttributes"]["table"]["guid"], "-1");
    let process = &sent[2]["attributes"];
    assert!(process["name"] == "p@c" && process["startTime"] == 5 && process["endTime"].is_i64(), "{process}");
}
