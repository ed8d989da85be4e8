//! Soft delete, and what goes with an entity when it is deleted or purged.

use std::collections::{BTreeMap, HashSet};

use crate::fault::Result;
use crate::store::{Node, Tx};

const OUTPUTS: &str = "process_dataset_outputs";
/// Atlas follows a composition only from end 1, but for this one.
const COLUMN_LINEAGE: &str = "hive_process_column_lineage";

#[derive(Clone, Copy)]
pub enum Removal<'a> {
    /// Takes active entities.
    Delete,
    /// Takes deleted entities. `together` are the ids of all that the request names.
    Purge { together: &'a HashSet<i64> },
}

impl Removal<'_> {
    fn takes_active(self) -> bool {
        matches!(self, Self::Delete)
    }
}

impl Tx<'_> {
    /// `spooled_ms` is the time of the message, if it was spooled.
    pub fn delete(&mut self, node: Node, spooled_ms: Option<i64>) -> Result<()> {
        let correlation_ms = spooled_ms.filter(|time_ms| *time_ms > 0);
        for (id, mut node) in self.with_dependents(node, Removal::Delete)? {
            self.note(id, "DELETE");
            node.entity.status = Some("DELETED".into());
            self.save_and_index(&mut node)?;
            self.execute("UPDATE entities SET correlation_ms = ? WHERE id = ?", (correlation_ms, id))?;
            self.execute("UPDATE links SET is_active = 0 WHERE end1 = ?1 OR end2 = ?1", [id])?;
            self.audit(node.guid(), "ENTITY_DELETE", "Deleted entity".into())?;
        }
        Ok(())
    }

    /// Children that their owner has left out, unless the same request gave them another.
    pub(super) fn delete_orphans(&mut self, ids: Vec<i64>) -> Result<()> {
        for id in ids {
            let node = self.node(id)?;
            if !self.has_owner(&node)? {
                self.delete(node, None)?;
            }
        }
        Ok(())
    }

    fn has_owner(&self, node: &Node) -> Result<bool> {
        let ends = self.types.entity(&node.entity.type_name)?.ends.values().flatten();
        for end in ends.filter(|end| end.is_owned) {
            if !self.active_links(node.id, end)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The entity, all that it owns, and the processes that have no other output, by id.
    pub fn with_dependents(&self, root: Node, removal: Removal<'_>) -> Result<BTreeMap<i64, Node>> {
        let takes_active = removal.takes_active();
        let mut unread = Vec::new();
        if self.extends_data_set(&root) && root.is_active() == takes_active {
            for link in self.links(root.id, OUTPUTS, false)? {
                let [process, _] = link.ends;
                if !self.keeps_another_output(process, root.id, removal)? {
                    unread.push(self.node(process)?);
                }
            }
        }
        unread.push(root);

        let mut found = BTreeMap::new();
        while let Some(node) = unread.pop() {
            if node.is_active() != takes_active || found.contains_key(&node.id) {
                continue;
            }
            let ends = self.types.entity(&node.entity.type_name)?.ends.values().flatten();
            for end in ends.filter(|end| end.owns && (end.is_first || end.relationship == COLUMN_LINEAGE)) {
                let links = self.links(node.id, &end.relationship, end.is_first)?;
                for link in links.iter().filter(|link| link.is_active == takes_active) {
                    unread.push(self.node(link.far(end))?);
                }
            }
            found.insert(node.id, node);
        }
        Ok(found)
    }

    /// Only a direct supertype counts.
    fn extends_data_set(&self, node: &Node) -> bool {
        let Some((_, def)) = self.types.defs.get(&node.entity.type_name) else { return false };
        def.super_types.iter().any(|supertype| supertype == "DataSet")
    }

    fn keeps_another_output(&self, process: i64, removed_output: i64, removal: Removal<'_>) -> Result<bool> {
        for link in self.links(process, OUTPUTS, true)? {
            let [_, output] = link.ends;
            if output == removed_output {
                continue;
            }
            let stays = match removal {
                Removal::Delete => self.node(output)?.is_active(),
                Removal::Purge { together } => !together.contains(&output),
            };
            if stays {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
