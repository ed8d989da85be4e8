//! Redelivery is harmless: a shipper that crashes at random leaves the catalog that one without
//! crashes does.

#[path = "../../../../tests/support/histories.rs"]
mod histories;

use atlas_client::Client;
use atlas_server::Server;
use histories::{catalog, differences, history};

use super::*;
use crate::ship::window::HAS_FENCES;

const STATEMENTS: usize = 30;

/// The records that reach the topic. Each time that the shipper waits for the broker, it crashes with
/// this chance: any leading part of what it sent may then have arrived, unacknowledged.
fn ship(seed: u64, crash_chance: f64) -> Vec<String> {
    let (rig, mut random, mut topic) = (Rig::new(Config::empty()), fastrand::Rng::with_seed(!seed), Vec::new());
    rig.emit(history(seed, STATEMENTS).into_iter().flatten());
    loop {
        let mut sender = rig.sender();
        let mut pipeline = rig.pipeline(&mut sender);
        loop {
            if rig.settle(&mut pipeline) != Ok(Next::AwaitAcknowledgements) {
                return topic;
            }
            let (sent, crashes) = (std::mem::take(&mut lock(&rig.wire.0).sent), random.f64() < crash_chance);
            let arrived = if crashes { random.usize(..=sent.len()) } else { sent.len() };
            topic.extend(sent.into_iter().take(arrived).map(|(_, record)| String::from_utf8(record).unwrap()));
            if crashes {
                *lock(&rig.wire.0) = Wire::default();
                break;
            }
            rig.answer(arrived, None);
        }
    }
}

/// How many records were sent, and the catalog that they make.
fn outcome(seeds: std::ops::Range<u64>, crash_chance: f64) -> (usize, Vec<String>) {
    let (server, records) = (Server::start().unwrap(), seeds.flat_map(|seed| ship(seed, crash_chance)));
    let (client, records): (_, Vec<_>) = (server.config().client().unwrap(), records.collect());
    client.post_notifications("ATLAS_HOOK", &records).wait().unwrap();
    assert!(server.wait_until_applied(Duration::from_secs(600)));
    (records.len(), catalog(&client))
}

#[test]
fn crashes_leave_the_catalog_as_it_is_without_them() {
    let histories = std::env::var("HISTORIES").map_or(40, |count| count.parse().unwrap());
    for first in (0..histories).step_by(20) {
        let [(once, uncrashed), (sent, crashed)] = [0.0, 0.4].map(|chance| outcome(first..first + 20, chance));
        assert!(sent > once + once / 10, "only {sent} records for {once} events");
        assert!(
            uncrashed.iter().any(|line| line.contains("DELETED"))
                && uncrashed.iter().any(|line| line.starts_with("lineage"))
        );
        // The seed is in each name.
        assert_eq!(differences(&crashed, &uncrashed), [].into());
    }
}

#[test]
fn without_fences_they_do_not() {
    HAS_FENCES.set(false);
    let [(_, uncrashed), (_, crashed)] = [0.0, 0.4].map(|chance| outcome(0..20, chance));
    assert!(differences(&crashed, &uncrashed).keys().any(|line| line.starts_with("hive_table")));
}
