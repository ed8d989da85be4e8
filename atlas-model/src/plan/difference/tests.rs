use super::Certainty::{Converted, Doubtful, Sure};
use super::*;

const TYPES: &str = r#"{
    "enumDefs": [{"name": "tier", "elementDefs": [{"value": "GOLD"}]}],
    "structDefs": [{"name": "pair", "attributeDefs": [{"name": "left", "typeName": "string"}]}],
    "entityDefs": [{"name": "Referenceable", "attributeDefs": [
        {"name": "text", "typeName": "string"},
        {"name": "tier", "typeName": "tier"},
        {"name": "preset", "typeName": "string", "defaultValue": "x"},
        {"name": "list", "typeName": "array<string>", "cardinality": "LIST"},
        {"name": "set", "typeName": "array<string>", "cardinality": "SET"},
        {"name": "map", "typeName": "map<string,string>"},
        {"name": "grows", "typeName": "map<string,string>", "options": {"isAppendOnPartialUpdate": "true"}},
        {"name": "pair", "typeName": "pair"}
    ]}]
}"#;

fn entity(fields: &str) -> Entity {
    format!(r#"{{"typeName":"Referenceable",{fields}}}"#).parse().unwrap()
}

fn certainty(name: &str, wanted: &str, stored: &str, schema: Option<&Schema>) -> Option<Certainty> {
    let [wanted, stored] = [wanted, stored].map(|value| entity(&format!(r#""attributes":{{"{name}":{value}}}"#)));
    difference(&wanted, &stored, CompareContext { schema, names: None }).pop().map(|it| it.certainty)
}

#[test]
fn what_atlas_converts_is_told_from_what_it_has_lost() {
    let struct_with = |left| format!(r#"{{"typeName":"pair","attributes":{{"left":{left}}}}}"#);
    for (wanted, stored, expected) in [
        (r#""a""#, r#""b""#, Some(Sure)),
        (r#""a""#, "null", Some(Sure)),
        (r#""""#, r#""a""#, Some(Sure)),
        (r#""""#, "null", Some(Converted)),
        ("7", "null", Some(Sure)),
        ("false", "null", Some(Sure)),
        ("{}", "null", None),
        (r#"["a"]"#, "null", Some(Sure)),
        (r#"["a"]"#, "[]", Some(Sure)),
        (r#""7""#, "7", Some(Converted)),
        (r#""7""#, "8", Some(Sure)),
        ("7", r#""7""#, Some(Converted)),
        (r#""TRUE""#, "true", Some(Converted)),
        (r#""1970-01-01T00:00:01.000Z""#, "1000", Some(Converted)),
        (r#""1970-01-01T00:00:01.000Z""#, "2000", Some(Sure)),
        ("7.9", "7", Some(Converted)),
        ("7.9", "7.0", Some(Sure)),
        ("0.123456789012", "0.12345679", Some(Converted)),
        ("null", "0", Some(Converted)),
        (r#"["a",1]"#, r#""[a, 1]""#, Some(Converted)),
        (r#"["a",1]"#, r#""[a, 2]""#, Some(Sure)),
        (r#"{"a":"1"}"#, r#"{"b":"2"}"#, Some(Sure)),
        (r#"{"left":"x"}"#, &struct_with(r#""x""#), None),
        (r#"{"left":"x"}"#, &struct_with(r#""y""#), Some(Sure)),
        ("null", &struct_with(r#""y""#), Some(Converted)),
    ] {
        assert_eq!(certainty("any", wanted, stored, None), expected, "{wanted} and {stored}");
    }
}

#[test]
fn the_types_settle_what_is_doubtful_without_them() {
    let schema = Schema::parse(TYPES.as_bytes()).unwrap();
    for (name, wanted, stored, expected) in [
        ("tier", r#""gold""#, r#""GOLD""#, Converted),
        ("text", r#""gold""#, r#""GOLD""#, Sure),
        ("preset", "null", r#""x""#, Converted),
        ("text", "null", r#""x""#, Sure),
        ("set", r#"["a","b"]"#, r#"["b","a"]"#, Converted),
        ("list", r#"["a","b"]"#, r#"["b","a"]"#, Sure),
        ("grows", r#"{"a":"1"}"#, r#"{"a":"1","b":"2"}"#, Converted),
        ("map", r#"{"a":"1"}"#, r#"{"a":"1","b":"2"}"#, Sure),
        ("pair", r#"{"middle":"x"}"#, r#"{"typeName":"pair","attributes":{}}"#, Converted),
        ("pair", r#"{"left":"x"}"#, r#"{"typeName":"pair","attributes":{}}"#, Sure),
    ] {
        assert_eq!(certainty(name, wanted, stored, None), Some(Doubtful), "{name}: {wanted} and {stored}");
        assert_eq!(certainty(name, wanted, stored, Some(&schema)), Some(expected), "{name}: {wanted} and {stored}");
    }
}

#[test]
fn links_are_matched_by_name_or_by_guid_and_deleted_ones_do_not_count() {
    let named = |name| format!(r#"{{"typeName":"t","uniqueAttributes":{{"qualifiedName":"{name}"}}}}"#);
    let wanted =
        entity(&format!(r#""relationshipAttributes":{{"to":[{},{},{}]}}"#, named("a"), named("b"), named("c")));
    let stored = entity(
        r#""relationshipAttributes":{"to":[{"guid":"1","typeName":"t","qualifiedName":"a"}, {"guid":"2","typeName":"t"},
        {"guid":"3","typeName":"t","qualifiedName":"c","entityStatus":"DELETED"}, {"guid":"4","typeName":"t"},
        {"guid":"5","typeName":"t","relationshipStatus":"DELETED"}]}"#,
    );
    let names = HashMap::from([("2".to_owned(), "b".to_owned())]);
    let change = LinkChange {
        attribute: "to".into(),
        lacking: vec![crate::plan::Target::named("t", "c")],
        surplus: vec![crate::plan::Target::Guid("4".into())],
    };
    assert_eq!(
        difference(&wanted, &stored, CompareContext { schema: None, names: Some(&names) }),
        [Difference { aspect: Aspect::Links(change), certainty: Sure }]
    );
}

#[test]
fn a_description_shows_all_of_a_map_but_its_secrets() {
    for (map, expected) in [
        (r#"{"owner":"etl","password":"hunter2"}"#, r#"{"owner":"etl","password":"***"}"#),
        (r#"{"endpoint":"https://h","password":"p@ss"}"#, r#"{"endpoint":"https://h","password":"***"}"#),
        (r#"{"ssl.key":"hunter2"}"#, r#"{"ssl.key":"***"}"#),
        (r#"{"conn":"scott/tiger@db:1521/x"}"#, r#"{"conn":"***"}"#),
    ] {
        let stored = entity(&format!(r#""attributes":{{"parameters":{map}}},"customAttributes":{map}"#));
        let found = |aspect: Aspect| aspect.describe(&stored, &stored).found;
        assert_eq!(found(Aspect::Attribute("parameters".into())), format!("parameters = {expected}"));
        assert_eq!(found(Aspect::CustomAttributes), format!("the custom attributes {expected}"));
    }
}
