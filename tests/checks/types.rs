//! Checking events against a server's types. What Atlas itself makes of such events is in `real_atlas`.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use atlas_hook::build::{Description, Item, Job, Path, Reference};
use atlas_hook::{Checked, ErrorKind, FlushStatus};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::builders::every_builder;
use crate::support::catalog::Catalog;
use crate::support::events::{event, lines};
use crate::support::http::{Answer, Request, Server as Mock};
use crate::support::languages::{HOSTS, program};
use crate::support::reference::{call, find, get};
use crate::support::site::{Output, Site};
use crate::support::{PATIENCE, assert_contains, free_port};

fn entity(type_name: &str, name: &str) -> String {
    json!({"typeName": type_name, "attributes": {"qualifiedName": format!("{name}@primary"), "name": name}}).to_string()
        + "\n"
}

fn create_type(server: &Server, name: &str, attributes: Value) {
    let defs = json!({"entityDefs": [{"name": name, "superTypes": ["DataSet"], "attributeDefs": attributes}]});
    call(server, "POST v2/types/typedefs", defs).unwrap();
}

fn reasons(site: &Site) -> Vec<String> {
    let letters = site.run("spool cat --dead").exits(0).json_lines();
    letters.iter().map(|letter| letter["reason"].as_str().unwrap().into()).collect()
}

/// Kafka is the server's, and REST is `answer`'s.
fn with_other_rest(server: &Server, answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> (Site, Mock) {
    let mock = Mock::new(answer);
    (Site::of(server).with("atlas.rest.address", &mock.url), mock)
}

#[test]
fn each_fault_that_the_types_reveal_is_reported_with_a_suggestion() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let misspelt = |name| entity("DataSet", name).replace(r#""name""#, r#""onwer":"ann","name""#);
    let input = [entity("hive_tabel", "a"), misspelt("b"), entity("hive_db", "c"), misspelt("d")];
    let log = site.pipe("emit --wait 120", input.concat()).exits(1).stderr;
    assert_contains(&log, &["hive_tabel is not a type; did you mean hive_table?", "2 delivered, 2 undeliverable"]);
    assert_eq!(log.matches("DataSet has no attribute onwer, so Atlas ignores it; did you mean owner?").count(), 1);
    assert_contains(&reasons(&site)[1], &["attributes.clusterName: is missing"]);
    assert_eq!(Catalog::of(&server).names("DataSet"), ["b", "d"]);
    assert_eq!(site.status()["queues"][0]["is_checked"], true);
    assert_contains(site.run("doctor").exits(0).stdout, &["ok     types"]);
}

#[test]
fn events_of_a_type_that_is_made_later_arrive_in_order() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    // The queue's copy of the types lacks both new ones.
    site.pipe("emit --wait 120", entity("DataSet", "first")).exits(0);
    server.set_broker_running(false);
    let hook = site.hook();
    hook.emit(entity("early", "a")).unwrap();
    let versions = (0..300).map(|number| Item::new("late", "b").with_attribute("description", number));
    hook.emit_all(versions).unwrap();
    site.wait_until_stuck_on("Kafka");
    create_type(&server, "early", json!([]));
    server.set_broker_running(true);
    assert_eq!(hook.flush_status(PATIENCE), FlushStatus::Undeliverable);
    assert_eq!((hook.stats().delivered, hook.stats().undeliverable), (1, 300));

    let refused = site.run("spool requeue --json").exits(2);
    assert_eq!([&refused.json()["requeued"], &refused.json()["still_bad"]], [0, 300]);
    assert_contains(refused.stderr, &["late is not a type"]);
    create_type(&server, "late", json!([]));
    server.set_broker_running(false);
    site.run("spool requeue").exits(0);
    let requeued = site.run("spool cat").exits(0).json_lines();
    let numbers =
        requeued.iter().map(|it| it["message"]["entities"]["entities"][0]["attributes"]["description"].as_u64());
    assert!(numbers.eq((0..300).map(Some)));
    server.set_broker_running(true);
    assert_eq!(site.wait_for_status("delivery", |status| status["pending"] == 0)["dead_letters"], 0);
    assert_eq!(Catalog::of(&server).entity("late", "b")["attributes"]["description"], "299");
}

