//! The check against types, and the compactor. The first line has the types. Each merged message is an event.
#![no_main]

use atlas_model::Event;
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Compactor;
use atlas_model::internal::schema::Schema;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut lines = bytes.split(|byte| *byte == b'\n');
    let Some(Ok(schema)) = lines.next().map(Schema::parse) else { return };
    let mut compactor = Compactor::default().with_message_entities(3);
    for event in lines.filter_map(|line| Event::parse(line, 10_000).ok()) {
        let parsed = Parsed::new(event.json());
        if schema.check(&parsed).is_ok() {
            let _ = compactor.add(&parsed, &schema);
        }
    }
    for message in compactor.finish() {
        Event::parse(message.json.as_bytes(), usize::MAX).unwrap();
    }
});
