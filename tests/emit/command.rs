//! `emit` and `demo`, as a user runs them.

use std::io::{BufRead, BufReader, Write};

use atlas_model::envelope::{Encoder, Stamp};
use serde_json::json;

use crate::support::events::{event, lines, noise, with_comment};
use crate::support::site::{Output, Site};
use crate::support::{assert_contains, files, free_port, wait_until};

const MISSPELLED: &str = r#"{"type":"ENTITY_DELETE_V2","entities":[{"typeName":"hive_table","uniqueAttributes":{"qualifiedname":"a.b@c"}}]}"#;

#[test]
fn a_file_gives_the_same_events_however_it_was_saved() {
    let plain = lines("é", 0..3);
    let values: Vec<serde_json::Value> = plain.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let windows = format!("\u{FEFF}\r\n{}\r\n", plain.replace('\n', "\r\n\r\n"));
    for saved in [
        plain.clone().into_bytes(),
        serde_json::to_vec_pretty(&values).unwrap(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        plain.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ] {
        let site = Site::new();
        site.write("events", &saved);
        site.run("emit events").exits(0);
        site.pipe("emit /dev/stdin", &saved).exits(0);
        site.pipe("emit", &saved).exits(0);
        let stored = site.run("spool cat").exits(0).json_lines();
        assert!(stored.iter().map(|envelope| &envelope["message"]).eq(values.iter().cycle().take(9)), "{stored:?}");
    }
}

#[test]
fn a_file_with_a_bad_event_is_refused_whole_with_the_faults_place() {
    let site = Site::new();
    site.write("good.jsonl", lines("a", 0..2));
    site.write("bad.jsonl", format!("{}{MISSPELLED}\n{}", lines("a", 2..4), lines("a", 4..5)));
    let refused = site.run("emit good.jsonl bad.jsonl").exits(2);
    assert_contains(&refused.stderr, &["bad.jsonl: line 3: entities[0].uniqueAttributes", "qualifiedName"]);
    assert_contains(site.run("emit good.jsonl missing.jsonl").exits(2).stderr, &["missing.jsonl"]);
    assert_contains(site.run("emit .").exits(2).stderr, &["directory"]);
    assert_eq!(site.status()["pending"], 0);
}

#[test]
fn on_standard_input_only_the_bad_lines_become_dead_letters() {
    let site = Site::new();
    let input =
        [event("a", 0).as_bytes(), b"\n{\"typeName\":\"\xFF\"}\n{\"cut\":\n", event("a", 1).as_bytes()].concat();
    let run = site.pipe("emit --receipts", input).exits(2);
    assert_contains(&run.stderr, &["line 2", "UTF-8", "line 3"]);
    assert_eq!(run.json_lines().iter().map(|receipt| &receipt["line"]).collect::<Vec<_>>(), [1, 4]);
    assert_eq!(site.cat(""), [0, 1]);
    let dead = site.run("spool cat --dead").exits(0).json_lines();
    assert_eq!((dead.len(), &dead[1]["text"]), (2, &json!("{\"cut\":")));
    assert_contains(dead[1]["reason"].as_str().unwrap(), &["line 3"]);
}

#[test]
fn a_delete_with_a_slip_in_its_type_never_becomes_a_create() {
    let site = Site::new();
    let delete = MISSPELLED.replace("qualifiedname", "qualifiedName");
    for head in [r#""Type":"ENTITY_DELETE_V2","#, r#""type":null,"#, ""] {
        site.pipe("emit", delete.replace(r#""type":"ENTITY_DELETE_V2","#, head)).exits(2);
    }
    assert_eq!(site.status()["pending"], 0);
}

#[test]
fn a_dead_letter_has_all_of_what_was_read() {
    let site = Site::new();
    let parts =
        Encoder::new(2048, false)
            .encode(with_comment("a", 0, &noise(3000)).as_bytes(), &Stamp::default(), || "m".into());
    let parts: Vec<_> = parts.unwrap().take(2).map(|part| String::from_utf8(part).unwrap()).collect();
    site.pipe("emit", format!("[INFO] starting\n{MISSPELLED}\n{}\n", parts.join("\n"))).exits(2);
    let texts = |filter: &str| {
        site.run(&format!("spool cat --dead {filter}")).json_lines().into_iter().map(|it| it["text"].clone())
    };
    assert_eq!(texts("").collect::<Vec<_>>(), ["[INFO] starting", MISSPELLED, &parts.join("\n")]);
    assert_eq!(texts("--type ENTITY_DELETE_V2").collect::<Vec<_>>(), [MISSPELLED]);
}

#[test]
fn events_that_are_dropped_or_deleted_while_it_waits_are_not_called_delivered() {
    for is_deleted in [false, true] {
        let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
        site.write("events", lines("a", 0..3));
        let mut emitter = site.spawn("emit events --wait 120");
        site.wait_until_stuck_on("does not answer");
        // Until they are synced, a writer would save them from a deleted file.
        let segment = files(&site.queue_dir(), ".seg").remove(0);
        wait_until("the sync", || std::fs::read(&segment).unwrap()[24] == 3);
        match is_deleted {
            true => std::fs::rename(site.path("spool"), site.path("gone"))
                .and_then(|()| std::fs::remove_dir_all(site.path("gone")))
                .unwrap(),
            false => drop(site.run("spool drop --all").exits(0)),
        }
        assert_eq!(emitter.exit_code(), Some(1));
        assert_contains(site.read("log"), &["0 delivered, 3 undeliverable"]);
    }
}

#[test]
fn input_past_a_limit_is_refused_without_being_read_to_its_end() {
    let site = Site::new().with("atlas.hook.max.event.bytes", 100_000);
    assert_contains(site.run("emit /dev/zero").exits(2).stderr, &["100000 bytes"]);
    site.write("deep", "{\"a\":".repeat(100_000));
    assert_contains(site.run("emit deep").exits(2).stderr, &["128 deep"]);
    site.pipe("emit", format!("{}\n{}", with_comment("a", 0, &noise(500_000)), event("a", 1))).exits(2);
    assert_eq!(site.cat(""), [1]);
}

#[test]
fn a_receipt_comes_as_soon_as_its_event_is_safe_from_a_kill() {
    let site = Site::new();
    let mut emitter = site.spawn("emit --receipts");
    let mut receipts = BufReader::new(emitter.0.stdout.take().unwrap()).lines();
    for number in 0..3 {
        writeln!(emitter.0.stdin.as_ref().unwrap(), "{}", event("a", number)).unwrap();
        receipts.next().unwrap().unwrap();
    }
    drop(emitter);
    assert_eq!(site.cat(""), [0, 1, 2]);
}

#[test]
fn the_exit_code_says_whether_events_wait_only_when_asked() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    let run = site.pipe("emit", event("a", 0)).exits(0);
    assert_contains(&run.stderr, &["1 event waiting", "daemon --drain"]);
    assert_eq!(run.stderr.matches("warning").count(), 1, "one outage is reported once:\n{}", run.stderr);
    site.pipe("emit --wait 0.2", event("a", 1)).exits(75);
    site.pipe("emit --wait 0.2 -D atlas.hook.ship=false", event("a", 2)).exits(75);
    site.run("daemon --drain --timeout 0.2").exits(75);
    let lost = site.pipe("emit --wait 0.2 -D atlas.hook.spool.enabled=false", event("a", 3)).exits(1);
    assert_contains(&lost.stderr, &["in memory", "lost"]);
    assert_eq!(site.cat(""), [0, 1, 2]);
}

#[test]
fn without_a_destination_it_says_once_how_to_deliver_what_waits() {
    let site = Site::new();
    let run = site.pipe("emit", lines("a", 0..5)).exits(0);
    assert_eq!(run.stderr.matches("daemon --drain").count(), 1, "{}", run.stderr);
    assert_contains(&run.stderr, &[site.path("spool").to_str().unwrap()]);
    assert_contains(site.run("daemon").exits(2).stderr, &["atlas.kafka.bootstrap.servers"]);
}

#[test]
fn users_text_never_reaches_the_terminal_as_control_characters() {
    let site = Site::new();
    let input = format!("{}\n{{\"type\":\"\\u001b[2J\u{9b}\"}}\n", with_comment("a", 0, "\u{1b}[2J\u{9b}2J"));
    let mut shown = site.pipe("emit", input).exits(2).stderr;
    std::fs::write(site.queue_dir().join("\u{1b}[2J"), "").unwrap();
    for command in ["spool cat", "spool cat --dead", "spool status", "spool status --json"] {
        shown += &site.run(command).exits(0).stdout;
    }
    assert!(!shown.contains(['\u{1b}', '\u{9b}']), "{shown:?}");
    let comment = &site.run("spool cat").json()["message"]["entities"]["entities"][0]["attributes"]["comment"];
    assert_eq!(comment, "\u{1b}[2J\u{9b}2J");
}

/// The last four lines of the demo, in reverse, without spaces.
fn totals(run: Output) -> String {
    run.stdout.lines().rev().take(4).flat_map(str::split_whitespace).collect()
}

#[test]
fn the_demo_counts_what_it_reads_back() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    let own = site.run("demo").exits(0);
    assert_contains(&own.stdout, &["150 in the spool", "sales.revenue@primary (hive_table)", "<- load_orders@primary"]);
    assert_eq!(totals(own), "outoforder:0lost:0delivered:300accepted:300");
    assert!(files(&site.queue_dir(), "").is_empty());
}

#[test]
fn the_demo_delivers_a_large_file_of_the_users() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    // More than the embedded broker keeps, with an event that is split.
    let comment = noise(20_000);
    let large = (0..600).map(|number| with_comment("a", number, &comment) + "\n");
    site.write("large", large.collect::<String>() + &with_comment("a", 600, &noise(1_500_000)) + &event("a", 0));
    assert_eq!(totals(site.run("demo large").exits(0)), "outoforder:0lost:0delivered:602accepted:602");
    assert!(files(&site.queue_dir(), "").is_empty());
}

