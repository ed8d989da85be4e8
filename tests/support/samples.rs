//! Reading the reference data in `../shared`.

use serde_json::Value;

use super::shared;

/// Without Atlas's commands for types, which `emit` refuses.
pub fn stock_events(file: &std::path::Path) -> String {
    let text = std::fs::read_to_string(file).unwrap();
    text.split_inclusive('\n').filter(|line| !line.contains(r#""type":"TYPE_"#)).collect()
}

pub fn rest_recording(name: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(shared(&format!("atlas/rest/{name}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The path of a small input that used to go wrong.
pub fn fault_sample(name: &str) -> String {
    shared("samples/faults").join(name).display().to_string()
}
