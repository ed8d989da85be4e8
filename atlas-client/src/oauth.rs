//! OAuth's client credentials grant, which Kafka's login uses too.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use atlas_model::{Json, Value};
use reqwest::Certificate;

use crate::error::Repeat;
use crate::{Error, ErrorKind, lock};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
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

impl Grant {
    /// A new token, and the endpoint's `expires_in`. The certificates are trusted beside the system's.
    pub async fn fetch(&self, trusted: Vec<Certificate>) -> Result<(String, Option<u64>), Error> {
        self.request(trusted).await.map_err(|error| error.during("the token endpoint fails"))
    }

    async fn request(&self, trusted: Vec<Certificate>) -> Result<(String, Option<u64>), Error> {
        let url = reqwest::Url::parse(&self.url).map_err(|error| Error::new(ErrorKind::Settings, error))?;
        let http = reqwest::Client::builder().tls_certs_merge(trusted).redirect(reqwest::redirect::Policy::none());
        let http = if matches!(url.host_str(), Some("localhost" | "127.0.0.1")) { http.no_proxy() } else { http };
        let (mut request, mut form) =
            (http.timeout(TIMEOUT).build()?.post(url), vec![("grant_type", "client_credentials")]);
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        match self.uses_basic_auth {
            true => request = request.basic_auth(&self.id, Some(&self.secret)),
            false => form.extend([("client_id", self.id.as_str()), ("client_secret", &self.secret)]),
        }
        let away = |error: reqwest::Error| Error::from(error.without_url()).with_repeat(Repeat::Safe);
        let (mut reply, mut body) = (request.form(&form).send().await.map_err(away)?, Vec::new());
        while let Some(chunk) = reply.chunk().await.map_err(away)?.filter(|_| body.len() < MAX_REPLY_BYTES) {
            body.extend(chunk);
        }
        let (status, answer) = (reply.status(), Value::parse(&body).unwrap_or_default());
        let text = |key| answer.get(key).and_then(Value::as_str);
        if let Some(token) = text("access_token").filter(|_| status.is_success()) {
            // Microsoft's first endpoint gives a string.
            let secs = answer.get("expires_in").and_then(|it| it.to_string().trim_matches('"').parse::<f64>().ok());
            return Ok((token.into(), secs.map(|secs| secs as u64)));
        }
        // Only the code, since a description may quote the request.
        let code = text("error").filter(|code| code.len() < 40 && !code.contains(&self.secret));
        let why = format!("{status}: {}", code.unwrap_or("its answer has no access_token"));
        Err(match status.is_server_error() || status.as_u16() == 429 {
            true => Error::new(ErrorKind::Connection, why).with_repeat(Repeat::Safe),
            false => Error::new(ErrorKind::Login, why),
        })
    }
}

/// The current token of a grant, which all clones share.
#[derive(Clone)]
pub struct Tokens {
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
    pub fn new(grant: Grant) -> Self {
        Self { grant, current: Arc::default() }
    }

    /// It is renewed at half of its life. If that fails, it serves for the other half.
    pub async fn get(&self, trusted: impl FnOnce() -> Result<Vec<Certificate>, Error>) -> Result<String, Error> {
        let current = lock(&self.current).clone();
        let within =
            |share: u32| current.clone().filter(|it| it.fetched.elapsed() < it.lifetime / share).map(|it| it.text);
        if let Some(token) = within(2) {
            return Ok(token);
        }
        let (fetched, trusted) = (Instant::now(), trusted()?);
        match self.grant.fetch(trusted).await {
            Ok((text, secs)) => {
                let lifetime = Duration::from_secs(secs.unwrap_or(DEFAULT_LIFETIME_SECS));
                *lock(&self.current) = Some(Token { text: text.clone(), fetched, lifetime });
                Ok(text)
            }
            Err(error) => within(1).ok_or(error),
        }
    }

    pub fn forget(&self) {
        *lock(&self.current) = None;
    }
}
