use proptest::prelude::*;

use super::*;
use crate::ErrorKind;

fn stamp() -> Stamp {
    Stamp::new(1_767_225_601_000, true, Some("hive \"2\"".into()))
}

/// A notification of exactly `bytes` bytes that gzip shrinks only a little.
fn notification(bytes: usize) -> String {
    let noise = (0..bytes as u64 - 8).map(|i| (b'a' + (i.wrapping_pow(5) / 7 % 26) as u8) as char);
    format!(r#"{{"x":"{}"}}"#, String::from_iter(noise))
}

fn records(json: &str, max_bytes: usize, compress: bool, id: &str) -> Vec<Vec<u8>> {
    Encoder::new(max_bytes, compress).encode(json.as_bytes(), &stamp(), || id.into()).unwrap().collect()
}

proptest! {
    #[test]
    fn records_fit_the_limit_and_decode_to_the_same(size in 8..9000usize, limit in 1024..3000usize, compress: bool) {
        let (json, mut decoder, mut decoded) = (notification(size), Decoder::new(size), Vec::new());
        for record in records(&json, limit, compress, "id") {
            prop_assert!(record.len() <= limit - 512);
            decoded.extend(decoder.push(&record).unwrap());
        }
        prop_assert_eq!(decoded, [Message { json, stamp: stamp() }]);
    }
}

#[test]
fn an_envelope_of_exactly_the_limit_goes_plain() {
    let room = 2048 - 512 - Encoder::wrap(b"", &stamp()).len();
    let is_plain = |size| records(&notification(size), 2048, true, "id")[0].ends_with(b"\"}}");
    assert!(is_plain(room) && !is_plain(room + 1));
}

#[test]
fn parts_are_joined_by_the_rules_of_atlas() {
    let parts = records(&notification(2400), 2048, false, "id");
    assert_eq!(parts.len(), 3);
    for (order, expected) in [
        ("012", 1),
        ("0112", 1),
        ("0122", 1),
        ("01012", 1),
        ("012012", 2),
        ("021", 0),
        ("102", 0),
        ("0102", 0),
        ("2", 0),
    ] {
        let mut decoder = Decoder::new(1 << 20);
        let results: Vec<_> = order.bytes().map(|part| decoder.push(&parts[usize::from(part - b'0')])).collect();
        assert_eq!(results.iter().filter(|result| matches!(result, Ok(Some(_)))).count(), expected, "{order}");
        assert_eq!(results.iter().any(Result::is_err), expected == 0, "{order}");
    }
}

#[test]
fn a_gzip_bomb_is_refused() {
    let bomb = records(&format!(r#"{{"x":"{}"}}"#, "0".repeat(20 << 20)), 1_000_000, true, "id");
    assert_eq!(Decoder::new(1 << 20).push(&bomb[0]).unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn endless_parts_are_refused() {
    let (parts, mut decoder) = (records(&notification(100_000), 2048, false, "id"), Decoder::new(10_000));
    let refusal = parts.iter().take(20).find_map(|part| decoder.push(part).err());
    assert_eq!(refusal.unwrap().kind(), ErrorKind::TooLarge);
}

#[test]
fn abandoned_messages_do_not_block_later_ones() {
    let (json, mut decoder) = (notification(2400), Decoder::new(10_000));
    for id in 0..500 {
        assert_eq!(decoder.push(&records(&json, 2048, false, &id.to_string())[0]), Ok(None));
    }
    let last = records(&json, 2048, false, "last").iter().find_map(|part| decoder.push(part).unwrap());
    assert_eq!((last.unwrap().json, decoder.unfinished()), (json, 500));
}

#[test]
fn only_versions_up_to_one_are_read() {
    for (version, is_read) in [("1.0.0", true), ("1", true), ("0.9", true), ("1.0.1", false), ("x", false)] {
        let record = format!(r#"{{"version":{{"version":"{version}"}},"message":{{}}}}"#);
        assert_eq!(Decoder::new(100).push(record.as_bytes()).is_ok(), is_read, "{version}");
    }
}
