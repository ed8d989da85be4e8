//! An entity's history, as far back as a question needs it.

use atlas_client::Client;
use atlas_model::catalog::AuditEvent;
use atlas_model::{Entity, Value};

use super::Catalog;
use crate::Error;

const PAGE: usize = 100;
const MAX_EVENTS: usize = 2000;

/// There are none if the server keeps none, or the login may not read them.
#[derive(Debug, Default)]
pub struct Audits {
    /// The oldest first.
    pub events: Vec<Audit>,
    /// Whether the server has no older ones.
    pub is_whole: bool,
}

#[derive(Debug)]
pub struct Audit {
    pub event: AuditEvent,
    /// If it is of a write: the entity, or only its changes.
    pub written: Option<Entity>,
}

impl Catalog {
    /// One page.
    pub fn latest_audits(&mut self, entity: &Entity) -> Result<Audits, Error> {
        self.audits_until(entity.guid.as_deref().unwrap_or_default(), |_| true)
    }

    /// Enough to know the entity's state at that time on the server's clock, and all since.
    pub fn audits_since(&mut self, guid: &str, time_ms: i64) -> Result<Audits, Error> {
        self.audits_until(guid, |audits| audits.reach_back_to(time_ms))
    }

    fn audits_until(&mut self, guid: &str, is_enough: impl Fn(&Audits) -> bool) -> Result<Audits, Error> {
        let mut audits = Audits::default();
        let mut start_key = None::<String>;
        while audits.events.len() < MAX_EVENTS {
            let read = |client: &Client| {
                let call = client.audits(guid).param("count", PAGE);
                match &start_key {
                    Some(key) => call.param("startKey", key),
                    None => call,
                }
            };
            let Ok(page) = self.call(read)? else { break };
            let is_last = AuditEvent::is_last_page(page.len(), PAGE);
            start_key = page.last().and_then(|oldest| oldest.event_key.clone());
            // A page begins with the last one's end.
            let is_new = |event: &AuditEvent| audits.events.iter().take(PAGE).all(|known| known.event != *event);
            let older: Vec<_> = page.into_iter().rev().filter(is_new).map(Audit::new).collect();
            let is_stuck = older.is_empty() || start_key.is_none();
            audits.events.splice(..0, older);
            audits.is_whole = is_last || audits.events.iter().any(Audit::is_creation);
            if audits.is_whole || is_stuck || is_enough(&audits) {
                break;
            }
        }
        Ok(audits)
    }
}

impl Audit {
    pub fn new(event: AuditEvent) -> Self {
        Self { written: event.written_entity(), event }
    }

    pub fn is_creation(&self) -> bool {
        self.event.action.starts_with("ENTITY_") && self.event.action.ends_with("_CREATE")
    }

    /// True too if it has no time.
    pub fn is_since(&self, time_ms: i64) -> bool {
        self.event.timestamp.is_none_or(|own_ms| own_ms >= time_ms)
    }
}

impl Audits {
    /// The audits of writes, the oldest first, each with what it has of the entity.
    pub fn writes(&self) -> impl DoubleEndedIterator<Item = (&Audit, &Entity)> {
        self.events.iter().filter_map(|audit| Some((audit, audit.written.as_ref()?)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.writes().filter_map(|(_, entity)| entity.qualified_name())
    }

    /// With `atlas.entity.audit.differential`, an update's audit has only what has changed.
    pub fn are_differential(&self) -> bool {
        self.writes().any(|(audit, entity)| audit.event.action == "ENTITY_UPDATE" && entity.qualified_name().is_none())
    }

    /// Whether they tell the entity's state at that time.
    pub fn reach_back_to(&self, time_ms: i64) -> bool {
        if self.is_whole {
            return self.writes().next().is_some();
        }
        !self.are_differential() && self.writes().any(|(audit, _)| !audit.is_since(time_ms))
    }

    /// False if the entity had a name that they do not show. A shell gets no audit, and so its name is not in the first
    /// differential one.
    pub fn show_every_name(&self) -> bool {
        let starts_unnamed = self.writes().next().is_some_and(|(_, entity)| entity.qualified_name().is_none());
        !starts_unnamed || self.names().next().is_none()
    }

    /// Who gave an attribute its present value. The entity's own `updatedBy` is only whoever changed anything last.
    pub fn writer_of(&self, entity: &Entity, attribute: &str) -> Option<&str> {
        let present = entity.attributes.get(attribute)?;
        let values = self.writes().rev().filter_map(|(audit, written)| {
            let value = written.attributes.get(attribute).filter(|value| **value != Value::Null)?;
            Some((audit, value))
        });
        let (first, _) = values.take_while(|(_, value)| *value == present).last()?;
        Some(&first.event.user)
    }
}
