//! What a sync corrects, and what it leaves.

use atlas_hook::build::rdbms;
use atlas_hook::sync::{Options, Status};
use atlas_server::Server;
use serde_json::{Value, json};

use super::{TAG, counts, deleted_names, emit, lines, set, table, tag, with};
use crate::support::assert_contains;
use crate::support::catalog::Catalog;
use crate::support::site::Site;

fn source(db: &str) -> Vec<Value> {
    let named = |name: &str| table(&format!("{db}.{name}"));
    let columns =
        json!([{ "name": "a", "data_type": "bigint", "comment": "new" }, { "name": "c", "data_type": "date" }]);
    vec![
        named("missing"),
        named("shell"),
        with(with(named("same"), "description", "the source's".into()), "comment", "".into()),
        with(with(named("altered"), "columns", columns), "comment", "new".into()),
    ]
}

/// Each site is a new spool with a REST login.
pub fn assert_every_damage_is_repaired(new_site: impl Fn() -> Site, catalog: &Catalog, db: &str) {
    let name = |table: &str| format!("{db}.{table}");
    let elsewhere = format!("{db}x.other");
    let before = [name("same"), name("altered"), name("dropped"), elsewhere.clone()].map(|it| table(&it));
    emit(&new_site(), before);
    let shell = json!({ "builder": "reference", "type_name": "hive_table", "qualified_name": name("shell@primary") });
    emit(&new_site(), [json!({ "builder": "job", "name": db, "inputs": [shell] })]);
    tag(&catalog.0, "hive_table", &name("dropped"));
    tag(&catalog.0, "hive_column", &name("altered.a"));
    set(&catalog.0, "hive_table", &name("same"), "description", "a steward's");
    set(&catalog.0, "hive_table", &name("same"), "comment", "a steward's too");

    let site = new_site();
    site.write("tables", lines(source(db)));
    let sync = |options: &str| site.run(&format!("sync --json {options} tables")).exits(0).json();
    let plan = site.run("sync --delete --dry-run tables").exits(0).stdout;
    assert_contains(
        plan,
        &[
            &format!("created  hive_table {db}.missing@primary\n"),
            &format!("changed  hive_table {db}.shell@primary: was only a shell"),
            r#"column a type = "bigint", was "int""#,
            "column c is added; column b is removed",
            &format!("deleted  hive_table {db}.dropped@primary (tags: {TAG})"),
            "1 created, 2 changed, 1 unchanged, 0 stale, 1 deleted (a dry run: nothing was sent)",
        ],
    );
    let careful = site.run("sync tables").exits(0).stdout;
    let stale_column = format!("stale    hive_column {db}.altered.b@primary\n");
    assert_contains(careful, &[&stale_column, "1 created, 2 changed, 1 unchanged, 1 stale, 0 deleted"]);
    assert_eq!(deleted_names(&catalog.0, "hive_column", db), [""; 0]);
    assert_eq!(counts(&sync("--delete")), [0, 1, 3, 0, 1]);

    assert_eq!(deleted_names(&catalog.0, "hive_table", db), [name("dropped")]);
    assert_eq!(deleted_names(&catalog.0, "hive_column", db), ["altered.b", "dropped.a", "dropped.b"].map(name));
    let column = catalog.entity("hive_column", &name("altered.a"));
    assert_eq!([&column["attributes"]["type"], &column["classifications"][0]["typeName"]], ["bigint", TAG]);
    let same = catalog.entity("hive_table", &name("same"))["attributes"].take();
    assert_eq!([&same["description"], &same["comment"]], ["a steward's", "a steward's too"]);
    let shell = catalog.entity("hive_table", &name("shell"));
    assert_ne!(shell["isIncomplete"], true);
    assert_eq!(catalog.linked(&shell, "columns"), ["shell.a", "shell.b"].map(name));

    // What the memory has seen to be right is changed behind it, in a column alone.
    set(&catalog.0, "hive_column", &name("same.b"), "type", "wrong");
    assert_eq!(counts(&sync("--delete")), [0, 1, 3, 0, 0]);
    assert_eq!(catalog.entity("hive_column", &name("same.b"))["attributes"]["type"], "string");
    let forgetful = new_site().pipe("sync --json --delete -", lines(source(db))).exits(0).json();
    assert_eq!(counts(&forgetful), [0, 0, 4, 0, 0]);
    assert_eq!(forgetful["differences"], Value::Array(Vec::new()));
}

pub fn assert_keys_and_views_are_synced(new_site: impl Fn() -> Site, catalog: &Catalog) {
    let named = |name: &str| rdbms::Table::new("postgresql://keys/shop", name).with_columns([("id", "int")]);
    let key = rdbms::ForeignKey::new("to_people", "hr.people").with_columns(["id"]).with_referenced_columns(["id"]);
    let source = |keys: &[rdbms::ForeignKey]| {
        let view = named("public.mine").with_view_text("select id from orders where pin = '1234'");
        [named("public.orders").with_foreign_keys(keys.to_vec()), named("hr.people"), view]
    };
    let sync = |site: &Site, keys: &[rdbms::ForeignKey]| {
        let hook = site.hook();
        let report = hook.sync(source(keys), &Options::default().with_delete(true)).unwrap();
        assert_eq!(report.status, Status::Done, "{report:?}");
        [report.created, report.changed, report.unchanged]
    };
    let site = new_site();
    assert_eq!(sync(&site, std::slice::from_ref(&key)), [3, 0, 0]);
    assert_eq!(sync(&new_site(), &[key]), [0, 0, 3]);
    let stored = catalog.entity("rdbms_foreign_key", "shop.public.orders.to_people@keys:5432");
    assert_eq!(catalog.linked(&stored, "references_columns"), ["shop.hr.people.id@keys:5432"]);
    let view = catalog.entity("rdbms_table", "shop.public.mine@keys:5432");
    assert_eq!(view["attributes"]["description"], "select id from orders where pin = ?");

    assert_eq!(sync(&site, &[]), [0, 1, 2]);
    assert_eq!(deleted_names(&catalog.0, "rdbms_foreign_key", "shop"), ["shop.public.orders.to_people@keys:5432"]);
}

#[test]
fn every_damage_is_repaired() {
    let server = Server::start().unwrap();
    assert_every_damage_is_repaired(|| Site::of(&server), &Catalog::of(&server), "sales");
}

#[test]
fn a_sync_can_send_over_rest() {
    let server = Server::start().unwrap();
    let new_site = || Site::of(&server).with("atlas.hook.rest.entity.api.enabled", true);
    assert_keys_and_views_are_synced(new_site, &Catalog::of(&server));
}

#[test]
fn foreign_keys_follow_their_source() {
    let server = Server::start().unwrap();
    assert_keys_and_views_are_synced(|| Site::of(&server), &Catalog::of(&server));
}

#[test]
fn a_list_of_columns_for_their_order_keeps_a_stale_one() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let named =
        |columns: [&str; 2]| rdbms::Table::new("mysql://h/shop", "t").with_columns(columns.map(|it| (it, "int")));
    for columns in [["id", "email"], ["id", "mail"]] {
        assert_eq!(site.hook().sync([named(columns)], &Options::default()).unwrap().status, Status::Done);
    }
    let names = Catalog::of(&server).names("rdbms_column");
    assert_eq!(names, ["email", "id", "mail"].map(|column| format!("shop.t.{column}@h:3306")));
}
