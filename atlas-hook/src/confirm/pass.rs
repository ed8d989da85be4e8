//! One pass over a queue's deliveries, in bounded memory.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use atlas_model::internal::plan::{Expectation, TagChange};
use atlas_spool::{Clock, Queue, Record, SystemClock};

use super::compare::{check_rename, compare, read_snapshot};
use super::confirmer::Confirmer;
use super::evidence::{Investigator, was_created_before};
use super::finding::Finding;
use super::mismatch::{Kind, Mismatch};
use super::suspects::{Suspect, Suspects, Unexplained};
use crate::Error;
use crate::catalog::{Handled, Snapshot, Stored};
use crate::queue::{Deliveries, Delivery, EventId, Route, TagNote, Verdict, for_each_record};

/// The size of the events that are compared at once.
const BATCH_BYTES: usize = 1 << 20;
/// The size of the suspects that are held before they are resolved.
const SUSPECT_BYTES: usize = 2 << 20;
/// The size of the later events that are read for one set of suspects. Audits clear the rest.
const LOOK_AHEAD_BYTES: usize = 64 << 20;
/// How long an event with no offset may be waiting on a server that is never idle.
const MAX_UNSURE_NS: u64 = 3600 * 1_000_000_000;
const MILLISECOND_NS: u64 = 1_000_000;

/// A delivery whose event has yet to be read from the archive.
struct Unread {
    delivery: Delivery,
    /// False if Atlas may not have come to it yet.
    is_handled: bool,
}

/// An event that Atlas has handled, with the mismatches that no later event explains.
struct Case {
    delivery: Delivery,
    mismatches: Vec<Unexplained>,
}

/// An event that is ready to be compared.
struct Loaded {
    delivery: Delivery,
    is_handled: bool,
    expectations: Vec<Rc<Expectation>>,
    bytes: usize,
}

pub struct Pass<'a> {
    confirmer: &'a mut Confirmer,
    queue: &'a Queue,
    deliveries: &'a Deliveries,
    report: &'a mut dyn FnMut(&Delivery, Finding),
    loaded: Vec<Loaded>,
    loaded_bytes: usize,
    largest_event_bytes: usize,
    suspects: Suspects,
    /// The events whose tags had yet to be added when the pass began.
    awaiting_tags: HashSet<EventId>,
}

impl<'a> Pass<'a> {
    pub fn new(
        confirmer: &'a mut Confirmer,
        queue: &'a Queue,
        deliveries: &'a Deliveries,
        report: &'a mut dyn FnMut(&Delivery, Finding),
    ) -> Self {
        Self {
            confirmer,
            queue,
            deliveries,
            report,
            loaded: Vec::new(),
            loaded_bytes: 0,
            largest_event_bytes: 0,
            suspects: Suspects::default(),
            awaiting_tags: TagNote::waiting_events(queue).collect(),
        }
    }

    pub fn run(mut self, index: u64, is_wanted: impl Fn(&Delivery) -> bool) -> Result<(), Error> {
        let is_to_judge = |delivery: &Delivery| {
            delivery.route != Route::DeadLetter && delivery.verdict != Verdict::Requeued && is_wanted(delivery)
        };
        for batch in self.deliveries.batches_from(index) {
            let to_judge = batch?.into_iter().flatten().filter(is_to_judge).collect();
            self.load_batch(to_judge)?;
        }
        self.compare_loaded()?;
        self.resolve_suspects()
    }

    /// Reads the events that Atlas may have handled, and settles the others.
    fn load_batch(&mut self, batch: Vec<Delivery>) -> Result<(), Error> {
        self.confirmer.learn_topics(self.queue, &batch)?;
        // By event, since one that was sent again after a crash can have two entries.
        let mut unread = HashMap::<_, Vec<_>>::new();
        let mut to_read = Vec::new();
        for delivery in batch {
            let handled = self.confirmer.handled(&delivery)?;
            if handled == Handled::No {
                self.settle(&delivery, Verdict::Waiting.into())?;
                continue;
            }
            let entry = Unread { delivery, is_handled: handled == Handled::Yes };
            unread.entry(delivery.event_id()).or_default().push(entry);
            to_read.push(delivery);
        }
        for_each_record(self.queue, &to_read, |delivery, record| {
            let entries = unread.remove(&delivery.event_id()).unwrap_or_default();
            self.load_event(record, delivery.route, entries)
        })?;
        for Unread { delivery, .. } in unread.into_values().flatten() {
            let finding = match delivery.route {
                Route::EntityApi if self.awaiting_tags.contains(&delivery.event_id()) => Verdict::Waiting.into(),
                Route::EntityApi => Verdict::Applied.into(),
                _ => Finding::unknown("the archive no longer has it"),
            };
            self.settle(&delivery, finding)?;
        }
        Ok(())
    }

