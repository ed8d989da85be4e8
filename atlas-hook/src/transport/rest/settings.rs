//! From Atlas's keys to a REST client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use atlas_client::{Builder, Client, Login};

use crate::Error;
use crate::config::{Key, Setting, Values, keys};
use crate::login::{self, LoginModule, named_secret, secret};

const DAY_MS: u64 = 86_400_000;
const MAX_BODY_BYTES: u64 = 1 << 30;
const MAX_TRIES: u64 = 1000;
/// An event must keep failing for so many of the shipper's retry delays, each counted as at most the second figure. That
/// is a minute by default. A site that retries faster wants to know sooner.
const LEAST_FAILING_RETRIES: u64 = 30;
const MAX_COUNTED_RETRY_MS: u64 = 2000;
/// What Atlas's own REST sender uses if its file has none, and so what a site under the drop-in may rely on.
const STOCK_SENDER_PASSWORD: &str = "admin123";

/// How events are delivered over REST.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The server copies them to its Kafka.
    Notifications,
    /// We apply them ourselves.
    EntityApi,
}

#[derive(Debug, Clone)]
pub struct RestSettings {
    pub mode: Mode,
    /// Without credentials. It makes one try at a call: the shipper tries again.
    client: Builder,
    values: Arc<Values>,
    /// Sorted, so that the same list in another order is the same destination.
    pub addresses: String,
    pub max_body_bytes: usize,
    /// How long the 500s for one event must last before it becomes a dead letter.
    pub least_failing_time: Duration,
}