#[test]
fn status_says_why_events_go_unchecked_with_rest_down_silent_or_denying() {
    let server = Server::start().unwrap();
    let denied = Answer::error("403-00-001", "may not read types");
    let no_types = Answer::json(200, json!({"entityDefs": []}));
    for (answer, why) in [
        (Answer::HangUp, "cannot read"),
        (Answer::Silence, "no answer in 3 s"),
        (denied, "may not"),
        (no_types, "not all"),
    ] {
        let (site, _mock) = with_other_rest(&server, move |_| answer.clone());
        let log = site.pipe("emit --wait 120", entity("hive_tabel", "a")).exits(0).stderr;
        assert_contains(log, &["sent unchecked", why]);
        assert_contains(site.run("spool status").exits(0).stdout, &["not checked", why]);
    }
}

#[test]
fn short_jobs_deliver_in_the_end_though_rest_is_silent_for_longer_than_each_lives() {
    let server = Server::start().unwrap();
    let (site, _mock) = with_other_rest(&server, |_| Answer::Silence);
    let delivered = (0..10).any(|number| site.pipe("emit --wait 2", event("a", number)).code == 0);
    assert!(delivered, "{}", site.status());
}

#[test]
fn no_login_is_guessed() {
    let server = Server::start().unwrap();
    let (site, mock) = with_other_rest(&server, |_| Answer::status(401));
    let without_password = "-D atlas.rest.basic.auth.password=";
    site.pipe(&format!("emit --wait 120 {without_password}"), event("a", 0)).exits(0);
    assert_contains(
        site.run(&format!("doctor {without_password}")).exits(0).stdout,
        &["warn   types", "atlas.hook.types.file"],
    );
    assert_contains(
        site.run(&format!("spool status {without_password}")).stdout,
        &["not checked", "atlas.hook.types.file"],
    );
    assert_eq!(mock.take_lines(), [""; 0]);
}

#[test]
fn a_refused_login_is_not_tried_by_the_next_job() {
    let server = Server::start().unwrap();
    let (site, mock) = with_other_rest(&server, |_| Answer::status(401));
    (1..4).for_each(|number| drop(site.pipe("emit --wait 120", event("a", number)).exits(0)));
    assert_eq!(mock.take_lines(), ["GET v2/types/typedefs"]);
}

#[test]
fn a_refused_login_is_not_tried_for_the_next_queue() {
    let server = Server::start().unwrap();
    let (site, mock) = with_other_rest(&server, |_| Answer::status(401));
    for queue in ["a", "b", "c"] {
        site.fill(queue, 0..1);
        std::fs::rename(site.queue_dir(), site.path("spool").join(queue)).unwrap();
    }
    site.drain();
    assert_eq!(mock.take_lines(), ["GET v2/types/typedefs"]);
}

#[test]
fn a_hidden_type_is_told_from_an_absent_one_in_few_readings() {
    let server = Server::start().unwrap();
    let (visible, readings) = (get(&server, "v2/types/typedefs"), Arc::new(AtomicUsize::new(0)));
    create_type(&server, "secret", json!([]));
    let counted = readings.clone();
    let (site, _mock) = with_other_rest(&server, move |request| match request.line().as_str() {
        "GET v2/types/typedefs" => {
            counted.fetch_add(1, SeqCst);
            Answer::json(200, visible.clone())
        }
        "GET v2/types/typedef/name/secret" => Answer::error("403-00-001", "not you"),
        _ => Answer::error("404-00-001", "no such type"),
    });
    let input = entity("secret", "a") + &entity("absent", "b").repeat(500);
    site.pipe("emit -D atlas.hook.ship=false", input).exits(0);
    site.drain();
    assert_eq!((Catalog::of(&server).names("secret"), reasons(&site).len()), (vec!["a".into()], 500));
    assert!(readings.load(SeqCst) < 10);
}

