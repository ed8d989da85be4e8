//! No lost event counts as applied, however little it changes. `real_atlas` runs these on a real Atlas.

use std::time::{Duration, Instant};

use atlas_hook::build::hive;
use atlas_hook::client::Client;
use atlas_model::{Entity, Notification, ObjectId};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::confirm::{confirm, counts};
use crate::support::site::Site;
use crate::support::{PATIENCE, wait_until};

fn reference(type_name: &str, name: &str) -> Value {
    json!({ "typeName": type_name, "uniqueAttributes": { "qualifiedName": format!("{name}@small") } })
}

fn database(name: &str) -> Value {
    json!({ "typeName": "hive_db", "attributes": { "qualifiedName": format!("{name}@small"), "name": name, "clusterName": "c" } })
}

/// A table with two columns and storage, as the entities of one message.
fn table(name: &str) -> Value {
    let to_table =
        |relationship| json!({ "table": { "guid": "-1", "typeName": "hive_table", "relationshipType": relationship } });
    let column = |guid, column: &str| {
        let attributes = json!({ "qualifiedName": format!("d.{name}.{column}@small"), "name": column, "type": "int" });
        json!({ "typeName": "hive_column", "guid": guid, "attributes": attributes, "relationshipAttributes": to_table("hive_table_columns") })
    };
    let storage = json!({ "qualifiedName": format!("d.{name}@small_storage"), "compressed": false, "serdeInfo": { "name": "one" } });
    let attributes = json!({ "qualifiedName": format!("d.{name}@small"), "name": name, "comment": "text", "parameters": { "a": "1", "b": "2" } });
    let links = json!({ "db": reference("hive_db", "d"), "sd": { "guid": "-4" }, "columns": [{ "guid": "-2" }, { "guid": "-3" }] });
    json!([
        { "typeName": "hive_table", "guid": "-1", "attributes": attributes, "relationshipAttributes": links },
        { "typeName": "hive_storagedesc", "guid": "-4", "attributes": storage, "relationshipAttributes": to_table("hive_table_storagedesc") },
        column("-2", "a"),
        column("-3", "b"),
    ])
}

fn upsert(entities: Value) -> String {
    json!({ "type": "ENTITY_CREATE_V2", "entities": { "entities": entities } }).to_string() + "\n"
}

/// A table's name, a change of its message, and what `confirm` then says was expected.
type Case = (&'static str, fn(&mut Value), &'static str);

