use std::io::{self, Read};

use serde_json::{Value, json};

use super::*;
use crate::ErrorKind;
use crate::envelope::Encoder;

const LIMIT: usize = 1 << 20;

fn entity(name: &str) -> Value {
    json!({"typeName": "hive_db", "attributes": {"qualifiedName": name}})
}

fn create(entities: Value) -> Value {
    json!({"type": "ENTITY_CREATE_V2", "entities": {"entities": entities}})
}

fn delete(id: Value) -> Value {
    json!({"type": "ENTITY_DELETE_V2", "entities": [id]})
}

fn parse(input: &Value) -> Result<Value, Error> {
    Event::parse(input.to_string().as_bytes(), LIMIT).map(|event| serde_json::from_str(event.json()).unwrap())
}

/// Each event's first name, or `!` and the line of each fault.
fn read(input: impl Read) -> Vec<String> {
    let describe = |item: Result<Input, Rejected>| match item {
        Ok(input) => Subject::of(input.event.json().as_bytes()).qualified_names.remove(0),
        Err(rejected) => format!("!{}", rejected.line),
    };
    EventReader::new(input, LIMIT).map(describe).collect()
}

#[test]
fn every_form_becomes_the_same_create() {
    let (a, expected) = (entity("a"), create(json!([entity("a")])));
    for input in [
        expected.clone(),
        json!({"version": {"version": "1.0.0"}, "message": expected}),
        json!({"message": expected}),
        json!({"entity": a}),
        json!({"entities": [a]}),
        json!({"type": "ENTITY_CREATE_V2", "entities": {"entity": a}}),
        json!({"type": "ENTITY_CREATE_V2", "entities": [a]}),
        a,
    ] {
        assert_eq!(parse(&input).as_ref(), Ok(&expected), "{input}");
    }
}

#[test]
fn a_notification_keeps_its_bytes_and_loses_only_line_breaks() {
    let text =
        r#"{"type": "ENTITY_CREATE_V2","z":1.50E3,"entities":{"entities":[{"typeName":"a \u00e9","attributes":{}}]}}"#;
    assert_eq!(Event::parse(text.as_bytes(), LIMIT).unwrap().json(), text);
    let pretty = text.replace(',', ",\r\n  ");
    assert_eq!(Event::parse(pretty.as_bytes(), LIMIT).unwrap().json(), text.replace(": ", ":"));
}

