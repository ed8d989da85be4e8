//! Running `confirm`, and reading its report.

use serde_json::Value;

use super::site::Site;

const KINDS: [&str; 5] = ["applied", "superseded", "missing", "waiting", "unknown"];

#[track_caller]
pub fn confirm(site: &Site, timeout: u32, code: i32) -> Value {
    site.run(&format!("confirm --json --timeout {timeout}")).exits(code).json()
}

pub fn counts(report: &Value) -> [u64; 5] {
    KINDS.map(|kind| report[kind].as_u64().unwrap())
}
