//! The parts in flight, and the entities that were touched since the last fence.

use std::collections::VecDeque;

use atlas_model::internal::plan::{Footprint, Footprints};

use super::position::Settled;
use crate::queue::Route;

/// With `MAX_PARTS`, bounds the shipper's memory and what a crash sends twice.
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
    /// The footprints of all events that were sent since the last fence.
    footprints: Footprints,
}

#[derive(Debug)]
struct Slot {
    /// False for an entry that needs no sending, and is confirmed once those before it are.
    is_sent: bool,
    bytes: usize,
    /// What is confirmed when this is done; nothing for a part that is not its event's last.
    settles: Option<Settled>,
}

impl Window {
    pub fn needs_fence_before(&self, footprint: &Footprint) -> bool {
        #[cfg(test)]
        if !HAS_FENCES.get() {
            return false;
        }
        self.footprints.names() > MAX_NAMES || self.footprints.conflict_with(footprint)
    }

    /// Notes that an event with this footprint is being sent.
    pub fn admit(&mut self, footprint: &Footprint) {
        self.footprints.add(footprint);
    }

    /// Call when the window is empty and the position is saved.
    pub fn pass_fence(&mut self) {
        self.footprints = Footprints::default();
    }

    /// Forgets what is unacknowledged, and puts a fence before whatever comes next.
    pub fn abandon(&mut self) {
        *self = Self::default();
        self.admit(&Footprint::Alone);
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

    pub fn push_sent(&mut self, bytes: usize, settles: Option<Settled>) {
        self.bytes += bytes;
        self.slots.push_back(Slot { is_sent: true, bytes, settles });
    }

    pub fn push_unsent(&mut self, settled: Settled) {
        self.bytes += settled.bytes();
        self.slots.push_back(Slot { is_sent: false, bytes: settled.bytes(), settles: Some(settled) });
    }

    /// Puts `settled` in place of the parts that were sent, which must all be of the first event.
    pub fn replace_sent(&mut self, settled: Settled) {
        self.slots.retain(|slot| !slot.is_sent);
        self.slots.push_front(Slot { is_sent: false, bytes: settled.bytes(), settles: Some(settled) });
        self.bytes = self.slots.iter().map(|slot| slot.bytes).sum();
    }

    /// Takes out one part that was sent for each route, and the unsent entries among and behind them.
    pub fn acknowledge(&mut self, routes: &[Route], mut confirm: impl FnMut(Settled, Option<Route>)) {
        let mut routes = routes.iter().copied();
        while let Some(first) = self.slots.front() {
            if first.is_sent && routes.len() == 0 {
                return;
            }
            let Some(slot) = self.slots.pop_front() else { return };
            let route = if slot.is_sent { routes.next() } else { None };
            self.bytes -= slot.bytes;
            if let Some(settled) = slot.settles {
                confirm(settled, route);
            }
        }
    }
}
