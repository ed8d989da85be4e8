use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use atlas_spool::OsDisk;
use once_cell::race::OnceBox;

use super::check::{Checked, EventChecker};
use super::emittable::Emittable;
use super::intake::Intake;
use super::process::{FlushStatus, Process};
use super::tracker::WriterCounts;
use crate::queue::{LastShipper, ShipperStatus};
use crate::settings::Settings;
use crate::signal::lock;
use crate::{Config, Error, ErrorKind};

/// The part of a close's timeout that is kept for the shipper to save its position and hand the queue over.
const MAX_HANDOVER_TIME: Duration = Duration::from_millis(200);
/// How long a close waits for the shipper's thread to end.
const MAX_STOP_TIME: Duration = Duration::from_secs(2);

/// Accepts events, and has them delivered. It is cheap to clone, and usable from any thread, with
/// or without an async runtime.
///
/// In a forked child it becomes a new writer, with new counts, on first use. Dropping the last
/// clone closes it without waiting for delivery.
#[derive(Debug, Clone)]
pub struct Hook(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    settings: Arc<Settings>,
    is_closed: AtomicBool,
    /// Always there until the drop.
    first: Option<Box<Generation>>,
}

/// One process's part of a hook. A forked child adds its own behind its parent's, which it must
/// not touch: threads are gone there, and mutexes may be locked for ever.
#[derive(Debug)]
struct Generation {
    number: u64,
    process: Process,
    next: OnceBox<Generation>,
}

/// What a hook has done in this process.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Events that were written to the spool.
    pub accepted: u64,
    /// Those that the destination acknowledged.
    pub delivered: u64,
    /// Those that never will be: dead letters, and events that were dropped, damaged, or perhaps
    /// deleted with the spool.
    pub undeliverable: u64,
    /// Those that still wait.
    pub pending: u64,
    /// Events for which `emit` returned an error.
    pub refused: u64,
    /// Events of which `atlas.hook.entity.ignore.pattern` left nothing.
    pub ignored: u64,
    /// Why the queue's shipper cannot deliver, if it cannot.
    pub outage: Option<String>,
}

impl Hook {
    /// Reads the settings and opens the spool. It does not wait for the network.
    ///
    /// # Errors
    /// If a setting is wrong, or the spool's folder cannot be used.
    pub fn open(config: Config) -> Result<Self, Error> {
        Self::with_settings(Arc::new(Settings::load(&config)?))
    }

    #[doc(hidden)]
    pub fn with_settings(settings: Arc<Settings>) -> Result<Self, Error> {
        let first = Generation::start(&settings)?;
        warn_of_setup(&settings, &first.process);
        Ok(Self(Arc::new(Shared { settings, is_closed: AtomicBool::new(false), first: Some(first) })))
    }

    /// Checks an event and appends it to the spool. From then on it survives `kill -9`. A builder
    /// may make several events, which are accepted together.
    ///
    /// # Errors
    /// If the event is bad, or the spool cannot take it. An outage is no error.
    pub fn emit(&self, event: impl Emittable) -> Result<(), Error> {
        self.emit_all([event])
    }

    /// [`emit`](Self::emit) for JSON: a notification, an envelope, a REST body or one entity.
    ///
    /// # Errors
    /// As for `emit`.
    pub fn emit_json(&self, json: impl AsRef<[u8]>) -> Result<(), Error> {
        self.emit(json.as_ref())
    }

    /// Accepts all the events or none. Together they may have 256 MiB.
    ///
    /// # Errors
    /// As for [`emit`](Self::emit). The message counts a bad event's place from 0.
    pub fn emit_all(&self, events: impl IntoIterator<Item = impl Emittable>) -> Result<(), Error> {
        let process = self.process()?;
        let mut events = events.into_iter().peekable();
        let mut intake = Intake::new(&self.0.settings.emit, &process.memo);
        let mut added = Ok(());
        let mut seen = 0;
        while added.is_ok()
            && let Some(event) = events.next()
        {
            if let Err(error) = event.add_to(&mut intake) {
                let is_one_of_several = seen > 0 || events.peek().is_some();
                added = Err(if is_one_of_several { error.during(format_args!("event {seen}")) } else { error });
            }
            seen += 1;
        }
        // An endless iterator gives `usize::MAX`, which would overflow the count.
        let total = seen + events.size_hint().0.min(u32::MAX as usize) as u64;
        if let Err(error) = &added
            && matches!(error.kind(), ErrorKind::SpoolFull | ErrorKind::Io)
        {
            process.refuse(total, error);
        }
        let checked = added.and_then(|()| self.require_open());
        let accepted = checked.and_then(|()| intake.accept(process));
        let ignored = match accepted {
            Ok(ignored) => ignored,
            Err(error) => {
                process.count_failed_emit(total, &error);
                return Err(error);
            }
        };
        if ignored > 0 {
            process.ignored.fetch_add(ignored, Relaxed);
        }
        // The close may have missed this batch, and no thread is left to sync it.
        if self.0.is_closed.load(SeqCst)
            && let Err(error) = process.close_writer()
        {
            tracing::error!("the last events may not survive a power cut: {error}");
        }
        Ok(())
    }

