//! A file system of our own that fills up or is read-only. These need root, and `scripts/test --full` runs them.

use std::path::PathBuf;
use std::process::Command;

use atlas_hook::ErrorKind;

use crate::support::events::{event, noise, with_comment};
use crate::support::java::stdout_of;
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, openlineage, wait_until};

/// A file system of 2 MiB, in memory.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(dir: PathBuf) -> Self {
        std::fs::create_dir(&dir).unwrap();
        stdout_of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=2m", "tmpfs"]).arg(&dir));
        Self(dir)
    }

    fn remount(&self, mode: &str) {
        // It is busy while a child that another test has just forked holds one of its files.
        let remount = || Command::new("mount").args(["-o", &format!("remount,{mode}")]).arg(&self.0).output();
        wait_until("the remount", || remount().unwrap().status.success());
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_events_are_refused_until_delivery_makes_room() {
    let mut kafka = Kafka::with_topic();
    kafka.kill();
    let site = Site::sending_to(&kafka.address);
    let _disk = SmallDisk::mount(site.path("spool"));
    let (hook, comment) = (site.hook(), noise(20_000));
    let emit = |number| hook.emit(with_comment("a", number, &comment));
    let (accepted, error) = (0..1000).find_map(|number| Some((number, emit(number).err()?))).unwrap();
    assert_eq!(error.kind(), ErrorKind::SpoolFull, "{error}");
    // Someone else takes the very last block.
    assert!(std::fs::write(site.path("spool/ballast"), vec![0; 1 << 20]).is_err());
    assert_eq!(site.wait_for_status("the count", |status| status["refused"] == 1)["pending"], accepted);

    kafka.start();
    assert!(hook.flush(PATIENCE));
    // Three times what the disk holds, so the archive has to give way.
    (accepted..accepted + 300).for_each(|number| wait_until("room", || emit(number).is_ok()));
    assert!(hook.close(PATIENCE).unwrap(), "{:?} {}", hook.stats(), site.status());
    kafka.read(TOPIC).assert_arrived("a", 0..accepted + 300);
    assert_eq!(site.status()["damaged"], 0);
}

#[test]
#[ignore = "needs root"]
fn a_read_only_spool_can_only_be_read_until_it_is_writable_again() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address);
    let disk = SmallDisk::mount(site.path("spool"));
    site.fill("a", 0..10);
    disk.remount("ro");
    assert_contains(site.pipe("emit", event("a", 10)).exits(1).stderr, &["Read-only file system", "/spool/"]);
    assert_eq!(site.cat(""), Vec::from_iter(0..10));
    let _daemon = site.spawn("daemon");
    wait_until("the daemon to say why", || site.read("log").contains("Read-only file system"));
    site.wait_until_stuck_on("read-only");
    assert!(kafka.read(TOPIC).records.is_empty(), "nothing is sent while no position can be saved");
    disk.remount("rw");
    site.pipe("emit --wait 120", event("a", 10)).exits(0);
    kafka.read(TOPIC).assert_arrived("a", 0..11);
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_an_event_can_still_be_dropped_or_set_aside() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address).with("atlas.hook.allowed.topics", TOPIC);
    let _disk = SmallDisk::mount(site.path("spool"));
    site.pipe("emit -D atlas.notification.hook.topic.name=other", event("a", 0)).exits(0);
    site.fill("a", 1..5);
    let fill_up = |name: &str| assert!(std::fs::write(site.path(name), vec![0; 3 << 20]).is_err());
    fill_up("spool/ballast");
    site.run("spool drop --name a.2@test").exits(0);
    fill_up("spool/more");
    site.drain();
    kafka.read(TOPIC).assert_arrived("a", [1, 3, 4]);
    assert_eq!(site.cat("--dead"), [0]);
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_the_archive_gives_way_to_the_memo() {
    let server = atlas_server::Server::start().unwrap();
    let site = Site::of(&server);
    let _disk = SmallDisk::mount(site.path("spool"));
    let hook = site.hook();
    hook.emit(with_comment("a", 0, &noise(400_000))).unwrap();
    assert!(hook.close(PATIENCE).unwrap());
    let hook = site.hook();
    wait_until("the archive", || site.status()["archive_bytes"].as_u64() > Some(200_000));
    let filler = site.path("spool/filler");
    std::fs::write(&filler, vec![0; 2 << 20]).unwrap_err();

    let mut start = openlineage::event("START", "1", "j", &[], &[]);
    start["job"]["facets"] = serde_json::json!({ "jobType": { "processingType": "BATCH" } });
    let emit = |run: usize| {
        let mut start = start.clone();
        start["run"]["runId"] = run.to_string().into();
        hook.emit(start)
    };
    let (accepted, error) = (0..100_000).find_map(|run| Some((run, emit(run).err()?))).unwrap();
    assert!(accepted > 10 && error.kind() == ErrorKind::SpoolFull, "{accepted}: {error}");
    wait_until("the count", || site.status()["refused"] == 1);
    std::fs::remove_file(filler).unwrap();
    emit(accepted).unwrap();
}
