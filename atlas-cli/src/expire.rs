//! `expire`: delete the old entities of one type.

use std::time::Duration;

use atlas_hook::internal::admin::{Expired, Expiry, Settings};
use jiff::Timestamp;

use crate::arguments::age;
use crate::exit::Exit;
use crate::input::ask;
use crate::output::{self, MILLISECOND_NS, Reporter, line};

#[derive(clap::Args)]
#[command(after_help = "\
It is for what only piles up: executions, DDL records, and processes that no longer run. An entity's age counts from its last change, or \
that of one that it owns. One with a tag or a term of its own, or a person's description, stays. It is safe to stop, and the next run does the rest.")]
pub struct Arguments {
    /// Exactly this type, such as hive_process_execution
    #[arg(long = "type", value_name = "TYPE")]
    type_name: String,
    /// Such as 90d or 36h
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Duration,
    /// Remove them for good, and also the deleted ones that were made as long ago
    #[arg(long)]
    purge: bool,
    /// Change nothing, but list them
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let Arguments { type_name, purge, dry_run, .. } = arguments;
    let age_ms = arguments.older_than.as_millis() as i64;
    let before_ms = Timestamp::now().as_millisecond().saturating_sub(age_ms).max(1);
    let expiry =
        Expiry::find(settings, type_name, before_ms, *purge, &Reporter::new(output::progress("searching", 0)))?;
    let count = expiry.active.len() + expiry.deleted.len();
    if count > 0 && !arguments.yes && !dry_run {
        let verb = if *purge { "Purge" } else { "Delete" };
        let since = output::time(before_ms as u64 * MILLISECOND_NS);
        ask(&format!("{verb} up to {count} of {type_name} from before {since}, and the entities that they own?"))?;
    }
    let reporter = Reporter::new(output::progress("expiring", 0));
    let mut list = |name: &str| {
        if *dry_run && !arguments.json {
            let _ = line(name);
        }
    };
    let report = expiry.run(*dry_run, &reporter, &mut list)?;
    let exit = reporter.finish();
    let Expired { deleted, purged, kept, failed } = &report;
    let note = if *dry_run { " (a dry run: nothing was changed)" } else { "" };
    if arguments.json {
        output::json(&report)?;
    } else {
        line(format!("{deleted} deleted, {purged} purged, {kept} kept, {failed} failed{note}"))?;
    }
    Ok(exit)
}
