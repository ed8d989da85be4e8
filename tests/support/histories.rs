//! Seeded Hive-like histories, and what a catalog holds after them.
//!
//! The shipper's own tests use this file too, so it stands on the model and the client alone.

use std::collections::{BTreeMap, BTreeSet};

use atlas_model::build::{Context, Description, hive};
use atlas_model::catalog::SearchParameters;
use atlas_model::{Notification, ObjectId, Value};

use super::Client;

/// Few, so that names come back after a drop or a rename.
const TABLES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone)]
struct Shape {
    columns: Vec<String>,
    created_ms: i64,
}

/// Statements on the database `h<seed>`, each as its messages.
pub fn history(seed: u64, statements: usize) -> Vec<Vec<Notification>> {
    let (mut random, mut tables) = (fastrand::Rng::with_seed(seed), BTreeMap::<&str, Shape>::new());
    let table = |name: &str, shape: &Shape| {
        let columns = shape.columns.iter().map(|column| (column, "int"));
        hive::Table::new(format!("h{seed}.{name}")).with_columns(columns).with_created_ms(shape.created_ms)
    };
    let named =
        |name: &str, shape: &Shape| hive::Table::new(format!("h{seed}.{name}")).with_created_ms(shape.created_ms);
    let statement = |step: i64| {
        let now_ms = 1_767_225_600_000 + step * 1000;
        let [name, other] = [(); 2].map(|()| TABLES[random.usize(..TABLES.len())]);
        let mut shape = tables.remove(name).unwrap_or(Shape { columns: Vec::new(), created_ms: now_ms });
        let (old, mut kept_as, column) = (table(name, &shape), Some(name), format!("c{step}"));
        let description: Description = match (random.u8(..8), tables.get(other)) {
            _ if shape.columns.is_empty() => {
                shape.columns = vec![column, "id".into()];
                table(name, &shape).into()
            }
            (0, _) => {
                kept_as = None;
                old.drop()
            }
            (1 | 2, None) if other != name => {
                kept_as = Some(other);
                old.rename(other)
            }
            // Half of the queries only name their tables, as most jobs do.
            (1..=3, Some(source)) => hive::Query::new("insert ...")
                .with_inputs([if step % 2 == 0 { table(other, source) } else { named(other, source) }])
                .with_outputs([if step % 2 == 0 { old } else { named(name, &shape) }])
                .with_columns([(
                    format!("h{seed}.{name}.{}", shape.columns[0]),
                    [format!("h{seed}.{other}.{}", source.columns[0])],
                )])
                .into(),
            (4, _) if shape.columns.len() > 1 => {
                shape.columns.remove(random.usize(..shape.columns.len()));
                table(name, &shape).into()
            }
            (5, _) => old.rename_column(std::mem::replace(&mut shape.columns[0], column.clone()), column),
            (6, _) => old.with_comment(format!("as of {step}")).into(),
            _ => {
                shape.columns.push(column);
                table(name, &shape).into()
            }
        };
        tables.extend(kept_as.map(|name| (name, shape)));
        description.notifications(&Context::new("test", "etl", "worker", now_ms)).unwrap()
    };
    (0..statements as i64).map(statement).collect()
}

/// A sorted line for each entity, active or deleted, and for each edge of lineage. Guids are left out:
/// an entity that was given a new one shows by the deleted copy that it leaves.
pub fn catalog(client: &Client) -> Vec<String> {
    let (mut lines, mut edges) = (Vec::new(), BTreeSet::new());
    for type_name in ["hive_db", "hive_table", "hive_column", "hive_storagedesc", "hive_process", "hive_column_lineage"]
    {
        let mut search = SearchParameters::default();
        search.type_name = Some(type_name.into());
        let guids: Vec<_> = client.search_all(&search).map(|header| header.unwrap().guid).collect();
        for entity in guids.chunks(50).flat_map(|guids| client.entities(guids).wait().unwrap().entities) {
            let id = ObjectId::from_guid(entity.guid.clone().unwrap());
            let entity = Value::from(entity);
            let field = |path: &str| path.split('.').try_fold(&entity, |value, key| value.get(key));
            let text = |path: &str| field(path).and_then(Value::as_str).unwrap_or_default();
            let [name, status, kind, comment] =
                ["attributes.qualifiedName", "status", "attributes.type", "attributes.comment"].map(text);
            let is_shell = field("isIncomplete") == Some(&Value::Bool(true));
            lines.push(format!("{type_name} {name} {status} shell={is_shell} {kind} {comment}"));
            if ["hive_table", "hive_column"].contains(&type_name) {
                let lineage = client.lineage(&id).param("depth", 1).wait().unwrap();
                let name = |guid: &String| lineage.entities[guid].qualified_name().unwrap().to_owned();
                edges.extend(
                    lineage.relations.iter().map(|it| format!("lineage {} -> {}", name(&it.from), name(&it.to))),
                );
            }
        }
    }
    lines.extend(edges);
    lines.sort();
    lines
}

/// The lines that one side has more often than the other, with by how much the first leads.
pub fn differences(first: &[String], second: &[String]) -> BTreeMap<String, i32> {
    let mut counts = BTreeMap::new();
    for (line, change) in first.iter().map(|line| (line, 1)).chain(second.iter().map(|line| (line, -1))) {
        *counts.entry(line.clone()).or_default() += change;
    }
    counts.retain(|_, count| *count != 0);
    counts
}
