//! What the hook keeps in a queue, and where the queues are.

mod dead_letters;
mod records;
mod redirects;
mod settings;
mod shipper_status;
mod user;

pub use dead_letters::DeadLetterWriter;
pub use records::{DeadLetter, StoredEvent};
pub use redirects::Redirects;
pub use settings::SpoolSettings;
pub use shipper_status::{CheckStatus, Outage, ShipperStatus};
