//! Datasets in metastores, catalogs, databases and Kafka.

use super::aliases::OWN_METASTORE;
use super::{DatasetId, Found, Identity, Role, is_database, scheme};
use crate::build::rdbms::Names;
use crate::engines::openlineage::event::{Dataset, Name};
use crate::location::{Location, MASK, without_secrets};

/// What engines call the catalog of the metastore that they are set up with.
const DEFAULT_CATALOGS: [&str; 3] = ["hive", "spark_catalog", "awsdatacatalog"];
/// Iceberg's tables about a table.
const METADATA_TABLES: &str = "history snapshots files data_files delete_files manifests partitions entries refs changes \
    metadata_log_entries position_deletes all_files all_data_files all_delete_files all_manifests all_entries";
/// The starts of the names of a table's branches and of its earlier states.
const VERSIONS: [&str; 4] = ["branch_", "tag_", "snapshot_id_", "at_timestamp_"];
/// dbt builds a model under the first suffix, and keeps the old table under the second until the swap is done.
const STAGED_COPIES: [&str; 2] = ["__dbt_tmp", "__dbt_backup"];
/// The length of the shortest hash in the name of one of BigQuery's hidden datasets.
const MIN_HIDDEN_HASH_BYTES: usize = 32;

impl Identity<'_, '_> {
    pub(super) fn of_table_name(&mut self, given: &Name, is_table: bool) -> Option<Found> {
        let Name { namespace, name } = self.aliases.apply(given);
        let name = self.without_login(&namespace, &name)?;
        let given_scheme = scheme(&given.namespace);
        if given_scheme == "kafka" {
            return Some(Found { target: self.topic(&given.namespace, name), role: Role::Whole });
        }
        if given_scheme == "bigquery" && is_hidden_result(&name) {
            return None;
        }
        let (table, role) = whole_table(&name, &given_scheme);
        match self.table(&namespace, table, is_table) {
            Some(target) => Some(Found { target, role }),
            None => Some(Found { target: DatasetId::Unknown(namespace, name), role: Role::Whole }),
        }
    }

    /// The table that a symlink names. Its namespace is a metastore, a catalog, or a warehouse's folder.
    pub(super) fn of_link(&mut self, link: &Name, dataset: &Dataset) -> Option<Found> {
        let name = link.name.replace(['`', '"'], "");
        if name.contains('/') && !name.starts_with("table/") {
            return None;
        }
        let (name, role) = match version_of(&name, dataset) {
            Some(part) => part,
            None => whole_table(&name, ""),
        };
        let is_in_unity = dataset.catalog.kind == "unity" && name.split('.').count() == 2;
        let name = if is_in_unity { format!("{}.{name}", dataset.catalog.nickname) } else { name.into() };
        self.in_catalog(&link.namespace, &name).map(|target| Found { target, role })
    }

    /// A table of the catalog that a symlink's namespace names.
    pub(crate) fn in_catalog(&mut self, namespace: &str, name: &str) -> Option<DatasetId> {
        // In a drop, and in old versions, Spark names the database's folder and not the warehouse.
        let database_folder = format!("/{}.db", name.split('.').next().unwrap_or_default());
        let namespace = namespace.trim_end_matches('/').trim_end_matches(&database_folder);
        let Name { namespace, name } = self.aliases.apply(&Name { namespace: namespace.into(), name: name.into() });
        let name = self.without_login(&namespace, &name)?;
        let target = match without_catalog(&name) {
            _ if is_metastore(&namespace) => self.table(&namespace, &name, true)?,
            Some(table) => self.in_metastore(&namespace, table),
            None => DatasetId::Rdbms(Names::in_namespace(&namespace, &name)?),
        };
        target.is_well_formed().then_some(target)
    }

    fn table(&mut self, namespace: &str, name: &str, is_table: bool) -> Option<DatasetId> {
        let scheme = scheme(namespace);
        let is_trino = ["trino", "presto"].contains(&scheme.as_str());
        let target = match without_catalog(name) {
            Some(table) if is_metastore(namespace) => self.in_metastore(namespace, table),
            // An alias says that the site's metastore has the table, whatever the catalog is called.
            None if namespace == OWN_METASTORE => {
                let (_catalog, table) = name.split_once('.')?;
                DatasetId::Hive(without_catalog(table)?)
            }
            Some(table) if is_trino && name.starts_with("hive.") => {
                self.in_metastore(&format!("{namespace}/hive"), table)
            }
            _ => {
                let holds_tables = is_table
                    || is_metastore(namespace)
                    || is_database(&scheme)
                    || self.memory.has_learnt_database(namespace);
                if !holds_tables {
                    return None;
                }
                if is_trino && let Some((catalog, _)) = name.split_once('.') {
                    let place = format!("{namespace}/{catalog}");
                    let what = format!("the tables of {place} are kept apart from the site's own");
                    self.note_place(&what, &format!("{place}={OWN_METASTORE}"));
                }
                DatasetId::Rdbms(Names::in_namespace(namespace, name)?)
            }
        };
        target.is_well_formed().then_some(target)
    }

