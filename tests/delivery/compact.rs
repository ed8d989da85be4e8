//! Compaction leaves the catalog that single events do. `real_atlas::compact` has a sample of this on a real Atlas.

use std::collections::BTreeMap;

use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::{Compactor, Rule};
use atlas_model::internal::schema::Schema;
use atlas_model::{Entity, Notification};
use atlas_server::Server;
use serde_json::json;

use crate::support::backlogs::{day_of_statements, drain, mixed, new_tables, warehouse};
use crate::support::compaction::{arrivals, catalog_after, create_tags};
use crate::support::confirm::{confirm, counts};
use crate::support::events::{event, lines};
use crate::support::histories::differences;
use crate::support::http::{Answer, Server as Mock};
use crate::support::kills::{at_random, records_through_kills_at};
use crate::support::live::live_catalog;
use crate::support::reference::get;
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains};

#[test]
fn seeded_histories_end_in_the_same_catalog_compacted_or_not_with_a_crash_at_every_step() {
    for first in (0..std::env::var("HISTORIES").map_or(40, |count| count.parse().unwrap())).step_by(20) {
        let events = mixed("m", first..first + 20);
        let one_by_one = catalog_after(|_| events.clone());
        assert!([" tag ", "shell=true", " -> "].iter().all(|fact| one_by_one.iter().any(|line| line.contains(fact))));
        for (size, crashes) in [(50, false), (3, false), (3, true)] {
            let compacted = catalog_after(|schema| {
                let arrived = arrivals(&events, schema, || Compactor::default().with_message_entities(size), crashes);
                assert!(size < 50 || arrived.len() < events.len() * 3 / 4, "{} of {}", arrived.len(), events.len());
                arrived
            });
            assert_eq!(differences(&compacted, &one_by_one), BTreeMap::new(), "size {size}, crashes {crashes}");
        }
    }
}

#[test]
fn an_upsert_whose_effect_cannot_be_told_joins_no_run() {
    let schema = Schema::parse(get(&Server::start().unwrap(), "v2/types/typedefs").to_string().as_bytes()).unwrap();
    let entity = |type_name: &str, name: &str, more: serde_json::Value| {
        let mut entity = json!({ "typeName": type_name, "attributes": { "qualifiedName": name, "name": "n" } });
        more.as_object().unwrap().iter().for_each(|(key, value)| match key.split_once('.') {
            Some((list, key)) => entity[list][key] = value.clone(),
            None => entity[key] = value.clone(),
        });
        entity
    };
    let (table, named) = (
        |more| entity("hive_table", "d.t", more),
        json!({ "typeName": "hive_table", "uniqueAttributes": { "qualifiedName": "d.t" } }),
    );
    let add = |entities: &[serde_json::Value]| {
        let event = json!({ "type": "ENTITY_CREATE_V2", "entities": { "entities": entities } });
        Compactor::default().add(&Parsed::new(&event.to_string()), &schema)
    };
    assert_eq!(add(&[table(json!({}))]), Ok(()));
    for entities in [
        vec![table(json!({ "guid": "8e2c" }))],
        vec![table(json!({ "isIncomplete": true }))],
        vec![table(json!({ "attributes.columns": [] }))],
        vec![table(json!({})), table(json!({}))],
        vec![table(json!({})), entity("Process", "p", json!({ "relationshipAttributes.inputs": [named] }))],
        vec![entity("hive_process", "p", json!({ "attributes.inputs": [named] }))],
        vec![entity("hive_table", "d.Values__Tmp__Table__1", json!({}))],
        vec![entity("rdbms_table", "d.t@h", json!({}))],
        vec![entity("storm_topology", "t", json!({ "attributes.id": "1" }))],
    ] {
        assert_eq!(add(&entities), Err(Rule::NotPlain), "{entities:?}");
    }
}