#[test]
fn check_locates_each_fault_without_sending_anything() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    site.write("good.jsonl", lines("a", 0..2) + r#"{"builder": "hive_table", "name": "sales.orders"}"#);
    site.write("bad.jsonl", event("a", 0) + "\n" + &entity("hive_tabel", "a") + r#"{"typeName": "DataSet"}"#);
    let faults = ["bad.jsonl: line 2: entities.entities[0].typeName: hive_tabel", "bad.jsonl: line 3: ", "2 bad"];
    assert_contains(site.run("check good.jsonl bad.jsonl").exits(2).stderr, &faults);
    assert_contains(site.run("check good.jsonl").exits(0).stderr, &["3 events checked, 0 bad"]);
    assert!(!site.path("spool").exists() && Catalog::of(&server).names("hive_table").is_empty());

    site.write("types.json", site.run("types export").exits(0).stdout);
    let down = format!("-D atlas.rest.address=http://127.0.0.1:{}", free_port());
    assert_contains(site.run(&format!("check good.jsonl {down}")).exits(1).stderr, &["cannot read the types"]);
    assert_contains(
        site.run(&format!("check bad.jsonl {down} -D atlas.hook.types.file=types.json")).exits(2).stderr,
        &faults,
    );
    assert_contains(site.run("check good.jsonl -D atlas.rest.address=").exits(0).stderr, &["not against types"]);
    site.run("doctor -D atlas.hook.types.file=good.jsonl").exits(1);
}

#[test]
fn a_hook_checks_in_each_language() {
    let server = Server::start().unwrap();
    let (site, without_types) = (Site::of(&server), Site::new());
    let hook = site.hook();
    for builder in every_builder() {
        assert_eq!(hook.check(builder), Ok(Checked::AgainstTypes));
    }
    assert_eq!(hook.check(entity("new", "a")).unwrap_err().kind(), ErrorKind::InvalidEvent);
    create_type(&server, "new", json!([]));
    assert_eq!((hook.check(entity("new", "a")), hook.stats().accepted), (Ok(Checked::AgainstTypes), 0));

    let input = entity("DataSet", "a") + &entity("hive_tabel", "a");
    for host in HOSTS {
        let said = |site| Output::of(program(site, host).arg("check"), input.as_bytes()).exits(0).stdout;
        assert_contains(said(&site), &["checked\nbad: ", "did you mean hive_table?"]);
        assert_eq!(said(&without_types), "unchecked\nunchecked\n", "{host}");
    }
}

#[test]
fn a_reference_links_to_an_entity_without_writing_it() {
    let server = Server::start().unwrap();
    create_type(&server, "sheet", json!([{"name": "url", "typeName": "string", "isOptional": false}]));
    let site = Site::of(&server);
    let hook = site.hook();
    hook.emit(Item::new("sheet", "a").with_attribute("url", "u")).unwrap();
    hook.emit(Job::new("j").with_inputs([Reference::new("sheet", "a@primary")]).with_outputs([Path::new("/b")]))
        .unwrap();
    assert!(hook.flush(PATIENCE));
    assert_eq!(Catalog::of(&server).flows("Process"), ["a > file:/b"]);
    assert_contains(
        hook.emit(Description::from(Reference::new("sheet", "a"))).unwrap_err().to_string(),
        &["by itself"],
    );
}

#[test]
fn on_a_server_without_types_for_gcs_a_path_there_becomes_an_hdfs_path() {
    let server = Server::start().unwrap();
    let mut types = get(&server, "v2/types/typedefs");
    for list in types.as_object_mut().unwrap().values_mut() {
        list.as_array_mut().unwrap().retain(|def| !def["name"].as_str().unwrap().starts_with("gcp_"));
    }
    let site = Site::of(&server);
    site.write("types.json", types.to_string());
    let file = site.path("types.json");
    let site = site.with("atlas.hook.types.file", file.display());
    let hook = site.hook();
    hook.emit(Job::new("j").with_inputs([Path::new("gs://lake/Raw/day")]).with_outputs([Path::new("gs://gone/x")]))
        .unwrap();
    hook.emit(Description::drop(Path::new("gs://gone/x"))).unwrap();
    assert!(hook.flush(PATIENCE));
    assert_eq!(Catalog::of(&server).names("hdfs_path"), ["gs://lake/raw/day"]);
}

#[test]
fn the_reference_server_reads_doubtful_events_as_atlas_does() {
    let server = Server::start().unwrap();
    let db = |name: &str, key: &str, value: Value| json!({"typeName": "hive_db", "attributes": {"qualifiedName": format!("{name}@primary"), "name": name, "clusterName": "c", key: value}});
    let mut unreadable = db("unreadable", "owner", json!("ann"));
    unreadable["createTime"] = "2024-03-01 10:00:00".into();
    let column = json!({"typeName": "hive_column", "guid": "-2", "attributes": {"qualifiedName": "t.c@primary", "name": "c", "type": "int"}});
    let table = json!({"typeName": "hive_table", "guid": "-1", "attributes": {"qualifiedName": "t@primary", "name": "t", "columns": [{"guid": "-2"}]}});
    let records = [unreadable, db("ordinal", "ownerType", json!(1)), table].map(|entity| {
        let entities = json!({"entities": [entity], "referredEntities": {"-2": column}});
        json!({"version": {"version": "1.0.0"}, "message": {"type": "ENTITY_CREATE_V2", "entities": entities}})
            .to_string()
    });
    call(&server, "POST v2/notification/topic/ATLAS_HOOK", json!(records)).unwrap();
    assert!(server.wait_until_applied(PATIENCE));
    let failures: Vec<_> = server.failures().unwrap().into_iter().map(|failure| failure.reason).collect();
    assert!(
        failures.len() == 2 && failures[0].contains("createTime") && failures[1].contains("ownerType"),
        "{failures:?}"
    );
    assert!(find(&server, "hive_column", "t.c").is_some());
}

#[test]
fn each_dead_letter_is_reported_though_an_operator_has_dropped_it_or_an_earlier_one() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let hook = site.hook();
    for name in ["a", "b"] {
        hook.emit(entity("absent", name)).unwrap();
        site.wait_for_status("the letter", |status| status["dead_letters"] == 1 && status["pending"] == 0);
        site.run("spool drop --dead --all").exits(0);
        assert_eq!(hook.flush_status(PATIENCE), FlushStatus::Undeliverable);
    }
    assert_eq!((hook.stats().delivered, hook.stats().undeliverable), (0, 2));
}

