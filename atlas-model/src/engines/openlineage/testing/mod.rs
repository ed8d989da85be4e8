//! Events in a few words, and a queue with a catalog behind it, all in memory.

mod catalog;
mod warehouse;

use std::collections::BTreeMap;

pub(crate) use catalog::Catalog;
use serde_json::{Value, json};

use super::{Aliases, Section};
use crate::build::Context;
use crate::submission::Submission;

pub(crate) const METASTORE: &str = "hive://ms:9083";
pub(crate) const POSTGRES: &str = "postgres://pg:5432";
pub(crate) const TRINO: &str = "trino://t:8080";
pub(crate) const KAFKA: &str = "kafka://k:9092";

pub(crate) type Memo = BTreeMap<(Section, String), Option<Vec<u8>>>;

#[derive(Default)]
pub(crate) struct Site {
    pub catalog: Catalog,
    pub memo: Memo,
    events: i64,
}

impl Site {
    /// An event with no time gets a later one than the last, and one with no run a new run.
    pub(crate) fn emit(&mut self, mut event: Value) {
        self.events += 1;
        if event["eventTime"].is_null() {
            event = at(self.events, event);
        }
        if event["run"]["runId"].is_null() {
            event["run"]["runId"] = format!("run {}", self.events).into();
        }
        let mut aliases = Aliases::default();
        aliases.add_own_metastore(METASTORE);
        aliases.add_own_metastore(&format!("{TRINO}/iceberg"));
        let json = event.to_string();
        let Submission::OpenLineage(event) = Submission::parse_openlineage(json.as_bytes()).unwrap() else { panic!() };
        let mapped = event.map(&mut self.memo, &aliases, &Context::new("primary", "etl", "host", 0)).unwrap();
        for notification in mapped.notifications {
            crate::Event::try_from(&notification).unwrap();
            self.catalog.apply(&serde_json::from_str(&notification.to_string()).unwrap());
        }
    }
}

/// Each case is a name, events, and then the datasets and the flows that they leave.
#[track_caller]
pub(crate) fn assert_cases<const N: usize>(cases: [(&str, Vec<Value>, &str); N]) {
    let mut wrong = Vec::new();
    for (name, events, expected) in cases {
        let mut site = Site::default();
        events.into_iter().for_each(|event| site.emit(event));
        let found = format!("{}; {}", site.catalog.datasets().join(" "), site.catalog.flows().join(", "));
        if found.trim() != expected {
            wrong.push(format!("{name}:\n   found {found}\nexpected {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The completion of a batch job.
pub(crate) fn completed(integration: &str, job: &str, sql: &str, inputs: &[Value], outputs: &[Value]) -> Value {
    let facets =
        json!({ "jobType": { "processingType": "BATCH", "integration": integration }, "sql": { "query": sql } });
    let namespace = if integration == "TRINO" { TRINO } else { "etl" };
    json!({ "eventType": "COMPLETE", "run": {}, "job": { "namespace": namespace, "name": job, "facets": facets },
        "inputs": inputs, "outputs": outputs })
}

/// An event of a run that has others.
pub(crate) fn in_run(run: &str, state: &str, mut event: Value) -> Value {
    event["run"]["runId"] = run.into();
    event["eventType"] = state.into();
    event
}

pub(crate) fn streaming(mut event: Value) -> Value {
    event["job"]["facets"]["jobType"]["processingType"] = "STREAMING".into();
    event
}

pub(crate) fn child_of(job: &str, run: &str, mut event: Value) -> Value {
    event["run"]["facets"]["parent"] = json!({ "run": { "runId": run }, "job": { "namespace": "etl", "name": job } });
    event
}

pub(crate) fn at(second: i64, mut event: Value) -> Value {
    event["eventTime"] = jiff::Timestamp::from_second(1_800_000_000 + second).unwrap().to_string().into();
    event
}

/// `text` is its name, and then its columns. Each may have sources in the same namespace, as in `db.t a b=db.u.x`.
pub(crate) fn dataset(namespace: &str, text: &str) -> Value {
    let mut words = text.split_whitespace();
    let mut dataset = json!({ "namespace": namespace, "name": words.next(), "facets": {} });
    let mut fields = Vec::new();
    for word in words {
        let (column, source) = word.split_once('=').unwrap_or((word, ""));
        fields.push(json!({ "name": column, "type": "int" }));
        if let Some((table, field)) = source.rsplit_once('.') {
            let inputs = [json!({ "namespace": namespace, "name": table, "field": field })];
            dataset["facets"]["columnLineage"]["fields"][column] = json!({ "inputFields": inputs });
        }
    }
    if !fields.is_empty() {
        dataset["facets"]["schema"] = json!({ "fields": fields });
    }
    dataset
}

pub(crate) fn changed(change: &str, mut dataset: Value) -> Value {
    dataset["facets"]["lifecycleStateChange"] = json!({ "lifecycleStateChange": change });
    dataset
}

/// An Iceberg table as Spark names it: by its folder, with a link into the catalog `lake`.
pub(crate) fn iceberg(catalog: &str, text: &str) -> Value {
    let mut table = dataset("file", text);
    let name = table["name"].take();
    table["name"] = folder(name.as_str().unwrap()).into();
    for source in table["facets"]["columnLineage"]["fields"].as_object_mut().into_iter().flat_map(|it| it.values_mut())
    {
        let input = &mut source["inputFields"][0]["name"];
        *input = folder(input.as_str().unwrap()).into();
    }
    table["facets"]["symlinks"] = json!({ "identifiers": [{ "namespace": catalog, "name": name, "type": "TABLE" }] });
    table["facets"]["catalog"] = json!({ "framework": "iceberg", "type": "hive", "name": "lake" });
    table
}

fn folder(table: &str) -> String {
    format!("/w/{}", table.split('.').take(2).collect::<Vec<_>>().join(".db/"))
}

/// One step of a statement in a run of a Spark application.
pub(crate) fn spark(application: &str, run: &str, step: &str, sql: &str, inputs: &[Value], outputs: &[Value]) -> Value {
    child_of(application, run, completed("SPARK", &format!("{application}.{step}"), sql, inputs, outputs))
}