#[test]
fn a_backlog_goes_as_fewer_messages_that_still_count_as_its_events() {
    for mode in ["atlas.hook.ship", "atlas.hook.rest.notification.enabled", "atlas.hook.rest.entity.api.enabled"] {
        let server = Server::start().unwrap();
        let catalogs = [("off", false), ("merged", true)].map(|(marker, compacts)| {
            let site = Site::of(&server).with(mode, true).with("atlas.hook.compact", compacts);
            let events = [warehouse(marker), day_of_statements(marker, true)].concat();
            let status = drain(&site, &events);
            let saved = status["saved_messages"].as_u64().unwrap() as usize;
            assert!(
                status["delivered"] == events.len() && if compacts { saved > events.len() / 2 } else { saved == 0 },
                "{mode}: {status}"
            );
            let [applied, superseded, ..] = counts(&confirm(&site, 120, 0));
            assert_eq!((applied + superseded) as usize, events.len(), "{mode}");
            assert!(server.wait_until_applied(PATIENCE) && server.failures().unwrap().is_empty());
            let lines = live_catalog(&server.config().client().unwrap(), &format!("@{marker}"));
            lines.into_iter().filter(|line| !line.contains("clusterName")).collect::<Vec<_>>()
        });
        assert_eq!(differences(&catalogs[0], &catalogs[1]), BTreeMap::new(), "{mode}");
    }
}

#[test]
fn in_a_compacted_backlog_only_the_bad_events_are_set_aside() {
    let server = Server::start().unwrap();
    let types = get(&server, "v2/types/typedefs");
    let mock = Mock::new(move |request| match request.line().as_str() {
        "GET v2/types/typedefs" => Answer::json(200, types.clone()),
        line if line.starts_with("GET") => Answer::error("404-00-001", "not found"),
        _ if String::from_utf8_lossy(&request.body).contains("a.7@") => Answer::error("400-00-001", "not this one"),
        _ => Answer::written(),
    });
    let site = Site::of(&server).with("atlas.rest.address", &mock.url).with("atlas.hook.rest.entity.api.enabled", true);
    let site = site.with("atlas.hook.compact", true);
    let misspelt = Notification::create([Entity::new("hive_tabel").with_attribute("qualifiedName", "b")]).to_string();
    let status = drain(&site, [lines("a", 0..5), misspelt, lines("a", 5..10)]);
    assert_eq!(["delivered", "dead_letters", "saved_messages"].map(|key| &status[key]), [9, 2, 4]);
    assert_contains(site.run("spool cat --dead --name a.7@test").stdout, &["not this one"]);
}

#[test]
fn what_cannot_be_compacted_goes_as_it_is() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.compact", true);
    site.pipe("emit --wait 120", event("a", 0)).exits(0);
    assert_eq!(drain(&site, new_tables("m", 3, 60))["saved_messages"], 0);

    let site = site.with("atlas.rest.address", "");
    site.fill("b", 0..1000);
    assert_contains(site.run("spool status -D atlas.hook.compact=false").stdout, &["atlas.hook.compact=true"]);
    assert_contains(site.run("spool status").stdout, &["not compacted"]);
    assert_contains(site.drain().stderr, &["not compacted, since no types are known"]);
    assert_eq!(site.status()["saved_messages"], 0);
}

#[test]
fn a_shipper_that_is_killed_in_the_middle_of_runs_leaves_the_same_catalog() {
    let (server, site) = (Server::start().unwrap(), Site::new());
    create_tags(&server.config().client().unwrap());
    site.write("types.json", get(&server, "v2/types/typedefs").to_string());
    let site = site.with("atlas.notification.rest.body.max.length.bytes", 1).with("atlas.hook.compact", true);
    let types = site.path("types.json");
    let events: Vec<_> =
        mixed("m", 0..1).into_iter().chain(new_tables("m", 30, 10).iter().map(ToString::to_string)).collect();
    let records =
        records_through_kills_at(site.with("atlas.hook.types.file", types.display()), &events, at_random(0.12));
    let mut decoder = atlas_model::envelope::Decoder::new(usize::MAX);
    let arrived = records.iter().filter_map(|record| Some(decoder.push(record.as_bytes()).unwrap()?.json)).collect();
    assert_eq!(differences(&catalog_after(|_| arrived), &catalog_after(|_| events)), BTreeMap::new());
}
