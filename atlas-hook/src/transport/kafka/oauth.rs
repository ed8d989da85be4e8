//! Tokens for SASL's OAUTHBEARER, from where Java's client gets them.

use std::ffi::{CString, c_char};
use std::time::Duration;

use atlas_spool::{Clock, SystemClock};
use rdkafka::bindings as native;

use crate::Error;
use crate::config::{Setting, Values, keys};
use crate::login::{LoginModule, TokenSource, secret};

#[derive(Clone, PartialEq, Eq)]
pub struct Tokens {
    source: TokenSource,
    /// Names and values in turn.
    extensions: Vec<CString>,
}

impl Tokens {
    pub fn read(values: &Values, login: &LoginModule<'_>, trusted: &str) -> Result<Self, Error> {
        let text = |key| values.get(key).map(Setting::last_text);
        let missing = |what| Error::settings(format!("OAUTHBEARER needs {what}"));
        let source = match (text(keys::OAUTH_TOKEN_URL), login.option("unsecuredLoginStringClaim_sub")) {
            (Some(url), _) if url.starts_with("file:") => {
                TokenSource::File(values.path(url.trim_start_matches("file:").trim_start_matches("//")))
            }
            (Some(url), _) => TokenSource::Endpoint {
                grant: atlas_client::Grant {
                    url,
                    id: text(keys::OAUTH_CLIENT_ID)
                        .or(login.option("clientId").map(Into::into))
                        .ok_or_else(|| missing("the JAAS option clientId"))?,
                    secret: match login.secret("clientSecret")? {
                        Some(secret) => secret,
                        None => secret(values, &[keys::OAUTH_CLIENT_SECRET])?
                            .ok_or_else(|| missing("the JAAS option clientSecret"))?,
                    },
                    scope: text(keys::OAUTH_SCOPE).or(login.option("scope").map(Into::into)),
                    uses_basic_auth: true,
                },
                trusted: trusted.into(),
            },
            (None, Some(subject)) => TokenSource::Unsigned { subject: subject.into() },
            (None, None) => return Err(missing(keys::OAUTH_TOKEN_URL.name)),
        };
        let extensions = login.options_under("extension_").flat_map(|(name, value)| [name, value]);
        Ok(Self { source, extensions: extensions.map(|text| CString::new(text).unwrap_or_default()).collect() })
    }

    /// Gives the client a new token, and says how long that lasts.
    pub fn supply<C: rdkafka::ClientContext>(&self, client: &rdkafka::client::Client<C>) -> Result<Duration, String> {
        let now_secs = SystemClock.now_ns() / 1_000_000_000;
        let (token, secs) = self.source.fetch(now_secs)?;
        let mut extensions: Vec<*const c_char> = self.extensions.iter().map(|text| text.as_ptr()).collect();
        let token = CString::new(token).unwrap_or_default();
        let end_ms = (now_secs + secs) as i64 * 1000;
        let mut why = [0; 256];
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
        // Its reason would quote them.
        if code as i32 == 0 {
            Ok(Duration::from_secs(secs))
        } else {
            Err("the token or an extension is malformed".into())
        }
    }
}
