//! Small inputs that used to go wrong, each with its right result.

use super::shared;
use crate::support::assert_contains;
use crate::support::site::Site;

fn sample(name: &str) -> String {
    shared("samples/faults").join(name).display().to_string()
}

#[test]
#[ignore = "needs ../shared"]
fn what_atlas_would_discard_whatever_its_types_is_refused_by_line_and_field() {
    let site = Site::new();
    for (name, fault) in [
        ("unreadable-field", "line 2: createTime: "),
        ("same-guid", "line 1: entities[1].guid: "),
        ("bad-reference", "line 3: attributes.inputs[0]: "),
        ("not-an-entity", "it has no `attributes`"),
        ("bad-label", "line 1: labels[0]: "),
    ] {
        assert_contains(site.run(&format!("emit {}.jsonl", sample(name))).exits(2).stderr, &[fault]);
    }
    site.run(&format!("emit {}", sample("tag-names.jsonl"))).exits(0);
    assert_eq!(site.status()["accepted"], 1);
}

#[test]
#[ignore = "needs ../shared"]
fn types_and_settings_are_named_by_their_line() {
    let site = Site::new().with("atlas.rest.address", "http://127.0.0.1:1");
    assert_contains(site.run(&format!("types apply {}", sample("types-syntax.json"))).exits(2).stderr, &["line 6"]);
    let report = site.run(&format!("--config {} doctor --offline --json", sample("repeated-key.properties"))).json();
    let namespace = &report["settings"]["atlas.metadata.namespace"];
    assert!(namespace["value"] == "two" && namespace["from"].as_str().unwrap().ends_with(":2"), "{namespace}");
}
