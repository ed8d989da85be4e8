//! A hook's writer and threads in one process.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use atlas_spool::{Batch, Clock, Queue, SystemClock};

use super::applied::Awaited;
use super::check::EventChecker;
use super::syncer::Syncer;
use super::tracker::{Tracker, WriterCounts};
use crate::catalog::CatalogAccess;
use crate::memo::Memo;
use crate::queue::{InvalidCounter, TagNote};
use crate::settings::Settings;
use crate::ship::Shipper;
use crate::signal::lock;
use crate::{Error, ErrorKind};

/// A close with a long timeout is for delivery, and Atlas may be hours behind.
const LONGEST_WAIT_FOR_TAGS: Duration = Duration::from_secs(10);

/// How a flush ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FlushStatus {
    /// Every event is delivered.
    Delivered,
    /// The time ran out. Some events still wait, and are safe in the spool unless that is off.
    Pending,
    /// Nothing waits, but some events never will be delivered: they became dead letters, or were dropped, damaged or
    /// deleted. Each such event is reported by one flush.
    Undeliverable,
    /// The disk failed, so the last events may not survive a power cut.
    NotSynced,
}

#[derive(Debug)]
pub struct Process {
    pub queue: Queue,
    pub memo: Memo,
    pub refused: AtomicU64,
    pub ignored: AtomicU64,
    pub invalid: InvalidCounter,
    /// Made by the first `check`.
    pub checker: Mutex<Option<EventChecker>>,
    pub syncer: Arc<Syncer>,
    /// Held by a sync, since a writer has one lease.
    pub syncing: Mutex<()>,
    shipper: Shipper,
    /// Whether the last append failed. Only a change of this is logged.
    is_refusing: AtomicBool,
    tracker: Mutex<Tracker>,
    /// How many undeliverable events a flush has already reported.
    reported_undeliverable: AtomicU64,
    /// The first sequence that no `wait_until_applied` has answered for, and a time before its acceptance.
    unconfirmed: Mutex<(u64, u64)>,
    /// How many undeliverable events those have reported.
    reported_missing: AtomicU64,
}