#[test]
fn the_archive_has_only_the_dead_letters_that_were_requeued() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    site.pipe("emit --wait 120", entity("late", "dropped") + &entity("late", "requeued")).exits(1);
    site.run("spool drop --dead --name dropped@primary").exits(0);
    create_type(&server, "late", json!([]));
    let backup = jiff::Timestamp::now();
    site.run("spool requeue").exits(0);
    site.drain();
    for since in ["1d".into(), backup.to_string()] {
        let archived = site.run(&format!("spool cat --archive --since {since}")).exits(0).stdout;
        assert!(archived.lines().count() == 1 && archived.contains("requeued@primary"), "{archived}");
    }
}

#[test]
fn with_no_types_a_value_that_a_stock_type_surely_refuses_is_set_aside() {
    let server = atlas_server::Server::start().unwrap();
    let site = Site::sending_to(&server.settings()[0].1);
    let table = |created: &str| {
        serde_json::json!({ "builder": "hive_table", "name": "a.b", "attributes": { "createTime": created } })
            .to_string()
    };
    site.write("bad.json", table("yesterday"));
    assert_contains(site.run("check bad.json").exits(2).stderr, &["createTime"]);
    site.pipe("emit --wait 120", table("yesterday") + &table("1700000000000")).exits(1);
    assert_contains(site.run("spool cat --dead").stdout, &["attributes.createTime: must be milliseconds"]);
    assert_eq!(crate::support::catalog::Catalog::of(&server).names("hive_table"), ["a.b"]);
}
