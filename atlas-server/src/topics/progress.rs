//! How far the hook topic is applied, for `admin/metrics` and the group's offsets. It is kept in memory, as in Atlas.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use atlas_model::{Object, Value};
use parking_lot::Mutex;

use crate::json::object;
use crate::store::now_ms;

/// By partition, the offset after the last record.
pub type Offsets = BTreeMap<i32, i64>;

pub struct Progress(Mutex<State>);

#[derive(Default)]
struct State {
    /// The last row of the inbox that was dealt with. The parts of unfinished messages stay behind it.
    row: i64,
    /// Rows that wait, each with the offsets that are applied once it is.
    marks: VecDeque<(i64, Offsets)>,
    applied: Offsets,
    start_ms: i64,
    last_ms: i64,
    records: u32,
    busy: Duration,
}

impl Default for Progress {
    fn default() -> Self {
        Self(Mutex::new(State { start_ms: now_ms(), ..State::default() }))
    }
}

impl Progress {
    pub fn row(&self) -> i64 {
        self.0.lock().row
    }

    pub fn applied(&self) -> Offsets {
        self.0.lock().applied.clone()
    }

    /// Notes that all before these offsets is in the inbox, up to this row.
    pub fn mark(&self, row: i64, offsets: Offsets) {
        let mut state = self.0.lock();
        state.marks.push_back((row, offsets));
        state.pass_marks();
    }

    pub fn finish(&self, row: i64, took: Duration) {
        let mut state = self.0.lock();
        state.row = row;
        state.last_ms = now_ms();
        state.records = state.records.saturating_add(1);
        state.busy += took;
        state.pass_marks();
    }

    /// The part of Atlas's statistics that says how far its consumer has come.
    pub fn stats(&self, topic: &str) -> Value {
        let state = self.0.lock();
        let partitions = state
            .applied
            .iter()
            .map(|(partition, offset)| (format!("{topic}-{partition}"), object! { "offsetCurrent": *offset }));
        object! {
            "Notification:topicDetails": partitions.collect::<Object>(),
            "Server:startTimeStamp": state.start_ms,
            "Notification:lastMessageProcessedTime": state.last_ms,
            "Notification:totalAvgTime": (state.busy / state.records.max(1)).as_millis() as u64,
        }
    }
}

impl State {
    fn pass_marks(&mut self) {
        let passed = self.marks.iter().take_while(|(row, _)| *row <= self.row).count();
        self.applied.extend(self.marks.drain(..passed).flat_map(|(_, offsets)| offsets));
    }
}
