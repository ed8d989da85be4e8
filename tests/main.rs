//! The product from outside: real processes, real Kafka, and Atlas's own Java code. `scripts/test` installs what these need.
//!
//! Each folder is one subject. In any of them, the module `samples` reads the reference data in `../shared`, and the module
//! `real_atlas` starts a real Atlas. Their tests are ignored unless asked for, and `.ci/run` selects them by these names.

mod admin;
mod bindings;
mod catalog;
mod checks;
mod client;
mod config;
mod confirm;
mod delivery;
mod docs;
mod emit;
mod engines;
mod security;
mod server;
mod spool;
mod support;
mod sync;
