//! Masking SQL, and reading what it does to tables. Whatever follows a literal, the literal is not shown.
#![no_main]

use std::collections::BTreeMap;

use atlas_model::Event;
use atlas_model::build::Context;
use atlas_model::internal::event::Submission;
use atlas_model::internal::secrets::{Dialect, mask};
use serde_json::json;

const LITERAL: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|sql: &str| {
    if !sql.contains(LITERAL) {
        for dialect in [Dialect::Hive, Dialect::MySql, Dialect::Postgres, Dialect::SqlServer, Dialect::Unknown] {
            let masked = mask(&format!("select '{LITERAL}'; {sql}"), dialect).unwrap_or_default();
            assert!(!masked.contains(LITERAL), "{masked}");
        }
    }
    for integration in ["SPARK", "AIRFLOW"] {
        map_statement(sql, integration);
    }
});

/// What the mapper makes of the statement, `emit` takes.
fn map_statement(sql: &str, integration: &str) {
    let table = |name| json!([{ "namespace": "hive://m:9083", "name": name }]);
    let facets = json!({ "sql": { "query": sql }, "jobType": { "integration": integration } });
    let event = json!({
        "eventType": "COMPLETE",
        "eventTime": "2026-01-01T00:00:00Z",
        "run": { "runId": "1" },
        "job": { "namespace": "etl", "name": "job", "facets": facets },
        "inputs": table("db.a"),
        "outputs": table("db.b"),
    });
    let event = event.to_string();
    let Ok(Submission::OpenLineage(event)) = Submission::parse_openlineage(event.as_bytes()) else { return };
    let context = Context::new("primary", "etl", "host", 0);
    for notification in event.map(&mut BTreeMap::new(), &Default::default(), &context).unwrap().notifications {
        Event::try_from(&notification).unwrap();
    }
}
