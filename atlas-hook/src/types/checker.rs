//! Deciding on events with the types at hand, and reading them again when a decision needs that.
//!
//! Old types are good enough to pass an event, but not to fail one. So an event only fails against types that were read
//! after it was accepted, and a moment ago. Reading happens on a thread of its own, and a call here never blocks.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use atlas_model::internal::json::Parsed;
use atlas_model::internal::schema::{Fault, Passed, Schema};
use atlas_spool::{Clock, Queue, SystemClock};

use super::gate::{LoginGate, RETRY_AFTER_REFUSED_LOGIN_SECS};
use super::source::{ReadError, TypeSource, Types};
use crate::queue::CheckStatus;
use crate::signal::{Signal, Worker, lock};

const SECOND_NS: u64 = 1_000_000_000;
/// Older types are read again in the background, so that a type that was removed or made stricter is noticed.
const REFRESH_AFTER_NS: u64 = 600 * SECOND_NS;
/// Still older ones are waited for, since a short job may end before a reading in the background does.
const WAIT_AFTER_NS: u64 = 3600 * SECOND_NS;
/// Types may fail an event only for this long after they were received.
const FRESH_FOR: Duration = Duration::from_secs(2);
/// A stream of bad events costs Atlas no more than one reading of its types in this time.
const MIN_READ_GAP: Duration = Duration::from_secs(1);
/// How long delivery waits for types, before it goes on without them. It is well within the default time of a close.
const MAX_WAIT_SECS: u64 = 3;
const RETRY_SECS: u64 = 5;
const RETRY_AFTER_TIMEOUT_SECS: u64 = 60;
const MAX_WARNINGS: usize = 100;
/// The longest wait between two checks in `check_and_wait`. The end of a reading cuts it short.
const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With the text to send in its place, if it needs substitute types.
    Passed(Option<String>),
    /// With the reason.
    Failed(String),
    /// No types can be had, and `why_unchecked` tells why.
    Unchecked,
    /// Ask again soon.
    Wait,
}

pub struct TypeChecker {
    source: TypeSource,
    /// Where a copy of the types is kept. With none, the checker is not a shipper's, and waits for as long as a reading takes.
    queue: Option<Queue>,
    /// Raised when a reading ends.
    signal: Arc<Signal>,
    gate: Option<Arc<LoginGate>>,
    types: Option<Types>,
    /// When this process last received the types from their source.
    received: Option<Instant>,
    /// Names that were found to be no type since then.
    absent: HashSet<String>,
    /// Names of types that exist, though no reading of all types shows them.
    hidden: HashSet<String>,
    reading: Option<Reading>,
    status: CheckStatus,
    warned: HashSet<String>,
}

struct Reading {
    result: Arc<Mutex<Option<Result<Answer, ReadError>>>>,
    /// `None` until an event has to wait for this reading.
    wait: Option<Wait>,
}

#[derive(Clone, Copy)]
struct Wait {
    since: Instant,
    /// How long earlier shippers had waited by then.
    earlier_secs: u64,
}

/// What a reading asks the source.
struct Request {
    reads_all_types: bool,
    /// A type that an event names and the types lack. It may exist all the same, and be hidden.
    unknown_type: Option<String>,
}

struct Answer {
    types: Option<Types>,
    unknown_type: Option<UnknownType>,
}

/// What a name that the types lack has turned out to be.
enum UnknownType {
    Hidden(String),
    Absent(String),
}

impl Request {
    const ALL_TYPES: Self = Self { reads_all_types: true, unknown_type: None };

    /// This call blocks.
    fn answer(&self, source: &TypeSource, queue: Option<&Queue>) -> Result<Answer, ReadError> {
        let types = if self.reads_all_types { Some(source.read(queue)?) } else { None };
        let is_listed = |name: &str| types.as_ref().is_some_and(|types| types.schema.has(name));
        let unknown_type = match self.unknown_type.clone() {
            Some(name) if !is_listed(&name) => {
                let is_hidden = source.is_hidden(&name)?;
                Some(if is_hidden { UnknownType::Hidden(name) } else { UnknownType::Absent(name) })
            }
            _ => None,
        };
        Ok(Answer { types, unknown_type })
    }
}

