use super::naming::{Operand, process_name};
use crate::build::column_lineage::add_column_lineage;
use crate::build::graph::{Build, Graph, name_of, named, non_blank, with_sides};
use crate::build::{Description, builder};
use crate::sql::Dialect;
use crate::{Entity, Error, ObjectId};

pub(crate) const PROCESS: &str = "hive_process";

builder! {
    /// One run of a Hive statement: its process, an execution, and column lineage. Runs with the same
    /// operation, inputs and outputs share one process.
    Query(text)
    texts {
        /// Hive's name for the kind, such as `CREATETABLE_AS_SELECT`, `CREATEVIEW` or `LOAD`; `QUERY`
        /// by default.
        with_operation: operation,
        /// How a `QUERY` writes: `INSERT`, which is the default, `INSERT_OVERWRITE`, `UPDATE` or `DELETE`.
        with_write_type: write_type,
        /// Hive's id for this run.
        with_id: id,
        /// Who ran it; by default, this process's user.
        with_user: user,
    }
    lists {
        /// Adds what it reads.
        with_inputs: inputs of Description,
        /// Adds what it writes.
        with_outputs: outputs of Description,
        /// Adds column lineage.
        with_columns: columns of ColumnLineage,
    }
    times {
        /// When it started; now by default.
        with_started_ms: started_ms,
    }
}

builder! {
    /// Where a column, named `db.table.column`, comes from. For a table with a schema, any end of
    /// `db.schema.table.column` that fits only one of the job's tables does. `("sales.top.revenue",
    /// ["sales.orders.total"])` converts into one.
    ColumnLineage(output)
    texts {
        /// How it is computed, if it is not just copied.
        with_expression: expression,
    }
    lists {
        /// Adds the columns that it is made from.
        with_inputs: inputs of String,
    }
}

impl<O: Into<String>, I: IntoIterator<Item: Into<String>>> From<(O, I)> for ColumnLineage {
    fn from((output, inputs): (O, I)) -> Self {
        Self::new(output).with_inputs(inputs)
    }
}

/// The inputs or the outputs.
#[derive(Default)]
struct Side {
    ids: Vec<ObjectId>,
    /// Those that count for the process's name.
    operands: Vec<Operand>,
}

impl Side {
    /// `write_type` is empty for the inputs.
    fn build(
        data_sets: &[Description],
        operation: &str,
        write_type: &str,
        graph: &mut Graph<'_>,
    ) -> Result<Self, Error> {
        let mut side = Self::default();
        for data_set in data_sets {
            let id = data_set.build_data_set(graph)?;
            let qualified_name = name_of(&id).to_owned();
            // A reference or an item may be a table too.
            let is_table = id.type_name == "hive_table";
            let key = match qualified_name.split_once('@') {
                Some((db_and_table, _)) if is_table => db_and_table.replacen('.', "@", 1),
                _ => qualified_name.clone(),
            };
            if is_table || operation != "QUERY" {
                let given_ms = data_set.as_hive_table().and_then(|table| table.created_ms);
                let created_ms = is_table.then_some(given_ms.unwrap_or(0));
                side.operands.push(Operand { key, qualified_name, created_ms, write_type: write_type.into() });
            }
            side.ids.push(id);
        }
        Ok(side)
    }
}

impl Query {
    pub(crate) fn add_process(
        &self,
        graph: &mut Graph<'_>,
        name: &str,
        operation: &str,
        inputs: Vec<ObjectId>,
        outputs: Vec<ObjectId>,
    ) -> Result<ObjectId, Error> {
        let process = with_process_fields(named(PROCESS, name, name), operation, graph)
            .with_attribute("recentQueries", vec![self.shown_text(graph)]);
        graph.add(with_sides(process.with_extras(&self.extras), inputs, outputs))
    }

    /// In lower case, as Atlas's hook has it.
    pub(crate) fn shown_text(&self, graph: &Graph<'_>) -> String {
        graph.context.sql(&self.text, Dialect::Hive).trim().to_lowercase()
    }

    pub(crate) fn add_execution(&self, graph: &mut Graph<'_>, process: &ObjectId) -> Result<(), Error> {
        let context = graph.context;
        let started_ms = self.started_ms.unwrap_or(context.now_ms);
        let name = format!("{}:{started_ms}:{}", name_of(process), context.now_ms);
        let execution = named("hive_process_execution", &name, &name)
            .with_attribute("startTime", started_ms)
            .with_attribute("endTime", context.now_ms)
            .with_attribute("userName", non_blank(&self.user).unwrap_or(&context.user))
            .with_attribute("queryText", self.shown_text(graph))
            .with_attribute("queryId", &*self.id)
            .with_attribute("queryPlan", "Not Supported")
            .with_attribute("hostName", &context.host);
        let execution = graph.add(execution.with_link("process", process, "hive_process_process_executions"))?;
        graph.put_on_top(&execution);
        Ok(())
    }
}

impl Build for Query {
    fn build(&self, graph: &mut Graph<'_>) -> Result<ObjectId, Error> {
        if self.inputs.is_empty() && self.outputs.is_empty() {
            return Err(Error::invalid("a query needs an input or an output"));
        }
        let operation = non_blank(&self.operation).unwrap_or("QUERY").to_uppercase();
        let write_type = non_blank(&self.write_type).unwrap_or("INSERT").to_uppercase();
        let inputs = Side::build(&self.inputs, &operation, "", graph)?;
        let outputs = Side::build(&self.outputs, &operation, &write_type, graph)?;
        let name = process_name(&operation, inputs.operands, outputs.operands);
        let id = self.add_process(graph, &name, &operation, inputs.ids, outputs.ids)?;
        self.add_execution(graph, &id)?;
        add_column_lineage(graph, &id, &self.columns, &self.inputs, &self.outputs)?;
        Ok(id)
    }
}

/// What is mandatory in a `hive_process`, though it belongs to a single run.
pub(crate) fn with_process_fields(process: Entity, operation: &str, graph: &Graph<'_>) -> Entity {
    process
        .with_attribute("userName", "")
        .with_attribute("queryText", "")
        .with_attribute("queryId", "")
        .with_attribute("operationType", operation)
        .with_attribute("startTime", graph.context.now_ms)
        .with_attribute("endTime", graph.context.now_ms)
        .with_attribute("queryPlan", "Not Supported")
        .with_attribute("clusterName", &graph.context.namespace)
}
