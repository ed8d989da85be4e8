//! The keys of an Atlas server that this one obeys.

use std::time::Duration;

use atlas_hook::internal::config::{ENTITIES_TOPIC, HOOK_TOPIC, Key, REST_PASSWORD, REST_USER, Setting, Values};
use croner::Cron;

const DIFFERENTIAL_AUDITS: Key = Key::new("atlas.entity.audit.differential");
/// The proposal for differential audits had its own key, with the opposite sense.
const REGULAR_AUDITS: Key = Key::new("atlas.update.audits.regular").default("true");
const HOOK_TRIES: Key = Key::new("atlas.notification.hook.maxretries").default("3");
const HOOK_PAUSE_MS: Key = Key::new("atlas.notification.consumer.min.retry.interval").default("50");
const MAX_PURGE_GUIDS: Key = Key::new("atlas.purge.api.max.request.size").default("1000");
const PURGE_WORKERS: Key = Key::new("atlas.purge.workers.count").default("2");
const PURGE_BATCH: Key = Key::new("atlas.purge.worker.batch.size").default("100");
const PURGE_SCHEDULE: Key = Key::new("atlas.purge.cron.expression");
const RETENTION_DAYS: Key = Key::new("atlas.purge.deleted.entity.retention.days").default("30");

const DAY_SECS: u64 = 86_400;

pub struct Settings {
    pub user: String,
    pub password: String,
    pub hook_topic: String,
    pub entities_topic: String,
    pub has_differential_audits: bool,
    pub hook_tries: u32,
    pub hook_pause: Duration,
    pub max_purge_guids: usize,
    pub purge_workers: usize,
    pub purge_batch: usize,
    pub purge_schedule: Option<Cron>,
    pub retention: Duration,
}

impl Settings {
    pub fn read(values: &Values) -> Result<Self, atlas_hook::Error> {
        let schedule = |setting: &Setting| setting.text().parse().map_err(|error| setting.error(error));
        let is_regular = values.boolean(REGULAR_AUDITS)?;
        Ok(Self {
            user: values.text(REST_USER),
            password: values.secret(REST_PASSWORD)?.unwrap_or(REST_PASSWORD.default.into()),
            hook_topic: values.text(HOOK_TOPIC),
            entities_topic: values.text(ENTITIES_TOPIC),
            has_differential_audits: values.get(DIFFERENTIAL_AUDITS).map_or(Ok(!is_regular), Setting::boolean)?,
            hook_tries: values.number(HOOK_TRIES, 1..=100)? as u32,
            hook_pause: Duration::from_millis(values.number(HOOK_PAUSE_MS, 1..=60_000)?),
            max_purge_guids: values.number(MAX_PURGE_GUIDS, 1..=1_000_000)? as usize,
            purge_workers: values.number(PURGE_WORKERS, 1..=64)? as usize,
            purge_batch: values.number(PURGE_BATCH, 1..=1_000_000)? as usize,
            purge_schedule: values.get(PURGE_SCHEDULE).map(schedule).transpose()?,
            retention: Duration::from_secs(DAY_SECS * values.number(RETENTION_DAYS, 0..=36_500)?),
        })
    }

    pub fn has_stock_password(&self) -> bool {
        self.password == REST_PASSWORD.default
    }
}
