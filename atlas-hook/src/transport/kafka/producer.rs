//! The Kafka transport.
//!
//! A request that got no answer may still reach the broker, long after its events were sent again and later ones
//! followed. A broker refuses such a request only if it has seen the same producer go on. So when a connection fails, the
//! producer is kept and its records are purged. Its next record then either continues the sequence that the broker has,
//! or skips some, on which librdkafka raises the producer's epoch. Both make the broker refuse the late request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use super::client::{Client, ConnectionError, Reports, is_purge};
use super::failures::{connection_failure, record_failure};
use super::login::{KafkaLogin, Renewal};
use super::outbox::{MAX_UNANSWERED, Outbox};
use super::settings::{EVENT_HUBS_TIMEOUT, KafkaSettings, is_event_hubs};
use crate::signal::Signal;
use crate::transport::interface::{Answers, Failure, OutageCause, Part, Transport};

/// The first wait for a broker's metadata. It doubles, up to the last, for slow links.
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LAST_WAIT: Duration = Duration::from_millis(3200);
/// Once all brokers are known to be down, the wait is at least this long, so that a new connection has time to open.
const WAIT_WHEN_ALL_DOWN: Duration = Duration::from_millis(400);
/// How long librdkafka gets to reconnect by itself.
const RECONNECT_GRACE: Duration = Duration::from_secs(2);
/// How long records may go unacknowledged before their connection is closed, and that is an outage.
const FIRST_STALL: Duration = Duration::from_secs(10);
const LAST_STALL: Duration = Duration::from_secs(300);
/// After so many stalls in a row the link may just be slow, so a new producer gets twice the time.
const STALLS_PER_PRODUCER: u32 = 3;
/// Room for a record's key, headers and framing, on top of the largest part.
const RECORD_ROOM_BYTES: usize = 1024;

pub struct Kafka {
    settings: KafkaSettings,
    /// The same for all of a queue's records, which puts them on one partition.
    key: String,
    signal: Arc<Signal>,
    client: Option<Client>,
    /// The login of the last client.
    renewal: Option<Renewal>,
    /// When the settings and the stores were last read.
    last_read: Instant,
    may_create_topic: bool,
    /// Whether the topic's ACL denied us. Only a new connection would use a keytab or a token that has changed.
    is_denied: bool,
    /// The largest part, and the stall timeout, that the client was made for.
    max_bytes: usize,
    client_stall_timeout: Duration,
    /// The topic that the client has found.
    topic: Option<String>,
    outbox: Outbox,
    /// How many parts the client was given.
    sent: u64,
    acknowledged: u64,
    last_progress: Instant,
    metadata_timeout: Duration,
    first_stall_timeout: Duration,
    stall_timeout: Duration,
    /// Stalls since the last acknowledgement, with this client.
    stalls: u32,
    /// Whether a connection failed with records unanswered, and none has been acknowledged since.
    has_request_to_fence: bool,
    /// The topic whose records are being purged. Nothing is sent until all of them are answered.
    purging: Option<String>,
    /// Whether the settings leave idempotence on.
    is_idempotence_allowed: bool,
    /// Brokers before 2.8 want an ACL of its own for idempotence.
    is_idempotence_denied: bool,
}

impl Kafka {
    pub const TLS_FAILS: &str = "TLS to Kafka fails";
    pub const NO_TOPIC: &str = "the topic does not exist";
    pub const DENIED: &str = "Kafka's ACLs deny writing to the topic";
    const NO_LOGIN: &str = "the login to Kafka cannot be prepared";

    pub fn new(settings: KafkaSettings, key: String, signal: Arc<Signal>) -> Self {
        let first_stall_timeout = if is_event_hubs(&settings.brokers) { EVENT_HUBS_TIMEOUT } else { FIRST_STALL };
        Self {
            is_idempotence_allowed: allows_idempotence(&settings.keys),
            settings,
            key,
            signal,
            client: None,
            renewal: None,
            last_read: Instant::now(),
            may_create_topic: true,
            is_denied: false,
            max_bytes: 0,
            topic: None,
            outbox: Outbox::default(),
            sent: 0,
            acknowledged: 0,
            last_progress: Instant::now(),
            metadata_timeout: FIRST_WAIT,
            first_stall_timeout,
            stall_timeout: first_stall_timeout,
            client_stall_timeout: first_stall_timeout,
            stalls: 0,
            has_request_to_fence: false,
            purging: None,
            is_idempotence_denied: false,
        }
    }

