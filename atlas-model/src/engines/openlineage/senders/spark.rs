//! Apache Spark. Each statement is several runs, whose parent is the application. With Iceberg and Delta, a rename or a view
//! has no dataset, and only the SQL tells of it.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::{Definition, Reading, Title};
use super::{Job, Rules, generic, statements};
use crate::engines::openlineage::claim::{Claim, Effect};
use crate::engines::openlineage::event::{Change, Event, Field, Source};
use crate::engines::openlineage::identity::{DatasetId, Identity, Role};
use crate::engines::openlineage::memory::Catalogs;
use crate::engines::openlineage::run::{Stage, Use};
use crate::engines::openlineage::state::Column;
use crate::sql::{Creation, Query, Script, Statement, TableKind, TableName};

/// What Iceberg and Delta add to the columns of a table that is read.
const HIDDEN_COLUMNS: &str = "_file _pos _spec_id _partition _deleted _metadata _row_id _last_updated_sequence_number \
    _change_type _change_ordinal _commit_snapshot_id _commit_version _commit_timestamp";
/// The step that follows most statements, and repeats some of what they reported.
const ECHO: &str = "command_result";
/// The step of the application's own run.
const APPLICATION: &str = "";
const MAX_STEP_CHARS: usize = 100;
const DEFAULT_CATALOG: &str = "spark_catalog";

pub(crate) struct Spark;

impl Rules for Spark {
    /// A statement's job is `application.step.table`.
    fn identify(&self, event: &Event, job: &mut Job) {
        let step = event.job.name.strip_prefix(&format!("{}.", event.parent.job));
        if step.is_some() {
            job.name.clone_from(&event.parent.job);
            job.run.clone_from(&event.parent.run);
        }
        let step = step.or(event.job.name.split_once('.').map(|(_, rest)| rest)).unwrap_or(APPLICATION);
        job.step = step.split('.').next().unwrap_or_default().chars().take(MAX_STEP_CHARS).collect();
    }

    fn prepare(&self, event: &mut Event, _: &Job, _: Option<&Script>) {
        let is_hidden = |name: &str| HIDDEN_COLUMNS.split_whitespace().any(|hidden| hidden == name);
        for input in &mut event.inputs {
            input.fields.retain(|field| !is_hidden(&field.name));
        }
        for output in &mut event.outputs {
            if output.change != Some(Change::Create) {
                output.fields.retain(|field| !is_hidden(&field.name));
            }
            for source in &mut output.sources {
                source.inputs.retain(|(_, column)| !is_hidden(column));
            }
        }
    }

    fn read(&self, reading: &mut Reading<'_>, identity: &mut Identity<'_, '_>) {
        let application = reading.run.job.name.rsplit('/').next().unwrap_or_default();
        reading.title = Title::BeforeOutputs(format!("{application}:"));
        let catalogs = remember_catalogs(reading, identity);
        let has_outputs = !reading.run.outputs.is_empty();
        generic::read_lifecycles(reading);
        if has_outputs {
            correct_old_name(reading);
            read_write(reading);
        } else if let Some(script) = reading.script {
            read_statement(reading, script, &mut Session { catalogs, identity });
        }
    }
}

/// A catalog's nickname holds within one application, and no further.
fn remember_catalogs(reading: &Reading<'_>, identity: &mut Identity<'_, '_>) -> Catalogs {
    let job = &reading.run.job;
    let mut catalogs = identity.memory.catalogs(&job.run);
    for (nickname, namespace) in reading.run.uses().filter_map(|used| used.facets.catalog.clone()) {
        let nickname = if nickname == "default" { DEFAULT_CATALOG.into() } else { nickname };
        catalogs.known.insert((nickname, namespace));
    }
    if let [Statement::Use(Some(name))] = reading.statements() {
        catalogs.in_use = Some(name.0.first().cloned().unwrap_or_default());
    }
    let has_ended = job.step == APPLICATION && reading.run.stage != Stage::Running;
    if has_ended {
        identity.memory.set_catalogs(&job.run, &Catalogs::default());
    } else {
        identity.memory.set_catalogs(&job.run, &catalogs);
    }
    catalogs
}

/// A rename's facet has only the old folder, which several tables may share.
fn correct_old_name(reading: &mut Reading<'_>) {
    let [Statement::Rename { from: old, .. }] = reading.statements() else { return };
    for claim in &mut reading.changes {
        if let Claim::Renamed { from, to, .. } = claim
            && !old.fits(&from.parts())
        {
            let db_and_table = last_parts(old, 2);
            *from = to.sibling(db_and_table).unwrap_or(to.clone());
        }
    }
}

fn last_parts(name: &TableName, count: usize) -> &[String] {
    &name.0[name.0.len().saturating_sub(count)..]
}

