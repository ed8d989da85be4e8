//! Apache Atlas's entities, hook notifications and wire envelope. Nothing here opens a file or a
//! socket.
//!
//! - [`build`] makes tables, paths and jobs with the right names.
//! - [`Entity`], [`ObjectId`], [`Classification`] and [`Notification`] are the typed model. Fields
//!   that this crate does not know, and the spelling of numbers, survive a round trip.
//! - [`Event`] is a notification that was checked and is ready to store. [`EventReader`] finds
//!   events in whatever file a user has.
//! - [`envelope`] turns a notification into Kafka record values and back.
//! - [`catalog`] has what the REST API speaks of beyond entities: types, search, lineage and so on.
//!
//! ```
//! use atlas_model::{Entity, Event, Notification};
//!
//! let db = Entity::new("hive_db")
//!     .with_attribute("qualifiedName", "sales@primary")
//!     .with_attribute("name", "sales");
//! let event = Event::try_from(&Notification::create([db]).with_user("etl"))?;
//! assert!(event.json().contains(r#""type":"ENTITY_CREATE_V2""#));
//! # Ok::<(), atlas_model::Error>(())
//! ```
#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// The files that the unit tests share with the end-to-end tests call this crate by its name.
#[cfg(test)]
extern crate self as atlas_model;

pub mod build;
pub mod catalog;
mod diff;
mod engines;
pub mod envelope;
mod error;
mod event;
mod instance;
#[doc(hidden)]
pub mod internal;
mod json;
mod location;
mod notification;
mod plan;
mod reference;
mod schema;
mod sql;
mod stock;
mod submission;
mod text;

pub use diff::diff;
pub use error::{Error, ErrorKind, MAX_DEPTH};
pub use event::{Event, EventReader, Input, Rejected};
pub use instance::{Classification, Entity, EntityList, EntityWithReferred, ObjectId};
pub use json::{Number, Object, Value};
pub use notification::{Delete, Notification, PartialUpdate, Upsert};
