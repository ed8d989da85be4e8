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
use crate::login::{self, LoginModule, secret};

const RETRY: Duration = Duration::from_secs(2);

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
        let newer = self.values.reread().map(|values| Self::read(&Arc::new(values))).transpose()?.flatten();
        // A file that is half written must not turn TLS off, and another cluster's login must not go to this one.
        let is_usable = |newer: &&Self| newer.brokers == self.brokers && newer.keys.contains_key("security.protocol");
        let settings = newer.as_ref().filter(is_usable).unwrap_or(self);
        let (login, read) = KafkaLogin::read(settings);
        read.map(|()| login)
    }
}

impl KafkaLogin {
    /// Gives what could be read, and the error if something could not.
    pub fn read(settings: &KafkaSettings) -> (Self, Result<(), Error>) {
        let values = &settings.values;
        let mut login = Self { keys: settings.keys.clone(), expiring: None };
        let protocol = login.keys.get("security.protocol").map(|it| it.trim().to_ascii_lowercase()).unwrap_or_default();
        let tls = if protocol.ends_with("ssl") { login.add_tls(values) } else { Ok(()) };
        let sasl = if protocol.starts_with("sasl") { login.add_sasl(values) } else { Ok(()) };
        (login, tls.and(sasl))
    }

    /// Every client must be made from this.
    pub fn client_config(&self) -> ClientConfig {
        // Or librdkafka would have OpenSSL free itself at the host's exit, under our threads.
        openssl::init();
        let mut config: ClientConfig = self.keys.clone().into_iter().collect();
        // Or librdkafka would run `kinit` through a shell, on the host's ticket cache.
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
        if self.has_any(&["ssl.ca.location", "ssl.ca.pem"]) {
        } else if let Some(inline) = values.get(keys::SSL_TRUSTSTORE_CERTIFICATES) {
            self.set_default(
                "ssl.ca.pem",
                login::certificates(inline.last_text().as_bytes(), "").map_err(|why| inline.error(why))?,
            );
        } else if let Some(store) = values.get(keys::SSL_TRUSTSTORE_LOCATION) {
            self.set_default(
                "ssl.ca.pem",
                login::trust_store(values, store, &[keys::SSL_TRUSTSTORE_PASSWORD, keys::REST_TRUSTSTORE_PASSWORD])?,
            );
        } else {
            // The OpenSSL inside does not know where this system keeps its certificates.
            self.set_default("ssl.ca.location", "probe");
        }
        let certificate = match (values.get(keys::SSL_KEYSTORE_KEY), values.get(keys::SSL_KEYSTORE_LOCATION)) {
            _ if self.has_any(&["ssl.key.location", "ssl.key.pem", "ssl.keystore.location"]) => return Ok(()),
            (Some(inline), _) => {
                let key = secret(values, &[keys::SSL_KEYSTORE_KEY])?.unwrap_or_default();
                let pem =
                    key + &values.get(keys::SSL_KEYSTORE_CERTIFICATE_CHAIN).map(Setting::last_text).unwrap_or_default();
                login::client_certificate(pem.as_bytes(), "", secret(values, &[keys::SSL_KEY_PASSWORD])?.as_deref())
                    .map_err(|why| inline.error(why))?
            }
            (None, Some(store)) => {
                login::key_store(values, store, keys::SSL_KEYSTORE_PASSWORD, keys::SSL_KEY_PASSWORD)?
            }
            (None, None) => return Ok(()),
        };
        self.set_default("ssl.certificate.pem", certificate.chain);
        self.set_default("ssl.key.pem", certificate.key);
        Ok(())
    }

    fn add_sasl(&mut self, values: &Values) -> Result<(), Error> {
        let module = LoginModule::read(values)?;
        let implied = [
            ("PlainLoginModule", "PLAIN"),
            ("ScramLoginModule", "SCRAM-SHA-512"),
            ("OAuthBearerLoginModule", "OAUTHBEARER"),
        ];
        let implied = implied
            .iter()
            .find(|(class, _)| module.class.trim().ends_with(class))
            .map_or("GSSAPI", |(_, mechanism)| mechanism);
        match self.set_default("sasl.mechanism", implied).as_str() {
            "GSSAPI" => {
                let mut credentials = module.kerberos();
                self.set_default(
                    "sasl.kerberos.service.name",
                    module.option("serviceName").unwrap_or("kafka").trim_matches('"'),
                );
                for (key, value) in [
                    ("sasl.kerberos.principal", &mut credentials.principal),
                    ("sasl.kerberos.keytab", &mut credentials.keytab),
                ] {
                    if !value.is_empty() || self.has_any(&[key]) {
                        *value = self.set_default(key, value.as_str());
                    }
                }
                self.expiring = Some(Expiring::Ticket(credentials));
            }
            "OAUTHBEARER" if self.has_any(&["enable.sasl.oauthbearer.unsecure.jwt"]) => {}
            "OAUTHBEARER" => {
                let trusted = self.keys.get("ssl.ca.pem").map_or("", String::as_str);
                self.expiring = Some(Expiring::Token(Tokens::read(values, &module, trusted)?));
            }
            mechanism => {
                for name in ["username", "password"] {
                    let key = format!("sasl.{name}");
                    let missing = || {
                        Error::settings(format!(
                            "{mechanism} needs a {name}, in atlas.kafka.sasl.jaas.config or atlas.jaas.KafkaClient.option.{name}"
                        ))
                    };
                    if !self.has_any(&[&key]) {
                        self.set_default(&key, module.secret(name)?.ok_or_else(missing)?);
                    }
                }
            }
        }
        Ok(())
    }
}

impl KafkaLogin {
    /// Renews its Kerberos ticket, if it has one, and says when that is due again.
    pub fn renew_ticket(&self) -> Option<Duration> {
        if let Some(Expiring::Ticket(credentials)) = &self.expiring { Some(credentials.renew()) } else { None }
    }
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
        match self.login.expiring.as_ref().filter(|_| now >= self.due) {
            None => {}
            Some(Expiring::Ticket(credentials)) => self.due = now + credentials.renew(),
            Some(Expiring::Token(tokens)) => match tokens.supply(client) {
                Ok(lifetime) => (self.due, self.valid_until) = (now + lifetime / 2, now + lifetime),
                Err(_) if now < self.valid_until => self.due = now + RETRY,
                Err(why) => return Err(why),
            },
        }
        Ok(())
    }

    /// After a failure: the token may have been revoked, and its file replaced.
    pub fn renew_soon(&mut self) {
        self.due = self.due.min(Instant::now() + RETRY);
    }
}
