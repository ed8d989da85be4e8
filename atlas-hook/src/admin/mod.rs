//! What an operator does with a spool. The `atlas-hook` program adds only arguments and printing.

mod daemon;
mod doctor;
mod drop;
pub mod format;
mod import;
mod inspect;
mod intake;
mod progress;
mod queues;
mod redirect;
mod rejected;
mod requeue;
mod select;
mod status;

pub use daemon::{Daemon, descriptor_limit};
pub use doctor::{Check, EffectiveSetting, Outcome};
pub use drop::drop_events;
pub use import::{Imported, import};
pub use inspect::{Segment, Verified, list_segments, verify};
pub use intake::OpenIntake;
pub use progress::Progress;
pub use queues::{NamedQueue, Queues, other_default_spools, require_spool};
pub use redirect::redirect;
pub use rejected::RejectedInput;
pub use requeue::{Requeued, requeue};
pub use select::{Area, Filter, Selected};
pub use status::{Counts, QueueStatus};

pub use crate::emit::EventChecker;
pub use crate::settings::Settings;