/// For a statement whose event names an output.
fn read_write(reading: &mut Reading<'_>) {
    reading.effect = match reading.statements().first() {
        Some(
            Statement::Upkeep | Statement::ChangeColumn { .. } | Statement::Rename { .. } | Statement::Drop { .. },
        ) => None,
        Some(Statement::Update(_)) if reading.run.inputs.is_empty() => None,
        Some(Statement::Update(_)) => Some(Effect::Adds),
        _ => Some(Effect::AddsToRun),
    };
    define_outputs(reading);
    read_sql_of_only_output(reading);
    if reading.run.job.step == ECHO {
        limit_echo(reading);
    }
}

/// Over JDBC, Spark says `CREATE` for an append, and `OVERWRITE` for a truncation, with only the columns that it writes.
fn is_managed_by_spark(output: &Use) -> bool {
    output.facets.role == Role::Whole && (output.target.is_hive() || output.facets.catalog.is_some())
}

fn define_outputs(reading: &mut Reading<'_>) {
    let statement = reading.statements().first();
    let may_exist =
        matches!(statement, Some(Statement::Create { creation: Creation::IfAbsent, .. })) || reading.has_unknown_sql();
    let step = &reading.run.job.step;
    let replaces_table = step.contains("replace_table");
    // An overwrite by a condition, or of the partitions that have new rows, leaves the other rows.
    let replaces_all_rows =
        !step.contains("dynamic") && matches!(statement, Some(Statement::Insert(insert)) if insert.replaces_all);
    for output in reading.run.outputs.iter().filter(|output| is_managed_by_spark(output)) {
        let definition = match output.facets.change {
            Some(Change::Create) if !may_exist => Definition::COLUMNS,
            // The start event has the columns from before the alter.
            Some(Change::Alter) if output.facets.are_fields_final => Definition::COLUMNS,
            Some(Change::Overwrite) if replaces_table => Definition::ALL,
            Some(Change::Overwrite) if replaces_all_rows => Definition::default(),
            _ => continue,
        };
        if output.facets.change == Some(Change::Overwrite) {
            reading.effect = Some(Effect::Replaces);
        }
        reading.definitions.insert(output.target.clone(), definition);
    }
}

fn read_sql_of_only_output(reading: &mut Reading<'_>) {
    let Some(script) = reading.script else { return };
    let [output] = &reading.run.outputs[..] else { return };
    if !is_managed_by_spark(output) {
        return;
    }
    let is_output =
        |name: &TableName| name.0.last().is_some_and(|last| last.eq_ignore_ascii_case(output.target.short_name()));
    let mut changes = statements::changes(script, &mut |name| is_output(name).then(|| output.target.clone()));
    // The output's schema has the new columns, in Spark's own spelling of their types. Only their comments are news.
    changes.retain(|claim| match claim {
        Claim::Observed { schema, .. } => schema.fields.iter().any(|field| !field.description.is_empty()),
        _ => true,
    });
    reading.changes.extend(changes);
    statements::define_only_output(reading);
}

/// The step [`ECHO`] must not rename anything again, nor replace the lineage that its statement has reported.
fn limit_echo(reading: &mut Reading<'_>) {
    reading.changes.retain(|claim| matches!(claim, Claim::Dropped { .. }));
    for definition in reading.definitions.values_mut() {
        definition.is_rebuilt = false;
    }
    let moves_data = reading.effect.is_some() && !reading.run.inputs.is_empty();
    reading.effect = moves_data.then_some(Effect::AddsToRun);
}

/// For a statement whose event names no output.
fn read_statement(reading: &mut Reading<'_>, script: &Script, session: &mut Session<'_, '_, '_>) {
    let is_echo = reading.run.job.step == ECHO;
    match &script.statements[..] {
        [
            Statement::Create {
                table,
                kind: TableKind::View,
                creation: Creation::Anew | Creation::IfAbsent,
                columns,
                query: Some(query),
            },
            ..,
        ] => {
            define_view(reading, table, columns, query, session);
        }
        [Statement::Rename { from, to }] if !is_echo => {
            let Some(from) = session.certain_table(from) else { return };
            // The new name is in the same catalog, whether or not it says so.
            let Some(to) = from.sibling(last_parts(to, from.parts().len())) else { return };
            reading.changes.push(Claim::Renamed { from, to, columns: Vec::new() });
        }
        others => {
            let drops_view = matches!(others, [Statement::Drop { kind: TableKind::View, .. }]);
            if drops_view || !is_echo {
                let changes = statements::changes(script, &mut |name| session.certain_table(name));
                reading.changes.extend(changes);
            }
        }
    }
}

