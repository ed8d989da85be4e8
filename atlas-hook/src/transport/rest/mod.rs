//! Delivery over REST, with one request in flight at a time.

mod calls;
mod connection;
mod server_errors;
mod settings;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_spool::Span;
use calls::{Delivery, Health};
use connection::Connection;
use serde::Deserialize;
use server_errors::ServerErrors;
pub use settings::{Mode, RestSettings, client, client_for_reading, client_without_retries, has_login, is_purview};
use tokio::task::JoinHandle;

use super::interface::{Answers, Failure, Part, Transport};
use crate::queue::Route;
use crate::signal::Signal;

/// How often the credentials are read again in an outage.
const REREAD_EVERY: Duration = Duration::from_secs(3);
/// Nothing watches an idle connection, so it is closed here. Atlas would close it after 30 s.
const CLOSE_IDLE_AFTER: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

pub struct Rest {
    settings: RestSettings,
    signal: Arc<Signal>,
    /// Opened by the shipper's thread, since loading TLS takes a while.
    connection: Option<Connection>,
    last_used: Instant,
    topic: String,
    /// The shipper's limit on a part. It is lowered after a 413, so it limits a whole request too.
    part_bytes: usize,
    unsent: VecDeque<UnsentPart>,
    request: Option<Request>,
    probe: Option<JoinHandle<Result<(), atlas_client::Error>>>,
    retry_after: Option<RetryAfter>,
    server_errors: ServerErrors,
    /// Whether the last health probe succeeded.
    is_server_healthy: bool,
    /// The last probe's error, if that was no outage, but no sign of health either.
    pub probe_error: Option<String>,
    /// After a 500, so many parts go in a request each, to learn which one caused it.
    single_part_requests_left: u64,
    /// The event of the last part that was sent since a reset.
    last_sent: Option<Span>,
}

struct UnsentPart {
    span: Span,
    text: String,
}

/// A wait that the server has asked for with `Retry-After`.
struct RetryAfter {
    until: Instant,
    /// The failure that came with the header. It is reported again until the wait is over.
    failure: Failure,
}

struct Request {
    task: JoinHandle<Delivery>,
    first: Span,
    parts: u64,
}

impl Rest {
    pub fn new(settings: RestSettings, signal: Arc<Signal>) -> Self {
        Self {
            settings,
            signal,
            connection: None,
            last_used: Instant::now(),
            topic: String::new(),
            part_bytes: 0,
            unsent: VecDeque::new(),
            request: None,
            probe: None,
            retry_after: None,
            server_errors: ServerErrors::default(),
            is_server_healthy: false,
            probe_error: None,
            single_part_requests_left: 0,
            last_sent: None,
        }
    }

    fn start_request(&mut self) -> Option<Request> {
        let connection = self.connection.as_ref()?;
        let first = self.unsent.front()?.span;
        let count = self.parts_for_next_request();
        let continues_event = self.last_sent == Some(first);
        let client = if continues_event { connection.client.patient() } else { connection.client.clone() };
        self.last_sent = self.unsent.get(count - 1).map(|part| part.span);
        let parts = self.unsent.drain(..count).map(|part| part.text).collect();
        let call = calls::deliver(client, self.settings.mode, self.topic.clone(), parts);
        Some(Request { task: connection.spawn(call)?, first, parts: count as u64 })
    }

    /// How many of the unsent parts go in the next request. It is at least one.
    fn parts_for_next_request(&self) -> usize {
        if self.settings.mode == Mode::EntityApi || self.single_part_requests_left > 0 {
            return 1;
        }
        let max_bytes = self.settings.max_body_bytes.min(self.part_bytes);
        let mut bytes = 0;
        let mut count = 0;
        for part in &self.unsent {
            bytes += part.text.len();
            if bytes > max_bytes {
                break;
            }
            count += 1;
        }
        count.max(1)
    }

    fn finish_request(&mut self, request: &Request, delivery: Delivery) -> Result<Answers, Failure> {
        let error = match delivery {
            Delivery::Done | Delivery::Unchanged => {
                self.server_errors.forget_after_delivery(request.first);
                self.single_part_requests_left = self.single_part_requests_left.saturating_sub(1);
                let changed_nothing = matches!(delivery, Delivery::Unchanged);
                let route = if self.settings.mode == Mode::EntityApi { Route::EntityApi } else { Route::Notifications };
                return Ok(Answers {
                    acknowledged: vec![route; request.parts as usize],
                    changed_nothing,
                    failure: None,
                });
            }
            Delivery::Unreadable(error) => return Err(Failure::Refused(error.to_string())),
            Delivery::Failed(error) => error,
        };
        if let Some(failure) = calls::classify(self.settings.mode, &error) {
            self.note_failure(&error, &failure);
            return Err(failure);
        }
        self.single_part_requests_left = self.single_part_requests_left.max(request.parts);
        let was_server_healthy = std::mem::take(&mut self.is_server_healthy);
        Err(self.server_errors.count(request.first, &error, was_server_healthy, self.settings.least_failing_time))
    }

