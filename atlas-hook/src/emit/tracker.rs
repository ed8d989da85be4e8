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
    settled: u64,
    /// The queue's totals of undelivered events, when ours were last looked for among them.
    counted_at: [u64; 3],
    /// Dead letters, and dropped or damaged events.
    set_aside: u64,
    /// Events that were not known to be settled when the spool was deleted.
    orphaned: u64,
}

impl Tracker {
    pub fn new(queue: &Queue) -> Self {
        Self { settled: 0, counted_at: undelivered(queue.totals().unwrap_or_default()), set_aside: 0, orphaned: 0 }
    }

    pub fn update(&mut self, queue: &Queue, writer: &Writer) -> WriterCounts {
        let accepted = writer.next_sequence();
        let position = queue.position(writer.id()).map_or(0, |position| position.unwrap_or(accepted).min(accepted));
        // After the position, which shows a deleted queue as one that has nothing left to do.
        let orphaned_end = writer.orphaned_end();
        self.orphaned += orphaned_end.saturating_sub(self.settled);
        self.settled = self.settled.max(orphaned_end).max(position);
        let totals = queue.totals().map_or(self.counted_at, undelivered);
        if std::mem::replace(&mut self.counted_at, totals) != totals {
            let passed_over = queue.passed_over(writer.id(), self.settled).unwrap_or(0);
            self.set_aside = self.set_aside.max(passed_over + dead_letters(queue, writer));
        }
        let settled = self.settled.min(accepted);
        WriterCounts { accepted, settled, undeliverable: (self.set_aside + self.orphaned).min(settled) }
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
