//! What `atlas-hook doctor` finds out: the settings that have an effect, and whether each step to the destination works.

mod checks;
#[cfg(feature = "kafka")]
mod kafka;
mod rest;
mod settings;

pub use checks::Check;
use checks::Checks;
use nix::unistd::{AccessFlags, access};
pub use settings::EffectiveSetting;

use crate::settings::Settings;
use crate::transport::Destination;

impl Settings {
    /// Stops at the first step that fails, unless that is the spool. It sends no event.
    pub fn run_checks(&self) -> Vec<Check> {
        let mut checks = Checks::default();
        checks.add("spool", self.check_spool(), "Set atlas.hook.spool.dir to a local folder that this user can write");
        match &self.destination {
            #[cfg(feature = "kafka")]
            Some(Destination::Kafka(kafka)) => kafka::check(&mut checks, kafka, &self.emit.topic),
            Some(Destination::Rest(rest)) => rest::check(&mut checks, rest, &self.emit.topic),
            _ => checks.add(
                "destination",
                Err("none is set".into()),
                "Set atlas.kafka.bootstrap.servers, or atlas.rest.address with atlas.hook.rest.entity.api.enabled",
            ),
        };
        checks.0
    }

    fn check_spool(&self) -> Result<String, String> {
        let queue = self.spool.own_queue();
        queue.create().map_err(|error| error.to_string())?;
        match access(queue.dir(), AccessFlags::W_OK) {
            _ if !self.spool.is_durable => Ok("it is off, so events wait in memory".into()),
            Ok(()) => Ok(format!("{} can be written", queue.dir().display())),
            Err(error) => Err(format!("{}: {error}", queue.dir().display())),
        }
    }
}
