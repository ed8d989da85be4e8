//! Numbered events.

use std::ops::Range;

use serde_json::{Value, json};

pub fn event(series: &str, number: u64) -> String {
    with_comment(series, number, "")
}

pub fn with_comment(series: &str, number: u64, comment: &str) -> String {
    let attributes = json!({ "qualifiedName": format!("{series}.{number}@test"), "name": series, "comment": comment });
    let entities = json!({ "entities": [{ "typeName": "hive_table", "guid": "-1", "attributes": attributes }] });
    json!({ "type": "ENTITY_CREATE_V2", "user": "test", "entities": entities }).to_string()
}

pub fn lines(series: &str, numbers: Range<u64>) -> String {
    numbers.map(|number| event(series, number) + "\n").collect()
}

/// Text that gzip shrinks by only a quarter.
pub fn noise(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    std::iter::repeat_with(|| random.alphanumeric()).take(bytes).collect()
}

/// The series and the number of one of these notifications.
pub fn identify(notification: &Value) -> (String, u64) {
    let name = notification["entities"]["entities"][0]["attributes"]["qualifiedName"].as_str().unwrap();
    let (series, number) = name.strip_suffix("@test").unwrap().rsplit_once('.').unwrap();
    (series.into(), number.parse().unwrap())
}
