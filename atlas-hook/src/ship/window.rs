//! The events that are sent and not yet behind a saved position.

use std::collections::{HashSet, VecDeque};

use atlas_model::plan::Footprint;
use atlas_spool::{Outcome, Span};

/// With the next, bounds the shipper's memory and what a crash sends twice.
const MAX_BYTES: usize = 8 << 20;
const MAX_PARTS: usize = 10_000;
/// A fence empties the sets of names, so one is forced before they grow large.
const MAX_NAMES: usize = 100_000;

#[cfg(test)]
thread_local! {
    /// Switched off to show that the test of redelivery can fail.
    pub static HAS_FENCES: std::cell::Cell<bool> = const { std::cell::Cell::new(true) };
}

/// Atlas does not de-duplicate, and all that is in the window is sent again after a crash. So it
/// never holds two events that could conflict: between those, the shipper waits for every
/// acknowledgement and syncs its position. That is a fence.
#[derive(Debug, Default)]
pub struct Window {
    /// In the order of sending.
    slots: VecDeque<Slot>,
    bytes: usize,
    /// Whether any event was sent since the last fence.
    is_used: bool,
    /// Whether one of those conflicts with every event.
    is_exclusive: bool,
    writes: HashSet<u64>,
    parents: HashSet<u64>,
}

#[derive(Debug)]
struct Slot {
    /// 0 for an entry that needs no sending, and is confirmed once those before it are.
    bytes: usize,
    /// What is confirmed when this is done; nothing for a part that is not the last.
    completes: Option<(Span, Outcome)>,
}

impl Window {
    pub fn needs_fence_before(&self, footprint: &Footprint) -> bool {
        #[cfg(test)]
        if !HAS_FENCES.get() {
            return false;
        }
        let Footprint::Entities { writes, parents } = footprint else { return self.is_used };
        self.is_exclusive
            || self.writes.len() + self.parents.len() > MAX_NAMES
            || writes.iter().any(|name| self.writes.contains(name) || self.parents.contains(name))
            || parents.iter().any(|name| self.writes.contains(name))
    }

    /// Notes that an event with this footprint is being sent.
    pub fn admit(&mut self, footprint: &Footprint) {
        self.is_used = true;
        match footprint {
            Footprint::Alone => self.is_exclusive = true,
            Footprint::Entities { writes, parents } => {
                self.writes.extend(writes);
                self.parents.extend(parents);
            }
        }
    }

    /// Call when it is empty and the position is saved.
    pub fn pass_fence(&mut self) {
        (self.is_used, self.is_exclusive) = (false, false);
        self.writes.clear();
        self.parents.clear();
    }

    /// Forgets what is unacknowledged, and puts a fence before whatever comes next.
    pub fn abandon(&mut self) {
        *self = Self { is_used: true, is_exclusive: true, ..Self::default() };
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES || self.slots.len() >= MAX_PARTS
    }

    pub fn push(&mut self, bytes: usize, completes: Option<(Span, Outcome)>) {
        self.bytes += bytes;
        self.slots.push_back(Slot { bytes, completes });
    }

    /// Takes out the first `parts` that were sent, and the unsent entries among and behind them.
    pub fn acknowledge(&mut self, mut parts: u64, mut confirm: impl FnMut(Span, Outcome)) {
        while let Some(slot) = self.slots.front().filter(|slot| slot.bytes == 0 || parts > 0) {
            parts -= u64::from(slot.bytes > 0);
            self.bytes -= slot.bytes;
            if let Some((span, outcome)) = slot.completes {
                confirm(span, outcome);
            }
            self.slots.pop_front();
        }
    }
}
