//! `spool`: tools for the person on call. All are safe beside running writers and shippers.

mod cat;
mod drop;
mod filter;
mod import;
mod redirect;
mod requeue;
mod status;
mod verify;

use atlas_hook::admin::{NamedQueue, Queues, Settings, require_spool};

use crate::exit::{BadInput, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what waits, how old it is, why it is not moving, who ships, and the disk used
    Status(Scope),
    /// List the segment files
    List(Scope),
    /// Print the events that wait, one a line, in a form that `emit` reads
    Cat(cat::Arguments),
    /// Read every event that waits, and exit 1 if any is damaged
    Verify(Scope),
    /// Make sure that some events are never sent
    Drop(drop::Arguments),
    /// Send the events for a mistyped topic to the right one
    Redirect(redirect::Arguments),
    /// Send the dead letters again, or what was delivered since some time
    Requeue(requeue::Arguments),
    /// Take over the spool folder or the failed-messages log of Atlas's Java hook
    Import(import::Arguments),
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only this user's queue [default: all that may be read]
    #[arg(long, value_name = "USER")]
    queue: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(command: &Command, settings: &Settings) -> anyhow::Result<Exit> {
    require_spool(settings)?;
    match command {
        Command::Status(scope) => status::show(scope, settings),
        Command::List(scope) => status::list(scope, settings),
        Command::Cat(arguments) => cat::run(arguments, settings),
        Command::Verify(scope) => verify::run(scope, settings),
        Command::Drop(arguments) => drop::run(arguments, settings),
        Command::Redirect(arguments) => redirect::run(arguments, settings),
        Command::Requeue(arguments) => requeue::run(arguments, settings),
        Command::Import(arguments) => import::run(arguments, settings),
    }
}

impl Scope {
    fn queues(&self, settings: &Settings) -> anyhow::Result<Vec<NamedQueue>> {
        let Queues { mut readable, private, errors } = Queues::find(settings)?;
        let Some(name) = &self.queue else {
            if let Some(error) = errors.first() {
                anyhow::bail!("{error}; name another queue with --queue");
            }
            private.iter().for_each(|dir| tracing::warn!("{} is left out: this user may not read it", dir.display()));
            return Ok(readable);
        };
        readable.retain(|found| found.name == *name);
        if readable.is_empty() {
            let dir = settings.spool.dir.display();
            return Err(BadInput(format!("{dir} has no queue {name} that this user may read")).into());
        }
        Ok(readable)
    }
}
