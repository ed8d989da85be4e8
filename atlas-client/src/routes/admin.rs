use atlas_model::catalog::{Mutation, Page, ServerStatus, Version};
use atlas_model::{Object, Value};
use reqwest::Method;

use super::texts;
use crate::request::{FormPart, Request};
use crate::{Call, Client, Reply};

/// # Administration
impl Client {
    /// Whether the server is active. It needs no login.
    pub fn status(&self) -> Call<ServerStatus> {
        self.get("admin/status", &[])
    }

    /// Its release.
    pub fn version(&self) -> Call<Version> {
        self.get("admin/version", &[])
    }

    /// Its counts, as `{data: {group: {name: value}}}`.
    pub fn metrics(&self) -> Call<Object> {
        self.get("admin/metrics", &[])
    }

    /// One request to remove up to 1,000 deleted entities for good. See [`purge`](Self::purge).
    pub fn purge_once(&self, guids: impl IntoIterator<Item = impl AsRef<str>>) -> Call<Mutation> {
        self.json(Method::PUT, "admin/purge", &[]).body(&texts(guids)).repeatable().slow()
    }

    /// A ZIP file of the entities that `request` names under `itemsToExport`, up to 1 GiB.
    pub fn export(&self, request: &Object) -> Call<Vec<u8>> {
        self.download(Method::POST, "admin/export").body(request).slow()
    }

    /// Imports such a file. `request` may be empty, or have `options`.
    pub fn import(&self, request: &Object, zip: Vec<u8>) -> Call<Object> {
        self.json(Method::POST, "admin/import", &[]).form(import_parts(request, zip))
    }

    /// Starts an import in the background, from Atlas 2.5. The reply has its `importId`.
    pub fn start_import(&self, request: &Object, zip: Vec<u8>) -> Call<Object> {
        self.json(Method::POST, "admin/async/import", &[]).form(import_parts(request, zip))
    }

    /// Stops one that has not begun.
    pub fn abort_import(&self, import_id: &str) -> Call<()> {
        self.act(Method::DELETE, "admin/async/import/{}", &[import_id])
    }

    /// A page of such imports. Takes `limit` (50) and `offset`.
    pub fn imports(&self) -> Call<Page> {
        self.get("admin/async/import/status", &[])
    }

    /// How one is going.
    pub fn import_status(&self, import_id: &str) -> Call<Object> {
        self.get("admin/async/import/status/{}", &[import_id])
    }

    /// The record of a server that was exported to or imported from.
    pub fn server(&self, name: &str) -> Call<Object> {
        self.get("admin/server/{}", &[name])
    }

    /// When the search index was last recovered, from Atlas 2.4.
    pub fn index_recovery(&self) -> Call<Object> {
        self.get("v2/indexrecovery", &[])
    }

    /// Indexes again what has changed since a time, in ISO 8601.
    pub fn start_index_recovery(&self, start_time: &str) -> Call<()> {
        self.act(Method::POST, "v2/indexrecovery/start", &[]).param("startTime", start_time).repeatable()
    }

    /// Has the server copy record values to a Kafka topic, unread, from Atlas 2.4. A hook does this
    /// with a spool behind it.
    pub fn post_notifications(&self, topic: &str, records: impl IntoIterator<Item = impl AsRef<str>>) -> Call<()> {
        Call::new(self, Request::new(Method::POST, "v2/notification/topic/{}", &[topic]), Reply::no_content)
            .body(&texts(records))
    }
}

fn import_parts(request: &Object, zip: Vec<u8>) -> Vec<FormPart> {
    let json = Value::from(request.clone()).to_string();
    vec![FormPart { name: "request", file_name: None, content: json.into() }, FormPart::file("data", "data.zip", zip)]
}
