//! The client's tasks, delivery through the entity API and the catalog commands, on a real Atlas.

use std::collections::HashSet;

use atlas_hook::client::Client;
use atlas_model::catalog::{SearchParameters, TypeDefs};
use atlas_model::{Entity, Notification, ObjectId};

use super::routes::TYPES;
use crate::support::atlas::Atlas;
use crate::support::hive::{self, Table};
use crate::support::site::{Output, Site};
use crate::support::{assert_contains, files, shared, wait_for};

#[test]
#[ignore = "needs ../shared"]
fn the_clients_tasks_work_on_a_real_atlas() {
    let atlas = Atlas::running();
    let site = Site::sending_to(&atlas.brokers).with("atlas.rest.address", atlas.url());
    ensure_types(&atlas.client(), &site);
    let site = deliver_through_the_entity_api(&atlas.client(), site);
    commands(&site);
    update_and_page_audits(&atlas.client());
    upsert_page_and_purge(&atlas.client(), &site);
}

fn ensure_types(client: &Client, site: &Site) {
    site.write("types.json", TYPES);
    let apply = || site.run("types apply types.json --json").exits(0).json();
    assert_eq!([&apply()["created"], &apply()["unchanged"]].map(|names| names.as_array().unwrap().len()), [7, 7]);
    // One attribute is new, and the two that are left out stay.
    let more =
        r#"{"entityDefs":[{"name":"report","attributeDefs":[{"name":"pages","typeName":"int","isOptional":true}]}]}"#;
    let updated = || client.ensure_types(&more.parse().unwrap()).wait().unwrap().updated;
    assert_eq!([updated(), updated()], [vec!["report"], vec![]]);
    assert_eq!(client.type_def("report", None).wait().unwrap().attribute_defs.len(), 3);

    // This server drops some of a newer model's fields.
    let newer = format!("types apply --json {}", shared("atlas/models/6000-Trino/6000-trino_model.json").display());
    assert_contains(site.run(&newer).exits(0).stdout, &[r#""updated":[]"#]);

    // Atlas has patched its own models since it loaded them, so only the second run finds no difference.
    let hive_model = files(&shared("atlas/models/1000-Hadoop"), "hive_model.json").remove(0);
    let model: TypeDefs = std::fs::read_to_string(hive_model).unwrap().parse().unwrap();
    assert_eq!(client.ensure_types(&model).wait().unwrap().created, [""; 0]);
    assert_eq!(client.ensure_types(&model).wait().unwrap().updated, [""; 0]);
}

fn deliver_through_the_entity_api(client: &Client, site: Site) -> Site {
    let find = |type_name, name| client.entity(&ObjectId::new(type_name, name)).wait().ok().map(|found| found.entity);
    let site = site.with("atlas.hook.rest.notification.enabled", true);
    // Lineage between tables that Atlas has not heard of; then every event twice, as after a crash.
    let (early, late) = (Table::new("early", 2), Table::new("late", 2));
    let events = [late.select_from(&early)].into_iter().chain(hive::history(1));
    let invalid = Notification::create([Entity::new("hive_db").with_attribute("qualifiedName", "nameless@primary")]);
    let input: String = events.map(|event| format!("{event}\n{event}\n")).chain([invalid.to_string()]).collect();
    assert_contains(site.pipe("emit --wait 3", input).exits(75).stderr, &["atlas.hook.rest.entity.api.enabled"]);

    let site = site.with("atlas.hook.rest.entity.api.enabled", true);
    site.drain();
    assert_contains(site.run("spool cat --dead").json()["reason"].as_str().unwrap(), &["404-00-007", "hive_db.name"]);
    assert!(find("hive_column", "sales.revenue_0.total@primary").is_some());
    assert_eq!(
        [find("hive_table", "sales.staged_0@primary"), find("hive_table", "sales.scratch_0@primary")],
        [None, None]
    );
    let stand_in = find("hive_column", "sales.early.id@primary").unwrap();
    site.pipe("emit --wait 120", early.create().to_string()).exits(0);
    let filled = find("hive_column", "sales.early.id@primary").unwrap();
    assert_eq!((filled.guid, &filled.attributes["type"]), (stand_in.guid, &"bigint".into()));
    assert_ne!(filled.extra.get("isIncomplete"), Some(&true.into()));

    let missing = [
        ("hbase_column_family", "ns:t.cf@p"),
        ("rdbms_column", "db.t.c@p"),
        ("rdbms_table", "mysql://h/db/t"),
        ("aws_s3_v2_directory", "s3a://b/d/@p"),
        ("adls_gen2_directory", "abfs://c@acct/dir@p"),
    ];
    let process = Entity::new("Process").with_attribute("qualifiedName", "p").with_attribute("name", "p");
    let inputs = missing.map(|(type_name, name)| ObjectId::new(type_name, name)).to_vec();
    client.apply(Notification::create([process.with_relationship("inputs", inputs)])).wait().unwrap();
    let owned = || Entity::new("rdbms_column").with_attribute("qualifiedName", "db.t.c@p").with_attribute("owner", "x");
    client.apply(Notification::partial_update(ObjectId::new("rdbms_column", "never@p"), owned())).wait().unwrap_err();
    let old = find("rdbms_column", "db.t.c@p").unwrap();
    client.delete_entity(&old.id()).wait().unwrap();
    assert_contains(client.update(&old, &owned()).wait().unwrap_err().to_string(), &["is deleted"]);
    site
}

fn commands(site: &Site) {
    let run = |command: &str| site.run(command).exits(0).stdout;
    let revenue = "hive_table sales.revenue_0@primary";
    assert_contains(run(&format!("entity get {revenue}")), &["MANAGED_TABLE", "customer_id", "注文"]);
    assert_contains(run(&format!("lineage {revenue}")), &["\n   <- sales.orders_0@primary (hive_table)"]);
    assert_contains(
        run(&format!("audit {revenue}")),
        &["qualifiedName: sales.staged_0@primary -> sales.revenue_0@primary"],
    );
    wait_for("the index", || run("search --type hive_table --where owner=etl").find("sales.early@primary"));
    assert_eq!(run("search --dsl hive_db").lines().count(), 2);
    let mut select = site.command("search --limit 2 --dsl");
    assert_contains(Output::of(select.arg("hive_column select name"), b"").exits(0).stderr, &["there are more"]);
    assert_contains(run("types show hive_column"), &["position", "Referenceable", "hive_table_columns"]);
    assert_contains(run("watch --from-beginning --limit 30"), &["ENTITY_CREATE", "hive_table sales.orders_0@primary"]);

    let guid = site.run(&format!("entity get {revenue} --json")).json()["entity"]["guid"].as_str().unwrap().to_owned();
    assert_contains(run(&format!("purge --yes {guid}")), &["0 purged, 1 skipped"]);
    assert_contains(run(&format!("entity delete {revenue}")), &[&guid]);
    site.run(&format!("entity delete {revenue}")).exits(1);
    assert_contains(run(&format!("purge --yes {guid}")), &["0 skipped, 0 failed"]);
    assert_contains(site.run(&format!("entity get {guid}")).exits(1).stderr, &["ATLAS-404-00-005"]);
}

fn update_and_page_audits(client: &Client) {
    let id = ObjectId::new("report", "edited");
    let report = Entity::new("report").with_attribute("qualifiedName", "edited").with_attribute("name", "kept");
    client.upsert_entity(report).wait().unwrap();
    let mut old = client.entity(&id).wait().unwrap().entity;
    assert_eq!(client.update(&old, &old).wait().unwrap(), Default::default());
    for pages in 1..=130 {
        let new = old.clone().with_attribute("pages", pages);
        assert_eq!(client.update(&old, &new).wait().unwrap().mutated_entities.len(), 1);
        old = new;
    }
    assert_eq!(client.entity(&id).wait().unwrap().entity.attributes, old.attributes);
    let audits = client.audits_all(old.guid.as_ref().unwrap()).map(|event| event.unwrap().written_entity().unwrap());
    let pages = audits.map(|entity| entity.attributes.get("pages").map_or("0".into(), ToString::to_string));
    assert_eq!(pages.collect::<Vec<_>>(), (0..=130).rev().map(|pages| pages.to_string()).collect::<Vec<_>>());
}

/// `UPSERT_TABLES=2000` makes it 20,000 entities, which takes this server a while.
fn upsert_page_and_purge(client: &Client, site: &Site) {
    let tables = std::env::var("UPSERT_TABLES").map_or(120, |tables| tables.parse().unwrap());
    let named = |type_name, name: String| {
        Entity::new(type_name).with_attribute("name", &name).with_attribute("qualifiedName", name + "@bulk")
    };
    let mut entities = Vec::new();
    for number in 0..tables {
        let table =
            named("hive_table", format!("t{number}")).with_relationship("db", ObjectId::new("hive_db", "db@bulk"));
        let of_table = table.id().with_relationship_type("hive_table_columns");
        let column = |at| {
            named("hive_column", format!("t{number}.c{at}"))
                .with_attribute("type", "bulky")
                .with_relationship("table", of_table.clone())
        };
        entities.extend((0..9).map(column).chain([table]));
    }
    entities.push(named("hive_db", "db".into()).with_attribute("clusterName", "bulk"));
    let written = client.upsert_all(entities).wait().unwrap();
    let created: HashSet<_> = written.entities("CREATE").iter().map(|header| header.guid.clone()).collect();
    assert_eq!((created.len(), written.guid_assignments.len()), (tables * 10 + 1, tables * 10 + 1));
    let table = client.entity(&ObjectId::new("hive_table", "t7@bulk")).wait().unwrap();
    assert_eq!(table.entity.relationship_attributes["columns"].as_array().unwrap().len(), 9);

    let mut columns =
        SearchParameters::of_type("hive_column").with_filter(atlas_model::catalog::Filter::new("type", "eq", "bulky"));
    columns.limit = Some(250);
    let all = |pages: atlas_hook::client::Pages<_>| {
        pages.map(|hit: Result<atlas_model::catalog::Header, _>| hit.unwrap().guid).collect::<Vec<_>>()
    };
    let found =
        wait_for("the index", || Some(all(client.search_all(&columns))).filter(|found| found.len() == tables * 9));
    assert!(found.iter().all(|guid| created.contains(guid)));
    assert_eq!(all(client.search_dsl(r#"hive_column where type = "bulky""#).all()).len(), tables * 9);

    let rows = |limit: u32, select: &str| {
        let query = format!(r#"hive_column where type = "bulky" select {select}"#);
        let found = Output::of(site.command(&format!("search --limit {limit} --dsl")).arg(query), b"").exits(0);
        (found.stdout.lines().count() - 1, found.stderr.contains("there are more"))
    };
    assert_eq!([rows(0, "name"), rows(0, "name limit 3")], [(tables * 9, false), (3, false)]);
    assert_eq!([rows(2, "type"), rows(0, "count()")], [(1, false); 2]);
    // One row for each nine columns.
    assert_eq!([rows(0, "table"), rows(100, "table")], [(tables, false), (100, true)]);

    let doomed = &found[..1010];
    assert_eq!(client.delete_entities(doomed).wait().unwrap().entities("DELETE").len(), 1010);
    let report = client.purge(&found[..1050]).wait().unwrap();
    assert_eq!((report.purged.len(), report.skipped.len(), report.failed), (1010, 40, vec![]));
}
