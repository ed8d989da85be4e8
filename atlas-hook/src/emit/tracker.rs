//! What became of one writer's events, from the files, since any process may ship them.

use atlas_spool::{Clock, Entry, Error, Queue, SystemClock, Totals, Writer};

use crate::queue::{DeadLetter, Deliveries, Route};

#[derive(Debug, Clone, Copy, Default)]
pub struct WriterCounts {
    pub accepted: u64,
    /// Those that no longer wait.
    pub settled: u64,
    /// Those of them that were not delivered, or may not have been.
    pub undeliverable: u64,
}

#[derive(Debug)]
pub struct Tracker {
    /// The events below this were confirmed by a shipper, or deleted with the spool.
    passed: u64,
    /// Events after those whose segments were deleted. If the writer goes on, a shipper counts them as damaged instead.
    deleted: u64,
    /// The queue's totals of undelivered events, when ours were last looked for among them.
    last_totals: UndeliveredTotals,
    /// Dead letters, and dropped or damaged events.
    set_aside: u64,
    /// Events that were not known to be confirmed when the spool was deleted.
    orphaned: u64,
    journal_letters: JournalLetters,
}

/// The queue's undelivered events, of all writers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct UndeliveredTotals {
    dead: u64,
    dropped: u64,
    damaged: u64,
}

/// Our dead letters as the journal lists them, which it still does once an operator has dropped or requeued them.
#[derive(Debug, Default)]
struct JournalLetters {
    count: u64,
    /// The writer had accepted nothing before this.
    since_ns: u64,
    /// The first entry that has not been read, once any has.
    next_index: Option<u64>,
    /// The sequence after the last letter that was counted, since a crash can list a letter twice.
    next_sequence: u64,
}

impl Tracker {
    pub fn new(queue: &Queue) -> Self {
        let last_totals = undelivered(queue.totals().unwrap_or_default());
        let journal_letters = JournalLetters { since_ns: SystemClock.now_ns(), ..JournalLetters::default() };
        Self { passed: 0, deleted: 0, last_totals, set_aside: 0, orphaned: 0, journal_letters }
    }

    /// How many events no longer wait. This is cheap enough to poll.
    pub fn settled(&mut self, queue: &Queue, writer: &Writer) -> u64 {
        if let Ok(receipt) = writer.receipt() {
            self.orphaned += receipt.orphaned_end.saturating_sub(self.passed);
            self.passed = self.passed.max(receipt.orphaned_end).max(receipt.confirmed_end);
            let deleted = receipt.deleted_end.saturating_sub(self.passed);
            if deleted > self.deleted {
                tracing::error!("{deleted} events are lost: their files in {} were deleted", queue.dir().display());
            }
            self.deleted = deleted;
        }
        self.passed + self.deleted
    }

    /// It reads the dead letters if there are new ones.
    pub fn counts(&mut self, queue: &Queue, writer: &Writer) -> WriterCounts {
        let settled = self.settled(queue, writer);
        if let Ok(totals) = queue.totals().map(undelivered)
            && totals != self.last_totals
        {
            self.last_totals = totals;
            self.recount_set_aside(queue, writer);
        }
        let undeliverable = (self.set_aside + self.orphaned + self.deleted).min(settled);
        WriterCounts { accepted: writer.next_sequence().max(settled), settled, undeliverable }
    }

    fn recount_set_aside(&mut self, queue: &Queue, writer: &Writer) {
        let dropped_or_damaged = queue.count_dropped_or_damaged(writer.id(), self.passed).unwrap_or(0);
        let _ = self.journal_letters.read_new_entries(queue, writer);
        // The journal is not synced and may lack entries, so the dead letters themselves are counted too.
        let dead = self.journal_letters.count.max(count_dead_letters(queue, writer));
        self.set_aside = self.set_aside.max(dropped_or_damaged + dead);
    }
}

impl JournalLetters {
    fn read_new_entries(&mut self, queue: &Queue, writer: &Writer) -> Result<(), Error> {
        let deliveries = Deliveries::of(queue)?;
        let index = match self.next_index {
            Some(index) => index,
            None => deliveries.index_at(self.since_ns)?,
        };
        deliveries.for_each_from(index, |delivery| {
            let is_our_letter = delivery.route == Route::DeadLetter && delivery.writer == u64::from(writer.id());
            if is_our_letter && delivery.sequence >= self.next_sequence {
                self.count += 1;
                self.next_sequence = delivery.sequence.saturating_add(1);
            }
        })?;
        self.next_index = Some(deliveries.indexes().end);
        Ok(())
    }
}

fn undelivered(totals: Totals) -> UndeliveredTotals {
    UndeliveredTotals { dead: totals.dead, dropped: totals.dropped, damaged: totals.damaged }
}

fn count_dead_letters(queue: &Queue, writer: &Writer) -> u64 {
    let is_ours = |entry: &Entry| match entry {
        Entry::Record(record) => DeadLetter::read(record).is_some_and(|letter| letter.writer == u64::from(writer.id())),
        _ => false,
    };
    let Ok(entries) = queue.dead_letters().pending() else { return 0 };
    entries.flatten().filter(is_ours).count() as u64
}