#[test]
fn the_demo_refuses_a_bad_file() {
    let site = Site::sending_to(&format!("127.0.0.1:{}", free_port()));
    site.write("bad", MISSPELLED);
    site.run("demo bad").exits(2);
    assert!(files(&site.queue_dir(), "").is_empty());
}

#[test]
fn any_serializable_value_is_emitted_as_its_json() {
    #[derive(serde::Serialize)]
    struct Database {
        builder: &'static str,
        name: &'static str,
    }
    let site = Site::new();
    let hook = site.hook();
    hook.emit(atlas_hook::Json(&Database { builder: "hive_database", name: "first" })).unwrap();
    hook.emit(serde_json::json!({ "builder": "hive_database", "name": "second" })).unwrap();
    let keyed_by_lists = std::collections::BTreeMap::from([([1], 2)]);
    assert_contains(hook.emit(atlas_hook::Json(keyed_by_lists)).unwrap_err().to_string(), &["no JSON form"]);
    assert_contains(site.run("spool cat").stdout, &["first@primary", "second@primary"]);
    assert_eq!((hook.stats().accepted, hook.stats().refused), (2, 1));
}

#[test]
fn every_event_of_a_refused_batch_is_counted() {
    let site = Site::new();
    let hook = site.hook();
    let good = br#"{"builder": "hive_database", "name": "sales"}"#.as_slice();
    hook.emit_all([b"not JSON".as_slice(), good, good]).unwrap_err();
    assert_eq!((hook.stats().accepted, hook.stats().refused), (0, 3));
}
