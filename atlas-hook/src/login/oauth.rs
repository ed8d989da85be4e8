//! OAuth bearer tokens: from a token endpoint, from a file, or unsigned.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::read_file;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// For a token that does not say when it expires.
const DEFAULT_LIFETIME_SECS: u64 = 300;

/// Where tokens come from. It holds secrets.
#[derive(Clone, PartialEq, Eq)]
pub enum TokenSource {
    /// OAuth's client credentials grant. `trusted` has PEM certificates to trust beside the system's.
    Endpoint {
        url: String,
        id: String,
        secret: String,
        scope: Option<String>,
        trusted: String,
    },
    File(PathBuf),
    /// Kafka's default, which is for trying things out.
    Unsigned {
        subject: String,
    },
}

impl TokenSource {
    /// A new token, and the seconds for which it is valid.
    pub fn fetch(&self, now_secs: u64) -> Result<(String, u64), String> {
        let (token, stated_secs) = match self {
            Self::File(path) => (atlas_model::text::decode(&read_file(path)?).trim().into(), None),
            Self::Unsigned { subject } => {
                let claims = json!({ "sub": subject, "iat": now_secs, "exp": now_secs + 3600 });
                (format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), BASE64.encode(claims.to_string())), None)
            }
            Self::Endpoint { url, id, secret, scope, trusted } => {
                run(request(url, id, secret, scope.as_deref(), trusted))
                    .map_err(|why| format!("the token endpoint fails: {why}"))?
            }
        };
        let claimed_secs = expiry_secs(&token).map(|end| end.saturating_sub(now_secs));
        match claimed_secs.or(stated_secs).unwrap_or(DEFAULT_LIFETIME_SECS) {
            0 => Err("the token has expired".into()),
            secs => Ok((token, secs.min(86_400))),
        }
    }
}

/// The `exp` claim, if the token is a JWT.
fn expiry_secs(token: &str) -> Option<u64> {
    let claims: Value = serde_json::from_slice(&BASE64.decode(token.split('.').nth(1)?).ok()?).ok()?;
    claims["exp"].as_f64().map(|end| end as u64)
}

/// Gives the token, and the endpoint's `expires_in`.
async fn request(
    url: &str,
    id: &str,
    secret: &str,
    scope: Option<&str>,
    trusted: &str,
) -> Result<(String, Option<u64>), String> {
    let url = reqwest::Url::parse(url).map_err(|error| error.to_string())?;
    let trusted = reqwest::Certificate::from_pem_bundle(trusted.as_bytes()).map_err(explain)?;
    let http = reqwest::Client::builder().tls_certs_merge(trusted).redirect(reqwest::redirect::Policy::none());
    let http = if matches!(url.host_str(), Some("localhost" | "127.0.0.1")) { http.no_proxy() } else { http };
    let form: Vec<_> =
        [("grant_type", "client_credentials")].into_iter().chain(scope.map(|scope| ("scope", scope))).collect();
    let request = http.timeout(TIMEOUT).build().map_err(explain)?.post(url).basic_auth(id, Some(secret)).form(&form);
    let mut reply = request.send().await.and_then(reqwest::Response::error_for_status).map_err(explain)?;
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(explain)?.filter(|_| body.len() < MAX_REPLY_BYTES) {
        body.extend(chunk);
    }
    let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
    let token = reply["access_token"].as_str().ok_or("its answer has no access_token")?;
    Ok((token.into(), reply["expires_in"].as_u64()))
}

/// On a thread of its own, since a subscriber may be polled inside the host's runtime.
fn run<T: Send>(work: impl Future<Output = Result<T, String>> + Send) -> Result<T, String> {
    let run = || {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let result = runtime.block_on(work);
        runtime.shutdown_background();
        result
    };
    std::thread::scope(|scope| std::thread::Builder::new().spawn_scoped(scope, run).ok()?.join().ok())
        .unwrap_or(Err("no thread could ask it".into()))
}

fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
