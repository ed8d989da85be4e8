//! The OpenLineage mapper, with its SQL and its memory. What it makes of events that it takes, `emit` takes too.
#![no_main]

use std::collections::BTreeMap;

use atlas_model::Event;
use atlas_model::build::Context;
use atlas_model::internal::event::Submission;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut memory, context) = (BTreeMap::new(), Context::new("primary", "etl", "host", 0));
    for line in bytes.split(|byte| *byte == b'\n') {
        let Ok(Submission::OpenLineage(event)) = Submission::parse_openlineage(line) else { continue };
        for notification in event.map(&mut memory, &Default::default(), &context).unwrap().notifications {
            Event::try_from(&notification).unwrap();
        }
    }
});
