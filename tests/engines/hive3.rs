//! Our Hive hook beside Atlas's own, inside one Hive 3 on HDFS; and the import of a metastore.

use std::collections::BTreeMap;

use atlas_server::Server;

use super::hive::{assert_flows, assert_race_did_no_harm};
use crate::support::catalog::Catalog;
use crate::support::histories::differences;
use crate::support::hive3::{hive3, metastore_with};
use crate::support::java::stdout_of;
use crate::support::jvm::{jars, with_drop_in};
use crate::support::languages::jar;
use crate::support::site::{Output, Site};
use crate::support::{assert_contains, free_port};

const OURS: &str = "io.atlashook.HiveServerHook";
const STOCK: &str = "org.apache.atlas.hive.hook.HiveHook";

/// Both hooks write to the site's spool, the stock one through the drop-in and with the source `stock`. Hive is then killed.
pub fn run_both_hooks(site: Site) -> Site {
    let site = with_drop_in(site).with("atlas.hook.spool.pause.before.send.sec", 0).with("atlas.hook.source", "stock");
    let addresses = ["namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address"];
    let hdfs = addresses.map(|name| format!("dfs.{name}=127.0.0.1:{}", free_port())).join(" ");
    let settings = format!(
        "javax.jdo.option.ConnectionURL=jdbc:derby:memory:hive;create=true fs.defaultFS=hdfs://127.0.0.1:{} {hdfs} dfs.replication=1
        hive.txn.manager=org.apache.hadoop.hive.ql.lockmgr.DbTxnManager hive.support.concurrency=true hive.exec.dynamic.partition.mode=nonstrict
        hive.exec.pre.hooks=RunHive$Meanwhile hive.exec.post.hooks={STOCK},{OURS} hive.exec.driver.run.hooks={OURS}",
        free_port()
    );
    let mut jvm = hive3(&site, jar("atlas-hook-hive"), &settings);
    ["hdfs", "datanode", "static"]
        .iter()
        .for_each(|it| std::fs::create_dir_all(site.path(&format!("webapps/{it}/WEB-INF"))).unwrap());
    jvm.add_drop_in();
    jvm.add_plugin("hive", jars("bridges"));
    jvm.compile(&["hive/RunHive.java", "hive3/EmbeddedHive.java", "hive3/HiveHook.java"]);
    site.write("rows", "1\u{1}1\u{1}2.5\n");
    let columns = (0..200).map(|number| format!("c{number} int")).collect::<Vec<_>>().join(", ");
    let race = include_str!("race.sql").replace("$HOOKS", OURS);
    let lineage = format!(
        "SET hive.exec.post.hooks={OURS},org.apache.hadoop.hive.ql.hooks.LineageLogger\nINSERT INTO race.dst SELECT ssn FROM race.grown"
    );
    let shop = include_str!("shop3.sql").replace("$COLUMNS", &columns);
    jvm.run_statements(&format!("{shop}SET hive.exec.post.hooks={OURS}\n{race}{lineage}"));
    let log = site.read("hive.log");
    assert!(!log.contains("not reported to Atlas"), "{log}");
    assert_eq!(
        ["the drop-in is installed", "add org.apache.hadoop.hive.ql.hooks.LineageLogger"]
            .map(|it| log.matches(it).count()),
        [1, 1]
    );
    site
}

