//! The reader of URLs. Whatever follows a URL's host, its password is not shown.
#![no_main]

use atlas_model::internal::secrets::{Location, without_secrets};

const PASSWORD: &str = "hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Location::parse(text).to_string();
    let _ = without_secrets(text);
    if text.contains(PASSWORD) {
        return;
    }
    for start in ["postgres://etl:", "jdbc:mysql://etl:", "jdbc:oracle:thin:etl/"] {
        let url = format!("{start}{PASSWORD}@db1:5432{text}");
        assert!(!Location::parse(&url).to_string().contains(PASSWORD), "{url}");
        assert!(!without_secrets(&url).contains(PASSWORD), "{url}");
    }
});
