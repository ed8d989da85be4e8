//! What blocking calls run on.

use tokio::runtime::Runtime;

/// A runtime with no thread of its own, and the connections that it drives.
#[derive(Debug)]
pub struct Driver {
    /// The process that made it. A forked child must leave its parent's sockets and poller alone.
    pub process: u32,
    /// Always there until the drop.
    pub parts: Option<(Runtime, reqwest::Client)>,
}

impl Drop for Driver {
    fn drop(&mut self) {
        match self.parts.take() {
            // A plain drop would wait for a name lookup, and would panic inside another runtime.
            Some((runtime, _)) if self.process == std::process::id() => runtime.shutdown_background(),
            inherited => std::mem::forget(inherited),
        }
    }
}
