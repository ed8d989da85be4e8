//! Prometheus's text format. The counts are kept in the spool, and so outlive the daemon.

use atlas_hook::internal::admin::{Lag, QueueStatus};

/// A name, a help text, and the value for a queue.
type Metric = (&'static str, &'static str, fn(&QueueStatus) -> f64);

/// A name that ends in `_total` is a counter, and any other a gauge.
const METRICS: [Metric; 20] = [
    ("accepted_total", "Events that were written to the spool", |it| it.counts.accepted as f64),
    ("delivered_total", "Events that the destination acknowledged", |it| it.counts.delivered as f64),
    ("refused_total", "Events that the spool could not take", |it| it.counts.refused as f64),
    ("invalid_total", "Events that were invalid, or that their engine failed to report", |it| it.counts.invalid as f64),
    ("missing_total", "Delivered events that were found missing from the catalog", |it| it.counts.missing as f64),
    ("oldest_unconfirmed_seconds", "How long ago the oldest unconfirmed event was delivered", |it| {
        it.counts.oldest_unconfirmed_secs
    }),
    ("saved_messages_total", "Messages that compaction has spared Atlas", |it| it.counts.saved_messages as f64),
    ("unconfirmable_total", "Delivered events of which that could not be found out", |it| {
        it.counts.unconfirmable as f64
    }),
    ("dropped_total", "Events that an operator dropped", |it| it.counts.dropped as f64),
    ("dead_letters", "Dead letters that wait for an operator", |it| it.counts.dead_letters as f64),
    ("damaged", "Events lost to damage, whose bytes are kept aside", |it| it.counts.damaged as f64),
    ("backlog_events", "Events that wait", |it| it.counts.pending as f64),
    ("backlog_bytes", "Their size before compression", |it| it.counts.pending_bytes as f64),
    ("oldest_age_seconds", "How long the oldest has waited", |it| it.counts.oldest_age_secs),
    ("disk_bytes", "The size of the queue's files, with its archive", |it| it.counts.disk_bytes as f64),
    ("tags_waiting", "Events whose tags and labels have yet to be added", |it| it.counts.tags_waiting as f64),
    ("tags_failed_total", "Entities to which tags or labels could not be added", |it| it.counts.tags_failed as f64),
    ("unknown_datasets_total", "OpenLineage datasets that became generic ones", |it| it.counts.unknown_datasets as f64),
    ("forgotten_runs_total", "OpenLineage runs that were forgotten before they ended", |it| {
        it.counts.forgotten_runs as f64
    }),
    ("stuck", "1 while events wait and cannot be delivered", |it| u8::from(it.is_stuck).into()),
];

pub fn render(statuses: &[QueueStatus], private_folders: usize, lag: Option<&Lag>) -> String {
    let mut text = head("private_folders", "Folders in the spool dir that the daemon may not read");
    text += &sample("private_folders", "", private_folders as f64);

    // The next two have no sample while they are not known.
    text += &head("atlas_lag_records", "Records of any sender that Atlas's consumer group has yet to commit");
    if let Some(lag) = lag
        && let Some(records) = lag.records
    {
        text += &sample("atlas_lag_records", &label("topic", &lag.topic), records as f64);
    }
    text += &head("topic_unread", "1 while no consumer of that group reads the topic");
    if let Some(lag) = lag
        && let Some(is_read) = lag.is_read
    {
        text += &sample("topic_unread", &label("topic", &lag.topic), if is_read { 0.0 } else { 1.0 });
    }

    for (name, help, value_of) in METRICS {
        text += &head(name, help);
        for status in statuses {
            text += &sample(name, &label("queue", &status.queue), value_of(status));
        }
    }
    text
}

fn head(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP atlas_hook_{name} {help}.\n# TYPE atlas_hook_{name} {kind}\n")
}

fn sample(name: &str, labels: &str, value: f64) -> String {
    format!("atlas_hook_{name}{labels} {value}\n")
}

fn label(name: &str, value: &str) -> String {
    format!("{{{name}=\"{}\"}}", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
