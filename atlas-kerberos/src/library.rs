//! The system's MIT Kerberos library, loaded when it is first needed.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

#[cfg(not(target_os = "macos"))]
const FILE: &str = "libgssapi_krb5.so.2";
#[cfg(not(target_os = "macos"))]
const PACKAGE: &str = "the package krb5-libs or libgssapi-krb5-2";

/// Apple's own library lacks `gss_acquire_cred_from`. This folder is for Apple silicon only, which is as well: on Intel
/// Macs the library packs its structs differently.
#[cfg(target_os = "macos")]
const FILE: &str = "/opt/homebrew/opt/krb5/lib/libgssapi_krb5.dylib";
#[cfg(target_os = "macos")]
const PACKAGE: &str = "`brew install krb5`";

const ERROR_BITS: u32 = 0xffff_0000;
const CONTINUE_NEEDED: u32 = 1;
const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;

/// Any of the library's opaque pointers.
pub type Handle = *mut c_void;

#[repr(C)]
pub struct Buffer(usize, *const u8);

#[repr(C)]
pub struct Oid(u32, *const u8);

#[repr(C)]
pub struct OidSet(pub usize, pub *const Oid);

/// Keys with their values.
#[repr(C)]
pub struct Store(pub u32, pub *const [*const c_char; 2]);

/// More than a `krb5_creds` needs. Only the library looks inside.
pub type Ticket = [u64; 32];

impl Buffer {
    pub const EMPTY: Self = Self(0, std::ptr::null());

    /// It must not outlive the bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }
}

impl Oid {
    pub fn of(der: &'static [u8]) -> Self {
        Self(der.len() as u32, der.as_ptr())
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        fn load() -> Result<Library, libloading::Error> {
            // SAFETY: its initialisers are harmless, it is never unloaded, and each signature is that of its header.
            unsafe {
                let file = std::mem::ManuallyDrop::new(libloading::Library::new(FILE)?);
                Ok(Library { $($name: *file.get(stringify!($name).as_bytes())?,)+ })
            }
        }
    };
}

functions! {
    gss_import_name(&mut u32, &Buffer, &Oid, &mut Handle) -> u32;
    gss_acquire_cred_from(&mut u32, Handle, u32, &OidSet, c_int, &Store, &mut Handle, Handle, &mut u32) -> u32;
    gss_init_sec_context(&mut u32, Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, &Buffer, Handle, &mut Buffer, Handle, Handle) -> u32;
    gss_wrap(&mut u32, Handle, c_int, u32, &Buffer, Handle, &mut Buffer) -> u32;
    gss_unwrap(&mut u32, Handle, &Buffer, &mut Buffer, Handle, Handle) -> u32;
    gss_display_status(&mut u32, u32, c_int, Handle, &mut u32, &mut Buffer) -> u32;
    gss_release_buffer(&mut u32, &mut Buffer) -> u32;
    gss_release_name(&mut u32, &mut Handle) -> u32;
    gss_release_cred(&mut u32, &mut Handle) -> u32;
    gss_delete_sec_context(&mut u32, &mut Handle, Handle) -> u32;
    krb5_init_context(&mut Handle) -> i32;
    krb5_free_context(Handle);
    krb5_cc_default(Handle, &mut Handle) -> i32;
    krb5_cc_resolve(Handle, *const c_char, &mut Handle) -> i32;
    krb5_cc_get_principal(Handle, Handle, &mut Handle) -> i32;
    krb5_cc_initialize(Handle, Handle, Handle) -> i32;
    krb5_cc_copy_creds(Handle, Handle, Handle) -> i32;
    krb5_cc_store_cred(Handle, Handle, &mut Ticket) -> i32;
    krb5_cc_close(Handle, Handle) -> i32;
    krb5_get_renewed_creds(Handle, &mut Ticket, Handle, Handle, *const c_char) -> i32;
    krb5_free_cred_contents(Handle, &mut Ticket);
    krb5_free_principal(Handle, Handle);
}

impl Library {
    /// A failure is not kept, so installing the package ends the outage.
    pub fn get() -> Result<&'static Self, String> {
        static LOADED: OnceLock<Library> = OnceLock::new();
        if let Some(library) = LOADED.get() {
            return Ok(library);
        }
        let library = load().map_err(|error| format!("Kerberos needs {FILE}, from {PACKAGE}: {error}"))?;
        Ok(LOADED.get_or_init(|| library))
    }

    /// Makes a GSS call, which is given the place for its minor status. Says whether more steps are needed.
    pub fn check(&self, call: impl FnOnce(&mut u32) -> u32) -> Result<bool, String> {
        let mut minor = 0;
        let major = call(&mut minor);
        if major & ERROR_BITS == 0 {
            return Ok(major & CONTINUE_NEEDED != 0);
        }
        let (status, kind) = if minor == 0 { (major, MAJOR_STATUS) } else { (minor, MINOR_STATUS) };
        let mut text = Buffer::EMPTY;
        // SAFETY: the library fills the buffer, or leaves it empty.
        unsafe {
            (self.gss_display_status)(&mut 0, status, kind, null_mut(), &mut 0, &mut text);
            Err(String::from_utf8_lossy(&self.take(text)).into())
        }
    }

    /// # Safety
    /// The buffer is empty, or was filled by the library.
    pub unsafe fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        // SAFETY: it then has that many bytes, and is the library's to free.
        unsafe {
            let bytes =
                if buffer.1.is_null() { Vec::new() } else { std::slice::from_raw_parts(buffer.1, buffer.0).into() };
            (self.gss_release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }
}
