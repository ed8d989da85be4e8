//! A small Apache Atlas for tests and local work. It follows Atlas's master branch on the routes that
//! it has, and answers any other with 501.
//!
//! ```
//! use std::time::Duration;
//!
//! use atlas_hook::Hook;
//! use atlas_hook::build::hive;
//! use atlas_hook::model::ObjectId;
//!
//! let server = atlas_server::Server::start()?;
//! let hook = Hook::open(server.config().with("atlas.hook.spool.enabled", false))?;
//! hook.emit(hive::Table::new("sales.orders").with_columns([("id", "bigint")]))?;
//! assert!(hook.flush(Duration::from_secs(60)) && server.wait_until_applied(Duration::from_secs(60)));
//!
//! let column = ObjectId::new("hive_column", "sales.orders.id@primary");
//! assert_eq!(server.config().client()?.entity(&column).wait()?.entity.attributes["type"], "bigint".into());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod builder;
mod error;
mod fault;
mod graph;
mod http;
mod json;
mod purge;
mod server;
mod settings;
mod shared;
mod store;
mod topics;
mod types;

pub use builder::Builder;
pub use error::Error;
pub use server::{PurgeFault, Server};
pub use topics::Failure;
