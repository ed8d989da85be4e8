//! Work that takes several calls.

mod apply;
mod ensure_links;
mod ensure_types;
mod placeholders;
mod purge;
mod references;
mod upsert_all;

pub use ensure_types::TypeChanges;
pub use purge::{Purge, PurgeReport, PurgeRun};
