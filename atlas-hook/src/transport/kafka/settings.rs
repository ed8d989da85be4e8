//! From the Java client's keys to librdkafka's, which refuses any that it does not know.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use atlas_model::envelope::Encoder;

use crate::Error;
use crate::config::{Key, Setting, Values, keys};
use crate::login::LoginModule;

/// librdkafka's default for `reconnect.backoff.ms`.
const FIRST_BACKOFF_MS: u64 = 100;
/// Event Hubs may hold a request for over 20 s while it throttles, and Microsoft advises this.
pub const EVENT_HUBS_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);
/// Event Hubs drops a connection that is idle for 240 s, and does not say so.
const EVENT_HUBS_MAX_IDLE_MS: u64 = 180_000;
const JAVA_PREFIX: &str = "atlas.kafka.";
const DEFAULT_PORT: &str = "9092";

const PROTOCOL_KEY: &str = "security.protocol";
const PROTOCOLS: [&str; 4] = ["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"];
/// A key within so many edits of the protocol's key is taken for a misspelling of it.
const MAX_MISSPELLING_EDITS: usize = 2;
/// A key of this length or more is no such misspelling, and is not compared.
const TOO_LONG_FOR_MISSPELLING: usize = 30;

/// The keys of Java's client that reach librdkafka, each with its name there. Any other is a server's or a consumer's,
/// names a Java class, or could break a promise (`acks`, `retries`, `delivery.timeout.ms`).
const TRANSLATED: [(Key, &str); 15] = [
    (keys::CLIENT_ID, "client.id"),
    (keys::CLIENT_DNS_LOOKUP, "client.dns.lookup"),
    (keys::COMPRESSION_TYPE, "compression.type"),
    (keys::CONNECTIONS_MAX_IDLE_MS, "connections.max.idle.ms"),
    (keys::LINGER_MS, "linger.ms"),
    (keys::METADATA_MAX_AGE_MS, "metadata.max.age.ms"),
    (keys::RECONNECT_BACKOFF_MS, "reconnect.backoff.ms"),
    (keys::RECONNECT_BACKOFF_MAX_MS, "reconnect.backoff.max.ms"),
    (keys::REQUEST_TIMEOUT_MS, "request.timeout.ms"),
    (keys::RETRY_BACKOFF_MS, "retry.backoff.ms"),
    (keys::SEND_BUFFER_BYTES, "socket.send.buffer.bytes"),
    (keys::RECEIVE_BUFFER_BYTES, "socket.receive.buffer.bytes"),
    (keys::SASL_MECHANISM, "sasl.mechanism"),
    (keys::SASL_KERBEROS_SERVICE_NAME, "sasl.kerberos.service.name"),
    (keys::SSL_ENDPOINT_IDENTIFICATION_ALGORITHM, "ssl.endpoint.identification.algorithm"),
];

/// librdkafka's ranges, where they are narrower than those of Java's client.
const RANGES: [(&str, u64, u64); 9] = [
    ("connections.max.idle.ms", 0, i32::MAX as u64),
    ("linger.ms", 0, 900_000),
    ("metadata.max.age.ms", 1, 86_400_000),
    ("reconnect.backoff.ms", 0, 3_600_000),
    ("reconnect.backoff.max.ms", 0, 3_600_000),
    ("request.timeout.ms", 1, 900_000),
    ("retry.backoff.ms", 1, 300_000),
    ("socket.send.buffer.bytes", 0, 100_000_000),
    ("socket.receive.buffer.bytes", 0, 100_000_000),
];

const MECHANISMS: [&str; 5] = ["GSSAPI", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];

const DEFAULTS: [(&str, &str); 9] = [
    ("client.id", "atlas-hook"),
    ("enable.idempotence", "true"),
    // An expiring record would leave a gap. Stalls are noticed by the transport.
    ("message.timeout.ms", "0"),
    ("linger.ms", "0"),
    // These bound how long a broker that is back goes unnoticed.
    ("reconnect.backoff.max.ms", "1000"),
    ("api.version.request.timeout.ms", "3000"),
    ("socket.keepalive.enable", "true"),
    ("enable.metrics.push", "false"),
    ("ssl.endpoint.identification.algorithm", "https"),
];

#[derive(Clone)]
pub struct KafkaSettings {
    /// librdkafka's keys, but for those of the login.
    pub keys: BTreeMap<String, String>,
    pub max_record_bytes: usize,
    /// Sorted, so that the same list in another order is the same destination.
    pub brokers: String,
    pub values: Arc<Values>,
}

