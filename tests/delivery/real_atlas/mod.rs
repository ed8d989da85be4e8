//! Delivery to a real Atlas.

mod compact;
mod kafka;
mod redelivery;