fn define_view(
    reading: &mut Reading<'_>,
    name: &TableName,
    columns: &[String],
    query: &Query,
    session: &mut Session<'_, '_, '_>,
) {
    let sources: Vec<_> = query.tables.iter().map(|table| session.existing(table)).collect();
    let target = session.in_named_catalog(name).or_else(|| beside_source(name, query, &sources));
    let Some(target) = target else { return };
    let mut view = Use::of(target);
    view.facets.change = Some(Change::Create);
    let names = if columns.is_empty() { query.names().unwrap_or_default() } else { columns.to_vec() };
    view.facets.fields = names.into_iter().map(|name| Field { name, ..Field::default() }).collect();
    if query.is_plain
        && let [Some(source)] = &sources[..]
    {
        let known_columns = session.identity.memory.table(source).columns;
        derive_view_columns(&mut view, query, source, &known_columns);
    }
    if reading.run.inputs.is_empty() {
        Use::merge_into(&mut reading.run.inputs, sources.into_iter().flatten().map(Use::of));
    }
    reading.run.outputs.push(view);
    statements::define_only_output(reading);
    if reading.run.job.step == ECHO {
        reading.effect = Some(Effect::AddsToRun);
    }
}

/// A view that is named without a catalog is in the same one as the first source that is named without one.
fn beside_source(view: &TableName, query: &Query, sources: &[Option<DatasetId>]) -> Option<DatasetId> {
    if view.0.len() != 2 {
        return None;
    }
    let (_, source) = query.tables.iter().zip(sources).find(|(table, _)| table.0.len() == 2)?;
    source.as_ref()?.sibling(&view.0)
}

/// Gives a view of one table its column lineage, and the types of the columns that it only copies.
fn derive_view_columns(view: &mut Use, query: &Query, source: &DatasetId, known_columns: &BTreeMap<String, Column>) {
    for (field, value) in view.facets.fields.iter_mut().zip(query.values.iter().flatten()) {
        let copied = value.copy_of.as_ref().and_then(|column| known_columns.get(column));
        field.data_type = copied.map(|column| column.data_type.clone()).unwrap_or_default();
        let used_columns = value.words.iter().filter(|word| known_columns.contains_key(*word));
        view.facets.sources.push(Source {
            column: field.name.clone(),
            inputs: used_columns.map(|column| (source.clone(), column.clone())).collect(),
            is_copy: copied.is_some(),
            expression: String::new(),
        });
    }
}

/// What the names in one application's SQL stand for.
struct Session<'r, 'a, 's> {
    catalogs: Catalogs,
    identity: &'r mut Identity<'a, 's>,
}

impl Session<'_, '_, '_> {
    /// The tables of this name in the catalogs that fit. A short name may be in any, since `USE` and a setting can change
    /// the current one.
    fn candidates(&mut self, name: &TableName) -> BTreeSet<DatasetId> {
        let (wanted, table) = match &name.0[..] {
            [catalog, table @ ..] if table.len() >= 2 => (Some(catalog), table),
            table if table.len() == 2 => (None, table),
            _ => return BTreeSet::new(),
        };
        let fitting = self.catalogs.known.iter().filter(|(nickname, _)| wanted.is_none_or(|wanted| wanted == nickname));
        fitting.filter_map(|(_, namespace)| self.identity.in_catalog(namespace, &table.join("."))).collect()
    }

    fn in_named_catalog(&mut self, name: &TableName) -> Option<DatasetId> {
        if name.0.len() >= 3 { only(self.candidates(name)) } else { None }
    }

    /// For a statement that cannot be taken back. A name of two parts is in the current catalog.
    fn certain_table(&mut self, name: &TableName) -> Option<DatasetId> {
        if name.0.len() != 2 {
            return self.in_named_catalog(name);
        }
        let current = self.catalogs.in_use.clone().unwrap_or(DEFAULT_CATALOG.into());
        let whole_name = TableName([&[current], &name.0[..]].concat());
        let table = self.in_named_catalog(&whole_name)?;
        self.identity.memory.table(&table).is_known().then_some(table)
    }

    fn existing(&mut self, name: &TableName) -> Option<DatasetId> {
        self.in_named_catalog(name).or_else(|| {
            let mut candidates = self.candidates(name);
            candidates.retain(|table| self.identity.memory.table(table).is_known());
            only(candidates)
        })
    }
}

