//! Atlas's own Java deserializer reads back what goes through real Kafka.

use atlas_model::envelope::{Encoder, Stamp};
use serde_json::{Value, json};

use crate::support::PATIENCE;
use crate::support::events::{identify, noise, with_comment};
use crate::support::java::decode_with_atlas;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;

/// Atlas's threshold, with default settings.
const LIMIT: usize = 999_488;
const CREATED_MS: i64 = 1_700_000_000_000;

#[test]
fn atlas_reads_every_form_with_its_stamp() {
    let stamp = |number: u64| Stamp::new(CREATED_MS + number as i64, true, Some("hive_server2".into()));
    let room = LIMIT - Encoder::wrap(with_comment("a", 0, "").as_bytes(), &stamp(0)).len();
    let (text, mut fits, mut splits) = (noise(1_100_000), 900_000, 1_100_000);
    while splits - fits > 1 {
        let (middle, id) = ((fits + splits) / 2, || "x".repeat(38));
        let event = with_comment("a", 0, &text[..middle]);
        let parts = Encoder::new(1_000_000, true).encode(event.as_bytes(), &stamp(0), id).unwrap().len();
        *(if parts == 1 { &mut fits } else { &mut splits }) = middle;
    }
    let comments = [
        "é 注文 😀 \u{2028} \" \\ \0".into(),
        "x".repeat(room),
        "x".repeat(room + 1),
        text[..fits - 32].into(),
        text[..splits + 32].into(),
        "語".repeat(400_000),
        noise(50_000_000),
    ];
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    let hook = site.hook();
    for (comment, number) in comments.iter().zip(0..) {
        hook.emit(Encoder::wrap(with_comment("a", number, comment).as_bytes(), &stamp(number))).unwrap();
    }
    hook.close(PATIENCE).unwrap();
    site.drain();
    // These two never waited, and the second is split without compression.
    let before_ms = jiff::Timestamp::now().as_millisecond();
    let site = site.with("atlas.hook.ship", true).with("atlas.notification.message.compression.enabled", false);
    let (hook, live) = (site.hook(), [String::new(), "y".repeat(2_000_000)]);
    hook.emit_all([with_comment("a", 7, &live[0]), with_comment("a", 8, &live[1])]).unwrap();
    assert!(hook.close(PATIENCE).unwrap());

    let topic = kafka.read(TOPIC);
    let form = |it: Value| format!("{} {}", it["msgCompressionKind"].as_str().unwrap(), it["msgSplitCount"]);
    let (forms, sizes): (Vec<_>, Vec<_>) =
        (topic.envelopes().map(form).collect(), topic.values().map(<[u8]>::len).collect());
    assert_eq!(forms[..7], ["NONE 1", "NONE 1", "GZIP 1", "GZIP 1", "GZIP 2", "GZIP 2", "GZIP 1"]);
    assert_eq!(forms[forms.len() - 4..], ["NONE 1", "NONE 3", "NONE 3", "NONE 3"]);
    assert_eq!((sizes[1], sizes.iter().max()), (LIMIT, Some(&LIMIT)));
    assert!(sizes[3] > LIMIT - 100, "{}", sizes[3]);

    let decoded = decode_with_atlas(site.dir(), topic.values());
    assert_eq!(decoded.len(), comments.len() + live.len());
    for ((found, comment), number) in decoded.iter().zip(comments.iter().chain(&live)).zip(0..) {
        assert_eq!(identify(&found["notification"]).1, number);
        assert!(
            found["notification"]["entities"]["entities"][0]["attributes"]["comment"] == *comment,
            "event {number}"
        );
        let (created_ms, envelope) =
            (found["msgCreationTime"].as_i64().unwrap(), json!([found["spooled"], found["source"]]));
        if number < 7 {
            assert_eq!((created_ms, envelope), (stamp(number).created_ms, json!([true, "hive_server2"])));
        } else {
            assert!((before_ms..=jiff::Timestamp::now().as_millisecond()).contains(&created_ms));
            assert_eq!(envelope[0], false);
        }
    }
}
