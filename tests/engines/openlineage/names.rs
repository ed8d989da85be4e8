//! Which entity a dataset or a job becomes.

use atlas_hook::build::{Job, hive, rdbms};
use atlas_server::Server;
use serde_json::{Value, json};

use crate::support::assert_contains;
use crate::support::catalog::Catalog;
use crate::support::openlineage::{
    ALIASES, OWN_PLACES, PG, at, catalog_after, changed, dataset, done, emit_each, event, made_from, schema, site_of,
    symlink, table,
};
use crate::support::reference::apply;
use crate::support::site::Site;

#[test]
fn each_engines_name_for_a_table_leads_to_one_unchanged_entity() {
    let server = Server::start().unwrap();
    apply(&server, [hive::Table::new("shop.orders").with_columns([("id", "bigint"), ("total", "double")])]);
    let site = Site::of(&server).with(ALIASES, format!("{OWN_PLACES}, trino://t:8080/lake=hive://, s3://=s3a://"));
    let link = json!({ "symlinks": { "identifiers": [{ "namespace": "hive://metastore:9083", "name": "Shop.Orders", "type": "TABLE" }] }, "schema": { "fields": [{ "name": "total" }, { "name": "id", "type": "long" }] } });
    let inputs = [
        table("shop.orders"),
        dataset("trino://t:8080", "hive.shop.orders", json!({})),
        dataset("trino://t:8080", "lake.shop.orders", json!({})),
        dataset("hdfs://nn", "/orders", link),
        dataset("s3://lake", "raw/day", json!({})),
        dataset("kafka://broker:9092", "clicks", json!({})),
        dataset("sftp://h", "f", json!({})),
    ];
    let output = [dataset("postgres://db1:5432", "shop.public.sums", made_from("n", "hdfs://nn", "/orders", "id"))];
    let runs = ["1", "2"].map(|run| event("COMPLETE", run, "sums", &inputs, &output));
    emit_each(&site, &[&runs[0], &runs[1], &event("COMPLETE", "3", "look", &[table("shop.unread")], &[])]);

    let catalog = Catalog::of(&server);
    assert_eq!(
        catalog.flows("Process"),
        [
            "clicks s3a://lake/raw/day/ sftp://h/f shop.orders > shop.public.sums@db1:5432",
            "shop.orders.id > shop.public.sums.n@db1:5432"
        ]
    );
    assert_eq!(
        [catalog.names("hive_table"), catalog.names("hive_column")],
        [vec!["shop.orders"], vec!["shop.orders.id", "shop.orders.total"]]
    );
    let attributes =
        ["id", "total"].map(|it| catalog.entity("hive_column", &format!("shop.orders.{it}"))["attributes"].take());
    assert_eq!(attributes.map(|it| format!("{} {}", it["type"], it["position"])), [r#""bigint" 0"#, r#""double" 1"#]);
    assert_eq!(site.status()["unknown_datasets"], 2);
}

#[test]
fn trinos_runs_on_the_same_datasets_share_a_process() {
    let server = Server::start().unwrap();
    let link = json!({ "symlinks": { "identifiers": [{ "namespace": "hive://metastore:9083", "name": "db.a", "type": "TABLE" }] }, "schema": { "fields": [{ "name": "" }] } });
    let events = [("1", "20260101_093000_00042_abcde", "DB.S.T"), ("2", "20260102_093000_00007_abcde", "db.s.t")].map(
        |(run, job, name)| {
            event(
                "COMPLETE",
                run,
                job,
                &[dataset("s3://b", "db.db/a", link.clone()), dataset("snowflake://org", name, json!({}))],
                &[dataset("s3://b", "exports", json!({}))],
            )
        },
    );
    emit_each(&site_of(&server), &events.each_ref());
    let catalog = Catalog::of(&server);
    assert_eq!(
        [catalog.flows("Process"), catalog.names("rdbms_table")],
        [["DB.S.T@org db.a > s3://b/exports/"], ["DB.S.T@org"]]
    );
}

#[test]
fn a_drop_deletes_no_table_of_another_place_or_a_later_time() {
    let linked = |namespace, name, path| dataset("s3://lake", path, symlink(namespace, name));
    let kept = [
        table("db.t"),
        linked("unity-catalog", "prod.db.t", "a"),
        linked("arn:aws:glue:eu-west-1:111", "table/db/t", "b"),
        dataset("trino://t:8080", "iceberg.db.t", json!({})),
        dataset("trino://t:8080", "hive.db.t", json!({})),
    ];
    let dropped = [
        dataset("hive://dev:9083", "db.t", json!({})),
        linked("unity-catalog", "dev.db.t", "c"),
        linked("arn:aws:glue:eu-west-1:222", "table/db/t", "d"),
        dataset("trino://t:8080", "delta.db.t", json!({})),
        dataset("trino://dev:8080", "hive.db.t", json!({})),
    ];
    let drop = |datasets: &[Value]| datasets.iter().map(|it| changed("DROP", it.clone())).collect::<Vec<_>>();
    let events = [
        at(5, done("0", &[], &[kept[0].clone(), kept[4].clone()])),
        at(5, done("1", &[], &[&kept[..], &dropped].concat())),
        at(7, done("2", &[], &drop(&dropped))),
        at(4, done("late drop", &[], &drop(&kept))),
        at(6, done("late write", &dropped[..1], &dropped[1..])),
    ];
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), events.clone());
    assert_eq!(catalog.names("hive_table"), ["db.t", "db.t@glue:eu-west-1:111"]);
    assert_eq!(catalog.names("rdbms_table"), ["iceberg.db.t@t:8080", "prod.db.t@unity-catalog"]);

    let server = Server::start().unwrap();
    let site = Site::of(&server).with(ALIASES, "arn:aws:glue:eu-west-1:111=hive://");
    assert_eq!(
        catalog_after(&server, site, events).names("hive_table"),
        ["db.t", "db.t@metastore:9083", "db.t@t:8080"]
    );
}

