//! Keeps a queue under its quota. Writers share no counter that a crash could leave wrong: each
//! measures the files, and then allows itself a small share of what is free. In a large queue, an
//! [`estimate`] usually stands in for the measurement.

use std::ops::Range;

use super::estimate;
use crate::format::name::Segment;
use crate::{Error, Queue, archive};

/// How far one writer can take a queue past its quota, if others filled it meanwhile.
const MAX_ALLOWANCE_BYTES: u64 = 4 << 20;
/// What a writer first allows itself by the estimate. It doubles each time, so that a short job adds little to that.
const FIRST_ALLOWANCE_BYTES: u64 = 16 << 10;
/// After a measurement, a writer allows itself one part in so many of what is free.
const SHARES_OF_ROOM: u64 = 32;
/// A full queue is not measured again for so many times as long as the measurement took, so that a flood of refused
/// events spends at most a tenth of its time measuring.
const MEASURING_PAUSE_FACTOR: u64 = 10;
const MAX_MEASURING_PAUSE_NS: u64 = 100_000_000;

#[derive(Debug, Default)]
pub struct Quota {
    allowance_bytes: u64,
    /// The spare part of the last allowance that came from the estimate.
    last_spare_bytes: u64,
    full: Option<FullQueue>,
}

/// A measurement that found no room.
#[derive(Debug)]
struct FullQueue {
    used_bytes: u64,
    /// The time in which the queue is not measured again.
    valid_ns: Range<u64>,
}

/// What cannot be evicted.
struct Usage {
    bytes: u64,
    segments: usize,
}

impl Quota {
    pub fn reserve(&mut self, queue: &Queue, batch_bytes: u64) -> Result<(), Error> {
        if !queue.is_nested && batch_bytes > self.allowance_bytes {
            self.renew(queue, batch_bytes)?;
        }
        self.allowance_bytes = self.allowance_bytes.saturating_sub(batch_bytes);
        Ok(())
    }

    fn renew(&mut self, queue: &Queue, batch_bytes: u64) -> Result<(), Error> {
        let max_bytes = queue.options.max_bytes;
        let start_ns = queue.folder.clock.now_ns();
        let room_after_batch = |used_bytes: u64| max_bytes.checked_sub(used_bytes)?.checked_sub(batch_bytes);
        let refusal = |used_bytes| Error::Quota { dir: queue.dir().into(), used_bytes, batch_bytes, max_bytes };
        if let Some(full) = &self.full
            && full.valid_ns.contains(&start_ns)
            && room_after_batch(full.used_bytes).is_none()
        {
            return Err(refusal(full.used_bytes));
        }
        let is_large = queue.is_large();
        if is_large && self.renew_by_estimate(queue, batch_bytes) {
            return Ok(());
        }

        let usage = measure(queue)?;
        let Some(room_bytes) = room_after_batch(usage.bytes) else {
            let end_ns = queue.folder.clock.now_ns();
            let pause_ns = (end_ns.saturating_sub(start_ns) * MEASURING_PAUSE_FACTOR).min(MAX_MEASURING_PAUSE_NS);
            self.full = Some(FullQueue { used_bytes: usage.bytes, valid_ns: end_ns..end_ns + pause_ns });
            return Err(refusal(usage.bytes));
        };
        let spare_bytes = (room_bytes / SHARES_OF_ROOM).min(MAX_ALLOWANCE_BYTES);
        let room_for_archive = room_bytes - spare_bytes;
        // An archive that cannot be read costs no event.
        let archive_bytes = archive::used_bytes(queue).unwrap_or(0);
        if archive_bytes > room_for_archive {
            let _ = archive::evict(queue, room_for_archive);
        }
        self.allowance_bytes = batch_bytes + spare_bytes;
        self.full = None;
        // If there is no estimate after this, the next writer measures too.
        if is_large {
            let _ = estimate::reset(queue, usage.bytes + archive_bytes + self.allowance_bytes, usage.segments);
        } else {
            let _ = estimate::discard(queue);
        }
        Ok(())
    }

    /// Says whether the estimate has room for the batch.
    fn renew_by_estimate(&mut self, queue: &Queue, batch_bytes: u64) -> bool {
        let spare_bytes = (self.last_spare_bytes * 2).clamp(FIRST_ALLOWANCE_BYTES, MAX_ALLOWANCE_BYTES);
        let has_room = estimate::try_add(queue, batch_bytes + spare_bytes);
        if has_room {
            self.allowance_bytes = batch_bytes + spare_bytes;
            self.last_spare_bytes = spare_bytes;
        }
        has_room
    }
}

fn measure(queue: &Queue) -> Result<Usage, Error> {
    let mut usage = Usage { bytes: queue.damaged().used_bytes()? + queue.memo_bytes()?, segments: 0 };
    for folder in [&queue.folder, &queue.dead_letters().folder] {
        for file in folder.list()?.iter().filter(|file| Segment::parse(file).is_some()) {
            usage.bytes += folder.size(file)?;
            usage.segments += 1;
        }
    }
    Ok(usage)
}
