//! Moving the queue's position past events that are settled. A dead letter is synced before any position past it is.

use atlas_spool::{Consumer, Error, Outcome, Queue, Record, Span};

use super::journal::JournalWriter;
use super::tag_notes::TagNotes;
use crate::config::keys;
use crate::queue::{DeadLetter, DeadLetterWriter, Route, StoredEvent, count_saved_messages};

/// Dead letters are written once they come to this much, which the queue's reserve can take on a full disk.
const LETTER_BATCH_BYTES: usize = Queue::RESERVE_BYTES as usize / 4;

/// What became of one entry of the queue.
#[derive(Debug)]
pub enum Settled {
    Delivered(SentEvent),
    /// A run of delivered events. `saved` is how many fewer messages they took for being merged.
    Merged {
        events: Vec<SentEvent>,
        saved: u64,
    },
    /// Dropped or damaged.
    Skipped(Span, Outcome),
    /// A dead letter.
    Dead {
        record: Record,
        reason: String,
    },
}

/// What the position and the journal need to know of an event that was sent.
#[derive(Debug)]
pub struct SentEvent {
    span: Span,
    accepted_ns: u64,
}

struct UnwrittenLetter {
    record: Record,
    reason: String,
}

pub struct Position {
    /// Public only for reading the queue. Save with [`Position::save`], which writes the dead letters first.
    pub consumer: Consumer,
    pub tags: TagNotes,
    queue: Queue,
    dead_letters: DeadLetterWriter,
    journal: JournalWriter,
    unwritten_letters: Vec<UnwrittenLetter>,
    unwritten_bytes: usize,
    /// How many messages merging has spared since the last save. They join the queue's total only after the next one,
    /// since a run that is sent again would otherwise count twice.
    saved_messages: u64,
}

impl Settled {
    /// The memory that it holds on to.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Delivered(..) | Self::Merged { .. } | Self::Skipped(..) => 0,
            Self::Dead { record, reason } => record.payload.len() + reason.len(),
        }
    }
}

impl SentEvent {
    pub fn of(record: &Record) -> Self {
        Self { span: record.span(), accepted_ns: record.time_ns }
    }
}

impl Position {
    pub fn new(consumer: Consumer, queue: &Queue) -> Self {
        Self {
            consumer,
            tags: TagNotes::new(queue),
            queue: queue.clone(),
            dead_letters: DeadLetterWriter::new(queue),
            journal: JournalWriter::new(queue),
            unwritten_letters: Vec::new(),
            unwritten_bytes: 0,
            saved_messages: 0,
        }
    }

    /// Call before `confirm`, with the topic of what is being confirmed.
    pub fn note_time_and_topic(&mut self, topic: &str) {
        self.journal.note_time_and_topic(topic);
    }

    /// Moves on in memory. A writer's entries must come in order. `route` is `None` for what was not sent just now.
    pub fn confirm(&mut self, settled: Settled, route: Option<Route>) {
        self.unwritten_bytes += settled.bytes();
        match settled {
            Settled::Delivered(event) => self.confirm_delivered(event, route),
            Settled::Merged { events, saved } => {
                for event in events {
                    self.confirm_delivered(event, route);
                }
                self.saved_messages += saved;
            }
            Settled::Skipped(span, outcome) => self.consumer.confirm(span, outcome),
            Settled::Dead { record, reason } => {
                self.consumer.confirm(record.span(), Outcome::Dead);
                let delivery = self.journal.add(record.span(), record.time_ns, Route::DeadLetter);
                // The event never reaches Atlas, so its tag changes are thrown away.
                self.tags.take_expected(delivery.event_id());
                self.unwritten_letters.push(UnwrittenLetter { record, reason });
            }
        }
    }

    fn confirm_delivered(&mut self, event: SentEvent, route: Option<Route>) {
        self.consumer.confirm(event.span, Outcome::Delivered);
        // With no route, the event was sent earlier, in a trial (see `denials`). Only the entity API applies one so.
        let route = route.unwrap_or(Route::EntityApi);
        let delivery = self.journal.add(event.span, event.accepted_ns, route);
        self.tags.on_delivery(delivery, self.journal.topic());
    }

    pub fn save(&mut self) -> Result<(), Error> {
        self.write_dead_letters()?;
        self.tags.write();
        self.journal.write();
        self.consumer.save()?;
        self.count_saved_messages();
        Ok(())
    }

    pub fn save_if_letters_pile_up(&mut self) -> Result<(), Error> {
        if self.unwritten_bytes >= LETTER_BATCH_BYTES { self.save() } else { Ok(()) }
    }

    /// Saves, and archives the segments that are done.
    pub fn clean_up(&mut self) -> Result<(), Error> {
        self.write_dead_letters()?;
        self.tags.write();
        self.journal.write();
        self.dead_letters.maintain();
        self.tags.maintain();
        self.consumer.clean_up()?;
        self.count_saved_messages();
        Ok(())
    }

    fn count_saved_messages(&mut self) {
        if self.saved_messages > 0 {
            count_saved_messages(&self.queue, std::mem::take(&mut self.saved_messages));
        }
    }

    fn write_dead_letters(&mut self) -> Result<(), Error> {
        if self.unwritten_letters.is_empty() {
            return Ok(());
        }
        let letters: Vec<_> = self.unwritten_letters.iter().map(UnwrittenLetter::as_dead_letter).collect();
        self.dead_letters.write(&letters)?;
        for letter in self.unwritten_letters.drain(..) {
            self.dead_letters.log(&letter.reason);
        }
        self.unwritten_bytes = 0;
        Ok(())
    }
}

impl UnwrittenLetter {
    fn as_dead_letter(&self) -> DeadLetter<'_> {
        let Self { record, reason } = self;
        // A record that holds no event is kept whole, in the place of the event's JSON.
        let event = StoredEvent::read(record).unwrap_or_else(|| StoredEvent {
            topic: keys::HOOK_TOPIC.default,
            json: &record.payload,
            ..Default::default()
        });
        DeadLetter { reason, writer: record.writer.into(), event }
    }
}
