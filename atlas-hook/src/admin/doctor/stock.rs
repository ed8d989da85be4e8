//! What a site has left over from Atlas's own hook.

use super::checks::Checks;
use crate::admin::import::stock_spools;
use crate::config::keys;
use crate::settings::Settings;

/// The starts of keys that change what Atlas's sender does, and nothing here.
const WITHOUT_EFFECT: [&str; 11] = [
    "atlas.notification.hook.asynchronous.",
    "atlas.notification.hook.retry.",
    "atlas.notification.failed.messages.",
    "atlas.notification.log.failed.messages",
    "atlas.hook.messages.sort.enabled",
    "atlas.hook.spool.message.batch.size",
    "atlas.hook.hive.name.cache.",
    "atlas.kafka.acks",
    "atlas.kafka.retries",
    "atlas.kafka.interceptor.classes",
    "atlas.kafka.max.block.ms",
];

pub(crate) fn check(checks: &mut Checks, settings: &Settings) {
    let values = &settings.values;
    if !settings.spool.is_durable {
        let why = "atlas.hook.spool.enabled is false, so events wait in memory, and end with the process";
        checks.warn(
            "durability",
            why.into(),
            "Take that line out: it is the default of Atlas's own hook, and not ours",
        );
    }
    let has_drop_in = values.get(keys::DROP_IN).is_some();
    if has_drop_in && values.boolean(keys::STOCK_EXECUTOR).unwrap_or(true) {
        let why = "messages wait in Atlas's executor before they reach the spool, and a crash loses them";
        checks.warn("drop-in", why.into(), "Set atlas.notification.hook.asynchronous=false");
    }
    // Under the drop-in, Atlas's own Hive hook still has its cache.
    let is_idle = |key: &&str| {
        WITHOUT_EFFECT.iter().any(|start| key.starts_with(start))
            && !(has_drop_in && key.starts_with("atlas.hook.hive."))
    };
    let idle: Vec<_> = values.keys().filter(is_idle).collect();
    if !idle.is_empty() {
        checks.warn(
            "stock keys",
            format!("these have no effect here: {}", idle.join(", ")),
            "Take them out, unless Atlas's own sender still uses this file",
        );
    }
    for dir in stock_spools(settings) {
        checks.warn(
            "stock spool",
            format!("{} has events that Atlas's own hook did not deliver", dir.display()),
            "Run `atlas-hook spool import` on that folder, and then delete its spool-*.log and index-*.json",
        );
    }
}
