//! One call's events on their way into the spool.

use atlas_model::build::Description;
use atlas_model::{Event, Notification, Submission};
use atlas_spool::{Batch, MemoEntry, Queue};

use crate::engines::OpenLineageMemory;
use crate::settings::EmitSettings;
use crate::{Error, ErrorKind};

/// A batch is held in memory whole, here and in the shipper.
const MAX_BATCH_BYTES: usize = 256 << 20;

pub struct Intake<'a> {
    pub settings: &'a EmitSettings,
    queue: &'a Queue,
    batch: Batch,
    /// If the events are only to be checked, they are kept here and not in the batch.
    to_check: Option<Vec<Event<'static>>>,
    ignored: u64,
    /// Locked from the first OpenLineage event until the batch is appended.
    openlineage: Option<Box<OpenLineageMemory>>,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(settings: &'a EmitSettings, queue: &'a Queue) -> Self {
        Self { settings, queue, batch: Batch::default(), to_check: None, ignored: 0, openlineage: None }
    }

    /// The events that `add` would put in the spool. `queue` only serves as the OpenLineage mapper's memory.
    pub(crate) fn collect(
        settings: &'a EmitSettings,
        queue: &'a Queue,
        add: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Vec<Event<'static>>, Error> {
        let mut intake = Self { to_check: Some(Vec::new()), ..Self::new(settings, queue) };
        add(&mut intake)?;
        let events = intake.to_check.take().unwrap_or_default();
        intake.accept(|_| Ok(())).map(|_| events)
    }

    pub(crate) fn add_event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let Some(event) = self.settings.without_ignored(event)? else {
            self.ignored += 1;
            return Ok(());
        };
        if let Some(events) = &mut self.to_check {
            events.push(event.into_owned());
            return Ok(());
        }
        if self.batch.records() > 0 && self.batch.payload_bytes() as usize + event.json().len() > MAX_BATCH_BYTES {
            return Err(Error::new(ErrorKind::InvalidEvent, format!("the batch is over {MAX_BATCH_BYTES} bytes")));
        }
        self.settings.template().with_event(&event).push_to(&mut self.batch);
        Ok(())
    }

    pub(crate) fn add_notification(&mut self, notification: &Notification) -> Result<(), Error> {
        self.add_event(Event::parse(notification.to_string().as_bytes(), self.settings.max_event_bytes)?)
    }

    pub(crate) fn add_description(&mut self, description: &Description) -> Result<(), Error> {
        let notifications = description.notifications(&self.settings.engines.context())?;
        notifications.iter().try_for_each(|notification| self.add_notification(notification))
    }

    pub(crate) fn add(&mut self, submission: &Submission<'_>) -> Result<(), Error> {
        let engines = &self.settings.engines;
        let notifications = match (submission, &engines.hive) {
            (Submission::Event(event), _) => return self.add_event(event.borrowed(self.settings.max_event_bytes)?),
            (Submission::Description(description), _) => return self.add_description(description),
            (Submission::Hive(report), Some(hive)) => hive.notifications(report, &engines.context())?,
            (Submission::Hive(_), None) => {
                return Err(Error::new(ErrorKind::InvalidEvent, "only a Hive hook may emit a Hive report"));
            }
            (Submission::OpenLineage(event), _) => {
                let lock = || OpenLineageMemory::lock(self.queue).map(Box::new);
                let memory = self.openlineage.take().map_or_else(lock, Ok)?;
                self.openlineage.insert(memory).map(event, &engines.aliases, &engines.context())?
            }
        };
        notifications.iter().try_for_each(|notification| self.add_notification(notification))
    }

    /// Appends the batch. Returns how many events were ignored, and the memo's entries that are yet to be synced.
    pub(crate) fn accept(
        self,
        append: impl FnOnce(Batch) -> Result<(), Error>,
    ) -> Result<(u64, Vec<MemoEntry>), Error> {
        let append = || append(self.batch);
        match self.openlineage {
            Some(memory) => Ok((self.ignored, memory.commit_with(append)?)),
            None => append().map(|()| (self.ignored, Vec::new())),
        }
    }
}
