//! Report metadata and lineage to Apache Atlas without losing an event.
//!
//! [`Hook::emit`] checks an event and appends it to a spool on disk. A background shipper delivers
//! it from there, in order, through outages and crashes. Three words have one meaning each:
//! *accepted* (`emit` returned `Ok`), *synced* (on stable storage) and *delivered* (the destination
//! acknowledged it, which does not mean that Atlas has applied it).
//!
//! ```
//! use std::time::Duration;
//!
//! use atlas_hook::model::{Entity, Notification};
//! use atlas_hook::{Config, Hook};
//!
//! # let dir = tempfile::tempdir().unwrap();
//! # let spool_dir = dir.path().to_str().unwrap();
//! let hook = Hook::open(Config::empty().with("atlas.hook.spool.dir", spool_dir))?;
//! let db = Entity::new("hive_db").with_attribute("qualifiedName", "sales@primary");
//! hook.emit(Notification::create([db]))?;
//! assert_eq!(hook.stats().accepted, 1);
//! hook.close(Duration::from_secs(5))?;
//! # Ok::<(), atlas_hook::Error>(())
//! ```
//!
//! Changes of state are reported once each, as [`tracing`] events.
//!
//! The default feature `kafka` has delivery to Kafka, and the subscriber. A host that only writes to the spool, or that
//! delivers over REST, can leave it out, and then builds neither librdkafka nor Cyrus SASL.
#![cfg_attr(not(feature = "kafka"), allow(dead_code, unused_imports, reason = "parts of the login serve only Kafka"))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// The modules are layers: each imports only those above it in this list.
mod error;

mod signal;

mod logs;

#[allow(missing_docs, reason = "only `Config` is part of the API")]
mod config;

mod login;

mod memo;
mod queue;

mod transport;

mod types;

mod catalog;

mod confirm;

mod engines;

#[allow(missing_docs, reason = "only `internal` exposes it")]
mod settings;

mod ship;

mod emit;

pub mod sync;

#[cfg(feature = "kafka")]
mod subscriber;

#[allow(missing_docs, reason = "only `internal` exposes it")]
mod admin;

#[doc(hidden)]
pub mod internal;

pub use atlas_client as client;
pub use atlas_model as model;
pub use atlas_model::build;
pub use config::Config;
pub use emit::{Checked, Emittable, FlushStatus, Hook, Json, Stats};
pub use error::{Error, ErrorKind};
#[cfg(feature = "kafka")]
pub use subscriber::Subscriber;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../docs/rest.md")]
#[doc = include_str!("../../docs/server.md")]
struct Manual;
