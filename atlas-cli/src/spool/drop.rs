//! `spool drop`.

use atlas_hook::internal::admin::{self, Area, Settings};
use serde_json::json;

use super::filter::Filter;
use crate::exit::{BadInput, Exit};
use crate::output::{self, Reporter, count};
use crate::scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "\
`spool cat` takes the same filters, and shows the events. One that a shipper is sending just now may still arrive.")]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// From the dead letters, not from what waits
    #[arg(long)]
    dead: bool,
    /// Only count
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
    /// Every event
    #[arg(long, conflicts_with = "Filter")]
    all: bool,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let filter = arguments.filter.build();
    if filter.is_empty() && !arguments.all {
        return Err(
            BadInput("say which events: --since, --until, --source, --topic, --type, --name or --all".into()).into()
        );
    }
    let area = if arguments.dead { Area::DeadLetters } else { Area::Pending };
    let mut dropped = 0;
    let reporter = Reporter::new(output::progress("choosing", 0));
    for queue in arguments.scope.queues(settings)? {
        dropped += admin::drop_events(&queue, area, &filter, arguments.dry_run, &reporter)?;
    }
    let exit = reporter.finish();
    if arguments.scope.json {
        output::json(&json!({ "dropped": dropped, "dry_run": arguments.dry_run }))?;
    } else {
        let done = if arguments.dry_run { "would be dropped" } else { "dropped" };
        output::line(format!("{} {done}", count(dropped, "event")))?;
    }
    Ok(exit)
}
