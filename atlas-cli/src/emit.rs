//! `emit`: accept events, and try to deliver them.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use atlas_hook::Hook;
use atlas_hook::admin::{RejectedInput, Settings};
use atlas_model::{ErrorKind, Rejected, Submission};
use serde_json::json;

use crate::exit::Exit;
use crate::input::{BadEvents, CheckedFile};
use crate::output::{self, count};

const DEFAULT_WAIT: Duration = Duration::from_secs(3);
/// For the shipper to save its position and hand the queue over.
const HANDOVER: Duration = Duration::from_millis(400);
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
    let check = |path: &PathBuf| {
        (path != Path::new("-")).then(|| CheckedFile::check(path, settings.emit.max_event_bytes)).transpose()
    };
    let count_invalid = |error: &anyhow::Error| {
        error.downcast_ref().into_iter().for_each(|it: &BadEvents| RejectedInput::count(&settings, it.count, &it.last));
    };
    let mut inputs =
        arguments.files.iter().map(check).collect::<anyhow::Result<Vec<_>>>().inspect_err(count_invalid)?;
    if inputs.is_empty() {
        inputs.push(None);
    }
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
    let accepted = inputs.iter().try_for_each(|input| {
        run.events_of_input = 0;
        match input {
            Some(file) => run.accept_file(file),
            None => run.accept_stdin(),
        }
    });
    let delivered = run.finish();
    accepted.and(delivered)
}

impl Run<'_> {
    fn accept_file(&mut self, file: &CheckedFile) -> anyhow::Result<()> {
        for read in file.read()? {
            self.accept(&file.name, read.map_err(|bad| anyhow!("{} changed while it was read: {bad}", file.name))?)?;
        }
        Ok(())
    }

    fn accept_stdin(&mut self) -> anyhow::Result<()> {
        if std::io::stdin().is_terminal() {
            tracing::info!("reading events from standard input; end with Ctrl-D");
        }
        for read in Submission::read_all(std::io::stdin().lock(), self.settings.emit.max_event_bytes) {
            match read {
                Ok(input) => self.accept(STDIN, input)?,
                Err(rejected) => self.keep(&rejected)?,
            }
        }
        Ok(())
    }

    fn accept(&mut self, name: &str, (line, submission): (u64, Submission<'_>)) -> anyhow::Result<()> {
        self.events += 1;
        self.events_of_input += 1;
        let place = || {
            format!("{name}: line {line}: its event number {} and all after it were not accepted", self.events_of_input)
        };
        self.hook.emit(submission).with_context(place)?;
        if self.arguments.receipts {
            // Unlike other output, this must not end quietly when its reader goes.
            output::json(&json!({ "event": self.events, "file": name, "line": line })).map_err(|error| {
                anyhow!("{name}: all after its event number {} were not accepted: {error:#}", self.events_of_input)
            })?;
        }
        Ok(())
    }

    fn keep(&mut self, rejected: &Rejected) -> anyhow::Result<()> {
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
        let (start, settings) = (Instant::now(), &self.settings);
        let wait = self.arguments.wait.or(settings.ships().then_some(DEFAULT_WAIT));
        let is_late = wait.is_none_or(|wait| !self.hook.flush(wait));
        let time_left =
            wait.filter(|_| self.arguments.applied && !is_late).map(|wait| wait.saturating_sub(start.elapsed()));
        let is_applied = time_left.map(|left| self.hook.wait_until_applied(left));
        self.hook.close(if is_late { HANDOVER } else { HANDOVER * 5 })?;
        let stats = self.hook.stats();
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
        tracing::info!("{summary}{}", if is_applied == Some(Ok(true)) { ", all applied" } else { "" });
        let is_applied = is_applied.transpose()?;
        if is_applied == Some(false) {
            tracing::info!("Atlas has not applied all of them yet; `atlas-hook confirm` tells more");
        }
        if stats.undeliverable > 0 || !self.dead_letters.is_empty() {
            tracing::info!("`atlas-hook spool cat --dead` shows any dead letters");
        }
        if stats.pending > 0 && settings.spool.is_durable {
            let why = stats.outage.map(|cause| format!(", after {} ({cause})", output::age(start.elapsed())));
            tracing::info!("{} waiting, safe on disk{}", count(stats.pending, "event"), why.unwrap_or_default());
            if settings.destination().is_some() || !settings.is_shipping_wanted {
                tracing::info!("the next hook delivers what waits, or: {}", settings.daemon_command());
            }
        }
        Ok(match (stats.pending > 0, self.arguments.wait.is_some()) {
            (true, _) if !settings.spool.is_durable => Exit::Failed,
            _ if self.bad_lines > 0 => Exit::BadInput,
            (true, true) => Exit::Undelivered,
            (false, true) if stats.undeliverable > 0 => Exit::Failed,
            _ if self.arguments.applied && is_applied != Some(true) => Exit::Undelivered,
            _ => Exit::Done,
        })
    }
}
