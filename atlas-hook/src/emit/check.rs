//! Checking events without accepting them.

use std::fmt;

use atlas_model::internal::json::Parsed;
use atlas_model::internal::schema::check_against_stock_types;
use atlas_spool::{Clock, SystemClock};

use super::emittable::Emittable;
use super::intake::Intake;
use crate::memo::Memo;
use crate::settings::Settings;
use crate::types::{TypeChecker, TypeSource, Verdict};
use crate::{Error, ErrorKind};

/// How far an event that has no fault was checked.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Checked {
    /// Against the server's types too.
    AgainstTypes,
    /// Only as `emit` checks it, and against what is sure of the stock types, since no types could be had. This has the reason.
    WithoutTypes(String),
}

/// Puts events through all that `emit` and the shipper would, and sends nothing. It does not touch the spool.
pub struct EventChecker {
    types: Option<TypeChecker>,
    /// It remembers the OpenLineage runs that have started.
    memo: Memo,
}

impl EventChecker {
    /// The types are read by the first check.
    pub fn new(settings: &Settings) -> Self {
        let types = TypeSource::find(&settings.values).map(TypeChecker::new);
        Self { types, memo: Memo::scratch() }
    }

    /// Whether the settings have a source of types.
    pub fn has_types(&self) -> bool {
        self.types.is_some()
    }

    /// What `emit_all` would put in the spool.
    pub fn events(
        &mut self,
        settings: &Settings,
        batch: impl IntoIterator<Item = impl Emittable>,
    ) -> Result<Vec<atlas_model::Event<'static>>, Error> {
        Intake::collect(&settings.emit, &self.memo, |intake| {
            batch.into_iter().try_for_each(|event| event.add_to(intake))
        })
    }

    /// An event fails only against types that were read after `since_ns`.
    pub fn check(&mut self, settings: &Settings, event: impl Emittable, since_ns: u64) -> Result<Checked, Error> {
        let events = self.events(settings, [event])?;
        self.check_types(&events, since_ns)
    }

    /// The shipper's part of [`check`](Self::check), for events that `emit` has made already.
    pub(crate) fn check_types(&mut self, events: &[atlas_model::Event<'_>], since_ns: u64) -> Result<Checked, Error> {
        let without_types = |why: String| {
            for event in events {
                check_against_stock_types(&Parsed::new(event.json()))?;
            }
            Ok(Checked::WithoutTypes(why))
        };
        let Some(types) = &mut self.types else {
            return without_types(format!("no types are known; {}", TypeSource::HOW_TO_SET));
        };
        for event in events {
            match types.check_and_wait(&Parsed::new(event.json()), since_ns) {
                Verdict::Passed(_) => {}
                Verdict::Failed(reason) => return Err(Error::new(ErrorKind::InvalidEvent, reason)),
                Verdict::Unchecked | Verdict::Wait => return without_types(types.why_unchecked()),
            }
        }
        Ok(Checked::AgainstTypes)
    }

    /// The clock that `since_ns` is on.
    pub fn now_ns() -> u64 {
        SystemClock.now_ns()
    }
}

impl fmt::Debug for EventChecker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventChecker").finish_non_exhaustive()
    }
}