fn only(mut tables: BTreeSet<DatasetId>) -> Option<DatasetId> {
    if tables.len() == 1 { tables.pop_first() } else { None }
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let own = |text| iceberg(METASTORE, text);
        let step = |step, sql, inputs: &[_], outputs: &[_]| spark("app", "1", step, sql, inputs, outputs);
        let create = step("create_table", "", &[own("db.a x y")], &[changed("CREATE", own("db.t x=db.a.x y"))]);
        let after_create = |event| vec![create.clone(), event];
        let unchanged = "db.a(x y) db.t(x y); db.a > db.t, db.a.x > db.t.x";
        let mut jdbc = after_create(step("save", "", &[], &[changed("CREATE", dataset(POSTGRES, "d.u x"))]));
        jdbc.insert(0, completed("", "own", "", &[], &[changed("CREATE", dataset(POSTGRES, "d.public.u x y"))]));
        let sql = |sql| step("statement", sql, &[], &[]);
        let overwrite = |from| {
            let output = [changed("OVERWRITE", own("db.t"))];
            step(
                "overwrite_by_expression",
                "INSERT INTO db.t REPLACE WHERE x = 1 SELECT * FROM y",
                &[own(from)],
                &output,
            )
        };
        assert_cases([
            (
                "a short name, which is in Spark's own catalog",
                after_create(sql("DROP TABLE IF EXISTS db.t")),
                unchanged,
            ),
            (
                "the same after a USE of another",
                vec![create.clone(), sql("USE dev"), sql("DROP TABLE db.t")],
                unchanged,
            ),
            ("and of this one", vec![create.clone(), sql("USE lake"), sql("DROP TABLE db.t")], "db.a(x y);"),
            (
                "overwrites of a part",
                vec![overwrite("db.a"), overwrite("db.b")],
                "db.a db.b db.t; db.a > db.t, db.b > db.t",
            ),
            (
                "a drop in another catalog",
                after_create(step(
                    "drop_table",
                    "DROP TABLE db.t",
                    &[],
                    &[changed("DROP", iceberg("file:/dev", "db.t"))],
                )),
                unchanged,
            ),
            (
                "a delete",
                after_create(step(
                    "replace_data",
                    "DELETE FROM db.t",
                    &[own("db.t x y _file _pos")],
                    &[own("db.t x=db.t.x y")],
                )),
                unchanged,
            ),
            (
                "a compaction",
                after_create(step(
                    "append_data",
                    "CALL lake.system.rewrite_data_files('db.t')",
                    &[dataset("file", "/w/db.db/t")],
                    &[dataset("file", "/w/db.db/t")],
                )),
                unchanged,
            ),
            (
                "a branch",
                after_create(step("append_data", "", &[own("db.a x y")], &[own("db.t.branch_audit x y")])),
                unchanged,
            ),
            (
                "a rename of a name in no known catalog",
                after_create(step("rename_table", "ALTER TABLE dev.db.t RENAME TO db.u", &[], &[])),
                unchanged,
            ),
            ("an append over JDBC", jdbc, "d.public.u(x y) db.a(x y) db.t(x y); db.a > db.t, db.a.x > db.t.x"),
            (
                "a second insert",
                after_create(step(
                    "append_data",
                    "INSERT INTO db.t SELECT * FROM db.b",
                    &[own("db.b z")],
                    &[own("db.t x=db.b.z y")],
                )),
                "db.a(x y) db.b(z) db.t(x y); db.a > db.t, db.a.x > db.t.x, db.b > db.t, db.b.z > db.t.x",
            ),
            (
                "a rename",
                after_create(step("rename_table", "ALTER TABLE lake.db.t RENAME TO db.u", &[], &[])),
                "db.a(x y) db.u(x y); db.a > db.u, db.a.x > db.u.x",
            ),
            (
                "a renamed column",
                after_create(step(
                    "alter_table",
                    "ALTER TABLE db.t RENAME COLUMN x TO z",
                    &[],
                    &[changed("ALTER", own("db.t z y"))],
                )),
                "db.a(x y) db.t(y z); db.a > db.t, db.a.x > db.t.z",
            ),
            (
                "a replacement",
                after_create(step(
                    "atomic_replace_table_as_select",
                    "",
                    &[own("db.b z")],
                    &[changed("OVERWRITE", own("db.t z=db.b.z"))],
                )),
                "db.a(x y) db.b(z) db.t(z); db.b > db.t, db.b.z > db.t.z",
            ),
            (
                "a view",
                after_create(step("create_view", "CREATE VIEW db.v AS SELECT y AS z FROM db.a", &[], &[])),
                "db.a(x y) db.t(x y) db.v(z); db.a > db.t, db.a > db.v, db.a.x > db.t.x, db.a.y > db.v.z",
            ),
        ]);
    }

    #[test]
    fn a_year_of_daily_runs_leaves_the_entities_of_one() {
        let mut site = Site::default();
        let mut counts = Vec::new();
        for day in jiff::civil::date(2027, 1, 1).series(jiff::Span::new().days(1)).take(365) {
            let application = format!("nightly_{}", day.strftime("%Y%m%d"));
            let input = dataset("s3://lake", &format!("raw/dt={day}"));
            let output = dataset("s3://lake", &format!("export/dump-{}T0300", day.strftime("%Y%m%d")));
            site.emit(spark(&application, &application, "insert", "", &[input], &[output]));
            counts.push(site.catalog.count());
        }
        assert_eq!((counts[364], site.catalog.flows().len()), (counts[0], 1));
    }
}
