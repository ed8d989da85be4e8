//! `spool import`.

use std::path::PathBuf;

use atlas_hook::internal::admin::{self, Imported, Settings};

use crate::exit::Exit;
use crate::output::{self, Reporter, count};

#[derive(clap::Args)]
#[command(after_help = "\
Stop the Java hook first. Running this again imports nothing twice. If there are fragments, the whole events are \
imported all the same, and the exit code is 2.")]
pub struct Arguments {
    /// The Java hook's atlas.hook.spool.dir, or a log of failed messages
    path: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let outcome = admin::import(settings, &arguments.path, &Reporter::new(output::progress("importing", 0)))?;
    let Imported { imported, already_imported, fragments, .. } = outcome;
    if arguments.json {
        output::json(&outcome)?;
    } else {
        output::line(format!(
            "{} imported, {already_imported} imported before, {}",
            count(imported, "event"),
            count(fragments, "fragment")
        ))?;
        if imported > 0 {
            tracing::info!("a running hook or daemon delivers them, or: {}", settings.daemon_command());
        }
    }
    Ok(if fragments > 0 { Exit::BadInput } else { Exit::Done })
}
