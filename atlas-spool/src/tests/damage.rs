use std::fs;

use super::*;
use crate::format::header::HEADER_BYTES;
use crate::format::sealed::seal_as;
use crate::{Access, Disk, Error, MemoryDisk};

const PAYLOAD_BYTES: usize = 20;
const RECORD_BYTES: usize = 32 + PAYLOAD_BYTES;

/// The name and bytes of a segment with records 0 to 8 in batches of three.
fn segment(is_closed: bool) -> (PathBuf, Vec<u8>) {
    let (_root, queue) = real_queue(|_| {});
    let writer = queue.writer().unwrap();
    for first in [0, 3, 6] {
        writer.append(batch(first..first + 3, PAYLOAD_BYTES)).unwrap();
    }
    if is_closed {
        writer.close().unwrap();
    }
    let path = files(&queue, ".seg").remove(0);
    (path.file_name().unwrap().into(), fs::read(path).unwrap())
}

/// What is delivered from, and counted as lost in, a queue with only this file.
fn recover(name: &PathBuf, bytes: &[u8]) -> (Vec<u64>, u64) {
    let disk = MemoryDisk::default();
    let queue = Queue::new("/q", Options::new(disk.clone()));
    disk.open(&queue.dir().join(name), Access::Create).unwrap().write_at(bytes, 0).unwrap();
    queue.compressor().compress_one().unwrap();
    let delivered = drain(&queue);
    assert_eq!((drain(&queue), files(&queue, ".seg").len()), (vec![], 0));
    (delivered, queue.status().unwrap().damaged)
}

#[test]
fn a_segment_cut_at_any_byte_gives_its_whole_batches() {
    for is_closed in [true, false] {
        let (name, bytes) = segment(is_closed);
        for length in 0..bytes.len() {
            let whole = (length.saturating_sub(HEADER_BYTES as usize) / (3 * RECORD_BYTES) * 3) as u64;
            // Without an index that says more, a partial tail was never accepted.
            let lost = if length < HEADER_BYTES as usize { 1 } else { u64::from(is_closed) * (9 - whole) };
            assert_eq!(recover(&name, &bytes[..length]), (range(0..whole), lost), "cut at {length}");
        }
    }
}

#[test]
fn a_cut_is_counted_even_if_the_index_is_garbled_too() {
    let (name, mut bytes) = segment(true);
    bytes[0] = 5;
    assert_eq!(recover(&name, &bytes[..bytes.len() - 1]), (range(0..6), 1));
}

#[test]
fn an_earlier_record_written_over_the_last_ones_is_counted_even_if_the_index_is_garbled_too() {
    let (name, mut clean) = segment(true);
    clean[0] = 5;
    let (first, batch_bytes) = (HEADER_BYTES as usize, 3 * RECORD_BYTES);
    // In place of the last batch, and after its first record.
    for kept_bytes in [2 * batch_bytes, 2 * batch_bytes + RECORD_BYTES] {
        let bytes = [&clean[..first + kept_bytes], &clean[first..first + batch_bytes]].concat();
        assert_eq!(recover(&name, &bytes), (range(0..6), 1), "after {kept_bytes}");
    }
}

#[test]
fn a_flipped_byte_costs_its_record_and_in_the_index_costs_nothing() {
    let (name, bytes) = segment(true);
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        let hit = at.checked_sub(HEADER_BYTES as usize).map(|at| (at / RECORD_BYTES) as u64);
        let expected = (0..9).filter(|number| Some(*number) != hit).collect();
        assert_eq!(recover(&name, &damaged), (expected, u64::from(hit.is_some())), "flip at {at}");
    }
}

#[test]
fn a_hole_in_a_batch_that_was_never_synced_whole_costs_the_batch() {
    let (name, mut bytes) = segment(false);
    bytes[HEADER_BYTES as usize + 4 * RECORD_BYTES + 40] ^= 1;
    assert_eq!(recover(&name, &bytes), (vec![0, 1, 2, 6, 7, 8], 3));
}

#[test]
fn bytes_added_or_taken_out_cost_only_the_records_that_they_hit() {
    let (name, bytes) = segment(true);
    let at = HEADER_BYTES as usize + 3 * RECORD_BYTES;
    assert_eq!(recover(&name, &[&bytes[..], &[7; 100]].concat()), (range(0..9), 0));
    assert_eq!(recover(&name, &[&bytes[..at], &vec![0xFF; 600_000], &bytes[at..]].concat()), (range(0..9), 0));
    assert_eq!(recover(&name, &[&bytes[..at], &bytes[at + 5..]].concat()), (vec![0, 1, 2, 6, 7, 8], 3));
}

#[test]
fn damaged_bytes_are_kept_once_however_often_they_are_met() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..5, PAYLOAD_BYTES);
    let path = files(&queue, ".seg").remove(0);
    let (mut bytes, start) = (fs::read(&path).unwrap(), HEADER_BYTES as usize + RECORD_BYTES);
    bytes[start + 40..start + RECORD_BYTES + 8].fill(b'#');
    fs::write(&path, &bytes).unwrap();
    queue.try_consume().unwrap().unwrap().read(1 << 20).unwrap();
    assert_eq!((drain(&queue), queue.status().unwrap().damaged), (vec![0, 3, 4], 2));
    let kept: Vec<_> = fs::read_dir(queue.dir().join("damaged")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!((kept.len(), fs::read(&kept[0]).unwrap()), (1, bytes[start..start + 2 * RECORD_BYTES].to_vec()));
}

