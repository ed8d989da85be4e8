//! A sync's ways to its source, to the catalog and to the spool. Every wait here ends with the sync's time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use atlas_model::Notification;
use atlas_model::internal::event::Submission;
use atlas_model::internal::plan::Target;
use atlas_spool::{Clock, Queue, SystemClock};

use super::messages::messages_for;
use super::plan::Plan;
use super::source::Source;
use super::wanted::{Packed, Wanted};
use crate::catalog::{Catalog, ConsumerProgress, Depth, Stored};
use crate::config::keys;
use crate::emit::{Awaited, Intake, Process};
use crate::memo::Memo;
use crate::queue::{Lease, Redirects};
use crate::settings::EmitSettings;
use crate::transport::Destination;
use crate::transport::rest::Mode;
use crate::{Error, ErrorKind, FlushStatus, Hook};

/// With no timeout, a sync gives up after so long without progress.
const PATIENCE: Duration = Duration::from_secs(300);
/// What is not delivered in this time is dropped, and its tables are compared again.
const LEASE_TIME: Duration = Duration::from_secs(10);
const RETRY_GAP: Duration = Duration::from_secs(1);
const POLL_EVERY: Duration = Duration::from_millis(100);
const LOG_EVERY: Duration = Duration::from_secs(10);

/// Why a sync ends early.
pub enum Halt {
    /// With what it was waiting for.
    TimedOut(String),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<atlas_spool::Error> for Halt {
    fn from(error: atlas_spool::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// Messages that have left the spool.
pub struct Sent {
    sequences: Range<u64>,
    since_ns: u64,
    /// Whether their lease ended first, so that some may have been dropped.
    pub is_late: bool,
    pub has_dead_letters: bool,
}

pub struct Session<'s> {
    pub source: &'s mut dyn Source,
    pub emit_settings: EmitSettings,
    /// The author of its events.
    pub user: String,
    /// Whom Atlas takes for that.
    pub user_in_atlas: String,
    hook: &'s Hook,
    process: &'s Process,
    scratch: Memo,
    catalog: Catalog,
    progress: ConsumerProgress,
    topic: String,
    deadline: Option<Instant>,
    step: &'static str,
    /// How much of the step is done.
    done: u64,
    last_progress: Instant,
    last_log: Instant,
}

impl<'s> Session<'s> {
    pub fn new(hook: &'s Hook, source: &'s mut dyn Source, timeout: Option<Duration>) -> Result<Self, Error> {
        let settings = hook.settings();
        let process = hook.process()?;
        let mut catalog = Catalog::new(&settings.values, Default::default(), Duration::ZERO)?;
        catalog.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let user = settings.emit.engines.user.clone();
        let uses_entity_api =
            matches!(&settings.destination, Some(Destination::Rest(rest)) if rest.mode == Mode::EntityApi);
        Ok(Self {
            source,
            emit_settings: settings.emit.for_sync(),
            user_in_atlas: if uses_entity_api { settings.values.text(keys::REST_USER) } else { user.clone() },
            user,
            hook,
            process,
            scratch: Memo::scratch(),
            progress: ConsumerProgress::new(&settings.values, settings.destination.as_ref()),
            topic: Redirects::read(&process.queue)?.apply(&settings.emit.topic).into(),
            deadline: catalog.deadline,
            catalog,
            step: "",
            done: 0,
            last_progress: Instant::now(),
            last_log: Instant::now(),
        })
    }

    pub fn queue(&self) -> &'s Queue {
        &self.process.queue
    }

    /// `None` if the settings leave it out.
    pub fn pack(&self, submission: &Submission<'_>) -> Result<Option<Packed>, Error> {
        Wanted::of(submission, &self.emit_settings, &self.scratch)?.map(|wanted| wanted.pack()).transpose()
    }

    /// `total` is 0 while it is not known.
    pub fn note_progress(&mut self, step: &'static str, done: u64, total: u64) -> Result<(), Halt> {
        if step != self.step || done > self.done {
            self.step = step;
            self.done = done;
            self.last_progress = Instant::now();
        }
        let was_shown = self.source.show_progress(step, done, total);
        if !was_shown && self.last_log.elapsed() >= LOG_EVERY {
            self.last_log = Instant::now();
            let of_total = if total > 0 { format!(" of {total}") } else { String::new() };
            tracing::info!("{step}: {done}{of_total}");
        }
        self.require_time(|| format!("it was {step}"))
    }

    fn time_left(&self) -> Duration {
        self.deadline.unwrap_or(self.last_progress + PATIENCE).saturating_duration_since(Instant::now())
    }

    fn require_time(&mut self, why: impl FnOnce() -> String) -> Result<(), Halt> {
        self.hook.require_open()?;
        if self.time_left().is_zero() || self.source.is_interrupted() { Err(Halt::TimedOut(why())) } else { Ok(()) }
    }

    /// `why` is for the report, if the time runs out.
    pub fn pause_until(&mut self, end: Instant, why: &str) -> Result<(), Halt> {
        loop {
            self.require_time(|| why.into())?;
            match end.checked_duration_since(Instant::now()) {
                Some(left) => std::thread::sleep(left.min(POLL_EVERY)),
                None => return Ok(()),
            }
        }
    }

    /// It tries again through an outage.
    pub fn read<T>(&mut self, mut read: impl FnMut(&mut Catalog) -> Result<T, Error>) -> Result<T, Halt> {
        self.retry(|session| read(&mut session.catalog))
    }

    /// By name, and without their links.
    pub fn read_bare(&mut self, targets: &[Target]) -> Result<HashMap<Target, Stored>, Halt> {
        self.read(|catalog| {
            let mut found = HashMap::new();
            catalog.read(targets.iter(), Depth::Bare, &mut found)?;
            Ok(found)
        })
    }

    fn retry<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<T, Halt> {
        let mut has_warned = false;
        loop {
            let error = match work(self) {
                Err(error) if error.kind() == ErrorKind::Io => error,
                done => return Ok(done?),
            };
            if !has_warned {
                tracing::warn!("the sync waits: {error}");
                has_warned = true;
            }
            self.pause_until(Instant::now() + RETRY_GAP, &error.to_string())?;
        }
    }

    /// Until the catalog shows all that this queue has accepted, and all that is on the topic. Says whether any was left.
    pub fn wait_for_earlier_events(&mut self) -> Result<bool, Halt> {
        let start_ns = SystemClock.now_ns();
        let mut has_waited = false;
        while self.queue().status()?.oldest_ns.is_some_and(|oldest_ns| oldest_ns <= start_ns) {
            has_waited = true;
            let why = self.why_undelivered();
            self.pause_until(Instant::now() + POLL_EVERY, &why)?;
        }
        let records = self.retry(|session| session.progress.last_records(&session.topic))?;
        while self.retry(|session| session.progress.is_behind(&mut session.catalog, &session.topic, &records))? {
            has_waited = true;
            self.pause_until(Instant::now() + POLL_EVERY * 2, "Atlas has yet to apply earlier events")?;
        }
        Ok(has_waited)
    }

    /// Why Atlas would discard the plan, if its types show that.
    pub fn refusal_of(&self, plan: &Plan) -> Result<Option<String>, Error> {
        for message in messages_for([plan].into_iter(), &self.user) {
            match self.hook.check(message) {
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::InvalidEvent => return Ok(Some(error.to_string())),
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Returns once none of them waits in the spool.
    pub fn send(&mut self, messages: &[Notification]) -> Result<Sent, Halt> {
        let process = self.process;
        let writer = &process.syncer.writer;
        let since_ns = SystemClock.now_ns();
        let first = writer.next_sequence();
        let undeliverable = AtomicU64::new(process.counts().undeliverable);
        let mut lease = Some(Lease::take(&process.queue, writer.id(), first)?);
        let mut intake = Intake::new(&self.emit_settings, &self.scratch);
        for message in messages {
            intake.add_notification(message)?;
        }
        intake.accept(process)?;
        let sequences = first..writer.next_sequence();
        let start = Instant::now();
        loop {
            match process.flush_reporting_to(&undeliverable, POLL_EVERY, &mut || false) {
                FlushStatus::NotSynced => return Err(Error::io("the spool could not be synced").into()),
                FlushStatus::Pending => {}
                status => {
                    let has_dead_letters = status == FlushStatus::Undeliverable;
                    return Ok(Sent { sequences, since_ns, is_late: lease.is_none(), has_dead_letters });
                }
            }
            // A slow destination that takes them one by one is no outage.
            if start.elapsed() > LEASE_TIME && self.hook.stats().outage.is_some() {
                lease = None;
            }
            let why = self.why_undelivered();
            self.require_time(|| why)?;
        }
    }

    /// What confirming says of them: why one was not applied, or `None` if all were.
    pub fn confirm(&mut self, sent: &Sent) -> Result<Option<String>, Halt> {
        if sent.has_dead_letters {
            return Ok(Some("a message was refused; `atlas-hook spool cat --dead` says why".into()));
        }
        let awaited = Awaited {
            queue: self.queue().clone(),
            writer: self.process.syncer.writer.id().into(),
            sequences: sent.sequences.clone(),
            since_ns: sent.since_ns,
        };
        let time_left = self.time_left();
        match awaited.wait(self.hook.settings(), time_left, &mut || self.source.is_interrupted()) {
            None => Err(Halt::TimedOut("Atlas has yet to apply what was sent".into())),
            Some(Ok(())) => Ok(None),
            Some(Err(error)) if matches!(error.kind(), ErrorKind::Missing | ErrorKind::CannotConfirm) => {
                Ok(Some(error.to_string()))
            }
            Some(Err(error)) => Err(error.into()),
        }
    }

    fn why_undelivered(&self) -> String {
        match self.hook.stats().outage {
            Some(cause) => format!("events wait in the spool: {cause}"),
            None => "events wait in the spool; see `atlas-hook spool status`".into(),
        }
    }
}
