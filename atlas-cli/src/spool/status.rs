//! `spool status` and `spool list`.

use std::time::Duration;

use atlas_hook::internal::admin::{self, Counts, Lag, QueueStatus, Segment, Settings};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::exit::Exit;
use crate::output::{self, Reporter, bytes, count, line};
use crate::scope::Scope;

const LAG_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Status<'a> {
    spool_dir: String,
    #[serde(flatten)]
    totals: Counts,
    atlas_lag: Option<Lag>,
    queues: &'a [QueueStatus],
}

pub fn show(scope: &Scope, settings: &Settings) -> anyhow::Result<Exit> {
    let reports: Vec<_> = scope.queues(settings)?.iter().map(|queue| QueueStatus::of(queue, settings)).collect();
    let spool_dir = settings.spool.dir.display().to_string();
    let atlas_lag = if reports.is_empty() { None } else { Lag::of(settings, LAG_TIMEOUT) };
    if scope.json {
        let totals = reports.iter().fold(Counts::default(), |sum, report| sum.plus(&report.counts));
        output::json(&Status { spool_dir, totals, atlas_lag, queues: &reports })?;
    } else {
        line(format!("Spool {spool_dir}{}", if reports.is_empty() { " has no queue" } else { "" }))?;
        if let Some(lag) = &atlas_lag {
            let label = if lag.is_read == Some(false) { "Warning" } else { "Atlas" };
            line(format!("{label}: {lag}"))?;
        }
        for report in &reports {
            describe(report)?;
        }
    }
    for dir in admin::stock_spools(settings) {
        tracing::warn!(
            "{} has events that Atlas's own hook did not deliver; see `atlas-hook spool import --help`",
            dir.display()
        );
    }
    let stranded = admin::warn_of_stranded(settings);
    if stranded == 0 && reports.is_empty() {
        for other in admin::other_default_spools(settings) {
            tracing::info!("another destination has a spool: -D atlas.hook.spool.dir={}", other.display());
        }
    }
    Ok(Exit::Done)
}

fn describe(status: &QueueStatus) -> anyhow::Result<()> {
    let counts = &status.counts;
    line("")?;
    line(format!("Queue {}", status.queue))?;
    row("waiting", &backlog(counts))?;
    if let Some(why) = &status.not_moving {
        row("not moving", why)?;
    }
    match &status.shipper {
        Some(shipper) => {
            row("shipper", &format!("process {} on {}, to {}", shipper.pid, shipper.host, shipper.destination))?;
        }
        None => row("shipper", "none")?,
    }
    row(if status.is_checked { "checked" } else { "not checked" }, &status.checking)?;
    for (from, to) in &status.redirects {
        row("redirected", &format!("{from} to {to}"))?;
    }
    row("delivered", &counts.delivered.to_string())?;
    if status.is_confirmed {
        row("compared", &compared(counts))?;
    }
    if let Some(last) = &status.last_invalid {
        row("invalid", &format!("{}, which never reached the spool; the last at {last}", counts.invalid))?;
    }
    describe_unusual_counts(counts)?;
    row("disk", &format!("{}, of which {} is archive", bytes(counts.disk_bytes), bytes(counts.archive_bytes)))?;
    let other_problems = status.problems.iter().filter(|problem| Some(*problem) != status.not_moving.as_ref());
    for text in other_problems.chain(&status.warnings) {
        row("warning", text)?;
    }
    Ok(())
}

fn row(label: &str, text: &str) -> anyhow::Result<()> {
    line(format!("  {label:<13}{text}"))
}

fn backlog(counts: &Counts) -> String {
    if counts.pending == 0 {
        return "nothing".into();
    }
    let size = bytes(counts.pending_bytes);
    let age = output::age(Duration::from_secs_f64(counts.oldest_age_secs));
    format!("{} ({size}), the oldest for {age}", count(counts.pending, "event"))
}

/// Which of the delivered events have been compared with the catalog.
fn compared(counts: &Counts) -> String {
    if counts.oldest_unconfirmed_secs > 0.0 {
        let age = output::age(Duration::from_secs_f64(counts.oldest_unconfirmed_secs));
        format!("all but those of the last {age}")
    } else {
        "all".into()
    }
}

/// These get a row only if they are not zero.
fn describe_unusual_counts(counts: &Counts) -> anyhow::Result<()> {
    for (label, number, advice) in [
        ("missing", counts.missing, ", so far; see `atlas-hook confirm`"),
        ("tags to add", counts.tags_waiting, ", counted by event; a shipper with a REST login adds them"),
        ("dead letters", counts.dead_letters, "; see `spool cat --dead`"),
        ("damaged", counts.damaged, "; their bytes are in the queue's `damaged` folder"),
        ("refused", counts.refused, ", when the spool was full or failing"),
        ("compacted", counts.saved_messages, " fewer messages than events"),
        ("dropped", counts.dropped, ""),
    ] {
        if number > 0 {
            row(label, &format!("{number}{advice}"))?;
        }
    }
    Ok(())
}

pub fn list(scope: &Scope, settings: &Settings) -> anyhow::Result<Exit> {
    let mut segments = Vec::new();
    let reporter = Reporter::new(ProgressBar::hidden());
    for queue in scope.queues(settings)? {
        segments.extend(admin::list_segments(&queue, &reporter)?);
    }
    let exit = reporter.finish();
    if scope.json {
        output::json(&segments)?;
    } else {
        let rows = segments.into_iter().map(segment_row);
        output::table(["QUEUE", "STATE", "EVENTS", "WAITING", "FIRST", "DISK", "FILE"], rows)?;
    }
    Ok(exit)
}

fn segment_row(segment: Segment) -> [String; 7] {
    let disk = bytes(segment.disk_bytes) + if segment.is_compressed { " zstd" } else { "" };
    [
        segment.queue,
        segment.state.into(),
        segment.events.to_string(),
        segment.pending.to_string(),
        segment.first,
        disk,
        segment.file,
    ]
}
