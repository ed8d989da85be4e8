//! The spool under Atlas's own hooks.

use atlas_server::Server;

use crate::support::catalog::Catalog;
use crate::support::dropin::stock_hook;
use crate::support::java::stdout_of;
use crate::support::jvm::{Jvm, jars, with_drop_in};
use crate::support::site::{Output, Site};
use crate::support::{assert_contains, free_port};

#[test]
#[ignore = "needs Atlas's own hooks"]
fn a_stock_hook_of_each_version_writes_to_the_spool_however_it_is_loaded() {
    for (version, source) in [("2.1.0", None), ("2.4.0", Some("test_hook"))] {
        for (is_java_8, is_plugin) in [(true, false), (true, true), (false, false), (false, true)] {
            let site = with_drop_in(Site::new()).with("atlas.notification.hook.topic.name", "OTHER");
            // A site's file may have this line from before, for Atlas's own spool.
            let site = site.with("atlas.hook.spool.enabled", false);
            let log = Output::of(&mut stock_hook(&site, version, is_java_8, is_plugin), b"").exits(0).stderr;
            assert_contains(&log, &["the drop-in is installed", "a message was not reported to Atlas", "typeName"]);
            assert!(!log.contains("executor"), "{log}");
            let first = site.run("spool cat").exits(0).json_lines().remove(0);
            assert_eq!(
                (first["topic"].as_str(), first["message"]["user"].as_str(), first["source"]["source"].as_str()),
                (Some("OTHER"), Some("ann"), source)
            );
            assert_eq!((site.cat(""), &site.status()["invalid"]), (vec![0, 1], &1.into()));
        }
    }
}

#[test]
#[ignore = "needs Atlas's own hooks"]
fn it_warns_of_the_stock_executor() {
    let site = with_drop_in(Site::new()).with("atlas.notification.hook.asynchronous", true);
    assert_contains(
        Output::of(&mut stock_hook(&site, "2.4.0", false, false), b"").exits(0).stderr,
        &["set atlas.notification.hook.asynchronous=false"],
    );
    assert_contains(site.run("doctor").stdout, &["warn   drop-in"]);
}

#[test]
#[ignore = "needs Atlas's own hooks"]
fn a_bad_setting_leaves_the_stock_sender() {
    let server = Server::start().unwrap();
    let site = with_drop_in(Site::sending_to(server.brokers())).with("atlas.hook.spool.sync", "sometimes");
    assert_contains(
        Output::of(&mut stock_hook(&site, "2.1.0", true, true), b"").exits(0).stderr,
        &["own sender stays", "sometimes"],
    );
    assert!(
        server.wait_until_applied(crate::support::PATIENCE)
            && crate::support::reference::call(
                &server,
                "GET v2/entity/uniqueAttribute/type/hive_table?attr:qualifiedName=a.1@test",
                ().into()
            )
            .is_ok()
    );
}

#[test]
#[ignore = "needs Atlas's own hooks"]
fn an_unknown_version_leaves_the_stock_sender() {
    // A provider of a version to come.
    let site = with_drop_in(Site::new());
    site.write(
        "NotificationProvider.java",
        r#"package org.apache.atlas.kafka; public class NotificationProvider {
        public static void main(String[] a) throws Exception { Class.forName("io.atlashook.DropIn"); } }"#,
    );
    let mut jvm = Jvm::new(&site, [], false);
    jvm.add_drop_in();
    jvm.compile(&[site.path("NotificationProvider.java").to_str().unwrap()]);
    assert_contains(
        Output::of(&mut jvm.command("org.apache.atlas.kafka.NotificationProvider"), b"").exits(0).stderr,
        &["own sender stays", "is not known"],
    );
}

#[test]
#[ignore = "needs HBase"]
fn what_the_stock_hbase_hook_reported_in_an_outage_arrives_after_a_kill() {
    let server = Server::start().unwrap();
    let site = with_drop_in(Site::sending_to(server.brokers()));
    server.set_broker_running(false);
    let mut jvm = Jvm::new(&site, jars("hbase"), true);
    jvm.add_drop_in();
    jvm.add_plugin("hbase", jars("bridges"));
    jvm.compile(&["hbase/RunHBase.java", "hbase/HBaseShim.java"]);
    stdout_of(&mut jvm.command(&format!("RunHBase {}", free_port())));
    server.set_broker_running(true);
    site.drain();
    assert_eq!(Catalog::of(&server).names("hbase_column_family"), ["default:clicks.page"]);
}

#[test]
fn what_is_left_of_the_stock_hook_is_reported() {
    let site = Site::new().with("atlas.notification.hook.retry.maxRetries", 5);
    std::fs::create_dir_all(site.path("spool/hive")).unwrap();
    site.write("spool/hive/index-HiveHook-1.json", "");
    site.write("spool/hive/spool-HiveHook-1.log", crate::support::events::lines("a", 0..1));
    assert_contains(
        site.run("doctor").stdout,
        &[
            "warn   stock spool",
            "spool/hive",
            "spool import",
            "no effect here: atlas.notification.hook.retry.maxRetries",
        ],
    );
    assert_contains(site.run("spool status").exits(0).stderr, &["spool import"]);
    let off = "doctor -D atlas.hook.spool.enabled=false -D atlas.kafka.bootstrap.servers=127.0.0.1:";
    assert_contains(site.run(&format!("{off}{}", free_port())).stdout, &["warn   durability"]);
}

#[test]
fn the_stock_hive_hooks_keys_are_honoured() {
    let table = |name: &str| serde_json::json!({"key": name, "table": {"name": name}});
    let inputs = [table("none.nothing"), table("d.values_1"), serde_json::json!({"path": "s3a://Lake/Raw/Day"})];
    let report = serde_json::json!({"hive": "hive_server2", "operation": "QUERY", "text": "q", "inputs": inputs, "outputs": [table("d.t")]});
    let server = Server::start().unwrap();
    let keys = [
        ("aws_s3.atlas.model.version", "v1"),
        ("ignore.dummy.database.name", "none"),
        ("ignore.dummy.table.name", "nothing"),
        ("ignore.values.tmp.table.name.prefix", "Values_"),
    ];
    let site =
        keys.iter().fold(Site::of(&server), |site, (key, value)| site.with(&format!("atlas.hook.hive.{key}"), value));
    let site = site.with("atlas.hook.source", "hive_server2");
    let hook = site.hook();
    hook.emit(report).unwrap();
    assert!(hook.flush(crate::support::PATIENCE));
    let catalog = Catalog::of(&server);
    assert_eq!(
        (catalog.names("hive_table"), catalog.names("aws_s3_pseudo_dir")),
        (vec!["d.t".into()], vec!["s3a://lake/raw/day".into()])
    );
}
