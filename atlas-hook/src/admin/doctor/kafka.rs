//! The steps to Kafka.

use std::sync::Arc;

use super::checks::{Checks, try_to_connect};
use crate::transport::OutageCause;
use crate::transport::kafka::{Kafka, KafkaSettings, probe};

pub fn check(checks: &mut Checks, settings: &KafkaSettings, topic: &str) -> Option<()> {
    let broker = checks.reach(settings.brokers.split(',').map(Into::into).collect())?;
    let login = match settings.login() {
        Ok(login) => login,
        Err(error) => {
            return checks.add(
                "credentials",
                Err(error.to_string()),
                "Correct that file or setting; no restart is needed",
            );
        }
    };
    let protocol = login.keys.get("security.protocol").map_or("plaintext".into(), |it| it.to_ascii_lowercase());
    let tls_fix = "The trust store must hold the issuer of the broker's certificate, which must be valid and name the \
                   host. If the broker wants a client certificate, set atlas.kafka.ssl.keystore.location";
    let tls = if protocol.ends_with("ssl") {
        probe::handshake(&broker, &login).map(|end| format!("the broker's certificate is valid until {end}"))
    } else {
        Ok("not used".into())
    };
    checks.add("tls", tls, tls_fix)?;
    let cause = try_to_connect(
        &mut Kafka::new(settings.clone(), String::new(), Arc::default()).without_creating_topics(),
        topic,
    );
    let (login_fix, topic_fix) = match cause.as_ref().map_or("", |cause| cause.summary) {
        Kafka::NO_TOPIC => {
            (None, "Create it, or set atlas.notification.hook.topic.name. Atlas creates it when it starts")
        }
        Kafka::DENIED => (None, "Grant this user Write on it"),
        "" => (None, ""),
        Kafka::TLS_FAILS => (Some(tls_fix), ""),
        OutageCause::NO_ANSWER_FROM_KAFKA => {
            (Some("Check that atlas.kafka.security.protocol is that of this port"), "")
        }
        _ => (Some("Check atlas.kafka.sasl.mechanism, and the JAAS user and password, keytab or ticket"), ""),
    };
    let outcome =
        |fails: bool, detail| cause.as_ref().filter(|_| fails).map_or(Ok(detail), |cause| Err(cause.to_string()));
    let how = login
        .keys
        .get("sasl.mechanism")
        .filter(|_| protocol.starts_with("sasl"))
        .map_or("none is needed".into(), |it| format!("{it} is accepted"));
    checks.add("login", outcome(login_fix.is_some(), how), login_fix.unwrap_or_default())?;
    checks.add(
        "topic",
        outcome(true, format!("{topic} is there; only an event can prove the right to write")),
        topic_fix,
    )
}
