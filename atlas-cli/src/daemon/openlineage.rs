//! `POST /api/v1/lineage` and `/api/v1/lineage/batch`.

use std::io::Read;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use atlas_hook::internal::admin::{OpenIntake, RejectedInput, Settings};
use atlas_hook::{ErrorKind, Hook};
use atlas_model::internal::event::Submission;
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use futures_util::StreamExt;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// All bodies together, packed and unpacked, may have this much more than one event of the greatest size.
const SPARE_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const GZIP_MAGIC: &[u8] = b"\x1F\x8B";

/// The answer to a batch lists no more failures than this, and counts the rest.
const MAX_LISTED_FAILURES: usize = 10_000;

/// A daemon that is not ready may get no more events, and so could never show that it takes them again.
const REFUSAL_KEPT_FOR: Duration = Duration::from_secs(60);

/// When and why the spool refused the last event, if it did.
static LAST_REFUSAL: Mutex<Option<(Instant, String)>> = Mutex::new(None);

type Refusal = (StatusCode, String);
type Accept = fn(&Receiver, &[u8]) -> Result<Response, Refusal>;

pub struct Receiver {
    settings: Arc<Settings>,
    key: Option<String>,
    /// Opened by the first event, so that a daemon that gets none makes no queue. The daemon's shipper delivers for it.
    hook: OnceLock<Hook>,
    /// One permit for each byte of a body that may be held in memory. A slow sender holds only what it has sent.
    memory: Arc<Semaphore>,
    _open_intake: Option<OpenIntake>,
}

/// Bytes, with the permits for them.
struct Held {
    bytes: Vec<u8>,
    permits: OwnedSemaphorePermit,
}

impl Receiver {
    pub fn new(settings: &Settings, address: SocketAddr) -> anyhow::Result<Arc<Self>> {
        let key = settings.openlineage_key()?;
        let mut settings = settings.clone();
        settings.is_shipping_wanted = false;
        let is_open = key.is_none() && !address.ip().is_loopback();
        let open_intake = if is_open { announce_open_intake(&settings, address) } else { None };
        Ok(Arc::new(Self {
            _open_intake: open_intake,
            memory: Arc::new(Semaphore::new(settings.emit.max_event_bytes + SPARE_BYTES)),
            settings: settings.into(),
            key,
            hook: OnceLock::new(),
        }))
    }

    /// Syncs, and refuses events from now on.
    pub fn close(&self) -> anyhow::Result<()> {
        self.memory.close();
        if let Some(hook) = self.hook.get() {
            hook.close(Duration::ZERO)?;
        }
        Ok(())
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if !self.is_authorized(text(header::AUTHORIZATION)) {
            return Err((StatusCode::UNAUTHORIZED, "the API key is missing or wrong".into()));
        }
        if headers.contains_key(header::ORIGIN) {
            return Err((StatusCode::FORBIDDEN, "a web page may not send events".into()));
        }
        let encoding = text(header::CONTENT_ENCODING).to_ascii_lowercase();
        if !matches!(encoding.as_str(), "" | "identity" | "gzip" | "x-gzip") {
            return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding is gzip".into()));
        }
        if let Ok(bytes) = text(header::CONTENT_LENGTH).parse::<usize>()
            && bytes > self.settings.emit.max_event_bytes
        {
            return Err(self.too_large());
        }
        Ok(())
    }

    fn is_authorized(&self, authorization: &str) -> bool {
        let Some(key) = &self.key else { return true };
        let Some((scheme, given)) = authorization.split_once(' ') else { return false };
        // Digests are compared, so that the time taken tells nothing of the key.
        scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(key) == Sha256::digest(given.trim())
    }

