use std::time::Duration;

use atlas_model::{Entity, Event, Notification};

use super::*;
use crate::ErrorKind;
use crate::settings::Settings;
use crate::transport::Destination;

/// Loads a folder of files, the first of which is the settings file.
fn load(files: &[(&str, &[u8])], variables: &[(&str, &str)]) -> Result<Values, Error> {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(dir.path().join(name), bytes).unwrap());
    let variables: Vec<_> = variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Config::from_file(dir.path().join(files[0].0)).with("atlas.given", "given").load_with(&variables)
}

fn text_of(file: &str) -> String {
    load(&[("main", file.as_bytes())], &[("HOST", "h")]).unwrap().named("atlas.key").unwrap().text()
}

fn settings(file: &str) -> Result<Settings, Error> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(FILE_NAME), format!("{file}\natlas.hook.spool.dir=/spool")).unwrap();
    Settings::load(&Config { file: Some(dir.path().into()), ..Config::empty() })
}

#[test]
fn values_are_read_as_atlas_reads_them() {
    for (file, wanted) in [
        ("atlas.key=a b", "a b"),
        ("  atlas.key : a=b  ", "a=b"),
        ("atlas.key   a", "a"),
        ("# atlas.key=no\n! atlas.key=no\natlas.key=a # data", "a # data"),
        ("atlas.key=a\\\n    b\\\n c", "abc"),
        ("atlas.key=a\\\\\nother=b", "a\\"),
        (r"atlas.key=\t\u00e9\uD83D\uDE00\=\,", "\té😀=,"),
        (r"atlas.key=tmp\.\d+\u12", r"tmp\.\d+\u12"),
        ("atlas.key=first\natlas.key=second", "first"),
        ("base=/b\natlas.key=${base}/${env:HOST}/${atlas.given}", "/b/h/given"),
        ("atlas.key=${unknown}/${unknown:-fallback}", "${unknown}/fallback"),
    ] {
        assert_eq!(text_of(file), wanted, "{file}");
    }
    assert!(text_of("atlas.key=${atlas.key}${atlas.key}").len() < 2000, "a circle ends");
}

