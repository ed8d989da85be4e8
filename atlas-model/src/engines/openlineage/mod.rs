//! From OpenLineage's events to Atlas's stock types. `docs/openlineage.md` has the rules.
//!
//! An [`Event`] is added to its run. When the run has something to send, its SQL corrects what the facets say, and its
//! tables and processes become messages.

mod airflow;
mod changes;
mod corrections;
mod dataset;
mod event;
mod fields;
mod hive_types;
mod labels;
mod mapper;
mod memory;
mod naming;
mod processes;
mod run;
mod sql;
mod tables;
mod target;

pub use event::Event;
pub use mapper::Mapped;
pub use memory::{Section, Store, import_version_1};
