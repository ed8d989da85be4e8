//! Whether delivered events are in the catalog.

mod losses;
mod real_atlas;
mod verdicts;