#[test]
fn damage_to_a_compressed_segment_costs_one_block() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..1000, 1000);
    assert!(queue.compressor().compress_one().unwrap());
    let path = files(&queue, ".seg").remove(0);
    let mut bytes = fs::read(&path).unwrap();
    let middle = bytes.len() * 3 / 8;
    bytes[middle] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert_eq!((drain(&queue), queue.status().unwrap().damaged), ([range(0..255), range(510..1000)].concat(), 255));
}

#[test]
fn a_deleted_segment_is_counted_as_lost() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 1);
    append_each(&queue.writer().unwrap(), 0..4, 10);
    fs::remove_file(&files(&queue, ".seg")[2]).unwrap();
    assert_eq!((drain(&queue), queue.status().unwrap().damaged), (vec![0, 1, 3], 1));
}

#[test]
fn a_lost_position_is_reported_and_one_damaged_slot_is_not_a_loss() {
    type Harm = fn(&PathBuf);
    let flip: fn(&PathBuf, usize) = |path, at| {
        let mut bytes = fs::read(path).unwrap();
        bytes[at] ^= 1;
        fs::write(path, bytes).unwrap();
    };
    let harms: [Harm; 3] = [
        |path| fs::remove_file(path).unwrap(),
        |path| fs::write(path, "").unwrap(),
        |path| fs::write(path, [0x55; 40_000]).unwrap(),
    ];
    for case in 0..5 {
        let (_root, queue) = real_queue(|options| options.segment_bytes = 300);
        let writer = queue.writer().unwrap();
        append_each(&writer, 0..7, 10);
        writer.maintain().unwrap();
        assert_eq!(drain(&queue), range(0..7));
        queue.try_consume().unwrap().unwrap().publish_status(b"").unwrap();
        append_each(&writer, [7], 10);
        let path = files(&queue, ".pos").remove(0);
        harms.get(case).map_or_else(|| flip(&path, 20 + (case - 3) * (16 << 10)), |harm| harm(&path));

        // Only the open segment, which starts at 5, can be sent again.
        assert_eq!(drain(&queue), if case < 3 { range(5..8) } else { vec![7] });
        let status = queue.status().unwrap();
        assert_eq!((status.totals.positions_lost_ns > 0, status.damaged), (case < 3, 0));
    }
}

#[test]
fn a_newer_segment_is_refused_by_name_and_holds_up_only_its_writer() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 1);
    append_each(&queue.writer().unwrap(), 0..2, 10);
    append_each(&queue.writer().unwrap(), 2..4, 10);
    let (path, newer) = (files(&queue, ".seg").remove(0), seal_as(2, &[9; 200]));
    fs::write(&path, &newer).unwrap();
    let mut consumer = queue.try_consume().unwrap().unwrap();
    assert_eq!(drain_with(&mut consumer), [2, 3]);
    assert!(matches!(consumer.blocked(), Some(Error::NewerFormat { path: named, version: 2, .. }) if *named == path));
    assert!(!queue.compressor().compress_one().unwrap());
    assert_eq!((fs::read(&path).unwrap(), queue.status().unwrap().problems.len()), (newer, 1));
}

#[test]
fn newer_positions_are_left_alone_and_writers_go_on() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), [0], 10);
    fs::write(&files(&queue, ".pos")[0], seal_as(2, b"")).unwrap();
    append_each(&queue.writer().unwrap(), [1], 10);
    assert!(matches!(queue.try_consume(), Err(Error::NewerFormat { .. })));
    assert_eq!(fs::read(&files(&queue, ".pos")[0]).unwrap(), seal_as(2, b""));
}

#[test]
fn a_garbled_delta_holds_its_writer_rather_than_send_what_was_dropped() {
    let (_root, queue) = real_queue(|_| {});
    let span = queue.writer().unwrap().append(batch([0], 10)).unwrap();
    let mut dropper = queue.dropper();
    dropper.add(span).and_then(|()| dropper.commit()).unwrap();
    fs::write(&files(&queue, ".drop")[0], "junk").unwrap();
    let mut consumer = queue.try_consume().unwrap().unwrap();
    assert_eq!(drain_with(&mut consumer), []);
    assert!(matches!(consumer.blocked(), Some(Error::Garbled { .. })));
    fs::remove_file(&files(&queue, ".drop")[0]).unwrap();
    assert_eq!(drain_with(&mut consumer), [0]);
}

#[test]
fn stray_files_are_named_and_left_alone() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..2, 10);
    let segment = files(&queue, ".seg").remove(0);
    let name = segment.file_name().unwrap().to_str().unwrap();
    for stray in ["notes.txt", "x.seg", "y.tmp", &format!("{name}.bak"), &format!("copy of {name}")] {
        fs::copy(&segment, queue.dir().join(stray)).unwrap();
    }
    fs::create_dir(queue.dir().join("spool-1-0000000000000001-0-0.seg")).unwrap();
    nix::unistd::mkfifo(&queue.dir().join("spool-1-0000000000000002-0-0.seg"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_eq!([drain(&queue), drain(&queue)].concat(), [0, 1]);
    let status = queue.status().unwrap();
    assert_eq!((status.foreign_files.len(), status.damaged, status.pending), (4, 0, 0));
}
