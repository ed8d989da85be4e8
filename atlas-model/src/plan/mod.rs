//! Rules about events that need no server: which ones conflict.

mod footprint;

pub use footprint::{Footprint, Footprints};
