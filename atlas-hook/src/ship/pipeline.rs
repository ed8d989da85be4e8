//! From the spool to the transport and back, through the stages in their order. It never waits, but says what to wait for.
//!
//! To *confirm* an entry is to move the position past it, which has nothing to do with `atlas-hook confirm`. A *part*
//! is one piece of a message, as the transport takes it. A *run* is a row of events that compaction merges. A *probe*
//! asks the destination afresh whether it is back. A *trial* skips events that got a 403: see the module `denials`.

use std::sync::Arc;

use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Footprint;
use atlas_spool::{Consumer, Entry, Outcome, Queue, Record};

use super::check::check;
use super::compact::{Compaction, Run};
use super::outbox::Outbox;
use super::position::{Position, SentEvent, Settled};
use super::questions::Decision;
use super::read_ahead::{ReadAhead, event_in};
use super::recovery::{Failures, InFlight, Recovery};
use super::sender::Sender;
use super::step::{Next, Stop};
use crate::queue::{Route, SYNC_SOURCE, StoredEvent};
use crate::transport::{Failure, OutageCause};

pub struct Pipeline<'a> {
    pub position: Position,
    pub sender: &'a mut Sender,
    pub compaction: Compaction,
    /// The topic of the event being sent.
    pub topic: String,
    /// Whether the queue is left unread until a probe succeeds. Reading a large one would cost a short job too much.
    pub probes_before_reading: bool,
    read_ahead: ReadAhead,
    outbox: Outbox,
    failures: Failures,
}

impl<'a> Pipeline<'a> {
    pub fn new(consumer: Consumer, queue: &Queue, sender: &'a mut Sender) -> Self {
        Self {
            position: Position::new(consumer, queue),
            sender,
            compaction: Compaction::new(),
            topic: String::new(),
            probes_before_reading: false,
            read_ahead: ReadAhead::new(queue),
            outbox: Outbox::new(),
            failures: Failures::default(),
        }
    }

    pub fn has_unacknowledged(&self) -> bool {
        !self.outbox.window.is_empty()
    }

    /// Takes in the answers, and sends what it can. After a failure it starts again from the first unconfirmed event.
    pub fn step(&mut self) -> Result<Next, OutageCause> {
        let stepped = self.take_answers().and_then(|()| self.send_some());
        let failure = match stepped {
            Ok(next) => return Ok(next),
            Err(failure) => failure,
        };
        if let Err(cause) = self.recover(failure) {
            self.sender.outage.on_failure(&cause);
            return Err(cause);
        }
        Ok(Next::Continue)
    }

    fn send_some(&mut self) -> Result<Next, Failure> {
        if self.probes_before_reading {
            let topic = self.topic.clone();
            return match self.connect(&topic) {
                Err(Stop::Failed(failure)) => Err(failure),
                _ => Ok(Next::Continue),
            };
        }
        if self.read_ahead.entries().is_empty() && !self.outbox.is_sending() {
            self.sender.look_ups.forget();
            self.read_ahead.read_more(&mut self.position.consumer)?;
            if self.read_ahead.entries().is_empty() {
                return self.on_empty_queue();
            }
            self.read_ahead.read_redirects()?;
        }
        while self.outbox.has_room(&*self.sender.transport) {
            if self.outbox.is_sending() {
                self.outbox.send_next_part(&mut *self.sender.transport);
                continue;
            }
            let Some(entry) = self.read_ahead.entries().front().cloned() else { return Ok(Next::Continue) };
            if let Some(next) = self.start_entry(entry)? {
                return Ok(next);
            }
            self.confirm_unsent()?;
        }
        Ok(Next::AwaitAcknowledgements)
    }

    fn on_empty_queue(&self) -> Result<Next, Failure> {
        if self.has_unacknowledged() {
            return Ok(Next::AwaitAcknowledgements);
        }
        match self.sender.denials.cause() {
            // A trial has run out of events, and none has shown that the login can write.
            Some(cause) => Err(Failure::Outage(cause.clone())),
            None if self.position.consumer.needs_clean_up() => Ok(Next::CleanUp),
            None => Ok(Next::AwaitEvents),
        }
    }