#[test]
fn a_table_whose_location_is_no_whole_uri_keeps_its_lineage() {
    let input = dataset("hdfs://n:8020", &"/d".repeat(200), symlink("hive://metastore:9083", "db.a"));
    let output = dataset("hdfs:o/n:8020", "/b", symlink("hive://metastore:9083", "db.b"));
    let server = Server::start().unwrap();
    let catalog = catalog_after(&server, site_of(&server), [done("1", &[input], &[changed("CREATE", output)])]);
    assert_eq!(catalog.names("hive_table"), ["db.a", "db.b"]);
    assert_eq!([catalog.flows("hive_process"), catalog.names("hdfs_path")].concat(), ["db.a > db.b"]);
}

#[test]
fn each_warehouses_columns_are_the_ones_that_the_builder_names() {
    let warehouses = [
        ("bigquery", "p.d.t", "p.d.t.n@bigquery"),
        ("clickhouse://ch:8123", "d.t", "d.t.n@ch:8123"),
        ("databricks://dbx", "c.s.t", "c.s.t.n@dbx"),
        ("duckdb:///data/Dev.duckdb", "dev.main.t", "dev.main.t.n@/data/Dev.duckdb"),
        ("fabric-warehouse://fab", "d.s.t", "d.s.t.n@fab"),
        ("postgres://pg", "d.s.t", "d.s.t.n@pg:5432"),
        ("snowflake://org-a", "d.s.t", "D.S.T.N@org-a"),
        ("spark://thrift:10000", "s.t", "s.t.n@thrift:10000"),
        ("azurekusto://k", "d/t", "d.t.n@k"),
    ];
    for mode in ["atlas.hook.ship", "atlas.hook.rest.entity.api.enabled"] {
        let (server, source) = (Server::start().unwrap(), [dataset("mysql://my", "d.src", schema("id:int"))]);
        let site = Site::of(&server).with(mode, true);
        let hook = site.hook();
        for (namespace, name, _) in warehouses {
            hook.emit(done(
                namespace,
                &source,
                &[dataset(namespace, name, made_from("n", "mysql://my", "d.src", "id"))],
            ))
            .unwrap();
            let job =
                Job::new(format!("own {namespace}")).with_inputs([rdbms::Table::new("jdbc:mysql://my/d", "d.src")]);
            hook.emit(job.with_outputs([rdbms::Table::new(namespace, name)]).with_columns([("t.n", ["src.id"])]))
                .unwrap();
        }
        let named = atlas_hook::build::Reference::new("rdbms_column", "e.s.u.c@pg:5432");
        hook.emit(Job::new("named").with_inputs([named]).with_outputs([rdbms::Table::new(PG, "d.s.t")])).unwrap();
        assert!(hook.flush(crate::support::PATIENCE));
        let catalog = Catalog::of(&server);
        let flows = catalog.flows("Process");
        for (.., column) in warehouses {
            assert_eq!(
                flows.iter().filter(|it| **it == format!("d.src.id@my:3306 > {column}")).count(),
                2,
                "{column}: {flows:#?}"
            );
        }
        // A stand-in's database is the first part of its name, and a schema is none.
        let on_pg = |type_name| catalog.names(type_name).into_iter().filter(|it| it.contains("pg")).collect::<Vec<_>>();
        assert_eq!(on_pg("rdbms_instance"), ["pg:5432"]);
        assert_eq!(on_pg("rdbms_db"), ["d@pg:5432", "e@pg:5432"][..1 + usize::from(mode.contains("api"))]);
    }
}

#[test]
fn hives_own_settings_tell_the_sites_metastore_from_other_places() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let property = |name, value| format!("<property><name>{name}</name>\n<value> {value} </value></property>");
    let own =
        property("hive.metastore.uris", "thrift://a,thrift://b:9083") + &property("hive.metastore.warehouse.dir", "/w");
    site.write("hive-site.xml", format!("\u{feff}<?xml version=\"1.0\"?>\r\n<configuration>{own}</configuration>"));
    site.write(
        "core-site.xml",
        format!("<configuration>{}</configuration>", property("fs.defaultFS", "hdfs://nn:8020/")),
    );
    let link = json!({ "symlinks": { "identifiers": [{ "namespace": "hdfs://nn:8020/w", "name": "db.c", "type": "TABLE" }] } });
    let outputs = [
        dataset("hive://dev:9083", "db.d", json!({})),
        dataset("hive://a:9083", "db.a", json!({})),
        dataset("hive://b", "db.b", json!({})),
        dataset("hdfs://nn:8020", "/w/db.db/c", link),
    ];
    let log = site.pipe("emit --wait 120", event("COMPLETE", "1", "j", &[], &outputs).to_string()).exits(0).stderr;
    assert_contains(log, &["add hive://dev:9083=hive:// to"]);
    assert_eq!(Catalog::of(&server).names("hive_table"), ["db.a", "db.b", "db.c", "db.d@dev:9083"]);
    assert_contains(site.run("doctor").stdout, &["hive://dev:9083=hive://"]);
    assert!(!site.with(ALIASES, "hive://dev:9083=hive://").run("doctor").stdout.contains("no alias"));
}