#[test]
fn what_atlas_would_discard_is_refused_with_its_field() {
    let named = |key: &str| json!({"typeName": "kafka_topic", "uniqueAttributes": {key: "x"}});
    let linked = |key: &str, to: Value| create(json!([{"typeName": "t", key: {"db": to}}]));
    let partial = |id| json!({"type": "ENTITY_PARTIAL_UPDATE_V2", "entityId": id, "entity": {"entity": entity("b")}});
    let first = "entities.entities[0]";
    for (input, field, why) in [
        (json!({"type": "ENTITY_CREATE_V3"}), "type".into(), "is unknown"),
        (json!({"type": "TYPE_CREATE"}), "type".into(), "over REST"),
        (json!({"message": {"type": "ENTITY_DELETE_V2"}}), "message.entities".into(), "missing"),
        (create(json!([])), "entities.entities".into(), "no entity"),
        (create(json!([{"attributes": {}}])), format!("{first}.typeName"), "missing"),
        (json!({"attributes": {}}), "typeName".into(), "missing"),
        (create(json!([{"typeName": "t", "guid": null}])), format!("{first}.guid"), "left out"),
        (create(json!([{"typeName": "t", "status": "active"}])), format!("{first}.status"), "ACTIVE"),
        (linked("attributes", json!([{"guid": "-7"}])), format!("{first}.attributes.db[0].guid"), "\"-7\""),
        (
            linked("relationshipAttributes", json!({"guid": -7})),
            format!("{first}.relationshipAttributes.db.guid"),
            "\"-7\"",
        ),
        (
            linked("attributes", named("qualified_name")),
            format!("{first}.attributes.db.uniqueAttributes.qualified_name"),
            "misspells",
        ),
        (
            json!({
                "entity": {"typeName": "t", "attributes": {"of": {"guid": "-1"}}},
                "referredEntities": {"-1": {"typeName": "t", "guid": "-2", "attributes": {}}},
            }),
            r#"referredEntities["-1"]"#.into(),
            "its key",
        ),
        (delete(json!({"typeName": "t", "guid": "5f0c"})), "entities[0]".into(), "only a guid"),
        (delete(named("qualifiedname")), "entities[0].uniqueAttributes.qualifiedname".into(), "misspells"),
        (delete(named("qualifedName")), "entities[0].uniqueAttributes.qualifedName".into(), "misspells"),
        (
            delete(json!({"typeName": "t", "uniqueAttributes": {"qualifiedName": null}})),
            "entities[0].uniqueAttributes".into(),
            "no value",
        ),
        (
            delete(json!({"typeName": "hive_table", "uniqueAttributes": {"name": "orders"}})),
            "entities[0].uniqueAttributes.name".into(),
            "not unique",
        ),
        (partial(named("QualifiedName")), "entityId.uniqueAttributes.QualifiedName".into(), "misspells"),
        (
            json!({"type": "ENTITY_DELETE", "typeName": "t", "attribute": "qualifiedname", "attributeValue": "x"}),
            "attribute".into(),
            "misspells",
        ),
    ] {
        let error = parse(&input).unwrap_err();
        assert_eq!(error.field(), Some(field.as_str()), "{input}");
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn a_repeated_key_or_an_unused_field_of_an_id_hides_nothing() {
    let (id, entity) = (r#""typeName":"t","uniqueAttributes":{"qualifiedName":"a"}"#, entity("a"));
    let (delete, partial) = (r#""type":"ENTITY_DELETE_V2""#, r#""type":"ENTITY_PARTIAL_UPDATE_V2""#);
    for (members, field) in [
        (format!(r#"{delete},"entities":[{{"uniqueAttributes":"a",{id}}}]"#), Some("entities[0].uniqueAttributes")),
        (format!(r#"{delete},"entities":[{{"guid":[],{id}}}]"#), Some("entities[0].guid")),
        (format!(r#"{delete},"user":[],"user":"etl","entities":[{{{id}}}]"#), Some("user")),
        (format!(r#"{delete},"entities":[{{{id}}}],"entities":[{{{id}}}]"#), Some("entities")),
        (format!(r#""entity":{entity},"entity":{entity}"#), Some("entity")),
        (
            format!(r#"{partial},"entityId":{{"guid":"5f0c","uniqueAttributes":"a"}},"entity":{{"entity":{entity}}}"#),
            Some("entityId.uniqueAttributes"),
        ),
        (format!(r#"{delete},"user":"a","user":"b","entities":null,"entities":[{{"typeName":"u",{id}}}]"#), None),
    ] {
        let error = Event::parse(format!("{{{members}}}").as_bytes(), LIMIT).err();
        assert_eq!(error.as_ref().map(|error| error.field().unwrap()), field, "{members}");
    }
}

#[test]
fn an_entitys_own_fields_and_its_stock_links_are_held_to_what_atlas_reads() {
    let named = json!({"typeName": "DataSet", "uniqueAttributes": {"qualifiedName": "x"}});
    let inputs = |value: Value| ("attributes", json!({"inputs": value}));
    for ((key, value), field) in [
        (("createTime", json!("2024-03-01 10:00:00")), Some("createTime")),
        (("updateTime", json!(1.5)), Some("updateTime")),
        (("createTime", json!("2024-03-01T10:00:00.000Z")), None),
        (("version", json!("1.0")), Some("version")),
        (("createdBy", json!({})), Some("createdBy")),
        (("isIncomplete", json!("no")), Some("isIncomplete")),
        (("customAttributes", json!({"a": []})), Some("customAttributes.a")),
        (("customAttributes", json!({"a.b": "c"})), Some(r#"customAttributes["a.b"]"#)),
        (("customAttributes", json!({"a": 1})), None),
        (("labels", json!(["gold", "gold tier"])), Some("labels[1]")),
        (("labels", json!(["x".repeat(51)])), Some("labels[0]")),
        (("labels", json!(["金"])), None),
        (("classifications", json!(["PII"])), None),
        (("classifications", json!([{"typeName": "PII", "propagate": []}])), Some("classifications[0].propagate")),
        (inputs(json!([{"typeName": "DataSet", "qualifiedName": "x"}])), Some("attributes.inputs[0]")),
        (inputs(json!([[named]])), Some("attributes.inputs[0]")),
        (inputs(json!([entity("x")])), Some("attributes.inputs[0]")),
        (inputs(json!(["x"])), Some("attributes.inputs[0]")),
        (inputs(json!([named, null])), Some("attributes.inputs[1]")),
        (inputs(named.clone()), Some("attributes.inputs")),
        (inputs(json!([{"guid": -1, "typeName": "Process", "qualifiedName": "x"}])), None),
    ] {
        let mut process = json!({"typeName": "Process", "guid": "-1", "attributes": {}});
        process[key] = value;
        assert_eq!(parse(&process).err().as_ref().and_then(Error::field), field, "{process}");
    }
}

#[test]
fn what_atlas_would_apply_wrongly_or_only_in_part_is_refused() {
    let with_guid = |name| json!({"typeName": "t", "guid": "-1", "attributes": {"qualifiedName": name}});
    let id = json!({"typeName": "t", "uniqueAttributes": {"qualifiedName": "x"}});
    let partial = |body| json!({"type": "ENTITY_PARTIAL_UPDATE_V2", "entityId": id, "entity": body});
    let child = json!({"typeName": "c", "guid": "-2", "attributes": {"of": {"guid": "-1"}}});
    for (input, field) in [
        (json!({"entities": [with_guid("a"), with_guid("b")]}), "entities[1].guid"),
        (json!({"typeName": "t", "qualifiedName": "flat"}), ""),
        (
            json!({"entity": entity("a"), "referredEntities": {"-1": {"typeName": "hive_column", "attributes": {}}}}),
            r#"referredEntities["-1"].attributes.qualifiedName"#,
        ),
        (
            partial(json!({"entity": {"typeName": "t", "attributes": {"inputs": id}}})),
            "entity.entity.attributes.inputs",
        ),
        (
            partial(json!({
                "entity": {"typeName": "t", "guid": "-1", "attributes": {"has": {"guid": "-2"}}},
                "referredEntities": {"-2": child},
            })),
            r#"entity.referredEntities["-2"].attributes.of.guid"#,
        ),
    ] {
        assert_eq!(parse(&input).unwrap_err().field().unwrap_or_default(), field, "{input}");
    }
    for referred in [with_guid("a"), json!({"guid": "-7", "relationshipAttributes": {"of": "no reference"}})] {
        let key = referred["guid"].as_str().unwrap();
        parse(&json!({"entity": with_guid("a"), "referredEntities": {key: referred}})).unwrap();
    }
}

#[test]
fn other_unique_attributes_and_maps_with_a_guid_key_are_accepted() {
    for input in [
        delete(json!({"typeName": "AtlasServer", "uniqueAttributes": {"fullName": "x"}})),
        create(json!([{"typeName": "t", "attributes": {"parameters": {"guid": "-1", "owner": "x"}}}])),
        create(
            json!([{"typeName": "t", "guid": -1, "attributes": {}}, {"typeName": "t", "attributes": {"of": {"guid": "-1"}}}]),
        ),
    ] {
        assert_eq!(parse(&input).as_ref(), Ok(&input));
    }
}

#[test]
fn depth_128_is_accepted_in_any_wrapping_and_129_is_not() {
    for (depth, expected) in [(128, "a"), (129, "!1"), (100_000, "!1")] {
        let nested = "[".repeat(depth - 1) + &"]".repeat(depth - 1);
        let bare = create(json!([entity("a")])).to_string().replacen('{', &format!(r#"{{"x":{nested},"#), 1);
        for text in [format!(r#"[{{"message":{bare}}}]"#), bare] {
            assert_eq!(read(text.as_bytes())[0], expected, "{depth}");
        }
    }
}

#[test]
fn endless_input_is_refused_at_the_limit() {
    for (start, filler, kind) in [(r#"{"a":""#, b'x', ErrorKind::TooLarge), (r#"{"a":"#, b'[', ErrorKind::TooDeep)] {
        let mut reader = EventReader::new(start.as_bytes().chain(io::repeat(filler)), LIMIT);
        assert_eq!(reader.next().unwrap().unwrap_err().error.kind(), kind);
    }
}

#[test]
fn layout_and_encoding_make_no_difference() {
    let events = json!([entity("é🚀"), entity("b")]);
    let pretty = serde_json::to_string_pretty(&events).unwrap();
    let layouts = [
        format!("{}\n\n{}", events[0], events[1]),
        format!("{}{}\n", events[0], events[1]),
        format!("\u{feff}{}\r\n\u{feff}{}\r\n", events[0], events[1]),
        format!("{:#}\n{:#}\n", events[0], events[1]),
        json!([events[0].to_string(), events[1].to_string()]).to_string(),
        format!("{:#}", create(json!([events[0]]))).replace("  ", "") + &events[1].to_string(),
        pretty.replace('\n', "\r\n"),
        events.to_string(),
    ];
    for text in layouts {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
        let marked = format!("\u{feff}{text}");
        let encodings: [Vec<u8>; 4] = [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(&text, u16::to_le_bytes),
            text.clone().into(),
        ];
        for bytes in encodings {
            assert_eq!(read(&bytes[..]), ["é🚀", "b"], "{text}");
        }
    }
}

#[test]
fn a_line_cut_anywhere_costs_only_that_line() {
    let line = create(json!([entity("a\\\"b"), entity("c")])).to_string();
    for cut in 1..line.len() {
        let text = format!("{}\n{}\n{}\n", entity("before"), &line[..cut], entity("after"));
        assert_eq!(read(text.as_bytes()), ["before", "!2", "after"], "{}", &line[..cut]);
    }
}

#[test]
fn reading_goes_on_after_text_bad_bytes_and_oversized_lines() {
    let huge = entity(&"x".repeat(2 * LIMIT));
    let deep = format!(r#"{{"a":{}"#, "[".repeat(500));
    for bad in [b"Processed 3 messages".to_vec(), b"{\"a\":\"\xE9\"}".to_vec(), huge.to_string().into(), deep.into()] {
        let text = [&bad[..], b"\n", entity("after").to_string().as_bytes()].concat();
        assert_eq!(read(&text[..]), ["!1", "after"]);
    }
}

#[test]
fn a_fault_in_pretty_json_is_reported_on_its_own_line() {
    let text = "[\n {\n  \"typeName\": \"t\",\n  \"status\": \"x\"\n }\n]";
    assert_eq!(read(text.as_bytes()), ["!4"]);
    assert_eq!(read(format!("\n[{}", entity("a")).as_bytes()), ["a", "!2"]);
}

#[test]
fn a_split_message_is_one_event_and_a_missing_part_is_reported() {
    let json = create(json!([entity("a"), entity(&"b".repeat(2000))])).to_string();
    let stamp = Stamp::new(17, true, Some("hive".into()));
    let parts: Vec<_> = Encoder::new(1024, false).encode(json.as_bytes(), &stamp, || "id".into()).unwrap().collect();
    let events: Vec<_> = EventReader::new(&parts.join(&b'\n')[..], LIMIT).map(|item| item.unwrap().event).collect();
    assert_eq!(events, [Event { json: json.into(), stamp }]);
    assert_eq!(read(&parts[..2].join(&b'\n')[..]), ["!1"]);
}

#[test]
fn ignored_entities_go_with_all_references_to_them() {
    let by_name = |name| json!({"typeName": "hive_table", "uniqueAttributes": {"qualifiedName": name}});
    let process = |inputs| json!({"typeName": "p", "relationshipAttributes": {"inputs": inputs}});
    let scratch = json!({"typeName": "hive_table", "guid": "-1", "attributes": {"qualifiedName": "tmp.a"}});
    let filter = |input: Value| {
        let text = input.to_string();
        let event = Event::parse(text.as_bytes(), LIMIT).unwrap().without(|name| name.starts_with("tmp."));
        event.unwrap().map(|event| serde_json::from_str::<Value>(event.json()).unwrap())
    };
    assert_eq!(
        filter(create(json!([scratch, process(json!([{"guid": "-1"}, by_name("tmp.b"), by_name("kept")]))]))),
        Some(create(json!([process(json!([by_name("kept")]))])))
    );
    assert_eq!(filter(create(json!([scratch]))), None);
    assert_eq!(filter(delete(by_name("tmp.a"))), Some(delete(by_name("tmp.a"))));
}

#[test]
fn an_ignored_table_takes_its_columns_and_their_lineage_with_it() {
    use crate::build::{Context, Description, Job, hive};
    let table = |name: &str| hive::Table::new(name).with_columns([("id", "int")]);
    let job = Job::new("j")
        .with_inputs([table("s.in"), hive::Table::new("s.tmp2")])
        .with_outputs([table("s.tmp"), table("s.out")]);
    let job = job.with_columns([("s.tmp.id", vec!["s.in.id"]), ("s.out.id", vec!["s.in.id", "s.tmp2.id"])]);
    let notification = Description::from(job).notifications(&Context::new("n", "", "", 0)).unwrap().remove(0);
    let kept = Event::try_from(&notification).unwrap().without(|name| ["s.tmp@n", "s.tmp2@n"].contains(&name));
    let kept = kept.unwrap().unwrap();
    assert!(
        !kept.json().contains("s.tmp") && kept.json().matches("\"hive_column_lineage\"").count() == 1,
        "{}",
        kept.json()
    );
}
