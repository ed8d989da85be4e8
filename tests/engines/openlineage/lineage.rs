//! What the mapper carries over to tables, columns and lineage, and what it must not make up.

use atlas_hook::build::hive;
use atlas_server::Server;
use serde_json::json;

use crate::support::openlineage::{
    PG, at, by, catalog_after, changed, dataset, done, event, made_from, schema, site_of, table,
};

#[test]
fn only_a_whole_schema_from_the_defining_job_changes_a_column() {
    let server = Server::start().unwrap();
    let hive_table = hive::Table::new("db.h").with_columns([("tags", "array<string>"), ("s", "struct<a:int>")]);
    crate::support::reference::apply(&server, [hive_table]);
    let pg = |columns| [dataset(PG, "d.s.t", schema(columns))];
    let events = [
        done("1", &[dataset("trino://t", "hive.db.h", schema("tags:array(varchar) s:struct"))], &pg("a:integer b:")),
        by("DBT", "select * from x", done("2", &[], &pg("a:char(2) c:text"))),
        done("3", &pg("a:bpchar b:int4"), &[table("db.out")]),
        by("AIRFLOW", "insert into s.t values (1, 2)", done("4", &[], &pg("a:bpchar b:int8"))),
        by(
            "SPARK",
            "CREATE TABLE IF NOT\n EXISTS t (a text)",
            done("6", &[], &pg("a:text").map(|it| changed("CREATE", it))),
        ),
        event("START", "7", "job", &[], &pg("b:int4").map(|it| changed("CREATE", it))),
        by("AIRFLOW", "insert into db.out select b from s.t", done("8", &pg("b:int8"), &[table("db.out")])),
        by("DBT", "select * from x", done("9", &[], &pg("c:text"))),
        by("DBT", "", done("5", &pg("a:text c:text"), &[table("db.out")])),
    ];
    let catalog = catalog_after(&server, site_of(&server), events);
    let hive_type = |name| catalog.entity("hive_column", name)["attributes"]["type"].take();
    assert_eq!(["db.h.tags", "db.h.s"].map(hive_type), ["array<string>", "struct<a:int>"]);
    assert_eq!(catalog.names("rdbms_column"), ["d.s.t.a@pg:5432", "d.s.t.b@pg:5432"]);
    let pg_type = |name| catalog.entity("rdbms_column", name)["attributes"]["data_type"].take();
    assert_eq!(["d.s.t.a@pg:5432", "d.s.t.b@pg:5432"].map(pg_type), ["char(2)", "int4"]);
}

#[test]
fn a_jobs_sql_decides_what_is_left_in_the_catalog() {
    let pg = |name: &str, facets| [dataset(PG, &format!("d.s.{name}"), facets)];
    let mut lineage = made_from("_0", PG, "s.a", "x");
    lineage["schema"] = schema("sum:int")["schema"].take();
    lineage["columnLineage"]["fields"]["lost"] =
        made_from("lost", PG, "unknown", "x")["columnLineage"]["fields"]["lost"].take();
    let events = [
        (
            "insert into s.b (sum, lost) select max(x), lost from s.a",
            done("1", &pg("a", schema("x:int")), &pg("b", lineage)),
        ),
        ("alter table s.b rename to c", done("2", &pg("b", json!({})), &pg("c", schema("sum:int")))),
        ("create table s.gone (x int)", done("3", &[], &pg("gone", schema("x:int")))),
        ("create temp table a as select x from s.a; drop table a", done("5", &pg("a", json!({})), &[table("db.out")])),
        ("drop table s.gone", done("4", &[], &pg("gone", json!({})))),
    ];
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), events.map(|(sql, event)| by("AIRFLOW", sql, event)));
    assert_eq!(catalog.names("rdbms_column"), ["d.s.a.x@pg:5432", "d.s.c.sum@pg:5432"]);
    let flows = catalog.flows("Process").into_iter().map(|flow| flow.replace("@pg:5432", ""));
    assert_eq!(flows.collect::<Vec<_>>(), ["d.s.a.x > d.s.c.sum", "d.s.a > d.s.c"]);
}

#[test]
fn trinos_statements_keep_their_own_inputs() {
    let statement = |id: &str, input| {
        event("COMPLETE", id, &format!("20260101_093000_0000{id}_abcde"), &[table(input)], &[table("db.sum")])
    };
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), [statement("1", "db.north"), statement("2", "db.south")]);
    assert_eq!(catalog.flows("hive_process"), ["db.north > db.sum", "db.south > db.sum"]);
}

#[test]
fn the_lineage_facet_pairs_inputs_with_outputs() {
    let named = |name: &str| json!({ "namespace": "hive://metastore:9083", "name": name, "type": "DATASET" });
    let entry = |output, input| {
        let mut entry = named(output);
        entry["inputs"] = json!([named(input)]);
        entry
    };
    let mut paired = done("3", &[table("db.a"), table("db.b")], &[table("db.x"), table("db.y")]);
    paired["job"]["facets"] = json!({ "lineage": { "entries": [entry("db.x", "db.a"), entry("db.y", "db.b")] } });
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), [paired]);
    assert_eq!(catalog.flows("hive_process"), ["db.a > db.x", "db.b > db.y"]);
}

#[test]
fn details_outlast_a_later_event_that_lacks_them_or_fails() {
    let mut facets = schema("a:int");
    facets["documentation"] = json!({ "description": "Sums" });
    facets["tags"] =
        json!({ "tags": [{ "key": "très secret", "value": "true" }, { "key": "pii", "value": "", "field": "a" }] });
    let (rich, bare) = ([dataset(PG, "d.s.t", facets)], [dataset(PG, "d.s.t", json!({}))]);
    let failed = json!({ "dataQualityAssertions": { "assertions": [{ "assertion": "not_null", "column": "a", "success": false }] } });
    let checked = |name| event("FAIL", name, "check", &[dataset(PG, name, failed.clone())], &[]);
    let events = [
        at(1, by("OTHER", "select 1", done("1", &[], &rich))),
        at(2, by("OTHER", "", done("2", &[], &bare))),
        at(3, checked("d.s.t")),
        at(3, checked("d.s.source")),
        at(4, by("OTHER", "", event("FAIL", "3", "job", &[table("db.never")], &bare))),
    ];
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), events);
    let (process, own) =
        (catalog.entity("Process", "etl/job:d.s.t@pg:5432@primary"), catalog.entity("rdbms_table", "d.s.t@pg:5432"));
    assert_eq!([&process, &own].map(|it| &it["attributes"]["description"]), ["select ?", "Sums"]);
    assert_eq!(
        process["customAttributes"],
        json!({ "last_run_outcome": "FAIL", "last_run_time": "2026-01-01T04:00:00Z", "tags": "très secret", "test_not_null_a": "failed" })
    );
    assert!(own["customAttributes"].is_null() && own["labels"][0].as_str().unwrap().starts_with("tr_s_secret_"));
    assert_eq!(catalog.entity("rdbms_column", "d.s.t.a@pg:5432")["labels"], json!(["pii"]));
    assert_eq!(
        catalog.entity("Process", "checks:d.s.source@pg:5432@primary")["customAttributes"]["test_not_null_a"],
        "failed"
    );
    assert_eq!(catalog.names("hive_table"), [""; 0]);
}
