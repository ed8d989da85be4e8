//! A shipper's way to the catalog. It never tries a default password, nor a refused one again soon, since either could
//! lock the account.

use std::sync::Arc;
use std::time::Duration;

use atlas_spool::{Clock, Queue, SystemClock};

use super::{Catalog, ConsumerProgress};
use crate::config::{Values, keys};
use crate::signal::Signal;
use crate::transport::Destination;
use crate::transport::rest::{Mode, has_login};
use crate::types::RETRY_AFTER_REFUSED_LOGIN_SECS;
use crate::{Error, ErrorKind};

/// The tally of refused logins. It is kept in the queue, so that short jobs do not each try the login again.
const REFUSED_LOGIN: &str = "refused-login";
pub const GAP_AFTER_REFUSED_LOGIN: Duration = Duration::from_secs(RETRY_AFTER_REFUSED_LOGIN_SECS);

#[derive(Debug, Clone)]
pub struct CatalogAccess {
    values: Arc<Values>,
    destination: Destination,
    queue: Queue,
}

impl CatalogAccess {
    /// `None` unless the settings state an address and a login.
    pub fn find(values: &Arc<Values>, destination: &Destination, queue: &Queue) -> Option<Self> {
        Self::is_given(values).then(|| Self {
            values: values.clone(),
            destination: destination.clone(),
            queue: queue.clone(),
        })
    }

    pub fn is_given(values: &Values) -> bool {
        values.get(keys::REST_ADDRESS).is_some() && has_login(values)
    }

    pub fn open(&self, signal: Arc<Signal>) -> Result<Catalog, Error> {
        let last = self.queue.tally(REFUSED_LOGIN).unwrap_or_default();
        let since_refusal = Duration::from_nanos(SystemClock.now_ns().abs_diff(last.last_ns));
        if since_refusal < GAP_AFTER_REFUSED_LOGIN {
            return Err(Error::io(last.note));
        }
        let values = self.values.reread().map_or(self.values.clone(), Arc::new);
        Catalog::new(&values, signal, Duration::ZERO)
    }

    /// Call with each error of a catalog's.
    pub fn note_failure(&self, error: &Error) {
        if error.kind() == ErrorKind::Settings {
            let _ = self.queue.add_to_tally(REFUSED_LOGIN, 1, &error.to_string());
        }
    }

    pub fn progress(&self) -> ConsumerProgress {
        ConsumerProgress::new(&self.values, Some(&self.destination))
    }

    /// Whether Atlas answers for each event at once.
    pub fn uses_entity_api(&self) -> bool {
        matches!(&self.destination, Destination::Rest(rest) if rest.mode == Mode::EntityApi)
    }

    /// The user whom Atlas takes for the writer of an event that names `user`.
    pub fn writer_of(&self, user: &str) -> String {
        if self.uses_entity_api() { self.values.text(keys::REST_USER) } else { user.into() }
    }
}
