//! The size of parts, which is halved for a destination whose limit is below the one in the settings.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use atlas_model::envelope::Encoder;

/// After this, full-size parts are tried again: the limit may have been raised.
const LOWERED_FOR: Duration = Duration::from_secs(600);

pub struct PartSize {
    full_bytes: usize,
    /// The topics whose parts were halved.
    lowered: HashMap<String, Lowered>,
}

struct Lowered {
    bytes: usize,
    since: Instant,
}

impl PartSize {
    pub fn new(full_bytes: usize) -> Self {
        Self { full_bytes, lowered: HashMap::new() }
    }

    pub fn max_bytes(&self, topic: &str) -> usize {
        self.lowered.get(topic).map_or(self.full_bytes, |lowered| lowered.bytes)
    }

    pub fn can_halve(&self, topic: &str) -> bool {
        self.max_bytes(topic) > Encoder::MIN_BYTES
    }

    /// `why` is the destination's refusal.
    pub fn halve(&mut self, topic: &str, why: &str) {
        let halved = (self.max_bytes(topic) / 2).max(Encoder::MIN_BYTES);
        let earlier = self.lowered.insert(topic.into(), Lowered { bytes: halved, since: Instant::now() });
        if earlier.is_none() {
            tracing::warn!(
                "sending smaller parts, since atlas.notification.message.max.length.bytes is over the destination's \
                 limit: {why}"
            );
        }
    }

    /// Goes back to full size where that is due, and says whether any topic's size was restored.
    pub fn restore_if_due(&mut self) -> bool {
        let count_before = self.lowered.len();
        self.lowered.retain(|_, lowered| lowered.since.elapsed() <= LOWERED_FOR);
        self.lowered.len() < count_before
    }
}
