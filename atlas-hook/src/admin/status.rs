//! How a queue is doing, from its files alone.

use std::collections::BTreeMap;
use std::time::Duration;

use atlas_spool::{Clock, Queue, Status, SystemClock};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};
use serde::Serialize;

use super::format;
use super::queues::NamedQueue;
use crate::queue::{Checkpoint, Deliveries, InvalidCounter, LastShipper, Redirects, ShipperStatus, TagNote};
use crate::settings::Settings;
use crate::types::TypeSource;

/// A busy shipper gives a sign of life every 2 s, between calls that can take 3 s.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

const NO_SHIPPER: &str = "no shipper is running";

/// Atlas takes minutes for so many events.
const LARGE_BACKLOG: u64 = 1000;

/// What is counted for one queue, or for all.
#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub pending: u64,
    pub pending_bytes: u64,
    /// 0 when nothing waits.
    pub oldest_age_secs: f64,
    pub dead_letters: u64,
    pub damaged: u64,
    pub accepted: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub refused: u64,
    /// Events that never reached the spool, since they were invalid or their engine failed to report them.
    pub invalid: u64,
    /// Events that the daemon has found missing from the catalog.
    pub missing: u64,
    /// Events of which it could not find that out.
    pub unconfirmable: u64,
    /// Since the delivery of the oldest event that the daemon has yet to confirm; 0 if there is none.
    pub oldest_unconfirmed_secs: f64,
    /// How many fewer messages than events went out, with compaction.
    pub saved_messages: u64,
    /// Events whose tags and labels have yet to be added over REST.
    pub tags_waiting: u64,
    /// Entities to which some could not be added.
    pub tags_failed: u64,
    pub unknown_datasets: u64,
    /// OpenLineage runs that were pushed out of the memo before they ended.
    pub forgotten_runs: u64,
    pub disk_bytes: u64,
    pub archive_bytes: u64,
}

impl Counts {
    pub fn plus(mut self, other: &Self) -> Self {
        self.oldest_age_secs = self.oldest_age_secs.max(other.oldest_age_secs);
        self.oldest_unconfirmed_secs = self.oldest_unconfirmed_secs.max(other.oldest_unconfirmed_secs);
        for (sum, more) in [
            (&mut self.pending, other.pending),
            (&mut self.pending_bytes, other.pending_bytes),
            (&mut self.dead_letters, other.dead_letters),
            (&mut self.damaged, other.damaged),
            (&mut self.accepted, other.accepted),
            (&mut self.delivered, other.delivered),
            (&mut self.dropped, other.dropped),
            (&mut self.refused, other.refused),
            (&mut self.invalid, other.invalid),
            (&mut self.unconfirmable, other.unconfirmable),
            (&mut self.missing, other.missing),
            (&mut self.saved_messages, other.saved_messages),
            (&mut self.tags_waiting, other.tags_waiting),
            (&mut self.tags_failed, other.tags_failed),
            (&mut self.unknown_datasets, other.unknown_datasets),
            (&mut self.forgotten_runs, other.forgotten_runs),
            (&mut self.disk_bytes, other.disk_bytes),
            (&mut self.archive_bytes, other.archive_bytes),
        ] {
            *sum = sum.saturating_add(more);
        }
        self
    }
}

#[derive(Debug, Serialize)]
pub struct RunningShipper {
    pub pid: u32,
    pub host: String,
    pub destination: String,
}

#[derive(Debug, Default, Serialize)]
pub struct QueueStatus {
    pub queue: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub shipper: Option<RunningShipper>,
    /// Why what waits does not move, if that is so.
    pub not_moving: Option<String>,
    /// Whether someone should look into that. A pause or a change of shipper is not being stuck.
    pub is_stuck: bool,
    /// Whether its events are checked against types: by its shipper, or with none, by one with these settings.
    pub is_checked: bool,
    /// Against which, or else why not.
    pub checking: String,
    /// Whether a daemon confirms its deliveries.
    pub is_confirmed: bool,
    /// When the last invalid event came, and what was wrong.
    pub last_invalid: Option<String>,
    /// Files that cannot be read, and whose events are not counted.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    /// From the topic that events were emitted for to the one that they go to.
    pub redirects: BTreeMap<String, String>,
}