    /// For `doctor`, which must change nothing.
    pub fn without_creating_topics(self) -> Self {
        Self { may_create_topic: false, ..self }
    }

    fn new_client(&mut self, max_bytes: usize) -> Result<Client, Failure> {
        self.last_read = Instant::now();
        let login = self.settings.login().map_err(|error| Failure::outage(Self::NO_LOGIN, error))?;
        let config = self.producer_config(&login, max_bytes);
        self.renewal = Some(Renewal::new(login));
        Client::new(&config, self.signal.clone()).map_err(|error| match error {
            KafkaError::ClientConfig(_, why, ..) => Failure::outage("the Kafka client cannot start", why),
            error => Failure::outage("the Kafka client cannot start", error),
        })
    }

    fn producer_config(&self, login: &KafkaLogin, max_bytes: usize) -> ClientConfig {
        let mut config = login.client_config();
        let defaults = [
            // A broker's limit is on the batch, so batches shrink with the records.
            ("batch.size", max_bytes.to_string()),
            ("message.max.bytes", (max_bytes + RECORD_ROOM_BYTES).to_string()),
            // Without this, a record could land after an earlier one was refused.
            ("enable.gapless.guarantee", self.is_idempotent().to_string()),
            ("socket.timeout.ms", self.stall_timeout.as_millis().to_string()),
            ("allow.auto.create.topics", self.may_create_topic.to_string()),
        ];
        for (key, value) in defaults {
            if !login.keys.contains_key(key) {
                config.set(key, value);
            }
        }
        config.set("enable.idempotence", self.is_idempotent().to_string());
        config
    }

    fn drop_client(&mut self) {
        self.client = None;
        self.topic = None;
        self.sent = 0;
        self.acknowledged = 0;
        self.stalls = 0;
        self.has_request_to_fence = false;
        self.purging = None;
    }

    /// Purges what was abandoned, and fails until every such record is answered. A record in flight is answered
    /// when it times out.
    fn finish_purge(&mut self) -> Result<(), Failure> {
        let Some(client) = &self.client else { return Ok(()) };
        let Some(topic) = &self.purging else { return Ok(()) };
        let mut reports = client.reports();
        if reports.answered < self.sent {
            let error = reports.connection_error.clone();
            drop(reports);
            client.purge_queue();
            return Err(self.connection_failure(error));
        }
        reports.forget_records();
        drop(reports);
        client.resume(topic);
        self.sent = 0;
        self.acknowledged = 0;
        self.purging = None;
        Ok(())
    }

    fn is_idempotent(&self) -> bool {
        self.is_idempotence_allowed && !self.is_idempotence_denied
    }

    fn note_acknowledgement(&mut self) {
        if self.last_progress.elapsed() < FIRST_STALL / 2 {
            self.stall_timeout = self.first_stall_timeout;
        }
        self.last_progress = Instant::now();
        self.stalls = 0;
        self.has_request_to_fence = false;
    }

    /// Gives the client what it can send now.
    fn produce_what_fits(&mut self) {
        let Some(client) = &self.client else { return };
        let Some(topic) = &self.topic else { return };
        let unanswered = (self.sent - self.acknowledged) as usize;
        let parts = self.outbox.take(unanswered, self.max_bytes);
        let count = parts.len();
        if count > 0 && unanswered == 0 {
            // A broker may close an idle connection; only what happens from now on counts.
            client.reports().forget_connection_errors();
            self.last_progress = Instant::now();
        }
        let send_all = || -> Result<(), KafkaError> {
            for part in parts {
                let record = BaseRecord::with_opaque_to(topic, self.sent as usize).key(&self.key).payload(&part.value);
                self.sent += 1;
                client.producer.send(record.headers(part.headers)).map_err(|(error, _)| error)?;
            }
            Ok(())
        };
        let produced = if count > MAX_UNANSWERED { client.in_one_request(topic, send_all) } else { send_all() };
        if let Err(error) = produced {
            client.reports().fail_record(error.rdkafka_error_code().unwrap_or(Code::Unknown));
            // Nothing may follow a record that did not go.
            self.topic = None;
        }
    }

