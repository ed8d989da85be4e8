//! The two Kafka topics. A record of the hook topic is stored in the inbox, with its offset, and
//! later applied and removed in one transaction. A change is put in the outbox by the transaction
//! that makes it, and published from there. So a kill loses neither.

mod applier;
mod broker;
mod connection;
mod preprocess;
mod progress;

pub use applier::{Failure, apply_inbox, is_inbox_applied};
pub use broker::Broker;
pub use connection::Connection;
