//! From OpenLineage's names for a dataset to its [`Target`].

use std::collections::BTreeMap;

use super::dataset::{Dataset, Name};
use super::event::{Event, Sender};
use super::memory::Memory;
use super::target::Target;
use crate::build::rdbms::Names;
use crate::build::url::without_login;

const STORES: [&str; 13] =
    ["file", "hdfs", "viewfs", "s3", "s3a", "s3n", "gs", "abfs", "abfss", "wasb", "wasbs", "ofs", "o3fs"];
/// The schemes whose datasets are all tables.
const DATABASES: &str = "postgres postgresql mysql mariadb sqlserver mssql oracle redshift snowflake db2 teradata \
    cassandra oceanbase bigquery databricks unitycatalog unity-catalog duckdb spark trino presto clickhouse \
    fabric-warehouse dremio crate spanner milvus azurekusto azurecosmos awsathena vertica";
/// What engines call the catalog of the metastore that they are set up with.
const DEFAULT_CATALOGS: [&str; 3] = ["hive", "spark_catalog", "awsdatacatalog"];
const OWN_METASTORE: &str = "metastore";

pub struct Naming<'a, 's> {
    pub memory: &'a mut Memory<'s>,
    /// Each is a namespace, a scheme such as `s3://`, or a namespace with the first part of the names in it, as in
    /// `trino://host:8080/iceberg`; and then what stands for that.
    pub aliases: &'a [(String, String)],
    /// For the log. Each is given once.
    pub warnings: &'a mut Vec<String>,
}

impl Naming<'_, '_> {
    /// The targets of an event's datasets, by their names.
    pub fn resolve_all<'e>(&mut self, event: &'e Event) -> BTreeMap<&'e Name, Target> {
        let datasets = || event.inputs.iter().chain(&event.outputs);
        datasets().for_each(|dataset| self.learn(dataset, event.sender));
        let mut targets = BTreeMap::new();
        // A dataset may be listed twice, and have its table or its catalog only once.
        let mut fullest_first: Vec<_> = datasets().collect();
        fullest_first.sort_by_key(|it| (it.table.is_none(), it.catalog.is_empty()));
        for dataset in fullest_first {
            targets.entry(&dataset.name).or_insert_with(|| self.resolve(dataset));
        }
        targets
    }

    pub fn resolve(&mut self, dataset: &Dataset) -> Target {
        match (self.resolve_name(&dataset.name), self.linked(dataset)) {
            (own @ Target::Topic(_), _) | (own, None) => own,
            (own @ Target::Rdbms(_), _) if self.path_of(&dataset.name).is_none() => own,
            (_, Some(table)) => table,
        }
    }

    pub fn resolve_name(&mut self, name: &Name) -> Target {
        let target = self.target(name);
        self.table_at(target)
    }

    pub fn path_of(&self, name: &Name) -> Option<String> {
        let Name { namespace, name } = self.aliased(name);
        let start = if namespace.contains(':') { namespace.clone() } else { format!("{namespace}:") };
        let path = || format!("{}/{}", start.trim_end_matches('/'), name.trim_matches('/'));
        STORES.contains(&scheme(&namespace).as_str()).then(path)
    }

    /// The table that is known to be at a path, or that Hive's layout of a warehouse puts there.
    pub fn table_at(&mut self, target: Target) -> Target {
        let Target::Path(path) = &target else { return target };
        let known = self.memory.fact::<Target>("path", path).filter(|it| self.memory.table(it).gone_ms.is_none());
        let by_layout = || {
            let (warehouse, db, table) = layout(path)?;
            let example = self.memory.fact::<Target>("warehouse", warehouse)?;
            example.sibling(&[db.to_lowercase(), table.to_lowercase()])
        };
        known.or_else(by_layout).unwrap_or(target)
    }

    fn learn(&mut self, dataset: &Dataset, sender: Sender) {
        if (sender == Sender::Dbt || !dataset.about.kind.is_empty())
            && dataset.table.is_none()
            && let Target::Unknown(namespace, _) = self.target(&dataset.name)
        {
            self.memory.set_fact("database", &namespace, &true);
        }
        // Not from a drop, whose path Spark gets wrong.
        if dataset.change != "DROP"
            && let (Some(path), Some(table)) = (self.path_of(&dataset.name), self.linked(dataset))
        {
            self.memory.set_fact("path", &path, &table);
            // Only a folder named `db.db` shows that its parent is a warehouse, and no table's own place.
            if let (Some((warehouse, ..)), Some(example)) = (layout(&path), table.sibling(&["a".into(), "b".into()])) {
                self.memory.set_fact("warehouse", warehouse, &example);
            }
        }
    }

    /// The table that a symlink names. Its namespace is a metastore, a catalog, or a warehouse's folder.
    fn linked(&mut self, dataset: &Dataset) -> Option<Target> {
        let link = dataset.table.as_ref()?;
        let Name { namespace, name } = self.aliased(link);
        let name = name.replace(['`', '"'], "");
        let table = match self.target(link) {
            Target::Path(_) if dataset.catalog.is_empty() && without_catalog(&name).is_some() => {
                Target::Hive(without_catalog(&name)?)
            }
            Target::Path(_) | Target::Unknown(..) => {
                let has_catalog = name.split('.').count() > 2 || dataset.catalog.is_empty();
                let name = if has_catalog { name } else { format!("{}.{name}", dataset.catalog) };
                Target::Rdbms(Names::in_namespace(&without_login(&namespace), &name)?)
            }
            table => table,
        };
        Some(table).filter(|it| !it.parts().is_empty() && it.is_well_formed())
    }

    fn aliased(&self, Name { namespace, name }: &Name) -> Name {
        let (namespace, name) = (namespace.trim(), name.trim());
        let aliased = self.aliases.iter().find_map(|(from, to)| match namespace.strip_prefix(from.as_str()) {
            Some(rest) if rest.is_empty() || from.ends_with("://") => Some((format!("{to}{rest}"), name)),
            _ => name
                .split_once('.')
                .filter(|(first, _)| *from == format!("{namespace}/{first}"))
                .map(|(_, rest)| (to.clone(), rest)),
        });
        let (namespace, name) = aliased.unwrap_or((namespace.into(), name));
        Name { namespace, name: name.into() }
    }

    fn target(&mut self, given: &Name) -> Target {
        let Name { namespace, name } = self.aliased(given);
        let (scheme, namespace) = (scheme(&namespace), without_login(&namespace));
        let is_metastore = ["hive", "awsathena"].contains(&scheme.as_str()) || namespace.starts_with("arn:aws:glue");
        let known = match (self.path_of(given), without_catalog(&name)) {
            (Some(path), _) => Some(Target::Path(path)),
            _ if scheme == "kafka" => Some(Target::Topic(name.clone())),
            (_, Some(table)) if is_metastore => Some(self.in_metastore(&namespace, table)),
            // An alias says that the site's metastore has it, whatever the catalog is called.
            _ if namespace == "hive://" => name.split_once('.').and_then(|it| without_catalog(it.1)).map(Target::Hive),
            (_, Some(table)) if ["trino", "presto"].contains(&scheme.as_str()) && name.starts_with("hive.") => {
                Some(self.in_metastore(&format!("{namespace}/hive"), table))
            }
            _ if is_metastore
                || DATABASES.split(' ').any(|known| known == scheme)
                || self.memory.fact("database", &namespace) == Some(true) =>
            {
                Names::in_namespace(&namespace, &name).map(Target::Rdbms)
            }
            _ => None,
        };
        known.filter(Target::is_well_formed).unwrap_or(Target::Unknown(namespace, name))
    }

    /// The site's own metastore is the one that an alias names, or else the first that is seen.
    fn in_metastore(&mut self, namespace: &str, table: String) -> Target {
        let (place, is_trino) = (metastore_place(namespace.trim_end_matches("/hive")), namespace.ends_with("/hive"));
        let is_named = |(from, to): &(String, String)| {
            to == "hive://" && ["hive:", "arn:", "awsathena:"].iter().any(|start| from.starts_with(start))
        };
        // Trino does not say which metastore it uses, so its servers are compared only with each other.
        let is_own = place.is_empty()
            || ((is_trino || !self.aliases.iter().any(is_named)) && self.is_first_metastore(&place, is_trino));
        if is_own {
            return Target::Hive(table);
        } else if self.memory.is_new("metastore", &place) {
            self.warnings.push(format!(
                "tables in {namespace:?} are kept apart from the site's own, as db.table@{place}; if that is the site's \
                 metastore, add {namespace}=hive:// to atlas.hook.openlineage.namespace.aliases"
            ));
        }
        Target::OtherHive(place, table)
    }

    fn is_first_metastore(&mut self, place: &str, is_trino: bool) -> bool {
        let first = self.memory.fact::<String>(OWN_METASTORE, is_trino).unwrap_or_else(|| place.into());
        // Athena names a region's Glue catalog without the account.
        let is_within = |whole: &str, part: &str| whole.starts_with("glue:") && part.starts_with(&format!("{whole}:"));
        let own = if is_within(&first, place) { place } else { &first };
        self.memory.set_fact(OWN_METASTORE, is_trino, &own);
        own == place || is_within(place, own)
    }
}