const CASES: [Case; 8] = [
    ("case", |it| it[0]["attributes"]["comment"] = "TEXT".into(), r#"comment = "TEXT""#),
    ("null", |it| it[0]["attributes"]["comment"] = Value::Null, "comment = null"),
    ("list", |it| it[0]["attributes"]["aliases"] = json!(["x"]), r#"aliases = ["x"]"#),
    ("map", |it| it[0]["attributes"]["parameters"] = json!({ "a": "1" }), r#"parameters = {"a":"1"}"#),
    ("struct", |it| it[1]["attributes"]["serdeInfo"]["name"] = "two".into(), r#"serdeInfo = {"name":"two"}"#),
    ("custom", |it| it[0]["customAttributes"] = json!({ "k": "v" }), r#"the custom attributes {"k":"v"}"#),
    ("link", |it| it[0]["relationshipAttributes"]["db"] = reference("hive_db", "other"), "other@small among its db"),
    (
        "column",
        |it| {
            it[0]["relationshipAttributes"]["columns"].as_array_mut().unwrap().pop();
            it.as_array_mut().unwrap().pop();
        },
        "that d.column.b@small is not among its columns",
    ),
];

fn changed_tables(spoil: bool) -> String {
    let event = |(name, change, _): Case| {
        let mut entities = table(name);
        change(&mut entities);
        // It has no name to look up, and Atlas discards the whole message for it.
        entities
            .as_array_mut()
            .unwrap()
            .extend(spoil.then(|| json!({ "typeName": "DataSet", "attributes": { "name": "x" } })));
        upsert(entities)
    };
    CASES.map(event).concat()
}

pub fn assert_small_losses_are_missing(new_site: impl Fn() -> Site) {
    let before =
        upsert(json!([database("d"), database("other")])) + &CASES.map(|(name, ..)| upsert(table(name))).concat();
    new_site().pipe("emit --wait 120 --applied", before).exits(0);
    // The server's clock is known only roughly, and a column that may be newer than an event proves no loss.
    let applied = Instant::now();
    wait_until("a later time", || applied.elapsed() > Duration::from_secs(3));
    let site = new_site();
    site.pipe("emit --wait 120 -D atlas.rest.address=", changed_tables(true)).exits(0);
    let report = confirm(&site, 600, 1);
    let expected = report["missing_events"].as_array().unwrap().iter().map(|it| it["expected"].as_str().unwrap());
    assert_eq!(expected.collect::<Vec<_>>(), CASES.map(|(.., expected)| expected), "{report}");

    let site = new_site();
    site.pipe("emit --wait 120", changed_tables(false)).exits(0);
    assert_eq!(counts(&confirm(&site, 600, 0)), [CASES.len() as u64, 0, 0, 0, 0]);
}

/// The rename's last message makes the table under its new name.
pub fn assert_rename_of_an_absent_table_is_missing(site: &Site) {
    let hook = site.hook();
    hook.emit(hive::Table::new("lacked.old").with_columns([("a", "int")]).rename("new")).unwrap();
    assert!(hook.close(PATIENCE).unwrap());
    let report = confirm(site, 600, 1);
    assert_eq!(counts(&report), [1, 0, 3, 0, 0], "{report}");
    assert_eq!(report["missing_events"][2]["expected"], "that it is renamed to lacked.new@primary");
}

/// On a server with differential audits, neither shows an entity's name.
pub fn assert_audits_that_hide_an_entitys_name_change_no_verdict(new_site: impl Fn() -> Site, client: &Client) {
    let named = |name: &str| Entity::new("DataSet").with_attribute("qualifiedName", name).with_attribute("name", "n");
    let edit = |number: usize| {
        let edited = named("busy@long").with_attribute("description", number.to_string());
        client.apply(Notification::create([edited])).wait().unwrap();
    };
    (0..110).for_each(edit);
    let site = new_site();
    let reader = Entity::new("Process").with_attribute("qualifiedName", "reader@long").with_attribute("name", "n");
    let events = [
        Notification::create([named("busy@long").with_attribute("description", "ours")]),
        Notification::partial_update(
            ObjectId::new("DataSet", "absent@long"),
            Entity::new("DataSet").with_attribute("owner", "ann"),
        ),
        Notification::create([reader.with_relationship("inputs", vec![ObjectId::new("DataSet", "shell@long")])]),
        Notification::create([named("shell@long")]),
    ];
    site.pipe("emit --wait 120", events.map(|it| it.to_string() + "\n").concat()).exits(0);
    new_site().pipe("emit --wait 120 --applied", named("marker@long").to_string()).exits(0);
    (0..110).for_each(edit);
    let report = confirm(&site, 600, 1);
    assert_eq!(counts(&report), [2, 1, 1, 0, 0], "{report}");
}

#[test]
fn a_lost_event_is_missing_however_little_it_changes() {
    let server = Server::start().unwrap();
    assert_small_losses_are_missing(|| Site::of(&server));
}

#[test]
fn a_builders_rename_of_a_table_that_atlas_lacks_is_missing() {
    assert_rename_of_an_absent_table_is_missing(&Site::of(&Server::start().unwrap()));
}

#[test]
fn audits_that_hide_an_entitys_name_change_no_verdict() {
    let server = Server::start().unwrap();
    assert_audits_that_hide_an_entitys_name_change_no_verdict(|| Site::of(&server), &server.config().client().unwrap());
}

/// What is there, an event that is lost, and a later one. That touches the same entities, but undoes only a part.
fn losses_with_a_sequel() -> [[String; 3]; 4] {
    let set = |name: &str, text: &str| json!({ "typeName": "DataSet", "attributes": { "qualifiedName": format!("{name}@small"), "name": name, "description": text } });
    let nameless = json!({ "typeName": "DataSet", "attributes": { "name": "x" } });
    let reader = |inputs: &[&str]| {
        let inputs: Vec<_> = inputs.iter().map(|name| reference("DataSet", name)).collect();
        let attributes = json!({ "qualifiedName": "p@small", "name": "p" });
        json!({ "typeName": "Process", "attributes": attributes, "relationshipAttributes": { "inputs": inputs } })
    };
    let delete = |ids: Value| json!({ "type": "ENTITY_DELETE_V2", "entities": ids }).to_string();
    let mut commented = table("t");
    commented[2]["attributes"]["comment"] = "new".into();
    commented.as_array_mut().unwrap().push(nameless.clone());
    [
        [
            upsert(json!([set("kept", "old")])),
            upsert(json!([set("kept", "old"), set("new", ""), nameless])),
            upsert(json!([set("kept", "edited")])),
        ],
        [upsert(json!([database("d")])) + &upsert(table("t")), upsert(commented), upsert(table("t"))],
        [
            upsert(json!([set("a", ""), set("b", ""), set("c", "")])) + &upsert(json!([reader(&["c"])])),
            upsert(json!([reader(&["a", "b", "c"]), nameless])),
            delete(json!([reference("DataSet", "a")])),
        ],
        [
            upsert(json!([set("dropped", "old")])),
            delete(json!([reference("no_such_type", "x"), reference("DataSet", "dropped")])),
            upsert(json!([set("dropped", "new")])),
        ],
    ]
}

#[test]
fn a_later_event_excuses_only_what_it_has_undone() {
    for (number, [before, lost, later]) in losses_with_a_sequel().into_iter().enumerate() {
        let server = Server::start().unwrap();
        let (site, other) = (Site::of(&server), Site::of(&server));
        other.pipe("emit --wait 120 --applied", before).exits(0);
        let applied = Instant::now();
        wait_until("a later time", || applied.elapsed() > Duration::from_millis(500));
        site.pipe("emit --wait 120 -D atlas.rest.address=", lost).exits(0);
        let sender = if number == 0 { &other } else { &site };
        sender.pipe("emit --wait 120", later).exits(0);
        assert!(server.wait_until_applied(PATIENCE));
        assert_eq!(confirm(&site, 120, 1)["missing"], 1, "case {number}");
    }
}
