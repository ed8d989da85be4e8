//! The quota, a full disk, failed syncs and a deleted folder.

use std::sync::Arc;

use super::sim_disk::{SimClock, SimDisk};
use super::*;
use crate::{Error, SyncMode};

/// Appends from `first` until it is refused, and returns the number that was.
fn fill(writer: &Writer, first: u64) -> (u64, Error) {
    (first..).find_map(|number| Some((number, writer.append(batch([number], 1000)).err()?))).unwrap()
}

fn simulated(adjust: impl FnOnce(&mut Options)) -> (SimDisk, Queue) {
    let disk = SimDisk::new(1);
    let mut options = Options::new(disk.clone());
    adjust(&mut options);
    (disk, Queue::new("/q", options))
}

#[test]
fn the_quota_evicts_the_archive_then_refuses_and_is_right_after_a_restart() {
    let clock = Arc::new(SimClock::default());
    let (_root, queue) = real_queue(|options| (options.max_bytes, options.clock) = (100_000, clock.clone()));
    let writer = queue.writer().unwrap();
    let (refused, error) = fill(&writer, 0);
    assert!(matches!(error, Error::Quota { .. }) && (90..=96).contains(&refused), "{refused}: {error}");
    drop(writer);

    let writer = queue.writer().unwrap();
    assert!(writer.append(batch([0, 1], 1000)).unwrap_err().is_full());
    writer.maintain().unwrap();
    assert_eq!(queue.status().unwrap().refused, 3);
    queue.dead_letters().writer().unwrap().append(batch([7], 5000)).unwrap();

    assert_eq!(drain(&queue), range(0..refused));
    clock.skip_secs(1);
    let (second, _) = fill(&writer, 0);
    let status = queue.status().unwrap();
    assert!((refused - 6..refused - 3).contains(&second), "{second} after {refused}");
    assert_eq!((status.archive_bytes, status.dead_letters), (0, 1));
    assert_eq!(drain(&queue), range(0..second));
}

#[test]
fn a_full_disk_refuses_keeps_delivering_and_recovers() {
    let (disk, queue) = simulated(|_| {});
    let writer = queue.writer().unwrap();
    disk.world().capacity = Some(100_000);
    let mut next = 0;
    for _round in 0..3 {
        let (refused, error) = fill(&writer, next);
        assert!(error.is_full() && refused > next + 50, "{refused} after {next}: {error}");
        writer.maintain().unwrap();
        assert_eq!(drain(&queue), range(next..refused));
        next = refused;
    }
    let status = queue.status().unwrap();
    assert_eq!((status.refused, status.damaged), (3, 0));
}

#[test]
fn records_whose_sync_failed_survive_a_power_cut_once() {
    let (disk, queue) = simulated(|_| {});
    let writer = queue.writer().unwrap();
    append_each(&writer, 0..3, 10);
    writer.maintain().unwrap();
    append_each(&writer, 3..6, 10);
    disk.world().failing_syncs = 3;
    assert!(writer.maintain().is_err());
    assert!(writer.append(batch([99], 10)).is_err());
    append_each(&writer, 6..8, 10);
    drop(writer);
    disk.world().cut_power();
    assert_eq!((queue.status().unwrap().pending, drain(&queue)), (8, range(0..8)));
    assert_eq!(queue.status().unwrap().damaged, 0);
}

#[test]
fn records_that_a_failing_disk_lost_from_its_cache_are_reported() {
    let (disk, queue) = simulated(|options| options.sync = SyncMode::Always);
    let writer = queue.writer().unwrap();
    append_each(&writer, [0], 10);
    disk.world().failing_syncs = 2;
    assert!(writer.append(batch([1], 10)).is_err());
    disk.world().evict_cache();
    assert!(matches!(writer.maintain(), Err(Error::Garbled { .. })));
    append_each(&writer, [2], 10);
    assert_eq!((drain(&queue), queue.status().unwrap().damaged), (vec![0, 2], 1));
}

#[test]
fn what_is_accepted_after_the_folder_was_deleted_is_kept() {
    let (root, queue) = real_queue(|_| {});
    let (writer, mut consumer) = (queue.writer().unwrap(), queue.try_consume().unwrap().unwrap());
    append_each(&writer, 0..2, 10);
    writer.maintain().unwrap();
    assert_eq!(drain_with(&mut consumer), [0, 1]);
    std::fs::remove_dir_all(root.path()).unwrap();
    append_each(&writer, 2..4, 10);
    writer.maintain().unwrap();
    append_each(&writer, [4], 10);
    assert!(consumer.read(1).is_err());
    assert_eq!(drain(&queue), range(2..5));
}

#[test]
fn records_delivered_before_their_writer_had_room_to_announce_itself_are_not_called_lost() {
    let (_root, queue) = super::real_queue(|options| options.archive_max_files = 0);
    let writer = queue.writer().unwrap().with_receipts();
    // It is in the way of the writer's file, as a full disk would be.
    let obstacle = queue.dir().join("writers");
    std::fs::write(&obstacle, "").unwrap();
    append_each(&writer, 0..3, 10);
    writer.close().unwrap();
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(drain(&queue), range(0..3));

    append_each(&writer, 3..5, 10);
    writer.close().unwrap();
    assert_eq!(drain(&queue), range(3..5));
    assert_eq!(queue.totals().unwrap().damaged, 0);
}
