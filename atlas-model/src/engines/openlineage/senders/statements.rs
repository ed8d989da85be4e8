//! The claims that follow from understood SQL, once a sender's rules have said what its names stand for.

use super::reading::{Definition, Reading};
use crate::engines::openlineage::claim::{Claim, Effect, Schema};
use crate::engines::openlineage::event::{About, Change, Field};
use crate::engines::openlineage::identity::{DatasetId, Role};
use crate::sql::{ColumnChange, Creation, Script, Statement, TableKind, TableName, TableOutcome};

/// Finds the one table that a name can mean.
pub(crate) type Resolve<'r> = &'r mut dyn FnMut(&TableName) -> Option<DatasetId>;

/// Drops and renames, and then changes of columns and comments.
pub(crate) fn changes(script: &Script, resolve: Resolve<'_>) -> Vec<Claim> {
    let mut claims: Vec<_> =
        script.outcomes.iter().filter_map(|(name, outcome)| of_outcome(name, outcome, resolve)).collect();
    for statement in &script.statements {
        let (Statement::ChangeColumn { table: name, .. } | Statement::Comment { table: name, .. }) = statement else {
            continue;
        };
        // The name is resolved even if the statement is passed over, since that may log a new place.
        let Some(table) = resolve(name) else { continue };
        if !is_superseded(statement, script.outcome(&name.0)) {
            claims.extend(of_statement(table, statement));
        }
    }
    claims
}

/// Whether a change of a column or a comment adds nothing to what the whole script does to its table.
fn is_superseded(statement: &Statement, outcome: Option<&TableOutcome>) -> bool {
    match outcome {
        None | Some(TableOutcome::RenamedFrom(_) | TableOutcome::Created(_, Creation::IfAbsent)) => false,
        // The columns of a new table come from the event, but its comments do not.
        Some(TableOutcome::Created(_, Creation::Anew)) => !matches!(statement, Statement::Comment { .. }),
        // The table is temporary, or a later statement takes it away.
        Some(_) => true,
    }
}

fn of_outcome(name: &TableName, outcome: &TableOutcome, resolve: Resolve<'_>) -> Option<Claim> {
    Some(match outcome {
        TableOutcome::Dropped(kind) => Claim::Dropped { table: resolve(name)?, kind: Some(*kind) },
        TableOutcome::RenamedFrom(old) => {
            Claim::Renamed { from: resolve(old)?, to: resolve(name)?, columns: Vec::new() }
        }
        TableOutcome::ReplacedBy(other) => Claim::Replaced { by: resolve(other)?, table: resolve(name)? },
        TableOutcome::Created(..) | TableOutcome::Moved => return None,
    })
}

fn of_statement(table: DatasetId, statement: &Statement) -> Option<Claim> {
    let observed = |table, field| Claim::Observed {
        table,
        schema: Schema { fields: vec![field], sets_types: true, ..Schema::default() },
    };
    Some(match statement.clone() {
        Statement::ChangeColumn { change, .. } => match change {
            ColumnChange::Added { name, data_type } => observed(table, Field { name, data_type, ..Field::default() }),
            ColumnChange::Renamed { from, to } => Claim::ColumnRenamed { table, from, to },
            ColumnChange::Dropped(column) => Claim::ColumnDropped { table, column },
        },
        Statement::Comment { column: Some(name), text, .. } => {
            observed(table, Field { name, description: text, ..Field::default() })
        }
        Statement::Comment { column: None, text, .. } => Claim::Described {
            table,
            about: About { description: text, ..About::default() },
            location: String::new(),
            is_read: false,
        },
        _ => return None,
    })
}

/// What the statements do to the sources of what they write. `None` if they move no data in.
pub(crate) fn effect(script: &Script) -> Option<Effect> {
    let mut effect = None;
    for statement in &script.statements {
        match statement {
            Statement::Create { .. } | Statement::Insert(_) | Statement::Select(_) | Statement::Load(_) => {
                return Some(Effect::AddsToRun);
            }
            Statement::Update(_) => effect = Some(Effect::Adds),
            _ => {}
        }
    }
    effect
}

pub(crate) fn kind_name(kind: TableKind) -> &'static str {
    match kind {
        TableKind::Table => "TABLE",
        TableKind::View => "VIEW",
        TableKind::MaterializedView => "MATERIALIZED VIEW",
    }
}

/// For an engine that runs one statement at a time, and whose only output is the table that this creates.
pub(crate) fn define_only_output(reading: &mut Reading<'_>) {
    let [Statement::Create { table, kind, creation, .. }, ..] = reading.statements() else { return };
    let [output] = &mut reading.run.outputs[..] else { return };
    let is_named = table.0.last().is_some_and(|name| name.eq_ignore_ascii_case(output.target.short_name()));
    let is_created_table = is_named || matches!(output.target, DatasetId::PathTable(_));
    if output.facets.role != Role::Whole || !is_created_table {
        return;
    }
    output.facets.change.get_or_insert(Change::Create);
    if *creation == Creation::Anew {
        output.facets.about.kind = kind_name(*kind).into();
        reading.definitions.insert(output.target.clone(), Definition::ALL);
        reading.effect = Some(Effect::Replaces);
    }
}
