//! Hive, Spark, and OpenLineage's events.

mod dropin;
mod hive;
mod hive3;
mod lakehouse;
mod openlineage;
mod real_atlas;
mod samples;
mod spark;
