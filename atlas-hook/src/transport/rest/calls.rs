//! What the REST transport asks of a server, and what the answers mean for the queue.

use atlas_client::{Client, Error, ErrorKind};
use atlas_model::envelope::{Decoder, Encoder, Stamp};
use atlas_model::{Notification, ObjectId};

use super::settings::Mode;
use crate::transport::interface::{Failure, OutageCause};

/// The server could not write to its Kafka: for one record's sake, or for any.
const KAFKA_FAILED: &str = "ATLAS-500-00-018";
/// Atlas passes over a create of nothing.
const NO_OP: &[u8] = br#"{"type":"ENTITY_CREATE_V2","entities":{"entities":[]}}"#;

/// How a request with events ended.
pub enum Delivery {
    Done,
    /// The entity API took it, and changed nothing.
    Unchanged,
    /// The event cannot be turned into a request.
    Unreadable(atlas_model::Error),
    Failed(Error),
}

/// What a probe that is no outage shows of the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// Only the events themselves can tell whether they would fare better than the probe.
    Unknown,
}

pub async fn deliver(client: Client, mode: Mode, topic: String, parts: Vec<String>) -> Delivery {
    match mode {
        Mode::Notifications => match client.post_notifications(&topic, parts).await {
            Ok(()) => Delivery::Done,
            Err(error) => Delivery::Failed(error),
        },
        Mode::EntityApi => apply(client, parts).await,
    }
}

async fn apply(client: Client, parts: Vec<String>) -> Delivery {
    for part in parts {
        let notification = match notification_in(&part) {
            Ok(Some(notification)) => notification,
            Ok(None) => continue,
            Err(error) => return Delivery::Unreadable(error),
        };
        let is_delete = matches!(notification, Notification::Delete(_));
        let response = match client.apply(notification).await {
            Ok(response) => response,
            Err(error) => return Delivery::Failed(error),
        };
        // An upsert of unchanged entities still gives their guids.
        if response.mutated_entities.is_empty() && (is_delete || !response.guid_assignments.is_empty()) {
            return Delivery::Unchanged;
        }
    }
    Delivery::Done
}

/// `None` if the part is not a whole message.
fn notification_in(part: &str) -> Result<Option<Notification>, atlas_model::Error> {
    let Some(message) = Decoder::new(usize::MAX).push(part.as_bytes())? else { return Ok(None) };
    message.json.parse().map(Some)
}

/// What a failed delivery means. Only what is surely an event's own fault can make it a dead letter. `None` is a 500,
/// or a 400 without Atlas's code, which may be the event's fault or the server's.
pub fn classify(mode: Mode, error: &Error) -> Option<Failure> {
    let is_server_error = error.kind() == ErrorKind::Status && error.status() == Some(500);
    if is_server_error && error.retry_after().is_none() {
        return None;
    }
    match mode {
        Mode::Notifications if error.status() == Some(413) => Some(Failure::TooLarge(error.to_string())),
        Mode::Notifications => Some(Failure::Outage(cause(error))),
        Mode::EntityApi => classify_for_entity_api(error),
    }
}

fn classify_for_entity_api(error: &Error) -> Option<Failure> {
    match (error.kind(), error.status()) {
        (_, Some(413 | 414)) | (ErrorKind::InvalidCall, _) => Some(Failure::Refused(error.to_string())),
        (ErrorKind::Status, Some(400 | 404 | 409)) if is_from_atlas(error) => Some(Failure::Refused(error.to_string())),
        (ErrorKind::Status, Some(403)) if is_denial(error) => Some(Failure::Denied(cause(error))),
        // The answer may be a gateway's, or Atlas's for JSON that it cannot map.
        (ErrorKind::Status, Some(400 | 409 | 422)) => None,
        _ => Some(Failure::Outage(cause(error))),
    }
}

/// A call that changes nothing, to learn whether the server is healthy. `last_code` is that of the last 500.
pub async fn probe(client: Client, mode: Mode, topic: String, last_code: Option<String>) -> Result<(), Error> {
    match mode {
        Mode::EntityApi => client.entity(&ObjectId::new("hive_db", "atlas-hook probe")).await.map(drop),
        Mode::Notifications => {
            // Only a request with a message shows whether the server can write to its Kafka again.
            let has_kafka_failed = last_code.as_deref() == Some(KAFKA_FAILED);
            let no_op = has_kafka_failed
                .then(|| String::from_utf8_lossy(&Encoder::wrap(NO_OP, &Stamp::default())).into_owned());
            client.post_notifications(&topic, no_op).await
        }
    }
}

/// What a failed probe means: either an outage, or that events may be tried.
pub fn classify_probe(mode: Mode, error: &Error) -> Result<Health, Failure> {
    match (error.kind(), error.status()) {
        (ErrorKind::Status, Some(404 | 500)) if mode == Mode::Notifications && !is_from_atlas(error) => {
            let advice = format!("it needs Atlas 2.4 or later; for an older one, set {}=true", Mode::EntityApi.key());
            Err(Failure::outage("Atlas's notification endpoint is missing or broken", format!("{advice}. {error}")))
        }
        // Atlas has looked, and found no such entity, no such type, or no right to read it.
        (ErrorKind::Status, Some(400 | 403 | 404)) if mode == Mode::EntityApi && is_from_atlas(error) => {
            Ok(Health::Healthy)
        }
        (ErrorKind::Status, Some(400 | 403..=405 | 500 | 501)) if error.code() != Some(KAFKA_FAILED) => {
            Ok(Health::Unknown)
        }
        _ => Err(Failure::Outage(cause(error))),
    }
}

fn is_from_atlas(error: &Error) -> bool {
    error.code().is_some_and(|code| code.starts_with("ATLAS-"))
}

/// Whether a 403 comes from Atlas or Microsoft Purview itself, and not from a gateway.
fn is_denial(error: &Error) -> bool {
    is_from_atlas(error) || error.code() == Some("Unauthorized")
}

fn cause(error: &Error) -> OutageCause {
    let summary = match (error.kind(), error.status()) {
        (ErrorKind::Connection | ErrorKind::Timeout, _) => "Atlas does not answer",
        (ErrorKind::Login, _) => "Atlas refuses the login",
        (ErrorKind::Settings, _) => "the REST settings cannot be used",
        (_, Some(403)) => "Atlas denies this user",
        _ => "Atlas does not take events",
    };
    OutageCause { summary, detail: error.to_string() }
}
