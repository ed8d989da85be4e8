//! From Java's TLS and SASL settings to what a client needs, with the files that they name read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_kerberos::Credentials;
use rdkafka::ClientConfig;

use super::gssapi;
use super::oauth::Tokens;
use super::settings::KafkaSettings;
use crate::Error;
use crate::config::{Setting, Values, keys};
use crate::login::{self, ClientCertificate, LoginModule, secret};

/// How soon a token or a ticket is renewed after a failure.
const RETRY: Duration = Duration::from_secs(2);
/// The mechanism that each JAAS login module implies. Any other module implies GSSAPI.
const MECHANISMS_BY_MODULE: [(&str, &str); 3] =
    [("PlainLoginModule", "PLAIN"), ("ScramLoginModule", "SCRAM-SHA-512"), ("OAuthBearerLoginModule", "OAUTHBEARER")];

/// A client's settings, with the contents of its stores. It holds secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct KafkaLogin {
    /// All of librdkafka's keys.
    pub keys: BTreeMap<String, String>,
    expiring: Option<Expiring>,
}

/// A credential that has to be renewed.
#[derive(Clone, PartialEq, Eq)]
enum Expiring {
    Ticket(Credentials),
    Token(Tokens),
}

/// Keeps one client's ticket or token fresh.
pub struct Renewal {
    pub login: KafkaLogin,
    due: Instant,
    valid_until: Instant,
}

impl KafkaSettings {
    /// The login, from the settings and the stores as they are now, so that correcting either ends an outage.
    pub fn login(&self) -> Result<KafkaLogin, Error> {
        let newer = match self.values.reread() {
            Some(values) => Self::read(&Arc::new(values))?,
            None => None,
        };
        // A file that is half written must not turn TLS off, and another cluster's login must not go to this one.
        let is_usable = |newer: &&Self| newer.brokers == self.brokers && newer.keys.contains_key("security.protocol");
        let settings = newer.as_ref().filter(is_usable).unwrap_or(self);
        let (login, read) = KafkaLogin::read(settings);
        read?;
        Ok(login)
    }
}

impl KafkaLogin {
    /// Gives what could be read, and the error if something could not.
    pub fn read(settings: &KafkaSettings) -> (Self, Result<(), Error>) {
        let values = &settings.values;
        let mut login = Self { keys: settings.keys.clone(), expiring: None };
        let protocol =
            login.keys.get("security.protocol").map(|value| value.trim().to_ascii_lowercase()).unwrap_or_default();
        let tls = if protocol.ends_with("ssl") { login.add_tls(values) } else { Ok(()) };
        let sasl = if protocol.starts_with("sasl") { login.add_sasl(values) } else { Ok(()) };
        (login, tls.and(sasl))
    }

    /// Every client must be made from this.
    pub fn client_config(&self) -> ClientConfig {
        // Without this, librdkafka would have OpenSSL free itself at the host's exit, under our threads.
        openssl::init();
        let mut config: ClientConfig = self.keys.clone().into_iter().collect();
        // Without this, librdkafka would run `kinit` through a shell, on the host's ticket cache.
        config.set("sasl.kerberos.min.time.before.relogin", "0");
        if let Some(Expiring::Ticket(credentials)) = &self.expiring {
            config.set("sasl.username", gssapi::prepare(credentials));
        }
        config
    }

    pub fn consumer_config(&self) -> ClientConfig {
        let mut config = self.client_config();
        for producers_only in ["enable.idempotence", "message.timeout.ms", "linger.ms", "compression.type"] {
            config.remove(producers_only);
        }
        config
    }

