//! Tags and labels arrive, also on an entity that exists.

use atlas_hook::build::{Column, Job, Reference, hive};
use atlas_model::{Classification, ObjectId};
use atlas_server::Server;
use serde_json::json;

use crate::support::catalog::Catalog;
use crate::support::languages::{HOSTS, program};
use crate::support::site::{Output, Site};
use crate::support::{PATIENCE, assert_contains};

fn define_tags(catalog: &Catalog) {
    let types = json!({ "classificationDefs": [{ "name": "Private" }, { "name": "Audited" }] });
    catalog.0.ensure_types(&types.to_string().parse().unwrap()).wait().unwrap();
}

fn tags(catalog: &Catalog, type_name: &str, name: &str) -> Vec<String> {
    let all = catalog.entity(type_name, name)["classifications"].take();
    let mut names: Vec<String> =
        all.as_array().into_iter().flatten().map(|it| it["typeName"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

fn private(name: &str) -> hive::Table {
    hive::Table::new(name)
        .with_columns([Column::new("mail", "string").with_classification("Private")])
        .with_classification("Private")
}

pub fn assert_tags_arrive(site: &Site, catalog: &Catalog, db: &str) {
    define_tags(catalog);
    let [known, shell, renamed] = ["known", "shell", "renamed"].map(|name| format!("{db}.{name}"));
    let hook = site.hook();
    hook.emit(hive::Table::new(&known).with_columns([("mail", "string")])).unwrap();
    hook.emit(Job::new(db).with_inputs([Reference::new("hive_table", format!("{shell}@primary"))])).unwrap();
    assert!(hook.wait_until_applied(PATIENCE).unwrap());
    let id = ObjectId::new("hive_table", &format!("{known}@primary"));
    catalog.0.add_classifications(&id, &[Classification::new("Audited")]).wait().unwrap();

    let labelled = json!({ "typeName": "hive_table", "attributes": { "qualifiedName": format!("{shell}@primary"), "name": "shell" }, "labels": ["gold"] });
    hook.emit(private(&shell)).unwrap();
    hook.emit(json!({ "type": "ENTITY_CREATE_V2", "entities": { "entities": [labelled] } })).unwrap();
    let plain = hive::Table::new(&known).with_columns([("mail", "string")]);
    hook.emit_all([private(&known).into(), plain.rename(&renamed)]).unwrap();
    assert!(hook.wait_until_applied(PATIENCE).unwrap() && hook.close(PATIENCE).unwrap());
    assert_eq!(tags(catalog, "hive_table", &renamed), ["Audited", "Private"]);
    assert_eq!(
        [tags(catalog, "hive_column", &format!("{renamed}.mail")), tags(catalog, "hive_table", &shell)],
        [["Private"]; 2]
    );
    assert_eq!(catalog.entity("hive_table", &shell)["labels"], json!(["gold"]));
    site.drain();
    assert_eq!(["tags_waiting", "tags_failed"].map(|key| site.status()[key].take()), [0, 0]);
}

#[test]
fn tags_reach_an_entity_that_exists_by_each_route() {
    for mode in ["atlas.hook.ship", "atlas.hook.rest.notification.enabled", "atlas.hook.rest.entity.api.enabled"] {
        let server = Server::start().unwrap();
        assert_tags_arrive(&Site::of(&server).with(mode, true), &Catalog::of(&server), "db");
    }
}

#[test]
fn a_column_that_exists_gets_its_tag_from_each_language() {
    let server = Server::start().unwrap();
    let (site, catalog) = (Site::of(&server), Catalog::of(&server));
    define_tags(&catalog);
    for (number, host) in HOSTS.into_iter().enumerate() {
        let table = |tags: &[&str]| {
            let column = json!({ "name": "mail", "data_type": "string", "classifications": tags });
            json!({ "builder": "hive_table", "name": format!("db.t{number}"), "columns": [column] })
        };
        let input = format!("{}\n{}\n", table(&[]), table(&["Private"]));
        Output::of(program(&site, host).arg("applied"), input.as_bytes()).exits(0);
        assert_eq!(tags(&catalog, "hive_column", &format!("db.t{number}.mail")), ["Private"], "{host}");
    }
}

#[test]
fn tags_wait_in_the_spool_until_rest_can_take_them() {
    let server = Server::start().unwrap();
    let (site, catalog) = (Site::of(&server), Catalog::of(&server));
    define_tags(&catalog);
    let tagged = json!({ "builder": "hive_table", "name": "db.t", "classifications": ["Private"] });
    site.pipe(
        "emit -D atlas.hook.ship=false",
        format!("{}\n{tagged}", json!({ "builder": "hive_table", "name": "db.t" })),
    )
    .exits(0);
    let daemon = site.spawn("daemon -D atlas.rest.address=http://127.0.0.1:1");
    crate::support::wait_until("the delivery", || site.status()["delivered"] == 2);
    assert_eq!(site.status()["tags_waiting"], 1);
    drop(daemon);
    assert_contains(site.run("daemon --drain -D atlas.rest.address=").exits(0).stderr, &["for want of a REST login"]);
    assert_contains(site.run("spool status").stdout, &["tags to add"]);
    site.run("confirm --timeout 1").exits(75);

    site.drain();
    assert_eq!(tags(&catalog, "hive_table", "db.t"), ["Private"]);
    site.run("confirm").exits(0);
    let id = ObjectId::new("hive_table", "db.t@primary");
    catalog.0.remove_classification(&id, "Private").wait().unwrap();
    assert_eq!(site.run("confirm --json").exits(0).json()["superseded"], 1);
}

#[test]
fn a_tag_that_atlas_refuses_makes_its_event_missing() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.types.file", "absent.json");
    let catalog = Catalog::of(&server);
    define_tags(&catalog);
    let hook = site.hook();
    hook.emit(hive::Table::new("db.t")).unwrap();
    hook.emit(hive::Table::new("db.t").with_classification("Undefined").with_classification("Private")).unwrap();
    assert_contains(hook.wait_until_applied(PATIENCE).unwrap_err().to_string(), &["the tag Undefined"]);
    assert_eq!(tags(&catalog, "hive_table", "db.t"), ["Private"]);
    assert_contains(site.run("spool status").stdout, &["tags cannot be added to hive_table db.t@primary"]);
}

#[test]
fn they_do_not_go_to_a_new_table_that_takes_the_name_nor_follow_a_rename_that_atlas_refused() {
    for compacts in [false, true] {
        let server = Server::start().unwrap();
        let (site, catalog) = (Site::of(&server).with("atlas.hook.compact", compacts), Catalog::of(&server));
        define_tags(&catalog);
        let plain = |name: &str| hive::Table::new(name).with_columns([("mail", "string")]);
        let hook = site.hook();
        hook.emit_all(["db.dropped", "db.moved", "db.stays", "db.taken"].map(plain)).unwrap();
        assert!(hook.wait_until_applied(PATIENCE).unwrap());
        hook.emit_all([private("db.dropped").into(), plain("db.dropped").drop(), plain("db.dropped").into()]).unwrap();
        hook.emit_all([private("db.moved").into(), plain("db.moved").rename("db.new"), plain("db.moved").into()])
            .unwrap();
        assert!(hook.close(PATIENCE).unwrap());
        let blind =
            Site::of(&server).with("atlas.rest.address", "").with("atlas.hook.spool.dir", site.path("spool").display());
        let hook = blind.hook();
        hook.emit_all([private("db.stays").into(), plain("db.stays").rename("db.taken")]).unwrap();
        assert!(hook.close(PATIENCE).unwrap());
        site.drain();
        let is_tagged = |name| !tags(&catalog, "hive_table", name).is_empty();
        assert_eq!(
            ["db.dropped", "db.moved", "db.new", "db.stays", "db.taken"].map(is_tagged),
            [false, false, true, true, false]
        );
    }
}
