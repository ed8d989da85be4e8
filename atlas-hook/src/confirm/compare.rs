//! Reading the entities that some events are about, and comparing them with the events.

use std::collections::HashSet;
use std::rc::Rc;

use atlas_model::internal::plan::{Aspect, Expectation, Target, Written};

use super::mismatch::{Kind, Mismatch};
use crate::Error;
use crate::catalog::{Catalog, Depth, Snapshot, is_shell};

/// It reads in bulk, and no deeper than the expectations need.
pub fn read_snapshot(catalog: &mut Catalog, expectations: &[&Rc<Expectation>]) -> Result<Snapshot, Error> {
    let writes = || expectations.iter().filter_map(|expectation| as_written(expectation));
    let mut snapshot = Snapshot::default();
    // A table comes with its columns for little more than with its links.
    let owners: HashSet<_> = writes().filter_map(|write| write.owners.first()).collect();
    let with_children = writes().filter(|write| write.lists_children() && owners.contains(&write.target));
    snapshot.add(catalog, with_children.map(|write| &write.target), Depth::Whole)?;
    let with_links = writes().filter(|write| write.has_links_to_read());
    snapshot.add(catalog, with_links.map(|write| &write.target), Depth::Links)?;
    snapshot.add(catalog, expectations.iter().map(|expectation| expectation.target()), Depth::Bare)?;

    let mismatches: Vec<_> = expectations.iter().flat_map(|expectation| compare(&snapshot, expectation)).collect();
    snapshot.add(catalog, mismatches.iter().flat_map(targets_that_may_be_unnamed), Depth::Bare)?;
    let has_doubts = expectations
        .iter()
        .flat_map(|expectation| compare(&snapshot, expectation))
        .any(|mismatch| mismatch.is_doubtful);
    if has_doubts {
        snapshot.add_schema(catalog)?;
    }
    Ok(snapshot)
}

pub fn compare(snapshot: &Snapshot, expectation: &Rc<Expectation>) -> Vec<Mismatch> {
    Mismatch::between(expectation, snapshot.get(expectation.target()), snapshot.context())
}

/// For a rename whose old name is free. Atlas may have lacked the entity, and made it from a later message.
pub fn check_rename(
    snapshot: &Snapshot,
    catalog: &mut Catalog,
    expectation: &Rc<Expectation>,
) -> Result<Option<Mismatch>, Error> {
    let Expectation::Renamed { from, to } = &**expectation else { return Ok(None) };
    let has_old_name = snapshot.get(from).entity().is_some_and(|entity| !is_shell(entity));
    if has_old_name {
        return Ok(None);
    }
    let Some(entity) = snapshot.get(to).entity() else { return Ok(None) };
    let audits = catalog.latest_audits(entity)?;
    let was_created_with_new_name =
        audits.writes().any(|(audit, made)| audit.is_creation() && made.qualified_name() == Some(to.key()));
    if !was_created_with_new_name || audits.names().any(|name| name == from.key()) {
        return Ok(None);
    }
    let expected = format!("that it is renamed to {}", to.key());
    let found = "Atlas lacked it, and has a new one of that name";
    Ok(Some(Mismatch::new(expectation, Kind::NeverRenamed, &expected, found)))
}

fn as_written(expectation: &Expectation) -> Option<&Written> {
    if let Expectation::Written(written) = expectation { Some(written) } else { None }
}

/// Where a link has no name, only the guids of the wanted targets can show whether it leads to one of them.
fn targets_that_may_be_unnamed(mismatch: &Mismatch) -> &[Target] {
    match &mismatch.kind {
        Kind::Of(Aspect::Links(change)) if change.surplus.iter().any(|target| matches!(target, Target::Guid(_))) => {
            &change.lacking
        }
        _ => &[],
    }
}
