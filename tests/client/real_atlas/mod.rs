//! The REST client on a real Atlas.

mod routes;
mod tasks;
