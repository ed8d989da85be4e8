//! Making OpenLineage's events, and sending them.

use atlas_server::Server;
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::site::Site;
use super::{Running, free_port, http, http_get, wait_for};

pub struct Daemon {
    pub port: u16,
    _process: Running,
}

impl Daemon {
    pub fn start(site: &Site) -> Self {
        let port = free_port();
        let process = site.spawn(&format!("daemon --listen {port}"));
        wait_for("the daemon", || http_get(port, "/healthz", ""));
        Self { port, _process: process }
    }

    pub fn post(&self, headers: &str, body: impl AsRef<[u8]>) -> (u16, String) {
        http(self.port, "POST", "/api/v1/lineage", headers, body).unwrap()
    }
}

pub const ALIASES: &str = "atlas.hook.openlineage.namespace.aliases";

pub const OWN_PLACES: &str =
    "hive://metastore:9083=hive://, trino://t:8080/hive=hive://, trino://t/hive=hive://, file:/w=hive://";

/// Its settings name its own metastore.
pub fn site_of(server: &Server) -> Site {
    Site::of(server).with(ALIASES, OWN_PLACES)
}

pub fn event(state: &str, run: &str, job: &str, inputs: &[Value], outputs: &[Value]) -> Value {
    json!({ "eventType": state, "eventTime": "2026-01-01T00:00:00Z", "run": { "runId": run }, "job": { "namespace": "etl", "name": job }, "inputs": inputs, "outputs": outputs })
}

pub fn dataset(namespace: &str, name: &str, facets: Value) -> Value {
    json!({ "namespace": namespace, "name": name, "facets": facets })
}

pub fn table(name: &str) -> Value {
    dataset("hive://metastore:9083", name, json!({}))
}

pub fn made_from(column: &str, namespace: &str, name: &str, field: &str) -> Value {
    let inputs = [json!({ "namespace": namespace, "name": name, "field": field })];
    json!({ "schema": { "fields": [{ "name": column, "type": "long" }] }, "columnLineage": { "fields": { column: { "inputFields": inputs } } } })
}

pub fn batch(mut event: Value) -> Value {
    event["job"]["facets"] = json!({ "jobType": { "processingType": "BATCH", "integration": "SPARK" } });
    event["run"]["facets"] =
        json!({ "parent": { "run": { "runId": "app" }, "job": { "namespace": "etl", "name": "app" } } });
    event
}

/// Each event comes from a process of its own.
pub fn emit_each(site: &Site, events: &[&Value]) {
    events.iter().for_each(|event| drop(site.pipe("emit -D atlas.hook.ship=false", event.to_string()).exits(0)));
    site.drain();
}

pub const PG: &str = "postgres://pg:5432";

pub fn catalog_after(server: &Server, site: Site, events: impl IntoIterator<Item = Value>) -> Catalog {
    site.pipe("emit --wait 120", events.into_iter().map(|it| format!("{it}\n")).collect::<String>()).exits(0);
    Catalog::of(server)
}

pub fn done(run: &str, inputs: &[Value], outputs: &[Value]) -> Value {
    event("COMPLETE", run, "job", inputs, outputs)
}

pub fn by(integration: &str, sql: &str, mut event: Value) -> Value {
    event["job"]["facets"] =
        json!({ "jobType": { "processingType": "BATCH", "integration": integration }, "sql": { "query": sql } });
    event
}

pub fn at(hour: u8, mut event: Value) -> Value {
    event["eventTime"] = format!("2026-01-01T{hour:02}:00:00Z").into();
    event
}

pub fn schema(columns: &str) -> Value {
    let field = |(name, kind)| json!({ "name": name, "type": kind });
    json!({ "schema": { "fields": columns.split(' ').filter_map(|it| it.split_once(':')).map(field).collect::<Vec<_>>() } })
}

pub fn symlink(namespace: &str, name: &str) -> Value {
    json!({ "symlinks": { "identifiers": [{ "namespace": namespace, "name": name, "type": "TABLE" }] } })
}

pub fn changed(change: &str, mut dataset: Value) -> Value {
    dataset["facets"]["lifecycleStateChange"] = json!({ "lifecycleStateChange": change });
    dataset
}