    fn renew(&mut self) -> Result<(), Failure> {
        let Some(client) = &self.client else { return Ok(()) };
        let Some(renewal) = &mut self.renewal else { return Ok(()) };
        renewal.renew_if_due(client.producer.client()).map_err(|why| Failure::outage(Self::NO_LOGIN, why))
    }

    fn has_login_changed(&mut self) -> bool {
        if self.last_read.elapsed() < RECONNECT_GRACE {
            return false;
        }
        self.last_read = Instant::now();
        if self.is_denied {
            return true;
        }
        let Some(renewal) = &self.renewal else { return false };
        let is_same = self.settings.login().is_ok_and(|login| login == renewal.login);
        !is_same
    }

    /// Asks for the topic's metadata, because librdkafka would hold a record for 30 s to learn the same. Says whether
    /// the topic was found. False means that the answer may still come.
    fn find_topic(&mut self, topic: &str) -> Result<bool, Failure> {
        let Some(client) = &self.client else { return Ok(false) };
        let metadata = client.producer.client().fetch_metadata(Some(topic), self.metadata_timeout);
        let mut reports = client.reports();
        let are_all_down = std::mem::take(&mut reports.are_all_brokers_down);
        let Ok(metadata) = metadata else {
            let is_outage = are_all_down || self.metadata_timeout >= RECONNECT_GRACE / 2;
            self.metadata_timeout = if are_all_down {
                self.metadata_timeout.max(WAIT_WHEN_ALL_DOWN)
            } else {
                (self.metadata_timeout * 2).min(LAST_WAIT)
            };
            return if is_outage { Err(self.connection_failure(reports.connection_error.clone())) } else { Ok(false) };
        };
        reports.connection_error = None;
        drop(reports);
        let topic_error = match metadata.topics().first() {
            Some(found) => found.error().map(Code::from),
            None => Some(Code::UnknownTopicOrPartition),
        };
        self.is_denied = topic_error == Some(Code::TopicAuthorizationFailed);
        if let Some(code) = topic_error {
            return Err(record_failure(code, topic));
        }
        self.topic = Some(topic.into());
        self.metadata_timeout = FIRST_WAIT;
        Ok(true)
    }

    /// The failure that the reports show, or that their silence does.
    fn find_failure(&mut self, reports: &Reports) -> Option<Failure> {
        let quiet_for = self.last_progress.elapsed();
        if let Some(code) = reports.record_error {
            let has_client_failed = is_purge(code) || code == Code::ClusterAuthorizationFailed;
            if !has_client_failed {
                return Some(record_failure(code, self.topic.as_deref().unwrap_or_default()));
            }
            // Until all records are answered, one of them may still bring an error of its own.
            if reports.answered == self.sent || quiet_for > RECONNECT_GRACE {
                return Some(self.fatal_failure().unwrap_or(Failure::Client(code.to_string())));
            }
        }
        if self.sent == self.acknowledged {
            return None;
        }
        if quiet_for > self.client_stall_timeout {
            self.stalls += 1;
            let detail = format!("no acknowledgement for {} s", quiet_for.as_secs());
            return Some(Failure::outage(OutageCause::NO_ANSWER_FROM_KAFKA, detail));
        }
        let has_not_reconnected = reports.connection_error.is_some() && quiet_for > RECONNECT_GRACE;
        if reports.are_all_brokers_down || has_not_reconnected {
            return Some(
                self.fatal_failure().unwrap_or_else(|| self.connection_failure(reports.connection_error.clone())),
            );
        }
        None
    }

    fn connection_failure(&self, error: Option<ConnectionError>) -> Failure {
        connection_failure(error, self.renewal.as_ref().map(|renewal| &renewal.login))
    }

    fn fatal_failure(&mut self) -> Option<Failure> {
        let (code, why) = self.client.as_ref()?.producer.client().fatal_error()?;
        if code == Code::ClusterAuthorizationFailed {
            self.is_idempotence_denied = true;
        }
        Some(Failure::Client(why))
    }
}

