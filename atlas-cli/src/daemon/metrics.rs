//! Prometheus's text format. The counts are kept in the spool, and so outlive the daemon.

use atlas_hook::admin::QueueStatus;

type Metric = (&'static str, &'static str, fn(&QueueStatus) -> f64);

/// A name that ends in `_total` is a counter, and any other a gauge.
const METRICS: [Metric; 12] = [
    ("accepted_total", "Events that were written to the spool", |it| it.counts.accepted as f64),
    ("delivered_total", "Events that the destination acknowledged", |it| it.counts.delivered as f64),
    ("refused_total", "Events that the spool could not take", |it| it.counts.refused as f64),
    ("dropped_total", "Events that an operator dropped", |it| it.counts.dropped as f64),
    ("dead_letters", "Dead letters that wait for an operator", |it| it.counts.dead_letters as f64),
    ("damaged", "Events lost to damage, whose bytes are kept aside", |it| it.counts.damaged as f64),
    ("backlog_events", "Events that wait", |it| it.counts.pending as f64),
    ("backlog_bytes", "Their size before compression", |it| it.counts.pending_bytes as f64),
    ("oldest_age_seconds", "How long the oldest has waited", |it| it.counts.oldest_age_secs),
    ("disk_bytes", "The size of the queue's files, with its archive", |it| it.counts.disk_bytes as f64),
    ("unknown_datasets_total", "OpenLineage datasets that became generic ones", |it| it.counts.unknown_datasets as f64),
    ("stuck", "1 while events wait and cannot be delivered", |it| u8::from(it.is_stuck).into()),
];

pub fn render(reports: &[QueueStatus], private_folders: usize) -> String {
    let mut text = format!(
        "# HELP atlas_hook_private_folders Folders in the spool dir that the daemon may not read.\n\
         # TYPE atlas_hook_private_folders gauge\natlas_hook_private_folders {private_folders}\n"
    );
    for (name, help, value) in METRICS {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP atlas_hook_{name} {help}.\n# TYPE atlas_hook_{name} {kind}\n");
        for report in reports {
            let queue = report.queue.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
            text += &format!("atlas_hook_{name}{{queue=\"{queue}\"}} {}\n", value(report));
        }
    }
    text
}
