//! Where dbt's and Airflow's facets are false or silent, the SQL often tells.

use std::collections::{BTreeMap, BTreeSet};

use sqlparser::ast::Ident;

use super::airflow;
use super::dataset::Field;
use super::event::Sender;
use super::memory::Memory;
use super::run::{Run, Use};
use super::sql::{Fate, Script, is_same_table};
use super::target::Target;

pub fn correct(run: &mut Run, memory: &mut Memory<'_>) {
    // Spark's facets say it all, and its SQL may be that of an earlier statement.
    let is_needed = run.sender != Sender::Spark && !run.outputs.is_empty() && !run.id.is_empty();
    let script = is_needed.then(|| Script::read(&run.sql, &run.dialect)).flatten().unwrap_or_default();
    if run.sender == Sender::Airflow && !run.sql.is_empty() {
        airflow::correct(run, &script);
    }
    apply_fates(run, &script);
    if run.sender == Sender::Dbt {
        replace_ephemeral_models(run, &script, memory);
        for output in &mut run.outputs {
            output.told.about.tags.extend(run.about.tags.iter().cloned());
            drop_lineage_from_itself(output, &script);
            // Other kinds of model keep or add columns that their SQL does not have.
            let is_rebuilt = ["table", "view"].contains(&output.told.about.materialized.as_str());
            script.selected.iter().filter(|_| is_rebuilt).for_each(|names| use_selected(output, names, &run.dialect));
        }
    }
}

fn apply_fates(run: &mut Run, script: &Script) {
    // A short name in the SQL may fit tables of several schemas, and then says nothing of either.
    let tables: BTreeSet<_> = run.targets().iter().map(Target::parts).filter(|parts| !parts.is_empty()).collect();
    let fate_of = |target: &Target| {
        let parts = Some(target.parts()).filter(|parts| !parts.is_empty())?;
        let (name, fate) = script.fates.iter().find(|(name, _)| is_same_table(name, &parts))?;
        let is_only_one = tables.iter().filter(|table| is_same_table(table, name)).all(|table| *table == parts);
        // As `raw.orders` is beside a temporary `orders`.
        let is_another = script.tables.iter().any(|other| other.len() > name.len() && is_same_table(other, &parts));
        (is_only_one && !(is_another && matches!(fate, Fate::Dropped | Fate::Temporary))).then_some(fate)
    };
    let dropped_inputs = run
        .inputs
        .iter()
        .filter(|it| !it.told.is_whole && fate_of(&it.target) == Some(&Fate::Dropped))
        .cloned()
        .collect();
    Use::merge_into(&mut run.outputs, dropped_inputs);
    for output in run.outputs.iter_mut().filter(|it| it.told.change.is_empty()) {
        let (fate, told) = (fate_of(&output.target), &mut output.told);
        told.change = match fate {
            // The database has just listed its columns, so the name meant another table.
            Some(Fate::Dropped) if told.is_whole => "",
            Some(Fate::Dropped) => "DROP",
            Some(Fate::Altered) => "ALTER",
            Some(Fate::Created(kind)) => {
                super::dataset::keep_or_replace(&mut told.about.kind, kind);
                "CREATE"
            }
            Some(Fate::RenamedFrom(old)) if script.fate(old) == Some(&Fate::Dropped) => {
                let named = run
                    .inputs
                    .iter()
                    .map(|it| &it.target)
                    .find(|it| !it.parts().is_empty() && is_same_table(&it.parts(), old));
                told.previous = named.cloned().or_else(|| output.target.sibling(old));
                "RENAME"
            }
            Some(Fate::RenamedFrom(_)) => "CREATE",
            Some(Fate::Temporary) | None => "",
        }
        .into();
    }
    let renamed: BTreeSet<_> = run.outputs.iter().filter_map(|it| it.told.previous.clone()).collect();
    let is_there = |table: &Target| match fate_of(table) {
        Some(Fate::Temporary) => false,
        fate => !(renamed.contains(table) && fate.is_some()),
    };
    [&mut run.inputs, &mut run.outputs].into_iter().for_each(|side| side.retain(|it| is_there(&it.target)));
    for source in run.outputs.iter_mut().flat_map(|it| &mut it.told.sources) {
        source.inputs.retain(|(table, _)| is_there(table) && fate_of(table) != Some(&Fate::Dropped));
    }
}

/// An ephemeral model is no table. The models that use it read what it reads.
fn replace_ephemeral_models(run: &mut Run, script: &Script, memory: &mut Memory<'_>) {
    let ephemeral: Vec<_> = run.inputs.extract_if(.., |it| it.told.is_ephemeral).collect();
    let mut behind: Vec<_> = ephemeral.iter().flat_map(|it| memory.table(&it.target).stands_for).collect();
    if let Some(model) = ephemeral.first().filter(|_| !script.tables.is_empty()) {
        // dbt writes each table's name whole, so a shorter one is a common table expression's.
        let known: BTreeSet<_> = run.targets().iter().map(Target::parts).collect();
        let lineage = run.outputs.iter().flat_map(|it| &it.told.sources).flat_map(|it| &it.inputs);
        let spelt: BTreeMap<_, _> = lineage.map(|(table, _)| (table.parts(), table)).collect();
        let whole = script.spelt_tables.iter().filter(|it| it.len() == model.target.parts().len());
        let table_named = |written: &Vec<String>| {
            let name: Vec<_> = written.iter().map(|part| part.to_lowercase()).collect();
            let sibling = || model.target.sibling(if model.target.is_hive() { &name } else { written });
            spelt.get(&name).copied().cloned().or_else(sibling).filter(|_| !known.contains(&name))
        };
        behind = whole.filter_map(table_named).collect();
    }
    Use::merge_into(&mut run.inputs, behind.into_iter().map(Use::of).collect());
    for model in run.outputs.extract_if(.., |it| it.told.is_ephemeral) {
        let mut table = memory.table(&model.target);
        table.stands_for = run.inputs.iter().map(|it| it.target.clone()).collect();
        memory.set_table(&model.target, &table);
    }
}

/// A common table expression may have the model's name. The model's own table would be written whole.
fn drop_lineage_from_itself(model: &mut Use, script: &Script) {
    let parts = model.target.parts();
    if !script.tables.iter().any(|name| name.len() > 1 && is_same_table(name, &parts)) {
        model.told.sources.iter_mut().for_each(|source| source.inputs.retain(|(table, _)| *table != model.target));
    }
}

/// The model's columns are those that its SQL selects. The schema facet only describes them.
fn use_selected(model: &mut Use, names: &[Ident], dialect: &str) {
    let mut described: BTreeMap<_, _> = model.told.fields.drain(..).map(|it| (it.name.to_lowercase(), it)).collect();
    let folds = |ident: &Ident| match dialect {
        "postgres" => ident.quote_style.is_none(),
        _ => ["redshift", "trino"].contains(&dialect),
    };
    let field = |ident: &Ident| {
        let lower = ident.value.to_lowercase();
        let name = if folds(ident) { lower.clone() } else { ident.value.clone() };
        Field { name, ..described.remove(&lower).unwrap_or_default() }
    };
    (model.told.fields, model.told.is_whole) = (names.iter().map(field).collect(), true);
}
