//! The routes under `admin`, and the notification endpoint.

use atlas_model::Value;
use atlas_model::internal::json::Json;
use axum::routing::MethodFilter;

use super::page;
use super::reply::{Answer, some};
use super::request::{GET, POST, PUT, Request};
use crate::fault::{Result, refuse};
use crate::json::{convert, object, plain};
use crate::shared::Shared;
use crate::store::{Tx, now_ms};

const DEFAULT_AUDITS_LIMIT: usize = 100;
const DEFAULT_DETAILS_LIMIT: usize = 10;

/// These open their own transactions.
type Route = (MethodFilter, &'static str, fn(&Shared, &Request) -> Answer);

pub const ROUTES: &[Route] = &[
    (GET, "admin/version", version),
    (GET, "admin/metrics", metrics),
    (PUT, "admin/purge", purge),
    (POST, "admin/audits", audits),
    (GET, "admin/audit/{guid}/summary", |shared, request| {
        some(read(shared, |tx| tx.purge_summary(request.path("guid")))?)
    }),
    (GET, "admin/audit/{guid}/batches", |shared, request| {
        some(read(shared, |tx| tx.purge_batches(request.path("guid")))?)
    }),
    (GET, "admin/audit/{guid}/details", purge_details),
    (GET, "admin/failures", page::failures),
    (GET, "admin/history/{guid}", page::history),
    (POST, "admin/layout", page::layout),
    (POST, "v2/notification/topic/{topic}", |shared, request| notify(shared, request.path("topic"), &request.body)),
];

fn read<T>(shared: &Shared, work: impl FnOnce(&mut Tx<'_>) -> Result<T>) -> Result<T> {
    shared.store.run(&shared.store.settings.user, work)
}

fn version(_: &Shared, _: &Request) -> Answer {
    some(object! {
        "Name": "atlas-hook", "Version": env!("CARGO_PKG_VERSION"), "Revision": "release",
        "Description": "The reference server of atlas-hook, which follows Apache Atlas's master branch",
    })
}

fn metrics(shared: &Shared, _: &Request) -> Answer {
    let stats = shared.connection.progress.stats(&shared.store.settings.hook_topic);
    some(object! { "data": object! { "general": object! { "collectionTime": now_ms(), "stats": stats } } })
}

fn purge(shared: &Shared, request: &Request) -> Answer {
    some(shared.purger.purge(&shared.store, request.json()?, "PURGE", &shared.store.settings.user)?)
}

fn audits(shared: &Shared, request: &Request) -> Answer {
    let body: Value = request.json()?;
    let filter = body.get("auditFilters").filter(|filter| **filter != Value::Null).map(convert).transpose()?;
    let number =
        |key| body.get(key).and_then(|number| plain(number).parse::<usize>().ok()).filter(|number| *number > 0);
    let rows = read(shared, |tx| tx.admin_audits(&filter.unwrap_or_default()))?;
    let offset = number("offset").unwrap_or(0);
    let limit = number("limit").unwrap_or(DEFAULT_AUDITS_LIMIT);
    some(rows.into_iter().skip(offset).take(limit).collect::<Vec<_>>())
}

fn purge_details(shared: &Shared, request: &Request) -> Answer {
    let offset = request.number("offset")?.unwrap_or(0);
    let limit = request.number("limit")?.unwrap_or(DEFAULT_DETAILS_LIMIT);
    some(read(shared, |tx| tx.purge_details(request.path("guid"), offset, limit))?)
}

/// As in Atlas, nothing is checked here. The records go straight to the inbox, without the broker.
fn notify(shared: &Shared, topic: &str, body: &[u8]) -> Answer {
    if topic != shared.store.settings.hook_topic {
        refuse!("400-00-101", "Unsupported topic name : {topic}");
    }
    let records: Vec<Vec<u8>> = match Vec::<Value>::parse(body) {
        Ok(list) => list.iter().map(|record| plain(record).into_bytes()).collect(),
        Err(_) => vec![body.into()],
    };
    if !records.is_empty() && shared.broker.as_ref().is_some_and(|broker| !broker.is_running()) {
        refuse!("500-00-018", "Error in sending notification: the broker is stopped");
    }
    shared.store.run("", |tx| records.iter().try_for_each(|record| tx.add_to_inbox(record)))?;
    Ok(None)
}
