//! A running server, and the controls that a test has over it.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use atlas_hook::Config;

use crate::shared::Shared;
use crate::topics::is_inbox_applied;
use crate::{Error, Failure, fault};

/// A running server. It stops when it is dropped.
pub struct Server {
    pub(crate) shared: Arc<Shared>,
    pub(crate) address: SocketAddr,
    pub(crate) brokers: String,
    pub(crate) threads: Vec<JoinHandle<()>>,
    pub(crate) stop: Option<tokio::sync::oneshot::Sender<()>>,
}

/// How a batch of a purge is made to fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PurgeFault {
    /// The server tries the batch again, up to three times in all.
    LockConflict,
    /// It reports the batch's guids as failed.
    Internal,
}

impl Server {
    /// The base URL of its REST API, and of its page.
    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        format!("http://{}", SocketAddr::new(ip, self.address.port()))
    }

    /// The address of its Kafka.
    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// The settings with which a hook, a client or a subscriber reaches it.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let settings = &self.shared.store.settings;
        vec![
            ("atlas.kafka.bootstrap.servers", self.brokers.clone()),
            ("atlas.rest.address", self.url()),
            ("atlas.rest.basic.auth.username", settings.user.clone()),
            ("atlas.rest.basic.auth.password", settings.password.clone()),
            ("atlas.notification.hook.topic.name", settings.hook_topic.clone()),
            ("atlas.notification.entities.topic.name", settings.entities_topic.clone()),
        ]
    }

    /// Those [`settings`](Self::settings), and no others.
    pub fn config(&self) -> Config {
        self.settings().into_iter().fold(Config::empty(), |config, (key, value)| config.with(key, value))
    }

    /// Stops or starts the embedded broker. While it is stopped, the notification endpoint fails too.
    pub fn set_broker_running(&self, is_running: bool) {
        if let Some(broker) = &self.shared.broker {
            broker.set_running(is_running);
        }
    }

    /// Has the REST API answer 503, or stop doing so.
    pub fn set_unavailable(&self, is_unavailable: bool) {
        self.shared.is_unavailable.store(is_unavailable, SeqCst);
    }

    /// Makes one more try at the batch that holds this guid fail.
    pub fn fail_purge(&self, guid: &str, fault: PurgeFault) {
        let cause = if fault == PurgeFault::LockConflict { fault::Cause::LockConflict } else { fault::Cause::Storage };
        self.shared.purger.injected.lock().entry(guid.into()).or_default().insert(0, cause);
    }

    /// Waits until every hook message that was delivered is applied, or has failed. Says whether that
    /// was in time. What still waits in a hook's spool is not delivered, so flush first.
    pub fn wait_until_applied(&self, timeout: Duration) -> bool {
        let start = Instant::now();
        let Shared { store, connection, .. } = &*self.shared;
        // The embedded broker acknowledges only what is stored.
        while self.shared.broker.is_none() && !connection.has_stored_all(store) {
            if start.elapsed() > timeout {
                return false;
            }
        }
        let mut seen_commits = 0;
        while !is_inbox_applied(store, &connection.progress) {
            let Some(left) = timeout.checked_sub(start.elapsed()) else { return false };
            store.wait(&mut seen_commits, left.min(Duration::from_secs(1)));
        }
        true
    }

    /// The hook messages that could not be applied, oldest first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn failures(&self) -> Result<Vec<Failure>, Error> {
        self.shared.store.run("", |tx| tx.failures(u32::MAX)).map_err(Error::failed)
    }

    pub(crate) fn spawn(&mut self, work: impl FnOnce(Arc<Shared>) + Send + 'static) -> Result<(), Error> {
        let shared = self.shared.clone();
        let thread = std::thread::Builder::new().name("atlas-server".into()).spawn(|| work(shared));
        self.threads.push(thread.map_err(Error::failed)?);
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.store.is_stopping.store(true, SeqCst);
        self.shared.store.wake();
        self.stop = None;
        if let Some(broker) = &self.shared.broker {
            broker.set_running(false);
            // The broker's thread notices the stop only when a connection comes.
            drop(TcpStream::connect(broker.address));
        }
        for thread in self.threads.drain(..) {
            drop(thread.join());
        }
        self.shared.store.close();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("url", &self.url()).field("brokers", &self.brokers).finish_non_exhaustive()
    }
}
