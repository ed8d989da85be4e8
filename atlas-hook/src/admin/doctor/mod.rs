//! What `atlas-hook doctor` finds out: the settings that have an effect, and whether each step to the destination works.

mod checks;
#[cfg(feature = "kafka")]
mod kafka;
mod rest;
mod server;
mod settings;
mod stock;

use std::collections::BTreeSet;
use std::time::Duration;

use checks::Checks;
pub use checks::{Check, Outcome};
use nix::unistd::{AccessFlags, access};
pub use settings::EffectiveSetting;

use super::intake::OpenIntake;
use super::lag::Lag;
use super::queues::Queues;
use super::redirect::topic_in_use;
use super::status::QueueStatus;
use crate::memo::Note;
use crate::settings::Settings;
use crate::transport::Destination;
use crate::types::TypeSource;

const LAG_TIMEOUT: Duration = Duration::from_secs(10);

impl Settings {
    /// Of the steps to the destination, it stops at the first that fails. It sends no event.
    pub fn run_checks(&self) -> Vec<Check> {
        let mut checks = Checks::default();
        checks.add("spool", self.check_spool(), "Set atlas.hook.spool.dir to a local folder that this user can write");
        let topic = &topic_in_use(self);
        let reached = match &self.destination {
            #[cfg(feature = "kafka")]
            Some(Destination::Kafka(kafka)) => kafka::check(&mut checks, kafka, topic),
            Some(Destination::Rest(rest)) => rest::check(&mut checks, rest, topic),
            _ => checks.add(
                "destination",
                Err("none is set".into()),
                "Set atlas.kafka.bootstrap.servers, or atlas.rest.address with atlas.hook.rest.entity.api.enabled",
            ),
        };
        let lag = if reached.is_some() { self.check_lag(&mut checks) } else { None };
        let are_types_read = self.check_types(&mut checks);
        // A password that was refused is not tried again.
        if are_types_read {
            let has_further_topics = lag.is_some_and(|lag| !lag.further_topics.is_empty());
            server::check(&mut checks, self, has_further_topics);
        }
        stock::check(&mut checks, self);
        let queues =
            Queues::find(self).unwrap_or_else(|error| Queues { errors: vec![error.to_string()], ..Queues::default() });
        self.check_queues(&mut checks, &queues);
        self.check_aliases(&mut checks, &queues);
        check_intake(&mut checks, &queues);
        checks.0
    }

    /// Kafka may have made a mistyped topic by itself, and then only this shows the mistake.
    fn check_lag(&self, checks: &mut Checks) -> Option<Lag> {
        let lag = Lag::of(self, LAG_TIMEOUT)?;
        if lag.is_read == Some(false) {
            let fix = "Check that Atlas runs, and atlas.notification.hook.topic.name. If its group has another name, set atlas.kafka.hook.group.id";
            checks.warn("consumer", lag.to_string(), fix);
        } else {
            checks.pass("consumer", lag.to_string());
        }
        Some(lag)
    }

    /// Says whether they could be read. Delivery does not depend on types, so a server that does not give them is only a warning.
    fn check_types(&self, checks: &mut Checks) -> bool {
        let Some(source) = TypeSource::find(&self.values) else {
            let fix = "Set atlas.rest.address with a login, or atlas.hook.types.file to a file from `atlas-hook types export`";
            checks.warn("types", "events are not checked against types, so Atlas may discard some unseen".into(), fix);
            return false;
        };
        let error = match source.read(None) {
            Ok(types) => {
                checks.pass("types", format!("events are checked against the {} types {source}", types.schema.count()));
                return true;
            }
            Err(error) => error,
        };
        let why = format!("events are sent unchecked: {}", error.why);
        if matches!(source, TypeSource::Server { .. }) {
            checks.warn("types", why, "Check atlas.rest.address, and that the login may read types (type-read)");
        } else {
            checks.fail("types", why, "Write the file with `atlas-hook types export`");
        }
        false
    }

    /// The steps before this try our own way to the destination. This one sees how the running shippers fare.
    fn check_queues(&self, checks: &mut Checks, queues: &Queues) {
        let mut without_shipper = Vec::new();
        let mut problems = Vec::new();
        for queue in &queues.readable {
            let status = QueueStatus::of(queue, self);
            if !status.is_stuck {
                continue;
            }
            let description = format!("{}: {}", status.queue, status.not_moving.as_deref().unwrap_or_default());
            if status.only_lacks_shipper() {
                without_shipper.push(description);
            } else {
                problems.push(description);
            }
        }
        problems.extend(queues.errors.iter().cloned());
        let fix = "See `atlas-hook spool status`. With no shipper, run `atlas-hook daemon --drain`";
        if !problems.is_empty() {
            checks.fail("queues", problems.join("; "), fix);
        } else if !without_shipper.is_empty() {
            // A failure would make `doctor && job` hold back the job that delivers them.
            checks.warn("queues", without_shipper.join("; "), fix);
        } else {
            checks.pass("queues", "none is stuck".into());
        }
    }

    fn check_aliases(&self, checks: &mut Checks, queues: &Queues) {
        let places = queues.readable.iter().flat_map(|named| Note::of(&named.queue).places);
        let without_alias: BTreeSet<_> = places.filter(|place| !self.emit.engines.aliases.covers(place)).collect();
        if !without_alias.is_empty() {
            let list = without_alias.into_iter().collect::<Vec<_>>().join(", ");
            let fix = "Put those that are the site's own, and each further Kafka cluster, in atlas.hook.openlineage.namespace.aliases";
            checks.warn("places", format!("OpenLineage events have named places with no alias: {list}"), fix);
        }
    }

    fn check_spool(&self) -> Result<String, String> {
        let queue = self.spool.own_queue();
        queue.create().map_err(|error| error.to_string())?;
        if !self.spool.is_durable {
            return Ok("it is off, so events wait in memory".into());
        }
        match access(queue.dir(), AccessFlags::W_OK) {
            Ok(()) => Ok(format!("{} can be written", queue.dir().display())),
            Err(error) => Err(format!("{}: {error}", queue.dir().display())),
        }
    }
}

fn check_intake(checks: &mut Checks, queues: &Queues) {
    if let Some(address) = OpenIntake::find(queues) {
        let fix = "Set atlas.hook.openlineage.api.key, or give the daemon --metrics in place of --listen";
        checks.fail("intake", format!("a daemon takes events on {address} from anyone, drops included"), fix);
    }
}
