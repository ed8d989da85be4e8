//! `POST /api/v1/lineage`.

use std::io::Read;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use atlas_hook::admin::Settings;
use atlas_hook::{ErrorKind, Hook};
use atlas_model::Submission;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

/// Each holds its whole body in memory.
const AT_ONCE: usize = 4;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

type Refusal = (StatusCode, String);

pub struct Receiver {
    settings: Arc<Settings>,
    key: Option<String>,
    /// Opened by the first event, so that a daemon that gets none makes no queue. The daemon's shipper delivers for it.
    hook: OnceLock<Hook>,
    permits: Semaphore,
}

impl Receiver {
    pub fn new(settings: &Settings) -> anyhow::Result<Arc<Self>> {
        let (key, mut settings) = (settings.openlineage_key()?, settings.clone());
        settings.is_shipping_wanted = false;
        Ok(Arc::new(Self { settings: settings.into(), key, hook: OnceLock::new(), permits: Semaphore::new(AT_ONCE) }))
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// Syncs, and refuses events from now on.
    pub fn close(&self) -> anyhow::Result<()> {
        self.permits.close();
        Ok(self.hook.get().map_or(Ok(()), |hook| hook.close(Duration::ZERO).map(drop))?)
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let given =
            text(header::AUTHORIZATION).split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // Digests, so that the time taken tells nothing of the key.
        if self
            .key
            .as_ref()
            .is_some_and(|key| Some(Sha256::digest(key)) != given.map(|(_, given)| Sha256::digest(given.trim())))
        {
            Err((StatusCode::UNAUTHORIZED, "the API key is missing or wrong".into()))
        } else if headers.contains_key(header::ORIGIN) {
            Err((StatusCode::FORBIDDEN, "a web page may not send events".into()))
        } else if !matches!(
            text(header::CONTENT_ENCODING).to_ascii_lowercase().as_str(),
            "" | "identity" | "gzip" | "x-gzip"
        ) {
            Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding is gzip".into()))
        } else if text(header::CONTENT_LENGTH)
            .parse()
            .is_ok_and(|bytes: usize| bytes > self.settings.emit.max_event_bytes)
        {
            Err(self.too_large())
        } else {
            Ok(())
        }
    }

    async fn receive(self: Arc<Self>, request: Request) -> Result<(), Refusal> {
        self.admit(request.headers())?;
        let _permit = self.permits.acquire().await.map_err(|_| unavailable("the daemon is stopping"))?;
        let body = tokio::time::timeout(
            BODY_TIMEOUT,
            axum::body::to_bytes(request.into_body(), self.settings.emit.max_event_bytes),
        );
        let body = body
            .await
            .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()))?
            .map_err(|_| self.too_large())?;
        let this = self.clone();
        tokio::task::spawn_blocking(move || this.accept(&body)).await.map_err(unavailable)?
    }

    fn accept(&self, body: &[u8]) -> Result<(), Refusal> {
        let (bad, mut unpacked) = (|why| (StatusCode::BAD_REQUEST, why), Vec::new());
        let is_gzip = body.starts_with(b"\x1F\x8B");
        if is_gzip {
            let mut reader =
                flate2::read::MultiGzDecoder::new(body).take(self.settings.emit.max_event_bytes as u64 + 1);
            if reader.read_to_end(&mut unpacked).map_err(|error| bad(format!("the gzip is damaged: {error}")))?
                > self.settings.emit.max_event_bytes
            {
                return Err(self.too_large());
            }
        }
        let event = Submission::parse_openlineage(if is_gzip { &unpacked } else { body })
            .map_err(|error| bad(error.to_string()))?;
        let open = || Hook::with_settings(self.settings.clone()).map(|hook| self.hook.get_or_init(|| hook));
        self.hook.get().map_or_else(open, Ok).and_then(|hook| hook.emit(&event)).map_err(|error| match error.kind() {
            ErrorKind::InvalidEvent => bad(error.to_string()),
            _ => unavailable(error),
        })
    }

    fn too_large(&self) -> Refusal {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!(
                "the event is over {} bytes, which is atlas.hook.max.event.bytes",
                self.settings.emit.max_event_bytes
            ),
        )
    }
}

pub async fn route(State(receiver): State<Arc<Receiver>>, request: Request) -> Response {
    match receiver.receive(request).await {
        Ok(()) => StatusCode::OK.into_response(),
        Err((status, why)) => (status, axum::Json(json!({ "error": why }))).into_response(),
    }
}

fn unavailable(why: impl ToString) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, why.to_string())
}
