//! What goes through Kafka is applied by a real Atlas.

use atlas_hook::build::{self, Job, Path};
use atlas_model::ObjectId;
use serde_json::Value;

use crate::support::atlas::Atlas;
use crate::support::builders::{MADE, every_builder};
use crate::support::events::noise;
use crate::support::hive::{self, Table};
use crate::support::kafka::{TOPIC, Topic};
use crate::support::site::Site;
use crate::support::wait_for;

#[test]
#[ignore = "needs ../shared"]
fn a_stock_atlas_that_starts_late_applies_all_that_is_sent() {
    let mut atlas = Atlas::stopped();
    assert_backlog_is_applied_after_the_start(&mut atlas);
    assert_every_builder_is_applied(&atlas);
}

/// It starts the server.
fn assert_backlog_is_applied_after_the_start(atlas: &mut Atlas) {
    let site = Site::sending_to(&atlas.brokers).with("atlas.notification.message.max.length.bytes", 10_000);
    let (wide, split) = (Table::new("wide", 60), Table { comment: noise(25_000), ..Table::new("split", 3) });
    let events = hive::history(2).chain([wide.create(), split.create()]);
    site.pipe("emit --wait 1", events.map(|event| format!("{event}\n")).collect::<String>()).exits(75);
    let _daemon = site.spawn("daemon");
    atlas.start();

    let last = wait_for("the last table", || atlas.entity("hive_table", "sales.split@primary"));
    assert!(last["entity"]["attributes"]["comment"] == split.comment);
    let topic = Topic::read(&atlas.brokers, TOPIC);
    let compressed = topic.envelopes().filter(|envelope| envelope["msgCompressionKind"] == "GZIP");
    let parts: Vec<_> = compressed.map(|envelope| envelope["msgSplitCount"].as_u64().unwrap()).collect();
    assert!(parts.contains(&1) && parts.iter().any(|count| *count > 1), "{parts:?}");

    let names = |entities: &Value, type_name: &str| {
        let of_type = entities.as_object().unwrap().values().filter(|entity| entity["typeName"] == type_name);
        let mut names: Vec<_> =
            of_type.map(|it| it["attributes"]["qualifiedName"].as_str().unwrap().to_owned()).collect();
        names.sort();
        names
    };
    for table in [wide, split, Table::new("orders_0", 8), Table::new("revenue_0", 4), Table::new("revenue_1", 4)] {
        let found = atlas.entity("hive_table", &format!("sales.{}@primary", table.name)).unwrap();
        let mut columns: Vec<_> =
            table.columns.iter().map(|(it, _)| format!("sales.{}.{it}@primary", table.name)).collect();
        columns.sort();
        assert_eq!(names(&found["referredEntities"], "hive_column"), columns);
        assert!(found["entity"]["attributes"]["comment"] == table.comment);
    }
    for gone in ["sales.staged_0@primary", "sales.scratch_1@primary"] {
        assert_eq!(atlas.entity("hive_table", gone), None);
    }
    for (type_name, from, to) in [
        ("hive_table", "sales.orders_1@primary", "sales.revenue_1@primary"),
        ("hive_column", "sales.orders_1.total@primary", "sales.revenue_1.total@primary"),
    ] {
        let guid = atlas.entity(type_name, to).unwrap()["entity"]["guid"].as_str().unwrap().to_owned();
        let lineage = atlas.get(&format!("v2/lineage/{guid}?direction=INPUT")).unwrap();
        assert_eq!(names(&lineage["guidEntityMap"], type_name), [from, to]);
        assert_eq!(lineage["relations"].as_array().unwrap().len(), 2);
    }
    assert_eq!(atlas.failures(), [""; 0]);
}

/// The builders use no table of the backlog.
fn assert_every_builder_is_applied(atlas: &Atlas) {
    let (site, client) = (Site::sending_to(&atlas.brokers), atlas.client());
    let hook = site.hook();
    hook.emit_all(every_builder()).unwrap();
    (0..100).for_each(|_| hook.emit(Job::new("often").with_outputs([Path::new("hdfs://nn/often")])).unwrap());
    hook.emit(build::hive::Database::new("last")).unwrap();
    wait_for("the last event", || atlas.entity("hive_db", "last@primary"));
    assert_eq!(atlas.failures(), [""; 0]);
    for (type_name, name) in MADE {
        client.entity(&ObjectId::new(type_name, name)).wait().unwrap();
    }
    assert_eq!(atlas.entity("hive_table", "sales.gone@primary"), None);
    let path = atlas.entity("hdfs_path", "hdfs://nn/often@primary").unwrap();
    assert_eq!(path["entity"]["relationshipAttributes"]["outputFromProcesses"].as_array().unwrap().len(), 1);
}
