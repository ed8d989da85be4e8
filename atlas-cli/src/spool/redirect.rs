//! `spool redirect`.

use atlas_hook::internal::admin::{self, Settings};
use serde_json::json;

use crate::exit::{BadInput, Exit};
use crate::output;
use crate::scope::Scope;

#[derive(clap::Args)]
#[command(after_help = "\
The events keep their order, and no host has to stop. The rule also holds for events that are emitted later, until it \
is ended by giving the same topic twice. `spool status` shows it.")]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// The topic that the events were emitted for
    from: String,
    /// The topic to send them to
    to: String,
}

pub fn run(Arguments { scope, from, to }: &Arguments, settings: &Settings) -> anyhow::Result<Exit> {
    let queues = scope.queues(settings)?;
    if queues.is_empty() {
        return Err(BadInput(format!("{} has no queue to redirect", settings.spool.dir.display())).into());
    }
    for queue in &queues {
        admin::redirect(queue, from, to)?;
    }
    let names: Vec<_> = queues.iter().map(|queue| queue.name.as_str()).collect();
    if scope.json {
        output::json(&json!({ "from": from, "to": to, "queues": names }))?;
    } else {
        output::line(format!("Events for {from} now go to {to}, in: {}", names.join(", ")))?;
    }
    Ok(Exit::Done)
}