    async fn receive(self: Arc<Self>, request: Request, accept: Accept) -> Result<Response, Refusal> {
        self.admit(request.headers())?;
        let body = tokio::time::timeout(BODY_TIMEOUT, self.read(request.into_body())).await;
        let body = body.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()))??;
        let accepting = tokio::task::spawn_blocking(move || {
            let unpacked = self.unpack(body)?;
            accept(&self, &unpacked.bytes)
        });
        accepting.await.map_err(unavailable)?
    }

    async fn read(&self, body: Body) -> Result<Held, Refusal> {
        let mut chunks = body.into_data_stream();
        let mut held = Held { bytes: Vec::new(), permits: self.reserve(0)? };
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| bad(format!("the body is cut off: {error}")))?;
            if held.bytes.len() + chunk.len() > self.settings.emit.max_event_bytes {
                return Err(self.too_large());
            }
            held.permits.merge(self.reserve(chunk.len())?);
            held.bytes.extend(chunk);
        }
        Ok(held)
    }

    fn unpack(&self, body: Held) -> Result<Held, Refusal> {
        if !body.bytes.starts_with(GZIP_MAGIC) {
            return Ok(body);
        }
        let max_bytes = self.settings.emit.max_event_bytes;
        let reader = || flate2::read::MultiGzDecoder::new(&body.bytes[..]).take(max_bytes as u64 + 1);
        let damaged = |error| bad(format!("the gzip is damaged: {error}"));
        // It is measured first, so that a small body takes no memory that it is not allowed.
        let size = std::io::copy(&mut reader(), &mut std::io::sink()).map_err(damaged)? as usize;
        if size > max_bytes {
            return Err(self.too_large());
        }
        let mut unpacked = Held { permits: self.reserve(size)?, bytes: Vec::with_capacity(size) };
        reader().read_to_end(&mut unpacked.bytes).map_err(damaged)?;
        Ok(unpacked)
    }

    /// It does not wait, since two bodies could then each wait for the other's permits.
    fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        match self.memory.clone().try_acquire_many_owned(bytes as u32) {
            Ok(permits) => Ok(permits),
            Err(_) if self.memory.is_closed() => Err(unavailable("the daemon is stopping")),
            Err(_) => Err(unavailable("other large events are being received; try again")),
        }
    }

    fn accept_one(&self, json: &[u8]) -> Result<Response, Refusal> {
        self.emit(Submission::parse_openlineage(json))?;
        Ok(StatusCode::OK.into_response())
    }

    /// A bad event does not fail its neighbours. But once the spool has failed, no later one is taken, so that a sender
    /// who tries again keeps their order.
    fn accept_batch(&self, json: &[u8]) -> Result<Response, Refusal> {
        let events = Submission::parse_openlineage_batch(json).map_err(|error| bad(error.to_string()))?;
        let received = events.len();
        let mut failed = 0;
        let mut retriable = 0;
        let mut failures = Vec::new();
        let mut outage: Option<Refusal> = None;
        for (index, event) in events.into_iter().enumerate() {
            let emitted = match &outage {
                Some(refusal) => Err(refusal.clone()),
                None => self.emit(event),
            };
            let Err((status, reason)) = emitted else { continue };
            let is_retriable = status == StatusCode::SERVICE_UNAVAILABLE;
            if failures.len() < MAX_LISTED_FAILURES {
                failures.push(json!({ "index": index, "reason": reason, "retriable": is_retriable }));
            }
            failed += 1;
            if is_retriable {
                retriable += 1;
                outage = Some((status, reason));
            }
        }
        if let Some(refusal) = outage
            && retriable == received
        {
            return Err(refusal);
        }
        let summary = json!({
            "received": received, "successful": received - failed, "failed": failed,
            "retriable": retriable, "non_retriable": failed - retriable,
        });
        let status = if failed == 0 { "success" } else { "partial_success" };
        Ok(axum::Json(json!({ "status": status, "summary": summary, "failed_events": failures })).into_response())
    }

    fn emit(&self, event: Result<Submission<'_>, atlas_model::Error>) -> Result<(), Refusal> {
        let event = match event {
            Ok(event) => event,
            Err(error) => {
                RejectedInput::count(&self.settings, 1, &error.to_string());
                return Err(bad(error.to_string()));
            }
        };
        match self.hook().and_then(|hook| hook.emit(&event)) {
            Ok(()) => {
                *last_refusal() = None;
                Ok(())
            }
            Err(error) if error.kind() == ErrorKind::InvalidEvent => Err(bad(error.to_string())),
            Err(error) => {
                *last_refusal() = Some((Instant::now(), error.to_string()));
                Err(unavailable(error))
            }
        }
    }

    fn hook(&self) -> Result<&Hook, atlas_hook::Error> {
        if let Some(hook) = self.hook.get() {
            return Ok(hook);
        }
        let hook = Hook::with_settings(self.settings.clone())?;
        Ok(self.hook.get_or_init(|| hook))
    }

    fn too_large(&self) -> Refusal {
        let max_bytes = self.settings.emit.max_event_bytes;
        let why = format!("the event is over {max_bytes} bytes, which is atlas.hook.max.event.bytes");
        (StatusCode::PAYLOAD_TOO_LARGE, why)
    }
}

/// Warns that anyone can send events, and leaves a note of that for `doctor`.
fn announce_open_intake(settings: &Settings, address: SocketAddr) -> Option<OpenIntake> {
    tracing::warn!("whoever reaches {address} can send lineage; set atlas.hook.openlineage.api.key, or use --metrics");
    match OpenIntake::announce(settings, address) {
        Ok(intake) => Some(intake),
        // A full disk must not keep the daemon from delivering, which is what frees it.
        Err(error) => {
            tracing::warn!("doctor will not know of this open intake: {error}");
            None
        }
    }
}

fn last_refusal() -> MutexGuard<'static, Option<(Instant, String)>> {
    LAST_REFUSAL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why events are being refused, if they are.
pub fn recent_refusal() -> Option<String> {
    let (at, why) = last_refusal().clone()?;
    (at.elapsed() < REFUSAL_KEPT_FOR).then(|| format!("events are being refused: {why}"))
}

pub fn routes(receiver: &Arc<Receiver>) -> Router {
    let route = |accept: Accept| {
        let receiver = receiver.clone();
        post(async move |request: Request| match receiver.receive(request, accept).await {
            Ok(response) => response,
            Err((status, why)) => (status, axum::Json(json!({ "error": why }))).into_response(),
        })
    };
    Router::new()
        .route("/api/v1/lineage", route(Receiver::accept_one))
        .route("/api/v1/lineage/batch", route(Receiver::accept_batch))
}

fn unavailable(why: impl ToString) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_string())
}

fn bad(why: String) -> Refusal {
    (StatusCode::BAD_REQUEST, why)
}
