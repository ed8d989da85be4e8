//! Accepting events again, behind all that waits.

use std::collections::HashSet;

use atlas_model::Event;
use atlas_spool::{Batch, Queue, Span};
use serde::Serialize;

use super::format;
use super::progress::Progress;
use super::queues::NamedQueue;
use super::select::{Area, Filter};
use crate::Error;
use crate::emit::EventChecker;
use crate::queue::{Deliveries, EventId, StoredEvent, Verdict};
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
    let lock = if takes_letters {
        Some(dead.try_consume()?.ok_or_else(|| Error::io("another command is using the dead letters"))?)
    } else {
        None
    };
    let writer = if counts.dry_run { None } else { Some(found.queue.writer()?) };
    let mut checker = (area == Area::DeadLetters).then(|| EventChecker::new(settings));
    let start_ns = EventChecker::now_ns();
    let mut taken_letters = Vec::new();
    let mut replaced_events = HashSet::new();
    let walked = filter.for_each(found, area, progress, |selected| {
        match check_event(selected.event.json, settings, checker.as_mut(), start_ns) {
            Ok(Some(event)) => {
                // A letter or a missing event is not in the catalog yet, so after a restore its copy is needed.
                let is_copy = area == Area::Archive || (area == Area::DeadLetters && selected.event.is_copy);
                let mut batch = Batch::default();
                StoredEvent { spooled: true, is_copy, ..selected.event }.with_event(&event).push_to(&mut batch);
                if let Some(writer) = &writer {
                    writer.append(batch)?;
                }
                counts.requeued += 1;
            }
            Ok(None) => counts.ignored += 1,
            Err(error) => {
                progress.problem(&format!("the event of {} is bad: {error}", format::time(selected.record.time_ns)));
                counts.still_bad += 1;
                return Ok(());
            }
        }
        if takes_letters {
            taken_letters.push(selected.record.span());
        } else if writer.is_some() {
            replaced_events.insert(EventId::of(selected.record));
        }
        Ok(())
    });
    // The copies are synced before the letters go, also when the walk stopped halfway.
    if let Some(writer) = writer {
        writer.close()?;
    }
    if !replaced_events.is_empty() {
        mark_as_requeued(&Deliveries::of(&found.queue)?, &replaced_events)?;
    }
    if takes_letters {
        drop_letters(&dead, taken_letters)?;
        drop(lock);
        dead.sweep()?;
    }
    walked
}

/// `None` if the settings leave the whole event out.
fn check_event<'e>(
    json: &'e [u8],
    settings: &Settings,
    checker: Option<&mut EventChecker>,
    start_ns: u64,
) -> Result<Option<Event<'e>>, Error> {
    let parsed = Event::parse(json, settings.emit.max_event_bytes)?;
    let kept = settings.emit.without_ignored(parsed)?;
    if let Some(checker) = checker {
        checker.check_types(kept.as_slice(), start_ns)?;
    }
    Ok(kept)
}

fn drop_letters(dead: &Queue, letters: Vec<Span>) -> Result<(), Error> {
    let mut dropper = dead.dropper();
    for span in letters {
        dropper.add(span)?;
    }
    dropper.commit()?;
    Ok(())
}

/// Without this mark, an event that went to a topic that nobody reads would wait for ever, and a missing one would be sent twice.
fn mark_as_requeued(deliveries: &Deliveries, events: &HashSet<EventId>) -> Result<(), atlas_spool::Error> {
    for batch in deliveries.batches_from(0) {
        for delivery in batch?.iter().flatten() {
            let is_open = matches!(delivery.verdict, Verdict::Waiting | Verdict::Missing);
            if is_open && events.contains(&delivery.event_id()) {
                deliveries.set_verdict(delivery, Verdict::Requeued)?;
            }
        }
    }
    Ok(())
}
