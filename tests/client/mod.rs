//! The REST client.

mod real_atlas;
mod requests;
mod samples;
mod tasks;
