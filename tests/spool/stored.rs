//! Folders that earlier releases wrote, which every later one must open. Never write them again: add new ones.

use std::process::Command;

use atlas_server::Server;

use crate::support::catalog::Catalog;
use crate::support::java::stdout_of;
use crate::support::reference::get;
use crate::support::repository;
use crate::support::site::Site;

fn copy(name: &str, to: &std::path::Path) {
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    stdout_of(Command::new("cp").arg("-r").arg(repository().join("tests/stored").join(name)).arg(to));
    stdout_of(Command::new("chmod").args(["-R", "go="]).arg(to));
}

/// It has a delivered event in the archive, a compressed segment with a dropped event, a killed writer's segment, a dead
/// letter, and an OpenLineage run that has started.
#[test]
fn a_spool_of_version_1_opens_whole() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    copy("spool-1", &site.queue_dir());
    let status = site.status();
    assert_eq!(["pending", "delivered", "dead_letters", "damaged"].map(|key| &status[key]), [31, 1, 1, 0]);
    site.run("spool verify").exits(0);
    assert!(site.run("spool cat --dead").stdout.contains("not JSON"));
    assert!(site.run("spool cat --archive").stdout.contains("db.delivered@primary"));
    let complete =
        r#"{"eventType":"COMPLETE","eventTime":"2","run":{"runId":"1"},"job":{"namespace":"etl","name":"j"}}"#;
    site.pipe("emit", complete).exits(0);
    site.drain();

    let catalog = Catalog::of(&server);
    let tables = catalog.names("hive_table");
    assert!(tables.len() == 33 && tables.contains(&"db.killed_é".into()) && !tables.contains(&"db.dropped".into()));
    assert_eq!(catalog.flows("hive_process"), ["db.read > db.written"]);
}

/// It has confirmed deliveries, two of them merged, a table that was defined through OpenLineage, and a run that has started.
#[test]
fn a_spool_with_a_journal_and_a_memo_of_version_2_opens_whole() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    copy("spool-1-memo-2", &site.queue_dir());
    let found = site.run("spool find db.delivered").exits(0).stdout;
    assert!(found.contains("applied") && site.status()["saved_messages"] == 1, "{found}");
    let complete =
        r#"{"eventType":"COMPLETE","eventTime":"2","run":{"runId":"1"},"job":{"namespace":"etl","name":"j"}}"#;
    site.pipe("emit --wait 120", complete).exits(0);
    let catalog = Catalog::of(&server);
    assert_eq!(catalog.flows("Process"), ["db.read > d.s.t@pg:5432"]);
    // It remembers that the column has a type already.
    assert!(catalog.entity("rdbms_column", "d.s.t.a@pg:5432")["attributes"]["data_type"].is_null());
}

/// It has a run that has started, and a tag that waits for a REST login.
#[test]
fn a_spool_with_a_memo_of_version_3_and_waiting_tags_opens_whole() {
    let server = Server::start().unwrap();
    let types = r#"{"classificationDefs":[{"name":"Private"}]}"#.parse().unwrap();
    server.config().client().unwrap().ensure_types(&types).wait().unwrap();
    crate::support::reference::apply(&server, [atlas_hook::build::hive::Table::new("db.tagged")]);
    let site = Site::of(&server);
    copy("spool-1-memo-3", &site.queue_dir());
    assert_eq!(site.status()["tags_waiting"], 1);
    let complete =
        r#"{"eventType":"COMPLETE","eventTime":"2","run":{"runId":"1"},"job":{"namespace":"etl","name":"j"}}"#;
    site.pipe("emit --wait 120", complete).exits(0);
    site.drain();
    let catalog = Catalog::of(&server);
    assert_eq!(catalog.flows("hive_process"), ["db.read > db.written"]);
    assert_eq!(catalog.entity("hive_table", "db.tagged")["classifications"][0]["typeName"], "Private");
}

/// It has the README's example, a type of the user's with a tag of it, and a deleted table.
#[test]
fn a_servers_data_folder_of_version_1_opens_whole() {
    let site = Site::new();
    copy("server-1", &site.path("data"));
    let server = Server::builder().data(site.path("data")).broker_port(0).start().unwrap();
    let catalog = Catalog::of(&server);
    assert_eq!(catalog.names("hive_table"), ["sales.orders", "sales.top"]);
    assert_eq!(catalog.flows("hive_column_lineage"), ["sales.orders.total > sales.top.revenue"]);
    let orders = catalog.entity("hive_table", "sales.orders");
    assert_eq!(orders["classifications"][0]["typeName"], "pii");
    assert_eq!(
        get(&server, &format!("v2/entity/{}/audit", orders["guid"].as_str().unwrap()))[0]["action"],
        "CLASSIFICATION_ADD"
    );
    assert_eq!(get(&server, "v2/search/basic?query=gone&typeName=hive_table")["entities"][0]["status"], "DELETED");
}
