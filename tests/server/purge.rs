//! Bulk purge, with batches that fail.

use atlas_server::{PurgeFault, Server};
use serde_json::{Value, json};

use super::table;
use crate::support::reference::{apply, call, get, guid_of, with_settings};
use crate::support::site::Site;
use crate::support::{assert_contains, wait_until};

/// Each has three entities.
fn dropped_tables(server: &Server, count: usize) -> Vec<String> {
    let tables = || (0..count).map(|number| table(&format!("t{number}"), &["x"]));
    apply(server, tables());
    let guids = (0..count).map(|number| guid_of(server, "hive_table", &format!("db.t{number}"))).collect();
    apply(server, tables().map(|table| table.drop()));
    guids
}

fn exists(server: &Server, guid: &str) -> bool {
    call(server, &format!("GET v2/entity/guid/{guid}"), Value::Null).is_ok()
}

#[test]
fn a_failed_batch_is_reported_without_undoing_the_others() {
    let site = Site::new().with("atlas.purge.worker.batch.size", 3).with("atlas.purge.api.max.request.size", 7);
    let server = Server::builder().config(site.config()).data(site.path("data")).start().unwrap();
    let tables = dropped_tables(&server, 4);
    server.fail_purge(&tables[1], PurgeFault::Internal);
    server.fail_purge(&tables[2], PurgeFault::LockConflict);
    let others = [guid_of(&server, "hive_db", "db"), "00000000-0000-0000-0000-000000000000".into(), "nope".into()];
    let reply = call(&server, "PUT admin/purge", json!([&tables[..], &others[..]].concat())).unwrap();
    let summary = &reply["summary"];
    let counts =
        ["requested", "purged", "failed", "skippedRequested", "purgedDependencies", "failedDependencies", "batch"];
    assert_eq!(counts.map(|name| summary[format!("{name}Count")].as_u64().unwrap()), [7, 3, 2, 2, 6, 2, 4]);
    assert_eq!(summary["executionFailed"], true);
    assert_eq!(tables.iter().map(|guid| exists(&server, guid)).collect::<Vec<_>>(), [false, true, false, false]);
    let failed = reply["failedEntities"].as_array().unwrap();
    let code =
        |guid: &String| &failed.iter().find(|it| it["guid"] == *guid).unwrap()["errorCode"].as_str().unwrap()[6..];
    assert_eq!(
        [&tables[1], &others[0], &others[1], &others[2]].map(code),
        ["500-00-001", "400-00-10A", "404-00-005", "400-00-108"]
    );
    let (run_id, client) = (summary["runId"].as_str().unwrap(), server.config().client().unwrap());
    assert_contains(site.read("data/purgefailure.log"), &[run_id, &tables[1]]);

    let run = client.purge_run(run_id).wait().unwrap();
    assert_eq!((run.batches.len(), run.purged.len()), (4, 9));
    let rows = call(&server, "POST admin/audits", json!({})).unwrap();
    let [row] = &rows.as_array().unwrap()[..] else { panic!("{rows}") };
    assert_eq!(&get(&server, &format!("admin/audit/{}/summary", row["guid"].as_str().unwrap())), summary);
    assert_eq!(client.purge(&tables).wait().unwrap().purged.len(), 3);
    assert_eq!(
        call(&server, "PUT admin/purge", json!([1, 2, 3, 4, 5, 6, 7, 8].map(|n| n.to_string()))),
        Err("400-00-109".into())
    );
}

#[test]
fn a_lock_conflict_is_tried_three_times() {
    let server = Server::start().unwrap();
    for (guid, conflicts) in dropped_tables(&server, 2).iter().zip([2, 3]) {
        (0..conflicts).for_each(|_| server.fail_purge(guid, PurgeFault::LockConflict));
        call(&server, "PUT admin/purge", json!([guid])).unwrap();
        assert_eq!(exists(&server, guid), conflicts == 3);
    }
}

#[test]
fn the_schedule_purges_what_has_been_deleted_for_long_enough() {
    let every_second = ("atlas.purge.cron.expression", "* * * * * *");
    let keeping = with_settings(&[every_second]);
    let purging = with_settings(&[every_second, ("atlas.purge.deleted.entity.retention.days", "0")]);
    let [kept, purged] = [&keeping, &purging].map(|server| dropped_tables(server, 1).remove(0));
    wait_until("the purge", || call(&purging, "POST admin/audits", json!({})).unwrap()[0]["operation"] == "AUTO_PURGE");
    assert!(!exists(&purging, &purged) && exists(&keeping, &kept));
}