    /// `entries` are the deliveries of this one event.
    fn load_event(&mut self, record: &Record, route: Route, entries: Vec<Unread>) -> Result<(), Error> {
        // Through the entity API, Atlas has answered for all but an event's tags.
        if route == Route::EntityApi && !TagChange::may_add(&record.payload) {
            for entry in &entries {
                self.settle(&entry.delivery, Verdict::Applied.into())?;
            }
            return Ok(());
        }
        let expectations: Vec<_> = self.confirmer.expectations_of(record)?.into_iter().map(Rc::new).collect();
        let bytes = record.payload.len();
        for Unread { delivery, is_handled } in entries {
            self.loaded.push(Loaded { delivery, is_handled, expectations: expectations.clone(), bytes });
        }
        self.largest_event_bytes = self.largest_event_bytes.max(bytes);
        self.loaded_bytes += bytes;
        if self.loaded_bytes >= BATCH_BYTES {
            self.compare_loaded()?;
        }
        Ok(())
    }

    fn compare_loaded(&mut self) -> Result<(), Error> {
        let loaded = std::mem::take(&mut self.loaded);
        self.loaded_bytes = 0;
        let expectations: Vec<_> = loaded.iter().flat_map(|event| &event.expectations).collect();
        let snapshot = read_snapshot(&mut self.confirmer.catalog, &expectations)?;
        for event in &loaded {
            if let Some(finding) = self.compare_event(event, &snapshot)? {
                self.settle(&event.delivery, finding)?;
            }
        }
        if self.suspects.bytes >= SUSPECT_BYTES {
            self.resolve_suspects()?;
        }
        Ok(())
    }

    /// `None` if the event has become a suspect.
    fn compare_event(&mut self, event: &Loaded, snapshot: &Snapshot) -> Result<Option<Finding>, Error> {
        let Loaded { delivery, is_handled, expectations, bytes } = event;
        let mut mismatches: Vec<_> =
            expectations.iter().flat_map(|expectation| compare(snapshot, expectation)).collect();
        // Tags follow an entity that a later event has renamed.
        let lacks_tags = |mismatch: &Mismatch| {
            mismatch.is_of_tag() || (mismatch.kind == Kind::Existence && self.confirmer.are_tags_added)
        };
        if self.awaiting_tags.contains(&delivery.event_id()) && mismatches.iter().any(lacks_tags) {
            return Ok(Some(Verdict::Waiting.into()));
        }
        if delivery.route == Route::EntityApi {
            mismatches.retain(Mismatch::is_of_tag);
        } else {
            self.add_evidence(event, snapshot, &mut mismatches)?;
        }
        if !mismatches.is_empty() {
            // A suspect holds on to only those of its expectations that are not met.
            let unmet: HashSet<_> = mismatches.iter().map(|mismatch| Rc::as_ptr(&mismatch.expectation)).collect();
            let held_bytes = bytes * unmet.len() / expectations.len();
            self.suspects.add(*delivery, *is_handled, mismatches, held_bytes);
            return Ok(None);
        }
        for expectation in expectations {
            if let Stored::Unreadable(why) = snapshot.get(expectation.target()) {
                return Ok(Some(Finding::unknown(why)));
            }
        }
        if expectations.is_empty() {
            return Ok(Some(Finding::unknown("it is a V1 message, or has no qualified name to look up")));
        }
        Ok(Some(Verdict::Applied.into()))
    }

