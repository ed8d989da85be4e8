//! This module serves the other crates of the workspace, and lists only what they use. It is no part of the API, and may
//! change in any release.

pub use crate::program::main;
