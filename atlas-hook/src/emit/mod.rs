//! Accepting events: the [`Hook`], and the way from its `emit` into the spool.

mod applied;
mod check;
mod emittable;
mod hook;
mod intake;
mod long_texts;
mod process;
mod syncer;
mod tracker;

pub(crate) use applied::Awaited;
pub use check::{Checked, EventChecker};
pub use emittable::{Emittable, Json, Unserializable};
pub use hook::{Hook, Stats};
pub(crate) use intake::Intake;
pub use process::FlushStatus;
pub(crate) use process::Process;
