//! How many events may be merged at once. The position moves only past a whole run, so behind a gateway that fails every
//! so many requests, a run that is too long would start again for ever.

/// A run is also bounded by its memory, and none has this many events.
const UNLIMITED: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RunLength(usize);

impl RunLength {
    /// `saved` is the limit in the last shipper's status.
    pub fn resume(saved: Option<usize>) -> Self {
        Self(saved.unwrap_or(UNLIMITED).max(1))
    }

    pub fn limit(self) -> Option<usize> {
        (self.0 < UNLIMITED).then_some(self.0)
    }

    /// Call when an outage ends a run of so many events and messages, of which some were acknowledged.
    pub fn shorten(&mut self, events: usize, messages: usize, acknowledged: usize) {
        let acknowledged_events = events * acknowledged / messages.max(1);
        self.0 = (acknowledged_events / 2).max(1);
    }

    /// Call when the position has moved on. The limit grows by about an eighth.
    pub fn lengthen(&mut self) {
        self.0 = (self.0 + self.0 / 8 + 1).min(UNLIMITED);
    }
}
