//! Our copy of the host's ticket cache. Using a cache adds tickets to it, so the host's is only ever read.

use std::ffi::CStr;
use std::ptr::null_mut;

use super::library::{Handle, Library, Ticket};

/// An open cache, and whose tickets it has.
struct Cache {
    library: &'static Library,
    context: Handle,
    cache: Handle,
    principal: Handle,
}

impl Cache {
    /// With no name, the host's default one.
    fn open(library: &'static Library, name: Option<&CStr>) -> Option<Self> {
        let mut opened = Self { library, context: null_mut(), cache: null_mut(), principal: null_mut() };
        // SAFETY: each call runs only if the one that makes its handles has succeeded.
        let is_open = unsafe {
            (library.krb5_init_context)(&mut opened.context) == 0
                && match name {
                    Some(name) => (library.krb5_cc_resolve)(opened.context, name.as_ptr(), &mut opened.cache) == 0,
                    None => (library.krb5_cc_default)(opened.context, &mut opened.cache) == 0,
                }
                && (library.krb5_cc_get_principal)(opened.context, opened.cache, &mut opened.principal) == 0
        };
        is_open.then_some(opened)
    }
}

/// Says whether there was anything to copy.
pub fn copy(library: &'static Library, from: Option<&CStr>, to: &CStr) -> bool {
    let Some(from) = Cache::open(library, from) else { return false };
    let mut target = null_mut();
    // SAFETY: the handles of `from` are valid, and `target` is used only between its resolving and its close.
    unsafe {
        if (library.krb5_cc_resolve)(from.context, to.as_ptr(), &mut target) != 0 {
            return false;
        }
        let is_copied = (library.krb5_cc_initialize)(from.context, target, from.principal) == 0
            && (library.krb5_cc_copy_creds)(from.context, from.cache, target) == 0;
        (library.krb5_cc_close)(from.context, target);
        is_copied
    }
}

/// As `kinit -R`. A ticket that cannot be renewed stays as it is.
pub fn renew(library: &'static Library, name: &CStr) {
    let Some(opened) = Cache::open(library, Some(name)) else { return };
    let mut ticket = Ticket::default();
    // SAFETY: the handles are valid, and the ticket is used and freed only if the library has filled it.
    unsafe {
        if (library.krb5_get_renewed_creds)(
            opened.context,
            &mut ticket,
            opened.principal,
            opened.cache,
            std::ptr::null(),
        ) == 0
        {
            (library.krb5_cc_initialize)(opened.context, opened.cache, opened.principal);
            (library.krb5_cc_store_cred)(opened.context, opened.cache, &mut ticket);
            (library.krb5_free_cred_contents)(opened.context, &mut ticket);
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        // SAFETY: a handle that is not null is valid, and is not used again.
        unsafe {
            if !self.cache.is_null() {
                (self.library.krb5_free_principal)(self.context, self.principal);
                (self.library.krb5_cc_close)(self.context, self.cache);
            }
            if !self.context.is_null() {
                (self.library.krb5_free_context)(self.context);
            }
        }
    }
}
