//! From the spool to the transport and back: read, wrap, send, confirm. It never waits, but says what to wait for.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use atlas_model::envelope::{Encoder, Records};
use atlas_model::plan::Footprint;
use atlas_spool::{Clock, Consumer, Entry, Outcome, Queue, Record, SystemClock};

use super::outage::OutageTracker;
use super::part_size::PartSize;
use super::window::Window;
use crate::queue::{DeadLetter, StoredEvent};
use crate::settings::ShipSettings;
use crate::transport::{Cause, Failure, Part, Transport};

/// How much is read at once, and so how much is sent between two looks at the acknowledgements.
const READ_BYTES: usize = 256 << 10;
/// A client that fails more often than this in a row is an outage.
const MAX_CLIENT_RESTARTS: u32 = 2;

/// What the pipeline needs before it can go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Nothing: there is more to do at once.
    Work,
    /// Answers for the parts in flight.
    Acknowledgements,
    /// New events: all that the spool had is delivered.
    Events,
    /// The rest of the pause after an outage.
    Pause(Duration),
}

/// The connection to the destination, and what is known of it. It outlasts a session.
pub struct Sender {
    pub transport: Box<dyn Transport>,
    pub outage: OutageTracker,
    /// The destination, in words.
    pub destination: String,
    pub settings: ShipSettings,
    part_size: PartSize,
}

pub struct Pipeline<'a> {
    pub consumer: Consumer,
    pub sender: &'a mut Sender,
    dead_letters: Queue,
    read_ahead: VecDeque<Entry>,
    /// The footprint of the first of `read_ahead`, kept while that waits for a fence.
    footprint: Option<Footprint>,
    /// The event whose parts are being sent, and the parts that are left.
    sending: Option<(Record, Records)>,
    /// The event in flight, if it is the only one. A refusal can then only be meant for it.
    only_in_flight: Option<Record>,
    topic: String,
    window: Window,
    /// How many more parts are sent one at a time. The first after a reset always is: only then does a broker know the
    /// producer, and refuse what follows a refused record.
    parts_to_send_singly: usize,
    client_restarts: u32,
}

