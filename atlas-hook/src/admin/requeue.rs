//! Accepting events again, behind all that waits.

use std::collections::HashSet;

use atlas_model::Event;
use atlas_spool::Batch;
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use super::select::{Area, Filter};
use crate::Error;
use crate::emit::EventChecker;
use crate::queue::{Deliveries, Delivery, StoredEvent, Verdict};
use crate::settings::Settings;

#[derive(Default, Serialize)]
pub struct Requeued {
    pub requeued: u64,
    pub still_bad: u64,
    pub ignored: u64,
    /// Set by the caller, to only count.
    pub dry_run: bool,
}

/// Requeues the chosen dead letters, archived events or missing ones. `counts` are right after an error too.
pub fn requeue(
    settings: &Settings,
    found: &NamedQueue,
    area: Area,
    filter: &Filter,
    progress: &dyn Progress,
    counts: &mut Requeued,
) -> Result<(), Error> {
    let dead = found.queue.dead_letters();
    if area == Area::DeadLetters && dead.status()?.pending == 0 {
        return Ok(());
    }
    let takes_letters = area == Area::DeadLetters && !counts.dry_run;
    // Two commands at once would each send them.
    let take_lock = || dead.try_consume()?.ok_or_else(|| Error::io("another command is using the dead letters"));
    let lock = takes_letters.then(take_lock).transpose()?;
    let writer = (!counts.dry_run).then(|| found.queue.writer()).transpose()?;
    let (mut taken, mut replaced) = (Vec::new(), HashSet::new());
    let mut checker = (area == Area::DeadLetters).then(|| EventChecker::new(settings));
    let start_ns = EventChecker::now_ns();
    let walked = filter.for_each(found, area, progress, |selected| {
        let parsed = Event::parse(selected.event.json, settings.emit.max_event_bytes).map_err(Error::from);
        let kept = parsed.and_then(|event| settings.emit.without_ignored(event));
        let checked = kept.and_then(|event| match &mut checker {
            Some(checker) => checker.check_types(event.as_slice(), start_ns).map(|_| event),
            None => Ok(event),
        });
        match checked {
            Ok(Some(event)) => {
                // A letter or a missing event is not in the catalog yet, so after a restore its copy is needed.
                let is_copy = area == Area::Archive || (area == Area::DeadLetters && selected.event.is_copy);
                let mut batch = Batch::default();
                StoredEvent { spooled: true, is_copy, ..selected.event }.with_event(&event).push_to(&mut batch);
                writer.as_ref().map(|writer| writer.append(batch)).transpose()?;
                counts.requeued += 1;
            }
            Ok(None) => counts.ignored += 1,
            Err(error) => {
                progress.problem(&format!("the event of {} is bad: {error}", format::time(selected.record.time_ns)));
                counts.still_bad += 1;
                return Ok(());
            }
        }
        let is_copied = writer.is_some() && area != Area::DeadLetters;
        replaced.extend(is_copied.then(|| (selected.record.writer.into(), selected.record.sequence)));
        taken.extend(takes_letters.then(|| selected.record.span()));
        Ok(())
    });
    // The copies are synced before the letters go, also when the walk stopped halfway.
    writer.map(|writer| writer.close()).transpose()?;
    if !replaced.is_empty() {
        mark_as_requeued(&Deliveries::of(&found.queue)?, &replaced)?;
    }
    if takes_letters {
        let mut dropper = dead.dropper();
        taken.into_iter().try_for_each(|span| dropper.add(span))?;
        dropper.commit()?;
        drop(lock);
        dead.sweep()?;
    }
    walked
}

/// Or an event that went to a topic that nobody reads would wait for ever, and a missing one would be sent twice.
fn mark_as_requeued(deliveries: &Deliveries, events: &HashSet<(u64, u64)>) -> Result<(), atlas_spool::Error> {
    for batch in deliveries.batches_from(0) {
        let is_replaced = |it: &&Delivery| {
            matches!(it.verdict, Verdict::Waiting | Verdict::Missing) && events.contains(&it.event_id())
        };
        batch?.iter().flatten().filter(is_replaced).try_for_each(|it| deliveries.set_verdict(it, Verdict::Requeued))?;
    }
    Ok(())
}