    /// Moves the first entry from the read-ahead to the outbox, or says what it has to wait for.
    fn start_entry(&mut self, entry: Entry) -> Result<Option<Next>, Failure> {
        let unsent = match entry {
            Entry::Dropped(span) => Settled::Skipped(span, Outcome::Dropped),
            Entry::Damaged(damage) => Settled::Skipped(damage.span, Outcome::Damaged),
            // The last trial has sent this event already, ahead of its turn.
            Entry::Record(record) if self.sender.denials.take_if_applied(record.span()) => {
                Settled::Delivered(SentEvent::of(&record))
            }
            Entry::Record(record) => match self.start_event(&record) {
                Ok(()) => return Ok(None),
                Err(Stop::Wait(next)) => return Ok(Some(next)),
                Err(Stop::Failed(failure)) => return Err(failure),
                Err(Stop::DeadLetter(reason)) => Settled::Dead { record, reason },
                Err(Stop::Expired) => {
                    tracing::info!("an event of a sync that has ended is dropped; the next sync compares afresh");
                    Settled::Skipped(record.span(), Outcome::Dropped)
                }
            },
        };
        self.outbox.window.push_unsent(unsent);
        self.read_ahead.remove_first(1);
        Ok(None)
    }

    /// The chain of stages. The event is parsed once, unless a stage replaces it.
    fn start_event(&mut self, record: &Record) -> Result<(), Stop> {
        let redirects = self.read_ahead.redirects();
        let mut event = event_in(record, &redirects, &self.sender.settings)?;
        // An event of a sync is sent only while that sync still runs.
        self.read_ahead.require_lease(record, &event)?;
        let as_stored = Parsed::new(event.json);
        self.fence_if_needed(&as_stored, event.topic)?;
        self.connect(event.topic)?;
        if self.sender.outage.is_backlog(record.time_ns) {
            event.spooled = true;
            self.pause_if_needed(record, &event)?;
        }
        let replacement = self.look_up(record, &event)?;
        let replacement = replacement.as_deref().map(Parsed::new);
        let json = replacement.as_ref().unwrap_or(&as_stored);
        // The check comes after the probe, so that a type that is made during an outage is in time for the backlog.
        let passed = check(self.sender.checker.as_mut(), json, record.time_ns)?;
        let conflicts_with_all = *self.read_ahead.first_footprint(&as_stored) == Footprint::Alone;
        // Merging needs the server's own types.
        if passed.had_types
            && !conflicts_with_all
            && let Some(run) = self.gather_run(record, &event)?
        {
            return self.start_run(run, record, &event);
        }
        let json = passed.rewritten.as_ref().map_or(json.bytes(), String::as_bytes);
        let parts = self.sender.encode(record, &StoredEvent { json, ..event })?;
        self.note_sent(record);
        self.outbox.start_event(record, self.read_ahead.first_footprint(&as_stored), parts);
        self.read_ahead.remove_first(1);
        Ok(())
    }

    /// A fence is needed before an event that may conflict with an earlier one, or that goes to another topic.
    fn fence_if_needed(&mut self, json: &Parsed<'_>, topic: &str) -> Result<(), Stop> {
        let footprint = self.read_ahead.first_footprint(json);
        if self.outbox.window.needs_fence_before(footprint) || topic != self.topic {
            self.fence()?;
        }
        Ok(())
    }

    /// Waits for every acknowledgement, and then syncs the position.
    fn fence(&mut self) -> Result<(), Stop> {
        if self.has_unacknowledged() {
            return Err(Stop::Wait(Next::AwaitAcknowledgements));
        }
        self.position.save()?;
        self.outbox.window.pass_fence();
        Ok(())
    }

