//! Kerberos logins, for REST and for Kafka. Tickets are kept in memory: no program is run, and neither the
//! environment nor the host's ticket cache is changed.
//!
//! It is a part of `atlas-hook`, and no API of its own: any release may change it.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cache;
mod library;

use std::ffi::{CStr, CString};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use library::{Buffer, Handle, Library, Oid, OidSet, Store};

/// The mechanism of SASL's GSSAPI.
pub const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
/// The mechanism of HTTP's Negotiate.
pub const SPNEGO: &[u8] = b"\x2b\x06\x01\x05\x05\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const SERVICE_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
const INITIATE: i32 = 1;
const MUTUAL_SEQUENCE_AND_INTEGRITY: u32 = 2 | 8 | 32;
/// In place of the default client keytab, from which the library would fill a cache unasked.
const NO_KEYTAB: &CStr = c"MEMORY:atlas-hook-none";
/// How often to look again while there is no cache's ticket to renew.
const RECHECK_SECONDS: u32 = 60;

/// Where tickets come from. An empty field is not set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    /// Whom to log in as, with a keytab.
    pub principal: String,
    /// The path of the keytab.
    pub keytab: String,
    /// The name of a ticket cache; by default, the host's.
    pub cache: String,
    /// Whether the cache stands in for a keytab that this user cannot read.
    pub may_use_cache: bool,
}

/// A name or a credential.
struct Owned(Handle, unsafe extern "C" fn(&mut u32, &mut Handle) -> u32);

/// One login at one service.
pub struct SecurityContext {
    library: &'static Library,
    mechanism: &'static [u8],
    credential: Owned,
    target: Owned,
    handle: Handle,
}

impl Credentials {
    /// Renews our copy of a cache's ticket, and says when to do so again. A keytab gives new tickets as needed.
    pub fn renew(&self) -> Duration {
        let uses_cache = self.keytab.is_empty() || (self.may_use_cache && File::open(&self.keytab).is_err());
        let seconds_to_next = if uses_cache { self.renew_cache() } else { None };
        Duration::from_secs(seconds_to_next.unwrap_or(RECHECK_SECONDS).into())
    }

    /// Gives half the seconds that the ticket then lasts, if there is one.
    fn renew_cache(&self) -> Option<u32> {
        let library = Library::get().ok()?;
        let own = self.copy_of_cache().ok()?;
        cache::renew(library, &own);
        let half_life = seconds_left(library, &own) / 2;
        (half_life > 0).then_some(half_life)
    }

    fn acquire(&self, library: &'static Library, mechanism: &'static [u8]) -> Result<Owned, String> {
        if self.keytab.is_empty() {
            return self.acquire_from_cache(library, mechanism);
        }
        let Err(error) = File::open(&self.keytab) else { return self.acquire_from_keytab(library, mechanism) };
        let why = format!("cannot read the keytab {}: {error}", self.keytab);
        if !self.may_use_cache {
            return Err(why);
        }
        self.acquire_from_cache(library, mechanism).map_err(|other| format!("{why}; and {other}"))
    }

    fn acquire_from_cache(&self, library: &Library, mechanism: &'static [u8]) -> Result<Owned, String> {
        let cache = self.copy_of_cache()?;
        let (credential, _) = acquire(library, mechanism, null_mut(), &cache, NO_KEYTAB)?;
        Ok(credential)
    }

    fn acquire_from_keytab(&self, library: &Library, mechanism: &'static [u8]) -> Result<Owned, String> {
        let name = match self.principal.as_str() {
            "" => None,
            principal => Some(import(library, principal, PRINCIPAL_NAME)?),
        };
        let name_handle = name.as_ref().map_or(null_mut(), |name| name.0);
        let keytab = c_text(format!("FILE:{}", self.keytab))?;
        let cache = self.memory("keytab")?;
        // With both, the library gets a ticket from the keytab whenever the cache's is half spent.
        let (credential, _) = acquire(library, mechanism, name_handle, &cache, &keytab)
            .map_err(|why| format!("no ticket for {} from the keytab {}: {why}", self.principal, self.keytab))?;
        Ok(credential)
    }

    /// It is copied again whenever the host's lasts longer.
    fn copy_of_cache(&self) -> Result<CString, String> {
        let library = Library::get()?;
        let own = self.memory("copy")?;
        let newest = self.memory("newest")?;
        let host = match self.cache.as_str() {
            "" => None,
            name => Some(c_text(name.into())?),
        };
        let _guard = lock_for_copying();
        let own_seconds = seconds_left(library, &own);
        // Even asking a cache how long it lasts may write to it, so a copy of the host's is asked.
        let is_newer = cache::copy(library, host.as_deref(), &newest) && seconds_left(library, &newest) > own_seconds;
        let is_replaced = is_newer && cache::copy(library, Some(&newest), &own);
        if is_replaced || own_seconds > 0 {
            return Ok(own);
        }
        let name = if host.is_some() { &self.cache } else { "of this user" };
        Err(format!("the ticket cache {name} has no valid ticket; run kinit"))
    }