    /// Call for any failure but a 500.
    fn note_failure(&mut self, error: &atlas_client::Error, failure: &Failure) {
        self.server_errors.start_over();
        if matches!(failure, Failure::Outage(_))
            && let Some(wait) = error.retry_after()
        {
            let until = Instant::now() + wait.min(LONGEST_RETRY_AFTER);
            self.retry_after = Some(RetryAfter { until, failure: failure.clone() });
        }
    }

    /// Starts a probe, or goes on with the one that is under way. Says whether it has ended, so that events may be tried.
    fn drive_probe(&mut self) -> Result<bool, Failure> {
        let Some(connection) = &self.connection else { return Ok(false) };
        if self.probe.is_none() {
            let last_code = self.server_errors.code.clone();
            let call = calls::probe(connection.client.clone(), self.settings.mode, self.topic.clone(), last_code);
            self.probe = connection.spawn(call);
        }
        let Some(probe) = &mut self.probe else { return Ok(false) };
        let Some(ended) = connection.drive(probe) else { return Ok(false) };
        self.probe = None;
        self.is_server_healthy = false;
        self.probe_error = match ended? {
            Ok(()) => None,
            Err(error) => match calls::classify_probe(self.settings.mode, &error) {
                Ok(Health::Healthy) => None,
                Ok(Health::Unknown) => Some(error.to_string()),
                Err(failure) => {
                    self.note_failure(&error, &failure);
                    return Err(failure);
                }
            },
        };
        self.is_server_healthy = self.probe_error.is_none();
        Ok(true)
    }
}

impl Transport for Rest {
    fn connect(&mut self, topic: &str, max_bytes: usize, must_probe: bool) -> Result<bool, Failure> {
        if let Some(retry_after) = &self.retry_after
            && Instant::now() < retry_after.until
        {
            return Err(retry_after.failure.clone());
        }
        let starts_probe = must_probe && self.probe.is_none();
        if starts_probe && self.connection.as_ref().is_some_and(|open| open.opened.elapsed() > REREAD_EVERY) {
            // A new connection reads the credentials again.
            self.connection = None;
        }
        if self.connection.is_none() {
            self.connection = Some(Connection::open(&self.settings)?);
        }
        self.topic = topic.into();
        self.part_bytes = max_bytes;
        if must_probe { self.drive_probe() } else { Ok(true) }
    }

    fn may_pipeline(&self) -> bool {
        self.settings.mode == Mode::Notifications
    }

    fn send(&mut self, part: Part) {
        self.unsent.push_back(UnsentPart { span: part.span, text: String::from_utf8_lossy(&part.value).into() });
        self.signal.raise();
    }

    fn poll(&mut self) -> Answers {
        let Some(mut request) = self.request.take().or_else(|| self.start_request()) else { return Answers::default() };
        // Driving the request is the wait, so the shipper need not wait again.
        self.signal.raise();
        let Some(ended) = self.connection.as_ref().and_then(|connection| connection.drive(&mut request.task)) else {
            self.request = Some(request);
            return Answers::default();
        };
        self.last_used = Instant::now();
        let answers = ended.and_then(|delivery| self.finish_request(&request, delivery));
        answers.unwrap_or_else(|failure| Answers { failure: Some(failure), ..Answers::default() })
    }

    fn reset(&mut self) {
        self.last_sent = None;
        self.unsent.clear();
        if let Some(request) = self.request.take() {
            request.task.abort();
        }
        if let Some(probe) = self.probe.take() {
            probe.abort();
        }
    }

    fn stop_sending(&mut self) -> bool {
        self.unsent.clear();
        self.request.is_some()
    }

    fn release_idle_connections(&mut self) {
        if self.last_used.elapsed() > CLOSE_IDLE_AFTER {
            self.connection = None;
        }
    }

    fn saved_state(&self) -> serde_json::Value {
        serde_json::to_value(&self.server_errors).unwrap_or_default()
    }

    fn restore_state(&mut self, state: &serde_json::Value) {
        self.server_errors = ServerErrors::deserialize(state).unwrap_or_default();
    }
}