impl TypeChecker {
    pub fn for_shipper(source: TypeSource, queue: &Queue, signal: Arc<Signal>, gate: Option<Arc<LoginGate>>) -> Self {
        Self { queue: Some(queue.clone()), signal, gate, ..Self::new(source) }
    }

    pub fn new(source: TypeSource) -> Self {
        Self {
            status: CheckStatus { source: source.to_string(), ..CheckStatus::default() },
            source,
            queue: None,
            signal: Arc::default(),
            gate: None,
            types: None,
            received: None,
            absent: HashSet::new(),
            hidden: HashSet::new(),
            reading: None,
            warned: HashSet::new(),
        }
    }

    pub fn status(&mut self) -> &CheckStatus {
        self.take_answer();
        &self.status
    }

    /// Takes over what the last shipper learnt of the same source, so that short jobs do not each wait, or each try a
    /// login that was refused.
    pub fn resume(&mut self, last: &CheckStatus) {
        let is_due_within_limit = last.retry_ns <= SystemClock.now_ns() + RETRY_AFTER_REFUSED_LOGIN_SECS * SECOND_NS;
        if last.source == self.status.source && is_due_within_limit && self.reading.is_none() {
            self.status = last.clone();
        }
    }

    /// The types that the last event passed.
    pub fn schema(&self) -> Option<&Schema> {
        Some(&self.types.as_ref()?.schema)
    }

    pub fn why_unchecked(&self) -> String {
        self.status.failure.clone().unwrap_or_default()
    }

    /// The same as [`check`](Self::check), but it waits instead of returning [`Verdict::Wait`].
    pub fn check_and_wait(&mut self, json: &Parsed<'_>, accepted_ns: u64) -> Verdict {
        loop {
            let verdict = self.check(json, accepted_ns);
            if verdict != Verdict::Wait {
                return verdict;
            }
            self.signal.wait(POLL_EVERY);
        }
    }

    pub fn check(&mut self, json: &Parsed<'_>, accepted_ns: u64) -> Verdict {
        self.take_answer();
        if self.types.is_none() && self.reading.is_none() {
            self.types = self.queue.as_ref().and_then(|queue| self.source.read_copy(queue));
        }
        let Some(types) = &self.types else { return self.wait_for_reading(Request::ALL_TYPES) };
        let asked_ns = types.asked_ns;
        match types.schema.check(json) {
            Ok(passed) => self.judge_pass(passed, accepted_ns.saturating_sub(asked_ns)),
            Err(fault) => self.judge_fault(fault, self.are_fresh(asked_ns, accepted_ns)),
        }
    }

    /// `age_ns` is how old the types were when the event was accepted.
    fn judge_pass(&mut self, passed: Passed, age_ns: u64) -> Verdict {
        let is_stale_copy = age_ns > WAIT_AFTER_NS && self.received.is_none();
        if is_stale_copy {
            let verdict = self.wait_for_reading(Request::ALL_TYPES);
            if verdict == Verdict::Wait {
                return verdict;
            }
        }
        if age_ns > REFRESH_AFTER_NS && SystemClock.now_ns().abs_diff(self.status.tried_ns) > REFRESH_AFTER_NS {
            self.start_reading(Request::ALL_TYPES);
        }
        for warning in passed.ignored_attributes {
            self.warn_once(warning);
        }
        Verdict::Passed(passed.rewritten)
    }

    /// Whether the types, which were asked for at `asked_ns`, may fail an event.
    fn are_fresh(&self, asked_ns: u64, accepted_ns: u64) -> bool {
        // A time in the future is from before the clock stepped back.
        let are_newer_than_event = asked_ns >= accepted_ns || accepted_ns > SystemClock.now_ns();
        are_newer_than_event && self.received.is_some_and(|received| received.elapsed() < FRESH_FOR)
    }

    fn judge_fault(&mut self, fault: Fault, are_types_fresh: bool) -> Verdict {
        let Fault { error, unknown_type } = fault;
        if !are_types_fresh {
            return self.wait_for_reading(Request { reads_all_types: true, unknown_type });
        }
        let Some(name) = unknown_type else { return Verdict::Failed(error.to_string()) };
        if !self.absent.contains(&name) {
            return self.wait_for_reading(Request { reads_all_types: false, unknown_type: Some(name) });
        }
        let advice = self.source.advice_on_unknown_type().unwrap_or_default();
        Verdict::Failed(format!("{error}{advice}"))
    }

