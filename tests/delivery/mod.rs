//! The shipper and its transports.

mod compact;
mod crashes;
mod gateways;
mod kafka;
mod real_atlas;
mod redelivery;
mod rest;
mod samples;
mod wire;