    /// Checks an event as `emit` and the shipper would, and neither stores nor sends it. This is for tests: unlike `emit`,
    /// it may wait for the network, to read the server's types. An attribute that Atlas would ignore is logged.
    ///
    /// # Errors
    /// If Atlas would discard or misapply the event. The error names the field.
    pub fn check(&self, event: impl Emittable) -> Result<Checked, Error> {
        self.require_open()?;
        let settings = &self.0.settings;
        let since_ns = EventChecker::now_ns();
        let mut checker = lock(&self.process()?.checker);
        checker.get_or_insert_with(|| EventChecker::new(settings)).check(settings, event, since_ns)
    }

    /// Syncs, then waits until every event that this hook has accepted so far is delivered, by this
    /// process or another. Says whether they were, in time. If one has become undeliverable, the next
    /// flush says no, once.
    pub fn flush(&self, timeout: Duration) -> bool {
        self.flush_status(timeout) == FlushStatus::Delivered
    }

    /// The same as [`flush`](Self::flush), but tells an outage from a dead letter and from a failed sync.
    pub fn flush_status(&self, timeout: Duration) -> FlushStatus {
        self.flush_unless(timeout, &mut || false)
    }

    /// The same, for a host with Ctrl-C: `is_interrupted` is asked between short waits.
    #[doc(hidden)]
    pub fn flush_unless(&self, timeout: Duration, is_interrupted: &mut dyn FnMut() -> bool) -> FlushStatus {
        match self.process() {
            Ok(process) => process.flush(timeout, is_interrupted),
            // This fails only in a forked child, which then has no spool to sync.
            Err(_) => FlushStatus::NotSynced,
        }
    }

    /// Flushes, and then reads the catalog until it shows every event that this hook has accepted so far, or a later change
    /// of the same entities. Says whether it did, in time. Unless the events go through the entity API, this needs
    /// `atlas.rest.address`, and a login that may read them.
    ///
    /// # Errors
    /// [`Missing`](ErrorKind::Missing) if Atlas has discarded an event, or one became undeliverable;
    /// [`CannotConfirm`](ErrorKind::CannotConfirm) if that cannot be found out. After either, the next call speaks only of
    /// later events.
    pub fn wait_until_applied(&self, timeout: Duration) -> Result<bool, Error> {
        self.wait_until_applied_unless(timeout, &mut || false)
    }