    /// Gets the transport ready for `topic`. After an outage, this is the probe.
    fn connect(&mut self, topic: &str) -> Result<(), Stop> {
        if self.has_unacknowledged() {
            return Ok(());
        }
        let has_restored_size = self.sender.part_size.restore_if_due();
        if has_restored_size || topic != self.topic {
            self.topic = topic.into();
            self.outbox.send_singly(1);
        }
        let must_probe = self.sender.outage.needs_probe();
        let max_bytes = self.sender.part_size.max_bytes(topic);
        let is_ready = self.sender.transport.connect(topic, max_bytes, must_probe)?;
        if !is_ready {
            return Err(Stop::Wait(Next::Continue));
        }
        if must_probe {
            self.sender.outage.on_probe_success();
            self.probes_before_reading = false;
            self.reread_from_position();
            return Err(Stop::Wait(Next::Continue));
        }
        Ok(())
    }

    /// Lineage waits after an outage, so that the metastore's events, from another host, get to Atlas first.
    /// Any event whose source is not the metastore counts as lineage here.
    fn pause_if_needed(&mut self, record: &Record, event: &StoredEvent<'_>) -> Result<(), Stop> {
        let pause_secs = event.pause_secs.max(self.sender.settings.pause_secs);
        if pause_secs == 0 || event.source == self.sender.settings.metastore_source {
            return Ok(());
        }
        let Some(left) = self.sender.outage.start_or_continue_pause(record.time_ns, pause_secs) else { return Ok(()) };
        if self.has_unacknowledged() {
            return Err(Stop::Wait(Next::AwaitAcknowledgements));
        }
        self.reread_from_position();
        Err(Stop::Wait(Next::Pause(left)))
    }

    /// Holds the event against the catalog. Returns the JSON to send in its place, or `None` to send it as it is.
    fn look_up(&mut self, record: &Record, event: &StoredEvent<'_>) -> Result<Option<Arc<str>>, Stop> {
        if self.sender.look_ups.may_lack_rest_of_rename(self.read_ahead.entries()) {
            self.read_ahead.read_more(&mut self.position.consumer)?;
        }
        match self.sender.look_ups.decide(record, event.json, self.read_ahead.entries(), event.topic) {
            None => Err(Stop::Wait(Next::AwaitCatalog)),
            Some(Decision::Send) => Ok(None),
            Some(Decision::Replace(json)) => Ok(Some(json)),
            Some(Decision::DeadLetter(reason)) => Err(Stop::DeadLetter(reason)),
        }
    }

    /// The run that starts with this event, if that saves messages.
    fn gather_run(&mut self, record: &Record, event: &StoredEvent<'_>) -> Result<Option<Run>, Stop> {
        // A sync has merged its events already, and each needs its lease checked.
        let is_wanted = self.sender.settings.compacts
            && event.source != SYNC_SOURCE
            && self.compaction.may_start_with(record)
            && self.sender.denials.cause().is_none();
        if !is_wanted {
            return Ok(None);
        }
        if self.has_unacknowledged() {
            // A run needs a fence first. An event that cannot be merged anyway goes on without that wait.
            if self.can_merge_with_next(event)? {
                return Err(Stop::Wait(Next::AwaitAcknowledgements));
            }
            return Ok(None);
        }
        let max_events = self.compaction.run_length.limit().unwrap_or(usize::MAX);
        let run = Run::gather(event, max_events, &mut self.read_ahead, &mut self.position.consumer, self.sender)?;
        if run.saved_messages() == 0 {
            self.compaction.pass_over(&run);
            return Ok(None);
        }
        Ok(Some(run))
    }

    fn can_merge_with_next(&mut self, event: &StoredEvent<'_>) -> Result<bool, Stop> {
        if self.read_ahead.entries().len() == 1 {
            return Ok(false);
        }
        let pair = Run::gather(event, 2, &mut self.read_ahead, &mut self.position.consumer, self.sender)?;
        Ok(pair.records.len() == 2)
    }

    fn start_run(&mut self, run: Run, first: &Record, event: &StoredEvent<'_>) -> Result<(), Stop> {
        self.fence()?;
        for record in &run.records {
            self.note_sent(record);
        }
        self.read_ahead.remove_first(run.records.len());
        let encoded = self.compaction.start(run, event, self.sender)?;
        self.outbox.start_run(first.span(), encoded.messages, encoded.settles);
        self.read_ahead.read_redirects()?;
        Ok(())
    }

