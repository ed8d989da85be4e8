//! What Atlas does with entities, as methods of a transaction.

mod audit;
mod changes;
mod delete;
mod filter;
mod lineage;
mod origin;
mod prepare;
mod relationships;
mod search;
mod tags;
mod types;
mod upsert;
mod view;

pub use delete::Removal;
pub use filter::matches;
pub use origin::Origin;
pub use tags::LabelChange;
pub use types::TypeChange;
