//! `spool find`.

use atlas_hook::internal::admin::{self, EntityEvents, FoundEvent, Settings};

use crate::exit::Exit;
use crate::output::{self, Reporter, count};
use crate::scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "The verdict is the last that `confirm`, or a daemon with atlas.hook.confirm, came to.")]
pub struct Arguments {
    /// A qualified name, with or without the part from its @
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(Arguments { name, scope }: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let reporter = Reporter::new(output::progress("searching", 0));
    let mut by_queue = Vec::new();
    for queue in &scope.queues(settings)? {
        by_queue.push(admin::find(queue, name, &reporter)?);
    }
    let exit = reporter.finish();
    if scope.json {
        output::json(&by_queue)?;
        return Ok(exit);
    }
    if by_queue.iter().all(|found| found.events.is_empty()) {
        output::line(format!("No event about {name} is in {}", settings.spool.dir.display()))?;
    } else {
        let rows = by_queue.iter().flat_map(|found| found.events.iter().map(|event| row(&found.queue, event)));
        output::table(["QUEUE", "ACCEPTED", "EVENT", "STATE", "DELIVERED", "PARTITION", "OFFSET", "VERDICT"], rows)?;
    }
    for EntityEvents { queue, reaches_back_to, evicted, .. } in &by_queue {
        let start = reaches_back_to.as_deref().unwrap_or("now");
        let earlier = count(*evicted, "earlier event");
        output::line(match evicted {
            0 => format!("The queue {queue} reaches back to {start}, and nothing was evicted"),
            _ => format!("The queue {queue} reaches back to {start}; evicted, and so not searched: {earlier}"),
        })?;
    }
    Ok(exit)
}

fn row(queue: &str, event: &FoundEvent) -> [String; 8] {
    let kind =
        event.notification_type.trim_start_matches("ENTITY_").trim_end_matches("_V2").to_lowercase().replace('_', " ");
    let verdict = event.verdict.map(|verdict| format!("{verdict:?}").to_lowercase());
    let or_dash = |text: Option<String>| text.unwrap_or("-".into());
    [
        queue.into(),
        event.accepted.clone(),
        if event.is_subject { kind } else { "refers to it".into() },
        event.state.into(),
        or_dash(event.delivered.clone()),
        or_dash(event.place.map(|place| place.partition.to_string())),
        or_dash(event.place.map(|place| place.offset.to_string())),
        or_dash(verdict.or(event.reason.clone())),
    ]
}
