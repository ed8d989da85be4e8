//! `spool`: tools for the person on call. All are safe beside running writers and shippers.

mod cat;
mod drop;
mod filter;
mod find;
mod import;
mod redirect;
mod requeue;
mod status;
mod verify;

use atlas_hook::internal::admin::{Settings, require_spool};

use crate::exit::Exit;
use crate::scope::Scope;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what waits, how old it is, why it is not moving, who ships, and the disk used
    Status(Scope),
    /// List the segment files
    List(Scope),
    /// Print the events that wait, one a line, in a form that `emit` reads
    Cat(cat::Arguments),
    /// Show what became of the events about one entity
    Find(find::Arguments),
    /// Read every event that waits, and exit 1 if any is damaged
    Verify(Scope),
    /// Make sure that some events are never sent
    Drop(drop::Arguments),
    /// Send the events for a mistyped topic to the right one
    Redirect(redirect::Arguments),
    /// Send the dead letters again, the missing events, or what was delivered since some time
    Requeue(requeue::Arguments),
    /// Take over the spool folder or the failed-messages log of Atlas's Java hook
    Import(import::Arguments),
}

pub fn run(command: &Command, settings: &Settings) -> anyhow::Result<Exit> {
    require_spool(settings)?;
    match command {
        Command::Status(scope) => status::show(scope, settings),
        Command::List(scope) => status::list(scope, settings),
        Command::Cat(arguments) => cat::run(arguments, settings),
        Command::Find(arguments) => find::run(arguments, settings),
        Command::Verify(scope) => verify::run(scope, settings),
        Command::Drop(arguments) => drop::run(arguments, settings),
        Command::Redirect(arguments) => redirect::run(arguments, settings),
        Command::Requeue(arguments) => requeue::run(arguments, settings),
        Command::Import(arguments) => import::run(arguments, settings),
    }
}
