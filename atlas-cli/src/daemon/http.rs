//! The daemon's routes. Each answer is read from the spool, so it holds whoever ships.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::Context;
use atlas_hook::admin::{QueueStatus, Queues, Settings};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};

use super::metrics;
use super::openlineage::{self, Receiver};
use crate::output::printable;

type Refusal = (StatusCode, String);

/// Serves on a thread of its own, for as long as the program runs.
pub fn serve(address: SocketAddr, settings: Arc<Settings>) -> anyhow::Result<Arc<Receiver>> {
    let receiver = Receiver::new(&settings)?;
    if !address.ip().is_loopback() && !receiver.has_key() {
        tracing::warn!("whoever reaches {address} can send lineage; set atlas.hook.openlineage.api.key");
    }
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(6).build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .route("/api/v1/lineage", post(openlineage::route).with_state(receiver.clone()))
        .with_state(settings);
    std::thread::Builder::new().spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }))?;
    Ok(receiver)
}

/// With the number of private folders.
async fn reports(settings: Arc<Settings>) -> Result<(Vec<QueueStatus>, usize), Refusal> {
    let read = move || {
        let queues = Queues::find(&settings)?;
        anyhow::Ok((
            queues.readable.iter().map(|queue| QueueStatus::of(queue, &settings)).collect(),
            queues.private.len(),
        ))
    };
    let reports = tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into()));
    reports.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")))
}

async fn readiness(State(settings): State<Arc<Settings>>) -> Result<&'static str, Refusal> {
    let stuck = reports(settings).await?.0.into_iter().filter(|report| report.is_stuck);
    let why =
        |report: QueueStatus| printable(&format!("{}: {}", report.queue, report.not_moving.unwrap_or_default())) + "\n";
    let reasons: String = stuck.map(why).collect();
    if reasons.is_empty() { Ok("ok\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, reasons)) }
}

async fn scrape(State(settings): State<Arc<Settings>>) -> Result<impl IntoResponse, Refusal> {
    let (reports, private_folders) = reports(settings).await?;
    let text = metrics::render(&reports, private_folders);
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
