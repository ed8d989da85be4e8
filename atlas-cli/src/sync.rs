//! `sync`: make the catalog match files of builders, or a Kafka cluster.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use atlas_hook::internal::admin::Settings;
use atlas_hook::internal::sync::{Again, Listed, Source, Topics};
use atlas_hook::sync::{Options, Report, Status};
use atlas_hook::{Error, Hook};
use atlas_model::Rejected;
use atlas_model::internal::event::Submission;
use indicatif::ProgressBar;

use crate::arguments::seconds;
use crate::exit::{BadInput, Exit};
use crate::input::CheckedFile;
use crate::output::{self, line};

/// For the shipper to save its position and hand the queue over.
const HANDOVER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = "\
It needs atlas.rest.address and a login. The files must have all the tables of each database that they name, since any others count as \
stale. The exit code is 0 once the result is read back, 1 if a table has failed or too many would be deleted, and 75 if the time ran out. \
It is safe to stop at any moment, and to run again.")]
pub struct Arguments {
    /// Builders of Hive tables, rdbms tables or topics, as JSON Lines or an array; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "kafka_topics")]
    files: Vec<PathBuf>,
    /// Read the topics of the configured Kafka cluster, in place of files
    #[arg(long, conflicts_with = "files")]
    kafka_topics: bool,
    /// Delete the tables and the columns that the source no longer has, unless they are newer than its files
    #[arg(long)]
    delete: bool,
    /// Send nothing if more would be deleted [default: a tenth of each database's tables, but at least 10]
    #[arg(long, value_name = "N")]
    max_delete: Option<usize>,
    /// Send nothing, but show what would change
    #[arg(long, short = 'n')]
    dry_run: bool,
    /// Give up after this long [default: after 5 minutes without progress]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Each with its line's number.
type Builders = Box<dyn Iterator<Item = Result<(u64, Submission<'static>), Rejected>>>;

struct OpenFile {
    name: String,
    builders: Builders,
}

struct Files<'a> {
    paths: std::slice::Iter<'a, PathBuf>,
    listed_at: SystemTime,
    max_event_bytes: usize,
    reading: Option<OpenFile>,
    /// Why it has stopped.
    failure: Option<anyhow::Error>,
}

/// Gives a source a progress bar.
struct WithProgress<'s> {
    source: &'s mut dyn Source,
    bar: ProgressBar,
}

pub fn run(arguments: &Arguments, settings: Settings) -> anyhow::Result<Exit> {
    let options = Options::default()
        .with_delete(arguments.delete)
        .with_max_delete(arguments.max_delete)
        .with_dry_run(arguments.dry_run)
        .with_timeout(arguments.timeout);
    let mut topics = if arguments.kafka_topics { Some(Topics::new(&settings)?) } else { None };
    let mut files = Files {
        paths: arguments.files.iter(),
        listed_at: listed_at(&arguments.files),
        max_event_bytes: settings.emit.max_event_bytes,
        reading: None,
        failure: None,
    };
    let source: &mut dyn Source = if let Some(topics) = &mut topics { topics } else { &mut files };
    let hook = Hook::with_settings(Arc::new(settings))?;
    let synced = hook.sync_from(&mut WithProgress { source, bar: output::progress("waiting", 0) }, &options);
    hook.close(HANDOVER)?;
    let report = synced.map_err(|error| files.failure.unwrap_or_else(|| error.into()))?;
    let exit = match report.status {
        Status::Done => Exit::Done,
        Status::TimedOut => Exit::Undelivered,
        _ => Exit::Failed,
    };
    let printed = if arguments.json { output::json(&report) } else { describe(&report, arguments.dry_run) };
    if let Some(reason) = &report.reason {
        tracing::error!("{reason}");
    }
    printed?;
    Ok(exit)
}

/// When the oldest file was written. A pipe's listing begins with this program.
fn listed_at(paths: &[PathBuf]) -> SystemTime {
    let files = paths.iter().filter_map(|path| std::fs::metadata(real_path(path)).ok()).filter(Metadata::is_file);
    files.filter_map(|file| file.modified().ok()).fold(SystemTime::now(), SystemTime::min)
}

fn real_path(path: &Path) -> &Path {
    if path.as_os_str() == "-" { "/dev/stdin".as_ref() } else { path }
}

fn describe(report: &Report, is_dry_run: bool) -> anyhow::Result<()> {
    for difference in &report.differences {
        line(difference)?;
    }
    let note = if is_dry_run { " (a dry run: nothing was sent)" } else { "" };
    line(format!("{report}{note}"))
}

impl Files<'_> {
    fn next_builder(&mut self) -> anyhow::Result<Option<Submission<'static>>> {
        loop {
            if let Some(file) = &mut self.reading
                && let Some(builder) = file.next_builder()?
            {
                return Ok(Some(builder));
            }
            let Some(path) = self.paths.next() else { return Ok(None) };
            self.reading = Some(OpenFile::open(path, self.max_event_bytes)?);
        }
    }
}

impl OpenFile {
    fn open(path: &Path, max_event_bytes: usize) -> anyhow::Result<Self> {
        let file = CheckedFile::check(real_path(path), max_event_bytes)?;
        if file.events == 0 {
            return Err(BadInput(format!("{} is empty; nothing was sent", file.name)).into());
        }
        let builders = Box::new(file.read()?);
        Ok(Self { name: file.name, builders })
    }

    fn next_builder(&mut self) -> anyhow::Result<Option<Submission<'static>>> {
        let name = &self.name;
        let Some(read) = self.builders.next() else { return Ok(None) };
        let (number, submission) = read.map_err(|bad| anyhow!("{name} changed while it was read: {bad}"))?;
        if !matches!(&submission, Submission::Description(builder) if builder.is_definition()) {
            let wanted = "hive_table, hive_database, rdbms_table or kafka_topic";
            return Err(BadInput(format!("{name}: line {number}: a sync takes only builders of {wanted}")).into());
        }
        Ok(Some(submission))
    }
}

impl Source for Files<'_> {
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        match self.next_builder() {
            Ok(builder) => Ok(builder.map(Listed::Definition)),
            Err(error) => Err(Error::of_source(self.failure.insert(error))),
        }
    }

    fn listed_at(&self) -> Option<SystemTime> {
        Some(self.listed_at)
    }
}

impl Source for WithProgress<'_> {
    fn next(&mut self) -> Result<Option<Listed>, Error> {
        self.source.next()
    }

    fn listed_at(&self) -> Option<SystemTime> {
        self.source.listed_at()
    }

    fn read_again(&mut self, type_name: &str, name: &str) -> Result<Again, Error> {
        self.source.read_again(type_name, name)
    }

    fn show_progress(&mut self, step: &'static str, done: u64, total: u64) -> bool {
        self.bar.set_message(if total == 0 { format!("{step}: {done}") } else { step.into() });
        self.bar.set_length(total.max(1));
        self.bar.set_position(done.min(total));
        !self.bar.is_hidden()
    }
}
