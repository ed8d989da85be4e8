//! A client for Apache Atlas's REST API.
//!
//! Every call can be awaited on a tokio runtime, or run with `wait` on any thread:
//!
//! ```no_run
//! use atlas_client::model::ObjectId;
//! use atlas_client::model::catalog::SearchParameters;
//! use atlas_client::{Client, Login};
//!
//! # async fn example() -> Result<(), atlas_client::Error> {
//! let client = Client::builder(["https://atlas-1:21443", "https://atlas-2:21443"])
//!     .login(Login::basic("etl", "secret"))
//!     .build()?;
//! let orders = ObjectId::new("hive_table", "sales.orders@primary");
//! let table = client.entity(&orders).await?;
//! let sources = client.lineage(&orders).param("direction", "INPUT").wait()?;
//! for found in client.search_all(&SearchParameters::of_type("hive_table")) {
//!     println!("{:?}", found?.qualified_name());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Where Atlas has one route by guid and another by unique attribute, one method takes an
//! [`ObjectId`](model::ObjectId) for both. A route's optional parameters are named in its method's
//! documentation, and given with [`Call::param`].
#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod blocking;
mod builder;
mod call;
mod client;
mod codes;
mod driver;
mod error;
mod exchange;
#[doc(hidden)]
pub mod internal;
mod login;
mod oauth;
mod pages;
mod reply;
mod request;
mod routes;
mod send;
mod servers;
mod tasks;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use atlas_model as model;
pub use builder::Builder;
pub use call::{Call, Task};
pub use client::Client;
pub use error::{Error, ErrorKind};
pub use login::Login;
pub use pages::Pages;
pub use reply::Reply;
pub use tasks::{Purge, PurgeReport, PurgeRun, TypeChanges};

/// A panic in one of the host's threads must not make the client unusable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
