use serde_json::{Value, json};

use super::*;

fn schema() -> Schema {
    let optional = |name: &str, type_name: &str| json!({"name": name, "typeName": type_name, "isOptional": true});
    let mandatory = |name: &str, type_name: &str| json!({"name": name, "typeName": type_name});
    let link = |name: &str, type_name: &str, relationship: &str, is_optional: bool| json!({"name": name, "typeName": type_name, "relationshipTypeName": relationship, "isOptional": is_optional});
    let entity = |name: &str, supertype: &str, attributes: Value, links: Value| json!({"name": name, "superTypes": [supertype], "attributeDefs": attributes, "relationshipAttributeDefs": links});
    let joins = |name: &str, first: &str, second: &str| json!({"name": name, "endDef1": {"type": first}, "endDef2": {"type": second}});
    let values = json!([
        optional("rows", "int"), optional("day", "date"), optional("tier", "tier"), optional("size", "size"),
        optional("counts", "map<string,array<long>>"),
        {"name": "pair", "typeName": "array<string>", "isOptional": true, "cardinality": "LIST", "valuesMaxCount": 2},
    ]);
    let defs = json!({
        "enumDefs": [{"name": "tier", "elementDefs": [{"value": "GOLD", "ordinal": 1}]}],
        "structDefs": [{"name": "size", "attributeDefs": [mandatory("width", "int")]}],
        "classificationDefs": [{"name": "PII"}],
        "entityDefs": [
            {"name": "Referenceable", "attributeDefs": [mandatory("qualifiedName", "string")]},
            entity("DataSet", "Referenceable", json!([]), json!([])),
            entity("hive_db", "Referenceable", json!([]), json!([])),
            entity("hdfs_path", "DataSet", json!([mandatory("path", "string")]), json!([])),
            entity("hive_table", "DataSet", values, json!([link("columns", "array<hive_column>", "columns", true)])),
            entity("hive_column", "DataSet", json!([]), json!([link("table", "hive_table", "columns", false)])),
            entity("job", "Referenceable", json!([]), json!([link("reads", "array<DataSet>", "reads", true)])),
            entity("secret_child", "secret", json!([]), json!([])),
        ],
        "relationshipDefs": [joins("columns", "hive_table", "hive_column"), joins("reads", "job", "DataSet")],
    });
    Schema::parse(defs.to_string().as_bytes()).unwrap()
}

fn entity(type_name: &str, mut attributes: Value) -> Value {
    attributes["qualifiedName"] = "x".into();
    json!({"typeName": type_name, "attributes": attributes})
}

fn named(type_name: &str) -> Value {
    json!({"typeName": type_name, "uniqueAttributes": {"qualifiedName": "y"}})
}

fn create(entity: Value, referred: Value) -> Value {
    json!({"type": "ENTITY_CREATE_V2", "entities": {"entities": [entity], "referredEntities": referred}})
}

fn check(notification: &Value) -> Result<Passed, String> {
    schema().check(&crate::json::Parsed::new(&notification.to_string())).map_err(|fault| fault.to_string())
}