    /// Adds what the entities' ages and audits tell of deletes and renames.
    fn add_evidence(
        &mut self,
        event: &Loaded,
        snapshot: &Snapshot,
        mismatches: &mut Vec<Mismatch>,
    ) -> Result<(), Error> {
        let Confirmer { catalog, progress, .. } = &mut *self.confirmer;
        for mismatch in mismatches.iter_mut() {
            let frees_name = matches!(*mismatch.expectation, Expectation::Renamed { .. } | Expectation::Deleted(_));
            if event.is_handled && !frees_name {
                continue;
            }
            let Some(entity) = snapshot.get(mismatch.expectation.target()).entity() else { continue };
            let accepted_ms = progress.server_ms(catalog, event.delivery.accepted_ns)?;
            mismatch.is_older = was_created_before(entity, accepted_ms);
        }
        for expectation in &event.expectations {
            if let Some(mismatch) = check_rename(snapshot, catalog, expectation)? {
                mismatches.insert(0, mismatch);
            }
        }
        Ok(())
    }

    fn resolve_suspects(&mut self) -> Result<(), Error> {
        let mut suspects = std::mem::take(&mut self.suspects);
        self.explain(&mut suspects)?;
        let mut cases = Vec::new();
        for Suspect { delivery, is_handled, open } in suspects.list {
            let is_handled = is_handled || self.confirmer.progress.has_gone_idle(&delivery, self.largest_event_bytes);
            let mismatches: Vec<_> = open.into_iter().flatten().collect();
            if mismatches.is_empty() {
                self.settle(&delivery, Verdict::Superseded.into())?;
            } else if is_handled {
                cases.push(Case { delivery, mismatches });
            } else if SystemClock.now_ns().saturating_sub(delivery.delivered_ns) > MAX_UNSURE_NS {
                let why = "the catalog differs, and no offset shows whether Atlas has come to it";
                self.settle(&delivery, Finding::unknown(why))?;
            } else {
                self.settle(&delivery, Verdict::Waiting.into())?;
            }
        }
        let findings = self.investigate(&cases)?;
        for (case, finding) in cases.iter().zip(findings) {
            self.settle(&case.delivery, finding)?;
        }
        Ok(())
    }

    /// Reads the later events until nothing is left to explain.
    fn explain(&mut self, suspects: &mut Suspects) -> Result<(), Error> {
        let Some(first) = suspects.list.iter().map(|suspect| suspect.delivery.index).min() else { return Ok(()) };
        let deliveries = Deliveries::of(self.queue)?;
        let mut read_bytes = 0;
        for batch in deliveries.batches_from(first + 1) {
            if suspects.are_all_explained() || read_bytes >= LOOK_AHEAD_BYTES {
                break;
            }
            // This loop may make no request, so it has to notice a stop by itself.
            self.confirmer.catalog.pause(Duration::ZERO)?;
            let sent: Vec<_> = batch?.into_iter().flatten().filter(|later| later.route != Route::DeadLetter).collect();
            for_each_record(self.queue, &sent, |delivery, record| {
                if !suspects.are_all_explained() {
                    read_bytes += record.payload.len();
                    for later in self.confirmer.expectations_of(record)? {
                        suspects.explain_with(delivery.index, &later);
                    }
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(())
    }

    /// Gives one finding for each case.
    fn investigate(&mut self, cases: &[Case]) -> Result<Vec<Finding>, Error> {
        let Some(start_ns) = cases.iter().map(|case| case.delivery.accepted_ns).min() else { return Ok(Vec::new()) };
        let Confirmer { catalog, progress, .. } = &mut *self.confirmer;
        let start_ms = progress.server_ms(catalog, start_ns)?;
        let mut investigator = Investigator::new(catalog, start_ms);
        let mut findings = Vec::new();
        for Case { delivery, mismatches } in cases {
            let accepted_ms = start_ms + ((delivery.accepted_ns - start_ns) / MILLISECOND_NS) as i64;
            let conclusion = investigator.conclude(mismatches, accepted_ms)?;
            findings.push(Finding::of(conclusion, delivery.verdict, progress));
        }
        Ok(findings)
    }

    /// Saves the verdict in the journal, and reports it.
    fn settle(&mut self, delivery: &Delivery, finding: Finding) -> Result<(), Error> {
        let finding = finding.or_earlier(delivery.verdict);
        self.deliveries.set_verdict(delivery, finding.verdict)?;
        (self.report)(delivery, finding);
        Ok(())
    }
}