impl KafkaSettings {
    /// `None` if no broker is named.
    pub fn read(values: &Arc<Values>) -> Result<Option<Self>, Error> {
        let named = native(values, "bootstrap.servers").or(values.get(keys::BROKERS));
        let Some(named) = named else { return Ok(None) };
        let mut keys: BTreeMap<String, String> = DEFAULTS.map(|(key, value)| (key.into(), value.into())).into();
        add_translated_keys(values, &mut keys)?;
        if let Some(protocol) = protocol(values)? {
            keys.insert(PROTOCOL_KEY.into(), protocol);
        }
        add_native_keys(values, &mut keys)?;
        if keys.get(PROTOCOL_KEY).is_some_and(|protocol| protocol.to_ascii_lowercase().starts_with("sasl")) {
            // This finds faults in the JAAS settings now, though the login is made later.
            LoginModule::read(values)?;
        }
        raise_longest_backoff(&mut keys);
        let brokers = brokers(named)?;
        keys.insert("bootstrap.servers".into(), brokers.clone());
        if is_event_hubs(&brokers) {
            add_event_hubs_defaults(&mut keys);
        }
        let max_record_bytes = max_record_bytes(values)?;
        Ok(Some(Self { keys, max_record_bytes, brokers, values: values.clone() }))
    }
}

pub fn is_event_hubs(brokers: &str) -> bool {
    brokers.to_ascii_lowercase().contains(".servicebus.")
}

fn add_translated_keys(values: &Values, keys: &mut BTreeMap<String, String>) -> Result<(), Error> {
    for (java_key, key) in TRANSLATED {
        let Some(setting) = values.get_even_if_empty(java_key) else { continue };
        let value = translate(key, setting)?;
        // An empty value and -1 are Java's ways to ask for the default.
        if !value.is_empty() && value != "-1" {
            keys.insert(key.into(), checked(setting, key, value)?);
        }
    }
    Ok(())
}

/// The value for librdkafka's `key`, from the setting of Java's client. An empty one stands for the default.
fn translate(key: &str, setting: &Setting) -> Result<String, Error> {
    let text = setting.last_text();
    match key {
        "client.id" | "sasl.kerberos.service.name" => Ok(text),
        "sasl.mechanism" => {
            let mechanism = setting.word(text).to_ascii_uppercase();
            if !mechanism.is_empty() && !MECHANISMS.contains(&mechanism.as_str()) {
                return Err(setting.bad_value(format!("one of {}", MECHANISMS.join(", "))));
            }
            Ok(mechanism)
        }
        "ssl.endpoint.identification.algorithm" if text.is_empty() => Ok("none".into()),
        "client.dns.lookup" => {
            // `default` is what Java's client did before 2.6. librdkafka always tries every address.
            let lookup = setting.word(text);
            Ok(if lookup == "default" { String::new() } else { lookup })
        }
        _ => Ok(within_range(key, setting.word(text))),
    }
}

/// The nearest number that librdkafka takes for `key`. Anything but a number stays as it is.
fn within_range(key: &str, value: String) -> String {
    let Some((_, least, most)) = RANGES.iter().find(|(known, ..)| *known == key) else { return value };
    let Ok(number) = value.parse::<u64>() else { return value };
    number.clamp(*least, *most).to_string()
}

/// Adds the settings that go to librdkafka as they are.
fn add_native_keys(values: &Values, keys: &mut BTreeMap<String, String>) -> Result<(), Error> {
    for (key, setting) in values.under(keys::LIBRDKAFKA.name) {
        if matches!(key, "acks" | "request.required.acks") && setting.last_text().trim() == "0" {
            return Err(setting.error("with 0, nothing is acknowledged, and events would be lost unnoticed"));
        }
        let key = if key == "sasl.mechanisms" { "sasl.mechanism" } else { key };
        keys.insert(key.into(), checked(setting, key, setting.last_text())?);
    }
    Ok(())
}

/// librdkafka does not start with a first backoff above the longest, where Java's client keeps to the first.
fn raise_longest_backoff(keys: &mut BTreeMap<String, String>) {
    let number = |key: &str| keys.get(key).and_then(|value| value.trim().parse::<u64>().ok());
    let first_ms = number("reconnect.backoff.ms").unwrap_or(FIRST_BACKOFF_MS);
    let longest_ms = number("reconnect.backoff.max.ms").unwrap_or(0).max(first_ms);
    keys.insert("reconnect.backoff.max.ms".into(), longest_ms.to_string());
}

fn add_event_hubs_defaults(keys: &mut BTreeMap<String, String>) {
    keys.entry("request.timeout.ms".into()).or_insert(EVENT_HUBS_TIMEOUT.as_millis().to_string());
    for key in ["connections.max.idle.ms", "metadata.max.age.ms"] {
        keys.entry(key.into()).or_insert(EVENT_HUBS_MAX_IDLE_MS.to_string());
    }
}

