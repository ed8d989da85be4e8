//! Checking events before they are sent.

// Tests start in the order of their names. This one is the longest on a real Atlas, so it must stay among the first.
mod real_atlas;
mod types;
