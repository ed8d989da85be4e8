//! C, Java and Python, as their users get them. Each has its own tests too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use atlas_model::ObjectId;
use atlas_server::Server;
use regex::Regex;

use crate::support::builders::{MADE, every_builder};
use crate::support::java::stdout_of;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::languages::{compile_c, packages, program};
use crate::support::reference::{apply, find};
use crate::support::site::{Output, Site};
use crate::support::{PATIENCE, Running, events, repository};

pub const HOSTS: [&str; 3] = ["tests/hosts/host.c", "tests/hosts/Host.java", "tests/hosts/host.py"];

#[test]
fn in_each_language_what_was_emitted_with_kafka_down_arrives_in_order_after_a_kill() {
    let mut kafka = Kafka::with_topic();
    kafka.kill();
    let site = Site::sending_to(&kafka.address);
    for (host, series) in HOSTS.into_iter().zip(["c", "java", "python"]) {
        let mut process = Running(program(&site, host).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        process.0.stdin.as_mut().unwrap().write_all(events::lines(series, 0..2000).as_bytes()).unwrap();
        let receipts = BufReader::new(process.0.stdout.take().unwrap()).lines().take(2000);
        assert_eq!(receipts.filter(|line| line.as_ref().unwrap() == "accepted").count(), 2000, "{host}");
    }
    kafka.start();
    site.drain();
    let topic = kafka.read(TOPIC);
    ["c", "java", "python"].iter().for_each(|series| topic.assert_arrived(series, 0..2000));
}

#[test]
fn the_builders_make_the_same_in_each_language_and_the_server_applies_it() {
    let (times, rust) = (Regex::new(r"\b1[7-9]\d{11}\b").unwrap(), Site::new());
    let spooled = |site: &Site| times.replace_all(&site.run("spool cat").exits(0).stdout, "0").into_owned();
    rust.hook().emit_all(every_builder()).unwrap();
    for host in &HOSTS[1..] {
        let site = Site::new();
        Output::of(program(&site, host).arg("builders"), b"").exits(0);
        assert_eq!(spooled(&site), spooled(&rust), "{host}");
    }
    let server = Server::start().unwrap();
    apply(&server, every_builder());
    assert_eq!(server.failures().unwrap().len(), 0, "{:?}", server.failures());
    for (type_name, name) in MADE {
        server.config().client().unwrap().entity(&ObjectId::new(type_name, name)).wait().unwrap();
    }
}

#[test]
fn in_each_language_a_flush_tells_a_dead_letter_from_an_outage() {
    let site = Site::sending_to("127.0.0.1:1").with("atlas.hook.allowed.topics", "another");
    for host in HOSTS {
        let said = Output::of(&mut program(&site, host), events::lines("a", 0..1).as_bytes()).exits(0).stdout;
        assert_eq!(said, "accepted\nundeliverable\n", "{host}");
    }
}

#[test]
fn the_examples_make_their_lineage_and_are_the_ones_in_the_manual() {
    let manual = ["README.md", "docs/c.md", "docs/java.md", "docs/python.md"];
    let manual = manual.map(|page| std::fs::read_to_string(repository().join(page)).unwrap()).concat();
    for example in ["examples/lineage.c", "examples/Lineage.java", "examples/lineage.py"] {
        let server = Server::start().unwrap();
        let site = Site::of(&server);
        Output::of(&mut program(&site, example), b"").exits(0);
        site.drain();
        assert!(server.wait_until_applied(PATIENCE));
        let job = find(&server, "hive_process", "nightly_top").unwrap();
        assert_eq!(job["relationshipAttributes"]["outputs"][0]["displayText"], "top", "{example}");
        assert!(manual.contains(&std::fs::read_to_string(repository().join(example)).unwrap()), "{example}");
    }
}

#[test]
fn the_c_libraries_show_only_our_symbols_and_the_static_one_works_beside_a_hosts_own() {
    for (library, flag) in [("lib/libatlas_hook.so", "-D"), ("lib/libatlas_hook.a", "-g")] {
        let listed = stdout_of(Command::new("nm").args([flag, "--defined-only"]).arg(packages().join(library)));
        let names = listed.lines().filter_map(|line| line.split(' ').nth(2));
        let (ours, others): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with("atlas_hook_"));
        assert!(ours.len() == 12 && others.iter().all(|name| name.starts_with("Java_io_atlashook_")), "{listed}");
    }
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let mut host = site.command_of(compile_c(&site, &repository().join(HOSTS[0]), true), "");
    assert_eq!(Output::of(&mut host, events::lines("c", 0..1).as_bytes()).exits(0).stdout, "accepted\ndelivered\n");
}

#[test]
fn the_c_header_is_what_cbindgen_makes() {
    let (ffi, mut header) = (repository().join("ffi"), Vec::new());
    let builder = cbindgen::Builder::new().with_config(cbindgen::Config::from_file(ffi.join("cbindgen.toml")).unwrap());
    builder.with_src(ffi.join("src/lib.rs")).generate().unwrap().write(&mut header);
    let path = ffi.join("include/atlas_hook.h");
    if std::env::var_os("WRITE_HEADER").is_some() {
        std::fs::write(&path, &header).unwrap();
    }
    assert!(std::fs::read(path).unwrap() == header, "run this test with WRITE_HEADER=1");
}

#[test]
#[ignore = "needs valgrind"]
fn the_c_example_is_clean_under_valgrind() {
    let server = Server::start().unwrap();
    let site = Site::of(&server);
    let options = "-q --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite --show-leak-kinds=definite";
    for source in ["examples/lineage.c", HOSTS[0]] {
        let mut valgrind = site.command_of("valgrind", options);
        valgrind.arg(format!("--suppressions={}", repository().join("tests/hosts/valgrind.supp").display()));
        valgrind
            .arg(compile_c(&site, &repository().join(source), false))
            .env("PATH", std::env::var_os("PATH").unwrap());
        Output::of(&mut valgrind, events::lines("c", 0..3).as_bytes()).exits(0);
    }
}
