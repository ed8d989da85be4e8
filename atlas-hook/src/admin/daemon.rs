//! Shipping every queue under the spool dir. A shipper costs threads and descriptors, so only a queue with files to
//! deliver has one, and if there are more such queues than descriptors for them, they take turns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_spool::{Clock, SystemClock};
use nix::sys::resource::{Resource, getrlimit};

use super::format::count;
use super::queues::{NamedQueue, Queues, require_spool, stranded_spools};
use super::status::QueueStatus;
use crate::Error;
use crate::catalog::CatalogAccess;
use crate::queue::TagNote;
use crate::settings::Settings;
use crate::ship::Shipper;
use crate::signal::Signal;

/// For the shippers to get their last answers, save their positions and give their locks up.
const HANDOVER: Duration = Duration::from_secs(5);
/// A shipper is stopped once its queue has been empty for this long.
const STOP_IDLE_AFTER: Duration = Duration::from_secs(5);
/// While other queues wait for a shipper, a busy one keeps its own for this long.
const TURN: Duration = Duration::from_secs(10);
/// Its files, its watch, and its connections to a few brokers.
const DESCRIPTORS_PER_SHIPPER: u64 = 16;
/// Each has five threads or so.
const MAX_SHIPPERS: u64 = 64;
/// The usual limit, for when the real one cannot be read.
const DEFAULT_DESCRIPTOR_LIMIT: u64 = 1024;

pub struct Daemon {
    settings: Arc<Settings>,
    max_shippers: usize,
    /// Whether it has a login to add tags with.
    adds_tags: bool,
    queues: BTreeMap<String, QueueState>,
    /// Shippers that were stopped, and still hold descriptors.
    stopping: Vec<Shipper>,
    /// What was warned of at the last scan.
    warnings: BTreeSet<String>,
    /// Stops the renewal of the ticket.
    signal: Arc<Signal>,
}

#[derive(Default)]
struct QueueState {
    shipper: Option<Shipper>,
    /// When it last got a shipper.
    started: Option<Instant>,
    /// Since when it has had no files to deliver.
    empty_since: Option<Instant>,
    /// When the last scan began that found it so. An event after that is not a backlog.
    seen_empty_ns: Option<u64>,
}

/// How many files and sockets this process may have open.
pub fn descriptor_limit() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(DEFAULT_DESCRIPTOR_LIMIT, |(soft, _)| soft)
}

impl Daemon {
    /// Checks the settings. Nothing is shipped before the first [`scan`](Self::scan).
    pub fn new(mut settings: Arc<Settings>) -> Result<Self, Error> {
        if settings.destination.is_none() {
            return Err(Error::settings("no destination is set; set atlas.kafka.bootstrap.servers, or a REST mode"));
        }
        require_spool(&settings)?;
        Arc::make_mut(&mut settings).ship.login_gate = Some(Arc::default());
        Queues::find(&settings)?;
        // The other half is for HTTP connections, and for looking at the queues.
        let max_shippers = (descriptor_limit() / 2 / DESCRIPTORS_PER_SHIPPER).clamp(1, MAX_SHIPPERS) as usize;
        let signal = Arc::<Signal>::default();
        #[cfg(feature = "kafka")]
        keep_ticket_valid(&settings, signal.clone())?;
        Ok(Self {
            signal,
            adds_tags: CatalogAccess::is_given(&settings.values),
            settings,
            max_shippers,
            queues: BTreeMap::new(),
            stopping: Vec::new(),
            warnings: BTreeSet::new(),
        })
    }

    /// Starts shippers for the queues that need one, and stops those that are no longer needed.
    pub fn scan(&mut self) -> Option<Queues> {
        let mut warnings = BTreeSet::new();
        let queues = Queues::find(&self.settings);
        match &queues {
            Ok(queues) => self.assign_shippers(queues, &mut warnings),
            Err(error) => {
                warnings.insert(error.to_string());
            }
        }
        for warning in warnings.difference(&self.warnings) {
            tracing::warn!("{warning}");
        }
        self.warnings = warnings;
        queues.ok()
    }

