//! The Hive hooks, inside Apache Hive.

use atlas_server::Server;

use crate::support::catalog::Catalog;
use crate::support::jvm::{Jvm, jars};
use crate::support::kafka::Kafka;
use crate::support::languages::jar;
use crate::support::site::Site;

pub const SERVER_HOOK: &str =
    "hive.exec.post.hooks=io.atlashook.HiveServerHook hive.exec.driver.run.hooks=io.atlashook.HiveServerHook";
const METASTORE_HOOK: &str = "hive.metastore.event.listeners=io.atlashook.HiveMetastoreHook";
const EMBEDDED: &str = "javax.jdo.option.ConnectionURL=jdbc:derby:memory:hive;create=true datanucleus.schema.autoCreateAll=true
    hive.metastore.schema.verification=false hive.execution.engine=tez tez.local.mode=true tez.local.mode.without.network=true
    tez.ignore.lib.uris=true tez.runtime.optimize.local.fetch=true hive.lineage.statement.filter=ALL
    hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager hive.support.concurrency=true hive.stats.column.autogather=false
    hive.metastore.warehouse.dir=$DIR/managed hive.metastore.warehouse.external.dir=$DIR/external hive.exec.scratchdir=$DIR/scratch
    hive.exec.local.scratchdir=$DIR/local hive.downloaded.resources.dir=$DIR/resources hive.user.install.directory=$DIR/user
    hive.querylog.location=$DIR/logs hadoop.tmp.dir=$DIR/tmp hive.auto.convert.join=false hive.exec.pre.hooks=RunHive$Meanwhile";

pub fn site(brokers: &str) -> Site {
    Site::sending_to(brokers)
        .with("atlas.hook.spool.pause.before.send.sec", 0)
        .with("atlas.hook.hive.hive_table.ignore.pattern", r"shop\.ignored.*")
        .with("atlas.hook.hive.hive_table.prune.pattern", r"shop\.pruned.*")
}

fn run(site: &Site, hooks: &str, statements: &str) {
    let jars = jars("hive").into_iter().filter(|jar| !jar.to_str().unwrap().contains("slf4j-reload4j"));
    let jvm = Jvm::new(site, [jar("atlas-hook-hive")].into_iter().chain(jars), false);
    jvm.write_hive_site(&format!("{EMBEDDED} {hooks}"));
    site.write("rows", "1\u{1}1\u{1}2.5\n");
    jvm.compile(&["hive/RunHive.java", "hive/EmbeddedHive.java"]);
    jvm.run_statements(statements);
}

pub fn run_shop(site: &Site, hooks: &str) {
    let hooks = format!("{SERVER_HOOK} {hooks}");
    run(site, &hooks, include_str!("shop.sql"));
    let log = site.read("hive.log");
    assert!(!log.contains("not reported to Atlas"), "{log}");
    assert_eq!(log.matches("set hive.lineage.statement.filter=ALL").count(), 1);
}

#[track_caller]
pub fn assert_shop(catalog: &Catalog, site: &Site) {
    let here = |flows: Vec<String>| {
        flows.into_iter().map(|it| it.replace(&site.dir().to_str().unwrap().to_lowercase(), "")).collect::<Vec<_>>()
    };
    let tables = ["accounts", "copies", "customers", "imported", "names", "orders", "pruned_one", "revenue"];
    assert_eq!(catalog.names("hive_table"), tables.map(|it| format!("shop.{it}")));
    assert_eq!(catalog.entity("hive_db", "shop")["attributes"]["parameters"]["team"], "sales");
    assert!(!catalog.names("hive_db").contains(&"old".into()));
    let columns = |table, attribute| {
        catalog.linked(&catalog.entity("hive_table", table), attribute).join(" ").replace(&format!("{table}."), "")
    };
    assert_eq!(
        [
            columns("shop.revenue", "columns"),
            columns("shop.orders", "partitionKeys"),
            columns("shop.pruned_one", "columns")
        ],
        ["n note total who", "day", ""]
    );
    assert_eq!(catalog.entity("hive_table", "shop.customers")["attributes"]["comment"], "who buys");
    assert_eq!(catalog.entity("hive_column", "shop.customers.id")["attributes"]["comment"], "key");
    assert_eq!(
        here(catalog.flows("hive_process")),
        [
            "file:/exported > shop.imported",
            "file:/orders > shop.orders",
            "file:/rows > shop.orders",
            "shop.accounts > shop.accounts",
            "shop.accounts > shop.accounts",
            "shop.copies > file:/exported",
            "shop.customers > shop.accounts",
            "shop.customers > shop.names",
            "shop.customers shop.orders > shop.revenue",
            "shop.names > shop.copies",
            "shop.revenue > shop.copies",
        ]
    );
    assert_eq!(
        catalog.flows("hive_column_lineage"),
        [
            "shop.accounts.name > shop.accounts.shout",
            "shop.customers.id > shop.accounts.id",
            "shop.customers.name > shop.accounts.name",
            "shop.customers.name > shop.copies.name",
            "shop.customers.name > shop.names.name",
            "shop.customers.name > shop.revenue.who",
            "shop.orders.total > shop.revenue.total",
        ]
    );
    // The names of Atlas's own hook. The table behind the view counts for them too.
    let (processes, insert) = (catalog.names("hive_process"), "QUERY:shop.customers:shop.names->:INSERT:shop.copies");
    for name in [
        insert,
        "shop.staged",
        "shop.orders",
        "QUERY:shop.accounts->:UPDATE:shop.accounts",
        "QUERY:shop.accounts->:DELETE:shop.accounts",
    ] {
        assert!(processes.contains(&name.into()), "{name} is not in {processes:#?}");
    }
    assert_eq!(catalog.names("hive_process_execution").iter().filter(|it| *it == insert).count(), 2);
    assert_eq!(catalog.linked(&catalog.entity("hive_table", "shop.revenue"), "ddlQueries").len(), 4);
    assert_eq!(catalog.linked(&catalog.entity("hive_db", "shop"), "ddlQueries").len(), 2);
}