    fn wait_for_reading(&mut self, request: Request) -> Verdict {
        let is_too_soon =
            self.is_for_shipper() && self.received.is_some_and(|received| received.elapsed() < MIN_READ_GAP);
        if request.reads_all_types && is_too_soon && self.status.failure.is_none() {
            return Verdict::Wait;
        }
        self.start_reading(request);
        if !self.is_due() {
            return Verdict::Unchecked;
        }
        let has_time_limit = self.is_for_shipper();
        let Some(reading) = &mut self.reading else { return Verdict::Unchecked };
        let wait = *reading.wait.get_or_insert(Wait { since: Instant::now(), earlier_secs: self.status.waited_secs });
        self.status.waited_secs = wait.earlier_secs + wait.since.elapsed().as_secs();
        if !has_time_limit || self.status.waited_secs < MAX_WAIT_SECS {
            return Verdict::Wait;
        }
        reading.wait = None;
        let error = self.source.error(format!("no answer in {MAX_WAIT_SECS} s"));
        self.fail(error.why, RETRY_AFTER_TIMEOUT_SECS);
        Verdict::Unchecked
    }

    fn is_for_shipper(&self) -> bool {
        self.queue.is_some()
    }

    /// Whether the wait after the last failure is over.
    fn is_due(&self) -> bool {
        SystemClock.now_ns() >= self.status.retry_ns
    }

    /// Does nothing if a reading is under way, or if the last one failed a short time ago.
    fn start_reading(&mut self, request: Request) {
        if self.reading.is_some() || !self.is_due() {
            return;
        }
        let reading = Reading { result: Arc::default(), wait: None };
        let result = reading.result.clone();
        let source = self.source.clone();
        let queue = self.queue.clone();
        let signal = self.signal.clone();
        let gate = self.gate.clone();
        let spawned = Worker::spawn("atlas-types", self.signal.clone(), move || {
            let read = || request.answer(&source, queue.as_ref());
            let answer = match &gate {
                Some(gate) => gate.pass(read),
                None => read(),
            };
            *lock(&result) = Some(answer);
            signal.raise();
        });
        match spawned {
            Ok(_) => {
                self.reading = Some(reading);
                self.status.tried_ns = SystemClock.now_ns();
            }
            Err(error) => self.fail(self.source.error(error).why, RETRY_SECS),
        }
    }

    /// Takes in the result of the reading, if that has ended.
    fn take_answer(&mut self) {
        let Some(reading) = &self.reading else { return };
        let Some(result) = lock(&reading.result).take() else { return };
        self.reading = None;
        match result {
            Ok(answer) => self.use_answer(answer),
            Err(error) if error.is_login_refused => self.fail(error.why, RETRY_AFTER_REFUSED_LOGIN_SECS),
            Err(error) => self.fail(error.why, RETRY_SECS),
        }
    }

    fn use_answer(&mut self, answer: Answer) {
        if self.status.failure.is_some() && self.is_for_shipper() {
            tracing::info!("events are checked against the types {} again", self.source);
        }
        self.status =
            CheckStatus { source: self.source.to_string(), tried_ns: self.status.tried_ns, ..CheckStatus::default() };
        if let Some(mut types) = answer.types {
            for name in &self.hidden {
                types.schema.add_hidden(name);
            }
            self.types = Some(types);
            self.received = Some(Instant::now());
            self.absent.clear();
        }
        match answer.unknown_type {
            Some(UnknownType::Hidden(name)) => {
                if let Some(types) = &mut self.types {
                    types.schema.add_hidden(&name);
                    self.hidden.insert(name);
                }
            }
            Some(UnknownType::Absent(name)) => {
                self.absent.insert(name);
            }
            None => {}
        }
    }

    fn fail(&mut self, why: String, retry_secs: u64) {
        if self.status.failure.is_none() && self.is_for_shipper() {
            tracing::warn!("events are sent unchecked: {why}");
        }
        self.status.failure = Some(why);
        self.status.waited_secs = 0;
        self.status.retry_ns = self.status.retry_ns.max(SystemClock.now_ns() + retry_secs * SECOND_NS);
    }

    fn warn_once(&mut self, warning: String) {
        if self.warned.len() < MAX_WARNINGS && !self.warned.contains(&warning) {
            tracing::warn!("{warning}");
            self.warned.insert(warning);
        }
    }
}
