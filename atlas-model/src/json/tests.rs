use proptest::prelude::*;

use super::*;
use crate::{Entity, Notification};

fn any_json() -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        Just(serde_json::Value::Null),
        any::<bool>().prop_map(Into::into),
        any::<i64>().prop_map(Into::into),
        prop::collection::vec(any::<char>(), 0..20).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Into::into),
            prop::collection::vec((".{0,9}", inner), 0..5).prop_map(serde_json::Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn values_mean_what_they_mean_to_serde_json(expected in any_json()) {
        let pretty = serde_json::to_string_pretty(&expected).unwrap();
        let written = pretty.parse::<Value>().unwrap().to_string();
        prop_assert_eq!(&serde_json::from_str::<serde_json::Value>(&written).unwrap(), &expected);
        let document = Document::parse(pretty.as_bytes()).unwrap();
        prop_assert_eq!(document.root().one_line(), expected.to_string());
    }

    #[test]
    fn damaged_text_is_refused_exactly_when_serde_json_refuses_it(
        value in any_json(),
        at: prop::sample::Index,
        byte in prop::sample::select(b"\"\\{}[],:-+.eE0u \n\x01x".to_vec()),
    ) {
        let mut text = value.to_string().into_bytes();
        let at = at.index(text.len());
        text[at] = byte;
        let is_json = std::str::from_utf8(&text).is_ok()
            && serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_ok();
        prop_assert_eq!(Document::parse(&text).is_ok(), is_json);
    }
}

#[test]
fn escapes_and_surrogate_pairs_are_decoded() {
    let value: Value = r#""a\u00e9\ud83d\ude80\/\n\ud800z""#.parse().unwrap();
    assert_eq!(value.as_str(), Some("aé🚀/\n\u{FFFD}z"));
}

#[test]
fn numbers_that_json_lacks_are_written_as_atlas_reads_them() {
    let list = Value::from(vec![f64::NAN, f64::NEG_INFINITY, 1e21, 100.0]);
    assert_eq!(list.to_string(), r#"["NaN","-Infinity",1e21,100.0]"#);
}

#[test]
fn unknown_fields_empty_fields_and_number_spellings_survive_the_typed_model() {
    let entity = r#"{"attributes":{"a":1.0E21,"b":100.0,"c":123456789012345678901234567890.10},"classifications":[{"future":[1.50],"typeName":"PII"}],"guid":"-1","homeId":null,"labels":[],"typeName":"t"}"#;
    assert_eq!(entity.parse::<Entity>().unwrap().classifications[0].type_name, "PII");
    let text = format!(r#"{{"entities":{{"entities":[{entity}]}},"later":true,"type":"ENTITY_CREATE_V2"}}"#);
    assert_eq!(text.parse::<Notification>().unwrap().to_string(), text);
}

#[test]
fn a_field_is_found_however_its_key_is_spelt() {
    let document = Document::parse(br#"{"gui":1,"g\u0075id":2,"guids":3}"#).unwrap();
    assert_eq!(document.root().field("guid").map(Node::raw), Some("2"));
}
