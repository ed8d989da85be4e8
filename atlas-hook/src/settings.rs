//! All settings, read, checked and grouped. Each part of the hook gets only its own group.

use std::sync::Arc;
use std::time::Duration;

use atlas_model::Event;
use atlas_model::envelope::Encoder;
use regex::RegexSet;

use crate::config::{Setting, Values, keys};
use crate::engines::{EngineSettings, HIVE_METASTORE, HIVE_SERVER};
use crate::queue::{SpoolSettings, StoredEvent};
use crate::transport::{Destination, rest};
use crate::types::LoginGate;
use crate::{Config, Error};

const DAY_SECS: u64 = 86_400;
/// The largest values of `atlas.hook.max.event.bytes` and `atlas.notification.message.max.length.bytes`.
const EVENT_BYTES_LIMIT: u64 = 1_000_000_000;
const MESSAGE_BYTES_LIMIT: u64 = 900_000_000;
/// HiveServer2's lineage waits this long after an outage, unless a setting says otherwise.
const HIVE_SERVER_PAUSE_SECS: u64 = 60;

#[derive(Debug, Clone)]
pub struct Settings {
    pub spool: SpoolSettings,
    pub emit: EmitSettings,
    /// `atlas.hook.ship`.
    pub is_shipping_wanted: bool,
    pub(crate) ship: ShipSettings,
    pub(crate) destination: Option<Destination>,
    pub(crate) values: Arc<Values>,
}

/// How events are accepted.
#[derive(Debug, Clone)]
pub struct EmitSettings {
    pub max_event_bytes: usize,
    pub(crate) engines: EngineSettings,
    pub(crate) topic: String,
    source: String,
    pause_secs: u32,
    ignored: Option<RegexSet>,
}

/// How events are delivered, to any destination.
#[derive(Debug, Clone)]
pub(crate) struct ShipSettings {
    pub max_message_bytes: usize,
    pub compresses_messages: bool,
    pub compacts: bool,
    /// The longest wait between two tries.
    pub max_backoff: Duration,
    /// Seconds to wait after an outage before sending the backlog.
    pub pause_secs: u32,
    /// The source whose events need no pause.
    pub metastore_source: String,
    /// With a list, an event for any other topic becomes a dead letter.
    pub allowed_topics: Option<Vec<String>>,
    /// Shared by a daemon's shippers. A hook has none, since a fork could leave it locked.
    pub login_gate: Option<Arc<LoginGate>>,
    /// For finding the source of types, which only a shipper needs to do.
    pub values: Arc<Values>,
}

impl Settings {
    pub fn load(config: &Config) -> Result<Self, Error> {
        let values = Arc::new(config.load()?);
        values.warn_of_near_misses();
        let destination = Destination::read(&values)?;
        let spool = SpoolSettings::read(&values, destination.as_ref().map(Destination::addresses))?;
        let source = source(&values)?;
        let ship = ShipSettings::read(&values, &source, destination.as_ref())?;
        let is_metastore = source == ship.metastore_source || source == HIVE_METASTORE;
        let emit = EmitSettings {
            max_event_bytes: values.number(keys::MAX_EVENT_BYTES, 1..=EVENT_BYTES_LIMIT)? as usize,
            engines: EngineSettings::read(&values, &source, &spool.user)?,
            topic: values.or_default(keys::HOOK_TOPIC).topic()?,
            source,
            pause_secs: if is_metastore { 0 } else { ship.pause_secs },
            ignored: values.get(keys::IGNORE_PATTERN).map(Setting::patterns).transpose()?,
        };
        let is_shipping_wanted = values.boolean(keys::SHIP)?;
        let settings = Self { spool, emit, is_shipping_wanted, ship, destination, values };
        if !settings.spool.is_durable && !settings.ships() {
            let why = "with the spool off, a hook must have a destination and ship, or its events go nowhere";
            return Err(settings.values.or_default(keys::SPOOL_ENABLED).error(why));
        }
        Ok(settings)
    }

    /// Where events go, in words that hold no secret.
    pub fn destination(&self) -> Option<String> {
        self.destination.as_ref().map(ToString::to_string)
    }

    /// Whether a hook with these settings delivers events itself.
    pub fn ships(&self) -> bool {
        self.is_shipping_wanted && self.destination.as_ref().is_some_and(Destination::is_supported)
    }

    /// Fails unless the catalog can be read with these settings. It makes no request.
    pub fn require_catalog(&self) -> Result<(), Error> {
        rest::client(&self.values).map(drop).map_err(|error| error.during("cannot read the catalog"))
    }

    /// What a sender of OpenLineage events must show the daemon.
    pub fn openlineage_key(&self) -> Result<Option<String>, Error> {
        self.values.secret(keys::OPENLINEAGE_API_KEY)
    }

