//! What a look-up asks the catalog, and what follows from the answer. These calls block.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_model::Entity;
use atlas_model::internal::plan::{CatalogView, Hinted, HintedEntity, Target};

use super::rename::Rename;
use crate::Error;
use crate::catalog::{Catalog, CatalogAccess, Depth, Stored};
use crate::queue::EventId;

/// With less time left than this, no more audits are read, and the catalog's texts stay.
const TIME_FOR_AUDITS: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub enum Decision {
    Send,
    /// With the notification to send in its place.
    Replace(Arc<str>),
    /// With the reason.
    DeadLetter(String),
}

pub enum Question {
    Hints(Vec<(EventId, Hinted)>),
    Rename(Rename),
}

impl Question {
    /// The decisions that hold if the catalog gives no answer.
    pub fn fallback_decisions(&self) -> Vec<(EventId, Decision)> {
        match self {
            Self::Hints(events) => events
                .iter()
                .map(|(id, hinted)| (*id, Decision::Replace(hinted.clone().resolve(None).into())))
                .collect(),
            Self::Rename(rename) => rename.decide_all(&Decision::Send),
        }
    }

    /// The decisions that replace the fallback ones.
    pub fn answer(
        self,
        catalog: &mut Catalog,
        access: &CatalogAccess,
        deadline: Instant,
    ) -> Result<Vec<(EventId, Decision)>, Error> {
        match self {
            Self::Rename(rename) => rename.answer(catalog, access),
            Self::Hints(events) => {
                let found = read_hinted_entities(&events, catalog)?;
                let mut view = View { catalog, access, found, writers: HashMap::new(), deadline };
                Ok(events.into_iter().map(|(id, hinted)| (id, view.decide(hinted))).collect())
            }
        }
    }
}

fn read_hinted_entities(events: &[(EventId, Hinted)], catalog: &mut Catalog) -> Result<HashMap<Target, Stored>, Error> {
    let mut found = HashMap::new();
    let linked: Vec<_> = events.iter().flat_map(|(_, hinted)| hinted.targets_with_added_links()).collect();
    catalog.read(linked.iter(), Depth::Links, &mut found)?;

    // A column's table is read first, since a table that is absent has no columns to read.
    let targets: Vec<_> = events.iter().flat_map(|(_, hinted)| hinted.targets()).collect();
    let all_but_columns = targets.iter().map(|HintedEntity { target, table }| table.as_ref().unwrap_or(target));
    catalog.read(all_but_columns, Depth::Bare, &mut found)?;

    let mut columns = Vec::new();
    for HintedEntity { target, table } in &targets {
        if let Some(table) = table
            && !matches!(found.get(table), Some(Stored::Absent))
        {
            columns.push(target);
        }
    }
    catalog.read(columns.into_iter(), Depth::Bare, &mut found)?;
    Ok(found)
}

/// What the catalog has of the entities that some hinted events name.
struct View<'a> {
    catalog: &'a mut Catalog,
    access: &'a CatalogAccess,
    found: HashMap<Target, Stored>,
    /// Who gave an attribute its present value, if that is known.
    writers: HashMap<(Target, String), Option<String>>,
    deadline: Instant,
}

impl View<'_> {
    fn decide(&mut self, hinted: Hinted) -> Decision {
        let is_unreadable = |target: &Target| matches!(self.found.get(target), Some(Stored::Unreadable(_)));
        let has_unreadable = hinted.targets().any(|entity| is_unreadable(&entity.target));
        let json = if has_unreadable { hinted.resolve(None) } else { hinted.resolve(Some(self)) };
        Decision::Replace(json.into())
    }

    fn find_writer(&mut self, target: &Target, attribute: &str) -> Option<String> {
        let Stored::Entity(entity) = self.found.get(target)? else { return None };
        if Instant::now() + TIME_FOR_AUDITS > self.deadline {
            return None;
        }
        let audits = self.catalog.latest_audits(entity).ok()?;
        audits.writer_of(entity, attribute).map(String::from)
    }
}

impl CatalogView for View<'_> {
    fn entity(&self, target: &Target) -> Option<&Entity> {
        if let Stored::Entity(entity) = self.found.get(target)? { Some(entity) } else { None }
    }

    fn was_written_by(&mut self, target: &Target, attribute: &str, user: &str) -> bool {
        let key = (target.clone(), attribute.to_owned());
        if !self.writers.contains_key(&key) {
            let writer = self.find_writer(target, attribute);
            self.writers.insert(key.clone(), writer);
        }
        let Some(Some(writer)) = self.writers.get(&key) else { return false };
        *writer == self.access.writer_of(user)
    }
}
