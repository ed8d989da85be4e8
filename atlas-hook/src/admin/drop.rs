//! Dropping events, by writing delete deltas. No segment is rewritten.

use super::progress::Progress;
use super::queues::NamedQueue;
use super::select::{Area, Filter};
use crate::Error;

/// Drops the chosen events of what waits, or of the dead letters, and says how many there were.
pub fn drop_events(
    found: &NamedQueue,
    area: Area,
    filter: &Filter,
    is_dry_run: bool,
    progress: &dyn Progress,
) -> Result<u64, Error> {
    let queue = if area == Area::DeadLetters { found.queue.dead_letters() } else { found.queue.clone() };
    let mut dropper = queue.dropper();
    let mut dropped = 0;
    filter.for_each(found, area, progress, |selected| {
        dropped += 1;
        if !is_dry_run {
            // Adding a span again is harmless.
            found.queue.with_reserve(0, || dropper.add(selected.record.span()))?;
        }
        Ok::<_, Error>(())
    })?;
    found.queue.with_reserve(0, || dropper.commit())?;
    if !is_dry_run && dropped > 0 {
        queue.sweep()?;
    }
    Ok(dropped)
}
