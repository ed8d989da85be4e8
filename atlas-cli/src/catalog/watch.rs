//! `watch`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use atlas_hook::{Config, ErrorKind, Subscriber};
use atlas_model::catalog::Change;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{brief, name_of, print_json, time};
use crate::exit::Exit;
use crate::output::{line, require_reader};

const OFFSET_RESET: &str = "atlas.kafka.auto.offset.reset";
const POLL_TIMEOUT: Duration = Duration::from_millis(200);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Arguments {
    /// Join this consumer group, and go on from where it stopped; a new one starts at the earliest change
    #[arg(long)]
    group: Option<String>,
    /// Start at the earliest change that Kafka has, and not now
    #[arg(long)]
    from_beginning: bool,
    /// Exit after this many changes
    #[arg(long)]
    limit: Option<u64>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, config: &Config) -> anyhow::Result<Exit> {
    let mut config = config.clone();
    if arguments.from_beginning {
        config = config.with(OFFSET_RESET, "earliest");
    } else if arguments.group.is_none() {
        config = config.with(OFFSET_RESET, "latest");
    }
    let group = match &arguments.group {
        Some(group) => group.clone(),
        None => format!("atlas-hook-watch-{}", jiff::Timestamp::now().as_nanosecond()),
    };
    let mut subscriber = Subscriber::open(config, &group)?;
    let watched = watch(arguments, &mut subscriber);
    subscriber.close(CLOSE_TIMEOUT);
    watched?;
    Ok(Exit::Done)
}

fn watch(arguments: &Arguments, subscriber: &mut Subscriber) -> anyhow::Result<()> {
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }
    let mut shown = 0;
    while !is_stopped.load(Ordering::Relaxed) && arguments.limit.is_none_or(|limit| shown < limit) {
        match subscriber.poll(POLL_TIMEOUT) {
            Ok(Some(change)) => {
                if arguments.json {
                    print_json(change)?;
                } else {
                    line(describe(&change))?;
                }
                require_reader()?;
                shown += 1;
            }
            Ok(None) => {}
            Err(error) if error.kind() == ErrorKind::InvalidEvent => tracing::warn!("a record is passed over: {error}"),
            Err(error) => return Err(error.into()),
        }
        if arguments.group.is_some() {
            subscriber.commit();
        }
    }
    Ok(())
}

fn describe(change: &Change) -> String {
    format!("{}  {:<21}  {}", time(change.event_time), change.operation, subject(change))
}

/// The entity or the link that has changed.
fn subject(change: &Change) -> String {
    if let Some(entity) = &change.entity {
        let mut text = format!("{} {}", entity.type_name, name_of(entity));
        if !entity.classification_names.is_empty() {
            text += &format!(" [{}]", entity.classification_names.join(", "));
        }
        return text;
    }
    let Some(link) = &change.relationship else { return String::new() };
    let from = brief(&link.end1.clone().into());
    let to = brief(&link.end2.clone().into());
    format!("{} {from} - {to}", link.type_name)
}
