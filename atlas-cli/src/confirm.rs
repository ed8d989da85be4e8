//! `confirm`: find out whether the events that were delivered are in Atlas.

use std::time::Duration;

use atlas_hook::internal::admin::{self, Confirmed, Settings, require_spool};

use crate::arguments::{seconds, time_ns};
use crate::exit::Exit;
use crate::output::{self, Reporter, count, line};
use crate::scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "\
It reads the catalog at atlas.rest.address, and sends nothing. The exit code is 0 only if every event is applied or \
superseded. It is 1 if one is missing or a dead letter; else 75 if one still waits, here or for Atlas; and else 1 if one is unknown. `spool cat --missing` then prints the missing events, and `spool requeue --missing` sends them again.")]
pub struct Arguments {
    /// Only the events that were accepted since: 2026-03-01T09:30:00Z, a local date or time, or an age such as 90m or 2d
    /// [default: as far back as the archive reaches]
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    since: Option<i128>,
    /// Go on for this long while events wait
    #[arg(long, value_name = "SECS", value_parser = seconds, default_value = "0")]
    timeout: Duration,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    require_spool(settings)?;
    let queues = arguments.scope.queues(settings)?;
    let reporter = Reporter::new(output::progress("confirming", 0));
    if queues.is_empty() {
        tracing::error!("{} has no queue, so nothing can be confirmed", settings.spool.dir.display());
        return Ok(Exit::Failed);
    }
    let since_ns = arguments.since.unwrap_or(0).clamp(0, u64::MAX.into()) as u64;
    let report = admin::confirm(settings, &queues, since_ns, arguments.timeout, &reporter)?;
    reporter.finish();
    if arguments.scope.json {
        output::json(&report)?;
    } else {
        describe(&report)?;
    }
    Ok(if report.missing + report.dead_letters > 0 {
        Exit::Failed
    } else if report.waiting > 0 {
        Exit::Undelivered
    } else if report.unknown > 0 {
        Exit::Failed
    } else {
        Exit::Done
    })
}

fn describe(report: &Confirmed) -> anyhow::Result<()> {
    for event in &report.missing_events {
        let place = match event.place {
            Some(place) => format!(", partition {}, offset {}", place.partition, place.offset),
            None => String::new(),
        };
        line(format!("Missing: {}", event.entity))?;
        line(format!("  accepted  {} (queue {}{place})", event.accepted, event.queue))?;
        line(format!("  expected  {}", event.expected))?;
        line(format!("  found     {}", event.found))?;
    }
    for event in &report.unknown_events {
        line(format!(
            "Unknown: the event accepted at {} (queue {}), since {}",
            event.accepted, event.queue, event.reason
        ))?;
    }
    let Confirmed { applied, superseded, missing, waiting, unknown, .. } = report;
    line(format!(
        "{applied} applied, {superseded} superseded, {missing} missing, {waiting} waiting, {unknown} unknown"
    ))?;
    for why in &report.why_unknown {
        let is_shown = report.unknown_events.iter().any(|event| event.reason == *why);
        if !is_shown {
            line(format!("Unknown, since {why}"))?;
        }
    }
    if report.dead_letters > 0 {
        tracing::warn!(
            "never delivered: {}; see `atlas-hook spool cat --dead`",
            count(report.dead_letters, "dead letter")
        );
    }
    Ok(())
}
