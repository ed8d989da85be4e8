//! Recordings of what real engines sent.

pub mod lake;
pub mod recordings;
pub mod spark;
