//! The shipper: a thread that competes for a queue's lock, and delivers while it holds it.
//!
//! An event is sent as one or more *parts*. The destination *acknowledges* a part, the shipper *confirms* its event in
//! memory, and a *save* syncs the position. An event's *footprint* is the entities that it writes or refers to. A *fence*
//! waits for every acknowledgement and then saves, so that a crash cannot repeat an event after one that conflicts with it.
//!
//! | File | Job |
//! |---|---|
//! | `election` | Tries the lock until it gets it, and then runs a session |
//! | `session` | One time of holding the lock: steps the pipeline, waits, saves the position, publishes the status |
//! | `pipeline`, `step` | Takes each event through the stages, and confirms what is acknowledged |
//! | `read_ahead` | Stage 1: reads events, and finds their topics |
//! | `look_ups`, `questions`, `rename` | Stage 2: reads the catalog before an event that has hints, or a rename |
//! | `check` | Stage 3: checks the event against the types |
//! | `compact`, `run_length` | Stage 4: merges a run of waiting events into fewer messages |
//! | `sender`, `outbox` | Stage 5: wraps messages in envelopes, and hands their parts to the transport |
//! | `recovery` | What follows from a failure |
//! | `tag_notes`, `tagger`, `tag_additions` | Notes the tags of delivered events, and adds them over REST |
//! | `window` | What is in flight, and when a fence is needed |
//! | `position` | Moves past settled events, and writes the dead letters among them |
//! | `journal` | Notes when and where each event was delivered |
//! | `denials` | Whether a 403 is for one event, or for all |
//! | `outage` | Whether the destination is up, and what an outage means for the events that waited |
//! | `part_size` | Smaller parts for a destination with a lower limit |
//! | `idle` | Waiting for new events |
//! | `control` | How the hook wakes, hurries and stops the thread |

mod check;
mod compact;
mod control;
mod denials;
mod election;
mod idle;
mod journal;
mod look_ups;
mod outage;
mod outbox;
mod part_size;
mod pipeline;
mod position;
mod questions;
mod read_ahead;
mod recovery;
mod rename;
mod run_length;
mod sender;
mod session;
mod step;
mod tag_additions;
mod tag_notes;
mod tagger;
#[cfg(test)]
mod tests;
mod watch;
mod window;

use std::sync::Arc;
use std::time::Duration;

use atlas_spool::Queue;
use control::Control;
use election::Candidate;
use look_ups::LookUps;
use sender::Sender;

use crate::Error;
use crate::catalog::CatalogAccess;
use crate::settings::ShipSettings;
use crate::signal::{Signal, Worker};
use crate::transport::Destination;
use crate::types::{TypeChecker, TypeSource};

/// Ships one queue whenever no other process does, until it is stopped or dropped.
#[derive(Debug)]
pub struct Shipper {
    control: Arc<Control>,
    worker: Worker,
}

impl Shipper {
    /// Starts the thread. Without a destination, it only compresses the segments that wait. Events that were
    /// accepted before `backlog_end_ns` have had to wait for a shipper.
    pub fn start(
        settings: &ShipSettings,
        queue: &Queue,
        destination: Option<&Destination>,
        backlog_end_ns: u64,
    ) -> Result<Self, Error> {
        let control = Arc::new(Control::default());
        let mut sender = destination
            .and_then(|destination| new_sender(settings, queue, destination, &control.signal, backlog_end_ns));
        let mut candidate = Candidate::new(queue.clone(), control.clone());
        let worker = Worker::spawn("atlas-ship", control.signal.clone(), move || match &mut sender {
            Some(sender) => candidate.compete_for_lock(sender),
            None => candidate.only_compress(),
        })?;
        Ok(Self { control, worker })
    }

    /// Tells the shipper of a new event.
    pub fn wake(&self) {
        self.control.wake();
    }

    /// Asks the shipper to save its position as soon as every event is acknowledged.
    pub fn request_save(&self) {
        self.control.request_save();
    }

    /// Whether its thread has ended, after a stop.
    pub fn has_ended(&self) -> bool {
        self.worker.has_ended()
    }

    /// Asks the shipper to save its position and give up the lock, and waits up to `timeout` for that.
    pub fn stop(&self, timeout: Duration) {
        self.control.signal.stop();
        self.worker.join(timeout);
    }
}

impl Drop for Shipper {
    fn drop(&mut self) {
        self.control.signal.stop();
    }
}

/// `None` if this build has no transport for the destination.
fn new_sender(
    settings: &ShipSettings,
    queue: &Queue,
    destination: &Destination,
    signal: &Arc<Signal>,
    backlog_end_ns: u64,
) -> Option<Sender> {
    let queue_name = queue.dir().file_name().unwrap_or_default().to_string_lossy();
    let transport = destination.transport(&queue_name, signal.clone())?;
    let checker = TypeSource::find(&settings.values)
        .map(|source| TypeChecker::for_shipper(source, queue, signal.clone(), settings.login_gate.clone()));
    if settings.compacts && checker.is_none() {
        tracing::warn!("events are not compacted, since no types are known; {}", TypeSource::HOW_TO_SET);
    }
    let mut sender = Sender::new(transport, checker, destination.to_string(), settings.clone(), backlog_end_ns);
    let access = CatalogAccess::find(&settings.values, destination, queue);
    sender.look_ups = LookUps::new(access, signal.clone());
    Some(sender)
}