fn max_record_bytes(values: &Values) -> Result<usize, Error> {
    let setting = native(values, "message.max.bytes").or(values.get(keys::MAX_REQUEST_SIZE));
    let Some(setting) = setting else { return Ok(usize::MAX) };
    let bytes = setting.number(0..=i32::MAX as u64)? as usize;
    Ok(bytes.max(Encoder::MIN_BYTES))
}

/// A setting that goes to librdkafka as it is.
fn native<'a>(values: &'a Values, key: &str) -> Option<&'a Setting> {
    values.named(&format!("{}{key}", keys::LIBRDKAFKA))
}

/// Any doubt about the protocol is an error, since the default is plain text.
fn protocol(values: &Values) -> Result<Option<String>, Error> {
    let Some(setting) = protocol_setting(values)? else {
        warn_of_unused_security(values);
        return Ok(None);
    };
    // `PLAINTEXTSASL` is HDP's name for `SASL_PLAINTEXT`.
    let mut given: Vec<_> =
        setting.list().into_iter().map(|text| setting.word(text).replace("plaintextsasl", "sasl_plaintext")).collect();
    given.dedup();
    match &given[..] {
        [one] if PROTOCOLS.contains(&one.as_str()) => Ok(Some(one.clone())),
        [_, _, ..] => Err(setting.error("has several values that differ")),
        _ => Err(setting.bad_value("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")),
    }
}

/// It is an error if only a misspelling of the key is set.
fn protocol_setting(values: &Values) -> Result<Option<&Setting>, Error> {
    let nearest = values
        .under(JAVA_PREFIX)
        .filter(|(key, _)| key.len() < TOO_LONG_FOR_MISSPELLING)
        .map(|(key, setting)| (strsim::damerau_levenshtein(&key.to_ascii_lowercase(), PROTOCOL_KEY), setting))
        .min_by_key(|(edits, _)| *edits);
    match nearest {
        Some((0, setting)) => Ok(Some(setting)),
        Some((1..=MAX_MISSPELLING_EDITS, setting)) => {
            Err(setting.error(format!("is not a setting; did you mean atlas.kafka.{PROTOCOL_KEY}?")))
        }
        _ => Ok(None),
    }
}

/// Call when Java's key for the protocol is not set.
fn warn_of_unused_security(values: &Values) {
    if native(values, PROTOCOL_KEY).is_some() {
        return;
    }
    let security_keys = [keys::SSL_TRUSTSTORE_LOCATION, keys::SSL_KEYSTORE_LOCATION, keys::SASL_JAAS_CONFIG];
    if let Some(unused) = security_keys.into_iter().find_map(|key| values.get(key)) {
        unused.warn(format!("has no effect without atlas.kafka.{PROTOCOL_KEY}, so events go in plain text"));
    }
}

/// Asks librdkafka now, so that a bad value is an error with its line, and not an outage.
#[cfg(feature = "kafka")]
fn checked(setting: &Setting, key: &str, value: String) -> Result<String, Error> {
    match rdkafka::ClientConfig::new().set(key, &value).create_native_config() {
        Ok(_) => Ok(value),
        Err(rdkafka::error::KafkaError::ClientConfig(_, why, ..)) => {
            Err(setting.error(why.escape_default().to_string().replace("\\\"", "\"")))
        }
        Err(_) => Err(setting.error("cannot be given to the Kafka client")),
    }
}

#[cfg(not(feature = "kafka"))]
fn checked(_: &Setting, _: &str, value: String) -> Result<String, Error> {
    Ok(value)
}

fn brokers(setting: &Setting) -> Result<String, Error> {
    let listed = setting.word(setting.list().join(","));
    let mut brokers = Vec::new();
    for address in listed.split([',', ' ', '\t']).filter(|address| !address.is_empty()) {
        // Java's client ignores a scheme, where librdkafka refuses one that is not the protocol's.
        let address = address.split_once("://").map_or(address, |(_, address)| address);
        let is_ipv6_without_port = address.ends_with(']');
        let (host, port) = match address.rsplit_once(':') {
            Some(host_and_port) if !is_ipv6_without_port => host_and_port,
            _ => (address, DEFAULT_PORT),
        };
        let is_host = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]%".contains(c));
        if !is_host || port.parse::<u16>().is_err() {
            return Err(setting.bad_value("a list of HOST:PORT"));
        }
        brokers.push(format!("{host}:{port}"));
    }
    brokers.sort_unstable();
    brokers.dedup();
    if brokers.is_empty() { Err(setting.bad_value("a list of HOST:PORT")) } else { Ok(brokers.join(",")) }
}

/// Values may be secrets.
impl fmt::Debug for KafkaSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaSettings").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}
