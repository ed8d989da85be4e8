//! Users' files of events, and small inputs that used to go wrong.

use serde_json::Value;

use crate::support::java::decode_with_atlas;
use crate::support::samples::fault_sample;
use crate::support::site::Site;
use crate::support::{assert_contains, shared};

#[test]
#[ignore = "needs ../shared"]
fn what_atlas_would_discard_whatever_its_types_is_refused_with_the_faults_place() {
    let site = Site::new();
    for (name, fault) in [
        ("unreadable-field", "line 2: createTime: "),
        ("same-guid", "line 1: entities[1].guid: "),
        ("bad-reference", "line 3: attributes.inputs[0]: "),
        ("not-an-entity", "it has no `attributes`"),
        ("bad-label", "line 1: labels[0]: "),
    ] {
        assert_contains(site.run(&format!("emit {}.jsonl", fault_sample(name))).exits(2).stderr, &[fault]);
    }
    site.run(&format!("emit {}", fault_sample("tag-names.jsonl"))).exits(0);
    assert_eq!(site.status()["accepted"], 1);
}

#[test]
#[ignore = "needs ../shared"]
fn users_event_files_give_their_stated_results() {
    let emit = |name: &str| {
        let (site, path) = (Site::new(), shared(&format!("samples/events/{name}.json")));
        site.run(&format!("emit {}", path.display())).exits(0);
        let given: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let printed = site.run("spool cat").stdout;
        (given, decode_with_atlas(site.dir(), printed.split_terminator('\n')))
    };
    let entities = |found: &Value| found["notification"]["entities"]["entities"].as_array().unwrap().len();

    let (given, found) = emit("topic-dump-create-table");
    assert_eq!((found.len(), &found[0]["msgCreationTime"]), (1, &given["msgCreationTime"]));
    assert_eq!(found[0]["notification"]["user"], given["message"]["user"]);
    for name in ["purview-create", "rest-body-s3-bucket"] {
        let found = emit(name).1;
        assert_eq!((found.len(), entities(&found[0])), (1, 1), "{name}");
        assert_eq!(found[0]["notification"]["type"], "ENTITY_CREATE_V2");
    }
    let (given, found) = emit("bare-delete");
    assert_eq!((found.len(), &found[0]["notification"]["entities"]), (1, &given["entities"]));
    let (given, found) = emit("array-table-rename");
    let types = given.as_array().unwrap().iter().map(|event| &event.get("message").unwrap_or(event)["type"]);
    assert!(found.iter().map(|found| &found["notification"]["type"]).eq(types));
}
