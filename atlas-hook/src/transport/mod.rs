//! The ways to deliver an event: to Kafka, or over REST.

mod interface;
pub mod kafka;
pub mod rest;
pub mod socket;

use std::fmt;
use std::sync::Arc;

#[cfg(test)]
pub use interface::Answers;
pub use interface::{Failure, OutageCause, Part, Transport};
use kafka::KafkaSettings;
use rest::{Mode, Rest, RestSettings};

use crate::Error;
use crate::config::Values;
use crate::signal::Signal;

/// Where events go.
#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "a hook has one")]
pub enum Destination {
    Kafka(KafkaSettings),
    Rest(RestSettings),
}

impl Destination {
    /// `None` if the settings name none. A REST mode that is switched on wins over Kafka.
    pub fn read(values: &Arc<Values>) -> Result<Option<Self>, Error> {
        Ok(match RestSettings::read(values)? {
            Some(rest) => Some(Self::Rest(rest)),
            None => KafkaSettings::read(values)?.map(Self::Kafka),
        })
    }

    /// Sorted, so that the same list in another order is the same destination.
    pub fn addresses(&self) -> &str {
        match self {
            Self::Kafka(kafka) => &kafka.brokers,
            Self::Rest(rest) => &rest.addresses,
        }
    }

    /// The size above which an event is split, given the size that the settings ask for.
    pub fn max_message_bytes(&self, wanted: usize) -> usize {
        match self {
            Self::Kafka(kafka) => wanted.min(kafka.max_record_bytes),
            // The entity API takes each event whole.
            Self::Rest(rest) if rest.mode == Mode::EntityApi => usize::MAX,
            Self::Rest(_) => wanted,
        }
    }

    /// False for Kafka, if this crate was built without that feature.
    pub fn is_supported(&self) -> bool {
        cfg!(feature = "kafka") || matches!(self, Self::Rest(_))
    }

    /// A transport for the queue of this name. It raises `signal` when it has answers.
    #[cfg_attr(not(feature = "kafka"), allow(unused_variables))]
    pub fn transport(&self, queue_name: &str, signal: Arc<Signal>) -> Option<Box<dyn Transport>> {
        match self.clone() {
            #[cfg(feature = "kafka")]
            Self::Kafka(settings) => {
                Some(Box::new(kafka::Kafka::new(settings, format!("atlas-hook:{queue_name}"), signal)))
            }
            #[cfg(not(feature = "kafka"))]
            Self::Kafka(_) => None,
            Self::Rest(settings) => Some(Box::new(Rest::new(settings, signal))),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka(kafka) => write!(f, "Kafka at {}", kafka.brokers),
            Self::Rest(rest) => write!(f, "{} at {}", rest.mode, rest.addresses),
        }
    }
}