impl Transport for Kafka {
    fn connect(&mut self, topic: &str, max_bytes: usize, _: bool) -> Result<bool, Failure> {
        if self.max_bytes != max_bytes || self.client_stall_timeout != self.stall_timeout {
            self.max_bytes = max_bytes;
            self.client_stall_timeout = self.stall_timeout;
            self.drop_client();
        }
        self.finish_purge()?;
        if self.topic.as_deref() == Some(topic) {
            return Ok(true);
        }
        if self.client.is_none() {
            self.client = Some(self.new_client(max_bytes)?);
        }
        self.renew()?;
        self.find_topic(topic)
    }

    /// A new producer's first record goes alone: only after it does a broker refuse what follows a refused record.
    fn may_pipeline(&self) -> bool {
        self.acknowledged > 0 && self.is_idempotent()
    }

    fn send(&mut self, part: Part) {
        let headers = OwnedHeaders::new_with_capacity(2)
            .insert(Header { key: "atlas-hook-writer", value: Some(&part.span.writer.to_string()) })
            .insert(Header { key: "atlas-hook-sequence", value: Some(&part.span.start.to_string()) });
        self.outbox.push(headers, part.value);
        self.produce_what_fits();
    }

    fn poll(&mut self) -> Answers {
        if self.purging.is_some() {
            return Answers::default();
        }
        let Some(client) = &self.client else { return Answers::default() };
        let mut guard = client.reports();
        let acknowledged = std::mem::take(&mut guard.routes);
        self.acknowledged = guard.acknowledged;
        if !acknowledged.is_empty() {
            guard.forget_connection_errors();
        }
        let reports = guard.clone();
        drop(guard);
        if !acknowledged.is_empty() {
            self.note_acknowledgement();
        }
        let mut failure = self.find_failure(&reports);
        if failure.is_none() {
            let renewed = self.renew();
            // A login that cannot be renewed is a failure only while records wait for it.
            if self.sent > self.acknowledged {
                failure = renewed.err();
            }
        }
        match &failure {
            None => self.produce_what_fits(),
            Some(failure) => {
                let is_outage = matches!(failure, Failure::Outage(_));
                self.has_request_to_fence = is_outage && reports.record_error.is_none() && self.is_idempotent();
                if is_outage {
                    // It may have been the topic's ACL that was missing, so idempotence gets another try.
                    self.is_idempotence_denied = false;
                }
            }
        }
        Answers { acknowledged, failure, ..Answers::default() }
    }

    fn reset(&mut self) {
        if self.stalls >= STALLS_PER_PRODUCER {
            self.stall_timeout = (self.stall_timeout * 2).min(LAST_STALL);
            self.drop_client();
        }
        // A client that has sent nothing keeps trying to connect, which is cheaper than a new one.
        let needs_new_producer = self.sent > 0 && !self.has_request_to_fence;
        if needs_new_producer || self.fatal_failure().is_some() || self.has_login_changed() {
            self.drop_client();
        }
        let last_topic = self.topic.take();
        if self.sent > 0
            && let Some(client) = &self.client
            && let Some(topic) = last_topic
        {
            // Paused first, or a record could be retried after the one before it was purged.
            client.pause(&topic);
            client.purge_queue();
            self.purging = Some(topic);
        }
        if let Some(renewal) = &mut self.renewal {
            renewal.renew_soon();
        }
        self.outbox = Outbox::default();
    }

    fn has_request_to_fence(&self) -> bool {
        self.has_request_to_fence
    }
}

/// librdkafka takes these values in any letter case.
fn allows_idempotence(keys: &BTreeMap<String, String>) -> bool {
    let is_unset_or = |key: &str, values: &[&str]| {
        keys.get(key).is_none_or(|given| values.iter().any(|value| given.eq_ignore_ascii_case(value)))
    };
    let is_acked_by_all = ["acks", "request.required.acks"].iter().all(|key| is_unset_or(key, &["all", "-1"]));
    is_acked_by_all && is_unset_or("enable.idempotence", &["true", "t", "1"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idempotence_stays_on_however_it_is_spelt() {
        let allows = |key: &str, value: &str| allows_idempotence(&[(key.into(), value.into())].into());
        assert!(allows("enable.idempotence", "TRUE") && allows("enable.idempotence", "1") && allows("acks", "ALL"));
        assert!(!allows("enable.idempotence", "false") && !allows("acks", "1"));
    }
}