#[test]
#[ignore = "needs Hive"]
fn what_hive_did_with_kafka_down_is_in_the_catalog_after_a_kill() {
    let mut kafka = Kafka::with_topic();
    kafka.create_topic("ATLAS_ENTITIES", 1, &[]);
    kafka.kill();
    let site = site(&kafka.address);
    run_shop(&site, "");
    kafka.start();
    site.drain();
    assert_shop(&Catalog::of(&Server::builder().kafka(&kafka.address).start().unwrap()), &site);
}

/// After `race.sql`.
#[track_caller]
pub fn assert_race_did_no_harm(catalog: &Catalog) {
    let tables: Vec<_> = catalog.names("hive_table").into_iter().filter(|name| name.starts_with("race.")).collect();
    assert_eq!(tables, ["race.dst", "race.grown", "race.seen", "race.unseen"]);
    let into_view: Vec<_> = catalog.flows("hive_process").into_iter().filter(|it| it.ends_with("race.seen")).collect();
    assert_eq!(into_view, ["race.dst > race.seen"]);
    for table in ["race.grown", "race.unseen"] {
        let columns = catalog.linked(&catalog.entity("hive_table", table), "columns");
        assert_eq!(columns, ["name", "ssn"].map(|column| format!("{table}.{column}")));
        assert_eq!(catalog.entity("hive_column", &columns[1])["attributes"]["type"], "string");
    }
    assert!(!catalog.names("hive_column").iter().any(|name| name.starts_with("race.dropped")));
}

#[test]
#[ignore = "needs Hive"]
fn a_raced_or_skipped_statement_undoes_nothing_in_the_catalog() {
    let server = Server::start().unwrap();
    let site = site(server.brokers());
    let race = include_str!("race.sql").replace("$HOOKS", "io.atlashook.HiveServerHook");
    // Hive 3 fails this one.
    run(&site, SERVER_HOOK, &(race + "CREATE VIEW IF NOT EXISTS race.seen AS SELECT name FROM race.grown"));
    site.drain();
    assert_race_did_no_harm(&Catalog::of(&server));
}

#[test]
#[ignore = "needs Hive"]
fn both_hooks_together_give_the_same_catalog() {
    let server = Server::start().unwrap();
    let site = site(&server.settings()[0].1).with("atlas.hook.hive.hs2.ignore.ddl.operations", true);
    run_shop(&site, METASTORE_HOOK);
    site.drain();
    assert_shop(&Catalog::of(&server), &site);
}

const CREATES_AND_AN_INSERT: &str =
    "CREATE TABLE t (id int)\nINSERT INTO t VALUES (1)\n!CREATE TABLE t (id int)\nCREATE TEMPORARY TABLE u (id int)";

