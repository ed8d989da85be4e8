//! The reference server.

mod purge;
mod running;
mod samples;
mod semantics;

use atlas_hook::build::hive;

fn table(name: &str, columns: &[&str]) -> hive::Table {
    hive::Table::new(format!("db.{name}")).with_columns(columns.iter().map(|column| (*column, "int")))
}
