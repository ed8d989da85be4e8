//! Every builder with every field. The programs in `tests/hosts` say the same in their languages.

use atlas_hook::build::{
    Column, Description, Item, Job, Path, Reference, falcon, hbase, hive, kafka, rdbms, sqoop, storm,
};

pub fn every_builder() -> Vec<Description> {
    let time_ms = 1_600_000_000_000;
    let orders = hive::Table::new("sales.orders")
        .with_columns([Column::new("id", "bigint").with_comment("key")])
        .with_partition_keys([("day", "date")])
        .with_comment("all")
        .with_owner("etl")
        .with_location("hdfs://nn/orders")
        .with_created_ms(time_ms);
    let view = hive::Table::new("sales.v").with_columns([("id", "bigint")]).with_view_text("select 1");
    let old = hive::Table::new("sales.old").with_columns([("a", "int")]);
    let topic = kafka::Topic::new("clicks").with_attribute("partitionCount", 3);
    let feed = falcon::Feed::new("f", "days(1)").with_storage([&orders]).with_cluster("c").with_colo("east");
    let lineage = hive::ColumnLineage::new("sales.v.id").with_inputs(["sales.orders.id"]).with_expression("id + 1");
    let query = hive::Query::new("INSERT").with_inputs([&orders]).with_outputs([&view]).with_columns([lineage]);
    let top = Job::new("top").with_inputs([&orders]).with_outputs([&view]).with_query("select");
    let copy = Job::new("copy").with_inputs(["gs://b/d", "abfss://c@a.dfs.core.windows.net/d"].map(Path::new));
    let copy = copy.with_inputs([Reference::new("hive_table", "sales.orders@primary")]);
    let nodes = [storm::Node::new("in", "In"), storm::Node::new("out", "Out").with_inputs(["in"])];
    let topology = storm::Topology::new("count").with_id("count-1").with_inputs([topic]).with_nodes(nodes);
    let process = falcon::Process::new("p", "days(1)").with_inputs([feed]).with_cluster("c").with_colo("east");
    vec![
        hive::Database::new("sales").with_location("s3a://lake/sales").into(),
        query.with_write_type("UPDATE").with_id("q1").with_user("ann").with_started_ms(time_ms).into(),
        top.with_columns([("sales.v.id", ["sales.orders.id"])]).into(),
        copy.with_outputs([Path::new("ofs://om/v/b/k")]).with_outputs([Item::new("DataSet", "report")]).into(),
        rdbms::Table::new("postgresql://db1/shop", "public.t")
            .with_columns([("id", "int")])
            .with_comment("rows")
            .into(),
        hbase::Table::new("ns:t").with_families(["cf"]).into(),
        sqoop::Transfer::new("import", "jdbc:mysql://db1/shop", "sales.orders").with_table("t").into(),
        sqoop::Transfer::new("export", "jdbc:mysql://db1/shop", "sales.orders").with_query("select 1").into(),
        topology.with_outputs([Path::new("hdfs://nn/counts")]).into(),
        process.with_outputs([falcon::Feed::new("g", "days(1)")]).into(),
        (&old).into(),
        old.rename_column("a", "b"),
        hive::Table::new("sales.old").with_columns([("b", "int")]).rename("new"),
        hive::Table::new("sales.gone").into(),
        hive::Table::new("sales.gone").drop(),
    ]
}

/// Some of what they leave in a catalog, by type and qualified name.
pub const MADE: [(&str, &str); 14] = [
    ("aws_s3_v2_directory", "s3a://lake/sales/@primary"),
    ("hive_column", "sales.orders.day@primary"),
    ("hive_column_lineage", "top@primary:id"),
    ("gcp_storage_virtual_directory", "gs://b/d/@primary"),
    ("adls_gen2_directory", "abfss://c@a/d@primary"),
    ("ozone_key", "ofs://om/v/b/k@primary"),
    ("DataSet", "report@primary"),
    ("rdbms_column", "shop.public.t.id@db1:5432"),
    ("hbase_column_family", "ns:t.cf@primary"),
    ("sqoop_dbdatastore", "mysql --url jdbc:mysql://db1/shop --table t"),
    ("kafka_topic", "clicks@primary"),
    ("storm_topology", "count"),
    ("falcon_process", "p@c"),
    ("hive_column", "sales.new.b@primary"),
];
