//! `daemon`: a shipper for every queue under the spool dir.

mod http;
mod listener;
mod metrics;
mod openlineage;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use atlas_hook::internal::admin::{Daemon, Settings, Watch, warn_of_stranded};
use openlineage::Receiver;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::arguments::{address, seconds};
use crate::exit::Exit;

/// How soon a new queue, or a new event in an idle one, is picked up.
const RESCAN: Duration = Duration::from_millis(250);
const DRAIN_POLL: Duration = Duration::from_millis(100);
const DRAIN_ON_SIGNAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = "On SIGTERM it drains, and exits 0 once empty or 75 at the timeout. A second signal ends that.")]
pub struct Arguments {
    /// Exit 0 once every queue is empty, or 75 at the timeout or if a queue may not be read
    #[arg(long)]
    drain: bool,
    /// How long to drain [default: for ever with --drain, and 10 after a signal]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Serve /metrics, /healthz and /readyz on HOST:PORT, or on a PORT of loopback
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Serve those, and take OpenLineage events at /api/v1/lineage
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Log one JSON object a line
    #[arg(long)]
    pub json_logs: bool,
}

pub fn run(arguments: &Arguments, settings: Settings) -> anyhow::Result<Exit> {
    let settings = Arc::new(settings);
    let mut daemon = Daemon::new(settings.clone())?;
    let _watch = if arguments.drain { None } else { Some(Watch::start(&settings)?) };
    let signals = watch_signals()?;
    if let Some(address) = arguments.metrics {
        listener::serve(address, http::monitoring_routes(&settings))?;
    }
    let receiver = match arguments.listen {
        Some(address) => Some(http::serve_intake(address, &settings)?),
        None => None,
    };
    let destination = settings.destination().unwrap_or_default();
    tracing::info!("delivering the queues in {} to {destination}", settings.spool.dir.display());
    if !arguments.drain {
        warn_of_stranded(&settings);
    }
    deliver(arguments, &mut daemon, &signals, receiver.as_deref())?;
    if let Some(receiver) = &receiver {
        receiver.close()?;
    }
    Ok(if daemon.stop()? { Exit::Done } else { Exit::Undelivered })
}

/// Keeps a shipper on each queue until a drain is over. A signal begins a drain, or ends one that is under way.
fn deliver(
    arguments: &Arguments,
    daemon: &mut Daemon,
    signals: &mpsc::Receiver<i32>,
    receiver: Option<&Receiver>,
) -> anyhow::Result<()> {
    let mut is_draining = arguments.drain;
    let mut deadline = None;
    if is_draining && let Some(timeout) = arguments.timeout {
        deadline = Some(Instant::now() + timeout);
    }
    let mut was_empty = false;
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let queues = daemon.scan();
        let is_empty = is_draining && queues.is_some_and(|queues| daemon.is_drained(&queues));
        // Twice, so that new shippers have had time to set damage aside and to archive.
        if is_empty && was_empty {
            break;
        }
        was_empty = is_empty;

        let pause = if is_draining { DRAIN_POLL } else { RESCAN };
        let is_signalled = signals.recv_timeout(pause).is_ok();
        if !is_signalled {
            continue;
        }
        if is_draining {
            break;
        }
        is_draining = true;
        if let Some(receiver) = receiver {
            receiver.close()?;
        }
        let timeout = arguments.timeout.unwrap_or(DRAIN_ON_SIGNAL);
        tracing::info!("stopping once all is delivered, or in {} s", timeout.as_secs_f64());
        deadline = Some(Instant::now() + timeout);
    }
    Ok(())
}

fn watch_signals() -> anyhow::Result<mpsc::Receiver<i32>> {
    let (sender, receiver) = mpsc::channel();
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
    std::thread::Builder::new().spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
    Ok(receiver)
}
