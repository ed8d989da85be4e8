//! Writing dead letters: many to a file, many to a sync, and few to the log.

use std::time::{Duration, Instant};

use atlas_spool::{Batch, Error, Queue, Writer};

use super::records::DeadLetter;

/// So many letters are logged in each period. The others are counted in one line.
const LOGGED_PER_PERIOD: u32 = 10;
const LOG_PERIOD: Duration = Duration::from_secs(60);

pub struct DeadLetterWriter {
    queue: Queue,
    /// Opened by the first letter.
    writer: Option<Writer>,
    period_start: Instant,
    logged: u32,
    unlogged: u64,
}

impl DeadLetterWriter {
    pub fn new(queue: &Queue) -> Self {
        Self { queue: queue.clone(), writer: None, period_start: Instant::now(), logged: 0, unlogged: 0 }
    }

    pub fn has_written(&self) -> bool {
        self.writer.is_some()
    }

    /// Returns once they are synced. On a full disk it uses the queue's reserve.
    pub fn write(&mut self, letters: &[DeadLetter<'_>]) -> Result<(), Error> {
        let bytes = letters.iter().map(|letter| (letter.event.json.len() + letter.reason.len()) as u64).sum();
        self.queue.with_reserve(bytes, || {
            let writer = match &self.writer {
                Some(writer) => writer,
                None => self.writer.insert(self.queue.dead_letters().writer()?),
            };
            let mut batch = Batch::default();
            for letter in letters {
                letter.push_to(&mut batch);
            }
            writer.append(batch).map(drop)
        })
    }

    pub fn log(&mut self, reason: &str) {
        self.end_log_period_if_due();
        if self.logged < LOGGED_PER_PERIOD {
            self.logged += 1;
            let dir = self.queue.dead_letters();
            tracing::error!("an event was refused for good, and is kept in {}: {reason}", dir.dir().display());
        } else {
            self.unlogged += 1;
        }
    }

    /// Call now and then. It closes a file that is old, so that `spool requeue` and `spool drop` can free it.
    pub fn maintain(&mut self) {
        self.end_log_period_if_due();
        if let Some(writer) = &self.writer {
            // A failure loses nothing, since every letter is synced already.
            let _ = writer.maintain();
        }
    }

    fn end_log_period_if_due(&mut self) {
        if self.period_start.elapsed() > LOG_PERIOD {
            self.log_unlogged();
            self.period_start = Instant::now();
            self.logged = 0;
        }
    }

    fn log_unlogged(&mut self) {
        let count = std::mem::take(&mut self.unlogged);
        if count > 0 {
            tracing::error!("{count} more events became dead letters; `atlas-hook spool cat --dead` shows why");
        }
    }
}

impl Drop for DeadLetterWriter {
    fn drop(&mut self) {
        self.log_unlogged();
    }
}
