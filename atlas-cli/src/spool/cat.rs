//! `spool cat`.

use std::io::IsTerminal;

use atlas_hook::internal::admin::{Area, Settings};
use indicatif::ProgressBar;

use super::filter::Filter;
use crate::exit::Exit;
use crate::output::{self, Reporter};
use crate::scope::Scope;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// The dead letters, each with its `reason`
    #[arg(long, conflicts_with = "archive")]
    dead: bool,
    /// What has left the queue and is still on disk
    #[arg(long)]
    archive: bool,
    /// What `confirm`, or the daemon, has found missing from Atlas
    #[arg(long, conflicts_with_all = ["dead", "archive"])]
    missing: bool,
    #[command(flatten)]
    filter: Filter,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let area = if arguments.dead {
        Area::DeadLetters
    } else if arguments.archive {
        Area::Archive
    } else if arguments.missing {
        Area::Missing
    } else {
        Area::Pending
    };
    let bar = if std::io::stdout().is_terminal() { ProgressBar::hidden() } else { output::progress("reading", 0) };
    let filter = arguments.filter.build();
    let reporter = Reporter::new(bar);
    for queue in arguments.scope.queues(settings)? {
        let printed = filter.for_each(&queue, area, &reporter, |selected| {
            output::json_text(&selected.to_json())?;
            output::require_reader()
        });
        // Damage that was met before the reader left is still a failure.
        if output::require_reader().is_err() {
            break;
        }
        printed?;
    }
    Ok(reporter.finish())
}
