//! `serve`: the reference server.

use std::net::SocketAddr;
use std::path::PathBuf;

use atlas_hook::Config;
use atlas_server::{Builder, Server};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::arguments::address;
use crate::exit::{BadInput, Exit};
use crate::output::line;

#[derive(clap::Args)]
#[command(after_help = "The login is admin/admin. Anywhere but on loopback, set atlas.rest.basic.auth.password.")]
pub struct Arguments {
    /// HOST:PORT, or a PORT of loopback; 0 is a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:21000", value_parser = address)]
    listen: SocketAddr,
    /// Keep everything in this folder [default: in memory]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Use these brokers, and no embedded one
    #[arg(long, value_name = "BROKERS")]
    kafka: Option<String>,
    /// The embedded broker's port on loopback [default: a free one, which the data folder keeps]
    #[arg(long, value_name = "PORT", conflicts_with = "kafka")]
    broker_port: Option<u16>,
    /// Load Atlas's model files, with their patches
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<Exit> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let server = match builder(arguments, config).start() {
        Ok(server) => server,
        Err(error) if error.is_of_settings() => return Err(BadInput(error.to_string()).into()),
        Err(error) => return Err(error.into()),
    };
    // As a settings file, so that the output can be saved and used.
    let _ = line(format!("atlas.rest.address={}", server.url()));
    let _ = line(format!("atlas.kafka.bootstrap.servers={}", server.brokers()));
    tracing::info!("the page is at {}/", server.url());
    signals.forever().next();
    Ok(Exit::Done)
}

fn builder(arguments: &Arguments, config: &Config) -> Builder {
    let mut builder = Server::builder().config(config.clone()).listen(arguments.listen);
    if let Some(dir) = &arguments.data {
        builder = builder.data(dir);
    }
    if let Some(dir) = &arguments.models {
        builder = builder.models(dir);
    }
    if let Some(brokers) = &arguments.kafka {
        builder = builder.kafka(brokers);
    }
    if let Some(port) = arguments.broker_port {
        builder = builder.broker_port(port);
    }
    builder
}
