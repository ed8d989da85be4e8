//! The client, and what its clones share.

use std::sync::{Arc, Mutex, OnceLock};

use crate::driver::Driver;
use crate::servers::Servers;
use crate::{Builder, Error};

/// Talks to one Atlas, which may have several servers. It is cheap to clone, and usable from any
/// thread. In a forked child, use `wait`.
#[derive(Debug, Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    /// Set inside `wait`, whose runtime has connections of its own.
    pub(crate) blocking: Option<reqwest::Client>,
    /// Whether it waits out a rate limit, however few tries its settings allow.
    pub(crate) is_patient: bool,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) settings: Builder,
    pub(crate) servers: Servers,
    http: OnceLock<reqwest::Client>,
    pub(crate) driver: Mutex<Option<Arc<Driver>>>,
}

impl Client {
    /// Starts a client for these base URLs, such as `http://atlas:21000`. A gateway's path is kept,
    /// and `/api/atlas` goes after it.
    pub fn builder(addresses: impl IntoIterator<Item = impl Into<String>>) -> Builder {
        Builder::new(addresses.into_iter().map(Into::into).collect())
    }

    /// A client that waits out a rate limit, for the later requests of one event. After a failure the caller could only
    /// start again from the first request, and under a rate limit would never reach the last.
    #[doc(hidden)]
    #[must_use]
    pub fn patient(&self) -> Self {
        Self { is_patient: true, ..self.clone() }
    }

    pub(crate) fn http(&self) -> Result<reqwest::Client, Error> {
        if let Some(http) = self.blocking.as_ref().or(self.shared.http.get()) {
            return Ok(http.clone());
        }
        let http = self.shared.settings.http(&self.shared.servers)?;
        Ok(self.shared.http.get_or_init(|| http).clone())
    }
}

impl Builder {
    /// It makes no connection, and starts no thread.
    ///
    /// # Errors
    /// If an address is not an HTTP URL, or the CA file cannot be read.
    pub fn build(self) -> Result<Client, Error> {
        self.certificates()?;
        let servers = Servers::new(&self.addresses)?;
        let shared = Shared { settings: self, servers, http: OnceLock::new(), driver: Mutex::default() };
        Ok(Client { shared: Arc::new(shared), blocking: None, is_patient: false })
    }
}
