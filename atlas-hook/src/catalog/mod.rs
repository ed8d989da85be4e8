//! Reading Atlas in bulk, and how far its consumer has come: for look-ups, tags, confirming and sync.

mod access;
mod audits;
mod group;
mod list;
mod metrics;
mod progress;
mod read;
mod snapshot;

pub use access::{CatalogAccess, GAP_AFTER_REFUSED_LOGIN};
#[cfg(test)]
pub use audits::Audit;
pub use audits::Audits;
pub use list::{CREATED, HIDDEN, Hit, MODIFIED};
pub use metrics::Metrics;
pub use progress::{ConsumerProgress, Handled};
pub use read::{Catalog, Depth, Stored, integer, is_deleted, is_shell, is_unknown_type, time_ms};
pub use snapshot::Snapshot;
