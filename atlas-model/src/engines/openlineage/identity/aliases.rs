//! Namespaces that are spelt differently and mean one place: by their vendor's rules, or by the site's settings.

use crate::Error;
use crate::build::Description;
use crate::build::rdbms::{Names, canonical_host};
use crate::engines::openlineage::event::Name;
use crate::location::Location;

/// The site's own metastore.
pub(crate) const OWN_METASTORE: &str = "hive://";
const METASTORE_PORT: &str = "9083";
/// Snowflake's access history puts the kind of an object behind the account.
const SNOWFLAKE_DOMAINS: [&str; 4] = ["/table", "/view", "/materialized view", "/external table"];

/// What the settings say of namespaces.
#[derive(Debug, Clone, Default)]
pub struct Aliases(Vec<Alias>);

/// Both sides are canonical.
#[derive(Debug, Clone)]
struct Alias {
    from: String,
    to: String,
}

impl Aliases {
    /// `from` is a namespace, a scheme such as `s3://`, or a namespace with the first part of the names in it, as in
    /// `trino://host:8080/iceberg`. `to` is a namespace, perhaps with a database. Of two for one place, the first counts.
    pub fn add(&mut self, from: &str, to: &str) {
        self.0.push(Alias { from: canonical(from), to: canonical(to) });
    }

    /// A metastore's URI, or its warehouse folder.
    pub fn add_own_metastore(&mut self, place: &str) {
        self.add(place, OWN_METASTORE);
        if let Some(rest) = place.strip_prefix("s3a://") {
            self.add(&format!("s3://{rest}"), OWN_METASTORE);
        }
    }

    /// Whether the place of this `FROM=TO` has an alias.
    pub fn covers(&self, alias: &str) -> bool {
        let place = canonical(alias.rsplit_once('=').map_or(alias, |(from, _)| from));
        self.0.iter().any(|known| known.from.eq_ignore_ascii_case(&place))
    }

    /// A builder with the names that the mapper would give its tables.
    ///
    /// # Errors
    /// If a name is malformed, or an alias leads to a place that is no database.
    pub fn apply_to_builder(&self, builder: &Description) -> Result<Description, Error> {
        let Some(table) = builder.as_rdbms_table() else { return Ok(builder.clone()) };
        let rename = |names: Names| {
            let given = Name { namespace: canonical(&names.namespace()), name: names.path() };
            let aliased = self.apply(&given);
            if aliased == given {
                return Ok(names);
            }
            let is_database = super::is_database(&super::scheme(&aliased.namespace));
            if is_database && let Some(new_names) = Names::in_namespace(&aliased.namespace, &aliased.name) {
                return Ok(new_names);
            }
            let why = format!("an alias makes {} a table of {}, which is no database", given.name, aliased.namespace);
            Err(Error::invalid(why))
        };
        table.renamed(rename).map(Description::from)
    }

    /// For a table's name.
    pub(super) fn apply(&self, name: &Name) -> Name {
        let given = Name { namespace: canonical(&name.namespace), name: name.name.trim().into() };
        if let Some(aliased) = self.by_place(&given) {
            return aliased;
        }
        let with_new_scheme = Name { namespace: self.by_scheme(given.namespace), ..given };
        self.by_place(&with_new_scheme).unwrap_or(with_new_scheme)
    }

    /// For a store's namespace, which stays a store even if it is the metastore's warehouse too.
    pub(super) fn apply_to_store(&self, namespace: &str) -> String {
        let namespace = canonical(namespace);
        match self.0.iter().find(|alias| alias.from == namespace && alias.to != OWN_METASTORE) {
            Some(alias) => alias.to.clone(),
            None => self.by_scheme(namespace),
        }
    }

    /// The name that an alias gives to the cluster of any of these brokers. It is empty for the site's own.
    pub(super) fn kafka_cluster(&self, brokers: &str) -> Option<&str> {
        let shares_broker = |others: &str| others.split(',').any(|other| brokers.split(',').any(|own| own == other));
        self.0.iter().find_map(|alias| {
            let aliased_brokers = alias.from.strip_prefix("kafka://")?;
            let cluster = alias.to.strip_prefix("kafka://")?;
            shares_broker(aliased_brokers).then_some(cluster)
        })
    }

    fn by_scheme(&self, namespace: String) -> String {
        for alias in &self.0 {
            if alias.from.ends_with("://")
                && let Some(rest) = namespace.strip_prefix(&alias.from)
            {
                return format!("{}{rest}", alias.to);
            }
        }
        namespace
    }

    /// An alias for the namespace with the name's first part wins over one for the whole namespace.
    fn by_place(&self, Name { namespace, name }: &Name) -> Option<Name> {
        if let Some((first_part, rest)) = name.split_once('.') {
            let place = format!("{namespace}/{first_part}");
            if let Some(alias) = self.0.iter().find(|alias| alias.from.eq_ignore_ascii_case(&place)) {
                return Some(alias.apply(rest));
            }
        }
        let alias = self.0.iter().find(|alias| alias.from == *namespace)?;
        Some(alias.apply(name))
    }
}

impl Alias {
    /// A database at the end of `to` moves to the start of the name.
    fn apply(&self, name: &str) -> Name {
        let location = Location::parse(&self.to);
        let database = location.path().trim_start_matches('/');
        if database.is_empty() || !super::is_server(&location.scheme()) {
            return Name { namespace: self.to.clone(), name: name.into() };
        }
        Name { namespace: location.with_path("").to_string(), name: format!("{database}.{name}") }
    }
}

/// One spelling for all that mean the same place, with no login.
pub(crate) fn canonical(namespace: &str) -> String {
    let location = Location::parse(namespace);
    let path = location.path().trim_end_matches('/');
    let host = location.host();
    let scheme = match location.scheme().as_str() {
        "" if host.is_empty() && !path.is_empty() => "file".to_owned(),
        "" => return location.to_string(),
        "thrift" => "hive".into(),
        "postgresql" => "postgres".into(),
        "mssql" => "sqlserver".into(),
        "mariadb" => "mysql".into(),
        other => other.into(),
    };
    if host.is_empty() && path.is_empty() && location.has_authority() {
        return format!("{scheme}://");
    }
    match scheme.as_str() {
        "file" | "dbfs" if host.is_empty() => format!("{scheme}:{path}"),
        "hive" if host.contains(':') => format!("hive://{}{path}", host.to_lowercase()),
        "hive" => format!("hive://{}:{METASTORE_PORT}{path}", host.to_lowercase()),
        "snowflake" if SNOWFLAKE_DOMAINS.contains(&path.to_lowercase().as_str()) => {
            format!("snowflake://{}", canonical_host(&scheme, host))
        }
        _ if super::is_server(&scheme) => format!("{scheme}://{}{path}", canonical_host(&scheme, host)),
        _ => location.with_path(path).to_string(),
    }
}
