//! The options of every command that looks at queues.

use atlas_hook::internal::admin::{NamedQueue, Queues, Settings};

use crate::exit::BadInput;

#[derive(clap::Args)]
pub struct Scope {
    /// Only this user's queue [default: all that may be read]
    #[arg(long, value_name = "USER")]
    queue: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Scope {
    pub fn queues(&self, settings: &Settings) -> anyhow::Result<Vec<NamedQueue>> {
        let Queues { mut readable, private, errors } = Queues::find(settings)?;
        let Some(name) = &self.queue else {
            if let Some(error) = errors.first() {
                anyhow::bail!("{error}; name another queue with --queue");
            }
            for dir in &private {
                tracing::warn!("{} is left out: this user may not read it", dir.display());
            }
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