    /// Sets a key unless `atlas.rdkafka.*` has set it, and gives the value that stands.
    fn set_default(&mut self, key: &str, value: impl Into<String>) -> String {
        self.keys.entry(key.into()).or_insert(value.into()).clone()
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.keys.contains_key(*key))
    }

    fn add_tls(&mut self, values: &Values) -> Result<(), Error> {
        if !self.has_any(&["ssl.ca.location", "ssl.ca.pem"]) {
            match trusted_certificates(values)? {
                Some(pem) => self.set_default("ssl.ca.pem", pem),
                // The OpenSSL inside does not know where this system keeps its certificates.
                None => self.set_default("ssl.ca.location", "probe"),
            };
        }
        if !self.has_any(&["ssl.key.location", "ssl.key.pem", "ssl.keystore.location"])
            && let Some(certificate) = client_certificate(values)?
        {
            self.set_default("ssl.certificate.pem", certificate.chain);
            self.set_default("ssl.key.pem", certificate.key);
        }
        Ok(())
    }

    fn add_sasl(&mut self, values: &Values) -> Result<(), Error> {
        let module = LoginModule::read(values)?;
        let mechanism = self.set_default("sasl.mechanism", implied_mechanism(&module));
        match mechanism.as_str() {
            "GSSAPI" => self.add_kerberos(&module),
            "OAUTHBEARER" => self.add_oauth(values, &module)?,
            _ => self.add_password(&mechanism, &module)?,
        }
        Ok(())
    }

    fn add_kerberos(&mut self, module: &LoginModule<'_>) {
        let mut credentials = module.kerberos();
        let service = module.option("serviceName").unwrap_or("kafka").trim_matches('"');
        self.set_default("sasl.kerberos.service.name", service);
        for (key, value) in
            [("sasl.kerberos.principal", &mut credentials.principal), ("sasl.kerberos.keytab", &mut credentials.keytab)]
        {
            if !value.is_empty() || self.keys.contains_key(key) {
                *value = self.set_default(key, value.as_str());
            }
        }
        self.expiring = Some(Expiring::Ticket(credentials));
    }

    fn add_oauth(&mut self, values: &Values, module: &LoginModule<'_>) -> Result<(), Error> {
        // With this key, librdkafka makes the tokens itself.
        if self.keys.contains_key("enable.sasl.oauthbearer.unsecure.jwt") {
            return Ok(());
        }
        let trusted = self.keys.get("ssl.ca.pem").map_or("", String::as_str);
        self.expiring = Some(Expiring::Token(Tokens::read(values, module, trusted)?));
        Ok(())
    }

    fn add_password(&mut self, mechanism: &str, module: &LoginModule<'_>) -> Result<(), Error> {
        for name in ["username", "password"] {
            let key = format!("sasl.{name}");
            if self.keys.contains_key(&key) {
                continue;
            }
            let Some(value) = module.secret(name)? else {
                return Err(Error::settings(format!(
                    "{mechanism} needs a {name}, in atlas.kafka.sasl.jaas.config or atlas.jaas.KafkaClient.option.{name}"
                )));
            };
            self.keys.insert(key, value);
        }
        Ok(())
    }

    /// Renews its Kerberos ticket, if it has one, and says when that is due again.
    pub fn renew_ticket(&self) -> Option<Duration> {
        if let Some(Expiring::Ticket(credentials)) = &self.expiring { Some(credentials.renew()) } else { None }
    }
}

/// The certificates to trust, as PEM, if the settings name any.
fn trusted_certificates(values: &Values) -> Result<Option<String>, Error> {
    if let Some(inline) = values.get(keys::SSL_TRUSTSTORE_CERTIFICATES) {
        let pem = login::certificates(inline.last_text().as_bytes(), "").map_err(|why| inline.error(why))?;
        return Ok(Some(pem));
    }
    let Some(store) = values.get(keys::SSL_TRUSTSTORE_LOCATION) else { return Ok(None) };
    login::trust_store(values, store, &[keys::SSL_TRUSTSTORE_PASSWORD, keys::REST_TRUSTSTORE_PASSWORD]).map(Some)
}

fn client_certificate(values: &Values) -> Result<Option<ClientCertificate>, Error> {
    if let Some(inline) = values.get(keys::SSL_KEYSTORE_KEY) {
        let key = secret(values, &[keys::SSL_KEYSTORE_KEY])?.unwrap_or_default();
        let chain = values.get(keys::SSL_KEYSTORE_CERTIFICATE_CHAIN).map(Setting::last_text).unwrap_or_default();
        let key_password = secret(values, &[keys::SSL_KEY_PASSWORD])?;
        let pem = key + &chain;
        let certificate =
            login::client_certificate(pem.as_bytes(), "", key_password.as_deref()).map_err(|why| inline.error(why))?;
        return Ok(Some(certificate));
    }
    let Some(store) = values.get(keys::SSL_KEYSTORE_LOCATION) else { return Ok(None) };
    login::key_store(values, store, keys::SSL_KEYSTORE_PASSWORD, keys::SSL_KEY_PASSWORD).map(Some)
}

fn implied_mechanism(module: &LoginModule<'_>) -> &'static str {
    let known = MECHANISMS_BY_MODULE.into_iter().find(|(class, _)| module.class.trim().ends_with(class));
    known.map_or("GSSAPI", |(_, mechanism)| mechanism)
}

impl Renewal {
    pub fn new(login: KafkaLogin) -> Self {
        Self { login, due: Instant::now(), valid_until: Instant::now() }
    }

    /// Does nothing until it is due. It fails only once there is no valid token.
    pub fn renew_if_due<C: rdkafka::ClientContext>(
        &mut self,
        client: &rdkafka::client::Client<C>,
    ) -> Result<(), String> {
        let now = Instant::now();
        if now < self.due {
            return Ok(());
        }
        match &self.login.expiring {
            None => {}
            Some(Expiring::Ticket(credentials)) => self.due = now + credentials.renew(),
            Some(Expiring::Token(tokens)) => match tokens.supply(client) {
                Ok(lifetime) => {
                    self.due = now + lifetime / 2;
                    self.valid_until = now + lifetime;
                }
                Err(_) if now < self.valid_until => self.due = now + RETRY,
                Err(why) => return Err(why),
            },
        }
        Ok(())
    }

    /// Call after a failure, since the token may have been revoked, and its file replaced.
    pub fn renew_soon(&mut self) {
        self.due = self.due.min(Instant::now() + RETRY);
    }
}