fn scheme(namespace: &str) -> String {
    namespace.split(':').next().unwrap_or_default().to_lowercase()
}

/// `host:port`, `glue:region:account` or `glue:region`.
fn metastore_place(namespace: &str) -> String {
    let place = namespace.split_once("://").map_or(namespace.trim_start_matches("arn:aws:"), |(_, place)| place);
    let region = place.strip_prefix("athena.").and_then(|rest| rest.strip_suffix(".amazonaws.com"));
    region.map_or(place.trim_end_matches('/').to_lowercase(), |region| format!("glue:{region}"))
}

/// `db.table`, unless the name is in a catalog other than the default one. Glue writes `table/db/name`.
fn without_catalog(name: &str) -> Option<String> {
    let name = name.strip_prefix("table/").map_or(name.into(), |rest| rest.replace('/', "."));
    match name.replace(['`', '"'], "").to_lowercase().split('.').collect::<Vec<_>>()[..] {
        [table] => Some(format!("default.{table}")),
        [db, table] => Some(format!("{db}.{table}")),
        [catalog, db, table] if DEFAULT_CATALOGS.contains(&catalog) => Some(format!("{db}.{table}")),
        _ => None,
    }
}

/// The three parts of `warehouse/db.db/table`.
fn layout(path: &str) -> Option<(&str, &str, &str)> {
    let (folder, table) = path.rsplit_once('/').filter(|it| it.1.chars().all(|c| c.is_alphanumeric() || c == '_'))?;
    folder.strip_suffix(".db")?.rsplit_once('/').map(|(warehouse, db)| (warehouse, db, table))
}
