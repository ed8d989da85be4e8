//! The mappers: an engine's own report, and what is remembered of earlier ones, become notifications.

pub(crate) mod hive;
pub(crate) mod openlineage;