    #[doc(hidden)]
    pub fn wait_until_applied_unless(
        &self,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> Result<bool, Error> {
        self.process()?.wait_until_applied(&self.0.settings, timeout, is_interrupted)
    }

    /// Adds to the queue's lasting count of what never reached the spool, for an event that the host could not even make.
    #[doc(hidden)]
    pub fn count_invalid(&self, reason: &str) {
        if let Ok(process) = self.process() {
            process.invalid.add(&process.queue, 1, reason);
        }
    }

    /// Its counts. This reads a few small files.
    pub fn stats(&self) -> Stats {
        let Ok(process) = self.process() else { return Stats::default() };
        let WriterCounts { accepted, settled, undeliverable } = process.counts();
        Stats {
            accepted,
            delivered: settled - undeliverable,
            undeliverable,
            pending: accepted - settled,
            refused: process.refused.load(Relaxed),
            ignored: process.ignored.load(Relaxed),
            outage: ShipperStatus::of(&process.queue)
                .and_then(|shipper| shipper.status.outage)
                .map(|outage| outage.cause),
        }
    }

    /// Syncs, gives its shipper up to `timeout` to deliver, and stops. What is left stays in the
    /// spool, for the next hook or the daemon. Says whether all was delivered. A hook that does not
    /// ship does not wait. Closing again is harmless.
    ///
    /// # Errors
    /// If the last events could not be synced.
    pub fn close(&self, timeout: Duration) -> Result<bool, Error> {
        self.close_unless(timeout, &mut || false)
    }

    #[doc(hidden)]
    pub fn close_unless(&self, timeout: Duration, is_interrupted: &mut dyn FnMut() -> bool) -> Result<bool, Error> {
        let start = Instant::now();
        let was_closed = self.0.is_closed.swap(true, SeqCst);
        let Some(process) = self.0.current() else { return Ok(true) };
        let closed = process.close_writer();
        let timeout = if was_closed || !self.0.settings.ships() { Duration::ZERO } else { timeout };
        let delivery_timeout = timeout - (timeout / 4).min(MAX_HANDOVER_TIME);
        let time_left = |limit: Duration| limit.saturating_sub(start.elapsed());
        let flushed = process.flush(time_left(delivery_timeout), is_interrupted);
        let is_delivered = flushed == FlushStatus::Delivered;
        if is_delivered && !timeout.is_zero() {
            process.wait_for_tags(&self.0.settings, time_left(delivery_timeout), is_interrupted);
        }
        process.stop(time_left(timeout).min(MAX_STOP_TIME));
        if !is_delivered && !was_closed && !self.0.settings.spool.is_durable {
            let Stats { pending, undeliverable, .. } = self.stats();
            tracing::error!(
                "{} events are lost: they were not delivered, and the spool is off",
                pending + undeliverable
            );
        }
        closed.map(|()| is_delivered)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn require_open(&self) -> Result<(), Error> {
        if self.0.is_closed.load(SeqCst) {
            return Err(Error::new(ErrorKind::Closed, "the hook is closed"));
        }
        Ok(())
    }

    /// This process's part of the hook. In a forked child, the first call starts it.
    pub(crate) fn process(&self) -> Result<&Process, Error> {
        loop {
            if let Some(process) = self.0.current() {
                return Ok(process);
            }
            self.require_open()?;
            if let Some(last) = self.0.generations().last() {
                last.next.get_or_try_init(|| Generation::start(&self.0.settings))?;
            }
        }
    }
}

impl Shared {
    fn generations(&self) -> impl Iterator<Item = &Generation> {
        std::iter::successors(self.first.as_deref(), |generation| generation.next.get())
    }

    fn current(&self) -> Option<&Process> {
        let number = atlas_spool::fork_generation();
        self.generations().find(|generation| generation.number == number).map(|generation| &generation.process)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(process) = self.current()
            && !self.is_closed.load(SeqCst)
        {
            let _ = process.close_writer();
            process.stop(Duration::ZERO);
        }
        // A forked child must not drop its parent's writer and threads.
        let inherited = self.first.take_if(|first| first.number != atlas_spool::fork_generation());
        std::mem::forget(inherited);
    }
}

impl Generation {
    fn start(settings: &Arc<Settings>) -> Result<Box<Self>, Error> {
        let number = atlas_spool::fork_generation();
        Ok(Box::new(Self { number, process: Process::start(settings)?, next: OnceBox::new() }))
    }
}

fn warn_of_setup(settings: &Settings, process: &Process) {
    let dir = settings.spool.dir.display();
    if !settings.spool.is_durable {
        tracing::warn!("atlas.hook.spool.enabled is false: events wait in memory, and end with the process");
        return;
    }
    if let Some(kind) = OsDisk::network_file_system(process.queue.dir()) {
        tracing::warn!("the spool {dir} is on {kind}, where locks and syncs cannot be trusted; use a local disk");
    }
    let destination = settings.destination();
    if let Some(LastShipper { is_running, status: shipper }) = ShipperStatus::of(&process.queue)
        && is_running
    {
        if let Some(ours) = destination
            && shipper.destination != ours
        {
            tracing::warn!(
                "events in {dir} go to {}, not to {ours}, because {shipper} ships them",
                shipper.destination
            );
        }
        return;
    }
    if !settings.is_shipping_wanted || settings.ships() {
        return;
    }
    match destination {
        None => tracing::warn!(
            "no destination is set, so events only go to the spool. To deliver them, run: {}",
            settings.daemon_command()
        ),
        Some(ours) => tracing::warn!(
            "this program was built without the feature `kafka`, so events for {ours} only go to the spool. To deliver \
             them, run: {}",
            settings.daemon_command()
        ),
    }
}
