use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sim_disk::SimClock;
use super::*;
use crate::{MemoryDisk, SegmentState, SyncMode};

#[test]
fn writers_are_merged_by_the_time_of_acceptance() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 1000);
    let writers: Vec<_> = (0..7).map(|_| queue.writer().unwrap()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    (0..500).for_each(|number| append_each(&writers[rng.usize(..7)], [number], 50));
    assert_eq!(numbers(queue.pending().unwrap().flatten()), range(0..500));
    assert_eq!(drain(&queue), range(0..500));
}

#[test]
fn writers_whose_records_overflow_the_read_ahead_are_merged_all_the_same() {
    let queue = Queue::new("/q", Options::new(MemoryDisk::default()));
    let writers: Vec<_> = (0..24).map(|_| queue.writer().unwrap()).collect();
    for number in 0..72 {
        let mut large = Batch::default();
        large.push(&[number.to_string().as_bytes(), &vec![b' '; 1 << 20]]);
        writers[number % 24].append(large).unwrap();
    }
    assert_eq!(drain(&queue), range(0..72));
}

#[test]
fn records_from_before_the_clock_stepped_back_are_not_held() {
    let clock = Arc::new(SimClock::default());
    let (_root, queue) = real_queue(|options| options.clock = clock.clone());
    let writer = queue.writer().unwrap();
    append_each(&writer, 0..3, 10);
    clock.0.fetch_sub(86_400_000_000_000, Relaxed);
    append_each(&writer, 3..6, 10);
    assert_eq!(drain(&queue), range(0..6));
}

#[test]
fn threads_share_a_writer_and_its_syncs_beside_a_consumer_and_a_compressor() {
    let (_root, queue) = real_queue(|options| (options.sync, options.segment_bytes) = (SyncMode::Always, 20_000));
    let (writer, mut consumer) = (queue.writer().unwrap(), queue.try_consume().unwrap().unwrap());
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        let writer = &writer;
        let append = |thread: u64| scope.spawn(move || append_each(writer, thread * 1000..thread * 1000 + 300, 500));
        let threads: Vec<_> = (0..4).map(append).collect();
        while threads.iter().any(|thread| !thread.is_finished()) {
            writer.maintain().unwrap();
            queue.compressor().compress_one().unwrap();
            seen.extend(drain_with(&mut consumer));
        }
    });
    seen.extend(drain_with(&mut consumer));
    seen.sort_by_key(|number| number / 1000);
    assert_eq!(seen, (0..4).flat_map(|thread| thread * 1000..thread * 1000 + 300).collect::<Vec<_>>());
}

#[test]
fn a_queue_has_one_consumer_and_the_next_starts_at_the_saved_position() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..10, 10);
    let mut first = queue.try_consume().unwrap().unwrap();
    assert!(queue.try_consume().unwrap().is_none());
    let entries = first.read(1 << 20).unwrap();
    entries[..4].iter().for_each(|entry| first.confirm(entry.span(), Outcome::Delivered));
    first.save().unwrap();
    first.confirm(entries[4].span(), Outcome::Delivered);
    first.publish_status(b"here").unwrap();
    assert_eq!(
        queue.consumer_status().unwrap(),
        crate::ConsumerStatus { has_consumer: true, published: Some(b"here".to_vec()) }
    );
    drop(first);

    let status = queue.status().unwrap();
    assert_eq!((status.pending, status.pending_bytes, status.totals.delivered), (6, 60, 4));
    assert!(matches!(&entries[4], Entry::Record(record) if status.oldest_ns == Some(record.time_ns)));
    assert_eq!(numbers(queue.confirmed().unwrap().flatten()), range(0..4));
    assert_eq!(status.segments[0].state, SegmentState::Reading);
    assert_eq!(drain(&queue), range(4..10));
}

#[test]
fn a_segment_closes_by_age() {
    let clock = Arc::new(SimClock::default());
    let (_root, queue) = real_queue(|options| options.clock = clock.clone());
    let writer = queue.writer().unwrap();
    for number in 0..3 {
        append_each(&writer, [number], 1000);
        assert!(writer.maintain().unwrap());
        clock.skip_secs(60);
        assert!(!writer.maintain().unwrap());
    }
    assert_eq!(files(&queue, ".seg").len(), 3);
}

#[test]
fn the_archive_keeps_the_newest_within_its_limits() {
    let clock = Arc::new(SimClock::default());
    for (max_files, max_bytes, kept) in [(3, u64::MAX, 7..10), (100, 2500, 8..10), (0, u64::MAX, 0..0)] {
        let (_root, queue) = real_queue(|options| {
            options.clock = clock.clone();
            options.archive_max_files = max_files;
            options.archive_max_bytes = max_bytes;
        });
        let writer = queue.writer().unwrap();
        for number in 0..10 {
            append_each(&writer, [number], 1000);
            clock.skip_secs(60);
            writer.maintain().unwrap();
        }
        assert_eq!(drain(&queue), range(0..10));
        assert_eq!(files(&queue, ".seg"), [] as [PathBuf; 0]);
        assert_eq!(numbers(queue.confirmed().unwrap().flatten()), range(kept));
    }
}

