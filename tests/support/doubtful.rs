//! Seeded events around valid ones: each is a valid notification with one thing changed.

use fastrand::Rng;
use serde_json::{Value, json};

/// An event, and the entity that shows whether it was applied.
pub struct Case {
    pub notification: Value,
    pub type_name: String,
    pub name: String,
    /// What was changed, for a failure's message.
    pub change: String,
}

const SHEET_ATTRIBUTES: [(&str, &str); 17] = [
    ("text", "string"),
    ("flag", "boolean"),
    ("tiny", "byte"),
    ("small", "short"),
    ("rows", "int"),
    ("bytes", "long"),
    ("ratio", "float"),
    ("share", "double"),
    ("huge", "biginteger"),
    ("money", "bigdecimal"),
    ("day", "date"),
    ("tier", "gen_tier"),
    ("size", "gen_size"),
    ("sizes", "array<gen_size>"),
    ("counts", "array<int>"),
    ("totals", "map<string,int>"),
    ("days", "map<string,array<date>>"),
];

pub fn custom_types() -> Value {
    let attribute = |name: &str, type_name: &str, is_optional: bool| {
        let cardinality = if type_name.starts_with("array") { "LIST" } else { "SINGLE" };
        json!({"name": name, "typeName": type_name, "isOptional": is_optional, "cardinality": cardinality})
    };
    let mut sheet: Vec<_> = SHEET_ATTRIBUTES.iter().map(|(name, type_name)| attribute(name, type_name, true)).collect();
    sheet.push(json!({"name": "url", "typeName": "string", "isOptional": false, "defaultValue": "none"}));
    sheet.push(json!({"name": "pair", "typeName": "array<string>", "isOptional": false, "cardinality": "LIST", "valuesMaxCount": 2}));
    let end = |type_name: &str, name: &str, cardinality: &str, is_container: bool| json!({"type": type_name, "name": name, "cardinality": cardinality, "isContainer": is_container});
    json!({
        "enumDefs": [{"name": "gen_tier", "elementDefs": [{"value": "GOLD", "ordinal": 1}, {"value": "TIN", "ordinal": 2}]}],
        "structDefs": [{"name": "gen_size", "attributeDefs": [attribute("width", "int", false), attribute("unit", "string", true)]}],
        "classificationDefs": [{"name": "gen_tag", "attributeDefs": [attribute("level", "int", true)]}],
        "entityDefs": [
            {"name": "gen_book", "superTypes": ["Asset"]},
            {"name": "gen_sheet", "superTypes": ["DataSet"], "attributeDefs": sheet},
            {"name": "gen_job", "superTypes": ["Process"]},
        ],
        "relationshipDefs": [
            {
                "name": "gen_book_sheets", "relationshipCategory": "COMPOSITION", "propagateTags": "NONE",
                "endDef1": end("gen_book", "sheets", "SET", true), "endDef2": end("gen_sheet", "book", "SINGLE", false),
            },
            {
                "name": "gen_job_guide", "relationshipCategory": "ASSOCIATION", "propagateTags": "NONE",
                "endDef1": end("gen_job", "guide", "SINGLE", false), "endDef2": end("gen_book", "jobs", "SET", false),
                "attributeDefs": [attribute("page", "int", false)],
            },
        ],
    })
}

fn entity(type_name: &str, guid: i32, name: &str, mut attributes: Value, links: Value) -> Value {
    attributes["qualifiedName"] = name.into();
    attributes["name"] = name.split(['.', '@']).rev().nth(1).into();
    json!({"typeName": type_name, "guid": guid.to_string(), "attributes": attributes, "relationshipAttributes": links})
}

fn by_guid(guid: i32) -> Value {
    json!({"guid": guid.to_string()})
}

fn by_name(type_name: &str, name: &str) -> Value {
    json!({"typeName": type_name, "uniqueAttributes": {"qualifiedName": name}})
}

/// The first is at the top level, and the others are referred ones.
fn create(entities: &[Value]) -> Value {
    let referred: serde_json::Map<_, _> =
        entities[1..].iter().map(|it| (it["guid"].as_str().unwrap().into(), it.clone())).collect();
    json!({"type": "ENTITY_CREATE_V2", "user": "test", "entities": {"entities": [entities[0]], "referredEntities": referred}})
}

/// A sheet in a book. A partial update or a delete is of such a sheet.
pub fn sheet(name: &str) -> Value {
    let sheet = entity("gen_sheet", -1, name, json!({"url": "u", "pair": ["a"]}), json!({"book": by_guid(-2)}));
    create(&[sheet, entity("gen_book", -2, &format!("book.{name}"), json!({}), json!({}))])
}

