//! Apache Sqoop.

use super::graph::{Build, Graph, bounded, malformed, named, required, with_sides};
use super::url::without_login;
use super::{builder, hive};
use crate::{Error, Object, ObjectId};

builder! {
    /// An `import` into a Hive table, named `db.table`, or an `export` from one. It needs the other
    /// side's table or query too. A password in the JDBC URL is left out.
    Transfer(operation, url, hive_table)
    texts {
        /// The table in the relational database.
        with_table: table,
        /// Or the query on it.
        with_query: query,
    }
}

impl Build for Transfer {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let (operation, url, context) =
            (self.operation.trim(), without_login(required(&self.url, "a transfer's URL")?), graph.context);
        if !matches!(operation, "import" | "export") {
            return Err(malformed(operation, "import or export"));
        }
        let (table, query) = (required(&self.table, "").ok(), required(&self.query, "").ok());
        let source = table.or(query).ok_or_else(|| Error::invalid("a transfer needs a table or a query"))?;
        // Atlas's hook writes Java's `null` there.
        let what = format!(
            "--table {}{}",
            table.unwrap_or("null"),
            query.map(|query| format!(" --query {query}")).unwrap_or_default()
        );
        let kind = url.trim_start_matches("jdbc:").split(':').next().unwrap_or_default();
        let store_name = bounded(format!("{kind} --url {url} {what}"));
        let store = named("sqoop_dbdatastore", &store_name, &store_name)
            .with_attribute("dbStoreType", kind)
            .with_attribute("storeUse", if table.is_some() { "TABLE" } else { "QUERY" })
            .with_attribute("storeUri", &url)
            .with_attribute("source", source);
        let hive_table = hive::Table::new(&self.hive_table);
        let (db, own_name) = hive_table.names()?;
        let name = bounded(format!(
            "sqoop {operation} --connect {url} {what} --hive-{operation} --hive-database {db} --hive-table {own_name} --hive-cluster {}",
            context.namespace
        ));
        let process = named("sqoop_process", &name, &name)
            .with_attribute("operation", operation)
            .with_attribute("commandlineOpts", Object::from([("connect".into(), url.into())]))
            .with_attribute("userName", &context.user)
            .with_attribute("startTime", context.now_ms)
            .with_attribute("endTime", context.now_ms);
        let (store, hive_table) = (vec![graph.add(store)], vec![hive_table.build(graph)?]);
        let (inputs, outputs) = if operation == "import" { (store, hive_table) } else { (hive_table, store) };
        Ok(graph.add(with_sides(process, inputs, outputs).with_extras(&self.extras)))
    }
}
