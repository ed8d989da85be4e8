mod damage;
mod full_disk;
mod reading;
mod sim_disk;
mod simulation;

use std::path::PathBuf;

use crate::{Batch, Consumer, Entry, Options, OsDisk, Outcome, Queue, Writer};

/// A queue on the real disk, which goes with the folder.
fn real_queue(adjust: impl FnOnce(&mut Options)) -> (tempfile::TempDir, Queue) {
    let (root, mut options) = (tempfile::tempdir().unwrap(), Options::new(OsDisk::default()));
    options.sync = crate::SyncMode::Never;
    adjust(&mut options);
    let queue = Queue::new(root.path().join("user"), options);
    (root, queue)
}

fn payload(number: u64, bytes: usize) -> String {
    format!("{number:<bytes$}")
}

fn batch(numbers: impl IntoIterator<Item = u64>, bytes: usize) -> Batch {
    let mut batch = Batch::default();
    numbers.into_iter().for_each(|number| batch.push(&[payload(number, bytes).as_bytes()]));
    batch
}

fn append_each(writer: &Writer, numbers: impl IntoIterator<Item = u64>, bytes: usize) {
    for number in numbers {
        writer.append(batch([number], bytes)).unwrap();
    }
}

fn numbers(entries: impl IntoIterator<Item = Entry>) -> Vec<u64> {
    let records = entries.into_iter().filter_map(|entry| match entry {
        Entry::Record(record) => Some(record),
        _ => None,
    });
    records.map(|record| str::from_utf8(&record.payload).unwrap().trim().parse().unwrap()).collect()
}

/// Reads, confirms and archives all that there is.
fn drain_with(consumer: &mut Consumer) -> Vec<u64> {
    let mut all = Vec::new();
    loop {
        let entries = consumer.read(64 << 10).unwrap();
        for entry in &entries {
            let outcome = match entry {
                Entry::Record(_) => Outcome::Delivered,
                Entry::Dropped(_) => Outcome::Dropped,
                Entry::Damaged(_) => Outcome::Damaged,
            };
            consumer.confirm(entry.span(), outcome);
        }
        consumer.clean_up().unwrap();
        if entries.is_empty() {
            return all;
        }
        all.extend(numbers(entries));
    }
}

fn drain(queue: &Queue) -> Vec<u64> {
    drain_with(&mut queue.try_consume().unwrap().unwrap())
}

fn files(queue: &Queue, suffix: &str) -> Vec<PathBuf> {
    let mut names = queue.folder.list().unwrap();
    names.sort();
    names.iter().filter(|name| name.ends_with(suffix)).map(|name| queue.dir().join(name)).collect()
}

fn range(numbers: std::ops::Range<u64>) -> Vec<u64> {
    numbers.collect()
}