    fn memory(&self, purpose: &str) -> Result<CString, String> {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        c_text(format!("MEMORY:atlas-hook-{purpose}-{:x}", hasher.finish()))
    }
}

impl SecurityContext {
    /// It may ask the KDC, as may [`step`](Self::step).
    pub fn new(credentials: &Credentials, mechanism: &'static [u8], service: &str, host: &str) -> Result<Self, String> {
        let library = Library::get()?;
        let credential = credentials.acquire(library, mechanism)?;
        let target = import(library, &format!("{service}@{host}"), SERVICE_NAME)?;
        Ok(Self { library, mechanism, credential, target, handle: null_mut() })
    }

    /// From the server's token to ours, and whether another is to come.
    pub fn step(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool), String> {
        let library = self.library;
        let mechanism = Oid::of(self.mechanism);
        let token = Buffer::of(token);
        let none = null_mut();
        let mut ours = Buffer::EMPTY;
        // SAFETY: the handles are this context's own, the nulls are optional, and the library fills `ours`.
        unsafe {
            let needs_more = library.check(|minor| {
                (library.gss_init_sec_context)(
                    minor,
                    self.credential.0,
                    &mut self.handle,
                    self.target.0,
                    &mechanism,
                    MUTUAL_SEQUENCE_AND_INTEGRITY,
                    0,
                    none,
                    &token,
                    none,
                    &mut ours,
                    none,
                    none,
                )
            });
            let ours = library.take(ours);
            Ok((ours, needs_more?))
        }
    }

    /// Checks a signed message of the server's, and signs our reply.
    pub fn answer(&self, message: &[u8], reply: &[u8]) -> Result<Vec<u8>, String> {
        let library = self.library;
        let none = null_mut();
        let mut theirs = Buffer::EMPTY;
        let mut ours = Buffer::EMPTY;
        // SAFETY: the library checks the handle's state, the nulls are optional, and it fills both buffers.
        unsafe {
            library.check(|minor| {
                (library.gss_unwrap)(minor, self.handle, &Buffer::of(message), &mut theirs, none, none)
            })?;
            library.take(theirs);
            library.check(|minor| (library.gss_wrap)(minor, self.handle, 0, 0, &Buffer::of(reply), none, &mut ours))?;
            Ok(library.take(ours))
        }
    }
}

/// It gives up after about a second, since a fork may have left the lock held for ever.
fn lock_for_copying() -> Option<MutexGuard<'static, ()>> {
    static COPYING: Mutex<()> = Mutex::new(());
    for _ in 0..1000 {
        if let Ok(guard) = COPYING.try_lock() {
            return Some(guard);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

fn import(library: &Library, name: &str, kind: &'static [u8]) -> Result<Owned, String> {
    let mut imported = Owned(null_mut(), library.gss_release_name);
    // SAFETY: the text outlives the call, which copies it.
    library.check(|minor| unsafe {
        (library.gss_import_name)(minor, &Buffer::of(name.as_bytes()), &Oid::of(kind), &mut imported.0)
    })?;
    Ok(imported)
}

/// With the seconds that it lasts.
fn acquire(
    library: &Library,
    mechanism: &'static [u8],
    name: Handle,
    cache: &CStr,
    keytab: &CStr,
) -> Result<(Owned, u32), String> {
    let mechanism = Oid::of(mechanism);
    let mechanisms = OidSet(1, &mechanism);
    let pairs = [[c"client_keytab".as_ptr(), keytab.as_ptr()], [c"ccache".as_ptr(), cache.as_ptr()]];
    let store = Store(pairs.len() as u32, pairs.as_ptr());
    let mut credential = Owned(null_mut(), library.gss_release_cred);
    let mut seconds = 0;
    // SAFETY: `name` is null or a name, and all that is pointed to outlives the call.
    library.check(|minor| unsafe {
        (library.gss_acquire_cred_from)(
            minor,
            name,
            0,
            &mechanisms,
            INITIATE,
            &store,
            &mut credential.0,
            null_mut(),
            &mut seconds,
        )
    })?;
    Ok((credential, seconds))
}

fn seconds_left(library: &Library, cache: &CStr) -> u32 {
    acquire(library, KERBEROS, null_mut(), cache, NO_KEYTAB).map_or(0, |(_, seconds)| seconds)
}

fn c_text(text: String) -> Result<CString, String> {
    CString::new(text).map_err(|_| "a Kerberos setting has a NUL".into())
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it was paired with the function that releases its kind.
            unsafe { self.1(&mut 0, &mut self.0) };
        }
    }
}

impl Drop for SecurityContext {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: it is valid, and is not used again.
            unsafe { (self.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
