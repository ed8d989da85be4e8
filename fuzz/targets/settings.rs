//! The settings file, JAAS texts and Java's stores. They are included by path, to leave librdkafka out.
#![no_main]
#![allow(dead_code)]

#[path = "../../atlas-hook/src/login/jaas.rs"]
mod jaas;
#[path = "../../atlas-hook/src/login/java_store.rs"]
mod java_store;
#[path = "../../atlas-hook/src/config/keys.rs"]
mod keys;
#[path = "../../atlas-hook/src/config/properties.rs"]
mod properties;
#[path = "../../atlas-hook/src/config/setting.rs"]
mod setting;
#[path = "../../atlas-hook/src/config/trust.rs"]
mod trust;
#[path = "../../atlas-hook/src/config/values.rs"]
mod values;

pub struct Error;

impl Error {
    fn settings(_: String) -> Self {
        Self
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = atlas_model::internal::text::decode(bytes);
    let values = values::Values::new(Default::default(), properties::parse(&text, "file"));
    for (_, setting) in values.under("atlas.") {
        assert!(!setting.text().contains(properties::LITERAL_COMMA));
        assert!(setting.list().iter().all(|item| !item.is_empty()));
        let _ = (setting.boolean(), setting.number(0..=9), jaas::parse(&setting.last_text()));
    }
    let _ = jaas::parse(&text);
    let _ = java_store::JavaStore::read(bytes, "");
});
