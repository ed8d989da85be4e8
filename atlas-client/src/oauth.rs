//! OAuth's client credentials grant, which Kafka's login uses too.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use atlas_model::Value;
use atlas_model::internal::json::Json;
use reqwest::{Certificate, RequestBuilder, StatusCode};

use crate::error::Repeat;
use crate::servers::is_on_loopback;
use crate::{Error, ErrorKind, lock};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// A longer `error` is no code, and may quote the request.
const MAX_ERROR_CODE_BYTES: usize = 39;
/// For a token that does not say when it expires.
const DEFAULT_LIFETIME_SECS: u64 = 300;

/// What a token endpoint needs. It holds a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Grant {
    /// The token endpoint.
    pub url: String,
    /// The client's id.
    pub id: String,
    /// Its secret.
    pub secret: String,
    /// What the token is for.
    pub scope: Option<String>,
    /// Whether the id and the secret go in a header, as Kafka's client sends them, and not in the form.
    pub uses_basic_auth: bool,
}

/// What a token endpoint answers. It holds a secret.
pub struct IssuedToken {
    /// The access token.
    pub text: String,
    /// The endpoint's `expires_in`.
    pub lifetime_secs: Option<u64>,
}

impl Grant {
    /// A new token. The certificates are trusted beside the system's.
    pub async fn fetch(&self, trusted: Vec<Certificate>) -> Result<IssuedToken, Error> {
        self.request(trusted).await.map_err(|error| error.during("the token endpoint fails"))
    }

    async fn request(&self, trusted: Vec<Certificate>) -> Result<IssuedToken, Error> {
        let request = self.build_request(trusted)?;
        let unreachable = |error: reqwest::Error| Error::from(error.without_url()).with_repeat(Repeat::Safe);
        let mut reply = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(unreachable)?
            && body.len() < MAX_REPLY_BYTES
        {
            body.extend(chunk);
        }
        let answer = Value::parse(&body).unwrap_or_default();
        if reply.status().is_success()
            && let Some(token) = answer.get("access_token").and_then(Value::as_str)
        {
            return Ok(IssuedToken { text: token.into(), lifetime_secs: expires_in_secs(&answer) });
        }
        Err(self.refusal(reply.status(), &answer))
    }

    fn build_request(&self, trusted: Vec<Certificate>) -> Result<RequestBuilder, Error> {
        let url = reqwest::Url::parse(&self.url).map_err(|error| Error::new(ErrorKind::Settings, error))?;
        let mut http = reqwest::Client::builder().tls_certs_merge(trusted).redirect(reqwest::redirect::Policy::none());
        if is_on_loopback(&url) {
            http = http.no_proxy();
        }
        let mut request = http.timeout(TIMEOUT).build()?.post(url);
        let mut form = vec![("grant_type", "client_credentials")];
        if let Some(scope) = &self.scope {
            form.push(("scope", scope));
        }
        if self.uses_basic_auth {
            request = request.basic_auth(&self.id, Some(&self.secret));
        } else {
            form.push(("client_id", &self.id));
            form.push(("client_secret", &self.secret));
        }
        Ok(request.form(&form))
    }

    /// Of the answer it shows only the error's code, since a description may quote the request.
    fn refusal(&self, status: StatusCode, answer: &Value) -> Error {
        let code = answer.get("error").and_then(Value::as_str);
        let safe_code = code.filter(|code| code.len() <= MAX_ERROR_CODE_BYTES && !code.contains(&self.secret));
        let why = format!("{status}: {}", safe_code.unwrap_or("its answer has no access_token"));
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            Error::new(ErrorKind::Connection, why).with_repeat(Repeat::Safe)
        } else {
            Error::new(ErrorKind::Login, why)
        }
    }
}

fn expires_in_secs(answer: &Value) -> Option<u64> {
    let json = answer.get("expires_in")?.to_string();
    // Microsoft's first endpoint gives a string.
    let secs: f64 = json.trim_matches('"').parse().ok()?;
    Some(secs as u64)
}

/// The current token of a grant, which all clones share.
#[derive(Clone)]
pub(crate) struct Tokens {
    pub grant: Grant,
    current: Arc<Mutex<Option<Token>>>,
}

#[derive(Clone)]
struct Token {
    text: String,
    fetched: Instant,
    lifetime: Duration,
}

impl Tokens {
    pub(crate) fn new(grant: Grant) -> Self {
        Self { grant, current: Arc::default() }
    }

    /// A token is renewed at half of its life. If that fails, the old one serves for the other half.
    pub(crate) async fn get(&self, trusted: impl FnOnce() -> Result<Vec<Certificate>, Error>) -> Result<String, Error> {
        let current = lock(&self.current).clone();
        if let Some(token) = &current
            && token.fetched.elapsed() < token.lifetime / 2
        {
            return Ok(token.text.clone());
        }
        let fetched = Instant::now();
        match self.grant.fetch(trusted()?).await {
            Ok(IssuedToken { text, lifetime_secs }) => {
                let lifetime = Duration::from_secs(lifetime_secs.unwrap_or(DEFAULT_LIFETIME_SECS));
                *lock(&self.current) = Some(Token { text: text.clone(), fetched, lifetime });
                Ok(text)
            }
            Err(error) => match current {
                Some(token) if token.fetched.elapsed() < token.lifetime => Ok(token.text),
                _ => Err(error),
            },
        }
    }

    pub(crate) fn forget(&self) {
        *lock(&self.current) = None;
    }
}