#[test]
fn compression_under_a_reader_shrinks_the_file_and_changes_no_record() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..2000, 1000);
    let mut consumer = queue.try_consume().unwrap().unwrap();
    let mut seen = numbers(consumer.read(500_000).unwrap());
    let (before, mut compressor) = (queue.status().unwrap(), queue.compressor());
    assert!(compressor.compress_one().unwrap());
    assert!(!compressor.compress_one().unwrap());
    let after = queue.status().unwrap();
    assert!(after.segments[0].disk_bytes * 10 < before.segments[0].disk_bytes);
    assert_eq!((after.pending, after.pending_bytes, after.oldest_ns), (2000, 2_000_000, before.oldest_ns));
    seen.extend(drain_with(&mut consumer));
    assert_eq!(seen, range(0..2000));
}

#[test]
fn dropped_records_are_masked_and_counted_once_and_no_segment_changes() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 2000);
    append_each(&queue.writer().unwrap(), 0..100, 100);
    let contents = || files(&queue, ".seg").iter().map(|path| std::fs::read(path).unwrap()).collect::<Vec<_>>();
    let (before, entries) = (contents(), queue.pending().unwrap().flatten().collect::<Vec<_>>());
    let is_dropped = |number: u64| number.is_multiple_of(3) || number < 40;
    for _twice in 0..2 {
        let mut dropper = queue.dropper();
        entries
            .iter()
            .filter(|entry| is_dropped(entry.span().start))
            .for_each(|entry| dropper.add(entry.span()).unwrap());
        dropper.commit().unwrap();
    }
    let kept: Vec<u64> = (0..100).filter(|number| !is_dropped(*number)).collect();
    let status = queue.status().unwrap();
    assert_eq!((status.pending, contents()), (kept.len() as u64, before.clone()));
    assert!(matches!(&entries[40], Entry::Record(record) if status.oldest_ns == Some(record.time_ns)));

    queue.sweep().unwrap();
    assert_eq!(files(&queue, ".seg").len(), before.len() - 2);
    assert_eq!(drain(&queue), kept);
    assert_eq!((queue.status().unwrap().totals.dropped, files(&queue, ".drop").len()), (60, 0));
    assert_eq!(numbers(queue.confirmed().unwrap().flatten()), kept);
}

#[test]
fn more_writers_than_a_slot_holds_keep_their_positions() {
    let queue = Queue::new("/q", Options::new(MemoryDisk::default()));
    for number in 0..1500 {
        let writer = queue.writer().unwrap();
        append_each(&writer, [number, number + 10_000], 10);
    }
    let mut consumer = queue.try_consume().unwrap().unwrap();
    for entry in queue.pending().unwrap().flatten().filter(|entry| entry.span().start == 0) {
        consumer.confirm(entry.span(), Outcome::Delivered);
    }
    consumer.save().unwrap();
    drop(consumer);
    assert_eq!(drain(&queue), range(10_000..11_500));
}

#[test]
fn files_are_private() {
    let (_root, queue) = real_queue(|_| {});
    append_each(&queue.writer().unwrap(), 0..3, 10);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o7777;
    assert_eq!(mode(queue.dir()), 0o700);
    assert!(files(&queue, "").iter().all(|path| mode(path) == 0o600));
}

#[test]
fn files_of_any_prefix_are_read() {
    let (_root, queue) = real_queue(|options| (options.file_prefix, options.index_name) = ("a-b.c".into(), "x".into()));
    append_each(&queue.writer().unwrap(), 0..3, 10);
    assert_eq!(drain(&Queue::new(queue.dir(), Options::new(OsDisk::default()))), range(0..3));
    assert_eq!(files(&queue, ".pos"), [queue.dir().join("x.pos")]);
}

#[test]
fn a_large_archive_is_trimmed_to_its_newest_files() {
    let (_root, queue) = real_queue(|options| options.archive_max_files = 600);
    let deliver = |numbers: std::ops::Range<u64>| {
        for number in numbers {
            append_each(&queue.writer().unwrap(), [number], 10 + number as usize % 70);
        }
        drain(&queue);
    };
    let assert_keeps = |newest: std::ops::Range<u64>| {
        assert_eq!(numbers(queue.confirmed().unwrap().flatten()), range(newest));
        assert_eq!(queue.status().unwrap().archive_bytes, queue.archive().used_bytes().unwrap());
    };
    deliver(0..600);
    deliver(600..700);
    assert_keeps(100..700);

    let mut archived = queue.archive().list().unwrap();
    archived.sort();
    for file in &archived[..10] {
        queue.archive().remove(file).unwrap();
    }
    deliver(700..800);
    assert_keeps(200..800);
}

#[test]
fn an_empty_file_in_a_large_archive_does_not_cost_its_size_note() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 1);
    append_each(&queue.writer().unwrap(), 0..600, 10);
    drain(&queue);
    let archived = queue.archive().list().unwrap();
    std::fs::write(queue.dir().join("archive").join(&archived[0]), "").unwrap();
    crate::archive::evict(&queue, u64::MAX).unwrap();
    assert!(queue.read_state("archive-size", 1000).unwrap().is_some());
}

#[test]
fn a_backlog_is_evident_only_while_records_wait() {
    let (_root, queue) = real_queue(|options| options.segment_bytes = 1000);
    let writer = queue.writer().unwrap();
    append_each(&writer, 0..3, 600);
    writer.close().unwrap();
    assert!(queue.has_evident_backlog());

    let mut consumer = queue.try_consume().unwrap().unwrap();
    for entry in consumer.read(1 << 20).unwrap() {
        consumer.confirm(entry.span(), Outcome::Delivered);
    }
    consumer.save().unwrap();
    assert_eq!(files(&queue, ".seg").len(), 3);
    assert!(!queue.has_evident_backlog());
}
