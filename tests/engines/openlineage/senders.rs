//! What Airflow and dbt tell wrongly, or in their own way.

use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::openlineage::{PG, by, catalog_after, changed, dataset, done, schema, site_of};

/// Each pair is a column and where Airflow or dbt says that it comes from, as in `b=d.s.t.a`.
fn lineage(pairs: &str) -> Value {
    let source = |(column, input): (&str, &str)| {
        let (name, field) = input.rsplit_once('.').unwrap();
        (column.to_owned(), json!({ "inputFields": [{ "namespace": PG, "name": name, "field": field }] }))
    };
    let fields: serde_json::Map<_, _> = pairs.split(' ').filter_map(|it| it.split_once('=')).map(source).collect();
    json!({ "columnLineage": { "fields": fields } })
}

/// The lineage of tables and of columns, and then every table. Names are short of `d.` and their host.
fn summary_after(events: impl IntoIterator<Item = Value>) -> String {
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), events);
    let mut flows = catalog.flows("Process");
    flows.sort_by_key(|flow| flow.replace('@', " "));
    format!("{}; {}", flows.join(", "), catalog.names("rdbms_table").join(" "))
        .replace("@pg:5432", "")
        .replace("d.", "")
}

#[test]
fn what_airflow_misreads_in_sql_makes_no_false_table_or_column_lineage() {
    for (sql, inputs, outputs, told, expected) in [
        (
            "insert into r.t (a) with x as (select * from s.o) select a from x",
            "s.o",
            "r.t",
            "a=d.public.x.a",
            "s.o > r.t; r.t s.o",
        ),
        (
            "delete from r.t; insert into r.t (a, b, c) select z, a, sum(n) from s.o where is_selected",
            "s.o",
            "r.t",
            "z=d.s.o.z a=d.s.o.a _0=d.s.o.n",
            "s.o > r.t, s.o.a > r.t.b, s.o.n > r.t.c, s.o.z > r.t.a; r.t s.o",
        ),
        (
            "insert into r.t (a, b) select max(n), a from (select min(n), n, a from s.o) x",
            "s.o",
            "r.t",
            "_0=d.s.o.n a=d.s.o.a",
            "s.o > r.t, s.o.a > r.t.b; r.t s.o",
        ),
        (
            "insert into r.t (a) select a from s.o; insert into r.u (a) select a from s.p",
            "s.o s.p",
            "r.t r.u",
            "a=d.s.p.a",
            "s.o s.p > r.t r.u; r.t r.u s.o s.p",
        ),
        (
            "truncate r.u; insert into r.t (b) select a from s.o",
            "s.o",
            "r.t r.u",
            "a=d.s.o.a",
            "s.o > r.t r.u, s.o.a > r.t.b; r.t r.u s.o",
        ),
        (
            "insert into r.t (a, b) select o.a, b from s.o, s.p",
            "s.o s.p",
            "r.t",
            "a=d.s.o.a b=.b",
            "s.o s.p > r.t, s.o.a > r.t.a; r.t s.o s.p",
        ),
        ("INSERT INTO R.T (B) SELECT A FROM S.O", "S.O", "R.T", "A=d.S.O.A", "s.o > r.t, s.o.a > r.t.b; r.t s.o"),
    ] {
        let side = |names: &str, facets: Value| {
            names.split(' ').map(|name| dataset(PG, &format!("d.{name}"), facets.clone())).collect::<Vec<_>>()
        };
        let event = done("1", &side(inputs, json!({})), &side(outputs, lineage(told)));
        assert_eq!(summary_after([by("AIRFLOW", sql, event)]), expected, "{sql}");
    }
}

#[test]
fn airflows_renamed_table_stays_in_its_schema() {
    let pg = |name: &str| [dataset(PG, name, json!({}))];
    let events = [
        by("AIRFLOW", "create table r.old as select * from s.o", done("1", &pg("d.s.o"), &pg("d.r.old"))),
        by("AIRFLOW", "alter table r.old rename to new", done("2", &pg("d.r.old"), &pg("d.public.new"))),
    ];
    assert_eq!(summary_after(events), "s.o > r.new; r.new s.o");
}

#[test]
fn athenas_partition_keys_stay() {
    let athena = |columns| [dataset("awsathena://athena.eu-west-1.amazonaws.com", "db.t", schema(columns))];
    let events = [
        done("1", &[], &athena("a:int day:string").map(|it| changed("CREATE", it))),
        by("AIRFLOW", "insert into db.t select * from db.raw", done("2", &[], &athena("a:int"))),
    ];
    let server = Server::start().unwrap();
    assert_eq!(
        catalog_after(&server, site_of(&server), events).names("hive_column"),
        ["db.t.a@glue:eu-west-1", "db.t.day@glue:eu-west-1"]
    );
}

#[test]
fn a_dbt_model_is_not_its_own_source() {
    let sql = r#"with m as (select * from "d"."s"."o") select m.a from m"#;
    let event = done("1", &[dataset(PG, "d.s.o", json!({}))], &[dataset(PG, "d.r.m", lineage("a=m.a"))]);
    assert_eq!(summary_after([by("DBT", sql, event)]), "s.o > r.m; r.m s.o");
}

#[test]
fn dbts_names_keep_the_case_that_the_warehouse_gives_them() {
    let model = |namespace, name, materialized: &str| {
        [dataset(namespace, name, json!({ "dbt_model": { "config": { "materialized": materialized } } }))]
    };
    let in_dialect = |dialect: &str, sql, event| {
        let mut event = by("DBT", sql, event);
        event["job"]["facets"]["sql"]["dialect"] = dialect.into();
        event
    };
    let events = [
        in_dialect(
            "bigquery",
            "with e as (select * from `p`.`Raw`.`Orders`) select i.sku from e x, x.payload.items i",
            done("1", &model("bigquery", "p.an.e", "ephemeral"), &model("bigquery", "p.an.m", "table")),
        ),
        in_dialect("trino", r#"select 1 as "OrderId""#, done("2", &[], &model("trino://t", "ice.s.m", "table"))),
    ];
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), events);
    assert_eq!(catalog.flows("Process"), [" > ice.s.m@t", "p.Raw.Orders@bigquery > p.an.m@bigquery"]);
    assert_eq!(catalog.names("rdbms_column"), ["ice.s.m.orderid@t", "p.an.m.sku@bigquery"]);
}