fn valid(random: &mut Rng, name: &str) -> Value {
    let (none, other) = (|| json!({}), |part: &str| format!("{part}.{name}"));
    let data_set = entity("DataSet", -2, &other("in"), none(), none());
    let sides = json!({"inputs": [by_guid(-2)], "outputs": [by_name("DataSet", &other("out"))]});
    let column = |links| entity("hive_column", -2, &other("c"), json!({"type": "int"}), links);
    let db = entity("hive_db", -3, &other("db"), json!({"clusterName": "c"}), none());
    match random.u8(..14) {
        0..=4 => sheet(name),
        5 => create(&[entity("Process", -1, name, sides, none()), data_set]),
        6 => create(&[entity("gen_job", -1, name, none(), sides), data_set]),
        7 => {
            let query =
                json!({"userName": "u", "operationType": "QUERY", "queryText": "", "queryPlan": "", "queryId": ""});
            create(&[entity("hive_process", -1, name, query, sides), data_set])
        }
        8 => create(&[
            entity("hive_table", -1, name, json!({"columns": [by_guid(-2)], "db": by_guid(-3)}), none()),
            column(none()),
            db,
        ]),
        9 => {
            let table = entity("hive_table", -1, name, none(), json!({"columns": [by_guid(-2)], "db": by_guid(-3)}));
            create(&[table, column(json!({"table": by_guid(-1)})), db])
        }
        10 => {
            let table = entity("rdbms_table", -1, name, json!({"columns": [by_guid(-2)]}), none());
            create(&[table, entity("rdbms_column", -2, &other("c"), none(), none())])
        }
        11 | 12 => {
            let changes = json!({"typeName": "gen_sheet", "attributes": {"description": "changed"}, "relationshipAttributes": {}});
            json!({"type": "ENTITY_PARTIAL_UPDATE_V2", "user": "test", "entityId": by_name("gen_sheet", name), "entity": {"entity": changes}})
        }
        _ => json!({"type": "ENTITY_DELETE_V2", "user": "test", "entities": [by_name("gen_sheet", name)]}),
    }
}

