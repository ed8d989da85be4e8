//! The configured servers, which of them is active, and our session with each.

use std::fmt;
use std::net::IpAddr;
use std::sync::Mutex;

use cookie_store::CookieStore;
use reqwest::Url;
use reqwest::header::{HeaderMap, SET_COOKIE};

use crate::{Error, ErrorKind, lock};

const MAX_COOKIES: usize = 64;

#[derive(Debug)]
pub struct Servers {
    pub all: Vec<Server>,
    current: Mutex<Current>,
}

/// Which server gets the next request. The numbers are indexes into [`Servers::all`].
#[derive(Debug, Clone, Copy)]
pub enum Current {
    /// This one is thought to be active.
    Trusted(usize),
    /// The active one has to be found out.
    Unknown { ask_first: usize },
}

pub struct Server {
    /// Ends in `/api/atlas/`.
    pub base: Url,
    cookies: Mutex<CookieStore>,
}

impl Servers {
    pub fn new(addresses: &[String]) -> Result<Self, Error> {
        let all = addresses.iter().map(|address| Server::new(address)).collect::<Result<Vec<_>, _>>()?;
        if all.is_empty() {
            return Err(Error::new(ErrorKind::Settings, "no address is given"));
        }
        Ok(Self { all, current: Mutex::new(Current::Unknown { ask_first: 0 }) })
    }

    pub fn are_on_loopback(&self) -> bool {
        self.all.iter().all(|server| is_on_loopback(&server.base))
    }

    pub fn current(&self) -> Current {
        match *lock(&self.current) {
            Current::Unknown { ask_first } if self.all.len() == 1 => Current::Trusted(ask_first),
            current => current,
        }
    }

    pub fn trust(&self, index: usize) {
        *lock(&self.current) = Current::Trusted(index);
    }

    pub fn distrust(&self, index: usize) {
        *lock(&self.current) = Current::Unknown { ask_first: (index + 1) % self.all.len() };
    }

    /// The other configured server that a redirect points to. The rest of the location is not used, since Atlas
    /// garbles the query.
    pub fn named_by(&self, location: &Url, from: usize) -> Option<usize> {
        let origin = location.origin();
        let mut first_at_origin = None;
        for (index, server) in self.all.iter().enumerate() {
            if index == from || server.base.origin() != origin {
                continue;
            }
            if location.path().starts_with(server.base.path()) {
                return Some(index);
            }
            first_at_origin.get_or_insert(index);
        }
        // Behind one gateway, only the path tells the servers apart.
        if origin == self.all[from].base.origin() { None } else { first_at_origin }
    }
}

/// A proxy is never used for such an address, since it would get the login and reach its own loopback.
pub fn is_on_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Server {
    fn new(address: &str) -> Result<Self, Error> {
        let fault = |why: &str| {
            let shown = atlas_model::internal::secrets::Location::parse(address);
            Error::new(ErrorKind::Settings, format!("the address {shown} {why}"))
        };
        let mut base = match Url::parse(address.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => return Err(fault("is not an http:// or https:// URL")),
        };
        let has_login = !base.username().is_empty() || base.password().is_some();
        if has_login || base.query().is_some() || base.fragment().is_some() {
            return Err(fault("may have no login, query or fragment in it"));
        }
        let path = base.path().trim_end_matches('/');
        let prefix = path.strip_suffix("/api/atlas/v2").or(path.strip_suffix("/api/atlas")).unwrap_or(path);
        base.set_path(&format!("{prefix}/api/atlas/"));
        Ok(Self { base, cookies: Mutex::default() })
    }

    /// The cookies to send to `url`, each as `name=value`. Hadoop ends a session by emptying its cookie.
    pub fn cookies(&self, url: &Url) -> Vec<String> {
        lock(&self.cookies)
            .get_request_values(url)
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}={value}"))
            .collect()
    }

    pub fn keep_cookies(&self, url: &Url, headers: &HeaderMap) {
        let mut cookies = lock(&self.cookies);
        for header in headers.get_all(SET_COOKIE).iter().filter_map(|header| header.to_str().ok()) {
            // A cookie that is malformed, or is for another host, is left out.
            let Ok(cookie) = cookie_store::Cookie::parse(header.to_owned(), url) else { continue };
            let is_known = cookies.iter_any().any(|known| known.name() == cookie.name());
            // A server that keeps inventing cookies must not fill the host's memory.
            if is_known || cookies.iter_any().count() < MAX_COOKIES {
                let _ = cookies.insert(cookie, url);
            }
        }
    }

    /// Forgets the cookies, and says whether there were any.
    pub fn end_session(&self) -> bool {
        let cookies = std::mem::take(&mut *lock(&self.cookies));
        cookies.iter_unexpired().next().is_some()
    }
}

/// A session cookie is as good as a password.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.base.as_str().fmt(f)
    }
}