    fn assign_shippers(&mut self, queues: &Queues, warnings: &mut BTreeSet<String>) {
        warnings.extend(queues.errors.iter().cloned());
        for dir in &queues.private {
            let dir = dir.display();
            warnings.insert(format!("{dir} is private, and so not shipped; its hooks need atlas.hook.spool.group"));
        }
        if queues.errors.is_empty() {
            self.queues.retain(|name, _| queues.readable.binary_search_by(|found| found.name.cmp(name)).is_ok());
        }
        let waiting = self.find_waiting(&queues.readable);
        self.stop_unneeded(&queues.readable, waiting.len());
        for found in waiting.into_iter().take(self.free_places()) {
            if let Err(error) = self.start(found) {
                warnings.insert(format!("cannot ship {}: {error}", found.name));
            }
        }
    }

    /// The queues that have files and no shipper, the one that has waited longest first.
    fn find_waiting<'q>(&mut self, queues: &'q [NamedQueue]) -> Vec<&'q NamedQueue> {
        let now_ns = SystemClock.now_ns();
        let mut waiting = Vec::new();
        for found in queues {
            let has_work = found.queue.has_files_to_consume().unwrap_or(true) || self.has_tags_to_add(found);
            let state = self.queues.entry(found.name.clone()).or_default();
            if has_work {
                state.empty_since = None;
                if state.shipper.is_none() {
                    waiting.push((state.started, found));
                }
            } else {
                state.empty_since.get_or_insert_with(Instant::now);
                state.seen_empty_ns = Some(now_ns);
            }
        }
        waiting.sort_by_key(|(started, _)| *started);
        waiting.into_iter().map(|(_, found)| found).collect()
    }

    fn has_tags_to_add(&self, found: &NamedQueue) -> bool {
        self.adds_tags && TagNote::count(&found.queue) > 0
    }

    fn stop_unneeded(&mut self, queues: &[NamedQueue], waiting: usize) {
        let is_contended = waiting > self.free_places() + self.stopping.len();
        for found in queues {
            let Some(state) = self.queues.get_mut(&found.name) else { continue };
            if state.shipper.is_none() {
                continue;
            }
            let is_idle = state.empty_since.is_some_and(|since| since.elapsed() >= STOP_IDLE_AFTER);
            let has_had_its_turn = state.started.is_some_and(|started| started.elapsed() >= TURN);
            let is_done =
                || !found.queue.has_evident_backlog() && found.queue.status().is_ok_and(|status| status.pending == 0);
            let must_stop = is_idle || (is_contended && (has_had_its_turn || is_done()));
            if must_stop && let Some(shipper) = state.shipper.take() {
                shipper.stop(Duration::ZERO);
                self.stopping.push(shipper);
            }
        }
    }

    fn free_places(&mut self) -> usize {
        self.stopping.retain(|shipper| !shipper.has_ended());
        let running = self.queues.values().filter(|state| state.shipper.is_some()).count();
        self.max_shippers.saturating_sub(running + self.stopping.len())
    }

    fn start(&mut self, found: &NamedQueue) -> Result<(), Error> {
        let state = self.queues.entry(found.name.clone()).or_default();
        let backlog_end_ns = state.seen_empty_ns.take().unwrap_or_else(|| SystemClock.now_ns());
        let Settings { ship, destination, .. } = &*self.settings;
        state.started = Some(Instant::now());
        state.shipper = Some(Shipper::start(ship, &found.queue, destination.as_ref(), backlog_end_ns)?);
        Ok(())
    }

    /// Whether every queue that this user may read was seen, and is empty.
    pub fn is_drained(&self, queues: &Queues) -> bool {
        // Counting a backlog's events at each call would cost about as much as delivering them.
        let is_empty = |found: &NamedQueue| {
            !found.queue.has_evident_backlog() && !is_unfinished(&QueueStatus::of(found, &self.settings))
        };
        queues.errors.is_empty()
            && queues.readable.iter().all(is_empty)
            && !queues.readable.iter().any(|found| self.has_tags_to_add(found))
    }

    /// Stops the shippers, logs what is left, and says whether every queue was seen, and is empty.
    pub fn stop(mut self) -> Result<bool, Error> {
        self.signal.stop();
        // While the shippers still hold their queues, or the reason would be that they are gone.
        let before = self.statuses(&Queues::find(&self.settings).unwrap_or_default());
        let reasons = before.into_iter().filter_map(|status| Some((status.queue, status.not_moving?))).collect();
        self.stop_shippers();

        let queues = Queues::find(&self.settings)?;
        let after = self.statuses(&queues);
        warn_of_events_left(&queues, &after, &reasons);
        let tags: u64 = after.iter().map(|status| status.counts.tags_waiting).sum();
        if tags > 0 {
            let why = if self.adds_tags { "" } else { ", for want of a REST login" };
            tracing::warn!("the tags and labels of {} wait{why}", count(tags, "event"));
        }
        let stranded = warn_of_stranded(&self.settings);
        let is_all_seen = queues.errors.is_empty() && queues.private.is_empty() && stranded == 0;
        let has_tags_to_add = self.adds_tags && tags > 0;
        let is_empty = is_all_seen && !after.iter().any(is_unfinished) && !has_tags_to_add;
        if is_empty {
            tracing::info!("nothing waits in {}", count(after.len() as u64, "queue"));
        }
        Ok(is_empty)
    }

    fn statuses(&self, queues: &Queues) -> Vec<QueueStatus> {
        queues.readable.iter().map(|queue| QueueStatus::of(queue, &self.settings)).collect()
    }

    fn stop_shippers(&mut self) {
        for state in self.queues.values_mut() {
            self.stopping.extend(state.shipper.take());
        }
        let start = Instant::now();
        // All are told before any is waited for, so that they end side by side.
        for shipper in &self.stopping {
            shipper.stop(Duration::ZERO);
        }
        for shipper in &self.stopping {
            shipper.stop(HANDOVER.saturating_sub(start.elapsed()));
        }
    }
}

