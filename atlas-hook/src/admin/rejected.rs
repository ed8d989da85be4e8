//! Input that was no good event. It is counted, and from a stream that cannot be read again, kept as dead letters.

use crate::Error;
use crate::queue::{DeadLetter, DeadLetterWriter, InvalidCounter, StoredEvent};
use crate::settings::Settings;

pub struct RejectedInput(DeadLetterWriter);

impl RejectedInput {
    pub fn new(settings: &Settings) -> Self {
        Self(DeadLetterWriter::new(&settings.spool.own_queue()))
    }

    pub fn is_empty(&self) -> bool {
        !self.0.has_written()
    }

    /// Adds to the lasting count of what never reached the spool, if there is a spool to keep it in.
    pub fn count(settings: &Settings, count: u64, reason: &str) {
        let queue = settings.spool.own_queue();
        // A writer makes the queue whole, so that it is found.
        if settings.spool.is_durable && queue.writer().is_ok() {
            InvalidCounter::default().add(&queue, count, reason);
        }
    }

    /// With the spool off, nothing is kept.
    pub fn keep(&mut self, settings: &Settings, text: &[u8], reason: &str) -> Result<(), Error> {
        Self::count(settings, 1, reason);
        if settings.spool.is_durable {
            let event = StoredEvent { json: text.trim_ascii(), ..settings.emit.template() };
            self.0.write(&[DeadLetter { reason, writer: 0, event }])?;
        }
        Ok(())
    }
}
