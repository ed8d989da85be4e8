//! A shipper for every queue under the spool dir.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::format::count;
use super::queues::{Queues, require_spool};
use super::status::QueueStatus;
use crate::Error;
use crate::settings::Settings;
use crate::ship::Shipper;

/// For the shippers to save their positions and give their locks up.
const HANDOVER: Duration = Duration::from_secs(1);

pub struct Daemon {
    settings: Arc<Settings>,
    shippers: BTreeMap<String, Shipper>,
    /// What was warned of at the last scan.
    warnings: BTreeSet<String>,
}

impl Daemon {
    /// Checks the settings. Nothing is shipped before the first [`scan`](Self::scan).
    pub fn new(settings: Arc<Settings>) -> Result<Self, Error> {
        if settings.destination.is_none() {
            return Err(Error::settings("no destination is set; set atlas.kafka.bootstrap.servers, or a REST mode"));
        }
        require_spool(&settings)?;
        Queues::find(&settings)?;
        Ok(Self { settings, shippers: BTreeMap::new(), warnings: BTreeSet::new() })
    }

    /// Starts a shipper for each new queue, and stops those whose queue is gone.
    pub fn scan(&mut self) -> Option<Queues> {
        let mut warnings = BTreeSet::new();
        let queues = Queues::find(&self.settings).map_err(|error| warnings.insert(error.to_string())).ok();
        if let Some(queues) = &queues {
            warnings.extend(queues.private.iter().map(|dir| {
                format!("{} is private, and so not shipped; its hooks need atlas.hook.spool.group", dir.display())
            }));
            let mut known = std::mem::take(&mut self.shippers);
            for found in &queues.readable {
                match known.remove(&found.name).map_or_else(
                    || Shipper::start(&self.settings.ship, &found.queue, self.settings.destination.as_ref()),
                    Ok,
                ) {
                    Ok(shipper) => drop(self.shippers.insert(found.name.clone(), shipper)),
                    Err(error) => drop(warnings.insert(format!("cannot ship {}: {error}", found.name))),
                }
            }
        }
        warnings.difference(&self.warnings).for_each(|warning| tracing::warn!("{warning}"));
        self.warnings = warnings;
        queues
    }

    pub fn is_drained(&self, queues: &Queues) -> bool {
        self.unfinished(queues).is_empty()
    }

    fn unfinished(&self, queues: &Queues) -> Vec<QueueStatus> {
        let reports = queues.readable.iter().map(|queue| QueueStatus::of(queue, &self.settings));
        reports.filter(|report| report.counts.pending > 0 || !report.problems.is_empty()).collect()
    }

    /// Stops the shippers, logs what is left, and says whether every queue is empty.
    pub fn stop(self) -> Result<bool, Error> {
        let queues = Queues::find(&self.settings)?;
        // While the shippers still hold their queues, or the reason would be that they are gone.
        let mut reasons: BTreeMap<_, _> =
            self.unfinished(&queues).into_iter().map(|report| (report.queue, report.not_moving)).collect();
        let start = Instant::now();
        self.shippers.values().for_each(|shipper| shipper.stop(Duration::ZERO));
        self.shippers.values().for_each(|shipper| shipper.stop(HANDOVER.saturating_sub(start.elapsed())));
        let unfinished = self.unfinished(&queues);
        for report in &unfinished {
            let why = reasons.remove(&report.queue).flatten().map(|why| format!(": {why}")).unwrap_or_default();
            tracing::warn!("{} waiting in the queue {}{why}", count(report.counts.pending, "event"), report.queue);
        }
        let dead: u64 =
            queues.readable.iter().map(|queue| QueueStatus::of(queue, &self.settings).counts.dead_letters).sum();
        if dead > 0 {
            tracing::warn!("{} left; `atlas-hook spool cat --dead` shows why", count(dead, "dead letter"));
        }
        if !queues.private.is_empty() {
            tracing::warn!("events may wait in {}", count(queues.private.len() as u64, "private folder"));
        } else if unfinished.is_empty() {
            tracing::info!("nothing waits in {}", count(queues.readable.len() as u64, "queue"));
        }
        Ok(unfinished.is_empty())
    }
}
