//! The catalog commands, against a scripted server. They are also run on a real Atlas.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::http::{Answer, Server};
use crate::support::site::Site;
use crate::support::{Running, assert_contains};

const HOSTILE: &str = "x\"]\u{1b}[2J\u{9b}\n<b>\\";

fn header(guid: &str, name: &str) -> Value {
    json!({ "guid": guid, "typeName": "t", "status": "ACTIVE", "attributes": { "qualifiedName": name } })
}

fn catalog() -> (Server, Site) {
    let server = Server::new(|request| {
        let update = |comment: &str| json!({ "action": "ENTITY_UPDATE", "user": HOSTILE, "timestamp": 0, "details": format!("Updated: {}", json!({ "attributes": { "name": "same", "comment": comment } })) });
        let edge = |from: &str, to: &str| json!({ "fromEntityId": from, "toEntityId": to });
        let reply = match request.line() {
            line if line.contains("/audit") => json!([update("new"), update("old")]),
            line if line.contains("lineage") => json!({
                "guidEntityMap": { "g": header("g", "base"), "p": header("p", "job"), "s": header("s", HOSTILE) },
                "relations": [edge("s", "p"), edge("p", "g"), edge("g", "p")],
            }),
            line if line.contains("search") => json!({ "entities": [header("g", HOSTILE)], "nextMarker": "-1" }),
            line if line.contains("purge") => json!({
                "mutatedEntities": { "PURGE": [header("a", "a")] },
                "failedEntities": [{ "guid": "b", "errorCode": "ATLAS-400-00-108", "errorMessage": HOSTILE }],
            }),
            line if line.contains("entity/bulk?") => json!({ "entities": [] }),
            line if line.contains("headers") => json!([{ "name": HOSTILE }]),
            _ => json!({ "entity": header("g", HOSTILE) }),
        };
        Answer::json(200, reply)
    });
    let site = Site::new().with("atlas.rest.address", &server.url);
    (server, site)
}

#[test]
fn catalog_text_never_reaches_the_terminal_raw() {
    let (_server, site) = catalog();
    for command in ["entity get t n", "search --type t", "lineage g", "audit g", "types show", "purge a b --yes"] {
        let [table, json] = ["", "--json"].map(|option| site.run(&format!("{command} {option}")));
        assert_contains(&table.stdout, &[r"\u{1b}[2J\u{9b}\n"]);
        assert_contains(json.json().to_string(), &[&json!(HOSTILE).to_string()]);
        assert!(!(table.stdout + &json.stdout).contains(['\u{1b}', '\u{9b}']), "{command}");
    }
    assert_contains(site.run("search --type t -D atlas.rest.address=").exits(2).stderr, &["atlas.rest.address"]);
}

#[test]
fn lineage_with_a_circle_is_drawn_with_its_names_as_text() {
    let (_server, site) = catalog();
    let draw = |format: &str| site.run(&format!("lineage g --format {format}")).exits(0).stdout;
    let tree = draw("tree");
    let starts: Vec<_> = tree.lines().map(|line| line.split(['(', '"']).next().unwrap()).collect();
    assert_eq!(starts, ["base ", "<- job ", "   <- base ", "   <- x", "-> job ", "   -> base "]);
    assert_contains(draw("mermaid"), &["flowchart LR", r#"n2["x#34;#93;"#, "#60;b#62;#92; (t)\"]", "n2 --> n1"]);
    assert_contains(draw("dot"), &[r#"n2 [label="x\"]"#, r#"<b>\\ (t)"];"#, "n2 -> n1;"]);
}

#[test]
fn audit_shows_only_what_changed() {
    let (_server, site) = catalog();
    let shown = site.run("audit g --limit 1").exits(0).stdout;
    assert!(shown.contains("comment: old -> new") && !shown.contains("same"), "{shown}");
}

#[test]
fn purge_sends_nothing_without_a_yes_at_a_terminal() {
    let (server, site) = catalog();
    site.pipe("purge a b", "y\n").exits(2);
    for (answer, code, requests) in [("\n", 1, 0), ("y\n", 1, 1)] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let (mut keyboard, mut command) = (std::fs::File::from(terminal.master), site.command("purge a b"));
        let mut purge = Running(
            command
                .stdin(terminal.slave)
                .stdout(std::process::Stdio::null())
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        );
        keyboard.write_all(answer.as_bytes()).unwrap();
        assert_eq!((purge.exit_code(), server.take_requests().len()), (Some(code), requests));
    }
}

#[test]
fn purge_takes_only_plain_guids_from_a_file() {
    let (server, site) = catalog();
    let [a, b, c] = [1, 2, 3].map(|number| format!("0000000{number}-0000-4000-8000-00000000000a"));
    let text = format!("\u{FEFF}{a}\r\n\r\n# {b} legal hold, keep\r\n{c} # and not {b}\r\n");
    site.write("guids", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    site.write("list", json!([a, c]).to_string());
    for file in ["guids", "list"] {
        site.run(&format!("purge --file {file} --yes")).exits(1);
        assert_eq!(server.take_requests()[0].json(), json!([a, c]));
    }
    for (text, line) in [
        (format!("{a}\nkeep {b}\n"), "line 2"),
        (format!("{a} {b}"), "line 1"),
        (json!({ "guid": a }).to_string(), "line 1"),
        (serde_json::to_string_pretty(&json!([a, { "guid": b }])).unwrap(), "line 3"),
    ] {
        assert_contains(site.pipe("purge --file - --yes", text).exits(2).stderr, &[line, "nothing was purged"]);
    }
    assert_eq!(server.take_lines(), [""; 0]);
}

#[test]
fn a_file_of_types_that_atlas_would_ignore_is_refused() {
    let (server, site) = catalog();
    for (text, cause) in
        [(r#"{"entitydefs":[{"name":"a"}]}"#, "entitydefs"), (r#"{"name":"a"}"#, "entityDefs"), ("{", "JSON")]
    {
        site.write("types.json", text);
        assert_contains(site.run("types apply types.json").exits(2).stderr, &["types.json", cause]);
    }
    assert_eq!(server.take_requests().len(), 0);
}
