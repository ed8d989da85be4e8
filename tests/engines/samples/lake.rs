//! What real Spark, Trino and Flink sent about one lakehouse, and small inputs from public reports.

use std::collections::{BTreeMap, BTreeSet};

use atlas_server::Server;
use serde_json::Value;

use crate::support::catalog::Catalog;
use crate::support::openlineage::ALIASES;
use crate::support::shared;
use crate::support::site::Site;

const OWN_PLACES: &str = "hive://metastore.example:9083=hive://,file:/data/warehouse=hive://,\
    trino://trino.example:8080/iceberg=hive://,trino://trino.example:8080/delta=hive://,\
    trino://trino.example:8080/hive=hive://,trino://trino.example:8080/pg=postgres://pg.example:5432/crm";
const DATASET_TYPES: [&str; 6] =
    ["hive_table", "rdbms_table", "kafka_topic", "hdfs_path", "DataSet", "aws_s3_v2_directory"];
/// No event names these as an output.
const UNTOLD: [&str; 4] =
    ["jc.ref.countries", "crm.public.link_copy", "sales.customers > jc.ref.countries", "clicks > sales.clicks"];

/// All recordings, in the order of their times.
pub fn emit_lake(site: &Site) {
    let read = |name| std::fs::read_to_string(shared(&format!("samples/lake/{name}.jsonl"))).unwrap();
    let all = ["spark", "trino", "flink", "flink-detached"].map(read).join("\n");
    let mut lines: Vec<_> = all.lines().filter(|line| !line.is_empty()).collect();
    let time = |line: &&str| {
        serde_json::from_str::<Value>(line).unwrap()["eventTime"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    };
    lines.sort_by_cached_key(time);
    site.pipe(&format!("emit --wait 120 -D {ALIASES}={OWN_PLACES}"), lines.join("\n")).exits(0);
}

/// Our name, or that of `truth.md`, in a form that both share.
fn common_name(name: &str) -> String {
    let name = name.replace("@pg.example:5432", "").replace("fin.ledger@file:/data/prod", "prod.fin.ledger");
    match name.replace("topic:", "").replace("file:", "") {
        name if name.starts_with("/data/export/dump-") => "/data/export/dump".into(),
        name if name.ends_with("default_database.arch") => "/data/archive".into(),
        name => name,
    }
}

/// Each dataset with its columns, and the edges.
fn truth() -> (BTreeMap<String, BTreeSet<String>>, BTreeSet<String>) {
    let text = std::fs::read_to_string(shared("samples/lake/truth.md")).unwrap().replace('`', "");
    let (mut datasets, mut edges) = (BTreeMap::new(), BTreeSet::new());
    let items = |cell: &str| {
        cell.split(',').map(str::trim).filter(|it| !it.is_empty()).map(common_name).collect::<BTreeSet<_>>()
    };
    for row in text.lines().filter(|line| line.starts_with("| ") && !line.starts_with("| Dataset")) {
        let cells: Vec<_> = row.split('|').collect();
        let name = common_name(cells[1].trim());
        edges.extend(items(cells[3]).iter().map(|source| format!("{source} > {name}")));
        // A topic has no columns in Atlas.
        datasets.insert(name, if cells[1].contains("topic:") { BTreeSet::new() } else { items(cells[2]) });
    }
    datasets.retain(|name, _| !UNTOLD.contains(&name.as_str()));
    edges.retain(|edge| !UNTOLD.contains(&edge.as_str()));
    (datasets, edges)
}

#[track_caller]
pub fn assert_lake(catalog: &Catalog) {
    let (true_datasets, true_edges) = truth();
    let columns = ["hive_column", "rdbms_column"].map(|it| catalog.names(it)).concat();
    let mut datasets: BTreeMap<_, _> = datasets(catalog).into_iter().map(|name| (name, BTreeSet::new())).collect();
    for column in &columns {
        let (path, place) = column.split_at(column.find('@').unwrap_or(column.len()));
        let (table, name) = path.rsplit_once('.').unwrap();
        if let Some(known) = datasets.get_mut(&common_name(&format!("{table}{place}"))) {
            known.insert(name.to_owned());
        }
    }
    assert_eq!(datasets, true_datasets);
    let edges = DATASET_TYPES.iter().flat_map(|it| catalog.edges(it));
    let edges = edges.map(|edge| edge.split(" > ").map(common_name).collect::<Vec<_>>());
    let edges: BTreeSet<_> = edges.map(|ends| ends.join(" > ")).collect();
    assert_eq!(edges, true_edges);
    let column_edges = catalog.edges("hive_column");
    for edge in [
        "sales.customers.email > sales.optin.email",
        "sales.customers.email > sales.audience.email",
        "sales.clicks.email > sales.audience.email",
        "sales.orders.note > sales.evolve.remark",
        "sales.orders.note > mart.evolve.remark",
    ] {
        assert!(column_edges.contains(&edge.into()), "{edge}");
    }
}

fn datasets(catalog: &Catalog) -> BTreeSet<String> {
    DATASET_TYPES.iter().flat_map(|it| catalog.names(it)).map(|name| common_name(&name)).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn the_catalog_has_exactly_what_the_recordings_tell() {
    let server = Server::start().unwrap();
    emit_lake(&Site::of(&server));
    assert_lake(&Catalog::of(&server));
}

#[test]
#[ignore = "needs ../shared"]
fn each_report_gives_its_right_result() {
    let mut wrong = Vec::new();
    // Each with its edges, without their places, and its number of processes.
    for (name, expected, processes) in [
        ("reports/athena-location", "landing.crossings > tidy.trips", 1),
        ("reports/bigquery-temp", "", 0),
        ("reports/catalog-nickname", "birds.sightings > s3://owls/maps/, s3://owls/in/ > birds.sightings", 2),
        (
            "reports/cdc-short-name",
            "garden.public.seeds > garden.public.seeds, s3://garden/seeds/ > garden.public.seeds",
            2,
        ),
        ("reports/dbfs-path", "s3://toys/in/ > toys.stage, toys.stage > toys.stock", 3),
        ("reports/drop-on-input", "", 0),
        ("reports/kafka-clusters", "parcel_scans > parcel_scans", 1),
        ("reports/location-link", "post.letters > post.rounds, post.rounds > hdfs://nn:8020/maps/routes", 2),
        (
            "reports/mapped-tasks",
            "gym.docks.entries > gym.hq.entries, gym.east.entries > gym.hq.entries, gym.west.entries > gym.hq.entries",
            2,
        ),
        ("reports/merge-self", "abfss://lake > prep.cheeses", 1),
        ("reports/mssql-case", "florist.dbo.bouquets > florist.dbo.weekly, s3://florist/in/ > florist.dbo.bouquets", 2),
        ("reports/partition-read", "bikes.rides > bikes.busy, hdfs://nn:8020/drop/rides > bikes.rides", 3),
        (
            "reports/partition-write",
            "s3://snow-lake/depths/ > s3://snow-lake/warnings/, s3://snow-lake/sensors/ > s3://snow-lake/depths/",
            2,
        ),
        ("reports/redshift-host", "dw.raw.fares > dw.mart.takings, s3://taxis/fares/ > dw.raw.fares", 2),
        ("reports/shared-run-id", "library/raw_loans > library/loans, library/raw_payments > library/fines", 2),
        ("reports/snowflake-domain", "PRINT.RAW.POSTERS > PRINT.MART.RUNS, s3://press/orders/ > PRINT.RAW.POSTERS", 2),
        ("reports/snowflake-host", "WASH.RAW.LOADS > WASH.MART.DAILY, s3://laundry/loads/ > WASH.RAW.LOADS", 2),
        ("reports/staging-folder", "pool-4.raw.laps > pool-4.mart.best", 1),
        ("reports/stream-after-fail", "hotel.guests > hotel.hotel.guests, hotel.rooms > hotel.hotel.rooms", 2),
        ("reports/workspaces-merge", "s3://cinema/tickets/ > bronze.tickets", 1),
        ("faults/drop-without-catalog", "s3://b/in/ > sales.orders", 1),
        ("faults/trino-job-names", "d.a > d.b", 1),
        ("faults/failed-flink-job", "", 0),
    ] {
        let server = Server::start().unwrap();
        let site = Site::of(&server).with(ALIASES, "kafka://hq-broker:9092=kafka://hq");
        site.run(&format!("emit --wait 120 {}", shared(&format!("samples/{name}.jsonl")).display())).exits(0);
        let catalog = Catalog::of(&server);
        let without_places =
            |edge: String| edge.split(" > ").map(|end| end.split('@').next().unwrap()).collect::<Vec<_>>().join(" > ");
        let edges: BTreeSet<_> = DATASET_TYPES.iter().flat_map(|it| catalog.edges(it)).map(without_places).collect();
        let count = ["Process", "hive_process", "hive_column_lineage"].map(|it| catalog.names(it).len()).iter().sum();
        let found = (Vec::from_iter(edges).join(", "), count);
        if found != (expected.into(), processes) {
            wrong.push((name, found));
        }
    }
    assert_eq!(wrong, []);
}
