//! The REST API and the page.

mod admin;
mod entities;
mod guard;
mod page;
mod reply;
mod request;
mod search;
mod types;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, RawPathParams, State};
use axum::http::{Method, StatusCode, Uri, header};
use axum::middleware::{from_fn_with_state, map_request};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, any, get, on};
use reply::{Answer, json, no_route, respond};
use request::Request;

use crate::json::object;
use crate::shared::Shared;

const MAX_BODY_BYTES: usize = 256 << 20;
const PAGE_POLICY: &str =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'";

pub fn routes(shared: Arc<Shared>) -> Router {
    let routes = Router::new()
        .route("/", page_file("html", include_str!("../page/index.html")))
        .route("/page.js", page_file("javascript", include_str!("../page/page.js")))
        .route("/parts.js", page_file("javascript", include_str!("../page/parts.js")))
        .route("/lineage.js", page_file("javascript", include_str!("../page/lineage.js")))
        .route("/audit.js", page_file("javascript", include_str!("../page/audit.js")))
        .route("/page.css", page_file("css", include_str!("../page/page.css")))
        .route("/favicon.ico", get(StatusCode::NO_CONTENT))
        .route("/api/atlas/admin/status", any(status))
        .merge(api().layer(from_fn_with_state(shared.clone(), guard::require_login)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(shared);
    // A router's own layers run after it has chosen a route, so the path is corrected by an outer one.
    Router::new().fallback_service(routes).layer(map_request(without_empty_segments))
}

/// The routes that need a login.
fn api() -> Router<Arc<Shared>> {
    let ready = any("Service is ready to accept requests");
    let mut api =
        Router::new().route("/api/atlas/admin/readiness", ready.clone()).route("/api/atlas/admin/liveness", ready);
    for (method, path, handle) in admin::ROUTES {
        api = api.route(&format!("/api/atlas/{path}"), blocking(*method, *handle));
    }
    let tables = [
        ("types", types::ROUTES),
        ("entity", entities::ROUTES),
        ("entity/guid/{guid}", entities::ROUTES_OF_ONE),
        ("entity/uniqueAttribute/type/{type}", entities::ROUTES_OF_ONE),
        ("relationship", entities::RELATIONSHIP_ROUTES),
        ("lineage", entities::LINEAGE_ROUTES),
        ("search", search::ROUTES),
    ];
    for (prefix, routes) in tables {
        for (method, path, handle) in routes {
            let in_transaction = |shared: &Shared, request: &Request| {
                shared.store.run(&shared.store.settings.user, |tx| handle(tx, request))
            };
            api = api.route(&format!("/api/atlas/v2/{prefix}{path}"), blocking(*method, in_transaction));
        }
    }
    let missing = async |method: Method, uri: Uri| respond(no_route(method.as_str(), uri.path()));
    api.fallback(missing).method_not_allowed_fallback(missing)
}

/// Runs `handle` on a thread that may wait for the store.
fn blocking(
    method: MethodFilter,
    handle: impl Fn(&Shared, &Request) -> Answer + Copy + Send + Sync + 'static,
) -> MethodRouter<Arc<Shared>> {
    on(method, move |State(shared): State<Arc<Shared>>, uri: Uri, path: RawPathParams, body: Bytes| async move {
        let request = Request::new(uri, &path, body);
        let answered = tokio::task::spawn_blocking(move || respond(handle(&shared, &request))).await;
        answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    })
}

fn page_file(kind: &str, text: &'static str) -> MethodRouter<Arc<Shared>> {
    let kind = format!("text/{kind}; charset=utf-8");
    get(([(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, PAGE_POLICY.into())], text))
}

async fn status(State(shared): State<Arc<Shared>>) -> Response {
    json(200, &object! { "Status": if shared.is_unavailable.load(SeqCst) { "BECOMING_ACTIVE" } else { "ACTIVE" } })
}

/// Stock clients send doubled and trailing slashes, and Atlas takes them.
async fn without_empty_segments(mut request: axum::extract::Request) -> axum::extract::Request {
    let segments: Vec<_> = request.uri().path().split('/').filter(|segment| !segment.is_empty()).collect();
    if let Ok(uri) = format!("/{}?{}", segments.join("/"), request.uri().query().unwrap_or_default()).parse() {
        *request.uri_mut() = uri;
    }
    request
}
