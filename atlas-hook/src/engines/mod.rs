//! Each engine's settings and state, with which its own reports become Atlas's notifications.

mod hive;
mod openlineage;

use atlas_model::build::Context;
use atlas_spool::{Clock, SystemClock};
pub use hive::{HIVE_METASTORE, HIVE_SERVER, HiveSettings};
pub use openlineage::{OpenLineageCounts, OpenLineageMemory};

use crate::Error;
use crate::config::{Values, keys};

#[derive(Debug, Clone)]
pub struct EngineSettings {
    /// Only read for the Hive hooks, so that no other program fails on their settings.
    pub hive: Option<HiveSettings>,
    /// OpenLineage namespaces, each with the one that it stands for.
    pub aliases: Vec<(String, String)>,
    namespace: String,
    user: String,
}

impl EngineSettings {
    pub fn read(values: &Values, source: &str, user: &str) -> Result<Self, Error> {
        let hive = match [HIVE_SERVER, HIVE_METASTORE].contains(&source).then(|| HiveSettings::read(values)) {
            // Atlas's own Hive hooks have the same sources, and apply these settings by themselves, with Java's patterns.
            Some(Err(error)) if values.get(keys::DROP_IN).is_some() => {
                tracing::warn!("only Atlas's own Hive hooks can use these settings: {error}");
                None
            }
            hive => hive.transpose()?,
        };
        Ok(Self { hive, aliases: openlineage::aliases(values)?, namespace: namespace(values), user: user.into() })
    }

    /// What builders and mappers need to know of the sender, as of now.
    pub fn context(&self) -> Context {
        let host = nix::unistd::gethostname().unwrap_or_default();
        Context::new(&self.namespace, &self.user, host.to_string_lossy(), (SystemClock.now_ns() / 1_000_000) as i64)
    }
}

/// As in Atlas, the newer key takes the last of a list, and the older one the first.
fn namespace(values: &Values) -> String {
    let newer = values.get(keys::NAMESPACE).map(|setting| (setting, setting.last_item()));
    let older = || values.get(keys::CLUSTER_NAME).map(|setting| (setting, setting.first_item()));
    let Some((setting, Some(name))) = newer.or_else(older) else { return keys::NAMESPACE.default.into() };
    if name.contains(" #") {
        setting.warn("what follows the # is part of the name, as it is for Atlas's own hook");
    }
    name
}
