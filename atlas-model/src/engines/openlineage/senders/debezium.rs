//! Debezium. A connector is one run, which announces each table and each topic in an event of its own.

use std::collections::BTreeMap;

use super::reading::Reading;
use super::{Job, Rules, generic};
use crate::engines::openlineage::event::Event;
use crate::engines::openlineage::identity::{DatasetId, Identity};

pub(crate) struct Debezium;

impl Rules for Debezium {
    fn identify(&self, event: &Event, job: &mut Job) {
        // Later events may lack the settings, so the job's step keeps the database.
        job.step.clone_from(&event.debezium_database);
    }

    /// It names a table `schema.table`, and the database only among its settings.
    fn prepare(&self, event: &mut Event, job: &Job, _: Option<&crate::sql::Script>) {
        let database =
            if event.debezium_database.is_empty() { job.step.clone() } else { event.debezium_database.clone() };
        event.change_names(|table| {
            let lacks_database = !table.namespace.starts_with("kafka:") && table.name.split('.').count() == 2;
            if lacks_database && !database.is_empty() {
                table.name = format!("{database}.{}", table.name);
            }
        });
    }

    /// Unless the connector routes its records, a topic is named `prefix.schema.table`, and has only that table's changes.
    fn read(&self, reading: &mut Reading<'_>, _: &mut Identity<'_, '_>) {
        generic::read(reading);
        let mut tables = BTreeMap::new();
        for input in &reading.run.inputs {
            if let Some(schema_and_table) = last_two_parts(&input.target.parts().join(".")) {
                tables.insert(schema_and_table, input.target.clone());
            }
        }
        for output in &mut reading.run.outputs {
            if let DatasetId::Topic(name) | DatasetId::OtherTopic(_, name) = &output.target
                && let Some(table) = last_two_parts(name).and_then(|end| tables.get(&end))
            {
                output.facets.own_inputs.get_or_insert_with(|| vec![table.clone()]);
            }
        }
    }
}

fn last_two_parts(name: &str) -> Option<String> {
    let mut parts = name.rsplit('.');
    let last = parts.next()?;
    let second_last = parts.next()?;
    Some(format!("{second_last}.{last}").to_lowercase())
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let announce = |state, inputs: &[_], outputs: &[_]| {
            let mut event = streaming(in_run("1", state, completed("DEBEZIUM", "cdc", "", inputs, outputs)));
            event["run"]["facets"]["debezium_config"] = serde_json::json!({ "configs": ["database.dbname=d"] });
            event
        };
        let table = |name| announce("RUNNING", &[dataset(POSTGRES, name)], &[]);
        let topic = |name| announce("RUNNING", &[], &[dataset(KAFKA, name)]);
        assert_cases([(
            "it goes on after a failure, and each topic has one table's changes",
            vec![table("s.a"), topic("p.s.a"), announce("FAIL", &[], &[]), table("s.b"), topic("p.s.b")],
            "d.s.a d.s.b p.s.a p.s.b; d.s.a > p.s.a, d.s.b > p.s.b",
        )]);
    }
}