impl Process {
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        let queue = settings.spool.own_queue();
        let writer = queue.writer()?.with_receipts();
        if settings.spool.is_durable {
            queue.keep_reserve();
        }
        let destination = if may_ship(settings) { settings.destination.as_ref() } else { None };
        Ok(Self {
            tracker: Mutex::new(Tracker::new(&queue)),
            shipper: Shipper::start(&settings.ship, &queue, destination, SystemClock.now_ns())?,
            syncer: Syncer::start(writer, queue.clone())?,
            memo: Memo::of(&queue, settings.spool.is_durable),
            queue,
            refused: AtomicU64::new(0),
            ignored: AtomicU64::new(0),
            invalid: InvalidCounter::default(),
            unconfirmed: Mutex::new((0, SystemClock.now_ns())),
            reported_missing: AtomicU64::new(0),
            checker: Mutex::default(),
            syncing: Mutex::default(),
            is_refusing: AtomicBool::new(false),
            reported_undeliverable: AtomicU64::new(0),
        })
    }

    pub fn append(&self, batch: Batch) -> Result<(), Error> {
        let appended = self.syncer.writer.append(batch).map(drop).map_err(Error::from);
        self.syncer.wake();
        self.shipper.wake();
        self.log_change(appended.as_ref().err());
        appended
    }

    /// Counts events that the memo could not take, as the spool counts its own refusals.
    pub fn refuse(&self, events: u64, error: &Error) {
        self.syncer.writer.count_refused(events);
        self.syncer.wake();
        self.log_change(Some(error));
    }

    fn log_change(&self, refusal: Option<&Error>) {
        let is_refusing = refusal.is_some();
        // It is read first, since a write on each call would make the threads contend.
        if self.is_refusing.load(Relaxed) == is_refusing || self.is_refusing.swap(is_refusing, Relaxed) == is_refusing {
            return;
        }
        match refusal {
            None => tracing::info!("the spool accepts events again"),
            Some(error) => tracing::error!("events are being refused: {error}"),
        }
    }

    pub fn counts(&self) -> WriterCounts {
        lock(&self.tracker).counts(&self.queue, &self.syncer.writer)
    }

    pub fn flush(&self, timeout: Duration, is_interrupted: &mut dyn FnMut() -> bool) -> FlushStatus {
        self.flush_reporting_to(&self.reported_undeliverable, timeout, is_interrupted)
    }

    /// `reported` counts the undeliverable events that earlier calls have told of.
    pub fn flush_reporting_to(
        &self,
        reported: &AtomicU64,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> FlushStatus {
        let (start, wanted) = (Instant::now(), self.syncer.writer.next_sequence());
        // Events in a deleted file are copied by this, and would look lost until then.
        if (self.syncer.writer.maintain().is_err() && wanted > 0) || self.syncer.sync_memo().is_err() {
            return FlushStatus::NotSynced;
        }
        while wanted > 0 && lock(&self.tracker).settled(&self.queue, &self.syncer.writer) < wanted {
            let Some(left) = timeout.checked_sub(start.elapsed()).filter(|_| !is_interrupted()) else {
                return FlushStatus::Pending;
            };
            self.shipper.request_save();
            let pause = (start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(20));
            std::thread::sleep(pause.min(left));
        }
        let undeliverable = self.counts().undeliverable;
        match reported.fetch_max(undeliverable, SeqCst) < undeliverable {
            true => FlushStatus::Undeliverable,
            false => FlushStatus::Delivered,
        }
    }

    pub fn wait_until_applied(
        &self,
        settings: &Settings,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<bool, Error> {
        let (start, now_ns) = (Instant::now(), SystemClock.now_ns());
        let (end, (first, since_ns)) = (self.syncer.writer.next_sequence(), *lock(&self.unconfirmed));
        let outcome = match self.flush_reporting_to(&self.reported_missing, timeout, is_interrupted) {
            FlushStatus::Pending => None,
            FlushStatus::NotSynced => return Err(Error::io("the last events could not be synced")),
            FlushStatus::Undeliverable => {
                let why = "an event became a dead letter, or was dropped, damaged or deleted; see `atlas-hook spool cat --dead`";
                Some(Err(Error::new(ErrorKind::Missing, why)))
            }
            FlushStatus::Delivered if first >= end => Some(Ok(())),
            FlushStatus::Delivered => {
                let awaited = Awaited {
                    queue: self.queue.clone(),
                    writer: self.syncer.writer.id().into(),
                    sequences: first..end,
                    since_ns,
                };
                awaited.wait(settings, timeout.saturating_sub(start.elapsed()), is_interrupted)
            }
        };
        let Some(outcome) = outcome else { return Ok(false) };
        if outcome
            .as_ref()
            .err()
            .is_none_or(|error| matches!(error.kind(), ErrorKind::Missing | ErrorKind::CannotConfirm))
        {
            let mut unconfirmed = lock(&self.unconfirmed);
            *unconfirmed = (*unconfirmed).max((end, now_ns));
        }
        outcome.map(|()| true)
    }

    /// Gives the shipper time to add this writer's tags, since a short job's spool may go with it.
    pub fn wait_for_tags(&self, settings: &Settings, timeout: Duration, is_interrupted: &mut dyn FnMut() -> bool) {
        let (start, own) = (Instant::now(), u64::from(self.syncer.writer.id()));
        let are_waiting = || TagNote::waiting_events(&self.queue).any(|(writer, _)| writer == own);
        if !are_waiting() || !CatalogAccess::is_given(&settings.values) {
            return;
        }
        while start.elapsed() < timeout.min(LONGEST_WAIT_FOR_TAGS) && !is_interrupted() && are_waiting() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn close_writer(&self) -> Result<(), Error> {
        self.syncer.writer.close()?;
        Ok(self.syncer.sync_memo()?)
    }

    pub fn stop(&self, timeout: Duration) {
        self.syncer.stop();
        self.shipper.stop(timeout);
    }
}

/// On macOS, looking up a host or checking a certificate can kill a child that was forked without `exec`. So such a child
/// leaves delivery to its parent, a later hook or the daemon, unless its events are only in its own memory.
fn may_ship(settings: &Settings) -> bool {
    let is_network_unsafe = cfg!(target_os = "macos") && atlas_spool::fork_generation() > 0;
    if is_network_unsafe && settings.spool.is_durable {
        return false;
    }
    settings.is_shipping_wanted
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}