fn pick(random: &mut Rng, values: Value) -> Value {
    random.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Half of the time one that is near the edge of `type_name`.
fn any_value(random: &mut Rng, type_name: &str) -> Value {
    let values = match type_name {
        _ if random.u8(..3) == 0 => {
            json!([null, "", "x", true, 0, 1.5, "7", [], [1], ["x"], {}, {"a": 1}, "[1]", "{}"])
        }
        "boolean" => json!([false, "TRUE", "False", 1, "yes", " true"]),
        "byte" | "short" | "int" => {
            json!([-128, 127.9, 128, -32769, 2147483647, 2147483648u64, "+5", " 1", "1.5", "1e2", 1e2])
        }
        "long" | "biginteger" => json!([i64::MAX, u64::MAX, "9223372036854775808", 1e30, "-4", "1.5", "0x10"]),
        "float" | "double" | "bigdecimal" => {
            json!([1e39, "1e39", "1e400", "NaN", "Infinity", " 1.5 ", "1.5f", "1,5", "-.5", "inf"])
        }
        "date" => json!([
            -1,
            1.5,
            "17",
            "2026-01-01T00:00:00.000Z",
            "2026-13-01T0:0:0.0Z x",
            "2026-01-01T00:00:00Z",
            "2026-01-01",
            "2026-01-01T00:00:00.000+01:00"
        ]),
        "gen_tier" => json!(["GOLD", "tin", "LEAD", 1, "1", " GOLD"]),
        "gen_size" => {
            json!([{"width": 1}, {"unit": "m"}, {"width": "x"}, {"typeName": "gen_size", "attributes": {"width": 1, "other": 2}}, {"attributes": {"width": 1}}])
        }
        "array<gen_size>" => json!([[{"width": 1}], [{}], {"width": 1}, [1]]),
        "array<int>" | "array<string>" => json!([[1, "2"], [1, null], [1, "x"], [[1]], [], 1, [1, 2, 3]]),
        _ => json!([{"a": 1}, {"a": null}, {"a": "x"}, {"a": [17]}, {"a": ["x"]}]),
    };
    pick(random, values)
}

fn any_link(random: &mut Rng, name: &str) -> Value {
    let target = format!("far.{name}");
    let named = |type_name| by_name(type_name, &format!("{type_name}.{target}"));
    let with_page = |attributes| {
        let mut link = named("gen_book");
        link["relationshipAttributes"] = json!({"typeName": "gen_job_guide", "attributes": attributes});
        link
    };
    let one = pick(
        random,
        json!([
            named("DataSet"), named("hive_table"), named("hive_db"), named("gen_book"), named("gen_buch"), with_page(json!({"page": 1})),
            with_page(json!({})), by_guid(-2), by_guid(-77), {"guid": "-2", "typeName": "gen_buch"},
            {"guid": -2, "typeName": "DataSet", "qualifiedName": target}, {"typeName": "DataSet", "qualifiedName": target},
            {"typeName": "DataSet", "attributes": {"qualifiedName": target}}, {"typeName": "DataSet", "uniqueAttributes": {}},
            target, null,
        ]),
    );
    pick(random, json!([one, [one], [one], [[one]]]))
}

fn any_field(random: &mut Rng) -> (String, Value) {
    let fields = json!([
        ["labels", ["gold"]], ["labels", ["gold tier"]], ["labels", ["x".repeat(51)]], ["labels", [7]],
        ["customAttributes", {"a": 1}], ["customAttributes", {"a.b": "c"}], ["customAttributes", {"a": "x".repeat(501)}],
        ["customAttributes", {"a": []}], ["classifications", ["gen_tag"]], ["classifications", [{"typeName": "gen_tga"}]],
        ["classifications", [{"typeName": "gen_tag", "attributes": {"other": 1}}]], ["businessAttributes", {"unknown": {"a": 1}}],
        ["createTime", "2026-01-01T00:00:00.000Z"], ["createTime", "2026-01-01"], ["createTime", "2026-01-01 00:00:00"],
        ["updateTime", 1.5], ["version", 1.5], ["version", "1.0"], ["status", "DELETED"], ["createdBy", 7], ["unknown", [1]],
    ]);
    let pair = pick(random, fields);
    (pair[0].as_str().unwrap().into(), pair[1].clone())
}

/// Changes one thing, and says what.
fn change(random: &mut Rng, entity: &mut Value, name: &str) -> String {
    let type_name = entity["typeName"].as_str().unwrap().to_owned();
    let links: &[&str] = match type_name.as_str() {
        "gen_sheet" => &["book"],
        "gen_job" => &["inputs", "outputs", "guide"],
        "Process" | "hive_process" => &["inputs", "outputs"],
        "hive_table" => &["db"],
        _ => &[],
    };
    let has_attributes = entity.get("attributes").is_some();
    let (path, value) = match random.u8(..12) {
        0 => (
            vec!["typeName".into()],
            pick(random, json!([type_name.to_uppercase(), format!("{type_name}x"), "gen_tier"])),
        ),
        _ if !has_attributes => (vec!["unknown".into()], json!(1)),
        1 | 2 => {
            let part = ["attributes", "relationshipAttributes"][random.usize(..2)];
            let keys = entity[part].as_object().unwrap().keys().filter(|key| *key != "description");
            let key = random.choice(keys.cloned().collect::<Vec<_>>()).unwrap_or_default();
            entity[part].as_object_mut().unwrap().remove(&key);
            return format!("{type_name} without {part}.{key}");
        }
        3 | 4 => {
            let (key, value) = any_field(random);
            (vec![key], value)
        }
        roll if !links.is_empty() && (roll < 7 || type_name != "gen_sheet") => {
            let link = links[random.usize(..links.len())];
            let part = if entity["attributes"].get(link).is_some() { "attributes" } else { "relationshipAttributes" };
            (vec![part.into(), link.into()], any_link(random, name))
        }
        _ => {
            let others =
                [("pair", "array<string>"), ("ownerType", "gen_tier"), ("position", "int"), ("createTime", "date")];
            let known =
                if type_name == "gen_sheet" { [&SHEET_ATTRIBUTES[..], &others[..1]].concat() } else { others.into() };
            let (key, value_type) = known[random.usize(..known.len())];
            (vec!["attributes".into(), key.into()], any_value(random, value_type))
        }
    };
    let described = format!("{type_name} with {} = {value}", path.join("."));
    *path.iter().fold(entity, |inner, key: &String| &mut inner[key]) = value;
    described
}

pub fn case(seed: u64) -> Case {
    let (mut random, name) = (Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15)), format!("d.e{seed}@test"));
    let mut notification = valid(&mut random, &name);
    let main = ["/entities/entities/0", "/entity/entity", "/entities/0"]
        .into_iter()
        .find(|it| notification.pointer(it).is_some())
        .unwrap();
    let type_name = notification.pointer(main).unwrap()["typeName"].as_str().unwrap().into();
    let referred = "/entities/referredEntities/-2";
    let changed = if notification.pointer(referred).is_some() && random.u8(..5) == 0 { referred } else { main };
    let change = change(&mut random, notification.pointer_mut(changed).unwrap(), &name);
    Case { change: format!("{seed}: {} {change}", notification["type"]), notification, type_name, name }
}
