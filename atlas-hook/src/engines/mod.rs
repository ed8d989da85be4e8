//! Each engine's settings, with which its own reports become Atlas's notifications.

mod aliases;
mod hive;
mod queries;

use atlas_model::build::Context;
use atlas_model::internal::engines::Aliases;
use atlas_model::internal::secrets::SqlMode;
use atlas_spool::{Clock, SystemClock};
pub use hive::{HIVE_METASTORE, HIVE_SERVER, HiveSettings};
pub use queries::{has_hive_process, keep_queries};

use crate::Error;
use crate::config::{Values, keys};
use crate::transport::rest::is_purview;

/// Microsoft Purview refuses an asset with a value over 32 KB.
const PURVIEW_TEXT_BYTES: usize = 32_000;
const MILLISECOND_NS: u64 = 1_000_000;

#[derive(Debug, Clone)]
pub struct EngineSettings {
    /// Only read for the Hive hooks, so that no other program fails on their settings.
    pub hive: Option<HiveSettings>,
    /// OpenLineage namespaces, each with the one that it stands for.
    pub aliases: Aliases,
    /// The destination takes no longer value.
    pub max_text_bytes: Option<usize>,
    sql_mode: SqlMode,
    pub namespace: String,
    pub user: String,
}

impl EngineSettings {
    pub fn read(values: &Values, source: &str, user: &str) -> Result<Self, Error> {
        Ok(Self {
            hive: hive_settings(values, source)?,
            aliases: aliases::read(values)?,
            max_text_bytes: is_purview(values).then_some(PURVIEW_TEXT_BYTES),
            sql_mode: sql_mode(values)?,
            namespace: namespace(values),
            user: user.into(),
        })
    }

    /// What builders and mappers need to know of the sender, as of now.
    pub fn context(&self) -> Context {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let now_ms = (SystemClock.now_ns() / MILLISECOND_NS) as i64;
        Context::new(&self.namespace, &self.user, host.to_string_lossy(), now_ms).with_sql_mode(self.sql_mode)
    }
}

fn hive_settings(values: &Values, source: &str) -> Result<Option<HiveSettings>, Error> {
    if source != HIVE_SERVER && source != HIVE_METASTORE {
        return Ok(None);
    }
    match HiveSettings::read(values) {
        Ok(settings) => Ok(Some(settings)),
        // Atlas's own Hive hooks have the same sources, and apply these settings by themselves, with Java's patterns.
        Err(error) if values.get(keys::DROP_IN).is_some() => {
            tracing::warn!("only Atlas's own Hive hooks can use these settings: {error}");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn sql_mode(values: &Values) -> Result<SqlMode, Error> {
    let setting = values.or_default(keys::SQL);
    match setting.word(setting.text()).as_str() {
        "masked" => Ok(SqlMode::Masked),
        "full" => Ok(SqlMode::Full),
        "none" => Ok(SqlMode::None),
        _ => Err(setting.bad_value("masked, full or none")),
    }
}

/// As in Atlas, the newer key takes the last of a list, and the older one the first.
fn namespace(values: &Values) -> String {
    let (setting, name) = if let Some(newer) = values.get(keys::NAMESPACE) {
        (newer, newer.last_item())
    } else if let Some(older) = values.get(keys::CLUSTER_NAME) {
        (older, older.first_item())
    } else {
        return keys::NAMESPACE.default.into();
    };
    let Some(name) = name else { return keys::NAMESPACE.default.into() };
    if name.contains(" #") {
        setting.warn("what follows the # is part of the name, as it is for Atlas's own hook");
    }
    name
}
