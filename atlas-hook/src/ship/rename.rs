//! Finding the events of one rename, and whether its new name is already taken.

use std::collections::HashMap;

use atlas_model::internal::plan::{Expectation, Target};
use atlas_spool::Record;

use super::questions::Decision;
use crate::Error;
use crate::catalog::{Catalog, CatalogAccess, Depth, Stored, is_shell};
use crate::queue::{EventId, StoredEvent};

/// The messages of one rename: those of the children, that of the entity, and its new definition.
pub struct Rename {
    events: Vec<EventId>,
    /// The entity that the first event renames.
    first: Target,
    from: Target,
    to: Target,
    topic: String,
}

impl Rename {
    pub fn may_be(json: &[u8]) -> bool {
        memchr::memmem::find(json, b"ENTITY_PARTIAL_UPDATE_V2").is_some()
    }

    /// The rename that starts with the first of these records, if there is one.
    pub fn starting<'r>(mut records: impl Iterator<Item = &'r Record>, topic: &str) -> Option<Self> {
        let first_record = records.next()?;
        let NameChange { from, to } = name_change_in(first_record)?;
        let events = vec![EventId::of(first_record)];
        let mut rename = Self { events, first: from.clone(), from, to, topic: topic.into() };
        for record in records {
            if record.writer != first_record.writer {
                continue;
            }
            if !is_child(&rename.to) {
                // Only the entity's new definition can follow its own rename.
                if is_definition_of(record, &rename.to) {
                    rename.events.push(EventId::of(record));
                }
                break;
            }
            let Some(NameChange { from, to }) = name_change_in(record) else { break };
            if !is_child(&from) && !belongs_to(&rename.first, &from) {
                return None;
            }
            rename.events.push(EventId::of(record));
            rename.from = from;
            rename.to = to;
        }
        // Columns that no rename of their table follows are each a rename of their own.
        if is_child(&rename.to) && rename.events.len() > 1 {
            return None;
        }
        Some(rename)
    }

    pub fn decide_all(&self, decision: &Decision) -> Vec<(EventId, Decision)> {
        self.events.iter().map(|id| (*id, decision.clone())).collect()
    }

    /// Makes dead letters of all its events if the new name is surely taken. This call blocks.
    pub fn answer(&self, catalog: &mut Catalog, access: &CatalogAccess) -> Result<Vec<(EventId, Decision)>, Error> {
        if !self.surely_clashes(catalog, access)? {
            return Ok(Vec::new());
        }
        let reason = format!("{} cannot be renamed, since {} exists", self.from, self.to.key());
        Ok(self.decide_all(&Decision::DeadLetter(reason)))
    }

    fn surely_clashes(&self, catalog: &mut Catalog, access: &CatalogAccess) -> Result<bool, Error> {
        if !self.clashes(catalog)? {
            return Ok(false);
        }
        if access.uses_entity_api() {
            return Ok(true);
        }
        // An event that Atlas has yet to apply may free the name.
        if !access.progress().has_consumed(catalog, &self.topic)? {
            return Ok(false);
        }
        // An event may have freed the name since the first reading.
        self.clashes(catalog)
    }

    /// Whether the old name and the new one belong to two different entities.
    fn clashes(&self, catalog: &mut Catalog) -> Result<bool, Error> {
        let mut found = HashMap::new();
        catalog.read([&self.from, &self.to].into_iter(), Depth::Bare, &mut found)?;
        let guid_of = |target| match found.get(target) {
            Some(Stored::Entity(entity)) if !is_shell(entity) => entity.guid.as_deref(),
            _ => None,
        };
        let Some(old_guid) = guid_of(&self.from) else { return Ok(false) };
        Ok(guid_of(&self.to).is_some_and(|new_guid| new_guid != old_guid))
    }
}

struct NameChange {
    from: Target,
    to: Target,
}

fn json_in(record: &Record) -> &[u8] {
    StoredEvent::read(record).map_or(&[], |event| event.json)
}

fn name_change_in(record: &Record) -> Option<NameChange> {
    Expectation::of(json_in(record)).into_iter().find_map(|expectation| match expectation {
        Expectation::Renamed { from, to } => Some(NameChange { from, to }),
        _ => None,
    })
}

fn is_definition_of(record: &Record, target: &Target) -> bool {
    let json = json_in(record);
    let is_full_update = memchr::memmem::find(json, b"ENTITY_FULL_UPDATE_V2").is_some();
    is_full_update && Expectation::of(json).iter().any(|expectation| expectation.target() == target)
}

/// For example, `db.t.c@ns` and `db.t@ns_storage` belong to `db.t@ns`.
fn belongs_to(child: &Target, table: &Target) -> bool {
    let path = table.key().split('@').next().unwrap_or_default();
    child.key().strip_prefix(path).is_some_and(|rest| rest.starts_with(['.', '@']))
}

fn is_child(target: &Target) -> bool {
    let Target::Name { type_name, .. } = target else { return false };
    type_name.ends_with("_column") || type_name == "hive_storagedesc"
}
