//! Repeats and kills leave the same catalog in a real Atlas as in the reference server.

use atlas_model::Notification;
use atlas_server::Server;

use crate::delivery::redelivery::assert_late_request_is_refused;
use crate::support::atlas::Atlas;
use crate::support::histories::{catalog, differences, history};
use crate::support::kills::{at_random, records_through_kills};
use crate::support::reference::apply;
use crate::support::site::Site;
use crate::support::{wait_for, wait_until};

/// Master deletes a process with its last output, and 2.1.0 does not.
fn without_the_states_of_processes(catalog: Vec<String>) -> Vec<String> {
    let is_process = |line: &str| line.starts_with("hive_process") || line.starts_with("hive_column_lineage");
    catalog.into_iter().map(|line| if is_process(&line) { line.replace("DELETED", "ACTIVE") } else { line }).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn histories_with_repeats_or_with_a_shipper_that_is_killed_leave_the_same_in_a_real_atlas() {
    let (atlas, server, mut random) = (Atlas::running(), Server::start().unwrap(), fastrand::Rng::with_seed(1));
    let site = Site::writing_for(&atlas.brokers);
    let (hook, mut repeated) = (site.hook(), Vec::<Notification>::new());
    // Repeats of whole runs, which do harm. Both servers must come to the same harm.
    for statements in (0..4).map(|seed| history(seed, 20)) {
        for end in 1..=statements.len() {
            let start = end.saturating_sub(if random.u8(..5) == 0 { 3 } else { 1 });
            repeated.extend(statements[start..end].iter().flatten().cloned());
        }
    }
    hook.emit_all(&repeated).unwrap();
    site.drain();
    apply(&server, &repeated);

    // Only the real one sees these kills.
    let once: Vec<_> = (4..8).flat_map(|seed| history(seed, 20)).flatten().collect();
    let killed = records_through_kills(&once, at_random(0.3));
    assert!(killed.len() > once.len() + 10, "{}", killed.len());
    killed.iter().for_each(|record| hook.emit_json(record).unwrap());
    apply(&server, &once);

    hook.emit(atlas_hook::build::kafka::Topic::new("last")).unwrap();
    site.drain();
    (0..8)
        .for_each(|seed| wait_until("Atlas to get on", || atlas.entity("hive_db", &format!("h{seed}@test")).is_some()));
    wait_for("the last message", || atlas.entity("kafka_topic", "last@primary"));
    let [ours, real] =
        [server.config().client().unwrap(), atlas.client()].map(|it| without_the_states_of_processes(catalog(&it)));
    assert!(ours.len() > 300, "{}", ours.len());
    let differences = differences(&ours, &real);
    assert!(differences.is_empty(), "{differences:#?}");

    // Its broker is Kafka 2.0.
    assert_late_request_is_refused(&atlas.brokers, "LATE");
}
