//! One call's events on their way into the spool.

use std::collections::BTreeMap;

use atlas_model::build::Description;
use atlas_model::internal::engines::Report;
use atlas_model::internal::event::Submission;
use atlas_model::{Event, Notification};
use atlas_spool::Batch;

use super::long_texts::cut_texts;
use super::process::Process;
use crate::engines::{HiveSettings, has_hive_process, keep_queries};
use crate::memo::{Memo, Transaction};
use crate::settings::EmitSettings;
use crate::{Error, ErrorKind};

/// A batch is held in memory whole, here and in the shipper.
const MAX_BATCH_BYTES: usize = 256 << 20;

pub struct Intake<'a> {
    pub settings: &'a EmitSettings,
    memo: &'a Memo,
    batch: Batch,
    /// If the events are only to be checked, they are kept here and not in the batch.
    to_check: Option<Vec<Event<'static>>>,
    ignored: u64,
    /// Open from the first event that needs the memo until the batch is appended.
    transaction: Option<Box<Transaction<'a>>>,
    /// Whether the batch is accepted even if the memo fails.
    is_memo_optional: bool,
}

impl<'a> Intake<'a> {
    pub(crate) fn new(settings: &'a EmitSettings, memo: &'a Memo) -> Self {
        Self {
            settings,
            memo,
            batch: Batch::default(),
            to_check: None,
            ignored: 0,
            transaction: None,
            is_memo_optional: false,
        }
    }

    /// The events that `add` would put in the spool.
    pub(crate) fn collect(
        settings: &'a EmitSettings,
        memo: &'a Memo,
        add: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Vec<Event<'static>>, Error> {
        let mut intake = Self::new(settings, memo);
        intake.to_check = Some(Vec::new());
        add(&mut intake)?;
        if let Some(mut transaction) = intake.transaction.take() {
            transaction.prepare()?;
            transaction.commit();
        }
        Ok(intake.to_check.take().unwrap_or_default())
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
        let batch_bytes = self.batch.payload_bytes() as usize + event.json().len();
        if self.batch.records() > 0 && batch_bytes > MAX_BATCH_BYTES {
            return Err(Error::new(ErrorKind::InvalidEvent, format!("the batch is over {MAX_BATCH_BYTES} bytes")));
        }
        self.settings.template().with_event(&event).push_to(&mut self.batch);
        Ok(())
    }

    pub(crate) fn add_notification(&mut self, notification: &Notification) -> Result<(), Error> {
        let json = notification.to_string();
        let event = Event::parse(json.as_bytes(), self.settings.max_event_bytes)?;
        self.add_event(event)
    }

    pub(crate) fn add_description(&mut self, description: &Description) -> Result<(), Error> {
        let mut notifications = description.notifications(&self.settings.engines.context())?;
        if description.is_job() && has_hive_process(&mut notifications) {
            keep_queries(&mut notifications, self.transaction()?);
        }
        self.add_composed(notifications)
    }

    fn transaction(&mut self) -> Result<&mut Transaction<'a>, Error> {
        let transaction = match self.transaction.take() {
            Some(open) => open,
            None => Box::new(self.memo.begin()?),
        };
        Ok(self.transaction.insert(transaction))
    }

    /// For the messages that a builder or a mapper has made.
    fn add_composed(&mut self, notifications: Vec<Notification>) -> Result<(), Error> {
        for mut notification in notifications {
            if let Some(max_bytes) = self.settings.engines.max_text_bytes {
                cut_texts(&mut notification, max_bytes);
            }
            self.add_notification(&notification)?;
        }
        Ok(())
    }

    pub(crate) fn add(&mut self, submission: &Submission<'_>) -> Result<(), Error> {
        let engines = &self.settings.engines;
        match submission {
            Submission::Event(event) => self.add_event(event.borrowed(self.settings.max_event_bytes)?),
            Submission::Description(description) => self.add_description(description),
            Submission::Hive(report) => {
                let Some(hive) = &engines.hive else {
                    return Err(Error::new(ErrorKind::InvalidEvent, "only a Hive hook may emit a Hive report"));
                };
                let notifications = self.map_hive(report, hive)?;
                self.add_composed(notifications)
            }
            Submission::OpenLineage(event) => {
                let notifications = self.transaction()?.map(event, &engines.aliases, &engines.context())?;
                self.add_composed(notifications)
            }
        }
    }

    /// Hive never sends a report again, so if the memo fails, the report is mapped without it.
    fn map_hive(&mut self, report: &Report, hive: &HiveSettings) -> Result<Vec<Notification>, Error> {
        let context = self.settings.engines.context();
        self.is_memo_optional = true;
        if report.needs_memory() {
            match self.transaction() {
                Ok(transaction) => return hive.map(report, transaction, &context),
                Err(error) => tracing::warn!("a statement is reported without what earlier ones have shown: {error}"),
            }
        }
        hive.map(report, &mut BTreeMap::new(), &context)
    }

    /// Appends the batch, and then commits what the memo has learnt from it. Returns how many events were ignored.
    pub(crate) fn accept(mut self, process: &Process) -> Result<u64, Error> {
        if let Some(transaction) = &mut self.transaction
            && let Err(error) = transaction.prepare()
        {
            // The transaction is dropped, not rolled back, since its connection may be to files that are gone.
            self.transaction = None;
            if !self.is_memo_optional {
                process.refuse(self.batch.records().max(1), &error);
                return Err(error);
            }
            tracing::warn!("the memo will not know of a statement: {error}");
        }
        process.append(std::mem::take(&mut self.batch))?;
        if let Some(transaction) = self.transaction.take() {
            transaction.commit();
            process.syncer.sync_memo_soon();
        }
        Ok(self.ignored)
    }
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        if let Some(transaction) = self.transaction.take() {
            transaction.roll_back();
        }
    }
}
