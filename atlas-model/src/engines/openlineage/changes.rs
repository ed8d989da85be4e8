//! Drops and renames, and what they mean for runs that named the table before.

use std::collections::BTreeSet;

use super::memory::{Memory, Table};
use super::run::{Run, Use};
use super::target::Target;
use crate::build::graph::{Context, Graph, name_of};
use crate::build::hive::{self, rename, rename_table};
use crate::{Error, Notification};

const MAX_RENAMES: usize = 8;

/// Sends the run's drops and renames, and leaves it with the datasets that are there.
pub fn apply(
    run: &mut Run,
    memory: &mut Memory<'_>,
    context: &Context,
    messages: &mut Vec<Notification>,
) -> Result<(), Error> {
    // These cannot be taken back, so they wait until they have happened.
    for output in run.outputs.iter().filter(|it| run.is_complete && !it.told.is_changed) {
        let (old, new) = match (output.told.change.as_str(), &output.told.previous) {
            ("DROP", _) => (&output.target, None),
            ("RENAME", Some(previous)) if *previous != output.target => (previous, Some(output)),
            _ => continue,
        };
        let (table, ids) = (memory.table(old), [old.id(context)?, output.target.id(context)?]);
        // A table of that name was written later, so this event is about an older one. And an old name that is of
        // another kind was not understood.
        if table.written_ms > run.time_ms || ids[0].type_name != ids[1].type_name {
            continue;
        }
        match new {
            None => messages.push(Notification::delete([old.id(context)?])),
            // It is a repeat.
            Some(new) if table.gone_ms.is_some() && table.renamed_to.as_ref() == Some(&new.target) => continue,
            Some(new) => {
                messages.extend(renaming(old, new, &table, context)?);
                let generation = memory.table(&new.target).generation;
                memory.set_table(&new.target, &Table { generation, gone_ms: None, renamed_to: None, ..table.clone() });
            }
        }
        let (gone_ms, renamed_to) = (Some(run.time_ms), new.map(|it| it.target.clone()));
        memory.set_table(old, &Table { gone_ms, renamed_to, generation: table.generation + 1, ..Table::default() });
    }

    // An output that was dropped in the midst of the run stays: that is how Spark overwrites a table.
    run.outputs.retain(|it| {
        it.told.change != "DROP"
            && (it.told.change != "RENAME" || run.is_complete)
            && memory.table(&it.target).gone_ms.is_none_or(|gone_ms| gone_ms <= run.time_ms)
    });
    let inputs = std::mem::take(&mut run.inputs).into_iter().filter_map(|input| {
        let table = memory.table(&input.target);
        let was_read_before = |gone_ms| table.generation != input.told.generation || run.time_ms < gone_ms;
        if table.gone_ms.is_some_and(was_read_before) {
            as_it_is_now(&input.target, memory).map(Use::of)
        } else {
            Some(input)
        }
    });
    Use::merge_into(&mut run.inputs, inputs.collect());
    Ok(())
}

/// A dataset that a run named earlier, after any renames; or `None` if it was dropped.
pub fn as_it_is_now(target: &Target, memory: &mut Memory<'_>) -> Option<Target> {
    let mut target = target.clone();
    for _ in 0..MAX_RENAMES {
        match memory.table(&target) {
            Table { gone_ms: None, .. } => return Some(target),
            Table { renamed_to, .. } => target = renamed_to?,
        }
    }
    None
}

fn renaming(old: &Target, new: &Use, known: &Table, context: &Context) -> Result<Vec<Notification>, Error> {
    let listed = new.told.fields.iter().filter_map(|field| old.column_name(&field.name));
    let columns: BTreeSet<_> = listed.filter(|_| !known.is_whole).chain(known.columns.keys().cloned()).collect();
    if let (Target::Hive(from), Target::Hive(to)) = (old, &new.target) {
        let (tables, columns) = ([from, to].map(hive::Table::new), columns.iter().map(String::as_str));
        return rename_table(&Graph::new(context), tables.each_ref(), columns, !new.told.location.is_empty());
    }
    let ids = [old.id(context)?, new.target.id(context)?];
    let names = |ids: &[crate::ObjectId; 2]| ids.each_ref().map(|id| name_of(id).to_owned());
    let columns = columns.iter().map(|name| [old.column_id(&ids[0], name), new.target.column_id(&ids[1], name)]);
    let columns = columns.map(|ids| rename(&ids[0].type_name, names(&ids), |it| it));
    let own = rename(&ids[0].type_name, names(&ids), |it| it.with_attribute("name", new.target.short_name()));
    Ok(columns.chain([own]).collect())
}
