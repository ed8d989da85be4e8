//! Reading the catalog, and keeping what people have put there. `engines::real_atlas` runs the main checks of
//! look-ups and tags on a real Atlas.

mod commands;
pub mod look_ups;
mod subscriber;
pub mod tags;
