//! What a shipper publishes in its queue's lock file, for `spool status` and for the next shipper.

use std::fmt;

use atlas_spool::{Clock, Queue, SystemClock};
use serde::{Deserialize, Serialize};

/// A shipper that gave the lock up for others to try still counts as running for this long.
const YIELD_NS: u64 = 1_500_000_000;

/// Who ships a queue, and how it goes. Times are nanoseconds since 1970. The JSON names are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ShipperStatus {
    pub pid: u32,
    /// The name of its machine or container.
    pub host: String,
    /// Where it delivers to.
    pub destination: String,
    /// When this was last written. An idle shipper does not write it.
    pub alive_ns: u64,
    #[serde(rename = "trouble")]
    pub outage: Option<Outage>,
    /// Why one writer's events cannot be read.
    pub blocked: Option<String>,
    /// When the destination was found reachable after the last outage.
    #[serde(rename = "back_ns")]
    pub recovered_ns: u64,
    /// When the pause after that outage ends.
    pub paused_until_ns: u64,
    /// Until when a request of an earlier shipper may still be carried out. Nothing is sent before then.
    pub request_deadline_ns: u64,
    /// The topic of the last event that it tried to send.
    pub topic: String,
    /// When a shipper last read the queue's events.
    pub read_ns: u64,
    /// Whether it gave the lock up with nothing in flight.
    pub has_left_cleanly: bool,
    /// Whether it gave the lock up only to let another process try, and takes it again if none does.
    pub is_yielding: bool,
    /// How it checks events against types, if it does.
    pub check: Option<CheckStatus>,
    /// Whether its settings have it compact what waits.
    pub compacts: bool,
    /// How many events it merges at most, since longer runs were cut off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_length: Option<usize>,
    /// What the transport wants the next shipper to know.
    #[serde(rename = "suspicion", skip_serializing_if = "serde_json::Value::is_null")]
    pub transport_state: serde_json::Value,
}

/// How the reading of types goes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckStatus {
    /// Where they come from, as words that follow "the types".
    pub source: String,
    /// Why the last reading failed.
    pub failure: Option<String>,
    /// When a reading last began. It may have outlasted its process.
    pub tried_ns: u64,
    /// They are not asked for again before this.
    pub retry_ns: u64,
    /// How long delivery has waited for them since the last answer.
    pub waited_secs: u64,
}

/// A time in which nothing could be delivered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outage {
    pub since_ns: u64,
    /// The latest reason.
    pub cause: String,
}

/// The shipper that last published a status for a queue.
#[derive(Default)]
pub struct LastShipper {
    pub is_running: bool,
    pub status: ShipperStatus,
}

impl ShipperStatus {
    /// `None` if no shipper has published a status that can be read.
    pub fn of(queue: &Queue) -> Option<LastShipper> {
        let consumer = queue.consumer_status().ok()?;
        let status = Self::decode(&consumer.published?)?;
        let is_due_back = status.is_yielding && SystemClock.now_ns().abs_diff(status.alive_ns) < YIELD_NS;
        let is_running = (consumer.has_consumer && !status.has_left_cleanly) || is_due_back;
        Some(LastShipper { is_running, status })
    }

    /// The brokers or servers that its `destination` ends in.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.destination.rsplit(' ').next().unwrap_or_default().split(',')
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn encode(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }
}

impl fmt::Display for ShipperStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} on {}", self.pid, self.host.escape_debug())
    }
}
