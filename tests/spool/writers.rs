//! Many writers and shippers on one queue.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use atlas_hook::Hook;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};

use crate::support::events::{event, identify, lines};
use crate::support::kafka::{Kafka, TOPIC};
use crate::support::site::Site;
use crate::support::{PATIENCE, assert_contains, files, free_port, wait_for, wait_until};

#[test]
fn eight_processes_at_once_are_delivered_in_full() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    std::thread::scope(|scope| {
        for series in (0..8).map(|writer| format!("w{writer}")) {
            let site = &site;
            scope.spawn(move || site.pipe("emit --wait 120", lines(&series, 0..3000)).exits(0));
        }
    });
    site.drain();
    let arrivals = kafka.read(TOPIC).first_arrivals();
    assert_eq!(arrivals.values().filter(|numbers| numbers.iter().copied().eq(0..3000)).count(), 8);
    assert_eq!(files(&site.queue_dir(), ".seg").len(), 0);
}

#[test]
fn two_thousand_short_lived_writers_arrive_in_order_without_leaving_files() {
    let kafka = Kafka::with_topic();
    let site = Site::writing_for(&kafka.address).with("atlas.hook.spool.archive.max.files", 100);
    // Half of them make a backlog, and half run beside the daemon.
    (0..1000).for_each(|number| site.fill("a", number..number + 1));
    let daemon = site.spawn("daemon");
    (1000..2000).for_each(|number| site.fill("a", number..number + 1));
    wait_until("the segments to go", || files(&site.queue_dir(), ".seg").is_empty());
    wait_until("the archive's limit", || files(&site.queue_dir().join("archive"), "").len() <= 100);
    drop(daemon);
    kafka.read(TOPIC).assert_arrived("a", 0..2000);
    assert_eq!(files(&site.queue_dir(), "").len(), 3, "{:?}", files(&site.queue_dir(), ""));
}

#[test]
fn writers_that_take_turns_are_merged_by_the_time_of_acceptance() {
    let site = Site::new();
    let hooks = [site.hook(), site.hook(), site.hook()];
    (0..600).for_each(|number| hooks[fastrand::usize(..3)].emit(event("a", number)).unwrap());
    assert_eq!(site.cat(""), Vec::from_iter(0..600));
}

#[test]
fn a_fork_in_the_middle_of_heavy_emitting_gives_a_child_that_is_a_writer_of_its_own() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    let (hook, is_done) = (site.hook(), AtomicBool::new(false));
    let emit_heavily = |series: &str| {
        let numbers = (0..300_000).take_while(|_| !is_done.load(Ordering::Relaxed));
        numbers.map(|number| hook.emit(event(series, number)).unwrap()).count() as u64
    };
    let counts = std::thread::scope(|scope| {
        let threads = ["p0", "p1"].map(|series| scope.spawn(move || emit_heavily(series)));
        wait_until("the threads", || hook.stats().accepted > 100);
        let children: Vec<_> =
            (0..20).map(|child| fork_and_emit(&hook, &format!("c{child}"), child % 2 == 0)).collect();
        is_done.store(true, Ordering::Relaxed);
        for child in children {
            let ended = || waitpid(child, Some(WaitPidFlag::WNOHANG)).ok().filter(|it| *it != WaitStatus::StillAlive);
            assert_eq!(wait_for("a child", ended), WaitStatus::Exited(child, 0));
        }
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(hook.close(PATIENCE).unwrap());
    site.drain();
    let topic = kafka.read(TOPIC);
    let children = (0..20).map(|child| (format!("c{child}"), 100));
    let wanted = children.chain([("p0".into(), counts[0]), ("p1".into(), counts[1])]);
    assert!(topic.first_arrivals() == wanted.map(|(series, count)| (series, Vec::from_iter(0..count))).collect());
    assert_eq!(site.status()["accepted"], 2000 + counts[0] + counts[1]);
}

fn fork_and_emit(hook: &Hook, series: &str, closes: bool) -> Pid {
    // SAFETY: the child uses only the hook, which is made for this, and the allocator, which glibc and
    // macOS keep usable. It ends without running the parent's exit handlers.
    unsafe {
        if let ForkResult::Parent { child } = fork().unwrap() {
            return child;
        }
        let is_emitted = (0..100).all(|number| hook.emit(event(series, number)).is_ok());
        let is_ok = is_emitted && hook.stats().accepted == 100 && (!closes || hook.close(Duration::ZERO).is_ok());
        nix::libc::_exit(i32::from(!is_ok))
    }
}

#[test]
fn when_the_shipper_dies_another_takes_over_within_a_second() {
    let kafka = Kafka::with_topic();
    let site = Site::sending_to(&kafka.address);
    let shipper = |status: &serde_json::Value| status["queues"][0]["shipper"]["pid"].as_u64();
    let first = site.spawn("emit");
    site.wait_for_status("the first shipper", |status| shipper(status) == Some(first.0.id().into()));
    let hook = site.hook();
    first.0.stdin.as_ref().unwrap().write_all(lines("a", 0..10).as_bytes()).unwrap();
    site.wait_for_status("its events", |status| status["accepted"] == 10);
    drop(first);
    let died = Instant::now();
    site.wait_for_status("the second shipper", |status| shipper(status) == Some(std::process::id().into()));
    assert!(died.elapsed() < Duration::from_secs(1), "{:?}", died.elapsed());
    hook.emit(event("a", 10)).unwrap();
    assert!(hook.flush(PATIENCE));
    let topic = kafka.read(TOPIC);
    topic.assert_arrived("a", 0..11);
    assert_eq!(identify(&topic.messages().last().unwrap().0).1, 10);
}

#[test]
fn status_names_a_shipper_that_is_stopped_or_has_another_destination() {
    let [theirs, ours] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let site = Site::sending_to(&ours);
    site.fill("a", 0..1);
    let daemon = site.spawn(&format!("daemon -D atlas.kafka.bootstrap.servers={theirs}"));
    let status = site.wait_until_stuck_on("does not answer");
    assert_contains(status["queues"][0]["warnings"].to_string(), &[&theirs, &ours]);
    daemon.signal(Signal::SIGSTOP);
    assert_contains(site.pipe("emit --wait 0", event("a", 1)).exits(75).stderr, &[&format!("go to Kafka at {theirs}")]);
    site.wait_until_stuck_on(&format!("process {} on", daemon.0.id()));
}
