//! The steps to Kafka.

use std::sync::Arc;

use super::checks::{Checks, try_to_connect};
use crate::transport::OutageCause;
use crate::transport::kafka::{Kafka, KafkaSettings, probe};

const TLS_FIX: &str = "The trust store must hold the issuer of the broker's certificate, which must be valid and name the \
                       host. If the broker wants a client certificate, set atlas.kafka.ssl.keystore.location";

/// `None` if a step has failed.
pub(crate) fn check(checks: &mut Checks, settings: &KafkaSettings, topic: &str) -> Option<()> {
    let broker = checks.reach(settings.brokers.split(',').map(Into::into).collect())?;
    let login = match settings.login() {
        Ok(login) => login,
        Err(error) => {
            checks.fail("credentials", error.to_string(), "Correct that file or setting; no restart is needed");
            return None;
        }
    };
    let protocol = login.keys.get("security.protocol").map_or("plaintext".into(), |name| name.to_ascii_lowercase());
    let tls = if protocol.ends_with("ssl") {
        probe::handshake(&broker, &login).map(|end| format!("the broker's certificate is valid until {end}"))
    } else {
        Ok("not used".into())
    };
    checks.add("tls", tls, TLS_FIX)?;

    let cause = try_to_connect(
        &mut Kafka::new(settings.clone(), String::new(), Arc::default()).without_creating_topics(),
        topic,
    );
    let login_detail = match login.keys.get("sasl.mechanism") {
        Some(mechanism) if protocol.starts_with("sasl") => format!("{mechanism} is accepted"),
        _ => "none is needed".into(),
    };
    let Some(cause) = cause else {
        checks.pass("login", login_detail);
        checks.pass("topic", format!("{topic} is there; only an event can prove the right to write"));
        return Some(());
    };
    if let Some(fix) = topic_fix(&cause) {
        checks.pass("login", login_detail);
        checks.fail("topic", cause.to_string(), fix);
    } else {
        checks.fail("login", cause.to_string(), login_fix(&cause));
    }
    None
}

/// `None` unless the login has worked, and the topic is at fault.
fn topic_fix(cause: &OutageCause) -> Option<&'static str> {
    match cause.summary {
        Kafka::NO_TOPIC => {
            Some("Create it, or set atlas.notification.hook.topic.name. Atlas creates it when it starts")
        }
        Kafka::DENIED => Some("Grant this user Write on it"),
        _ => None,
    }
}

fn login_fix(cause: &OutageCause) -> &'static str {
    match cause.summary {
        Kafka::TLS_FAILS => TLS_FIX,
        OutageCause::NO_ANSWER_FROM_KAFKA => "Check that atlas.kafka.security.protocol is that of this port",
        _ => "Check atlas.kafka.sasl.mechanism, and the JAAS user and password, keytab or ticket",
    }
}
