//! `check`: find what Atlas would discard, and send nothing.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::bail;
use atlas_hook::Checked;
use atlas_hook::internal::admin::Settings;
use atlas_hook::internal::emit::EventChecker;
use atlas_model::internal::event::Submission;

use crate::exit::{BadInput, Exit};
use crate::input::may_be_endless;
use crate::output::count;

#[derive(clap::Args)]
#[command(after_help = "\
Types come from atlas.rest.address, if the settings have a login for it, or from atlas.hook.types.file. The exit code is 2 \
if an event is bad, and 1 if those types cannot be read.")]
pub struct Arguments {
    /// Events in any form that `emit` reads; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let mut checker = EventChecker::new(settings);
    let start_ns = EventChecker::now_ns();
    let mut events = 0;
    let mut bad = 0;
    let mut why_unchecked = None;
    for path in &arguments.files {
        let (name, input) = open(path)?;
        for read in Submission::read_all(input, settings.emit.max_event_bytes) {
            events += 1;
            let (line, submission) = match read {
                Ok(numbered) => numbered,
                Err(rejected) => {
                    tracing::error!("{name}: {rejected}");
                    bad += 1;
                    if may_be_endless(&rejected) {
                        tracing::error!("{name}: the rest is not read");
                        break;
                    }
                    continue;
                }
            };
            match checker.check(settings, submission, start_ns) {
                Ok(Checked::WithoutTypes(why)) => why_unchecked = Some(why),
                Ok(_) => {}
                Err(error) => {
                    tracing::error!("{name}: line {line}: {error}");
                    bad += 1;
                }
            }
        }
    }
    let summary = format!("{} checked, {bad} bad", count(events, "event"));
    match why_unchecked {
        Some(why) if checker.has_types() && bad == 0 => bail!("{why}"),
        Some(why) => tracing::warn!("{summary}, but not against types: {why}"),
        None => tracing::info!("{summary}"),
    }
    Ok(if bad > 0 { Exit::BadInput } else { Exit::Done })
}

fn open(path: &Path) -> Result<(String, Box<dyn Read>), BadInput> {
    if path == Path::new("-") {
        return Ok(("standard input".into(), Box::new(std::io::stdin())));
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| BadInput(format!("cannot read {name}: {error}")))?;
    Ok((name, Box::new(file)))
}
