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
const TAGS_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A flush sleeps for an eighth of the time that it has waited so far, within these limits.
const MIN_FLUSH_PAUSE: Duration = Duration::from_micros(500);
const MAX_FLUSH_PAUSE: Duration = Duration::from_millis(20);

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
    /// Held while the catalog is synced with a source, since a writer has one lease.
    pub syncing: Mutex<()>,
    shipper: Shipper,
    /// Whether the last append failed. Only a change of this is logged.
    is_refusing: AtomicBool,
    tracker: Mutex<Tracker>,
    /// How many undeliverable events a flush has already reported.
    reported_undeliverable: AtomicU64,
    unconfirmed: Mutex<Unconfirmed>,
    /// How many undeliverable events `wait_until_applied` has already reported.
    reported_missing: AtomicU64,
}

/// Where the events begin that no `wait_until_applied` has answered for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Unconfirmed {
    first_sequence: u64,
    /// None of them was accepted before this.
    since_ns: u64,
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
            unconfirmed: Mutex::new(Unconfirmed { first_sequence: 0, since_ns: SystemClock.now_ns() }),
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

    /// Counts the events of an `emit` that returns `error`.
    pub fn count_failed_emit(&self, events: u64, error: &Error) {
        if error.kind() == ErrorKind::InvalidEvent {
            self.invalid.add(&self.queue, 1, &error.to_string());
        }
        self.refused.fetch_add(events, Relaxed);
    }

    fn log_change(&self, refusal: Option<&Error>) {
        let is_refusing = refusal.is_some();
        // The flag is read first, since a write on each call would make the threads contend.
        if self.is_refusing.load(Relaxed) == is_refusing {
            return;
        }
        let was_refusing = self.is_refusing.swap(is_refusing, Relaxed);
        if was_refusing == is_refusing {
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

    /// `reported` counts the undeliverable events that earlier calls have reported.
    pub fn flush_reporting_to(
        &self,
        reported: &AtomicU64,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> FlushStatus {
        let start = Instant::now();
        let accepted = self.syncer.writer.next_sequence();
        // This also copies the events of a deleted file, which would look lost until then.
        let maintained = self.syncer.writer.maintain();
        if maintained.is_err() && accepted > 0 {
            return FlushStatus::NotSynced;
        }
        if self.syncer.sync_memo().is_err() {
            return FlushStatus::NotSynced;
        }
        while accepted > 0 && self.settled() < accepted {
            let Some(left) = timeout.checked_sub(start.elapsed()) else { return FlushStatus::Pending };
            if is_interrupted() {
                return FlushStatus::Pending;
            }
            self.shipper.request_save();
            let pause = (start.elapsed() / 8).clamp(MIN_FLUSH_PAUSE, MAX_FLUSH_PAUSE);
            std::thread::sleep(pause.min(left));
        }
        let undeliverable = self.counts().undeliverable;
        let reported_before = reported.fetch_max(undeliverable, SeqCst);
        if undeliverable > reported_before { FlushStatus::Undeliverable } else { FlushStatus::Delivered }
    }

    fn settled(&self) -> u64 {
        lock(&self.tracker).settled(&self.queue, &self.syncer.writer)
    }

    pub fn wait_until_applied(
        &self,
        settings: &Settings,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<bool, Error> {
        let start = Instant::now();
        let now_ns = SystemClock.now_ns();
        let end = self.syncer.writer.next_sequence();
        let Unconfirmed { first_sequence, since_ns } = *lock(&self.unconfirmed);
        let outcome = match self.flush_reporting_to(&self.reported_missing, timeout, is_interrupted) {
            FlushStatus::Pending => return Ok(false),
            FlushStatus::NotSynced => return Err(Error::io("the last events could not be synced")),
            FlushStatus::Undeliverable => {
                let why = "an event became a dead letter, or was dropped, damaged or deleted; see `atlas-hook spool cat --dead`";
                Err(Error::new(ErrorKind::Missing, why))
            }
            FlushStatus::Delivered if first_sequence >= end => Ok(()),
            FlushStatus::Delivered => {
                let awaited = Awaited {
                    queue: self.queue.clone(),
                    writer: self.syncer.writer.id().into(),
                    sequences: first_sequence..end,
                    since_ns,
                };
                let left = timeout.saturating_sub(start.elapsed());
                let Some(outcome) = awaited.wait(settings, left, is_interrupted) else { return Ok(false) };
                outcome
            }
        };
        let is_answered = match &outcome {
            Ok(()) => true,
            Err(error) => matches!(error.kind(), ErrorKind::Missing | ErrorKind::CannotConfirm),
        };
        if is_answered {
            // Another thread may have answered for later events meanwhile.
            let mut unconfirmed = lock(&self.unconfirmed);
            *unconfirmed = (*unconfirmed).max(Unconfirmed { first_sequence: end, since_ns: now_ns });
        }
        outcome.map(|()| true)
    }

    /// Gives the shipper time to add this writer's tags, since a short job's spool may go with it.
    pub fn wait_for_tags(&self, settings: &Settings, timeout: Duration, is_interrupted: &mut dyn FnMut() -> bool) {
        let start = Instant::now();
        let own_id = u64::from(self.syncer.writer.id());
        let are_waiting = || TagNote::waiting_events(&self.queue).any(|event| event.writer == own_id);
        if !are_waiting() || !CatalogAccess::is_given(&settings.values) {
            return;
        }
        while start.elapsed() < timeout.min(LONGEST_WAIT_FOR_TAGS) && !is_interrupted() && are_waiting() {
            std::thread::sleep(TAGS_POLL_INTERVAL);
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
