//! From two states to the messages that take the catalog from the first to the second.

mod labels;
mod names;
mod processes;
mod tables;

use super::state::{Changes, Text};
use crate::build::graph::{Context, Graph};
use crate::{Entity, Error, Notification};

/// Atlas audits each delete in a message once more with each later one, so a long list is costly.
const MAX_DELETES_PER_MESSAGE: usize = 10;

/// Adds the renames and drops, then one upsert, and then the deletes of what that has left behind.
pub(crate) fn changes(changes: &Changes, context: &Context, messages: &mut Vec<Notification>) -> Result<(), Error> {
    let mut graph = Graph::new(context);
    let mut stale = Vec::new();
    for (target, table) in &changes.tables {
        names::rename(target, table, changes, context, messages)?;
    }
    for (target, table) in &changes.tables {
        if !names::is_new_name(target, changes) {
            tables::add(target, table, &mut graph)?;
        }
    }
    for process in changes.processes.values() {
        processes::add(process, &mut graph, &mut stale)?;
    }
    for (target, table) in &changes.tables {
        stale.extend(names::deleted(target, table, context)?);
    }
    let list = graph.into_list();
    if !list.entities.is_empty() {
        messages.push(Notification::create(list));
    }
    messages.extend(stale.chunks(MAX_DELETES_PER_MESSAGE).map(|ids| Notification::delete(ids.to_vec())));
    Ok(())
}

impl Entity {
    fn with_changed_text(mut self, attribute: &str, before: &Text, after: &Text) -> Self {
        let text = after.if_changed_from(before);
        if !text.is_empty()
            && let Some(hint) = after.hint(before)
        {
            self.add_hint(attribute, hint);
        }
        self.with_text(attribute, text)
    }
}
