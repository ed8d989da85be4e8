//! What became of one writer's events, from the files, since any process may ship them.

use atlas_spool::{Entry, Queue, Totals, Writer};

use crate::queue::DeadLetter;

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
    counted_at: [u64; 3],
    /// Dead letters, and dropped or damaged events.
    set_aside: u64,
    /// Events that were not known to be confirmed when the spool was deleted.
    orphaned: u64,
}

impl Tracker {
    pub fn new(queue: &Queue) -> Self {
        let counted_at = undelivered(queue.totals().unwrap_or_default());
        Self { passed: 0, deleted: 0, counted_at, set_aside: 0, orphaned: 0 }
    }

    /// How many events no longer wait. This is cheap enough to poll.
    pub fn settled(&mut self, queue: &Queue, writer: &Writer) -> u64 {
        if let Ok(receipt) = writer.receipt() {
            self.orphaned += receipt.orphaned_end.saturating_sub(self.passed);
            self.passed = self.passed.max(receipt.orphaned_end).max(receipt.confirmed_end);
            let deleted = receipt.deleted_end.saturating_sub(self.passed);
            if deleted > std::mem::replace(&mut self.deleted, deleted) {
                tracing::error!("{deleted} events are lost: their files in {} were deleted", queue.dir().display());
            }
        }
        self.passed + self.deleted
    }

    /// It reads the dead letters if there are new ones.
    pub fn counts(&mut self, queue: &Queue, writer: &Writer) -> WriterCounts {
        let settled = self.settled(queue, writer);
        let totals = queue.totals().map_or(self.counted_at, undelivered);
        if std::mem::replace(&mut self.counted_at, totals) != totals {
            let passed_over = queue.passed_over(writer.id(), self.passed).unwrap_or(0);
            self.set_aside = self.set_aside.max(passed_over + dead_letters(queue, writer));
        }
        let undeliverable = (self.set_aside + self.orphaned + self.deleted).min(settled);
        WriterCounts { accepted: writer.next_sequence().max(settled), settled, undeliverable }
    }
}

fn undelivered(totals: Totals) -> [u64; 3] {
    [totals.dead, totals.dropped, totals.damaged]
}

fn dead_letters(queue: &Queue, writer: &Writer) -> u64 {
    let is_ours = |entry: &Entry| match entry {
        Entry::Record(record) => DeadLetter::read(record).is_some_and(|letter| letter.writer == u64::from(writer.id())),
        _ => false,
    };
    queue.dead_letters().pending().into_iter().flatten().flatten().filter(is_ours).count() as u64
}
