//! The daemon's confirming, with `atlas.hook.confirm`: one thread that goes round the queues.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use atlas_spool::Queue;

use super::queues::{NamedQueue, Queues};
use crate::catalog::GAP_AFTER_REFUSED_LOGIN;
use crate::config::keys;
use crate::confirm::{Confirmer, Finding, MismatchText};
use crate::queue::{Checkpoint, Deliveries, Delivery, Route, Verdict};
use crate::settings::Settings;
use crate::signal::{Signal, Worker};
use crate::transport::rest::has_login;
use crate::{Error, ErrorKind};

const REQUEST_GAP: Duration = Duration::from_millis(200);
const ROUND_GAP: Duration = Duration::from_secs(2);
/// Of one queue's missing events in one round. The metric counts all.
const MAX_LOGGED: usize = 10;

/// It confirms until it is dropped.
pub struct Watch(Arc<Signal>);

impl Watch {
    /// With the setting off, it only ends what an earlier daemon began.
    pub fn start(settings: &Arc<Settings>) -> Result<Self, Error> {
        let watch = Self(Arc::default());
        if !settings.values.boolean(keys::CONFIRM)? {
            remove_checkpoints(settings)?;
            return Ok(watch);
        }
        let settings = settings.clone();
        let signal = watch.0.clone();
        let confirmer = Confirmer::new(&settings.values, settings.destination.as_ref(), signal.clone(), REQUEST_GAP);
        let mut confirmer = confirmer.map_err(|error| error.during(keys::CONFIRM))?;
        confirmer.is_patient = true;
        // By queue. A full disk can keep them out of the checkpoint.
        let mut failures = BTreeMap::new();
        Worker::spawn("atlas-confirm", signal.clone(), move || {
            while !signal.is_stopped() {
                confirm_all_queues(&mut confirmer, &settings, &signal, &mut failures);
                signal.sleep(ROUND_GAP);
            }
        })?;
        Ok(watch)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Lets each archive evict what it has kept for confirming.
fn remove_checkpoints(settings: &Settings) -> Result<(), Error> {
    for NamedQueue { queue, .. } in &Queues::find(settings)?.readable {
        if Checkpoint::read(queue).is_none() {
            continue;
        }
        // After a failure the checkpoint stays, so that the next start tries again.
        if queue.hold_archive_from(None).is_ok() {
            let _ = Checkpoint::remove(queue);
        }
    }
    Ok(())
}

/// One round. `failures` has the last failure of each queue, so that a lasting one is logged once.
fn confirm_all_queues(
    confirmer: &mut Confirmer,
    settings: &Settings,
    signal: &Signal,
    failures: &mut BTreeMap<String, ErrorKind>,
) {
    for found in Queues::find(settings).unwrap_or_default().readable {
        let Err(error) = confirm_queue(confirmer, &found) else {
            let had_failed = failures.remove(&found.name).is_some();
            if had_failed {
                tracing::info!("the queue {} is confirmed again", found.name);
            }
            continue;
        };
        if !signal.is_stopped() {
            let last_kind = failures.insert(found.name.clone(), error.kind());
            if last_kind != Some(error.kind()) {
                tracing::warn!("the queue {} is not being confirmed: {error}", found.name);
            }
        }
        if error.kind() == ErrorKind::Settings {
            wait_after_refused_login(settings, signal);
        }
    }
}

fn wait_after_refused_login(settings: &Settings, signal: &Signal) {
    signal.sleep(GAP_AFTER_REFUSED_LOGIN);
    // The stock password is tried only once, so this waits until the settings state a login.
    let is_login_given = || has_login(settings.values.reread().as_ref().unwrap_or(&settings.values));
    while !signal.is_stopped() && !is_login_given() {
        signal.sleep(GAP_AFTER_REFUSED_LOGIN);
    }
}

fn confirm_queue(confirmer: &mut Confirmer, NamedQueue { name, queue }: &NamedQueue) -> Result<(), Error> {
    let saved = Checkpoint::read(queue);
    let mut checkpoint = saved.clone().unwrap_or_default();
    // A checkpoint past the end is of a journal that was deleted, or has lost its end.
    checkpoint.next = checkpoint.next.min(Deliveries::of(queue)?.indexes().end);
    let next = checkpoint.next;
    let mut logged = 0;
    let mut log = |_: &Delivery, finding: Finding| {
        if let Some(why) = finding.why_unknown {
            checkpoint.unknown += 1;
            checkpoint.why_unknown = why;
        }
        if logged < MAX_LOGGED
            && let Some(MismatchText { entity, expected, found }) = finding.mismatch
        {
            logged += 1;
            tracing::error!(
                "Atlas did not apply an event of the queue {name}. Of {entity}, expected: {expected}; found: {found}"
            );
        }
    };
    let passed = confirmer.pass(queue, next, |delivery| delivery.verdict == Verdict::Waiting, &mut log);
    checkpoint.failure = match &passed {
        Err(error) if error.kind() != ErrorKind::Closed => Some(error.to_string()),
        _ => None,
    };
    let held_from_ns = advance(&mut checkpoint, queue)?;
    if saved.as_ref() != Some(&checkpoint) {
        checkpoint.write(queue)?;
        queue.hold_archive_from(Some(held_from_ns))?;
    }
    passed
}

/// Moves the checkpoint past the deliveries that have a verdict, and gives the time from which the archive has to keep events.
fn advance(checkpoint: &mut Checkpoint, queue: &Queue) -> Result<u64, Error> {
    let deliveries = Deliveries::of(queue)?;
    let mut first_waiting = None::<Delivery>;
    checkpoint.missing_after = 0;
    deliveries.for_each_from(checkpoint.next, |delivery| match delivery.verdict {
        Verdict::Waiting if delivery.route != Route::DeadLetter => {
            first_waiting.get_or_insert(*delivery);
        }
        Verdict::Missing if first_waiting.is_some() => checkpoint.missing_after += 1,
        Verdict::Missing => checkpoint.missing_before += 1,
        _ => {}
    })?;
    if let Some(waiting) = first_waiting {
        checkpoint.next = waiting.index;
        return Ok(waiting.accepted_ns);
    }
    checkpoint.next = deliveries.indexes().end;
    // What is delivered later was accepted later.
    let last = checkpoint.next.checked_sub(1).and_then(|index| deliveries.get(index).ok()?);
    Ok(last.map_or(0, |delivery| delivery.accepted_ns))
}