impl QueueStatus {
    pub fn of(NamedQueue { name, queue }: &NamedQueue, settings: &Settings) -> Self {
        let mut report = Self { queue: name.clone(), ..Self::default() };
        let status = queue.status().unwrap_or_else(|error| {
            report.problems.push(error.to_string());
            Default::default()
        });
        report.add_spool_counts(&status);
        report.add_invalid_events(queue);
        report.add_confirming(queue);
        report.add_tags(queue);
        report.add_savings_and_memo(queue);
        report.add_spool_faults(&status);
        let LastShipper { is_running, status: shipper } = ShipperStatus::of(queue).unwrap_or_default();
        if status.pending > 0 {
            report.explain_wait(queue, &status, is_running, &shipper);
        }
        match Redirects::read(queue) {
            Ok(redirects) => report.redirects = redirects.topics,
            Err(error) => report.problems.push(error.to_string()),
        }
        if let Some(problem) = report.problems.first() {
            report.not_moving.get_or_insert_with(|| problem.clone());
            report.is_stuck = true;
        }
        if is_running
            && let Some(ours) = settings.destination()
            && ours != shipper.destination
        {
            let theirs = &shipper.destination;
            report.warnings.push(format!("its shipper delivers to {theirs}, and these settings say {ours}"));
        }
        report.add_checking(is_running, &shipper, settings);
        report.warn_of_compaction(if is_running { shipper.compacts } else { settings.ship.compacts });
        if is_running {
            let ShipperStatus { pid, host, destination, .. } = shipper;
            report.shipper = Some(RunningShipper { pid, host, destination });
        }
        report
    }

    /// As a short job leaves its queue, with nothing known to be in the way of the next one.
    pub(super) fn only_lacks_shipper(&self) -> bool {
        self.problems.is_empty() && self.not_moving.as_deref() == Some(NO_SHIPPER)
    }

    fn add_spool_counts(&mut self, status: &Status) {
        let totals = status.totals;
        let settled = [totals.delivered, totals.dead, totals.dropped, totals.damaged];
        let counts = &mut self.counts;
        counts.pending = status.pending;
        counts.pending_bytes = status.pending_bytes;
        counts.oldest_age_secs = status.oldest_ns.map_or(0.0, secs_since);
        counts.dead_letters = status.dead_letters;
        counts.damaged = status.damaged;
        counts.accepted = settled.into_iter().fold(status.pending, u64::saturating_add);
        counts.delivered = totals.delivered;
        counts.dropped = totals.dropped;
        counts.refused = status.refused;
        counts.disk_bytes = status.disk_bytes;
        counts.archive_bytes = status.archive_bytes;
    }

    fn add_invalid_events(&mut self, queue: &Queue) {
        let invalid = InvalidCounter::read(queue);
        self.counts.invalid = invalid.count;
        if invalid.count > 0 {
            self.last_invalid = Some(format!("{}: {}", format::time(invalid.last_ns), invalid.note));
        }
    }

    fn add_confirming(&mut self, queue: &Queue) {
        let Some(checkpoint) = Checkpoint::read(queue) else { return };
        self.is_confirmed = true;
        self.counts.unconfirmable = checkpoint.unknown;
        self.counts.missing = checkpoint.missing_before + checkpoint.missing_after;
        if let Ok(deliveries) = Deliveries::of(queue)
            && let Ok(Some(unconfirmed)) = deliveries.get(checkpoint.next)
        {
            self.counts.oldest_unconfirmed_secs = secs_since(unconfirmed.delivered_ns);
        }
        if let Some(why) = checkpoint.failure {
            self.warnings.push(format!("its deliveries are not being confirmed: {why}"));
        }
        if checkpoint.unknown > 0 {
            let events = format::count(checkpoint.unknown, "event");
            self.warnings.push(format!("{events} could not be confirmed; the last, since {}", checkpoint.why_unknown));
        }
    }

    fn add_tags(&mut self, queue: &Queue) {
        let failed = TagNote::failures(queue);
        self.counts.tags_failed = failed.count;
        self.counts.tags_waiting = TagNote::count(queue);
        if failed.count > 0 {
            self.warnings.push(format!("at {}, {}", format::time(failed.last_ns), failed.note));
        }
    }

    fn add_savings_and_memo(&mut self, queue: &Queue) {
        let openlineage = crate::memo::Note::of(queue);
        self.counts.unknown_datasets = openlineage.unknown_datasets;
        self.counts.forgotten_runs = openlineage.forgotten_runs;
        self.counts.saved_messages = crate::queue::saved_messages(queue);
    }