#[test]
#[ignore = "needs Hive"]
fn the_listener_is_quiet_about_inserts() {
    let avro =
        "CREATE TABLE a (id int) TBLPROPERTIES ('avro.schema.url' = '/a')\nALTER TABLE a SET TBLPROPERTIES ('k' = 'v')";
    let site = Site::new().with("atlas.hook.hive.skip.temp.tables", false);
    let server_off = "SET hive.exec.post.hooks=";
    run(&site, &format!("{SERVER_HOOK} {METASTORE_HOOK}"), &format!("{CREATES_AND_AN_INSERT}\n{server_off}\n{avro}"));
    let envelopes = site.run("spool cat").json_lines();
    let sources: Vec<_> =
        envelopes.iter().map(|it| it["source"]["source"].as_str().or(it["source"].as_str()).unwrap()).collect();
    assert_eq!(sources, ["hive_metastore", "hive_server2", "hive_server2", "hive_metastore", "hive_metastore"]);
    // The metastore's copy of an Avro table's columns may be out of date.
    assert_eq!([3, 4].map(|at| envelopes[at].to_string().contains(r#""columns""#)), [true, false]);
    assert!(envelopes[2].to_string().contains("default.u_temp-"));
}

#[test]
#[ignore = "needs Hive"]
fn no_failure_of_ours_fails_a_statement() {
    let broken = Site::new().with("atlas.hook.spool.dir", "/dev/null/spool");
    run(&broken, &format!("{SERVER_HOOK} {METASTORE_HOOK}"), CREATES_AND_AN_INSERT);
    assert!(broken.read("hive.log").contains("not reported to Atlas"));
}

#[test]
#[ignore = "needs Hive"]
fn the_listener_renames_an_avro_table_with_the_columns_of_its_schema() {
    let server = Server::start().unwrap();
    // A shipper that is killed with Hive could leave a rename to be repeated, which Atlas counts as a failure.
    let site = site(&server.settings()[0].1).with("atlas.hook.ship", false);
    let schema = |names: &[&str]| {
        let fields: Vec<_> = names.iter().map(|name| serde_json::json!({ "name": name, "type": "int" })).collect();
        serde_json::json!({ "type": "record", "name": "r", "fields": fields }).to_string()
    };
    site.write("old.avsc", schema(&["id"]));
    site.write("new.avsc", schema(&["id", "added"]));
    let url = |name| {
        format!(
            "TBLPROPERTIES ('avro.schema.url' = 'file://{}', 'fs.s3a.secret.key' = 'hunter2')",
            site.path(name).display()
        )
    };
    let statements = [
        format!("CREATE EXTERNAL TABLE a STORED AS AVRO {}", url("old.avsc")),
        format!("ALTER TABLE a SET {}", url("new.avsc")),
        "SET hive.exec.post.hooks=".into(),
        "ALTER TABLE a RENAME TO b".into(),
    ];
    run(&site, &format!("{SERVER_HOOK} {METASTORE_HOOK}"), &statements.join("\n"));
    assert!(!site.run("spool cat").stdout.contains("hunter2"));
    site.drain();
    assert_eq!(Catalog::of(&server).names("hive_column"), ["default.b.added", "default.b.id"]);
}

/// After `flows.sql`, with both hooks. A column that has kept its links has kept its tags.
#[track_caller]
pub fn assert_flows(catalog: &Catalog) {
    let short = |lines: Vec<String>| lines.into_iter().map(|it| it.replace("flow.", "")).collect::<Vec<_>>();
    assert_eq!(
        short(catalog.edges("hive_column")),
        [
            "settled.m > raced.c",
            "src.city > altered.d",
            "src.city > appended.c",
            "src.city > blanked.d",
            "src.city > changed.first_now",
            "src.city > replaced.d",
            "src.city > swapped.b",
            "src.ssn > appended.c",
            "src.ssn > changed.retyped",
            "src.ssn > through.c",
            "staged.c > exchanged.c",
            "staged.p > exchanged.p",
        ]
    );
    let flows = short(catalog.flows("hive_process"));
    for flow in ["src > through", "staged > exchanged", "settled > raced", "src > replaced", "src > altered"] {
        assert_eq!(flows.iter().filter(|it| *it == flow).count(), 1, "{flow} in {flows:#?}");
    }
    let tables = catalog.names("hive_table");
    assert!(!tables.iter().any(|name| name.contains("_temp-") || name.contains("mov")), "{tables:?}");
}

#[test]
#[ignore = "needs Hive"]
fn column_lineage_follows_each_change_of_a_table() {
    let server = Server::start().unwrap();
    let site =
        site(server.brokers()).with("atlas.hook.hive.hs2.ignore.ddl.operations", true).with("atlas.hook.ship", false);
    run(&site, &format!("{SERVER_HOOK} {METASTORE_HOOK}"), include_str!("flows.sql"));
    site.drain();
    assert_flows(&Catalog::of(&server));
}
