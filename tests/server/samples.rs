//! The reference server beside Atlas's models and its recorded answers.

use std::collections::{BTreeSet, HashMap};

use atlas_model::{Entity, Notification, ObjectId};
use atlas_server::Server;
use regex::Regex;
use serde_json::Value;

use crate::support::reference::{apply, get, guid_of, port_of};
use crate::support::samples::rest_recording;
use crate::support::{ADMIN, PATIENCE, http, shared};

fn with_atlass_models() -> Server {
    let config = atlas_hook::Config::empty().with("atlas.entity.audit.differential", true);
    // The recorded purge had two batches.
    Server::builder()
        .config(config.with("atlas.purge.worker.batch.size", 3))
        .models(shared("atlas/models"))
        .start()
        .unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn the_built_in_types_are_a_part_of_atlass_that_has_all_that_is_mandatory() {
    let (ours, theirs) = (Server::start().unwrap(), with_atlass_models());
    let (ours, mut faults) = (get(&ours, "v2/types/typedefs"), Vec::new());
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let defs: Vec<_> = ours.as_object().unwrap().values().flat_map(list).collect();
    assert!(defs.len() > 50);
    for def in &defs {
        let name = def["name"].as_str().unwrap();
        let real = get(&theirs, &format!("v2/types/typedef/name/{name}"));
        // Or the models lack it, and it is still ours.
        assert!(real["serviceType"].is_string() || real["description"] != def["description"], "{name}");
        let mut compare = |part: &str, ours: &Value, real: &Value, keys: &[&str]| {
            let wrong =
                keys.iter().filter(|key| ours[key] != real[key] && !(ours[key] == false && real[key].is_null()));
            faults.extend(wrong.map(|key| format!("{name} {part} {key}: {}, not {}", ours[key], real[key])));
        };
        compare("", def, &real, &["category", "relationshipCategory", "propagateTags"]);
        for end in ["endDef1", "endDef2"] {
            compare(end, &def[end], &real[end], &["type", "name", "cardinality", "isContainer", "isLegacyAttribute"]);
        }
        for attribute in list(&real["attributeDefs"]).iter().chain(&list(&def["attributeDefs"])) {
            let [ours, real] = [def, &real]
                .map(|def| list(&def["attributeDefs"]).into_iter().find(|it| it["name"] == attribute["name"]));
            if ours.is_some() || attribute["isOptional"] == false {
                let keys = ["typeName", "cardinality", "isOptional", "isUnique", "includeInNotification"];
                compare(
                    attribute["name"].as_str().unwrap(),
                    &ours.unwrap_or_default(),
                    &real.unwrap_or_default(),
                    &keys,
                );
            }
        }
        let strays = list(&def["superTypes"]).into_iter().filter(|it| !list(&real["superTypes"]).contains(it));
        faults.extend(strays.map(|stray| format!("{name} is no {stray}")));
    }
    // The model calls this array `SINGLE`.
    faults.retain(|fault| !fault.starts_with("storm_bolt outputs cardinality"));
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Pairs the guids of two replies, and notes where ours lacks a field or has another kind of value.
fn compare(
    recorded: &Value,
    ours: &Value,
    at: &str,
    guids: &mut HashMap<String, String>,
    faults: &mut BTreeSet<String>,
) {
    match (recorded, ours) {
        (Value::Object(recorded), Value::Object(ours)) => {
            for (key, value) in recorded.iter().filter(|(_, value)| !value.is_null()) {
                match ours.get(guids.get(key).unwrap_or(key)) {
                    Some(own) => compare(value, own, &format!("{at}.{key}"), guids, faults),
                    None => drop(faults.insert(format!("{at}.{key} is missing"))),
                }
            }
        }
        (Value::Array(recorded), Value::Array(ours)) => {
            if recorded.len() != ours.len() {
                faults.insert(format!("{at} has {}, not {}", ours.len(), recorded.len()));
            }
            let name = |it: &Value| {
                ["/attributes/qualifiedName", "/qualifiedName", "/name", "/action", "/typeName"]
                    .iter()
                    .find_map(|path| it.pointer(path))
                    .cloned()
            };
            for (index, item) in recorded.iter().enumerate() {
                let namesake = ours.iter().find(|own| name(item).is_some() && name(own) == name(item));
                namesake
                    .or(ours.get(index))
                    .iter()
                    .for_each(|own| compare(item, own, &format!("{at}[]"), guids, faults));
            }
        }
        (Value::String(recorded), Value::String(ours)) if recorded.len() == 36 && ours.len() == 36 => {
            guids.entry(recorded.clone()).or_insert(ours.clone());
        }
        _ if std::mem::discriminant(recorded) == std::mem::discriminant(ours) => {}
        _ => drop(faults.insert(format!("{at} is {ours}, not like {recorded}"))),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn it_answers_the_recorded_calls_as_atlas_did() {
    let (server, mut guids, mut faults) = (with_atlass_models(), HashMap::new(), BTreeSet::new());
    let (guid, mut lacking) = (Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}").unwrap(), Vec::new());
    let mut marker = Value::Null;
    for mut exchange in rest_recording("exchanges") {
        match exchange["name"].as_str().unwrap() {
            "create a process" => {
                // The recording leaves out the call that made this table.
                let recorded = exchange["reply"]["mutatedEntities"]["UPDATE"][0]["guid"].as_str().unwrap().into();
                let top = Entity::new("hive_table").with_attribute("qualifiedName", "shop.top@primary");
                let id = Entity::new("hive_column").with_attribute("qualifiedName", "shop.top.id@primary");
                let id = id.with_attribute("name", "id").with_attribute("type", "string");
                let id = id.with_relationship("table", top.id().with_relationship_type("hive_table_columns"));
                let top =
                    top.with_attribute("name", "top").with_relationship("db", ObjectId::new("hive_db", "shop@primary"));
                apply(&server, [Notification::create([top, id])]);
                guids.insert(recorded, guid_of(&server, "hive_table", "shop.top"));
            }
            "basic search, next marker page" => exchange["body"]["marker"] = marker.clone(),
            name if name.ends_with("lost a deadlock") => {
                server.fail_purge(&guids[exchange["body"][0].as_str().unwrap()], atlas_server::PurgeFault::Internal);
            }
            _ => {}
        }
        let text = |key: &str| exchange[key].as_str().unwrap_or_default();
        let body = match text("name") {
            // Its own tasks had not finished there. Here there are none.
            "remove a classification while it propagates" => continue,
            "purge 1,001 guids (body left out)" => Value::from_iter((0..1001).map(|n| n.to_string())).to_string(),
            _ => exchange.get("body").map_or(text("body_text").into(), Value::to_string),
        };
        let own = |text: &str| {
            guid.replace_all(text, |found: &regex::Captures| {
                guids.get(&found[0]).map_or(found[0].into(), String::clone)
            })
            .into_owned()
        };
        let (login, path) =
            (if text("name") == "no login" { "" } else { ADMIN }, own(&format!("/api/atlas/{}", text("path"))));
        let (status, reply) = http(port_of(&server.url()), text("method"), &path, login, own(&body)).unwrap();
        assert!(server.wait_until_applied(PATIENCE));
        let reply: Value = serde_json::from_str(&reply).unwrap_or_default();
        marker = reply["nextMarker"].clone();
        if status == 501 {
            lacking.push(text("path").to_owned());
        } else if exchange["status"] != status || exchange["reply"]["errorCode"] != reply["errorCode"] {
            faults.insert(format!("{}: {status} {reply}", text("name")));
        } else {
            compare(&exchange["reply"], &reply, text("name"), &mut guids, &mut faults);
        }
    }
    let left_out = ["nope", "/businessmetadata", "glossary", "search/dsl", "search/saved", "search/relationship"];
    lacking.retain(|path| !left_out.iter().any(|route| path.contains(route)));
    assert_eq!(lacking, [""; 0]);
    // Business metadata and terms are left out, and entities are dealt to a purge's batches in another way.
    let counted_otherwise =
        ["entity audit (differential) has", "purge run details has", "failedEntities has", "PURGE has"];
    faults.retain(|fault| {
        !fault.contains("businessAttributes") && !counted_otherwise.iter().any(|it| fault.contains(it))
    });
    // There, a purged entity's header has no tags, and the tags that it propagated outlive it.
    faults.retain(|fault| {
        !["PURGE[].classificationNames has", "PURGE[].labels has"].iter().any(|it| fault.contains(it))
            && !fault.contains("DELETE[].classificationNames has")
    });
    assert!(faults.is_empty(), "{faults:#?}");
}
