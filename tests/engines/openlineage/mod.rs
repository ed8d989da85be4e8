//! OpenLineage's events, through the daemon and through `emit`.

mod intake;
mod lineage;
mod memo;
mod names;
mod runs;
mod senders;
