//! A run's events may be sparse, repeated, reordered or missing.

use atlas_server::Server;
use serde_json::json;

use crate::support::catalog::Catalog;
use crate::support::openlineage::{batch, dataset, emit_each, event, made_from, site_of, table};

#[test]
fn sparse_repeated_reordered_or_missing_events_give_the_same_catalog() {
    let output = [dataset("hive://metastore:9083", "db.out", made_from("n", "hive://metastore:9083", "db.a", "id"))];
    let input = [dataset(
        "hive://metastore:9083",
        "db.a",
        json!({ "schema": { "fields": [{ "name": "id", "type": "int" }] } }),
    )];
    for shape in [batch, std::convert::identity] {
        let [start, sparse, whole] =
            [("START", &input[..], &[][..]), ("COMPLETE", &[], &output), ("COMPLETE", &input, &output)]
                .map(|(state, inputs, outputs)| shape(event(state, "1", "app.insert", inputs, outputs)));
        let bare = shape(event("COMPLETE", "1", "app.insert", &[table("db.a")], &[table("db.out")]));
        let [full_start, empty] =
            [event("START", "1", "app.insert", &input, &output), event("COMPLETE", "1", "app.insert", &[], &[])]
                .map(shape);
        for events in [
            &[&start, &sparse][..],
            &[&start, &start, &sparse, &start],
            &[&whole],
            &[&whole, &start, &sparse],
            &[&sparse, &start],
            &[&full_start, &empty],
            &[&empty, &full_start],
            &[&bare, &full_start],
        ] {
            let server = Server::start().unwrap();
            emit_each(&site_of(&server), events);
            let catalog = Catalog::of(&server);
            assert_eq!(
                [catalog.flows("hive_process"), catalog.flows("hive_column_lineage")],
                [["db.a > db.out"], ["db.a.id > db.out.n"]]
            );
            assert_eq!(catalog.linked(&catalog.entity("hive_table", "db.a"), "columns"), ["db.a.id"]);
        }
    }
}

#[test]
fn a_nested_failed_or_late_run_leaves_no_false_entity() {
    let (server, inputs) = (Server::start().unwrap(), [table("db.a")]);
    let named = |name: &str, change: &str| {
        let link =
            json!({ "identifiers": [{ "namespace": "file:/w", "name": format!("db.{name}"), "type": "TABLE" }] });
        [dataset(
            "file",
            &format!("/own/{name}"),
            json!({ "symlinks": link, "lifecycleStateChange": { "lifecycleStateChange": change } }),
        )]
    };
    let events = [
        // The outer run's START is missing, so nothing says yet whose path this is.
        event("COMPLETE", "inner", "app.insert", &inputs, &[dataset("file", "/own/made", json!({}))]),
        event("COMPLETE", "outer", "app.create", &inputs, &named("made", "CREATE")),
        event("START", "failed", "app.create", &inputs, &named("never", "CREATE")),
        event("FAIL", "failed", "app.create", &inputs, &named("never", "CREATE")),
        event("COMPLETE", "brief", "app.create", &[], &named("brief", "CREATE")),
        event("START", "slow", "app.insert", &[table("db.brief")], &named("made", "")),
        event("COMPLETE", "drop", "app.drop", &[], &named("brief", "DROP")),
        event("COMPLETE", "slow", "app.insert", &[], &[]),
        event("START", "brief", "app.create", &[], &named("brief", "CREATE")),
    ];
    emit_each(&site_of(&server), &events.map(batch).each_ref());
    let catalog = Catalog::of(&server);
    assert_eq!(
        [catalog.names("hive_table"), catalog.flows("hive_process")],
        [vec!["db.a", "db.made"], vec!["db.a > db.made"]]
    );
    assert_eq!([catalog.names("hdfs_path"), catalog.names("Process")], [[""; 0]; 2]);
}
