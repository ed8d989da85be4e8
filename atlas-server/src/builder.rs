//! Starting a server.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use atlas_hook::Config;

use crate::purge::Purger;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::store::Store;
use crate::topics::{Broker, Connection, apply_inbox};
use crate::types::{self, Defs};
use crate::{Error, Server, http};

/// The key under which the store keeps the embedded broker's last port.
const BROKER_PORT: &str = "broker port";
const MAX_REQUEST_THREADS: usize = 16;

/// How to start a [`Server`]. By default it is in memory, on free ports of loopback, with an embedded
/// broker and the built-in types, and reads no file or variable.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    config: Config,
    address: SocketAddr,
    data: Option<PathBuf>,
    models: Option<PathBuf>,
    kafka: Option<String>,
    broker_port: Option<u16>,
}

impl Server {
    /// One in memory, on free ports of loopback, with an embedded broker.
    ///
    /// # Errors
    /// If the system has no port or thread to spare.
    pub fn start() -> Result<Self, Error> {
        Self::builder().start()
    }

    /// For a server with other settings.
    pub fn builder() -> Builder {
        Builder::new()
    }
}

impl Builder {
    fn new() -> Self {
        Self {
            config: Config::empty(),
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            data: None,
            models: None,
            kafka: None,
            broker_port: None,
        }
    }

    /// Atlas's server keys, such as `atlas.entity.audit.differential`.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Anywhere but on loopback, `atlas.rest.basic.auth.password` must be set.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Keeps everything in this folder.
    pub fn data(self, dir: impl Into<PathBuf>) -> Self {
        Self { data: Some(dir.into()), ..self }
    }

    /// Loads a folder of Atlas's model files, with their patches, over the built-in types.
    pub fn models(self, dir: impl Into<PathBuf>) -> Self {
        Self { models: Some(dir.into()), ..self }
    }

    /// Uses these brokers, and no embedded one.
    pub fn kafka(self, brokers: impl Into<String>) -> Self {
        Self { kafka: Some(brokers.into()), ..self }
    }

    /// The embedded broker's port. By default it is a free one, which a data folder keeps.
    pub fn broker_port(self, port: u16) -> Self {
        Self { broker_port: Some(port), ..self }
    }

    /// Returns once it takes requests.
    ///
    /// # Errors
    /// If a setting is wrong, or a port or the data folder cannot be used.
    pub fn start(self) -> Result<Server, Error> {
        let settings = Settings::read(&self.config.load()?)?;
        if !self.address.ip().is_loopback() && settings.has_stock_password() {
            return Err(Error::settings(format!("to listen on {}, set atlas.rest.basic.auth.password", self.address)));
        }
        let store = Store::open(self.data.as_deref(), settings, self.types()?, |tx| tx.publish_changes());
        let store = Arc::new(store.map_err(Error::failed)?);
        let listener = bind(self.address)?;
        let embedded = if self.kafka.is_none() { Some(self.embedded_broker(&store)?) } else { None };
        let (broker_listener, broker) = embedded.unzip();
        let (brokers, kafka_config) = match &broker {
            // The embedded broker knows nothing of the TLS or the login that the settings may have.
            Some(broker) => (broker.address.to_string(), Config::empty()),
            None => (self.kafka.unwrap_or_default(), self.config),
        };
        let client_config = kafka_config.with("atlas.kafka.bootstrap.servers", &brokers).kafka_client_config()?;
        let connection = Connection::new(client_config, broker.is_some());
        let connection = Arc::new(connection.map_err(|_| Error::failed("the Kafka client cannot start"))?);
        let shared =
            Arc::new(Shared { store, broker, connection, purger: Purger::default(), is_unavailable: false.into() });
        let address = listener.local_addr().map_err(Error::failed)?;
        let mut server = Server { shared, address, brokers, threads: Vec::new(), stop: None };

        serve_http(&mut server, listener)?;
        if let Some(listener) = broker_listener {
            server.spawn(move |shared| {
                if let Some(broker) = &shared.broker {
                    broker.clone().serve(&listener, &shared.store, &shared.connection);
                }
            })?;
        }
        server.spawn(|shared| shared.connection.consume(&shared.store))?;
        server.spawn(|shared| shared.connection.publish(&shared.store))?;
        server.spawn(|shared| apply_inbox(&shared.store, &shared.connection.progress))?;
        server.spawn(|shared| shared.purger.keep_schedule(&shared.store))?;
        Ok(server)
    }

    fn types(&self) -> Result<Defs, Error> {
        let mut defs = Defs::new();
        types::merge(&mut defs, &types::builtin::defs().map_err(Error::failed)?, 0);
        if let Some(dir) = &self.models {
            defs.extend(types::models::load(dir).map_err(Error::settings)?);
        }
        Ok(defs)
    }

    /// Always on loopback, since it asks for no login.
    fn embedded_broker(&self, store: &Store) -> Result<(TcpListener, Arc<Broker>), Error> {
        let on_port = |port| bind((Ipv4Addr::LOCALHOST, port).into());
        let last_port = store.run("", |tx| tx.meta(BROKER_PORT)).map_err(Error::failed)?;
        let listener = if let Some(port) = self.broker_port {
            on_port(port)?
        } else if let Some(port) = last_port.and_then(|port| u16::try_from(port).ok())
            && let Ok(listener) = on_port(port)
        {
            listener
        } else {
            on_port(0)?
        };
        let broker = Broker::new(&listener, [&store.settings.hook_topic, &store.settings.entities_topic]);
        let broker = broker.map_err(|error| Error::failed(format!("the embedded broker cannot start: {error}")))?;
        store.run("", |tx| tx.set_meta(BROKER_PORT, broker.address.port().into())).map_err(Error::failed)?;
        Ok((listener, Arc::new(broker)))
    }
}

/// Starts the thread that answers requests. It ends when the server drops its `stop`.
fn serve_http(server: &mut Server, listener: TcpListener) -> Result<(), Error> {
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    server.stop = Some(stop);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_REQUEST_THREADS)
        .build()
        .map_err(Error::failed)?;
    listener.set_nonblocking(true).map_err(Error::failed)?;
    server.spawn(move |shared| {
        let routes = http::routes(shared);
        runtime.spawn(async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await });
        drop(runtime.block_on(stopped));
    })
}

fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).map_err(|error| Error::failed(format!("cannot listen on {address}: {error}")))
}
