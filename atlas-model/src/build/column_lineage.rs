//! Lineage between the columns of a process's tables.

use super::Description;
use super::graph::{Graph, malformed, name_of, named, with_sides};
use super::hive::{self, ColumnLineage, column_name};
use super::rdbms::Names;
use crate::error::quoted;
use crate::sql::Dialect;
use crate::{Entity, Error, ObjectId};

/// A column that lineage names.
struct FoundColumn {
    /// As `db.table`.
    table: String,
    name: String,
    id: ObjectId,
}

fn dialects(side: &[Description]) -> impl Iterator<Item = Dialect> {
    side.iter().filter_map(Description::dialect)
}

pub(crate) fn dialect_of(inputs: &[Description], outputs: &[Description]) -> Dialect {
    Dialect::common(dialects(inputs).chain(dialects(outputs)))
}

pub(crate) fn add_column_lineage(
    graph: &mut Graph<'_>,
    process: &ObjectId,
    columns: &[ColumnLineage],
    inputs: &[Description],
    outputs: &[Description],
) -> Result<(), Error> {
    let dialect = dialect_of(inputs, outputs);
    let has_hive = process.type_name == hive::PROCESS || inputs.iter().any(|input| input.as_hive_table().is_some());
    for lineage in columns.iter().filter(|lineage| !lineage.inputs.is_empty()) {
        let output = find_column(graph, &lineage.output, &[outputs])?;
        if output.id.type_name == "hive_column" && !has_hive_table(outputs, &output.table) {
            return Err(Error::invalid(format!("{} is not in a table among the outputs", quoted(&lineage.output))));
        }
        let mut input_ids = Vec::new();
        for input in lineage.inputs.iter() {
            let id = find_column(graph, input, &[inputs, outputs])?.id;
            if id.type_name == "hive_column" && !has_hive {
                return Err(Error::invalid(format!("{} is not in one of the job's tables", quoted(input))));
            }
            input_ids.push(id);
        }
        let lineage = lineage.clone().with_expression(graph.context.sql(&lineage.expression, dialect));
        add_lineage(graph, process, &output.table, &output.name, &lineage, input_ids, output.id)?;
    }
    Ok(())
}

/// Adds the lineage of one output column. Only the expression and the extras of `lineage` are used, and the expression
/// must be masked already.
pub(crate) fn add_lineage(
    graph: &mut Graph<'_>,
    process: &ObjectId,
    table: &str,
    column: &str,
    lineage: &ColumnLineage,
    inputs: Vec<ObjectId>,
    output: ObjectId,
) -> Result<ObjectId, Error> {
    let type_name = lineage_type(&process.type_name);
    let mut name = format!("{}:{column}", name_of(process));
    // Two outputs may have columns of one name, which Atlas's rule would merge.
    if graph.has_link(type_name, &name, "outputs") {
        name = format!("{}:{table}.{column}", name_of(process));
    }
    let short_table = table.split('@').next().and_then(|path| path.rsplit('.').next()).unwrap_or(table);
    let entity = lineage_entity(process, &name, &format!("{short_table}.{column}"), lineage);
    let id = graph.add(with_sides(entity, inputs, vec![output]))?;
    graph.put_on_top(&id);
    Ok(id)
}

/// A column lineage's entity, without its inputs and its output. If its process is not Hive's, it is a plain `Process`
/// named `title`.
pub(crate) fn lineage_entity(process: &ObjectId, name: &str, title: &str, lineage: &ColumnLineage) -> Entity {
    let type_name = lineage_type(&process.type_name);
    if process.type_name != hive::PROCESS {
        return named(type_name, name, title).with_extras(&lineage.extras).with_more_description(&lineage.expression);
    }
    named(type_name, name, name)
        .with_attribute("depenendencyType", if lineage.expression.is_empty() { "SIMPLE" } else { "EXPRESSION" })
        .with_text("expression", &lineage.expression)
        .with_link("query", process, "hive_process_column_lineage")
        .with_extras(&lineage.extras)
}

/// The type that the column lineage of a process has.
pub(crate) fn lineage_type(process_type: &str) -> &'static str {
    if process_type == hive::PROCESS { "hive_column_lineage" } else { "Process" }
}

fn has_hive_table(side: &[Description], path: &str) -> bool {
    side.iter().filter_map(Description::as_hive_table).any(|table| table.path().is_ok_and(|own| own == path))
}

/// Looks in the first side that has a table of that name, and else takes the name for any Hive table's. A slip in the
/// name would make up a column, so if the table's columns are known, the column must be one of them.
fn find_column(graph: &mut Graph<'_>, text: &str, sides: &[&[Description]]) -> Result<FoundColumn, Error> {
    let wanted = "a column's name, such as sales.orders.total, in one of the job's tables";
    let (table, column) = text.rsplit_once('.').ok_or_else(|| malformed(text, wanted))?;
    let hive_path = hive::Table::new(table).path().map_err(|_| malformed(text, wanted));
    let no_column = || Error::invalid(format!("{} has no column {}", quoted(table), quoted(column)));
    for side in sides {
        if let Ok(path) = &hive_path
            && has_hive_table(side, path)
        {
            break;
        }
        if let Some(names) = find_rdbms_table(side, table)? {
            return find_or_add_rdbms_column(graph, &names, column)?.ok_or_else(no_column);
        }
    }
    let hive_path = hive_path?;
    let name = column_name(column)?;
    let id = graph.find("hive_column", &graph.qualify(format!("{hive_path}.{name}")));
    if id.guid.is_none() && graph.has_link("hive_table", &graph.qualify(&hive_path), "columns") {
        return Err(no_column());
    }
    Ok(FoundColumn { table: hive_path, name, id })
}

/// `None` if the name is empty, or if the table's columns are known and this is not one of them.
fn find_or_add_rdbms_column(graph: &mut Graph<'_>, names: &Names, column: &str) -> Result<Option<FoundColumn>, Error> {
    let name = names.column_name(column);
    let table = names.qualified_table();
    let mut id = graph.find("rdbms_column", &names.qualified_column(&name));
    if id.guid.is_none() {
        if name.is_empty() || graph.has_link("rdbms_table", &table, "columns") {
            return Ok(None);
        }
        let table_id = graph.find("rdbms_table", &table);
        let entity = named("rdbms_column", name_of(&id), &name).with_link("table", &table_id, "rdbms_table_columns");
        id = graph.add(entity)?;
    }
    Ok(Some(FoundColumn { table, name, id }))
}

/// `given` is the end of its `db.schema.table`.
fn find_rdbms_table(side: &[Description], given: &str) -> Result<Option<Names>, Error> {
    let end = format!(".{}", given.trim().to_lowercase());
    let tables = side.iter().filter_map(|data_set| data_set.as_rdbms_table()?.names().ok());
    let mut fitting = tables.filter(|names| format!(".{}", names.path().to_lowercase()).ends_with(&end));
    let Some(first) = fitting.next() else { return Ok(None) };
    if fitting.any(|other| other != first) {
        let why = format!("{} fits several of the job's tables; give more of its name", quoted(given));
        return Err(Error::invalid(why));
    }
    Ok(Some(first))
}
