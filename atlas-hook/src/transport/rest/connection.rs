//! A REST client with a runtime that has no thread of its own: the shipper's thread drives it.

use std::time::{Duration, Instant};

use atlas_client::Client;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::settings::RestSettings;
use crate::transport::interface::Failure;

/// How long the shipper's thread stays with a request before it sees to other things.
const TIME_SLICE: Duration = Duration::from_millis(50);

pub struct Connection {
    pub client: Client,
    pub opened: Instant,
    /// Always there until the drop.
    runtime: Option<Runtime>,
}

impl Connection {
    /// Reads the credentials and loads TLS. It does not use the network.
    pub fn open(settings: &RestSettings) -> Result<Self, Failure> {
        let summary = "the REST client cannot start";
        let client = settings.client().map_err(|error| Failure::outage(summary, error))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Failure::outage(summary, error))?;
        Ok(Self { client, opened: Instant::now(), runtime: Some(runtime) })
    }

    pub fn spawn<T: Send + 'static>(&self, call: impl Future<Output = T> + Send + 'static) -> Option<JoinHandle<T>> {
        Some(self.runtime.as_ref()?.spawn(async {
            // Nothing has watched the idle connection, and the server may have closed it.
            tokio::task::yield_now().await;
            call.await
        }))
    }

    /// Runs a task for one time slice. `None` means that it has not ended yet.
    pub fn drive<T>(&self, task: &mut JoinHandle<T>) -> Option<Result<T, Failure>> {
        let runtime = self.runtime.as_ref()?;
        let ended = runtime.block_on(async { tokio::time::timeout(TIME_SLICE, task).await }).ok()?;
        Some(ended.map_err(|error| Failure::Client(error.to_string())))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A plain drop would wait for a name lookup.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
