//! Apache Sqoop.

use sha2::{Digest, Sha256};

use super::graph::{Build, Graph, bounded, malformed, named, non_blank, required, with_sides};
use super::{builder, hive};
use crate::location::{Location, is_secret_name};
use crate::sql::{Dialect, mask};
use crate::{Error, Object, ObjectId};

builder! {
    /// An `import` into a Hive table, named `db.table`, or an `export` from one. It needs the other
    /// side's table or query too. The JDBC URL's login is left out, and so are the options that name no place.
    Transfer(operation, url as Location, hive_table)
    texts {
        /// The table in the relational database.
        with_table: table,
        /// Or the query on it.
        with_query: query,
    }
}

impl Build for Transfer {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let context = graph.context;
        let operation = self.operation.trim();
        if !matches!(operation, "import" | "export") {
            return Err(malformed(operation, "import or export"));
        }
        let url = self.url.to_string();
        required(&url, "a transfer's URL")?;
        let table = non_blank(&self.table);
        let query = non_blank(&self.query);
        if table.is_none() && query.is_none() {
            return Err(Error::invalid("a transfer needs a table or a query"));
        }
        let kind = url.trim_start_matches("jdbc:").split(':').next().unwrap_or_default();
        let dialect = Dialect::named(kind);
        let naming_query = query.map(|query| query_in_name(query, dialect));
        let shown_query = query.map(|query| context.sql(query, dialect));
        // Without a table, Atlas's hook writes Java's `null`.
        let source = |query: &Option<String>| {
            let query = query.as_ref().map(|query| format!(" --query {query}"));
            format!("--table {}{}", table.unwrap_or("null"), query.unwrap_or_default())
        };
        let store_name = |query| bounded(format!("{kind} --url {url} {}", source(query)));
        let store = named("sqoop_dbdatastore", store_name(&naming_query), &store_name(&shown_query))
            .with_attribute("dbStoreType", kind)
            .with_attribute("storeUse", if table.is_some() { "TABLE" } else { "QUERY" })
            .with_attribute("storeUri", &url)
            .with_attribute("source", table.or(shown_query.as_deref()));
        let hive_table = hive::Table::new(&self.hive_table);
        let (db, own_name) = hive_table.names()?;
        let target = format!("--hive-database {db} --hive-table {own_name} --hive-cluster {}", context.namespace);
        let name =
            |query| bounded(format!("sqoop {operation} --connect {url} {} --hive-{operation} {target}", source(query)));
        let process = named("sqoop_process", name(&naming_query), &name(&shown_query))
            .with_attribute("operation", operation)
            .with_attribute("commandlineOpts", Object::from([("connect".into(), url.as_str().into())]))
            .with_attribute("userName", &context.user)
            .with_attribute("startTime", context.now_ms)
            .with_attribute("endTime", context.now_ms);
        let store = vec![graph.add(store)?];
        let hive_table = vec![hive_table.build(graph)?];
        let process = if operation == "import" {
            with_sides(process, store, hive_table)
        } else {
            with_sides(process, hive_table, store)
        };
        graph.add(process.with_extras(&self.extras))
    }
}

/// Atlas's hook names a transfer by its query as typed, and so do we. But a query that may hold a credential is masked, and
/// ends in a short hash, which keeps two such transfers apart.
fn query_in_name(query: &str, dialect: Dialect) -> String {
    let masked = mask(query, dialect).unwrap_or_default();
    let is_about_secrets = |word: &str| is_secret_name(word) || word.to_lowercase().contains("crypt");
    let mut words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    let has_url_with_login = query.contains("://") && query.contains('@');
    let may_hold_credential = has_url_with_login || words.any(is_about_secrets);
    if masked == query || !may_hold_credential {
        return query.into();
    }
    format!("{masked} #{:.4x}", Sha256::digest(query))
}
