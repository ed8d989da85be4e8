//! Tokens for SASL's OAUTHBEARER, from where Java's client gets them.

use std::ffi::{CString, c_char};
use std::time::Duration;

use atlas_client::internal::Grant;
use atlas_spool::{Clock, SystemClock};
use rdkafka::bindings as native;

use crate::Error;
use crate::config::{Setting, Values, keys};
use crate::login::{LoginModule, TokenSource, secret};

const SECOND_NS: u64 = 1_000_000_000;
/// Room for librdkafka's reason to refuse a token.
const REASON_BYTES: usize = 256;

#[derive(Clone, PartialEq, Eq)]
pub struct Tokens {
    source: TokenSource,
    /// Names and values in turn.
    extensions: Vec<CString>,
}

impl Tokens {
    pub fn read(values: &Values, login: &LoginModule<'_>, trusted: &str) -> Result<Self, Error> {
        let token_url = values.get(keys::OAUTH_TOKEN_URL).map(Setting::last_text);
        let unsigned_subject = login.option("unsecuredLoginStringClaim_sub");
        let source = match token_url {
            Some(url) if url.starts_with("file:") => {
                TokenSource::File(values.path(url.trim_start_matches("file:").trim_start_matches("//")))
            }
            Some(url) => TokenSource::Endpoint { grant: read_grant(url, values, login)?, trusted: trusted.into() },
            None => {
                let subject = unsigned_subject.ok_or_else(|| missing(keys::OAUTH_TOKEN_URL.name))?;
                TokenSource::Unsigned { subject: subject.into() }
            }
        };
        let extensions = login.options_under("extension_").flat_map(|(name, value)| [name, value]);
        Ok(Self { source, extensions: extensions.map(|text| CString::new(text).unwrap_or_default()).collect() })
    }

    /// Gives the client a new token, and says how long that lasts.
    pub fn supply<C: rdkafka::ClientContext>(&self, client: &rdkafka::client::Client<C>) -> Result<Duration, String> {
        let now_secs = SystemClock.now_ns() / SECOND_NS;
        let (token, lifetime_secs) = self.source.fetch(now_secs)?;
        let mut extensions: Vec<*const c_char> = self.extensions.iter().map(|text| text.as_ptr()).collect();
        let token = CString::new(token).unwrap_or_default();
        let end_ms = (now_secs + lifetime_secs) as i64 * 1000;
        let mut why = [0; REASON_BYTES];
        // SAFETY: the client is alive, each length is that of its array, and librdkafka copies all.
        let code = unsafe {
            native::rd_kafka_oauthbearer_set_token(
                client.native_ptr(),
                token.as_ptr(),
                end_ms,
                c"atlas-hook".as_ptr(),
                extensions.as_mut_ptr(),
                extensions.len(),
                why.as_mut_ptr(),
                why.len(),
            )
        };
        if code != native::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
            // librdkafka's own reason is not shown, since it would quote the token or the extension.
            return Err("the token or an extension is malformed".into());
        }
        Ok(Duration::from_secs(lifetime_secs))
    }
}

fn read_grant(url: String, values: &Values, login: &LoginModule<'_>) -> Result<Grant, Error> {
    let setting_or_option =
        |key, option| values.get(key).map(Setting::last_text).or(login.option(option).map(String::from));
    let id = setting_or_option(keys::OAUTH_CLIENT_ID, "clientId").ok_or_else(|| missing("the JAAS option clientId"))?;
    let secret = match login.secret("clientSecret")? {
        Some(secret) => secret,
        None => secret(values, &[keys::OAUTH_CLIENT_SECRET])?.ok_or_else(|| missing("the JAAS option clientSecret"))?,
    };
    let scope = setting_or_option(keys::OAUTH_SCOPE, "scope");
    Ok(Grant { url, id, secret, scope, uses_basic_auth: true })
}

fn missing(what: &str) -> Error {
    Error::settings(format!("OAUTHBEARER needs {what}"))
}
