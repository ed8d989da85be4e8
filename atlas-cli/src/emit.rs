//! `emit`: accept events, and try to deliver them.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use atlas_hook::internal::admin::{RejectedInput, Settings};
use atlas_hook::{Hook, Stats};
use atlas_model::internal::event::Submission;
use atlas_model::{ErrorKind, Rejected};
use serde_json::json;

use crate::exit::Exit;
use crate::input::{BadEvents, CheckedFile};
use crate::output::{self, count};

const DEFAULT_WAIT: Duration = Duration::from_secs(3);
/// For the shipper to save its position and hand the queue over.
const HANDOVER: Duration = Duration::from_millis(400);
/// The same after all is delivered, when there is no hurry.
const UNHURRIED_HANDOVER: Duration = Duration::from_secs(2);
const STDIN: &str = "standard input";

#[derive(clap::Args)]
#[command(after_help = "\
A file with a bad event is refused whole. On standard input a bad line is kept as a dead letter, the rest goes on, \
and the exit code is 2.")]
pub struct Arguments {
    /// Notifications, envelopes, REST bodies, entities, builders or OpenLineage events, as JSON Lines, an array or pretty-printed. With none, or -,
    /// standard input is read
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Wait this long for delivery, and exit 75 unless all are delivered by then
    #[arg(long, value_name = "SECS", value_parser = crate::arguments::seconds)]
    wait: Option<Duration>,
    /// Wait until Atlas has applied them too, and exit 1 if it has discarded one
    #[arg(long, requires = "wait")]
    applied: bool,
    /// Print one line for each event, as it is accepted
    #[arg(long)]
    receipts: bool,
}

enum Input {
    File(CheckedFile),
    Stdin,
}

struct Run<'a> {
    arguments: &'a Arguments,
    settings: Arc<Settings>,
    hook: Hook,
    events: u64,
    events_of_input: u64,
    bad_lines: u64,
    dead_letters: RejectedInput,
}

pub fn run(arguments: &Arguments, settings: Settings) -> anyhow::Result<Exit> {
    let inputs = check_inputs(&arguments.files, &settings)?;
    if arguments.applied {
        settings.require_catalog()?;
    }
    let settings = Arc::new(settings);
    let hook = Hook::with_settings(settings.clone())?;
    let mut run = Run {
        arguments,
        hook,
        events: 0,
        events_of_input: 0,
        bad_lines: 0,
        dead_letters: RejectedInput::new(&settings),
        settings,
    };
    let accepted = run.accept_all(&inputs);
    // What was accepted before a failure is still delivered and reported.
    let finished = run.finish();
    accepted?;
    finished
}

/// Checks every file, before any event is accepted.
fn check_inputs(paths: &[PathBuf], settings: &Settings) -> anyhow::Result<Vec<Input>> {
    if paths.is_empty() {
        return Ok(vec![Input::Stdin]);
    }
    let mut inputs = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            inputs.push(Input::Stdin);
            continue;
        }
        match CheckedFile::check(path, settings.emit.max_event_bytes) {
            Ok(file) => inputs.push(Input::File(file)),
            Err(error) => {
                if let Some(bad) = error.downcast_ref::<BadEvents>() {
                    RejectedInput::count(settings, bad.count, &bad.last);
                }
                return Err(error);
            }
        }
    }
    Ok(inputs)
}