/// `reasons` says, by queue, why its events did not move.
fn warn_of_events_left(queues: &Queues, statuses: &[QueueStatus], reasons: &BTreeMap<String, String>) {
    for status in statuses.iter().filter(|status| is_unfinished(status)) {
        let why = reasons.get(&status.queue).map(|why| format!(": {why}")).unwrap_or_default();
        tracing::warn!("{} waiting in the queue {}{why}", count(status.counts.pending, "event"), status.queue);
    }
    let dead_letters: u64 = statuses.iter().map(|status| status.counts.dead_letters).sum();
    if dead_letters > 0 {
        tracing::warn!("{} left; `atlas-hook spool cat --dead` shows why", count(dead_letters, "dead letter"));
    }
    for error in &queues.errors {
        tracing::warn!("events may wait: {error}");
    }
    if !queues.private.is_empty() {
        tracing::warn!("events may wait in {}", count(queues.private.len() as u64, "private folder"));
    }
}

/// Returns how many default dirs of other destinations have events that wait.
pub fn warn_of_stranded(settings: &Settings) -> usize {
    let stranded = stranded_spools(settings);
    for dir in &stranded {
        tracing::warn!(
            "events wait in {0}, the spool of another destination. If they are for this one, deliver them with -D \
             atlas.hook.spool.dir={0}",
            dir.display()
        );
    }
    stranded.len()
}

/// An idle queue has no shipper to renew a Kerberos ticket, and one that has run out cannot be renewed.
#[cfg(feature = "kafka")]
fn keep_ticket_valid(settings: &Settings, signal: Arc<Signal>) -> Result<(), Error> {
    let Some(crate::transport::Destination::Kafka(kafka)) = settings.destination.clone() else { return Ok(()) };
    crate::signal::Worker::spawn("atlas-ticket", signal.clone(), move || {
        loop {
            let gap = match kafka.login() {
                Ok(login) => login.renew_ticket(),
                // Its files may be mended in a while.
                Err(_) => Some(TURN),
            };
            let Some(gap) = gap else { return };
            if signal.is_stopped() {
                return;
            }
            signal.sleep(gap);
        }
    })?;
    Ok(())
}

fn is_unfinished(status: &QueueStatus) -> bool {
    status.counts.pending > 0 || !status.problems.is_empty()
}
