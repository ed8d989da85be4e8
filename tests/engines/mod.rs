//! Hive, Spark, and OpenLineage's events.

pub mod dropin;
pub mod hive;
pub mod hive3;
mod openlineage;
mod spark;
mod truth;
