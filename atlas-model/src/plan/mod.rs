//! Rules about events that need no server: which ones conflict, which may be merged, and what each should leave in the catalog.

mod compact;
mod expectation;
mod footprint;

pub use compact::{Compactor, Message, Rule};
pub use expectation::{Expectation, Target, Written, differences};
pub use footprint::{Footprint, Footprints};
