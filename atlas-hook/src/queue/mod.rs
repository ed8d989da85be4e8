//! What the hook keeps in a queue, and where the queues are.

mod checkpoint;
mod dead_letters;
pub mod default_dir;
mod deliveries;
mod event_id;
mod invalid;
mod lease;
mod records;
mod redirects;
mod saved;
mod settings;
mod shipper_status;
mod tags;
mod user;

pub use checkpoint::Checkpoint;
pub use dead_letters::DeadLetterWriter;
pub use deliveries::{
    Deliveries, Delivery, RecordPlace, Route, Verdict, for_each_record, sequences_by_writer, topic_checksum,
};
pub use event_id::EventId;
pub use invalid::InvalidCounter;
pub use lease::{Lease, SYNC_SOURCE};
pub use records::{DeadLetter, StoredEvent};
pub use redirects::Redirects;
pub use saved::{count_saved_messages, saved_messages};
pub use settings::SpoolSettings;
pub use shipper_status::{CheckStatus, LastShipper, Outage, ShipperStatus};
pub use tags::TagNote;
