//! Making the catalog match a source of tables, whatever events were missed. See [`Hook::sync`].
//!
//! | File | Job |
//! |---|---|
//! | `source`, `topics` | Where the tables come from |
//! | `listing`, `wanted`, `scope` | The whole source in little memory, and the names that it speaks for |
//! | `memory` | What the last sync has seen, so that unchanged tables need not be read |
//! | `survey` | What the catalog's search says of the same names |
//! | `plan`, `messages` | One table's difference, and the messages for many |
//! | `batch` | Sending those at Atlas's pace, and reading them back |
//! | `update`, `stale` | The tables that the source has, and those that it lacks |
//! | `session` | Atlas and the spool, with every wait |
//! | `run` | The order of those steps |
//! | `report` | The result |

mod batch;
mod listing;
mod memory;
mod messages;
mod plan;
mod report;
mod run;
mod scope;
mod session;
pub(crate) mod source;
mod stale;
mod survey;
#[cfg(feature = "kafka")]
pub(crate) mod topics;
mod update;
mod wanted;

use std::time::Duration;

use atlas_model::build::Description;
pub use report::{Change, Difference, Report, Status};
use source::Source;

use crate::catalog::CatalogAccess;
use crate::{Error, Hook};

/// How a sync runs. By default it deletes nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Whether it deletes the tables and the columns that the source no longer has.
    pub delete: bool,
    /// With more to delete, it sends nothing. By default the limit is for each database: a tenth of its tables, but at least 10.
    pub max_delete: Option<usize>,
    /// Whether it only reports what it would do.
    pub dry_run: bool,
    /// For the whole sync. With none, it gives up after five minutes without progress.
    pub timeout: Option<Duration>,
}

impl Options {
    /// Sets [`delete`](Self::delete).
    pub fn with_delete(self, delete: bool) -> Self {
        Self { delete, ..self }
    }

    /// Sets [`max_delete`](Self::max_delete).
    pub fn with_max_delete(self, tables: impl Into<Option<usize>>) -> Self {
        Self { max_delete: tables.into(), ..self }
    }

    /// Sets [`dry_run`](Self::dry_run).
    pub fn with_dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Sets [`timeout`](Self::timeout).
    pub fn with_timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }
}

impl Hook {
    /// Compares builders of Hive tables, `rdbms` tables or topics with the catalog, sends only the difference, and reads it
    /// back. They must be all the tables of their databases, or the others count as stale. It blocks, and needs a REST login.
    ///
    /// # Errors
    /// If there is no login, or a builder is bad. Nothing was sent then. An outage is no error: see [`Report::status`].
    pub fn sync(
        &self,
        tables: impl IntoIterator<Item = impl Into<Description>>,
        options: &Options,
    ) -> Result<Report, Error> {
        self.sync_from(&mut source::Builders(tables.into_iter().map(Into::into)), options)
    }

    #[doc(hidden)]
    pub fn sync_from(&self, source: &mut dyn Source, options: &Options) -> Result<Report, Error> {
        self.require_open()?;
        if !self.can_sync() {
            return Err(Error::settings(
                "a sync reads the catalog, so it needs atlas.rest.address and a login, such as atlas.rest.basic.auth.password",
            ));
        }
        if self.settings().destination.is_none() && self.settings().is_shipping_wanted && !options.dry_run {
            return Err(Error::settings(
                "a sync needs a destination: set atlas.kafka.bootstrap.servers, or atlas.hook.rest.entity.api.enabled",
            ));
        }
        run::run(self, source, options)
    }

    /// Whether its settings have a REST login.
    #[doc(hidden)]
    pub fn can_sync(&self) -> bool {
        CatalogAccess::is_given(&self.settings().values)
    }
}
