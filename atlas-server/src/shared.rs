//! What a server's threads share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{purge, store, topics};

pub struct Shared {
    pub store: Arc<store::Store>,
    pub connection: Arc<topics::Connection>,
    pub broker: Option<Arc<topics::Broker>>,
    pub purger: purge::Purger,
    pub is_unavailable: AtomicBool,
}
