//! What librdkafka's errors mean for the queue.

use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::ConnectionError;
use super::login::KafkaLogin;
use super::probe;
use super::producer::Kafka;
use crate::transport::interface::{Failure, OutageCause};

/// Only what is surely this record's own fault can make it a dead letter.
pub fn record_failure(code: Code, topic: &str) -> Failure {
    match code {
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Failure::TooLarge(code.to_string()),
        Code::InvalidRecord => Failure::Refused(code.to_string()),
        Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition => {
            Failure::outage(Kafka::NO_TOPIC, topic)
        }
        Code::TopicAuthorizationFailed => Failure::outage(Kafka::DENIED, topic),
        code => Failure::outage("Kafka does not take events", code),
    }
}

/// With no `error`, the connection has timed out.
pub fn connection_failure(error: Option<ConnectionError>, login: Option<&KafkaLogin>) -> Failure {
    let Some(ConnectionError { code, reason }) = error else {
        return Failure::outage(OutageCause::NO_ANSWER_FROM_KAFKA, "timed out");
    };
    match code {
        Code::Authentication => Failure::outage("Kafka refuses the login", reason),
        Code::SSL => Failure::outage(Kafka::TLS_FAILS, explain_refused_certificate(&reason, login).unwrap_or(reason)),
        _ => Failure::outage(OutageCause::NO_ANSWER_FROM_KAFKA, reason),
    }
}

/// librdkafka does not say why it refuses a broker's certificate, so this tries the handshake by itself.
fn explain_refused_certificate(reason: &str, login: Option<&KafkaLogin>) -> Option<String> {
    if !reason.contains("certificate verify failed") {
        return None;
    }
    // The reason starts with the broker, as in `ssl://host:9093/bootstrap: `.
    let broker = reason.split('/').nth(2)?;
    probe::handshake(broker, login?).err()
}
