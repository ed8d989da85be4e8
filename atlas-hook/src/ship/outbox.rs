//! The last stage: handing parts to the transport, no faster than the window allows.

use std::collections::VecDeque;

use atlas_model::envelope::Records;
use atlas_model::internal::plan::Footprint;
use atlas_spool::{Record, Span};

use super::position::{SentEvent, Settled};
use super::window::Window;
use crate::transport::{Part, Transport};

pub struct Outbox {
    pub window: Window,
    sending: Option<Sending>,
    /// The event in flight, if it is the only one. A refusal can then only be meant for it.
    only_event: Option<Record>,
    /// How many more parts are sent one at a time. The first after a reset always is: only then does a broker know the
    /// producer, and refuse what follows a refused record.
    parts_to_send_singly: usize,
}

/// An event or a merged run, with the parts that are left to send.
struct Sending {
    span: Span,
    messages: VecDeque<Records>,
    /// What its last part's acknowledgement confirms.
    settles: Settled,
}

impl Outbox {
    pub fn new() -> Self {
        Self { window: Window::default(), sending: None, only_event: None, parts_to_send_singly: 1 }
    }

    pub fn is_sending(&self) -> bool {
        self.sending.is_some()
    }

    /// Whether every part has been sent and acknowledged.
    pub fn is_done(&self) -> bool {
        self.window.is_empty() && self.sending.is_none()
    }

    pub fn only_event(&self) -> Option<&Record> {
        self.only_event.as_ref()
    }

    /// Call when [`is_done`](Self::is_done) is true.
    pub fn on_done(&mut self) {
        self.only_event = None;
    }

    pub fn has_room(&self, transport: &dyn Transport) -> bool {
        let is_one_at_a_time = self.parts_to_send_singly > 0 || !transport.may_pipeline();
        if is_one_at_a_time { self.window.is_empty() } else { !self.window.is_full() }
    }

    pub fn start_event(&mut self, record: &Record, footprint: &Footprint, parts: Records) {
        self.window.admit(footprint);
        self.only_event = self.window.is_empty().then(|| record.clone());
        let settles = Settled::Delivered(SentEvent::of(record));
        self.sending = Some(Sending { span: record.span(), messages: [parts].into(), settles });
    }

    /// Call right after a fence. The run conflicts with every event, so another fence will follow it.
    pub fn start_run(&mut self, first: Span, messages: VecDeque<Records>, settles: Settled) {
        self.window.admit(&Footprint::Alone);
        self.only_event = None;
        self.sending = Some(Sending { span: first, messages, settles });
    }

    pub fn send_next_part(&mut self, transport: &mut dyn Transport) {
        let Some(Sending { span, messages, .. }) = &mut self.sending else { return };
        let value = messages.front_mut().and_then(Iterator::next).unwrap_or_default();
        let part = Part { span: *span, value };
        if messages.front().is_some_and(|parts| parts.len() == 0) {
            messages.pop_front();
        }
        let finished = self.sending.take_if(|sending| sending.messages.is_empty());
        self.window.push_sent(part.value.len(), finished.map(|sending| sending.settles));
        transport.send(part);
    }

    pub fn send_singly(&mut self, parts: usize) {
        self.parts_to_send_singly = self.parts_to_send_singly.max(parts);
    }

    pub fn on_acknowledged(&mut self, parts: usize) {
        self.parts_to_send_singly = self.parts_to_send_singly.saturating_sub(parts);
    }

    /// Makes a dead letter of the only event in flight.
    pub fn make_dead_letter(&mut self, reason: String) {
        let Some(record) = self.only_event.take() else { return };
        self.sending = None;
        self.send_singly(1);
        self.window.replace_sent(Settled::Dead { record, reason });
    }

    /// Forgets all that is unacknowledged.
    pub fn abandon(&mut self) {
        self.window.abandon();
        self.sending = None;
        self.only_event = None;
        self.send_singly(1);
    }
}
