//! The `atlas-hook` program, as a function so that the Python wheel can carry it too. It is no API.
//!
//! Data goes to standard output; progress and logs to standard error.

mod arguments;
mod catalog;
mod check;
mod confirm;
mod daemon;
mod demo;
mod doctor;
mod emit;
mod examples;
mod exit;
mod expire;
mod input;
#[doc(hidden)]
pub mod internal;
mod logs;
mod output;
mod program;
mod scope;
mod serve;
mod spool;
mod sync;
