//! Confirming, on a real Atlas.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::losses;
use super::verdicts::{
    each_kind_of_loss_is_found, histories_of_two_senders_have_nothing_missing,
    what_another_sender_changed_is_superseded,
};
use crate::support::atlas::Atlas;
use crate::support::confirm::{confirm, counts};
use crate::support::events::lines;
use crate::support::kafka::TOPIC;
use crate::support::samples::stock_events;
use crate::support::{assert_contains, files, shared, wait_until};

/// A second member of Atlas's group takes the partition, and reads nothing.
fn a_stopped_consumer_gives_waiting(atlas: &Atlas) {
    let mut config = rdkafka::ClientConfig::new();
    config.set("bootstrap.servers", &atlas.brokers).set("group.id", "atlas").set("enable.auto.commit", "false");
    let rival: BaseConsumer =
        config.set("client.id", "a").set("partition.assignment.strategy", "range").create().unwrap();
    rival.subscribe(&[TOPIC]).unwrap();
    wait_until("the partition", || {
        rival.poll(Duration::from_millis(100)).is_none() && rival.assignment().unwrap().count() == 1
    });
    let site = atlas.site();
    site.pipe("emit --wait 3 --applied", lines("stopped", 0..3)).exits(75);
    assert_eq!(counts(&confirm(&site, 0, 75)), [0, 0, 0, 3, 0]);
    assert!(site.status()["atlas_lag"]["records"].as_u64() >= Some(3));
    drop(rival);
    assert_eq!(counts(&confirm(&site, 120, 0)), [3, 0, 0, 0, 0]);
    assert_contains(site.run("doctor").exits(0).stdout, &["ok     consumer     the group atlas is 0 records behind"]);

    // This Kafka makes topics by itself.
    let mistyped = atlas.site().with("atlas.notification.hook.topic.name", "ATLAS_HOKO");
    mistyped.pipe("emit --wait 120", lines("mistyped", 0..1)).exits(0);
    assert_contains(mistyped.run("doctor").stdout, &["no consumer of the group atlas reads ATLAS_HOKO"]);
    assert_eq!(counts(&confirm(&mistyped, 0, 75)), [0, 0, 0, 1, 0]);
}

/// Atlas converts and rewrites values, which must not look like a loss.
fn what_real_engines_sent_is_not_missing(atlas: &Atlas) {
    for file in files(&shared("samples/stock-hooks"), ".jsonl") {
        let (site, failures) = (atlas.site(), atlas.failures().len());
        // With no login, so that nothing is kept back.
        site.pipe("emit --wait 120 -D atlas.rest.address=", stock_events(&file)).exits(0);
        let report = site.run("confirm --json --timeout 600").json();
        let [applied, _, missing, waiting, _] = counts(&report);
        assert!(
            applied > 0 && waiting == 0 && missing as usize <= atlas.failures().len() - failures,
            "{}: {report}",
            file.display()
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn on_a_stock_atlas_exactly_the_losses_are_called_missing() {
    let atlas = Atlas::running();
    histories_of_two_senders_have_nothing_missing(|| atlas.site(), 0..2);
    what_another_sender_changed_is_superseded(&atlas.site(), &atlas.client());
    each_kind_of_loss_is_found(&atlas.site());
    losses::assert_small_losses_are_missing(|| atlas.site());
    losses::assert_rename_of_an_absent_table_is_missing(&atlas.site());
    losses::assert_audits_that_hide_an_entitys_name_change_no_verdict(|| atlas.site(), &atlas.client());
    a_stopped_consumer_gives_waiting(&atlas);
    what_real_engines_sent_is_not_missing(&atlas);
}
