//! The settings as `doctor` shows them, with secrets masked.

use std::collections::BTreeMap;

use atlas_model::internal::secrets::{MASK, without_secrets};

use crate::config::keys::{self, Key};
use crate::login::is_secret;
use crate::settings::Settings;
use crate::transport::{Destination, rest};
use crate::types::TypeSource;

pub struct EffectiveSetting {
    pub key: String,
    pub value: String,
    /// The file and line, the variable, `-D`, or `default`.
    pub origin: String,
}

#[derive(Default)]
pub struct KafkaKeys {
    /// librdkafka's keys and their values, with secrets masked.
    pub keys: BTreeMap<String, String>,
    /// What is wrong with the files that they come from.
    pub error: Option<crate::Error>,
}

impl Settings {
    pub fn kafka_keys(&self) -> KafkaKeys {
        #[cfg(feature = "kafka")]
        if let Some(Destination::Kafka(kafka)) = &self.destination {
            let (login, read) = crate::transport::kafka::KafkaLogin::read(kafka);
            let keytab = login.keys.get("sasl.kerberos.keytab").map(|path| crate::login::read_file(path.as_ref()));
            let keytab_error = keytab.and_then(Result::err).map(crate::Error::settings);
            let keys = login.keys.into_iter().map(|(key, value)| (key.clone(), shown(&key, value))).collect();
            return KafkaKeys { keys, error: read.err().or(keytab_error) };
        }
        KafkaKeys::default()
    }

    /// What is wrong with the login for REST and its files, if events or types go that way.
    pub fn rest_login_error(&self) -> Option<crate::Error> {
        let is_used = matches!(self.destination, Some(Destination::Rest(_)))
            || matches!(TypeSource::find(&self.values), Some(TypeSource::Server { .. }));
        if is_used { rest::client(&self.values).err() } else { None }
    }

    /// Each setting that has an effect, and the main defaults.
    pub fn effective(&self) -> Vec<EffectiveSetting> {
        // Only what has been read is listed, and a login's settings are read when it is prepared.
        self.kafka_keys();
        self.rest_login_error();
        let defaults = keys::ALL.iter().filter_map(|key| {
            Some(EffectiveSetting { key: key.name.into(), value: self.shown_default(*key)?, origin: "default".into() })
        });
        let given = self.values.used().map(|(setting, value)| EffectiveSetting {
            key: setting.key.clone(),
            value: shown(&setting.key, value),
            origin: setting.used_origin().into(),
        });
        let mut rows: Vec<_> = defaults.chain(given).collect();
        rows.sort_by_key(|row| row.key.to_ascii_lowercase());
        rows
    }

    fn shown_default(&self, key: Key) -> Option<String> {
        if !key.is_always_shown || self.values.get(key).is_some() {
            return None;
        }
        match key {
            keys::NAMESPACE if self.values.get(keys::CLUSTER_NAME).is_some() => None,
            // These two depend on other settings.
            keys::SPOOL_DIR => Some(self.spool.dir.display().to_string()),
            keys::SPOOL_MAX_BYTES => Some(self.spool.max_bytes().to_string()),
            _ => Some(key.default.into()),
        }
    }
}

fn shown(key: &str, value: String) -> String {
    if is_secret(key) || value.contains("PRIVATE KEY") {
        return MASK.into();
    }
    match value.matches("-----BEGIN CERTIFICATE").count() {
        0 => without_secrets(&value).into_owned(),
        count => format!("({count} PEM certificate{})", if count == 1 { "" } else { "s" }),
    }
}
