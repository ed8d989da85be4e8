//! Handing events to the hook.

mod command;
mod samples;