#[test]
fn each_fault_names_its_field_and_what_is_wanted() {
    let table = |attributes| entity("hive_table", attributes);
    for (entity, expected) in [
        (entity("hive_tabel", json!({})), "typeName: hive_tabel is not a type; did you mean hive_table?"),
        (entity("PII", json!({})), "typeName: PII is not an entity type"),
        (entity("hdfs_path", json!({})), r#"attributes.path: is missing: the hdfs_path "x" must have path"#),
        (entity("hive_column", json!({})), "relationshipAttributes.table: is missing"),
        (table(json!({"rows": "1.5"})), "attributes.rows: rows of a hive_table takes a whole number from -2147483648"),
        (table(json!({"day": "2026-01-01"})), "attributes.day: day of a hive_table takes milliseconds"),
        (table(json!({"tier": 1})), "attributes.tier: tier of a hive_table takes one of GOLD, not 1"),
        (table(json!({"size": {}})), "attributes.size.width: is missing"),
        (table(json!({"counts": {"a": [1, true]}})), "attributes.counts.a[1]: "),
        (table(json!({"pair": [1, 2, 3]})), "attributes.pair: pair of a hive_table takes a list of at most 2"),
        (entity("job", json!({"reads": named("DataSet")})), "attributes.reads: reads of a job takes a list"),
        (
            json!({"typeName": "job", "guid": "-1", "attributes": {"reads": [{"guid": "-1"}]}}),
            "attributes.reads[0]: is a job, which is no DataSet",
        ),
        (
            json!({"typeName": "DataSet", "classifications": ["pii"]}),
            "classifications[0]: pii is not a classification; did you mean PII?",
        ),
    ] {
        let error = check(&create(entity, json!({}))).unwrap_err();
        assert!(error.starts_with(&format!("entities.entities[0].{expected}")), "{error}");
    }
}

#[test]
fn what_atlas_takes_or_may_take_passes() {
    let column = json!({"typeName": "hive_column", "guid": "-2", "attributes": {"qualifiedName": "c"}});
    let values = json!({"rows": 1.5, "day": "2026-13-01T00:00:00.0Zulu", "tier": "gold", "size": {"width": "+1"}});
    let change = json!({"typeName": "hdfs_path", "classifications": ["unknown"]});
    for notification in [
        create(entity("hive_table", values), json!({"-9": {"typeName": "nothing reaches it"}})),
        create(entity("hive_table", json!({"columns": [{"guid": "-2"}]})), json!({"-2": column})),
        create(entity("job", json!({"reads": [named("Referenceable"), named("secret_child")]})), json!({})),
        create(entity("secret_child", json!({"inherited": 1})), json!({})),
        json!({"type": "ENTITY_PARTIAL_UPDATE_V2", "entityId": named("hdfs_path"), "entity": {"entity": change}}),
        json!({"type": "ENTITY_CREATE", "entities": [{"typeName": "unknown"}]}),
    ] {
        assert_eq!(check(&notification), Ok(Passed::default()), "{notification}");
    }
}

#[test]
fn a_referred_entity_is_checked_once_it_is_reached() {
    let job = entity("job", json!({"reads": [{"guid": "-1"}]}));
    let error = check(&create(job, json!({"-1": entity("hdfs_path", json!({}))}))).unwrap_err();
    assert!(error.starts_with(r#"entities.referredEntities["-1"].attributes.path"#), "{error}");
}

#[test]
fn a_misspelt_attribute_passes_with_a_warning() {
    let passed = check(&create(entity("hive_table", json!({"row": 1})), json!({}))).unwrap();
    assert_eq!(passed.ignored_attributes, ["hive_table has no attribute row, so Atlas ignores it; did you mean rows?"]);
}

#[test]
fn a_hidden_type_passes_and_is_not_substituted() {
    let bucket = json!({"typeName": GCS_BUCKET, "attributes": {"qualifiedName": "gs://b@primary"}});
    let (mut schema, json) = (schema(), create(bucket, json!({})).to_string());
    assert!(schema.check(&crate::json::Parsed::new(&json)).unwrap().rewritten.unwrap().contains(r#""path":"gs://b/""#));
    schema.add_hidden(GCS_BUCKET);
    assert_eq!(schema.check(&crate::json::Parsed::new(&json)), Ok(Passed::default()));
}

#[test]
fn a_part_of_a_servers_types_is_refused() {
    let error = Schema::parse(br#"{"entityDefs": [{"name": "sheet", "superTypes": ["DataSet"]}]}"#).unwrap_err();
    assert!(error.to_string().contains("not all of a server's types"), "{error}");
}

#[test]
fn a_repeated_key_does_not_stand_in_for_a_missing_attribute() {
    let path = r#"{"typeName":"hdfs_path","attributes":{"qualifiedName":"x","qualifiedName":"x"}}"#;
    let event = format!(r#"{{"type":"ENTITY_CREATE_V2","entities":{{"entities":[{path}]}}}}"#);
    let fault = schema().check(&crate::json::Parsed::new(&event)).map(drop).unwrap_err();
    assert!(fault.to_string().contains("attributes.path: is missing"), "{fault}");
}
