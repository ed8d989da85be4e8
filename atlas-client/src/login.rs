//! Who the client says it is.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use atlas_kerberos::{Credentials, SPNEGO, SecurityContext};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::RequestBuilder;
use reqwest::header::{AUTHORIZATION, HeaderValue};

use crate::oauth::{Grant, Tokens};
use crate::{Builder, Error, ErrorKind};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Credentials. They go with every request, as does the session cookie that the server sets.
#[derive(Clone)]
pub struct Login(Kind);

#[derive(Clone)]
enum Kind {
    Basic { user: String, password: String },
    Token(String),
    TokenFile(PathBuf),
    OAuth(Tokens),
    Cookie(String),
    Kerberos(Credentials),
}

impl Login {
    /// A user and a password.
    pub fn basic(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self(Kind::Basic { user: user.into(), password: password.into() })
    }

    /// A bearer token.
    pub fn token(token: impl Into<String>) -> Self {
        Self(Kind::Token(token.into()))
    }

    /// A bearer token from a file: its first line that is neither blank nor a `#` comment. The file
    /// is read for each request, so it can be replaced at any time.
    pub fn token_file(path: impl Into<PathBuf>) -> Self {
        Self(Kind::TokenFile(path.into()))
    }

    /// OAuth2's client credentials, with which it gets bearer tokens from `token_url`: again at half of each one's life,
    /// and once after a 401. Microsoft Purview's scope is `https://purview.azure.net/.default`.
    pub fn oauth(
        token_url: impl Into<String>,
        id: impl Into<String>,
        secret: impl Into<String>,
        scope: Option<&str>,
    ) -> Self {
        let grant = Grant {
            url: token_url.into(),
            id: id.into(),
            secret: secret.into(),
            scope: scope.map(Into::into),
            uses_basic_auth: false,
        };
        Self(Kind::OAuth(Tokens::new(grant)))
    }

    /// A cookie from elsewhere, such as `hadoop-jwt=...`.
    pub fn cookie(cookie: impl Into<String>) -> Self {
        Self(Kind::Cookie(cookie.into()))
    }

    /// SPNEGO, with a copy of this user's Kerberos ticket. It needs the system's `libgssapi_krb5`.
    pub fn ticket_cache() -> Self {
        Self::kerberos(Credentials::default())
    }

    /// SPNEGO, with tickets that it gets from a keytab and keeps in memory.
    pub fn keytab(principal: impl Into<String>, path: impl AsRef<Path>) -> Self {
        Self::kerberos(Credentials {
            principal: principal.into(),
            keytab: path.as_ref().to_string_lossy().into(),
            ..Credentials::default()
        })
    }

    #[doc(hidden)]
    pub fn kerberos(credentials: Credentials) -> Self {
        Self(Kind::Kerberos(credentials))
    }

    /// Says whether the next request will have a new token.
    pub(crate) fn forget_token(&self) -> bool {
        let Kind::OAuth(tokens) = &self.0 else { return false };
        tokens.forget();
        true
    }

    pub(crate) async fn apply(
        &self,
        settings: &Builder,
        request: RequestBuilder,
        host: &str,
        cookies: &mut Vec<String>,
    ) -> Result<RequestBuilder, Error> {
        Ok(match &self.0 {
            Kind::Kerberos(credentials) => {
                let header = negotiate(credentials.clone(), host.into()).await?;
                request.header(AUTHORIZATION, header)
            }
            Kind::Basic { user, password } => request.basic_auth(user, Some(password)),
            Kind::Token(token) => request.bearer_auth(printable(token, "the token")?),
            Kind::TokenFile(path) => {
                let text = read_small_file(path)?;
                let token = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
                let what = format!("the token in {}", path.display());
                request.bearer_auth(printable(token.unwrap_or_default(), &what)?)
            }
            Kind::OAuth(tokens) => {
                let token = tokens.get(|| settings.all_certificates()).await?;
                request.bearer_auth(printable(&token, "the token")?)
            }
            Kind::Cookie(cookie) => {
                cookies.push(printable(cookie, "the cookie")?.into());
                request
            }
        })
    }
}

async fn negotiate(credentials: Credentials, host: String) -> Result<HeaderValue, Error> {
    let failed = |why: &dyn fmt::Display| Error::new(ErrorKind::Login, format!("Kerberos: {why}"));
    // This step may wait for the KDC.
    let step =
        tokio::task::spawn_blocking(move || SecurityContext::new(&credentials, SPNEGO, "HTTP", &host)?.step(&[]));
    let (token, _) = step.await.map_err(|error| failed(&error))?.map_err(|why| failed(&why))?;
    let mut header = HeaderValue::try_from(format!("Negotiate {}", BASE64_STANDARD.encode(token)))
        .map_err(|error| failed(&error))?;
    header.set_sensitive(true);
    Ok(header)
}

fn printable<'a>(secret: &'a str, what: &str) -> Result<&'a str, Error> {
    let secret = secret.trim();
    if secret.is_empty() || !secret.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(Error::new(ErrorKind::Settings, format!("{what} is empty, or is not plain ASCII text")));
    }
    Ok(secret)
}

pub(crate) fn read_small_file(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| Error::new(ErrorKind::Settings, format!("cannot read {}: {error}", path.display())))?;
    // C programs end a file with a NUL, and `echo >>` adds half a character to UTF-16.
    Ok(atlas_model::internal::text::decode(&bytes).replace(['\0', char::REPLACEMENT_CHARACTER], ""))
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Basic { user, .. } => write!(f, "Basic({user:?})"),
            Kind::Token(_) => f.write_str("Token"),
            Kind::TokenFile(path) => write!(f, "TokenFile({path:?})"),
            Kind::OAuth(tokens) => write!(f, "OAuth({:?})", tokens.grant.id),
            Kind::Cookie(_) => f.write_str("Cookie"),
            Kind::Kerberos(credentials) => credentials.fmt(f),
        }
    }
}
