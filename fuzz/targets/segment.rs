//! A real segment, damaged as the fuzzer likes. Checksums would keep plain random bytes out.
#![no_main]

use atlas_spool::{Access, Batch, Entry, MemoryDisk, Options, Outcome, Queue};

/// Each batch's payload sizes; whether to compress; where to write what; where to copy from and to;
/// and where to cut.
type Input = (Vec<Vec<u16>>, bool, Vec<(u16, Vec<u8>)>, Vec<(u16, u16, u8)>, Option<u16>);

libfuzzer_sys::fuzz_target!(|input: Input| {
    let (batches, compresses, writes, copies, cut) = input;
    let options = Options::new(MemoryDisk::default());
    let (disk, queue) = (options.disk.clone(), Queue::new("/queue", options));
    let (writer, mut payloads) = (queue.writer().unwrap(), Vec::new());
    for sizes in batches.iter().take(20) {
        let mut batch = Batch::default();
        for size in sizes.iter().take(5) {
            payloads.push(vec![payloads.len() as u8; usize::from(size % 3000)]);
            batch.push(&[payloads.last().unwrap()]);
        }
        writer.append(batch).unwrap();
    }
    drop(writer);
    if compresses {
        queue.compressor().compress_one().unwrap();
    }
    let Some(name) = disk.list(queue.dir()).unwrap().into_iter().find(|name| name.ends_with(".seg")) else { return };
    let path = queue.dir().join(name);
    let mut bytes = vec![0; disk.size(&path).unwrap() as usize];
    disk.open(&path, Access::Read).unwrap().read_at(&mut bytes, 0).unwrap();
    let clean = bytes.clone();
    let place = |at: u16| usize::from(at) % (clean.len() + 1);
    let copied = copies
        .iter()
        .map(|(from, to, size)| (*to, clean[place(*from)..].iter().take(usize::from(*size) * 8).copied().collect()));
    for (at, new) in writes.into_iter().chain(copied) {
        bytes.splice(place(at)..(place(at) + new.len()).min(bytes.len()), new);
    }
    bytes.truncate(cut.map_or(usize::MAX, place));
    disk.remove(&path).unwrap();
    disk.open(&path, Access::Create).unwrap().write_at(&bytes, 0).unwrap();

    queue.status().unwrap();
    let (mut consumer, mut next, mut whole) = (queue.try_consume().unwrap().unwrap(), 0, 0);
    loop {
        let entries = consumer.read(4096).unwrap();
        for entry in &entries {
            assert_eq!(entry.span().start, next, "entries leave no gap and never repeat");
            next = entry.span().end;
            if let Entry::Record(record) = entry {
                assert!(record.payload == payloads[record.sequence as usize], "only what was written is read");
                whole += 1;
            }
            consumer.confirm(entry.span(), Outcome::Delivered);
        }
        consumer.clean_up().unwrap();
        if entries.is_empty() {
            break;
        }
    }
    let status = queue.status().unwrap();
    assert!(status.segments.is_empty(), "a damaged segment is got past");
    // With no header, a cut between two records leaves no trace.
    let is_traceless = bytes.get(..60) != clean.get(..60) && bytes.len() < clean.len();
    assert!(whole == payloads.len() || (bytes != clean && status.damaged > 0) || is_traceless, "no loss is silent");
});
