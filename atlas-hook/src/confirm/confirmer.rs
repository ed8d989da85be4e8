//! What lasts from one pass to the next: the way to the catalog, and what is known of the server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use atlas_model::internal::plan::Expectation;
use atlas_model::internal::schema::{GCS_BUCKET, without_gcs_types};
use atlas_spool::{Queue, Record};

use super::finding::Finding;
use super::pass::Pass;
use crate::Error;
use crate::catalog::{Catalog, CatalogAccess, ConsumerProgress, Handled, is_unknown_type};
use crate::config::{Values, keys};
use crate::queue::{Deliveries, Delivery, Redirects, Route, StoredEvent, Verdict, for_each_record, topic_checksum};
use crate::signal::Signal;
use crate::transport::Destination;

pub struct Confirmer {
    pub(super) catalog: Catalog,
    pub(super) progress: ConsumerProgress,
    /// The names of topics, by their checksums.
    topics: HashMap<u32, String>,
    /// Asked once in a pass.
    lacks_gcs_types: Option<bool>,
    /// Whether a shipper with these settings adds tags.
    pub(super) are_tags_added: bool,
    /// Whether another pass follows in a moment.
    pub is_patient: bool,
}

impl Confirmer {
    /// It makes no request yet. Its passes fail once `signal` is stopped.
    pub fn new(
        values: &Arc<Values>,
        destination: Option<&Destination>,
        signal: Arc<Signal>,
        request_gap: Duration,
    ) -> Result<Self, Error> {
        let topic = values.text(keys::HOOK_TOPIC);
        Ok(Self {
            catalog: Catalog::new(values, signal, request_gap)?,
            progress: ConsumerProgress::new(values, destination),
            topics: HashMap::from([(topic_checksum(&topic), topic)]),
            lacks_gcs_types: None,
            are_tags_added: CatalogAccess::is_given(values),
            is_patient: false,
        })
    }

    /// Judges the deliveries from `index` on that are wanted, saves each verdict in the journal, and reports it. The
    /// reports are not in order. A refused login gives `Settings`.
    pub fn pass(
        &mut self,
        queue: &Queue,
        index: u64,
        is_wanted: impl Fn(&Delivery) -> bool,
        report: &mut dyn FnMut(&Delivery, Finding),
    ) -> Result<(), Error> {
        let deliveries = Deliveries::of(queue)?;
        self.progress.start_pass();
        self.lacks_gcs_types = None;
        Pass::new(self, queue, &deliveries, report).run(index, is_wanted)
    }

    /// Whether Atlas has handled it.
    pub(super) fn handled(&mut self, delivery: &Delivery) -> Result<Handled, Error> {
        if !matches!(delivery.verdict, Verdict::Waiting | Verdict::Unknown) {
            return Ok(Handled::Yes);
        }
        let topic = self.topics.get(&delivery.topic).map(String::as_str);
        self.progress.handled(&mut self.catalog, topic, delivery, self.is_patient)
    }

    /// No request waits long past it.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.catalog.deadline = deadline;
    }

    /// What the event expects of the catalog, in the form in which the shipper would have sent it.
    pub(super) fn expectations_of(&mut self, record: &Record) -> Result<Vec<Expectation>, Error> {
        let Some(event) = StoredEvent::read(record) else { return Ok(Vec::new()) };
        if let Some(substituted) = without_gcs_types(event.json)
            && self.lacks_gcs_types()?
        {
            return Ok(Expectation::of(substituted.as_bytes()));
        }
        Ok(Expectation::of(event.json))
    }

    fn lacks_gcs_types(&mut self) -> Result<bool, Error> {
        if let Some(lacks_them) = self.lacks_gcs_types {
            return Ok(lacks_them);
        }
        let answer = self.catalog.call(|client| client.type_def(GCS_BUCKET, None))?;
        let lacks_them = answer.is_err_and(|error| is_unknown_type(&error));
        self.lacks_gcs_types = Some(lacks_them);
        Ok(lacks_them)
    }

    /// The journal has only a topic's checksum. Its name is in the event, or among the queue's redirects.
    pub(super) fn learn_topics(&mut self, queue: &Queue, batch: &[Delivery]) -> Result<(), Error> {
        let has_unknown_topic = |delivery: &Delivery| {
            matches!(delivery.route, Route::Kafka(_)) && !self.topics.contains_key(&delivery.topic)
        };
        let to_read: Vec<_> = batch.iter().copied().filter(has_unknown_topic).collect();
        for_each_record(queue, &to_read, |delivery, record| {
            if !self.topics.contains_key(&delivery.topic)
                && let Some(event) = StoredEvent::read(record)
            {
                let names = Redirects::read(queue)?.topics.into_values().chain([event.topic.into()]);
                self.topics.extend(names.map(|name| (topic_checksum(&name), name)));
            }
            Ok(())
        })
    }
}
