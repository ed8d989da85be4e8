//! Settings files as users have them. Nothing here makes a connection.

use serde_json::Value;

use crate::support::samples::fault_sample;
use crate::support::site::Site;
use crate::support::{assert_contains, shared};

fn explain(name: &str) -> (Value, String) {
    let site = Site::new();
    site.write("sample", std::fs::read(shared(&format!("samples/config/{name}.properties"))).unwrap());
    let output = site.run("--config sample doctor --offline --json").exits(0);
    (output.json(), output.stderr)
}

#[test]
#[ignore = "needs ../shared"]
fn each_sample_gives_its_stated_result() {
    assert_eq!(std::fs::read_dir(shared("samples/config")).unwrap().count(), 6);
    let whole = explain("whole-server-file").0["kafka"].to_string();
    assert!(
        whole.contains("sqoop-atlas")
            && !["zookeeper", "commit", "reporters", "session"].iter().any(|it| whole.contains(it))
    );

    assert_contains(explain("inline-comments").1, &["atlas.cluster.name: what follows the # is part of the name"]);

    let (report, warnings) = explain("interpolated-spool-dir");
    assert!(report["spool_dir"].as_str().is_some_and(|dir| dir.ends_with("/spool") && !dir.contains('$')));
    assert_contains(warnings, &["no destination is set"]);

    let kafka = explain("kerberos").0["kafka"].take();
    assert_eq!(
        [&kafka["sasl.mechanism"], &kafka["sasl.kerberos.keytab"]],
        ["GSSAPI", "/etc/security/keytabs/hive.service.keytab"]
    );
    assert!(
        kafka["sasl.kerberos.principal"].as_str().is_some_and(|it| it.starts_with("hive/") && !it.contains("_HOST"))
    );

    let report = explain("event-hubs").0;
    assert_eq!(
        ["security.protocol", "sasl.mechanism", "sasl.username", "sasl.password"].map(|key| &report["kafka"][key]),
        ["sasl_ssl", "PLAIN", "$ConnectionString", "***"]
    );
    assert!(!report.to_string().contains("SharedAccessKey"));
    let config = atlas_hook::Config::from_file(shared("samples/config/event-hubs.properties"));
    assert_eq!(
        config.kafka_client_config().unwrap().get("sasl.password").unwrap(),
        "Endpoint=sb://atlas-hub.example.com/;SharedAccessKeyName=example;SharedAccessKey=ZXhhbXBsZQ=="
    );

    // Its store is not here. The tests of logins read one with an empty password.
    let (report, warnings) = explain("jks-sasl-plain");
    assert_eq!([&report["kafka"]["sasl.username"], &report["kafka"]["sasl.password"]], ["example-user", "***"]);
    assert_contains(warnings, &["cannot read /opt/atlas/conf/kafka.truststore.jks"]);
}

#[test]
#[ignore = "needs ../shared"]
fn a_fault_in_a_file_of_types_is_named_by_its_line() {
    let site = Site::new().with("atlas.rest.address", "http://127.0.0.1:1");
    assert_contains(
        site.run(&format!("types apply {}", fault_sample("types-syntax.json"))).exits(2).stderr,
        &["line 6"],
    );
}

#[test]
#[ignore = "needs ../shared"]
fn a_repeated_key_is_taken_from_its_last_line() {
    let site = Site::new().with("atlas.rest.address", "http://127.0.0.1:1");
    let report =
        site.run(&format!("--config {} doctor --offline --json", fault_sample("repeated-key.properties"))).json();
    let namespace = &report["settings"]["atlas.metadata.namespace"];
    assert!(namespace["value"] == "two" && namespace["from"].as_str().unwrap().ends_with(":2"), "{namespace}");
}