impl Run<'_> {
    fn accept_all(&mut self, inputs: &[Input]) -> anyhow::Result<()> {
        for input in inputs {
            self.events_of_input = 0;
            match input {
                Input::File(file) => self.accept_file(file)?,
                Input::Stdin => self.accept_stdin()?,
            }
        }
        Ok(())
    }

    fn accept_file(&mut self, file: &CheckedFile) -> anyhow::Result<()> {
        for read in file.read()? {
            let (line, submission) = read.map_err(|bad| anyhow!("{} changed while it was read: {bad}", file.name))?;
            self.accept(&file.name, line, submission)?;
        }
        Ok(())
    }

    fn accept_stdin(&mut self) -> anyhow::Result<()> {
        if std::io::stdin().is_terminal() {
            tracing::info!("reading events from standard input; end with Ctrl-D");
        }
        for read in Submission::read_all(std::io::stdin().lock(), self.settings.emit.max_event_bytes) {
            match read {
                Ok((line, submission)) => self.accept(STDIN, line, submission)?,
                Err(rejected) => self.keep_as_dead_letter(&rejected)?,
            }
        }
        Ok(())
    }

    fn accept(&mut self, name: &str, line: u64, submission: Submission<'_>) -> anyhow::Result<()> {
        self.events += 1;
        self.events_of_input += 1;
        let place = || {
            format!("{name}: line {line}: its event number {} and all after it were not accepted", self.events_of_input)
        };
        self.hook.emit(submission).with_context(place)?;
        if self.arguments.receipts {
            // Unlike other output, this must not end quietly when its reader goes.
            let printed = output::json(&json!({ "event": self.events, "file": name, "line": line }));
            printed.and_then(|()| output::require_reader()).map_err(|error| {
                anyhow!("{name}: all after its event number {} were not accepted: {error:#}", self.events_of_input)
            })?;
        }
        Ok(())
    }

    fn keep_as_dead_letter(&mut self, rejected: &Rejected) -> anyhow::Result<()> {
        let reason = format!("{STDIN}: {rejected}");
        tracing::error!("{reason}");
        self.bad_lines += 1;
        if rejected.error.kind() == ErrorKind::Io {
            return Ok(());
        }
        let kept = self.dead_letters.keep(&self.settings, &rejected.text, &reason);
        kept.with_context(|| format!("{STDIN}: line {} and all after it were not kept", rejected.line))
    }

    fn finish(self) -> anyhow::Result<Exit> {
        let start = Instant::now();
        let mut wait = self.arguments.wait;
        if wait.is_none() && self.settings.ships() {
            wait = Some(DEFAULT_WAIT);
        }
        let mut handover = HANDOVER;
        // Whether Atlas has applied the events, if that was asked.
        let mut confirmation = None;
        if let Some(wait) = wait
            && self.hook.flush(wait)
        {
            handover = UNHURRIED_HANDOVER;
            if self.arguments.applied {
                confirmation = Some(self.hook.wait_until_applied(wait.saturating_sub(start.elapsed())));
            }
        }
        self.hook.close(handover)?;

        let stats = self.hook.stats();
        let is_applied = confirmation == Some(Ok(true));
        tracing::info!("{}", self.summary(&stats, is_applied));
        if confirmation.transpose()? == Some(false) {
            tracing::info!("Atlas has not applied all of them yet; `atlas-hook confirm` tells more");
        }
        self.log_advice(&stats, start);
        Ok(self.exit(&stats, is_applied))
    }

    fn summary(&self, stats: &Stats, is_applied: bool) -> String {
        let mut summary = format!("{} accepted, {} delivered", count(stats.accepted, "event"), stats.delivered);
        if stats.ignored > 0 {
            summary += &format!(", {} ignored by atlas.hook.entity.ignore.pattern", stats.ignored);
        }
        if stats.undeliverable > 0 {
            summary += &format!(", {} undeliverable (refused, dropped, damaged or deleted)", stats.undeliverable);
        }
        if self.bad_lines > 0 {
            summary += &format!(", {} bad", self.bad_lines);
        }
        if is_applied {
            summary += ", all applied";
        }
        summary
    }

    /// Says where the events are that were not delivered.
    fn log_advice(&self, stats: &Stats, wait_start: Instant) {
        let settings = &self.settings;
        if stats.undeliverable > 0 || !self.dead_letters.is_empty() {
            tracing::info!("`atlas-hook spool cat --dead` shows any dead letters");
        }
        if stats.pending > 0 && settings.spool.is_durable {
            let why =
                stats.outage.as_ref().map(|cause| format!(", after {} ({cause})", output::age(wait_start.elapsed())));
            tracing::info!("{} waiting, safe on disk{}", count(stats.pending, "event"), why.unwrap_or_default());
            if settings.destination().is_some() || !settings.is_shipping_wanted {
                tracing::info!("the next hook delivers what waits, or: {}", settings.daemon_command());
            }
        }
    }

    fn exit(&self, stats: &Stats, is_applied: bool) -> Exit {
        let has_pending = stats.pending > 0;
        let must_deliver = self.arguments.wait.is_some();
        if has_pending && !self.settings.spool.is_durable {
            Exit::Failed
        } else if self.bad_lines > 0 {
            Exit::BadInput
        } else if must_deliver && has_pending {
            Exit::Undelivered
        } else if must_deliver && stats.undeliverable > 0 {
            Exit::Failed
        } else if self.arguments.applied && !is_applied {
            Exit::Undelivered
        } else {
            Exit::Done
        }
    }
}
