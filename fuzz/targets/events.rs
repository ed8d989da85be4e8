//! The reader of users' files. What it accepts is one line of JSON, and is accepted again unchanged.
#![no_main]

use atlas_model::internal::event::Subject;
use atlas_model::internal::json::Parsed;
use atlas_model::internal::plan::Footprint;
use atlas_model::{Event, EventReader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for event in EventReader::new(bytes, 10_000).flatten().map(|input| input.event) {
        assert!(!event.json().contains('\n'));
        serde_json::from_str::<serde::de::IgnoredAny>(event.json()).unwrap();
        assert_eq!(Event::parse(event.json().as_bytes(), 10_000).unwrap().json(), event.json());
        Footprint::of(&Parsed::new(event.json()));
        Subject::of(event.json().as_bytes());
        if let Some(thinned) = event.without(|name| name.len() % 2 == 0).unwrap() {
            Event::parse(thinned.json().as_bytes(), usize::MAX).unwrap();
        }
    }
});
