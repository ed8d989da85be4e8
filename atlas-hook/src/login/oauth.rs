//! OAuth bearer tokens: from a token endpoint, from a file, or unsigned.

use std::path::PathBuf;

use atlas_client::internal::Grant;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde_json::{Value, json};

use super::read_file;

/// For a token that does not say when it expires.
const DEFAULT_LIFETIME_SECS: u64 = 300;
const UNSIGNED_LIFETIME_SECS: u64 = 3600;
const MAX_LIFETIME_SECS: u64 = 86_400;

/// Where tokens come from. It holds secrets.
#[derive(Clone, PartialEq, Eq)]
pub enum TokenSource {
    /// OAuth's client credentials grant. `trusted` has PEM certificates to trust beside the system's.
    Endpoint {
        grant: Grant,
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
            Self::File(path) => {
                let text = atlas_model::internal::text::decode(&read_file(path)?);
                (text.trim().into(), None)
            }
            Self::Unsigned { subject } => (unsigned_token(subject, now_secs), None),
            Self::Endpoint { grant, trusted } => {
                let trusted =
                    reqwest::Certificate::from_pem_bundle(trusted.as_bytes()).map_err(|error| error.to_string())?;
                let issued = block_on(async { grant.fetch(trusted).await.map_err(|error| error.to_string()) })?;
                (issued.text, issued.lifetime_secs)
            }
        };
        let claimed_secs = expiry_secs(&token).map(|end| end.saturating_sub(now_secs));
        match claimed_secs.or(stated_secs).unwrap_or(DEFAULT_LIFETIME_SECS) {
            0 => Err("the token has expired".into()),
            secs => Ok((token, secs.min(MAX_LIFETIME_SECS))),
        }
    }
}

fn unsigned_token(subject: &str, now_secs: u64) -> String {
    let claims = json!({ "sub": subject, "iat": now_secs, "exp": now_secs + UNSIGNED_LIFETIME_SECS });
    format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), BASE64.encode(claims.to_string()))
}

/// The `exp` claim, if the token is a JWT.
fn expiry_secs(token: &str) -> Option<u64> {
    let encoded_claims = token.split('.').nth(1)?;
    let json = BASE64.decode(encoded_claims).ok()?;
    let claims: Value = serde_json::from_slice(&json).ok()?;
    claims["exp"].as_f64().map(|end| end as u64)
}

/// On a thread of its own, since a subscriber may be polled inside the host's runtime.
fn block_on<T: Send>(work: impl Future<Output = Result<T, String>> + Send) -> Result<T, String> {
    let run = || {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
        let result = runtime.block_on(work);
        runtime.shutdown_background();
        result
    };
    let result = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, run).ok()?;
        thread.join().ok()
    });
    result.unwrap_or(Err("no thread could ask it".into()))
}
