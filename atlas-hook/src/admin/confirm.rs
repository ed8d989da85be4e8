//! `confirm`: which of the events that were delivered are in the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_spool::{Clock, Entry, SystemClock};
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use crate::confirm::{Confirmer, Finding, MismatchText};
use crate::queue::{Deliveries, Delivery, RecordPlace, Route, Verdict};
use crate::settings::Settings;
use crate::{Error, ErrorKind};

const MAX_REASONS: usize = 10;
const MAX_UNKNOWN_EVENTS: usize = 100;
const MIN_PASS_GAP: Duration = Duration::from_millis(100);
const MAX_PASS_GAP: Duration = Duration::from_secs(5);
/// Between those limits, the gap between two passes is this part of the time that has gone by.
const PASS_GAP_DIVISOR: u32 = 8;

#[derive(Debug, Default, Serialize)]
pub struct Confirmed {
    pub applied: u64,
    pub superseded: u64,
    pub missing: u64,
    /// In the spool, or for Atlas's consumer.
    pub waiting: u64,
    pub unknown: u64,
    /// They were never delivered, and so are in none of the other counts.
    pub dead_letters: u64,
    pub missing_events: Vec<MissingEvent>,
    /// Some of those that are unknown.
    pub unknown_events: Vec<UnknownEvent>,
    /// Some of the reasons.
    pub why_unknown: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct MissingEvent {
    pub queue: String,
    pub accepted: String,
    #[serde(flatten)]
    pub place: Option<RecordPlace>,
    pub entity: String,
    pub expected: String,
    pub found: String,
}

#[derive(Debug, Serialize)]
pub struct UnknownEvent {
    pub queue: String,
    pub accepted: String,
    #[serde(flatten)]
    pub place: Option<RecordPlace>,
    pub reason: String,
}

/// One queue's part of the work.
struct Job<'a> {
    named: &'a NamedQueue,
    /// The events in question were accepted in this time.
    accepted_ns: std::ops::RangeInclusive<u64>,
    /// By their index in the journal.
    missing: BTreeMap<u64, MissingEvent>,
    unknown: BTreeMap<u64, UnknownEvent>,
    /// The deliveries before this index have been compared in this run, or were waiting.
    seen_end: u64,
    /// How many events have no entry in the journal, once that is known.
    unlisted: Option<Unlisted>,
}

/// How many delivered events have no entry in the journal.
struct Unlisted {
    /// The most that any pass has found.
    in_queue: u64,
    in_question: u64,
}

/// Compares all that was accepted since `since_ns`, and tries those that wait again until `timeout`.
pub fn confirm(
    settings: &Settings,
    queues: &[NamedQueue],
    since_ns: u64,
    timeout: Duration,
    progress: &dyn Progress,
) -> Result<Confirmed, Error> {
    let mut confirmer =
        Confirmer::new(&settings.values, settings.destination.as_ref(), Arc::default(), Duration::ZERO)?;
    let start = Instant::now();
    if !timeout.is_zero() {
        confirmer.set_deadline(start.checked_add(timeout));
    }
    let mut jobs = queues.iter().map(|named| Job::new(named, since_ns)).collect::<Result<Vec<_>, _>>()?;
    for job in &mut jobs {
        let mut all = Confirmed::default();
        job.count(&mut all)?;
        progress.add_total(all.applied + all.superseded + all.missing + all.waiting + all.unknown);
    }
    let mut why_unknown = BTreeSet::new();
    let mut report = loop {
        let has_time_left = start.elapsed() < timeout;
        confirmer.is_patient = has_time_left;
        match pass_over_all(&mut jobs, &mut confirmer, progress, &mut why_unknown) {
            Ok(report) if report.waiting == 0 || !has_time_left => break report,
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::Io && has_time_left => {}
            Err(error) => return Err(error),
        }
        let gap = (start.elapsed() / PASS_GAP_DIVISOR).clamp(MIN_PASS_GAP, MAX_PASS_GAP);
        let time_left = timeout.saturating_sub(start.elapsed());
        std::thread::sleep(gap.min(time_left));
    };
    for job in jobs {
        report.missing_events.extend(job.missing.into_values());
        report.unknown_events.extend(job.unknown.into_values());
    }
    report.why_unknown.extend(why_unknown);
    Ok(report)
}

/// Makes one pass over each queue, and gives the counts after it.
fn pass_over_all(
    jobs: &mut [Job<'_>],
    confirmer: &mut Confirmer,
    progress: &dyn Progress,
    why_unknown: &mut BTreeSet<String>,
) -> Result<Confirmed, Error> {
    let mut report = Confirmed::default();
    for job in jobs {
        // First, so that an event that is delivered meanwhile is in one of the counts.
        report.waiting += job.count_pending()?;
        job.pass(confirmer, progress, why_unknown)?;
        job.count(&mut report)?;
    }
    Ok(report)
}

impl Confirmed {
    fn count(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Waiting => self.waiting += 1,
            Verdict::Applied => self.applied += 1,
            Verdict::Superseded | Verdict::Requeued => self.superseded += 1,
            Verdict::Missing => self.missing += 1,
            Verdict::Unknown | Verdict::Vanished => self.unknown += 1,
        }
    }
}

impl<'a> Job<'a> {
    fn new(named: &'a NamedQueue, since_ns: u64) -> Result<Self, Error> {
        // After the clock has stepped back, events seem to be from the future.
        let segment_ends_ns = named.queue.status()?.segments.into_iter().map(|segment| segment.last_ns);
        let mut end_ns = segment_ends_ns.fold(SystemClock.now_ns(), u64::max);
        let deliveries = Deliveries::of(&named.queue)?;
        let index = deliveries.index_at(since_ns)?;
        deliveries.for_each_from(index, |delivery| end_ns = end_ns.max(delivery.accepted_ns))?;
        Ok(Self {
            named,
            accepted_ns: since_ns..=end_ns,
            missing: BTreeMap::new(),
            unknown: BTreeMap::new(),
            seen_end: 0,
            unlisted: None,
        })
    }

