//! Delivery to Kafka. Without the feature `kafka` only its settings are read, since they name the default spool dir.

#[cfg(feature = "kafka")]
mod client;
#[cfg(feature = "kafka")]
mod failures;
#[cfg(feature = "kafka")]
mod group;
#[cfg(feature = "kafka")]
mod gssapi;
#[cfg(feature = "kafka")]
mod login;
#[cfg(feature = "kafka")]
mod oauth;
#[cfg(feature = "kafka")]
mod outbox;
#[cfg(feature = "kafka")]
pub mod probe;
#[cfg(feature = "kafka")]
mod producer;
mod settings;

pub use settings::KafkaSettings;
#[cfg(feature = "kafka")]
pub use {
    group::{GroupReader, TopicInfo},
    login::{KafkaLogin, Renewal},
    producer::Kafka,
};
