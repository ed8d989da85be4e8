//! What a real Spark job sent.

use atlas_server::Server;

use crate::support::catalog::Catalog;
use crate::support::openlineage::ALIASES;
use crate::support::shared;
use crate::support::site::Site;

pub const WAREHOUSE: &str = "file:/data/warehouse=hive://";

pub fn recording() -> String {
    std::fs::read_to_string(shared("samples/openlineage/spark-shop.jsonl")).unwrap()
}

#[track_caller]
pub fn assert_recorded_job(catalog: &Catalog, db: &str) {
    let own = |lines: Vec<String>| {
        lines.into_iter().filter(|it| it.contains(db)).map(|it| it.replace(db, "")).collect::<Vec<_>>()
    };
    assert_eq!(own(catalog.names("hive_table")), ["customers", "joined_df", "orders"]);
    assert_eq!(own(catalog.flows("hive_process")), [" > customers", " > orders", "customers orders > joined_df"]);
    assert_eq!(own(catalog.flows("Process")), ["joined2 > file:/data/export/joined"]);
    assert_eq!(
        own(catalog.flows("hive_column_lineage")),
        ["customers.id > joined_df.id", "customers.name > joined_df.uname", "orders.amount > joined_df.amount"]
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_recorded_spark_job_gives_its_stated_result_however_its_starts_arrive() {
    let text = recording();
    let (starts, others): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.contains(r#""START""#));
    let twice: Vec<_> = text.lines().flat_map(|line| [line, line]).collect();
    for lines in [text.lines().collect(), twice, others.clone(), [&others[..], &starts].concat()] {
        let server = Server::start().unwrap();
        Site::of(&server).with(ALIASES, WAREHOUSE).pipe("emit --wait 120", lines.join("\n")).exits(0);
        let catalog = Catalog::of(&server);
        assert_recorded_job(&catalog, "shop.");
        assert_eq!(catalog.names("hdfs_path"), ["file:/data/export/joined"]);
    }
}
