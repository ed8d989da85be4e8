//! Builders that belong to no one system.

use super::column_lineage::{add_column_lineage, dialect_of};
use super::description::Read;
use super::graph::{Build, Graph, bounded, named, non_blank, required};
use super::hive::{self, ColumnLineage};
use super::{Description, builder};
use crate::json::Node;
use crate::location::name_without_secrets;
use crate::{Error, ObjectId};

builder! {
    /// A column of a table. `("id", "bigint")` converts into one.
    Column(name, data_type)
    texts {
        /// What it holds.
        with_comment: comment,
    }
}

impl<N: Into<String>, T: Into<String>> From<(N, T)> for Column {
    fn from((name, data_type): (N, T)) -> Self {
        Self::new(name, data_type)
    }
}

builder! {
    /// An entity of any type that has a name, as `name@namespace`. To be an input or an output, its
    /// type must be `DataSet` or a subtype. It is written with the job; to only link to one, use a [`Reference`].
    Item(type_name, name)
}

impl Build for Item {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let type_name = required(&self.type_name, "an item's type")?;
        let name = required(&self.name, "an item's name")?;
        let name = name_without_secrets(name);
        graph.add(named(type_name, bounded(graph.qualify(&name)), &name).with_extras(&self.extras))
    }
}

/// An entity that exists already, by its type and its whole qualified name. As an input or an output it is only linked
/// to, so it needs none of its type's mandatory attributes. If it is missing, Atlas makes an empty one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Reference {
    type_name: String,
    qualified_name: String,
}

impl Reference {
    /// The name is taken as it is, as in `sales.orders@primary`.
    pub fn new(type_name: impl Into<String>, qualified_name: impl Into<String>) -> Self {
        Self { type_name: type_name.into(), qualified_name: qualified_name.into() }
    }
}

impl Build for Reference {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        required(&self.qualified_name, "a reference's qualified name")?;
        let type_name = required(&self.type_name, "a reference's type")?;
        Ok(graph.find(type_name, &self.qualified_name))
    }
}

impl Read for Reference {
    fn read(node: Node<'_, '_>) -> Result<Self, Error> {
        for (key, value) in node.members() {
            if !matches!(&*key, "builder" | "type_name" | "qualified_name") {
                return Err(value.error("is not a field of a reference"));
            }
        }
        let text = |name| String::read(node.field(name).ok_or_else(|| node.missing(name))?);
        Ok(Self::new(text("type_name")?, text("qualified_name")?))
    }
}

builder! {
    /// Any job, with its lineage. It is one process, `name@namespace`, however often it runs.
    ///
    /// Its type is `hive_process` if it writes a Hive table, and else `Process`.
    Job(name)
    texts {
        /// Another subtype of `Process`, such as `spark_process`.
        with_type_name: type_name,
        /// Its SQL. Only a `hive_process` has an attribute for that, so others get it after their description.
        with_query: query,
    }
    lists {
        /// Adds what it reads.
        with_inputs: inputs of Description,
        /// Adds what it writes.
        with_outputs: outputs of Description,
        /// Adds lineage between the columns of Hive and `rdbms` tables.
        with_columns: columns of ColumnLineage,
    }
}

impl Build for Job {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        let name = &*name_without_secrets(required(&self.name, "a job's name")?);
        let writes_hive = self.outputs.iter().any(|output| output.as_hive_table().is_some());
        let default_type = if writes_hive { hive::PROCESS } else { "Process" };
        let type_name = non_blank(&self.type_name).unwrap_or(default_type);
        let mut process = named(type_name, bounded(graph.qualify(name)), &bounded(name.into()));
        let query = graph.context.sql(&self.query, dialect_of(&self.inputs, &self.outputs));
        if type_name == hive::PROCESS {
            process = hive::with_process_fields(process, "QUERY", graph)
                .with_text("queryText", &query)
                .with_extras(&self.extras);
        } else {
            process = process.with_extras(&self.extras).with_more_description(&query);
        }
        // Empty lists would take away the links that it has.
        if !self.inputs.is_empty() || !self.outputs.is_empty() {
            process = graph.connect(process, &self.inputs, &self.outputs)?;
        }
        let id = graph.add(process)?;
        add_column_lineage(graph, &id, &self.columns, &self.inputs, &self.outputs)?;
        Ok(id)
    }
}
