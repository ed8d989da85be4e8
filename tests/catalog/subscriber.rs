//! Change events, from real Kafka.

use std::time::Duration;

use atlas_hook::{ErrorKind, Subscriber};
use atlas_model::envelope::{Encoder, Stamp};
use serde_json::json;

use crate::support::events::noise;
use crate::support::kafka::Kafka;
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains};

const TOPIC: &str = "ATLAS_ENTITIES";

fn change(name: &str, filler: usize) -> Vec<Vec<u8>> {
    let entity =
        json!({ "typeName": "hive_table", "guid": "g", "attributes": { "qualifiedName": name, "x": noise(filler) } });
    let change =
        json!({ "type": "ENTITY_NOTIFICATION_V2", "operationType": "ENTITY_UPDATE", "eventTime": 1, "entity": entity });
    Encoder::new(2048, true).encode(change.to_string().as_bytes(), &Stamp::default(), || name.into()).unwrap().collect()
}

fn next(subscriber: &mut Subscriber) -> String {
    subscriber.poll(PATIENCE).unwrap().unwrap().entity.unwrap().qualified_name().unwrap().into()
}

#[test]
fn a_subscriber_goes_on_from_its_last_commit_past_bad_records() {
    let kafka = Kafka::with_topic();
    kafka.create_topic(TOPIC, 1, &[]);
    let split = change("split", 4000);
    let records = [
        change("a", 0),
        vec![b"junk".into()],
        change("b", 0),
        split[..1].into(),
        change("c\u{1b}[2J", 0),
        split[1..].into(),
    ];
    kafka.produce(TOPIC, records.concat());
    let site = Site::sending_to(&kafka.address);
    let open = || Subscriber::open(site.config(), "policies").unwrap();

    let mut first = open();
    assert_eq!(next(&mut first), "a");
    let bad = first.poll(PATIENCE).unwrap_err();
    assert!(bad.kind() == ErrorKind::InvalidEvent && bad.to_string().contains("offset 1"), "{bad}");
    first.commit();
    assert_eq!(next(&mut first), "b");
    first.close(PATIENCE);
    assert_eq!(first.poll(Duration::ZERO).unwrap_err().kind(), ErrorKind::Closed);

    let mut second = open();
    assert_eq!([next(&mut second), next(&mut second)], ["b", "c\u{1b}[2J"]);
    // This must not pass the first part of the split one.
    second.commit();
    second.close(PATIENCE);

    let watched = site.run("watch --group policies --limit 2").exits(0).stdout;
    assert_contains(&watched, &["ENTITY_UPDATE", r"hive_table c\u{1b}[2J", "hive_table split"]);
    kafka.produce(TOPIC, change("d", 0));
    assert_eq!(
        site.run("watch --group policies --limit 1 --json").json()["entity"]["attributes"]["qualifiedName"],
        "d"
    );
    assert_contains(site.run("watch --from-beginning --limit 5").exits(0).stderr, &["offset 1"]);
}
