//! `watch`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use atlas_hook::{Config, ErrorKind, Subscriber};
use atlas_model::catalog::Change;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{brief, name_of, print_json, time};
use crate::exit::Exit;
use crate::output::line;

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
    let config = match (arguments.from_beginning, &arguments.group) {
        (false, Some(_)) => config.clone(),
        (is_early, _) => {
            config.clone().with("atlas.kafka.auto.offset.reset", if is_early { "earliest" } else { "latest" })
        }
    };
    let group = arguments
        .group
        .clone()
        .unwrap_or_else(|| format!("atlas-hook-watch-{}", jiff::Timestamp::now().as_nanosecond()));
    let mut subscriber = Subscriber::open(config, &group)?;
    let watched = watch(arguments, &mut subscriber);
    subscriber.close(Duration::from_secs(3));
    watched.map(|()| Exit::Done)
}

fn watch(arguments: &Arguments, subscriber: &mut Subscriber) -> anyhow::Result<()> {
    let (is_stopped, mut shown) = (Arc::new(AtomicBool::new(false)), 0);
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, is_stopped.clone()).map(drop))?;
    while !is_stopped.load(Ordering::Relaxed) && arguments.limit.is_none_or(|limit| shown < limit) {
        match subscriber.poll(Duration::from_millis(200)) {
            Ok(Some(change)) => {
                if arguments.json { print_json(change) } else { line(describe(&change)) }?;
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
    let entity = change.entity.as_ref().map(|entity| {
        let tags = if entity.classification_names.is_empty() {
            String::new()
        } else {
            format!(" [{}]", entity.classification_names.join(", "))
        };
        format!("{} {}{tags}", entity.type_name, name_of(entity))
    });
    let link = change.relationship.as_ref().map(|link| {
        let [from, to] = [&link.end1, &link.end2].map(|end| brief(&end.clone().into()));
        format!("{} {from} - {to}", link.type_name)
    });
    format!("{}  {:<21}  {}", time(change.event_time), change.operation, entity.or(link).unwrap_or_default())
}
