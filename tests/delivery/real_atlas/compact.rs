//! Compaction, on a real Atlas.

use std::collections::BTreeMap;

use crate::support::atlas::Atlas;
use crate::support::backlogs::{day_of_statements, drain, mixed, warehouse};
use crate::support::compaction::create_tags;
use crate::support::histories::differences;
use crate::support::live::live_catalog;
use crate::support::{shared, wait_until};

/// Seeded histories, a day of statements, and what real engines sent.
fn backlog(marker: &str) -> Vec<String> {
    let own = [warehouse(marker), day_of_statements(marker, true)].concat();
    let recorded =
        ["stock-hooks/hive3-bridge-2.4.0.jsonl", "openlineage/dbt.jsonl", "openlineage/airflow.jsonl"].map(|file| {
            let text = std::fs::read_to_string(shared("samples").join(file)).unwrap();
            text.replace("@ops", &format!("@{marker}")).replace("localhost", marker)
        });
    mixed(marker, 0..6).into_iter().chain(own.iter().map(ToString::to_string)).chain(recorded).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn on_a_stock_atlas_a_compacted_backlog_leaves_the_same_catalog() {
    let atlas = Atlas::running();
    let client = atlas.client();
    create_tags(&client);
    let [single, merged] = [("single", false), ("merged", true)].map(|(marker, compacts)| {
        let site = atlas.site().with("atlas.hook.compact", compacts).with("atlas.metadata.namespace", marker);
        let last = format!(r#"{{"builder": "hive_database", "name": "last_{marker}"}}"#);
        let status = drain(&site, backlog(marker).into_iter().chain([last]));
        assert!(status["dead_letters"] == 0 && (status["saved_messages"].as_u64() > Some(100)) == compacts, "{status}");
        let is_indexed = || {
            atlas
                .get(&format!("v2/search/basic?typeName=hive_db&query=last_{marker}"))
                .is_some_and(|found| found["entities"][0].is_object())
        };
        site.run("confirm --timeout 600");
        wait_until("the index", is_indexed);
        live_catalog(&client, marker)
    });
    assert!(single.len() > 5000);
    assert_eq!(differences(&merged, &single), BTreeMap::new());
}
