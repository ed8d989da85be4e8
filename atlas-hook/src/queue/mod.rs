//! What the hook keeps in a queue, and where the queues are.

mod records;
mod settings;
mod shipper_status;

pub use records::{DeadLetter, StoredEvent};
pub use settings::SpoolSettings;
pub use shipper_status::{Outage, ShipperStatus};
