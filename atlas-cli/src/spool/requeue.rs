//! `spool requeue`.

use anyhow::Context;
use atlas_hook::internal::admin::{self, Area, Requeued, Settings};

use super::filter::Filter;
use crate::exit::Exit;
use crate::output::{self, Reporter, count};
use crate::scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "\
Atlas takes these for new commands: an old create brings a dropped table back. A dead letter that is still bad stays \
one, and the exit code is 2.")]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// From the dead letters, which is the default
    #[arg(long, conflicts_with = "archive")]
    dead: bool,
    /// From what was delivered and is still on disk
    #[arg(long, requires = "since")]
    archive: bool,
    /// From what `confirm`, or the daemon, has found missing from Atlas
    #[arg(long, conflicts_with_all = ["dead", "archive"])]
    missing: bool,
    /// Only count
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let area = if arguments.archive {
        Area::Archive
    } else if arguments.missing {
        Area::Missing
    } else {
        Area::DeadLetters
    };
    let mut outcome = Requeued { dry_run: arguments.dry_run, ..Requeued::default() };
    let filter = arguments.filter.build();
    let reporter = Reporter::new(output::progress("requeueing", 0));
    for queue in arguments.scope.queues(settings)? {
        let requeued = admin::requeue(settings, &queue, area, &filter, &reporter, &mut outcome);
        requeued.with_context(|| format!("stopped after {}", count(outcome.requeued, "event")))?;
    }
    let exit = reporter.finish();
    if arguments.scope.json {
        output::json(&outcome)?;
    } else {
        let done = if arguments.dry_run { "would be requeued" } else { "requeued" };
        output::line(format!("{} {done}, {} still bad", count(outcome.requeued, "event"), outcome.still_bad))?;
    }
    Ok(if outcome.still_bad > 0 { Exit::BadInput } else { exit })
}
