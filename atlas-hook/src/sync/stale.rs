//! The tables that the catalog has and the source lacks.

use std::collections::BTreeMap;

use atlas_model::internal::plan::Target;

use super::Options;
use super::batch::{Outcome, Pace};
use super::plan::{Plan, tags_of};
use super::report::{CHANGED_IN_CATALOG, Change, Report, is_database};
use super::scope::database_of;
use super::session::{Halt, Session};
use super::source::Again;
use super::survey::Survey;
use crate::catalog::{Stored, time_ms};

/// By default a sync may delete one in so many of a database's tables.
const TABLES_PER_DELETE: usize = 10;
/// It may always delete so many.
const LEAST_MAX_DELETE: usize = 10;
/// Deleting a table costs Atlas about as much as writing so many entities.
const ENTITIES_OF_A_DELETE: usize = 10;
const READ_AT_ONCE: usize = 1000;

pub struct Stale {
    pub target: Target,
    pub tags: Vec<String>,
}

/// Reads them by name, and reports those that have changed since `listed_ms` as skipped.
pub fn verify(
    session: &mut Session<'_>,
    targets: &[Target],
    listed_ms: i64,
    report: &mut Report,
) -> Result<Vec<Stale>, Halt> {
    let mut stale = Vec::new();
    for chunk in targets.chunks(READ_AT_ONCE) {
        let mut found = session.read_bare(chunk)?;
        for target in chunk {
            match found.remove(target) {
                Some(Stored::Entity(entity)) if time_ms(&entity, "updateTime").is_some_and(|ms| ms < listed_ms) => {
                    stale.push(Stale { target: target.clone(), tags: tags_of(&entity) });
                }
                Some(Stored::Entity(_)) => {
                    report.add(target, Change::Skipped, vec![CHANGED_IN_CATALOG.into()], Vec::new())
                }
                Some(Stored::Unreadable(why)) => report.add(target, Change::Failed, vec![why], Vec::new()),
                Some(Stored::Absent) | None => {}
            }
        }
    }
    Ok(stale)
}

/// Why these must not be deleted, if that is so.
pub fn refusal(stale: &[Stale], survey: &Survey, is_source_empty: bool, options: &Options) -> Option<String> {
    let tables = || stale.iter().filter(|table| !is_database(&table.target));
    let count = tables().count();
    if is_source_empty && !stale.is_empty() {
        return Some("the source is empty, which is more likely a fault than the truth; nothing was sent".into());
    }
    if let Some(most) = options.max_delete {
        return (count > most).then(|| format!("{count} would be deleted, and the limit is {most}; nothing was sent"));
    }
    let mut by_database = BTreeMap::<_, usize>::new();
    for table in tables() {
        *by_database.entry(database_of(&table.target)).or_default() += 1;
    }
    for (database, own_count) in by_database {
        let size = survey.sizes.get(&database).copied().unwrap_or(0);
        let most = (size / TABLES_PER_DELETE).max(LEAST_MAX_DELETE);
        if own_count > most {
            let name = database.key();
            return Some(format!(
                "{own_count} of {name} would be deleted, and the limit is {most}; nothing was sent. A max-delete of {count} allows it"
            ));
        }
    }
    None
}

/// Tables go before their databases.
pub fn delete(session: &mut Session<'_>, stale: Vec<Stale>, listed_ms: i64, report: &mut Report) -> Result<(), Halt> {
    let total = stale.len();
    let mut left: Vec<_> = stale.into_iter().map(|table| table.target).collect();
    // In reverse, since they are taken from the end.
    left.sort_by_key(|target| std::cmp::Reverse((is_database(target), target.clone())));
    let mut pace = Pace::new();
    let mut count = pace.entities / ENTITIES_OF_A_DELETE;
    while !left.is_empty() {
        session.note_progress("deleting", (total - left.len()) as u64, total as u64)?;
        let chunk: Vec<_> = left.drain(left.len().saturating_sub(count)..).rev().collect();
        session.wait_for_earlier_events()?;
        let verified = verify(session, &chunk, listed_ms, report)?;
        let sure = ask_source_again(session, verified, report)?;
        if sure.is_empty() {
            continue;
        }
        let plans: Vec<_> = sure.iter().map(|table| Plan::deleting(&table.target)).collect();
        let outcomes = pace.apply(session, &plans.iter().collect::<Vec<_>>())?;
        count = pace.entities;
        for (table, outcome) in sure.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Applied { .. } | Outcome::Overtaken => {
                    report.add(&table.target, Change::Deleted, Vec::new(), table.tags)
                }
                Outcome::Late => left.push(table.target),
                Outcome::Failed(why) => report.add(&table.target, Change::Failed, vec![why], table.tags),
            }
        }
    }
    Ok(())
}

/// Gives the tables that the source still lacks, or cannot be asked about, and reports the others.
fn ask_source_again(session: &mut Session<'_>, tables: Vec<Stale>, report: &mut Report) -> Result<Vec<Stale>, Halt> {
    let mut sure = Vec::new();
    for table in tables {
        match session.source.read_again(table.target.type_name(), table.target.key())? {
            Again::Unsupported | Again::Absent => sure.push(table),
            Again::Present(_) => {
                report.add(&table.target, Change::Skipped, vec!["the source has it".into()], table.tags)
            }
            Again::Unreadable(why) => report.add(&table.target, Change::Failed, vec![why], table.tags),
        }
    }
    Ok(sure)
}
