//! What people wrote in the catalog stays, whichever spool the next event comes from.

use atlas_hook::build::{Job, hive};
use atlas_hook::client::Client;
use atlas_model::{Entity, ObjectId};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::catalog::Catalog;
use crate::support::http::{self, Answer};
use crate::support::openlineage::{dataset, event};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, wait_until};

fn described(table: &str, description: &str) -> Value {
    let facets = json!({ "documentation": { "description": description }, "schema": { "fields": [{ "name": "a", "type": "string" }] } });
    dataset("hive://", table, facets)
}

/// It reads `source` and writes `target`.
fn job(db: &str, run: &str, description: &str) -> String {
    let [input, output] = ["source", "target"].map(|table| [described(&format!("{db}.{table}"), description)]);
    event("COMPLETE", run, "job", &input, &output).to_string()
}

fn edit(client: &Client, type_name: &str, name: &str, change: impl FnOnce(Entity) -> Entity) {
    let mut stored = client.entity(&ObjectId::new(type_name, &format!("{name}@primary"))).wait().unwrap().entity;
    stored.relationship_attributes.clear();
    client.upsert_entities([change(stored)]).wait().unwrap();
}

/// Each site is a new spool with a REST login.
pub fn assert_peoples_work_stays(new_site: impl Fn() -> Site, catalog: &Catalog, db: &str) {
    let emit = |site: &Site, events: String| drop(site.pipe("emit --wait 120 --applied", events).exits(0));
    let first = new_site();
    let hook = first.hook();
    hook.emit(hive::Table::new(format!("{db}.source")).with_columns([("a", "varchar(80)")])).unwrap();
    hook.emit(Job::new(db).with_query("select a from t").with_outputs([hive::Table::new(format!("{db}.other"))]))
        .unwrap();
    assert!(hook.wait_until_applied(PATIENCE).unwrap() && hook.close(PATIENCE).unwrap());
    emit(&first, job(db, "1", "first"));
    let (source, target, process) = (format!("{db}.source"), format!("{db}.target"), format!("etl/job:{db}.target"));
    edit(&catalog.0, "hive_table", &target, |table| table.with_attribute("description", "a steward's"));
    edit(&catalog.0, "hive_process", &process, |mut process| {
        process.custom_attributes.get_or_insert_default().insert("ticket".into(), "7".into());
        process
    });

    let second = new_site();
    emit(&second, job(db, "2", "second"));
    emit(&second, json!({ "builder": "job", "name": db, "outputs": [{ "builder": "hive_table", "name": format!("{db}.other") }] }).to_string());
    let value =
        |type_name, name: &str, attribute: &str| catalog.entity(type_name, name)["attributes"][attribute].take();
    assert_eq!(value("hive_column", &format!("{source}.a"), "type"), "varchar(80)");
    assert_eq!([&source, &target].map(|it| value("hive_table", it, "description")), ["second", "a steward's"]);
    assert_eq!(value("hive_process", db, "queryText"), "select a from t");
    let custom = catalog.entity("hive_process", &process)["customAttributes"].take();
    assert_eq!([&custom["ticket"], &custom["last_run_outcome"]], ["7", "COMPLETE"]);

    // This queue knows that the source has changed.
    emit(&second, job(db, "3", "third"));
    assert_eq!(value("hive_table", &target, "description"), "third");
}

pub fn assert_rename_to_a_name_in_use_is_set_aside(site: &Site, catalog: &Catalog, db: &str) {
    let table = |name: &str, column| hive::Table::new(format!("{db}.{name}")).with_columns([(column, "int")]);
    let hook = site.hook();
    hook.emit_all([table("old", "a"), table("taken", "b")]).unwrap();
    assert!(hook.wait_until_applied(PATIENCE).unwrap());
    wait_until("Atlas's commit", || site.status()["atlas_lag"]["records"].as_u64().is_none_or(|lag| lag == 0));
    hook.emit(table("old", "a").rename(format!("{db}.taken"))).unwrap();
    assert!(!hook.flush(PATIENCE));
    assert_contains(site.run("spool cat --dead").stdout, &["cannot be renamed"]);
    site.run("confirm").exits(1);
    let columns = |name: &str| catalog.linked(&catalog.entity("hive_table", &format!("{db}.{name}")), "columns");
    assert_eq!([columns("old"), columns("taken")], [[format!("{db}.old.a")], [format!("{db}.taken.b")]]);

    hook.emit_all([table("taken", "b").drop(), table("old", "a").rename(format!("{db}.taken"))]).unwrap();
    assert!(hook.flush(PATIENCE));
    wait_until("the rename", || {
        catalog.0.entity(&ObjectId::new("hive_column", &format!("{db}.taken.a@primary"))).wait().is_ok()
    });
}

#[test]
fn a_new_spool_keeps_what_people_wrote_in_the_catalog() {
    let server = Server::start().unwrap();
    assert_peoples_work_stays(|| Site::of(&server), &Catalog::of(&server), "db");
    assert_peoples_work_stays(|| Site::of(&server).with("atlas.hook.compact", true), &Catalog::of(&server), "merged");
}

#[test]
fn a_rename_to_a_name_in_use_is_set_aside_whole_unless_an_earlier_event_frees_it() {
    for mode in ["atlas.hook.ship", "atlas.hook.rest.entity.api.enabled"] {
        let server = Server::start().unwrap();
        assert_rename_to_a_name_in_use_is_set_aside(&Site::of(&server).with(mode, true), &Catalog::of(&server), "db");
    }
}

#[test]
fn with_rest_down_slow_or_denied_events_go_without_describing_their_inputs() {
    let hanging = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let denying = http::Server::new(|_| Answer::status(401));
    for address in [
        format!("http://{}", hanging.local_addr().unwrap()),
        denying.url.clone(),
        "http://127.0.0.1:1".into(),
        String::new(),
    ] {
        let server = Server::start().unwrap();
        Site::of(&server).with("atlas.rest.address", &address).pipe("emit --wait 60", job("db", "1", "text")).exits(0);
        let catalog = Catalog::of(&server);
        let descriptions =
            ["db.source", "db.target"].map(|it| catalog.entity("hive_table", it)["attributes"]["description"].take());
        assert_eq!(descriptions, [Value::Null, "text".into()], "{address}");
    }
}

#[test]
fn plain_events_cost_no_request() {
    let (server, rest) = (Server::start().unwrap(), http::Server::new(|_| Answer::status(503)));
    let site = Site::of(&server).with("atlas.rest.address", &rest.url);
    site.pipe("emit --wait 60", r#"{"builder":"hive_table","name":"db.t","description":"d"}"#).exits(0);
    assert!(rest.take_requests().iter().all(|request| request.target.contains("/types/")));
}

#[test]
fn a_table_that_the_queue_has_dropped_does_not_lend_its_columns_to_the_next() {
    let server = Server::start().unwrap();
    let old = hive::Table::new("db.source").with_columns([("a", "int")]);
    crate::support::reference::apply(&server, [old]);
    let site = Site::of(&server);
    let drop = json!({ "builder": "drop", "of": { "builder": "hive_table", "name": "db.source" } }).to_string();
    site.pipe("emit -D atlas.hook.ship=false", [job("other", "1", ""), drop, job("db", "2", "")].join("\n")).exits(0);
    site.drain();
    assert_eq!(Catalog::of(&server).entity("hive_column", "db.source.a")["attributes"]["type"], "string");
}
