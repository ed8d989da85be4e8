//! Rules about events that need no server: which ones conflict, which may be merged, and what each should leave in the catalog.

mod compact;
mod difference;
mod expectation;
mod footprint;
pub(crate) mod hints;
mod tags;
mod target;
mod view;

pub use compact::{Compactor, Message, Rule};
pub use difference::{
    Aspect, Certainty, CompareContext, Difference, DifferenceText, LinkChange, StoredLink, difference, has_own_tag,
};
pub use expectation::{Expectation, Written};
pub use footprint::{Footprint, Footprints};
pub use hints::{CatalogView, Hint, Hinted, HintedEntity};
pub use tags::{TagChange, Tags};
pub use target::Target;
