//! dbt. Its schema facet is what the last `docs generate` saw, or what its YAML lists, so the SQL tells a model's columns.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::{Definition, Reading, Title};
use super::{Job, Rules};
use crate::engines::openlineage::claim::{Claim, Listing};
use crate::engines::openlineage::event::{Event, Field};
use crate::engines::openlineage::identity::{DatasetId, Identity};
use crate::engines::openlineage::run::Use;
use crate::sql::{Script, Statement};

pub(crate) struct Dbt;

impl Rules for Dbt {
    /// One model has a name for `run`, one for `build`, and one with structured logs.
    fn identify(&self, event: &Event, job: &mut Job) {
        job.name = match event.dbt_node.as_str() {
            "" => job.name.trim_end_matches(".build.run").trim_end_matches(".build.snapshot").into(),
            node => node.into(),
        };
    }

    /// With structured logs, each test names a table for its failures, which is not made.
    fn prepare(&self, event: &mut Event, _: &Job, _: Option<&Script>) {
        if event.job_type.kind == "TEST" {
            event.outputs.clear();
        }
    }

    fn read(&self, reading: &mut Reading<'_>, _: &mut Identity<'_, '_>) {
        reading.title = Title::BeforeOutputs("dbt".into());
        super::generic::read_lifecycles(reading);
        replace_ephemeral_models(reading);
        reading.listings = reading.run.uses().map(|used| (used.target.clone(), Listing::Stale)).collect();
        let selected = match reading.statements() {
            [Statement::Select(query)] => query.names(),
            _ => None,
        };
        for model in &mut reading.run.outputs {
            model.facets.about.tags.extend(reading.run.about.tags.iter().cloned());
            // Other kinds of model keep or add columns that their SQL does not have.
            let is_rebuilt = ["table", "view"].contains(&model.facets.about.materialized.as_str());
            let mut definition = Definition::TYPES;
            if is_rebuilt && let Some(names) = &selected {
                use_selected(model, names);
                definition = Definition::COLUMNS;
            }
            reading.definitions.insert(model.target.clone(), definition);
        }
    }
}

fn is_ephemeral(model: &mut Use) -> bool {
    model.facets.about.materialized == "ephemeral"
}

/// An ephemeral model is no table. The models that use it read what it reads.
fn replace_ephemeral_models(reading: &mut Reading<'_>) {
    let ephemeral: Vec<_> = reading.run.inputs.extract_if(.., is_ephemeral).map(|model| model.target).collect();
    if let Some(example) = ephemeral.first()
        && let Some(script) = reading.script
        && script.tables().next().is_some()
    {
        let unlisted = unlisted_tables(script, example, reading);
        Use::merge_into(&mut reading.run.inputs, unlisted.into_iter().map(Use::of));
    } else {
        reading.through = ephemeral;
    }
    let inputs: Vec<_> = reading.run.inputs.iter().map(|input| input.target.clone()).collect();
    for model in reading.run.outputs.extract_if(.., is_ephemeral) {
        reading.changes.push(Claim::StandsFor { model: model.target, inputs: inputs.clone() });
    }
}

/// The tables in the SQL that the run does not list. `example` is any table of the same server.
fn unlisted_tables(script: &Script, example: &DatasetId, reading: &Reading<'_>) -> BTreeSet<DatasetId> {
    let sources = reading.run.outputs.iter().flat_map(|output| &output.facets.sources);
    let in_lineage: BTreeSet<_> = sources.flat_map(|source| &source.inputs).map(|(table, _)| table).collect();
    let mut unlisted = BTreeSet::new();
    for name in script.tables() {
        // dbt writes each table's name whole, so a shorter name is no table's.
        let is_whole = name.0.len() == example.parts().len();
        if !is_whole || reading.run.uses().any(|used| name.fits(&used.target.parts())) {
            continue;
        }
        // The column lineage has the table's true spelling.
        match in_lineage.iter().find(|table| name.fits(&table.parts())) {
            Some(table) => {
                unlisted.insert((*table).clone());
            }
            None => unlisted.extend(example.sibling(&name.0)),
        }
    }
    unlisted
}

/// The model's columns are those that its SQL selects. The schema facet only describes them.
fn use_selected(model: &mut Use, names: &[String]) {
    let mut described: BTreeMap<_, _> =
        model.facets.fields.drain(..).map(|field| (field.name.to_lowercase(), field)).collect();
    let field =
        |name: &String| Field { name: name.clone(), ..described.remove(&name.to_lowercase()).unwrap_or_default() };
    model.facets.fields = names.iter().map(field).collect();
}

#[cfg(test)]
mod tests {
    use crate::engines::openlineage::testing::*;

    #[test]
    fn cases() {
        let model = |materialized: &str, text: &str| {
            let mut model = dataset(POSTGRES, &format!("d.s.{text}"));
            model["facets"]["dbt_model"] = serde_json::json!({ "config": { "materialized": materialized } });
            model
        };
        let build = |sql, input, output| completed("DBT", "model", sql, &[input], &[output]);
        let first = build("select x, y from a", model("", "a"), model("table", "m x y"));
        assert_cases([
            (
                "a stale list of columns",
                vec![first.clone(), build("select x from a", model("", "a"), model("table", "m x y"))],
                "d.s.a d.s.m(x); d.s.a > d.s.m",
            ),
            (
                "an incremental model",
                vec![first.clone(), build("select x from a", model("", "a"), model("incremental", "m x"))],
                "d.s.a d.s.m(x y); d.s.a > d.s.m",
            ),
            (
                "an ephemeral model",
                vec![
                    build("", model("", "a"), model("ephemeral", "e")),
                    build("", model("ephemeral", "e"), model("table", "m")),
                ],
                "d.s.a d.s.m; d.s.a > d.s.m",
            ),
        ]);
    }
}
