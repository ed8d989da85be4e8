//! Keeping input that was no good event as dead letters, for a stream that cannot be read again.

use crate::Error;
use crate::queue::{DeadLetter, DeadLetterWriter, StoredEvent};
use crate::settings::Settings;

pub struct RejectedInput(DeadLetterWriter);

impl RejectedInput {
    pub fn new(settings: &Settings) -> Self {
        Self(DeadLetterWriter::new(&settings.spool.own_queue()))
    }

    pub fn is_empty(&self) -> bool {
        !self.0.has_written()
    }

    /// With the spool off, nothing is kept.
    pub fn keep(&mut self, settings: &Settings, text: &[u8], reason: &str) -> Result<(), Error> {
        if settings.spool.is_durable {
            let event = StoredEvent { json: text.trim_ascii(), ..settings.emit.template() };
            self.0.write(&[DeadLetter { reason, writer: 0, event }])?;
        }
        Ok(())
    }
}