    fn since_ns(&self) -> u64 {
        *self.accepted_ns.start()
    }

    fn pass(
        &mut self,
        confirmer: &mut Confirmer,
        progress: &dyn Progress,
        why_unknown: &mut BTreeSet<String>,
    ) -> Result<(), Error> {
        let NamedQueue { name, queue } = self.named;
        let deliveries = Deliveries::of(queue)?;
        let index = deliveries.index_at(self.since_ns())?;
        let is_open = |delivery: &Delivery| match delivery.verdict {
            Verdict::Waiting => true,
            // A daemon may have judged it since the last pass, and a daemon keeps no details.
            Verdict::Missing => !self.missing.contains_key(&delivery.index),
            _ => false,
        };
        let is_wanted = |delivery: &Delivery| {
            self.accepted_ns.contains(&delivery.accepted_ns) && (delivery.index >= self.seen_end || is_open(delivery))
        };
        let mut newly_missing = Vec::new();
        let passed = confirmer.pass(queue, index, is_wanted, &mut |delivery, finding: Finding| {
            let is_settled = finding.verdict != Verdict::Waiting;
            progress.advance(u64::from(is_settled));
            if let Some(reason) = finding.why_unknown {
                if why_unknown.len() < MAX_REASONS {
                    why_unknown.insert(reason.clone());
                }
                if self.unknown.len() < MAX_UNKNOWN_EVENTS {
                    let accepted = format::time(delivery.accepted_ns);
                    let event = UnknownEvent { queue: name.clone(), accepted, place: delivery.place(), reason };
                    self.unknown.insert(delivery.index, event);
                }
            }
            if let Some(MismatchText { entity, expected, found }) = finding.mismatch {
                let accepted = format::time(delivery.accepted_ns);
                let place = delivery.place();
                let event = MissingEvent { queue: name.clone(), accepted, place, entity, expected, found };
                newly_missing.push((delivery.index, event));
            }
        });
        // What a pass has found before it failed still counts.
        self.missing.extend(newly_missing);
        passed?;
        self.seen_end = deliveries.indexes().end;
        Ok(())
    }

    /// How many of the events in question are still in the spool.
    fn count_pending(&self) -> Result<u64, Error> {
        let status = self.named.queue.status()?;
        match status.oldest_ns {
            Some(oldest_ns) if oldest_ns < self.since_ns() => Ok(self.count_in_time(self.named.queue.pending()?)),
            Some(oldest_ns) if self.accepted_ns.contains(&oldest_ns) => Ok(status.pending),
            _ => Ok(0),
        }
    }

    /// Adds the verdicts that the journal has, the dead letters, and the events that the journal lacks.
    fn count(&mut self, report: &mut Confirmed) -> Result<(), Error> {
        let queue = &self.named.queue;
        // The totals first, since a shipper adds to the journal before it adds to them.
        let totals = queue.totals()?;
        let deliveries = Deliveries::of(queue)?;
        let index = deliveries.index_at(self.since_ns())?;
        let mut readable = 0;
        let mut listed = 0;
        deliveries.for_each_from(index, |delivery| {
            readable += 1;
            if !self.accepted_ns.contains(&delivery.accepted_ns) {
                return;
            }
            listed += 1;
            if delivery.route != Route::DeadLetter {
                report.count(delivery.verdict);
            }
        })?;
        report.dead_letters += self.count_dead_letters()?;

        let journal = deliveries.indexes();
        let damaged = journal.end - index - readable;
        let never_written = (totals.delivered + totals.dead).saturating_sub(journal.end);
        let lost = never_written + damaged;
        let are_all_in_question = self.since_ns() == 0 && journal.start == 0;
        let unlisted =
            if lost == 0 || are_all_in_question { lost } else { self.count_unlisted_in_archive(lost, listed)? };
        // `lost` dips while a busy shipper's journal is ahead of its totals.
        let most_lost = self.unlisted.as_ref().map_or(lost, |earlier| earlier.in_queue.max(lost));
        self.unlisted = Some(Unlisted { in_queue: most_lost, in_question: unlisted });
        if unlisted > 0 {
            report.unknown += unlisted;
            let why = "the record of its delivery is lost, or its shipper was of the first release, which kept none";
            report.why_unknown.insert(why.into());
        }
        Ok(())
    }

    fn count_dead_letters(&self) -> Result<u64, Error> {
        let letters = self.named.queue.dead_letters().pending()?.flatten();
        let is_since = |entry: &Entry| matches!(entry, Entry::Record(letter) if letter.time_ns >= self.since_ns());
        Ok(letters.filter(is_since).count() as u64)
    }

    /// `listed` of the events in question have an entry in the journal. Reading the archive is slow, so an earlier count
    /// stands until the journal has lost more.
    fn count_unlisted_in_archive(&self, lost: u64, listed: u64) -> Result<u64, Error> {
        if let Some(earlier) = &self.unlisted
            && earlier.in_queue >= lost
        {
            return Ok(earlier.in_question);
        }
        let archived = self.count_in_time(self.named.queue.confirmed()?);
        Ok(archived.saturating_sub(listed))
    }

    fn count_in_time(&self, entries: impl Iterator<Item = Result<Entry, atlas_spool::Error>>) -> u64 {
        let is_in_time =
            |entry: &Entry| matches!(entry, Entry::Record(record) if self.accepted_ns.contains(&record.time_ns));
        entries.flatten().filter(is_in_time).count() as u64
    }
}
