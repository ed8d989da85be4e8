//! Waiting until one writer's events are in the catalog.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use atlas_spool::Queue;

use crate::confirm::{Confirmer, Finding, MismatchText};
use crate::queue::{Deliveries, Delivery, Route, Verdict};
use crate::settings::Settings;
use crate::signal::{Signal, Worker};
use crate::{Error, ErrorKind};

/// How often a wait asks whether it is interrupted.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The gap between two readings of the catalog is an eighth of the time waited so far, within these limits.
const MIN_PASS_GAP: Duration = Duration::from_millis(50);
const MAX_PASS_GAP: Duration = Duration::from_secs(2);

/// Some delivered events of one writer.
pub struct Awaited {
    pub queue: Queue,
    pub writer: u64,
    pub sequences: Range<u64>,
    /// None of them was accepted before this.
    pub since_ns: u64,
}

/// What is known so far of the awaited events.
struct Progress {
    /// The journal's indexes of the events that have no verdict yet.
    undecided: HashSet<u64>,
    failure: Option<Error>,
}

impl Awaited {
    /// `None` if the wait ends first. The requests are made on a thread of their own, which is left behind then.
    pub fn wait(
        self,
        settings: &Settings,
        timeout: Duration,
        is_interrupted: &mut dyn FnMut() -> bool,
    ) -> Option<Result<(), Error>> {
        let start = Instant::now();
        let signal = Arc::<Signal>::default();
        let (sender, receiver) = mpsc::channel();
        let values = settings.values.clone();
        let destination = settings.destination.clone();
        let stop = signal.clone();
        let spawned = Worker::spawn("atlas-confirm", signal.clone(), move || {
            let new_confirmer = || Confirmer::new(&values, destination.as_ref(), stop.clone(), Duration::ZERO);
            let _ = sender.send(self.confirm(new_confirmer, &stop));
        });
        let mut outcome = spawned.err().map(Err);
        while outcome.is_none()
            && let Some(left) = timeout.checked_sub(start.elapsed())
            && !is_interrupted()
        {
            outcome = receiver.recv_timeout(left.min(POLL_INTERVAL)).ok();
        }
        signal.stop();
        outcome
    }

    fn confirm(&self, new_confirmer: impl FnOnce() -> Result<Confirmer, Error>, stop: &Signal) -> Result<(), Error> {
        let deliveries = Deliveries::of(&self.queue)?;
        let start = Instant::now();
        let mut progress = self.find_in_journal(&deliveries)?;
        if progress.undecided.is_empty() {
            return progress.into_result();
        }
        let mut confirmer = new_confirmer()?;
        confirmer.is_patient = true;
        let mut has_warned = false;
        while let Some(first) = progress.undecided.iter().min().copied() {
            deliveries.for_each_from(first, |delivery| progress.give_up_if_requeued(delivery))?;
            let wanted = progress.undecided.clone();
            let is_wanted = |delivery: &Delivery| wanted.contains(&delivery.index);
            let mut on_finding = |delivery: &Delivery, finding| progress.record(delivery, finding);
            if let Err(error) = confirmer.pass(&self.queue, first, is_wanted, &mut on_finding) {
                if error.kind() != ErrorKind::Io {
                    return Err(error);
                }
                if !has_warned {
                    has_warned = true;
                    tracing::warn!("{error}");
                }
            }
            if !progress.undecided.is_empty() {
                stop.sleep((start.elapsed() / 8).clamp(MIN_PASS_GAP, MAX_PASS_GAP));
            }
            if stop.is_stopped() {
                return Err(Error::new(ErrorKind::Closed, "it was stopped"));
            }
        }
        progress.into_result()
    }

    /// Finds the deliveries of the events. An event that the journal lacks is a failure.
    fn find_in_journal(&self, deliveries: &Deliveries) -> Result<Progress, Error> {
        let mut undecided = HashSet::new();
        let mut found_sequences = HashSet::new();
        // If the clock has stepped back, only the whole journal is sure to have them.
        for first_index in [deliveries.index_at(self.since_ns)?, 0] {
            deliveries.for_each_from(first_index, |delivery| {
                if delivery.writer != self.writer || !self.sequences.contains(&delivery.sequence) {
                    return;
                }
                let is_new = found_sequences.insert(delivery.sequence);
                if is_new && delivery.route != Route::DeadLetter {
                    undecided.insert(delivery.index);
                }
            })?;
            if found_sequences.len() as u64 >= self.sequences.end - self.sequences.start {
                return Ok(Progress { undecided, failure: None });
            }
        }
        Ok(Progress { undecided, failure: Some(cannot_confirm("its shipper kept no record of its delivery")) })
    }
}

impl Progress {
    fn give_up_if_requeued(&mut self, delivery: &Delivery) {
        if delivery.verdict != Verdict::Requeued {
            return;
        }
        let was_undecided = self.undecided.remove(&delivery.index);
        if was_undecided {
            self.keep_worst(cannot_confirm("it was requeued; `atlas-hook confirm` checks its copy"));
        }
    }

    fn record(&mut self, delivery: &Delivery, finding: Finding) {
        if finding.verdict != Verdict::Waiting {
            self.undecided.remove(&delivery.index);
        }
        if let Some(error) = to_error(finding) {
            self.keep_worst(error);
        }
    }

    /// A missing event is worse than one that cannot be confirmed. Of two equal failures, the first stays.
    fn keep_worst(&mut self, error: Error) {
        let is_missing = |error: &Error| error.kind() == ErrorKind::Missing;
        let is_worse = self.failure.as_ref().is_none_or(|kept| is_missing(&error) && !is_missing(kept));
        if is_worse {
            self.failure = Some(error);
        }
    }

    fn into_result(self) -> Result<(), Error> {
        match self.failure {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}

fn to_error(Finding { mismatch, why_unknown, .. }: Finding) -> Option<Error> {
    if let Some(MismatchText { entity, expected, found }) = mismatch {
        let message = format!("Atlas did not apply an event. Of {entity}, expected: {expected}; found: {found}");
        return Some(Error::new(ErrorKind::Missing, message));
    }
    why_unknown.as_deref().map(cannot_confirm)
}

fn cannot_confirm(why: &str) -> Error {
    Error::new(ErrorKind::CannotConfirm, format!("an event cannot be confirmed: {why}"))
}
