//! Settings.

mod samples;
mod settings;