    fn in_metastore(&mut self, namespace: &str, table: String) -> DatasetId {
        let place = place_of(namespace);
        let is_trino = namespace.ends_with("/hive");
        if namespace == OWN_METASTORE || self.memory.has_learnt_own(&place, is_trino) {
            return DatasetId::Hive(table);
        }
        let what = format!("the tables of {namespace} are kept apart from the site's own, as db.table@{place}");
        self.note_place(&what, &format!("{namespace}={OWN_METASTORE}"));
        DatasetId::OtherHive(place, table)
    }

    /// Brokers of one cluster have different names, so only an alias can tell two clusters apart.
    fn topic(&mut self, namespace: &str, name: String) -> DatasetId {
        let location = Location::parse(namespace);
        match self.aliases.kafka_cluster(location.host()) {
            Some("") => {}
            Some(cluster) => return DatasetId::OtherTopic(cluster.into(), name),
            None if self.memory.is_first_kafka(location.host()) => {}
            None => {
                let what =
                    format!("{location} may be a second Kafka cluster, but its topics are named as the first one's");
                self.note_place(&what, &format!("{location}=kafka://NAME"));
            }
        }
        DatasetId::Topic(name)
    }

    /// `None` if the name holds a secret in any other form than a URL's login. Only a sender's mistake causes that.
    fn without_login(&mut self, namespace: &str, name: &str) -> Option<String> {
        let clean = if name.contains(['?', '#']) && namespace.starts_with("http") {
            Location::parse(&format!("http://h/{name}")).path()[1..].to_owned()
        } else {
            without_secrets(name).into_owned()
        };
        if clean != MASK && !clean.is_empty() {
            return Some(clean);
        }
        if self.memory.is_new("secret", namespace) {
            self.warnings.push(format!("a dataset in {namespace:?} is left out, since its name holds a credential"));
        }
        None
    }
}

fn is_metastore(namespace: &str) -> bool {
    ["hive:", "awsathena:", "arn:aws:glue"].iter().any(|start| namespace.starts_with(start))
}

/// `host:port`, `glue:region:account`, `glue:region`, or the URI of a folder or a catalog.
fn place_of(namespace: &str) -> String {
    let location = Location::parse(namespace);
    let athena_region = location.host().strip_prefix("athena.").and_then(|rest| rest.strip_suffix(".amazonaws.com"));
    if let Some(region) = athena_region {
        return format!("glue:{region}");
    }
    match location.scheme().as_str() {
        "hive" | "trino" | "presto" => location.host().into(),
        _ => namespace.trim_start_matches("arn:aws:").into(),
    }
}

/// `db.table`, unless the name is in a catalog other than the default one. Glue writes `table/db/name`.
fn without_catalog(name: &str) -> Option<String> {
    let name = name.strip_prefix("table/").map_or(name.into(), |rest| rest.replace('/', "."));
    let unquoted = name.replace(['`', '"'], "").to_lowercase();
    let parts: Vec<_> = unquoted.split('.').collect();
    match parts[..] {
        [table] => Some(format!("default.{table}")),
        [db, table] => Some(format!("{db}.{table}")),
        [catalog, db, table] if DEFAULT_CATALOGS.contains(&catalog) => Some(format!("{db}.{table}")),
        _ => None,
    }
}

/// BigQuery keeps each query's result, and a script's temporary tables, in a dataset named by a hash.
fn is_hidden_result(name: &str) -> bool {
    let dataset = name.rsplit('.').nth(1).and_then(|dataset| dataset.strip_prefix('_')).unwrap_or_default();
    let hash = dataset.trim_start_matches("script");
    hash.len() >= MIN_HIDDEN_HASH_BYTES && hash.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'_')
}

/// The table that a name belongs to, and how much of that table the name means.
fn whole_table<'n>(name: &'n str, scheme: &str) -> (&'n str, Role) {
    if let Some(table) = STAGED_COPIES.iter().find_map(|end| name.strip_suffix(end)) {
        return (table, Role::Part);
    }
    let Some((table, _)) = name.split_once(['$', '@']) else { return (name, Role::Whole) };
    match scheme {
        "trino" | "presto" | "awsathena" => (table, Role::Metadata),
        // A partition, or an earlier state.
        "bigquery" => (table, Role::Part),
        _ => (name, Role::Whole),
    }
}

/// The table of a name such as `db.table.snapshots` or `db.table.branch_x`, whose folder is that of `db.table`.
fn version_of<'n>(name: &'n str, dataset: &Dataset) -> Option<(&'n str, Role)> {
    let (table, last) = name.rsplit_once('.').filter(|(table, _)| table.contains('.'))?;
    let folder = dataset.name.name.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_in_tables_folder =
        table.ends_with(&format!(".{folder}")) || (dataset.about.format == "iceberg" && !folder.starts_with(last));
    if !is_in_tables_folder {
        None
    } else if METADATA_TABLES.split(' ').any(|known| known == last) {
        Some((table, Role::Metadata))
    } else {
        VERSIONS.iter().any(|start| last.starts_with(start)).then_some((table, Role::Part))
    }
}
