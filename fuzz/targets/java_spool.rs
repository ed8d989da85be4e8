//! The readers of a Java hook's index and of its spool files and logs.
#![no_main]

#[allow(dead_code, reason = "the rest reads folders")]
#[path = "../../atlas-hook/src/admin/import/java.rs"]
mod java;

use atlas_model::{Event, EventReader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = bytes.iter().filter(|byte| **byte == b'\n').count() + 1;
    assert!(java::read_index(bytes).all(|(number, _)| number <= lines));
    for read in EventReader::from_log(bytes, 1000) {
        assert!(read.as_ref().map_or_else(|bad| bad.line, |input| input.line) <= lines as u64);
        if let Ok(input) = read {
            Event::parse(input.event.json().as_bytes(), 1000).unwrap();
        }
    }
});
