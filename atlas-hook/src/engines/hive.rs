//! The settings under `atlas.hook.hive.`.

use atlas_model::Notification;
use atlas_model::build::Context;
use atlas_model::internal::engines::{Report, Rules, Store};
use regex::RegexSet;

use crate::Error;
use crate::config::{Setting, Values, keys};

/// The `atlas.hook.source` of each of the two hooks.
pub const HIVE_SERVER: &str = "hive_server2";
pub const HIVE_METASTORE: &str = "hive_metastore";
const MAX_WIDE_LINEAGE_INPUTS: u64 = 1 << 30;

#[derive(Debug, Clone)]
pub struct HiveSettings {
    ignored: RegexSet,
    pruned: RegexSet,
    rules: Rules,
}

impl HiveSettings {
    pub fn read(values: &Values) -> Result<Self, Error> {
        let patterns = |key| values.get(key).map_or(Ok(RegexSet::empty()), Setting::patterns);
        let threshold = values.number(keys::HIVE_WIDE_LINEAGE_INPUTS, 0..=MAX_WIDE_LINEAGE_INPUTS)? as usize;
        Ok(Self {
            ignored: patterns(keys::HIVE_IGNORE_PATTERN)?,
            pruned: patterns(keys::HIVE_PRUNE_PATTERN)?,
            rules: Rules {
                skips_temporary: values.boolean(keys::HIVE_SKIP_TEMPORARY)?,
                skips_external_temporary: values.boolean(keys::HIVE_SKIP_ALL_TEMPORARY)?,
                leaves_ddl_to_metastore: values.boolean(keys::HIVE_IGNORE_DDL)?,
                max_mean_lineage_inputs: values.boolean(keys::HIVE_SKIP_WIDE_LINEAGE)?.then_some(threshold),
                fills_deprecated_attributes: values.boolean(keys::HIVE_DEPRECATED_ATTRIBUTES)?,
                lowers_hdfs_paths: values.boolean(keys::HIVE_LOWERCASE_PATHS)?,
                uses_s3_v1_types: !values.text(keys::HIVE_S3_MODEL).eq_ignore_ascii_case("v2"),
                dummy_databases: values.or_default(keys::HIVE_DUMMY_DATABASES).list(),
                dummy_tables: values.or_default(keys::HIVE_DUMMY_TABLES).list(),
                values_table_prefix: values.text(keys::HIVE_VALUES_PREFIX),
            },
        })
    }

    pub fn map(&self, report: &Report, store: &mut dyn Store, context: &Context) -> Result<Vec<Notification>, Error> {
        let is_ignored = |name: &str| self.ignored.is_match(name);
        let is_pruned = |name: &str| self.pruned.is_match(name);
        let mapped = report.map(store, context, &self.rules, &is_ignored, &is_pruned)?;
        for warning in &mapped.warnings {
            tracing::warn!("{warning}");
        }
        Ok(mapped.notifications)
    }
}
