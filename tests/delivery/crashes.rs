//! Kafka, the emitter and the daemon are all killed, again and again.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::time::Duration;

use rdkafka::Message;

use crate::support::Running;
use crate::support::events::lines;
use crate::support::kafka::Kafka;
use crate::support::site::Site;

const EVENTS: u64 = 100_000;
const BROKER_KILLS: u64 = 4;

/// One topic, with its own spool, emitter and daemon.
struct Lane {
    topic: &'static str,
    site: Site,
    random: fastrand::Rng,
    daemon: Running,
    /// Events before this have a receipt.
    next: u64,
    kills: u64,
}

impl Lane {
    /// Each new emitter goes on from the last receipt, as a job would.
    fn emit_up_to(&mut self, end: u64) {
        while self.next < end {
            let ships = self.random.bool();
            let mut emitter = self.site.spawn(&format!("emit --receipts -D atlas.hook.ship={ships}"));
            let (mut input, mut output) = (emitter.0.stdin.take().unwrap(), emitter.0.stdout.take().unwrap());
            let (first, topic) = (self.next, self.topic);
            let feeder = std::thread::spawn(move || {
                // Paced, so that the kills fall among writes and sends.
                let feed = |start: u64| {
                    std::thread::sleep(Duration::from_millis(10));
                    input.write_all(lines(topic, start..end.min(start + 70)).as_bytes())
                };
                (first..end).step_by(70).try_for_each(feed).is_ok()
            });
            let reader = std::thread::spawn(move || {
                let mut receipts = Vec::new();
                output.read_to_end(&mut receipts).unwrap();
                receipts.iter().filter(|byte| **byte == b'\n').count() as u64
            });
            std::thread::sleep(Duration::from_millis(self.random.u64(0..900)));
            if self.random.bool() {
                self.daemon = self.site.spawn("daemon");
                self.kills += 1;
            }
            std::thread::sleep(Duration::from_millis(self.random.u64(0..300)));
            drop(emitter);
            self.next += reader.join().unwrap();
            self.kills += u64::from(!feeder.join().unwrap());
        }
    }
}

#[test]
fn every_event_with_a_receipt_first_arrives_in_order() {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let (mut random, mut kafka) = (fastrand::Rng::with_seed(seed), Kafka::stopped());
    kafka.start();
    kafka.create_topic("one", 1, &[]);
    kafka.create_topic("three", 3, &[]);
    let mut lanes = ["one", "three", "late"].map(|topic| {
        let site = Site::sending_to(&kafka.address).with("atlas.notification.hook.topic.name", topic);
        Lane { topic, daemon: site.spawn("daemon"), site, random: random.fork(), next: 0, kills: 0 }
    });
    for round in 1..=BROKER_KILLS {
        let delivered = |lane: &Lane| lane.site.status()["delivered"].as_u64().unwrap();
        let (before, queue) =
            (delivered(&lanes[0]), Site::new().with("atlas.hook.spool.dir", lanes[0].site.path("spool").display()));
        std::thread::scope(|scope| {
            for lane in &mut lanes {
                scope.spawn(move || lane.emit_up_to(EVENTS * round / BROKER_KILLS));
            }
            queue.wait_for_status("events to flow", |status| status["delivered"].as_u64().unwrap() > before);
            std::thread::sleep(Duration::from_millis(random.u64(0..1500)));
            kafka.kill();
            kafka.start();
            if round == 2 {
                kafka.create_topic("late", 1, &[]);
            }
        });
    }
    for lane in &lanes {
        lane.site.drain();
        let (topic, status) = (kafka.read(lane.topic), lane.site.status());
        println!("{}: {} kills, {} records", lane.topic, lane.kills, topic.records.len());
        topic.assert_arrived(lane.topic, 0..EVENTS);
        assert_eq!(topic.records.iter().map(Message::partition).collect::<HashSet<_>>().len(), 1);
        assert_eq!([&status["dead_letters"], &status["damaged"]], [0, 0]);
        assert!(lane.kills >= 5, "{}", lane.kills);
    }
}
