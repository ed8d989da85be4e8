//! Keeping input that was no good event as dead letters, for a stream that cannot be read again.

use atlas_spool::Writer;

use crate::Error;
use crate::queue::{DeadLetter, StoredEvent};
use crate::settings::Settings;

#[derive(Default)]
pub struct RejectedInput {
    /// Opened by the first dead letter.
    writer: Option<Writer>,
}

impl RejectedInput {
    pub fn is_empty(&self) -> bool {
        self.writer.is_none()
    }

    /// With the spool off, nothing is kept.
    pub fn keep(&mut self, settings: &Settings, text: &[u8], reason: &str) -> Result<(), Error> {
        if settings.spool.is_durable {
            let writer = self.writer.take().map_or_else(|| settings.spool.own_queue().dead_letters().writer(), Ok)?;
            let event = StoredEvent { json: text.trim_ascii(), ..settings.emit.template() };
            self.writer.insert(writer).append(DeadLetter { reason, writer: 0, event }.to_batch())?;
        }
        Ok(())
    }
}
