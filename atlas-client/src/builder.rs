//! A client's settings.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, Identity};

use crate::servers::Servers;
use crate::{Error, ErrorKind, Login};

/// Under the 30 s after which Atlas's server closes an idle connection.
const KEEP_IDLE: Duration = Duration::from_secs(20);

/// Settings for a [`Client`](crate::Client).
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(crate) addresses: Vec<String>,
    ca_file: Option<PathBuf>,
    trusted_pem: Option<String>,
    identity_pem: Option<IdentityPem>,
    connect_timeout: Duration,
    pub(crate) login: Option<Login>,
    pub(crate) timeout: Duration,
    pub(crate) tries: u32,
    pub(crate) max_delay: Duration,
    pub(crate) collection: Option<String>,
    pub(crate) is_interrupted: std::sync::OnceLock<fn() -> bool>,
}

#[derive(Clone)]
struct IdentityPem {
    chain: String,
    key: String,
}

impl Builder {
    pub(crate) fn new(addresses: Vec<String>) -> Self {
        Self {
            addresses,
            ca_file: None,
            trusted_pem: None,
            identity_pem: None,
            connect_timeout: Duration::from_secs(10),
            login: None,
            timeout: Duration::from_secs(60),
            tries: 4,
            max_delay: Duration::from_secs(5),
            collection: None,
            is_interrupted: Default::default(),
        }
    }

    /// There is none by default.
    pub fn login(self, login: Login) -> Self {
        Self { login: Some(login), ..self }
    }

    /// Trusts the certificates in this PEM file, beside the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Trusts these PEM certificates, and not the system's.
    pub fn trust_only(self, pem: impl Into<String>) -> Self {
        Self { trusted_pem: Some(pem.into()), ..self }
    }

    /// For mutual TLS: the client's certificates and its PKCS#8 key, both in PEM.
    pub fn identity(self, chain: impl Into<String>, key: impl Into<String>) -> Self {
        Self { identity_pem: Some(IdentityPem { chain: chain.into(), key: key.into() }), ..self }
    }

    /// For making a connection; 10 s by default.
    pub fn connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// For one try at a call; 60 s by default. Purge, import and export get ten times this.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How often a call that is safe to repeat is tried in all, and the longest pause between two
    /// tries; 4 and 5 s by default. What looks like a failover gets that whole pause, as in Atlas's own client.
    /// `Retry-After` can make a pause longer, up to the timeout.
    pub fn retries(self, tries: u32, max_delay: Duration) -> Self {
        Self { tries: tries.max(1), max_delay, ..self }
    }

    /// The collection of Microsoft Purview that entities are written to. It moves those that are in another.
    pub fn purview_collection(self, id: impl Into<String>) -> Self {
        Self { collection: Some(id.into()), ..self }
    }

    pub(crate) fn http(&self, servers: &Servers) -> Result<reqwest::Client, Error> {
        let mut http = reqwest::Client::builder()
            // Not like a browser's, which would make Atlas ask for a CSRF token.
            .user_agent(concat!("atlas-hook/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            .pool_idle_timeout(KEEP_IDLE)
            .tls_certs_merge(self.certificates()?);
        if servers.are_on_loopback() {
            http = http.no_proxy();
        }
        self.with_stores(http)
            .and_then(ClientBuilder::build)
            .map_err(|error| Error::new(ErrorKind::Settings, Error::from(error)))
    }

    fn with_stores(&self, mut http: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        if let Some(pem) = &self.trusted_pem {
            http = http.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?);
        }
        if let Some(IdentityPem { chain, key }) = &self.identity_pem {
            http = http.identity(Identity::from_pkcs8_pem(chain.as_bytes(), key.as_bytes())?);
        }
        Ok(http)
    }

    /// The certificates of both `ca_file` and `trust_only`.
    pub(crate) fn all_certificates(&self) -> Result<Vec<Certificate>, Error> {
        let stored = Certificate::from_pem_bundle(self.trusted_pem.as_deref().unwrap_or_default().as_bytes())?;
        Ok([self.certificates()?, stored].concat())
    }

    pub(crate) fn certificates(&self) -> Result<Vec<Certificate>, Error> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let pem = crate::login::read_small_file(path)?;
        match Certificate::from_pem_bundle(pem.as_bytes()) {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(Error::new(ErrorKind::Settings, format!("{} holds no PEM certificate", path.display()))),
        }
    }
}

/// An address that was not checked yet may hold a password.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("login", &self.login)
            .field("ca_file", &self.ca_file)
            .field("connect_timeout", &self.connect_timeout)
            .field("timeout", &self.timeout)
            .field("tries", &self.tries)
            .field("max_delay", &self.max_delay)
            .finish_non_exhaustive()
    }
}
