//! The `tracing` events of this library, for hosts that are not written in Rust.

use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::sync::{Mutex, MutexGuard};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// Changes of state are logged once, so only a host that has stopped reading gets this far.
const MAX_QUEUED: usize = 1000;
const LOCK_TRIES: usize = 1000;

// The levels of a `Line`.
const INFO: u8 = 20;
const WARNING: u8 = 30;
const ERROR: u8 = 40;

static QUEUE: Mutex<VecDeque<QueuedLine>> = Mutex::new(VecDeque::new());

struct QueuedLine {
    /// The process that logged it: a forked child must not repeat its parent's lines.
    process: u32,
    line: Line,
}

/// One line of the log.
pub struct Line {
    /// Numbered as in Python's `logging`: 20, 30 or 40.
    pub level: u8,
    /// It has no control characters.
    pub text: String,
}

/// From now on `sink` gets each line, on the thread that logs it. Only the first call counts.
pub fn forward_to(sink: fn(Line)) {
    let _ = tracing::subscriber::set_global_default(Forwarder(sink));
}

/// A sink for hosts that our threads must never call into, since they may be shutting down.
pub fn enqueue(line: Line) {
    if let Some(mut queue) = try_lock_queue() {
        if queue.len() == MAX_QUEUED {
            queue.pop_front();
        }
        queue.push_back(QueuedLine { process: std::process::id(), line });
    }
}

/// The oldest line that was enqueued.
pub fn take() -> Option<Line> {
    let mut queue = try_lock_queue()?;
    while let Some(queued) = queue.pop_front() {
        if queued.process == std::process::id() {
            return Some(queued.line);
        }
    }
    None
}

/// It gives up after some tries, since a fork may have left the mutex locked for ever.
fn try_lock_queue() -> Option<MutexGuard<'static, VecDeque<QueuedLine>>> {
    for _ in 0..LOCK_TRIES {
        if let Ok(queue) = QUEUE.try_lock() {
            return Some(queue);
        }
        std::thread::yield_now();
    }
    None
}

struct Forwarder(fn(Line));

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("atlas") && *metadata.level() <= Level::INFO
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| {
            let _ = write!(text, "{value:?}");
        });
        let level = match *event.metadata().level() {
            Level::ERROR => ERROR,
            Level::WARN => WARNING,
            _ => INFO,
        };
        self.0(Line { level, text: text.replace(char::is_control, " ") });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
