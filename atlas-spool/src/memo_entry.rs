//! The memo's entries: one small file for each, so that the cost of using one does not grow with their number.
//!
//! A value is a line, `CRC TIME VALUE`, and the last whole line counts. A new one is appended, so a power cut before it
//! is synced leaves the old one. Only the holder of the [`Memo`](crate::Memo) may write.

use crate::error::if_found;
use crate::folder::Folder;
use crate::{Access, Error, Queue, SyncMode};

/// A file is rewritten when it is this much longer than four times its value.
const SLACK_BYTES: u64 = 16 << 10;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// An entry of a queue's memo, which may not exist.
#[derive(Debug, Clone)]
pub struct MemoEntry {
    folder: Folder,
    name: String,
    is_always_synced: bool,
}

/// What an entry holds.
#[derive(Debug, Clone, Default)]
pub struct MemoValue {
    /// `None` if nothing was committed.
    pub bytes: Option<Vec<u8>>,
    /// When that was written.
    pub time_ns: u64,
    /// Its last line is garbled, so `bytes` is an older value, or none.
    pub is_damaged: bool,
    /// Where the next line goes.
    end: u64,
}

/// A value that is written, but does not count yet.
#[derive(Debug)]
pub struct PreparedEntry {
    entry: MemoEntry,
    line_start: u64,
    line_bytes: u64,
    is_committed: bool,
}

impl Queue {
    /// Both names must be fit for files.
    pub fn memo_entry(&self, section: &str, name: &str) -> MemoEntry {
        let is_always_synced = self.options.sync == SyncMode::Always;
        MemoEntry { folder: self.folder.join(format!("memo.{section}")), name: name.into(), is_always_synced }
    }

    /// The names of a section's entries.
    pub fn memo_names(&self, section: &str) -> Result<Vec<String>, Error> {
        self.memo_entry(section, "").folder.list()
    }
}

impl MemoEntry {
    /// Its value.
    pub fn read(&self) -> Result<MemoValue, Error> {
        let Some(file) = if_found(self.folder.open(&self.name, Access::Read))? else { return Ok(MemoValue::default()) };
        let content = file.read_all(MAX_FILE_BYTES)?;
        let Some(last) = content.iter().rposition(|byte| *byte == b'\n') else { return Ok(MemoValue::default()) };
        let mut lines = content[..last].rsplit(|byte| *byte == b'\n').map(parse).peekable();
        let is_damaged = lines.peek().is_some_and(Option::is_none);
        let (time_ns, bytes) = lines.flatten().next().unzip();
        Ok(MemoValue { bytes, time_ns: time_ns.unwrap_or(0), is_damaged, end: last as u64 + 1 })
    }

    /// Writes the value that is to follow `old`, so that a full disk shows before the records that go with it are
    /// appended. It must have no line break.
    pub fn prepare(self, old: &MemoValue, value: &[u8]) -> Result<PreparedEntry, Error> {
        let checked = [format!("{} ", self.folder.clock.now_ns()).as_bytes(), value].concat();
        // The space at its end is what `commit` overwrites.
        let line = [format!("{:08x} ", crc32fast::hash(&checked)).as_bytes(), &checked, b" "].concat();
        let open = || self.folder.open_or_create(&self.name);
        let file = if_found(open())?.map_or_else(|| self.folder.create().and_then(|()| open()), Ok)?;
        let prepared =
            PreparedEntry { entry: self, line_start: old.end, line_bytes: line.len() as u64, is_committed: false };
        file.write(&line, old.end).map(|()| prepared)
    }

    /// Deletes it, if it exists.
    pub fn remove(&self) -> Result<(), Error> {
        self.folder.remove(&self.name)
    }

    /// Makes the last change of each durable.
    pub fn sync_all(entries: &[Self]) -> Result<(), Error> {
        let mut folders = std::collections::BTreeMap::new();
        for entry in entries {
            if_found(entry.folder.open(&entry.name, Access::Update))?.map(|file| file.sync()).transpose()?;
            folders.insert(&entry.folder.path, &entry.folder);
        }
        folders.values().try_for_each(|folder| if_found(folder.sync()).map(drop))
    }

    /// Whether its queue syncs each record before it accepts it.
    pub fn is_always_synced(&self) -> bool {
        self.is_always_synced
    }
}

impl PreparedEntry {
    /// Makes the value count. It is not synced yet.
    pub fn commit(mut self) -> Result<MemoEntry, Error> {
        let MemoEntry { folder, name, .. } = &self.entry;
        let (file, end) = (folder.open(name, Access::Update)?, self.line_start + self.line_bytes);
        file.write(b"\n", end - 1)?;
        self.is_committed = true;
        let shorten = || {
            let next = folder.temp_file()?;
            next.file.copy_from(&file, self.line_start..end, 0)?;
            next.publish_synced(name)
        };
        if end > 4 * self.line_bytes + SLACK_BYTES {
            // If this fails, the next commit tries again.
            let _ = shorten();
        }
        Ok(self.entry.clone())
    }
}

impl Drop for PreparedEntry {
    /// No limit counts a file that never had a value, so each refused event would leave some for good.
    fn drop(&mut self) {
        if !self.is_committed && self.line_start == 0 {
            let _ = self.entry.remove();
        }
    }
}

fn parse(line: &[u8]) -> Option<(u64, Vec<u8>)> {
    let (crc, checked) = line.split_at_checked(9)?;
    let space = checked.iter().position(|byte| *byte == b' ')?;
    let time_ns = str::from_utf8(&checked[..space]).ok()?.parse().ok()?;
    (crc == format!("{:08x} ", crc32fast::hash(checked)).as_bytes()).then(|| (time_ns, checked[space + 1..].to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MemoryDisk, Options};

    #[test]
    fn only_a_committed_value_counts_and_its_file_stays_small() {
        let queue = Queue::new("/queue", Options::new(MemoryDisk::default()));
        queue.create().unwrap();
        let entry = queue.memo_entry("runs", "a");
        let prepare = |value: &str| entry.clone().prepare(&entry.read().unwrap(), value.as_bytes()).unwrap();
        drop(prepare("never committed"));
        assert_eq!((entry.read().unwrap().bytes, queue.memo_names("runs").unwrap()), (None, vec![]));
        for number in 0..5000 {
            prepare(&number.to_string()).commit().unwrap();
            drop(prepare("a longer one, which is not committed"));
            assert_eq!(entry.read().unwrap().bytes.unwrap(), number.to_string().as_bytes());
        }
        assert!(entry.folder.size("a").unwrap() < 2 * SLACK_BYTES && queue.memo_names("runs").unwrap() == ["a"]);

        prepare("torn").commit().unwrap();
        entry.folder.open("a", Access::Update).unwrap().write(b"\0", entry.read().unwrap().end - 2).unwrap();
        let value = entry.read().unwrap();
        assert!(value.is_damaged && value.bytes.unwrap() == b"4999");
    }
}
