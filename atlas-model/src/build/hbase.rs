//! Apache HBase.

use super::builder;
use super::graph::{Build, Graph, named, required};
use crate::{Error, ObjectId};

builder! {
    /// A table, named `namespace:table`, or `table` in HBase's namespace `default`. Case is kept.
    Table(name)
    lists {
        /// Adds column families. Give all or none: Atlas deletes those that are left out.
        with_families: families of String,
    }
}

impl Build for Table {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let (space, name) = self.name.split_once(':').unwrap_or(("default", &self.name));
        let space = required(space, "an HBase namespace")?;
        let name = required(name, "an HBase table's name")?;
        let parent = named("hbase_namespace", graph.qualify(space), space)
            .with_attribute("clusterName", &graph.context.namespace);
        let mut table = named("hbase_table", graph.qualify(format!("{space}:{name}")), name)
            .with_attribute("uri", name)
            .with_link("namespace", &graph.add(parent)?, "hbase_table_namespace");
        let id = graph.add(table.clone())?;
        let link = "hbase_table_column_families";
        let mut families = Vec::new();
        for family in self.families.iter() {
            let family = required(family, "a column family's name")?;
            let entity = named("hbase_column_family", graph.qualify(format!("{space}:{name}.{family}")), family);
            families.push(graph.add(entity.with_link("table", &id, link))?);
        }
        if !families.is_empty() {
            table = table.with_links("column_families", families, link);
        }
        graph.add(table.with_extras(&self.extras))
    }
}