    /// The settings file, if there is one.
    pub fn file(&self) -> Option<String> {
        self.values.file().map(|file| file.to_string_lossy().into())
    }

    /// A shell command that would deliver what is in the spool.
    pub fn daemon_command(&self) -> String {
        // Only a NUL cannot be quoted, and no path or address has one.
        let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let file = self.file().map(|file| format!(" --config {}", quote(&file))).unwrap_or_default();
        let dir = format!("{}={}", keys::SPOOL_DIR, quote(&self.spool.dir.to_string_lossy()));
        let addresses = quote(self.destination.as_ref().map_or("HOST:9092", Destination::addresses));
        let key = match &self.destination {
            Some(Destination::Rest(rest)) => format!("{}=true -D {}", rest.mode.key(), keys::REST_ADDRESS),
            _ => keys::BROKERS.to_string(),
        };
        format!("atlas-hook{file} -D {dir} -D {key}={addresses} daemon --drain")
    }
}

impl EmitSettings {
    /// What is stored with each event.
    pub(crate) fn template(&self) -> StoredEvent<'_> {
        StoredEvent { topic: &self.topic, source: &self.source, pause_secs: self.pause_secs, ..StoredEvent::default() }
    }

    /// The same settings for a sync's events, which wait for no other sender.
    pub(crate) fn for_sync(&self) -> Self {
        Self { source: crate::queue::SYNC_SOURCE.into(), pause_secs: 0, ..self.clone() }
    }

    pub(crate) fn is_ignored(&self, qualified_name: &str) -> bool {
        self.ignored.as_ref().is_some_and(|patterns| patterns.is_match(qualified_name))
    }

    /// The event without the entities that are to be ignored, or `None` if none is left.
    pub(crate) fn without_ignored<'a>(&self, event: Event<'a>) -> Result<Option<Event<'a>>, Error> {
        match &self.ignored {
            Some(patterns) => Ok(event.without(|name| patterns.is_match(name))?),
            None => Ok(Some(event)),
        }
    }
}

impl ShipSettings {
    fn read(values: &Arc<Values>, source: &str, destination: Option<&Destination>) -> Result<Self, Error> {
        let allowed_bytes = Encoder::MIN_BYTES as u64..=MESSAGE_BYTES_LIMIT;
        let message_bytes = values.number(keys::MAX_MESSAGE_BYTES, allowed_bytes)? as usize;
        let pause_secs = match values.get(keys::PAUSE_SECS) {
            None if source == HIVE_SERVER => HIVE_SERVER_PAUSE_SECS,
            _ => values.number(keys::PAUSE_SECS, 0..=DAY_SECS)?,
        };
        Ok(Self {
            max_message_bytes: destination
                .map_or(message_bytes, |destination| destination.max_message_bytes(message_bytes)),
            compresses_messages: values.boolean(keys::COMPRESS_MESSAGES)?,
            compacts: values.boolean(keys::COMPACT)?,
            max_backoff: Duration::from_millis(values.number(keys::RETRY_MS, 1..=DAY_SECS * 1000)?),
            pause_secs: pause_secs as u32,
            metastore_source: values.text(keys::METASTORE_SOURCE),
            allowed_topics: values.get(keys::ALLOWED_TOPICS).map(Setting::topics).transpose()?,
            login_gate: None,
            values: values.clone(),
        })
    }
}

fn source(values: &Values) -> Result<String, Error> {
    let setting = values.or_default(keys::SOURCE);
    let source = setting.text();
    if source.len() > StoredEvent::MAX_NAME_BYTES {
        return Err(setting.error(format!("may have no more than {} bytes", StoredEvent::MAX_NAME_BYTES)));
    }
    Ok(source)
}

impl Config {
    /// A REST client for `atlas.rest.address`, with the login and the timeouts of these settings.
    ///
    /// # Errors
    /// If there is no address, or a setting is wrong.
    pub fn client(&self) -> Result<atlas_client::Client, Error> {
        rest::client(&self.load()?)
    }

    /// What builders need to know of a sender with these settings.
    #[doc(hidden)]
    pub fn context(&self) -> Result<atlas_model::build::Context, Error> {
        Ok(EngineSettings::read(&self.load()?, "", "")?.context())
    }

    /// librdkafka's settings, with the login, for the reference server's own clients.
    #[cfg(feature = "kafka")]
    #[doc(hidden)]
    pub fn kafka_client_config(&self) -> Result<rdkafka::ClientConfig, Error> {
        let values = Arc::new(self.load()?);
        match crate::transport::kafka::KafkaSettings::read(&values)? {
            Some(kafka) => Ok(kafka.login()?.client_config()),
            None => Ok(rdkafka::ClientConfig::default()),
        }
    }
}
