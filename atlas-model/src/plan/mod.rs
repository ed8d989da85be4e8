//! Rules about events that need no server: which ones conflict, and what each should leave in the catalog.

mod expectation;
mod footprint;

pub use expectation::{Expectation, Target, Written, differences};
pub use footprint::{Footprint, Footprints};
