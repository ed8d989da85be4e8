//! The connection to the destination, and what is known of it. It outlasts a session.

use std::sync::Arc;

use atlas_model::envelope::{Encoder, Records};
use atlas_spool::{Clock, Record, SystemClock};

use super::denials::Denials;
use super::look_ups::LookUps;
use super::outage::OutageTracker;
use super::part_size::PartSize;
use crate::queue::StoredEvent;
use crate::settings::ShipSettings;
use crate::transport::{Failure, Transport};
use crate::types::TypeChecker;

pub struct Sender {
    pub transport: Box<dyn Transport>,
    /// `None` if the settings have no source of types.
    pub checker: Option<TypeChecker>,
    pub look_ups: LookUps,
    pub outage: OutageTracker,
    pub part_size: PartSize,
    pub denials: Denials,
    /// The destination, in words.
    pub destination: String,
    pub settings: ShipSettings,
}

impl Sender {
    pub fn new(
        transport: Box<dyn Transport>,
        checker: Option<TypeChecker>,
        destination: String,
        settings: ShipSettings,
        backlog_end_ns: u64,
    ) -> Self {
        Self {
            transport,
            checker,
            look_ups: LookUps::default(),
            outage: OutageTracker::new(Arc::new(SystemClock), backlog_end_ns),
            part_size: PartSize::new(settings.max_message_bytes),
            denials: Denials::default(),
            destination,
            settings,
        }
    }

    /// Wraps an event in its envelope, in as many parts as its topic needs.
    pub fn encode(&self, record: &Record, event: &StoredEvent<'_>) -> Result<Records, Failure> {
        // The id is new at each try, so that a late part of an abandoned try cannot mix with these parts.
        let message_id = || format!("{}_{}_{}", record.writer, record.sequence, SystemClock.now_ns());
        let encoder = Encoder::new(self.part_size.max_bytes(event.topic), self.settings.compresses_messages);
        encoder.encode(event.json, &event.stamp(), message_id).map_err(|error| Failure::Client(error.to_string()))
    }
}