/// Where a token for the login comes from, with the setting that names the place.
enum JwtSource<'a> {
    File(&'a Setting),
    Variable(&'a Setting),
    /// An alias in a credential store.
    Alias(&'a Setting),
}

struct OAuthClient<'a> {
    token_url: &'a Setting,
    id: String,
}

impl Mode {
    fn address(self, values: &Values) -> Option<&Setting> {
        match self {
            Self::Notifications => values.get(keys::REST_NOTIFICATION_ADDRESS).or(values.get(keys::REST_ADDRESS)),
            Self::EntityApi => values.get(keys::REST_ADDRESS),
        }
    }

    pub const fn key(self) -> Key {
        match self {
            Self::Notifications => keys::REST_NOTIFICATIONS,
            Self::EntityApi => keys::REST_ENTITY_API,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::EntityApi { "Atlas's entity API" } else { "Atlas's notification endpoint" })
    }
}

impl RestSettings {
    /// `None` unless a mode is switched on.
    pub fn read(values: &Arc<Values>) -> Result<Option<Self>, Error> {
        let uses_entity_api = values.boolean(Mode::EntityApi.key())?;
        let uses_notifications = values.boolean(Mode::Notifications.key())?;
        let mode = if uses_entity_api {
            Mode::EntityApi
        } else if uses_notifications {
            Mode::Notifications
        } else {
            return Ok(None);
        };
        let Some(address) = mode.address(values) else {
            return match values.get(mode.key()) {
                Some(switch) => Err(switch.error(format!("needs {} too", keys::REST_ADDRESS))),
                None => Ok(None),
            };
        };
        let client = builder(values, address)?.retries(1, Duration::ZERO);
        let mut addresses = address.list();
        addresses.sort_unstable();
        let max_body_bytes = values.number(keys::REST_MAX_BODY_BYTES, 1..=MAX_BODY_BYTES)?;
        let retry_ms = values.number(keys::RETRY_MS, 1..=DAY_MS)?.min(MAX_COUNTED_RETRY_MS);
        Ok(Some(Self {
            mode,
            client,
            values: values.clone(),
            addresses: addresses.join(","),
            max_body_bytes: max_body_bytes as usize,
            least_failing_time: Duration::from_millis(retry_ms * LEAST_FAILING_RETRIES),
        }))
    }

    /// A client from the settings and the stores as they are now, unless those are for another server.
    pub fn client(&self) -> Result<Client, Error> {
        let newer = match self.values.reread() {
            Some(values) => Self::read(&Arc::new(values))?,
            None => None,
        };
        let settings = newer.as_ref().filter(|newer| newer.addresses == self.addresses).unwrap_or(self);
        let address = settings.mode.address(&settings.values).ok_or_else(no_address)?;
        let builder = with_credentials(settings.client.clone(), &settings.values, address)?;
        builder.build().map_err(|error| address.error(error))
    }
}

fn no_address() -> Error {
    Error::settings(format!("{} is not set", keys::REST_ADDRESS))
}

pub fn client(values: &Values) -> Result<Client, Error> {
    client_with(values, |builder| builder)
}

/// For a caller that tries again by itself.
pub fn client_without_retries(values: &Values) -> Result<Client, Error> {
    client_with(values, |builder| builder.retries(1, Duration::ZERO))
}

/// For a caller that tries again by itself. No request takes longer than `limit`.
pub fn client_for_reading(values: &Values, limit: Duration) -> Result<Client, Error> {
    let timeout = Duration::from_millis(values.number(keys::REST_TIMEOUT_MS, 1..=DAY_MS)?).min(limit);
    client_with(values, |builder| builder.retries(1, Duration::ZERO).timeout(timeout))
}

fn client_with(values: &Values, change: impl Fn(Builder) -> Builder) -> Result<Client, Error> {
    let address = values.get(keys::REST_ADDRESS).ok_or_else(no_address)?;
    let builder = change(builder(values, address)?);
    with_credentials(builder, values, address)?.build().map_err(|error| address.error(error))
}

/// Whether the settings state a login, rightly or not. Without one, a client uses Atlas's stock password.
pub fn has_login(values: &Values) -> bool {
    values.get(keys::JWT_SOURCE).is_some()
        || values.get(keys::REST_OAUTH_URL).is_some()
        || uses_kerberos(values).unwrap_or(true)
        || values.get(keys::REST_PASSWORD).is_some()
        || secret(values, &[keys::REST_PASSWORD]).is_ok_and(|password| password.is_some())
}

fn uses_kerberos(values: &Values) -> Result<bool, Error> {
    Ok(values.get(keys::REST_USER).is_none() && values.boolean(keys::REST_KERBEROS)?)
}

/// A builder without credentials. It is known to build, and has read no file.
fn builder(values: &Values, address: &Setting) -> Result<Builder, Error> {
    let millis = |key| values.number(key, 1..=DAY_MS).map(Duration::from_millis);
    let tries = values.number(keys::REST_TRIES, 0..=MAX_TRIES)?;
    let mut builder = Client::builder(address.list())
        .connect_timeout(millis(keys::REST_CONNECT_TIMEOUT_MS)?)
        .timeout(millis(keys::REST_TIMEOUT_MS)?)
        .retries(tries as u32, millis(keys::REST_RETRY_MS)?);
    if let Some(collection) = values.get(keys::REST_COLLECTION) {
        builder = builder.purview_collection(collection.text());
    }
    // These find faults in the login's settings now, though the login is made later.
    jwt_source(values)?;
    oauth_client(values)?;
    builder.clone().build().map_err(|error| address.error(error))?;
    Ok(builder)
}

fn with_credentials(builder: Builder, values: &Values, address: &Setting) -> Result<Builder, Error> {
    let mut builder = builder.login(login(values)?);
    if let Some(ca_file) = values.get(keys::REST_CA_FILE) {
        builder = builder.ca_file(values.path(&ca_file.text()));
        builder.clone().build().map_err(|error| ca_file.error(error))?;
    }
    // The server's own file names its stores too, where a client over plain HTTP has no use for them.
    let token_url = values.get(keys::REST_OAUTH_URL).map(Setting::text);
    let uses_tls = address.list().iter().chain(&token_url).any(|url| url.to_ascii_lowercase().starts_with("https"));
    if !uses_tls {
        return Ok(builder);
    }
    if let Some(store) = values.get(keys::REST_TRUSTSTORE) {
        builder = builder.trust_only(login::trust_store(values, store, &[keys::REST_TRUSTSTORE_PASSWORD])?);
    }
    let uses_client_auth = values.boolean(keys::REST_CLIENT_AUTH)?;
    if uses_client_auth && let Some(store) = values.get(keys::REST_KEYSTORE) {
        let certificate = login::key_store(values, store, keys::REST_KEYSTORE_PASSWORD, keys::REST_KEY_PASSWORD)?;
        builder = builder.identity(certificate.chain, certificate.key);
    }
    Ok(builder)
}

/// Reads `atlas.jwt.source`, and finds the setting that it needs.
fn jwt_source(values: &Values) -> Result<Option<JwtSource<'_>>, Error> {
    let Some(setting) = values.get(keys::JWT_SOURCE) else { return Ok(None) };
    let needed = |key: Key| values.get(key).ok_or_else(|| setting.error(format!("needs {key} too")));
    let source = match setting.word(setting.text()).as_str() {
        "file" => JwtSource::File(needed(keys::JWT_FILE)?),
        "env" => JwtSource::Variable(needed(keys::JWT_ENV)?),
        "cred" => JwtSource::Alias(needed(keys::JWT_CRED_ALIAS)?),
        _ => return Err(setting.bad_value("file, env or cred")),
    };
    Ok(Some(source))
}

