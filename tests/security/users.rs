//! Other Unix users. These need root, and `scripts/test --full` runs them.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use crate::support::events::lines;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::{Output, PROGRAM, Site};
use crate::support::{Running, assert_contains, wait_until};

const GROUP: u32 = 61_000;

#[test]
#[ignore = "needs root"]
fn one_daemon_delivers_for_unix_users_who_cannot_read_each_other() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    std::fs::create_dir(site.path("spool")).unwrap();
    std::fs::copy(PROGRAM, site.path("program")).unwrap();
    for (name, mode) in [("", 0o755), ("spool", 0o1777), ("program", 0o755), ("atlas-application.properties", 0o644)] {
        std::fs::set_permissions(site.path(name), Permissions::from_mode(mode)).unwrap();
    }
    let command = |user: u32, group: u32, arguments: &str| {
        let mut command = site.command_of(site.path("program"), arguments);
        command.uid(user).gid(group);
        command
    };
    // Until every child that was forked during the copy has let go of the file.
    wait_until("the copy to run", || command(61_001, 61_001, "--version").output().is_ok());
    let run =
        |user, group, arguments: &str, input: &str| Output::of(&mut command(user, group, arguments), input.as_bytes());

    run(61_001, 61_001, "emit", &lines("ann", 0..100)).exits(0);
    run(61_002, 61_002, "emit", &lines("bob", 0..100)).exits(0);
    let seen = run(61_001, 61_001, "spool cat", "").exits(0);
    assert_eq!((seen.json_lines().len(), seen.stdout.contains("bob")), (100, false));
    assert_contains(&seen.stderr, &["uid-61002 is left out"]);
    site.drain();
    // What root made in their queues does not lock them out.
    run(61_001, 61_001, "emit --wait 120 -D atlas.hook.ship=true", &lines("ann", 100..200)).exits(0);

    let shared = format!("emit --wait 120 -D atlas.hook.spool.group={GROUP}");
    let _daemon = Running(command(61_009, GROUP, "daemon").stderr(std::process::Stdio::null()).spawn().unwrap());
    for round in 0..2 {
        run(61_003, GROUP, &shared, &lines("cy", round * 50..round * 50 + 50)).exits(0);
        run(61_004, GROUP, &shared, &lines("di", round * 50..round * 50 + 50)).exits(0);
    }
    // A queue that was private is opened up with the files that it has.
    run(61_002, GROUP, &shared, &lines("bob", 100..200)).exits(0);
    let topic = kafka.read(TOPIC);
    for (series, count) in [("ann", 200), ("bob", 200), ("cy", 100), ("di", 100)] {
        topic.assert_arrived(series, 0..count);
    }
}

#[test]
#[ignore = "needs root"]
fn a_strangers_file_in_the_working_folder_may_not_name_code() {
    let site = Site::sending_to("127.0.0.1:1").with("atlas.rdkafka.plugin.library.paths", "./missing.so");
    std::os::unix::fs::chown(site.path("atlas-application.properties"), Some(61_001), None).unwrap();
    assert_contains(site.run("spool status").exits(2).stderr, &["names code to load or run", "--config"]);
    let named = site.run("--config atlas-application.properties spool status");
    assert!(!named.stderr.contains("names code"), "{}", named.stderr);
}