#[test]
fn a_list_is_split_at_commas_but_not_inside_a_regex() {
    let values = load(
        &[(
            "main",
            br"atlas.key=a{1,3}, b\,c
        atlas.key=[,d],",
        )],
        &[],
    )
    .unwrap();
    assert_eq!(values.named("atlas.key").unwrap().list(), ["a{1,3}", "b,c", "[,d]"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "\u{FEFF}atlas.key=caf\\\r\n  é\r\n";
    for saved in [
        text.into(),
        text.replace("\r\n", "\r").into_bytes(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().skip(1).flat_map(u16::to_be_bytes).collect(),
        b"atlas.key=caf\xE9".into(),
    ] {
        assert_eq!(load(&[("main", &saved)], &[]).unwrap().named("atlas.key").unwrap().text(), "café");
    }
}

#[test]
fn includes_are_read_in_place() {
    let main = b"includeoptional=absent\ninclude=more\natlas.key=late";
    let values = load(&[("main", main), ("more", b"\natlas.key=early")], &[]).unwrap();
    let setting = values.named("atlas.key").unwrap();
    assert_eq!((setting.text(), setting.origin.ends_with("/more:2")), ("early".into(), true));
}

#[test]
fn a_bad_include_is_named() {
    for (file, cause) in [("include=absent", "absent"), ("include=main", "circle"), ("include=/dev/zero", "bytes")] {
        let error = load(&[("main", file.as_bytes())], &[]).err().unwrap().to_string();
        assert!(error.contains("main:1") && error.contains(cause), "{error}");
    }
}

#[test]
fn what_is_given_beats_the_environment_which_beats_the_file() {
    let file = b"atlas.given=file\natlas.in.both=file\natlas.alias=file";
    let variables = [("ATLAS_GIVEN", "variable"), ("ATLAS_IN_BOTH", "variable")];
    let values = load(&[("main", file)], &variables).unwrap();
    assert_eq!(["atlas.given", "atlas.in.both"].map(|key| values.named(key).unwrap().text()), ["given", "variable"]);
    assert_eq!(values.get(Key { alias: "atlas.in.both", ..Key::new("atlas.alias") }).unwrap().text(), "variable");
}

#[test]
fn a_bad_value_names_its_file_line_and_key() {
    for line in [
        "atlas.hook.spool.max.bytes=10GB",
        "atlas.hook.ship=perhaps",
        "atlas.hook.entity.ignore.pattern=a)|(b",
        "atlas.notification.hook.topic.name=a b",
        "atlas.hook.spool.file.prefix=../up",
        "atlas.kafka.security.protocol=SASL_TLS",
        "atlas.kafka.bootstrap.servers=host:port",
        "atlas.rdkafka.acks=0",
        "atlas.hook.rest.notification.enabled=true",
        "atlas.rdkafka.no.such.key=1",
        "atlas.hook.spool.group=no-such-group",
    ] {
        let error = settings(&format!("\n{line}\natlas.kafka.bootstrap.servers=k:1")).unwrap_err();
        let place = format!("{FILE_NAME}:2: {}", line.split('=').next().unwrap());
        assert!(error.kind() == ErrorKind::Settings && error.to_string().contains(&place), "{error}");
    }
    let without_spool = crate::Config::empty().with("atlas.hook.spool.enabled", false);
    assert!(Settings::load(&without_spool).unwrap_err().to_string().contains("go nowhere"));
}

#[test]
fn only_a_producers_harmless_keys_reach_the_kafka_client() {
    let file = "atlas.kafka.bootstrap.servers=PLAINTEXT://b:2, a:1
        atlas.kafka.zookeeper.connect=z:2181
        atlas.kafka.key.serializer=org.example.Serializer
        atlas.kafka.acks=0
        atlas.kafka.send.buffer.bytes=4096 # a comment
        atlas.rdkafka.sasl.password=hunter2
        atlas.hook.spool.filecache.filespool.destination.retry.ms=0x10";
    let settings = settings(file).unwrap();
    let Some(Destination::Kafka(kafka)) = &settings.destination else { panic!("{settings:?}") };
    let keys = &kafka.keys;
    assert_eq!([&keys["bootstrap.servers"], &keys["socket.send.buffer.bytes"]], ["a:1,b:2", "4096"]);
    assert!(["zookeeper.connect", "key.serializer", "acks"].iter().all(|key| !keys.contains_key(*key)));
    assert_eq!(settings.ship.max_backoff, Duration::from_millis(16));
    assert!(!format!("{settings:?} {:?}", Config::new().with("password", "hunter2")).contains("hunter2"));
}

#[test]
fn an_ignore_pattern_must_match_the_whole_name() {
    let settings = settings(r"atlas.hook.entity.ignore.pattern=tmp\..*, scratch").unwrap();
    let is_kept = |name: &str| {
        let notification = Notification::create([Entity::new("t").with_attribute("qualifiedName", name)]);
        settings.emit.without_ignored(Event::try_from(&notification).unwrap()).unwrap().is_some()
    };
    assert_eq!(["tmp.a@x", "scratch", "my_tmp.a@x", "scratch@x"].map(is_kept), [false, false, true, true]);
}

#[test]
fn no_doubt_about_the_protocol_ends_in_plain_text() {
    let protocol = |lines: &str| {
        let read = settings(&format!(
            "atlas.kafka.bootstrap.servers=k:1\n{}",
            lines.replace("P=", "atlas.kafka.security.protocol=")
        ));
        let Some(Destination::Kafka(kafka)) = read.ok()?.destination else { panic!("{lines}") };
        Some(kafka.keys["security.protocol"].clone())
    };
    assert_eq!(
        ["P=SSL\nP=", "P=ssl\nP=SSL", "P=PLAINTEXTSASL"].map(|it| protocol(it).unwrap()),
        ["ssl", "ssl", "sasl_plaintext"]
    );
    assert_eq!(
        ["P=", "P=TLS", "P=-1", "P=SSL\nP=PLAINTEXT", "atlas.kafka.security.protocal=SSL"].map(protocol),
        [const { None }; 5]
    );
}

#[test]
fn a_variable_is_never_syntax_and_a_stray_backslash_swallows_no_setting() {
    let (dir, secret) = (tempfile::tempdir().unwrap(), r#"a"b\'${x:-y}"#);
    let file =
        "atlas.kafka.sasl.jaas.config=M required password=\"${env:P}\";\natlas.a=dir\\\natlas.b.password=${env:P}";
    std::fs::write(dir.path().join(FILE_NAME), file).unwrap();
    let values = Config::from_file(dir.path()).load_with(&[("P".into(), secret.into())]).unwrap();
    assert_eq!(crate::login::LoginModule::read(&values).unwrap().option("password"), Some(secret));
    assert_eq!(["atlas.a", "atlas.b.password"].map(|key| values.named(key).unwrap().text()), ["dir", secret]);
}
