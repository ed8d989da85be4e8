//! What the program does with a spool.

mod daemon;
mod drop_requeue;
mod import;
mod inspect;
mod samples;
