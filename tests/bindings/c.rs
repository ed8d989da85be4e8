//! The C libraries and their header.

use std::process::Command;

use atlas_server::Server;

use crate::support::java::stdout_of;
use crate::support::languages::{HOSTS, compile_c, packages};
use crate::support::site::{Output, Site};
use crate::support::{events, repository};

#[test]
fn the_c_libraries_show_only_our_symbols() {
    for (library, flag) in [("lib/libatlas_hook.so", "-D"), ("lib/libatlas_hook.a", "-g")] {
        let listed = stdout_of(Command::new("nm").args([flag, "--defined-only"]).arg(packages().join(library)));
        let names = listed.lines().filter_map(|line| line.split(' ').nth(2));
        let (ours, others): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with("atlas_hook_"));
        assert!(ours.len() == 12 && others.iter().all(|name| name.starts_with("Java_io_atlashook_")), "{listed}");
    }
}

#[test]
fn a_host_that_links_the_static_library_delivers() {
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
