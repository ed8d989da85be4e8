//! `expire`: deleting the old entities of one type, over REST.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use atlas_model::catalog::{Filter, SearchParameters};
use atlas_model::internal::plan::{CompareContext, StoredLink, has_own_tag};
use atlas_model::{Entity, EntityWithReferred, ObjectId, Value};
use serde::Serialize;

use super::progress::Progress;
use crate::Error;
use crate::catalog::{CREATED, Catalog, CatalogAccess, Hit, MODIFIED, is_deleted, time_ms};
use crate::settings::Settings;

const BATCH: usize = 100;

/// The entities that a search has found to be old.
pub struct Expiry {
    catalog: Catalog,
    before_ms: i64,
    purges: bool,
    /// Those that nothing has changed since that time.
    pub active: Vec<Hit>,
    /// For a purge: those that are deleted already, and were made before it.
    pub deleted: Vec<Hit>,
}

/// In a dry run, the counts are of what would be done.
#[derive(Debug, Default, Serialize)]
pub struct Expired {
    pub deleted: u64,
    pub purged: u64,
    /// They, or entities that they own, have a tag, a term or a person's description, or have changed meanwhile.
    pub kept: u64,
    pub failed: u64,
}

impl Expiry {
    pub fn find(
        settings: &Settings,
        type_name: &str,
        before_ms: i64,
        purges: bool,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        if !CatalogAccess::is_given(&settings.values) {
            return Err(Error::settings(
                "expire needs atlas.rest.address and a login, such as atlas.rest.basic.auth.password",
            ));
        }
        let mut catalog = Catalog::new(&settings.values, Default::default(), Duration::ZERO)?;
        if let Err(error) = catalog.call(|client| client.type_def(type_name, None))? {
            return Err(Error::settings(format!("cannot read the type {type_name:?}: {}", error.message())));
        }
        let time_attribute = if purges { CREATED } else { MODIFIED };
        let is_old = Filter::new(time_attribute, "lte", before_ms - 1);
        let mut search = SearchParameters::of_type(type_name).with_filter(is_old);
        search.exclude_deleted_entities = Some(!purges);
        let mut active = Vec::new();
        let mut deleted = Vec::new();
        catalog.list(&search, |hit| {
            progress.advance(1);
            if hit.is_deleted {
                deleted.push(hit);
            } else if hit.modified_ms < before_ms {
                active.push(hit);
            }
            ControlFlow::Continue(())
        })?;
        Ok(Self { catalog, before_ms, purges, active, deleted })
    }

    /// `on_expired` is told of each one's name.
    pub fn run(
        mut self,
        is_dry_run: bool,
        progress: &dyn Progress,
        on_expired: &mut dyn FnMut(&str),
    ) -> Result<Expired, Error> {
        let mut report = Expired::default();
        let mut hits = std::mem::take(&mut self.deleted);
        hits.extend(std::mem::take(&mut self.active));
        progress.add_total(hits.len() as u64);
        for batch in hits.chunks(BATCH) {
            let start = Instant::now();
            let due = self.read_due(batch, &mut report, progress)?;
            for hit in &due {
                on_expired(&hit.name);
            }
            if is_dry_run {
                report.deleted += due.iter().filter(|hit| !hit.is_deleted).count() as u64;
                if self.purges {
                    report.purged += due.len() as u64;
                }
            } else {
                self.remove(&due, &mut report, progress)?;
                // Atlas gets half of the time for its other work.
                self.catalog.pause(start.elapsed())?;
            }
            progress.advance(batch.len() as u64);
        }
        Ok(report)
    }

    /// The search may be old by now, and does not tell an entity's own tags from propagated ones.
    fn read_due(&mut self, batch: &[Hit], report: &mut Expired, progress: &dyn Progress) -> Result<Vec<Hit>, Error> {
        let mut due = Vec::new();
        for hit in batch {
            match self.catalog.call(|client| client.entity(&ObjectId::from_guid(&hit.guid)))? {
                Ok(found) if self.must_keep(&found) => report.kept += 1,
                // It has gone with its owner.
                Ok(found) if is_deleted(&found.entity) && !self.purges => {}
                Ok(found) => due.push(Hit { is_deleted: is_deleted(&found.entity), ..hit.clone() }),
                Err(error) if error.status() == Some(404) => {}
                Err(error) => {
                    report.failed += 1;
                    progress.problem(&format!("{} cannot be read: {}", hit.name, error.message()));
                }
            }
        }
        Ok(due)
    }

    fn must_keep(&self, found: &EntityWithReferred) -> bool {
        let is_recent = |entity: &Entity| {
            !is_deleted(entity) && time_ms(entity, "updateTime").is_none_or(|ms| ms >= self.before_ms)
        };
        let mut all = found.referred_entities.values().chain([&found.entity]);
        all.any(|entity| is_governed(entity) || is_recent(entity))
    }

    fn remove(&mut self, due: &[Hit], report: &mut Expired, progress: &dyn Progress) -> Result<(), Error> {
        let active: Vec<_> = due.iter().filter(|hit| !hit.is_deleted).map(|hit| &hit.guid).collect();
        if !active.is_empty() {
            let deleted = self.catalog.call(|client| client.delete_entities(&active))?;
            deleted.map_err(|error| Error::io(format!("cannot delete: {error}")))?;
            report.deleted += active.len() as u64;
        }
        if !self.purges || due.is_empty() {
            return Ok(());
        }
        let answer = self.catalog.connect()?.purge(due.iter().map(|hit| &hit.guid)).at_once(1).wait();
        let purged = answer.map_err(|error| Error::io(format!("cannot purge: {error}")))?;
        let was_purged = |hit: &&Hit| purged.purged.iter().any(|header| header.guid == hit.guid);
        report.purged += due.iter().filter(was_purged).count() as u64;
        report.failed += purged.failed.len() as u64;
        for failure in &purged.failed {
            progress.problem(&format!("{} cannot be purged: {}", failure.guid, failure.error_message));
        }
        Ok(())
    }
}

/// Whether it has a tag or a term of its own, or a person's description.
fn is_governed(entity: &Entity) -> bool {
    let terms = StoredLink::all(entity, "meanings", CompareContext::default()).unwrap_or_default();
    let description = entity.attributes.get("userDescription").and_then(Value::as_str);
    description.is_some_and(|text| !text.is_empty())
        || terms.iter().any(|term| term.is_active || is_deleted(entity))
        || entity.classifications.iter().any(|tag| has_own_tag(entity, &tag.type_name))
}