impl Sender {
    pub fn new(transport: Box<dyn Transport>, destination: String, settings: ShipSettings) -> Self {
        let outage = OutageTracker::new(Arc::new(SystemClock));
        Self { transport, outage, destination, part_size: PartSize::new(settings.max_message_bytes), settings }
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(consumer: Consumer, queue: &Queue, sender: &'a mut Sender) -> Self {
        Self {
            consumer,
            sender,
            dead_letters: queue.dead_letters(),
            read_ahead: VecDeque::new(),
            footprint: None,
            sending: None,
            only_in_flight: None,
            topic: String::new(),
            window: Window::default(),
            parts_to_send_singly: 1,
            client_restarts: 0,
        }
    }

    pub fn has_unacknowledged(&self) -> bool {
        !self.window.is_empty()
    }

    /// Takes in the answers, and sends what it can. After a failure it starts again from the first unconfirmed event.
    pub fn step(&mut self) -> Result<Next, Cause> {
        let stepped = self.take_answers().and_then(|()| self.send_some());
        let stepped = stepped.or_else(|failure| self.recover(failure).map(|()| Next::Work));
        match &stepped {
            Ok(Next::Events) => drop(self.sender.outage.on_success()),
            Ok(_) => {}
            Err(cause) => self.sender.outage.on_failure(cause),
        }
        stepped
    }

    /// Confirms what is acknowledged.
    pub fn take_answers(&mut self) -> Result<(), Failure> {
        let answers = self.sender.transport.poll();
        self.window.acknowledge(answers.acknowledged, |span, outcome| self.consumer.confirm(span, outcome));
        if answers.acknowledged > 0 {
            if self.sender.outage.on_success() {
                tracing::info!("delivering again to {}", self.sender.destination);
            }
            self.client_restarts = 0;
            self.parts_to_send_singly = self.parts_to_send_singly.saturating_sub(answers.acknowledged as usize);
        }
        answers.failure.map_or(Ok(()), Err)
    }

    /// Abandons what is in flight, and goes back to the first unconfirmed event.
    pub fn rewind(&mut self) {
        self.sender.transport.reset();
        self.discard_read_ahead();
        self.window.abandon();
        self.sending = None;
        self.only_in_flight = None;
        self.send_next_part_singly();
    }

    /// Discards the read-ahead, so that events dropped during a long wait are not sent. Call only with nothing in flight.
    fn discard_read_ahead(&mut self) {
        self.consumer.rewind();
        self.read_ahead.clear();
        self.footprint = None;
    }

    fn send_next_part_singly(&mut self) {
        self.parts_to_send_singly = self.parts_to_send_singly.max(1);
    }

    fn send_some(&mut self) -> Result<Next, Failure> {
        if self.read_ahead.is_empty() && self.sending.is_none() {
            self.read_ahead = self.consumer.read(READ_BYTES)?.into();
            if self.read_ahead.is_empty() {
                return Ok(if self.window.is_empty() { Next::Events } else { Next::Acknowledgements });
            }
        }
        loop {
            let is_one_at_a_time = self.parts_to_send_singly > 0 || !self.sender.transport.may_pipeline();
            if self.window.is_full() || (is_one_at_a_time && !self.window.is_empty()) {
                return Ok(Next::Acknowledgements);
            }
            if self.send_next_part() {
                continue;
            }
            match self.read_ahead.front().cloned() {
                None => return Ok(Next::Work),
                Some(Entry::Dropped(span)) => self.window.push(0, Some((span, Outcome::Dropped))),
                Some(Entry::Damaged(damage)) => self.window.push(0, Some((damage.span, Outcome::Damaged))),
                Some(Entry::Record(record)) => {
                    if let Break(next) = self.start_event(record)? {
                        return Ok(next);
                    }
                }
            }
            self.read_ahead.pop_front();
            self.footprint = None;
            self.window.acknowledge(0, |span, outcome| self.consumer.confirm(span, outcome));
        }
    }

    /// Says whether there was one.
    fn send_next_part(&mut self) -> bool {
        let Some((record, parts)) = &mut self.sending else { return false };
        let part = Part { span: record.span(), value: parts.next().unwrap_or_default() };
        let was_last = self.sending.take_if(|(_, parts)| parts.len() == 0).is_some();
        self.window.push(part.value.len(), was_last.then_some((part.span, Outcome::Delivered)));
        self.sender.transport.send(part);
        true
    }

    /// Makes `record` the event being sent, or breaks with what it has to wait for.
    fn start_event(&mut self, record: Record) -> Result<ControlFlow<Next>, Failure> {
        let event = StoredEvent::read(&record);
        if let Break(next) = self.fence_if_needed(event.as_ref())? {
            return Ok(Break(next));
        }
        let Some(mut event) = event else {
            return self.dead_letter(&record, "the record holds no event").map(Continue).map_err(Failure::Outage);
        };
        if let Break(next) = self.connect(event.topic)? {
            return Ok(Break(next));
        }
        if self.sender.outage.is_backlog(record.time_ns) {
            event.spooled = true;
            if let Break(next) = self.pause_if_needed(&record, &event) {
                return Ok(Break(next));
            }
        }
        let parts = self.encode(&record, &event)?;
        self.window.admit(&self.footprint.take().unwrap_or(Footprint::Alone));
        self.only_in_flight = self.window.is_empty().then(|| record.clone());
        self.sending = Some((record, parts));
        Ok(Continue(()))
    }

    /// A fence waits for every acknowledgement, and then syncs the position. A change of topic needs one too.
    fn fence_if_needed(&mut self, event: Option<&StoredEvent<'_>>) -> Result<ControlFlow<Next>, Failure> {
        let footprint =
            self.footprint.get_or_insert_with(|| event.map_or(Footprint::Alone, |it| Footprint::of(it.json)));
        if self.window.needs_fence_before(footprint) || event.is_none_or(|event| event.topic != self.topic) {
            if !self.window.is_empty() {
                return Ok(Break(Next::Acknowledgements));
            }
            self.consumer.save()?;
            self.window.pass_fence();
        }
        Ok(Continue(()))
    }

    /// Gets the transport ready for `topic`. After an outage, this is the probe.
    fn connect(&mut self, topic: &str) -> Result<ControlFlow<Next>, Failure> {
        if !self.window.is_empty() {
            return Ok(Continue(()));
        }
        if self.sender.part_size.restore_if_due() || topic != self.topic {
            self.topic = topic.into();
            self.send_next_part_singly();
        }
        let must_probe = self.sender.outage.needs_probe();
        if !self.sender.transport.connect(topic, self.sender.part_size.max_bytes(topic), must_probe)? {
            return Ok(Break(Next::Work));
        }
        if must_probe {
            self.sender.outage.on_probe_success();
            self.discard_read_ahead();
            return Ok(Break(Next::Work));
        }
        Ok(Continue(()))
    }

    /// Lineage waits after an outage, so that the metastore's events, from another host, get to Atlas first.
    fn pause_if_needed(&mut self, record: &Record, event: &StoredEvent<'_>) -> ControlFlow<Next> {
        let pause_secs = event.pause_secs.max(self.sender.settings.pause_secs);
        if pause_secs == 0 || event.source == self.sender.settings.metastore_source {
            return Continue(());
        }
        match self.sender.outage.pause_left(record.time_ns, pause_secs) {
            None => Continue(()),
            Some(_) if !self.window.is_empty() => Break(Next::Acknowledgements),
            Some(left) => {
                self.discard_read_ahead();
                Break(Next::Pause(left))
            }
        }
    }

    fn encode(&self, record: &Record, event: &StoredEvent<'_>) -> Result<Records, Failure> {
        // New at each try, so that a late part of an abandoned try cannot mix with these.
        let message_id = || format!("{}_{}_{}", record.writer, record.sequence, SystemClock.now_ns());
        let encoder =
            Encoder::new(self.sender.part_size.max_bytes(&self.topic), self.sender.settings.compresses_messages);
        encoder.encode(event.json, &event.stamp(), message_id).map_err(|error| Failure::Client(error.to_string()))
    }

    /// Rewinds, and acts on the failure. An error is an outage.
    fn recover(&mut self, failure: Failure) -> Result<(), Cause> {
        let (only_in_flight, parts_in_flight) = (self.only_in_flight.take(), self.window.len());
        self.rewind();
        match (failure, only_in_flight) {
            (Failure::Outage(cause), _) => return Err(cause),
            (Failure::TooLarge(why), _) if self.sender.part_size.can_halve(&self.topic) => {
                self.sender.part_size.halve(&self.topic, &why);
            }
            (Failure::TooLarge(why) | Failure::Refused(why), Some(record)) => {
                self.dead_letter(&record, &why)?;
                // The position has moved since the rewind.
                self.discard_read_ahead();
            }
            // Send them one at a time, to learn which one was refused.
            (Failure::TooLarge(_) | Failure::Refused(_), None) => self.parts_to_send_singly = parts_in_flight.max(1),
            (Failure::Client(detail), _) => {
                self.client_restarts += 1;
                if self.client_restarts > MAX_CLIENT_RESTARTS {
                    return Err(Cause { summary: "the client keeps failing", detail });
                }
                tracing::debug!("starting a new client: {detail}");
            }
        }
        Ok(())
    }

    /// Syncs a record to the dead letters, and only then moves past it.
    fn dead_letter(&mut self, record: &Record, reason: &str) -> Result<(), Cause> {
        let unreadable = StoredEvent { topic: &self.topic, json: &record.payload, ..StoredEvent::default() };
        let event = StoredEvent { is_copy: true, ..StoredEvent::read(record).unwrap_or(unreadable) };
        self.dead_letters.writer()?.append(DeadLetter { reason, writer: record.writer.into(), event }.to_batch())?;
        tracing::error!(
            "an event was refused for good, and is kept in {}: {reason}",
            self.dead_letters.dir().display()
        );
        self.consumer.confirm(record.span(), Outcome::Dead);
        Ok(self.consumer.save()?)
    }
}
