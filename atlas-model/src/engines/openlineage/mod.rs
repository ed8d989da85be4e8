//! From OpenLineage's events to Atlas's stock types. `docs/openlineage.md` and `docs/openlineage-jobs.md` have the rules.
//!
//! 1. `event` reads the facets, as they are.
//! 2. `identity` names each dataset, from the event and the settings.
//! 3. `run` adds the event to what is known of its run.
//! 4. `senders` turn a run into `claim`s. Only they know who sent it.
//! 5. `state` merges the claims into what is known.
//! 6. `render` makes messages from the difference. Nothing else makes any.

mod claim;
mod event;
mod hive_types;
mod identity;
mod mapper;
mod memory;
pub(crate) mod migrate;
mod render;
mod run;
mod senders;
mod state;
#[cfg(test)]
mod testing;

pub use event::Event;
pub use identity::Aliases;
pub use memory::{Section, Store};
pub(crate) use memory::{digest, key};
