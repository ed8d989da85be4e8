//! From a run to claims. Each sender's rules are in its own file, and nothing outside this folder knows who sent an event.

mod airflow;
mod dbt;
mod debezium;
mod flink;
mod generic;
mod reading;
mod spark;
mod statements;
mod trino;

pub(crate) use reading::Claims;
use reading::Reading;
use serde::{Deserialize, Serialize};

use super::event::Event;
use super::identity::{Identity, canonical, stable_job_name};
use super::memory::Moment;
use super::run::{Run, Stage};
use crate::location::{Location, name_without_secrets};
use crate::sql::{Dialect, Script};

/// The senders by their names in the facet `jobType`.
const INTEGRATIONS: [(&str, Sender); 5] = [
    ("SPARK", Sender::Spark),
    ("DBT", Sender::Dbt),
    ("AIRFLOW", Sender::Airflow),
    ("FLINK", Sender::Flink),
    ("DEBEZIUM", Sender::Debezium),
];

/// Where a sender differs from what OpenLineage's specification lets one expect.
trait Rules {
    /// Changes the name of the job, and the run of it, where those that were sent will not do.
    fn identify(&self, _: &Event, _: &mut Job) {}

    /// Corrects an event before its datasets are named.
    fn prepare(&self, _: &mut Event, _: &Job, _: Option<&Script>) {}

    /// Decides what a run claims, once it is ready to be reported.
    fn read(&self, reading: &mut Reading<'_>, _: &mut Identity<'_, '_>) {
        generic::read(reading);
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sender {
    Airflow,
    Dbt,
    Debezium,
    Flink,
    Spark,
    Trino,
    #[default]
    Other,
}

/// What all events of a run have in common. The fields are a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    pub sender: Sender,
    pub namespace: String,
    /// What all its runs share. It is empty for a dataset event.
    pub name: String,
    /// The run of it that this one belongs to, as a statement does to its application.
    pub run: String,
    /// The step of it that this run is, as the sender calls it.
    pub step: String,
    /// A batch is over when it completes, and what it reports before that is not sure.
    pub is_batch: bool,
}

impl Sender {
    fn of(event: &Event) -> Self {
        if trino::has_sent(event) {
            return Self::Trino;
        }
        for (integration, sender) in INTEGRATIONS {
            let producer_end = format!("/integration/{}", integration.to_lowercase());
            if event.job_type.integration == integration || event.producer.ends_with(&producer_end) {
                return sender;
            }
        }
        Self::Other
    }

    fn rules(self) -> &'static dyn Rules {
        match self {
            Self::Airflow => &airflow::Airflow,
            Self::Dbt => &dbt::Dbt,
            Self::Debezium => &debezium::Debezium,
            Self::Flink => &flink::Flink,
            Self::Spark => &spark::Spark,
            Self::Trino => &trino::Trino,
            Self::Other => &generic::Generic,
        }
    }
}

impl Job {
    /// A run's later events may lack the facets that tell who sent them, and so may the one that arrives first.
    pub(crate) fn update(&mut self, event: &Event) {
        let sender = Sender::of(event);
        self.is_batch |= event.job_type.processing == "BATCH" && !event.run.is_empty();
        let is_first_event = self.name.is_empty();
        let reveals_sender = self.sender == Sender::Other && sender != Sender::Other;
        if !is_first_event && !reveals_sender {
            return;
        }
        self.sender = sender;
        self.namespace.clone_from(&event.job.namespace);
        self.run.clone_from(&event.run);
        self.name.clone_from(&event.job.name);
        sender.rules().identify(event, self);
        self.name = name_without_secrets(&self.name).into_owned();
        self.step = name_without_secrets(&self.step).into_owned();
        // A model is a table, whose name may well hold a date.
        if sender != Sender::Dbt && !self.name.is_empty() {
            self.name = stable_job_name(&self.name);
        }
    }

    pub(crate) fn prepare(&self, event: &mut Event, script: Option<&Script>) {
        self.sender.rules().prepare(event, self, script);
        event.change_names(|name| {
            if name.namespace.is_empty() {
                name.namespace.clone_from(&self.namespace);
            }
        });
    }

    /// By the facet, by the sender, or else by the one kind of database that the event names.
    pub(crate) fn dialect(&self, event: &Event) -> Dialect {
        let named = Dialect::named(&event.dialect);
        if named != Dialect::Unknown {
            return named;
        }
        match self.sender {
            Sender::Spark => Dialect::Hive,
            Sender::Trino => Dialect::Trino,
            _ => {
                let dialects = event.datasets().map(|dataset| dialect_of_namespace(&dataset.name.namespace));
                Dialect::common(dialects.filter(|dialect| *dialect != Dialect::Unknown))
            }
        }
    }

    pub(crate) fn knows_only_tables(&self) -> bool {
        self.sender == Sender::Dbt
    }

    /// Spark names a statement after its output, once it knows that.
    pub(crate) fn may_change_its_name(&self) -> bool {
        self.sender == Sender::Spark
    }

    /// An event without a run is a run of its own.
    pub(crate) fn run_or(&self, at: Moment) -> String {
        if self.run.is_empty() { format!("event {}", at.arrival) } else { self.run.clone() }
    }
}

fn dialect_of_namespace(namespace: &str) -> Dialect {
    let namespace = canonical(namespace);
    let scheme = Location::parse(&namespace).scheme();
    Dialect::named(if scheme.is_empty() { &namespace } else { &scheme })
}

/// What a run claims after its latest event, before which it was at `stage_before`.
pub(crate) fn read(run: &Run, stage_before: Stage, script: Option<&Script>, identity: &mut Identity<'_, '_>) -> Claims {
    let is_reported_early = !run.job.is_batch || flink::may_send_only_a_start(&run.job);
    if run.stage == Stage::Running && !is_reported_early {
        return Claims::default();
    }
    let mut reading = Reading::new(run.clone(), script);
    run.job.sender.rules().read(&mut reading, identity);
    match run.stage {
        Stage::Running | Stage::Completed => reading.into_claims(),
        Stage::Failed | Stage::Aborted => {
            let has_just_failed = stage_before != run.stage;
            let is_withdrawn = is_reported_early && run.job.is_batch && run.stage == Stage::Failed;
            reading.into_failure(has_just_failed, is_withdrawn)
        }
    }
}