#[test]
#[ignore = "needs Hive"]
fn in_hive_3_our_hook_gives_the_catalog_that_the_stock_hook_does_in_no_more_bytes() {
    let site = run_both_hooks(Site::new());
    let [(ours, our_server), (stock, stock_server)] = ["hive_server2", "stock"].map(|source| {
        let (events, server) =
            (site.run(&format!("spool cat --source {source}")).exits(0).stdout, Server::start().unwrap());
        Site::of(&server).pipe("emit --wait 120", &events).exits(0);
        (events, server)
    });
    let shop = |server: &Server| {
        let catalog = Catalog::of(server);
        let names = [
            "hive_db",
            "hive_table",
            "hive_column",
            "hive_storagedesc",
            "hive_process",
            "hive_column_lineage",
            "hdfs_path",
        ];
        let names =
            names.iter().flat_map(|kind| catalog.names(kind).into_iter().map(move |name| format!("{kind} {name}")));
        let flows = ["hive_process", "hive_column_lineage"].into_iter().flat_map(|kind| catalog.flows(kind));
        let port = regex::Regex::new(r":\d{5}/").unwrap();
        names
            .chain(flows)
            .filter(|line| !line.contains("race") && !line.contains("wide.c") && !line.contains("wider.c"))
            .map(|line| port.replace_all(&line, "/").into())
            .collect::<Vec<String>>()
    };
    let our_shop = shop(&our_server);
    for line in [
        "shop.revenue > hdfs://127.0.0.1/out",
        "hive_table shop.kept",
        "shop.customers.name > shop.names.name",
        "shop.customers.id > shop.names.id",
    ] {
        assert!(our_shop.contains(&line.into()), "{line} is not in {our_shop:#?}");
    }
    // Each of these is in the manual: a materialized view, a database's folder, a local file, a folder without its file
    // system, and the scratch folder and the column lineage of an altered view.
    let known = regex::Regex::new(
        r"shop\.kept|shop\.db$|/rows| > shop\.orders$|/out$|-mr-10000|^shop\.customers > shop\.names$|shop\.names[.:]id$",
    )
    .unwrap();
    let mut different = differences(&our_shop, &shop(&stock_server));
    different.retain(|line, _| !known.is_match(line));
    assert_eq!(different, BTreeMap::new());

    let repeated = |events: &str| events.lines().rfind(|line| line.contains("shop.wider")).unwrap().len();
    assert!(repeated(&ours) * 2 <= repeated(&stock) * 3, "{} and {} bytes", repeated(&ours), repeated(&stock));
    assert!(ours.contains(r#""name":"CREATE DATABASE shop"#));
    let catalog = Catalog::of(&our_server);
    assert_race_did_no_harm(&catalog);
    assert!(catalog.flows("hive_column_lineage").contains(&"race.grown.ssn > race.dst.name".into()));
}

#[test]
#[ignore = "needs Hive"]
fn repeated_imports_take_every_table_that_can_be_read() {
    let server = Server::start().unwrap();
    let site = Site::sending_to(server.brokers()).with("atlas.hook.compact", true);
    let jvm = metastore_with(&site, jar("atlas-hook-hive"));
    stdout_of(&mut jvm.command("FillMetastore sales 12"));
    let import = |arguments: &str| Output::of(&mut jvm.command(&format!("io.atlashook.HiveImport {arguments}")), b"");
    assert_contains(import("sales.t1*").exits(0).stdout, &["1 databases and 3 tables", "All are delivered"]);
    assert_eq!(Catalog::of(&server).names("hive_table"), ["sales.t1", "sales.t10", "sales.t11"]);
    let all = import("* absent").exits(1);
    assert_contains(all.stderr, &["Left out broken.t: ", "Left out absent: nothing matches it"]);
    let catalog = Catalog::of(&server);
    assert_eq!(
        ["hive_db", "hive_table", "hive_column", "hive_process"].map(|kind| catalog.names(kind).len()),
        [3, 12, 120, 0]
    );
    assert_contains(import("--delete").exits(2).stderr, &["a login"]);

    let login = format!("-Datlas.rest.address={} -Datlas.rest.basic.auth.password=admin", server.url());
    let synced = Output::of(&mut jvm.command(&format!("{login} io.atlashook.HiveImport --delete")), b"").exits(1);
    assert_contains(
        synced.stdout,
        &["failed   hive_table broken.t@primary: ", "12 unchanged, 0 stale, 0 deleted, 1 failed"],
    );
}

#[test]
#[ignore = "needs Hive"]
fn in_hive_3_column_lineage_follows_each_change_of_a_table() {
    let server = Server::start().unwrap();
    let site = Site::of(&server).with("atlas.hook.hive.hs2.ignore.ddl.operations", true).with("atlas.hook.ship", false);
    let site = site.with("atlas.hook.spool.pause.before.send.sec", 0);
    let settings = format!(
        "javax.jdo.option.ConnectionURL=jdbc:derby:memory:hive;create=true hive.exec.pre.hooks=RunHive$Meanwhile
        hive.exec.post.hooks={OURS},org.apache.hadoop.hive.ql.hooks.LineageLogger
        hive.metastore.event.listeners=io.atlashook.HiveMetastoreHook"
    );
    let jvm = hive3(&site, jar("atlas-hook-hive"), &settings);
    jvm.compile(&["hive/RunHive.java", "hive3/EmbeddedHive.java"]);
    jvm.run_statements(include_str!("flows.sql"));
    site.drain();
    assert_flows(&Catalog::of(&server));
}
