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

const BROKER_PORT: &str = "broker port";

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

    /// For any other.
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
        let store = Arc::new(
            Store::open(self.data.as_deref(), settings, self.types()?, |tx| tx.publish_changes())
                .map_err(Error::failed)?,
        );
        let listener = bind(self.address)?;
        let (broker_listener, broker) = self.kafka.is_none().then(|| self.embedded_broker(&store)).transpose()?.unzip();
        let brokers = broker.as_ref().map(|broker| broker.address.to_string()).or(self.kafka).unwrap_or_default();
        // The embedded one knows nothing of the TLS or the login that the settings may have.
        let for_kafka = if broker.is_some() { Config::empty() } else { self.config }
            .with("atlas.kafka.bootstrap.servers", &brokers);
        let connection = Connection::new(for_kafka.kafka_client_config()?, broker.is_some());
        let connection = Arc::new(connection.map_err(|_| Error::failed("the Kafka client cannot start"))?);
        let shared =
            Arc::new(Shared { store, broker, connection, purger: Purger::default(), is_unavailable: false.into() });
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let address = listener.local_addr().map_err(Error::failed)?;
        let mut server = Server { shared, address, brokers, threads: Vec::new(), stop: Some(stop) };

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(16)
            .build()
            .map_err(Error::failed)?;
        listener.set_nonblocking(true).map_err(Error::failed)?;
        server.spawn(move |shared| {
            runtime.spawn({
                let routes = http::routes(shared);
                async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await }
            });
            drop(runtime.block_on(stopped));
        })?;
        if let Some(listener) = broker_listener {
            server.spawn(move |it| {
                it.broker.iter().for_each(|broker| broker.clone().serve(&listener, &it.store, &it.connection))
            })?;
        }
        server.spawn(|it| it.connection.consume(&it.store))?;
        server.spawn(|it| it.connection.publish(&it.store))?;
        server.spawn(|it| apply_inbox(&it.store, &it.connection.progress))?;
        server.spawn(|it| it.purger.keep_schedule(&it.store))?;
        Ok(server)
    }

    fn types(&self) -> Result<Defs, Error> {
        let mut defs = Defs::new();
        types::merge(&mut defs, &types::builtin::defs().map_err(Error::failed)?, 0);
        defs.extend(
            self.models.as_deref().map(types::models::load).transpose().map_err(Error::settings)?.unwrap_or_default(),
        );
        Ok(defs)
    }

    /// Always on loopback, since it asks for no login.
    fn embedded_broker(&self, store: &Store) -> Result<(TcpListener, Arc<Broker>), Error> {
        let on_port = |port| bind((Ipv4Addr::LOCALHOST, port).into());
        let last =
            store.run("", |tx| tx.meta(BROKER_PORT)).map_err(Error::failed)?.and_then(|port| u16::try_from(port).ok());
        let listener = self
            .broker_port
            .map_or_else(|| last.and_then(|port| on_port(port).ok()).map_or_else(|| on_port(0), Ok), on_port)?;
        let broker = Broker::new(&listener, [&store.settings.hook_topic, &store.settings.entities_topic]);
        let broker = broker.map_err(|error| Error::failed(format!("the embedded broker cannot start: {error}")))?;
        store.run("", |tx| tx.set_meta(BROKER_PORT, broker.address.port().into())).map_err(Error::failed)?;
        Ok((listener, Arc::new(broker)))
    }
}

fn bind(address: SocketAddr) -> Result<TcpListener, Error> {
    TcpListener::bind(address).map_err(|error| Error::failed(format!("cannot listen on {address}: {error}")))
}
