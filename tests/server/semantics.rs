//! What it makes of messages and requests.

use atlas_hook::Subscriber;
use atlas_hook::build::{Description, Job, hive};
use atlas_model::build::Context;
use atlas_server::Server;
use serde_json::{Value, json};

use super::table;
use crate::support::reference::{apply, call, find, get, guid_of, with_settings};
use crate::support::{PATIENCE, assert_contains, wait_for};

fn status(server: &Server, guid: &str) -> Value {
    get(server, &format!("v2/entity/guid/{guid}"))["entity"]["status"].take()
}

fn names(found: &Value) -> Vec<&str> {
    let headers = found["entities"].as_array().into_iter().flatten();
    let mut names: Vec<_> = headers.map(|it| it["attributes"]["qualifiedName"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

fn post(server: &Server, records: Value) {
    call(server, "POST v2/notification/topic/ATLAS_HOOK", records).unwrap();
    assert!(server.wait_until_applied(PATIENCE));
}

fn record(what: impl Into<Description>, time_ms: i64, spooled: bool) -> String {
    let message = what.into().notifications(&Context::new("primary", "etl", "host", time_ms)).unwrap().remove(0);
    let message: Value = serde_json::from_str(&message.to_string()).unwrap();
    json!({ "version": { "version": "1.0.0" }, "msgCreationTime": time_ms, "spooled": spooled, "message": message })
        .to_string()
}

#[test]
fn a_table_keeps_its_identity_until_a_delete_takes_it_with_what_it_owns() {
    let server = Server::start().unwrap();
    apply(&server, [table("a", &["x", "y"]).with_comment("kept")]);
    let [a, x, y] = [("hive_table", "db.a"), ("hive_column", "db.a.x"), ("hive_column", "db.a.y")]
        .map(|(type_name, name)| guid_of(&server, type_name, name));
    apply(&server, [table("a", &["x"]).into(), table("a", &["x"]).rename("b")]);
    let renamed = find(&server, "hive_table", "db.b").unwrap();
    assert_eq!([&renamed["guid"], &renamed["attributes"]["comment"]], [&a, "kept"]);
    assert_eq!((guid_of(&server, "hive_column", "db.b.x"), status(&server, &y)), (x.clone(), json!("DELETED")));
    assert_eq!(find(&server, "hive_table", "db.a"), None);

    apply(&server, [Job::new("load").with_outputs([table("b", &[])])]);
    let job = guid_of(&server, "hive_process", "load");
    apply(&server, [table("b", &[]).drop(), table("b", &["x"]).into()]);
    assert_eq!([&a, &x, &job].map(|guid| status(&server, guid)), ["DELETED"; 3]);
    assert_ne!(guid_of(&server, "hive_table", "db.b"), a);
    apply(&server, [Description::drop(hive::Database::new("db"))]);
    assert!(find(&server, "hive_table", "db.b").is_some() && server.failures().unwrap().is_empty());
}

#[test]
fn a_missing_reference_becomes_a_shell_only_from_a_hook() {
    let server = Server::start().unwrap();
    let input = json!([{ "typeName": "hive_table", "uniqueAttributes": { "qualifiedName": "db.a@primary" } }]);
    let attributes = json!({ "qualifiedName": "p@primary", "name": "p", "inputs": input });
    let process = json!({ "entity": { "typeName": "Process", "attributes": attributes } });
    assert_eq!(call(&server, "POST v2/entity", process.clone()), Err("404-00-00A".into()));
    apply(&server, [process.to_string()]);
    let shell = find(&server, "hive_table", "db.a").unwrap();
    apply(&server, [table("a", &["x"])]);
    let filled = find(&server, "hive_table", "db.a").unwrap();
    assert_eq!((&shell["isIncomplete"], &filled["guid"]), (&json!(true), &shell["guid"]));
    assert_eq!(filled["isIncomplete"], false);
}

#[test]
fn bad_requests_are_refused_whole_with_atlass_codes() {
    let server = Server::start().unwrap();
    let good = json!({ "typeName": "DataSet", "attributes": { "qualifiedName": "good@primary", "name": "good" } });
    let named = json!({ "qualifiedName": "bad", "name": "bad" });
    for (bad, code) in [
        (json!({ "typeName": "nope", "attributes": named }), "400-00-014"),
        (json!({ "typeName": "hive_db", "attributes": named }), "404-00-007"),
        (
            json!({ "typeName": "hive_table", "attributes": { "qualifiedName": "t", "name": "t", "retention": "x" } }),
            "404-00-007",
        ),
        (json!({ "typeName": "DataSet", "guid": "chosen", "attributes": named }), "404-00-00A"),
    ] {
        assert_eq!(call(&server, "POST v2/entity/bulk", json!({ "entities": [good, bad] })), Err(code.into()), "{bad}");
    }
    assert_eq!(find(&server, "DataSet", "good"), None);
    assert_eq!(call(&server, "GET v2/glossary", Value::Null), Err("501-00-000".into()));
}

#[test]
fn a_failed_message_is_set_aside_with_its_reason() {
    let server = Server::start().unwrap();
    let unknown = json!({ "type": "ENTITY_CREATE_V2", "entities": { "entities": [{ "typeName": "nope" }] } });
    post(&server, json!(["not JSON", unknown.to_string(), record(table("a", &[]), 1, false)]));
    let failures = server.failures().unwrap();
    assert_eq!(failures.iter().map(|it| it.is_in_failed_log).collect::<Vec<_>>(), [false, true]);
    assert_contains(&failures[1].reason, &["400-00-014", "nope"]);
    assert!(find(&server, "hive_table", "db.a").is_some());
}

#[test]
fn spooled_lineage_that_a_drop_overtook_joins_the_deleted_table() {
    for spooled in [true, false] {
        let server = Server::start().unwrap();
        post(&server, json!([record(table("a", &["x"]), 1000, spooled), record(table("b", &["x"]), 1000, spooled)]));
        let dropped = guid_of(&server, "hive_table", "db.a");
        let link = |name: &str| json!([{ "typeName": "hive_table", "uniqueAttributes": { "qualifiedName": name } }]);
        let mut late: Value = record(Job::new("p").with_outputs([table("b", &[])]), 2000, spooled).parse().unwrap();
        late["message"]["entities"]["entities"][0]["relationshipAttributes"]["inputs"] = link("db.a@primary");
        post(&server, json!([record(table("a", &[]).drop(), 3000, spooled), late.to_string()]));
        let input = &find(&server, "hive_process", "p").unwrap()["relationshipAttributes"]["inputs"][0];
        assert_eq!((input["guid"] == dropped, find(&server, "hive_table", "db.a").is_none()), (spooled, spooled));
    }
}

fn with_a_chain_of_tables() -> Server {
    let server = Server::start().unwrap();
    let step = |from: &str, to: &str| Job::new(to).with_inputs([table(from, &[])]).with_outputs([table(to, &[])]);
    apply(&server, [step("a", "b"), step("b", "c"), step("c", "a2")]);
    server
}

#[test]
fn lineage_goes_as_deep_as_asked() {
    let server = with_a_chain_of_tables();
    let c = guid_of(&server, "hive_table", "db.c");
    let edges = |query: &str| get(&server, &format!("v2/lineage/{c}?{query}"))["relations"].as_array().unwrap().len();
    assert_eq!(["direction=INPUT&depth=1", "direction=INPUT", "direction=OUTPUT", "depth=0"].map(edges), [2, 4, 2, 6]);
}

#[test]
fn tags_follow_lineage() {
    let server = with_a_chain_of_tables();
    let a = guid_of(&server, "hive_table", "db.a");
    call(&server, "POST v2/types/typedefs", json!({ "classificationDefs": [{ "name": "PII" }] })).unwrap();
    call(&server, &format!("POST v2/entity/guid/{a}/classifications"), json!([{ "typeName": "PII" }])).unwrap();
    let tagged = || get(&server, "v2/search/basic?typeName=hive_table&classification=PII");
    assert_eq!(names(&tagged()).len(), 4);
    call(&server, &format!("DELETE v2/entity/guid/{a}/classification/PII"), Value::Null).unwrap();
    assert!(names(&tagged()).is_empty());
}

#[test]
fn search_takes_words_as_words() {
    let server = Server::start().unwrap();
    apply(
        &server,
        [table("orders", &[]).with_comment("Daily \"gross\" 注文"), table("old_orders", &[]), table("x", &[])],
    );
    apply(&server, [table("old_orders", &[]).drop()]);
    let search = |query: &str, is_active_only: bool| {
        let body = json!({ "typeName": "hive_table", "query": query, "excludeDeletedEntities": is_active_only });
        names(&call(&server, "POST v2/search/basic", body).unwrap()).join(" ")
    };
    assert_eq!(["GROSS", "注文", "dai*", "\"gross"].map(|query| search(query, true)), ["db.orders@primary"; 4]);
    assert_eq!([search("old_orders", true), search("old_orders", false)], ["", "db.old_orders@primary"]);
    assert_eq!(["') OR 1=1 --", "NEAR(", "nothing"].map(|query| search(query, false)), [""; 3]);
}

#[test]
fn a_differential_audit_holds_only_what_changed() {
    let differential = [("atlas.entity.audit.differential", "true"), ("atlas.update.audits.regular", "false")];
    for settings in [&differential[..1], &differential[1..], &[]] {
        let server = with_settings(settings);
        apply(&server, ["old", "new", "new"].map(|comment| table("a", &["x"]).with_comment(comment)));
        let audits = get(&server, &format!("v2/entity/{}/audit", guid_of(&server, "hive_table", "db.a")));
        let [update, create] = &audits.as_array().unwrap()[..] else { panic!("{audits}") };
        let written: Value = update["details"].as_str().unwrap().strip_prefix("Updated: ").unwrap().parse().unwrap();
        assert_eq!([&create["action"], &written["attributes"]["comment"]], ["ENTITY_CREATE", "new"]);
        assert_eq!(written["attributes"] == json!({ "comment": "new" }), !settings.is_empty(), "{written}");
    }
}

#[test]
fn changes_are_published_in_order() {
    let server = Server::start().unwrap();
    let db = || hive::Database::new("db");
    apply(&server, [db().into(), db().into(), db().with_attribute("owner", "me").into(), Description::drop(db())]);
    let mut subscriber = Subscriber::open(server.config(), "test").unwrap();
    let operations = [(); 3].map(|()| wait_for("a change", || subscriber.poll(PATIENCE).unwrap()).operation);
    assert_eq!(operations, ["ENTITY_CREATE", "ENTITY_UPDATE", "ENTITY_DELETE"]);
}

#[test]
fn odd_values_are_read_as_atlas_reads_them_or_refused() {
    let server = Server::start().unwrap();
    let create = |entities: Value| call(&server, "POST v2/entity/bulk", json!({ "entities": entities }));
    let table = |time: Value| json!({ "typeName": "hive_table", "guid": -100, "attributes": { "qualifiedName": "db.a@primary", "name": "a", "createTime": time } });
    let job = json!({ "typeName": "Process", "attributes": { "qualifiedName": "j@primary", "name": "j", "inputs": [{ "guid": -100 }] } });
    for time in [json!(1.7e12), json!("1700000000000"), json!("2023-11-14T22:13:20.000Z")] {
        create(json!([table(json!(1)), job])).unwrap();
        create(json!([table(time)])).unwrap();
        assert_eq!(find(&server, "hive_table", "db.a").unwrap()["attributes"]["createTime"], 1_700_000_000_000_i64);
    }
    for time in ["12.abc", "1.7E12", "2023-11-14T22:13:20.000+0000"] {
        assert_eq!(create(json!([table(json!(time))])), Err("404-00-007".into()), "{time}");
    }
}

#[test]
fn a_type_with_a_built_in_name_is_refused() {
    let server = Server::start().unwrap();
    let define = |types: Value| call(&server, "POST v2/types/typedefs", types);
    assert_eq!(define(json!({ "structDefs": [{ "name": "string" }] })), Err("409-00-001".into()));
}

#[test]
fn a_struct_that_is_nested_too_deep_is_refused() {
    let server = Server::start().unwrap();
    let create = |entities: Value| call(&server, "POST v2/entity/bulk", json!({ "entities": entities }));
    let define = |types: Value| call(&server, "POST v2/types/typedefs", types);
    let next = json!([{ "name": "next", "typeName": "chain", "isOptional": true }]);
    let holder = json!({ "name": "holder", "superTypes": ["Referenceable"], "attributeDefs": next });
    define(json!({ "structDefs": [{ "name": "chain", "attributeDefs": next }], "entityDefs": [holder] })).unwrap();
    let mut deep = (0..40).fold(json!({}), |inner, _| json!({ "next": inner }));
    deep["qualifiedName"] = "deep".into();
    assert_eq!(create(json!([{ "typeName": "holder", "attributes": deep }])), Err("404-00-007".into()));
}

#[test]
fn only_hives_own_dummies_are_dropped() {
    let server = Server::start().unwrap();
    apply(&server, ["db._dummy_table", "db._dummy_table_2", "db.alpha", "db.beta"].map(hive::Table::new));
    let search = |body: Value| call(&server, "POST v2/search/basic", body);
    let tables = search(json!({ "typeName": "hive_table" })).unwrap();
    assert_eq!(names(&tables), ["db._dummy_table_2@primary", "db.alpha@primary", "db.beta@primary"]);
}

#[test]
fn a_search_is_never_silently_wrong() {
    let server = Server::start().unwrap();
    apply(&server, ["db.other", "db.alpha", "db.beta"].map(hive::Table::new));
    let search = |body: Value| call(&server, "POST v2/search/basic", body);
    assert_eq!(names(&search(json!({ "query": "alpha OR beta" })).unwrap()), ["db.alpha@primary", "db.beta@primary"]);
    for (name, code) in [("nmae", "400-00-023"), ("__createdBy", "501-00-000")] {
        let filter = json!({ "attributeName": name, "operator": "eq", "attributeValue": "x" });
        assert_eq!(search(json!({ "typeName": "hive_table", "entityFilters": filter })), Err(code.into()));
    }
}