    fn add_spool_faults(&mut self, status: &Status) {
        self.problems.extend(status.problems.iter().map(ToString::to_string));
        if status.totals.positions_lost_ns > 0 {
            let when = format::time(status.totals.positions_lost_ns);
            self.warnings.push(format!("the delivered position was found lost at {when}, so events were repeated"));
        }
        if let Some(example) = status.foreign_files.first() {
            let files = format::count(status.foreign_files.len() as u64, "stray file");
            self.warnings.push(format!("{files}, left alone, such as {example}"));
        }
    }

    /// For a queue in which events wait: why they do not move, if that is so, and whether someone should look into it.
    fn explain_wait(&mut self, queue: &Queue, status: &Status, is_running: bool, shipper: &ShipperStatus) {
        // No shipper can take the lock there, nor say so in the queue.
        if access(queue.dir(), AccessFlags::W_OK) == Err(Errno::EROFS) {
            let dir = queue.dir().display();
            self.set_stuck(format!("the spool cannot be used: {dir} is on a read-only file system"));
            return;
        }
        let oldest_age = status.oldest_ns.map(since).unwrap_or_default();
        let outage = shipper.outage.as_ref();
        let outage = outage.map(|outage| format!("{} (for {})", outage.cause, format::age(since(outage.since_ns))));
        if !is_running {
            if let Some(outage) = outage {
                self.set_stuck(format!("{NO_SHIPPER}; the last one found that {outage}"));
            } else {
                self.not_moving = Some(NO_SHIPPER.into());
                self.is_stuck = oldest_age > LONGEST_SILENCE;
            }
            return;
        }
        let silence = since(shipper.alive_ns);
        if silence > LONGEST_SILENCE && oldest_age > LONGEST_SILENCE {
            let silence = format::age(silence);
            self.set_stuck(format!(
                "{shipper} holds the queue, and has been silent for {silence}; resume it or end it"
            ));
            return;
        }
        let pause = time_until(shipper.paused_until_ns).map(|left| format!("pausing after an outage, for {left} more"));
        if let Some(why) = outage.or(shipper.blocked.clone()) {
            let now_pausing = pause.map(|pause| format!("; now {pause}")).unwrap_or_default();
            self.set_stuck(format!("{why}{now_pausing}"));
        } else if pause.is_some() {
            self.not_moving = pause;
        } else if let Some(left) = time_until(shipper.request_deadline_ns) {
            self.not_moving = Some(format!("waiting {left} more for an earlier shipper's last request"));
        }
    }

    fn set_stuck(&mut self, why: String) {
        self.not_moving = Some(why);
        self.is_stuck = true;
    }

    fn add_checking(&mut self, is_running: bool, shipper: &ShipperStatus, settings: &Settings) {
        let source = if is_running {
            shipper.check.as_ref().map(|check| check.source.clone())
        } else {
            TypeSource::find(&settings.values).map(|source| source.to_string())
        };
        let Some(source) = source else {
            self.checking = format!("no types are known; {}", TypeSource::HOW_TO_SET);
            return;
        };
        if let Some(check) = &shipper.check
            && check.source == source
            && let Some(failure) = &check.failure
        {
            self.checking = failure.clone();
            return;
        }
        self.is_checked = true;
        self.checking = format!("against the types {source}");
    }

    fn warn_of_compaction(&mut self, compacts: bool) {
        if compacts && !self.is_checked {
            self.warnings.push("events are not compacted, since they are not checked against types".into());
        }
        if !compacts && self.counts.pending >= LARGE_BACKLOG {
            let hint = "with atlas.hook.compact=true, Atlas may apply this backlog several times sooner";
            self.warnings.push(hint.into());
        }
    }
}

fn since(time_ns: u64) -> Duration {
    Duration::from_nanos(SystemClock.now_ns().saturating_sub(time_ns))
}

/// To the millisecond.
fn secs_since(time_ns: u64) -> f64 {
    since(time_ns).as_millis() as f64 / 1000.0
}

/// In words; `None` if that time has passed.
fn time_until(end_ns: u64) -> Option<String> {
    let left_ns = end_ns.checked_sub(SystemClock.now_ns())?;
    Some(format::age(Duration::from_nanos(left_ns)))
}
