//! The daemon's routes. Each answer but Atlas's lag is read from the spool, so it is true whichever process ships.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_hook::internal::admin::{Lag, QueueStatus, Queues, Settings};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use super::openlineage::{self, Receiver};
use super::{listener, metrics};
use crate::output::printable;

const LAG_TIMEOUT: Duration = Duration::from_secs(3);
/// Each reading connects to Kafka, and anyone may scrape.
const LAG_KEPT_FOR: Duration = Duration::from_secs(5);

static LAST_LAG: tokio::sync::Mutex<Option<LagReading>> = tokio::sync::Mutex::const_new(None);

type Refusal = (StatusCode, String);

struct LagReading {
    at: Instant,
    lag: Option<Lag>,
}

pub fn monitoring_routes(settings: &Arc<Settings>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(settings.clone())
}

/// Serves the monitoring routes, and takes OpenLineage events.
pub fn serve_intake(address: SocketAddr, settings: &Arc<Settings>) -> anyhow::Result<Arc<Receiver>> {
    let receiver = Receiver::new(settings, address)?;
    listener::serve(address, monitoring_routes(settings).merge(openlineage::routes(&receiver)))?;
    Ok(receiver)
}

async fn statuses(settings: Arc<Settings>) -> Result<(Vec<QueueStatus>, Queues), Refusal> {
    let read = move || {
        let queues = Queues::find(&settings)?;
        let statuses = queues.readable.iter().map(|queue| QueueStatus::of(queue, &settings)).collect();
        anyhow::Ok((statuses, queues))
    };
    let statuses = tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into()));
    statuses.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")))
}

async fn readiness(State(settings): State<Arc<Settings>>) -> Result<&'static str, Refusal> {
    let (statuses, queues) = statuses(settings).await?;
    let stuck = statuses.into_iter().filter(|status| status.is_stuck);
    let mut reasons: Vec<_> =
        stuck.map(|status| format!("{}: {}", status.queue, status.not_moving.unwrap_or_default())).collect();
    reasons.extend(queues.errors);
    reasons.extend(openlineage::recent_refusal());
    if reasons.is_empty() {
        return Ok("ok\n");
    }
    let text = reasons.iter().map(|reason| printable(reason) + "\n").collect();
    Err((StatusCode::SERVICE_UNAVAILABLE, text))
}

async fn lag(settings: Arc<Settings>) -> Option<Lag> {
    let mut last = LAST_LAG.lock().await;
    if let Some(reading) = &*last
        && reading.at.elapsed() <= LAG_KEPT_FOR
    {
        return reading.lag.clone();
    }
    let lag = tokio::task::spawn_blocking(move || Lag::of(&settings, LAG_TIMEOUT)).await.ok().flatten();
    *last = Some(LagReading { at: Instant::now(), lag: lag.clone() });
    lag
}

async fn scrape(State(settings): State<Arc<Settings>>) -> Result<impl IntoResponse, Refusal> {
    let lag = lag(settings.clone()).await;
    let (statuses, queues) = statuses(settings).await?;
    let text = metrics::render(&statuses, queues.private.len() + queues.errors.len(), lag.as_ref());
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
