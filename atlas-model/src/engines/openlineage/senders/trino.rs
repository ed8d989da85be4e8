//! Trino. Each statement is a job, named by its query's id. An event has no lifecycle facet, and no dataset at all for a drop,
//! a rename or a change of columns.

use super::reading::{Reading, Title};
use super::{Job, Rules, generic, statements};
use crate::engines::openlineage::claim::Effect;
use crate::engines::openlineage::event::{Event, Name};
use crate::engines::openlineage::identity::{Identity, Role};
use crate::sql;

/// A date, a time, a counter and the coordinator's id.
const EXAMPLE_QUERY_ID: &str = "20260101_093000_00042_abcde";

pub(crate) struct Trino;

pub(crate) fn has_sent(event: &Event) -> bool {
    starts_with_query_id(&event.job.name)
        || event.job_type.integration == "TRINO"
        || event.producer.ends_with("/trino-openlineage")
}

/// A setting may add more to a job's name after the id.
fn starts_with_query_id(job_name: &str) -> bool {
    let Some(id) = job_name.get(..EXAMPLE_QUERY_ID.len()) else { return false };
    let has_same_parts = id.split('_').map(str::len).eq(EXAMPLE_QUERY_ID.split('_').map(str::len));
    let Some((numbers, _coordinator)) = id.rsplit_once('_') else { return false };
    has_same_parts && numbers.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_')
}

impl Rules for Trino {
    fn identify(&self, _: &Event, job: &mut Job) {
        job.name = "query".into();
    }

    fn read(&self, reading: &mut Reading<'_>, identity: &mut Identity<'_, '_>) {
        reading.title = Title::BeforeOutputs("query:".into());
        reading.is_named_by_inputs = true;
        reading.effect = Some(Effect::Adds);
        generic::read_lifecycles(reading);
        let Some(script) = reading.script else { return };
        // The event does not have the session's catalog and schema, so a shorter name could be in any.
        let server = reading.run.job.namespace.clone();
        let mut resolve = |name: &sql::TableName| {
            if name.0.len() != 3 || !server.starts_with("trino://") {
                return None;
            }
            let found = identity.of_name(&Name { namespace: server.clone(), name: name.0.join(".") }, true)?;
            (found.role == Role::Whole).then_some(found.target)
        };
        reading.changes.extend(statements::changes(script, &mut resolve));
        let reads_nothing = reading.run.inputs.is_empty();
        reading.effect = match statements::effect(script) {
            Some(Effect::Adds) if reads_nothing => None,
            Some(_) => Some(Effect::Adds),
            None => None,
        };
        statements::define_only_output(reading);
    }
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let table = |text: &str| dataset(TRINO, &format!("iceberg.{text}"));
        let query = |sql, inputs: &[_], outputs: &[_]| completed("TRINO", "any", sql, inputs, outputs);
        let create = query(
            "CREATE TABLE db.t AS SELECT x, y FROM db.a",
            &[table("db.a x")],
            &[table("db.t x=iceberg.db.a.x y")],
        );
        let then = |sql| vec![create.clone(), query(sql, &[], &[])];
        let unchanged = "db.a(x) db.t(x y); db.a > db.t, db.a.x > db.t.x";
        assert_cases([
            ("a drop", then("drop table if exists ICEBERG.db.\"t\""), "db.a(x);"),
            ("a drop in another catalog", then("DROP TABLE delta.db.t"), unchanged),
            ("a name that could mean two tables", then("DROP TABLE t"), unchanged),
            ("SQL that is not understood", then("DROP TABLE iceberg.db.t ("), unchanged),
            (
                "a rename",
                then("ALTER TABLE iceberg.db.t RENAME TO iceberg.db.u"),
                "db.a(x) db.u(x y); db.a > db.u, db.a.x > db.u.x",
            ),
            (
                "an added column",
                then("ALTER TABLE iceberg.db.t ADD COLUMN z varchar"),
                "db.a(x) db.t(x y z); db.a > db.t, db.a.x > db.t.x",
            ),
            (
                "a renamed column",
                then("ALTER TABLE iceberg.db.t RENAME COLUMN x TO z"),
                "db.a(x) db.t(y z); db.a > db.t, db.a.x > db.t.z",
            ),
            ("a dropped column", then("ALTER TABLE iceberg.db.t DROP COLUMN x"), "db.a(x) db.t(y); db.a > db.t"),
            ("an update", vec![create.clone(), query("UPDATE db.t SET x = 1", &[], &[table("db.t x")])], unchanged),
            ("a failure", vec![in_run("1", "FAIL", create.clone())], ";"),
            (
                "a metadata table",
                vec![query("INSERT INTO db.log SELECT 1", &[table("db.a$snapshots id")], &[table("db.log n")])],
                "db.a db.log(n); db.a > db.log",
            ),
        ]);
    }
}
