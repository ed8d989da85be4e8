//! Who may call the REST API. This runs before a request's body is read.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;

use super::reply::json;
use crate::json::object;
use crate::shared::Shared;

pub async fn require_login(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let settings = &shared.store.settings;
    let headers = request.headers();
    let (status, why): (u16, _) = if shared.is_unavailable.load(SeqCst) {
        (503, "the server is made unavailable for a test")
    } else if settings.has_stock_password() && !is_local(headers) {
        // Otherwise any web page could reach it, through a name of its own that points at loopback.
        (403, "with the stock password, the server answers only to localhost")
    } else if login(headers) != Some(format!("{}:{}", settings.user, settings.password).into_bytes()) {
        (401, "Full authentication is required to access this resource")
    } else {
        return next.run(request).await;
    };
    let url = request.uri().path();
    json(status, &object! { "servlet": "atlas-hook", "message": why, "url": url, "status": status.to_string() })
}

fn login(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    base64::engine::general_purpose::STANDARD.decode(encoded).ok()
}

fn is_local(headers: &HeaderMap) -> bool {
    let authority = headers.get(header::HOST).and_then(|value| value.to_str().ok()?.parse::<Authority>().ok());
    let Some(authority) = authority else { return true };
    let host = authority.host();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
