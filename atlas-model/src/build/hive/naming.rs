//! The names that Atlas's Hive hook gives to processes.

use std::collections::HashSet;

use crate::build::graph::bounded;

/// These are named after the table that they make.
const CREATING: [&str; 5] =
    ["CREATETABLE", "CREATETABLE_AS_SELECT", "CREATEVIEW", "ALTERVIEW_AS", "ALTERTABLE_LOCATION"];

/// The kinds of write that a query's name shows.
const NAMED_WRITES: [&str; 4] = ["INSERT", "INSERT_OVERWRITE", "UPDATE", "DELETE"];

/// Something that a statement reads or writes.
pub struct Operand {
    /// Hive's own name for it, such as `db@table`, by which it is sorted.
    pub key: String,
    pub qualified_name: String,
    /// For a table; 0 if it is not known.
    pub created_ms: Option<i64>,
    pub write_type: String,
}

/// The caller has left out the paths that do not count.
pub fn process_name(operation: &str, mut inputs: Vec<Operand>, mut outputs: Vec<Operand>) -> String {
    inputs.sort_by_cached_key(|input| input.key.to_lowercase());
    outputs.sort_by_cached_key(|output| output.key.to_lowercase());
    if CREATING.contains(&operation) {
        for output in &outputs {
            if let Some(created_ms) = output.created_ms {
                return bounded(format!("{}:{created_ms}", output.qualified_name));
            }
        }
    }
    bounded(format!("{operation}{}->{}", side_name(operation, &inputs), side_name(operation, &outputs)))
}

/// `:WRITE_TYPE:name:time` for each operand, as far as it has those.
fn side_name(operation: &str, operands: &[Operand]) -> String {
    let mut name = String::new();
    let mut seen = HashSet::new();
    for operand in operands {
        let is_new = seen.insert(&operand.qualified_name);
        if !is_new {
            continue;
        }
        if operation == "QUERY" && NAMED_WRITES.contains(&operand.write_type.as_str()) {
            name.push(':');
            name.push_str(&operand.write_type);
        }
        name.push(':');
        name.push_str(&operand.qualified_name.to_lowercase().replace('/', ""));
        if let Some(created_ms) = operand.created_ms
            && created_ms != 0
        {
            name.push_str(&format!(":{created_ms}"));
        }
    }
    name
}