    fn note_sent(&mut self, record: &Record) {
        let Some(event) = StoredEvent::read(record) else { return };
        self.position.tags.expect(record, event.json);
        self.sender.look_ups.note_sent(event.json);
    }

    /// Confirms what is acknowledged.
    pub fn take_answers(&mut self) -> Result<(), Failure> {
        let answers = self.sender.transport.poll();
        if !answers.acknowledged.is_empty() {
            self.failures.on_acknowledgement();
            self.compaction.on_acknowledged(answers.acknowledged.len());
            self.outbox.on_acknowledged(answers.acknowledged.len());
            let event = self.outbox.only_event().map(Record::span);
            if answers.changed_nothing {
                self.sender.denials.on_unchanged(event);
            } else {
                let ends_trial = self.sender.denials.on_write(event);
                if ends_trial {
                    self.rewind();
                    return Ok(());
                }
            }
            self.end_outage();
        }
        self.confirm(&answers.acknowledged)?;
        match answers.failure {
            Some(failure) => Err(failure),
            None => Ok(()),
        }
    }

    /// Call after an acknowledgement. The outage goes on while it is unknown whether the login can write anything.
    fn end_outage(&mut self) {
        if self.sender.denials.cause().is_some() {
            return;
        }
        let was_logged = self.sender.outage.on_acknowledgement();
        if was_logged {
            tracing::info!("delivering again to {}", self.sender.destination);
        }
    }

    /// Moves past the entries at the front of the window that need no sending, such as dead letters.
    fn confirm_unsent(&mut self) -> Result<(), atlas_spool::Error> {
        self.confirm(&[])
    }

    /// Moves past the parts that were acknowledged: `routes` says for each, in order, which way it went. It also moves
    /// past the entries among and behind those parts that need no sending.
    fn confirm(&mut self, routes: &[Route]) -> Result<(), atlas_spool::Error> {
        self.position.note_time_and_topic(&self.topic);
        self.outbox.window.acknowledge(routes, |settled, route| {
            // During a trial the position stays, since the skipped events get a second try.
            let is_in_trial = self.sender.denials.cause().is_some();
            if !is_in_trial {
                self.position.confirm(settled, route);
                self.compaction.run_length.lengthen();
            }
        });
        if self.outbox.is_done() {
            self.outbox.on_done();
            self.compaction.on_done();
        }
        self.position.save_if_letters_pile_up()
    }

    /// Acts on a failure. An error is an outage.
    fn recover(&mut self, failure: Failure) -> Result<(), OutageCause> {
        let in_flight = match self.outbox.only_event() {
            Some(_) => InFlight::OneEvent,
            None if self.compaction.has_run_in_flight() => InFlight::MergedRun,
            None => InFlight::Other,
        };
        match self.failures.decide(failure, in_flight, self.sender, &self.topic) {
            Recovery::SendAgain => {}
            Recovery::SendSingly => self.outbox.send_singly(self.outbox.window.len()),
            Recovery::SendUnmerged => self.compaction.on_refusal(),
            Recovery::DeadLetter(reason) => {
                self.sender.transport.reset();
                self.outbox.make_dead_letter(reason);
                self.confirm_unsent()?;
                return Ok(());
            }
            Recovery::Outage(cause) => {
                self.rewind();
                return Err(cause);
            }
        }
        self.rewind();
        Ok(())
    }

    /// Abandons what is in flight, and goes back to the first unconfirmed event.
    pub fn rewind(&mut self) {
        self.compaction.on_rewind();
        self.sender.transport.reset();
        self.reread_from_position();
        self.outbox.abandon();
    }

    /// Goes back to the first unconfirmed event, and so sees what an operator has dropped or redirected since it was read.
    /// Call only with nothing in flight.
    fn reread_from_position(&mut self) {
        self.position.consumer.rewind();
        self.sender.denials.on_rewind();
        self.sender.look_ups.forget();
        self.read_ahead.clear();
    }
}
