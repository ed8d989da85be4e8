//! Atlas's wire vectors, and the redelivery of what real hooks sent.

use atlas_model::envelope::Decoder;
use serde_json::{Value, json};

use crate::support::java::decode_with_atlas;
use crate::support::kills::{at_random, catalog_of, records_through_kills};
use crate::support::site::Site;
use crate::support::{files, histories, shared};

/// Each vector's name, records, and what Atlas made of them.
fn vectors() -> Vec<(String, String, Vec<Value>)> {
    let vectors = files(&shared("atlas/wire"), ".records.jsonl").into_iter().map(|path| {
        let path = path.to_str().unwrap().to_owned();
        let decoded = std::fs::read(path.replace(".records.jsonl", ".decoded.json")).unwrap();
        (path.clone(), std::fs::read_to_string(path).unwrap(), serde_json::from_slice(&decoded).unwrap())
    });
    let vectors: Vec<_> = vectors.collect();
    assert!(vectors.len() >= 22);
    vectors
}

/// Atlas respells fractions, and fills in defaults or leaves nulls out as it writes an object back.
fn differences(ours: &Value, theirs: &Value, path: &str) -> Vec<String> {
    let is_default = |value: &Value| match value {
        Value::Object(fields) => fields.values().all(Value::is_null),
        _ => [json!(null), json!(false), json!(0), json!([])].contains(value),
    };
    match (ours, theirs) {
        (Value::Object(a), Value::Object(b)) => {
            let keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
            let differing = keys.flat_map(|key| match (a.get(key), b.get(key)) {
                (Some(only), None) | (None, Some(only)) if is_default(only) => Vec::new(),
                _ => differences(&ours[key], &theirs[key], &format!("{path}.{key}")),
            });
            differing.collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).flat_map(|(a, b)| differences(a, b, &format!("{path}[]"))).collect()
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => Vec::new(),
        _ if ours == theirs || (ours.is_null() && theirs.is_object() && is_default(theirs)) => Vec::new(),
        _ => vec![format!("{path}: {ours} is not {theirs}")],
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_wire_vector_decodes_as_atlas_decodes_it() {
    for (name, records, theirs) in vectors() {
        let mut decoder = Decoder::new(128 << 20);
        let ours = records.split_terminator('\n').zip(1..).filter_map(|(record, line)| {
            let message = decoder.push(record.as_bytes()).unwrap()?;
            Some(json!({
                "record": line,
                "msgCreationTime": message.stamp.created_ms,
                "spooled": message.stamp.spooled,
                "source": message.stamp.source,
                "notification": serde_json::from_str::<Value>(&message.json).unwrap(),
            }))
        });
        let theirs = theirs.into_iter().map(|mut found| {
            found.as_object_mut().unwrap().remove("class");
            found
        });
        assert_eq!(differences(&ours.collect(), &theirs.collect(), ""), [""; 0], "{name}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_hook_vector_means_the_same_to_atlas_after_the_spool() {
    let (site, mut theirs) = (Site::new(), Vec::new());
    for (name, records, decoded) in vectors() {
        let is_for_hooks = !name.contains("entities_v2");
        site.write("records", records);
        site.run("emit records").exits(if is_for_hooks { 0 } else { 2 });
        theirs.extend(decoded.into_iter().filter(|_| is_for_hooks).map(|found| found["notification"].clone()));
    }
    let decoded = decode_with_atlas(site.dir(), site.run("spool cat").exits(0).stdout.split_terminator('\n'));
    let ours = decoded.iter().map(|found| found["notification"].clone()).collect();
    assert_eq!(differences(&ours, &theirs.into(), ""), [""; 0]);
}

#[test]
#[ignore = "needs ../shared"]
fn kills_leave_the_catalog_of_the_stock_hooks_recordings_as_it_is_without_them() {
    for name in ["stock-hooks/hive3-bridge-2.4.0", "stock-hooks/hive3-metastore-2.4.0", "openlineage/spark-shop"] {
        let events = std::fs::read_to_string(shared(&format!("samples/{name}.jsonl"))).unwrap();
        let [once, killed] = [0.0, 0.4].map(|chance| records_through_kills(events.lines(), at_random(chance)));
        assert!(killed.len() > once.len(), "{name}");
        assert_eq!(histories::differences(&catalog_of(&killed), &catalog_of(&once)), [].into(), "{name}");
    }
}
