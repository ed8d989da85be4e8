//! SASL's GSSAPI mechanism (RFC 4752), as a plugin of the Cyrus library that librdkafka calls. Cyrus's own
//! plugin would need a Kerberos library at build time, and would use the host's ticket cache.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_ulong, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use atlas_kerberos::{Credentials, KERBEROS, SecurityContext};
use sasl2_sys::prelude::*;

/// No security layer, and no limit on its buffers.
const NO_LAYER: [u8; 4] = [1, 0, 0, 0];

#[derive(Default)]
struct Exchange {
    context: Option<SecurityContext>,
    is_established: bool,
    /// Cyrus reads it after the step.
    output: Vec<u8>,
}

/// Who logs in, and to what.
struct Parties<'a> {
    /// The text from [`prepare`].
    user: &'a str,
    service: &'a str,
    host: &'a str,
}

/// Gives the `sasl.username` that tells the plugin whom to log in as: no other setting reaches it.
pub fn prepare(credentials: &Credentials) -> String {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    // SAFETY: the name is static, and `describe` keeps the contract of a plugin's entry point.
    REGISTERED.call_once(|| unsafe {
        sasl_client_init(null());
        sasl_client_add_plugin(c"atlas-hook".as_ptr(), Some(describe));
    });
    serde_json::json!([credentials.principal, credentials.keytab, credentials.cache, credentials.may_use_cache])
        .to_string()
}

/// Reads the text from [`prepare`].
fn credentials_in(user: &str) -> Result<Credentials, String> {
    let (principal, keytab, cache, may_use_cache) = serde_json::from_str(user).map_err(|_| "no credentials are set")?;
    Ok(Credentials { principal, keytab, cache, may_use_cache })
}

impl Exchange {
    /// Says whether this step was the last.
    fn step(&mut self, parties: &Parties<'_>, input: &[u8]) -> Result<bool, String> {
        let context = match &mut self.context {
            Some(context) => context,
            None => {
                let credentials = credentials_in(parties.user)?;
                self.context.insert(SecurityContext::new(&credentials, KERBEROS, parties.service, parties.host)?)
            }
        };
        if self.is_established {
            self.output = context.answer(input, &NO_LAYER)?;
            return Ok(true);
        }
        let (output, needs_more) = context.step(input)?;
        self.output = output;
        self.is_established = !needs_more;
        Ok(false)
    }
}

unsafe extern "C" fn describe(
    _: *const sasl_utils_t,
    _: c_int,
    version: *mut c_int,
    plugins: *mut *mut sasl_client_plug_t,
    count: *mut c_int,
) -> c_int {
    static NO_PROMPTS: [c_ulong; 1] = [SASL_CB_LIST_END];
    // SAFETY: zero is valid for every field, and Cyrus gives three places to write to. The plugin is never freed.
    unsafe {
        *plugins = Box::into_raw(Box::new(sasl_client_plug_t {
            mech_name: c"GSSAPI".as_ptr(),
            features: SASL_FEAT_WANT_CLIENT_FIRST,
            required_prompts: NO_PROMPTS.as_ptr(),
            mech_new: Some(begin),
            mech_step: Some(step),
            mech_dispose: Some(end),
            ..std::mem::zeroed()
        }));
        *version = SASL_CLIENT_PLUG_VERSION as c_int;
        *count = 1;
    }
    SASL_OK
}

unsafe extern "C" fn begin(_: *mut c_void, _: *mut sasl_client_params_t, exchange: *mut *mut c_void) -> c_int {
    // SAFETY: Cyrus gives the place, and hands its value to `step` and then to `end`.
    unsafe { *exchange = Box::into_raw(Box::<Exchange>::default()).cast() };
    SASL_OK
}

unsafe extern "C" fn end(exchange: *mut c_void, _: *const sasl_utils_t) {
    // SAFETY: it came from `begin`, and this is its last use.
    drop(unsafe { Box::from_raw(exchange.cast::<Exchange>()) });
}

unsafe extern "C" fn step(
    exchange: *mut c_void,
    parameters: *mut sasl_client_params_t,
    input: *const c_char,
    input_bytes: c_uint,
    _: *mut *mut sasl_interact_t,
    output: *mut *const c_char,
    output_bytes: *mut c_uint,
    outcome: *mut sasl_out_params_t,
) -> c_int {
    // SAFETY: the exchange came from `begin`, and only one thread has it. Cyrus keeps all else valid for the call,
    // and `input` has that many bytes unless it is null.
    unsafe {
        let exchange = &mut *exchange.cast::<Exchange>();
        let parameters = &*parameters;
        let text =
            |text: *const c_char| if text.is_null() { "" } else { CStr::from_ptr(text).to_str().unwrap_or_default() };
        let parties = Parties {
            user: text(user(&*parameters.utils)),
            service: text(parameters.service),
            host: text(parameters.serverFQDN),
        };
        let input = if input.is_null() { &[] } else { std::slice::from_raw_parts(input.cast(), input_bytes as usize) };
        let stepped = catch_unwind(AssertUnwindSafe(|| exchange.step(&parties, input))).unwrap_or(Err("a bug".into()));
        *output = exchange.output.as_ptr().cast();
        *output_bytes = exchange.output.len() as c_uint;
        match stepped {
            Ok(false) => SASL_CONTINUE,
            Ok(true) => {
                (*outcome).doneflag = 1;
                (*outcome).user = c"".as_ptr();
                (*outcome).authid = c"".as_ptr();
                SASL_OK
            }
            Err(why) => {
                let why = CString::new(format!("Kerberos: {why}")).unwrap_or_default();
                sasl_seterror((*parameters.utils).conn, SASL_NOLOG, c"%s".as_ptr(), why.as_ptr());
                SASL_FAIL
            }
        }
    }
}

/// # Safety
/// `utils` are those of a live connection.
unsafe fn user(utils: &sasl_utils_t) -> *const c_char {
    let Some(get_callback) = utils.getcallback else { return null() };
    let mut callback = None;
    let mut context = null_mut();
    // SAFETY: the connection is live, and both places to write to are valid.
    let code = unsafe { get_callback(utils.conn, SASL_CB_AUTHNAME, &mut callback, &mut context) };
    if code != SASL_OK {
        return null();
    }
    // SAFETY: the callback with this id has the type of `sasl_getsimple_t`.
    let callback = unsafe { std::mem::transmute::<sasl_callback_ft, sasl_getsimple_t>(callback) };
    let Some(get_user) = callback else { return null() };
    let mut user = null();
    // SAFETY: the context is the one that came with the callback, and the place for the length may be null.
    unsafe { get_user(context, SASL_CB_AUTHNAME as c_int, &mut user, null_mut()) };
    user
}