/// It is an error to set only one of the token endpoint and the id, since Atlas's stock password would then be sent.
fn oauth_client(values: &Values) -> Result<Option<OAuthClient<'_>>, Error> {
    match (values.get(keys::REST_OAUTH_URL), values.get(keys::REST_OAUTH_ID)) {
        (Some(url), Some(id)) => Ok(Some(OAuthClient { token_url: url, id: id.text() })),
        (Some(url), None) => Err(url.error(format!("needs {} too", keys::REST_OAUTH_ID))),
        (None, Some(id)) => Err(id.error(format!("needs {} too", keys::REST_OAUTH_URL))),
        (None, None) => Ok(None),
    }
}

fn login(values: &Values) -> Result<Login, Error> {
    if let Some(client) = oauth_client(values)? {
        return oauth_login(values, client);
    }
    if let Some(source) = jwt_source(values)? {
        return jwt_login(values, source);
    }
    if uses_kerberos(values)? {
        return Ok(Login::kerberos(LoginModule::read(values)?.kerberos()));
    }
    let is_stock_sender = values.get(keys::DROP_IN).is_some() && values.boolean(keys::REST_NOTIFICATIONS)?;
    let default = if is_stock_sender { STOCK_SENDER_PASSWORD } else { keys::REST_PASSWORD.default };
    let password = secret(values, &[keys::REST_PASSWORD])?;
    Ok(Login::basic(values.text(keys::REST_USER), password.unwrap_or(default.into())))
}

fn oauth_login(values: &Values, client: OAuthClient<'_>) -> Result<Login, Error> {
    let token_url = client.token_url.text();
    let scope = values.get(keys::REST_OAUTH_SCOPE).map(Setting::text);
    // The secret is read last, so that `doctor` lists the other settings even if the secret cannot be read.
    let Some(secret) = secret(values, &[keys::REST_OAUTH_SECRET])? else {
        return Err(client.token_url.error(format!("needs {} too", keys::REST_OAUTH_SECRET)));
    };
    Ok(Login::oauth(token_url, client.id, secret, scope.as_deref()))
}

fn jwt_login(values: &Values, source: JwtSource<'_>) -> Result<Login, Error> {
    let not_set = |setting: &Setting| setting.error("names a variable or an alias that is not set");
    match source {
        JwtSource::File(setting) => Ok(Login::token_file(values.path(&setting.text()))),
        JwtSource::Variable(setting) => {
            let name = setting.text();
            let token = values.variable(&name).map(String::from).or_else(|| std::env::var(&name).ok());
            token.map(Login::token).ok_or_else(|| not_set(setting))
        }
        JwtSource::Alias(setting) => {
            let token = named_secret(values, &[&setting.text()])?;
            token.map(Login::token).ok_or_else(|| not_set(setting))
        }
    }
}

/// Whether the settings lead to Microsoft Purview, by REST or through its Event Hubs.
pub fn is_purview(values: &Values) -> bool {
    let has = |key, part: &str| {
        values.get(key).is_some_and(|setting| setting.list().iter().any(|item| item.to_lowercase().contains(part)))
    };
    values.get(keys::REST_COLLECTION).is_some()
        || has(keys::REST_ADDRESS, "purview")
        || has(keys::REST_ADDRESS, "/datamap")
        || has(keys::BROKERS, ".servicebus.")
}
